// RUN: low-opt %s --split-input-file --verify-diagnostics -p low-compile -t ptx | filecheck %s
// A copy in pieces fills each half of the slot's lines from its own origin.

sched.kernel @k(%x: memref<4x8x64xf16>) attributes {target = "sm_90a", grid = [1, 1], axes = ["pmn"], align = [16]} {
  sched.buffer @b {slots = 1} : 16x64xf16
  sched.role @all attributes {warps = [2, 1]} {
    %c0 = arith.constant 0 : index
    %c3 = arith.constant 3 : index
    sched.copy(%x[%c3, %c0, %c0, %c0, %c0, %c0]) writes @b[0] {atom = "cp_async", pieces = 2}
  }
}
// CHECK:      cp.async.{{.*}} [%[[TO:r[0-9]+]]], [%[[FROM:rd[0-9]+]]+3072], 16
// CHECK:      cp.async.{{.*}} [%[[TO]]+1024], [%[[FROM]]], 16
// CHECK-NEXT: cp.async.commit_group

// -----

sched.kernel @k(%x: memref<4x8x64xf16>) attributes {target = "sm_90a", grid = [1, 1], axes = ["pmn"], align = [16]} {
  sched.buffer @b {slots = 1} : 8x64xf16
  sched.role @all {
    %c0 = arith.constant 0 : index
    // expected-error @+1 {{cannot cut 8 lines into 2 pieces of eights}}
    sched.copy(%x[%c0, %c0, %c0, %c0, %c0, %c0]) writes @b[0] {atom = "cp_async", pieces = 2}
  }
}

// -----

sched.kernel @k(%x: memref<4x8x64xf16>) attributes {target = "gfx942", grid = [1, 1], axes = ["pmn"], align = [16]} {
  sched.buffer @b {slots = 1} : 16x64xf16
  sched.role @all {
    %c0 = arith.constant 0 : index
    // expected-error @+1 {{cannot copy in pieces with this atom}}
    sched.copy(%x[%c0, %c0, %c0, %c0, %c0, %c0]) writes @b[0] {pieces = 2}
  }
}

// -----

sched.kernel @k(%x: memref<4x8x64xf16>) attributes {target = "sm_90a", grid = [1, 1], axes = ["pmn"], align = [16]} {
  sched.buffer @b {slots = 1} : 16x64xf16
  sched.role @all {
    %c0 = arith.constant 0 : index
    // expected-error @+1 {{takes 3 indices for each of 2 pieces, not 3}}
    sched.copy(%x[%c0, %c0, %c0]) writes @b[0] {pieces = 2}
  }
}
