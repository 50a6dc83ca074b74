// Tensor memory on sm_100a, and the edits of its schedule that are refused.
// DEFINE: %{plan} = target=sm_100a tile=128,32,32 stages=2 split_k=1 swap=false schedule=grouped

// RUN: low-opt %S/Inputs/f16.mlir -p 'low-compile{%{plan} cluster=2,1,1 until=sched}' -o %t
// RUN: low-opt %t -p low-compile -t ptx | filecheck %s
// Each block of a pair loads half of the rhs, and signals the first. That multiplies for both.
// CHECK: tcgen05.alloc.cta_group::2{{.*}}, 64;
// CHECK: cp.async.bulk.tensor.2d.cta_group::2
// CHECK: tcgen05.mma.cta_group::2.kind::f16
// CHECK: tcgen05.commit.cta_group::2{{.*}}multicast::cluster
// CHECK: tcgen05.ld.sync.aligned.16x256b.x4
// CHECK: tcgen05.wait::ld
// CHECK: barrier.cluster.wait
// CHECK: tcgen05.dealloc.cta_group::2

// RUN: sed 's/slots = 2, memory/slots = 17, memory/' %t | not low-opt -p sched-verify 2>&1 \
// RUN:   | filecheck %s --check-prefix COLUMNS
// COLUMNS: the buffers need 544 columns of tensor memory, but sm_100a has 512

// RUN: sed 's/, reach = "broadcast"//' %t | not low-opt -p sched-verify 2>&1 \
// RUN:   | filecheck %s --check-prefix REACH
// REACH: mma multiplies for both blocks of a pair, so the ring of @acc needs reach = "broadcast"

// RUN: sed 's/, first_block = true//' %t | not low-opt -p sched-verify 2>&1 \
// RUN:   | filecheck %s --check-prefix FIRST
// FIRST: both blocks of a pair fill @operands, and only the first reads it

// RUN: sed 's/, memory = "tensor"//' %t | not low-opt -p sched-to-low 2>&1 \
// RUN:   | filecheck %s --check-prefix SHARED
// SHARED: sched.mma_into by tcgen05 needs a buffer in tensor memory
