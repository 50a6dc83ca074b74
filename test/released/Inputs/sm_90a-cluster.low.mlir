builtin.module {
  func.func @matmul(%a: memref<128x200xbf16>, %b: memref<32x200xbf16>, %c: memref<128x32xbf16>) attributes {tile.reference} {
    %first = arith.constant 0.000000e+00 : bf16
    linalg.fill ins(%first : bf16) outs(%c : memref<128x32xbf16>)
    linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d2)>, affine_map<(d0, d1, d2) -> (d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1)>], iterator_types = ["parallel", "parallel", "reduction"]} ins(%a, %b : memref<128x200xbf16>, memref<32x200xbf16>) outs(%c : memref<128x32xbf16>) {
    ^bb0(%0: bf16, %1: bf16, %2: bf16):
      %3 = arith.mulf %0, %1 : bf16
      %4 = arith.addf %2, %3 : bf16
      linalg.yield %4 : bf16
    }
    func.return
  }
  low.kernel.def schedule(locked) target<nvptx.sm90a.core> abi_layout({arguments = {a0 = {alignment = 16, axes = "mk", dtype = "bf16", name = "a", shape = [128, 200], strides = [200, 1]}, a1 = {alignment = 16, axes = "nk", dtype = "bf16", name = "b", shape = [32, 200], strides = [200, 1]}, a2 = {alignment = 16, axes = "mn", dtype = "bf16", multiple = 8, name = "c", shape = [128, 32], strides = [32, 1], written = true}}, grid = {d0 = {blocks = 4}, d1 = {blocks = 1}}, overlaps_launch = true, parameters = {p0 = {box = [64, 64], kind = "tensor_map", swizzle = 128}, p1 = {argument = 1, box = [8, 64], kind = "tensor_map", swizzle = 128}, p2 = {kind = "counters", size = 32}, p3 = {argument = 2, box = [64, 16], kind = "tensor_map", swizzle = 32}}, source = "matmul", version = 1}) export("matmul") workgroup_size(256, 1, 1) cluster_size(2, 1, 1) @matmul_kernel() asm {
    %thread = live_in<nvptx.tid.x> : reg<nvptx.b32>
    %x = live_in<nvptx.ctaid.x> : reg<nvptx.b32>
    %a_map = resource<hal_binding> {index = 0, source_type = nvptx.tensor_map} : reg<nvptx.b64>
    %b_map = resource<hal_binding> {index = 1, source_type = nvptx.tensor_map} : reg<nvptx.b64>
    %counters = resource<hal_binding> {index = 2, source_type = hal.buffer} : reg<nvptx.b64>
    %c_map = resource<hal_binding> {index = 3, source_type = nvptx.tensor_map} : reg<nvptx.b64>
    %a_bytes = storage {byte_alignment = 1024, byte_length = 16384} : low.storage<workgroup>
    %a = storage_address %a_bytes : low.storage<workgroup> -> reg<nvptx.b32>
    %b_bytes = storage {byte_alignment = 1024, byte_length = 4096} : low.storage<workgroup>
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
      mbarrier_init %claims, 11 {offset = 16}
      mbarrier_init %claims, 11 {offset = 24}
      mbarrier_init %throttle, 1
      mbarrier_init %throttle, 1 {offset = 8}
      mbarrier_init %throttle, 1 {offset = 16}
      mbarrier_init %throttle, 1 {offset = 24}
      mbarrier_init %operands, 1
      mbarrier_init %operands, 1 {offset = 8}
      mbarrier_init %operands, 8 {offset = 16}
      mbarrier_init %operands, 8 {offset = 24}
      fence_mbarrier_init
    }
    barrier_cluster_arrive_relaxed
    barrier_cluster_wait
    griddepcontrol_wait
    griddepcontrol_launch_dependents
    %cy = shr_u32_imm %x, 1
    %4 = and_b32_imm %x, 1
    %5 = setp_lt_s32_imm %warp, 4
    low.scf.if %5 {
      %6 = setp_lt_s32_imm %warp, 1
      low.scf.if %6 {
        %7 = mov_b32 0
        %8 = mov_b32 1
        %9, %cx, %cy_1, %got, %10 = low.scf.while(%11 = %7 : reg<nvptx.b32>, %12 = %7 : reg<nvptx.b32>, %13 = %cy : reg<nvptx.b32>, %14 = %8 : reg<nvptx.b32>, %15 = %7 : reg<nvptx.b32>) -> (reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>) {
          %16 = setp_gt_s32_imm %14, 0
          low.scf.condition %16, %11, %12, %13, %14, %15 : reg<nvptx.pred>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>
        } do(%17: reg<nvptx.b32>, %cx_1: reg<nvptx.b32>, %cy_2: reg<nvptx.b32>, %got_1: reg<nvptx.b32>, %18: reg<nvptx.b32>) {
          %19 = setp_eq_s32_imm %4, 0
          %20 = add_s32_imm %18, 2
          %21 = and_b32_imm %20, 3
          %22 = and_b32_imm %21, 1
          %23 = mul_lo_s32_imm %22, 8
          %24 = add_s32 %throttle, %23
          %25 = shr_u32_imm %21, 1
          low.scf.if %19 {
            mbarrier_wait %24, %25 {offset = 16}
          }
          %26 = and_b32_imm %18, 1
          %27 = mul_lo_s32_imm %26, 8
          %28 = add_s32 %throttle, %27
          low.scf.if %19 {
            low.scf.if %elected {
              mbarrier_arrive %28
            }
          }
          %29 = shr_u32_imm %cx_1, 3
          %30 = mul_lo_s32_imm %29, 8
          %31 = sub_s32 %cx_1, %30
          %32 = shr_u32_imm %cy_2, 3
          %33 = mul_lo_s32_imm %32, 8
          %34 = and_b32_imm %32, 1
          %35 = setp_eq_s32_imm %34, 0
          %36 = sub_s32 %7, %29
          %37 = add_s32_imm %36, -1
          %38 = selp_b32 %29, %37, %35
          %39 = setp_lt_s32_imm %cx_1, 0
          %40 = setp_lt_s32_imm %cy_2, 0
          %41 = and_pred %39, %40
          %42 = selp_b32 %38, %cx_1, %41
          %43 = add_s32 %33, %31
          %44 = selp_b32 %43, %cy_2, %41
          %45 = mul_lo_s32_imm %42, 2
          %46 = add_s32 %45, %4
          %row = mul_lo_s32_imm %46, 64
          %col = mul_lo_s32_imm %44, 16
          %47 = mov_b32 4
          %48 = mul_lo_s32_imm %4, 8
          %49 = mul_lo_s32_imm %48, 128
          %50 = add_s32 %col, %48
          %51 = mov_b32 3
          %52 = low.scf.for [%7 to %47 step %8] iter_args(%17: reg<nvptx.b32>) -> (reg<nvptx.b32>) do(%k: reg<nvptx.b32>, %53: reg<nvptx.b32>) {
            %54 = mul_lo_s32_imm %k, 64
            %55 = add_s32_imm %53, 2
            %56 = and_b32_imm %55, 3
            %57 = and_b32_imm %56, 1
            %58 = mul_lo_s32_imm %57, 8
            %59 = add_s32 %operands, %58
            %60 = shr_u32_imm %56, 1
            mbarrier_wait %59, %60 {offset = 16}
            %61 = and_b32_imm %53, 1
            %62 = mul_lo_s32_imm %61, 8192
            %63 = add_s32 %a, %62
            %64 = mul_lo_s32_imm %61, 8
            %65 = add_s32 %operands, %64
            low.scf.if %elected {
              tma_load_2d %63, %a_map, %65, %54, %row
            }
            %66 = mul_lo_s32_imm %61, 2048
            %67 = add_s32 %b, %66
            %68 = add_s32 %67, %49
            low.scf.if %elected {
              tma_load_2d_multicast %68, %b_map, %65, %54, %50, %51
            }
            low.scf.if %elected {
              mbarrier_arrive_expect_tx %65, 10240
            }
            %69 = add_s32_imm %53, 1
            %70 = and_b32_imm %69, 3
            low.scf.yield %70 : reg<nvptx.b32>
          }
          %71 = add_s32 %claims, %27
          %72 = shr_u32_imm %18, 1
          mbarrier_wait_acquire %71, %72
          %73 = mul_lo_s32_imm %26, 16
          %74 = add_s32 %claim, %73
          %75 = ld_shared_v4_b32 %74
          %76 = slice %75[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
          %fetch = shfl_idx_b32 %76, 0
          %77 = slice %75[1] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
          %fetch_1 = shfl_idx_b32 %77, 0
          %78 = slice %75[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
          %79 = shfl_idx_b32 %78, 0
          %80 = slice %75[3] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
          %fetch_2 = shfl_idx_b32 %80, 0
          bar_warp_sync
          %81 = mapa %claims, %7
          %82 = add_s32 %81, %27
          low.scf.if %elected {
            mbarrier_arrive_publish %82 {offset = 16}
          }
          %83 = add_s32_imm %18, 1
          %84 = and_b32_imm %83, 3
          low.scf.yield %52, %fetch, %fetch_1, %fetch_2, %84 : reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>
        }
        %85 = add_s32_imm %9, 2
        %86 = and_b32_imm %85, 3
        %87 = and_b32_imm %86, 1
        %88 = mul_lo_s32_imm %87, 8
        %89 = add_s32 %operands, %88
        %90 = shr_u32_imm %86, 1
        mbarrier_wait %89, %90 {offset = 16}
        %91 = add_s32_imm %9, 3
        %92 = and_b32_imm %91, 3
        %93 = and_b32_imm %92, 1
        %94 = mul_lo_s32_imm %93, 8
        %95 = add_s32 %operands, %94
        %96 = shr_u32_imm %92, 1
        mbarrier_wait %95, %96 {offset = 16}
      }
      %97 = setp_ge_s32_imm %warp, 1
      %98 = setp_lt_s32_imm %warp, 2
      %99 = setp_eq_s32_imm %4, 0
      %100 = and_pred %97, %98
      %101 = and_pred %100, %99
      low.scf.if %101 {
        %102 = mov_b32 0
        %103 = mov_b32 1
        %104, %cx_2, %cy_3, %got_2, %105 = low.scf.while(%106 = %102 : reg<nvptx.b32>, %107 = %102 : reg<nvptx.b32>, %108 = %cy : reg<nvptx.b32>, %109 = %103 : reg<nvptx.b32>, %110 = %102 : reg<nvptx.b32>) -> (reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>) {
          %111 = setp_gt_s32_imm %109, 0
          low.scf.condition %111, %106, %107, %108, %109, %110 : reg<nvptx.pred>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>
        } do(%112: reg<nvptx.b32>, %cx_3: reg<nvptx.b32>, %cy_4: reg<nvptx.b32>, %got_3: reg<nvptx.b32>, %113: reg<nvptx.b32>) {
          %114 = and_b32_imm %112, 1
          %115 = mul_lo_s32_imm %114, 8
          %116 = add_s32 %throttle, %115
          %117 = shr_u32_imm %112, 1
          low.scf.if %99 {
            mbarrier_wait %116, %117
          }
          low.scf.if %99 {
            low.scf.if %elected {
              mbarrier_arrive %116 {offset = 16}
            }
          }
          %118 = add_s32_imm %112, 2
          %119 = and_b32_imm %118, 3
          %120 = and_b32_imm %119, 1
          %121 = mul_lo_s32_imm %120, 8
          %122 = add_s32 %claims, %121
          %123 = shr_u32_imm %119, 1
          mbarrier_wait_acquire %122, %123 {offset = 16}
          %124 = mul_lo_s32_imm %114, 16
          %125 = add_s32 %claim, %124
          %126 = low.scf.if %elected -> (reg<nvptx.b32>) {
            %127 = atom_add_u32 %counters, %103
            low.scf.yield %127 : reg<nvptx.b32>
          } else {
            low.scf.yield %102 : reg<nvptx.b32>
          }
          bar_warp_sync
          %128 = shfl_idx_b32 %126, 0
          %129 = setp_lt_s32_imm %128, 0
          %130 = selp_b32 %103, %102, %129
          %131 = add_s32_imm %128, 2
          %132 = concat(%102, %131, %102, %130) : (reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>) -> reg<nvptx.b32 x4>
          %133 = setp_lt_s32_imm %1, 2
          %134 = and_b32_imm %1, 1
          %135 = mapa %125, %134
          low.scf.if %133 {
            st_cluster_v4_b32 %135, %132
          }
          bar_warp_sync
          %136 = mapa %claims, %134
          %137 = add_s32 %136, %115
          low.scf.if %133 {
            mbarrier_arrive_publish %137
          }
          %138 = and_b32_imm %113, 1
          %139 = mul_lo_s32_imm %138, 8
          %140 = add_s32 %claims, %139
          %141 = shr_u32_imm %113, 1
          mbarrier_wait_acquire %140, %141
          %142 = mul_lo_s32_imm %138, 16
          %143 = add_s32 %claim, %142
          %144 = ld_shared_v4_b32 %143
          %145 = slice %144[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
          %fetch_3 = shfl_idx_b32 %145, 0
          %146 = slice %144[1] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
          %fetch_4 = shfl_idx_b32 %146, 0
          %147 = slice %144[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
          %148 = shfl_idx_b32 %147, 0
          %149 = slice %144[3] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
          %fetch_5 = shfl_idx_b32 %149, 0
          bar_warp_sync
          %150 = mapa %claims, %102
          %151 = add_s32 %150, %139
          low.scf.if %elected {
            mbarrier_arrive_publish %151 {offset = 16}
          }
          %152 = add_s32_imm %112, 1
          %153 = and_b32_imm %152, 3
          %154 = add_s32_imm %113, 1
          %155 = and_b32_imm %154, 3
          low.scf.yield %153, %fetch_3, %fetch_4, %fetch_5, %155 : reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>
        }
        %156 = add_s32_imm %104, 2
        %157 = and_b32_imm %156, 3
        %158 = and_b32_imm %157, 1
        %159 = mul_lo_s32_imm %158, 8
        %160 = add_s32 %claims, %159
        %161 = shr_u32_imm %157, 1
        mbarrier_wait_acquire %160, %161 {offset = 16}
        %162 = add_s32_imm %104, 3
        %163 = and_b32_imm %162, 3
        %164 = and_b32_imm %163, 1
        %165 = mul_lo_s32_imm %164, 8
        %166 = add_s32 %claims, %165
        %167 = shr_u32_imm %163, 1
        mbarrier_wait_acquire %166, %167 {offset = 16}
      }
    } else {
      %168 = add_s32_imm %warp, -4
      %169 = mov_b32 0
      %170 = mov_b32 1
      %171, %cx_4, %cy_5, %got_4, %172 = low.scf.while(%173 = %169 : reg<nvptx.b32>, %174 = %169 : reg<nvptx.b32>, %175 = %cy : reg<nvptx.b32>, %176 = %170 : reg<nvptx.b32>, %177 = %169 : reg<nvptx.b32>) -> (reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>) {
        %178 = setp_gt_s32_imm %176, 0
        low.scf.condition %178, %173, %174, %175, %176, %177 : reg<nvptx.pred>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>
      } do(%179: reg<nvptx.b32>, %cx_5: reg<nvptx.b32>, %cy_6: reg<nvptx.b32>, %got_5: reg<nvptx.b32>, %180: reg<nvptx.b32>) {
        %181 = shr_u32_imm %cx_5, 3
        %182 = mul_lo_s32_imm %181, 8
        %183 = sub_s32 %cx_5, %182
        %184 = shr_u32_imm %cy_6, 3
        %185 = mul_lo_s32_imm %184, 8
        %186 = and_b32_imm %184, 1
        %187 = setp_eq_s32_imm %186, 0
        %188 = sub_s32 %169, %181
        %189 = add_s32_imm %188, -1
        %190 = selp_b32 %181, %189, %187
        %191 = setp_lt_s32_imm %cx_5, 0
        %192 = setp_lt_s32_imm %cy_6, 0
        %193 = and_pred %191, %192
        %194 = selp_b32 %190, %cx_5, %193
        %195 = add_s32 %185, %183
        %196 = selp_b32 %195, %cy_6, %193
        %197 = mul_lo_s32_imm %194, 2
        %198 = add_s32 %197, %4
        %199 = and_b32_imm %179, 1
        %200 = mul_lo_s32_imm %199, 8
        %201 = add_s32 %operands, %200
        %202 = shr_u32_imm %179, 1
        mbarrier_wait %201, %202
        %203 = mul_lo_s32_imm %199, 8192
        %204 = add_s32 %a, %203
        %205 = mul_lo_s32_imm %199, 2048
        %206 = add_s32 %b, %205
        %207 = and_b32_imm %204, 262143
        %208 = shr_u32_imm %207, 4
        %209 = or_b32_imm %208, 65536
        %210 = mov_b32 1073741888
        %211 = mov_b64_pack %209, %210
        %212 = add_s64_imm %211, 2
        %213 = add_s64_imm %211, 4
        %214 = add_s64_imm %211, 6
        %215 = and_b32_imm %206, 262143
        %216 = shr_u32_imm %215, 4
        %217 = or_b32_imm %216, 65536
        %218 = mov_b64_pack %217, %210
        %219 = add_s64_imm %218, 2
        %220 = add_s64_imm %218, 4
        %221 = add_s64_imm %218, 6
        wgmma_fence
        %222 = wgmma_m64n16k16_bf16_zero %211, %218
        %223 = wgmma_m64n16k16_bf16 %212, %219, %222
        %224 = wgmma_m64n16k16_bf16 %213, %220, %223
        %mma = wgmma_m64n16k16_bf16 %214, %221, %224
        wgmma_commit_group
        %225 = add_s32_imm %179, 1
        %226 = and_b32_imm %225, 3
        %227 = and_b32_imm %226, 1
        %228 = mul_lo_s32_imm %227, 8
        %229 = add_s32 %operands, %228
        %230 = shr_u32_imm %226, 1
        mbarrier_wait %229, %230
        %231 = mul_lo_s32_imm %227, 8192
        %232 = add_s32 %a, %231
        %233 = mul_lo_s32_imm %227, 2048
        %234 = add_s32 %b, %233
        %235 = and_b32_imm %232, 262143
        %236 = shr_u32_imm %235, 4
        %237 = or_b32_imm %236, 65536
        %238 = mov_b64_pack %237, %210
        %239 = add_s64_imm %238, 2
        %240 = add_s64_imm %238, 4
        %241 = add_s64_imm %238, 6
        %242 = and_b32_imm %234, 262143
        %243 = shr_u32_imm %242, 4
        %244 = or_b32_imm %243, 65536
        %245 = mov_b64_pack %244, %210
        %246 = add_s64_imm %245, 2
        %247 = add_s64_imm %245, 4
        %248 = add_s64_imm %245, 6
        wgmma_fence
        %249 = wgmma_m64n16k16_bf16 %238, %245, %mma
        %250 = wgmma_m64n16k16_bf16 %239, %246, %249
        %251 = wgmma_m64n16k16_bf16 %240, %247, %250
        %mma_1 = wgmma_m64n16k16_bf16 %241, %248, %251
        wgmma_commit_group
        %252 = mov_b32 2
        %253 = mov_b32 4
        %254 = and_b32_imm %1, 1
        %255 = setp_lt_s32_imm %1, 2
        %256 = mapa %operands, %254
        %257, %acc = low.scf.for [%252 to %253 step %170] iter_args(%179: reg<nvptx.b32>, %mma_1: reg<nvptx.b32 x8>) -> (reg<nvptx.b32>, reg<nvptx.b32 x8>) do(%k_1: reg<nvptx.b32>, %258: reg<nvptx.b32>, %acc_1: reg<nvptx.b32 x8>) {
          wgmma_wait_group 1
          %259 = and_b32_imm %258, 1
          %260 = mul_lo_s32_imm %259, 8
          %261 = add_s32 %256, %260
          low.scf.if %255 {
            mbarrier_arrive_cluster %261 {offset = 16}
          }
          %262 = add_s32_imm %258, 2
          %263 = and_b32_imm %262, 3
          %264 = and_b32_imm %263, 1
          %265 = mul_lo_s32_imm %264, 8
          %266 = add_s32 %operands, %265
          %267 = shr_u32_imm %263, 1
          mbarrier_wait %266, %267
          %268 = mul_lo_s32_imm %264, 8192
          %269 = add_s32 %a, %268
          %270 = mul_lo_s32_imm %264, 2048
          %271 = add_s32 %b, %270
          %272 = and_b32_imm %269, 262143
          %273 = shr_u32_imm %272, 4
          %274 = or_b32_imm %273, 65536
          %275 = mov_b64_pack %274, %210
          %276 = add_s64_imm %275, 2
          %277 = add_s64_imm %275, 4
          %278 = add_s64_imm %275, 6
          %279 = and_b32_imm %271, 262143
          %280 = shr_u32_imm %279, 4
          %281 = or_b32_imm %280, 65536
          %282 = mov_b64_pack %281, %210
          %283 = add_s64_imm %282, 2
          %284 = add_s64_imm %282, 4
          %285 = add_s64_imm %282, 6
          wgmma_fence
          %286 = wgmma_m64n16k16_bf16 %275, %282, %acc_1
          %287 = wgmma_m64n16k16_bf16 %276, %283, %286
          %288 = wgmma_m64n16k16_bf16 %277, %284, %287
          %mma_2 = wgmma_m64n16k16_bf16 %278, %285, %288
          wgmma_commit_group
          %289 = add_s32_imm %258, 1
          %290 = and_b32_imm %289, 3
          low.scf.yield %290, %mma_2 : reg<nvptx.b32>, reg<nvptx.b32 x8>
        }
        wgmma_wait_group 1
        %291 = and_b32_imm %257, 1
        %292 = mul_lo_s32_imm %291, 8
        %293 = add_s32 %256, %292
        low.scf.if %255 {
          mbarrier_arrive_cluster %293 {offset = 16}
        }
        %acc_2 = wgmma_wait_group %acc, 0
        %294 = add_s32_imm %257, 1
        %295 = and_b32_imm %294, 3
        %296 = and_b32_imm %295, 1
        %297 = mul_lo_s32_imm %296, 8
        %298 = add_s32 %256, %297
        low.scf.if %255 {
          mbarrier_arrive_cluster %298 {offset = 16}
        }
        %row_1 = mul_lo_s32_imm %198, 64
        %col_1 = mul_lo_s32_imm %196, 16
        tma_store_wait_group 0
        %299 = mov_b32 3
        bar_sync_named %299, 128
        %300 = mul_lo_s32_imm %168, 16
        %301 = slice %acc_2[0] : reg<nvptx.b32 x8> -> reg<nvptx.b32>
        %302 = slice %acc_2[1] : reg<nvptx.b32 x8> -> reg<nvptx.b32>
        %303 = slice %acc_2[2] : reg<nvptx.b32 x8> -> reg<nvptx.b32>
        %304 = slice %acc_2[3] : reg<nvptx.b32 x8> -> reg<nvptx.b32>
        %305 = slice %acc_2[4] : reg<nvptx.b32 x8> -> reg<nvptx.b32>
        %306 = slice %acc_2[5] : reg<nvptx.b32 x8> -> reg<nvptx.b32>
        %307 = slice %acc_2[6] : reg<nvptx.b32 x8> -> reg<nvptx.b32>
        %308 = slice %acc_2[7] : reg<nvptx.b32 x8> -> reg<nvptx.b32>
        %309 = cvt_rn_bf16x2_f32 %302, %301
        %310 = cvt_rn_bf16x2_f32 %304, %303
        %311 = cvt_rn_bf16x2_f32 %306, %305
        %312 = cvt_rn_bf16x2_f32 %308, %307
        %313 = concat(%309, %310, %311, %312) : (reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>) -> reg<nvptx.b32 x4>
        %314 = shr_u32_imm %1, 3
        %315 = and_b32_imm %314, 1
        %316 = mul_lo_s32_imm %315, 8
        %317 = shr_u32_imm %1, 4
        %318 = mul_lo_s32_imm %317, 8
        %319 = and_b32_imm %1, 7
        %320 = add_s32 %316, %319
        %321 = add_s32 %320, %300
        %322 = mul_lo_s32_imm %318, 2
        %323 = shr_u32_imm %321, 2
        %324 = and_b32_imm %323, 1
        %325 = mul_lo_s32_imm %324, 16
        %326 = xor_b32 %322, %325
        %327 = mul_lo_s32_imm %321, 32
        %328 = add_s32 %327, %326
        %329 = add_s32 %results, %328
        stmatrix_x4 %329, %313
        fence_proxy_async
        bar_sync_named %299, 128
        %330 = setp_eq_s32_imm %168, 0
        %331 = and_pred %330, %elected
        low.scf.if %331 {
          tma_store_2d %c_map, %results, %col_1, %row_1
          tma_store_commit_group
        }
        %332 = and_b32_imm %180, 1
        %333 = mul_lo_s32_imm %332, 8
        %334 = add_s32 %claims, %333
        %335 = shr_u32_imm %180, 1
        mbarrier_wait_acquire %334, %335
        %336 = mul_lo_s32_imm %332, 16
        %337 = add_s32 %claim, %336
        %338 = ld_shared_v4_b32 %337
        %339 = slice %338[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %fetch_6 = shfl_idx_b32 %339, 0
        %340 = slice %338[1] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %fetch_7 = shfl_idx_b32 %340, 0
        %341 = slice %338[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %342 = shfl_idx_b32 %341, 0
        %343 = slice %338[3] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %fetch_8 = shfl_idx_b32 %343, 0
        bar_warp_sync
        %344 = mapa %claims, %169
        %345 = add_s32 %344, %333
        low.scf.if %elected {
          mbarrier_arrive_publish %345 {offset = 16}
        }
        %346 = add_s32_imm %257, 2
        %347 = and_b32_imm %346, 3
        %348 = add_s32_imm %180, 1
        %349 = and_b32_imm %348, 3
        low.scf.yield %347, %fetch_6, %fetch_7, %fetch_8, %349 : reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>
      }
      tma_store_wait_group 0
    }
    return
  }
  sched.summary @matmul_kernel {version = 1, target = "sm_90a", sizes = [["m", 128], ["k", 200], ["n", 32]], plan = {target = "sm_90a", structure = "warp_specialized", tile = [64, 16, 64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "dynamic", align = [16, 16, 16], grid = [4, 1], cluster = [2, 1, 1], raster_dim = 1, swizzle = 8, split_k = 1, alternate = false, promote = false}, why = {ranking = [["tile=64,16,64 warps=4,1 stages=2 schedule=dynamic cluster=2,1,1", 10296, "latency"]], candidates = 1, resident = 132}, shared_budget = 232448, buffers = [["claim", "1x4xi32", 2, 32], ["a", "64x64xbf16", 2, 16384], ["b", "16x64xbf16", 2, 4096], ["results", "64x16xbf16", 1, 2048]], rings = [["claims", 2, ["claim"]], ["throttle", 2], ["operands", 2, ["a", "b"]]], roles = [{name = "loader", warps = 1, register_budget = 255, loops = [{steps = [["acquire @operands", "acquire", "operands", "mma -> copy_a, copy_b (overwrites @a, @b)"], ["copy_a", "work", "global_mem", "writes @a", 0, -1, -1, 900, 64, 1], ["copy_b", "work", "global_mem", "writes @b", 0, -1, -1, 900, 64, 1], ["commit @operands", "commit", "operands", "copy_a, copy_b -> mma (reads @a, @b)"]], edges = [[0, 1, "output", 0, 0], [0, 2, "output", 0, 0], [1, 3, "output", 0, 1], [2, 3, "output", 0, 1], [3, 0, "output", 2, 0]]}], syncs = [["acquire @throttle", "before the loop", "@scheduler -> @loader (overwrites the signal)"], ["commit @throttle", "before the loop", "@loader -> @scheduler (reads the signal)"], ["acquire @operands", "loop", "mma -> copy_a, copy_b (overwrites @a, @b)"], ["commit @operands", "loop", "copy_a, copy_b -> mma (reads @a, @b)"], ["await @claims", "after the loop", "claim -> fetch (reads @claim)"], ["release @claims", "after the loop", "fetch -> claim (overwrites @claim)"], ["drain @operands", "after the loop", "other blocks' releases -> the end of the role (frees the ring)"]]}, {name = "scheduler", warps = 1, register_budget = 255, loops = [{steps = [["await @throttle", "await", "throttle", "@loader -> @scheduler (reads the signal)"], ["release @throttle", "release", "throttle", "@scheduler -> @loader (overwrites the signal)"], ["acquire @claims", "acquire", "claims", "fetch -> claim (overwrites @claim)"], ["claim", "work", "global_mem", "writes @claim", 0, -1, -1, 600, 2, 4], ["commit @claims", "commit", "claims", "claim -> fetch (reads @claim)"], ["await @claims", "await", "claims", "claim -> fetch (reads @claim)"], ["fetch", "work", "lds", "reads @claim", 0, -1, -1, 38, 12, 5], ["release @claims", "release", "claims", "fetch -> claim (overwrites @claim)"]]}], syncs = [["await @throttle", "loop", "@loader -> @scheduler (reads the signal)"], ["release @throttle", "loop", "@scheduler -> @loader (overwrites the signal)"], ["acquire @claims", "loop", "fetch -> claim (overwrites @claim)"], ["commit @claims", "loop", "claim -> fetch (reads @claim)"], ["await @claims", "loop", "claim -> fetch (reads @claim)"], ["release @claims", "loop", "fetch -> claim (overwrites @claim)"], ["drain @claims", "after the loop", "other blocks' releases -> the end of the role (frees the ring)"]]}, {name = "multiplier", warps = 4, register_budget = 255, loops = [{steps = [["wait mma 1", "wait", "mma", "mma -> release (hands over @a)", 1], ["release @operands", "release", "operands", "mma -> copy_a, copy_b (overwrites @a, @b)", 0, 2, 96], ["await @operands", "await", "operands", "copy_a, copy_b -> mma (reads @a, @b)", 0, 0, 0], ["mma", "work", "mma_unit", "reads @a, reads @b", 0, 0, 0, 96, 32, 6, [["mma", 1]]]], edges = [[2, 3, "flow", 0, 0], [3, 3, "flow", 1, 32], [3, 1, "anti", 0, 96], [1, 2, "output", 2, 0]], outcome = {strategy = "modulo", status = "optimal", ii = 48, res_mii = 32, rec_mii = 48, makespan = 96, lower_bound = 96, stages = 3, registers = 8, load = {mma_unit = 32, issue = 6}}}], syncs = [["await @operands", "before the loop", "copy_a, copy_b -> mma (reads @a, @b)", 2], ["wait mma 1", "loop", "mma -> release (hands over @a)"], ["release @operands", "loop", "mma -> copy_a, copy_b (overwrites @a, @b)"], ["await @operands", "loop", "copy_a, copy_b -> mma (reads @a, @b)"], ["wait mma 1", "after the loop", "mma -> release (hands over @a)"], ["release @operands", "after the loop", "mma -> copy_a, copy_b (overwrites @a, @b)", 2], ["wait mma 0", "after the loop", "mma -> release (hands over @a)"], ["await @operands", "short loop", "copy_a, copy_b -> mma (reads @a, @b)"], ["wait mma 0", "short loop", "mma -> release (hands over @a)"], ["release @operands", "short loop", "mma -> copy_a, copy_b (overwrites @a, @b)"], ["wait store 0", "after the loop", "copy_out0 -> stage0 (overwrites @results)"], ["barrier", "after the loop", "copy_out0 -> stage0 (overwrites @results)"], ["proxy_fence", "after the loop", "stage0 -> copy_out0 (reads @results)"], ["barrier", "after the loop", "stage0 -> copy_out0 (reads @results)"], ["await @claims", "after the loop", "claim -> fetch (reads @claim)"], ["release @claims", "after the loop", "fetch -> claim (overwrites @claim)"], ["wait store 0", "after the loop", "copy_out0 -> the end of the role (frees its source)"]]}]}
}
