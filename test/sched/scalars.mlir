// RUN: low-opt %s -p sched-verify --split-input-file --verify-diagnostics | filecheck %s
// The ways in which a number reaches a kernel at run time.

// CHECK: sched.kernel @numbers(%n: index, %a: memref<4xf32>, %scale: f32)
sched.kernel @numbers(%n: index, %a: memref<4xf32>, %scale: f32)
    attributes {target = "sm_90a", grid = [1, 1], axes = ["", "m", ""], align = [1, 4, 1]} {
  sched.role @r {}
}

// -----

// expected-error @below {{an index argument has axes "" and align 1}}
sched.kernel @k(%n: index) attributes {target = "sm_90a", grid = [1, 1], axes = [""], align = [4]} {
  sched.role @r {}
}

// -----

// expected-error @below {{a kernel takes memrefs, index and f32, not f16}}
sched.kernel @k(%n: f16) attributes {target = "sm_90a", grid = [1, 1], axes = [""], align = [1]} {
  sched.role @r {}
}
