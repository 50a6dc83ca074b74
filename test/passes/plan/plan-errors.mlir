// A plan that does not fit is an error at the matmul, with the numbers and a mend that works.
func.func @f(%a: memref<512x512xbf16>, %b: memref<512x512xbf16>, %c: memref<512x512xbf16>) {
  linalg.matmul ins(%a, %b : memref<512x512xbf16>, memref<512x512xbf16>) outs(%c : memref<512x512xbf16>)
  return
}

// RUN: not low-opt %s -p 'tile-plan{target=sm_80 tile=128,128,64 warps=2,4 stages=9}' 2>&1 | filecheck %s --check-prefix SHARED
// RUN: low-opt %s -p 'tile-plan{target=sm_80 tile=128,128,64 warps=2,4 stages=5}'
// SHARED: plan-errors.mlir:3:3: error: stages=9 of tile=128,128,64 need 294912 bytes of shared memory, but sm_80 has 166912; set stages=5

// RUN: not low-opt %s -p 'tile-plan{target=sm_80 tile=128,128,32 warps=1,1}' 2>&1 | filecheck %s --check-prefix REGISTERS
// REGISTERS: plan-errors.mlir:3:3: error: tile=128,128,32 on warps=1,1 needs about {{[0-9]+}} registers a thread, but sm_80 allows 255; shrink the tile or spread it over more warps

// RUN: not low-opt %s -p 'tile-plan{target=sm_90a structure=warp_specialized align=16,4,16}' 2>&1 | filecheck %s --check-prefix TMA
// RUN: low-opt %s -p 'tile-plan{target=sm_90a structure=multistage align=16,4,16}'
// TMA: plan-errors.mlir:3:3: error: %b is aligned to 4 bytes only, {{.*}} TMA needs contiguous rows on multiples of 16 bytes; pad its rows, or use structure=multistage
