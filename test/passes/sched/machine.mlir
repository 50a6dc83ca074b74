// RUN: low-opt %s --split-input-file -p 'low-compile{until=sched}' | tee %t | filecheck %s
// RUN: low-opt %t --split-input-file -p sched-verify | diff - %t
// A schedule follows the units, queues, waves and fences of its `sched.machine`.

sched.cost <tag = 0, resource = dma, latency = 200, occupancy = 100, queue = dma_in>
sched.cost <tag = 1, resource = mxu, latency = 40>
sched.machine {units = {dma = 1, mxu = 1}, queues = ["dma_in"], memories = {sram = 65536}, waves = 1}

// The DMA sets the interval. One wave gets its waits, and no barrier.
func.func @one_dma(%n: index) {
  sched.buffer @t {memory = "sram"} : 64x64xf16
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %start = sched.cursor
  %end = scf.for %i = %c0 to %n step %c1 iter_args(%at = %start) -> (!sched.cursor) {
    sched.op "load" writes @t[%at] <tag = 0>
    sched.op "use" reads @t[%at] <tag = 1>
    %next = sched.advance %at by %c1
    scf.yield %next : !sched.cursor
  }
  return
}
// CHECK-LABEL: func.func @one_dma
// CHECK:       sched.buffer @t {memory = "sram", slots = 3}
// CHECK-NOT:   sched.barrier
// CHECK:       sched.wait dma_in 2 {sched.for = "load -> use (reads @t)"}
// CHECK-NEXT:  sched.op "use"
// CHECK-NOT:   sched.barrier
// CHECK:       ii = 100 : i64, res_mii = 100
// CHECK-NOT:   sched.barrier

// The nearer machine has a second DMA, which halves the interval.
func.func @two_dmas(%n: index) {
  sched.machine {units = {dma = 2, mxu = 1}, queues = ["dma_in"], memories = {sram = 65536}}
  sched.buffer @t : 64x64xf16
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %start = sched.cursor
  %end = scf.for %i = %c0 to %n step %c1 iter_args(%at = %start) -> (!sched.cursor) {
    sched.op "load" writes @t[%at] <tag = 0>
    sched.op "use" reads @t[%at] <tag = 1>
    %next = sched.advance %at by %c1
    scf.yield %next : !sched.cursor
  }
  return
}
// CHECK-LABEL: func.func @two_dmas
// CHECK:       sched.buffer @t {slots = 5}
// CHECK:       sched.wait dma_in 4
// CHECK:       ii = 50 : i64, res_mii = 50

// -----

// Each queue counts only its own entries.
func.func @two_queues() {
  sched.machine {queues = ["near", "far"]}
  sched.buffer @t {slots = 3}
  sched.op "first" writes @t[0] <tag = 0, latency = 1, queue = near>
  sched.op "second" writes @t[1] <tag = 0, latency = 1, queue = far>
  sched.op "third" writes @t[2] <tag = 0, latency = 1, queue = near>
  sched.op "use" reads @t[0], @t[1] <tag = 1, latency = 1>
  return
}
// CHECK-LABEL: func.func @two_queues
// CHECK:       sched.op "third"
// CHECK-NEXT:  sched.wait far 0
// CHECK-NEXT:  sched.wait near 1
// CHECK-NEXT:  sched.op "use"

// Several waves need a barrier, but an engine gets no fence that the machine does not declare.
func.func @no_fences() {
  sched.machine {queues = ["out"], waves = 2}
  sched.buffer @t {slots = 1}
  sched.op "fill" writes @t[0] <tag = 0, latency = 1>
  sched.op "send" reads @t[0] <tag = 1, latency = 1, engine = bulk_store, queue = out>
  return
}
// CHECK-LABEL: func.func @no_fences
// CHECK:       sched.op "fill"
// CHECK-NEXT:  sched.barrier
// CHECK-NEXT:  sched.op "send"
// CHECK-NEXT:  sched.wait out 0
// CHECK-NEXT:  return

func.func @fences() {
  sched.machine {fences = ["proxy"]}
  sched.buffer @t {slots = 1}
  sched.op "fill" writes @t[0] <tag = 0, latency = 1>
  sched.op "use" reads @t[0] <tag = 1, latency = 1, engine = mma>
  return
}
// CHECK-LABEL: func.func @fences
// CHECK:       sched.op "fill"
// CHECK-NEXT:  sched.proxy_fence
// CHECK-NEXT:  sched.op "use"

// One wave is charged for one copy of its own buffer.
func.func @one_copy() attributes {sched.shared_bytes = 16384} {
  sched.machine {waves = 1}
  sched.buffer @t {slots = 1, scope = "wave"} : 64x64xf16
  sched.op "fill" writes @t[0] <tag = 0, latency = 1>
  return
}
// CHECK-LABEL: func.func @one_copy

// The long transfer gets one DMA, and the short ones share the other.
func.func @in_order(%n: index) {
  sched.machine {units = {dma = 2}}
  scf.for %i = %n to %n step %n {
    sched.op <tag = 0, resource = dma, latency = 10>
    sched.op <tag = 0, resource = dma, latency = 10>
    sched.op <tag = 0, resource = dma, latency = 20>
  } {sched.strategy = "exact"}
  return
}
// CHECK-LABEL: func.func @in_order
// CHECK:       status = "optimal", makespan = 20 : i64, lower_bound = 20
