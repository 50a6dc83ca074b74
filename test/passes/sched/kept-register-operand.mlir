// RUN: not low-opt %s -p low-compile 2>&1 | filecheck %s
// ptxas may overwrite a wgmma's register operand that a loop keeps, so that form is refused.

sched.kernel @k() attributes {target = "sm_90a", grid = [1, 1], axes = [], align = []} {
  sched.buffer @b {slots = 1} : 64x64xf16
  sched.role @all attributes {warps = [4, 1]} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    %zero = sched.zero : !sched.fragment<64x64xf32, acc>
    %lhs = sched.convert(%zero) : !sched.fragment<64x64xf16, lhs>
    scf.for %i = %c0 to %c4 step %c1 {
      // CHECK: kept-register-operand.mlir:{{[0-9]+}}:{{[0-9]+}}: error: {{.*}}cannot keep an lhs in registers through a loop
      %sum = sched.mma(%zero, %lhs, %c0) reads @b[0] : !sched.fragment<64x64xf32, acc>
    }
  }
}
