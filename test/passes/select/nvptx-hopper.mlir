// The atoms of sm_90a and sm_100a: TMA, wgmma and stmatrix.
// DEFINE: %{plan} = tile=64,64,64 warps=4,1 stages=2 cluster=1,1,1 schedule=none split_k=1 swap=false

// RUN: low-opt %S/Inputs/f16.mlir -p 'low-compile{target=sm_90a %{plan}}' -t ptx -o %t.ptx

// One TMA load for each operand, and the barrier expects both tiles: 2 x 64 x 64 x 2 bytes.
// RUN: filecheck %s --input-file %t.ptx --check-prefix TMA-LOAD
// TMA-LOAD-COUNT-2: cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [
// TMA-LOAD: mbarrier.arrive.expect_tx{{.*}}, 16384;

// Four wgmmas cover a K step. The first overwrites the accumulator, and only B is transposed.
// RUN: filecheck %s --input-file %t.ptx --check-prefix WGMMA
// WGMMA-NOT: ldmatrix
// WGMMA: wgmma.fence
// WGMMA: wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 {{.*}}, 0, 1, 1, 0, 1;
// WGMMA-COUNT-3: wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 {{.*}}, 1, 1, 1, 0, 1;
// WGMMA: wgmma.commit_group
// WGMMA: wgmma.wait_group.sync.aligned 1;
// WGMMA: wgmma.wait_group.sync.aligned 0;

// The result goes through shared memory, with a proxy fence before TMA reads it.
// RUN: filecheck %s --input-file %t.ptx --check-prefix TMA-STORE
// TMA-STORE: stmatrix.sync.aligned.m8n8.x4
// TMA-STORE: fence.proxy.async
// TMA-STORE: cp.async.bulk.tensor.2d.global.shared::cta.bulk_group
// TMA-STORE: cp.async.bulk.commit_group
// TMA-STORE: cp.async.bulk.wait_group.read 0;
// TMA-STORE-NOT: st.global

// Each fp8 operand keeps its own format, and one wgmma takes 32 of K.
// RUN: low-opt %S/Inputs/fp8.mlir -p 'low-compile{target=sm_90a %{plan}}' -t ptx \
// RUN:   | filecheck %s --check-prefix FP8
// FP8: wgmma.mma_async.sync.aligned.m64n64k32.f32.e4m3.e5m2

// Attention's Q x K reads both operands by descriptor; P x V takes P from four registers.
// RUN: low-opt %examples/attention.mlir -p 'low-compile{target=sm_90a}' -t ptx \
// RUN:   | filecheck %s --check-prefix REGISTER-A
// REGISTER-A: wgmma.mma_async{{.*\}, %\w+, %\w+,}}
// REGISTER-A: wgmma.mma_async{{.*\}, \{%\w+, %\w+, %\w+, %\w+\}, %\w+,}}

// sm_100a has TMA but no wgmma.
// RUN: low-opt %S/Inputs/f16.mlir -p 'low-compile{target=sm_100a %{plan}}' -t ptx \
// RUN:   | filecheck %s --check-prefix SM100
// SM100: cp.async.bulk.tensor.2d.shared::cluster.global
// SM100: ldmatrix
// SM100: mma.sync.aligned.m16n8k16

// A plan that streams asks the cache to drop its operands first. The next launch may start early.
// RUN: low-opt %S/Inputs/f16.mlir -p 'low-compile{target=sm_90a %{plan} streaming=true}' -t ptx | filecheck %s --check-prefix STREAMING
// STREAMING: createpolicy.fractional.L2::evict_first
// STREAMING: griddepcontrol.wait
// STREAMING-NEXT: launch_dependents
// STREAMING-COUNT-2: cp.async.bulk.tensor.2d.shared{{.*}}.L2::cache_hint
