// RUN: low-opt %s -p 'sched-order{strategy=identity},sched-pipeline,sched-stagger,sched-stagger' | filecheck %s

// One half starts a barrier late, and each multiply gets its turn. A second run changes nothing.
func.func @turns(%n: index) attributes {sched.staggered} {
  scf.for %i = %n to %n step %n {
    sched.op "load" <tag = 0>
    sched.op "multiply" <tag = 1, role = compute>
  }
  return
}
// CHECK:      func.func
// CHECK-NEXT: sched.barrier {group = 1}
// CHECK-NEXT: scf.for
// CHECK-NEXT:   sched.op "load"
// CHECK-NEXT:   sched.barrier {stagger}
// CHECK-NEXT:   sched.set_prio 1
// CHECK-NEXT:   sched.op "multiply"
// CHECK-NEXT:   sched.set_prio 0
// CHECK-NEXT:   sched.barrier {stagger}
// CHECK-NEXT: }
// CHECK-NEXT: sched.barrier {group = 0}
// CHECK-NEXT: return
