// RUN: low-opt %s --split-input-file --verify-diagnostics | filecheck %s
// A sparse constant is read as the dense one that it stands for.

%listed = arith.constant sparse<[[0, 2], [1, 0]], [5, -7]> : tensor<2x3xi32>
// CHECK: %listed = arith.constant dense<{{.}}[0, 0, 5], [-7, 0, 0]]>
%alike = arith.constant sparse<[[0], [2]], 1.5> : tensor<3xf16>
// CHECK: %alike = arith.constant dense<[1.500000e+00, 0.000000e+00, 1.500000e+00]>
%flat = arith.constant sparse<[2, 0], "0x0102"> : tensor<3xi8>
// CHECK: %flat = arith.constant dense<[2, 0, 1]>
%single = arith.constant sparse<1, true> : tensor<2x2xi1>
// CHECK: %single = arith.constant dense<{{.}}[false, false], [false, true]]>
%none = arith.constant sparse<> : tensor<2xi32>
// CHECK: %none = arith.constant dense<0>
memref.global "private" constant @w : memref<2xi32> = sparse<[[1]], [4]>
// CHECK: initial_value = dense<[0, 4]>

// -----

// expected-error @below {{[0, 3] lies outside tensor<2x3xi32>}}
%c = arith.constant sparse<[[0, 3]], [5]> : tensor<2x3xi32>

// -----

// expected-error @below {{3 places have 2 values}}
%c = arith.constant sparse<[[0], [1], [2]], [5, 6]> : tensor<3xi32>

// -----

// expected-error @below {{each element of tensor<2x3xi32> has 2 indices, not 1}}
%c = arith.constant sparse<[[0], [1]], [5, 6]> : tensor<2x3xi32>
