// RUN: low-opt %s -p tile-simplify | filecheck %s

!array = memref<?x?xf32>
!square = !tile.tile<m x m x f32>
!row = !tile.tile<1 x m x f32>
!ids = !tile.tile<1 x 16 x i32>

// `acc + x @ y` is one product, whichever comes first in the sum.
func.func @accumulate(%x: !array, %out: !array, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_80", structure = "multistage", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !square
    %acc = tile.load %out[%m, %m] : !square
    %product = tile.dot %a, %a : !square
    %sum = tile.map %product, %acc : !square {
    ^bb0(%p: f32, %c: f32):
      %y = arith.addf %p, %c : f32
      tile.yield %y : f32
    }
    tile.store %sum, %out[%m, %m]
  }
  return
}
// CHECK-LABEL: @accumulate
// CHECK:       %[[SUM:.*]] = tile.dot %a, %a, %acc :
// CHECK-NEXT:  tile.store %[[SUM]]

// A product that has another user is not computed twice.
func.func @used_twice(%x: !array, %out: !array, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_80", structure = "multistage", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !square
    %product = tile.dot %a, %a : !square
    %sum = tile.map %product, %a : !square {
    ^bb0(%p: f32, %c: f32):
      %y = arith.addf %p, %c : f32
      tile.yield %y : f32
    }
    tile.store %sum, %out[%m, %m]
    tile.store %product, %x[%m, %m]
  }
  return
}
// CHECK-LABEL: @used_twice
// CHECK:       %product = tile.dot %a, %a :
// CHECK-NEXT:  %sum = tile.map %product, %a

// A bias is no accumulator.
func.func @bias(%x: !array, %out: !array, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_80", structure = "multistage", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [1, 1]} {
    %bias = tile.load %x[%size, %m] : !row
    %a = tile.load %x[%m, %m] : !square
    %product = tile.dot %a, %a : !square
    %sum = tile.map %product, %bias : !square {
    ^bb0(%p: f32, %c: f32):
      %y = arith.addf %p, %c : f32
      tile.yield %y : f32
    }
    tile.store %sum, %out[%m, %m]
  }
  return
}
// CHECK-LABEL: @bias
// CHECK:       %product = tile.dot %a, %a :
// CHECK-NEXT:  %sum = tile.map %product, %bias

// A row times a matrix is a map, and a sum down its columns.
func.func @row_times_matrix(%x: !array, %out: !array, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_80", structure = "multistage", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [1, 1]} {
    %row = tile.load %x[%size, %m] : !row
    %a = tile.load %x[%m, %m] : !square
    %product = tile.dot %row, %a : !row
    tile.store %product, %out[%size, %m]
  }
  return
}
// CHECK-LABEL: @row_times_matrix
// CHECK:       %[[COLUMN:.*]] = tile.transpose %row
// CHECK-NEXT:  %[[TERMS:.*]] = tile.map %a, %[[COLUMN]]
// CHECK:       arith.mulf
// CHECK:       %[[SUM:.*]] = tile.reduce %[[TERMS]] {kind = "add", axis = 0}
// CHECK-NEXT:  tile.store %[[SUM]]

// Two transposes cancel.
func.func @transposes(%x: !array, %out: !array, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_80", structure = "multistage", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !square
    %once = tile.transpose %a : !square
    %twice = tile.transpose %once : !square
    tile.store %twice, %out[%m, %m]
  }
  return
}
// CHECK-LABEL: @transposes
// CHECK:       %a = tile.load
// CHECK-NEXT:  tile.store %a,

