// RUN: low-opt %s -p 'low-compile{target=sm_90a swap=true balance=true tile=64,48,64 cluster=1,1,1 split_k=1 stages=2 until=logical}' | filecheck %s --check-prefix=SCHED
// RUN: low-opt %s -p 'low-compile{target=sm_90a swap=true balance=true tile=64,48,64 cluster=1,1,1 split_k=1 stages=2}' -t ptx | filecheck %s
// RUN: low-opt %s -p 'low-compile{target=sm_90a swap=true balance=true tile=24,16,64 cluster=1,1,1 split_k=1 stages=2}' -t ptx | filecheck %s --check-prefix=SHORT
// RUN: low-opt %s -p 'low-compile{target=sm_90a swap=true balance=true tile=128,192,64 cluster=1,1,1 split_k=1 until=logical}' | filecheck %s --check-prefix=LARGE
// A balanced span's width limits its copies and its multiplies.

func.func @f(%a: memref<?x64xf16>, %b: memref<64x64xf16>, %out: memref<?x64xf16>) {
  tile.matmul %a, %b, %out {axes = ["mk", "nk", "mn"]}
  return
}
// SCHED: sched.copy_lines "copy_{{.*}}"(%width, %a[
// SCHED: sched.zero_columns(%[[WIDTH:width[_0-9]*]], %c8, %c8) : !sched.fragment<64x48xf32, acc>
// SCHED: sched.copy_out_lines "copy_out0"(%[[WIDTH]], %out[
// A narrow span skips the second half of the pieces.
// SCHED: scf.if
// SCHED: sched.copy_out_lines "copy_out2"

// The lines that are not loaded are counted as landed.
// CHECK:     mbarrier.complete_tx
// Each width has its own multiplies, on the first of the same registers, which start as zeros.
// CHECK:     wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%[[FIRST:r[0-9]+]], {{.*}}, 1, 1, 1, 0, 0;
// CHECK:     wgmma.mma_async.sync.aligned.m64n32k16.f32.f16.f16 {%[[FIRST]],
// CHECK:     wgmma.mma_async.sync.aligned.m64n48k16.f32.f16.f16 {%[[FIRST]],
// The epilogue is there once.
// CHECK:     stmatrix
// CHECK-NOT: wgmma.mma_async

// A short tile loads 24 of its slot's 64 lines, in one box.
// SHORT:      cp.async.bulk.tensor.2d.shared
// SHORT-NOT:  cp.async.bulk.tensor
// SHORT:      mbarrier.complete_tx
// SHORT-NEXT: The 5120 bytes at [%r{{[0-9]+}}+3072] may hold anything.
// SHORT:      wgmma.mma_async.sync.aligned.m64n8k16

// A large tile has no span under half its width.
// LARGE: sched.zero_columns(%{{.*}}, %c96, %c8) : !sched.fragment<64x192xf32, acc>
