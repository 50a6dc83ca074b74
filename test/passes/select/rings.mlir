// Each kind of ring: the planner's choice of it, and the mbarriers that it becomes.
// DEFINE: %{plan} = tile=64,64,64 warps=4,1 stages=2 split_k=1 swap=false
// DEFINE: %{options} =
// DEFINE: %{kind} =
// DEFINE: %{check} = low-opt %S/Inputs/f16.mlir -p 'low-compile{%{plan} %{options} until=sched}' -o %t \
// DEFINE:   && low-opt %t -p low-compile -t ptx -o %t.ptx \
// DEFINE:   && cat %t %t.ptx | filecheck %s --check-prefix %{kind}

// A slot is full after the loader's one arrival, and empty after one from each of four warps.
// REDEFINE: %{options} = target=sm_90a cluster=1,1,1 alternate=false schedule=none
// REDEFINE: %{kind} = BLOCK
// RUN: %{check}
// BLOCK: sched.ring @operands {buffers = ["a", "b"]}
// BLOCK-COUNT-2: mbarrier.init{{.*}}, 1;
// BLOCK-COUNT-2: mbarrier.init{{.*}}, 4;
// BLOCK: mbarrier.try_wait.parity
// BLOCK: mbarrier.arrive.expect_tx
// BLOCK: mbarrier.try_wait.parity
// BLOCK: mbarrier.arrive.shared::cta

// Two blocks multicast B, so a slot is empty only after the warps of both have released it.
// REDEFINE: %{options} = target=sm_90a cluster=2,1,1 alternate=false schedule=none
// REDEFINE: %{kind} = CLUSTER
// RUN: %{check}
// CLUSTER: sched.ring @operands {buffers = ["a", "b"], reach = "cluster"}
// CLUSTER: sched.drain @operands
// CLUSTER-COUNT-2: mbarrier.init{{.*}}, 8;
// CLUSTER: barrier.cluster.wait
// CLUSTER: cp.async.bulk.tensor{{.*}}.multicast::cluster
// CLUSTER: mapa.shared::cluster
// CLUSTER: mbarrier.arrive.shared::cluster

// Two warpgroups take turns, so only four of the eight warps release each slot.
// REDEFINE: %{options} = target=sm_90a cluster=1,1,1 alternate=true schedule=grouped grid=2,1
// REDEFINE: %{kind} = EXCLUSIVE
// RUN: %{check}
// EXCLUSIVE: sched.ring @operands {buffers = ["a", "b"], exclusive = true}
// EXCLUSIVE: sched.ring @turn {slots = 2, exclusive = true}
// EXCLUSIVE: sched.role {{.*}} teams = 2
// EXCLUSIVE-COUNT-2: mbarrier.init{{.*}}, 1;
// EXCLUSIVE-COUNT-6: mbarrier.init{{.*}}, 4;

// The first block claims a tile from a counter, and writes it into every block's slot. That slot
// has eleven readers: the scheduler, and each block's loader and four multiplying warps.
// REDEFINE: %{options} = target=sm_90a cluster=2,1,1 alternate=false schedule=dynamic
// REDEFINE: %{kind} = BROADCAST
// RUN: %{check}
// BROADCAST: sched.ring @claims {buffers = ["claim"], reach = "broadcast"}
// BROADCAST: sched.ring @throttle {slots = 2, reach = "first_block"}
// BROADCAST: sched.claim {{.*}} {atom = "counter"}
// BROADCAST-COUNT-2: mbarrier.init{{.*}}, 11;
// BROADCAST: atom.{{.*}}global.add.u32
// BROADCAST: st.shared::cluster
// BROADCAST: mbarrier.arrive.release.cluster.shared::cluster
// BROADCAST: mbarrier.try_wait.parity.acquire.cluster

// On sm_100a the hardware answers the claim, and multicasts the answer.
// REDEFINE: %{options} = target=sm_100a cluster=2,1,1 schedule=dynamic
// REDEFINE: %{kind} = CANCEL
// RUN: %{check}
// CANCEL: sched.claim {{.*}} {atom = "cancel"}
// CANCEL: clusterlaunchcontrol.try_cancel{{.*}}.multicast::cluster::all
// CANCEL: clusterlaunchcontrol.query_cancel.is_canceled
