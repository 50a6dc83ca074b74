// RUN: not low-opt %s -p sched-derive-edges 2>&1 | filecheck %s
// RUN: sed 's/sched.desc =/sched.access = [], &/' %s | low-opt -p sched-derive-edges | filecheck %s --check-prefix=DECLARED
// Pipelining this loop would lift each load above the store that feeds it.

func.func @double(%n: index, %x: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %n step %c1 {
    %next = arith.addi %i, %c1 : index
    %v = memref.load %x[%i] {sched.desc = #sched.desc<tag = 0, resource = global_mem, latency = 100>} : memref<?xf32>
    memref.store %v, %x[%next] {sched.desc = #sched.desc<tag = 1, resource = global_mem, latency = 1>} : memref<?xf32>
  }
  return
}
// CHECK: undeclared-memory.mlir:11:5: error: memref.store writes memory that memref.load may access
// CHECK: undeclared-memory.mlir:10:5: note: memref.load is here
// DECLARED: sched.derived_edges
