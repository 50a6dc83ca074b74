// RUN: low-opt %s | filecheck %s
// RUN: low-opt %s --print-op-generic | low-opt | filecheck %s
// RUN: low-opt %s --print-op-generic | filecheck %s --check-prefix=GENERIC

// Every op of a tile program reads back from its custom form and from its generic form.

func.func @control(%x: memref<?x?xf32>, %starts: memref<?xi64>, %limit: index) attributes {tile.axes = ["mk", "e", ""]} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = tile.dim %x {axis = 0} : index
  tile.grid %e: index to %limit, %m: !tile.span<m> to %rows, %n: !tile.span<n = 32> to %rows {
    %from = tile.load %starts[%e] : index
    %first = tile.start %m : index
    %end = tile.stop %m : index
    %size = tile.size %n : index
    %number = tile.number %n : index
    %all = tile.range %c0 : !tile.span<64>
    %moved = tile.range %from : !tile.span<m>
    %zero = tile.full {value = 0.000000e+00 : f64} : !tile.tile<m x n x f32>
    tile.for %j: !tile.span<j> = %from to %limit {
      tile.yield
    }
    %last, %count = tile.for %k: !tile.span<k = 16> = %c0 to %end carry(%acc = %zero, %i = %c0) attributes {my.note = 1} {
      %next = arith.addi %i, %c1 : index
      tile.yield %acc, %next : !tile.tile<m x n x f32>, index
    }
    %again = scf.for %t = %c0 to %count step %c1 iter_args(%old = %last) -> (!tile.tile<m x n x f32>) {
      %is_first = arith.cmpi eq, %t, %c0 : index
      %new = scf.if %is_first -> (!tile.tile<m x n x f32>) {
        scf.yield %zero : !tile.tile<m x n x f32>
      } else {
        scf.yield %old : !tile.tile<m x n x f32>
      }
      scf.yield %new : !tile.tile<m x n x f32>
    }
  }
  func.return
}
// CHECK-LABEL: func.func @control(%x: memref<?x?xf32>, %starts: memref<?xi64>, %limit: index) attributes {tile.axes = ["mk", "e", ""]} {
// CHECK: %rows = tile.dim %x {axis = 0} : index
// CHECK: tile.grid %e: index to %limit, %m: !tile.span<m> to %rows, %n: !tile.span<n = 32> to %rows {
// CHECK: %from = tile.load %starts[%e] : index
// CHECK: %first = tile.start %m : index
// CHECK: %end = tile.stop %m : index
// CHECK: %size = tile.size %n : index
// CHECK: %number = tile.number %n : index
// CHECK: %all = tile.range %c0 : !tile.span<64>
// CHECK: %moved = tile.range %from : !tile.span<m>
// CHECK: %zero = tile.full {value = 0.000000e+00 : f64} : !tile.tile<m x n x f32>
// CHECK: tile.for %j: !tile.span<j> = %from to %limit {
// CHECK: tile.yield
// CHECK: %last, %count = tile.for %k: !tile.span<k = 16> = %c0 to %end carry(%acc = %zero, %i = %c0) attributes {my.note = 1} {
// CHECK: tile.yield %acc, %next : !tile.tile<m x n x f32>, index

