// RUN: low-opt %s --split-input-file --verify-diagnostics --allow-unregistered-dialect

// ---------- A banner is no separator. ----------
func.func @undefined() {
  // expected-error@+1 {{value %gone is used but never defined}}
  "test.op"(%gone) : (i32) -> ()
  return
}

// -----

func.func @too_early() {
  // expected-error@+1 {{uses %late where it is not defined}}
  "test.op"(%late) : (i32) -> ()
  // expected-note@+1 {{it is defined here}}
  %late = arith.constant 1 : i32
  return
}

// -----

func.func @own_result() {
  %x = arith.addi %x, %x : i32  // expected-error {{uses %x where it is not defined}}
  return
}

// -----

func.func @from_a_later_region(%c: i1) {
  "test.op"(%inner) : (i32) -> ()  // expected-error {{uses %inner where it is not defined}}
  scf.if %c {
    %inner = arith.constant 1 : i32
  }
  return
}

// -----

func.func @wrong_return(%x: i32) -> f32 {
  return %x : i32  // expected-error {{func.return: Expected arguments to have the same types}}
}

// -----

// An attribute that fails its own check while being parsed.
"test.op"() {n = 300 : i8} : () -> ()  // expected-error {{out of range}}

// -----

"other.op"() : () -> ()
"low.retrun"() : () -> ()  // expected-error {{unknown op low.retrun; did you mean low.return}}

// -----

func.func @twice() {
  cf.br ^next
^next:  // expected-note {{first here}}
  return
^next:  // expected-error {{block ^next is defined twice}}
  return
}
