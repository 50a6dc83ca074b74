// RUN: low-opt %s -p tile-mask-edges | filecheck %s

!array = memref<?x?xf32>
!wide = !tile.tile<m x n x f32>
!row = !tile.tile<1 x m x f32>
!square = !tile.tile<m x m x f32>

// A load pads with zeros, which suits a sum and a product as it is.
func.func @loaded(%x: !array, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_80", structure = "multistage", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !square
    %sum = tile.reduce %a {kind = "add", axis = 0} : !row
    %product = tile.dot %a, %a : !square
    tile.store %sum, %x[%size, %m]
    tile.store %product, %x[%m, %m]
  }
  return
}
// CHECK-LABEL: @loaded
// CHECK:       tile.reduce %a
// CHECK-NEXT:  tile.dot %a, %a

// A maximum needs -inf.
func.func @maximum(%x: !array, %size: index) {
  tile.grid %m: !tile.span<m> to %size, %n: !tile.span<n> to %size attributes {target = "sm_80", structure = "multistage", tile = [64, 64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %n] : !wide
    %peak = tile.reduce %a {kind = "max", axis = 1} : !tile.tile<m x 1 x f32>
    %row = tile.transpose %peak : !row
    tile.store %row, %x[%size, %m]
  }
  return
}
// CHECK-LABEL: @maximum
// CHECK:       %[[INSIDE:.*]] = tile.inside : !tile.tile<1 x n x i1>
// CHECK-NEXT:  %mask = tile.map %a, %[[INSIDE]]
// CHECK:       arith.constant 0xff800000 : f32
// CHECK:       tile.reduce %mask

// A minimum of integers down the columns needs the largest one, in the rows past the edge.
func.func @minimum(%x: memref<?x?xi32>, %size: index) {
  tile.grid %m: !tile.span<m> to %size, %n: !tile.span<n> to %size attributes {target = "sm_80", structure = "multistage", tile = [64, 64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %n] : !tile.tile<m x n x i32>
    %least = tile.reduce %a {kind = "min", axis = 0} : !tile.tile<1 x n x i32>
    tile.store %least, %x[%size, %n]
  }
  return
}
// CHECK-LABEL: @minimum
// CHECK:       %[[INSIDE:.*]] = tile.inside : !tile.tile<1 x m x i1>
// CHECK-NEXT:  %[[ROWS:.*]] = tile.transpose %[[INSIDE]]
// CHECK-NEXT:  %mask = tile.map %a, %[[ROWS]]
// CHECK:       arith.constant 2147483647 : i32

// A square keeps the zeros.
func.func @squares(%x: !array, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_80", structure = "multistage", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !square
    %squares = tile.map %a : !square {
    ^bb0(%e: f32):
      %y = arith.mulf %e, %e : f32
      tile.yield %y : f32
    }
    %sum = tile.reduce %squares {kind = "add", axis = 0} : !row
    tile.store %sum, %x[%size, %m]
  }
  return
}
// CHECK-LABEL: @squares
// CHECK:       tile.reduce %squares

// `exp` makes ones of them, so an operand is masked along its K: here, its rows.
func.func @operand(%x: !array, %size: index) {
  tile.grid %m: !tile.span<m> to %size, %n: !tile.span<n> to %size attributes {target = "sm_80", structure = "multistage", tile = [64, 64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !square
    %b = tile.load %x[%m, %n] : !wide
    %powers = tile.map %b : !wide {
    ^bb0(%e: f32):
      %y = math.exp %e : f32
      tile.yield %y : f32
    }
    %product = tile.dot %a, %powers : !wide
    tile.store %product, %x[%m, %n]
  }
  return
}
// CHECK-LABEL: @operand
// CHECK:       tile.inside : !tile.tile<1 x m x i1>
// CHECK:       %mask = tile.map %powers
// CHECK:       tile.dot %a, %mask

// A softmax needs one mask: the -inf for its maximum becomes the zero for its sum.
func.func @softmax(%x: !array, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_80", structure = "multistage", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !square
    %peak = tile.reduce %a {kind = "max", axis = 0} : !row
    %weights = tile.map %a, %peak : !square {
    ^bb0(%e: f32, %p: f32):
      %d = arith.subf %e, %p : f32
      %y = math.exp %d : f32
      tile.yield %y : f32
    }
    %sum = tile.reduce %weights {kind = "add", axis = 0} : !row
    tile.store %sum, %x[%size, %m]
  }
  return
}
// CHECK-LABEL: @softmax
// CHECK:       %weights = tile.map %mask, %peak
// CHECK:       tile.reduce %weights
