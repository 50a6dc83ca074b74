// DEFINE: %{schedule} = sched-annotate{model=npu},low-compile
// RUN: low-opt %s -p 'npu-describe{dmas=1},%{schedule}' | filecheck %s --check-prefix ONE
// RUN: low-opt %s -p 'npu-describe{dmas=2},%{schedule}' | tee %t | filecheck %s
// RUN: low-opt %t -p npu-to-low | npu-run 0 1 2 3 11 | filecheck %s --check-prefix RESULT

// With its waits weakened, the checker refuses the schedule. Unchecked, the simulator finds the race.
// RUN: sed 's/sched.wait dma_in 4/sched.wait dma_in 5/' %t > %t.weak
// RUN: not low-opt %t.weak -p sched-verify 2>&1 | filecheck %s --check-prefix CHECKER
// RUN: low-opt %t.weak -p npu-to-low | not npu-run 11 2>&1 | filecheck %s --check-prefix SIMULATOR

// c[0] is the sum of a[k] @ b[k].
func.func @dot(%a: memref<?x8x8xf32>, %b: memref<?x8x8xf32>, %c: memref<?x8x8xf32>, %n: index) {
  sched.buffer @lhs : 8x8xf32
  sched.buffer @rhs : 8x8xf32
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %start = sched.cursor
  %zero = npu.zero
  %end, %total = scf.for %k = %c0 to %n step %c1
      iter_args(%at = %start, %sum = %zero) -> (!sched.cursor, vector<8x8xf32>) {
    npu.fetch %a[%k] into @lhs[%at]
    npu.fetch %b[%k] into @rhs[%at]
    %more = npu.mac %sum, @lhs, @rhs[%at]
    %next = sched.advance %at by %c1
    scf.yield %next, %more : !sched.cursor, vector<8x8xf32>
  }
  npu.store %total, %c[%c0]
  return
}

// ONE: ii = 200

// CHECK:      sched.machine {units = {dma = 2, mxu = 1}, queues = ["dma_in"], memories = {sram = 4096}, waves = 1}
// CHECK:      sched.buffer @lhs {slots = 3}
// CHECK:      scf.for
// CHECK:      sched.wait dma_in 4
// CHECK-NEXT: npu.mac
// CHECK:      ii = 100

// RESULT: 11 tiles: off by 0

// CHECKER: error: read before landing: mac reads @{{.}}hs while fetch_{{.}}hs may be unfinished

// SIMULATOR: error: race{{.*}}npu.mac in wave 0
