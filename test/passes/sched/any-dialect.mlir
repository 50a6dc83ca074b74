// RUN: low-opt %s -p sched-order,sched-pipeline,sched-derive-waits,sched-verify | filecheck %s

// Another dialect's ops are pipelined by their descriptors and accesses alone. A load takes two
// multiplies' time, so it runs two iterations ahead, and the buffer gets three slots.
func.func @sum(%n: index, %zero: f32) -> f32 {
  sched.buffer @tiles
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %start = sched.cursor
  %end, %total = scf.for %i = %c0 to %n step %c1 iter_args(%at = %start, %sum = %zero) -> (!sched.cursor, f32) {
    "test.op"(%i, %at) {sched.name = "load", sched.access = [#sched.access<write @tiles, cursor = 0>],
      sched.desc = #sched.desc<tag = 0, resource = global_mem, latency = 20, vm_cost = 1>} : (index, !sched.cursor) -> ()
    %more = "test.op"(%sum, %at) {sched.name = "use", sched.access = [#sched.access<read @tiles, cursor = 0>],
      sched.desc = #sched.desc<tag = 1, resource = mma_unit, latency = 10>} : (f32, !sched.cursor) -> f32
    %next = sched.advance %at by %c1
    scf.yield %next, %more : !sched.cursor, f32
  }
  return %total : f32
}
// CHECK:      sched.buffer @tiles {slots = 3}
// CHECK:      arith.cmpi sge, %n, %c2
// CHECK:      scf.if
// CHECK-NEXT:   "test.op"(%c0, %start) {sched.name = "load"
// CHECK-NEXT:   "test.op"(%c1, %ahead) {sched.name = "load"
// CHECK-NEXT:   scf.for %i = %c2 to %n
// CHECK:          sched.wait vm 1
// CHECK-NEXT:     sched.barrier
// CHECK-NEXT:     "test.op"(%i, {{.*}}"load"
// CHECK-NEXT:     "test.op"({{.*}}"use"
// CHECK:        ii = 10 : i64, res_mii = 10
// CHECK-NEXT:   sched.wait vm 0
// CHECK-NEXT:   sched.barrier
// CHECK-NEXT:   "use"
// CHECK:        "use"
// CHECK:      } else {
// CHECK:        scf.for %{{.*}} = %c0 to %n
// CHECK:        } {sched.as_written}
