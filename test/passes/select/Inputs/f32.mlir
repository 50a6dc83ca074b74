// No tensor core multiplies f32 exactly.
!a = memref<64x64xf32>
!b = memref<64x64xf32>
!c = memref<64x64xf32>
func.func @matmul(%a: !a, %b: !b, %c: !c) {
  %zero = arith.constant 0.0 : f32
  linalg.fill ins(%zero : f32) outs(%c : !c)
  linalg.matmul ins(%a, %b : !a, !b) outs(%c : !c)
  return
}
