// RUN: low-opt %s -p 'tile-plan{target=sm_80 tile=32,32,32 warps=1,1 stages=2}' --split-input-file --verify-diagnostics | filecheck %s

// A view keeps the source's name, and a batch of one its letter.
!half = memref<1x32x16xf16, strided<[1024, 32, 1], offset: 16>>
func.func @view(%a: memref<1x8x32xf16>, %w: memref<1x32x32xf16>, %c: memref<1x8x16xf32>) {
  %half = memref.subview %w[0, 0, 16] [1, 32, 16] [1, 1, 1] : memref<1x32x32xf16> to !half
  linalg.batch_matmul ins(%a, %half : memref<1x8x32xf16>, !half) outs(%c : memref<1x8x16xf32>)
  return
}
// CHECK: tile.matmul %a, %half, %c, %c {axes = ["bmk", "bkn", "bmn", "bmn"]

// -----

// Labels name the kernels of their ops.
!t = tensor<32x32xf16>
func.func @labelled(%x: !t) -> !t {
  %y = linalg.matmul {tile.label = "up"} ins(%x, %x : !t, !t) outs(%x : !t) -> !t
  %t = math.tanh %y {tile.label = "act"} : !t
  %z = linalg.matmul ins(%t, %x : !t, !t) outs(%x : !t) -> !t
  return %z : !t
}
// CHECK: func.func @fused_up_act_kernel0({{.*}} tile.ops = ["linalg.matmul (up) on line
// CHECK: func.func @labelled_kernel1(

// -----

!t = tensor<32x32xf16>
func.func @bad_label(%x: !t) -> !t {
  // expected-error @+1 {{tile.label must be a string of letters, digits and '_', not "a b"}}
  %y = linalg.matmul {tile.label = "a b"} ins(%x, %x : !t, !t) outs(%x : !t) -> !t
  return %y : !t
}
