// RUN: low-opt %s -p sched-derive-edges --split-input-file --verify-diagnostics | filecheck %s

// A value is followed through pure ops and carried arguments, by its shortest way.
func.func @values(%n: index) {
  %r:2 = scf.for %i = %n to %n step %n iter_args(%last = %n, %older = %n) -> (index, index) {
    %a = sched.op "a" <tag = 0, vgpr_def = 4> : index
    %twice = arith.addi %a, %a : index
    %more = arith.addi %twice, %twice : index
    sched.op "now"(%last, %more) <tag = 0>
    sched.op "later"(%older) <tag = 0>
    scf.yield %a, %last : index, index
  }
  return
}
// CHECK-LABEL: @values
// CHECK:      sched.derived_edges = [
// CHECK-NEXT: #sched.edge<"a" -> "now", flow, registers = 4>,
// CHECK-NEXT: #sched.edge<"a" -> "later", flow, distance = 2, registers = 4>
// CHECK-NEXT: ]

// -----

// A write one position ahead is read in the next iteration, and its slot is free one phase later.
func.func @slots(%n: index) {
  sched.buffer @b {slots = 4}
  %c1 = arith.constant 1 : index
  %start = sched.cursor
  %end = scf.for %i = %n to %n step %n iter_args(%at = %start) -> (!sched.cursor) {
    sched.op "write" writes @b[%at + 1] part 0 <tag = 0>
    sched.op "read" reads @b[%at] <tag = 0>
    sched.op "apart" reads @b[%at] part 1 <tag = 0>
    %next = sched.advance %at by %c1
    scf.yield %next : !sched.cursor
  }
  return
}
// CHECK-LABEL: @slots
// CHECK:      sched.derived_edges = [
// CHECK-NEXT: #sched.edge<"write" -> "read", flow, distance = 1>,
// CHECK-NEXT: #sched.edge<"read" -> "write", anti, distance = 3>
// CHECK-NEXT: ]

// -----

// An op with regions has the accesses of the ops in them.
func.func @nested(%n: index, %p: i1) {
  sched.buffer @b {slots = 1}
  scf.for %i = %n to %n step %n {
    sched.op "first" writes @b[0] <tag = 0>
    scf.if %p {
      sched.op writes @b[0] <tag = 0>
    } {sched.desc = #sched.desc<tag = 1>}
  }
  return
}
// CHECK-LABEL: @nested
// CHECK: #sched.edge<"first" -> "if", output>

// -----

// A bare op's cursor moves through a buffer that nobody declared, and that has no end.
func.func @implied(%n: index) {
  %c1 = arith.constant 1 : index
  %start = sched.cursor
  %end = scf.for %i = %n to %n step %n iter_args(%at = %start) -> (!sched.cursor) {
    sched.op "load"(%at) <tag = 0, role = global_load, channel = 0, k_offset = k_next>
    sched.op "fragment"(%at) <tag = 1, role = fragment_load, channel = 0>
    %next = sched.advance %at by %c1
    scf.yield %next : !sched.cursor
  }
  return
}
// CHECK-LABEL: @implied
// CHECK: sched.derived_edges = [#sched.edge<"load" -> "fragment", flow, distance = 2>]

// -----

func.func @effects(%n: index) {
  scf.for %i = %n to %n step %n {
    sched.op <tag = 0>
    "test.op"() : () -> ()  // expected-error {{test.op may have effects, so it must be scheduled}}
  }
  return
}

// -----

func.func @namesakes(%n: index) {
  scf.for %i = %n to %n step %n {  // expected-error {{2 ops of this loop are named "a"}}
    sched.op "a" <tag = 0>
    sched.op "a" <tag = 0>
  }
  return
}

// -----

func.func @leaps(%n: index, %start: !sched.cursor) {
  sched.buffer @b {slots = 2}
  %end = scf.for %i = %n to %n step %n iter_args(%at = %start) -> (!sched.cursor) {
    sched.op reads @b[%at] <tag = 0>  // expected-error {{must advance its cursors by constants}}
    %next = sched.advance %at by %n
    scf.yield %next : !sched.cursor
  }
  return
}