// A slice of a load is a smaller load.
func.func @slice(%x: !array, %out: !array, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_80", structure = "multistage", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [1, 1]} {
    %wide = tile.range %size : !tile.span<64>
    %narrow = tile.range %size : !tile.span<16>
    %a = tile.load %x[%m, %wide] : !tile.tile<m x 64 x f32>
    %part = tile.slice %a {origin = [0, 48]} : !tile.tile<m x 16 x f32>
    tile.store %part, %out[%m, %narrow]
  }
  return
}
// CHECK-LABEL: @slice
// CHECK:       %[[START:.*]] = tile.start %wide
// CHECK-NEXT:  %[[OFFSET:.*]] = arith.constant 48
// CHECK-NEXT:  %[[FIRST:.*]] = arith.addi %[[START]], %[[OFFSET]]
// CHECK-NEXT:  %[[SPAN:.*]] = tile.range %[[FIRST]] : !tile.span<16>
// CHECK-NEXT:  %[[PART:.*]] = tile.load %x[%m, %[[SPAN]]]
// CHECK-NEXT:  tile.store %[[PART]]

// Not so if the kernel writes the array, which may have changed by then.
func.func @slice_of_written(%x: !array, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_80", structure = "multistage", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16], grid = [1, 1]} {
    %wide = tile.range %size : !tile.span<64>
    %narrow = tile.range %size : !tile.span<16>
    %a = tile.load %x[%m, %wide] : !tile.tile<m x 64 x f32>
    %part = tile.slice %a {origin = [0, 48]} : !tile.tile<m x 16 x f32>
    tile.store %part, %x[%m, %narrow]
  }
  return
}
// CHECK-LABEL: @slice_of_written
// CHECK:       %part = tile.slice %a

// A gather of neighbours is a span, and one of every other element is not.
func.func @gathers(%x: !array, %out: !array, %size: index) {
  tile.grid %i: index to %size attributes {target = "sm_80", structure = "multistage", tile = [], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [1, 1]} {
    %iota = tile.iota : !ids
    %neighbours = tile.map %iota, %size : !ids {
    ^bb0(%id: i32, %first: i32):
      %y = arith.addi %id, %first : i32
      tile.yield %y : i32
    }
    %evens = tile.map %iota : !ids {
    ^bb0(%id: i32):
      %y = arith.addi %id, %id : i32
      tile.yield %y : i32
    }
    %a = tile.load %x[%i, %neighbours] : !tile.tile<1 x 16 x f32>
    tile.store %a, %out[%i, %evens]
  }
  return
}
// CHECK-LABEL: @gathers
// CHECK:       %[[FIRST:.*]] = arith.addi %{{.*}}, %size
// CHECK-NEXT:  %[[SPAN:.*]] = tile.range %[[FIRST]] : !tile.span<16>
// CHECK-NEXT:  %a = tile.load %x[%i, %[[SPAN]]]
// CHECK-NEXT:  tile.store %a, %out[%i, %evens]

// An integer from an array that the kernel writes is read as a tile, in order with the stores.
func.func @lookups(%fixed: memref<?xi32>, %written: memref<?xi32>, %size: index) {
  tile.grid %i: index to %size attributes {target = "sm_80", structure = "multistage", tile = [], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [1, 1]} {
    %first = tile.load %fixed[%i] : index
    %second = tile.load %written[%first] : index
    %one = tile.full {value = 1} : !tile.tile<1 x 1 x i32>
    tile.store %one, %written[%second]
  }
  return
}
// CHECK-LABEL: @lookups
// CHECK:       %first = tile.load %fixed[%i] : index
// CHECK-NEXT:  %[[TILE:.*]] = tile.load %written[%first] : !tile.tile<1 x 1 x i32>
// CHECK-NEXT:  tile.extract %[[TILE]]

// A source function, which has no plan, stays as it was written.
func.func @source(%x: !array, %size: index) {
  tile.grid %m: !tile.span<m> to %size {
    %a = tile.load %x[%m, %m] : !square
    %once = tile.transpose %a : !square
    %twice = tile.transpose %once : !square
    tile.store %twice, %x[%m, %m]
  }
  return
}
// CHECK-LABEL: @source
// CHECK:       tile.store %twice
