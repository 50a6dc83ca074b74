// RUN: low-opt %s -p 'builtin.module(func.func(cse))' | filecheck %s --check-prefixes=CHECK,OUTER
// RUN: low-opt %s -pass-pipeline='builtin.module(builtin.module(any(cse, dce)))' | filecheck %s --check-prefixes=CHECK,INNER
// RUN: not low-opt %s -p 'builtin.module(func.fun(cse))' 2>&1 | filecheck %s --check-prefix=UNKNOWN
// RUN: not low-opt %s -p 'func.func(scf.for(cse))' 2>&1 | filecheck %s --check-prefix=OPEN

// UNKNOWN: error: the pipeline is nested on an unknown op, func.fun; did you mean func.func
// OPEN: error: passes cannot run on a scf.for alone

// A nested pass sees only the ops that its path leads to, and they keep their places.
// CHECK: %a = arith.constant 1
// CHECK-NEXT: %b = arith.constant 1
%a = arith.constant 1 : i32
%b = arith.constant 1 : i32

// CHECK-NEXT: func.func @outer
// OUTER: func.return %x, %x
// INNER: func.return %x, %y
func.func @outer() -> (i32, i32) {
  %x = arith.constant 2 : i32
  %y = arith.constant 2 : i32
  return %x, %y : i32, i32
}

module {
  // CHECK: func.func @inner
  // OUTER: func.return %v, %w
  // INNER: func.return %v, %v
  func.func @inner() -> (i32, i32) {
    %v = arith.constant 3 : i32
    %w = arith.constant 3 : i32
    return %v, %w : i32, i32
  }
}
