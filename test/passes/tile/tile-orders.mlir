// Each tile order, by the index arithmetic that tells it from the others.
// DEFINE: %{plan} = target=sm_90a tile=64,64,64 warps=4,1 cluster=1,1,1 alternate=false swap=false
// DEFINE: %{lower} = -p tile-to-sched,canonicalize
!m = memref<?x?xf16>
func.func @matmul(%a: !m, %b: !m, %c: !m) {
  linalg.matmul ins(%a, %b : !m, !m) outs(%c : !m)
  return
}

// A block for each tile, so the only loop is along K.
// RUN: low-opt %s -p 'tile-plan{%{plan} schedule=none split_k=1}' %{lower} \
// RUN:   | filecheck %s --check-prefix NONE
// NONE: sched.kernel {{.*}} grid_axes = ["n", "m"], grid_per = [64, 64]
// NONE-NOT: scf.for %step
// NONE: scf.for {{.*}} to %tiles_k

// Blocks stride by the grid. Tiles run down in the largest power of two, up to 8, that divides
// the columns.
// RUN: low-opt %s -p 'tile-plan{%{plan} schedule=tile1d grid=7,1 split_k=1}' %{lower} \
// RUN:   | filecheck %s --check-prefix TILE1D
// TILE1D: %[[CAPPED:.*]] = arith.ori %{{.*}}, %c8 :
// TILE1D: %[[NEGATED:.*]] = arith.subi %c0, %[[CAPPED]] :
// TILE1D: arith.andi %[[CAPPED]], %[[NEGATED]] :
// TILE1D: scf.for %step
// TILE1D: arith.muli %step, %c7 :

// The grid moves as a rectangle, and a block that it carries past the edge skips the step.
// RUN: low-opt %s -p 'tile-plan{%{plan} schedule=tile2d grid=2,3 split_k=1}' %{lower} \
// RUN:   | filecheck %s --check-prefix TILE2D
// TILE2D: scf.for %step
// TILE2D: %[[TOP:.*]] = arith.muli %{{.*}}, %c3 :
// TILE2D: %[[M:.*]] = arith.addi %[[TOP]], %y :
// TILE2D: %[[LEFT:.*]] = arith.muli %{{.*}}, %c2 :
// TILE2D: %[[N:.*]] = arith.addi %[[LEFT]], %x :
// TILE2D: arith.cmpi slt, %[[M]], %tiles_m
// TILE2D: arith.cmpi slt, %[[N]], %tiles_n
// TILE2D: scf.if

// Bands of 16 rows, of which the last may be shorter.
// RUN: low-opt %s -p 'tile-plan{%{plan} schedule=deepseek grid=7,1 split_k=1}' %{lower} \
// RUN:   | filecheck %s --check-prefix DEEPSEEK
// DEEPSEEK: scf.for %step
// DEEPSEEK: %[[BELOW:.*]] = arith.subi %tiles_m,
// DEEPSEEK: arith.minsi %[[BELOW]], %c16 :

// Bands of `swizzle` rows, and every item has the whole of K.
// RUN: low-opt %s -p 'tile-plan{%{plan} schedule=grouped swizzle=5 grid=7,1 split_k=1}' %{lower} \
// RUN:   | filecheck %s --check-prefix GROUPED
// GROUPED: scf.for %step
// GROUPED: %[[BELOW:.*]] = arith.subi %tiles_m,
// GROUPED: arith.minsi %[[BELOW]], %c5 :
// GROUPED: scf.for {{.*}} to %tiles_k
// GROUPED-NOT: sched.share

// An item is a share of a tile's K or else all of it, and shares meet in the workspace.
// RUN: low-opt %s -p 'tile-plan{%{plan} schedule=stream_k grid=7,1}' %{lower} \
// RUN:   | filecheck %s --check-prefix STREAM-K
// STREAM-K: scf.for %step
// STREAM-K: %[[LENGTH:.*]] = arith.select %{{.*}}, %{{.*}}, %tiles_k :
// STREAM-K: scf.for {{.*}} to %[[LENGTH]] step
// STREAM-K-DAG: sched.share
// STREAM-K-DAG: sched.gather

// Piece p of three starts at K tile p x tiles_k / 3.
// RUN: low-opt %s -p 'tile-plan{%{plan} schedule=none split_k=3}' %{lower} \
// RUN:   | filecheck %s --check-prefix SPLIT-K
// SPLIT-K: %[[SCALED:.*]] = arith.muli %{{.*}}, %tiles_k :
// SPLIT-K: arith.divui %[[SCALED]], %c3 :
// SPLIT-K: sched.share
// SPLIT-K: sched.signal
// SPLIT-K: sched.gather

// Every role runs until the scheduler's claim fails.
// RUN: low-opt %s -p 'tile-plan{%{plan} schedule=dynamic}' %{lower} \
// RUN:   | filecheck %s --check-prefix DYNAMIC
// DYNAMIC: sched.role @loader
// DYNAMIC: scf.while
// DYNAMIC: sched.claimed
// DYNAMIC: sched.role @scheduler
// DYNAMIC: sched.claim "claim"
