// RUN: low-opt %s --split-input-file --verify-diagnostics | filecheck %s
// Accesses to part of a tile: up to a limit, or gathered.

!tile = !sched.fragment<64x32xf32, acc>
func.func @parts(%x: memref<?x?xf32>, %i: index, %rows: !sched.fragment<64x1xi32, row>, %cols: !sched.fragment<1x32xi32, col>) {
  // CHECK:      %tile = sched.read_part(%rows, %i, %x[%i, %i]) : !sched.fragment<64x32xf32, acc>
  // CHECK-NEXT: sched.write_part(%tile, %rows, %cols, %x[%i, %i]) {atomic = true}
  // CHECK-NEXT: sched.copy_part(%i, %cols, %x[%i, %i]) writes @slot[0]
  %tile = sched.read_part(%rows, %i, %x[%i, %i]) : !tile
  sched.write_part(%tile, %rows, %cols, %x[%i, %i]) {atomic = true}
  sched.copy_part(%i, %cols, %x[%i, %i]) writes @slot[0]
  return
}

// -----

func.func @too_few(%x: memref<?x?xf32>, %i: index, %rows: !sched.fragment<32x1xi32, row>) {
  // expected-error @below {{gathering rows takes 64x1xi32, not 32x1xi32}}
  %tile = sched.read_part(%rows, %i, %x[%i, %i]) : !sched.fragment<64x32xf32, acc>
  return
}

// -----

func.func @floats(%x: memref<?x?xf32>, %i: index, %cols: !sched.fragment<1x32xf32, col>, %tile: !sched.fragment<64x32xf32, acc>) {
  // expected-error @below {{gathering columns takes 1x32xi32, not 1x32xf32}}
  sched.write_part(%tile, %i, %cols, %x[%i, %i])
  return
}

// -----

func.func @vector(%x: memref<?xf32>, %i: index, %rows: !sched.fragment<64x1xi32, row>) {
  // expected-error @below {{rows cannot be gathered, since they run along no axis}}
  %tile = sched.read_part(%rows, %i, %x[%i]) : !sched.fragment<64x32xf32, acc>
  return
}

// -----

func.func @shares(%x: memref<?x?xf32>, %i: index, %sums: !sched.fragment<64x1xf32, shares>) {
  // expected-error @below {{sched.write_part takes no `shares` fragment}}
  sched.write_part(%sums, %i, %i, %x[%i, %i])
  return
}

// -----

func.func @halves(%x: memref<?x?xf16>, %i: index, %tile: !sched.fragment<64x32xf32, acc>) {
  // expected-error @below {{an atomic add needs an array of f32 or i32, not f16}}
  sched.write_part(%tile, %i, %i, %x[%i, %i]) {atomic = true}
  return
}

// -----

func.func @both(%x: memref<?x?xf32>, %i: index, %rows: !sched.fragment<64x1xi32, row>, %cols: !sched.fragment<1x32xi32, col>) {
  // expected-error @below {{sched.copy_part gathers rows or columns, not both}}
  sched.copy_part(%rows, %cols, %x[%i, %i]) writes @slot[0]
  return
}
