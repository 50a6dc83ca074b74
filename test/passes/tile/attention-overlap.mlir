// RUN: low-opt %s -p 'low-compile{target=sm_90a until=sched}' | filecheck %s
// RUN: low-opt %s -p 'low-compile{target=sm_90a until=tile}' | low-opt -p 'low-compile{until=sched}' | low-opt | filecheck %s
// The softmax of one tile of keys runs while the tile before it multiplies its values.
func.func @attention(%q: memref<1x1x128x128xbf16>, %k: memref<1x1x?x128xbf16>,
                     %v: memref<1x1x?x128xbf16>, %out: memref<1x1x128x128xbf16>) {
  tile.attention %q, %k, %v, %out {causal = true}
  return
}
// CHECK:     sched.role @multiplier
// CHECK:     scf.for %j
// CHECK:     sched.mma "qk"{{.*}}sched.stage = 0
// CHECK-NOT: sched.wait
// CHECK:     sched.mma "pv"{{.*}}sched.stage = 1
// CHECK:     sched.wait mma 1
// CHECK-NOT: sched.wait
// CHECK:     sched.map "exp"
// CHECK:     sched.wait mma 0
// CHECK:     sched.convert "convert"
