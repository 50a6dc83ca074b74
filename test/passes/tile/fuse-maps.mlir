// RUN: low-opt %s -p tile-fuse-maps | filecheck %s

!array = memref<?x?xf32>
!square = !tile.tile<m x m x f32>
!row = !tile.tile<1 x m x f32>

// A map moves into its only user.
func.func @chain(%x: !array, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_80", structure = "multistage", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !square
    %inner = tile.map %a : !square {
    ^bb0(%e: f32):
      %y = math.exp %e : f32
      tile.yield %y : f32
    }
    %outer = tile.map %a, %inner : !square {
    ^bb0(%e: f32, %f: f32):
      %y = arith.subf %e, %f : f32
      tile.yield %y : f32
    }
    tile.store %outer, %x[%m, %m]
  }
  return
}
// CHECK-LABEL: @chain
// CHECK:       %a = tile.load
// CHECK-NEXT:  %outer = tile.map %a :
// CHECK-NEXT:  ^bb0(%[[A:.*]]: f32):
// CHECK-NEXT:  %[[POWER:.*]] = math.exp %[[A]]
// CHECK-NEXT:  arith.subf %[[A]], %[[POWER]]

// One with two users is computed once.
func.func @two_users(%x: !array, %out: !array, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_80", structure = "multistage", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !square
    %inner = tile.map %a : !square {
    ^bb0(%e: f32):
      %y = math.exp %e : f32
      tile.yield %y : f32
    }
    %outer = tile.map %inner : !square {
    ^bb0(%e: f32):
      %y = arith.negf %e : f32
      tile.yield %y : f32
    }
    tile.store %inner, %x[%m, %m]
    tile.store %outer, %out[%m, %m]
  }
  return
}
// CHECK-LABEL: @two_users
// CHECK:       %outer = tile.map %inner :

// So is one on a vector that its user broadcasts.
func.func @vector(%x: !array, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_80", structure = "multistage", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !square
    %row = tile.load %x[%size, %m] : !row
    %inner = tile.map %row : !row {
    ^bb0(%e: f32):
      %y = math.exp %e : f32
      tile.yield %y : f32
    }
    %outer = tile.map %a, %inner : !square {
    ^bb0(%e: f32, %f: f32):
      %y = arith.subf %e, %f : f32
      tile.yield %y : f32
    }
    tile.store %outer, %x[%m, %m]
  }
  return
}
// CHECK-LABEL: @vector
// CHECK:       %outer = tile.map %a, %inner :

// A map does not move into a loop.
func.func @loop(%x: !array, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_80", structure = "multistage", tile = [64, 64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !square
    %inner = tile.map %a : !square {
    ^bb0(%e: f32):
      %y = math.exp %e : f32
      tile.yield %y : f32
    }
    tile.for %k: !tile.span<k> = %size to %size {
      %outer = tile.map %inner : !square {
      ^bb0(%e: f32):
        %y = arith.negf %e : f32
        tile.yield %y : f32
      }
      tile.store %outer, %x[%m, %m]
      tile.yield
    }
  }
  return
}
// CHECK-LABEL: @loop
// CHECK:       %outer = tile.map %inner :

// A map of positions is copied into a user of any shape, through a transpose too.
func.func @positions(%x: memref<?x?xi32>, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_80", structure = "multistage", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16], grid = [1, 1]} {
    %iota = tile.iota : !tile.tile<1 x m x i32>
    %squares = tile.map %iota : !tile.tile<1 x m x i32> {
    ^bb0(%id: i32):
      %y = arith.muli %id, %id : i32
      tile.yield %y : i32
    }
    %turned = tile.transpose %squares : !tile.tile<m x 1 x i32>
    %outer = tile.map %squares, %turned : !tile.tile<m x m x i32> {
    ^bb0(%e: i32, %f: i32):
      %y = arith.subi %e, %f : i32
      tile.yield %y : i32
    }
    tile.store %outer, %x[%m, %m]
  }
  return
}
// CHECK-LABEL: @positions
// CHECK:       %[[ROWS:.*]] = tile.transpose %iota
// CHECK-NEXT:  %outer = tile.map %iota, %[[ROWS]] :
// CHECK-COUNT-2: arith.muli

// A constant tile becomes a constant of its user.
func.func @constant(%x: !array, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_80", structure = "multistage", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !square
    %threes = tile.full {value = 3.0} : !square
    %outer = tile.map %a, %threes : !square {
    ^bb0(%e: f32, %f: f32):
      %y = arith.subf %e, %f : f32
      tile.yield %y : f32
    }
    tile.store %outer, %x[%m, %m]
  }
  return
}
// CHECK-LABEL: @constant
// CHECK:       %outer = tile.map %a :
// CHECK:       arith.constant 3.0

// A mask stays apart, so that it can be skipped where it cuts nothing.
func.func @mask(%x: !array, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_80", structure = "multistage", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !square
    %iota = tile.iota : !tile.tile<1 x m x i32>
    %masked = tile.map %a, %iota, %size : !square {
    ^bb0(%e: f32, %id: i32, %limit: i32):
      %is_kept = arith.cmpi slt, %id, %limit : i32
      %zero = arith.constant 0.0 : f32
      %y = arith.select %is_kept, %e, %zero : f32
      tile.yield %y : f32
    }
    %outer = tile.map %masked : !square {
    ^bb0(%e: f32):
      %y = math.exp %e : f32
      tile.yield %y : f32
    }
    tile.store %outer, %x[%m, %m]
  }
  return
}
// CHECK-LABEL: @mask
// CHECK:       %outer = tile.map %masked :
