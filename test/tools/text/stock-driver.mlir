// Stock xdsl-opt finds our front end through the entry point.
// RUN: xdsl-opt -f low %examples/matmul.mlir | filecheck %s

// CHECK: linalg.generic
// CHECK-SAME: (d0, d1, d2) -> (d1, d2)
