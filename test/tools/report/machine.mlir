// RUN: low-opt %s -p low-compile -t report | filecheck %s
// RUN: low-opt %s -p low-compile -t timeline | filecheck %s --check-prefix PAGE
// The replay runs two transfers at once, and the page has a lane for each DMA.

func.func @stream(%n: index) {
  sched.machine {units = {dma = 2, mxu = 1}, queues = ["dma_in"], memories = {sram = 65536}}
  sched.buffer @t : 64x64xf16
  %c1 = arith.constant 1 : index
  %start = sched.cursor
  %end = scf.for %i = %c1 to %n step %c1 iter_args(%at = %start) -> (!sched.cursor) {
    sched.op "load" writes @t[%at] <tag = 0, resource = dma, latency = 200, occupancy = 100, queue = dma_in>
    sched.op "use" reads @t[%at] <tag = 1, resource = mxu, latency = 40>
    %next = sched.advance %at by %c1
    scf.yield %next : !sched.cursor
  }
  return
}
// CHECK:      "replayed_ii": 50.0
// CHECK:      "sram": {
// CHECK-NEXT:   "bytes": 40960,
// CHECK-NEXT:   "budget": 65536

// PAGE: <span>sram</span><b>40,960</b>
// PAGE: >dma 0</div>
// PAGE: >dma 1</div>
// PAGE: <td>dma</td>{{.*}}>100%</td>
