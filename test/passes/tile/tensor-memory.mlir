// RUN: low-opt %s -p tile-to-sched --split-input-file --verify-diagnostics | filecheck %s

!halves = memref<?x?xf16>
!floats = memref<?x?xf32>
!acc = !tile.tile<m x n x f32>

// A loop's sum stays in tensor memory. What it started from is added when it has arrived.
func.func @started(%x: !halves, %y: !halves, %out: !floats, %size: index) {
  %c0 = arith.constant 0 : index
  %rows = tile.dim %out {axis = 0} : index
  %cols = tile.dim %out {axis = 1} : index
  %depth = tile.dim %x {axis = 1} : index
  tile.grid %m: !tile.span<m> to %rows, %n: !tile.span<n> to %cols attributes {target = "sm_100a", structure = "warp_specialized", tile = [128, 32, 16], warps = [4, 1], stages = 2, strategy = "identity", schedule = "grouped", align = [16, 16, 16, 1], grid = [1, 1], tensor_memory = true} {
    %start = tile.load %out[%m, %n] : !acc
    %sum = tile.for %k: !tile.span<k> = %c0 to %depth carry(%acc = %start) {
      %a = tile.load %x[%m, %k] : !tile.tile<m x k x f16>
      %b = tile.load %y[%k, %n] : !tile.tile<k x n x f16>
      %next = tile.dot %a, %b, %acc : !acc
      tile.yield %next : !acc
    }
    tile.store %sum, %out[%m, %n]
  }
  return
}
// CHECK:       sched.buffer @sum {slots = 2, memory = "tensor"} : 128x32xf32
// CHECK:       sched.role @multiplier
// CHECK:       scf.for %k{{.*}} %[[WRITTEN:[a-z_0-9]+]] = %c0
// CHECK:       sched.mma_into "mma"(%[[WRITTEN]]) reads @a[{{.*}}], @b[{{.*}}] writes @sum
// CHECK:       sched.role @finisher
// CHECK-NOT:   scf.for %k
// CHECK:       sched.await @sum_ring
// CHECK:       sched.load {{.*}} reads @sum
// CHECK:       arith.addf
// CHECK:       sched.release @sum_ring

// -----

!halves = memref<128x128xf16>
!square = !tile.tile<m x m x f16>

func.func @edited(%x: !halves, %out: memref<128x128xf32>, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_100a", structure = "warp_specialized", tile = [128], warps = [4, 1], stages = 2, strategy = "identity", schedule = "grouped", align = [16, 16, 1], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !square
    // expected-error @below {{tcgen05 needs a plan with tensor_memory=true}}
    %product = tile.dot %a, %a {atom = "tcgen05"} : !tile.tile<m x m x f32>
    tile.store %product, %out[%m, %m]
  }
  return
}
