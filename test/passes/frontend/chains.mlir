// RUN: low-opt %s -p 'tile-plan{target=sm_80}' --split-input-file | filecheck %s
// RUN: low-opt %s -p 'low-compile{target=sm_80 until=logical}' --split-input-file -t report | filecheck %s --check-prefix REPORT

// A softmax is a tile program, the product after it a `tile.matmul`, and each names its source ops.
!t = tensor<32x32xf16>
func.func @chain(%x: !t, %w: !t) -> !t {
  %p = linalg.softmax dimension(1) ins(%x : !t) outs(%x : !t) -> !t
  %y = linalg.matmul ins(%p, %w : !t, !t) outs(%x : !t) -> !t
  %z = math.tanh %y : !t
  return %z : !t
}
// CHECK:      func.func @chain_kernel0({{.*}} tile.ops = ["linalg.softmax on line 7"]
// CHECK:        tile.load %x
// CHECK-NOT:    tile.load
// CHECK:        tile.store %{{.*}}, %p[
// CHECK:      func.func @chain_kernel1({{.*}} tile.ops = ["linalg.matmul on line 8", "math.tanh on line 9"]
// CHECK-NEXT:   tile.matmul %p, %w, %z, %x

// REPORT:      "source_ops": [
// REPORT-NEXT:   "linalg.softmax on line 7"
