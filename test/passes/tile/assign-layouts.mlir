// RUN: low-opt %s -p tile-assign-layouts --split-input-file --verify-diagnostics | filecheck %s

!halves = memref<?x?xf16>
!floats = memref<?x?xf32>
!half = !tile.tile<m x m x f16>
!float = !tile.tile<m x m x f32>

// Loaded operands go to shared memory, and a product's layout spreads to what meets it.
func.func @product(%x: !halves, %out: !floats, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_90a", structure = "warp_specialized", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !half
    %b = tile.load %x[%m, %m] : !half
    %acc = tile.load %out[%m, %m] : !float
    %product = tile.dot %a, %b, %acc {atom = "wgmma"} : !float
    %sums = tile.reduce %product {kind = "add", axis = 0} : !tile.tile<1 x m x f32>
    tile.store %sums, %out[%size, %m]
  }
  return
}
// CHECK-LABEL: @product
// CHECK:       %a = tile.load {{.*}} f16, shared>
// CHECK-NEXT:  %b = tile.load {{.*}} f16, shared, transposed>
// CHECK-NEXT:  %acc = tile.load {{.*}} f32, acc>
// CHECK-NEXT:  %product = tile.dot {{.*}} f32, acc>
// CHECK-NEXT:  %sums = tile.reduce {{.*}} f32, acc>

// Under `swap`, the accumulator is transposed.
func.func @swapped(%x: !halves, %out: !floats, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_90a", structure = "warp_specialized", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [1, 1], swap = true} {
    %a = tile.load %x[%m, %m] : !half
    %product = tile.dot %a, %a {atom = "wgmma"} : !float
    tile.store %product, %out[%m, %m]
  }
  return
}
// CHECK-LABEL: @swapped
// CHECK:       %product = tile.dot {{.*}} f32, acc, transposed>

// With no product, lanes lie along the contiguous axis of the array that is loaded.
func.func @streaming(%rows: !floats, %columns: memref<?x?xf32, strided<[1, ?]>>, %size: index) {
  tile.grid %m: !tile.span<m> to %size, %n: !tile.span<n> to %size attributes {target = "sm_80", structure = "multistage", tile = [64, 64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [1, 1]} {
    %a = tile.load %rows[%m, %n] : !tile.tile<m x n x f32>
    %b = tile.load %columns[%m, %n] : !tile.tile<m x n x f32>
    tile.store %a, %rows[%m, %n]
    tile.store %b, %columns[%m, %n]
  }
  return
}
// CHECK-LABEL: @streaming
// CHECK:       %a = tile.load {{.*}} coalesced<m x n>>
// CHECK-NEXT:  %b = tile.load {{.*}} coalesced<n x m>, transposed>

// A product that becomes an lhs stays in registers. As an rhs it goes to shared memory.
func.func @chain(%x: !halves, %out: !floats, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_90a", structure = "warp_specialized", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !half
    %first = tile.dot %a, %a {atom = "wgmma"} : !float
    %narrow = tile.map %first : !half {
    ^bb0(%e: f32):
      %y = arith.truncf %e : f32 to f16
      tile.yield %y : f16
    }
    %second = tile.dot %narrow, %narrow {atom = "wgmma"} : !float
    tile.store %second, %out[%m, %m]
  }
  return
}
// CHECK-LABEL: @chain
// CHECK-DAG:   %[[LHS:.*]] = tile.convert {{.*}} f16, lhs>
// CHECK-DAG:   %[[RHS:.*]] = tile.convert {{.*}} f16, shared, transposed>
// CHECK:       %second = tile.dot %[[LHS]], %[[RHS]]

// A load that is wanted in two layouts is made twice.
func.func @load_again(%x: !halves, %out: !floats, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_90a", structure = "warp_specialized", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !half
    %product = tile.dot %a, %a {atom = "wgmma"} : !float
    tile.store %product, %out[%m, %m]
  }
  return
}
// CHECK-LABEL: @load_again
// CHECK:       tile.grid
// CHECK-NEXT:  tile.load %x{{.*}} shared
// CHECK-NEXT:  tile.load %x{{.*}} shared
// CHECK-NEXT:  tile.dot

// Not so from an array that the kernel writes.
func.func @written(%x: !halves, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_90a", structure = "warp_specialized", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !half
    %product = tile.dot %a, %a {atom = "wgmma"} : !float
    tile.store %product, %x[%m, %m]
  }
  return
}
// CHECK-LABEL: @written
// CHECK:       %a = tile.load %x{{.*}} coalesced
// CHECK-NEXT:  tile.convert %a {{.*}} shared
// CHECK-NEXT:  tile.convert %a {{.*}} shared
// CHECK-NEXT:  tile.dot

// An lhs that outlives a loop is kept in registers for mma.sync, but not for wgmma.
func.func @kept(%x: !halves, %out: !floats, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_90a", structure = "warp_specialized", tile = [64, 64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [1, 1]} {
    %for_warp = tile.load %x[%m, %m] : !half
    %for_warpgroup = tile.load %x[%m, %m] : !half
    tile.for %n: !tile.span<n> = %size to %size {
      %b = tile.load %x[%m, %n] : !tile.tile<m x n x f16>
      %first = tile.dot %for_warp, %b {atom = "mma_sync"} : !tile.tile<m x n x f32>
      %second = tile.dot %for_warpgroup, %b, %first {atom = "wgmma"} : !tile.tile<m x n x f32>
      tile.store %second, %out[%m, %n]
      tile.yield
    }
  }
  return
}
// CHECK-LABEL: @kept
// CHECK:       %for_warp = tile.load {{.*}} lhs>
// CHECK-NEXT:  %for_warpgroup = tile.load {{.*}} shared>

// A stated layout stays, and spreads.
func.func @stated(%x: !floats, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_80", structure = "multistage", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !tile.tile<m x m x f32, acc>
    %b = tile.transpose %a : !float
    tile.store %b, %x[%m, %m]
  }
  return
}
// CHECK-LABEL: @stated
// CHECK:       %a = tile.load {{.*}} f32, acc>
// CHECK-NEXT:  %b = tile.transpose %a {{.*}} f32, acc, transposed>

// A load whose layout is stated is converted, and not made again. An operand's layout spreads too.
func.func @stated_operands(%x: !halves, %out: !floats, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_80", structure = "multistage", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !tile.tile<m x m x f16, coalesced<m x m>>
    %b = tile.load %x[%m, %m] : !tile.tile<m x m x f16, shared>
    %turned = tile.transpose %b : !half
    %product = tile.dot %a, %turned {atom = "mma_sync"} : !float
    tile.store %product, %out[%m, %m]
  }
  return
}
// CHECK-LABEL: @stated_operands
// CHECK:       %[[LHS:.*]] = tile.convert %a {{.*}} shared>
// CHECK:       %turned = tile.transpose %b {{.*}} shared, transposed>
// CHECK-NEXT:  tile.dot %[[LHS]], %turned

// -----

func.func @unknown_atom(%x: memref<?x?xf16>, %out: memref<?x?xf32>, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_80", structure = "multistage", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !tile.tile<m x m x f16>
    // expected-error @below {{sm_80 multiplies f16 by no atom wgmma; choose from mma_sync}}
    %product = tile.dot %a, %a {atom = "wgmma"} : !tile.tile<m x m x f32>
    tile.store %product, %out[%m, %m]
  }
  return
}
