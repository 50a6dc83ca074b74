// A double-buffered matmul loop as logical ops, for four waves that all run alike. Each half of the
// loop ends by loading the fragments that the next half starts with. The passes add the costs, the
// order, the barriers and the waits.
//
// Gcst copies part t of operand c from global memory to slot s, Fcst loads that part into
// registers, and Mij multiplies row i by column j of a wave's four quadrants. One trip of the loop
// covers two tiles of K. The order of the ops and their latencies follow Modular's loop scheduler
// for AMD matmuls (modular/modular, release 26.7).
//
//   low-opt examples/four_wave.mlir -p low-compile
//   low-opt examples/four_wave.mlir -p low-compile -t timeline -o four_wave.html

func.func @four_wave(%trips: index) {
  sched.cost <tag = 0, resource = global_mem, latency = 200, role = global_load, vm_cost = 2>
  sched.cost <tag = 1, resource = global_mem, latency = 200, role = global_load, vm_cost = 2>
  sched.cost <tag = 3, resource = lds, latency = 20, role = fragment_load, lgkm_cost = 4, vgpr_def = 8, scoreboard = true>
  sched.cost <tag = 4, resource = lds, latency = 20, role = fragment_load, lgkm_cost = 4, vgpr_def = 8, scoreboard = true>
  sched.cost <tag = 5, resource = mma_unit, latency = 16, role = compute, vgpr_def = 4>

  sched.buffer @a {slots = 2, channel = 0} : 128x64xbf16
  sched.buffer @b {slots = 2, channel = 1} : 128x64xbf16

  sched.op "GA00" <tag = 0, channel = 0, stage = 0, subtile = 0, k_offset = k0>
  sched.op "GB00" <tag = 1, channel = 1, stage = 0, subtile = 0, k_offset = k0>
  sched.op "GB01" <tag = 1, channel = 1, stage = 0, subtile = 1, k_offset = k0>
  sched.op "GA01" <tag = 0, channel = 0, stage = 0, subtile = 1, k_offset = k0>
  sched.op "GA10" <tag = 0, channel = 0, stage = 1, subtile = 0, k_offset = k1>
  sched.op "GB10" <tag = 1, channel = 1, stage = 1, subtile = 0, k_offset = k1>
  sched.op "GB11" <tag = 1, channel = 1, stage = 1, subtile = 1, k_offset = k1>
  sched.op "GA11" <tag = 0, channel = 0, stage = 1, subtile = 1, k_offset = k1>
  sched.op "FA00" <tag = 3, channel = 0, stage = 0, subtile = 0>
  sched.op "FB00" <tag = 4, channel = 1, stage = 0, subtile = 0>

  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %k = %c0 to %trips step %c1 {
    sched.op "GA00" <tag = 0, channel = 0, stage = 0, subtile = 0, k_offset = k0>
    sched.op "FB01" <tag = 4, channel = 1, stage = 0, subtile = 1>
    sched.op "M00a" <tag = 5, stage = 0, subtile = 0>
    sched.op "GB00" <tag = 1, channel = 1, stage = 0, subtile = 0, k_offset = k0>
    sched.op "FA01" <tag = 3, channel = 0, stage = 0, subtile = 1>
    sched.op "M01a" <tag = 5, stage = 0, subtile = 1>
    sched.op "GB01" <tag = 1, channel = 1, stage = 0, subtile = 1, k_offset = k0>
    sched.op "FA10" <tag = 3, channel = 0, stage = 1, subtile = 0>
    sched.op "M10a" <tag = 5, stage = 1, subtile = 0>
    sched.op "GA01" <tag = 0, channel = 0, stage = 0, subtile = 1, k_offset = k0>
    sched.op "FB10" <tag = 4, channel = 1, stage = 1, subtile = 0>
    sched.op "M11a" <tag = 5, stage = 1, subtile = 1>

    sched.op "GA10" <tag = 0, channel = 0, stage = 1, subtile = 0, k_offset = k1>
    sched.op "FB11" <tag = 4, channel = 1, stage = 1, subtile = 1>
    sched.op "M00b" <tag = 5, stage = 0, subtile = 0>
    sched.op "GB10" <tag = 1, channel = 1, stage = 1, subtile = 0, k_offset = k1>
    sched.op "FA11" <tag = 3, channel = 0, stage = 1, subtile = 1>
    sched.op "M01b" <tag = 5, stage = 0, subtile = 1>
    sched.op "GB11" <tag = 1, channel = 1, stage = 1, subtile = 1, k_offset = k1>
    sched.op "FA00" <tag = 3, channel = 0, stage = 0, subtile = 0>
    sched.op "M10b" <tag = 5, stage = 1, subtile = 0>
    sched.op "GA11" <tag = 0, channel = 0, stage = 1, subtile = 1, k_offset = k1>
    sched.op "FB00" <tag = 4, channel = 1, stage = 0, subtile = 0>
    sched.op "M11b" <tag = 5, stage = 1, subtile = 1>
  }

  sched.op "FB01" <tag = 4, channel = 1, stage = 0, subtile = 1>
  sched.op "M00a" <tag = 5, stage = 0, subtile = 0>
  sched.op "FA01" <tag = 3, channel = 0, stage = 0, subtile = 1>
  sched.op "M01a" <tag = 5, stage = 0, subtile = 1>
  sched.op "FA10" <tag = 3, channel = 0, stage = 1, subtile = 0>
  sched.op "M10a" <tag = 5, stage = 1, subtile = 0>
  sched.op "FB10" <tag = 4, channel = 1, stage = 1, subtile = 0>
  sched.op "M11a" <tag = 5, stage = 1, subtile = 1>

  sched.op "FB11" <tag = 4, channel = 1, stage = 1, subtile = 1>
  sched.op "M00b" <tag = 5, stage = 0, subtile = 0>
  sched.op "FA11" <tag = 3, channel = 0, stage = 1, subtile = 1>
  sched.op "M01b" <tag = 5, stage = 0, subtile = 1>
  sched.op "M10b" <tag = 5, stage = 1, subtile = 0>
  sched.op "M11b" <tag = 5, stage = 1, subtile = 1>
  return
}
