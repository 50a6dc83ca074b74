// RUN: low-opt %s -p 'tile-plan{target=sm_80}' --split-input-file --verify-diagnostics
// Nothing that a source does is dropped: what no kernel can do is an error at its op.

!m = memref<8x8xf32>
func.func @other_op(%a: !m, %c: !m, %v: f32) {
  %i = arith.constant 0 : index
  linalg.matmul ins(%a, %a : !m, !m) outs(%c : !m)
  // expected-error @+1 {{this memref.store is not supported; a function may hold linalg}}
  memref.store %v, %c[%i, %i] : !m
  return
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

!t = tensor<8x8xf32>
func.func @past_the_end(%a: !t) -> !t {
  // expected-error @+1 {{this slice must be a part of the shape [8, 8]}}
  %b = tensor.extract_slice %a[0, 1] [8, 8] [1, 1] : !t to !t
  %c = linalg.matmul ins(%a, %b : !t, !t) outs(%a : !t) -> !t
  return %c : !t
}

// -----

!t = tensor<8x8xf32>
// expected-error @+1 {{@dead has no effect; return what it computes}}
func.func @dead(%a: !t) {
  %c = linalg.matmul ins(%a, %a : !t, !t) outs(%a : !t) -> !t
  return
}

// -----

!t = tensor<8xi32>
func.func @unknown_function(%a: !t) -> !t {
  %y = linalg.map ins(%a : !t) outs(%a : !t) (%x: i32, %unused: i32) {
    // expected-error @+1 {{math.ctpop cannot be applied to each element}}
    %ones = math.ctpop %x : i32
    linalg.yield %ones : i32
  }
  return %y : !t
}

// -----

!t = tensor<8xi64>
func.func @wide_integer(%a: !t) -> !t {
  // expected-error @+1 {{4294967296 does not fit in the 32 bits in which integers are computed}}
  %large = arith.constant dense<4294967296> : !t
  %y = linalg.add ins(%a, %large : !t, !t) outs(%a : !t) -> !t
  return %y : !t
}

// -----

func.func @size_from_data(%count: tensor<i32>, %v: f32) -> tensor<?xf32> {
  %n = tensor.extract %count[] : tensor<i32>
  %size = arith.index_cast %n : i32 to index
  // expected-error @+1 {{a size of tensor.empty depends on data}}
  %empty = tensor.empty(%size) : tensor<?xf32>
  %y = linalg.fill ins(%v : f32) outs(%empty : tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

!t = tensor<8xf32>
func.func @guard_on_data(%a: !t, %flag: i1) -> !t {
  // expected-error @+1 {{this cf.assert depends on data, but a launch can check only sizes}}
  cf.assert %flag, "the flag is set"
  %y = linalg.exp ins(%a : !t) outs(%a : !t) -> !t
  return %y : !t
}

// -----

!t = tensor<8xf32>
func.func @weights_left_out(%a: !t) -> !t {
  // expected-error @+1 {{the resource __elided__ has no data}}
  %w = arith.constant dense_resource<__elided__> : !t
  %y = linalg.add ins(%a, %w : !t, !t) outs(%a : !t) -> !t
  return %y : !t
}

// -----

!t = tensor<8xf32>
func.func @several_points_write_one_element(%a: tensor<8x8xf32>, %y: !t) -> !t {
  // expected-error @+1 {{an output's map must name each parallel loop once}}
  %r = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>],
                       iterator_types = ["parallel", "parallel"]}
      ins(%a : tensor<8x8xf32>) outs(%y : !t) {
  ^bb0(%x: f32, %old: f32):
    linalg.yield %x : f32
  } -> !t
  return %r : !t
}

// -----

!filter = tensor<2x3x3x5xf32>
!wide = tensor<6x6x5x2xf32>
func.func @winograd(%w: !filter, %y: !wide) -> !wide {
  // expected-error @+1 {{linalg.winograd_filter_transform is not supported; decompose it}}
  %r = linalg.winograd_filter_transform fmr(F_4_3) ins(%w : !filter) outs(%y : !wide) -> !wide
  return %r : !wide
}

// -----

!t = tensor<8xf32>
func.func @other_rounding(%a: !t) -> tensor<8xf16> {
  %e = linalg.exp ins(%a : !t) outs(%a : !t) -> !t
  // expected-error @+1 {{arith.truncf rounds upward here, but only to_nearest_even is supported}}
  %y = arith.truncf %e upward : !t to tensor<8xf16>
  return %y : tensor<8xf16>
}

// -----

!t = tensor<8xf32>
!tiles = tensor<2x3xf32>
func.func @too_few_tiles(%a: !t, %y: !tiles, %pad: f32) -> !tiles {
  // expected-error @+1 {{the tiles must cover the plain tensor}}
  %r = linalg.pack %a padding_value(%pad : f32) inner_dims_pos = [0] inner_tiles = [3] into %y : !t -> !tiles
  return %r : !tiles
}

// -----

func.func @no_columns(%a: memref<8x8xf16>, %b: memref<8x0xf16>, %c: memref<8x0xf16>) {
  // expected-error @+1 {{the result of linalg.matmul has no elements; remove the op}}
  linalg.matmul ins(%a, %b : memref<8x8xf16>, memref<8x0xf16>) outs(%c : memref<8x0xf16>)
  return
}
