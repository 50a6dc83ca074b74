builtin.module {
  func.func @matmul(%a: memref<64x320xbf16>, %b: memref<48x320xbf16>, %c: memref<64x48xbf16>) attributes {tile.reference} {
    %first = arith.constant 0.000000e+00 : bf16
    linalg.fill ins(%first : bf16) outs(%c : memref<64x48xbf16>)
    linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d2)>, affine_map<(d0, d1, d2) -> (d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1)>], iterator_types = ["parallel", "parallel", "reduction"]} ins(%a, %b : memref<64x320xbf16>, memref<48x320xbf16>) outs(%c : memref<64x48xbf16>) {
    ^bb0(%0: bf16, %1: bf16, %2: bf16):
      %3 = arith.mulf %0, %1 : bf16
      %4 = arith.addf %2, %3 : bf16
      linalg.yield %4 : bf16
    }
    func.return
  }
  func.func @matmul_kernel(%a: memref<64x320xbf16>, %b: memref<48x320xbf16>, %c: memref<64x48xbf16>) attributes {tile.why = {ranking = [["tile=64,16,64 warps=4,1 stages=2 schedule=stream_k", 21559 : i64, "latency"]], candidates = 1 : i64, resident = 132 : i64}, tile.source = "matmul"} {
    tile.matmul %a, %b, %c {axes = ["mk", "nk", "mn"], target = "sm_90a", structure = "warp_specialized", tile = [64, 16, 64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "stream_k", align = [16, 16, 16], grid = [2, 1]}
    func.return
  }
}
