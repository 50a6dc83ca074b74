// RUN: low-opt %s -p sched-annotate,sched-derive-waits,sched-verify | filecheck %s
// RUN: low-opt %s -p sched-annotate,sched-derive-waits | sed '/sched.wait.*yield/d' | not low-opt -p sched-verify 2>&1 | filecheck %s --check-prefix UNSAFE
// The end of a trip moves the next lhs into the registers that wgmma is still reading, so it waits.

!acc = !sched.fragment<64x64xf32, acc>
!lhs = !sched.fragment<64x64xf16, lhs>

sched.kernel @k() attributes {target = "sm_90a", grid = [1, 1], axes = [], align = []} {
  sched.buffer @b {slots = 1} : 64x64xf16
  sched.role @all attributes {warps = [4, 1]} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    %zero = sched.zero : !acc
    sched.store(%zero) writes @b[0]
    %first = sched.load(%c0, %c0) reads @b[0] : !lhs
    %total, %last = scf.for %i = %c0 to %c4 step %c1 iter_args(%acc = %zero, %lhs = %first) -> (!acc, !lhs) {
      %next = sched.load(%c0, %c0) reads @b[0] : !lhs
      %sum = sched.mma(%acc, %lhs, %c0) reads @b[0] : !acc
      scf.yield %sum, %next : !acc, !lhs
    }
  }
}
// CHECK:      %sum = sched.mma
// CHECK-NEXT: sched.wait {{.*}}0
// CHECK-NEXT: scf.yield

// UNSAFE: error: {{.*}}yield
