// RUN: low-opt %s -p tile-expand --split-input-file --verify-diagnostics | filecheck %s

!matrix = memref<32x32xf16>
!heads = memref<1x1x64x64xf16>

// A matmul becomes a loop over K inside a grid, which takes the plan.
func.func @product(%a: !matrix, %b: !matrix, %c: !matrix) {
  tile.matmul %a, %b, %c {axes = ["mk", "kn", "mn"], target = "sm_80", structure = "multistage", tile = [32, 16, 16], warps = [1, 1], stages = 3, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [1, 1]}
  return
}
// CHECK-LABEL: @product
// CHECK:       tile.grid {{.*}} {target = "sm_80", {{.*}} tile = [32, 16, 16], warps = [1, 1], stages = 3
// CHECK:       tile.for %k
// CHECK:       tile.load %a[%m, %k]
// CHECK:       tile.load %b[%k, %n]
// CHECK:       tile.dot
// CHECK:       tile.yield
// CHECK:       tile.store {{.*}}, %c[%m, %n]

// The op's `align` follows its operands, and the grid's follows the function's arguments.
func.func @reordered(%c: !matrix, %b: !matrix, %a: !matrix) {
  tile.matmul %a, %b, %c {axes = ["mk", "kn", "mn"], target = "sm_80", structure = "multistage", tile = [32, 32, 32], warps = [1, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [4, 8, 16], grid = [1, 1]}
  return
}
// CHECK-LABEL: @reordered
// CHECK:       tile.grid {{.*}} align = [16, 8, 4]

// An epilogue becomes a map between the loop and the store.
func.func @epilogue(%a: !matrix, %bias: memref<32xf32>, %c: !matrix) {
  tile.matmul %a, %a, %c, %bias {axes = ["mk", "nk", "mn", "n"], target = "sm_80", structure = "multistage", tile = [32, 32, 32], warps = [1, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16, 16], grid = [1, 1]} {
  ^bb0(%sum: f32, %b: f32):
    %y = arith.subf %sum, %b : f32
    tile.yield %y : f32
  }
  return
}
// CHECK-LABEL: @epilogue
// CHECK:       tile.dot
// CHECK:       tile.load %bias[%n]
// CHECK:       arith.subf
// CHECK:       tile.store

// Attention becomes two products with an online softmax between them.
func.func @attention(%q: !heads, %k: !heads, %v: !heads, %out: !heads) {
  tile.attention %q, %k, %v, %out {target = "sm_80", structure = "multistage", tile = [64, 64, 64], warps = [4, 1], stages = 2, strategy = "modulo", grid = [1, 1], align = [16, 16, 16, 16]}
  return
}
// CHECK-LABEL: @attention
// CHECK:       tile.load %q
// CHECK:       tile.for
// CHECK:       tile.dot
// CHECK:       kind = "max"
// CHECK:       math.exp
// CHECK:       tile.dot
// CHECK:       tile.store {{.*}}, %out

// An op with no plan stays.
func.func @unplanned(%q: !heads, %k: !heads, %v: !heads, %out: !heads) {
  tile.attention %q, %k, %v, %out
  return
}
// CHECK-LABEL: @unplanned
// CHECK-NEXT:  tile.attention

// -----

!matrix = memref<32x32xf16>
func.func @number(%a: !matrix, %c: !matrix, %n: index) {
  // expected-error @below {{a kernel takes only memrefs, not index}}
  tile.matmul %a, %a, %c {axes = ["mk", "nk", "mn"], target = "sm_80", structure = "multistage", tile = [32, 32, 32], warps = [1, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [1, 1]}
  return
}
