// RUN: low-opt %s -p sched-verify --split-input-file --verify-diagnostics | filecheck %s
// Numbers that reach a kernel at run time, and the barrier that orders global memory.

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

// -----

sched.kernel @k(%starts: memref<?x8xi64>, %flag: memref<i1>)
    attributes {target = "sm_90a", grid = [1, 1], axes = ["mn", ""], align = [8, 1]} {
  // CHECK: %on = sched.lookup %flag[] : memref<i1>
  %on = sched.lookup %flag[] : memref<i1>
  sched.role @r {
    // CHECK: %n = sched.lookup %starts[%on, %on] : memref<?x8xi64>
    %n = sched.lookup %starts[%on, %on] : memref<?x8xi64>
    // CHECK: sched.barrier {global}
    sched.barrier {global}
  }
}

// -----

func.func @f(%a: memref<4xf32>, %i: index) {
  // expected-error @below {{sched.lookup reads one of i64, i32, i16, i8, ui8, i1, not f32}}
  %n = sched.lookup %a[%i] : memref<4xf32>
  return
}

// -----

func.func @f(%a: memref<4x4xi32>, %i: index) {
  // expected-error @below {{an array of rank 2 takes 2 indices, not 1}}
  %n = sched.lookup %a[%i] : memref<4x4xi32>
  return
}

// -----

sched.kernel @k(%a: memref<16x16xi32>, %i: index)
    attributes {target = "sm_90a", grid = [1, 1], axes = ["mn", ""], align = [4, 1]} {
  // expected-error @below {{sched.lookup reads only an array that the kernel never writes}}
  %n = sched.lookup %a[%i, %i] : memref<16x16xi32>
  sched.role @r {
    %zero = sched.zero : !sched.fragment<16x16xf32, acc>
    sched.write(%zero, %a[%i, %i])
  }
}

// -----

func.func @f(%tile: !sched.fragment<16x1xi32, row>) {
  // expected-error @below {{sched.extract takes a fragment of 1x1xi32, not 16x1xi32}}
  %n = sched.extract(%tile) : index
  return
}

// -----

// expected-error @below {{a global barrier is for the whole warpgroup; drop the group}}
sched.barrier {global, group = 1}
