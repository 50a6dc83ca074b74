// A is K-major and B is N-major, so the two take different loads.
!a = memref<256x512xf16>
!b = memref<512x256xf16>
!c = memref<256x256xf16>
func.func @matmul(%a: !a, %b: !b, %c: !c) {
  %zero = arith.constant 0.0 : f16
  linalg.fill ins(%zero : f16) outs(%c : !c)
  linalg.matmul ins(%a, %b : !a, !b) outs(%c : !c)
  return
}
