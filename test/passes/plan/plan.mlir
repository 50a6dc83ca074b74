// RUN: low-opt %s -p 'tile-plan{target=sm_80 tile=32,32,32 warps=1,1 stages=2}' --split-input-file | filecheck %s

// The source stays, and after a fill of zero its kernel has no epilogue.
!m = memref<64x64xf16>
func.func @plain(%a: !m, %b: !m, %c: !m) {
  %zero = arith.constant 0.0 : f16
  linalg.fill ins(%zero : f16) outs(%c : !m)
  linalg.matmul ins(%a, %b : !m, !m) outs(%c : !m)
  return
}
// CHECK:      func.func @plain({{.*}} attributes {tile.reference}
// CHECK:      func.func @plain_kernel({{.*}} tile.source = "plain"
// CHECK-NEXT:   tile.matmul %a, %b, %c {axes = ["mk", "kn", "mn"], target = "sm_80", {{.*}} tile = [32, 32, 32], warps = [1, 1], stages = 2
// CHECK-NEXT:   func.return

// -----

// Ops on f16 are composed in f32, with no cast between them, and a constant is brought in.
!m = memref<64x64xf16>
func.func @fused(%a: !m, %b: !m, %c: !m, %bias: memref<64xf16>) {
  %zero = arith.constant 0.0 : f16
  linalg.broadcast ins(%bias : memref<64xf16>) outs(%c : !m) dimensions = [0]
  linalg.matmul ins(%a, %b : !m, !m) outs(%c : !m)
  linalg.map ins(%c : !m) outs(%c : !m) (%x: f16, %unused: f16) {
    %y = arith.maximumf %x, %zero : f16
    linalg.yield %y : f16
  }
  return
}
// CHECK:      tile.matmul %a, %b, %c, %bias {axes = ["mk", "kn", "mn", "n"]
// CHECK-NEXT: ^bb0(%sum: f32, %bias_element: f16):
// CHECK-NEXT:   %0 = arith.extf %bias_element : f16 to f32
// CHECK-NEXT:   %1 = arith.addf %sum, %0 : f32
// CHECK-NEXT:   %2 = arith.constant 0.000000e+00 : f32
// CHECK-NEXT:   %3 = arith.maximumf %1, %2 : f32
// CHECK-NEXT:   tile.yield %3 : f32

// -----

// Each matmul of a chain gets a function of the arguments, the result and the temporary.
!t = tensor<64x64xf16>
func.func @chain(%x: !t, %w: !t) -> !t {
  %zeros = arith.constant dense<0.0> : !t
  %hidden = linalg.matmul ins(%x, %w : !t, !t) outs(%zeros : !t) -> !t
  %y = linalg.matmul ins(%hidden, %w : !t, !t) outs(%zeros : !t) -> !t
  return %y : !t
}
// CHECK:      func.func @chain_kernel0(%x: {{.*}}, %w: {{.*}}, %y: {{.*}}, %hidden: memref<64x64xf16>) attributes {steps = 2 : i64, allocated = 2 : i64, returns = [2 : i64]
// CHECK-NEXT:   tile.matmul %x, %w, %hidden {
// CHECK:      func.func @chain_kernel1({{.*}} attributes {step = 1 : i64, steps = 2 : i64
// CHECK-NEXT:   tile.matmul %hidden, %w, %y {

// -----

// A view is a further argument, whose alignment is what its offset leaves.
!t = tensor<64x64xf16>
func.func @sliced(%a: !t, %wide: tensor<64x128xf16>, %c: !t) -> !t {
  %b = tensor.extract_slice %wide[0, 2] [64, 64] [1, 1] : tensor<64x128xf16> to !t
  %y = linalg.matmul ins(%a, %b : !t, !t) outs(%c : !t) -> !t
  return %y : !t
}
// CHECK:      func.func @sliced_kernel({{.*}}, %b: memref<64x64xf16, strided<[128, 1]>>) {{.*}} view_bases = [1 : i64], view_offsets = [2 : i64]
// CHECK-NEXT:   tile.matmul %a, %b, %y, %c {{.*}} align = [16, 4, 16, 16]
