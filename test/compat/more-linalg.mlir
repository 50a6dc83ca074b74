// RUN: low-opt %s | low-opt | filecheck %s
// What xDSL lacks is read as MLIR 22 prints it, and reads back.

memref.global "private" constant @table : memref<2xf32> = dense<[1.0, 2.0]> {alignment = 64 : i64}
// CHECK: "memref.global"() {{.*}}initial_value = dense<[1.000000e+00, 2.000000e+00]> : tensor<2xf32>

!image = memref<1x2x9x9xbf16>
!window = memref<4x2x3x3xbf16>
func.func @windows(%x: !image, %w: !window, %y: memref<1x4x4x5xf32>) {
  linalg.conv_2d_nchw_fchw {strides = dense<[2, 1]> : vector<2xi64>, dilations = dense<[1, 2]> : vector<2xi64>}
      ins(%x, %w : !image, !window) outs(%y : memref<1x4x4x5xf32>)
  return
}
// CHECK-LABEL: @windows
// CHECK:       (d0, d4, ((d2 * 2) + d5), (d3 + (d6 * 2)))
// CHECK:       arith.extf

!row = tensor<4xf32>
!rows = tensor<4x4xf32>
func.func @others(%x: !rows, %v: !row, %s: f32) {
  %t = linalg.matmul_transpose_b ins(%x, %x : !rows, !rows) outs(%x : !rows) -> !rows
  %p = linalg.softmax dimension(1) ins(%x : !rows) outs(%x : !rows) -> !rows
  %r = linalg.reduce { arith.subf } ins(%x : !rows) outs(%v : !row) dimensions = [0]
  %both:2 = linalg.reduce ins(%x, %t : !rows, !rows) outs(%v, %r : !row, !row) dimensions = [1]
    (%a: f32, %b: f32, %c: f32, %d: f32) {
      %clamped = math.clampf %a to [%c, %s] : f32
      linalg.yield %clamped, %b : f32, f32
    }
  return
}
// CHECK-LABEL: @others
// CHECK:       (d0, d2)>, affine_map<(d0, d1, d2) -> (d1, d2)>
// CHECK:       linalg.softmax dimension(1) ins(%x : tensor<4x4xf32>) outs(%x : tensor<4x4xf32>) -> tensor<4x4xf32>
// CHECK:       iterator_types = ["reduction", "parallel"]
// CHECK-NEXT:  ^bb0(%[[X:.*]]: f32, %[[TOTAL:.*]]: f32):
// CHECK-NEXT:    arith.subf %[[TOTAL]], %[[X]]
// CHECK:         "math.clampf"(%a, %c, %s)
// CHECK:       } -> (tensor<4xf32>, tensor<4xf32>)
