// RUN: low-opt %s -p tile-contract | filecheck %s

!array = memref<?x?xf32>
!square = !tile.tile<m x m x f32>
!row = !tile.tile<1 x m x f32>

// `a * b - c` is a multiply-add of `-c`.
func.func @multiply_add(%x: !array, %size: index, %bias: f32) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_80", structure = "multistage", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !square
    %b = tile.map %a, %bias : !square {
    ^bb0(%e: f32, %c: f32):
      %product = arith.mulf %e, %e : f32
      %y = arith.subf %product, %c : f32
      tile.yield %y : f32
    }
    tile.store %b, %x[%m, %m]
  }
  return
}
// CHECK-LABEL: @multiply_add
// CHECK:       ^bb0(
// CHECK-NEXT:  %[[NEGATED:.*]] = arith.negf %c
// CHECK-NEXT:  math.fma %e, %e, %[[NEGATED]]
// CHECK-NEXT:  tile.yield

// A product with two users is rounded alike for both.
func.func @shared_product(%x: !array, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_80", structure = "multistage", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !square
    %b = tile.map %a : !square {
    ^bb0(%e: f32):
      %product = arith.mulf %e, %e : f32
      %y = arith.subf %product, %product : f32
      tile.yield %y : f32
    }
    tile.store %b, %x[%m, %m]
  }
  return
}
// CHECK-LABEL: @shared_product
// CHECK:       %y = arith.subf %product, %product

// In the softmax of a product, `exp(x - peak)` takes one multiply-add and an `exp2` for each element.
func.func @shifted(%x: !array, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_80", structure = "multistage", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16], grid = [1, 1]} {
    %l = tile.load %x[%m, %m] : !square
    %a = tile.dot %l, %l : !square
    %peaks = tile.reduce %a {kind = "max", axis = 0} : !row
    %b = tile.map %a, %peaks : !square {
    ^bb0(%e: f32, %peak: f32):
      %d = arith.subf %e, %peak : f32
      %y = math.exp %d : f32
      tile.yield %y : f32
    }
    tile.store %b, %x[%m, %m]
  }
  return
}
// CHECK-LABEL: @shifted
// CHECK:       %[[LOG2_E:.*]] = arith.constant 1.442695
// CHECK:       %[[FACTOR:.*]] = arith.select %{{.*}}, %[[LOG2_E]],
// CHECK-NEXT:  %[[NEGATED:.*]] = arith.negf %peak
// CHECK-NEXT:  %[[SHIFT:.*]] = arith.mulf %[[NEGATED]], %[[FACTOR]]
// CHECK-NEXT:  %[[EXPONENT:.*]] = math.fma %e, %[[FACTOR]], %[[SHIFT]]
// CHECK-NEXT:  math.exp2 %[[EXPONENT]]

// A scaled score's product is not rounded as its peak's was, so a huge peak shrinks both.
func.func @scaled(%x: !array, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_80", structure = "multistage", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16], grid = [1, 1]} {
    %l = tile.load %x[%m, %m] : !square
    %a = tile.dot %l, %l : !square
    %peaks = tile.reduce %a {kind = "max", axis = 0} : !row
    %b = tile.map %a, %peaks : !square {
    ^bb0(%e: f32, %peak: f32):
      %scale = arith.constant 0.3 : f32
      %score = arith.mulf %e, %scale : f32
      %d = arith.subf %score, %peak : f32
      %y = math.exp2 %d : f32
      tile.yield %y : f32
    }
    tile.store %b, %x[%m, %m]
  }
  return
}
// CHECK-LABEL: @scaled
// CHECK:       math.absf %peak
// CHECK:       %[[SHRINK:.*]] = arith.divf
// CHECK-NEXT:  %[[SLOPE:.*]] = arith.mulf %scale, %[[SHRINK]]
// CHECK:       %[[SHIFT:.*]] = arith.mulf %{{.*}}, %[[SHRINK]]
// CHECK-NEXT:  math.fma %e, %[[SLOPE]], %[[SHIFT]]

// Loaded numbers may be exact, and so keep their exact difference.
func.func @loaded(%x: !array, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_80", structure = "multistage", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !square
    %peaks = tile.load %x[%size, %m] : !row
    %b = tile.map %a, %peaks : !square {
    ^bb0(%e: f32, %peak: f32):
      %d = arith.subf %e, %peak : f32
      %y = math.exp %d : f32
      tile.yield %y : f32
    }
    tile.store %b, %x[%m, %m]
  }
  return
}
// CHECK-LABEL: @loaded
// CHECK:       %y = math.exp %d

// A division by a vector is a product with its reciprocal.
func.func @reciprocal(%x: !array, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_80", structure = "multistage", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !square
    %totals = tile.load %x[%size, %m] : !row
    %b = tile.map %a, %totals : !square {
    ^bb0(%e: f32, %total: f32):
      %y = arith.divf %e, %total : f32
      tile.yield %y : f32
    }
    tile.store %b, %x[%m, %m]
  }
  return
}
// CHECK-LABEL: @reciprocal
// CHECK:       %[[ONE:.*]] = arith.constant 1.0
// CHECK-NEXT:  %[[RECIPROCAL:.*]] = arith.divf %[[ONE]], %total
// CHECK-NEXT:  arith.mulf %e, %[[RECIPROCAL]]

// Neither pays where each element has its own peak or divisor.
func.func @whole_tiles(%x: !array, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_80", structure = "multistage", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !square
    %turned = tile.transpose %a : !square
    %b = tile.map %a, %turned : !square {
    ^bb0(%e: f32, %f: f32):
      %d = arith.subf %e, %f : f32
      %power = math.exp %d : f32
      %y = arith.divf %power, %f : f32
      tile.yield %y : f32
    }
    tile.store %b, %x[%m, %m]
  }
  return
}
// CHECK-LABEL: @whole_tiles
// CHECK:       %power = math.exp %d
// CHECK-NEXT:  %y = arith.divf %power, %f

// Two masks with one fill become one. A third, with another fill, stays.
func.func @masks(%x: !array, %flags: memref<?x?xi1>, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_80", structure = "multistage", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !square
    %tests = tile.load %flags[%m, %m] : !tile.tile<m x m x i1>
    %inside = tile.inside : !tile.tile<1 x m x i1>
    %b = tile.map %a, %tests, %inside : !square {
    ^bb0(%e: f32, %p: i1, %q: i1):
      %zero = arith.constant 0.0 : f32
      %negative_zero = arith.constant -0.0 : f32
      %first = arith.select %p, %e, %zero : f32
      %second = arith.select %q, %first, %zero : f32
      %third = arith.select %p, %second, %negative_zero : f32
      tile.yield %third : f32
    }
    tile.store %b, %x[%m, %m]
  }
  return
}
// CHECK-LABEL: @masks
// CHECK:       %[[BOTH:.*]] = arith.andi %q, %p
// CHECK-NEXT:  %second = arith.select %[[BOTH]], %e, %zero
// CHECK-NEXT:  %third = arith.select %p, %second, %negative_zero
