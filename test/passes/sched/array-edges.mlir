// RUN: low-opt %s -p sched-annotate,sched-derive-edges | filecheck %s
// A write keeps its order with the reads of its own array, and with no other array's.
sched.kernel @k(%a: memref<?x16xf32>, %b: memref<?x16xf32>) attributes {target = "sm_80", grid = [1, 1], axes = ["mn", "mn"], align = [16, 16]} {
  %m = sched.size %a[0] : memref<?x16xf32>
  %c0 = arith.constant 0 : index
  %c16 = arith.constant 16 : index
  sched.role @all {
    %zero = sched.zero : !sched.fragment<16x16xf32, acc>
    scf.for %j = %c0 to %m step %c16 {
      %own = sched.read "own"(%a[%j, %c0]) <tag = 1> : !sched.fragment<16x16xf32, acc>
      %other = sched.read "other"(%b[%j, %c0]) <tag = 1> : !sched.fragment<16x16xf32, acc>
      sched.write "write"(%zero, %a[%c0, %c0]) <tag = 2>
    } {sched.strategy = "modulo"}
  }
}
// CHECK:      sched.derived_edges = [
// CHECK-NEXT: #sched.edge<"own" -> "write", anti, latency = 0>,
// CHECK-NEXT: #sched.edge<"write" -> "own", flow, distance = 1, latency = 0>
// CHECK-NEXT: ]
