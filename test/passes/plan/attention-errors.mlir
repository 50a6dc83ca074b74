// RUN: not low-opt %s --split-input-file -p 'low-compile{target=gfx1100}' 2>&1 | filecheck %s
// Each mistake gets a located error.

func.func @f(%q: memref<1x1x8x64xf16>, %k: memref<1x1x8x64xf16>, %v: memref<1x1x8x64xf16>, %o: memref<1x1x8x64xf16>) {
  // CHECK: attention-errors.mlir:{{[0-9]+}}:{{[0-9]+}}: error: {{.*}}tile.attention has no attribute casual{{.*}}causal
  tile.attention %q, %k, %v, %o {casual = true}
  return
}

// -----

func.func @f(%q: memref<1x?x8x64xf16>, %k: memref<1x1x8x64xf16>, %v: memref<1x1x8x64xf16>, %o: memref<1x?x8x64xf16>) {
  // CHECK: attention-errors.mlir:{{[0-9]+}}:{{[0-9]+}}: error: {{.*}}the number of query heads must be static
  tile.attention %q, %k, %v, %o
  return
}

// -----

func.func @f(%x: memref<1x1x8x64xf16>, %o: memref<1x1x8x64xf16>) {
  // CHECK: attention-errors.mlir:{{[0-9]+}}:{{[0-9]+}}: error: {{.*}}must be the function's four arguments, once each
  tile.attention %x, %x, %x, %o
  return
}

// -----

func.func @f(%q: memref<32x48xf16>) {
  %rows = arith.constant 32 : index
  // CHECK: attention-errors.mlir:{{[0-9]+}}:{{[0-9]+}}: error: {{.*}}depth = 48 must be a multiple of BK = 32
  %b = tile.q_buffer.load %q, %rows : !tile.q_buffer<f16, mma_shape = [16, 16, 16], k_group_size = 1, WM = 16, WN = 32, BN = 32, BK = 32, depth = 48>
  return
}

// -----

func.func @f(%q: memref<32x64xbf16>) {
  %rows = arith.constant 32 : index
  // CHECK: attention-errors.mlir:{{[0-9]+}}:{{[0-9]+}}: error: {{.*}}needs a memref<Nx64xf16>, not memref<32x64xbf16>
  %b = tile.q_buffer.load %q, %rows : !tile.q_buffer<f16, mma_shape = [16, 16, 16], k_group_size = 1, WM = 16, WN = 32, BN = 32, BK = 32, depth = 64>
  return
}

// -----

func.func @f(%q: memref<32x64xf16>) {
  %rows = arith.constant 32 : index
  %b = tile.q_buffer.load %q, %rows : !tile.q_buffer<f16, mma_shape = [16, 16, 16], k_group_size = 1, WM = 16, WN = 32, BN = 32, BK = 32, depth = 64>
  // CHECK: attention-errors.mlir:{{[0-9]+}}:{{[0-9]+}}: error: {{.*}}tile_idx is 2; it must be from 0 to 1
  %t = tile.q_buffer.get_mma_tile %b {tile_idx = 2, k_idx = 0} : !tile.registers<1x16xf16>
  return
}

// -----

%acc = sched.zero : !sched.fragment<64x64xf32, acc>
// CHECK: attention-errors.mlir:{{[0-9]+}}:{{[0-9]+}}: error: {{.*}}sched.reduce keeps its operand's 64 rows, not 32
%top = sched.reduce(%acc) {kind = "max"} : !sched.fragment<32x1xf32, row>

// -----

%part = sched.zero : !sched.fragment<64x1xf32, shares>
// CHECK: attention-errors.mlir:{{[0-9]+}}:{{[0-9]+}}: error: {{.*}}sched.broadcast cannot work on a `shares` fragment
%wide = sched.broadcast(%part) : !sched.fragment<64x64xf32, acc>
