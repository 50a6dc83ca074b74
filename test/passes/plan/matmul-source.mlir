// RUN: low-opt %s -p 'tile-plan{target=sm_90a precision=tf32}' | filecheck %s

// A `tile.matmul` with no plan is a source. wgmma needs the K of its rhs contiguous, so the planned
// copy multiplies the transposes.
func.func @product(%a: memref<512x64xf32>, %b: memref<64x512xf32>, %out: memref<512x512xf32>) {
  tile.matmul %a, %b, %out {axes = ["mk", "kn", "mn"]}
  return
}
// CHECK:      func.func @product({{.*}} attributes {tile.reference}
// CHECK-NEXT:   tile.matmul %a, %b, %out {axes = ["mk", "kn", "mn"]}
// CHECK:      func.func @product_kernel(
// CHECK-NEXT:   tile.matmul %b, %a, %out {axes = ["km", "nk", "nm"], target = "sm_90a", {{.*}}, precision = "tf32"
