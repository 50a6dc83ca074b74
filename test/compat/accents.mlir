// RUN: low-opt %s --print-debuginfo | low-opt --print-debuginfo | filecheck %s
// Letters beyond ASCII print escaped, and read back as text. Other bytes stay bytes.

func.func @f(%holds: i1) {
  cf.assert %holds, "größe ≠ 4" loc("josé.mlir":1:2)
  "test.op"() {word = "é", bytes = "\FF"} : () -> ()
  return
}
// CHECK:      cf.assert %holds, "gr\C3\B6\C3\9Fe \E2\89\A0 4" loc("jos\C3\A9.mlir":1:2)
// CHECK-NEXT: {word = "\C3\A9", bytes = "\FF"}
