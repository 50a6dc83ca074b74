// RUN: low-opt %s -p tile-place-buffers,tile-split-roles --split-input-file --verify-diagnostics | filecheck %s

!halves = memref<?x?xf16>
!floats = memref<?x?xf32>
!lhs = !tile.tile<m x m x f16, shared>
!rhs = !tile.tile<m x m x f16, shared, transposed>
!acc = !tile.tile<m x m x f32, acc>

// The operands of one product share a ring. One that is used for longer has its own.
func.func @rings(%x: !halves, %out: !floats, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_90a", structure = "warp_specialized", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !lhs
    %b = tile.load %x[%m, %m] : !rhs
    %first = tile.dot %a, %b {atom = "wgmma"} : !acc
    %c = tile.load %x[%m, %m] : !lhs
    %d = tile.load %x[%m, %m] : !rhs
    %second = tile.dot %c, %d, %first {atom = "wgmma"} : !acc
    %third = tile.dot %c, %b, %second {atom = "wgmma"} : !acc
    %e = tile.load %x[%m, %m] : !lhs
    %f = tile.load %x[%m, %m] : !rhs
    %fourth = tile.dot %e, %f, %third {atom = "wgmma"} : !acc
    tile.store %fourth, %out[%m, %m]
  }
  return
}
// CHECK-LABEL: @rings
// CHECK:       %a = {{.*}} role = "loader", ring = "a_ring"
// CHECK:       %b = {{.*}} role = "loader", ring = "b_ring"
// CHECK:       %c = {{.*}} role = "loader", ring = "c_ring"
// CHECK:       %d = {{.*}} role = "loader", ring = "d_ring"
// CHECK:       %e = {{.*}} role = "loader", ring = "operands"
// CHECK:       %f = {{.*}} role = "loader", ring = "operands"

// The loader can read an integer that the kernel never writes, but cannot know a computed one.
func.func @addresses(%x: memref<?x?x?xf16>, %pages: memref<?xi32>, %out: !floats, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_90a", structure = "warp_specialized", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16, 16], grid = [1, 1]} {
    %read = tile.load %pages[%size] : index
    %tile = tile.load %pages[%size] : !tile.tile<1 x 1 x i32>
    %computed = tile.extract %tile : index
    %a = tile.load %x[%read, %m, %m] : !lhs
    %b = tile.load %x[%computed, %m, %m] : !rhs
    %product = tile.dot %a, %b {atom = "wgmma"} : !acc
    tile.store %product, %out[%m, %m]
  }
  return
}
// CHECK-LABEL: @addresses
// CHECK:       %a = {{.*}} role = "loader"
// CHECK-NEXT:  %b = {{.*}} {atom = "cp_async", reason = "its address, or a loop or branch around it, depends on computed data", buffer = "b"}

// A tile that only a branch uses stays with the warps that compute, unless the branch loads it.
func.func @branch(%x: !halves, %out: !floats, %size: index, %limit: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_90a", structure = "warp_specialized", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !lhs
    %is_wanted = arith.cmpi slt, %size, %limit : index
    scf.if %is_wanted {
      %b = tile.load %x[%m, %m] : !rhs
      %product = tile.dot %a, %b {atom = "wgmma"} : !acc
      tile.store %product, %out[%m, %m]
    }
  }
  return
}
// CHECK-LABEL: @branch
// CHECK:       %a = {{.*}} {atom = "cp_async", reason = "it is used in a branch{{[^"]*}}", buffer = "a"}
// CHECK:       %b = {{.*}} role = "loader"

// -----

// The first product would wait for a slot that the loader has yet to complete.
func.func @late(%x: memref<?x?xf16>, %out: memref<?x?xf32>, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_90a", structure = "warp_specialized", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !tile.tile<m x m x f16, shared>
    // expected-error @below {{the loads of a ring stand in one block, before the first use of any}}
    %b = tile.load %x[%m, %m] {role = "loader", ring = "both"} : !tile.tile<m x m x f16, shared, transposed>
    %first = tile.dot %a, %b {atom = "wgmma"} : !tile.tile<m x m x f32, acc>
    %c = tile.load %x[%m, %m] {role = "loader", ring = "both"} : !tile.tile<m x m x f16, shared, transposed>
    %second = tile.dot %a, %c, %first {atom = "wgmma"} : !tile.tile<m x m x f32, acc>
    tile.store %second, %out[%m, %m]
  }
  return
}
