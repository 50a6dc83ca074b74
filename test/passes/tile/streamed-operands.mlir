// RUN: low-opt %s -p tile-infer | filecheck %s
// RUN: low-opt %s -p tile-infer | low-opt -p 'low-compile{until=logical}' | filecheck %s --check-prefix=SCHED
// RUN: low-opt %s -p low-compile -t ptx | filecheck %s --check-prefix=PTX

// A left operand that is computed from loads comes through the ring, and is made in registers.
func.func @dequantised(%words: memref<?x?xi16>, %scales: memref<?x?xbf16>, %x: memref<?x?xbf16>, %out: memref<?x?xf32>) attributes {tile.axes = ["mk", "gm", "nk", "mn"]} {
  %zero = arith.constant 0 : index
  %rows = tile.dim %out {axis = 0} : index
  %cols = tile.dim %out {axis = 1} : index
  %steps = tile.dim %scales {axis = 0} : index
  %width = arith.constant 64 : index
  %length = arith.muli %steps, %width : index
  tile.grid %m: !tile.span<m> to %rows, %n: !tile.span<n> to %cols attributes {target = "sm_90a", structure = "warp_specialized", tile = [64, 16, 64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16, 16], grid = [1, 1]} {
    %none = tile.full {value = 0.0} : !tile.tile<m x n x f32>
    %total = tile.for %k: !tile.span<k> = %zero to %length carry(%acc = %none) {
      %step = tile.number %k : index
      %q = tile.load %words[%m, %k] : !tile.tile<m x k x i32>
      %row = tile.load %scales[%step, %m] : !tile.tile<1 x m x bf16>
      %column = tile.transpose %row : !tile.tile<m x 1 x bf16>
      %w = tile.map %q, %column : !tile.tile<m x k x bf16> {
      ^bb0(%word: i32, %scale: bf16):
        %mask = arith.constant 15 : i32
        %level = arith.andi %word, %mask : i32
        %number = arith.sitofp %level : i32 to f32
        %factor = arith.extf %scale : bf16 to f32
        %product = arith.mulf %number, %factor : f32
        %rounded = arith.truncf %product : f32 to bf16
        tile.yield %rounded : bf16
      }
      %b = tile.load %x[%n, %k] : !tile.tile<n x k x bf16>
      %turned = tile.transpose %b : !tile.tile<k x n x bf16>
      %next = tile.dot %w, %turned, %acc : !tile.tile<m x n x f32>
      tile.yield %next : !tile.tile<m x n x f32>
    }
    tile.store %total, %out[%m, %n]
  }
  return
}

// All three loads of a step share a ring, so they stand before the first use of any.
// CHECK-DAG:   tile.load %words{{.*}} ring = "operands"{{.*}} i32, shared>
// CHECK-DAG:   tile.load %scales{{.*}} ring = "operands"{{.*}} bf16, shared, transposed>
// CHECK-DAG:   tile.load %x{{.*}} ring = "operands"
// CHECK:       tile.convert {{.*}} i32, acc>
// CHECK:       tile.convert {{.*}} bf16, lhs>

// The words stay packed, and one map gives the operand.
// SCHED:       sched.load "load_q"{{.*}}64x64xi16, lhs>
// SCHED:       sched.map "w"{{.*}}64x64xbf16, lhs>

// PTX:         lop3.b32
// PTX:         sub.rn.bf16x2
// PTX:         mul.rn.bf16x2
