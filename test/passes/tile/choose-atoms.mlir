// RUN: low-opt %s -p tile-choose-atoms --split-input-file --verify-diagnostics | filecheck %s

!halves = memref<?x?xf16>
!quarters = memref<?x?xf8E4M3FN>
!floats = memref<?x?xf32>
!half = !tile.tile<m x m x f16>
!quarter = !tile.tile<m x m x f8E4M3FN>
!float = !tile.tile<m x m x f32>

// The target's best atom needs no reason. One that is stated stays.
func.func @best(%x: !halves, %out: !floats, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_90a", structure = "warp_specialized", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !half
    %open = tile.dot %a, %a : !float
    %stated = tile.dot %a, %a, %open {atom = "mma_sync"} : !float
    tile.store %stated, %out[%m, %m]
  }
  return
}
// CHECK-LABEL: @best
// CHECK:       %open = tile.dot %a, %a {atom = "wgmma"}
// CHECK-NEXT:  %stated = tile.dot %a, %a, %open {atom = "mma_sync"}

// Without roles there is no wgmma.
func.func @one_role(%x: !halves, %out: !floats, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_90a", structure = "multistage", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !half
    %product = tile.dot %a, %a : !float
    tile.store %product, %out[%m, %m]
  }
  return
}
// CHECK-LABEL: @one_role
// CHECK:       tile.dot %a, %a {atom = "mma_sync", reason = "wgmma needs structure=warp_specialized"}

// f32 is not rounded to suit a tensor core.
func.func @single_precision(%x: !floats, %out: !floats, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_90a", structure = "warp_specialized", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !float
    %product = tile.dot %a, %a : !float
    tile.store %product, %out[%m, %m]
  }
  return
}
// CHECK-LABEL: @single_precision
// CHECK:       tile.dot %a, %a {atom = "fma", reason = "no matrix instruction is exact to f32"}

// fp8 stays narrow if K is contiguous in both operands, and is widened if not.
func.func @fp8(%x: !quarters, %out: !floats, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_90a", structure = "warp_specialized", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !quarter
    %turned = tile.transpose %a : !quarter
    %narrow = tile.dot %a, %turned : !float
    %wide = tile.dot %a, %a, %narrow : !float
    tile.store %wide, %out[%m, %m]
  }
  return
}
// CHECK-LABEL: @fp8
// CHECK:       %narrow = tile.dot %a, %turned {atom = "wgmma"}
// CHECK-NEXT:  %[[LHS:.*]] = tile.map %a : !tile.tile<m x m x f16>
// CHECK:       %[[RHS:.*]] = tile.map %a : !tile.tile<m x m x f16>
// CHECK:       %wide = tile.dot %[[LHS]], %[[RHS]], %narrow {atom = "wgmma", reason = "its operands are widened to f16, since the K of %x is not contiguous"}

// Under `promote`, a product of fp8 starts from zero, and a map adds it.
func.func @promoted(%x: !quarters, %out: !floats, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_90a", structure = "warp_specialized", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [1, 1], promote = true} {
    %a = tile.load %x[%m, %m] : !quarter
    %turned = tile.transpose %a : !quarter
    %acc = tile.load %out[%m, %m] : !float
    %sum = tile.dot %a, %turned, %acc : !float
    tile.store %sum, %out[%m, %m]
  }
  return
}
// CHECK-LABEL: @promoted
// CHECK:       %[[FRESH:.*]] = tile.dot %a, %turned {atom = "wgmma", promoted = true}
// CHECK-NEXT:  tile.map %[[FRESH]], %acc
// CHECK:       arith.addf

// Under `precision`, wgmma takes f32 if the rhs has K contiguous, however the lhs lies.
func.func @tf32(%x: !floats, %out: !floats, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_90a", structure = "warp_specialized", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [1, 1], precision = "tf32"} {
    %a = tile.load %x[%m, %m] : !float
    %turned = tile.transpose %a : !float
    %by_group = tile.dot %turned, %turned : !float
    %by_warp = tile.dot %a, %a, %by_group : !float
    tile.store %by_warp, %out[%m, %m]
  }
  return
}
// CHECK-LABEL: @tf32
// CHECK:       %by_group = tile.dot %turned, %turned {atom = "wgmma_tf32"}
// CHECK-NEXT:  {atom = "mma_sync_tf32", reason = "the K of %x is not contiguous, which wgmma_tf32 takes only under swap=true"}

// wgmma adds products of i8 straight to i32.
func.func @native_integers(%x: memref<?x?xi8>, %out: memref<?x?xi32>, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_90a", structure = "warp_specialized", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !tile.tile<m x m x i8>
    %turned = tile.transpose %a : !tile.tile<m x m x i8>
    %product = tile.dot %a, %turned : !tile.tile<m x m x i32>
    tile.store %product, %out[%m, %m]
  }
  return
}
// CHECK-LABEL: @native_integers
// CHECK:       %product = tile.dot %a, %turned {atom = "wgmma"} : !tile.tile<m x m x i32>

// With no atom for it, i8 is multiplied as f16, and added up in i32.
func.func @integers(%x: memref<?x?xi8>, %out: memref<?x?xi32>, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_80", structure = "multistage", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [1, 1]} {
    %a = tile.load %x[%m, %m] : !tile.tile<m x m x i8>
    %acc = tile.load %out[%m, %m] : !tile.tile<m x m x i32>
    %sum = tile.dot %a, %a, %acc : !tile.tile<m x m x i32>
    tile.store %sum, %out[%m, %m]
  }
  return
}
// CHECK-LABEL: @integers
// CHECK:       %[[FRESH:.*]] = tile.dot {{.*}} since sm_80 has no atom for i8"} : !tile.tile<m x m x f32>
// CHECK-NEXT:  tile.map %[[FRESH]], %acc : !tile.tile<m x m x i32>
// CHECK:       arith.fptosi
// CHECK-NEXT:  arith.addi

// -----

// f32 would round the sum of a longer K.
func.func @inexact(%x: memref<?x?xi8>, %out: memref<?x?xi32>, %size: index) {
  tile.grid %m: !tile.span<m> to %size attributes {target = "sm_80", structure = "multistage", tile = [64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [1, 1]} {
    %k = tile.range %size : !tile.span<1025>
    %a = tile.load %x[%m, %k] : !tile.tile<m x 1025 x i8>
    %b = tile.load %x[%k, %m] : !tile.tile<1025 x m x i8>
    // expected-error @below {{a product of i8 has a K of at most 1024, not 1025; tile it}}
    %product = tile.dot %a, %b : !tile.tile<m x m x i32>
    tile.store %product, %out[%m, %m]
  }
  return
}
