// RUN: low-opt %s -p 'sched-order{strategy=exact budget=0}' | filecheck %s
// CHECK: strategy = "exact", status = "feasible", budget_exhausted = true, makespan = 70

// RUN: env LOWDIALECT_MAX_SCHEDULE_OPS=2 not low-opt %s -p sched-order 2>&1 | filecheck %s --check-prefix LARGE
// LARGE: error: a loop of 3 ops, from idle to slow, is past the limit of 2 scheduled ops; set LOWDIALECT_MAX_SCHEDULE_OPS

func.func @f(%n: index) {
  scf.for %i = %n to %n step %n {
    sched.op "idle" <tag = 0, resource = valu, latency = 10>
    %x = sched.op "urgent" <tag = 0, resource = valu, latency = 10> : i32
    sched.op "slow"(%x) <tag = 0, resource = lds, latency = 50>
  }
  return
}
