// RUN: not pointwise-run %s 1 2>&1 | filecheck %s

func.func @negate(%x: f32) -> f32 {
  %minus = arith.negf %x : f32
  return %minus : f32
}
// CHECK: no-lowering.mlir:4:{{[0-9]+}}: error: arith.negf has no lowering
