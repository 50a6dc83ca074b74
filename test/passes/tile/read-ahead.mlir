// RUN: low-opt %s -p 'low-compile{target=sm_90a tile=64 split_k=1 cluster=1,1,1 until=sched}' | filecheck %s

// Products that are scaled by loaded vectors get a rotated loop, which reads those a trip early.
func.func @scaled(%a: memref<?x?xbf16>, %b: memref<?x?xbf16>, %scales: memref<?x?xf32>, %out: memref<?x?xf32>) attributes {tile.axes = ["mk", "kn", "mg", "mn"]} {
  %zero = arith.constant 0 : index
  %rows = tile.dim %out {axis = 0} : index
  %cols = tile.dim %out {axis = 1} : index
  %length = tile.dim %a {axis = 1} : index
  tile.grid %m: !tile.span<m> to %rows, %n: !tile.span<n = 64> to %cols {
    %none = tile.full {value = 0.0} : !tile.tile<m x n x f32>
    %total = tile.for %k: !tile.span<k = 64> = %zero to %length carry(%acc = %none) {
      %lhs = tile.load %a[%m, %k] : !tile.tile<m x k x bf16>
      %rhs = tile.load %b[%k, %n] : !tile.tile<k x n x bf16>
      %product = tile.dot %lhs, %rhs : !tile.tile<m x n x f32>
      %step = tile.number %k : index
      %row = tile.load %scales[%m, %step] : !tile.tile<1 x m x f32>
      %column = tile.transpose %row : !tile.tile<m x 1 x f32>
      %square = tile.map %column : !tile.tile<m x 1 x f32> {
      ^bb0(%x: f32):
        %y = arith.mulf %x, %x : f32
        tile.yield %y : f32
      }
      %next = tile.map %acc, %product, %square : !tile.tile<m x n x f32> {
      ^bb0(%sum: f32, %term: f32, %factor: f32):
        %more = math.fma %term, %factor, %sum : f32
        tile.yield %more : f32
      }
      tile.yield %next : !tile.tile<m x n x f32>
    }
    tile.store %total, %out[%m, %n]
  }
  return
}

// The first trip's vector is read only if there is one.
// CHECK-LABEL: sched.role @multiplier
// CHECK:       scf.if
// CHECK-NEXT:  sched.read_part "read_scales"({{.*}}, %c0])

// The last trip reads its own again. The product before it is waited for only after the ring.
// CHECK:       scf.for %[[K:k[_0-9]*]] =
// CHECK-NEXT:  sched.map "square"
// CHECK:       %[[NEXT:.*]] = arith.addi %[[K]], %c1
// CHECK-NEXT:  %[[INSIDE:.*]] = arith.minsi %[[NEXT]]
// CHECK-NEXT:  sched.read_part "read_scales_1"({{.*}}, %[[INSIDE]]])
// CHECK:       sched.await
// CHECK-NEXT:  sched.wait mma 0
// CHECK-NEXT:  sched.release
// CHECK:       sched.map "next"
// CHECK:       sched.mma
// CHECK-NEXT:  scf.yield
// CHECK:       strategy = "rotated"
