// RUN: low-opt %s -p tile-place-buffers,tile-split-roles,tile-size-rings --split-input-file --verify-diagnostics | filecheck %s

!halves = memref<?x?xf16>
!lhs = !tile.tile<m x m x f16, shared>
!rhs = !tile.tile<m x n x f16, shared, transposed>
!acc = !tile.tile<m x n x f32, acc>

// The tile of the inner loop gets the plan's stages, and that of a work item a second slot.
func.func @roomy(%x: !halves, %out: !halves, %size: index) {
  %zero = arith.constant 0 : index
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_90a", structure = "warp_specialized", tile = [128, 128], warps = [4, 1], stages = 5, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !lhs
    tile.for %n: !tile.span<n> = %zero to %size {
      %b = tile.load %x[%m, %n] : !rhs
      %product = tile.dot %a, %b {atom = "wgmma"} : !acc
      tile.store %product, %out[%m, %n] {atom = "registers"}
      tile.yield
    }
  }
  return
}
// CHECK-LABEL: @roomy
// CHECK:       %a = {{.*}} slots = 2}
// CHECK:       %b = {{.*}} slots = 5}

// Shared memory holds seven such tiles, so a sixth stage takes that slot.
func.func @tight(%x: !halves, %out: !halves, %size: index) {
  %zero = arith.constant 0 : index
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_90a", structure = "warp_specialized", tile = [128, 128], warps = [4, 1], stages = 6, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !lhs
    tile.for %n: !tile.span<n> = %zero to %size {
      %b = tile.load %x[%m, %n] : !rhs
      %product = tile.dot %a, %b {atom = "wgmma"} : !acc
      tile.store %product, %out[%m, %n] {atom = "registers"}
      tile.yield
    }
  }
  return
}
// CHECK-LABEL: @tight
// CHECK:       %a = {{.*}} slots = 1}
// CHECK:       %b = {{.*}} slots = 6}

// So do six slots that the load states, whatever the plan's stages.
func.func @stated(%x: !halves, %out: !halves, %size: index) {
  %zero = arith.constant 0 : index
  // expected-warning @below {{`slots` overrule stages = 2}}
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_90a", structure = "warp_specialized", tile = [128, 128], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !lhs
    tile.for %n: !tile.span<n> = %zero to %size {
      %b = tile.load %x[%m, %n] {slots = 6} : !rhs
      %product = tile.dot %a, %b {atom = "wgmma"} : !acc
      tile.store %product, %out[%m, %n] {atom = "registers"}
      tile.yield
    }
  }
  return
}
// CHECK-LABEL: @stated
// CHECK:       %a = {{.*}} slots = 1}
// CHECK:       %b = {{.*}} {slots = 6,

// With no loader, a copy in a branch cannot run ahead, so it has one slot.
func.func @branch(%x: !halves, %out: !halves, %size: index) {
  %zero = arith.constant 0 : index
  %is_wanted = arith.cmpi slt, %zero, %size : index
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_80", structure = "multistage", tile = [64, 64], warps = [4, 1], stages = 3, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !lhs
    tile.for %n: !tile.span<n> = %zero to %size {
      scf.if %is_wanted {
        %b = tile.load %x[%m, %n] : !rhs
        %product = tile.dot %a, %b {atom = "mma_sync"} : !acc
        tile.store %product, %out[%m, %n] {atom = "registers"}
      }
      tile.yield
    }
  }
  return
}
// CHECK-LABEL: @branch
// CHECK:       %b = {{.*}} slots = 1}

// -----

func.func @unequal(%x: memref<?x?xf16>, %out: memref<?x?xf16>, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_90a", structure = "warp_specialized", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [1, 1]} {
    // expected-error @below {{the buffers of the ring operands need equal slots, not 3 and 4}}
    %a = tile.load %x[%m, %m] {slots = 3} : !tile.tile<m x m x f16, shared>
    %b = tile.load %x[%m, %m] {slots = 4} : !tile.tile<m x m x f16, shared, transposed>
    %product = tile.dot %a, %b {atom = "wgmma"} : !tile.tile<m x m x f32, acc>
    tile.store %product, %out[%m, %m]
  }
  return
}
