// RUN: low-opt %s -p 'tile-plan{target=sm_90a shared_bytes=90000}' | filecheck %s --check-prefix=KEPT
// RUN: low-opt %s -p 'tile-plan{target=sm_90a shared_bytes=232448}' | filecheck %s --check-prefix=PLAIN
// RUN: low-opt %s -p 'tile-plan{target=sm_80 shared_bytes=90000}' | filecheck %s --check-prefix=PLAIN

// A plan states a limit only if it is below the target's, and some buffers take spare room.
!m = memref<256x256xf16>
func.func @product(%a: !m, %b: !m, %c: !m) {
  linalg.matmul ins(%a, %b : !m, !m) outs(%c : !m)
  return
}
// KEPT:      tile.matmul {{.*}} shared_bytes = 90000
// PLAIN:     tile.matmul
// PLAIN-NOT: shared_bytes
