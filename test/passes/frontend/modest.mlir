// RUN: low-opt %s -p 'tile-plan{target=sm_80 tile=32,32,32 warps=1,1 split_k=2}' | filecheck %s
// Split-K takes one accumulator. So these products, which would share a kernel, each get their own.

!x = tensor<32x128xf16>
!w = tensor<128x32xf16>
!y = tensor<32x32xf32>
func.func @gated(%x: !x, %gate: !w, %up: !w) -> !y {
  %zeros = arith.constant dense<0.0> : !y
  %g = linalg.matmul ins(%x, %gate : !x, !w) outs(%zeros : !y) -> !y
  %u = linalg.matmul ins(%x, %up : !x, !w) outs(%zeros : !y) -> !y
  %y = arith.mulf %g, %u : !y
  return %y : !y
}
// CHECK: tile.matmul %x, %gate, %g {{.*}} split_k = 2
// CHECK: tile.matmul %x, %up, %y, %g {{.*}} split_k = 2

// Where a second output leaves no plan, the product runs twice.
func.func @both_seen(%x: !x, %w: !w, %c: !y) -> (!y, !y) {
  %p = linalg.matmul ins(%x, %w : !x, !w) outs(%c : !y) -> !y
  %t = math.tanh %p : !y
  return %p, %t : !y, !y
}
// CHECK: tile.matmul %x, %w, %p, %c {{.*}} split_k = 2
// CHECK: tile.matmul %x, %w, %t, %c {{.*}} split_k = 2