func.func @memory(%x: memref<4x?x64xbf16>, %table: memref<?xui8>, %sums: memref<?xf32>, %flag: memref<i1>, %rows: index) {
  %c0 = arith.constant 0 : index
  tile.grid %m: !tile.span<m> to %rows {
    %all = tile.range %c0 : !tile.span<64>
    %ids = tile.load %table[%m] : !tile.tile<1 x m x i32>
    %gathered = tile.load %x[%c0, %ids, %all] : !tile.tile<m x 64 x bf16>
    %is_set = tile.load %flag[] : !tile.tile<1 x 1 x i1>
    tile.store %gathered, %x[%c0, %m, %all]
    tile.store %is_set, %flag[]
    %ones = tile.full {value = 1.000000e+00 : f64} : !tile.tile<1 x m x f32>
    tile.atomic_add %ones, %sums[%ids]
  }
  func.return
}
// CHECK-LABEL: func.func @memory(%x: memref<4x?x64xbf16>, %table: memref<?xui8>, %sums: memref<?xf32>, %flag: memref<i1>, %rows: index) {
// CHECK: tile.grid %m: !tile.span<m> to %rows {
// CHECK: %all = tile.range %c0 : !tile.span<64>
// CHECK: %ids = tile.load %table[%m] : !tile.tile<1 x m x i32>
// CHECK: %gathered = tile.load %x[%c0, %ids, %all] : !tile.tile<m x 64 x bf16>
// CHECK: %is_set = tile.load %flag[] : !tile.tile<1 x 1 x i1>
// CHECK: tile.store %gathered, %x[%c0, %m, %all]
// CHECK: tile.store %is_set, %flag[]
// CHECK: %ones = tile.full {value = 1.000000e+00 : f64} : !tile.tile<1 x m x f32>
// CHECK: tile.atomic_add %ones, %sums[%ids]

func.func @compute(%x: memref<?x64xi8>, %rows: index, %scale: f32) {
  %c0 = arith.constant 0 : index
  tile.grid %m: !tile.span<m = 16> to %rows {
    %all = tile.range %c0 : !tile.span<64>
    %a = tile.load %x[%m, %all] : !tile.tile<m x 64 x i8>
    %b = tile.transpose %a : !tile.tile<64 x m x i8>
    %product = tile.dot %a, %b : !tile.tile<m x m x i32>
    %twice = tile.dot %a, %b, %product : !tile.tile<m x m x i32>
    %ids = tile.iota : !tile.tile<1 x m x i32>
    %scaled = tile.map %twice, %ids, %rows, %scale : !tile.tile<m x m x f32> {
    ^bb0(%p: i32, %id: i32, %n: i32, %s: f32):
      %f = arith.sitofp %p : i32 to f32
      %y = math.fma %f, %s, %s : f32
      tile.yield %y : f32
    }
    %top = tile.reduce %scaled {kind = "max", axis = 1} : !tile.tile<m x 1 x f32>
    %least = tile.reduce %ids {kind = "min", axis = 1} : !tile.tile<1 x 1 x i32>
    %index = tile.extract %least : index
    %half = tile.slice %a {origin = [0, 32]} : !tile.tile<m x 32 x i8>
    %corner = tile.slice %a : !tile.tile<m x m x i8>
    %wide = tile.repeat %half : !tile.tile<m x 128 x i8>
    %lowest = tile.full {value = -2147483648} : !tile.tile<1 x 1 x i32>
  }
  func.return
}
// CHECK-LABEL: func.func @compute(%x: memref<?x64xi8>, %rows: index, %scale: f32) {
// CHECK: tile.grid %m: !tile.span<m = 16> to %rows {
// CHECK: %all = tile.range %c0 : !tile.span<64>
// CHECK: %a = tile.load %x[%m, %all] : !tile.tile<m x 64 x i8>
// CHECK: %b = tile.transpose %a : !tile.tile<64 x m x i8>
// CHECK: %product = tile.dot %a, %b : !tile.tile<m x m x i32>
// CHECK: %twice = tile.dot %a, %b, %product : !tile.tile<m x m x i32>
// CHECK: %ids = tile.iota : !tile.tile<1 x m x i32>
// CHECK: %scaled = tile.map %twice, %ids, %rows, %scale : !tile.tile<m x m x f32> {
// CHECK: ^bb0(%p: i32, %id: i32, %n: i32, %s: f32):
// CHECK: tile.yield %y : f32
// CHECK: %top = tile.reduce %scaled {kind = "max", axis = 1} : !tile.tile<m x 1 x f32>
// CHECK: %least = tile.reduce %ids {kind = "min", axis = 1} : !tile.tile<1 x 1 x i32>
// CHECK: %index = tile.extract %least : index
// CHECK: %half = tile.slice %a {origin = [0, 32]} : !tile.tile<m x 32 x i8>
// CHECK: %corner = tile.slice %a : !tile.tile<m x m x i8>
// CHECK: %wide = tile.repeat %half : !tile.tile<m x 128 x i8>
// CHECK: %lowest = tile.full {value = -2147483648} : !tile.tile<1 x 1 x i32>

