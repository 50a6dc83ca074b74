// RUN: low-opt %s | low-opt | filecheck %s
// An op of `index` is read as its twin in `arith`. Those of `affine` keep their names.

func.func @indices(%i: index, %j: index) {
  %four = index.constant -4
  %yes = index.bool.constant true
  %sum = index.add %i, %j {note}
  %less = index.cmp ult(%i, %j)
  %more = "index.cmp"(%i, %j) <{pred = #index<cmp_predicate sgt>}> : (index, index) -> i1
  %word = index.castu %i : index to i32
  %most = affine.max affine_map<(d)[s] -> (d, s)>(%i)[%j]
  %flat = affine.linearize_index disjoint [%i, %j] by (4, %j) : index
  %row, %column = affine.delinearize_index %i into (8) : index, index
  return
}
// CHECK:      %four = arith.constant -4 : index
// CHECK-NEXT: %yes = arith.constant true
// CHECK-NEXT: %sum = arith.addi %i, %j {note} : index
// CHECK-NEXT: %less = arith.cmpi ult, %i, %j : index
// CHECK-NEXT: %more = arith.cmpi sgt, %i, %j : index
// CHECK-NEXT: %word = "arith.index_castui"(%i) : (index) -> i32
// CHECK-NEXT: %most = "affine.max"(%i, %j)
// CHECK-NEXT: %flat = "affine.linearize_index"(%i, %j, %j) <{static_basis = array<i64: 4, -9223372036854775808>, disjoint
// CHECK-NEXT: %row, %column = "affine.delinearize_index"(%i) <{static_basis = array<i64: 8>}>
