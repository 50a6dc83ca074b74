// RUN: low-opt %s -p tile-to-sched --split-input-file --verify-diagnostics | filecheck %s

// The epilogue becomes a map between a read and the write, and the call's description moves along.
!m = memref<32x32xf16>
func.func @k(%a: !m, %bias: memref<32xf32>, %c: !m) attributes {allocated = 1, returns = [2]} {
  tile.matmul %a, %a, %c, %bias {axes = ["mk", "nk", "mn", "n"], target = "sm_80", structure = "multistage", tile = [32, 32, 32], warps = [1, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16, 16], grid = [1, 1]} {
  ^bb0(%sum: f32, %b: f32):
    %y = arith.addf %sum, %b : f32
    tile.yield %y : f32
  }
  return
}
// CHECK: sched.kernel @k({{.*}} axes = ["mk", "m", "mm"]{{.*}} allocated = 1, returns = [2]
// CHECK: sched.mma
// CHECK: sched.read {{.*}}%bias
// CHECK: sched.map
// CHECK: arith.addf {{.*}} : f32
// CHECK: sched.write {{.*}}%c

// -----

// An edited plan is checked again.
!m = memref<32x32xf16>
func.func @k(%a: !m, %c: !m) {
  // expected-error @+1 {{its M must be a multiple of 16; use 48}}
  tile.matmul %a, %a, %c {axes = ["mk", "nk", "mn"], target = "sm_80", structure = "multistage", tile = [40, 32, 32], warps = [1, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [1, 1]}
  return
}

// -----

!m = memref<32x32xf16>
func.func @k(%a: !m, %c: !m) {
  %unused = arith.constant 1 : index
  // expected-error @+1 {{tile.matmul must be the only op of a func.func}}
  tile.matmul %a, %a, %c {axes = ["mk", "nk", "mn"], target = "sm_80", structure = "multistage", tile = [32, 32, 32], warps = [1, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [1, 1]}
  return
}
