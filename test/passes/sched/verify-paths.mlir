// RUN: low-opt %s -p sched-verify --split-input-file --verify-diagnostics
// Each of these is unsafe on few of its paths.

// A loop whose step is large, behind a test of its bound, still gets a second trip.
func.func @stepped(%k: index) {
  sched.buffer @b {slots = 1}
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %some = arith.cmpi sgt, %k, %c0 : index
  scf.if %some {
    scf.for %i = %c0 to %k step %c64 {
      sched.op "fill" writes @b[0] <tag = 0>  // expected-error {{overwrite before the last read: fill}}
      sched.barrier
      sched.op "use" reads @b[0] <tag = 0>
    }
  }
  return
}

// -----

func.func @starts_late(%n: index) {
  %c1 = arith.constant 1 : index
  %c40 = arith.constant 40 : index
  scf.for %i = %c40 to %n step %c1 {
    sched.barrier {group = 0}  // expected-error {{mismatched barriers}}
  }
  return
}

// -----

func.func @one_size(%n: index) {
  %c1 = arith.constant 1 : index
  %c37 = arith.constant 37 : index
  scf.for %i = %c1 to %n step %c1 {
    sched.barrier
  }
  %is = arith.cmpi eq, %n, %c37 : index
  scf.if %is {
    sched.barrier {group = 0}  // expected-error {{mismatched barriers}}
  }
  return
}

// -----

func.func @huge_size(%n: index) {
  %huge = arith.constant 1000000000 : index
  %is = arith.cmpi sgt, %n, %huge : index
  scf.if %is {
    sched.barrier {group = 0}  // expected-error {{mismatched barriers}}
  }
  return
}

// -----

func.func @late_trip(%n: index) {
  %c1 = arith.constant 1 : index
  %c99 = arith.constant 99 : index
  scf.for %i = %c1 to %n step %c1 {
    %is = arith.cmpi eq, %i, %c99 : index
    scf.if %is {
      sched.barrier {group = 0}  // expected-error {{mismatched barriers}}
    }
  }
  return
}

// -----

// Two ops with effects need not agree, however alike they look.
func.func @alike() {
  sched.buffer @b {slots = 1}
  %p = "test.op"() : () -> i1
  %q = "test.op"() : () -> i1
  scf.if %p {
    sched.op writes @b[0] <tag = 0>
  }
  sched.barrier
  scf.if %q {
    sched.op reads @b[0] <tag = 0>  // expected-error {{which nothing has written}}
  }
  return
}

// -----

// Only when both loops are empty is there no barrier.
func.func @both_empty(%n: index, %m: index) {
  sched.buffer @b {slots = 1}
  %c1 = arith.constant 1 : index
  sched.op "fill" writes @b[0] <tag = 0>
  scf.for %i = %c1 to %n step %c1 {
    sched.barrier
  }
  scf.for %i = %c1 to %m step %c1 {
    sched.barrier
  }
  sched.op "use" reads @b[0] <tag = 0>  // expected-error {{read before landing: use}}
  return
}

// -----

// A second `while` loop runs too.
func.func @whiles() {
  scf.while () : () -> () {
    %more = "test.op"() : () -> i1
    scf.condition(%more)
  } do {
    sched.barrier
    scf.yield
  }
  scf.while () : () -> () {
    %more = "test.op"() : () -> i1
    scf.condition(%more)
  } do {
    sched.barrier {group = 1}  // expected-error {{mismatched barriers}}
    scf.yield
  }
  return
}

// -----

// An outer loop goes round a deep buffer.
func.func @deep_outer(%n: index, %m: index) {
  sched.buffer @b {slots = 9}
  %c1 = arith.constant 1 : index
  %start = sched.cursor
  %end = scf.for %i = %c1 to %n step %c1 iter_args(%at = %start) -> (!sched.cursor) {
    sched.op "fill" writes @b[%at] <tag = 0, vm_cost = 1>  // expected-error {{writes out of order}}
    scf.for %j = %c1 to %m step %c1 {
      sched.barrier
    }
    %next = sched.advance %at by %c1
    scf.yield %next : !sched.cursor
  }
  return
}

// -----

