// RUN: low-opt %s --split-input-file --verify-diagnostics | filecheck %s

// A named op that xDSL prints in full stays named.
// CHECK-LABEL: @plain
// CHECK-NEXT: linalg.matmul {note} ins(%a, %a : memref<4x4xf32>, memref<4x4xf32>) outs(%c :
func.func @plain(%a: memref<4x4xf32>, %c: memref<4x4xf32>) {
  linalg.matmul {note} ins(%a, %a : memref<4x4xf32>, memref<4x4xf32>) outs(%c : memref<4x4xf32>)
  return
}

// -----

// A square A x B^T keeps its maps and its attributes.
// CHECK-LABEL: @transposed
// CHECK-NEXT: linalg.generic
// CHECK-SAME: -> (d0, d2)>, affine_map<(d0, d1, d2) -> (d1, d2)>
// CHECK-SAME: attrs = {note}
func.func @transposed(%a: memref<4x4xf32>, %c: memref<4x4xf32>) {
  linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>]
    {note} ins(%a, %a : memref<4x4xf32>, memref<4x4xf32>) outs(%c : memref<4x4xf32>)
  return
}

// -----

// A body given in generic form is kept even where it is not the op's usual one.
// CHECK-LABEL: @edited
// CHECK-NEXT: linalg.generic
// CHECK: arith.subf
func.func @edited(%a: memref<4xf32>) {
  "linalg.add"(%a, %a, %a) <{operandSegmentSizes = array<i32: 2, 1>}> ({
  ^bb0(%x: f32, %y: f32, %z: f32):
    %d = arith.subf %x, %y : f32
    linalg.yield %d : f32
  }) : (memref<4xf32>, memref<4xf32>, memref<4xf32>) -> ()
  return
}

// -----

func.func @sizes(%a: memref<4x8xf16>, %c: memref<4x8xf32>) {
  // expected-error@+1 {{dimension #0 to be 8, but found 4}}
  linalg.matmul ins(%a, %a : memref<4x8xf16>, memref<4x8xf16>) outs(%c : memref<4x8xf32>)
  return
}

// -----

func.func @no_cast(%a: memref<4x4xf16>, %c: memref<4x4xbf16>) {
  // expected-error@+1 {{no cast from f16 to bf16}}
  linalg.matmul ins(%a, %a : memref<4x4xf16>, memref<4x4xf16>) outs(%c : memref<4x4xbf16>)
  return
}

// -----

func.func @no_maps(%a: memref<4x4xf32>) {
  // expected-error@+1 {{linalg.contract needs `indexing_maps = [...]`}}
  linalg.contract ins(%a, %a : memref<4x4xf32>, memref<4x4xf32>) outs(%a : memref<4x4xf32>)
  return
}

// -----

func.func @one_input(%a: memref<4x4xf32>) {
  // expected-error@+1 {{linalg.matmul takes 2 inputs, but has 1}}
  linalg.matmul ins(%a : memref<4x4xf32>) outs(%a : memref<4x4xf32>)
  return
}

// -----

func.func @kind(%a: memref<4xf32>) {
  // expected-error@+1 {{unknown kind tahn; did you mean tanh?}}
  linalg.elementwise kind=#linalg.elementwise_kind<tahn> ins(%a : memref<4xf32>) outs(%a : memref<4xf32>)
  return
}

// -----

func.func @integers(%a: memref<4xi32>) {
  // expected-error@+1 {{not defined on i32}}
  linalg.exp ins(%a : memref<4xi32>) outs(%a : memref<4xi32>)
  return
}

// -----

func.func @lost_result(%a: tensor<4x4xf32>) {
  // expected-error@+1 {{must have the result type tensor<4x4xf32>}}
  linalg.matmul ins(%a, %a : tensor<4x4xf32>, tensor<4x4xf32>) outs(%a : tensor<4x4xf32>)
  return
}

// -----

func.func @typo() {
  // expected-error@+1 {{unknown op linalg.batch_matmull; did you mean linalg.batch_matmul}}
  linalg.batch_matmull
}
