builtin.module {
  func.func @matmul(%a: memref<?x200xbf16>, %b: memref<24x200xbf16>, %c: memref<?x24xbf16>) attributes {tile.reference} {
    %first = arith.constant 0.000000e+00 : bf16
    linalg.fill ins(%first : bf16) outs(%c : memref<?x24xbf16>)
    linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d2)>, affine_map<(d0, d1, d2) -> (d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1)>], iterator_types = ["parallel", "parallel", "reduction"]} ins(%a, %b : memref<?x200xbf16>, memref<24x200xbf16>) outs(%c : memref<?x24xbf16>) {
    ^bb0(%0: bf16, %1: bf16, %2: bf16):
      %3 = arith.mulf %0, %1 : bf16
      %4 = arith.addf %2, %3 : bf16
      linalg.yield %4 : bf16
    }
    func.return
  }
  low.kernel.def schedule(locked) target<nvptx.sm90a.core> abi_layout({arguments = {a0 = {alignment = 16, axes = "mk", dtype = "bf16", name = "a", shape = [-1, 200], strides = [200, 1]}, a1 = {alignment = 16, axes = "nk", dtype = "bf16", name = "b", shape = [24, 200], strides = [200, 1]}, a2 = {alignment = 16, axes = "mn", dtype = "bf16", multiple = 8, name = "c", shape = [-1, 24], strides = [24, 1], written = true}}, grid = {d0 = {blocks = 2}, d1 = {blocks = 1}}, overlaps_launch = true, parameters = {p0 = {box = [64, 64], kind = "tensor_map", swizzle = 128}, p1 = {argument = 1, box = [16, 64], kind = "tensor_map", swizzle = 128}, p2 = {argument = 2, box = [64, 16], kind = "tensor_map", swizzle = 32}, p3 = {kind = "size"}}, source = "matmul", version = 1}) export("matmul") workgroup_size(256, 1, 1) @matmul_kernel(%m: reg<nvptx.b32>) asm {
    %thread = live_in<nvptx.tid.x> : reg<nvptx.b32>
    %x = live_in<nvptx.ctaid.x> : reg<nvptx.b32>
    %a_map = resource<hal_binding> {index = 0, source_type = nvptx.tensor_map} : reg<nvptx.b64>
    %b_map = resource<hal_binding> {index = 1, source_type = nvptx.tensor_map} : reg<nvptx.b64>
    %c_map = resource<hal_binding> {index = 2, source_type = nvptx.tensor_map} : reg<nvptx.b64>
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
    %4 = add_s32_imm %m, 63
    %tiles_m = shr_u32_imm %4, 6
    %5 = mul_lo_s32_imm %tiles_m, 2
    %6 = sub_s32 %5, %x
    %7 = add_s32_imm %6, 1
    %steps = shr_u32_imm %7, 1
    %8 = setp_lt_s32_imm %warp, 4
    low.scf.if %8 {
      %9 = setp_lt_s32_imm %warp, 1
      low.scf.if %9 {
        %10 = mov_b32 0
        %11 = mov_b32 1
        %12 = low.scf.for [%10 to %steps step %11] iter_args(%10: reg<nvptx.b32>) -> (reg<nvptx.b32>) do(%step: reg<nvptx.b32>, %13: reg<nvptx.b32>) {
          %14 = mul_lo_s32_imm %step, 2
          %15 = add_s32 %x, %14
          %16 = shr_u32_imm %15, 4
          %17 = mul_lo_s32_imm %16, 16
          %18 = sub_s32 %15, %17
          %19 = mul_lo_s32_imm %16, 8
          %20 = sub_s32 %tiles_m, %19
          %21 = min_s32_imm %20, 8
          %22 = max_s32_imm %21, 1
          %23 = div_u32 %18, %22
          %24 = mul_lo_s32 %23, %22
          %25 = sub_s32 %18, %24
          %26 = add_s32 %19, %25
          %row = mul_lo_s32_imm %26, 64
          %col = mul_lo_s32_imm %23, 16
          %27 = mov_b32 4
          %28 = low.scf.for [%10 to %27 step %11] iter_args(%13: reg<nvptx.b32>) -> (reg<nvptx.b32>) do(%k: reg<nvptx.b32>, %29: reg<nvptx.b32>) {
            %30 = mul_lo_s32_imm %k, 64
            %31 = add_s32_imm %29, 2
            %32 = and_b32_imm %31, 3
            %33 = and_b32_imm %32, 1
            %34 = mul_lo_s32_imm %33, 8
            %35 = add_s32 %operands, %34
            %36 = shr_u32_imm %32, 1
            mbarrier_wait %35, %36 {offset = 16}
            %37 = and_b32_imm %29, 1
            %38 = mul_lo_s32_imm %37, 8192
            %39 = add_s32 %a, %38
            %40 = mul_lo_s32_imm %37, 8
            %41 = add_s32 %operands, %40
            low.scf.if %elected {
              tma_load_2d %39, %a_map, %41, %30, %row
            }
            %42 = mul_lo_s32_imm %37, 2048
            %43 = add_s32 %b, %42
            low.scf.if %elected {
              tma_load_2d %43, %b_map, %41, %30, %col
            }
            low.scf.if %elected {
              mbarrier_arrive_expect_tx %41, 10240
            }
            %44 = add_s32_imm %29, 1
            %45 = and_b32_imm %44, 3
            low.scf.yield %45 : reg<nvptx.b32>
          }
          low.scf.yield %28 : reg<nvptx.b32>
        }
      }
    } else {
      %46 = add_s32_imm %warp, -4
      %47 = mov_b32 0
      %48 = mov_b32 1
      %49 = low.scf.for [%47 to %steps step %48] iter_args(%47: reg<nvptx.b32>) -> (reg<nvptx.b32>) do(%step_1: reg<nvptx.b32>, %50: reg<nvptx.b32>) {
        %51 = mul_lo_s32_imm %step_1, 2
        %52 = add_s32 %x, %51
        %53 = shr_u32_imm %52, 4
        %54 = mul_lo_s32_imm %53, 16
        %55 = sub_s32 %52, %54
        %56 = mul_lo_s32_imm %53, 8
        %57 = sub_s32 %tiles_m, %56
        %58 = min_s32_imm %57, 8
        %59 = max_s32_imm %58, 1
        %60 = div_u32 %55, %59
        %61 = mul_lo_s32 %60, %59
        %62 = sub_s32 %55, %61
        %63 = add_s32 %56, %62
        %64 = and_b32_imm %50, 1
        %65 = mul_lo_s32_imm %64, 8
        %66 = add_s32 %operands, %65
        %67 = shr_u32_imm %50, 1
        mbarrier_wait %66, %67
        %68 = mul_lo_s32_imm %64, 8192
        %69 = add_s32 %a, %68
        %70 = mul_lo_s32_imm %64, 2048
        %71 = add_s32 %b, %70
        %72 = and_b32_imm %69, 262143
        %73 = shr_u32_imm %72, 4
        %74 = or_b32_imm %73, 65536
        %75 = mov_b32 1073741888
        %76 = mov_b64_pack %74, %75
        %77 = add_s64_imm %76, 2
        %78 = add_s64_imm %76, 4
        %79 = add_s64_imm %76, 6
        %80 = and_b32_imm %71, 262143
        %81 = shr_u32_imm %80, 4
        %82 = or_b32_imm %81, 65536
        %83 = mov_b64_pack %82, %75
        %84 = add_s64_imm %83, 2
        %85 = add_s64_imm %83, 4
        %86 = add_s64_imm %83, 6
        wgmma_fence
        %87 = wgmma_m64n16k16_bf16_zero %76, %83
        %88 = wgmma_m64n16k16_bf16 %77, %84, %87
        %89 = wgmma_m64n16k16_bf16 %78, %85, %88
        %mma = wgmma_m64n16k16_bf16 %79, %86, %89
        wgmma_commit_group
        %90 = add_s32_imm %50, 1
        %91 = and_b32_imm %90, 3
        %92 = and_b32_imm %91, 1
        %93 = mul_lo_s32_imm %92, 8
        %94 = add_s32 %operands, %93
        %95 = shr_u32_imm %91, 1
        mbarrier_wait %94, %95
        %96 = mul_lo_s32_imm %92, 8192
        %97 = add_s32 %a, %96
        %98 = mul_lo_s32_imm %92, 2048
        %99 = add_s32 %b, %98
        %100 = and_b32_imm %97, 262143
        %101 = shr_u32_imm %100, 4
        %102 = or_b32_imm %101, 65536
        %103 = mov_b64_pack %102, %75
        %104 = add_s64_imm %103, 2
        %105 = add_s64_imm %103, 4
        %106 = add_s64_imm %103, 6
        %107 = and_b32_imm %99, 262143
        %108 = shr_u32_imm %107, 4
        %109 = or_b32_imm %108, 65536
        %110 = mov_b64_pack %109, %75
        %111 = add_s64_imm %110, 2
        %112 = add_s64_imm %110, 4
        %113 = add_s64_imm %110, 6
        wgmma_fence
        %114 = wgmma_m64n16k16_bf16 %103, %110, %mma
        %115 = wgmma_m64n16k16_bf16 %104, %111, %114
        %116 = wgmma_m64n16k16_bf16 %105, %112, %115
        %mma_1 = wgmma_m64n16k16_bf16 %106, %113, %116
        wgmma_commit_group
        %117 = mov_b32 2
        %118 = mov_b32 4
        %119, %acc = low.scf.for [%117 to %118 step %48] iter_args(%50: reg<nvptx.b32>, %mma_1: reg<nvptx.b32 x8>) -> (reg<nvptx.b32>, reg<nvptx.b32 x8>) do(%k_1: reg<nvptx.b32>, %120: reg<nvptx.b32>, %acc_1: reg<nvptx.b32 x8>) {
          wgmma_wait_group 1
          %121 = and_b32_imm %120, 1
          %122 = mul_lo_s32_imm %121, 8
          %123 = add_s32 %operands, %122
          low.scf.if %elected {
            mbarrier_arrive %123 {offset = 16}
          }
          %124 = add_s32_imm %120, 2
          %125 = and_b32_imm %124, 3
          %126 = and_b32_imm %125, 1
          %127 = mul_lo_s32_imm %126, 8
          %128 = add_s32 %operands, %127
          %129 = shr_u32_imm %125, 1
          mbarrier_wait %128, %129
          %130 = mul_lo_s32_imm %126, 8192
          %131 = add_s32 %a, %130
          %132 = mul_lo_s32_imm %126, 2048
          %133 = add_s32 %b, %132
          %134 = and_b32_imm %131, 262143
          %135 = shr_u32_imm %134, 4
          %136 = or_b32_imm %135, 65536
          %137 = mov_b64_pack %136, %75
          %138 = add_s64_imm %137, 2
          %139 = add_s64_imm %137, 4
          %140 = add_s64_imm %137, 6
          %141 = and_b32_imm %133, 262143
          %142 = shr_u32_imm %141, 4
          %143 = or_b32_imm %142, 65536
          %144 = mov_b64_pack %143, %75
          %145 = add_s64_imm %144, 2
          %146 = add_s64_imm %144, 4
          %147 = add_s64_imm %144, 6
          wgmma_fence
          %148 = wgmma_m64n16k16_bf16 %137, %144, %acc_1
          %149 = wgmma_m64n16k16_bf16 %138, %145, %148
          %150 = wgmma_m64n16k16_bf16 %139, %146, %149
          %mma_2 = wgmma_m64n16k16_bf16 %140, %147, %150
          wgmma_commit_group
          %151 = add_s32_imm %120, 1
          %152 = and_b32_imm %151, 3
          low.scf.yield %152, %mma_2 : reg<nvptx.b32>, reg<nvptx.b32 x8>
        }
        wgmma_wait_group 1
        %153 = and_b32_imm %119, 1
        %154 = mul_lo_s32_imm %153, 8
        %155 = add_s32 %operands, %154
        low.scf.if %elected {
          mbarrier_arrive %155 {offset = 16}
        }
        %acc_2 = wgmma_wait_group %acc, 0
        %156 = add_s32_imm %119, 1
        %157 = and_b32_imm %156, 3
        %158 = and_b32_imm %157, 1
        %159 = mul_lo_s32_imm %158, 8
        %160 = add_s32 %operands, %159
        low.scf.if %elected {
          mbarrier_arrive %160 {offset = 16}
        }
        %row_1 = mul_lo_s32_imm %63, 64
        %col_1 = mul_lo_s32_imm %60, 16
        tma_store_wait_group 0
        bar_sync_named %117, 128
        %161 = mul_lo_s32_imm %46, 16
        %162 = slice %acc_2[0] : reg<nvptx.b32 x8> -> reg<nvptx.b32>
        %163 = slice %acc_2[1] : reg<nvptx.b32 x8> -> reg<nvptx.b32>
        %164 = slice %acc_2[2] : reg<nvptx.b32 x8> -> reg<nvptx.b32>
        %165 = slice %acc_2[3] : reg<nvptx.b32 x8> -> reg<nvptx.b32>
        %166 = slice %acc_2[4] : reg<nvptx.b32 x8> -> reg<nvptx.b32>
        %167 = slice %acc_2[5] : reg<nvptx.b32 x8> -> reg<nvptx.b32>
        %168 = slice %acc_2[6] : reg<nvptx.b32 x8> -> reg<nvptx.b32>
        %169 = slice %acc_2[7] : reg<nvptx.b32 x8> -> reg<nvptx.b32>
        %170 = cvt_rn_bf16x2_f32 %163, %162
        %171 = cvt_rn_bf16x2_f32 %165, %164
        %172 = cvt_rn_bf16x2_f32 %167, %166
        %173 = cvt_rn_bf16x2_f32 %169, %168
        %174 = concat(%170, %171, %172, %173) : (reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>) -> reg<nvptx.b32 x4>
        %175 = shr_u32_imm %1, 3
        %176 = and_b32_imm %175, 1
        %177 = mul_lo_s32_imm %176, 8
        %178 = shr_u32_imm %1, 4
        %179 = mul_lo_s32_imm %178, 8
        %180 = and_b32_imm %1, 7
        %181 = add_s32 %177, %180
        %182 = add_s32 %181, %161
        %183 = mul_lo_s32_imm %179, 2
        %184 = shr_u32_imm %182, 2
        %185 = and_b32_imm %184, 1
        %186 = mul_lo_s32_imm %185, 16
        %187 = xor_b32 %183, %186
        %188 = mul_lo_s32_imm %182, 32
        %189 = add_s32 %188, %187
        %190 = add_s32 %results, %189
        stmatrix_x4 %190, %174
        fence_proxy_async
        bar_sync_named %117, 128
        %191 = setp_eq_s32_imm %46, 0
        %192 = and_pred %191, %elected
        low.scf.if %192 {
          tma_store_2d %c_map, %results, %col_1, %row_1
          tma_store_commit_group
        }
        %193 = add_s32_imm %119, 2
        %194 = and_b32_imm %193, 3
        low.scf.yield %194 : reg<nvptx.b32>
      }
      tma_store_wait_group 0
    }
    return
  }
  sched.summary @matmul_kernel {version = 1, target = "sm_90a", sizes = [["m", -1], ["k", 200], ["n", 24]], plan = {target = "sm_90a", structure = "warp_specialized", tile = [64, 16, 64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [2, 1], cluster = [1, 1, 1], raster_dim = 1, swizzle = 8, split_k = 1, alternate = false, promote = false}, why = {ranking = [["tile=64,16,64 warps=4,1 stages=2 schedule=grouped", 522965, "latency"]], candidates = 1, resident = 132}, shared_budget = 232448, buffers = [["a", "64x64xbf16", 2, 16384], ["b", "16x64xbf16", 2, 4096], ["results", "64x16xbf16", 1, 2048]], rings = [["operands", 2, ["a", "b"]]], roles = [{name = "loader", warps = 1, register_budget = 255, loops = [{steps = [["acquire @operands", "acquire", "operands", "mma -> copy_a, copy_b (overwrites @a, @b)"], ["copy_a", "work", "global_mem", "writes @a", 0, -1, -1, 900, 64, 1], ["copy_b", "work", "global_mem", "writes @b", 0, -1, -1, 900, 64, 1], ["commit @operands", "commit", "operands", "copy_a, copy_b -> mma (reads @a, @b)"]], edges = [[0, 1, "output", 0, 0], [0, 2, "output", 0, 0], [1, 3, "output", 0, 1], [2, 3, "output", 0, 1], [3, 0, "output", 2, 0]]}], syncs = [["acquire @operands", "loop", "mma -> copy_a, copy_b (overwrites @a, @b)"], ["commit @operands", "loop", "copy_a, copy_b -> mma (reads @a, @b)"]]}, {name = "multiplier", warps = 4, register_budget = 255, loops = [{steps = [["wait mma 1", "wait", "mma", "mma -> release (hands over @a)", 1], ["release @operands", "release", "operands", "mma -> copy_a, copy_b (overwrites @a, @b)", 0, 2, 96], ["await @operands", "await", "operands", "copy_a, copy_b -> mma (reads @a, @b)", 0, 0, 0], ["mma", "work", "mma_unit", "reads @a, reads @b", 0, 0, 0, 96, 32, 6, [["mma", 1]]]], edges = [[2, 3, "flow", 0, 0], [3, 3, "flow", 1, 32], [3, 1, "anti", 0, 96], [1, 2, "output", 2, 0]], outcome = {strategy = "modulo", status = "optimal", ii = 48, res_mii = 32, rec_mii = 48, makespan = 96, lower_bound = 96, stages = 3, registers = 8, load = {mma_unit = 32, issue = 6}}}], syncs = [["await @operands", "before the loop", "copy_a, copy_b -> mma (reads @a, @b)", 2], ["wait mma 1", "loop", "mma -> release (hands over @a)"], ["release @operands", "loop", "mma -> copy_a, copy_b (overwrites @a, @b)"], ["await @operands", "loop", "copy_a, copy_b -> mma (reads @a, @b)"], ["wait mma 1", "after the loop", "mma -> release (hands over @a)"], ["release @operands", "after the loop", "mma -> copy_a, copy_b (overwrites @a, @b)", 2], ["wait mma 0", "after the loop", "mma -> release (hands over @a)"], ["await @operands", "short loop", "copy_a, copy_b -> mma (reads @a, @b)"], ["wait mma 0", "short loop", "mma -> release (hands over @a)"], ["release @operands", "short loop", "mma -> copy_a, copy_b (overwrites @a, @b)"], ["wait store 0", "after the loop", "copy_out0 -> stage0 (overwrites @results)"], ["barrier", "after the loop", "copy_out0 -> stage0 (overwrites @results)"], ["proxy_fence", "after the loop", "stage0 -> copy_out0 (reads @results)"], ["barrier", "after the loop", "stage0 -> copy_out0 (reads @results)"], ["wait store 0", "after the loop", "copy_out0 -> the end of the role (frees its source)"]]}]}
}