func.func @planned(%x: memref<?x?xf16>, %out: memref<?x?xf32>, %rows: index) {
  %c0 = arith.constant 0 : index
  tile.grid %m: !tile.span<m> to %rows, %n: !tile.span<n> to %rows attributes {target = "sm_90a", structure = "warp_specialized", tile = [128, 256], warps = [8, 1], stages = 4, strategy = "modulo", schedule = "grouped", align = [16, 16], grid = [132, 1], cluster = [2, 1, 1], alternate = true, registers = [40, 232]} {
    %k = tile.range %c0 : !tile.span<64>
    %a = tile.load %x[%m, %k] {atom = "registers", reason = "it is converted"} : !tile.tile<m x 64 x f16, coalesced<m x 64>>
    %lhs = tile.convert %a {buffer = "a"} : !tile.tile<m x 64 x f16, lhs>
    %b = tile.load %x[%n, %k] {buffer = "b", slots = 4, role = "loader", ring = "b"} : !tile.tile<n x 64 x f16, shared>
    %turned = tile.convert %b : !tile.tile<n x 64 x f16, shared, transposed>
    %rhs = tile.transpose %turned : !tile.tile<64 x n x f16, shared>
    %product = tile.dot %lhs, %rhs {reason = "it is small"} : !tile.tile<m x n x f32, acc>
    %spread = tile.convert %product : !tile.tile<m x n x f32, coalesced<n x m>, transposed>
    tile.store %spread, %out[%m, %n] {atom = "registers"}
  }
  func.return
}
// CHECK-LABEL: func.func @planned(%x: memref<?x?xf16>, %out: memref<?x?xf32>, %rows: index) {
// CHECK: tile.grid %m: !tile.span<m> to %rows, %n: !tile.span<n> to %rows attributes {target = "sm_90a", structure = "warp_specialized", tile = [128, 256], warps = [8, 1], stages = 4, strategy = "modulo", schedule = "grouped", align = [16, 16], grid = [132, 1], cluster = [2, 1, 1], alternate = true, registers = [40, 232]} {
// CHECK: %k = tile.range %c0 : !tile.span<64>
// CHECK: %a = tile.load %x[%m, %k] {atom = "registers", reason = "it is converted"} : !tile.tile<m x 64 x f16, coalesced<m x 64>>
// CHECK: %lhs = tile.convert %a {buffer = "a"} : !tile.tile<m x 64 x f16, lhs>
// CHECK: %b = tile.load %x[%n, %k] {buffer = "b", slots = 4, role = "loader", ring = "b"} : !tile.tile<n x 64 x f16, shared>
// CHECK: %turned = tile.convert %b : !tile.tile<n x 64 x f16, shared, transposed>
// CHECK: %rhs = tile.transpose %turned : !tile.tile<64 x n x f16, shared>
// CHECK: %product = tile.dot %lhs, %rhs {reason = "it is small"} : !tile.tile<m x n x f32, acc>
// CHECK: %spread = tile.convert %product : !tile.tile<m x n x f32, coalesced<n x m>, transposed>
// CHECK: tile.store %spread, %out[%m, %n] {atom = "registers"}

func.func @empty(%rows: index) {
  tile.grid %i: index to %rows {
  }
  func.return
}
// CHECK-LABEL: func.func @empty(%rows: index) {
// CHECK: tile.grid %i: index to %rows {

// GENERIC: "tile.grid"(%limit, %rows, %rows) ({
// GENERIC: %last, %count = "tile.for"(%c0, %end, %zero, %c0) ({
// GENERIC: "tile.store"(%gathered, %x, %c0, %m, %all) :
