// A matmul loop as logical ops, with one slot of shared memory that is filled through registers.
// Its two barriers are written by hand, so no op crosses them. The passes add what else it needs.
//
// G loads a tile from global memory, S stores it, Ft loads its slice t of K, and Ct multiplies that
// slice. The order of the ops and their latencies follow Modular's loop scheduler for AMD matmuls
// (modular/modular, release 26.7).
//
//   low-opt examples/single_buffer.mlir -p low-compile
//   low-opt examples/single_buffer.mlir -p low-compile -t timeline -o single_buffer.html

func.func @single_buffer(%trips: index) {
  sched.cost <tag = 0, resource = global_mem, latency = 200, role = global_load, vm_cost = 16>
  sched.cost <tag = 1, resource = lds, latency = 20, role = shared_store, lgkm_cost = 16>
  sched.cost <tag = 2, resource = lds, latency = 20, role = fragment_load, lgkm_cost = 16, vgpr_def = 4>
  sched.cost <tag = 3, resource = mma_unit, latency = 64, role = compute, vgpr_def = 16>

  sched.buffer @tiles {slots = 1, channel = 0} : 512x64xbf16

  sched.op "G" <tag = 0, channel = 0>
  sched.op "S" <tag = 1, channel = 0>
  sched.op "G" <tag = 0, channel = 0>
  sched.op "F0" <tag = 2, channel = 0, subtile = 0>

  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %k = %c0 to %trips step %c1 {
    sched.op "F1" <tag = 2, channel = 0, subtile = 1>
    sched.op "C0" <tag = 3, subtile = 0>
    sched.barrier
    sched.op "S" <tag = 1, channel = 0>
    sched.op "G" <tag = 0, channel = 0>
    sched.op "C1" <tag = 3, subtile = 1>
    sched.barrier
    sched.op "F0" <tag = 2, channel = 0, subtile = 0>
  }

  sched.op "F1" <tag = 2, channel = 0, subtile = 1>
  sched.op "C0" <tag = 3, subtile = 0>
  sched.op "S" <tag = 1, channel = 0>
  sched.op "C1" <tag = 3, subtile = 1>
  sched.op "F0" <tag = 2, channel = 0, subtile = 0>
  sched.op "F1" <tag = 2, channel = 0, subtile = 1>
  sched.op "C0" <tag = 3, subtile = 0>
  sched.op "C1" <tag = 3, subtile = 1>
  return
}
