// RUN: low-opt %s -p tile-place-buffers --split-input-file --verify-diagnostics | filecheck %s

!halves = memref<?x?xf16>
!floats = memref<?x?xf32>
!lhs = !tile.tile<m x m x f16, shared>
!rhs = !tile.tile<m x m x f16, shared, transposed>
!acc = !tile.tile<m x m x f32, acc>

// Operands and results move by TMA, each through a buffer of its own.
func.func @bulk(%x: !halves, %out: !floats) attributes {tile.axes = ["mm", "mm"]} {
  %size = tile.dim %out {axis = 0} : index
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_90a", structure = "warp_specialized", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !lhs
    %b = tile.load %x[%m, %m] {buffer = "a"} : !rhs
    %product = tile.dot %a, %b {atom = "wgmma"} : !acc
    tile.store %product, %out[%m, %m]
  }
  return
}
// CHECK-LABEL: @bulk
// CHECK:       %a = tile.load %x[%m, %m] {atom = "tma", buffer = "a_1"}
// CHECK-NEXT:  %b = tile.load %x[%m, %m] {buffer = "a", atom = "tma"}
// CHECK:       tile.store {{.*}} {atom = "tma", buffer = "results"}

// TMA stores the whole tiles of a span that stops before the array does. It cannot add.
func.func @plain_stores(%x: !halves, %out: !floats, %sums: !floats, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_90a", structure = "warp_specialized", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !lhs
    %b = tile.load %x[%m, %m] : !rhs
    %product = tile.dot %a, %b {atom = "wgmma"} : !acc
    tile.store %product, %out[%m, %m]
    tile.atomic_add %product, %sums[%m, %m]
  }
  return
}
// CHECK-LABEL: @plain_stores
// CHECK:       tile.store {{.*}} {atom = "tma", buffer = "results"}
// CHECK-NEXT:  tile.atomic_add {{.*}} {atom = "registers", reason = "tma neither adds nor scatters"}

// Each operand takes the best atom that its array allows.
func.func @unaligned(%x: !halves, %w: !halves, %out: !floats, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_80", structure = "multistage", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [4, 2, 16, 1], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !lhs
    %b = tile.load %w[%m, %m] : !rhs
    %product = tile.dot %a, %b {atom = "mma_sync"} : !acc
    tile.store %product, %out[%m, %m]
  }
  return
}
// CHECK-LABEL: @unaligned
// CHECK:       %a = tile.load %x[%m, %m] {atom = "cp_async", buffer = "a"}
// CHECK-NEXT:  %b = tile.load %w[%m, %m] {atom = "registers", reason = "%w is aligned to 2 bytes only, in its address or its row pitch", buffer = "b"}

// A conversion takes a buffer only if elements change warps.
func.func @conversions(%x: !halves, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_80", structure = "multistage", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !tile.tile<m x m x f16, acc>
    %near = tile.convert %a : !tile.tile<m x m x f16, lhs>
    %far = tile.convert %a : !tile.tile<m x m x f16, acc, transposed>
    %operand = tile.convert %far : !rhs
    %product = tile.dot %near, %operand {atom = "mma_sync"} : !acc
    tile.store %product, %x[%m, %m]
  }
  return
}
// CHECK-LABEL: @conversions
// CHECK:       %near = tile.convert %a :
// CHECK-NEXT:  %far = tile.convert %a {reason = "its elements leave their warps", buffer = "far"}
// CHECK-NEXT:  %operand = tile.convert %far {reason = "a computed operand is multiplied from shared memory", buffer = "operand"}

// -----

func.func @too_early(%x: memref<?x?xf32>, %size: index) {
  // expected-error @below {{its tiles have no layouts yet; run tile-assign-layouts first}}
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_80", structure = "multistage", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !tile.tile<m x m x f32>
    tile.store %a, %x[%m, %m]
  }
  return
}
