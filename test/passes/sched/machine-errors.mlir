// RUN: low-opt %s --split-input-file --verify-diagnostics -p 'low-compile{until=sched}'

// Each memory has its own budget.
sched.machine {memories = {sram = 8192, weights = 65536}}
// expected-error @below {{the buffers need 16384 bytes of sram, but the budget is 8192; give @a fewer}}
sched.buffer @a {slots = 2, memory = "sram"} : 64x64xf16
sched.buffer @b {slots = 4, memory = "weights"} : 64x64xf16
sched.op writes @a[0], @b[0] <tag = 0, latency = 1>

// -----

sched.machine {memories = {sram = 65536, weights = 8192}}
sched.buffer @a {slots = 4, memory = "sram"} : 64x64xf16
// expected-error @below {{the buffers need 16384 bytes of weights, but the budget is 8192; give @b}}
sched.buffer @b {slots = 2, memory = "weights"} : 64x64xf16
sched.op writes @a[0], @b[0] <tag = 0, latency = 1>

// -----

// A budget for shared memory must not move @t out of sram, and so past that one's budget.
// expected-error @below {{shared_bytes limits shared memory, but the machine has only sram}}
func.func @no_shared_memory() attributes {sched.shared_bytes = 65536} {
  sched.machine {memories = {sram = 100}}
  sched.buffer @t {slots = 1} : 64x64xf16
  sched.op "fill" writes @t[0] <tag = 0, latency = 1>
  return
}

// -----

// expected-error @below {{unit dma is given '2'; use a whole number}}
sched.machine {units = {dma = "2"}}

// -----

// With no machine, the error says where its four waves come from.
func.func @four_waves() attributes {sched.shared_bytes = 16384} {
  // expected-error @+2 {{the buffers need 32768 bytes of shared memory}}
  // expected-note @+1 {{with no sched.machine there are 4 waves}}
  sched.buffer @t {slots = 1, scope = "wave"} : 64x64xf16
  sched.op "fill" writes @t[0] <tag = 0, latency = 1>
  return
}

// -----

// A loop gets what the other buffers leave.
func.func @no_slot_fits(%n: index) {
  sched.machine {memories = {sram = 12288}}
  sched.buffer @kept {slots = 1} : 64x64xf16
  sched.buffer @t : 64x64xf16
  %c1 = arith.constant 1 : index
  %start = sched.cursor
  // expected-error @below {{the buffers need 8192 bytes of sram, but there are 4096}}
  %end = scf.for %i = %c1 to %n step %c1 iter_args(%at = %start) -> (!sched.cursor) {
    sched.op "load" writes @t[%at] <tag = 0, latency = 9>
    sched.op "use" reads @t[%at] <tag = 1, latency = 1>
    %next = sched.advance %at by %c1
    scf.yield %next : !sched.cursor
  }
  return
}

// -----

sched.machine {memories = {sram = 1, weights = 1}}
// expected-error @below {{@a names no memory; choose from sram, weights}}
sched.buffer @a {slots = 1}
sched.op writes @a[0] <tag = 0, latency = 1>

// -----

sched.machine {memories = {sram = 1}}
// expected-error @below {{unknown memory sarm; did you mean sram}}
sched.buffer @a {slots = 1, memory = "sarm"}

// -----

// The checker counts a machine's own queue.
func.func @weak_wait() attributes {sched.waits_derived} {
  sched.machine {queues = ["dma_in"]}
  sched.buffer @t {slots = 2}
  sched.op "first" writes @t[0] <tag = 0, latency = 1, queue = dma_in>
  sched.op "second" writes @t[1] <tag = 0, latency = 1, queue = dma_in>
  sched.wait dma_in 2
  // expected-error @below {{while first may be unfinished; it needs sched.wait dma_in 1 first}}
  sched.op "use" reads @t[0] <tag = 1, latency = 1>
  return
}

// -----

func.func @early_exit() attributes {sched.waits_derived} {
  // expected-error @-1 {{early exit: the end of the role frees shared memory while first may be in flight; it needs sched.wait a 0}}
  sched.machine {queues = ["a", "b"]}
  sched.op "first" <tag = 0, latency = 1, engine = bulk_store, queue = a>
  sched.op "second" <tag = 0, latency = 1, engine = bulk_store, queue = b>
  sched.wait b 0
  return
}

// -----

sched.machine {}
// expected-error @below {{the machine has no proxy fence}}
sched.proxy_fence

// -----

sched.machine {units = {dma = 1}}
// expected-error @below {{unknown resource dmaa; did you mean dma}}
sched.cost <tag = 0, resource = dmaa>

// -----

sched.machine {queues = ["dma_in"]}
// expected-error @below {{unknown queue dma_out}}
"test.op"() {sched.desc = #sched.desc<tag = 0, latency = 1, queue = dma_out>} : () -> ()

// -----

// expected-error @below {{sched.machine has no attribute unit; did you mean units}}
sched.machine {unit = {dma = 1}}

// -----

// expected-error @below {{unit dma is given 0; use a whole number, 1 or more}}
sched.machine {units = {dma = 0}}

// -----

// expected-error @below {{unknown fence tma; choose from proxy}}
sched.machine {fences = ["tma"]}

// -----

sched.machine {}
// expected-error @below {{there are two machines here}}
sched.machine {waves = 2}

// -----

// expected-error @below {{waves = 1 has no two halves}}
func.func @staggered() attributes {sched.staggered} {
  sched.machine {}
  sched.op <tag = 0, latency = 1>
  return
}

// -----

sched.kernel @k() attributes {target = "sm_80", grid = [1, 1], axes = [], align = []} {
  // expected-error @below {{a kernel's machine is its target}}
  sched.machine {waves = 1}
  sched.role @r {}
}

// -----

// A module's machine does not reach into a kernel.
sched.machine {units = {dma = 1}}
sched.kernel @k() attributes {target = "sm_80", grid = [1, 1], axes = [], align = []} {
  sched.role @r {
    // expected-error @below {{unknown resource dma}}
    sched.op <tag = 0, resource = dma>
  }
}
