builtin.module {
  func.func @matmul(%a: memref<40x160xbf16>, %b: memref<40x160xbf16>, %c: memref<40x40xbf16>) attributes {tile.reference} {
    %first = arith.constant 0.000000e+00 : bf16
    linalg.fill ins(%first : bf16) outs(%c : memref<40x40xbf16>)
    linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d2)>, affine_map<(d0, d1, d2) -> (d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1)>], iterator_types = ["parallel", "parallel", "reduction"]} ins(%a, %b : memref<40x160xbf16>, memref<40x160xbf16>) outs(%c : memref<40x40xbf16>) {
    ^bb0(%0: bf16, %1: bf16, %2: bf16):
      %3 = arith.mulf %0, %1 : bf16
      %4 = arith.addf %2, %3 : bf16
      linalg.yield %4 : bf16
    }
    func.return
  }
  low.kernel.def allocation(fixed) schedule(locked) target<amdgpu.cdna3.core> abi_layout({arguments = {a0 = {alignment = 16, axes = "mk", dtype = "bf16", multiple = 2, name = "a", shape = [40, 160], strides = [160, 1]}, a1 = {alignment = 16, axes = "nk", dtype = "bf16", multiple = 2, name = "b", shape = [40, 160], strides = [160, 1]}, a2 = {alignment = 16, axes = "mn", dtype = "bf16", multiple = 4, name = "c", shape = [40, 40], strides = [40, 1], written = true}}, constant_count = 0, direct_arg_count = 0, grid = {d0 = {axis = "n", blocks = 1, per = 32}, d1 = {axis = "m", blocks = 1, per = 32}}, parameter_count = 3, parameters = {p0 = {kind = "pointer"}, p1 = {argument = 1, kind = "pointer"}, p2 = {argument = 2, kind = "pointer"}}, resource_count = 3, resource_offsets = [0, 8, 16], resource_parameter_indices = [0, 1, 2], source = "matmul", uses_kernarg_segment_ptr = true, version = 1}) export("matmul") workgroup_size(128, 1, 1) @matmul_kernel() attributes {amdgpu.memory_ordered} asm {
    %thread = live_in<amdgpu.workitem_id.x> : reg<amdgpu.vgpr at 0>
    %x = live_in<amdgpu.workgroup_id.x> : reg<amdgpu.sgpr at 2>
    %y = live_in<amdgpu.workgroup_id.y> : reg<amdgpu.sgpr at 3>
    %kernarg = live_in<amdgpu.kernarg_segment_ptr> : reg<amdgpu.sgpr x2 at 0>
    %a = s_load_dwordx2_offset_only %kernarg : reg<amdgpu.sgpr x2 at 4>
    %b = s_load_dwordx2_offset_only %kernarg {offset = 8} : reg<amdgpu.sgpr x2 at 6>
    %c = s_load_dwordx2_offset_only %kernarg {offset = 16} : reg<amdgpu.sgpr x2 at 16>
    %a_1 = storage {byte_alignment = 128, byte_length = 4096} : low.storage<workgroup>
    %b_1 = storage {byte_alignment = 128, byte_length = 4096} : low.storage<workgroup>
    %0 = v_lshlrev_b32_lit %thread, 2 : reg<amdgpu.vgpr at 1>
    %1 = s_lshl_b32_lit %y, 1 : reg<amdgpu.sgpr at 0>
    %2 = v_add_u32_lit %0, 512 : reg<amdgpu.vgpr at 2>
    %3 = v_lshrrev_b32_lit %0, 6 : reg<amdgpu.vgpr at 3>
    %4 = v_lshrrev_b32_lit %0, 3 : reg<amdgpu.vgpr at 4>
    %5 = v_add_u32_lit %0, 1024 : reg<amdgpu.vgpr at 5>
    %6 = v_lshrrev_b32_lit %2, 6 : reg<amdgpu.vgpr at 6>
    %7 = v_lshrrev_b32_lit %2, 3 : reg<amdgpu.vgpr at 7>
    %8 = v_and_b32_lit %3, 16 : reg<amdgpu.vgpr at 3>
    %9 = v_and_b32_lit %4, 112 : reg<amdgpu.vgpr at 4>
    %10 = v_add_u32_lit %0, 1536 : reg<amdgpu.vgpr at 8>
    %11 = v_lshrrev_b32_lit %5, 6 : reg<amdgpu.vgpr at 9>
    %12 = v_lshrrev_b32_lit %5, 3 : reg<amdgpu.vgpr at 10>
    %13 = v_and_b32_lit %6, 16 : reg<amdgpu.vgpr at 6>
    %14 = v_and_b32_lit %7, 112 : reg<amdgpu.vgpr at 7>
    %15 = v_xor_b32 %9, %8 : reg<amdgpu.vgpr at 3>
    %16 = v_lshrrev_b32_lit %10, 6 : reg<amdgpu.vgpr at 4>
    %17 = v_lshrrev_b32_lit %10, 3 : reg<amdgpu.vgpr at 11>
    %18 = v_and_b32_lit %11, 16 : reg<amdgpu.vgpr at 9>
    %19 = v_and_b32_lit %12, 112 : reg<amdgpu.vgpr at 10>
    %20 = v_xor_b32 %14, %13 : reg<amdgpu.vgpr at 6>
    %21 = v_xor_b32 %15, %0 : reg<amdgpu.vgpr at 1>
    %22 = v_and_b32_lit %16, 16 : reg<amdgpu.vgpr at 3>
    %23 = v_and_b32_lit %17, 112 : reg<amdgpu.vgpr at 4>
    %24 = v_xor_b32 %19, %18 : reg<amdgpu.vgpr at 7>
    %25 = v_xor_b32 %20, %2 : reg<amdgpu.vgpr at 2>
    %26 = v_and_b32_lit %21, 63 : reg<amdgpu.vgpr at 6>
    %27 = v_xor_b32 %23, %22 : reg<amdgpu.vgpr at 3>
    %28 = v_xor_b32 %24, %5 : reg<amdgpu.vgpr at 4>
    %29 = v_and_b32_lit %25, 63 : reg<amdgpu.vgpr at 5>
    %30 = s_add_u32 %x, %1 : reg<amdgpu.sgpr at 0>
    %31 = v_lshrrev_b32_lit %21, 6 : reg<amdgpu.vgpr at 1>
    %32 = v_lshrrev_b32_lit %26, 1 : reg<amdgpu.vgpr at 6>
    %33 = s_lshr_b32_lit %30, 1 : reg<amdgpu.sgpr at 1>
    %34 = v_xor_b32 %27, %10 : reg<amdgpu.vgpr at 3>
    %35 = s_lshl_b32_lit %33, 1 : reg<amdgpu.sgpr at 1>
    %36 = s_and_b32_lit %30, 1 : reg<amdgpu.sgpr at 2>
    %37 = v_and_b32_lit %28, 63 : reg<amdgpu.vgpr at 7>
    %38 = s_sub_u32 %30, %35 : reg<amdgpu.sgpr at 0>
    %39 = s_add_u32 %35, %36 : reg<amdgpu.sgpr at 2>
    %40 = s_mov_b32 320 : reg<amdgpu.sgpr at 8>
    %41 = v_lshrrev_b32_lit %25, 6 : reg<amdgpu.vgpr at 2>
    %42 = v_lshrrev_b32_lit %29, 1 : reg<amdgpu.vgpr at 5>
    %43 = s_lshr_b32_lit %39, 1 : reg<amdgpu.sgpr at 3>
    %44 = s_lshr_b32_lit %38, 1 : reg<amdgpu.sgpr at 0>
    %45 = v_mul_lo_u32_src0_sgpr %40, %31 : reg<amdgpu.vgpr at 8>
    %46 = v_lshlrev_b32_lit %32, 1 : reg<amdgpu.vgpr at 6>
    %47 = s_add_u32 %44, %43 : reg<amdgpu.sgpr at 0>
    %48 = v_and_b32_lit %34, 63 : reg<amdgpu.vgpr at 9>
    %col = s_lshl_b32_lit %47, 5 : reg<amdgpu.sgpr at 18>
    %49 = s_mov_b32 40 : reg<amdgpu.sgpr at 12>
    %50 = v_lshrrev_b32_lit %28, 6 : reg<amdgpu.vgpr at 4>
    %51 = v_lshrrev_b32_lit %37, 1 : reg<amdgpu.vgpr at 7>
    %52 = s_sub_u32 %49, %col : reg<amdgpu.sgpr at 19>
    %53 = v_mul_lo_u32_src0_sgpr %40, %41 : reg<amdgpu.vgpr at 10>
    %54 = v_lshlrev_b32_lit %42, 1 : reg<amdgpu.vgpr at 5>
    %55 = v_readfirstlane_b32 %thread : reg<amdgpu.sgpr at 9>
    %56 = v_cmp_lt_i32_src1_sgpr %31, %52 : reg<amdgpu.sgpr x2 at 0>
    %57 = v_add_u32 %46, %45 : reg<amdgpu.vgpr at 6>
    %58 = v_mov_b32 2147483648 : reg<amdgpu.vgpr at 20>
    %59 = v_lshrrev_b32_lit %34, 6 : reg<amdgpu.vgpr at 3>
    %60 = v_lshrrev_b32_lit %48, 1 : reg<amdgpu.vgpr at 8>
    %61 = s_lshl_b32_lit %43, 1 : reg<amdgpu.sgpr at 3>
    %62 = v_mul_lo_u32_src0_sgpr %40, %50 : reg<amdgpu.vgpr at 9>
    %63 = v_lshlrev_b32_lit %51, 1 : reg<amdgpu.vgpr at 7>
    %64 = s_sub_u32 %39, %61 : reg<amdgpu.sgpr at 10>
    %65 = v_cmp_lt_i32_src1_sgpr %41, %52 : reg<amdgpu.sgpr x2 at 2>
    %66 = v_add_u32 %54, %53 : reg<amdgpu.vgpr at 5>
    %67 = s_mul_i32_lit %col, 320 : reg<amdgpu.sgpr at 11>
    %68 = s_lshr_b32_lit %55, 6 : reg<amdgpu.sgpr at 20>
    %row = s_lshl_b32_lit %64, 5 : reg<amdgpu.sgpr at 21>
    %69 = v_cndmask_b32 %58, %57, %56 : reg<amdgpu.vgpr at 21>
    %70 = s_mov_b32 0 : reg<amdgpu.sgpr at 22>
    %71 = slice %b[0] : reg<amdgpu.sgpr x2> -> reg<amdgpu.sgpr at 6>
    s_waitcnt {lgkmcnt = 0}
    %72, %73 = s_add_u32_carry %71, %67 : reg<amdgpu.sgpr at 0>, reg<amdgpu.scc at 0>
    %74 = v_mul_lo_u32_src0_sgpr %40, %59 : reg<amdgpu.vgpr at 10>
    %75 = v_lshlrev_b32_lit %60, 1 : reg<amdgpu.vgpr at 8>
    %76 = slice %b[1] : reg<amdgpu.sgpr x2> -> reg<amdgpu.sgpr at 7>
    %77 = s_addc_u32_carry %76, %70, %73 : reg<amdgpu.sgpr at 1>
    %78 = s_lshl_b32_lit %68, 8 : reg<amdgpu.sgpr at 23>
    %79 = v_cmp_lt_i32_src1_sgpr %50, %52 : reg<amdgpu.sgpr x2 at 6>
    %80 = v_add_u32 %63, %62 : reg<amdgpu.vgpr at 7>
    %81 = s_mov_b32 2147483647 : reg<amdgpu.sgpr at 10>
    %82 = s_mov_b32 159744 : reg<amdgpu.sgpr at 11>
    %83 = s_add_u32_m0_lit %78, 4096 : reg<amdgpu.m0 at 0>
    %84 = v_cndmask_b32 %58, %66, %65 : reg<amdgpu.vgpr at 22>
    %85 = s_mov_b32_copy %81 : reg<amdgpu.sgpr at 2>
    %86 = s_mov_b32_copy %82 : reg<amdgpu.sgpr at 3>
    %87 = concat(%72, %77, %85, %86) : (reg<amdgpu.sgpr>, reg<amdgpu.sgpr>, reg<amdgpu.sgpr>, reg<amdgpu.sgpr>) -> reg<amdgpu.sgpr x4 at 0>
    buffer_load_lds_dword_vaddr_offset %87, %69, %83
    %88 = v_cmp_lt_i32_src1_sgpr %59, %52 : reg<amdgpu.sgpr x2 at 8>
    %89 = v_add_u32 %75, %74 : reg<amdgpu.vgpr at 8>
    %90 = s_add_u32_m0_lit %78, 4608 : reg<amdgpu.m0 at 0>
    %91 = v_cndmask_b32 %58, %80, %79 : reg<amdgpu.vgpr at 23>
    buffer_load_lds_dword_vaddr_offset %87, %84, %90
    %92 = s_sub_u32 %49, %row : reg<amdgpu.sgpr at 24>
    %93 = v_cmp_lt_i32_src1_sgpr %31, %92 : reg<amdgpu.sgpr x2 at 6>
    %94 = s_add_u32_m0_lit %78, 5120 : reg<amdgpu.m0 at 0>
    %95 = v_cndmask_b32 %58, %89, %88 : reg<amdgpu.vgpr at 24>
    buffer_load_lds_dword_vaddr_offset %87, %91, %94
    %96 = v_cmp_lt_i32_src1_sgpr %41, %92 : reg<amdgpu.sgpr x2 at 8>
    %97 = s_add_u32_m0_lit %78, 5632 : reg<amdgpu.m0 at 0>
    %98 = v_cndmask_b32 %58, %57, %93 : reg<amdgpu.vgpr at 25>
    %99 = s_mul_i32_lit %row, 320 : reg<amdgpu.sgpr at 6>
    buffer_load_lds_dword_vaddr_offset %87, %95, %97
    %100 = slice %a[0] : reg<amdgpu.sgpr x2> -> reg<amdgpu.sgpr at 4>
    %101, %102 = s_add_u32_carry %100, %99 : reg<amdgpu.sgpr at 4>, reg<amdgpu.scc at 0>
    %103 = v_cmp_lt_i32_src1_sgpr %50, %92 : reg<amdgpu.sgpr x2 at 2>
    %104 = slice %a[1] : reg<amdgpu.sgpr x2> -> reg<amdgpu.sgpr at 5>
    %105 = s_addc_u32_carry %104, %70, %102 : reg<amdgpu.sgpr at 5>
    %106 = s_mov_b32 2147483647 : reg<amdgpu.sgpr at 14>
    %107 = s_mov_b32 159744 : reg<amdgpu.sgpr at 15>
    %108 = s_add_u32_m0_lit %78, 0 : reg<amdgpu.m0 at 0>
    %109 = v_cndmask_b32 %58, %66, %96 : reg<amdgpu.vgpr at 26>
    %110 = s_mov_b32_copy %106 : reg<amdgpu.sgpr at 6>
    %111 = s_mov_b32_copy %107 : reg<amdgpu.sgpr at 7>
    %112 = concat(%101, %105, %110, %111) : (reg<amdgpu.sgpr>, reg<amdgpu.sgpr>, reg<amdgpu.sgpr>, reg<amdgpu.sgpr>) -> reg<amdgpu.sgpr x4 at 4>
    buffer_load_lds_dword_vaddr_offset %112, %98, %108
    %113 = v_cmp_lt_i32_src1_sgpr %59, %92 : reg<amdgpu.sgpr x2 at 8>
    %114 = s_add_u32_m0_lit %78, 512 : reg<amdgpu.m0 at 0>
    %115 = v_cndmask_b32 %58, %80, %103 : reg<amdgpu.vgpr at 27>
    buffer_load_lds_dword_vaddr_offset %112, %109, %114
    %116 = s_add_u32_m0_lit %78, 1024 : reg<amdgpu.m0 at 0>
    %117 = v_cndmask_b32 %58, %89, %113 : reg<amdgpu.vgpr at 28>
    buffer_load_lds_dword_vaddr_offset %112, %115, %116
    %118 = s_mov_b32 32 : reg<amdgpu.sgpr at 2>
    %119 = s_add_u32_m0_lit %78, 1536 : reg<amdgpu.m0 at 0>
    %120 = s_lshl_b32_lit %118, 1 : reg<amdgpu.sgpr at 2>
    buffer_load_lds_dword_vaddr_offset %112, %117, %119
    %121, %122 = s_add_u32_carry %72, %120 : reg<amdgpu.sgpr at 8>, reg<amdgpu.scc at 0>
    %123 = s_addc_u32_carry %77, %70, %122 : reg<amdgpu.sgpr at 9>
    %124 = s_add_u32_m0_lit %78, 6144 : reg<amdgpu.m0 at 0>
    %125 = concat(%121, %123, %81, %82) : (reg<amdgpu.sgpr>, reg<amdgpu.sgpr>, reg<amdgpu.sgpr>, reg<amdgpu.sgpr>) -> reg<amdgpu.sgpr x4 at 8>
    s_nop 0
    buffer_load_lds_dword_vaddr_offset %125, %69, %124
    %126 = s_add_u32_m0_lit %78, 6656 : reg<amdgpu.m0 at 0>
    s_nop 0
    buffer_load_lds_dword_vaddr_offset %125, %84, %126
    %127 = s_add_u32_m0_lit %78, 7168 : reg<amdgpu.m0 at 0>
    s_nop 0
    buffer_load_lds_dword_vaddr_offset %125, %91, %127
    %128 = s_add_u32_m0_lit %78, 7680 : reg<amdgpu.m0 at 0>
    s_nop 0
    buffer_load_lds_dword_vaddr_offset %125, %95, %128
    %129, %130 = s_add_u32_carry %101, %120 : reg<amdgpu.sgpr at 12>, reg<amdgpu.scc at 0>
    %131 = s_addc_u32_carry %105, %70, %130 : reg<amdgpu.sgpr at 13>
    %132 = s_add_u32_m0_lit %78, 2048 : reg<amdgpu.m0 at 0>
    %133 = concat(%129, %131, %106, %107) : (reg<amdgpu.sgpr>, reg<amdgpu.sgpr>, reg<amdgpu.sgpr>, reg<amdgpu.sgpr>) -> reg<amdgpu.sgpr x4 at 12>
    s_nop 0
    buffer_load_lds_dword_vaddr_offset %133, %98, %132
    %134 = s_add_u32_m0_lit %78, 2560 : reg<amdgpu.m0 at 0>
    s_nop 0
    buffer_load_lds_dword_vaddr_offset %133, %109, %134
    %135 = s_add_u32_m0_lit %78, 3072 : reg<amdgpu.m0 at 0>
    s_nop 0
    buffer_load_lds_dword_vaddr_offset %133, %115, %135
    %136 = s_add_u32_m0_lit %78, 3584 : reg<amdgpu.m0 at 0>
    s_nop 0
    buffer_load_lds_dword_vaddr_offset %133, %117, %136
    s_waitcnt {vmcnt = 8}
    s_barrier
    %137 = v_and_b32_lit %thread, 63 : reg<amdgpu.vgpr at 0>
    %138 = s_lshl_b32_lit %68, 4 : reg<amdgpu.sgpr at 2>
    %139 = v_and_b32_lit %137, 15 : reg<amdgpu.vgpr at 1>
    %140 = v_lshrrev_b32_lit %137, 4 : reg<amdgpu.vgpr at 29>
    %141 = v_lshlrev_b32_lit %139, 6 : reg<amdgpu.vgpr at 0>
    %142 = v_lshlrev_b32_lit %140, 3 : reg<amdgpu.vgpr at 2>
    %143 = v_lshrrev_b32_lit %141, 6 : reg<amdgpu.vgpr at 3>
    %144 = v_lshrrev_b32_lit %141, 3 : reg<amdgpu.vgpr at 4>
    %145 = v_add_u32_lit %141, 1024 : reg<amdgpu.vgpr at 5>
    %146 = v_add_u32 %138, %139 : reg<amdgpu.vgpr at 30>
    %147 = v_lshlrev_b32_lit %142, 1 : reg<amdgpu.vgpr at 6>
    %148 = v_and_b32_lit %143, 16 : reg<amdgpu.vgpr at 1>
    %149 = v_and_b32_lit %144, 112 : reg<amdgpu.vgpr at 2>
    %150 = v_lshrrev_b32_lit %145, 6 : reg<amdgpu.vgpr at 3>
    %151 = v_lshrrev_b32_lit %145, 3 : reg<amdgpu.vgpr at 4>
    %152 = v_lshlrev_b32_lit %146, 6 : reg<amdgpu.vgpr at 5>
    %153 = v_add_u32 %147, %141 : reg<amdgpu.vgpr at 0>
    %154 = v_xor_b32 %149, %148 : reg<amdgpu.vgpr at 1>
    %155 = v_and_b32_lit %150, 16 : reg<amdgpu.vgpr at 2>
    %156 = v_and_b32_lit %151, 112 : reg<amdgpu.vgpr at 3>
    %157 = v_lshrrev_b32_lit %152, 6 : reg<amdgpu.vgpr at 4>
    %158 = v_lshrrev_b32_lit %152, 3 : reg<amdgpu.vgpr at 7>
    %159 = v_xor_b32 %154, %153 : reg<amdgpu.vgpr at 31>
    %160 = v_xor_b32 %156, %155 : reg<amdgpu.vgpr at 8>
    %161 = v_add_u32_lit %153, 1024 : reg<amdgpu.vgpr at 9>
    %162 = v_and_b32_lit %157, 16 : reg<amdgpu.vgpr at 4>
    %163 = v_and_b32_lit %158, 112 : reg<amdgpu.vgpr at 7>
    %b_2 = ds_read_b128 %159 {offset = 4096} : reg<amdgpu.vgpr x4 at 0>
    %164 = v_xor_b32 %160, %161 : reg<amdgpu.vgpr at 32>
    %165 = v_add_u32 %147, %152 : reg<amdgpu.vgpr at 8>
    %166 = v_xor_b32 %163, %162 : reg<amdgpu.vgpr at 9>
    %b_3 = ds_read_b128 %164 {offset = 4096} : reg<amdgpu.vgpr x4 at 4>
    %167 = v_xor_b32 %166, %165 : reg<amdgpu.vgpr at 33>
    %168 = v_mov_b32 0 : reg<amdgpu.vgpr at 8>
    %a_2 = ds_read_b128 %167 : reg<amdgpu.vgpr x4 at 12>
    %169 = s_mov_b32 2 : reg<amdgpu.sgpr at 2>
    %170 = s_mov_b32 5 : reg<amdgpu.sgpr at 3>
    %171 = s_mov_b32 1 : reg<amdgpu.sgpr at 6>
    %172 = v_mov_b32_copy %168 : reg<amdgpu.vgpr at 9>
    %173 = v_mov_b32_copy %168 : reg<amdgpu.vgpr at 10>
    %174 = v_mov_b32_copy %168 : reg<amdgpu.vgpr at 11>
    %175 = concat(%168, %172, %173, %174) : (reg<amdgpu.vgpr>, reg<amdgpu.vgpr>, reg<amdgpu.vgpr>, reg<amdgpu.vgpr>) -> reg<amdgpu.vgpr x4 at 8>
    %176 = v_mov_b32_copy %168 : reg<amdgpu.vgpr at 16>
    %177 = v_mov_b32_copy %168 : reg<amdgpu.vgpr at 17>
    %178 = v_mov_b32_copy %168 : reg<amdgpu.vgpr at 18>
    %179 = v_mov_b32_copy %168 : reg<amdgpu.vgpr at 19>
    %180 = concat(%176, %177, %178, %179) : (reg<amdgpu.vgpr>, reg<amdgpu.vgpr>, reg<amdgpu.vgpr>, reg<amdgpu.vgpr>) -> reg<amdgpu.vgpr x4 at 16>
    %181 = s_mov_b32_copy %70 : reg<amdgpu.sgpr at 7>
    low.br ^for(%169: reg<amdgpu.sgpr>, %181: reg<amdgpu.sgpr>, %175: reg<amdgpu.vgpr x4>, %180: reg<amdgpu.vgpr x4>, %a_2: reg<amdgpu.vgpr x4>, %b_2: reg<amdgpu.vgpr x4>, %b_3: reg<amdgpu.vgpr x4>)
  ^for(%k: reg<amdgpu.sgpr at 2>, %182: reg<amdgpu.sgpr at 7>, %acc: reg<amdgpu.vgpr x4 at 8>, %acc_1: reg<amdgpu.vgpr x4 at 16>, %a_3: reg<amdgpu.vgpr x4 at 12>, %b_4: reg<amdgpu.vgpr x4 at 0>, %b_5: reg<amdgpu.vgpr x4 at 4>):
    %more = s_cmp_lt_i32 %k, %170 : reg<amdgpu.scc at 0>
    low.cond_br %more, ^body, ^endfor : reg<amdgpu.scc>
  ^body:
    %183 = s_lshl_b32_lit %k, 5 : reg<amdgpu.sgpr at 8>
    s_waitcnt {lgkmcnt = 0, vmcnt = 0}
    s_barrier
    %184 = s_lshl_b32_lit %183, 1 : reg<amdgpu.sgpr at 12>
    %185 = s_lshl_b32_lit %182, 11 : reg<amdgpu.sgpr at 13>
    %186, %187 = s_add_u32_carry %72, %184 : reg<amdgpu.sgpr at 8>, reg<amdgpu.scc at 0>
    %188 = s_addc_u32_carry %77, %70, %187 : reg<amdgpu.sgpr at 9>
    %189 = s_add_u32 %185, %78 : reg<amdgpu.sgpr at 20>
    %190 = s_add_u32_m0_lit %189, 4096 : reg<amdgpu.m0 at 0>
    %191 = concat(%186, %188, %81, %82) : (reg<amdgpu.sgpr>, reg<amdgpu.sgpr>, reg<amdgpu.sgpr>, reg<amdgpu.sgpr>) -> reg<amdgpu.sgpr x4 at 8>
    s_nop 0
    buffer_load_lds_dword_vaddr_offset %191, %69, %190
    %192 = s_add_u32_m0_lit %189, 4608 : reg<amdgpu.m0 at 0>
    s_nop 0
    buffer_load_lds_dword_vaddr_offset %191, %84, %192
    %193 = s_add_u32_m0_lit %189, 5120 : reg<amdgpu.m0 at 0>
    s_nop 0
    buffer_load_lds_dword_vaddr_offset %191, %91, %193
    %194 = s_add_u32_m0_lit %189, 5632 : reg<amdgpu.m0 at 0>
    s_nop 0
    buffer_load_lds_dword_vaddr_offset %191, %95, %194
    %195, %196 = s_add_u32_carry %101, %184 : reg<amdgpu.sgpr at 12>, reg<amdgpu.scc at 0>
    %197 = s_addc_u32_carry %105, %70, %196 : reg<amdgpu.sgpr at 13>
    %198 = s_add_u32_m0_lit %189, 0 : reg<amdgpu.m0 at 0>
    %199 = concat(%195, %197, %106, %107) : (reg<amdgpu.sgpr>, reg<amdgpu.sgpr>, reg<amdgpu.sgpr>, reg<amdgpu.sgpr>) -> reg<amdgpu.sgpr x4 at 12>
    s_nop 0
    buffer_load_lds_dword_vaddr_offset %199, %98, %198
    %200 = s_add_u32_m0_lit %189, 512 : reg<amdgpu.m0 at 0>
    s_nop 0
    buffer_load_lds_dword_vaddr_offset %199, %109, %200
    %201 = s_add_u32_m0_lit %189, 1024 : reg<amdgpu.m0 at 0>
    s_nop 0
    buffer_load_lds_dword_vaddr_offset %199, %115, %201
    %202 = s_add_u32_m0_lit %189, 1536 : reg<amdgpu.m0 at 0>
    s_nop 0
    buffer_load_lds_dword_vaddr_offset %199, %117, %202
    %203 = slice %a_3[0] : reg<amdgpu.vgpr x4> -> reg<amdgpu.vgpr x2 at 12>
    %204 = slice %b_4[0] : reg<amdgpu.vgpr x4> -> reg<amdgpu.vgpr x2 at 0>
    %205 = v_mfma_f32_16x16x16_bf16 %204, %203, %acc : reg<amdgpu.vgpr x4 at 8>
    %206 = s_add_u32_lit %182, 1 : reg<amdgpu.sgpr at 7>
    %207 = s_and_b32_lit %206, 1 : reg<amdgpu.sgpr at 7>
    %208 = s_lshl_b32_lit %207, 11 : reg<amdgpu.sgpr at 8>
    %209 = slice %b_5[0] : reg<amdgpu.vgpr x4> -> reg<amdgpu.vgpr x2 at 4>
    %210 = v_mfma_f32_16x16x16_bf16 %209, %203, %acc_1 : reg<amdgpu.vgpr x4 at 16>
    %211 = v_add_u32 %208, %159 : reg<amdgpu.vgpr at 0>
    %212 = v_add_u32 %208, %164 : reg<amdgpu.vgpr at 4>
    %213 = v_add_u32 %208, %167 : reg<amdgpu.vgpr at 12>
    %214 = slice %a_3[2] : reg<amdgpu.vgpr x4> -> reg<amdgpu.vgpr x2 at 14>
    %215 = slice %b_4[2] : reg<amdgpu.vgpr x4> -> reg<amdgpu.vgpr x2 at 2>
    %mma0 = v_mfma_f32_16x16x16_bf16 %215, %214, %205 : reg<amdgpu.vgpr x4 at 8>
    %b_6 = ds_read_b128 %211 {offset = 4096} : reg<amdgpu.vgpr x4 at 0>
    %next = s_add_u32 %k, %171 : reg<amdgpu.sgpr at 2>
    %216 = slice %b_5[2] : reg<amdgpu.vgpr x4> -> reg<amdgpu.vgpr x2 at 6>
    %mma0_1 = v_mfma_f32_16x16x16_bf16 %216, %214, %210 : reg<amdgpu.vgpr x4 at 16>
    %b_7 = ds_read_b128 %212 {offset = 4096} : reg<amdgpu.vgpr x4 at 4>
    %a_4 = ds_read_b128 %213 : reg<amdgpu.vgpr x4 at 12>
    low.br ^for(%next: reg<amdgpu.sgpr>, %207: reg<amdgpu.sgpr>, %mma0: reg<amdgpu.vgpr x4>, %mma0_1: reg<amdgpu.vgpr x4>, %a_4: reg<amdgpu.vgpr x4>, %b_6: reg<amdgpu.vgpr x4>, %b_7: reg<amdgpu.vgpr x4>)
  ^endfor:
    %217 = slice %a_3[0] : reg<amdgpu.vgpr x4> -> reg<amdgpu.vgpr x2 at 12>
    %218 = slice %b_4[0] : reg<amdgpu.vgpr x4> -> reg<amdgpu.vgpr x2 at 0>
    s_waitcnt {lgkmcnt = 0}
    %219 = v_mfma_f32_16x16x16_bf16 %218, %217, %acc : reg<amdgpu.vgpr x4 at 8>
    %220 = slice %b_5[0] : reg<amdgpu.vgpr x4> -> reg<amdgpu.vgpr x2 at 4>
    %221 = v_mfma_f32_16x16x16_bf16 %220, %217, %acc_1 : reg<amdgpu.vgpr x4 at 16>
    %222 = slice %a_3[2] : reg<amdgpu.vgpr x4> -> reg<amdgpu.vgpr x2 at 14>
    %223 = slice %b_4[2] : reg<amdgpu.vgpr x4> -> reg<amdgpu.vgpr x2 at 2>
    %mma0_2 = v_mfma_f32_16x16x16_bf16 %223, %222, %219 : reg<amdgpu.vgpr x4 at 8>
    %224 = slice %b_5[2] : reg<amdgpu.vgpr x4> -> reg<amdgpu.vgpr x2 at 6>
    %mma0_3 = v_mfma_f32_16x16x16_bf16 %224, %222, %221 : reg<amdgpu.vgpr x4 at 16>
    s_waitcnt {vmcnt = 0}
    s_barrier
    %225 = s_add_u32_lit %182, 1 : reg<amdgpu.sgpr at 0>
    %226 = s_and_b32_lit %225, 1 : reg<amdgpu.sgpr at 0>
    %227 = s_lshl_b32_lit %226, 11 : reg<amdgpu.sgpr at 0>
    %228 = v_add_u32 %227, %159 : reg<amdgpu.vgpr at 0>
    %229 = v_add_u32 %227, %164 : reg<amdgpu.vgpr at 4>
    %b_8 = ds_read_b128 %228 {offset = 4096} : reg<amdgpu.vgpr x4 at 0>
    %230 = v_add_u32 %227, %167 : reg<amdgpu.vgpr at 12>
    %b_9 = ds_read_b128 %229 {offset = 4096} : reg<amdgpu.vgpr x4 at 4>
    %231 = v_lshlrev_b32_lit %140, 2 : reg<amdgpu.vgpr at 21>
    %a_5 = ds_read_b128 %230 : reg<amdgpu.vgpr x4 at 12>
    %232 = v_cmp_lt_i32_src1_sgpr %146, %92 : reg<amdgpu.sgpr x2 at 4>
    %233 = v_cmp_lt_i32_src1_sgpr %231, %52 : reg<amdgpu.sgpr x2 at 0>
    %234 = s_mov_b32 32767 : reg<amdgpu.sgpr at 12>
    %235 = s_mov_b32 80 : reg<amdgpu.sgpr at 2>
    %236 = v_mov_b32 2147418112 : reg<amdgpu.vgpr at 22>
    %237 = v_mul_lo_u32_src0_sgpr %235, %146 : reg<amdgpu.vgpr at 23>
    %238 = v_lshlrev_b32_lit %231, 1 : reg<amdgpu.vgpr at 24>
    %239 = s_mul_i32_lit %row, 80 : reg<amdgpu.sgpr at 6>
    %240 = s_and_b64 %232, %233 : reg<amdgpu.sgpr x2 at 2>
    %241 = slice %c[0] : reg<amdgpu.sgpr x2> -> reg<amdgpu.sgpr at 16>
    %242, %243 = s_add_u32_carry %241, %239 : reg<amdgpu.sgpr at 0>, reg<amdgpu.scc at 0>
    %244 = slice %c[1] : reg<amdgpu.sgpr x2> -> reg<amdgpu.sgpr at 17>
    %245 = s_addc_u32_carry %244, %70, %243 : reg<amdgpu.sgpr at 1>
    %246 = s_lshl_b32_lit %col, 1 : reg<amdgpu.sgpr at 6>
    %247 = v_add_u32 %238, %237 : reg<amdgpu.vgpr at 23>
    %248, %249 = s_add_u32_carry %242, %246 : reg<amdgpu.sgpr at 0>, reg<amdgpu.scc at 0>
    %250 = s_addc_u32_carry %245, %70, %249 : reg<amdgpu.sgpr at 1>
    %251 = slice %a_5[0] : reg<amdgpu.vgpr x4> -> reg<amdgpu.vgpr x2 at 12>
    %252 = slice %b_8[0] : reg<amdgpu.vgpr x4> -> reg<amdgpu.vgpr x2 at 0>
    s_waitcnt {lgkmcnt = 0}
    %253 = v_mfma_f32_16x16x16_bf16 %252, %251, %mma0_2 : reg<amdgpu.vgpr x4 at 8>
    %254 = s_add_u32_lit %52, -16 : reg<amdgpu.sgpr at 6>
    %255 = s_mov_b32 117834498 : reg<amdgpu.sgpr at 13>
    %256 = v_cmp_lt_i32_src1_sgpr %231, %254 : reg<amdgpu.sgpr x2 at 6>
    %257 = slice %b_9[0] : reg<amdgpu.vgpr x4> -> reg<amdgpu.vgpr x2 at 4>
    %258 = v_mfma_f32_16x16x16_bf16 %257, %251, %mma0_3 : reg<amdgpu.vgpr x4 at 16>
    %259 = v_cndmask_b32 %58, %247, %240 : reg<amdgpu.vgpr at 4>
    %260 = s_mov_b32 2147483647 : reg<amdgpu.sgpr at 2>
    %261 = s_mov_b32 159744 : reg<amdgpu.sgpr at 3>
    %262 = slice %a_5[2] : reg<amdgpu.vgpr x4> -> reg<amdgpu.vgpr x2 at 14>
    %263 = slice %b_8[2] : reg<amdgpu.vgpr x4> -> reg<amdgpu.vgpr x2 at 2>
    %mma0_4 = v_mfma_f32_16x16x16_bf16 %263, %262, %253 : reg<amdgpu.vgpr x4 at 8>
    %264 = s_and_b64 %232, %256 : reg<amdgpu.sgpr x2 at 4>
    %265 = v_cndmask_b32 %58, %247, %264 : reg<amdgpu.vgpr at 2>
    %266 = slice %b_9[2] : reg<amdgpu.vgpr x4> -> reg<amdgpu.vgpr x2 at 6>
    %mma0_5 = v_mfma_f32_16x16x16_bf16 %266, %262, %258 : reg<amdgpu.vgpr x4 at 16>
    %267 = slice %mma0_4[0] : reg<amdgpu.vgpr x4> -> reg<amdgpu.vgpr at 8>
    s_nop 3
    %268 = v_bfe_u32_offset_width_inline %267 {offset = 16, width = 1} : reg<amdgpu.vgpr at 0>
    %269 = slice %mma0_4[1] : reg<amdgpu.vgpr x4> -> reg<amdgpu.vgpr at 9>
    %270 = v_bfe_u32_offset_width_inline %269 {offset = 16, width = 1} : reg<amdgpu.vgpr at 1>
    %271 = slice %mma0_4[2] : reg<amdgpu.vgpr x4> -> reg<amdgpu.vgpr at 10>
    %272 = v_bfe_u32_offset_width_inline %271 {offset = 16, width = 1} : reg<amdgpu.vgpr at 3>
    %273 = slice %mma0_4[3] : reg<amdgpu.vgpr x4> -> reg<amdgpu.vgpr at 11>
    %274 = v_bfe_u32_offset_width_inline %273 {offset = 16, width = 1} : reg<amdgpu.vgpr at 5>
    %275 = v_add3_u32 %267, %268, %234 : reg<amdgpu.vgpr at 0>
    %276 = v_cmp_u_f32 %267, %267 : reg<amdgpu.sgpr x2 at 4>
    %277 = v_add3_u32 %269, %270, %234 : reg<amdgpu.vgpr at 1>
    %278 = v_cmp_u_f32 %269, %269 : reg<amdgpu.sgpr x2 at 6>
    %279 = v_add3_u32 %271, %272, %234 : reg<amdgpu.vgpr at 3>
    %280 = v_cmp_u_f32 %271, %271 : reg<amdgpu.sgpr x2 at 8>
    %281 = v_add3_u32 %273, %274, %234 : reg<amdgpu.vgpr at 5>
    %282 = v_cmp_u_f32 %273, %273 : reg<amdgpu.sgpr x2 at 10>
    %283 = slice %mma0_5[0] : reg<amdgpu.vgpr x4> -> reg<amdgpu.vgpr at 16>
    %284 = v_bfe_u32_offset_width_inline %283 {offset = 16, width = 1} : reg<amdgpu.vgpr at 6>
    %285 = slice %mma0_5[1] : reg<amdgpu.vgpr x4> -> reg<amdgpu.vgpr at 17>
    %286 = v_bfe_u32_offset_width_inline %285 {offset = 16, width = 1} : reg<amdgpu.vgpr at 7>
    %287 = slice %mma0_5[2] : reg<amdgpu.vgpr x4> -> reg<amdgpu.vgpr at 18>
    %288 = v_bfe_u32_offset_width_inline %287 {offset = 16, width = 1} : reg<amdgpu.vgpr at 8>
    %289 = slice %mma0_5[3] : reg<amdgpu.vgpr x4> -> reg<amdgpu.vgpr at 19>
    %290 = v_bfe_u32_offset_width_inline %289 {offset = 16, width = 1} : reg<amdgpu.vgpr at 9>
    %291 = v_cndmask_b32 %275, %236, %276 : reg<amdgpu.vgpr at 0>
    %292 = v_cndmask_b32 %277, %236, %278 : reg<amdgpu.vgpr at 1>
    %293 = v_cndmask_b32 %279, %236, %280 : reg<amdgpu.vgpr at 3>
    %294 = v_cndmask_b32 %281, %236, %282 : reg<amdgpu.vgpr at 5>
    %295 = v_add3_u32 %283, %284, %234 : reg<amdgpu.vgpr at 6>
    %296 = v_cmp_u_f32 %283, %283 : reg<amdgpu.sgpr x2 at 4>
    %297 = v_add3_u32 %285, %286, %234 : reg<amdgpu.vgpr at 7>
    %298 = v_cmp_u_f32 %285, %285 : reg<amdgpu.sgpr x2 at 6>
    %299 = v_add3_u32 %287, %288, %234 : reg<amdgpu.vgpr at 8>
    %300 = v_cmp_u_f32 %287, %287 : reg<amdgpu.sgpr x2 at 8>
    %301 = v_add3_u32 %289, %290, %234 : reg<amdgpu.vgpr at 9>
    %302 = v_cmp_u_f32 %289, %289 : reg<amdgpu.sgpr x2 at 10>
    %303 = v_perm_b32 %292, %291, %255 : reg<amdgpu.vgpr at 0>
    %304 = v_perm_b32 %294, %293, %255 : reg<amdgpu.vgpr at 1>
    %305 = v_cndmask_b32 %295, %236, %296 : reg<amdgpu.vgpr at 3>
    %306 = v_cndmask_b32 %297, %236, %298 : reg<amdgpu.vgpr at 5>
    %307 = v_cndmask_b32 %299, %236, %300 : reg<amdgpu.vgpr at 6>
    %308 = v_cndmask_b32 %301, %236, %302 : reg<amdgpu.vgpr at 7>
    %309 = concat(%303, %304) : (reg<amdgpu.vgpr>, reg<amdgpu.vgpr>) -> reg<amdgpu.vgpr x2 at 0>
    %310 = concat(%248, %250, %260, %261) : (reg<amdgpu.sgpr>, reg<amdgpu.sgpr>, reg<amdgpu.sgpr>, reg<amdgpu.sgpr>) -> reg<amdgpu.sgpr x4 at 0>
    buffer_store_dwordx2_vaddr_offset %309, %310, %259
    %311 = v_perm_b32 %306, %305, %255 : reg<amdgpu.vgpr at 0>
    %312 = v_perm_b32 %308, %307, %255 : reg<amdgpu.vgpr at 1>
    %313 = concat(%311, %312) : (reg<amdgpu.vgpr>, reg<amdgpu.vgpr>) -> reg<amdgpu.vgpr x2 at 0>
    buffer_store_dwordx2_vaddr_offset %313, %310, %265 {offset = 32}
    return
  }
  sched.summary @matmul_kernel {version = 1, target = "gfx942", sizes = [["m", 40], ["k", 160], ["n", 40]], plan = {target = "gfx942", structure = "multistage", tile = [32, 32, 32], warps = [2, 1], stages = 2, strategy = "modulo", schedule = "none", align = [16, 16, 16], cluster = [1, 1, 1], raster_dim = 1, swizzle = 8, split_k = 1, alternate = false, promote = false}, why = {ranking = [["tile=32,32,32 warps=2,1 stages=2 schedule=none", 12005, "latency"]], candidates = 1, resident = 1216}, shared_budget = 65536, buffers = [["a", "32x32xbf16", 2, 4096], ["b", "32x32xbf16", 2, 4096]], roles = [{name = "all", warps = 2, register_budget = 512, loops = [{steps = [["wait vm 0", "wait", "vm", "copy_a -> load_a (reads @a)"], ["wait lgkm 0", "wait", "lgkm", "load_a -> copy_a (overwrites @a)"], ["barrier", "barrier", "", "copy_b -> load_b (reads @b)"], ["copy_b", "work", "global_mem", "writes @b", 0, 0, 0, 528, 32, 8, [["vm", 4]]], ["copy_a", "work", "global_mem", "writes @a", 0, 0, 32, 528, 32, 8, [["vm", 4]]], ["mma0", "work", "mma_unit", "", 0, 2, 672, 64, 64, 64], ["load_b", "work", "lds", "reads @b", 0, 1, 528, 88, 32, 2, [["lgkm", 2]]], ["load_a", "work", "lds", "reads @a", 0, 1, 560, 72, 16, 1, [["lgkm", 1]]]], edges = [[4, 7, "flow", 0, 528], [3, 6, "flow", 0, 528], [7, 4, "anti", 2, 72], [7, 5, "flow", 0, 72], [6, 3, "anti", 2, 88], [6, 5, "flow", 0, 88], [5, 7, "anti", 1, 0], [5, 6, "anti", 1, 0], [5, 5, "flow", 1, 64]], outcome = {strategy = "modulo", status = "feasible", ii = 316, res_mii = 83, rec_mii = 308, makespan = 736, lower_bound = 680, stages = 3, registers = 20, load = {global_mem = 64, issue = 83, lds = 48, mma_unit = 64}}}], syncs = [["wait vm 8", "before the loop", "copy_a -> load_a (reads @a)"], ["barrier", "before the loop", "copy_b -> load_b (reads @b)"], ["wait vm 0", "loop", "copy_a -> load_a (reads @a)"], ["wait lgkm 0", "loop", "load_a -> copy_a (overwrites @a)"], ["barrier", "loop", "copy_b -> load_b (reads @b)"], ["wait vm 0", "after the loop", "copy_a -> load_a (reads @a)"], ["barrier", "after the loop", "copy_b -> load_b (reads @b)"], ["wait vm 0", "short loop", "copy_b -> load_b (reads @b)"], ["barrier", "short loop", "copy_a -> load_a (reads @a)"]]}]}
}
