// RUN: low-opt %s | low-opt | filecheck %s
// RUN: not low-opt %s -p low-compile 2>&1 | filecheck %s --check-prefix REFUSED
// The loops that tiling leaves are read, and refused by name.

!t = tensor<8x8xf32>
!rows = tensor<2x8xf32>
func.func @tiled(%t: !t) -> !t {
  %n = arith.constant 8 : index
  %r = scf.forall (%i) = (0) to (%n) step (2) shared_outs(%o = %t) -> (!t) {
    %x = tensor.extract_slice %o[%i, 0] [2, 8] [1, 1] : !t to !rows
    %y = linalg.exp ins(%x : !rows) outs(%x : !rows) -> !rows
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %y into %o[%i, 0] [2, 8] [1, 1] : !rows into !t
    }
  } {mapping = [#gpu.block<x>]}
  return %r : !t
}
// CHECK:      "scf.forall"(%n, %t) <{staticLowerBound = array<i64: 0>, {{.*}} staticStep = array<i64: 2>, mapping = [#gpu.block<x>]
// CHECK:      "scf.forall.in_parallel"
// CHECK-NEXT: tensor.parallel_insert_slice %y into %o[%i, 0] [2, 8] [1, 1]
// REFUSED: error: this scf.forall is not supported

func.func @implied_ends(%n: index, %x: f32) {
  scf.forall (%i, %j) in (%n, 4) {}
  scf.parallel (%i) = (%n) to (%n) step (%n) {}
  %sum = scf.parallel (%i) = (%n) to (%n) step (%n) init (%x) -> f32 {
    scf.reduce(%x : f32) {
    ^sum(%a: f32, %b: f32):
      scf.reduce.return %a : f32
    }
  }
  return
}
// CHECK:      "scf.forall"(%n) <{staticLowerBound = array<i64: 0, 0>, {{.*}} staticStep = array<i64: 1, 1>
// CHECK:      "scf.forall.in_parallel"
// CHECK:      "scf.parallel"(%n, %n, %n)
// CHECK:      scf.reduce
// CHECK:      %sum = "scf.parallel"(%n, %n, %n, %x)
