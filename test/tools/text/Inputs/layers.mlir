// One of each kind of named linalg op. The other layers-*.mlir files are this one as printed by
// `mlir-opt` 22.1.8, with the flags that their first lines give.
#mk = affine_map<(m, n, k) -> (m, k)>
#nk = affine_map<(m, n, k) -> (n, k)>
#mn = affine_map<(m, n, k) -> (m, n)>
#all = affine_map<(m, n) -> (m, n)>
#row = affine_map<(m, n) -> (n)>
!half = memref<4x4xbf16, #gpu.address_space<global>>
!full = memref<4x4xf32>
!bytes = memref<4x4xi8>
!words = memref<4x4xi32>
func.func @buffers(%a: !half, %c: !full, %v: memref<4xf32>, %i: !bytes, %o: !words) {
  %zero = arith.constant 0.0 : f32
  linalg.fill ins(%zero : f32) outs(%c : !full)
  linalg.matmul indexing_maps = [#mk, #nk, #mn] ins(%a, %a : !half, !half) outs(%c : !full)
  linalg.matmul {cast = #linalg.type_fn<cast_unsigned>} ins(%i, %i : !bytes, !bytes) outs(%o : !words)
  linalg.contract indexing_maps = [#nk, #mn, #mk] ins(%i, %i : !bytes, !bytes) outs(%c : !full)
  linalg.matvec ins(%c, %v : !full, memref<4xf32>) outs(%v : memref<4xf32>)
  linalg.elementwise kind=#linalg.elementwise_kind<add> indexing_maps = [#all, #row, #all] ins(%c, %v : !full, memref<4xf32>) outs(%c : !full)
  linalg.max ins(%c, %c : !full, !full) outs(%c : !full)
  linalg.copy ins(%c : !full) outs(%a : !half)
  return
}
func.func @tensors(%x: tensor<2x?x4xf16>, %w: tensor<2x4x8xf16>, %y: tensor<2x?x8xf32>) -> tensor<2x?x8xf32> {
  %p = linalg.batch_matmul ins(%x, %w : tensor<2x?x4xf16>, tensor<2x4x8xf16>) outs(%y : tensor<2x?x8xf32>) -> tensor<2x?x8xf32>
  %r = linalg.reciprocal ins(%p : tensor<2x?x8xf32>) outs(%y : tensor<2x?x8xf32>) -> tensor<2x?x8xf32>
  return %r : tensor<2x?x8xf32>
}
