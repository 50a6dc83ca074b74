builtin.module {
  func.func @attention(%q: memref<1x1x70x64xbf16, strided<[4672, 4672, 64, 1]>>, %k: memref<1x1x100x64xbf16, strided<[6592, 6592, 64, 1]>>, %v: memref<1x1x100x64xbf16, strided<[6592, 6592, 64, 1]>>, %o: memref<1x1x70x64xbf16, strided<[4672, 4672, 64, 1]>>) attributes {tile.reference} {
    tile.attention %q, %k, %v, %o {causal = true}
    func.return
  }
  low.kernel.def schedule(locked) target<nvptx.sm90a.core> abi_layout({arguments = {a0 = {alignment = 16, axes = "bhmd", dtype = "bf16", name = "q", shape = [1, 1, 70, 64], strides = [4672, 4672, 64, 1]}, a1 = {alignment = 16, axes = "bgnd", dtype = "bf16", name = "k", shape = [1, 1, 100, 64], strides = [6592, 6592, 64, 1]}, a2 = {alignment = 16, axes = "bgnd", dtype = "bf16", name = "v", shape = [1, 1, 100, 64], strides = [6592, 6592, 64, 1]}, a3 = {alignment = 16, axes = "bhmd", dtype = "bf16", multiple = 8, name = "o", shape = [1, 1, 70, 64], strides = [4672, 4672, 64, 1], written = true}}, grid = {d0 = {blocks = 1}, d1 = {blocks = 1}}, overlaps_launch = true, parameters = {p0 = {box = [1, 1, 64, 64], kind = "tensor_map", swizzle = 128}, p1 = {argument = 1, box = [1, 1, 32, 64], kind = "tensor_map", swizzle = 128}, p2 = {argument = 2, box = [1, 1, 32, 64], kind = "tensor_map", swizzle = 128}, p3 = {argument = 3, box = [1, 1, 64, 64], kind = "tensor_map", swizzle = 128}}, source = "attention", version = 1}) export("attention") workgroup_size(256, 1, 1) @attention_kernel() asm {
    %thread = live_in<nvptx.tid.x> : reg<nvptx.b32>
    %q_map = resource<hal_binding> {index = 0, source_type = nvptx.tensor_map} : reg<nvptx.b64>
    %k_map = resource<hal_binding> {index = 1, source_type = nvptx.tensor_map} : reg<nvptx.b64>
    %v_map = resource<hal_binding> {index = 2, source_type = nvptx.tensor_map} : reg<nvptx.b64>
    %o_map = resource<hal_binding> {index = 3, source_type = nvptx.tensor_map} : reg<nvptx.b64>
    %q_bytes = storage {byte_alignment = 1024, byte_length = 16384} : low.storage<workgroup>
    %q = storage_address %q_bytes : low.storage<workgroup> -> reg<nvptx.b32>
    %k_bytes = storage {byte_alignment = 1024, byte_length = 8192} : low.storage<workgroup>
    %k = storage_address %k_bytes : low.storage<workgroup> -> reg<nvptx.b32>
    %v_bytes = storage {byte_alignment = 1024, byte_length = 8192} : low.storage<workgroup>
    %v = storage_address %v_bytes : low.storage<workgroup> -> reg<nvptx.b32>
    %results_bytes = storage {byte_alignment = 1024, byte_length = 8192} : low.storage<workgroup>
    %results = storage_address %results_bytes : low.storage<workgroup> -> reg<nvptx.b32>
    %0 = shr_u32_imm %thread, 5
    %warp = shfl_idx_b32 %0, 0
    %1 = and_b32_imm %thread, 31
    %elected = elect
    %q_ring_bytes = storage {byte_alignment = 8, byte_length = 32} : low.storage<workgroup>
    %q_ring = storage_address %q_ring_bytes : low.storage<workgroup> -> reg<nvptx.b32>
    %k_ring_bytes = storage {byte_alignment = 8, byte_length = 32} : low.storage<workgroup>
    %k_ring = storage_address %k_ring_bytes : low.storage<workgroup> -> reg<nvptx.b32>
    %v_ring_bytes = storage {byte_alignment = 8, byte_length = 32} : low.storage<workgroup>
    %v_ring = storage_address %v_ring_bytes : low.storage<workgroup> -> reg<nvptx.b32>
    %2 = setp_eq_s32_imm %warp, 0
    %3 = and_pred %2, %elected
    low.scf.if %3 {
      tma_prefetch_map %o_map
      tma_prefetch_map %v_map
      tma_prefetch_map %k_map
      tma_prefetch_map %q_map
      mbarrier_init %q_ring, 1
      mbarrier_init %q_ring, 1 {offset = 8}
      mbarrier_init %q_ring, 4 {offset = 16}
      mbarrier_init %q_ring, 4 {offset = 24}
      mbarrier_init %k_ring, 1
      mbarrier_init %k_ring, 1 {offset = 8}
      mbarrier_init %k_ring, 4 {offset = 16}
      mbarrier_init %k_ring, 4 {offset = 24}
      mbarrier_init %v_ring, 1
      mbarrier_init %v_ring, 1 {offset = 8}
      mbarrier_init %v_ring, 4 {offset = 16}
      mbarrier_init %v_ring, 4 {offset = 24}
      fence_mbarrier_init
    }
    bar_sync
    griddepcontrol_wait
    griddepcontrol_launch_dependents
    %4 = setp_lt_s32_imm %warp, 4
    low.scf.if %4 {
      %5 = setp_lt_s32_imm %warp, 1
      low.scf.if %5 {
        %6 = mov_b32 0
        %7 = mov_b32 2
        %8 = mov_b32 1
        %9, %10 = low.scf.for [%6 to %7 step %8] iter_args(%6: reg<nvptx.b32>, %6: reg<nvptx.b32>) -> (reg<nvptx.b32>, reg<nvptx.b32>) do(%step: reg<nvptx.b32>, %11: reg<nvptx.b32>, %12: reg<nvptx.b32>) {
          %13 = shr_u32_imm %step, 1
          %14 = mul_lo_s32_imm %13, 2
          %15 = sub_s32 %7, %14
          %16 = setp_gt_s32_imm %15, 1
          %17 = and_b32_imm %step, 1
          %18 = selp_b32 %17, %6, %16
          %19 = add_s32 %14, %18
          %20 = and_b32_imm %19, 1
          %21 = shr_u32_imm %19, 1
          %22 = setp_eq_s32_imm %20, 0
          %23 = selp_b32 %8, %6, %22
          %row = mul_lo_s32_imm %23, 64
          %24 = add_s32_imm %row, 94
          %25 = max_s32_imm %24, 0
          %26 = min_s32_imm %25, 100
          %27 = add_s32_imm %26, 31
          %key_tiles = shr_u32_imm %27, 5
          %28 = add_s32_imm %11, 2
          %29 = and_b32_imm %28, 3
          %30 = and_b32_imm %29, 1
          %31 = mul_lo_s32_imm %30, 8
          %32 = add_s32 %q_ring, %31
          %33 = shr_u32_imm %29, 1
          mbarrier_wait %32, %33 {offset = 16}
          %34 = and_b32_imm %11, 1
          %35 = mul_lo_s32_imm %34, 8192
          %36 = add_s32 %q, %35
          %37 = mul_lo_s32_imm %34, 8
          %38 = add_s32 %q_ring, %37
          low.scf.if %elected {
            tma_load_4d %36, %q_map, %38, %6, %row, %6, %21
          }
          low.scf.if %elected {
            mbarrier_arrive_expect_tx %38, 8192
          }
          %39 = low.scf.for [%6 to %key_tiles step %8] iter_args(%12: reg<nvptx.b32>) -> (reg<nvptx.b32>) do(%j: reg<nvptx.b32>, %40: reg<nvptx.b32>) {
            %41 = mul_lo_s32_imm %j, 32
            %42 = add_s32_imm %40, 2
            %43 = and_b32_imm %42, 3
            %44 = and_b32_imm %43, 1
            %45 = mul_lo_s32_imm %44, 8
            %46 = add_s32 %k_ring, %45
            %47 = shr_u32_imm %43, 1
            mbarrier_wait %46, %47 {offset = 16}
            %48 = and_b32_imm %40, 1
            %49 = mul_lo_s32_imm %48, 4096
            %50 = add_s32 %k, %49
            %51 = mul_lo_s32_imm %48, 8
            %52 = add_s32 %k_ring, %51
            low.scf.if %elected {
              tma_load_4d %50, %k_map, %52, %6, %41, %6, %21
            }
            low.scf.if %elected {
              mbarrier_arrive_expect_tx %52, 4096
            }
            %53 = add_s32 %v_ring, %45
            mbarrier_wait %53, %47 {offset = 16}
            %54 = add_s32 %v, %49
            %55 = add_s32 %v_ring, %51
            low.scf.if %elected {
              tma_load_4d %54, %v_map, %55, %6, %41, %6, %21
            }
            low.scf.if %elected {
              mbarrier_arrive_expect_tx %55, 4096
            }
            %56 = add_s32_imm %40, 1
            %57 = and_b32_imm %56, 3
            low.scf.yield %57 : reg<nvptx.b32>
          }
          %58 = add_s32_imm %11, 1
          %59 = and_b32_imm %58, 3
          low.scf.yield %59, %39 : reg<nvptx.b32>, reg<nvptx.b32>
        }
      }
    } else {
      %60 = add_s32_imm %warp, -4
      %61 = mov_b32 0
      %62 = mov_b32 2
      %63 = mov_b32 1
      %64, %65 = low.scf.for [%61 to %62 step %63] iter_args(%61: reg<nvptx.b32>, %61: reg<nvptx.b32>) -> (reg<nvptx.b32>, reg<nvptx.b32>) do(%step_1: reg<nvptx.b32>, %66: reg<nvptx.b32>, %67: reg<nvptx.b32>) {
        %68 = shr_u32_imm %step_1, 1
        %69 = mul_lo_s32_imm %68, 2
        %70 = sub_s32 %62, %69
        %71 = setp_gt_s32_imm %70, 1
        %72 = and_b32_imm %step_1, 1
        %73 = selp_b32 %72, %61, %71
        %74 = add_s32 %69, %73
        %75 = and_b32_imm %74, 1
        %76 = shr_u32_imm %74, 1
        %77 = setp_eq_s32_imm %75, 0
        %78 = selp_b32 %63, %61, %77
        %row_1 = mul_lo_s32_imm %78, 64
        %79 = add_s32_imm %row_1, 94
        %80 = max_s32_imm %79, 0
        %81 = min_s32_imm %80, 100
        %82 = add_s32_imm %81, 31
        %key_tiles_1 = shr_u32_imm %82, 5
        %83 = copy %61 : reg<nvptx.b32> -> reg<nvptx.b32>
        %fill = mov_b32 1904214016
        %84 = and_b32_imm %66, 1
        %85 = mul_lo_s32_imm %84, 8
        %86 = add_s32 %q_ring, %85
        %87 = shr_u32_imm %66, 1
        mbarrier_wait %86, %87
        %88 = setp_ge_s32_imm %key_tiles_1, 1
        %89, %sums, %shift, %shift_1, %total, %total_1 = low.scf.if %88 -> (reg<nvptx.b32>, reg<nvptx.b32 x32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>) {
          %90 = and_b32_imm %67, 1
          %91 = mul_lo_s32_imm %90, 8
          %92 = add_s32 %k_ring, %91
          %93 = shr_u32_imm %67, 1
          mbarrier_wait %92, %93
          %94 = mul_lo_s32_imm %84, 8192
          %95 = add_s32 %q, %94
          %96 = mul_lo_s32_imm %90, 4096
          %97 = add_s32 %k, %96
          %98 = and_b32_imm %95, 262143
          %99 = shr_u32_imm %98, 4
          %100 = or_b32_imm %99, 65536
          %101 = mov_b32 1073741888
          %102 = mov_b64_pack %100, %101
          %103 = add_s64_imm %102, 2
          %104 = add_s64_imm %102, 4
          %105 = add_s64_imm %102, 6
          %106 = and_b32_imm %97, 262143
          %107 = shr_u32_imm %106, 4
          %108 = or_b32_imm %107, 65536
          %109 = mov_b64_pack %108, %101
          %110 = add_s64_imm %109, 2
          %111 = add_s64_imm %109, 4
          %112 = add_s64_imm %109, 6
          wgmma_fence
          %113 = wgmma_m64n32k16_bf16_zero %102, %109
          %114 = wgmma_m64n32k16_bf16 %103, %110, %113
          %115 = wgmma_m64n32k16_bf16 %104, %111, %114
          %qk = wgmma_m64n32k16_bf16 %105, %112, %115
          wgmma_commit_group
          %qk_1 = wgmma_wait_group %qk, 0
          low.scf.if %elected {
            mbarrier_arrive %92 {offset = 16}
          }
          %116 = setp_lt_s32_imm %row_1, 1
          %117 = slice %qk_1[0] : reg<nvptx.b32 x16> -> reg<nvptx.b32>
          %118 = slice %qk_1[1] : reg<nvptx.b32 x16> -> reg<nvptx.b32>
          %119 = slice %qk_1[2] : reg<nvptx.b32 x16> -> reg<nvptx.b32>
          %120 = slice %qk_1[3] : reg<nvptx.b32 x16> -> reg<nvptx.b32>
          %121 = slice %qk_1[4] : reg<nvptx.b32 x16> -> reg<nvptx.b32>
          %122 = slice %qk_1[5] : reg<nvptx.b32 x16> -> reg<nvptx.b32>
          %123 = slice %qk_1[6] : reg<nvptx.b32 x16> -> reg<nvptx.b32>
          %124 = slice %qk_1[7] : reg<nvptx.b32 x16> -> reg<nvptx.b32>
          %125 = slice %qk_1[8] : reg<nvptx.b32 x16> -> reg<nvptx.b32>
          %126 = slice %qk_1[9] : reg<nvptx.b32 x16> -> reg<nvptx.b32>
          %127 = slice %qk_1[10] : reg<nvptx.b32 x16> -> reg<nvptx.b32>
          %128 = slice %qk_1[11] : reg<nvptx.b32 x16> -> reg<nvptx.b32>
          %129 = slice %qk_1[12] : reg<nvptx.b32 x16> -> reg<nvptx.b32>
          %130 = slice %qk_1[13] : reg<nvptx.b32 x16> -> reg<nvptx.b32>
          %131 = slice %qk_1[14] : reg<nvptx.b32 x16> -> reg<nvptx.b32>
          %132 = slice %qk_1[15] : reg<nvptx.b32 x16> -> reg<nvptx.b32>
          %mask, %mask_1, %mask_2, %mask_3, %mask_4, %mask_5, %mask_6, %mask_7, %mask_8, %mask_9, %mask_10, %mask_11, %mask_12, %mask_13, %mask_14, %mask_15 = low.scf.if %116 -> (reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>) {
            %133 = mul_lo_s32_imm %60, 16
            %134 = shr_u32_imm %1, 2
            %135 = and_b32_imm %1, 3
            %136 = mul_lo_s32_imm %135, 2
            %137 = add_s32 %133, %134
            %138 = sub_s32 %137, %136
            %139 = add_s32 %row_1, %138
            %140 = mov_b32 -8388608
            %141 = setp_gt_s32_imm %139, -31
            %142 = selp_b32 %117, %140, %141
            %143 = setp_gt_s32_imm %139, -30
            %144 = selp_b32 %118, %140, %143
            %145 = setp_gt_s32_imm %139, -39
            %146 = selp_b32 %119, %140, %145
            %147 = setp_gt_s32_imm %139, -38
            %148 = selp_b32 %120, %140, %147
            %149 = setp_gt_s32_imm %139, -23
            %150 = selp_b32 %121, %140, %149
            %151 = setp_gt_s32_imm %139, -22
            %152 = selp_b32 %122, %140, %151
            %153 = selp_b32 %123, %140, %141
            %154 = selp_b32 %124, %140, %143
            %155 = setp_gt_s32_imm %139, -15
            %156 = selp_b32 %125, %140, %155
            %157 = setp_gt_s32_imm %139, -14
            %158 = selp_b32 %126, %140, %157
            %159 = selp_b32 %127, %140, %149
            %160 = selp_b32 %128, %140, %151
            %161 = setp_gt_s32_imm %139, -7
            %162 = selp_b32 %129, %140, %161
            %163 = setp_gt_s32_imm %139, -6
            %164 = selp_b32 %130, %140, %163
            %165 = selp_b32 %131, %140, %155
            %166 = selp_b32 %132, %140, %157
            low.scf.yield %142, %144, %146, %148, %150, %152, %153, %154, %156, %158, %159, %160, %162, %164, %165, %166 : reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>
          } else {
            low.scf.yield %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127, %128, %129, %130, %131, %132 : reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>
          }
          %167 = max_f32 %mask, %mask_4
          %168 = max_f32 %167, %mask_8
          %169 = max_f32 %168, %mask_12
          %170 = max_f32 %mask_1, %mask_5
          %171 = max_f32 %170, %mask_9
          %172 = max_f32 %171, %mask_13
          %173 = max_f32 %169, %172
          %174 = max_f32 %mask_2, %mask_6
          %175 = max_f32 %174, %mask_10
          %176 = max_f32 %175, %mask_14
          %177 = max_f32 %mask_3, %mask_7
          %178 = max_f32 %177, %mask_11
          %179 = max_f32 %178, %mask_15
          %180 = max_f32 %176, %179
          %181 = shfl_bfly_b32 %173, 1
          %182 = max_f32 %173, %181
          %183 = shfl_bfly_b32 %180, 1
          %184 = max_f32 %180, %183
          %185 = shfl_bfly_b32 %182, 2
          %max = max_f32 %182, %185
          %186 = shfl_bfly_b32 %184, 2
          %max_1 = max_f32 %184, %186
          %187 = mov_b32 -1103582661
          %188 = mul_rn_f32 %max, %187
          %shift_2 = min_f32 %188, %fill
          %189 = mul_rn_f32 %max_1, %187
          %shift_3 = min_f32 %189, %fill
          %190 = sub_rn_f32 %shift_2, %fill
          %decay = ex2_approx_ftz_f32 %190
          %191 = sub_rn_f32 %shift_3, %fill
          %decay_1 = ex2_approx_ftz_f32 %191
          %192 = mov_b32 1043900987
          %193 = fma_rn_f32 %mask, %192, %shift_2
          %exp = ex2_approx_ftz_f32 %193
          %194 = fma_rn_f32 %mask_1, %192, %shift_2
          %exp_1 = ex2_approx_ftz_f32 %194
          %195 = fma_rn_f32 %mask_2, %192, %shift_3
          %exp_2 = ex2_approx_ftz_f32 %195
          %196 = fma_rn_f32 %mask_3, %192, %shift_3
          %exp_3 = ex2_approx_ftz_f32 %196
          %197 = fma_rn_f32 %mask_4, %192, %shift_2
          %exp_4 = ex2_approx_ftz_f32 %197
          %198 = fma_rn_f32 %mask_5, %192, %shift_2
          %exp_5 = ex2_approx_ftz_f32 %198
          %199 = fma_rn_f32 %mask_6, %192, %shift_3
          %exp_6 = ex2_approx_ftz_f32 %199
          %200 = fma_rn_f32 %mask_7, %192, %shift_3
          %exp_7 = ex2_approx_ftz_f32 %200
          %201 = fma_rn_f32 %mask_8, %192, %shift_2
          %exp_8 = ex2_approx_ftz_f32 %201
          %202 = fma_rn_f32 %mask_9, %192, %shift_2
          %exp_9 = ex2_approx_ftz_f32 %202
          %203 = fma_rn_f32 %mask_10, %192, %shift_3
          %exp_10 = ex2_approx_ftz_f32 %203
          %204 = fma_rn_f32 %mask_11, %192, %shift_3
          %exp_11 = ex2_approx_ftz_f32 %204
          %205 = fma_rn_f32 %mask_12, %192, %shift_2
          %exp_12 = ex2_approx_ftz_f32 %205
          %206 = fma_rn_f32 %mask_13, %192, %shift_2
          %exp_13 = ex2_approx_ftz_f32 %206
          %207 = fma_rn_f32 %mask_14, %192, %shift_3
          %exp_14 = ex2_approx_ftz_f32 %207
          %208 = fma_rn_f32 %mask_15, %192, %shift_3
          %exp_15 = ex2_approx_ftz_f32 %208
          %209 = copy %61 : reg<nvptx.b32> -> reg<nvptx.b32>
          %rescale = mul_rn_f32 %209, %decay
          %rescale_1 = mul_rn_f32 %209, %decay
          %rescale_2 = mul_rn_f32 %209, %decay_1
          %rescale_3 = mul_rn_f32 %209, %decay_1
          %rescale_4 = mul_rn_f32 %209, %decay
          %rescale_5 = mul_rn_f32 %209, %decay
          %rescale_6 = mul_rn_f32 %209, %decay_1
          %rescale_7 = mul_rn_f32 %209, %decay_1
          %rescale_8 = mul_rn_f32 %209, %decay
          %rescale_9 = mul_rn_f32 %209, %decay
          %rescale_10 = mul_rn_f32 %209, %decay_1
          %rescale_11 = mul_rn_f32 %209, %decay_1
          %rescale_12 = mul_rn_f32 %209, %decay
          %rescale_13 = mul_rn_f32 %209, %decay
          %rescale_14 = mul_rn_f32 %209, %decay_1
          %rescale_15 = mul_rn_f32 %209, %decay_1
          %rescale_16 = mul_rn_f32 %209, %decay
          %rescale_17 = mul_rn_f32 %209, %decay
          %rescale_18 = mul_rn_f32 %209, %decay_1
          %rescale_19 = mul_rn_f32 %209, %decay_1
          %rescale_20 = mul_rn_f32 %209, %decay
          %rescale_21 = mul_rn_f32 %209, %decay
          %rescale_22 = mul_rn_f32 %209, %decay_1
          %rescale_23 = mul_rn_f32 %209, %decay_1
          %rescale_24 = mul_rn_f32 %209, %decay
          %rescale_25 = mul_rn_f32 %209, %decay
          %rescale_26 = mul_rn_f32 %209, %decay_1
          %rescale_27 = mul_rn_f32 %209, %decay_1
          %rescale_28 = mul_rn_f32 %209, %decay
          %rescale_29 = mul_rn_f32 %209, %decay
          %rescale_30 = mul_rn_f32 %209, %decay_1
          %rescale_31 = mul_rn_f32 %209, %decay_1
          %210 = add_rn_f32 %exp, %exp_4
          %211 = add_rn_f32 %210, %exp_8
          %212 = add_rn_f32 %211, %exp_12
          %213 = add_rn_f32 %exp_1, %exp_5
          %214 = add_rn_f32 %213, %exp_9
          %215 = add_rn_f32 %214, %exp_13
          %sum = add_rn_f32 %212, %215
          %216 = add_rn_f32 %exp_2, %exp_6
          %217 = add_rn_f32 %216, %exp_10
          %218 = add_rn_f32 %217, %exp_14
          %219 = add_rn_f32 %exp_3, %exp_7
          %220 = add_rn_f32 %219, %exp_11
          %221 = add_rn_f32 %220, %exp_15
          %sum_1 = add_rn_f32 %218, %221
          %convert = cvt_rn_bf16x2_f32 %exp_1, %exp
          %convert_1 = cvt_rn_bf16x2_f32 %exp_3, %exp_2
          %convert_2 = cvt_rn_bf16x2_f32 %exp_5, %exp_4
          %convert_3 = cvt_rn_bf16x2_f32 %exp_7, %exp_6
          %convert_4 = cvt_rn_bf16x2_f32 %exp_9, %exp_8
          %convert_5 = cvt_rn_bf16x2_f32 %exp_11, %exp_10
          %convert_6 = cvt_rn_bf16x2_f32 %exp_13, %exp_12
          %convert_7 = cvt_rn_bf16x2_f32 %exp_15, %exp_14
          %222 = copy %61 : reg<nvptx.b32> -> reg<nvptx.b32>
          %223 = copy %61 : reg<nvptx.b32> -> reg<nvptx.b32>
          %224 = concat(%rescale, %rescale_1, %rescale_2, %rescale_3, %rescale_4, %rescale_5, %rescale_6, %rescale_7, %rescale_8, %rescale_9, %rescale_10, %rescale_11, %rescale_12, %rescale_13, %rescale_14, %rescale_15, %rescale_16, %rescale_17, %rescale_18, %rescale_19, %rescale_20, %rescale_21, %rescale_22, %rescale_23, %rescale_24, %rescale_25, %rescale_26, %rescale_27, %rescale_28, %rescale_29, %rescale_30, %rescale_31) : (reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>) -> reg<nvptx.b32 x32>
          %225, %total_2, %total_3, %decay_2, %decay_3, %sum_2, %sum_3, %rescale_32, %convert_8, %convert_9, %convert_10, %convert_11, %convert_12, %convert_13, %convert_14, %convert_15, %shift_4, %shift_5 = low.scf.for [%63 to %key_tiles_1 step %63] iter_args(%67: reg<nvptx.b32>, %222: reg<nvptx.b32>, %223: reg<nvptx.b32>, %decay: reg<nvptx.b32>, %decay_1: reg<nvptx.b32>, %sum: reg<nvptx.b32>, %sum_1: reg<nvptx.b32>, %224: reg<nvptx.b32 x32>, %convert: reg<nvptx.b32>, %convert_1: reg<nvptx.b32>, %convert_2: reg<nvptx.b32>, %convert_3: reg<nvptx.b32>, %convert_4: reg<nvptx.b32>, %convert_5: reg<nvptx.b32>, %convert_6: reg<nvptx.b32>, %convert_7: reg<nvptx.b32>, %shift_2: reg<nvptx.b32>, %shift_3: reg<nvptx.b32>) -> (reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32 x32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>) do(%j_1: reg<nvptx.b32>, %226: reg<nvptx.b32>, %total_4: reg<nvptx.b32>, %total_5: reg<nvptx.b32>, %decay_4: reg<nvptx.b32>, %decay_5: reg<nvptx.b32>, %sum_4: reg<nvptx.b32>, %sum_5: reg<nvptx.b32>, %rescale_33: reg<nvptx.b32 x32>, %convert_16: reg<nvptx.b32>, %convert_17: reg<nvptx.b32>, %convert_18: reg<nvptx.b32>, %convert_19: reg<nvptx.b32>, %convert_20: reg<nvptx.b32>, %convert_21: reg<nvptx.b32>, %convert_22: reg<nvptx.b32>, %convert_23: reg<nvptx.b32>, %shift_6: reg<nvptx.b32>, %shift_7: reg<nvptx.b32>) {
            %227 = add_s32_imm %226, 1
            %228 = and_b32_imm %227, 3
            %229 = and_b32_imm %228, 1
            %230 = mul_lo_s32_imm %229, 8
            %231 = add_s32 %k_ring, %230
            %232 = shr_u32_imm %228, 1
            mbarrier_wait %231, %232
            %233 = mul_lo_s32_imm %229, 4096
            %234 = add_s32 %k, %233
            %235 = and_b32_imm %234, 262143
            %236 = shr_u32_imm %235, 4
            %237 = or_b32_imm %236, 65536
            %238 = mov_b64_pack %237, %101
            %239 = add_s64_imm %238, 2
            %240 = add_s64_imm %238, 4
            %241 = add_s64_imm %238, 6
            wgmma_fence
            %242 = wgmma_m64n32k16_bf16_zero %102, %238
            %243 = wgmma_m64n32k16_bf16 %103, %239, %242
            %244 = wgmma_m64n32k16_bf16 %104, %240, %243
            %qk_2 = wgmma_m64n32k16_bf16 %105, %241, %244
            wgmma_commit_group
            %total_6 = fma_rn_f32 %total_4, %decay_4, %sum_4
            %total_7 = fma_rn_f32 %total_5, %decay_5, %sum_5
            %245 = and_b32_imm %226, 1
            %246 = mul_lo_s32_imm %245, 8
            %247 = add_s32 %v_ring, %246
            %248 = shr_u32_imm %226, 1
            mbarrier_wait %247, %248
            %249 = mul_lo_s32_imm %245, 4096
            %250 = add_s32 %v, %249
            %251 = concat(%convert_16, %convert_17, %convert_18, %convert_19) : (reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>) -> reg<nvptx.b32 x4>
            %252 = concat(%convert_20, %convert_21, %convert_22, %convert_23) : (reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>) -> reg<nvptx.b32 x4>
            %253 = and_b32_imm %250, 262143
            %254 = shr_u32_imm %253, 4
            %255 = or_b32_imm %254, 16777216
            %256 = mov_b64_pack %255, %101
            %257 = add_s64_imm %256, 128
            wgmma_fence
            %258 = wgmma_m64n64k16_bf16_rs %251, %256, %rescale_33 {transpose_b = 1}
            %pv = wgmma_m64n64k16_bf16_rs %252, %257, %258 {transpose_b = 1}
            wgmma_commit_group
            %qk_3 = wgmma_wait_group %qk_2, 1
            low.scf.if %elected {
              mbarrier_arrive %231 {offset = 16}
            }
            %259 = mul_lo_s32_imm %j_1, 32
            %260 = sub_s32 %row_1, %259
            %261 = setp_lt_s32_imm %260, 1
            %262 = slice %qk_3[0] : reg<nvptx.b32 x16> -> reg<nvptx.b32>
            %263 = slice %qk_3[1] : reg<nvptx.b32 x16> -> reg<nvptx.b32>
            %264 = slice %qk_3[2] : reg<nvptx.b32 x16> -> reg<nvptx.b32>
            %265 = slice %qk_3[3] : reg<nvptx.b32 x16> -> reg<nvptx.b32>
            %266 = slice %qk_3[4] : reg<nvptx.b32 x16> -> reg<nvptx.b32>
            %267 = slice %qk_3[5] : reg<nvptx.b32 x16> -> reg<nvptx.b32>
            %268 = slice %qk_3[6] : reg<nvptx.b32 x16> -> reg<nvptx.b32>
            %269 = slice %qk_3[7] : reg<nvptx.b32 x16> -> reg<nvptx.b32>
            %270 = slice %qk_3[8] : reg<nvptx.b32 x16> -> reg<nvptx.b32>
            %271 = slice %qk_3[9] : reg<nvptx.b32 x16> -> reg<nvptx.b32>
            %272 = slice %qk_3[10] : reg<nvptx.b32 x16> -> reg<nvptx.b32>
            %273 = slice %qk_3[11] : reg<nvptx.b32 x16> -> reg<nvptx.b32>
            %274 = slice %qk_3[12] : reg<nvptx.b32 x16> -> reg<nvptx.b32>
            %275 = slice %qk_3[13] : reg<nvptx.b32 x16> -> reg<nvptx.b32>
            %276 = slice %qk_3[14] : reg<nvptx.b32 x16> -> reg<nvptx.b32>
            %277 = slice %qk_3[15] : reg<nvptx.b32 x16> -> reg<nvptx.b32>
            %mask_16, %mask_17, %mask_18, %mask_19, %mask_20, %mask_21, %mask_22, %mask_23, %mask_24, %mask_25, %mask_26, %mask_27, %mask_28, %mask_29, %mask_30, %mask_31 = low.scf.if %261 -> (reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>) {
              %278 = mul_lo_s32_imm %60, 16
              %279 = shr_u32_imm %1, 2
              %280 = and_b32_imm %1, 3
              %281 = mul_lo_s32_imm %280, 2
              %282 = add_s32 %278, %279
              %283 = sub_s32 %282, %281
              %284 = add_s32 %260, %283
              %285 = mov_b32 -8388608
              %286 = setp_gt_s32_imm %284, -31
              %287 = selp_b32 %262, %285, %286
              %288 = setp_gt_s32_imm %284, -30
              %289 = selp_b32 %263, %285, %288
              %290 = setp_gt_s32_imm %284, -39
              %291 = selp_b32 %264, %285, %290
              %292 = setp_gt_s32_imm %284, -38
              %293 = selp_b32 %265, %285, %292
              %294 = setp_gt_s32_imm %284, -23
              %295 = selp_b32 %266, %285, %294
              %296 = setp_gt_s32_imm %284, -22
              %297 = selp_b32 %267, %285, %296
              %298 = selp_b32 %268, %285, %286
              %299 = selp_b32 %269, %285, %288
              %300 = setp_gt_s32_imm %284, -15
              %301 = selp_b32 %270, %285, %300
              %302 = setp_gt_s32_imm %284, -14
              %303 = selp_b32 %271, %285, %302
              %304 = selp_b32 %272, %285, %294
              %305 = selp_b32 %273, %285, %296
              %306 = setp_gt_s32_imm %284, -7
              %307 = selp_b32 %274, %285, %306
              %308 = setp_gt_s32_imm %284, -6
              %309 = selp_b32 %275, %285, %308
              %310 = selp_b32 %276, %285, %300
              %311 = selp_b32 %277, %285, %302
              low.scf.yield %287, %289, %291, %293, %295, %297, %298, %299, %301, %303, %304, %305, %307, %309, %310, %311 : reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>
            } else {
              low.scf.yield %262, %263, %264, %265, %266, %267, %268, %269, %270, %271, %272, %273, %274, %275, %276, %277 : reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>
            }
            %312 = max_f32 %mask_16, %mask_20
            %313 = max_f32 %312, %mask_24
            %314 = max_f32 %313, %mask_28
            %315 = max_f32 %mask_17, %mask_21
            %316 = max_f32 %315, %mask_25
            %317 = max_f32 %316, %mask_29
            %318 = max_f32 %314, %317
            %319 = max_f32 %mask_18, %mask_22
            %320 = max_f32 %319, %mask_26
            %321 = max_f32 %320, %mask_30
            %322 = max_f32 %mask_19, %mask_23
            %323 = max_f32 %322, %mask_27
            %324 = max_f32 %323, %mask_31
            %325 = max_f32 %321, %324
            %326 = shfl_bfly_b32 %318, 1
            %327 = max_f32 %318, %326
            %328 = shfl_bfly_b32 %325, 1
            %329 = max_f32 %325, %328
            %330 = shfl_bfly_b32 %327, 2
            %max_2 = max_f32 %327, %330
            %331 = shfl_bfly_b32 %329, 2
            %max_3 = max_f32 %329, %331
            %332 = mul_rn_f32 %max_2, %187
            %shift_8 = min_f32 %332, %shift_6
            %333 = mul_rn_f32 %max_3, %187
            %shift_9 = min_f32 %333, %shift_7
            %334 = sub_rn_f32 %shift_8, %shift_6
            %decay_6 = ex2_approx_ftz_f32 %334
            %335 = sub_rn_f32 %shift_9, %shift_7
            %decay_7 = ex2_approx_ftz_f32 %335
            %pv_1 = wgmma_wait_group %pv, 0
            low.scf.if %elected {
              mbarrier_arrive %247 {offset = 16}
            }
            %336 = fma_rn_f32 %mask_16, %192, %shift_8
            %exp_16 = ex2_approx_ftz_f32 %336
            %337 = fma_rn_f32 %mask_17, %192, %shift_8
            %exp_17 = ex2_approx_ftz_f32 %337
            %338 = fma_rn_f32 %mask_18, %192, %shift_9
            %exp_18 = ex2_approx_ftz_f32 %338
            %339 = fma_rn_f32 %mask_19, %192, %shift_9
            %exp_19 = ex2_approx_ftz_f32 %339
            %340 = fma_rn_f32 %mask_20, %192, %shift_8
            %exp_20 = ex2_approx_ftz_f32 %340
            %341 = fma_rn_f32 %mask_21, %192, %shift_8
            %exp_21 = ex2_approx_ftz_f32 %341
            %342 = fma_rn_f32 %mask_22, %192, %shift_9
            %exp_22 = ex2_approx_ftz_f32 %342
            %343 = fma_rn_f32 %mask_23, %192, %shift_9
            %exp_23 = ex2_approx_ftz_f32 %343
            %344 = fma_rn_f32 %mask_24, %192, %shift_8
            %exp_24 = ex2_approx_ftz_f32 %344
            %345 = fma_rn_f32 %mask_25, %192, %shift_8
            %exp_25 = ex2_approx_ftz_f32 %345
            %346 = fma_rn_f32 %mask_26, %192, %shift_9
            %exp_26 = ex2_approx_ftz_f32 %346
            %347 = fma_rn_f32 %mask_27, %192, %shift_9
            %exp_27 = ex2_approx_ftz_f32 %347
            %348 = fma_rn_f32 %mask_28, %192, %shift_8
            %exp_28 = ex2_approx_ftz_f32 %348
            %349 = fma_rn_f32 %mask_29, %192, %shift_8
            %exp_29 = ex2_approx_ftz_f32 %349
            %350 = fma_rn_f32 %mask_30, %192, %shift_9
            %exp_30 = ex2_approx_ftz_f32 %350
            %351 = fma_rn_f32 %mask_31, %192, %shift_9
            %exp_31 = ex2_approx_ftz_f32 %351
            %352 = slice %pv_1[0] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
            %rescale_34 = mul_rn_f32 %352, %decay_6
            %353 = slice %pv_1[1] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
            %rescale_35 = mul_rn_f32 %353, %decay_6
            %354 = slice %pv_1[2] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
            %rescale_36 = mul_rn_f32 %354, %decay_7
            %355 = slice %pv_1[3] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
            %rescale_37 = mul_rn_f32 %355, %decay_7
            %356 = slice %pv_1[4] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
            %rescale_38 = mul_rn_f32 %356, %decay_6
            %357 = slice %pv_1[5] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
            %rescale_39 = mul_rn_f32 %357, %decay_6
            %358 = slice %pv_1[6] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
            %rescale_40 = mul_rn_f32 %358, %decay_7
            %359 = slice %pv_1[7] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
            %rescale_41 = mul_rn_f32 %359, %decay_7
            %360 = slice %pv_1[8] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
            %rescale_42 = mul_rn_f32 %360, %decay_6
            %361 = slice %pv_1[9] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
            %rescale_43 = mul_rn_f32 %361, %decay_6
            %362 = slice %pv_1[10] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
            %rescale_44 = mul_rn_f32 %362, %decay_7
            %363 = slice %pv_1[11] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
            %rescale_45 = mul_rn_f32 %363, %decay_7
            %364 = slice %pv_1[12] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
            %rescale_46 = mul_rn_f32 %364, %decay_6
            %365 = slice %pv_1[13] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
            %rescale_47 = mul_rn_f32 %365, %decay_6
            %366 = slice %pv_1[14] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
            %rescale_48 = mul_rn_f32 %366, %decay_7
            %367 = slice %pv_1[15] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
            %rescale_49 = mul_rn_f32 %367, %decay_7
            %368 = slice %pv_1[16] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
            %rescale_50 = mul_rn_f32 %368, %decay_6
            %369 = slice %pv_1[17] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
            %rescale_51 = mul_rn_f32 %369, %decay_6
            %370 = slice %pv_1[18] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
            %rescale_52 = mul_rn_f32 %370, %decay_7
            %371 = slice %pv_1[19] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
            %rescale_53 = mul_rn_f32 %371, %decay_7
            %372 = slice %pv_1[20] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
            %rescale_54 = mul_rn_f32 %372, %decay_6
            %373 = slice %pv_1[21] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
            %rescale_55 = mul_rn_f32 %373, %decay_6
            %374 = slice %pv_1[22] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
            %rescale_56 = mul_rn_f32 %374, %decay_7
            %375 = slice %pv_1[23] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
            %rescale_57 = mul_rn_f32 %375, %decay_7
            %376 = slice %pv_1[24] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
            %rescale_58 = mul_rn_f32 %376, %decay_6
            %377 = slice %pv_1[25] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
            %rescale_59 = mul_rn_f32 %377, %decay_6
            %378 = slice %pv_1[26] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
            %rescale_60 = mul_rn_f32 %378, %decay_7
            %379 = slice %pv_1[27] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
            %rescale_61 = mul_rn_f32 %379, %decay_7
            %380 = slice %pv_1[28] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
            %rescale_62 = mul_rn_f32 %380, %decay_6
            %381 = slice %pv_1[29] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
            %rescale_63 = mul_rn_f32 %381, %decay_6
            %382 = slice %pv_1[30] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
            %rescale_64 = mul_rn_f32 %382, %decay_7
            %383 = slice %pv_1[31] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
            %rescale_65 = mul_rn_f32 %383, %decay_7
            %384 = add_rn_f32 %exp_16, %exp_20
            %385 = add_rn_f32 %384, %exp_24
            %386 = add_rn_f32 %385, %exp_28
            %387 = add_rn_f32 %exp_17, %exp_21
            %388 = add_rn_f32 %387, %exp_25
            %389 = add_rn_f32 %388, %exp_29
            %sum_6 = add_rn_f32 %386, %389
            %390 = add_rn_f32 %exp_18, %exp_22
            %391 = add_rn_f32 %390, %exp_26
            %392 = add_rn_f32 %391, %exp_30
            %393 = add_rn_f32 %exp_19, %exp_23
            %394 = add_rn_f32 %393, %exp_27
            %395 = add_rn_f32 %394, %exp_31
            %sum_7 = add_rn_f32 %392, %395
            %convert_24 = cvt_rn_bf16x2_f32 %exp_17, %exp_16
            %convert_25 = cvt_rn_bf16x2_f32 %exp_19, %exp_18
            %convert_26 = cvt_rn_bf16x2_f32 %exp_21, %exp_20
            %convert_27 = cvt_rn_bf16x2_f32 %exp_23, %exp_22
            %convert_28 = cvt_rn_bf16x2_f32 %exp_25, %exp_24
            %convert_29 = cvt_rn_bf16x2_f32 %exp_27, %exp_26
            %convert_30 = cvt_rn_bf16x2_f32 %exp_29, %exp_28
            %convert_31 = cvt_rn_bf16x2_f32 %exp_31, %exp_30
            %396 = concat(%rescale_34, %rescale_35, %rescale_36, %rescale_37, %rescale_38, %rescale_39, %rescale_40, %rescale_41, %rescale_42, %rescale_43, %rescale_44, %rescale_45, %rescale_46, %rescale_47, %rescale_48, %rescale_49, %rescale_50, %rescale_51, %rescale_52, %rescale_53, %rescale_54, %rescale_55, %rescale_56, %rescale_57, %rescale_58, %rescale_59, %rescale_60, %rescale_61, %rescale_62, %rescale_63, %rescale_64, %rescale_65) : (reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>) -> reg<nvptx.b32 x32>
            low.scf.yield %228, %total_6, %total_7, %decay_6, %decay_7, %sum_6, %sum_7, %396, %convert_24, %convert_25, %convert_26, %convert_27, %convert_28, %convert_29, %convert_30, %convert_31, %shift_8, %shift_9 : reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32 x32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>
          }
          %total_8 = fma_rn_f32 %total_2, %decay_2, %sum_2
          %total_9 = fma_rn_f32 %total_3, %decay_3, %sum_3
          %397 = and_b32_imm %225, 1
          %398 = mul_lo_s32_imm %397, 8
          %399 = add_s32 %v_ring, %398
          %400 = shr_u32_imm %225, 1
          mbarrier_wait %399, %400
          %401 = mul_lo_s32_imm %397, 4096
          %402 = add_s32 %v, %401
          %403 = concat(%convert_8, %convert_9, %convert_10, %convert_11) : (reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>) -> reg<nvptx.b32 x4>
          %404 = concat(%convert_12, %convert_13, %convert_14, %convert_15) : (reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>) -> reg<nvptx.b32 x4>
          %405 = and_b32_imm %402, 262143
          %406 = shr_u32_imm %405, 4
          %407 = or_b32_imm %406, 16777216
          %408 = mov_b64_pack %407, %101
          %409 = add_s64_imm %408, 128
          wgmma_fence
          %410 = wgmma_m64n64k16_bf16_rs %403, %408, %rescale_32 {transpose_b = 1}
          %pv_2 = wgmma_m64n64k16_bf16_rs %404, %409, %410 {transpose_b = 1}
          wgmma_commit_group
          %pv_3 = wgmma_wait_group %pv_2, 0
          low.scf.if %elected {
            mbarrier_arrive %399 {offset = 16}
          }
          %411 = add_s32_imm %225, 1
          %412 = and_b32_imm %411, 3
          low.scf.yield %412, %pv_3, %shift_4, %shift_5, %total_8, %total_9 : reg<nvptx.b32>, reg<nvptx.b32 x32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>
        } else {
          %413 = concat(%61, %61, %61, %61, %61, %61, %61, %61, %61, %61, %61, %61, %61, %61, %61, %61, %61, %61, %61, %61, %61, %61, %61, %61, %61, %61, %61, %61, %61, %61, %61, %61) : (reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>) -> reg<nvptx.b32 x32>
          %414 = copy %61 : reg<nvptx.b32> -> reg<nvptx.b32>
          %415 = copy %61 : reg<nvptx.b32> -> reg<nvptx.b32>
          low.scf.yield %67, %413, %fill, %fill, %414, %415 : reg<nvptx.b32>, reg<nvptx.b32 x32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>
        }
        low.scf.if %elected {
          mbarrier_arrive %86 {offset = 16}
        }
        %416 = shfl_bfly_b32 %total, 1
        %417 = add_rn_f32 %total, %416
        %418 = shfl_bfly_b32 %total_1, 1
        %419 = add_rn_f32 %total_1, %418
        %420 = shfl_bfly_b32 %417, 2
        %whole = add_rn_f32 %417, %420
        %421 = shfl_bfly_b32 %419, 2
        %whole_1 = add_rn_f32 %419, %421
        %422 = mov_b32 226492416
        %423 = max_f32 %whole, %422
        %424 = mov_b32 1065353216
        %425 = rcp_approx_ftz_f32 %423
        %invert = mul_rn_f32 %424, %425
        %426 = max_f32 %whole_1, %422
        %427 = rcp_approx_ftz_f32 %426
        %invert_1 = mul_rn_f32 %424, %427
        %428 = slice %sums[0] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
        %out0 = mul_rn_f32 %428, %invert
        %429 = slice %sums[1] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
        %out0_1 = mul_rn_f32 %429, %invert
        %430 = slice %sums[2] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
        %out0_2 = mul_rn_f32 %430, %invert_1
        %431 = slice %sums[3] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
        %out0_3 = mul_rn_f32 %431, %invert_1
        %432 = slice %sums[4] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
        %out0_4 = mul_rn_f32 %432, %invert
        %433 = slice %sums[5] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
        %out0_5 = mul_rn_f32 %433, %invert
        %434 = slice %sums[6] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
        %out0_6 = mul_rn_f32 %434, %invert_1
        %435 = slice %sums[7] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
        %out0_7 = mul_rn_f32 %435, %invert_1
        %436 = slice %sums[8] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
        %out0_8 = mul_rn_f32 %436, %invert
        %437 = slice %sums[9] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
        %out0_9 = mul_rn_f32 %437, %invert
        %438 = slice %sums[10] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
        %out0_10 = mul_rn_f32 %438, %invert_1
        %439 = slice %sums[11] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
        %out0_11 = mul_rn_f32 %439, %invert_1
        %440 = slice %sums[12] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
        %out0_12 = mul_rn_f32 %440, %invert
        %441 = slice %sums[13] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
        %out0_13 = mul_rn_f32 %441, %invert
        %442 = slice %sums[14] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
        %out0_14 = mul_rn_f32 %442, %invert_1
        %443 = slice %sums[15] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
        %out0_15 = mul_rn_f32 %443, %invert_1
        %444 = slice %sums[16] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
        %out0_16 = mul_rn_f32 %444, %invert
        %445 = slice %sums[17] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
        %out0_17 = mul_rn_f32 %445, %invert
        %446 = slice %sums[18] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
        %out0_18 = mul_rn_f32 %446, %invert_1
        %447 = slice %sums[19] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
        %out0_19 = mul_rn_f32 %447, %invert_1
        %448 = slice %sums[20] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
        %out0_20 = mul_rn_f32 %448, %invert
        %449 = slice %sums[21] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
        %out0_21 = mul_rn_f32 %449, %invert
        %450 = slice %sums[22] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
        %out0_22 = mul_rn_f32 %450, %invert_1
        %451 = slice %sums[23] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
        %out0_23 = mul_rn_f32 %451, %invert_1
        %452 = slice %sums[24] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
        %out0_24 = mul_rn_f32 %452, %invert
        %453 = slice %sums[25] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
        %out0_25 = mul_rn_f32 %453, %invert
        %454 = slice %sums[26] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
        %out0_26 = mul_rn_f32 %454, %invert_1
        %455 = slice %sums[27] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
        %out0_27 = mul_rn_f32 %455, %invert_1
        %456 = slice %sums[28] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
        %out0_28 = mul_rn_f32 %456, %invert
        %457 = slice %sums[29] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
        %out0_29 = mul_rn_f32 %457, %invert
        %458 = slice %sums[30] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
        %out0_30 = mul_rn_f32 %458, %invert_1
        %459 = slice %sums[31] : reg<nvptx.b32 x32> -> reg<nvptx.b32>
        %out0_31 = mul_rn_f32 %459, %invert_1
        tma_store_wait_group 0
        bar_sync_named %62, 128
        %460 = mul_lo_s32_imm %60, 16
        %461 = cvt_rn_bf16x2_f32 %out0_1, %out0
        %462 = cvt_rn_bf16x2_f32 %out0_3, %out0_2
        %463 = cvt_rn_bf16x2_f32 %out0_5, %out0_4
        %464 = cvt_rn_bf16x2_f32 %out0_7, %out0_6
        %465 = concat(%461, %462, %463, %464) : (reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>) -> reg<nvptx.b32 x4>
        %466 = shr_u32_imm %1, 3
        %467 = and_b32_imm %466, 1
        %468 = mul_lo_s32_imm %467, 8
        %469 = shr_u32_imm %1, 4
        %470 = mul_lo_s32_imm %469, 8
        %471 = and_b32_imm %1, 7
        %472 = add_s32 %468, %471
        %473 = add_s32 %472, %460
        %474 = mul_lo_s32_imm %470, 2
        %475 = and_b32_imm %473, 7
        %476 = mul_lo_s32_imm %475, 16
        %477 = xor_b32 %474, %476
        %478 = mul_lo_s32_imm %473, 128
        %479 = add_s32 %478, %477
        %480 = add_s32 %results, %479
        stmatrix_x4 %480, %465
        %481 = cvt_rn_bf16x2_f32 %out0_9, %out0_8
        %482 = cvt_rn_bf16x2_f32 %out0_11, %out0_10
        %483 = cvt_rn_bf16x2_f32 %out0_13, %out0_12
        %484 = cvt_rn_bf16x2_f32 %out0_15, %out0_14
        %485 = concat(%481, %482, %483, %484) : (reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>) -> reg<nvptx.b32 x4>
        %486 = add_s32_imm %474, 32
        %487 = xor_b32 %486, %476
        %488 = add_s32 %478, %487
        %489 = add_s32 %results, %488
        stmatrix_x4 %489, %485
        %490 = cvt_rn_bf16x2_f32 %out0_17, %out0_16
        %491 = cvt_rn_bf16x2_f32 %out0_19, %out0_18
        %492 = cvt_rn_bf16x2_f32 %out0_21, %out0_20
        %493 = cvt_rn_bf16x2_f32 %out0_23, %out0_22
        %494 = concat(%490, %491, %492, %493) : (reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>) -> reg<nvptx.b32 x4>
        %495 = add_s32_imm %474, 64
        %496 = xor_b32 %495, %476
        %497 = add_s32 %478, %496
        %498 = add_s32 %results, %497
        stmatrix_x4 %498, %494
        %499 = cvt_rn_bf16x2_f32 %out0_25, %out0_24
        %500 = cvt_rn_bf16x2_f32 %out0_27, %out0_26
        %501 = cvt_rn_bf16x2_f32 %out0_29, %out0_28
        %502 = cvt_rn_bf16x2_f32 %out0_31, %out0_30
        %503 = concat(%499, %500, %501, %502) : (reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>) -> reg<nvptx.b32 x4>
        %504 = add_s32_imm %474, 96
        %505 = xor_b32 %504, %476
        %506 = add_s32 %478, %505
        %507 = add_s32 %results, %506
        stmatrix_x4 %507, %503
        fence_proxy_async
        bar_sync_named %62, 128
        %508 = setp_eq_s32_imm %60, 0
        %509 = and_pred %508, %elected
        low.scf.if %509 {
          tma_store_4d %o_map, %results, %61, %row_1, %61, %76
          tma_store_commit_group
        }
        %510 = add_s32_imm %66, 1
        %511 = and_b32_imm %510, 3
        low.scf.yield %511, %89 : reg<nvptx.b32>, reg<nvptx.b32>
      }
      tma_store_wait_group 0
    }
    return
  }
  sched.summary @attention_kernel {version = 1, target = "sm_90a", sizes = [["b", 1], ["h", 1], ["m", 70], ["d", 64], ["g", 1], ["n", 100]], plan = {target = "sm_90a", structure = "warp_specialized", tile = [64, 32, 64], warps = [4, 1], stages = 2, strategy = "modulo", grid = [1, 1], align = [16, 16, 16, 16]}, shared_budget = 232448, buffers = [["q", "64x64xbf16", 2, 16384], ["k", "32x64xbf16", 2, 8192], ["v", "64x32xbf16", 2, 8192], ["results", "64x64xbf16", 1, 8192]], rings = [["q_ring", 2, ["q"]], ["k_ring", 2, ["k"]], ["v_ring", 2, ["v"]]], roles = [{name = "loader", warps = 1, register_budget = 255, loops = [{steps = [["acquire @k_ring", "acquire", "k_ring", "qk -> copy_k (overwrites @k)"], ["copy_k", "work", "global_mem", "writes @k", 0, -1, -1, 900, 64, 1], ["commit @k_ring", "commit", "k_ring", "copy_k -> qk (reads @k)"], ["acquire @v_ring", "acquire", "v_ring", "pv -> copy_v (overwrites @v)"], ["copy_v", "work", "global_mem", "writes @v", 0, -1, -1, 900, 64, 1], ["commit @v_ring", "commit", "v_ring", "copy_v -> pv (reads @v)"]], edges = [[0, 1, "output", 0, 0], [1, 2, "output", 0, 1], [2, 0, "output", 2, 0], [3, 4, "output", 0, 0], [4, 5, "output", 0, 1], [5, 3, "output", 2, 0]]}], syncs = [["acquire @q_ring", "before the loop", "qk -> copy_q (overwrites @q)"], ["commit @q_ring", "before the loop", "copy_q -> qk (reads @q)"], ["acquire @k_ring", "loop", "qk -> copy_k (overwrites @k)"], ["commit @k_ring", "loop", "copy_k -> qk (reads @k)"], ["acquire @v_ring", "loop", "pv -> copy_v (overwrites @v)"], ["commit @v_ring", "loop", "copy_v -> pv (reads @v)"]]}, {name = "multiplier", warps = 4, register_budget = 255, loops = [{steps = [["await @k_ring", "await", "k_ring", "copy_k -> qk (reads @k)", 0, 0, 0], ["qk", "work", "mma_unit", "reads @q, reads @k", 0, 0, 0, 128, 64, 6, [["mma", 1]]], ["total", "work", "valu", "", 0, 1, 478, 8, 4, 4], ["await @v_ring", "await", "v_ring", "copy_v -> pv (reads @v)", 0, 1, 536], ["pv", "work", "mma_unit", "reads @v", 0, 1, 536, 128, 64, 4, [["mma", 1]]], ["wait mma 1", "wait", "mma", "qk -> release (hands over @k)", 1], ["release @k_ring", "release", "k_ring", "qk -> copy_k (overwrites @k)", 0, 0, 128], ["mask", "work", "valu", "", 0, 0, 128], ["max", "work", "valu", "", 0, 0, 128, 40, 36, 36], ["shift", "work", "valu", "", 0, 0, 168, 12, 8, 8], ["decay", "work", "valu", "", 0, 0, 180, 32, 20, 20], ["wait mma 0", "wait", "mma", "pv -> release1 (hands over @v)"], ["release @v_ring", "release", "v_ring", "pv -> copy_v (overwrites @v)", 0, 1, 664], ["exp", "work", "valu", "", 0, 0, 200, 172, 160, 160], ["rescale", "work", "valu", "", 0, 0, 360, 68, 64, 64], ["sum", "work", "valu", "", 0, 0, 424, 32, 28, 28], ["convert", "work", "valu", "", 0, 0, 452, 20, 16, 16]], edges = [[0, 1, "flow", 0, 0], [1, 6, "anti", 0, 128], [1, 7, "flow", 0, 128], [6, 0, "output", 2, 0], [7, 8, "flow", 0, 0], [7, 13, "flow", 0, 0], [8, 9, "flow", 0, 40], [9, 9, "flow", 1, 12], [9, 10, "flow", 0, 12], [9, 13, "flow", 0, 12], [10, 2, "flow", 0, 32], [10, 14, "flow", 0, 32], [13, 15, "flow", 0, 172], [13, 16, "flow", 0, 172], [15, 2, "flow", 0, 32], [2, 2, "flow", 1, 8], [14, 4, "flow", 0, 68], [16, 4, "flow", 0, 20], [3, 4, "flow", 0, 0], [4, 14, "flow", 1, 128], [4, 12, "anti", 0, 128], [12, 3, "output", 2, 0], [15, 1, "anti", 1, 32], [16, 1, "anti", 1, 20], [14, 1, "anti", 1, 68]], outcome = {strategy = "modulo", status = "feasible", ii = 472, res_mii = 346, rec_mii = 384, makespan = 664, lower_bound = 500, stages = 2, registers = 64, load = {mma_unit = 128, issue = 346, valu = 336}}}], syncs = [["await @q_ring", "before the loop", "copy_q -> qk (reads @q)"], ["await @k_ring", "before the loop", "copy_k -> qk (reads @k)"], ["wait mma 0", "before the loop", "qk -> release (hands over @k)"], ["release @k_ring", "before the loop", "qk -> copy_k (overwrites @k)"], ["await @k_ring", "loop", "copy_k -> qk (reads @k)"], ["await @v_ring", "loop", "copy_v -> pv (reads @v)"], ["wait mma 1", "loop", "qk -> release (hands over @k)"], ["release @k_ring", "loop", "qk -> copy_k (overwrites @k)"], ["wait mma 0", "loop", "pv -> release1 (hands over @v)"], ["release @v_ring", "loop", "pv -> copy_v (overwrites @v)"], ["await @v_ring", "after the loop", "copy_v -> pv (reads @v)"], ["wait mma 0", "after the loop", "pv -> release1 (hands over @v)"], ["release @v_ring", "after the loop", "pv -> copy_v (overwrites @v)"], ["release @q_ring", "after the loop", "qk -> copy_q (overwrites @q)"], ["wait store 0", "after the loop", "copy_out0 -> stage0 (overwrites @results)"], ["barrier", "after the loop", "copy_out0 -> stage0 (overwrites @results)"], ["proxy_fence", "after the loop", "stage0 -> copy_out0 (reads @results)"], ["barrier", "after the loop", "stage0 -> copy_out0 (reads @results)"], ["wait store 0", "after the loop", "copy_out0 -> the end of the role (frees its source)"]]}]}
}
