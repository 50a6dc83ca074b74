builtin.module {
  func.func @attention(%q: memref<1x1x70x64xbf16, strided<[4672, 4672, 64, 1]>>, %k: memref<1x1x100x64xbf16, strided<[6592, 6592, 64, 1]>>, %v: memref<1x1x100x64xbf16, strided<[6592, 6592, 64, 1]>>, %o: memref<1x1x70x64xbf16, strided<[4672, 4672, 64, 1]>>) attributes {tile.reference} {
    tile.attention %q, %k, %v, %o {causal = true}
    func.return
  }
  func.func @attention_kernel(%q: memref<1x1x70x64xbf16, strided<[4672, 4672, 64, 1]>>, %k: memref<1x1x100x64xbf16, strided<[6592, 6592, 64, 1]>>, %v: memref<1x1x100x64xbf16, strided<[6592, 6592, 64, 1]>>, %o: memref<1x1x70x64xbf16, strided<[4672, 4672, 64, 1]>>) attributes {tile.source = "attention"} {
    tile.attention %q, %k, %v, %o {causal = true, target = "sm_90a", structure = "warp_specialized", tile = [64, 32, 64], warps = [4, 1], stages = 2, strategy = "modulo", grid = [1, 1], align = [16, 16, 16, 16]}
    func.return
  }
}
