// RUN: low-opt %S/Inputs/two-loaders.mlir -p low-compile | filecheck %s
// RUN: low-run %S/Inputs/two-loaders.mlir
// Two roles fill one ring. Each expects its own tile of 8,192 bytes, not both.

// CHECK:     expect_tx{{.*}}8192
// CHECK:     expect_tx{{.*}}8192
// CHECK-NOT: expect_tx
