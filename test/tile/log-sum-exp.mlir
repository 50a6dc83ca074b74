// RUN: low-opt %s | low-opt --print-op-generic | low-opt | filecheck %s

// out[i] = log(sum over j of exp(x[i] . w[j])). The scores are reduced online, and never stored.
func.func @log_sum_exp(%x: memref<200x96xbf16>, %w: memref<300x96xbf16>, %out: memref<200xf32>) {
  %c0 = arith.constant 0 : index
  %rows = tile.dim %x {axis = 0} : index
  %features = tile.dim %x {axis = 1} : index
  %classes = tile.dim %w {axis = 0} : index
  tile.grid %m: !tile.span<m> to %rows {
    %lowest = tile.full {value = -1.0e30} : !tile.tile<m x 1 x f32>
    %nothing = tile.full {value = 0.0} : !tile.tile<m x 1 x f32>
    %top, %sum = tile.for %n: !tile.span<n> = %c0 to %classes carry(%peak = %lowest, %total = %nothing) {
      %zero = tile.full {value = 0.0} : !tile.tile<m x n x f32>
      %scores = tile.for %k: !tile.span<k> = %c0 to %features carry(%acc = %zero) {
        %a = tile.load %x[%m, %k] : !tile.tile<m x k x bf16>
        %b = tile.load %w[%n, %k] : !tile.tile<n x k x bf16>
        %bt = tile.transpose %b : !tile.tile<k x n x bf16>
        %more = tile.dot %a, %bt, %acc : !tile.tile<m x n x f32>
        tile.yield %more : !tile.tile<m x n x f32>
      }
      %best = tile.reduce %scores {kind = "max", axis = 1} : !tile.tile<m x 1 x f32>
      %new_peak = tile.map %peak, %best : !tile.tile<m x 1 x f32> {
      ^bb0(%p: f32, %q: f32):
        %r = arith.maximumf %p, %q : f32
        tile.yield %r : f32
      }
      %weights = tile.map %scores, %new_peak : !tile.tile<m x n x f32> {
      ^bb0(%s: f32, %p: f32):
        %d = arith.subf %s, %p : f32
        %e = math.exp %d : f32
        tile.yield %e : f32
      }
      %added = tile.reduce %weights {kind = "add", axis = 1} : !tile.tile<m x 1 x f32>
      %new_total = tile.map %total, %peak, %new_peak, %added : !tile.tile<m x 1 x f32> {
      ^bb0(%t: f32, %old: f32, %new: f32, %a: f32):
        %d = arith.subf %old, %new : f32
        %decay = math.exp %d : f32
        %r = math.fma %t, %decay, %a : f32
        tile.yield %r : f32
      }
      tile.yield %new_peak, %new_total : !tile.tile<m x 1 x f32>, !tile.tile<m x 1 x f32>
    }
    %column = tile.map %top, %sum : !tile.tile<m x 1 x f32> {
    ^bb0(%p: f32, %t: f32):
      %l = math.log %t : f32
      %r = arith.addf %p, %l : f32
      tile.yield %r : f32
    }
    %row = tile.transpose %column : !tile.tile<1 x m x f32>
    tile.store %row, %out[%m]
  }
  return
}
// CHECK: tile.grid %m: !tile.span<m> to %rows {
// CHECK: %scores = tile.for %k: !tile.span<k> = %c0 to %features carry(%acc = %zero) {
// CHECK: %a = tile.load %x[%m, %k] : !tile.tile<m x k x bf16>
