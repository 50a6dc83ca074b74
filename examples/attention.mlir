// Causal attention on [batch, heads, length, depth]. Two query heads share each key head.
//
//   low-run examples/attention.mlir
//   low-run examples/attention.mlir --target gfx1100
//   low-opt examples/attention.mlir -p 'low-compile{target=sm_90a}' -t timeline
func.func @attention(%q: memref<1x2x300x128xbf16>, %k: memref<1x1x400x128xbf16>,
                     %v: memref<1x1x400x128xbf16>, %out: memref<1x2x300x128xbf16>) {
  tile.attention %q, %k, %v, %out {causal = true}
  return
}
