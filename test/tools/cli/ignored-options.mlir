// RUN: low-opt %s --split-input-file --verify-diagnostics -p 'low-compile{stages=3 swap=true until=sched}'
// RUN: low-opt %s --split-input-file -p 'low-compile{target=sm_80 until=sched}' 2>&1 | filecheck %s
// CHECK-NOT: note:

// expected-note @below {{this is already planned, so it compiles as written; ignoring stages, swap}}
sched.kernel @k() attributes {target = "sm_80", grid = [1, 1], axes = [], align = []} {
  sched.role @r {}
}

// -----

// A test that expects no note need not expect this one.
sched.kernel @k() attributes {target = "sm_80", grid = [1, 1], axes = [], align = []} {
  sched.role @r {}
}

// -----

// expected-note @below {{this schedule has no plan; ignoring stages, swap}}
func.func @f() {
  sched.op <tag = 0, latency = 1>
  return
}
