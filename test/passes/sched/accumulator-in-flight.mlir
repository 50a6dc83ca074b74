// RUN: low-opt %s -p sched-annotate,sched-derive-waits,sched-verify | filecheck %s
// `ptxas` serialises all wgmmas if it loses track of one, so some waits come early.

!acc = !sched.fragment<64x64xf32, acc>

sched.kernel @k(%out: memref<64x64xf32>) attributes {target = "sm_90a", grid = [2, 1], axes = ["mn"], align = [16]} {
  sched.buffer @b {slots = 1} : 64x64xf16
  sched.role @all attributes {warps = [4, 1]} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    %zero = sched.zero : !acc
    sched.store(%zero) writes @b[0]

    // A result that the next trip reads has finished before that trip's first multiply.
    %last = scf.for %i = %c0 to %c4 step %c1 iter_args(%acc = %zero) -> (!acc) {
      %fresh = sched.zero : !acc
      %early = sched.mma "early"(%fresh, %c0, %c0) reads @b[0], @b[0] : !acc
      sched.write(%acc, %out[%c0, %c0])
      %late = sched.mma "late"(%early, %c0, %c0) reads @b[0], @b[0] : !acc
      scf.yield %late : !acc
    }
    sched.write(%last, %out[%c0, %c0])
    // CHECK:      sched.wait mma 0 {sched.for = "late -> early (ptxas counts no groups across a back edge)"}
    // CHECK-NOT:  sched.wait
    // CHECK:      scf.yield %late

    // So has a product before its arm ends, if the branch writes the accumulator.
    %x = sched.block_id 0
    %is_first = arith.cmpi eq, %x, %c0 : index
    %started = scf.if %is_first -> (!acc) {
      %product = sched.mma(%zero, %c0, %c0) reads @b[0], @b[0] : !acc
      scf.yield %product : !acc
    } else {
      scf.yield %zero : !acc
    }
    // CHECK:      sched.wait mma 0
    // CHECK:      %product = sched.mma
    // CHECK-NEXT: sched.wait mma 0

    // One that the branch only adds to stays in flight.
    %added = scf.if %is_first -> (!acc) {
      %more = sched.mma(%started, %c0, %c0) reads @b[0], @b[0] : !acc
      scf.yield %more : !acc
    } else {
      scf.yield %started : !acc
    }
    sched.write(%added, %out[%c0, %c0])
    // CHECK:      %more = sched.mma
    // CHECK-NEXT: scf.yield
  }
}
