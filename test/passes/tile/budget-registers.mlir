// RUN: low-opt %s -p tile-budget-registers --split-input-file --verify-diagnostics | filecheck %s

!halves = memref<?x?xf16>
!lhs = !tile.tile<m x 64 x f16, shared>
!rhs = !tile.tile<64 x n x f16, shared, transposed>
!acc = !tile.tile<m x n x f32, acc>

// A block of twelve warps starts with 168 registers a thread, which hold an accumulator of 64.
func.func @ample(%x: !halves, %out: !halves, %size: index) {
  tile.grid %m: !tile.span<m> to %size, %n: !tile.span<n> to %size attributes {target = "sm_90a", structure = "warp_specialized", tile = [128, 128], warps = [8, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [1, 1]} {
    %zero = arith.constant 0 : index
    %k = tile.range %zero : !tile.span<64>
    %a = tile.load %x[%m, %k] : !lhs
    %b = tile.load %x[%k, %n] : !rhs
    %product = tile.dot %a, %b {atom = "wgmma"} : !acc
    tile.store %product, %out[%m, %n]
  }
  return
}
// CHECK-LABEL: @ample
// CHECK:       registers = [0, 0]

// For an accumulator of 192, the loader gives its registers up.
func.func @large(%x: !halves, %out: !halves, %size: index) {
  tile.grid %m: !tile.span<m> to %size, %n: !tile.span<n> to %size attributes {target = "sm_90a", structure = "warp_specialized", tile = [256, 192], warps = [8, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [1, 1]} {
    %zero = arith.constant 0 : index
    %k = tile.range %zero : !tile.span<64>
    %a = tile.load %x[%m, %k] : !lhs
    %b = tile.load %x[%k, %n] : !rhs
    %product = tile.dot %a, %b {atom = "wgmma"} : !acc
    tile.store %product, %out[%m, %n]
  }
  return
}
// CHECK-LABEL: @large
// CHECK:       registers = [40, 232]

// -----

func.func @too_large(%x: memref<?x?xf16>, %out: memref<?x?xf16>, %size: index) {
  // expected-error @below {{needs about 288 registers a thread, but sm_90a allows 240}}
  tile.grid %m: !tile.span<m> to %size, %n: !tile.span<n> to %size attributes {target = "sm_90a", structure = "warp_specialized", tile = [256, 256], warps = [8, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [1, 1]} {
    %zero = arith.constant 0 : index
    %k = tile.range %zero : !tile.span<64>
    %a = tile.load %x[%m, %k] : !tile.tile<m x 64 x f16, shared>
    %b = tile.load %x[%k, %n] : !tile.tile<64 x n x f16, shared, transposed>
    %product = tile.dot %a, %b {atom = "wgmma"} : !tile.tile<m x n x f32, acc>
    tile.store %product, %out[%m, %n]
  }
  return
}
