// Causal attention on [batch, heads, length, head_dim]. Two query heads share each key head.
//
//   low-run examples/attention.mlir
//   low-run examples/attention.mlir --target gfx1100
//   low-opt examples/attention.mlir -p 'low-compile{target=sm_90a}' -t timeline
func.func @attention(%q: memref<1x2x50x64xbf16>, %k: memref<1x1x60x64xbf16>,
                     %v: memref<1x1x60x64xbf16>, %out: memref<1x2x50x64xbf16>) {
  tile.attention %q, %k, %v, %out {causal = true}
  return
}
