// RUN: low-opt %s | filecheck %s
// A unit or a queue may be named in quotes, as the machine lists its queues.

sched.machine {units = {dma = 1}, queues = ["dma_in"]}
sched.op <tag = 0, resource = "dma", latency = 9, queue = "dma_in">
sched.wait "dma_in" 0
// CHECK:      sched.op <tag = 0, resource = dma, latency = 9, queue = dma_in>
// CHECK-NEXT: sched.wait dma_in 0
