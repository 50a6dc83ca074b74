builtin.module {
  func.func @matmul(%a: memref<40x160xbf16>, %b: memref<40x160xbf16>, %c: memref<40x40xbf16>) attributes {tile.reference} {
    %first = arith.constant 0.000000e+00 : bf16
    linalg.fill ins(%first : bf16) outs(%c : memref<40x40xbf16>)
    linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d2)>, affine_map<(d0, d1, d2) -> (d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1)>], iterator_types = ["parallel", "parallel", "reduction"]} ins(%a, %b : memref<40x160xbf16>, memref<40x160xbf16>) outs(%c : memref<40x40xbf16>) {
    ^bb0(%0: bf16, %1: bf16, %2: bf16):
      %3 = arith.mulf %0, %1 : bf16
      %4 = arith.addf %2, %3 : bf16
      linalg.yield %4 : bf16
    }
    func.return
  }
  func.func @matmul_kernel(%a: memref<40x160xbf16>, %b: memref<40x160xbf16>, %c: memref<40x40xbf16>) attributes {tile.why = {ranking = [["tile=32,32,32 warps=2,1 stages=2 schedule=none", 12005 : i64, "latency"]], candidates = 1 : i64, resident = 1216 : i64}, tile.source = "matmul"} {
    tile.matmul %a, %b, %c {axes = ["mk", "nk", "mn"], target = "gfx942", structure = "multistage", tile = [32, 32, 32], warps = [2, 1], stages = 2, strategy = "modulo", schedule = "none", align = [16, 16, 16]}
    func.return
  }
}
