// RUN: pointwise-opt %s -p pointwise-to-low | tee %t | filecheck %s
// RUN: pointwise-opt -t ptx < %t | filecheck %s --check-prefix PTX
// RUN: pointwise-run %s 0,0.5,3,1 0.25,0.5,0,-8 | filecheck %s --check-prefix RESULT

func.func @blend(%x: f32, %y: f32) -> f32 {
  %square = pointwise.mul %x, %x
  %sum = pointwise.add %square, %y
  %unit = pointwise.saturate %sum
  return %unit : f32
}

// CHECK:      low.kernel.def target<pointwise.sm90a.core> workgroup_size(128, 1, 1) @blend
// CHECK:        %square = mul_rn_f32 %x, %x
// CHECK-NEXT:   %sum = add_rn_f32 %square, %y
// CHECK-NEXT:   %unit = saturate %sum

// PTX: .visible .entry blend(
// PTX:   cvt.sat.f32.f32

// RESULT: 0.25,0.75,1.0,0.0
