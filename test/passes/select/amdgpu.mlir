// AMD's atoms: MFMA, WMMA and loads straight to LDS.
// DEFINE: %{plan} = tile=32,32,32 warps=1,1 stages=2 schedule=none split_k=1 swap=false

// CDNA3 loads 4 bytes a lane to LDS. It cannot transpose a read, so B goes through registers.
// RUN: low-opt %S/Inputs/f16.mlir -p 'low-compile{target=gfx942 %{plan}}' -t amdgpu-asm \
// RUN:   | filecheck %s --check-prefix CDNA3
// CDNA3-DAG: buffer_load_dword {{.*}} lds
// CDNA3-DAG: ds_write_b64
// CDNA3: ds_read_b128
// CDNA3-COUNT-8: v_mfma_f32_16x16x16_f16
// CDNA3: buffer_store

// CDNA4 loads 16 bytes a lane to LDS, transposes B as it reads it, and has twice the K in an MFMA.
// RUN: low-opt %S/Inputs/f16.mlir -p 'low-compile{target=gfx950 %{plan}}' -t amdgpu-asm \
// RUN:   | filecheck %s --check-prefix CDNA4
// CDNA4: buffer_load_dwordx4 {{.*}} lds
// CDNA4-NOT: ds_write
// CDNA4: ds_read_b64_tr_b16
// CDNA4-COUNT-4: v_mfma_f32_16x16x32_f16

// RDNA3 copies through registers.
// RUN: low-opt %S/Inputs/f16.mlir -p 'low-compile{target=gfx1100 %{plan}}' -t amdgpu-asm \
// RUN:   | filecheck %s --check-prefix RDNA3
// RDNA3: _load_b128 v[
// RDNA3: ds_store_b128
// RDNA3: ds_load_b128
// RDNA3-COUNT-8: v_wmma_f32_16x16x16_f16

// RUN: low-opt %S/Inputs/f32.mlir -p 'low-compile{target=gfx942 tile=16,16,16 warps=1,1}' \
// RUN:   -t amdgpu-asm | filecheck %s --check-prefix FMA
// FMA-NOT: v_mfma
// FMA: v_fma_f32
// FMA-NOT: v_mfma
