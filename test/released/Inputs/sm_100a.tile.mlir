builtin.module {
  func.func @matmul(%a: memref<72x200xbf16>, %b: memref<24x200xbf16>, %c: memref<72x24xbf16>) attributes {tile.reference} {
    %first = arith.constant 0.000000e+00 : bf16
    linalg.fill ins(%first : bf16) outs(%c : memref<72x24xbf16>)
    linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d2)>, affine_map<(d0, d1, d2) -> (d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1)>], iterator_types = ["parallel", "parallel", "reduction"]} ins(%a, %b : memref<72x200xbf16>, memref<24x200xbf16>) outs(%c : memref<72x24xbf16>) {
    ^bb0(%0: bf16, %1: bf16, %2: bf16):
      %3 = arith.mulf %0, %1 : bf16
      %4 = arith.addf %2, %3 : bf16
      linalg.yield %4 : bf16
    }
    func.return
  }
  func.func @matmul_kernel(%a: memref<72x200xbf16>, %b: memref<24x200xbf16>, %c: memref<72x24xbf16>) attributes {tile.why = {ranking = [["tile=64,16,32 warps=4,1 stages=2 schedule=dynamic", 15866 : i64, "latency"]], candidates = 1 : i64, resident = 148 : i64}, tile.source = "matmul"} {
    tile.matmul %a, %b, %c {axes = ["mk", "nk", "mn"], target = "sm_100a", structure = "warp_specialized", tile = [64, 16, 32], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "dynamic", align = [16, 16, 16]}
    func.return
  }
}
