// RUN: low-opt %s -p tile-delay-sums | filecheck %s

!array = memref<?x?xf32>
!scores = !tile.tile<m x n x f32, acc>
!column = !tile.tile<m x 1 x f32, acc>
!row = !tile.tile<1 x m x f32, acc, transposed>

// A total that is only scaled and added to stays in its lanes until the loop ends.
func.func @linear(%x: !array, %size: index, %decay: f32) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_80", structure = "multistage", tile = [64, 64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [1, 1]} {
    %zero = tile.full {value = 0.0} : !column
    %total = tile.for %n: !tile.span<n> = %size to %size carry(%old = %zero) {
      %scores = tile.load %x[%m, %n] : !scores
      %sum = tile.reduce %scores {kind = "add", axis = 1} : !column
      %new = tile.map %old, %sum, %decay : !column {
      ^bb0(%o: f32, %s: f32, %d: f32):
        %y = math.fma %o, %d, %s : f32
        tile.yield %y : f32
      }
      tile.yield %new : !column
    }
    %row = tile.transpose %total : !row
    tile.store %row, %x[%size, %m]
  }
  return
}
// CHECK-LABEL: @linear
// CHECK:       %sum = tile.reduce {{.*}} shares>
// CHECK-NEXT:  %new = tile.map {{.*}} shares>
// CHECK:       %[[WHOLE:.*]] = tile.convert %total {{.*}} acc>
// CHECK-NEXT:  tile.transpose %[[WHOLE]]

// Each lane would add a constant term again.
func.func @affine(%x: !array, %size: index, %bias: f32) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_80", structure = "multistage", tile = [64, 64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [1, 1]} {
    %zero = tile.full {value = 0.0} : !column
    %total = tile.for %n: !tile.span<n> = %size to %size carry(%old = %zero) {
      %scores = tile.load %x[%m, %n] : !scores
      %sum = tile.reduce %scores {kind = "add", axis = 1} : !column
      %new = tile.map %old, %sum, %bias : !column {
      ^bb0(%o: f32, %s: f32, %b: f32):
        %both = arith.addf %o, %s : f32
        %y = arith.addf %both, %b : f32
        tile.yield %y : f32
      }
      tile.yield %new : !column
    }
    %row = tile.transpose %total : !row
    tile.store %row, %x[%size, %m]
  }
  return
}
// CHECK-LABEL: @affine
// CHECK:       %sum = tile.reduce {{.*}} acc>

// The same goes for a first value that is not zero.
func.func @from_one(%x: !array, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_80", structure = "multistage", tile = [64, 64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16], grid = [1, 1]} {
    %one = tile.full {value = 1.0} : !column
    %total = tile.for %n: !tile.span<n> = %size to %size carry(%old = %one) {
      %scores = tile.load %x[%m, %n] : !scores
      %sum = tile.reduce %scores {kind = "add", axis = 1} : !column
      %new = tile.map %old, %sum : !column {
      ^bb0(%o: f32, %s: f32):
        %y = arith.addf %o, %s : f32
        tile.yield %y : f32
      }
      tile.yield %new : !column
    }
    %row = tile.transpose %total : !row
    tile.store %row, %x[%size, %m]
  }
  return
}
// CHECK-LABEL: @from_one
// CHECK:       %sum = tile.reduce {{.*}} acc>

// A total that the loop reads must be whole in each trip.
func.func @running(%x: !array, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_80", structure = "multistage", tile = [64, 64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16], grid = [1, 1]} {
    %zero = tile.full {value = 0.0} : !column
    %total = tile.for %n: !tile.span<n> = %size to %size carry(%old = %zero) {
      %scores = tile.load %x[%m, %n] : !scores
      %sum = tile.reduce %scores {kind = "add", axis = 1} : !column
      %new = tile.map %old, %sum : !column {
      ^bb0(%o: f32, %s: f32):
        %y = arith.addf %o, %s : f32
        tile.yield %y : f32
      }
      %row = tile.transpose %old : !row
      tile.store %row, %x[%size, %m]
      tile.yield %new : !column
    }
  }
  return
}
// CHECK-LABEL: @running
// CHECK:       %sum = tile.reduce {{.*}} acc>
