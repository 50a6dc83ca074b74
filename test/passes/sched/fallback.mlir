// RUN: low-opt %s -p sched-order --split-input-file --verify-diagnostics | filecheck %s

// A loop that its strategy can order does not step down.
func.func @fits(%n: index) {
  scf.for %i = %n to %n step %n {
    sched.op "work" <tag = 0, resource = valu, latency = 10>
  } {sched.strategy = "modulo", sched.fallback = "identity"}
  return
}
// CHECK-LABEL: func.func @fits(%n: index) {
// CHECK:       sched.outcome = {strategy = "modulo"

// The budget leaves 16 registers for a pipelined loop, which has a result of 24.
sched.kernel @starved(%n: index) attributes {target = "sm_80", grid = [1, 1], axes = [""], align = [1], sched.registers = 32} {
  sched.role @all {
    scf.for %i = %n to %n step %n {
      %x = sched.op "make" <tag = 0, resource = valu, latency = 10, vgpr_def = 24> : i32
      sched.op "use"(%x) <tag = 0, resource = valu, latency = 10>
    } {sched.strategy = "modulo", sched.fallback = "identity"}
  }
}
// CHECK-LABEL: @starved
// CHECK-SAME:  tile.reasons = ["a loop steps down from modulo to identity: no schedule within 16 registers
// CHECK:       sched.outcome = {strategy = "identity"

// -----

// With no fallback, that is an error.
sched.kernel @starved(%n: index) attributes {target = "sm_80", grid = [1, 1], axes = [""], align = [1], sched.registers = 32} {
  sched.role @all {
    // expected-error @below {{no schedule within 16 registers}}
    scf.for %i = %n to %n step %n {
      %x = sched.op "make" <tag = 0, resource = valu, latency = 10, vgpr_def = 24> : i32
      sched.op "use"(%x) <tag = 0, resource = valu, latency = 10>
    } {sched.strategy = "modulo"}
  }
}
