builtin.module {
  func.func @matmul(%a: memref<40x160xf16>, %b: memref<40x160xf16>, %c: memref<40x40xf16>) attributes {tile.reference} {
    %first = arith.constant 0.000000e+00 : f16
    linalg.fill ins(%first : f16) outs(%c : memref<40x40xf16>)
    linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d2)>, affine_map<(d0, d1, d2) -> (d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1)>], iterator_types = ["parallel", "parallel", "reduction"]} ins(%a, %b : memref<40x160xf16>, memref<40x160xf16>) outs(%c : memref<40x40xf16>) {
    ^bb0(%0: f16, %1: f16, %2: f16):
      %3 = arith.mulf %0, %1 : f16
      %4 = arith.addf %2, %3 : f16
      linalg.yield %4 : f16
    }
    func.return
  }
  low.kernel.def allocation(fixed) schedule(locked) target<amdgpu.cdna4.core> abi_layout({arguments = {a0 = {alignment = 16, axes = "mk", dtype = "f16", multiple = 8, name = "a", shape = [40, 160], strides = [160, 1]}, a1 = {alignment = 16, axes = "nk", dtype = "f16", multiple = 8, name = "b", shape = [40, 160], strides = [160, 1]}, a2 = {alignment = 16, axes = "mn", dtype = "f16", multiple = 4, name = "c", shape = [40, 40], strides = [40, 1], written = true}}, constant_count = 0, direct_arg_count = 0, grid = {d0 = {axis = "n", blocks = 1, per = 32}, d1 = {axis = "m", blocks = 1, per = 32}}, parameter_count = 3, parameters = {p0 = {kind = "pointer"}, p1 = {argument = 1, kind = "pointer"}, p2 = {argument = 2, kind = "pointer"}}, resource_count = 3, resource_offsets = [0, 8, 16], resource_parameter_indices = [0, 1, 2], source = "matmul", uses_kernarg_segment_ptr = true, version = 1}) export("matmul") workgroup_size(64, 1, 1) @matmul_kernel() attributes {amdgpu.memory_ordered} asm {
    %thread = live_in<amdgpu.workitem_id.x> : reg<amdgpu.vgpr at 0>
    %x = live_in<amdgpu.workgroup_id.x> : reg<amdgpu.sgpr at 2>
    %y = live_in<amdgpu.workgroup_id.y> : reg<amdgpu.sgpr at 3>
    %kernarg = live_in<amdgpu.kernarg_segment_ptr> : reg<amdgpu.sgpr x2 at 0>
    %a = s_load_dwordx2_offset_only %kernarg : reg<amdgpu.sgpr x2 at 4>
    %b = s_load_dwordx2_offset_only %kernarg {offset = 8} : reg<amdgpu.sgpr x2 at 6>
    %c = s_load_dwordx2_offset_only %kernarg {offset = 16} : reg<amdgpu.sgpr x2 at 16>
    %a_1 = storage {byte_alignment = 256, byte_length = 4096} : low.storage<workgroup>
    %b_1 = storage {byte_alignment = 256, byte_length = 4096} : low.storage<workgroup>
    %0 = v_lshlrev_b32_lit %thread, 4 : reg<amdgpu.vgpr at 1>
    %1 = s_lshl_b32_lit %y, 1 : reg<amdgpu.sgpr at 0>
    %2 = v_lshrrev_b32_lit %0, 4 : reg<amdgpu.vgpr at 2>
    %3 = s_add_u32 %x, %1 : reg<amdgpu.sgpr at 0>
    %4 = v_and_b32_lit %2, 32 : reg<amdgpu.vgpr at 2>
    %5 = s_lshr_b32_lit %3, 1 : reg<amdgpu.sgpr at 1>
    %6 = v_xor_b32 %4, %0 : reg<amdgpu.vgpr at 1>
    %7 = s_lshl_b32_lit %5, 1 : reg<amdgpu.sgpr at 1>
    %8 = v_and_b32_lit %6, 63 : reg<amdgpu.vgpr at 2>
    %9 = v_lshrrev_b32_lit %6, 6 : reg<amdgpu.vgpr at 1>
    %10 = v_lshrrev_b32_lit %8, 1 : reg<amdgpu.vgpr at 2>
    %11 = s_and_b32_lit %3, 1 : reg<amdgpu.sgpr at 2>
    %12 = s_sub_u32 %3, %7 : reg<amdgpu.sgpr at 0>
    %13 = s_add_u32 %7, %11 : reg<amdgpu.sgpr at 2>
    %14 = s_mov_b32 320 : reg<amdgpu.sgpr at 1>
    %15 = s_lshr_b32_lit %13, 1 : reg<amdgpu.sgpr at 3>
    %16 = s_lshr_b32_lit %12, 1 : reg<amdgpu.sgpr at 0>
    %17 = v_mul_lo_u32_src0_sgpr %14, %9 : reg<amdgpu.vgpr at 3>
    %18 = v_lshlrev_b32_lit %10, 1 : reg<amdgpu.vgpr at 2>
    %19 = s_add_u32 %16, %15 : reg<amdgpu.sgpr at 0>
    %col = s_lshl_b32_lit %19, 5 : reg<amdgpu.sgpr at 18>
    %20 = s_mov_b32 40 : reg<amdgpu.sgpr at 19>
    %21 = s_sub_u32 %20, %col : reg<amdgpu.sgpr at 20>
    %22 = v_cmp_lt_i32_src1_sgpr %9, %21 : reg<amdgpu.sgpr x2 at 0>
    %23 = v_add_u32 %18, %17 : reg<amdgpu.vgpr at 2>
    %24 = v_mov_b32 2147483648 : reg<amdgpu.vgpr at 32>
    %25 = s_lshl_b32_lit %15, 1 : reg<amdgpu.sgpr at 3>
    %26 = s_sub_u32 %13, %25 : reg<amdgpu.sgpr at 2>
    %27 = v_cndmask_b32 %24, %23, %22 : reg<amdgpu.vgpr at 33>
    %28 = s_mul_i32_lit %col, 320 : reg<amdgpu.sgpr at 0>
    %row = s_lshl_b32_lit %26, 5 : reg<amdgpu.sgpr at 21>
    %29 = s_mov_b32 0 : reg<amdgpu.sgpr at 22>
    %30 = slice %b[0] : reg<amdgpu.sgpr x2> -> reg<amdgpu.sgpr at 6>
    s_waitcnt {lgkmcnt = 0}
    %31, %32 = s_add_u32_carry %30, %28 : reg<amdgpu.sgpr at 0>, reg<amdgpu.scc at 0>
    %33 = slice %b[1] : reg<amdgpu.sgpr x2> -> reg<amdgpu.sgpr at 7>
    %34 = s_addc_u32_carry %33, %29, %32 : reg<amdgpu.sgpr at 1>
    %35 = s_mov_b32 2147483647 : reg<amdgpu.sgpr at 10>
    %36 = s_mov_b32 159744 : reg<amdgpu.sgpr at 11>
    %37 = s_add_u32_m0_lit %29, 4096 : reg<amdgpu.m0 at 0>
    %38 = s_mov_b32_copy %35 : reg<amdgpu.sgpr at 2>
    %39 = s_mov_b32_copy %36 : reg<amdgpu.sgpr at 3>
    %40 = concat(%31, %34, %38, %39) : (reg<amdgpu.sgpr>, reg<amdgpu.sgpr>, reg<amdgpu.sgpr>, reg<amdgpu.sgpr>) -> reg<amdgpu.sgpr x4 at 0>
    buffer_load_lds_dwordx4_vaddr_offset %40, %27, %37
    %41 = s_add_u32_lit %21, -16 : reg<amdgpu.sgpr at 23>
    %42 = v_cmp_lt_i32_src1_sgpr %9, %41 : reg<amdgpu.sgpr x2 at 6>
    %43 = s_mov_b32 5120 : reg<amdgpu.sgpr at 24>
    s_nop 0
    %44 = v_cndmask_b32 %24, %23, %42 : reg<amdgpu.vgpr at 34>
    %45 = s_add_u32_m0_lit %29, 5120 : reg<amdgpu.m0 at 0>
    s_nop 0
    buffer_load_lds_dwordx4 %40, %44, %43, %45
    %46 = s_sub_u32 %20, %row : reg<amdgpu.sgpr at 25>
    %47 = v_cmp_lt_i32_src1_sgpr %9, %46 : reg<amdgpu.sgpr x2 at 2>
    %48 = s_mul_i32_lit %row, 320 : reg<amdgpu.sgpr at 6>
    s_nop 0
    %49 = v_cndmask_b32 %24, %23, %47 : reg<amdgpu.vgpr at 35>
    %50 = slice %a[0] : reg<amdgpu.sgpr x2> -> reg<amdgpu.sgpr at 4>
    %51, %52 = s_add_u32_carry %50, %48 : reg<amdgpu.sgpr at 4>, reg<amdgpu.scc at 0>
    %53 = slice %a[1] : reg<amdgpu.sgpr x2> -> reg<amdgpu.sgpr at 5>
    %54 = s_addc_u32_carry %53, %29, %52 : reg<amdgpu.sgpr at 5>
    %55 = s_mov_b32 2147483647 : reg<amdgpu.sgpr at 14>
    %56 = s_mov_b32 159744 : reg<amdgpu.sgpr at 15>
    %57 = s_add_u32_m0_lit %29, 0 : reg<amdgpu.m0 at 0>
    %58 = s_mov_b32_copy %55 : reg<amdgpu.sgpr at 6>
    %59 = s_mov_b32_copy %56 : reg<amdgpu.sgpr at 7>
    %60 = concat(%51, %54, %58, %59) : (reg<amdgpu.sgpr>, reg<amdgpu.sgpr>, reg<amdgpu.sgpr>, reg<amdgpu.sgpr>) -> reg<amdgpu.sgpr x4 at 4>
    buffer_load_lds_dwordx4_vaddr_offset %60, %49, %57
    %61 = s_add_u32_lit %46, -16 : reg<amdgpu.sgpr at 2>
    %62 = v_cmp_lt_i32_src1_sgpr %9, %61 : reg<amdgpu.sgpr x2 at 2>
    %63 = s_add_u32_m0_lit %29, 1024 : reg<amdgpu.m0 at 0>
    s_nop 0
    %64 = v_cndmask_b32 %24, %23, %62 : reg<amdgpu.vgpr at 36>
    %65 = s_mov_b32 32 : reg<amdgpu.sgpr at 2>
    buffer_load_lds_dwordx4 %60, %64, %43, %63
    %66 = s_lshl_b32_lit %65, 1 : reg<amdgpu.sgpr at 2>
    %67, %68 = s_add_u32_carry %31, %66 : reg<amdgpu.sgpr at 8>, reg<amdgpu.scc at 0>
    %69 = s_addc_u32_carry %34, %29, %68 : reg<amdgpu.sgpr at 9>
    %70 = s_add_u32_m0_lit %29, 6144 : reg<amdgpu.m0 at 0>
    %71 = concat(%67, %69, %35, %36) : (reg<amdgpu.sgpr>, reg<amdgpu.sgpr>, reg<amdgpu.sgpr>, reg<amdgpu.sgpr>) -> reg<amdgpu.sgpr x4 at 8>
    s_nop 0
    buffer_load_lds_dwordx4_vaddr_offset %71, %27, %70
    %72 = s_add_u32_m0_lit %29, 7168 : reg<amdgpu.m0 at 0>
    %73, %74 = s_add_u32_carry %51, %66 : reg<amdgpu.sgpr at 12>, reg<amdgpu.scc at 0>
    %75 = s_addc_u32_carry %54, %29, %74 : reg<amdgpu.sgpr at 13>
    buffer_load_lds_dwordx4 %71, %44, %43, %72
    %76 = s_add_u32_m0_lit %29, 2048 : reg<amdgpu.m0 at 0>
    %77 = concat(%73, %75, %55, %56) : (reg<amdgpu.sgpr>, reg<amdgpu.sgpr>, reg<amdgpu.sgpr>, reg<amdgpu.sgpr>) -> reg<amdgpu.sgpr x4 at 12>
    s_nop 0
    buffer_load_lds_dwordx4_vaddr_offset %77, %49, %76
    %78 = s_add_u32_m0_lit %29, 3072 : reg<amdgpu.m0 at 0>
    s_nop 0
    buffer_load_lds_dwordx4 %77, %64, %43, %78
    s_waitcnt {vmcnt = 4}
    low.schedule.fence
    %79 = v_and_b32_lit %thread, 15 : reg<amdgpu.vgpr at 37>
    %80 = v_lshrrev_b32_lit %thread, 4 : reg<amdgpu.vgpr at 38>
    %81 = v_lshlrev_b32_lit %79, 6 : reg<amdgpu.vgpr at 0>
    %82 = v_lshlrev_b32_lit %80, 3 : reg<amdgpu.vgpr at 1>
    %83 = v_lshrrev_b32_lit %81, 4 : reg<amdgpu.vgpr at 2>
    %84 = v_lshlrev_b32_lit %82, 1 : reg<amdgpu.vgpr at 1>
    %85 = v_and_b32_lit %83, 32 : reg<amdgpu.vgpr at 2>
    %86 = v_add_u32 %84, %81 : reg<amdgpu.vgpr at 1>
    %87 = v_mov_b32 0 : reg<amdgpu.vgpr at 0>
    %88 = v_xor_b32 %85, %86 : reg<amdgpu.vgpr at 39>
    %89 = s_mov_b32 2 : reg<amdgpu.sgpr at 2>
    %b_2 = ds_read_b128 %88 {offset = 4096} : reg<amdgpu.vgpr x4 at 4>
    %b_3 = ds_read_b128 %88 {offset = 5120} : reg<amdgpu.vgpr x4 at 8>
    %a_2 = ds_read_b128 %88 : reg<amdgpu.vgpr x4 at 12>
    %a_3 = ds_read_b128 %88 {offset = 1024} : reg<amdgpu.vgpr x4 at 16>
    %90 = s_mov_b32 5 : reg<amdgpu.sgpr at 3>
    %91 = s_mov_b32 1 : reg<amdgpu.sgpr at 6>
    %92 = v_mov_b32_copy %87 : reg<amdgpu.vgpr at 1>
    %93 = v_mov_b32_copy %87 : reg<amdgpu.vgpr at 2>
    %94 = v_mov_b32_copy %87 : reg<amdgpu.vgpr at 3>
    %95 = concat(%87, %92, %93, %94) : (reg<amdgpu.vgpr>, reg<amdgpu.vgpr>, reg<amdgpu.vgpr>, reg<amdgpu.vgpr>) -> reg<amdgpu.vgpr x4 at 0>
    %96 = v_mov_b32_copy %87 : reg<amdgpu.vgpr at 20>
    %97 = v_mov_b32_copy %87 : reg<amdgpu.vgpr at 21>
    %98 = v_mov_b32_copy %87 : reg<amdgpu.vgpr at 22>
    %99 = v_mov_b32_copy %87 : reg<amdgpu.vgpr at 23>
    %100 = concat(%96, %97, %98, %99) : (reg<amdgpu.vgpr>, reg<amdgpu.vgpr>, reg<amdgpu.vgpr>, reg<amdgpu.vgpr>) -> reg<amdgpu.vgpr x4 at 20>
    %101 = v_mov_b32_copy %87 : reg<amdgpu.vgpr at 24>
    %102 = v_mov_b32_copy %87 : reg<amdgpu.vgpr at 25>
    %103 = v_mov_b32_copy %87 : reg<amdgpu.vgpr at 26>
    %104 = v_mov_b32_copy %87 : reg<amdgpu.vgpr at 27>
    %105 = concat(%101, %102, %103, %104) : (reg<amdgpu.vgpr>, reg<amdgpu.vgpr>, reg<amdgpu.vgpr>, reg<amdgpu.vgpr>) -> reg<amdgpu.vgpr x4 at 24>
    %106 = v_mov_b32_copy %87 : reg<amdgpu.vgpr at 28>
    %107 = v_mov_b32_copy %87 : reg<amdgpu.vgpr at 29>
    %108 = v_mov_b32_copy %87 : reg<amdgpu.vgpr at 30>
    %109 = v_mov_b32_copy %87 : reg<amdgpu.vgpr at 31>
    %110 = concat(%106, %107, %108, %109) : (reg<amdgpu.vgpr>, reg<amdgpu.vgpr>, reg<amdgpu.vgpr>, reg<amdgpu.vgpr>) -> reg<amdgpu.vgpr x4 at 28>
    %111 = s_mov_b32_copy %29 : reg<amdgpu.sgpr at 7>
    low.br ^for(%89: reg<amdgpu.sgpr>, %111: reg<amdgpu.sgpr>, %95: reg<amdgpu.vgpr x4>, %100: reg<amdgpu.vgpr x4>, %105: reg<amdgpu.vgpr x4>, %110: reg<amdgpu.vgpr x4>, %a_2: reg<amdgpu.vgpr x4>, %a_3: reg<amdgpu.vgpr x4>, %b_2: reg<amdgpu.vgpr x4>, %b_3: reg<amdgpu.vgpr x4>)
  ^for(%k: reg<amdgpu.sgpr at 2>, %112: reg<amdgpu.sgpr at 7>, %acc: reg<amdgpu.vgpr x4 at 0>, %acc_1: reg<amdgpu.vgpr x4 at 20>, %acc_2: reg<amdgpu.vgpr x4 at 24>, %acc_3: reg<amdgpu.vgpr x4 at 28>, %a_4: reg<amdgpu.vgpr x4 at 12>, %a_5: reg<amdgpu.vgpr x4 at 16>, %b_4: reg<amdgpu.vgpr x4 at 4>, %b_5: reg<amdgpu.vgpr x4 at 8>):
    %more = s_cmp_lt_i32 %k, %90 : reg<amdgpu.scc at 0>
    low.cond_br %more, ^body, ^endfor : reg<amdgpu.scc>
  ^body:
    %113 = s_lshl_b32_lit %k, 5 : reg<amdgpu.sgpr at 8>
    s_waitcnt {lgkmcnt = 0, vmcnt = 0}
    low.schedule.fence
    %114 = s_lshl_b32_lit %113, 1 : reg<amdgpu.sgpr at 12>
    %115 = s_lshl_b32_lit %112, 11 : reg<amdgpu.sgpr at 26>
    %116, %117 = s_add_u32_carry %31, %114 : reg<amdgpu.sgpr at 8>, reg<amdgpu.scc at 0>
    %118 = s_addc_u32_carry %34, %29, %117 : reg<amdgpu.sgpr at 9>
    %119 = s_add_u32_m0_lit %115, 4096 : reg<amdgpu.m0 at 0>
    %120 = concat(%116, %118, %35, %36) : (reg<amdgpu.sgpr>, reg<amdgpu.sgpr>, reg<amdgpu.sgpr>, reg<amdgpu.sgpr>) -> reg<amdgpu.sgpr x4 at 8>
    s_nop 0
    buffer_load_lds_dwordx4_vaddr_offset %120, %27, %119
    %121 = s_add_u32_m0_lit %115, 5120 : reg<amdgpu.m0 at 0>
    %122, %123 = s_add_u32_carry %51, %114 : reg<amdgpu.sgpr at 12>, reg<amdgpu.scc at 0>
    %124 = s_addc_u32_carry %54, %29, %123 : reg<amdgpu.sgpr at 13>
    buffer_load_lds_dwordx4 %120, %44, %43, %121
    %125 = s_add_u32_m0_lit %115, 0 : reg<amdgpu.m0 at 0>
    %126 = s_add_u32_lit %112, 1 : reg<amdgpu.sgpr at 7>
    %mma0 = v_mfma_f32_16x16x32_f16 %b_4, %a_4, %acc : reg<amdgpu.vgpr x4 at 0>
    %127 = concat(%122, %124, %55, %56) : (reg<amdgpu.sgpr>, reg<amdgpu.sgpr>, reg<amdgpu.sgpr>, reg<amdgpu.sgpr>) -> reg<amdgpu.sgpr x4 at 12>
    buffer_load_lds_dwordx4_vaddr_offset %127, %49, %125
    %128 = s_add_u32_m0_lit %115, 1024 : reg<amdgpu.m0 at 0>
    %129 = s_and_b32_lit %126, 1 : reg<amdgpu.sgpr at 7>
    %mma0_1 = v_mfma_f32_16x16x32_f16 %b_4, %a_5, %acc_2 : reg<amdgpu.vgpr x4 at 24>
    buffer_load_lds_dwordx4 %127, %64, %43, %128
    %130 = s_lshl_b32_lit %129, 11 : reg<amdgpu.sgpr at 8>
    %131 = v_add_u32 %130, %88 : reg<amdgpu.vgpr at 40>
    %mma0_2 = v_mfma_f32_16x16x32_f16 %b_5, %a_4, %acc_1 : reg<amdgpu.vgpr x4 at 20>
    %b_6 = ds_read_b128 %131 {offset = 4096} : reg<amdgpu.vgpr x4 at 4>
    %next = s_add_u32 %k, %91 : reg<amdgpu.sgpr at 2>
    %mma0_3 = v_mfma_f32_16x16x32_f16 %b_5, %a_5, %acc_3 : reg<amdgpu.vgpr x4 at 28>
    %b_7 = ds_read_b128 %131 {offset = 5120} : reg<amdgpu.vgpr x4 at 8>
    %a_6 = ds_read_b128 %131 : reg<amdgpu.vgpr x4 at 12>
    %a_7 = ds_read_b128 %131 {offset = 1024} : reg<amdgpu.vgpr x4 at 16>
    low.br ^for(%next: reg<amdgpu.sgpr>, %129: reg<amdgpu.sgpr>, %mma0: reg<amdgpu.vgpr x4>, %mma0_2: reg<amdgpu.vgpr x4>, %mma0_1: reg<amdgpu.vgpr x4>, %mma0_3: reg<amdgpu.vgpr x4>, %a_6: reg<amdgpu.vgpr x4>, %a_7: reg<amdgpu.vgpr x4>, %b_6: reg<amdgpu.vgpr x4>, %b_7: reg<amdgpu.vgpr x4>)
  ^endfor:
    s_waitcnt {lgkmcnt = 1}
    %mma0_4 = v_mfma_f32_16x16x32_f16 %b_4, %a_4, %acc : reg<amdgpu.vgpr x4 at 0>
    s_waitcnt {lgkmcnt = 0}
    %mma0_5 = v_mfma_f32_16x16x32_f16 %b_4, %a_5, %acc_2 : reg<amdgpu.vgpr x4 at 24>
    %mma0_6 = v_mfma_f32_16x16x32_f16 %b_5, %a_4, %acc_1 : reg<amdgpu.vgpr x4 at 20>
    %mma0_7 = v_mfma_f32_16x16x32_f16 %b_5, %a_5, %acc_3 : reg<amdgpu.vgpr x4 at 28>
    s_waitcnt {vmcnt = 0}
    low.schedule.fence
    %132 = s_add_u32_lit %112, 1 : reg<amdgpu.sgpr at 0>
    %133 = s_and_b32_lit %132, 1 : reg<amdgpu.sgpr at 0>
    %134 = s_lshl_b32_lit %133, 11 : reg<amdgpu.sgpr at 0>
    %135 = v_add_u32 %134, %88 : reg<amdgpu.vgpr at 16>
    %136 = v_lshlrev_b32_lit %80, 2 : reg<amdgpu.vgpr at 33>
    %b_8 = ds_read_b128 %135 {offset = 4096} : reg<amdgpu.vgpr x4 at 4>
    %b_9 = ds_read_b128 %135 {offset = 5120} : reg<amdgpu.vgpr x4 at 8>
    %a_8 = ds_read_b128 %135 : reg<amdgpu.vgpr x4 at 12>
    %a_9 = ds_read_b128 %135 {offset = 1024} : reg<amdgpu.vgpr x4 at 16>
    %137 = s_mov_b32 80 : reg<amdgpu.sgpr at 0>
    %138 = v_mul_lo_u32_src0_sgpr %137, %79 : reg<amdgpu.vgpr at 34>
    %139 = v_lshlrev_b32_lit %136, 1 : reg<amdgpu.vgpr at 35>
    %140 = v_cmp_lt_i32_src1_sgpr %79, %46 : reg<amdgpu.sgpr x2 at 4>
    %141 = v_cmp_lt_i32_src1_sgpr %136, %21 : reg<amdgpu.sgpr x2 at 6>
    %142 = v_add_u32 %139, %138 : reg<amdgpu.vgpr at 34>
    %143 = s_mul_i32_lit %row, 80 : reg<amdgpu.sgpr at 0>
    %144 = s_and_b64 %140, %141 : reg<amdgpu.sgpr x2 at 2>
    %145 = slice %c[0] : reg<amdgpu.sgpr x2> -> reg<amdgpu.sgpr at 16>
    %146, %147 = s_add_u32_carry %145, %143 : reg<amdgpu.sgpr at 0>, reg<amdgpu.scc at 0>
    %148 = slice %c[1] : reg<amdgpu.sgpr x2> -> reg<amdgpu.sgpr at 17>
    %149 = s_addc_u32_carry %148, %29, %147 : reg<amdgpu.sgpr at 1>
    %150 = s_lshl_b32_lit %col, 1 : reg<amdgpu.sgpr at 12>
    %151 = v_cmp_lt_i32_src1_sgpr %136, %41 : reg<amdgpu.sgpr x2 at 8>
    %152, %153 = s_add_u32_carry %146, %150 : reg<amdgpu.sgpr at 0>, reg<amdgpu.scc at 0>
    %154 = v_cndmask_b32 %24, %142, %144 : reg<amdgpu.vgpr at 33>
    s_waitcnt {lgkmcnt = 1}
    %mma0_8 = v_mfma_f32_16x16x32_f16 %b_8, %a_8, %mma0_4 : reg<amdgpu.vgpr x4 at 0>
    %155 = s_addc_u32_carry %149, %29, %153 : reg<amdgpu.sgpr at 1>
    %156 = s_add_u32_lit %row, 16 : reg<amdgpu.sgpr at 13>
    %157 = s_sub_u32 %20, %156 : reg<amdgpu.sgpr at 10>
    s_waitcnt {lgkmcnt = 0}
    %mma0_9 = v_mfma_f32_16x16x32_f16 %b_8, %a_9, %mma0_5 : reg<amdgpu.vgpr x4 at 24>
    %158 = slice %mma0_8[0] : reg<amdgpu.vgpr x4> -> reg<amdgpu.vgpr at 0>
    s_nop 2
    %159 = v_cvt_f16_f32 %158 : reg<amdgpu.vgpr at 0>
    %160 = slice %mma0_8[1] : reg<amdgpu.vgpr x4> -> reg<amdgpu.vgpr at 1>
    %161 = v_cvt_f16_f32 %160 : reg<amdgpu.vgpr at 1>
    %162 = slice %mma0_8[2] : reg<amdgpu.vgpr x4> -> reg<amdgpu.vgpr at 2>
    %163 = v_cvt_f16_f32 %162 : reg<amdgpu.vgpr at 2>
    %mma0_10 = v_mfma_f32_16x16x32_f16 %b_9, %a_8, %mma0_6 : reg<amdgpu.vgpr x4 at 20>
    %164 = slice %mma0_8[3] : reg<amdgpu.vgpr x4> -> reg<amdgpu.vgpr at 3>
    %165 = v_cvt_f16_f32 %164 : reg<amdgpu.vgpr at 3>
    %166 = v_pack_b32_f16 %159, %161 : reg<amdgpu.vgpr at 0>
    %167 = v_pack_b32_f16 %163, %165 : reg<amdgpu.vgpr at 1>
    %mma0_11 = v_mfma_f32_16x16x32_f16 %b_9, %a_9, %mma0_7 : reg<amdgpu.vgpr x4 at 28>
    %168 = slice %mma0_10[0] : reg<amdgpu.vgpr x4> -> reg<amdgpu.vgpr at 20>
    s_nop 3
    %169 = v_cvt_f16_f32 %168 : reg<amdgpu.vgpr at 2>
    %170 = slice %mma0_10[1] : reg<amdgpu.vgpr x4> -> reg<amdgpu.vgpr at 21>
    %171 = v_cvt_f16_f32 %170 : reg<amdgpu.vgpr at 3>
    %172 = slice %mma0_10[2] : reg<amdgpu.vgpr x4> -> reg<amdgpu.vgpr at 22>
    %173 = v_cvt_f16_f32 %172 : reg<amdgpu.vgpr at 4>
    %174 = slice %mma0_10[3] : reg<amdgpu.vgpr x4> -> reg<amdgpu.vgpr at 23>
    %175 = v_cvt_f16_f32 %174 : reg<amdgpu.vgpr at 5>
    %176 = s_mov_b32 2147483647 : reg<amdgpu.sgpr at 2>
    %177 = s_mov_b32 159744 : reg<amdgpu.sgpr at 3>
    %178 = s_and_b64 %140, %151 : reg<amdgpu.sgpr x2 at 4>
    %179 = v_cmp_lt_i32_src1_sgpr %79, %157 : reg<amdgpu.sgpr x2 at 10>
    %180 = concat(%166, %167) : (reg<amdgpu.vgpr>, reg<amdgpu.vgpr>) -> reg<amdgpu.vgpr x2 at 0>
    %181 = concat(%152, %155, %176, %177) : (reg<amdgpu.sgpr>, reg<amdgpu.sgpr>, reg<amdgpu.sgpr>, reg<amdgpu.sgpr>) -> reg<amdgpu.sgpr x4 at 0>
    buffer_store_dwordx2_vaddr_offset %180, %181, %154
    %182 = v_pack_b32_f16 %169, %171 : reg<amdgpu.vgpr at 0>
    %183 = v_pack_b32_f16 %173, %175 : reg<amdgpu.vgpr at 1>
    %184 = v_cndmask_b32 %24, %142, %178 : reg<amdgpu.vgpr at 2>
    %185 = slice %mma0_9[0] : reg<amdgpu.vgpr x4> -> reg<amdgpu.vgpr at 24>
    %186 = v_cvt_f16_f32 %185 : reg<amdgpu.vgpr at 3>
    %187 = slice %mma0_9[1] : reg<amdgpu.vgpr x4> -> reg<amdgpu.vgpr at 25>
    %188 = v_cvt_f16_f32 %187 : reg<amdgpu.vgpr at 4>
    %189 = slice %mma0_9[2] : reg<amdgpu.vgpr x4> -> reg<amdgpu.vgpr at 26>
    %190 = v_cvt_f16_f32 %189 : reg<amdgpu.vgpr at 5>
    %191 = slice %mma0_9[3] : reg<amdgpu.vgpr x4> -> reg<amdgpu.vgpr at 27>
    %192 = v_cvt_f16_f32 %191 : reg<amdgpu.vgpr at 6>
    %193 = s_and_b64 %179, %141 : reg<amdgpu.sgpr x2 at 4>
    %194 = s_mul_i32_lit %156, 80 : reg<amdgpu.sgpr at 6>
    %195 = concat(%182, %183) : (reg<amdgpu.vgpr>, reg<amdgpu.vgpr>) -> reg<amdgpu.vgpr x2 at 0>
    buffer_store_dwordx2_vaddr_offset %195, %181, %184 {offset = 32}
    %196 = v_pack_b32_f16 %186, %188 : reg<amdgpu.vgpr at 0>
    %197 = v_pack_b32_f16 %190, %192 : reg<amdgpu.vgpr at 1>
    %198, %199 = s_add_u32_carry %145, %194 : reg<amdgpu.sgpr at 0>, reg<amdgpu.scc at 0>
    %200 = v_cndmask_b32 %24, %142, %193 : reg<amdgpu.vgpr at 2>
    %201 = slice %mma0_11[0] : reg<amdgpu.vgpr x4> -> reg<amdgpu.vgpr at 28>
    %202 = v_cvt_f16_f32 %201 : reg<amdgpu.vgpr at 3>
    %203 = slice %mma0_11[1] : reg<amdgpu.vgpr x4> -> reg<amdgpu.vgpr at 29>
    %204 = v_cvt_f16_f32 %203 : reg<amdgpu.vgpr at 4>
    %205 = slice %mma0_11[2] : reg<amdgpu.vgpr x4> -> reg<amdgpu.vgpr at 30>
    %206 = v_cvt_f16_f32 %205 : reg<amdgpu.vgpr at 5>
    %207 = slice %mma0_11[3] : reg<amdgpu.vgpr x4> -> reg<amdgpu.vgpr at 31>
    %208 = v_cvt_f16_f32 %207 : reg<amdgpu.vgpr at 6>
    %209 = s_addc_u32_carry %148, %29, %199 : reg<amdgpu.sgpr at 1>
    %210, %211 = s_add_u32_carry %198, %150 : reg<amdgpu.sgpr at 0>, reg<amdgpu.scc at 0>
    %212 = s_addc_u32_carry %209, %29, %211 : reg<amdgpu.sgpr at 1>
    %213 = s_and_b64 %179, %151 : reg<amdgpu.sgpr x2 at 4>
    %214 = concat(%196, %197) : (reg<amdgpu.vgpr>, reg<amdgpu.vgpr>) -> reg<amdgpu.vgpr x2 at 0>
    %215 = concat(%210, %212, %176, %177) : (reg<amdgpu.sgpr>, reg<amdgpu.sgpr>, reg<amdgpu.sgpr>, reg<amdgpu.sgpr>) -> reg<amdgpu.sgpr x4 at 0>
    buffer_store_dwordx2_vaddr_offset %214, %215, %200
    %216 = v_pack_b32_f16 %202, %204 : reg<amdgpu.vgpr at 0>
    %217 = v_pack_b32_f16 %206, %208 : reg<amdgpu.vgpr at 1>
    %218 = v_cndmask_b32 %24, %142, %213 : reg<amdgpu.vgpr at 2>
    %219 = concat(%216, %217) : (reg<amdgpu.vgpr>, reg<amdgpu.vgpr>) -> reg<amdgpu.vgpr x2 at 0>
    buffer_store_dwordx2_vaddr_offset %219, %215, %218 {offset = 32}
    return
  }
  sched.summary @matmul_kernel {version = 1, target = "gfx950", sizes = [["m", 40], ["k", 160], ["n", 40]], plan = {target = "gfx950", structure = "multistage", tile = [32, 32, 32], warps = [1, 1], stages = 2, strategy = "modulo", schedule = "none", align = [16, 16, 16], cluster = [1, 1, 1], raster_dim = 1, swizzle = 8, split_k = 1, alternate = false, promote = false}, why = {ranking = [["tile=32,32,32 warps=1,1 stages=2 schedule=none", 12005, "latency"]], candidates = 1, resident = 1024}, shared_budget = 163840, buffers = [["a", "32x32xf16", 2, 4096], ["b", "32x32xf16", 2, 4096]], roles = [{name = "all", warps = 1, register_budget = 512, loops = [{steps = [["wait vm 0", "wait", "vm", "copy_a -> load_a (reads @a)"], ["wait lgkm 0", "wait", "lgkm", "load_a -> copy_a (overwrites @a)"], ["barrier", "barrier", "", "copy_b -> load_b (reads @b)"], ["copy_b", "work", "global_mem", "writes @b", 0, 0, 0, 516, 32, 4, [["vm", 2]]], ["copy_a", "work", "global_mem", "writes @a", 0, 0, 32, 516, 32, 4, [["vm", 2]]], ["mma0", "work", "mma_unit", "", 0, 2, 652, 64, 64, 64], ["load_b", "work", "lds", "reads @b", 0, 1, 540, 68, 8, 2, [["lgkm", 2]]], ["load_a", "work", "lds", "reads @a", 0, 1, 548, 68, 8, 2, [["lgkm", 2]]]], edges = [[4, 7, "flow", 0, 516], [3, 6, "flow", 0, 516], [7, 4, "anti", 2, 68], [7, 5, "flow", 0, 68], [6, 3, "anti", 2, 68], [6, 5, "flow", 0, 68], [5, 7, "anti", 1, 0], [5, 6, "anti", 1, 0], [5, 5, "flow", 1, 64]], outcome = {strategy = "modulo", status = "feasible", ii = 308, res_mii = 76, rec_mii = 292, makespan = 716, lower_bound = 648, stages = 3, registers = 32, load = {global_mem = 64, issue = 76, lds = 16, mma_unit = 64}}}], syncs = [["wait vm 4", "before the loop", "copy_a -> load_a (reads @a)"], ["barrier", "before the loop", "copy_b -> load_b (reads @b)"], ["wait vm 0", "loop", "copy_a -> load_a (reads @a)"], ["wait lgkm 0", "loop", "load_a -> copy_a (overwrites @a)"], ["barrier", "loop", "copy_b -> load_b (reads @b)"], ["wait vm 0", "after the loop", "copy_a -> load_a (reads @a)"], ["barrier", "after the loop", "copy_b -> load_b (reads @b)"], ["wait vm 0", "short loop", "copy_b -> load_b (reads @b)"], ["barrier", "short loop", "copy_a -> load_a (reads @a)"]]}]}
}
