builtin.module {
  func.func @matmul(%a: memref<64x320xbf16>, %b: memref<48x320xbf16>, %c: memref<64x48xbf16>) attributes {tile.reference} {
    %first = arith.constant 0.000000e+00 : bf16
    linalg.fill ins(%first : bf16) outs(%c : memref<64x48xbf16>)
    linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d2)>, affine_map<(d0, d1, d2) -> (d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1)>], iterator_types = ["parallel", "parallel", "reduction"]} ins(%a, %b : memref<64x320xbf16>, memref<48x320xbf16>) outs(%c : memref<64x48xbf16>) {
    ^bb0(%0: bf16, %1: bf16, %2: bf16):
      %3 = arith.mulf %0, %1 : bf16
      %4 = arith.addf %2, %3 : bf16
      linalg.yield %4 : bf16
    }
    func.return
  }
  low.kernel.def schedule(locked) target<nvptx.sm90a.core> abi_layout({arguments = {a0 = {alignment = 16, axes = "mk", dtype = "bf16", name = "a", shape = [64, 320], strides = [320, 1]}, a1 = {alignment = 16, axes = "nk", dtype = "bf16", name = "b", shape = [48, 320], strides = [320, 1]}, a2 = {alignment = 16, axes = "mn", dtype = "bf16", multiple = 8, name = "c", shape = [64, 48], strides = [48, 1], written = true}}, grid = {d0 = {blocks = 2}, d1 = {blocks = 1}}, overlaps_launch = true, parameters = {p0 = {box = [64, 64], kind = "tensor_map", swizzle = 128}, p1 = {argument = 1, box = [16, 64], kind = "tensor_map", swizzle = 128}, p2 = {kind = "scratch", size = 16384}, p3 = {kind = "counters", size = 64}, p4 = {argument = 2, box = [64, 16], kind = "tensor_map", swizzle = 32}}, resident = 2, source = "matmul", version = 1}) export("matmul") workgroup_size(256, 1, 1) @matmul_kernel() asm {
    %thread = live_in<nvptx.tid.x> : reg<nvptx.b32>
    %x = live_in<nvptx.ctaid.x> : reg<nvptx.b32>
    %a_map = resource<hal_binding> {index = 0, source_type = nvptx.tensor_map} : reg<nvptx.b64>
    %b_map = resource<hal_binding> {index = 1, source_type = nvptx.tensor_map} : reg<nvptx.b64>
    %partials = resource<hal_binding> {index = 2, source_type = hal.buffer} : reg<nvptx.b64>
    %counters = resource<hal_binding> {index = 3, source_type = hal.buffer} : reg<nvptx.b64>
    %c_map = resource<hal_binding> {index = 4, source_type = nvptx.tensor_map} : reg<nvptx.b64>
    %a_bytes = storage {byte_alignment = 1024, byte_length = 16384} : low.storage<workgroup>
    %a = storage_address %a_bytes : low.storage<workgroup> -> reg<nvptx.b32>
    %b_bytes = storage {byte_alignment = 1024, byte_length = 4096} : low.storage<workgroup>
    %b = storage_address %b_bytes : low.storage<workgroup> -> reg<nvptx.b32>
    %results_bytes = storage {byte_alignment = 256, byte_length = 2048} : low.storage<workgroup>
    %results = storage_address %results_bytes : low.storage<workgroup> -> reg<nvptx.b32>
    %0 = shr_u32_imm %thread, 5
    %warp = shfl_idx_b32 %0, 0
    %1 = and_b32_imm %thread, 31
    %elected = elect
    %operands_bytes = storage {byte_alignment = 8, byte_length = 32} : low.storage<workgroup>
    %operands = storage_address %operands_bytes : low.storage<workgroup> -> reg<nvptx.b32>
    %2 = setp_eq_s32_imm %warp, 0
    %3 = and_pred %2, %elected
    low.scf.if %3 {
      tma_prefetch_map %c_map
      tma_prefetch_map %b_map
      tma_prefetch_map %a_map
      mbarrier_init %operands, 1
      mbarrier_init %operands, 1 {offset = 8}
      mbarrier_init %operands, 4 {offset = 16}
      mbarrier_init %operands, 4 {offset = 24}
      fence_mbarrier_init
    }
    bar_sync
    griddepcontrol_wait
    griddepcontrol_launch_dependents
    %4 = mul_lo_s32_imm %x, 7
    %5 = min_s32_imm %x, 1
    %6 = add_s32 %4, %5
    %7 = setp_lt_s32_imm %x, 1
    %8 = mov_b32 8
    %9 = mov_b32 7
    %10 = selp_b32 %8, %9, %7
    %11 = add_s32 %6, %10
    %12 = add_s32_imm %11, -1
    %13 = mul_hi_u32_imm %12, 1717986919
    %14 = shr_u32_imm %13, 1
    %15 = mul_hi_u32_imm %6, 1717986919
    %16 = shr_u32_imm %15, 1
    %17 = sub_s32 %14, %16
    %18 = setp_lt_s32_imm %warp, 4
    low.scf.if %18 {
      %19 = setp_lt_s32_imm %warp, 1
      low.scf.if %19 {
        %20 = mov_b32 0
        %21 = add_s32_imm %17, 1
        %22 = mov_b32 1
        %23 = low.scf.for [%20 to %21 step %22] iter_args(%20: reg<nvptx.b32>) -> (reg<nvptx.b32>) do(%step: reg<nvptx.b32>, %24: reg<nvptx.b32>) {
          %25 = setp_lt_s32 %step, %21
          %26 = sub_s32 %14, %step
          %27 = selp_b32 %26, %20, %25
          %28 = mul_lo_s32_imm %27, 5
          %29 = sub_s32 %6, %28
          %30 = max_s32_imm %29, 0
          %31 = sub_s32 %11, %28
          %32 = min_s32_imm %31, 5
          %33 = sub_s32 %step, %17
          %34 = mul_lo_s32_imm %33, 2
          %35 = add_s32 %34, %x
          %36 = add_s32_imm %35, 1
          %37 = selp_b32 %27, %36, %25
          %38 = selp_b32 %30, %20, %25
          %39 = sub_s32 %32, %30
          %40 = mov_b32 5
          %41 = selp_b32 %39, %40, %25
          %42 = mul_hi_u32_imm %37, 715827883
          %43 = shr_u32_imm %42, 2
          %44 = mul_lo_s32_imm %43, 24
          %45 = sub_s32 %37, %44
          %46 = mul_lo_s32_imm %43, 8
          %47 = sub_s32 %22, %46
          %48 = min_s32_imm %47, 8
          %49 = max_s32_imm %48, 1
          %50 = div_u32 %45, %49
          %51 = mul_lo_s32 %50, %49
          %52 = sub_s32 %45, %51
          %53 = add_s32 %46, %52
          %row = mul_lo_s32_imm %53, 64
          %col = mul_lo_s32_imm %50, 16
          %54 = low.scf.for [%20 to %41 step %22] iter_args(%24: reg<nvptx.b32>) -> (reg<nvptx.b32>) do(%k: reg<nvptx.b32>, %55: reg<nvptx.b32>) {
            %56 = add_s32 %38, %k
            %57 = mul_lo_s32_imm %56, 64
            %58 = add_s32_imm %55, 2
            %59 = and_b32_imm %58, 3
            %60 = and_b32_imm %59, 1
            %61 = mul_lo_s32_imm %60, 8
            %62 = add_s32 %operands, %61
            %63 = shr_u32_imm %59, 1
            mbarrier_wait %62, %63 {offset = 16}
            %64 = and_b32_imm %55, 1
            %65 = mul_lo_s32_imm %64, 8192
            %66 = add_s32 %a, %65
            %67 = mul_lo_s32_imm %64, 8
            %68 = add_s32 %operands, %67
            low.scf.if %elected {
              tma_load_2d %66, %a_map, %68, %57, %row
            }
            %69 = mul_lo_s32_imm %64, 2048
            %70 = add_s32 %b, %69
            low.scf.if %elected {
              tma_load_2d %70, %b_map, %68, %57, %col
            }
            low.scf.if %elected {
              mbarrier_arrive_expect_tx %68, 10240
            }
            %71 = add_s32_imm %55, 1
            %72 = and_b32_imm %71, 3
            low.scf.yield %72 : reg<nvptx.b32>
          }
          low.scf.yield %54 : reg<nvptx.b32>
        }
      }
    } else {
      %73 = add_s32_imm %warp, -4
      %74 = mov_b32 0
      %75 = add_s32_imm %17, 1
      %76 = mov_b32 1
      %77 = low.scf.for [%74 to %75 step %76] iter_args(%74: reg<nvptx.b32>) -> (reg<nvptx.b32>) do(%step_1: reg<nvptx.b32>, %78: reg<nvptx.b32>) {
        %79 = setp_lt_s32 %step_1, %75
        %80 = sub_s32 %14, %step_1
        %81 = selp_b32 %80, %74, %79
        %82 = mul_lo_s32_imm %81, 5
        %83 = sub_s32 %6, %82
        %84 = max_s32_imm %83, 0
        %85 = sub_s32 %11, %82
        %86 = min_s32_imm %85, 5
        %87 = shr_u32_imm %82, 3
        %88 = add_s32_imm %82, -1
        %89 = max_s32_imm %88, 0
        %90 = mul_hi_u32_imm %89, 2454267027
        %91 = shr_u32_imm %90, 2
        %92 = max_s32 %87, %91
        %93 = add_s32_imm %82, 4
        %94 = shr_u32_imm %93, 3
        %95 = add_s32_imm %82, 3
        %96 = max_s32_imm %95, 0
        %97 = mul_hi_u32_imm %96, 2454267027
        %98 = shr_u32_imm %97, 2
        %99 = max_s32 %94, %98
        %100 = sub_s32 %step_1, %17
        %101 = mul_lo_s32_imm %100, 2
        %102 = add_s32 %101, %x
        %103 = add_s32_imm %102, 1
        %104 = selp_b32 %81, %103, %79
        %105 = sub_s32 %86, %84
        %106 = mov_b32 5
        %107 = selp_b32 %105, %106, %79
        %108 = sub_s32 %x, %92
        %109 = selp_b32 %108, %74, %79
        %110 = sub_s32 %99, %92
        %111 = add_s32_imm %110, 1
        %112 = selp_b32 %111, %76, %79
        %113 = mul_hi_u32_imm %104, 715827883
        %114 = shr_u32_imm %113, 2
        %115 = mul_lo_s32_imm %114, 24
        %116 = sub_s32 %104, %115
        %117 = mul_lo_s32_imm %114, 8
        %118 = sub_s32 %76, %117
        %119 = min_s32_imm %118, 8
        %120 = max_s32_imm %119, 1
        %121 = div_u32 %116, %120
        %122 = mul_lo_s32 %121, %120
        %123 = sub_s32 %116, %122
        %124 = add_s32 %117, %123
        %125 = setp_ge_s32_imm %107, 2
        %126, %acc = low.scf.if %125 -> (reg<nvptx.b32>, reg<nvptx.b32 x8>) {
          %127 = and_b32_imm %78, 1
          %128 = mul_lo_s32_imm %127, 8
          %129 = add_s32 %operands, %128
          %130 = shr_u32_imm %78, 1
          mbarrier_wait %129, %130
          %131 = mul_lo_s32_imm %127, 8192
          %132 = add_s32 %a, %131
          %133 = mul_lo_s32_imm %127, 2048
          %134 = add_s32 %b, %133
          %135 = and_b32_imm %132, 262143
          %136 = shr_u32_imm %135, 4
          %137 = or_b32_imm %136, 65536
          %138 = mov_b32 1073741888
          %139 = mov_b64_pack %137, %138
          %140 = add_s64_imm %139, 2
          %141 = add_s64_imm %139, 4
          %142 = add_s64_imm %139, 6
          %143 = and_b32_imm %134, 262143
          %144 = shr_u32_imm %143, 4
          %145 = or_b32_imm %144, 65536
          %146 = mov_b64_pack %145, %138
          %147 = add_s64_imm %146, 2
          %148 = add_s64_imm %146, 4
          %149 = add_s64_imm %146, 6
          wgmma_fence
          %150 = wgmma_m64n16k16_bf16_zero %139, %146
          %151 = wgmma_m64n16k16_bf16 %140, %147, %150
          %152 = wgmma_m64n16k16_bf16 %141, %148, %151
          %mma = wgmma_m64n16k16_bf16 %142, %149, %152
          wgmma_commit_group
          %153 = add_s32_imm %78, 1
          %154 = and_b32_imm %153, 3
          %155 = and_b32_imm %154, 1
          %156 = mul_lo_s32_imm %155, 8
          %157 = add_s32 %operands, %156
          %158 = shr_u32_imm %154, 1
          mbarrier_wait %157, %158
          %159 = mul_lo_s32_imm %155, 8192
          %160 = add_s32 %a, %159
          %161 = mul_lo_s32_imm %155, 2048
          %162 = add_s32 %b, %161
          %163 = and_b32_imm %160, 262143
          %164 = shr_u32_imm %163, 4
          %165 = or_b32_imm %164, 65536
          %166 = mov_b64_pack %165, %138
          %167 = add_s64_imm %166, 2
          %168 = add_s64_imm %166, 4
          %169 = add_s64_imm %166, 6
          %170 = and_b32_imm %162, 262143
          %171 = shr_u32_imm %170, 4
          %172 = or_b32_imm %171, 65536
          %173 = mov_b64_pack %172, %138
          %174 = add_s64_imm %173, 2
          %175 = add_s64_imm %173, 4
          %176 = add_s64_imm %173, 6
          wgmma_fence
          %177 = wgmma_m64n16k16_bf16 %166, %173, %mma
          %178 = wgmma_m64n16k16_bf16 %167, %174, %177
          %179 = wgmma_m64n16k16_bf16 %168, %175, %178
          %mma_1 = wgmma_m64n16k16_bf16 %169, %176, %179
          wgmma_commit_group
          %180 = mov_b32 2
          %181, %acc_1 = low.scf.for [%180 to %107 step %76] iter_args(%78: reg<nvptx.b32>, %mma_1: reg<nvptx.b32 x8>) -> (reg<nvptx.b32>, reg<nvptx.b32 x8>) do(%k_1: reg<nvptx.b32>, %182: reg<nvptx.b32>, %acc_2: reg<nvptx.b32 x8>) {
            wgmma_wait_group 1
            %183 = and_b32_imm %182, 1
            %184 = mul_lo_s32_imm %183, 8
            %185 = add_s32 %operands, %184
            low.scf.if %elected {
              mbarrier_arrive %185 {offset = 16}
            }
            %186 = add_s32_imm %182, 2
            %187 = and_b32_imm %186, 3
            %188 = and_b32_imm %187, 1
            %189 = mul_lo_s32_imm %188, 8
            %190 = add_s32 %operands, %189
            %191 = shr_u32_imm %187, 1
            mbarrier_wait %190, %191
            %192 = mul_lo_s32_imm %188, 8192
            %193 = add_s32 %a, %192
            %194 = mul_lo_s32_imm %188, 2048
            %195 = add_s32 %b, %194
            %196 = and_b32_imm %193, 262143
            %197 = shr_u32_imm %196, 4
            %198 = or_b32_imm %197, 65536
            %199 = mov_b64_pack %198, %138
            %200 = add_s64_imm %199, 2
            %201 = add_s64_imm %199, 4
            %202 = add_s64_imm %199, 6
            %203 = and_b32_imm %195, 262143
            %204 = shr_u32_imm %203, 4
            %205 = or_b32_imm %204, 65536
            %206 = mov_b64_pack %205, %138
            %207 = add_s64_imm %206, 2
            %208 = add_s64_imm %206, 4
            %209 = add_s64_imm %206, 6
            wgmma_fence
            %210 = wgmma_m64n16k16_bf16 %199, %206, %acc_2
            %211 = wgmma_m64n16k16_bf16 %200, %207, %210
            %212 = wgmma_m64n16k16_bf16 %201, %208, %211
            %mma_2 = wgmma_m64n16k16_bf16 %202, %209, %212
            wgmma_commit_group
            %213 = add_s32_imm %182, 1
            %214 = and_b32_imm %213, 3
            low.scf.yield %214, %mma_2 : reg<nvptx.b32>, reg<nvptx.b32 x8>
          }
          wgmma_wait_group 1
          %215 = and_b32_imm %181, 1
          %216 = mul_lo_s32_imm %215, 8
          %217 = add_s32 %operands, %216
          low.scf.if %elected {
            mbarrier_arrive %217 {offset = 16}
          }
          %acc_3 = wgmma_wait_group %acc_1, 0
          %218 = add_s32_imm %181, 1
          %219 = and_b32_imm %218, 3
          %220 = and_b32_imm %219, 1
          %221 = mul_lo_s32_imm %220, 8
          %222 = add_s32 %operands, %221
          low.scf.if %elected {
            mbarrier_arrive %222 {offset = 16}
          }
          %223 = add_s32_imm %181, 2
          %224 = and_b32_imm %223, 3
          low.scf.yield %224, %acc_3 : reg<nvptx.b32>, reg<nvptx.b32 x8>
        } else {
          %225 = concat(%74, %74, %74, %74, %74, %74, %74, %74) : (reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>) -> reg<nvptx.b32 x8>
          %226 = mov_b32 1073741888
          %227, %acc_4 = low.scf.for [%74 to %107 step %76] iter_args(%78: reg<nvptx.b32>, %225: reg<nvptx.b32 x8>) -> (reg<nvptx.b32>, reg<nvptx.b32 x8>) do(%k_2: reg<nvptx.b32>, %228: reg<nvptx.b32>, %acc_5: reg<nvptx.b32 x8>) {
            %229 = and_b32_imm %228, 1
            %230 = mul_lo_s32_imm %229, 8
            %231 = add_s32 %operands, %230
            %232 = shr_u32_imm %228, 1
            mbarrier_wait %231, %232
            %233 = mul_lo_s32_imm %229, 8192
            %234 = add_s32 %a, %233
            %235 = mul_lo_s32_imm %229, 2048
            %236 = add_s32 %b, %235
            %237 = and_b32_imm %234, 262143
            %238 = shr_u32_imm %237, 4
            %239 = or_b32_imm %238, 65536
            %240 = mov_b64_pack %239, %226
            %241 = add_s64_imm %240, 2
            %242 = add_s64_imm %240, 4
            %243 = add_s64_imm %240, 6
            %244 = and_b32_imm %236, 262143
            %245 = shr_u32_imm %244, 4
            %246 = or_b32_imm %245, 65536
            %247 = mov_b64_pack %246, %226
            %248 = add_s64_imm %247, 2
            %249 = add_s64_imm %247, 4
            %250 = add_s64_imm %247, 6
            wgmma_fence
            %251 = wgmma_m64n16k16_bf16 %240, %247, %acc_5
            %252 = wgmma_m64n16k16_bf16 %241, %248, %251
            %253 = wgmma_m64n16k16_bf16 %242, %249, %252
            %mma_3 = wgmma_m64n16k16_bf16 %243, %250, %253
            wgmma_commit_group
            %mma_4 = wgmma_wait_group %mma_3, 0
            low.scf.if %elected {
              mbarrier_arrive %231 {offset = 16}
            }
            %254 = add_s32_imm %228, 1
            %255 = and_b32_imm %254, 3
            low.scf.yield %255, %mma_4 : reg<nvptx.b32>, reg<nvptx.b32 x8>
          }
          low.scf.yield %227, %acc_4 : reg<nvptx.b32>, reg<nvptx.b32 x8>
        }
        %256 = add_s32_imm %112, -1
        %257 = setp_lt_s32 %109, %256
        %258 = setp_eq_s32_imm %109, 0
        %259 = mov_b32 2
        %260 = selp_b32 %259, %74, %258
        %261 = add_s32 %92, %109
        %262 = add_s32 %261, %260
        %263 = setp_gt_s32_imm %109, 0
        %row_1 = mul_lo_s32_imm %124, 64
        %col_1 = mul_lo_s32_imm %121, 16
        low.scf.if %257 {
          %264 = mul_lo_s32_imm %73, 16
          %265 = mul_lo_s32_imm %264, 16
          %266 = mul_lo_s32_imm %1, 4
          %267 = slice %acc[0] : reg<nvptx.b32 x8> -> reg<nvptx.b32 x4>
          %268 = mov_b32 4096
          %269 = mad_wide_s32 %262, %268, %partials
          %270 = mov_b32 4
          %271 = mad_wide_s32 %265, %270, %269
          %272 = mad_wide_s32 %266, %270, %271
          st_global_v4_b32 %272, %267
          %273 = slice %acc[4] : reg<nvptx.b32 x8> -> reg<nvptx.b32 x4>
          st_global_v4_b32 %272, %273 {offset = 512}
          bar_warp_sync
          %274 = mad_wide_s32 %warp, %270, %counters
          %275 = mov_b32 32
          %276 = mad_wide_s32 %92, %275, %274
          low.scf.if %elected {
            red_add_u32 %276, %76
          }
        } else {
          %total = low.scf.if %263 -> (reg<nvptx.b32 x8>) {
            %277 = mov_b32 4
            %278 = mad_wide_s32 %warp, %277, %counters
            %279 = mov_b32 32
            %280 = mad_wide_s32 %92, %279, %278
            spin_ge_u32 %280, %109
            %281 = mul_lo_s32_imm %73, 16
            %282 = mul_lo_s32_imm %281, 16
            %283 = mul_lo_s32_imm %1, 4
            %284 = mad_wide_s32 %282, %277, %partials
            %285 = mad_wide_s32 %283, %277, %284
            %286 = mov_b32 4096
            %total_1 = low.scf.for [%74 to %109 step %76] iter_args(%acc: reg<nvptx.b32 x8>) -> (reg<nvptx.b32 x8>) do(%rank: reg<nvptx.b32>, %total_2: reg<nvptx.b32 x8>) {
              %287 = setp_eq_s32_imm %rank, 0
              %288 = selp_b32 %259, %74, %287
              %289 = add_s32 %92, %rank
              %290 = add_s32 %289, %288
              %291 = mad_wide_s32 %290, %286, %285
              %gather = ld_global_v4_b32 %291
              %gather_1 = ld_global_v4_b32 %291 {offset = 512}
              %292 = slice %total_2[0] : reg<nvptx.b32 x8> -> reg<nvptx.b32>
              %293 = slice %gather[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
              %add = add_rn_f32 %292, %293
              %294 = slice %total_2[1] : reg<nvptx.b32 x8> -> reg<nvptx.b32>
              %295 = slice %gather[1] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
              %add_1 = add_rn_f32 %294, %295
              %296 = slice %total_2[2] : reg<nvptx.b32 x8> -> reg<nvptx.b32>
              %297 = slice %gather[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
              %add_2 = add_rn_f32 %296, %297
              %298 = slice %total_2[3] : reg<nvptx.b32 x8> -> reg<nvptx.b32>
              %299 = slice %gather[3] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
              %add_3 = add_rn_f32 %298, %299
              %300 = slice %total_2[4] : reg<nvptx.b32 x8> -> reg<nvptx.b32>
              %301 = slice %gather_1[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
              %add_4 = add_rn_f32 %300, %301
              %302 = slice %total_2[5] : reg<nvptx.b32 x8> -> reg<nvptx.b32>
              %303 = slice %gather_1[1] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
              %add_5 = add_rn_f32 %302, %303
              %304 = slice %total_2[6] : reg<nvptx.b32 x8> -> reg<nvptx.b32>
              %305 = slice %gather_1[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
              %add_6 = add_rn_f32 %304, %305
              %306 = slice %total_2[7] : reg<nvptx.b32 x8> -> reg<nvptx.b32>
              %307 = slice %gather_1[3] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
              %add_7 = add_rn_f32 %306, %307
              %308 = concat(%add, %add_1, %add_2, %add_3, %add_4, %add_5, %add_6, %add_7) : (reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>) -> reg<nvptx.b32 x8>
              low.scf.yield %308 : reg<nvptx.b32 x8>
            }
            low.scf.yield %total_1 : reg<nvptx.b32 x8>
          } else {
            low.scf.yield %acc : reg<nvptx.b32 x8>
          }
          tma_store_wait_group 0
          bar_sync_named %259, 128
          %309 = mul_lo_s32_imm %73, 16
          %310 = slice %total[0] : reg<nvptx.b32 x8> -> reg<nvptx.b32>
          %311 = slice %total[1] : reg<nvptx.b32 x8> -> reg<nvptx.b32>
          %312 = slice %total[2] : reg<nvptx.b32 x8> -> reg<nvptx.b32>
          %313 = slice %total[3] : reg<nvptx.b32 x8> -> reg<nvptx.b32>
          %314 = slice %total[4] : reg<nvptx.b32 x8> -> reg<nvptx.b32>
          %315 = slice %total[5] : reg<nvptx.b32 x8> -> reg<nvptx.b32>
          %316 = slice %total[6] : reg<nvptx.b32 x8> -> reg<nvptx.b32>
          %317 = slice %total[7] : reg<nvptx.b32 x8> -> reg<nvptx.b32>
          %318 = cvt_rn_bf16x2_f32 %311, %310
          %319 = cvt_rn_bf16x2_f32 %313, %312
          %320 = cvt_rn_bf16x2_f32 %315, %314
          %321 = cvt_rn_bf16x2_f32 %317, %316
          %322 = concat(%318, %319, %320, %321) : (reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>) -> reg<nvptx.b32 x4>
          %323 = shr_u32_imm %1, 3
          %324 = and_b32_imm %323, 1
          %325 = mul_lo_s32_imm %324, 8
          %326 = shr_u32_imm %1, 4
          %327 = mul_lo_s32_imm %326, 8
          %328 = and_b32_imm %1, 7
          %329 = add_s32 %325, %328
          %330 = add_s32 %329, %309
          %331 = mul_lo_s32_imm %327, 2
          %332 = shr_u32_imm %330, 2
          %333 = and_b32_imm %332, 1
          %334 = mul_lo_s32_imm %333, 16
          %335 = xor_b32 %331, %334
          %336 = mul_lo_s32_imm %330, 32
          %337 = add_s32 %336, %335
          %338 = add_s32 %results, %337
          stmatrix_x4 %338, %322
          fence_proxy_async
          bar_sync_named %259, 128
          %339 = setp_eq_s32_imm %73, 0
          %340 = and_pred %339, %elected
          low.scf.if %340 {
            tma_store_2d %c_map, %results, %col_1, %row_1
            tma_store_commit_group
          }
        }
        low.scf.yield %126 : reg<nvptx.b32>
      }
      tma_store_wait_group 0
    }
    return
  }
  sched.summary @matmul_kernel {version = 1, target = "sm_90a", sizes = [["m", 64], ["k", 320], ["n", 48]], plan = {target = "sm_90a", structure = "warp_specialized", tile = [64, 16, 64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "stream_k", align = [16, 16, 16], grid = [2, 1], cluster = [1, 1, 1], raster_dim = 1, swizzle = 8, split_k = 1, alternate = false, promote = false}, why = {ranking = [["tile=64,16,64 warps=4,1 stages=2 schedule=stream_k", 21559, "latency"]], candidates = 1, resident = 132}, shared_budget = 232448, buffers = [["a", "64x64xbf16", 2, 16384], ["b", "16x64xbf16", 2, 4096], ["results", "64x16xbf16", 1, 2048]], rings = [["operands", 2, ["a", "b"]]], roles = [{name = "loader", warps = 1, register_budget = 255, loops = [{steps = [["acquire @operands", "acquire", "operands", "mma -> copy_a, copy_b (overwrites @a, @b)"], ["copy_a", "work", "global_mem", "writes @a", 0, -1, -1, 900, 64, 1], ["copy_b", "work", "global_mem", "writes @b", 0, -1, -1, 900, 64, 1], ["commit @operands", "commit", "operands", "copy_a, copy_b -> mma (reads @a, @b)"]], edges = [[0, 1, "output", 0, 0], [0, 2, "output", 0, 0], [1, 3, "output", 0, 1], [2, 3, "output", 0, 1], [3, 0, "output", 2, 0]]}], syncs = [["acquire @operands", "loop", "mma -> copy_a, copy_b (overwrites @a, @b)"], ["commit @operands", "loop", "copy_a, copy_b -> mma (reads @a, @b)"]]}, {name = "multiplier", warps = 4, register_budget = 255, loops = [{steps = [["wait mma 1", "wait", "mma", "mma -> release (hands over @a)", 1], ["release @operands", "release", "operands", "mma -> copy_a, copy_b (overwrites @a, @b)", 0, 2, 96], ["await @operands", "await", "operands", "copy_a, copy_b -> mma (reads @a, @b)", 0, 0, 0], ["mma", "work", "mma_unit", "reads @a, reads @b", 0, 0, 0, 96, 32, 6, [["mma", 1]]]], edges = [[2, 3, "flow", 0, 0], [3, 3, "flow", 1, 32], [3, 1, "anti", 0, 96], [1, 2, "output", 2, 0]], outcome = {strategy = "modulo", status = "optimal", ii = 48, res_mii = 32, rec_mii = 48, makespan = 96, lower_bound = 96, stages = 3, registers = 8, load = {mma_unit = 32, issue = 6}}}, {steps = [["gather", "work", "global_mem", "", 0, -1, -1, 656, 64, 2], ["add", "work", "valu", "", 0, -1, -1, 20, 16, 16]], edges = [[0, 1, "flow", 0, 656], [1, 1, "flow", 1, 20]]}], syncs = [["await @operands", "before the loop", "copy_a, copy_b -> mma (reads @a, @b)", 2], ["wait mma 1", "loop", "mma -> release (hands over @a)"], ["release @operands", "loop", "mma -> copy_a, copy_b (overwrites @a, @b)"], ["await @operands", "loop", "copy_a, copy_b -> mma (reads @a, @b)"], ["wait mma 1", "after the loop", "mma -> release (hands over @a)"], ["release @operands", "after the loop", "mma -> copy_a, copy_b (overwrites @a, @b)", 2], ["wait mma 0", "after the loop", "mma -> release (hands over @a)"], ["await @operands", "short loop", "copy_a, copy_b -> mma (reads @a, @b)"], ["wait mma 0", "short loop", "mma -> release (hands over @a)"], ["release @operands", "short loop", "mma -> copy_a, copy_b (overwrites @a, @b)"], ["wait store 0", "after the loop", "copy_out0 -> stage0 (overwrites @results)"], ["barrier", "after the loop", "copy_out0 -> stage0 (overwrites @results)"], ["proxy_fence", "after the loop", "stage0 -> copy_out0 (reads @results)"], ["barrier", "after the loop", "stage0 -> copy_out0 (reads @results)"], ["wait store 0", "after the loop", "copy_out0 -> the end of the role (frees its source)"]]}]}
}
