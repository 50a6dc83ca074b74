builtin.module {
  func.func @matmul(%a: memref<24x256xf16>, %b: memref<256x24xf16>, %c: memref<24x24xf32>) attributes {tile.reference} {
    %first = arith.constant 0.000000e+00 : f32
    linalg.fill ins(%first : f32) outs(%c : memref<24x24xf32>)
    linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d2)>, affine_map<(d0, d1, d2) -> (d2, d1)>, affine_map<(d0, d1, d2) -> (d0, d1)>], iterator_types = ["parallel", "parallel", "reduction"]} ins(%a, %b : memref<24x256xf16>, memref<256x24xf16>) outs(%c : memref<24x24xf32>) {
    ^bb0(%0: f16, %1: f16, %2: f32):
      %3 = arith.extf %0 : f16 to f32
      %4 = arith.extf %1 : f16 to f32
      %5 = arith.mulf %3, %4 : f32
      %6 = arith.addf %2, %5 : f32
      linalg.yield %6 : f32
    }
    func.return
  }
  func.func @matmul_kernel(%a: memref<24x256xf16>, %b: memref<256x24xf16>, %c: memref<24x24xf32>) attributes {tile.why = {ranking = [["tile=16,16,32 warps=1,1 stages=3 schedule=grouped split_k=2", 8207 : i64, "latency"]], candidates = 1 : i64, resident = 432 : i64}, tile.source = "matmul"} {
    tile.matmul %a, %b, %c {axes = ["mk", "kn", "mn"], target = "sm_80", structure = "multistage", tile = [16, 16, 32], warps = [1, 1], stages = 3, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [8, 1], split_k = 2}
    func.return
  }
}
