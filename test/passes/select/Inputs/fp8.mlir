// Both fp8 operands must be K-major.
!a = memref<64x512xf8E4M3FN>
!b = memref<64x512xf8E5M2>
!c = memref<64x64xbf16>
func.func @matmul(%a: !a, %b: !b, %c: !c) {
  %zero = arith.constant 0.0 : bf16
  linalg.fill ins(%zero : bf16) outs(%c : !c)
  linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>]
    ins(%a, %b : !a, !b) outs(%c : !c)
  return
}
