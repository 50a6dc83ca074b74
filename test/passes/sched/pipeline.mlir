// RUN: low-opt %s -p sched-pipeline --split-input-file --verify-diagnostics | filecheck %s

// Stages given by hand are carried out. Only the steady loop keeps the marks.
func.func @static() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  scf.for %i = %c0 to %c8 step %c1 {
    %x = sched.op "load"(%i) {sched.stage = 0, sched.order = 1} <tag = 0> : i32
    sched.op "use"(%x) {sched.stage = 1, sched.order = 0} <tag = 0>
  }
  return
}
// CHECK-LABEL: @static
// CHECK:      %[[FIRST:.*]] = sched.op "load"(%c0) <tag = 0>
// CHECK-NEXT: %[[LAST:.*]] = scf.for %i = %c1 to %c8 step %c1 iter_args(%[[OLD:.*]] = %[[FIRST]])
// CHECK-NEXT:   sched.op "use"(%[[OLD]]) {sched.stage = 1}
// CHECK-NEXT:   %[[NEW:.*]] = sched.op "load"(%i) {sched.stage = 0}
// CHECK-NEXT:   scf.yield %[[NEW]]
// CHECK-NEXT: }
// CHECK-NEXT: sched.op "use"(%[[LAST]]) <tag = 0>

// -----

func.func @against_a_use(%n: index) {
  scf.for %i = %n to %n step %n {
    // expected-note@+1 {{load is here}}
    %x = sched.op "load" {sched.stage = 1, sched.order = 0} <tag = 0> : i32
    // expected-error@+1 {{use must follow load (flow dependence, distance 0)}}
    sched.op "use"(%x) {sched.stage = 0, sched.order = 1} <tag = 0>
  }
  return
}

// -----

func.func @across_a_priority(%n: index) {
  scf.for %i = %n to %n step %n {
    // expected-error@+1 {{load must follow set_prio (anti dependence, distance 1)}}
    sched.op "load" {sched.stage = 0, sched.order = 0} <tag = 0>
    sched.set_prio 1 {sched.stage = 1, sched.order = 1}
  }
  return
}

// -----

func.func @half_marked(%n: index) {
  scf.for %i = %n to %n step %n {
    sched.op {sched.stage = 0, sched.order = 0} <tag = 0>
    sched.op "b" <tag = 0>  // expected-error {{b needs a sched.stage of 0 or more, and a sched.order}}
  }
  return
}

// -----

func.func @too_deep(%n: index) {
  scf.for %i = %n to %n step %n {  // expected-error {{a pipeline of 1000001 stages is past the limit}}
    sched.op {sched.stage = 1000000, sched.order = 0} <tag = 0>
  }
  return
}
