// RUN: low-opt %s -p sched-derive-waits,sched-verify --split-input-file | filecheck %s

// Using the older of two loads leaves the newer one's counter increments in flight.
%old = sched.op "old" <tag = 0, vm_cost = 1> : i1
%new = sched.op "new" <tag = 0, vm_cost = 2> : i1
sched.op "use"(%old) <tag = 0>
// A condition is a use too.
scf.if %new {
}
// CHECK:      "new"
// CHECK-NEXT: sched.wait vm 2 {sched.for = "old -> use (uses its result)"}
// CHECK-NEXT: "use"
// CHECK-NEXT: sched.wait vm 0
// CHECK-NEXT: scf.if

// -----

// A wait that is missing goes before the barrier that is there. A wave's own buffer needs none.
sched.buffer @all {slots = 1}
sched.buffer @own {slots = 1, scope = "wave"}
sched.op "fill" writes @all[0] <tag = 0, lgkm_cost = 1>
sched.barrier
sched.op "move" reads @all[0] writes @own[0] <tag = 0>
sched.op "use" reads @own[0] <tag = 0>
// CHECK:      "fill"
// CHECK-NEXT: sched.wait lgkm 0
// CHECK-NEXT: sched.barrier
// CHECK-NEXT: "move"
// CHECK-NEXT: "use"

// -----

// A store that an engine reads is fenced, and the role outlives that read.
sched.buffer @b {slots = 1}
sched.op "stage" writes @b[0] <tag = 0>
sched.op "copy_out" reads @b[0] <tag = 0, engine = bulk_store>
// CHECK:      "stage"
// CHECK-NEXT: sched.proxy_fence
// CHECK-NEXT: sched.barrier
// CHECK-NEXT: "copy_out"
// CHECK-NEXT: sched.wait store 0

// -----

// A count is clamped to the target's field.
sched.kernel @clamped() attributes {target = "sm_80", grid = [1, 1], axes = [], align = []} {
  sched.role @all {
    %x = sched.op <tag = 0, vm_cost = 1> : i32
    sched.op <tag = 0, vm_cost = 100>
    sched.op(%x) <tag = 0>
  }
}
// CHECK-LABEL: @clamped
// CHECK: sched.wait vm 63
