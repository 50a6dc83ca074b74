// RUN: low-opt %s -t amdgpu-asm | filecheck %s
// Instructions print as they stand, structure prints nothing, and the descriptor follows the code.
amdgpu.target<gfx1100> @navi
low.kernel.def allocation(fixed) target<amdgpu.rdna3.core>(@navi) abi_layout({resource_offsets = [0]}) export("count") workgroup_size(32, 2, 1) @k() asm {
  %args = live_in<amdgpu.kernarg_segment_ptr> : reg<amdgpu.sgpr x2 at 0>
  %y = live_in<amdgpu.workgroup_id.y> : reg<amdgpu.sgpr at 15>
  %ids = live_in<amdgpu.workitem_id.packed.xy> : reg<amdgpu.vgpr at 0>
  %out = s_load_dwordx2_offset_only %args : reg<amdgpu.sgpr x2 at 2>
  low.br ^loop(%y: reg<amdgpu.sgpr at 15>)
^loop(%i: reg<amdgpu.sgpr at 15>):
  %next = s_add_u32_lit %i, 1000 : reg<amdgpu.sgpr at 15>
  %done = s_cmp_gt_u32_lit %next, 4096 : reg<amdgpu.scc at 0>
  low.cond_br %done, ^exit, ^again : reg<amdgpu.scc at 0>
^again:
  low.br ^loop(%next: reg<amdgpu.sgpr at 15>)
^exit:
  %few = v_cmp_lt_u32_src1_sgpr %ids, %next : reg<amdgpu.sgpr x2 at 4>
  %saved, %any = s_and_saveexec_b64 %few : reg<amdgpu.sgpr x2 at 4>, reg<amdgpu.scc at 0>
  %same = copy %ids : reg<amdgpu.vgpr at 0> -> reg<amdgpu.vgpr at 0>
  s_waitcnt {lgkmcnt = 0}
  global_store_b32_saddr %ids, %same, %out {glc = 1, offset = -8}
  return
}
// CHECK:      .amdgcn_target "amdgcn-amd-amdhsa--gfx1100"
// CHECK:      count:
// CHECK-NEXT:   s_load_b64 s[2:3], s[0:1], 0
// CHECK-NEXT: .L0_1:
// CHECK-NEXT:   s_add_u32 s15, s15, 0x3e8
// CHECK-NEXT:   s_cmp_gt_u32 s15, 0x1000
// CHECK-NEXT:   s_cbranch_scc0 .L0_1
// CHECK-NEXT: .L0_3:
// CHECK-NEXT:   v_cmp_lt_u32_e64 s4, v0, s15
// CHECK-NEXT:   s_and_saveexec_b32 s4, s4
// CHECK-NEXT:   s_waitcnt lgkmcnt(0)
// CHECK-NEXT:   global_store_b32 v0, v0, s[2:3] offset:-8 glc
// CHECK-NEXT:   s_endpgm
// CHECK:      .amdhsa_kernel count
// CHECK:        .amdhsa_user_sgpr_count 14
// CHECK:        .amdhsa_system_sgpr_workgroup_id_y 1
// CHECK:        .amdhsa_system_vgpr_workitem_id 1
// CHECK:        .amdhsa_next_free_sgpr 16
// CHECK:        .reqd_workgroup_size: [32, 2, 1]
// CHECK:        {.offset: 0, .size: 8, .value_kind: global_buffer, .address_space: global}
