// RUN: low-opt %s --split-input-file --verify-diagnostics | filecheck %s
// Parts that reuse a resource's name each print that name, with their own data.

%w = arith.constant dense_resource<w> : tensor<1xi32>
{-# dialect_resources: {builtin: {w: "0x0400000001000000"}} #-}
// CHECK: dense_resource<w>
// CHECK: w: "0x0400000001000000"

// -----

%w = arith.constant dense_resource<w> : tensor<1xi32>
%again = arith.constant dense_resource<w> : tensor<1xi32>
{-# dialect_resources: {builtin: {w: "0x0400000002000000"}} #-}
// CHECK: %w = arith.constant dense_resource<w>
// CHECK: %again = arith.constant dense_resource<w>
// CHECK: w: "0x0400000002000000"

// -----

// A part that leaves the data out gets none from the others.
%elided = arith.constant dense_resource<w> : tensor<1xi32>
// CHECK: %elided = arith.constant dense_resource<w>
// CHECK-NOT: dialect_resources

// -----

// expected-error @+1 {{the data of w must be a hex string}}
{-# dialect_resources: {builtin: {w: "text"}} #-}
