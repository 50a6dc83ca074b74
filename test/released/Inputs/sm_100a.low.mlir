builtin.module {
  func.func @matmul(%a: memref<72x200xbf16>, %b: memref<24x200xbf16>, %c: memref<72x24xbf16>) attributes {tile.reference} {
    %first = arith.constant 0.000000e+00 : bf16
    linalg.fill ins(%first : bf16) outs(%c : memref<72x24xbf16>)
    linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d2)>, affine_map<(d0, d1, d2) -> (d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1)>], iterator_types = ["parallel", "parallel", "reduction"]} ins(%a, %b : memref<72x200xbf16>, memref<24x200xbf16>) outs(%c : memref<72x24xbf16>) {
    ^bb0(%0: bf16, %1: bf16, %2: bf16):
      %3 = arith.mulf %0, %1 : bf16
      %4 = arith.addf %2, %3 : bf16
      linalg.yield %4 : bf16
    }
    func.return
  }
  low.kernel.def schedule(locked) target<nvptx.sm100a.core> abi_layout({arguments = {a0 = {alignment = 16, axes = "mk", dtype = "bf16", name = "a", shape = [72, 200], strides = [200, 1]}, a1 = {alignment = 16, axes = "nk", dtype = "bf16", name = "b", shape = [24, 200], strides = [200, 1]}, a2 = {alignment = 16, axes = "mn", dtype = "bf16", multiple = 8, name = "c", shape = [72, 24], strides = [24, 1], written = true}}, grid = {d0 = {axis = "m", blocks = 1, per = 64}, d1 = {axis = "n", blocks = 1, per = 16}}, overlaps_launch = true, parameters = {p0 = {box = [64, 32], kind = "tensor_map", swizzle = 64}, p1 = {argument = 1, box = [16, 32], kind = "tensor_map", swizzle = 64}, p2 = {argument = 2, box = [64, 16], kind = "tensor_map", swizzle = 32}}, source = "matmul", version = 1}) export("matmul") workgroup_size(256, 1, 1) @matmul_kernel() asm {
    %thread = live_in<nvptx.tid.x> : reg<nvptx.b32>
    %x = live_in<nvptx.ctaid.x> : reg<nvptx.b32>
    %y = live_in<nvptx.ctaid.y> : reg<nvptx.b32>
    %a_map = resource<hal_binding> {index = 0, source_type = nvptx.tensor_map} : reg<nvptx.b64>
    %b_map = resource<hal_binding> {index = 1, source_type = nvptx.tensor_map} : reg<nvptx.b64>
    %c_map = resource<hal_binding> {index = 2, source_type = nvptx.tensor_map} : reg<nvptx.b64>
    %a_bytes = storage {byte_alignment = 512, byte_length = 8192} : low.storage<workgroup>
    %a = storage_address %a_bytes : low.storage<workgroup> -> reg<nvptx.b32>
    %b_bytes = storage {byte_alignment = 512, byte_length = 2048} : low.storage<workgroup>
    %b = storage_address %b_bytes : low.storage<workgroup> -> reg<nvptx.b32>
    %results_bytes = storage {byte_alignment = 256, byte_length = 2048} : low.storage<workgroup>
    %results = storage_address %results_bytes : low.storage<workgroup> -> reg<nvptx.b32>
    %claim_bytes = storage {byte_alignment = 128, byte_length = 32} : low.storage<workgroup>
    %claim = storage_address %claim_bytes : low.storage<workgroup> -> reg<nvptx.b32>
    %0 = shr_u32_imm %thread, 5
    %warp = shfl_idx_b32 %0, 0
    %1 = and_b32_imm %thread, 31
    %elected = elect
    %claims_bytes = storage {byte_alignment = 8, byte_length = 32} : low.storage<workgroup>
    %claims = storage_address %claims_bytes : low.storage<workgroup> -> reg<nvptx.b32>
    %throttle_bytes = storage {byte_alignment = 8, byte_length = 32} : low.storage<workgroup>
    %throttle = storage_address %throttle_bytes : low.storage<workgroup> -> reg<nvptx.b32>
    %operands_bytes = storage {byte_alignment = 8, byte_length = 32} : low.storage<workgroup>
    %operands = storage_address %operands_bytes : low.storage<workgroup> -> reg<nvptx.b32>
    %2 = setp_eq_s32_imm %warp, 0
    %3 = and_pred %2, %elected
    low.scf.if %3 {
      tma_prefetch_map %c_map
      tma_prefetch_map %b_map
      tma_prefetch_map %a_map
      mbarrier_init %claims, 1
      mbarrier_init %claims, 1 {offset = 8}
      mbarrier_init %claims, 6 {offset = 16}
      mbarrier_init %claims, 6 {offset = 24}
      mbarrier_init %throttle, 1
      mbarrier_init %throttle, 1 {offset = 8}
      mbarrier_init %throttle, 1 {offset = 16}
      mbarrier_init %throttle, 1 {offset = 24}
      mbarrier_init %operands, 1
      mbarrier_init %operands, 1 {offset = 8}
      mbarrier_init %operands, 4 {offset = 16}
      mbarrier_init %operands, 4 {offset = 24}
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
        %7 = mov_b32 1
        %8, %cx, %cy, %got, %9 = low.scf.while(%10 = %6 : reg<nvptx.b32>, %11 = %x : reg<nvptx.b32>, %12 = %y : reg<nvptx.b32>, %13 = %7 : reg<nvptx.b32>, %14 = %6 : reg<nvptx.b32>) -> (reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>) {
          %15 = setp_gt_s32_imm %13, 0
          low.scf.condition %15, %10, %11, %12, %13, %14 : reg<nvptx.pred>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>
        } do(%16: reg<nvptx.b32>, %cx_1: reg<nvptx.b32>, %cy_1: reg<nvptx.b32>, %got_1: reg<nvptx.b32>, %17: reg<nvptx.b32>) {
          %18 = add_s32_imm %17, 2
          %19 = and_b32_imm %18, 3
          %20 = and_b32_imm %19, 1
          %21 = mul_lo_s32_imm %20, 8
          %22 = add_s32 %throttle, %21
          %23 = shr_u32_imm %19, 1
          mbarrier_wait %22, %23 {offset = 16}
          %24 = and_b32_imm %17, 1
          %25 = mul_lo_s32_imm %24, 8
          %26 = add_s32 %throttle, %25
          low.scf.if %elected {
            mbarrier_arrive %26
          }
          %27 = shr_u32_imm %cx_1, 3
          %28 = mul_lo_s32_imm %27, 8
          %29 = sub_s32 %cx_1, %28
          %30 = shr_u32_imm %cy_1, 3
          %31 = mul_lo_s32_imm %30, 8
          %32 = and_b32_imm %30, 1
          %33 = setp_eq_s32_imm %32, 0
          %34 = sub_s32 %6, %27
          %35 = add_s32_imm %34, -1
          %36 = selp_b32 %27, %35, %33
          %37 = setp_lt_s32_imm %cx_1, 0
          %38 = setp_lt_s32_imm %cy_1, 0
          %39 = and_pred %37, %38
          %40 = selp_b32 %36, %cx_1, %39
          %41 = add_s32 %31, %29
          %42 = selp_b32 %41, %cy_1, %39
          %row = mul_lo_s32_imm %40, 64
          %col = mul_lo_s32_imm %42, 16
          %43 = mov_b32 7
          %44 = low.scf.for [%6 to %43 step %7] iter_args(%16: reg<nvptx.b32>) -> (reg<nvptx.b32>) do(%k: reg<nvptx.b32>, %45: reg<nvptx.b32>) {
            %46 = mul_lo_s32_imm %k, 32
            %47 = add_s32_imm %45, 2
            %48 = and_b32_imm %47, 3
            %49 = and_b32_imm %48, 1
            %50 = mul_lo_s32_imm %49, 8
            %51 = add_s32 %operands, %50
            %52 = shr_u32_imm %48, 1
            mbarrier_wait %51, %52 {offset = 16}
            %53 = and_b32_imm %45, 1
            %54 = mul_lo_s32_imm %53, 4096
            %55 = add_s32 %a, %54
            %56 = mul_lo_s32_imm %53, 8
            %57 = add_s32 %operands, %56
            low.scf.if %elected {
              tma_load_2d %55, %a_map, %57, %46, %row
            }
            %58 = mul_lo_s32_imm %53, 1024
            %59 = add_s32 %b, %58
            low.scf.if %elected {
              tma_load_2d %59, %b_map, %57, %46, %col
            }
            bar_warp_sync
            low.scf.if %elected {
              mbarrier_arrive_expect_tx %57, 5120
            }
            %60 = add_s32_imm %45, 1
            %61 = and_b32_imm %60, 3
            low.scf.yield %61 : reg<nvptx.b32>
          }
          %62 = add_s32 %claims, %25
          %63 = shr_u32_imm %17, 1
          mbarrier_wait %62, %63
          %64 = mul_lo_s32_imm %24, 16
          %65 = add_s32 %claim, %64
          %66 = ld_shared_v4_b32 %65
          %67 = clc_decode %66
          fence_proxy_async
          %68 = slice %67[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
          %fetch = shfl_idx_b32 %68, 0
          %69 = slice %67[1] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
          %fetch_1 = shfl_idx_b32 %69, 0
          %70 = slice %67[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
          %71 = shfl_idx_b32 %70, 0
          %72 = slice %67[3] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
          %fetch_2 = shfl_idx_b32 %72, 0
          bar_warp_sync
          low.scf.if %elected {
            mbarrier_arrive %62 {offset = 16}
          }
          %73 = add_s32_imm %17, 1
          %74 = and_b32_imm %73, 3
          low.scf.yield %44, %fetch, %fetch_1, %fetch_2, %74 : reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>
        }
      }
      %75 = setp_ge_s32_imm %warp, 1
      %76 = setp_lt_s32_imm %warp, 2
      %77 = and_pred %75, %76
      low.scf.if %77 {
        %78 = mov_b32 0
        %79 = mov_b32 1
        %80, %cx_2, %cy_2, %got_2, %81 = low.scf.while(%82 = %78 : reg<nvptx.b32>, %83 = %x : reg<nvptx.b32>, %84 = %y : reg<nvptx.b32>, %85 = %79 : reg<nvptx.b32>, %86 = %78 : reg<nvptx.b32>) -> (reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>) {
          %87 = setp_gt_s32_imm %85, 0
          low.scf.condition %87, %82, %83, %84, %85, %86 : reg<nvptx.pred>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>
        } do(%88: reg<nvptx.b32>, %cx_3: reg<nvptx.b32>, %cy_3: reg<nvptx.b32>, %got_3: reg<nvptx.b32>, %89: reg<nvptx.b32>) {
          %90 = and_b32_imm %88, 1
          %91 = mul_lo_s32_imm %90, 8
          %92 = add_s32 %throttle, %91
          %93 = shr_u32_imm %88, 1
          mbarrier_wait %92, %93
          low.scf.if %elected {
            mbarrier_arrive %92 {offset = 16}
          }
          %94 = add_s32_imm %88, 2
          %95 = and_b32_imm %94, 3
          %96 = and_b32_imm %95, 1
          %97 = mul_lo_s32_imm %96, 8
          %98 = add_s32 %claims, %97
          %99 = shr_u32_imm %95, 1
          mbarrier_wait %98, %99 {offset = 16}
          %100 = mul_lo_s32_imm %90, 16
          %101 = add_s32 %claim, %100
          %102 = add_s32 %claims, %91
          low.scf.if %elected {
            clc_try_cancel %101, %102
          }
          bar_warp_sync
          low.scf.if %elected {
            mbarrier_arrive_expect_tx %102, 16
          }
          %103 = and_b32_imm %89, 1
          %104 = mul_lo_s32_imm %103, 8
          %105 = add_s32 %claims, %104
          %106 = shr_u32_imm %89, 1
          mbarrier_wait %105, %106
          %107 = mul_lo_s32_imm %103, 16
          %108 = add_s32 %claim, %107
          %109 = ld_shared_v4_b32 %108
          %110 = clc_decode %109
          fence_proxy_async
          %111 = slice %110[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
          %fetch_3 = shfl_idx_b32 %111, 0
          %112 = slice %110[1] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
          %fetch_4 = shfl_idx_b32 %112, 0
          %113 = slice %110[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
          %114 = shfl_idx_b32 %113, 0
          %115 = slice %110[3] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
          %fetch_5 = shfl_idx_b32 %115, 0
          bar_warp_sync
          low.scf.if %elected {
            mbarrier_arrive %105 {offset = 16}
          }
          %116 = add_s32_imm %88, 1
          %117 = and_b32_imm %116, 3
          %118 = add_s32_imm %89, 1
          %119 = and_b32_imm %118, 3
          low.scf.yield %117, %fetch_3, %fetch_4, %fetch_5, %119 : reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>
        }
      }
    } else {
      %120 = add_s32_imm %warp, -4
      %121 = mov_b32 0
      %122 = mov_b32 1
      %123, %cx_4, %cy_4, %got_4, %124 = low.scf.while(%125 = %121 : reg<nvptx.b32>, %126 = %x : reg<nvptx.b32>, %127 = %y : reg<nvptx.b32>, %128 = %122 : reg<nvptx.b32>, %129 = %121 : reg<nvptx.b32>) -> (reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>) {
        %130 = setp_gt_s32_imm %128, 0
        low.scf.condition %130, %125, %126, %127, %128, %129 : reg<nvptx.pred>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>
      } do(%131: reg<nvptx.b32>, %cx_5: reg<nvptx.b32>, %cy_5: reg<nvptx.b32>, %got_5: reg<nvptx.b32>, %132: reg<nvptx.b32>) {
        %133 = shr_u32_imm %cx_5, 3
        %134 = mul_lo_s32_imm %133, 8
        %135 = sub_s32 %cx_5, %134
        %136 = shr_u32_imm %cy_5, 3
        %137 = mul_lo_s32_imm %136, 8
        %138 = and_b32_imm %136, 1
        %139 = setp_eq_s32_imm %138, 0
        %140 = sub_s32 %121, %133
        %141 = add_s32_imm %140, -1
        %142 = selp_b32 %133, %141, %139
        %143 = setp_lt_s32_imm %cx_5, 0
        %144 = setp_lt_s32_imm %cy_5, 0
        %145 = and_pred %143, %144
        %146 = selp_b32 %142, %cx_5, %145
        %147 = add_s32 %137, %135
        %148 = selp_b32 %147, %cy_5, %145
        %149 = and_b32_imm %131, 1
        %150 = mul_lo_s32_imm %149, 8
        %151 = add_s32 %operands, %150
        %152 = shr_u32_imm %131, 1
        mbarrier_wait %151, %152
        %153 = mul_lo_s32_imm %149, 1024
        %154 = add_s32 %b, %153
        %155 = shr_u32_imm %1, 3
        %156 = and_b32_imm %155, 1
        %157 = mul_lo_s32_imm %156, 8
        %158 = shr_u32_imm %1, 4
        %159 = mul_lo_s32_imm %158, 8
        %160 = and_b32_imm %1, 7
        %161 = add_s32 %159, %160
        %162 = mul_lo_s32_imm %157, 2
        %163 = shr_u32_imm %161, 1
        %164 = and_b32_imm %163, 3
        %165 = mul_lo_s32_imm %164, 16
        %166 = xor_b32 %162, %165
        %167 = mul_lo_s32_imm %161, 64
        %168 = add_s32 %167, %166
        %169 = add_s32 %154, %168
        %b0 = ldmatrix_x4 %169
        %170 = mul_lo_s32_imm %149, 4096
        %171 = add_s32 %a, %170
        %172 = mul_lo_s32_imm %120, 16
        %173 = add_s32 %157, %160
        %174 = add_s32 %173, %172
        %175 = mul_lo_s32_imm %159, 2
        %176 = shr_u32_imm %174, 1
        %177 = and_b32_imm %176, 3
        %178 = mul_lo_s32_imm %177, 16
        %179 = xor_b32 %175, %178
        %180 = mul_lo_s32_imm %174, 64
        %181 = add_s32 %180, %179
        %182 = add_s32 %171, %181
        %a0 = ldmatrix_x4 %182
        %183 = add_s32_imm %162, 32
        %184 = xor_b32 %183, %165
        %185 = add_s32 %167, %184
        %186 = add_s32 %154, %185
        %b1 = ldmatrix_x4 %186
        %187 = add_s32_imm %175, 32
        %188 = xor_b32 %187, %178
        %189 = add_s32 %180, %188
        %190 = add_s32 %171, %189
        %a1 = ldmatrix_x4 %190
        %191 = mov_b32 7
        %192 = concat(%121, %121, %121, %121) : (reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>) -> reg<nvptx.b32 x4>
        %193 = concat(%121, %121, %121, %121) : (reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>) -> reg<nvptx.b32 x4>
        %194, %acc, %acc_1, %a0_1, %b0_1, %a1_1, %b1_1 = low.scf.for [%122 to %191 step %122] iter_args(%131: reg<nvptx.b32>, %192: reg<nvptx.b32 x4>, %193: reg<nvptx.b32 x4>, %a0: reg<nvptx.b32 x4>, %b0: reg<nvptx.b32 x4>, %a1: reg<nvptx.b32 x4>, %b1: reg<nvptx.b32 x4>) -> (reg<nvptx.b32>, reg<nvptx.b32 x4>, reg<nvptx.b32 x4>, reg<nvptx.b32 x4>, reg<nvptx.b32 x4>, reg<nvptx.b32 x4>, reg<nvptx.b32 x4>) do(%k_1: reg<nvptx.b32>, %195: reg<nvptx.b32>, %acc_2: reg<nvptx.b32 x4>, %acc_3: reg<nvptx.b32 x4>, %a0_2: reg<nvptx.b32 x4>, %b0_2: reg<nvptx.b32 x4>, %a1_2: reg<nvptx.b32 x4>, %b1_2: reg<nvptx.b32 x4>) {
          %196 = add_s32_imm %195, 1
          %197 = and_b32_imm %196, 3
          %198 = and_b32_imm %197, 1
          %199 = mul_lo_s32_imm %198, 8
          %200 = add_s32 %operands, %199
          %201 = shr_u32_imm %197, 1
          mbarrier_wait %200, %201
          %202 = mul_lo_s32_imm %198, 1024
          %203 = add_s32 %b, %202
          %204 = add_s32 %203, %168
          %b0_3 = ldmatrix_x4 %204
          %205 = slice %b0_2[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32 x2>
          %206 = slice %b0_2[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32 x2>
          %mma0 = mma_m16n8k16_bf16 %a0_2, %205, %acc_2
          %mma0_1 = mma_m16n8k16_bf16 %a0_2, %206, %acc_3
          %207 = mul_lo_s32_imm %198, 4096
          %208 = add_s32 %a, %207
          %209 = add_s32 %208, %181
          %a0_3 = ldmatrix_x4 %209
          %210 = and_b32_imm %195, 1
          bar_warp_sync
          %211 = mul_lo_s32_imm %210, 8
          %212 = add_s32 %operands, %211
          low.scf.if %elected {
            mbarrier_arrive %212 {offset = 16}
          }
          %213 = add_s32 %203, %185
          %b1_3 = ldmatrix_x4 %213
          %214 = slice %b1_2[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32 x2>
          %215 = slice %b1_2[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32 x2>
          %mma1 = mma_m16n8k16_bf16 %a1_2, %214, %mma0
          %mma1_1 = mma_m16n8k16_bf16 %a1_2, %215, %mma0_1
          %216 = add_s32 %208, %189
          %a1_3 = ldmatrix_x4 %216
          low.scf.yield %197, %mma1, %mma1_1, %a0_3, %b0_3, %a1_3, %b1_3 : reg<nvptx.b32>, reg<nvptx.b32 x4>, reg<nvptx.b32 x4>, reg<nvptx.b32 x4>, reg<nvptx.b32 x4>, reg<nvptx.b32 x4>, reg<nvptx.b32 x4>
        }
        %217 = slice %b0_1[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32 x2>
        %218 = slice %b0_1[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32 x2>
        %mma0_2 = mma_m16n8k16_bf16 %a0_1, %217, %acc
        %mma0_3 = mma_m16n8k16_bf16 %a0_1, %218, %acc_1
        %219 = and_b32_imm %194, 1
        bar_warp_sync
        %220 = mul_lo_s32_imm %219, 8
        %221 = add_s32 %operands, %220
        low.scf.if %elected {
          mbarrier_arrive %221 {offset = 16}
        }
        %222 = slice %b1_1[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32 x2>
        %223 = slice %b1_1[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32 x2>
        %mma1_2 = mma_m16n8k16_bf16 %a1_1, %222, %mma0_2
        %mma1_3 = mma_m16n8k16_bf16 %a1_1, %223, %mma0_3
        %row_1 = mul_lo_s32_imm %146, 64
        %col_1 = mul_lo_s32_imm %148, 16
        tma_store_wait_group 0
        %224 = mov_b32 3
        bar_sync_named %224, 128
        %225 = slice %mma1_2[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %226 = slice %mma1_2[1] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %227 = slice %mma1_2[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %228 = slice %mma1_2[3] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %229 = slice %mma1_3[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %230 = slice %mma1_3[1] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %231 = slice %mma1_3[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %232 = slice %mma1_3[3] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %233 = cvt_rn_bf16x2_f32 %226, %225
        %234 = cvt_rn_bf16x2_f32 %228, %227
        %235 = cvt_rn_bf16x2_f32 %230, %229
        %236 = cvt_rn_bf16x2_f32 %232, %231
        %237 = concat(%233, %234, %235, %236) : (reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>) -> reg<nvptx.b32 x4>
        %238 = shr_u32_imm %174, 2
        %239 = and_b32_imm %238, 1
        %240 = mul_lo_s32_imm %239, 16
        %241 = xor_b32 %175, %240
        %242 = mul_lo_s32_imm %174, 32
        %243 = add_s32 %242, %241
        %244 = add_s32 %results, %243
        stmatrix_x4 %244, %237
        fence_proxy_async
        bar_sync_named %224, 128
        %245 = setp_eq_s32_imm %120, 0
        %246 = and_pred %245, %elected
        low.scf.if %246 {
          tma_store_2d %c_map, %results, %col_1, %row_1
          tma_store_commit_group
        }
        %247 = and_b32_imm %132, 1
        %248 = mul_lo_s32_imm %247, 8
        %249 = add_s32 %claims, %248
        %250 = shr_u32_imm %132, 1
        mbarrier_wait %249, %250
        %251 = mul_lo_s32_imm %247, 16
        %252 = add_s32 %claim, %251
        %253 = ld_shared_v4_b32 %252
        %254 = clc_decode %253
        fence_proxy_async
        %255 = slice %254[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %fetch_6 = shfl_idx_b32 %255, 0
        %256 = slice %254[1] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %fetch_7 = shfl_idx_b32 %256, 0
        %257 = slice %254[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %258 = shfl_idx_b32 %257, 0
        %259 = slice %254[3] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %fetch_8 = shfl_idx_b32 %259, 0
        bar_warp_sync
        low.scf.if %elected {
          mbarrier_arrive %249 {offset = 16}
        }
        %260 = add_s32_imm %194, 1
        %261 = and_b32_imm %260, 3
        %262 = add_s32_imm %132, 1
        %263 = and_b32_imm %262, 3
        low.scf.yield %261, %fetch_6, %fetch_7, %fetch_8, %263 : reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>
      }
      tma_store_wait_group 0
    }
    return
  }
  sched.summary @matmul_kernel {version = 1, target = "sm_100a", sizes = [["m", 72], ["k", 200], ["n", 24]], plan = {target = "sm_100a", structure = "warp_specialized", tile = [64, 16, 32], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "dynamic", align = [16, 16, 16], cluster = [1, 1, 1], raster_dim = 1, swizzle = 8, split_k = 1, alternate = false, promote = false}, why = {ranking = [["tile=64,16,32 warps=4,1 stages=2 schedule=dynamic", 15866, "latency"]], candidates = 1, resident = 148}, shared_budget = 232448, buffers = [["claim", "1x4xi32", 2, 32], ["a", "64x32xbf16", 2, 8192], ["b", "16x32xbf16", 2, 2048], ["results", "64x16xbf16", 1, 2048]], rings = [["claims", 2, ["claim"]], ["throttle", 2], ["operands", 2, ["a", "b"]]], roles = [{name = "loader", warps = 1, register_budget = 255, loops = [{steps = [["acquire @operands", "acquire", "operands", "load_b0, load_a0, load_b1, load_a1 -> copy_a, copy_b (overwrites @a, @b)"], ["copy_a", "work", "global_mem", "writes @a", 0, -1, -1, 900, 64, 1], ["copy_b", "work", "global_mem", "writes @b", 0, -1, -1, 900, 64, 1], ["commit @operands", "commit", "operands", "copy_a, copy_b -> load_b0, load_a0, load_b1, load_a1 (reads @a, @b)"]], edges = [[0, 1, "output", 0, 0], [0, 2, "output", 0, 0], [1, 3, "output", 0, 1], [2, 3, "output", 0, 1], [3, 0, "output", 2, 0]]}], syncs = [["acquire @throttle", "before the loop", "@scheduler -> @loader (overwrites the signal)"], ["commit @throttle", "before the loop", "@loader -> @scheduler (reads the signal)"], ["acquire @operands", "loop", "load_b0, load_a0, load_b1, load_a1 -> copy_a, copy_b (overwrites @a, @b)"], ["commit @operands", "loop", "copy_a, copy_b -> load_b0, load_a0, load_b1, load_a1 (reads @a, @b)"], ["await @claims", "after the loop", "claim -> fetch (reads @claim)"], ["release @claims", "after the loop", "fetch -> claim (overwrites @claim)"]]}, {name = "scheduler", warps = 1, register_budget = 255, loops = [{steps = [["await @throttle", "await", "throttle", "@loader -> @scheduler (reads the signal)"], ["release @throttle", "release", "throttle", "@scheduler -> @loader (overwrites the signal)"], ["acquire @claims", "acquire", "claims", "fetch -> claim (overwrites @claim)"], ["claim", "work", "global_mem", "writes @claim", 0, -1, -1, 0, 1, 1], ["commit @claims", "commit", "claims", "claim -> fetch (reads @claim)"], ["await @claims", "await", "claims", "claim -> fetch (reads @claim)"], ["fetch", "work", "lds", "reads @claim", 0, -1, -1, 38, 12, 7], ["release @claims", "release", "claims", "fetch -> claim (overwrites @claim)"]]}], syncs = [["await @throttle", "loop", "@loader -> @scheduler (reads the signal)"], ["release @throttle", "loop", "@scheduler -> @loader (overwrites the signal)"], ["acquire @claims", "loop", "fetch -> claim (overwrites @claim)"], ["commit @claims", "loop", "claim -> fetch (reads @claim)"], ["await @claims", "loop", "claim -> fetch (reads @claim)"], ["release @claims", "loop", "fetch -> claim (overwrites @claim)"]]}, {name = "multiplier", warps = 4, register_budget = 255, loops = [{steps = [["await @operands", "await", "operands", "copy_a, copy_b -> load_b0, load_a0, load_b1, load_a1 (reads @a, @b)", 0, 0, 0], ["load_b0", "work", "lds", "reads @b", 0, 0, 0, 42, 16, 1], ["mma0", "work", "mma_unit", "", 0, 1, 67, 40, 16, 16], ["load_a0", "work", "lds", "reads @a", 0, 0, 17, 42, 16, 1], ["release @operands", "release", "operands", "load_b0, load_a0, load_b1, load_a1 -> copy_a, copy_b (overwrites @a, @b)", 0, 1, 92], ["load_b1", "work", "lds", "reads @b", 0, 0, 33, 42, 16, 1], ["mma1", "work", "mma_unit", "", 0, 1, 100, 40, 16, 16], ["load_a1", "work", "lds", "reads @a", 0, 0, 50, 42, 16, 1]], edges = [[0, 3, "flow", 0, 0], [0, 1, "flow", 0, 0], [0, 7, "flow", 0, 0], [0, 5, "flow", 0, 0], [3, 2, "flow", 0, 42], [3, 4, "anti", 0, 42], [1, 2, "flow", 0, 42], [1, 4, "anti", 0, 42], [2, 6, "flow", 0, 16], [7, 4, "anti", 0, 42], [7, 6, "flow", 0, 42], [5, 4, "anti", 0, 42], [5, 6, "flow", 0, 42], [4, 0, "output", 2, 0], [6, 2, "flow", 1, 16]], outcome = {strategy = "modulo", status = "feasible", ii = 66, res_mii = 64, rec_mii = 32, makespan = 140, lower_bound = 98, stages = 2, registers = 28, load = {lds = 64, issue = 36, mma_unit = 32}}}], syncs = [["await @operands", "before the loop", "copy_a, copy_b -> load_b0, load_a0, load_b1, load_a1 (reads @a, @b)"], ["await @operands", "loop", "copy_a, copy_b -> load_b0, load_a0, load_b1, load_a1 (reads @a, @b)"], ["release @operands", "loop", "load_b0, load_a0, load_b1, load_a1 -> copy_a, copy_b (overwrites @a, @b)"], ["release @operands", "after the loop", "load_b0, load_a0, load_b1, load_a1 -> copy_a, copy_b (overwrites @a, @b)"], ["wait store 0", "after the loop", "copy_out0 -> stage0 (overwrites @results)"], ["barrier", "after the loop", "copy_out0 -> stage0 (overwrites @results)"], ["proxy_fence", "after the loop", "stage0 -> copy_out0 (reads @results)"], ["barrier", "after the loop", "stage0 -> copy_out0 (reads @results)"], ["await @claims", "after the loop", "claim -> fetch (reads @claim)"], ["release @claims", "after the loop", "fetch -> claim (overwrites @claim)"], ["wait store 0", "after the loop", "copy_out0 -> the end of the role (frees its source)"]]}]}
}
