builtin.module {
  func.func @matmul(%a: memref<24x80xf32>, %b: memref<24x80xf32>, %c: memref<24x24xf32>) attributes {tile.reference} {
    %first = arith.constant 0.000000e+00 : f32
    linalg.fill ins(%first : f32) outs(%c : memref<24x24xf32>)
    linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d2)>, affine_map<(d0, d1, d2) -> (d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1)>], iterator_types = ["parallel", "parallel", "reduction"]} ins(%a, %b : memref<24x80xf32>, memref<24x80xf32>) outs(%c : memref<24x24xf32>) {
    ^bb0(%0: f32, %1: f32, %2: f32):
      %3 = arith.mulf %0, %1 : f32
      %4 = arith.addf %2, %3 : f32
      linalg.yield %4 : f32
    }
    func.return
  }
  func.func @matmul_kernel(%a: memref<24x80xf32>, %b: memref<24x80xf32>, %c: memref<24x24xf32>) attributes {tile.why = {ranking = [["tile=64,16,8 warps=4,1 stages=2 schedule=none", 21780 : i64, "latency"]], candidates = 1 : i64, resident = 132 : i64}, tile.source = "matmul"} {
    tile.matmul %a, %b, %c {axes = ["mk", "nk", "mn"], target = "sm_90a", structure = "warp_specialized", tile = [64, 16, 8], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "none", align = [16, 16, 16]}
    func.return
  }
}
