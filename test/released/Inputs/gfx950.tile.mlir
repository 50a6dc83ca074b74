builtin.module {
  func.func @matmul(%a: memref<40x160xf16>, %b: memref<40x160xf16>, %c: memref<40x40xf16>) attributes {tile.reference} {
    %first = arith.constant 0.000000e+00 : f16
    linalg.fill ins(%first : f16) outs(%c : memref<40x40xf16>)
    linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d2)>, affine_map<(d0, d1, d2) -> (d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1)>], iterator_types = ["parallel", "parallel", "reduction"]} ins(%a, %b : memref<40x160xf16>, memref<40x160xf16>) outs(%c : memref<40x40xf16>) {
    ^bb0(%0: f16, %1: f16, %2: f16):
      %3 = arith.mulf %0, %1 : f16
      %4 = arith.addf %2, %3 : f16
      linalg.yield %4 : f16
    }
    func.return
  }
  func.func @matmul_kernel(%a: memref<40x160xf16>, %b: memref<40x160xf16>, %c: memref<40x40xf16>) attributes {tile.why = {ranking = [["tile=32,32,32 warps=1,1 stages=2 schedule=none", 12005 : i64, "latency"]], candidates = 1 : i64, resident = 1024 : i64}, tile.source = "matmul"} {
    tile.matmul %a, %b, %c {axes = ["mk", "nk", "mn"], target = "gfx950", structure = "multistage", tile = [32, 32, 32], warps = [1, 1], stages = 2, strategy = "modulo", schedule = "none", align = [16, 16, 16]}
    func.return
  }
}
