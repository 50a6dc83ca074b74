// RUN: low-opt %s -p 'npu-describe,sched-annotate{model=npu},low-compile' --verify-diagnostics

func.func @too_deep(%a: memref<?x8x8xf32>, %k: index) {
  // expected-error @below {{the buffers need 4352 bytes of sram, but the budget is 4096}}
  sched.buffer @tiles {slots = 17} : 8x8xf32
  %at = sched.cursor
  npu.fetch %a[%k] into @tiles[%at]
  return
}
