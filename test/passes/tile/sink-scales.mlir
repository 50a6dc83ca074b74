// RUN: low-opt %s -p tile-sink-scales | filecheck %s

!array = memref<?x?xf32>
!square = !tile.tile<m x m x f32>
!row = !tile.tile<1 x m x f32>

// A positive factor moves past a mask of infinities and a maximum.
func.func @positive(%x: !array, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_80", structure = "multistage", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !square
    %scaled = tile.map %a : !square {
    ^bb0(%e: f32):
      %c = arith.constant 0.5 : f32
      %y = arith.mulf %e, %c : f32
      tile.yield %y : f32
    }
    %inside = tile.inside : !tile.tile<1 x m x i1>
    %masked = tile.map %scaled, %inside : !square {
    ^bb0(%e: f32, %is_kept: i1):
      %fill = arith.constant 0xff800000 : f32
      %y = arith.select %is_kept, %e, %fill : f32
      tile.yield %y : f32
    }
    %peak = tile.reduce %masked {kind = "max", axis = 0} : !row
    tile.store %peak, %x[%size, %m]
  }
  return
}
// CHECK-LABEL: @positive
// CHECK:       %masked = tile.map %a, %inside
// CHECK:       %peak = tile.reduce %masked
// CHECK-NEXT:  %[[SCALED:.*]] = tile.map %peak
// CHECK:       arith.constant 5.0{{0*}}e-01
// CHECK-NEXT:  arith.mulf
// CHECK:       tile.store %[[SCALED]]

// A finite fill would be scaled too.
func.func @finite_fill(%x: !array, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_80", structure = "multistage", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !square
    %scaled = tile.map %a : !square {
    ^bb0(%e: f32):
      %c = arith.constant 0.5 : f32
      %y = arith.mulf %e, %c : f32
      tile.yield %y : f32
    }
    %inside = tile.inside : !tile.tile<1 x m x i1>
    %masked = tile.map %scaled, %inside : !square {
    ^bb0(%e: f32, %is_kept: i1):
      %fill = arith.constant -100.0 : f32
      %y = arith.select %is_kept, %e, %fill : f32
      tile.yield %y : f32
    }
    %peak = tile.reduce %masked {kind = "max", axis = 0} : !row
    tile.store %peak, %x[%size, %m]
  }
  return
}
// CHECK-LABEL: @finite_fill
// CHECK:       %masked = tile.map %scaled, %inside
// CHECK:       tile.store %peak,

// A negative factor would turn the maximum into a minimum.
func.func @negative(%x: !array, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_80", structure = "multistage", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !square
    %scaled = tile.map %a : !square {
    ^bb0(%e: f32):
      %c = arith.constant -0.5 : f32
      %y = arith.mulf %e, %c : f32
      tile.yield %y : f32
    }
    %peak = tile.reduce %scaled {kind = "max", axis = 0} : !row
    tile.store %peak, %x[%size, %m]
  }
  return
}
// CHECK-LABEL: @negative
// CHECK:       %peak = tile.reduce %scaled

// A tile that is stored must be scaled anyway.
func.func @stored(%x: !array, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_80", structure = "multistage", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !square
    %scaled = tile.map %a : !square {
    ^bb0(%e: f32):
      %c = arith.constant 0.5 : f32
      %y = arith.mulf %e, %c : f32
      tile.yield %y : f32
    }
    %peak = tile.reduce %scaled {kind = "max", axis = 0} : !row
    tile.store %peak, %x[%size, %m]
    tile.store %scaled, %x[%m, %m]
  }
  return
}
// CHECK-LABEL: @stored
// CHECK:       %peak = tile.reduce %scaled

// The sign of a factor that comes at run time is tested once, outside the grid.
func.func @at_run_time(%x: !array, %size: index, %scale: f32) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_80", structure = "multistage", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !square
    %scaled = tile.map %a, %scale : !square {
    ^bb0(%e: f32, %c: f32):
      %y = arith.mulf %e, %c : f32
      tile.yield %y : f32
    }
    %peak = tile.reduce %scaled {kind = "max", axis = 0} : !row
    tile.store %peak, %x[%size, %m]
  }
  return
}
// CHECK-LABEL: @at_run_time
// CHECK:       %is_positive = tile.extract
// CHECK-NEXT:  %[[LATE:.*]] = tile.map %scale : !tile.tile<1 x 1 x f32>
// CHECK:       tile.grid
// CHECK:       %[[EARLY:.*]] = tile.map %a, %scale, %is_positive
// CHECK:       %peak = tile.reduce %[[EARLY]]
// CHECK-NEXT:  tile.map %peak, %[[LATE]]