// A result passes through four carried values before it is used.
func.func @relay(%n: index) {
  %c1 = arith.constant 1 : index
  %r:4 = scf.for %i = %c1 to %n step %c1 iter_args(%a = %n, %b = %n, %c = %n, %d = %n) -> (index, index, index, index) {
    // expected-error@+1 {{use before landing: use uses its result while load may be in flight; it needs sched.wait vm 3 first}}
    sched.op "use"(%d) <tag = 0>
    %new = sched.op "load" <tag = 0, vm_cost = 1> : index
    scf.yield %new, %a, %b, %c : index, index, index, index
  }
  return
}

// -----

// Safe: a condition and its negation never both hold.
func.func @negated(%p: i1) {
  sched.buffer @b {slots = 1}
  %true = arith.constant true
  %not = arith.xori %p, %true : i1
  scf.if %p {
    sched.op writes @b[0] <tag = 0>
  }
  scf.if %not {
    sched.op writes @b[0] <tag = 0>
  }
  return
}

// -----

// Safe, and found to be after a few trips.
func.func @long() {
  %c1 = arith.constant 1 : index
  %many = arith.constant 1000000000 : index
  scf.for %i = %c1 to %many step %c1 {
    sched.barrier
  }
  return
}

// -----

// No sample of trip counts would reach this one.
func.func @last_of_many() {
  %c1 = arith.constant 1 : index
  %many = arith.constant 1000000000 : index
  scf.for %i = %c1 to %many step %c1 {
    %next = arith.addi %i, %c1 : index
    %is_last = arith.cmpi eq, %next, %many : index
    scf.if %is_last {
      sched.barrier {group = 0}  // expected-error {{mismatched barriers}}
    }
  }
  return
}

// -----

// Safe: a loop over a positive span runs at least once.
func.func @rounded_up(%n: index) {
  sched.buffer @b {slots = 1}
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %some = arith.maxsi %n, %c1 : index
  sched.op "fill" writes @b[0] <tag = 0>
  scf.for %i = %c0 to %some step %c1 {
    sched.barrier
  }
  sched.op "use" reads @b[0] <tag = 0>
  return
}

// -----

// Unsigned, -1 is not below 0, and is above it.
func.func @unsigned() {
  %c0 = arith.constant 0 : index
  %minus = arith.constant -1 : index
  %below = arith.cmpi ult, %minus, %c0 : index
  %above = arith.cmpi ugt, %minus, %c0 : index
  scf.if %below {
    sched.barrier {group = 1}
  }
  scf.if %above {
    sched.barrier {group = 0}  // expected-error {{mismatched barriers}}
  }
  return
}

// -----

func.func @for_ever() {
  %true = arith.constant true
  scf.while () : () -> () {  // expected-error {{this loop never ends}}
    scf.condition(%true)
  } do {
    sched.barrier
    scf.yield
  }
  return
}

// -----

// The loop has no op that the checker follows, and the other path ends.
func.func @for_ever_on_one_path(%p: i1) {
  %true = arith.constant true
  sched.barrier
  scf.if %p {
    scf.while () : () -> () {  // expected-error {{this loop never ends}}
      scf.condition(%true)
    } do {
      scf.yield
    }
  }
  return
}

// -----

func.func @counts_away(%n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %o = %c0 to %n step %c1 {
    sched.barrier
    // expected-error@+1 {{this loop never ends}}
    %end = scf.while (%i = %c1) : (index) -> index {
      %more = arith.cmpi sgt, %i, %c0 : index
      scf.condition(%more) %i : index
    } do {
    ^bb0(%j: index):
      %next = arith.addi %j, %c1 : index
      scf.yield %next : index
    }
  }
  return
}

// -----

func.func @stands_still(%n: index) {
  %c0 = arith.constant 0 : index
  scf.for %i = %c0 to %n step %c0 {  // expected-error {{a loop's step must be positive, not 0}}
    sched.barrier
  }
  return
}

// -----

func.func @computed_step(%n: index) {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %half = arith.divui %c1, %c2 : index
  %back = arith.subi %half, %c2 : index
  sched.barrier
  scf.for %i = %c1 to %n step %back {  // expected-error {{a loop's step must be positive, not -2}}
  }
  return
}
