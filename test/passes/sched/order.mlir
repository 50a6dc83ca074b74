// RUN: low-opt %s -p sched-order,sched-pipeline --split-input-file --verify-diagnostics | filecheck %s

// An edge that the user states is obeyed.
func.func @stated(%n: index) {
  scf.for %i = %n to %n step %n {
    sched.op "a" <tag = 0>
    sched.op "b" <tag = 0>
  } {sched.strategy = "greedy", sched.edges = [#sched.edge<"b" -> "a", output>]}
  return
}
// CHECK-LABEL: @stated
// CHECK:      sched.op "b"
// CHECK-NEXT: sched.op "a"

// -----

// The exact search starts the long chain first...
func.func @free(%n: index) {
  scf.for %i = %n to %n step %n {
    sched.op "idle" <tag = 0, resource = valu, latency = 10>
    %x = sched.op "urgent" <tag = 0, resource = valu, latency = 10> : i32
    sched.op "slow"(%x) <tag = 0, resource = lds, latency = 50>
  } {sched.strategy = "exact"}
  return
}
// CHECK-LABEL: @free
// CHECK:      sched.op "urgent"
// CHECK:      sched.op "idle"
// CHECK:      status = "optimal", makespan = 60

// -----

// ...but moves nothing across a priority, a schedule barrier or a group barrier.
func.func @held(%n: index) {
  scf.for %i = %n to %n step %n {
    sched.op "idle0" <tag = 0, resource = valu, latency = 10>
    sched.set_prio 1
    sched.op "idle1" <tag = 0, resource = valu, latency = 10>
    sched.schedule_barrier
    sched.op "idle2" <tag = 0, resource = valu, latency = 10>
    sched.group_barrier mma 2
    %x = sched.op "urgent" <tag = 0, resource = valu, latency = 10> : i32
    sched.op "slow"(%x) <tag = 0, resource = lds, latency = 50>
  } {sched.strategy = "exact"}
  return
}
// CHECK-LABEL: @held
// CHECK:      sched.op "idle0"
// CHECK-NEXT: sched.set_prio 1
// CHECK-NEXT: sched.op "idle1"
// CHECK-NEXT: sched.schedule_barrier
// CHECK-NEXT: sched.op "idle2"
// CHECK-NEXT: sched.group_barrier mma 2
// CHECK-NEXT: sched.op "urgent"

// -----

// Nor does modulo move a load across one, into an earlier iteration.
func.func @unpipelined(%n: index) {
  scf.for %i = %n to %n step %n {
    %x = sched.op "load" <tag = 0, resource = global_mem, latency = 100> : i32
    sched.op "use"(%x) <tag = 0, resource = mma_unit, latency = 10>
    sched.schedule_barrier
  }
  return
}
// CHECK-LABEL: @unpipelined
// CHECK: ii = 100 {{.*}} rec_mii = 100

// -----

func.func @cycle(%n: index) {
  // expected-error@+1 {{the edges a -> b -> a form a cycle of distance 0}}
  scf.for %i = %n to %n step %n {
    %x = sched.op "a" <tag = 0> : i32
    sched.op "b"(%x) <tag = 0>
  } {sched.edges = [#sched.edge<"b" -> "a", anti>]}
  return
}

// -----

func.func @registers(%n: index) attributes {sched.registers = 12} {
  // expected-error@+1 {{no schedule within 12 registers exists: the results of a, b must be live together; allow 16 at the least (32 are sure to do)}}
  scf.for %i = %n to %n step %n {
    %x = sched.op "a" <tag = 0, latency = 1, vgpr_def = 8> : i32
    %y = sched.op "b" <tag = 0, latency = 1, vgpr_def = 8> : i32
    sched.op "c"(%x, %y) <tag = 0, latency = 1>
  }
  return
}

// -----

func.func @shared(%n: index, %start: !sched.cursor) attributes {sched.shared_bytes = 100} {
  sched.buffer @b : 8x8xf16
  %c1 = arith.constant 1 : index
  // expected-error@+1 {{need 128 bytes of shared memory, but there are 100 (b has 1 x 128 for fill)}}
  %end = scf.for %i = %n to %n step %n iter_args(%at = %start) -> (!sched.cursor) {
    sched.op "fill" writes @b[%at] <tag = 0>
    sched.op "use" reads @b[%at] <tag = 0>
    %next = sched.advance %at by %c1
    scf.yield %next : !sched.cursor
  }
  return
}

// -----

func.func @misnamed(%n: index) {
  scf.for %i = %n to %n step %n {  // expected-error {{no op of this loop is named "lod"; did you mean load}}
    sched.op "load" <tag = 0>
  } {sched.edges = [#sched.edge<"lod" -> "load", flow>]}
  return
}

// -----

func.func @no_such_strategy(%n: index) {
  scf.for %i = %n to %n step %n {  // expected-error {{unknown strategy 'module'; did you mean modulo}}
    sched.op <tag = 0>
  } {sched.strategy = "module"}
  return
}
