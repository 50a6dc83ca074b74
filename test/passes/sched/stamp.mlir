// RUN: low-opt %s --split-input-file --verify-diagnostics -p 'sched-stamp{block=1 capacity=100}' | filecheck %s

// In the chosen block each op gets a stamp, and the position passes through loops and branches.
// CHECK: sched.kernel @k(%n: index, %stamps: memref<2x{{[0-9]+}}xi32>)
// CHECK-SAME: axes = ["", "AB"], align = [1, 8]
// CHECK-SAME: allocated = 1
sched.kernel @k(%n: index) attributes {target = "sm_80", grid = [2, 1], axes = [""], align = [1]} {
  sched.role @r attributes {warps = [2, 1]} {
    // CHECK: %chosen = arith.andi
    // CHECK: %[[LAST:.*]] = arith.constant 100 : index
    // CHECK: scf.if %chosen {
    // CHECK-NEXT: sched.stamp 1 to %stamps[%{{.*}}] if %chosen
    // CHECK-NEXT: %[[START:.*]] = arith.addi
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    // CHECK: %[[END:.*]] = scf.for {{.*}} iter_args(%[[CARRIED:.*]] = %[[START]])
    // CHECK-NEXT: %[[AT:.*]] = arith.minsi %[[CARRIED]], %[[LAST]]
    scf.for %i = %c0 to %n step %c1 {
      %first = arith.cmpi eq, %i, %c0 : index
      // CHECK: %[[EITHER:.*]] = scf.if %first -> (index) {
      // CHECK-NEXT: sched.barrier
      // CHECK-NEXT: sched.stamp 2 to %stamps[%[[AT]]]
      // CHECK: } else {
      // CHECK-NEXT: scf.yield %[[AT]]
      scf.if %first {
        sched.barrier
      }
      // CHECK: scf.yield %[[EITHER]]
    }
    // CHECK: sched.barrier
    // CHECK-NEXT: sched.stamp 3 to %stamps[%[[END]]]
    sched.barrier
    // CHECK: } else {
    // CHECK-NOT: sched.stamp
  }
}

// -----

// A persistent block counts its first work items down, and then only logs the end of each.
// CHECK-LABEL: sched.kernel @persistent
sched.kernel @persistent(%n: index) attributes {target = "sm_80", grid = [2, 1], axes = [""], align = [1]} {
  sched.role @r attributes {warps = [2, 1]} {
    // CHECK: %[[ITEMS:.*]] = arith.select %chosen
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    // CHECK: scf.for %item = {{.*}} iter_args(%[[LEFT:[^ ]*]] = %[[ITEMS]],
    // CHECK: %[[STAMPED:.*]] = arith.cmpi sgt, %[[LEFT]]
    // CHECK: scf.if %[[STAMPED]]
    // CHECK: sched.barrier
    // CHECK-NEXT: sched.stamp 2
    // CHECK: sched.stamp 3
    // CHECK: } else {
    // CHECK: sched.barrier
    // CHECK-NEXT: }
    // CHECK-NEXT: sched.stamp 4
    scf.for %item = %c0 to %n step %c1 {
      scf.for %k = %c0 to %n step %c1 {
        sched.barrier
      }
    }
  }
}

// -----

sched.kernel @k(%log: memref<1x8xi32>) attributes {target = "sm_80", grid = [1, 1], axes = ["AB"], align = [8]} {
  sched.role @r {
    %c0 = arith.constant 0 : index
    %always = arith.constant true
    // expected-error @below {{this kernel has its stamps already}}
    sched.stamp 1 to %log[%c0] if %always : memref<1x8xi32>
  }
}

// -----

func.func @f(%log: memref<8xi32>, %at: index, %on: i1) {
  // expected-error @below {{a log of stamps has two axes and holds i32}}
  sched.stamp 1 to %log[%at] if %on : memref<8xi32>
  return
}
