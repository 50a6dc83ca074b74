// RUN: low-opt %s -p 'low-compile{target=npu_host tile=64,64,32}' -t ptx | filecheck %s
// RUN: not low-opt %s -p 'low-compile{target=npu_host tile=64,64,64 stages=4}' 2>&1 | filecheck %s --check-prefix LIMIT

// Stock `low-opt` finds this package's target, which has sm_80's instructions and its own limits.
func.func @matmul(%a: memref<64x256xf16>, %b: memref<256x64xf16>, %c: memref<64x64xf32>) {
  linalg.matmul ins(%a, %b : memref<64x256xf16>, memref<256x64xf16>) outs(%c : memref<64x64xf32>)
  return
}
// CHECK: .target sm_80
// LIMIT: but npu_host has 49152
