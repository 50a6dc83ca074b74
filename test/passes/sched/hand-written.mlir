// A kernel that has its own waits is lowered as it stands, once the checker has passed it.
// RUN: low-opt %s -p sched-annotate,sched-to-low -t ptx | filecheck %s
// CHECK: cp.async.wait_group 0
// CHECK: bar.sync
// CHECK: ldmatrix

// Without them, the error says how to go on.
// RUN: python %S/Inputs/edit.py 'sched.barrier\n' '' < %s | not low-opt -p sched-annotate,sched-to-low 2>&1 | filecheck %s --check-prefix MISSING
// MISSING: error: read before landing: lhs reads @tile while fill may be unfinished; it needs a sched.barrier after the wait
// MISSING: note: no pass has derived this schedule's waits; run low-compile to add what is missing

// RUN: not low-opt %s -p sched-to-low 2>&1 | filecheck %s --check-prefix BARE
// BARE: error: sched.copy has no descriptor; run sched-annotate first

sched.kernel @square(%a: memref<32x32xf16>, %c: memref<32x32xf32>)
    attributes {target = "sm_80", grid = [1, 1], axes = ["mk", "mn"], align = [16, 16]} {
  sched.buffer @tile {slots = 1} : 32x32xf16
  sched.role @all attributes {warps = [2, 1]} {
    %c0 = arith.constant 0 : index
    sched.copy "fill"(%a[%c0, %c0]) writes @tile[0]
    sched.wait vm 0
    sched.barrier
    %lhs = sched.load "lhs"(%c0, %c0) reads @tile[0] : !sched.fragment<32x32xf16, lhs>
    %rhs = sched.load "rhs"(%c0, %c0) reads @tile[0] : !sched.fragment<32x32xf16, rhs>
    %zero = sched.zero : !sched.fragment<32x32xf32, acc>
    %sum = sched.mma(%zero, %lhs, %rhs) : !sched.fragment<32x32xf32, acc>
    sched.write(%sum, %c[%c0, %c0])
  }
}
