// The atoms of sm_80: cp.async, ldmatrix and mma.sync.
// DEFINE: %{plan} = target=sm_80 tile=32,32,32 warps=1,1 schedule=none split_k=1 swap=false

// RUN: low-opt %S/Inputs/f16.mlir -p 'low-compile{%{plan} stages=3}' -t ptx -o %t.ptx

// A warp copies a tile of 2048 bytes as four times 16 bytes a lane, and later groups stay in flight.
// RUN: filecheck %s --input-file %t.ptx --check-prefix CP-ASYNC
// CP-ASYNC-NOT: ld.global
// CP-ASYNC-COUNT-4: cp.async.cg.shared.global{{.*}}, 16;
// CP-ASYNC: cp.async.commit_group
// CP-ASYNC: cp.async.wait_group {{[1-9]}};

// Only the N-major B needs the transposing ldmatrix.
// RUN: filecheck %s --input-file %t.ptx --check-prefix LDMATRIX
// LDMATRIX-DAG: ldmatrix.sync.aligned.m8n8.x4.shared.b16
// LDMATRIX-DAG: ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16

// A step of 32 x 32 x 32 is 2 x 4 x 2 instructions, and the result is stored from registers.
// RUN: filecheck %s --input-file %t.ptx --check-prefix MMA-SYNC
// MMA-SYNC-COUNT-16: mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32
// MMA-SYNC: st.global

// With one slot, the next tile waits in registers.
// RUN: low-opt %S/Inputs/f16.mlir -p 'low-compile{%{plan} structure=single_buffer}' -t ptx \
// RUN:   | filecheck %s --check-prefix REGISTERS
// REGISTERS-NOT: cp.async
// REGISTERS: ld.global.v4.b32
// REGISTERS: st.shared.v4.b32
// REGISTERS-NOT: cp.async

// RUN: low-opt %S/Inputs/f32.mlir -p 'low-compile{%{plan}}' -t ptx | filecheck %s --check-prefix FMA
// FMA-NOT: mma.sync
// FMA: fma.rn.f32
// FMA-NOT: mma.sync
