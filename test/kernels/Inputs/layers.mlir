// One function for each kind of input. test_inputs.py puts the part above the first rule before each.
#mk = affine_map<(m, n, k) -> (m, k)>
#nk = affine_map<(m, n, k) -> (n, k)>
#mn = affine_map<(m, n, k) -> (m, n)>
#each = affine_map<(m, n) -> (m, n)>
#column = affine_map<(m, n) -> (n)>
!ma = memref<40x32xf16>
!mb = memref<32x24xf16>
!mc = memref<40x24xf16>
!ms = memref<40x24xf32>
!ta = tensor<40x32xf16>
!tb = tensor<32x24xf16>
!tc = tensor<40x24xf16>
!ts = tensor<40x24xf32>
// -----
func.func @tensor_from_a_fill(%a: !ta, %b: !tb) -> !ts {
  %first = arith.constant 2.5 : f32
  %empty = tensor.empty() : !ts
  %filled = linalg.fill ins(%first : f32) outs(%empty : !ts) -> !ts
  %c = linalg.matmul ins(%a, %b : !ta, !tb) outs(%filled : !ts) -> !ts
  return %c : !ts
}
// -----
func.func @tensor_from_an_argument(%a: !ta, %b: !tb, %start: !ts) -> !ts {
  %c = linalg.matmul ins(%a, %b : !ta, !tb) outs(%start : !ts) -> !ts
  return %c : !ts
}
// -----
func.func @scalar_arguments(%a: !ta, %b: !tb, %first: f32, %scale: tensor<f32>) -> !ts {
  %factor = tensor.extract %scale[] : tensor<f32>
  %start = arith.mulf %first, %factor : f32
  %empty = tensor.empty() : !ts
  %filled = linalg.fill ins(%start : f32) outs(%empty : !ts) -> !ts
  %c = linalg.matmul ins(%a, %b : !ta, !tb) outs(%filled : !ts) -> !ts
  return %c : !ts
}
// -----
func.func @every_size_at_launch(%a: tensor<?x?xbf16>, %b: tensor<?x?xbf16>) -> tensor<?x?xbf16> {
  %rows = arith.constant 0 : index
  %columns = arith.constant 1 : index
  %zero = arith.constant 0.0 : bf16
  %m = tensor.dim %a, %rows : tensor<?x?xbf16>
  %n = tensor.dim %b, %columns : tensor<?x?xbf16>
  %empty = tensor.empty(%m, %n) : tensor<?x?xbf16>
  %filled = linalg.fill ins(%zero : bf16) outs(%empty : tensor<?x?xbf16>) -> tensor<?x?xbf16>
  %c = linalg.matmul ins(%a, %b : tensor<?x?xbf16>, tensor<?x?xbf16>) outs(%filled : tensor<?x?xbf16>) -> tensor<?x?xbf16>
  return %c : tensor<?x?xbf16>
}
// -----
func.func @f32_temporary(%a: !ma, %b: !mb, %bias: memref<24xf32>, %c: !mc) {
  %sums = memref.alloc() {alignment = 64 : i64} : !ms
  linalg.broadcast ins(%bias : memref<24xf32>) outs(%sums : !ms) dimensions = [0]
  linalg.matmul ins(%a, %b : !ma, !mb) outs(%sums : !ms)
  linalg.copy ins(%sums : !ms) outs(%c : !mc)
  memref.dealloc %sums : !ms
  return
}
// -----
func.func @returned_memrefs(%a: !ma, %b: !mb, %start: !ms) -> (!ms, !ma) {
  %c = memref.alloc() : !ms
  memref.copy %start, %c : !ms to !ms
  linalg.matmul ins(%a, %b : !ma, !mb) outs(%c : !ms)
  return %c, %a : !ms, !ma
}
// -----
func.func @visible_intermediate(%a: !ma, %b: !mb, %before: !ms, %after: !ms) {
  linalg.matmul ins(%a, %b : !ma, !mb) outs(%before : !ms)
  linalg.map { math.tanh } ins(%before : !ms) outs(%after : !ms)
  return
}
// -----
func.func @transposes(%a: tensor<32x40xf16>, %w: tensor<24x32xf16>, %start: !ts) -> tensor<24x40xf32> {
  %e0 = tensor.empty() : !ta
  %e1 = tensor.empty() : !tb
  %e2 = tensor.empty() : tensor<24x40xf32>
  %lhs = linalg.transpose ins(%a : tensor<32x40xf16>) outs(%e0 : !ta) permutation = [1, 0]
  %rhs = linalg.transpose ins(%w : tensor<24x32xf16>) outs(%e1 : !tb) permutation = [1, 0]
  %c = linalg.matmul ins(%lhs, %rhs : !ta, !tb) outs(%start : !ts) -> !ts
  %turned = linalg.transpose ins(%c : !ts) outs(%e2 : tensor<24x40xf32>) permutation = [1, 0]
  return %turned : tensor<24x40xf32>
}
// -----
func.func @arith_on_tensors(%a: !ta, %b: !tb, %residual: !ts) -> !tc {
  %zeros = arith.constant dense<0.0> : !ts
  %lhs = arith.extf %a : !ta to tensor<40x32xf32>
  %rhs = arith.extf %b : !tb to tensor<32x24xf32>
  %c = linalg.matmul ins(%lhs, %rhs : tensor<40x32xf32>, tensor<32x24xf32>) outs(%zeros : !ts) -> !ts
  %mask = tensor.empty() : tensor<40x24xi1>
  %is_positive = linalg.map { arith.cmpf {predicate = 9 : i64} } ins(%c, %zeros : !ts, !ts) outs(%mask : tensor<40x24xi1>)
  %chosen = linalg.select ins(%is_positive, %c, %residual : tensor<40x24xi1>, !ts, !ts) outs(%zeros : !ts) -> !ts
  %narrow = arith.truncf %chosen : !ts to !tc
  return %narrow : !tc
}
// -----
func.func @weights_broadcast_over_a_batch(%x: tensor<3x40x32xf16>, %w: !tb, %bias: tensor<1x1x24xf32>) -> tensor<3x40x24xf32> {
  %zeros = arith.constant dense<0.0> : tensor<3x40x24xf32>
  %empty = tensor.empty() : tensor<3x32x24xf16>
  %spread = linalg.broadcast ins(%w : !tb) outs(%empty : tensor<3x32x24xf16>) dimensions = [0]
  %c = linalg.batch_matmul ins(%x, %spread : tensor<3x40x32xf16>, tensor<3x32x24xf16>) outs(%zeros : tensor<3x40x24xf32>) -> tensor<3x40x24xf32>
  %y = linalg.elementwise kind=#linalg.elementwise_kind<add>
      indexing_maps = [affine_map<(b, m, n) -> (b, m, n)>, affine_map<(b, m, n) -> (0, 0, n)>, affine_map<(b, m, n) -> (b, m, n)>]
      ins(%c, %bias : tensor<3x40x24xf32>, tensor<1x1x24xf32>) outs(%zeros : tensor<3x40x24xf32>) -> tensor<3x40x24xf32>
  return %y : tensor<3x40x24xf32>
}
// -----
func.func @two_batch_axes(%q: memref<?x24x3x32xbf16>, %k: memref<3x16x32xbf16>, %scores: memref<?x3x24x16xf32>) {
  linalg.contract indexing_maps = [affine_map<(b, h, m, n, k) -> (b, m, h, k)>, affine_map<(b, h, m, n, k) -> (h, n, k)>, affine_map<(b, h, m, n, k) -> (b, h, m, n)>]
      ins(%q, %k : memref<?x24x3x32xbf16>, memref<3x16x32xbf16>) outs(%scores : memref<?x3x24x16xf32>)
  return
}
// -----
func.func @f32_operands(%a: memref<21x13xf32>, %b: memref<13x9xf32>, %c: memref<21x9xf32>) {
  linalg.matmul ins(%a, %b : memref<21x13xf32>, memref<13x9xf32>) outs(%c : memref<21x9xf32>)
  linalg.square ins(%c : memref<21x9xf32>) outs(%c : memref<21x9xf32>)
  return
}
// -----
func.func @gram(%a: memref<?x32xf16>, %c: memref<?x?xf32>) {
  linalg.matmul indexing_maps = [#mk, #nk, #mn] ins(%a, %a : memref<?x32xf16>, memref<?x32xf16>) outs(%c : memref<?x?xf32>)
  return
}
// -----
func.func @square(%a: memref<40x40xf16>, %c: memref<40x40xf16>) {
  linalg.copy ins(%a : memref<40x40xf16>) outs(%c : memref<40x40xf16>)
  linalg.matmul ins(%a, %a : memref<40x40xf16>, memref<40x40xf16>) outs(%c : memref<40x40xf16>)
  return
}
// -----
!left = memref<40x24xf32, strided<[56, 1]>>
!right = memref<40x24xf32, strided<[56, 1], offset: 32>>
!first = memref<24x32xf16, strided<[32, 1]>>
!second = memref<32x24xf16, strided<[24, 1], offset: 768>>
func.func @subviews(%a: !ma, %w: memref<24x32xf16>, %stack: memref<2x32x24xf16>, %c: memref<40x56xf32>) {
  %left = memref.subview %c[0, 0] [40, 24] [1, 1] : memref<40x56xf32> to !left
  %right = memref.subview %c[0, 32] [40, 24] [1, 1] : memref<40x56xf32> to !right
  %turned = memref.transpose %w (i, j) -> (j, i) : memref<24x32xf16> to memref<32x24xf16, strided<[1, 32]>>
  %second = memref.subview %stack[1, 0, 0] [1, 32, 24] [1, 1, 1] : memref<2x32x24xf16> to !second
  %any = memref.cast %a : !ma to memref<?x?xf16>
  linalg.matmul ins(%any, %turned : memref<?x?xf16>, memref<32x24xf16, strided<[1, 32]>>) outs(%left : !left)
  linalg.matmul ins(%a, %second : !ma, !second) outs(%right : !right)
  return
}
// -----
func.func @slices(%x: tensor<2x20x32xf16>, %w: tensor<65x27xf16>, %start: !ts) -> !ts {
  %a = tensor.collapse_shape %x [[0, 1], [2]] : tensor<2x20x32xf16> into !ta
  %b = tensor.extract_slice %w[1, 2] [32, 24] [2, 1] : tensor<65x27xf16> to !tb
  %c = linalg.matmul ins(%a, %b : !ta, !tb) outs(%start : !ts) -> !ts
  return %c : !ts
}
// -----
func.func @gated(%x: !ta, %gate: !tb, %up: !tb, %down: tensor<24x32xf16>) -> (!ta, !tc) {
  %zeros = arith.constant dense<0.0> : !tc
  %g = linalg.matmul ins(%x, %gate : !ta, !tb) outs(%zeros : !tc) -> !tc
  %opened = linalg.tanh ins(%g : !tc) outs(%zeros : !tc) -> !tc
  %u = linalg.matmul ins(%x, %up : !ta, !tb) outs(%zeros : !tc) -> !tc
  %hidden = linalg.mul ins(%opened, %u : !tc, !tc) outs(%zeros : !tc) -> !tc
  %y = linalg.matmul ins(%hidden, %down : !tc, tensor<24x32xf16>) outs(%x : !ta) -> !ta
  return %y, %hidden : !ta, !tc
}
// -----
func.func @two_products_in_one_sum(%a: !ma, %b: !mb, %d: !ma, %e: !mb, %c: !ms) {
  linalg.matmul ins(%a, %b : !ma, !mb) outs(%c : !ms)
  linalg.matmul ins(%d, %e : !ma, !mb) outs(%c : !ms)
  return
}
