// RUN: not pointwise-run %s 1,2,3 4,5 2>&1 | filecheck %s

// The simulator's report points into this compiler's own source.
func.func @sum(%x: f32, %y: f32) -> f32 {
  %sum = pointwise.add %x, %y
  return %sum : f32
}
// CHECK: short-array.mlir:4:1: error: out of bounds: nvptx.ld.global.b32 in warp 0
