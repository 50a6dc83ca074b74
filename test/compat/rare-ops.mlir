// RUN: low-opt %s | low-opt | filecheck %s
// RUN: low-opt %s --print-op-generic | low-opt | filecheck %s
// Ops and flags of MLIR 22 that xDSL lacks are read, and read back.

!t = tensor<8x8xf32>
!tiles = tensor<8x3x3xf32>
!filter = tensor<2x3x3x5xf32>
!wide = tensor<6x6x5x2xf32>
func.func @on_tensors(%t: !t, %tiles: !tiles, %filter: !filter, %wide: !wide, %f: f32, %d: f64, %i: i32) {
  %p = linalg.pack %t padding_value(%f : f32) outer_dims_perm = [1, 0] inner_dims_pos = [0]
      inner_tiles = [3] into %tiles : !t -> !tiles
  %u = linalg.unpack %p outer_dims_perm = [1, 0] inner_dims_pos = [0] inner_tiles = [3] into %t : !tiles -> !t
  %w = linalg.winograd_filter_transform fmr(F_4_3) ins(%filter : !filter) outs(%wide : !wide) -> !wide
  %r = linalg.fill_rng_2d ins(%d, %d, %i : f64, f64, i32) outs(%t : !t) -> !t
  %turned = linalg.transpose ins(%t : !t) outs(%t : !t) permutation = [1, 0] {note}
  %ids = arith.constant dense<0> : tensor<2x1xi32>
  %rows = tensor.gather %t[%ids] gather_dims([0]) unique : (!t, tensor<2x1xi32>) -> tensor<2x1x8xf32>
  return
}
// CHECK-LABEL: @on_tensors
// CHECK:       "linalg.pack"(%t, %tiles, %f) <{outer_dims_perm = array<i64: 1, 0>, inner_dims_pos = array<i64: 0>, static_inner_tiles = array<i64: 3>
// CHECK:       "linalg.unpack"(%p, %t)
// CHECK:       linalg.winograd_filter_transform fmr(F_4_3) ins(%filter
// CHECK:       linalg.fill_rng_2d ins(%d, %d, %i : f64, f64, i32)
// CHECK:       tensor.gather %t[%ids] gather_dims([0]) unique

func.func @casts(%t: !t, %f: f32, %i: i32) {
  %down = arith.truncf %f toward_zero : f32 to f16
  %near = arith.truncf %f to_nearest_even fastmath<contract> : f32 to f16
  %byte = "arith.trunci"(%i) <{overflowFlags = #arith.overflow<none>}> : (i32) -> i8
  %half = arith.divsi %i, %i exact : i32
  %whole = arith.fptosi %t : !t to tensor<8x8xi32>
  return
}
// CHECK-LABEL: @casts
// CHECK-NEXT:  "arith.truncf"(%f) <{roundingmode = 3 : i32}>
// CHECK-NEXT:  arith.truncf %f : f32 to f16
// CHECK-NEXT:  arith.trunci %i : i32 to i8
// CHECK-NEXT:  arith.divsi %i, %i : i32
// CHECK-NEXT:  "arith.fptosi"(%t) : (tensor<8x8xf32>) -> tensor<8x8xi32>

ml_program.global private mutable @seed(dense<0> : tensor<i64>) : tensor<i64>
func.func @state(%t: !t) {
  %seed = ml_program.global_load @seed : tensor<i64>
  ml_program.global_store @seed = %seed : tensor<i64>
  bufferization.dealloc_tensor %t : !t
  %bits = index.sizeof
  return
}
// CHECK-LABEL: @state
// CHECK-NEXT:  %seed = ml_program.global_load @seed : tensor<i64>
// CHECK-NEXT:  ml_program.global_store @seed = %seed : tensor<i64>
// CHECK-NEXT:  bufferization.dealloc_tensor %t
// CHECK-NEXT:  %bits = index.sizeof
