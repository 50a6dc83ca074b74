// RUN: low-opt %s -p 'tile-plan{target=sm_80}' --split-input-file --verify-diagnostics
// Nothing that a source does is dropped: what no kernel can do is an error at its op.

!m = memref<8x8xf32>
func.func @other_op(%a: !m, %c: !m, %v: f32) {
  %i = arith.constant 0 : index
  linalg.matmul ins(%a, %a : !m, !m) outs(%c : !m)
  // expected-error @+1 {{this memref.store is not supported; a function may hold matmuls}}
  memref.store %v, %c[%i, %i] : !m
  return
}

// -----

!m = memref<8x8xf32>
func.func @write_without_a_matmul(%a: !m, %c: !m, %d: !m) {
  linalg.matmul ins(%a, %a : !m, !m) outs(%c : !m)
  // expected-error @+1 {{what this leaves in %d comes from no matmul}}
  linalg.exp ins(%a : !m) outs(%d : !m)
  return
}

// -----

!t = tensor<8x8xf32>
func.func @prologue(%a: !t) -> !t {
  // expected-error @+1 {{this computes an operand of a matmul; pass it as an argument}}
  %b = math.exp %a : !t
  %c = linalg.matmul ins(%a, %b : !t, !t) outs(%a : !t) -> !t
  return %c : !t
}

// -----

!t = tensor<8x8xf32>
func.func @unwritten(%a: !t) -> !t {
  // expected-note @+1 {{its contents are undefined from here}}
  %empty = tensor.empty() : !t
  // expected-error @+1 {{this uses an array that nothing has written; give it a linalg.fill first}}
  %c = linalg.matmul ins(%a, %a : !t, !t) outs(%empty : !t) -> !t
  return %c : !t
}

// -----

!m = memref<8x8xf32>
func.func @overwrites_its_operand(%a: !m, %b: !m) {
  %sums = memref.alloc() : !m
  memref.copy %b, %sums : !m to !m
  // expected-error @+1 {{a kernel would overwrite %a while this still needs it}}
  linalg.matmul ins(%a, %b : !m, !m) outs(%sums : !m)
  memref.copy %sums, %a : !m to !m
  return
}

// -----

!t = tensor<8x8xf32>
func.func @sum_read_two_ways(%a: !t) -> !t {
  %c = linalg.matmul ins(%a, %a : !t, !t) outs(%a : !t) -> !t
  %turned = linalg.transpose ins(%c : !t) outs(%a : !t) permutation = [1, 0]
  // expected-error @+1 {{each element of %y must come from one element of the matmul}}
  %y = arith.addf %c, %turned : !t
  return %y : !t
}

// -----

!t = tensor<8x8xf32>
func.func @unknown_function(%a: !t) -> !t {
  %c = linalg.matmul ins(%a, %a : !t, !t) outs(%a : !t) -> !t
  %y = linalg.map ins(%c : !t) outs(%c : !t) (%x: f32, %unused: f32) {
    // expected-error @+1 {{math.sin cannot be applied to each element; use arith.addf}}
    %sine = math.sin %x : f32
    linalg.yield %sine : f32
  }
  return %y : !t
}

// -----

!t = tensor<8x8xf32>
func.func @any_power(%a: !t) -> !t {
  %c = linalg.matmul ins(%a, %a : !t, !t) outs(%a : !t) -> !t
  // expected-error @+1 {{math.powf needs a constant whole exponent from -8 to 8}}
  %y = math.powf %c, %a : !t
  return %y : !t
}

// -----

!t = tensor<8x8xf32>
func.func @rounding_to_a_byte(%a: !t) -> !t {
  %c = linalg.matmul ins(%a, %a : !t, !t) outs(%a : !t) -> !t
  // expected-error @+1 {{arith.truncf works on f8E5M2 here; use f32, f16 or bf16}}
  %narrow = arith.truncf %c : !t to tensor<8x8xf8E5M2>
  %y = arith.extf %narrow : tensor<8x8xf8E5M2> to !t
  return %y : !t
}

// -----

!t = tensor<2x2xf32>
func.func @table(%a: !t) -> !t {
  // expected-error @+1 {{a constant array must hold one number throughout; pass it as an argument}}
  %bias = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !t
  %c = linalg.matmul ins(%a, %a : !t, !t) outs(%bias : !t) -> !t
  return %c : !t
}

// -----

!t = tensor<8x8xf32>
func.func @view_of_a_product(%a: !t) -> tensor<64xf32> {
  %c = linalg.matmul ins(%a, %a : !t, !t) outs(%a : !t) -> !t
  // expected-error @+1 {{tensor.collapse_shape is supported only on an argument}}
  %y = tensor.collapse_shape %c [[0, 1]] : !t into tensor<64xf32>
  return %y : tensor<64xf32>
}

// -----

!t = tensor<8x8xf32>
func.func @past_the_end(%a: !t) -> !t {
  // expected-error @+1 {{this slice must be a non-empty part of the shape [8, 8]}}
  %b = tensor.extract_slice %a[0, 1] [8, 8] [1, 1] : !t to !t
  %c = linalg.matmul ins(%a, %b : !t, !t) outs(%a : !t) -> !t
  return %c : !t
}

// -----

!top = memref<8x8xf32, strided<[8, 1]>>
!middle = memref<8x8xf32, strided<[8, 1], offset: 32>>
func.func @overlapping_views(%whole: memref<16x8xf32>) {
  %top = memref.subview %whole[0, 0] [8, 8] [1, 1] : memref<16x8xf32> to !top
  %middle = memref.subview %whole[4, 0] [8, 8] [1, 1] : memref<16x8xf32> to !middle
  // expected-error @+1 {{%top may overlap %middle, which is written}}
  linalg.matmul ins(%top, %top : !top, !top) outs(%middle : !middle)
  return
}

// -----

!t = tensor<8x8xf32>
// expected-error @+1 {{@dead has no effect; return a matmul's result}}
func.func @dead(%a: !t) {
  %c = linalg.matmul ins(%a, %a : !t, !t) outs(%a : !t) -> !t
  return
}

// -----

func.func @two_types(%a: memref<8x8xf16>, %b: memref<8x8xbf16>, %c: memref<8x8xf32>) {
  // expected-error @+1 {{%a holds f16 but %b bf16; use one type}}
  linalg.matmul ins(%a, %b : memref<8x8xf16>, memref<8x8xbf16>) outs(%c : memref<8x8xf32>)
  return
}

// -----

func.func @integers(%a: memref<8x8xi8>, %c: memref<8x8xi32>) {
  // expected-error @+1 {{%a holds i8, but a matmul's arrays hold f32, f16, bf16, f8E4M3FN, f8E5M2, f8E4M3FNUZ or f8E5M2FNUZ}}
  linalg.matmul ins(%a, %a : memref<8x8xi8>, memref<8x8xi8>) outs(%c : memref<8x8xi32>)
  return
}
