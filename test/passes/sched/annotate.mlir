// RUN: low-opt %s -p sched-annotate --split-input-file --verify-diagnostics | filecheck %s

// The nearest entry for a tag gives its costs, and the op keeps what says which op it is.
sched.cost <tag = 0, resource = lds, latency = 1>
sched.cost <tag = 1, resource = valu, latency = 2>
func.func @nearest() {
  sched.cost <tag = 0, resource = global_mem, latency = 9, vm_cost = 2, scoreboard = true>
  sched.op "inner" <tag = 0, subtile = 1, channel = 0>
  sched.op "outer" <tag = 1>
  sched.op "own" <tag = 1, latency = 7>
  return
}
// CHECK:      "inner" <tag = 0, subtile = 1, vm_cost = 2, resource = global_mem, latency = 9, channel = 0, scoreboard = true>
// CHECK-NEXT: "outer" <tag = 1, resource = valu, latency = 2>
// CHECK-NEXT: "own" <tag = 1, latency = 7>

// -----

// A model may change a tile op's time, but what it adds to a queue comes from its instructions.
sched.kernel @k(%a: memref<32x32xf16>) attributes {target = "sm_80", grid = [1, 1], axes = ["mk"], align = [16]} {
  sched.cost <tag = 0, latency = 5, vm_cost = 7>
  sched.buffer @tile {slots = 1} : 32x32xf16
  sched.role @all {
    %c0 = arith.constant 0 : index
    sched.copy(%a[%c0, %c0]) writes @tile[0] <tag = 0>
  }
}
// CHECK: sched.copy{{.*}} <tag = 0, vm_cost = 1, resource = global_mem, latency = 5, role = global_load

// -----

sched.op <tag = 3>  // expected-error {{tag 3 has no cost; add `sched.cost <tag = 3, resource = ...>`}}
