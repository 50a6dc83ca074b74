// RUN: low-opt -split-input-file %s -verify-diagnostics -p 'func.func(sched-annotate)' | filecheck %s

// A function keeps the costs of its module while a pass runs on it alone.
// CHECK: sched.cost
// CHECK-NOT: sched.cost
// CHECK: sched.op "load" <tag = 0, resource = global_mem, latency = 200>
// CHECK-NOT: sched.cost
sched.cost <tag = 0, resource = global_mem, latency = 200>
func.func @f() {
  sched.op "load" <tag = 0>
  return
}

// -----

// expected-note @unknown {{sched-annotate is nested, so it saw only one func.func}}
func.func @g() {
  // expected-error @below {{tag 1 has no cost}}
  sched.op "load" <tag = 1>
  return
}
