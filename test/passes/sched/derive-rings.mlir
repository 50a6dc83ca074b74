// RUN: low-opt %s -p sched-derive-rings,sched-derive-waits,sched-verify --split-input-file --verify-diagnostics | filecheck %s

// Each side's accesses to a position are bracketed once, around any loop that stays on it.
sched.kernel @k() attributes {target = "sm_90a", grid = [2, 1], cluster = [2, 1], axes = [], align = []} {
  sched.buffer @b {slots = 2}
  sched.ring @r {buffers = ["b"], reach = "cluster"}
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  sched.role @producer {
    %at = sched.cursor
    sched.op "left" writes @b[%at] part 0 <tag = 0, vm_cost = 1>
    sched.op "right" writes @b[%at] part 1 <tag = 0>
    %next = sched.advance %at by %c1
  }
  sched.role @consumer attributes {first_warp = 1} {
    %at = sched.cursor
    scf.for %i = %c1 to %c3 step %c1 {
      sched.op "use" reads @b[%at] <tag = 0, engine = mma>
    }
  }
}
// CHECK:      sched.acquire @r[%at]
// CHECK-NEXT: "left"
// CHECK-NEXT: "right"
// CHECK-NEXT: sched.wait vm 0 {sched.for = "left -> sched.commit (hands over @b)"}
// CHECK-NEXT: sched.proxy_fence
// CHECK-NEXT: sched.commit @r[%at]
// CHECK:      sched.drain @r[%next]
// CHECK:      sched.await @r[%[[AT:.*]]]
// CHECK-NEXT: scf.for
// CHECK-NEXT:   "use"
// CHECK-NEXT: }
// CHECK-NEXT: sched.wait mma 0
// CHECK-NEXT: sched.release @r[%[[AT]]]

// -----

sched.buffer @b {slots = 2}
sched.ring @r {buffers = ["b"]}
sched.op "fill" writes @b[0] <tag = 0>  // expected-error {{fill needs a cursor, since @b is in a ring}}

// -----

sched.kernel @k() attributes {target = "sm_90a", grid = [2, 1], cluster = [2, 1], axes = [], align = []} {
  sched.buffer @b {slots = 2}
  sched.ring @r {buffers = ["b"], reach = "cluster"}
  %at = sched.cursor
  sched.role @producer {  // expected-error {{@producer must drain @r as it ends, but has no cursor there}}
    sched.op writes @b[%at] <tag = 0>
  }
}
