// C = A x B^T in bf16, at 256 x 256 x 256, as MLIR 22 prints it. B is stored N x K, like the
// weights of a linear layer. The fill of zero means that the old C is never read.
//
//   low-run examples/matmul.mlir
//   low-opt examples/matmul.mlir -p 'low-compile{target=sm_90a}' -t ptx

#map = affine_map<(d0, d1, d2) -> (d0, d2)>
#map1 = affine_map<(d0, d1, d2) -> (d1, d2)>
#map2 = affine_map<(d0, d1, d2) -> (d0, d1)>
module {
  func.func @matmul(%a: memref<256x256xbf16>, %b: memref<256x256xbf16>, %c: memref<256x256xbf16>) {
    %zero = arith.constant 0.000000e+00 : bf16
    linalg.fill ins(%zero : bf16) outs(%c : memref<256x256xbf16>)
    linalg.matmul indexing_maps = [#map, #map1, #map2] ins(%a, %b : memref<256x256xbf16>, memref<256x256xbf16>) outs(%c : memref<256x256xbf16>)
    return
  }
}
