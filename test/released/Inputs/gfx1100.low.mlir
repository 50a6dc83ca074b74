builtin.module {
  func.func @matmul(%a: memref<24x160xf16>, %b: memref<24x160xf16>, %c: memref<24x24xf32>) attributes {tile.reference} {
    %first = arith.constant 0.000000e+00 : f32
    linalg.fill ins(%first : f32) outs(%c : memref<24x24xf32>)
    linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d2)>, affine_map<(d0, d1, d2) -> (d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1)>], iterator_types = ["parallel", "parallel", "reduction"]} ins(%a, %b : memref<24x160xf16>, memref<24x160xf16>) outs(%c : memref<24x24xf32>) {
    ^bb0(%0: f16, %1: f16, %2: f32):
      %3 = arith.extf %0 : f16 to f32
      %4 = arith.extf %1 : f16 to f32
      %5 = arith.mulf %3, %4 : f32
      %6 = arith.addf %2, %5 : f32
      linalg.yield %6 : f32
    }
    func.return
  }
  low.kernel.def allocation(fixed) schedule(locked) target<amdgpu.rdna3.core> abi_layout({arguments = {a0 = {alignment = 16, axes = "mk", dtype = "f16", multiple = 8, name = "a", shape = [24, 160], strides = [160, 1]}, a1 = {alignment = 16, axes = "nk", dtype = "f16", multiple = 8, name = "b", shape = [24, 160], strides = [160, 1]}, a2 = {alignment = 16, axes = "mn", dtype = "f32", multiple = 4, name = "c", shape = [24, 24], strides = [24, 1], written = true}}, constant_count = 0, direct_arg_count = 0, grid = {d0 = {axis = "n", blocks = 1, per = 16}, d1 = {axis = "m", blocks = 1, per = 16}}, parameter_count = 3, parameters = {p0 = {kind = "pointer"}, p1 = {argument = 1, kind = "pointer"}, p2 = {argument = 2, kind = "pointer"}}, resource_count = 3, resource_offsets = [0, 8, 16], resource_parameter_indices = [0, 1, 2], source = "matmul", uses_kernarg_segment_ptr = true, version = 1}) export("matmul") workgroup_size(32, 1, 1) @matmul_kernel() attributes {amdgpu.memory_ordered} asm {
    %thread = live_in<amdgpu.workitem_id.x> : reg<amdgpu.vgpr at 0>
    %x = live_in<amdgpu.workgroup_id.x> : reg<amdgpu.sgpr at 14>
    %y = live_in<amdgpu.workgroup_id.y> : reg<amdgpu.sgpr at 15>
    %kernarg = live_in<amdgpu.kernarg_segment_ptr> : reg<amdgpu.sgpr x2 at 0>
    %a = s_load_dwordx2_offset_only %kernarg : reg<amdgpu.sgpr x2 at 2>
    %b = s_load_dwordx2_offset_only %kernarg {offset = 8} : reg<amdgpu.sgpr x2 at 4>
    %c = s_load_dwordx2_offset_only %kernarg {offset = 16} : reg<amdgpu.sgpr x2 at 16>
    %a_1 = storage {byte_alignment = 128, byte_length = 2048} : low.storage<workgroup>
    %b_1 = storage {byte_alignment = 128, byte_length = 2048} : low.storage<workgroup>
    %0 = s_lshl_b32_lit %y, 1 : reg<amdgpu.sgpr at 0>
    %1 = v_and_b32_lit %thread, 3 : reg<amdgpu.vgpr at 1>
    %2 = s_add_u32 %x, %0 : reg<amdgpu.sgpr at 0>
    %3 = v_lshrrev_b32_lit %thread, 2 : reg<amdgpu.vgpr at 5>
    %4 = s_lshr_b32_lit %2, 1 : reg<amdgpu.sgpr at 1>
    %5 = s_and_b32_lit %2, 1 : reg<amdgpu.sgpr at 6>
    %6 = s_lshl_b32_lit %4, 1 : reg<amdgpu.sgpr at 1>
    %7 = v_lshlrev_b32_lit %1, 3 : reg<amdgpu.vgpr at 1>
    %8 = s_add_u32 %6, %5 : reg<amdgpu.sgpr at 6>
    %9 = s_mov_b32 320 : reg<amdgpu.sgpr at 7>
    %10 = s_lshr_b32_lit %8, 1 : reg<amdgpu.sgpr at 8>
    %11 = v_mul_lo_u32_src0_sgpr %9, %3 : reg<amdgpu.vgpr at 2>
    %12 = s_lshl_b32_lit %10, 1 : reg<amdgpu.sgpr at 7>
    %13 = v_lshlrev_b32_lit %7, 1 : reg<amdgpu.vgpr at 1>
    %14 = s_sub_u32 %8, %12 : reg<amdgpu.sgpr at 6>
    %15 = s_mov_b32 24 : reg<amdgpu.sgpr at 9>
    %row = s_lshl_b32_lit %14, 4 : reg<amdgpu.sgpr at 18>
    %16 = s_sub_u32 %2, %6 : reg<amdgpu.sgpr at 6>
    %17 = s_sub_u32 %15, %row : reg<amdgpu.sgpr at 19>
    %18 = v_add_u32 %13, %11 : reg<amdgpu.vgpr at 6>
    %19 = v_cmp_lt_i32_src1_sgpr %3, %17 : reg<amdgpu.sgpr x2 at 0>
    %20 = v_mov_b32 2147483648 : reg<amdgpu.vgpr at 73>
    %21 = s_lshr_b32_lit %16, 1 : reg<amdgpu.sgpr at 6>
    %22 = s_mul_i32_lit %row, 320 : reg<amdgpu.sgpr at 7>
    %23 = s_add_u32 %21, %10 : reg<amdgpu.sgpr at 6>
    %24 = s_mov_b32 0 : reg<amdgpu.sgpr at 20>
    %col = s_lshl_b32_lit %23, 4 : reg<amdgpu.sgpr at 21>
    %25 = v_cndmask_b32 %20, %18, %19 : reg<amdgpu.vgpr at 57>
    %26 = s_mov_b32 2147483647 : reg<amdgpu.sgpr at 10>
    %27 = s_mov_b32 822243328 : reg<amdgpu.sgpr at 11>
    %28 = s_mul_i32_lit %col, 320 : reg<amdgpu.sgpr at 8>
    %29 = s_mov_b32 2147483647 : reg<amdgpu.sgpr at 14>
    %30 = s_mov_b32 822243328 : reg<amdgpu.sgpr at 15>
    %31 = s_mov_b32 32 : reg<amdgpu.sgpr at 12>
    %32 = v_lshlrev_b32_lit %3, 6 : reg<amdgpu.vgpr at 2>
    %33 = v_add_u32_lit %32, 512 : reg<amdgpu.vgpr at 3>
    %34 = v_lshrrev_b32_lit %32, 5 : reg<amdgpu.vgpr at 4>
    %35 = v_lshrrev_b32_lit %32, 4 : reg<amdgpu.vgpr at 7>
    %36 = v_lshrrev_b32_lit %32, 3 : reg<amdgpu.vgpr at 8>
    %37 = v_add_u32 %13, %32 : reg<amdgpu.vgpr at 1>
    %38 = v_lshrrev_b32_lit %33, 5 : reg<amdgpu.vgpr at 2>
    %39 = v_lshrrev_b32_lit %33, 4 : reg<amdgpu.vgpr at 9>
    %40 = v_and_b32_lit %34, 48 : reg<amdgpu.vgpr at 4>
    %41 = v_and_b32_lit %35, 96 : reg<amdgpu.vgpr at 7>
    %42 = v_lshrrev_b32_lit %33, 3 : reg<amdgpu.vgpr at 3>
    %43 = v_and_b32_lit %38, 48 : reg<amdgpu.vgpr at 2>
    %44 = v_and_b32_lit %39, 96 : reg<amdgpu.vgpr at 9>
    %45 = v_and_b32_lit %36, 48 : reg<amdgpu.vgpr at 8>
    %46 = v_xor_b32 %41, %40 : reg<amdgpu.vgpr at 4>
    %47 = v_and_b32_lit %42, 48 : reg<amdgpu.vgpr at 3>
    %48 = v_add_u32_lit %37, 512 : reg<amdgpu.vgpr at 7>
    %49 = v_xor_b32 %44, %43 : reg<amdgpu.vgpr at 2>
    %50 = v_xor_b32 %45, %46 : reg<amdgpu.vgpr at 4>
    %51 = v_xor_b32 %47, %49 : reg<amdgpu.vgpr at 2>
    %52 = v_xor_b32 %50, %37 : reg<amdgpu.vgpr at 58>
    %53 = v_xor_b32 %51, %48 : reg<amdgpu.vgpr at 59>
    %54 = slice %a[0] : reg<amdgpu.sgpr x2> -> reg<amdgpu.sgpr at 2>
    s_waitcnt {lgkmcnt = 0}
    %55, %56 = s_add_u32_carry %54, %22 : reg<amdgpu.sgpr at 0>, reg<amdgpu.scc at 0>
    %57 = slice %a[1] : reg<amdgpu.sgpr x2> -> reg<amdgpu.sgpr at 3>
    %58 = s_addc_u32_carry %57, %24, %56 : reg<amdgpu.sgpr at 1>
    %59 = s_add_u32_lit %17, -8 : reg<amdgpu.sgpr at 6>
    %60 = s_mov_b32_copy %26 : reg<amdgpu.sgpr at 2>
    %61 = s_mov_b32_copy %27 : reg<amdgpu.sgpr at 3>
    %62 = concat(%55, %58, %60, %61) : (reg<amdgpu.sgpr>, reg<amdgpu.sgpr>, reg<amdgpu.sgpr>, reg<amdgpu.sgpr>) -> reg<amdgpu.sgpr x4 at 0>
    %read_a = buffer_load_b128_vaddr_offset %62, %25 : reg<amdgpu.vgpr x4 at 1>
    %63 = v_cmp_lt_i32_src1_sgpr %3, %59 : reg<amdgpu.sgpr x2 at 6>
    %64 = s_sub_u32 %15, %col : reg<amdgpu.sgpr at 22>
    %65 = slice %b[0] : reg<amdgpu.sgpr x2> -> reg<amdgpu.sgpr at 4>
    %66, %67 = s_add_u32_carry %65, %28 : reg<amdgpu.sgpr at 4>, reg<amdgpu.scc at 0>
    %68 = v_cmp_lt_i32_src1_sgpr %3, %64 : reg<amdgpu.sgpr x2 at 8>
    %69 = slice %b[1] : reg<amdgpu.sgpr x2> -> reg<amdgpu.sgpr at 5>
    %70 = s_addc_u32_carry %69, %24, %67 : reg<amdgpu.sgpr at 5>
    %71 = v_cndmask_b32 %20, %18, %63 : reg<amdgpu.vgpr at 60>
    %72 = s_add_u32_lit %64, -8 : reg<amdgpu.sgpr at 6>
    %73 = s_lshl_b32_lit %31, 1 : reg<amdgpu.sgpr at 12>
    %74 = v_cndmask_b32 %20, %18, %68 : reg<amdgpu.vgpr at 61>
    %75 = v_cmp_lt_i32_src1_sgpr %3, %72 : reg<amdgpu.sgpr x2 at 6>
    %76, %77 = s_add_u32_carry %55, %73 : reg<amdgpu.sgpr at 8>, reg<amdgpu.scc at 0>
    %78 = s_addc_u32_carry %58, %24, %77 : reg<amdgpu.sgpr at 9>
    %79, %80 = s_add_u32_carry %66, %73 : reg<amdgpu.sgpr at 12>, reg<amdgpu.scc at 0>
    %81 = v_cndmask_b32 %20, %18, %75 : reg<amdgpu.vgpr at 62>
    %read_a_1 = buffer_load_b128_vaddr_offset %62, %71 {offset = 2560} : reg<amdgpu.vgpr x4 at 5>
    %82 = s_addc_u32_carry %70, %24, %80 : reg<amdgpu.sgpr at 13>
    %83 = s_mov_b32_copy %29 : reg<amdgpu.sgpr at 6>
    %84 = s_mov_b32_copy %30 : reg<amdgpu.sgpr at 7>
    %85 = concat(%66, %70, %83, %84) : (reg<amdgpu.sgpr>, reg<amdgpu.sgpr>, reg<amdgpu.sgpr>, reg<amdgpu.sgpr>) -> reg<amdgpu.sgpr x4 at 4>
    %read_b = buffer_load_b128_vaddr_offset %85, %74 : reg<amdgpu.vgpr x4 at 9>
    %read_b_1 = buffer_load_b128_vaddr_offset %85, %81 {offset = 2560} : reg<amdgpu.vgpr x4 at 13>
    %86 = concat(%76, %78, %26, %27) : (reg<amdgpu.sgpr>, reg<amdgpu.sgpr>, reg<amdgpu.sgpr>, reg<amdgpu.sgpr>) -> reg<amdgpu.sgpr x4 at 8>
    %read_a_2 = buffer_load_b128_vaddr_offset %86, %25 : reg<amdgpu.vgpr x4 at 17>
    %read_a_3 = buffer_load_b128_vaddr_offset %86, %71 {offset = 2560} : reg<amdgpu.vgpr x4 at 21>
    %87 = concat(%79, %82, %29, %30) : (reg<amdgpu.sgpr>, reg<amdgpu.sgpr>, reg<amdgpu.sgpr>, reg<amdgpu.sgpr>) -> reg<amdgpu.sgpr x4 at 12>
    %read_b_2 = buffer_load_b128_vaddr_offset %87, %74 : reg<amdgpu.vgpr x4 at 41>
    %read_b_3 = buffer_load_b128_vaddr_offset %87, %81 {offset = 2560} : reg<amdgpu.vgpr x4 at 45>
    s_waitcnt {vmcnt = 7}
    ds_write_b128 %52, %read_a
    s_waitcnt {vmcnt = 6}
    ds_write_b128 %53, %read_a_1
    s_waitcnt {vmcnt = 5}
    ds_write_b128 %52, %read_b {offset = 2048}
    s_waitcnt {vmcnt = 4}
    ds_write_b128 %53, %read_b_1 {offset = 2048}
    s_waitcnt {lgkmcnt = 0}
    low.schedule.fence
    %88 = v_and_b32_lit %thread, 1 : reg<amdgpu.vgpr at 2>
    %89 = v_and_b32_lit %thread, 15 : reg<amdgpu.vgpr at 63>
    %90 = v_mov_b32 0 : reg<amdgpu.vgpr at 1>
    %91 = s_mov_b32 2 : reg<amdgpu.sgpr at 2>
    %92 = s_mov_b32 5 : reg<amdgpu.sgpr at 3>
    %93 = v_lshlrev_b32_lit %88, 3 : reg<amdgpu.vgpr at 2>
    %94 = v_lshrrev_b32_lit %89, 1 : reg<amdgpu.vgpr at 3>
    %95 = v_lshlrev_b32_lit %89, 6 : reg<amdgpu.vgpr at 4>
    %96 = s_mov_b32 1 : reg<amdgpu.sgpr at 6>
    %97 = v_add_u32 %94, %93 : reg<amdgpu.vgpr at 2>
    %98 = v_lshrrev_b32_lit %95, 5 : reg<amdgpu.vgpr at 3>
    %99 = v_lshrrev_b32_lit %95, 4 : reg<amdgpu.vgpr at 5>
    %100 = v_lshrrev_b32_lit %95, 3 : reg<amdgpu.vgpr at 6>
    %101 = v_add_u32_lit %95, 32 : reg<amdgpu.vgpr at 7>
    %102 = v_lshlrev_b32_lit %97, 6 : reg<amdgpu.vgpr at 2>
    %103 = v_and_b32_lit %98, 48 : reg<amdgpu.vgpr at 3>
    %104 = v_and_b32_lit %99, 96 : reg<amdgpu.vgpr at 5>
    %105 = v_and_b32_lit %100, 48 : reg<amdgpu.vgpr at 6>
    %106 = v_add_u32_lit %95, 48 : reg<amdgpu.vgpr at 8>
    %107 = v_lshrrev_b32_lit %102, 5 : reg<amdgpu.vgpr at 9>
    %108 = v_lshrrev_b32_lit %102, 4 : reg<amdgpu.vgpr at 10>
    %109 = v_lshrrev_b32_lit %102, 3 : reg<amdgpu.vgpr at 11>
    %110 = v_add_u32_lit %102, 16 : reg<amdgpu.vgpr at 12>
    %111 = v_xor_b32 %104, %103 : reg<amdgpu.vgpr at 3>
    %112 = v_and_b32_lit %107, 48 : reg<amdgpu.vgpr at 5>
    %113 = v_and_b32_lit %108, 96 : reg<amdgpu.vgpr at 9>
    %114 = v_and_b32_lit %109, 48 : reg<amdgpu.vgpr at 10>
    %115 = v_add_u32_lit %102, 32 : reg<amdgpu.vgpr at 11>
    %116 = v_add_u32_lit %102, 48 : reg<amdgpu.vgpr at 13>
    %117 = v_xor_b32 %105, %111 : reg<amdgpu.vgpr at 3>
    %118 = v_xor_b32 %113, %112 : reg<amdgpu.vgpr at 5>
    %119 = v_add_u32_lit %95, 16 : reg<amdgpu.vgpr at 6>
    %120 = v_xor_b32 %117, %101 : reg<amdgpu.vgpr at 64>
    %121 = v_xor_b32 %114, %118 : reg<amdgpu.vgpr at 5>
    %122 = v_xor_b32 %117, %106 : reg<amdgpu.vgpr at 65>
    %123 = v_xor_b32 %117, %95 : reg<amdgpu.vgpr at 66>
    %124 = v_xor_b32 %117, %119 : reg<amdgpu.vgpr at 67>
    %125 = v_xor_b32 %121, %102 : reg<amdgpu.vgpr at 68>
    %126 = v_xor_b32 %121, %110 : reg<amdgpu.vgpr at 69>
    %127 = v_xor_b32 %121, %115 : reg<amdgpu.vgpr at 70>
    %128 = v_xor_b32 %121, %116 : reg<amdgpu.vgpr at 71>
    %b0 = ds_read_b128 %125 {offset = 2048} : reg<amdgpu.vgpr x4 at 9>
    %b0_1 = ds_read_b128 %126 {offset = 2048} : reg<amdgpu.vgpr x4 at 13>
    s_waitcnt {vmcnt = 3}
    ds_write_b128 %52, %read_a_2 {offset = 1024}
    s_waitcnt {vmcnt = 2}
    ds_write_b128 %53, %read_a_3 {offset = 1024}
    %129 = v_mov_b32_copy %90 : reg<amdgpu.vgpr at 2>
    %130 = v_mov_b32_copy %90 : reg<amdgpu.vgpr at 3>
    %131 = v_mov_b32_copy %90 : reg<amdgpu.vgpr at 4>
    %132 = v_mov_b32_copy %90 : reg<amdgpu.vgpr at 5>
    %133 = v_mov_b32_copy %90 : reg<amdgpu.vgpr at 6>
    %134 = v_mov_b32_copy %90 : reg<amdgpu.vgpr at 7>
    %135 = v_mov_b32_copy %90 : reg<amdgpu.vgpr at 8>
    %136 = concat(%90, %129, %130, %131, %132, %133, %134, %135) : (reg<amdgpu.vgpr>, reg<amdgpu.vgpr>, reg<amdgpu.vgpr>, reg<amdgpu.vgpr>, reg<amdgpu.vgpr>, reg<amdgpu.vgpr>, reg<amdgpu.vgpr>, reg<amdgpu.vgpr>) -> reg<amdgpu.vgpr x8 at 1>
    %137 = s_mov_b32_copy %24 : reg<amdgpu.sgpr at 7>
    low.br ^for(%91: reg<amdgpu.sgpr>, %read_b_2: reg<amdgpu.vgpr x4>, %read_b_3: reg<amdgpu.vgpr x4>, %137: reg<amdgpu.sgpr>, %136: reg<amdgpu.vgpr x8>, %b0: reg<amdgpu.vgpr x4>, %b0_1: reg<amdgpu.vgpr x4>)
  ^for(%k: reg<amdgpu.sgpr at 2>, %read_b_4: reg<amdgpu.vgpr x4 at 41>, %read_b_5: reg<amdgpu.vgpr x4 at 45>, %138: reg<amdgpu.sgpr at 7>, %acc: reg<amdgpu.vgpr x8 at 1>, %b0_2: reg<amdgpu.vgpr x4 at 9>, %b0_3: reg<amdgpu.vgpr x4 at 13>):
    %more = s_cmp_lt_i32 %k, %92 : reg<amdgpu.scc at 0>
    low.cond_br %more, ^body, ^endfor : reg<amdgpu.scc>
  ^body:
    %139 = s_lshl_b32_lit %k, 5 : reg<amdgpu.sgpr at 8>
    %140 = s_lshl_b32_lit %139, 1 : reg<amdgpu.sgpr at 12>
    %141, %142 = s_add_u32_carry %55, %140 : reg<amdgpu.sgpr at 8>, reg<amdgpu.scc at 0>
    %143 = s_addc_u32_carry %58, %24, %142 : reg<amdgpu.sgpr at 9>
    %144 = s_add_u32_lit %138, 1 : reg<amdgpu.sgpr at 13>
    %145 = concat(%141, %143, %26, %27) : (reg<amdgpu.sgpr>, reg<amdgpu.sgpr>, reg<amdgpu.sgpr>, reg<amdgpu.sgpr>) -> reg<amdgpu.sgpr x4 at 8>
    %read_a_4 = buffer_load_b128_vaddr_offset %145, %25 : reg<amdgpu.vgpr x4 at 49>
    %146 = s_and_b32_lit %144, 1 : reg<amdgpu.sgpr at 23>
    %147 = s_lshl_b32_lit %146, 10 : reg<amdgpu.sgpr at 24>
    %148, %149 = s_add_u32_carry %66, %140 : reg<amdgpu.sgpr at 12>, reg<amdgpu.scc at 0>
    %150 = v_add_u32 %147, %52 : reg<amdgpu.vgpr at 17>
    %151 = s_addc_u32_carry %70, %24, %149 : reg<amdgpu.sgpr at 13>
    %152 = v_add_u32 %147, %53 : reg<amdgpu.vgpr at 18>
    %153 = s_lshl_b32_lit %138, 10 : reg<amdgpu.sgpr at 7>
    %154 = v_add_u32 %153, %127 : reg<amdgpu.vgpr at 19>
    %155 = v_add_u32 %153, %128 : reg<amdgpu.vgpr at 21>
    %156 = v_add_u32 %153, %120 : reg<amdgpu.vgpr at 25>
    %157 = v_add_u32 %153, %122 : reg<amdgpu.vgpr at 29>
    %158 = v_add_u32 %153, %123 : reg<amdgpu.vgpr at 33>
    %159 = v_add_u32 %153, %124 : reg<amdgpu.vgpr at 37>
    %read_a_5 = buffer_load_b128_vaddr_offset %145, %71 {offset = 2560} : reg<amdgpu.vgpr x4 at 53>
    s_waitcnt {vmcnt = 3}
    ds_write_b128 %150, %read_b_4 {offset = 2048}
    %160 = concat(%148, %151, %29, %30) : (reg<amdgpu.sgpr>, reg<amdgpu.sgpr>, reg<amdgpu.sgpr>, reg<amdgpu.sgpr>) -> reg<amdgpu.sgpr x4 at 12>
    %read_b_6 = buffer_load_b128_vaddr_offset %160, %74 : reg<amdgpu.vgpr x4 at 41>
    s_waitcnt {vmcnt = 3}
    ds_write_b128 %152, %read_b_5 {offset = 2048}
    %b1 = ds_read_b128 %154 {offset = 2048} : reg<amdgpu.vgpr x4 at 17>
    %b1_1 = ds_read_b128 %155 {offset = 2048} : reg<amdgpu.vgpr x4 at 21>
    %a1 = ds_read_b128 %156 : reg<amdgpu.vgpr x4 at 25>
    %read_b_7 = buffer_load_b128_vaddr_offset %160, %81 {offset = 2560} : reg<amdgpu.vgpr x4 at 45>
    %a1_1 = ds_read_b128 %157 : reg<amdgpu.vgpr x4 at 29>
    %a0 = ds_read_b128 %158 : reg<amdgpu.vgpr x4 at 33>
    %a0_1 = ds_read_b128 %159 : reg<amdgpu.vgpr x4 at 37>
    %161 = concat(%a0, %a0_1) : (reg<amdgpu.vgpr x4>, reg<amdgpu.vgpr x4>) -> reg<amdgpu.vgpr x8 at 33>
    %162 = concat(%b0_2, %b0_3) : (reg<amdgpu.vgpr x4>, reg<amdgpu.vgpr x4>) -> reg<amdgpu.vgpr x8 at 9>
    s_waitcnt {lgkmcnt = 0}
    %mma0 = v_wmma_f32_16x16x16_f16 %162, %161, %acc : reg<amdgpu.vgpr x8 at 1>
    low.schedule.fence
    %163 = v_add_u32 %147, %125 : reg<amdgpu.vgpr at 9>
    %164 = v_add_u32 %147, %126 : reg<amdgpu.vgpr at 13>
    %165 = v_add_u32 %153, %52 : reg<amdgpu.vgpr at 33>
    %166 = v_add_u32 %153, %53 : reg<amdgpu.vgpr at 34>
    %next = s_add_u32 %k, %96 : reg<amdgpu.sgpr at 2>
    %b0_4 = ds_read_b128 %163 {offset = 2048} : reg<amdgpu.vgpr x4 at 9>
    %b0_5 = ds_read_b128 %164 {offset = 2048} : reg<amdgpu.vgpr x4 at 13>
    s_waitcnt {vmcnt = 3}
    ds_write_b128 %165, %read_a_4
    s_waitcnt {vmcnt = 2}
    ds_write_b128 %166, %read_a_5
    %167 = concat(%a1, %a1_1) : (reg<amdgpu.vgpr x4>, reg<amdgpu.vgpr x4>) -> reg<amdgpu.vgpr x8 at 25>
    %168 = concat(%b1, %b1_1) : (reg<amdgpu.vgpr x4>, reg<amdgpu.vgpr x4>) -> reg<amdgpu.vgpr x8 at 17>
    %mma1 = v_wmma_f32_16x16x16_f16 %168, %167, %mma0 : reg<amdgpu.vgpr x8 at 1>
    %169 = s_mov_b32_copy %146 : reg<amdgpu.sgpr at 7>
    low.br ^for(%next: reg<amdgpu.sgpr>, %read_b_6: reg<amdgpu.vgpr x4>, %read_b_7: reg<amdgpu.vgpr x4>, %169: reg<amdgpu.sgpr>, %mma1: reg<amdgpu.vgpr x8>, %b0_4: reg<amdgpu.vgpr x4>, %b0_5: reg<amdgpu.vgpr x4>)
  ^endfor:
    %170 = s_add_u32_lit %138, 1 : reg<amdgpu.sgpr at 0>
    %171 = s_and_b32_lit %170, 1 : reg<amdgpu.sgpr at 0>
    %172 = s_lshl_b32_lit %171, 10 : reg<amdgpu.sgpr at 0>
    %173 = s_lshl_b32_lit %138, 10 : reg<amdgpu.sgpr at 1>
    %174 = v_add_u32 %172, %52 : reg<amdgpu.vgpr at 17>
    %175 = v_add_u32 %172, %53 : reg<amdgpu.vgpr at 18>
    %176 = v_add_u32 %173, %127 : reg<amdgpu.vgpr at 19>
    %177 = v_add_u32 %173, %128 : reg<amdgpu.vgpr at 21>
    s_waitcnt {vmcnt = 1}
    ds_write_b128 %174, %read_b_4 {offset = 2048}
    s_waitcnt {vmcnt = 0}
    ds_write_b128 %175, %read_b_5 {offset = 2048}
    %b1_2 = ds_read_b128 %176 {offset = 2048} : reg<amdgpu.vgpr x4 at 17>
    %b1_3 = ds_read_b128 %177 {offset = 2048} : reg<amdgpu.vgpr x4 at 21>
    s_waitcnt {lgkmcnt = 2}
    low.schedule.fence
    %178 = v_add_u32 %173, %120 : reg<amdgpu.vgpr at 25>
    %179 = v_add_u32 %173, %122 : reg<amdgpu.vgpr at 29>
    %180 = v_add_u32 %173, %123 : reg<amdgpu.vgpr at 33>
    %181 = v_add_u32 %173, %124 : reg<amdgpu.vgpr at 37>
    %182 = v_add_u32 %172, %125 : reg<amdgpu.vgpr at 41>
    %a1_2 = ds_read_b128 %178 : reg<amdgpu.vgpr x4 at 25>
    %183 = v_add_u32 %172, %126 : reg<amdgpu.vgpr at 45>
    %184 = v_add_u32 %172, %127 : reg<amdgpu.vgpr at 49>
    %185 = v_add_u32 %172, %128 : reg<amdgpu.vgpr at 53>
    %a1_3 = ds_read_b128 %179 : reg<amdgpu.vgpr x4 at 29>
    %186 = v_add_u32 %172, %120 : reg<amdgpu.vgpr at 57>
    %187 = v_add_u32 %172, %122 : reg<amdgpu.vgpr at 61>
    %188 = v_add_u32 %172, %123 : reg<amdgpu.vgpr at 65>
    %a0_2 = ds_read_b128 %180 : reg<amdgpu.vgpr x4 at 33>
    %189 = v_add_u32 %172, %124 : reg<amdgpu.vgpr at 69>
    %190 = v_lshrrev_b32_lit %thread, 4 : reg<amdgpu.vgpr at 0>
    %191 = s_mov_b32 96 : reg<amdgpu.sgpr at 0>
    %a0_3 = ds_read_b128 %181 : reg<amdgpu.vgpr x4 at 37>
    %192 = v_cmp_lt_i32_src1_sgpr %89, %17 : reg<amdgpu.sgpr x2 at 4>
    %193 = v_mul_lo_u32_src0_sgpr %191, %89 : reg<amdgpu.vgpr at 54>
    %194 = v_lshlrev_b32_lit %190, 3 : reg<amdgpu.vgpr at 0>
    %b0_6 = ds_read_b128 %182 {offset = 2048} : reg<amdgpu.vgpr x4 at 41>
    %195 = s_mul_i32_lit %row, 96 : reg<amdgpu.sgpr at 6>
    %196 = s_mov_b32 2147483647 : reg<amdgpu.sgpr at 2>
    %197 = s_mov_b32 822243328 : reg<amdgpu.sgpr at 3>
    %b0_7 = ds_read_b128 %183 {offset = 2048} : reg<amdgpu.vgpr x4 at 45>
    %198 = v_cmp_lt_i32_src1_sgpr %194, %64 : reg<amdgpu.sgpr x2 at 0>
    %199 = v_lshlrev_b32_lit %194, 2 : reg<amdgpu.vgpr at 55>
    %b1_4 = ds_read_b128 %184 {offset = 2048} : reg<amdgpu.vgpr x4 at 49>
    %200 = s_and_b64 %192, %198 : reg<amdgpu.sgpr x2 at 0>
    %201 = v_add_u32 %199, %193 : reg<amdgpu.vgpr at 74>
    %b1_5 = ds_read_b128 %185 {offset = 2048} : reg<amdgpu.vgpr x4 at 53>
    %202 = slice %c[0] : reg<amdgpu.sgpr x2> -> reg<amdgpu.sgpr at 16>
    %203, %204 = s_add_u32_carry %202, %195 : reg<amdgpu.sgpr at 6>, reg<amdgpu.scc at 0>
    %205 = slice %c[1] : reg<amdgpu.sgpr x2> -> reg<amdgpu.sgpr at 17>
    %206 = s_addc_u32_carry %205, %24, %204 : reg<amdgpu.sgpr at 7>
    %a1_4 = ds_read_b128 %186 : reg<amdgpu.vgpr x4 at 57>
    %207 = s_lshl_b32_lit %col, 2 : reg<amdgpu.sgpr at 8>
    %208 = v_cndmask_b32 %20, %201, %200 : reg<amdgpu.vgpr at 75>
    %209, %210 = s_add_u32_carry %203, %207 : reg<amdgpu.sgpr at 0>, reg<amdgpu.scc at 0>
    %a1_5 = ds_read_b128 %187 : reg<amdgpu.vgpr x4 at 61>
    %211 = s_addc_u32_carry %206, %24, %210 : reg<amdgpu.sgpr at 1>
    %212 = s_add_u32_lit %64, -4 : reg<amdgpu.sgpr at 6>
    %a0_4 = ds_read_b128 %188 : reg<amdgpu.vgpr x4 at 65>
    %213 = v_cmp_lt_i32_src1_sgpr %194, %212 : reg<amdgpu.sgpr x2 at 6>
    %a0_5 = ds_read_b128 %189 : reg<amdgpu.vgpr x4 at 69>
    %214 = s_and_b64 %192, %213 : reg<amdgpu.sgpr x2 at 4>
    %215 = v_cndmask_b32 %20, %201, %214 : reg<amdgpu.vgpr at 0>
    %216 = concat(%a0_2, %a0_3) : (reg<amdgpu.vgpr x4>, reg<amdgpu.vgpr x4>) -> reg<amdgpu.vgpr x8 at 33>
    %217 = concat(%b0_2, %b0_3) : (reg<amdgpu.vgpr x4>, reg<amdgpu.vgpr x4>) -> reg<amdgpu.vgpr x8 at 9>
    s_waitcnt {lgkmcnt = 8}
    %mma0_1 = v_wmma_f32_16x16x16_f16 %217, %216, %acc : reg<amdgpu.vgpr x8 at 1>
    %218 = concat(%a1_2, %a1_3) : (reg<amdgpu.vgpr x4>, reg<amdgpu.vgpr x4>) -> reg<amdgpu.vgpr x8 at 25>
    %219 = concat(%b1_2, %b1_3) : (reg<amdgpu.vgpr x4>, reg<amdgpu.vgpr x4>) -> reg<amdgpu.vgpr x8 at 17>
    %mma1_1 = v_wmma_f32_16x16x16_f16 %219, %218, %mma0_1 : reg<amdgpu.vgpr x8 at 1>
    %220 = concat(%a0_4, %a0_5) : (reg<amdgpu.vgpr x4>, reg<amdgpu.vgpr x4>) -> reg<amdgpu.vgpr x8 at 65>
    %221 = concat(%b0_6, %b0_7) : (reg<amdgpu.vgpr x4>, reg<amdgpu.vgpr x4>) -> reg<amdgpu.vgpr x8 at 41>
    s_waitcnt {lgkmcnt = 0}
    %mma0_2 = v_wmma_f32_16x16x16_f16 %221, %220, %mma1_1 : reg<amdgpu.vgpr x8 at 1>
    %222 = concat(%a1_4, %a1_5) : (reg<amdgpu.vgpr x4>, reg<amdgpu.vgpr x4>) -> reg<amdgpu.vgpr x8 at 57>
    %223 = concat(%b1_4, %b1_5) : (reg<amdgpu.vgpr x4>, reg<amdgpu.vgpr x4>) -> reg<amdgpu.vgpr x8 at 49>
    %mma1_2 = v_wmma_f32_16x16x16_f16 %223, %222, %mma0_2 : reg<amdgpu.vgpr x8 at 1>
    %224 = slice %mma1_2[0] : reg<amdgpu.vgpr x8> -> reg<amdgpu.vgpr x4 at 1>
    %225 = concat(%209, %211, %196, %197) : (reg<amdgpu.sgpr>, reg<amdgpu.sgpr>, reg<amdgpu.sgpr>, reg<amdgpu.sgpr>) -> reg<amdgpu.sgpr x4 at 0>
    buffer_store_b128_vaddr_offset %224, %225, %208
    %226 = slice %mma1_2[4] : reg<amdgpu.vgpr x8> -> reg<amdgpu.vgpr x4 at 5>
    buffer_store_b128_vaddr_offset %226, %225, %215 {offset = 16}
    return
  }
  sched.summary @matmul_kernel {version = 1, target = "gfx1100", sizes = [["m", 24], ["k", 160], ["n", 24]], plan = {target = "gfx1100", structure = "multistage", tile = [16, 16, 32], warps = [1, 1], stages = 2, strategy = "modulo", schedule = "none", align = [16, 16, 16], cluster = [1, 1, 1], raster_dim = 1, swizzle = 8, split_k = 1, alternate = false, promote = false}, why = {ranking = [["tile=16,16,32 warps=1,1 stages=2 schedule=none", 11857, "latency"]], candidates = 1, resident = 192}, shared_budget = 65536, buffers = [["a", "16x32xf16", 2, 2048], ["b", "16x32xf16", 2, 2048]], roles = [{name = "all", warps = 1, register_budget = 256, loops = [{steps = [["read_a", "work", "global_mem", "", 0, 0, 0, 516, 32, 2, [["vm", 2]]], ["store_b", "work", "lds", "writes @b", 0, 1, 548, 68, 8, 2, [["lgkm", 2]]], ["read_b", "work", "global_mem", "", 0, 0, 32, 516, 32, 2, [["vm", 2]]], ["load_b1", "work", "lds", "reads @b", 0, 2, 1074, 68, 8, 2, [["lgkm", 2]]], ["load_a1", "work", "lds", "reads @a", 0, 2, 1082, 68, 8, 2, [["lgkm", 2]]], ["load_a0", "work", "lds", "reads @a", 0, 2, 1090, 68, 8, 2, [["lgkm", 2]]], ["mma0", "work", "mma_unit", "", 0, 2, 1158, 32, 32, 32], ["barrier", "barrier", "", "store_b -> load_b0 (reads @b)"], ["load_b0", "work", "lds", "reads @b", 0, 1, 672, 68, 8, 2, [["lgkm", 2]]], ["mma1", "work", "mma_unit", "", 0, 2, 1192, 32, 32, 32], ["store_a", "work", "lds", "writes @a", 0, 0, 516, 68, 8, 2, [["lgkm", 2]]]], edges = [[0, 10, "flow", 0, 516], [10, 0, "anti", 1, 0], [10, 5, "flow", 0, 68], [10, 4, "flow", 0, 68], [2, 1, "flow", 0, 516], [1, 2, "anti", 1, 0], [1, 8, "flow", 0, 68], [1, 3, "flow", 0, 68], [5, 10, "anti", 2, 68], [5, 6, "flow", 0, 68], [8, 1, "anti", 2, 68], [8, 6, "flow", 0, 68], [6, 5, "anti", 1, 0], [6, 8, "anti", 1, 0], [6, 9, "flow", 0, 32], [4, 10, "anti", 2, 68], [4, 9, "flow", 0, 68], [3, 1, "anti", 2, 68], [3, 9, "flow", 0, 68], [9, 6, "flow", 1, 32], [9, 4, "anti", 1, 0], [9, 3, "anti", 1, 0]], outcome = {strategy = "modulo", status = "feasible", ii = 518, res_mii = 80, rec_mii = 516, makespan = 1224, lower_bound = 716, stages = 3, registers = 56, load = {global_mem = 64, issue = 80, lds = 48, mma_unit = 64}}}], syncs = [["wait lgkm 0", "before the loop", "store_b -> load_b0 (reads @b)"], ["barrier", "before the loop", "store_b -> load_b0 (reads @b)"], ["barrier", "loop", "store_b -> load_b0 (reads @b)"], ["wait lgkm 2", "after the loop", "store_b -> load_b0 (reads @b)"], ["barrier", "after the loop", "store_b -> load_b0 (reads @b)"], ["wait lgkm 0", "short loop", "store_b -> load_b0 (reads @b)"], ["barrier", "short loop", "store_b -> load_b0 (reads @b)"]]}]}
}
