builtin.module {
  func.func @matmul(%a: memref<24x80xf32>, %b: memref<24x80xf32>, %c: memref<24x24xf32>) attributes {tile.reference} {
    %first = arith.constant 0.000000e+00 : f32
    linalg.fill ins(%first : f32) outs(%c : memref<24x24xf32>)
    linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d2)>, affine_map<(d0, d1, d2) -> (d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1)>], iterator_types = ["parallel", "parallel", "reduction"]} ins(%a, %b : memref<24x80xf32>, memref<24x80xf32>) outs(%c : memref<24x24xf32>) {
    ^bb0(%0: f32, %1: f32, %2: f32):
      %3 = arith.mulf %0, %1 : f32
      %4 = arith.addf %2, %3 : f32
      linalg.yield %4 : f32
    }
    func.return
  }
  low.kernel.def schedule(locked) target<nvptx.sm90a.core> abi_layout({arguments = {a0 = {alignment = 16, axes = "mk", dtype = "f32", name = "a", shape = [24, 80], strides = [80, 1]}, a1 = {alignment = 16, axes = "nk", dtype = "f32", name = "b", shape = [24, 80], strides = [80, 1]}, a2 = {alignment = 16, axes = "mn", dtype = "f32", multiple = 4, name = "c", shape = [24, 24], strides = [24, 1], written = true}}, grid = {d0 = {axis = "n", blocks = 1, per = 16}, d1 = {axis = "m", blocks = 1, per = 64}}, overlaps_launch = true, parameters = {p0 = {box = [64, 8], kind = "tensor_map", swizzle = 32}, p1 = {argument = 1, box = [16, 8], kind = "tensor_map", swizzle = 32}, p2 = {argument = 2, box = [64, 16], kind = "tensor_map", swizzle = 64}}, source = "matmul", version = 1}) export("matmul") workgroup_size(256, 1, 1) @matmul_kernel() asm {
    %thread = live_in<nvptx.tid.x> : reg<nvptx.b32>
    %x = live_in<nvptx.ctaid.x> : reg<nvptx.b32>
    %y = live_in<nvptx.ctaid.y> : reg<nvptx.b32>
    %a_map = resource<hal_binding> {index = 0, source_type = nvptx.tensor_map} : reg<nvptx.b64>
    %b_map = resource<hal_binding> {index = 1, source_type = nvptx.tensor_map} : reg<nvptx.b64>
    %c_map = resource<hal_binding> {index = 2, source_type = nvptx.tensor_map} : reg<nvptx.b64>
    %results_bytes = storage {byte_alignment = 512, byte_length = 4096} : low.storage<workgroup>
    %results = storage_address %results_bytes : low.storage<workgroup> -> reg<nvptx.b32>
    %a_bytes = storage {byte_alignment = 256, byte_length = 4096} : low.storage<workgroup>
    %a = storage_address %a_bytes : low.storage<workgroup> -> reg<nvptx.b32>
    %b_bytes = storage {byte_alignment = 256, byte_length = 1024} : low.storage<workgroup>
    %b = storage_address %b_bytes : low.storage<workgroup> -> reg<nvptx.b32>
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
    %4 = mul_lo_s32_imm %y, 2
    %5 = add_s32 %x, %4
    %6 = shr_u32_imm %5, 1
    %7 = mul_lo_s32_imm %6, 2
    %8 = sub_s32 %5, %7
    %9 = and_b32_imm %5, 1
    %10 = add_s32 %7, %9
    %11 = shr_u32_imm %8, 1
    %12 = add_s32 %11, %10
    %col = mul_lo_s32_imm %12, 16
    %13 = setp_lt_s32_imm %warp, 4
    low.scf.if %13 {
      %14 = setp_lt_s32_imm %warp, 1
      low.scf.if %14 {
        %15 = mov_b32 0
        %16 = mov_b32 10
        %17 = mov_b32 1
        %18 = low.scf.for [%15 to %16 step %17] iter_args(%15: reg<nvptx.b32>) -> (reg<nvptx.b32>) do(%k: reg<nvptx.b32>, %19: reg<nvptx.b32>) {
          %20 = mul_lo_s32_imm %k, 8
          %21 = add_s32_imm %19, 2
          %22 = and_b32_imm %21, 3
          %23 = and_b32_imm %22, 1
          %24 = mul_lo_s32_imm %23, 8
          %25 = add_s32 %operands, %24
          %26 = shr_u32_imm %22, 1
          mbarrier_wait %25, %26 {offset = 16}
          %27 = and_b32_imm %19, 1
          %28 = mul_lo_s32_imm %27, 2048
          %29 = add_s32 %a, %28
          %30 = mul_lo_s32_imm %27, 8
          %31 = add_s32 %operands, %30
          low.scf.if %elected {
            tma_load_2d %29, %a_map, %31, %20, %15
          }
          %32 = mul_lo_s32_imm %27, 512
          %33 = add_s32 %b, %32
          low.scf.if %elected {
            tma_load_2d %33, %b_map, %31, %20, %col
          }
          bar_warp_sync
          low.scf.if %elected {
            mbarrier_arrive_expect_tx %31, 2560
          }
          %34 = add_s32_imm %19, 1
          %35 = and_b32_imm %34, 3
          low.scf.yield %35 : reg<nvptx.b32>
        }
      }
    } else {
      %36 = add_s32_imm %warp, -4
      %37 = mov_b32 0
      mbarrier_wait %operands, %37
      %38 = mul_lo_s32_imm %36, 16
      %39 = shr_u32_imm %1, 2
      %40 = and_b32_imm %1, 3
      %41 = mul_lo_s32_imm %40, 2
      %42 = add_s32 %38, %39
      %43 = shr_u32_imm %42, 2
      %44 = and_b32_imm %43, 1
      %45 = mul_lo_s32_imm %44, 16
      %46 = mul_lo_s32_imm %42, 32
      %47 = add_s32 %46, %45
      %48 = add_s32 %a, %47
      %a0 = ld_shared_v4_b32 %48
      %a0_1 = ld_shared_v4_b32 %48 {offset = 256}
      %49 = shr_u32_imm %41, 2
      %50 = mul_lo_s32_imm %49, 16
      %51 = mul_lo_s32_imm %41, 32
      %52 = add_s32 %51, %50
      %53 = add_s32 %b, %52
      %b0 = ld_shared_v4_b32 %53
      %54 = add_s32_imm %41, 1
      %55 = shr_u32_imm %54, 2
      %56 = mul_lo_s32_imm %55, 16
      %57 = add_s32 %51, %56
      %58 = add_s32 %b, %57
      %b0_1 = ld_shared_v4_b32 %58 {offset = 32}
      %b0_2 = ld_shared_v4_b32 %53 {offset = 256}
      %b0_3 = ld_shared_v4_b32 %58 {offset = 288}
      %59 = xor_b32_imm %45, 16
      %60 = add_s32 %46, %59
      %61 = add_s32 %a, %60
      %a1 = ld_shared_v4_b32 %61
      %a1_1 = ld_shared_v4_b32 %61 {offset = 256}
      %62 = xor_b32_imm %50, 16
      %63 = add_s32 %51, %62
      %64 = add_s32 %b, %63
      %b1 = ld_shared_v4_b32 %64
      %65 = xor_b32_imm %56, 16
      %66 = add_s32 %51, %65
      %67 = add_s32 %b, %66
      %b1_1 = ld_shared_v4_b32 %67 {offset = 32}
      %b1_2 = ld_shared_v4_b32 %64 {offset = 256}
      %b1_3 = ld_shared_v4_b32 %67 {offset = 288}
      %68 = slice %a0[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %69 = slice %a0[1] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %70 = slice %a0[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %71 = slice %a0[3] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %72 = slice %a0_1[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %73 = slice %a0_1[1] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %74 = slice %a0_1[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %75 = slice %a0_1[3] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %76 = slice %b0[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %77 = slice %b0[1] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %78 = slice %b0[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %79 = slice %b0[3] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %80 = slice %b0_1[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %81 = slice %b0_1[1] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %82 = slice %b0_1[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %83 = slice %b0_1[3] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %84 = slice %b0_2[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %85 = slice %b0_2[1] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %86 = slice %b0_2[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %87 = slice %b0_2[3] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %88 = slice %b0_3[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %89 = slice %b0_3[1] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %90 = slice %b0_3[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %91 = slice %b0_3[3] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %92 = fma_rn_f32 %68, %76, %37
      %93 = fma_rn_f32 %68, %80, %37
      %94 = fma_rn_f32 %72, %76, %37
      %95 = fma_rn_f32 %72, %80, %37
      %96 = fma_rn_f32 %68, %84, %37
      %97 = fma_rn_f32 %68, %88, %37
      %98 = fma_rn_f32 %72, %84, %37
      %99 = fma_rn_f32 %72, %88, %37
      %100 = fma_rn_f32 %69, %77, %92
      %101 = fma_rn_f32 %69, %81, %93
      %102 = fma_rn_f32 %73, %77, %94
      %103 = fma_rn_f32 %73, %81, %95
      %104 = fma_rn_f32 %69, %85, %96
      %105 = fma_rn_f32 %69, %89, %97
      %106 = fma_rn_f32 %73, %85, %98
      %107 = fma_rn_f32 %73, %89, %99
      %108 = fma_rn_f32 %70, %78, %100
      %109 = fma_rn_f32 %70, %82, %101
      %110 = fma_rn_f32 %74, %78, %102
      %111 = fma_rn_f32 %74, %82, %103
      %112 = fma_rn_f32 %70, %86, %104
      %113 = fma_rn_f32 %70, %90, %105
      %114 = fma_rn_f32 %74, %86, %106
      %115 = fma_rn_f32 %74, %90, %107
      %mma0 = fma_rn_f32 %71, %79, %108
      %mma0_1 = fma_rn_f32 %71, %83, %109
      %mma0_2 = fma_rn_f32 %75, %79, %110
      %mma0_3 = fma_rn_f32 %75, %83, %111
      %mma0_4 = fma_rn_f32 %71, %87, %112
      %mma0_5 = fma_rn_f32 %71, %91, %113
      %mma0_6 = fma_rn_f32 %75, %87, %114
      %mma0_7 = fma_rn_f32 %75, %91, %115
      %116 = mov_b32 1
      %117 = mov_b32 10
      %118 = concat(%mma0, %mma0_1, %mma0_2, %mma0_3) : (reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>) -> reg<nvptx.b32 x4>
      %119 = concat(%mma0_4, %mma0_5, %mma0_6, %mma0_7) : (reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>) -> reg<nvptx.b32 x4>
      %120, %mma0_8, %mma0_9, %a1_2, %a1_3, %b1_4, %b1_5, %b1_6, %b1_7 = low.scf.for [%116 to %117 step %116] iter_args(%37: reg<nvptx.b32>, %118: reg<nvptx.b32 x4>, %119: reg<nvptx.b32 x4>, %a1: reg<nvptx.b32 x4>, %a1_1: reg<nvptx.b32 x4>, %b1: reg<nvptx.b32 x4>, %b1_1: reg<nvptx.b32 x4>, %b1_2: reg<nvptx.b32 x4>, %b1_3: reg<nvptx.b32 x4>) -> (reg<nvptx.b32>, reg<nvptx.b32 x4>, reg<nvptx.b32 x4>, reg<nvptx.b32 x4>, reg<nvptx.b32 x4>, reg<nvptx.b32 x4>, reg<nvptx.b32 x4>, reg<nvptx.b32 x4>, reg<nvptx.b32 x4>) do(%k_1: reg<nvptx.b32>, %121: reg<nvptx.b32>, %mma0_10: reg<nvptx.b32 x4>, %mma0_11: reg<nvptx.b32 x4>, %a1_4: reg<nvptx.b32 x4>, %a1_5: reg<nvptx.b32 x4>, %b1_8: reg<nvptx.b32 x4>, %b1_9: reg<nvptx.b32 x4>, %b1_10: reg<nvptx.b32 x4>, %b1_11: reg<nvptx.b32 x4>) {
        %122 = add_s32_imm %121, 1
        %123 = and_b32_imm %122, 3
        %124 = and_b32_imm %123, 1
        %125 = mul_lo_s32_imm %124, 8
        %126 = add_s32 %operands, %125
        %127 = shr_u32_imm %123, 1
        mbarrier_wait %126, %127
        %128 = mul_lo_s32_imm %124, 2048
        %129 = add_s32 %a, %128
        %130 = add_s32 %129, %47
        %a0_2 = ld_shared_v4_b32 %130
        %a0_3 = ld_shared_v4_b32 %130 {offset = 256}
        %131 = and_b32_imm %121, 1
        bar_warp_sync
        %132 = mul_lo_s32_imm %131, 8
        %133 = add_s32 %operands, %132
        low.scf.if %elected {
          mbarrier_arrive %133 {offset = 16}
        }
        %134 = mul_lo_s32_imm %124, 512
        %135 = add_s32 %b, %134
        %136 = add_s32 %135, %52
        %b0_4 = ld_shared_v4_b32 %136
        %137 = add_s32 %135, %57
        %b0_5 = ld_shared_v4_b32 %137 {offset = 32}
        %b0_6 = ld_shared_v4_b32 %136 {offset = 256}
        %b0_7 = ld_shared_v4_b32 %137 {offset = 288}
        %138 = slice %a1_4[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %139 = slice %a1_4[1] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %140 = slice %a1_4[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %141 = slice %a1_4[3] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %142 = slice %a1_5[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %143 = slice %a1_5[1] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %144 = slice %a1_5[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %145 = slice %a1_5[3] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %146 = slice %b1_8[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %147 = slice %b1_8[1] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %148 = slice %b1_8[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %149 = slice %b1_8[3] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %150 = slice %b1_9[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %151 = slice %b1_9[1] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %152 = slice %b1_9[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %153 = slice %b1_9[3] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %154 = slice %b1_10[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %155 = slice %b1_10[1] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %156 = slice %b1_10[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %157 = slice %b1_10[3] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %158 = slice %b1_11[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %159 = slice %b1_11[1] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %160 = slice %b1_11[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %161 = slice %b1_11[3] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %162 = slice %mma0_10[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %163 = slice %mma0_10[1] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %164 = slice %mma0_10[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %165 = slice %mma0_10[3] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %166 = slice %mma0_11[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %167 = slice %mma0_11[1] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %168 = slice %mma0_11[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %169 = slice %mma0_11[3] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %170 = fma_rn_f32 %138, %146, %162
        %171 = fma_rn_f32 %138, %150, %163
        %172 = fma_rn_f32 %142, %146, %164
        %173 = fma_rn_f32 %142, %150, %165
        %174 = fma_rn_f32 %138, %154, %166
        %175 = fma_rn_f32 %138, %158, %167
        %176 = fma_rn_f32 %142, %154, %168
        %177 = fma_rn_f32 %142, %158, %169
        %178 = fma_rn_f32 %139, %147, %170
        %179 = fma_rn_f32 %139, %151, %171
        %180 = fma_rn_f32 %143, %147, %172
        %181 = fma_rn_f32 %143, %151, %173
        %182 = fma_rn_f32 %139, %155, %174
        %183 = fma_rn_f32 %139, %159, %175
        %184 = fma_rn_f32 %143, %155, %176
        %185 = fma_rn_f32 %143, %159, %177
        %186 = fma_rn_f32 %140, %148, %178
        %187 = fma_rn_f32 %140, %152, %179
        %188 = fma_rn_f32 %144, %148, %180
        %189 = fma_rn_f32 %144, %152, %181
        %190 = fma_rn_f32 %140, %156, %182
        %191 = fma_rn_f32 %140, %160, %183
        %192 = fma_rn_f32 %144, %156, %184
        %193 = fma_rn_f32 %144, %160, %185
        %mma1 = fma_rn_f32 %141, %149, %186
        %mma1_1 = fma_rn_f32 %141, %153, %187
        %mma1_2 = fma_rn_f32 %145, %149, %188
        %mma1_3 = fma_rn_f32 %145, %153, %189
        %mma1_4 = fma_rn_f32 %141, %157, %190
        %mma1_5 = fma_rn_f32 %141, %161, %191
        %mma1_6 = fma_rn_f32 %145, %157, %192
        %mma1_7 = fma_rn_f32 %145, %161, %193
        %194 = add_s32 %129, %60
        %a1_6 = ld_shared_v4_b32 %194
        %a1_7 = ld_shared_v4_b32 %194 {offset = 256}
        %195 = add_s32 %135, %63
        %b1_12 = ld_shared_v4_b32 %195
        %196 = add_s32 %135, %66
        %b1_13 = ld_shared_v4_b32 %196 {offset = 32}
        %b1_14 = ld_shared_v4_b32 %195 {offset = 256}
        %b1_15 = ld_shared_v4_b32 %196 {offset = 288}
        %197 = slice %a0_2[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %198 = slice %a0_2[1] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %199 = slice %a0_2[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %200 = slice %a0_2[3] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %201 = slice %a0_3[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %202 = slice %a0_3[1] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %203 = slice %a0_3[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %204 = slice %a0_3[3] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %205 = slice %b0_4[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %206 = slice %b0_4[1] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %207 = slice %b0_4[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %208 = slice %b0_4[3] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %209 = slice %b0_5[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %210 = slice %b0_5[1] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %211 = slice %b0_5[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %212 = slice %b0_5[3] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %213 = slice %b0_6[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %214 = slice %b0_6[1] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %215 = slice %b0_6[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %216 = slice %b0_6[3] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %217 = slice %b0_7[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %218 = slice %b0_7[1] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %219 = slice %b0_7[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %220 = slice %b0_7[3] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %221 = fma_rn_f32 %197, %205, %mma1
        %222 = fma_rn_f32 %197, %209, %mma1_1
        %223 = fma_rn_f32 %201, %205, %mma1_2
        %224 = fma_rn_f32 %201, %209, %mma1_3
        %225 = fma_rn_f32 %197, %213, %mma1_4
        %226 = fma_rn_f32 %197, %217, %mma1_5
        %227 = fma_rn_f32 %201, %213, %mma1_6
        %228 = fma_rn_f32 %201, %217, %mma1_7
        %229 = fma_rn_f32 %198, %206, %221
        %230 = fma_rn_f32 %198, %210, %222
        %231 = fma_rn_f32 %202, %206, %223
        %232 = fma_rn_f32 %202, %210, %224
        %233 = fma_rn_f32 %198, %214, %225
        %234 = fma_rn_f32 %198, %218, %226
        %235 = fma_rn_f32 %202, %214, %227
        %236 = fma_rn_f32 %202, %218, %228
        %237 = fma_rn_f32 %199, %207, %229
        %238 = fma_rn_f32 %199, %211, %230
        %239 = fma_rn_f32 %203, %207, %231
        %240 = fma_rn_f32 %203, %211, %232
        %241 = fma_rn_f32 %199, %215, %233
        %242 = fma_rn_f32 %199, %219, %234
        %243 = fma_rn_f32 %203, %215, %235
        %244 = fma_rn_f32 %203, %219, %236
        %mma0_12 = fma_rn_f32 %200, %208, %237
        %mma0_13 = fma_rn_f32 %200, %212, %238
        %mma0_14 = fma_rn_f32 %204, %208, %239
        %mma0_15 = fma_rn_f32 %204, %212, %240
        %mma0_16 = fma_rn_f32 %200, %216, %241
        %mma0_17 = fma_rn_f32 %200, %220, %242
        %mma0_18 = fma_rn_f32 %204, %216, %243
        %mma0_19 = fma_rn_f32 %204, %220, %244
        %245 = concat(%mma0_12, %mma0_13, %mma0_14, %mma0_15) : (reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>) -> reg<nvptx.b32 x4>
        %246 = concat(%mma0_16, %mma0_17, %mma0_18, %mma0_19) : (reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>) -> reg<nvptx.b32 x4>
        low.scf.yield %123, %245, %246, %a1_6, %a1_7, %b1_12, %b1_13, %b1_14, %b1_15 : reg<nvptx.b32>, reg<nvptx.b32 x4>, reg<nvptx.b32 x4>, reg<nvptx.b32 x4>, reg<nvptx.b32 x4>, reg<nvptx.b32 x4>, reg<nvptx.b32 x4>, reg<nvptx.b32 x4>, reg<nvptx.b32 x4>
      }
      %247 = and_b32_imm %120, 1
      bar_warp_sync
      %248 = mul_lo_s32_imm %247, 8
      %249 = add_s32 %operands, %248
      low.scf.if %elected {
        mbarrier_arrive %249 {offset = 16}
      }
      %250 = slice %a1_2[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %251 = slice %a1_2[1] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %252 = slice %a1_2[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %253 = slice %a1_2[3] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %254 = slice %a1_3[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %255 = slice %a1_3[1] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %256 = slice %a1_3[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %257 = slice %a1_3[3] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %258 = slice %b1_4[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %259 = slice %b1_4[1] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %260 = slice %b1_4[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %261 = slice %b1_4[3] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %262 = slice %b1_5[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %263 = slice %b1_5[1] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %264 = slice %b1_5[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %265 = slice %b1_5[3] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %266 = slice %b1_6[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %267 = slice %b1_6[1] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %268 = slice %b1_6[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %269 = slice %b1_6[3] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %270 = slice %b1_7[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %271 = slice %b1_7[1] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %272 = slice %b1_7[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %273 = slice %b1_7[3] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %274 = slice %mma0_8[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %275 = slice %mma0_8[1] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %276 = slice %mma0_8[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %277 = slice %mma0_8[3] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %278 = slice %mma0_9[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %279 = slice %mma0_9[1] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %280 = slice %mma0_9[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %281 = slice %mma0_9[3] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
      %282 = fma_rn_f32 %250, %258, %274
      %283 = fma_rn_f32 %250, %262, %275
      %284 = fma_rn_f32 %254, %258, %276
      %285 = fma_rn_f32 %254, %262, %277
      %286 = fma_rn_f32 %250, %266, %278
      %287 = fma_rn_f32 %250, %270, %279
      %288 = fma_rn_f32 %254, %266, %280
      %289 = fma_rn_f32 %254, %270, %281
      %290 = fma_rn_f32 %251, %259, %282
      %291 = fma_rn_f32 %251, %263, %283
      %292 = fma_rn_f32 %255, %259, %284
      %293 = fma_rn_f32 %255, %263, %285
      %294 = fma_rn_f32 %251, %267, %286
      %295 = fma_rn_f32 %251, %271, %287
      %296 = fma_rn_f32 %255, %267, %288
      %297 = fma_rn_f32 %255, %271, %289
      %298 = fma_rn_f32 %252, %260, %290
      %299 = fma_rn_f32 %252, %264, %291
      %300 = fma_rn_f32 %256, %260, %292
      %301 = fma_rn_f32 %256, %264, %293
      %302 = fma_rn_f32 %252, %268, %294
      %303 = fma_rn_f32 %252, %272, %295
      %304 = fma_rn_f32 %256, %268, %296
      %305 = fma_rn_f32 %256, %272, %297
      %mma1_8 = fma_rn_f32 %253, %261, %298
      %mma1_9 = fma_rn_f32 %253, %265, %299
      %mma1_10 = fma_rn_f32 %257, %261, %300
      %mma1_11 = fma_rn_f32 %257, %265, %301
      %mma1_12 = fma_rn_f32 %253, %269, %302
      %mma1_13 = fma_rn_f32 %253, %273, %303
      %mma1_14 = fma_rn_f32 %257, %269, %304
      %mma1_15 = fma_rn_f32 %257, %273, %305
      %306 = concat(%mma1_8, %mma1_9) : (reg<nvptx.b32>, reg<nvptx.b32>) -> reg<nvptx.b32 x2>
      %307 = mul_lo_s32_imm %41, 4
      %308 = shr_u32_imm %42, 1
      %309 = and_b32_imm %308, 3
      %310 = mul_lo_s32_imm %309, 16
      %311 = xor_b32 %307, %310
      %312 = mul_lo_s32_imm %42, 64
      %313 = add_s32 %312, %311
      %314 = add_s32 %results, %313
      st_shared_v2_b32 %314, %306
      %315 = concat(%mma1_10, %mma1_11) : (reg<nvptx.b32>, reg<nvptx.b32>) -> reg<nvptx.b32 x2>
      st_shared_v2_b32 %314, %315 {offset = 512}
      %316 = concat(%mma1_12, %mma1_13) : (reg<nvptx.b32>, reg<nvptx.b32>) -> reg<nvptx.b32 x2>
      %317 = add_s32_imm %307, 32
      %318 = xor_b32 %317, %310
      %319 = add_s32 %312, %318
      %320 = add_s32 %results, %319
      st_shared_v2_b32 %320, %316
      %321 = concat(%mma1_14, %mma1_15) : (reg<nvptx.b32>, reg<nvptx.b32>) -> reg<nvptx.b32 x2>
      st_shared_v2_b32 %320, %321 {offset = 512}
      fence_proxy_async
      %322 = mov_b32 2
      bar_sync_named %322, 128
      %323 = setp_eq_s32_imm %36, 0
      %324 = and_pred %323, %elected
      low.scf.if %324 {
        tma_store_2d %c_map, %results, %col, %37
        tma_store_commit_group
      }
      tma_store_wait_group 0
    }
    return
  }
  sched.summary @matmul_kernel {version = 1, target = "sm_90a", sizes = [["m", 24], ["k", 80], ["n", 24]], plan = {target = "sm_90a", structure = "warp_specialized", tile = [64, 16, 8], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "none", align = [16, 16, 16], cluster = [1, 1, 1], raster_dim = 1, swizzle = 8, split_k = 1, alternate = false, promote = false}, why = {ranking = [["tile=64,16,8 warps=4,1 stages=2 schedule=none", 21780, "latency"]], candidates = 1, resident = 132}, shared_budget = 232448, buffers = [["a", "64x8xf32", 2, 4096], ["b", "16x8xf32", 2, 1024], ["results", "64x16xf32", 1, 4096]], rings = [["operands", 2, ["a", "b"]]], roles = [{name = "loader", warps = 1, register_budget = 255, loops = [{steps = [["acquire @operands", "acquire", "operands", "load_a0, load_b0, load_a1, load_b1 -> copy_a, copy_b (overwrites @a, @b)"], ["copy_a", "work", "global_mem", "writes @a", 0, -1, -1, 900, 64, 1], ["copy_b", "work", "global_mem", "writes @b", 0, -1, -1, 900, 64, 1], ["commit @operands", "commit", "operands", "copy_a, copy_b -> load_a0, load_b0, load_a1, load_b1 (reads @a, @b)"]], edges = [[0, 1, "output", 0, 0], [0, 2, "output", 0, 0], [1, 3, "output", 0, 1], [2, 3, "output", 0, 1], [3, 0, "output", 2, 0]]}], syncs = [["acquire @operands", "loop", "load_a0, load_b0, load_a1, load_b1 -> copy_a, copy_b (overwrites @a, @b)"], ["commit @operands", "loop", "copy_a, copy_b -> load_a0, load_b0, load_a1, load_b1 (reads @a, @b)"]]}, {name = "multiplier", warps = 4, register_budget = 255, loops = [{steps = [["await @operands", "await", "operands", "copy_a, copy_b -> load_a0, load_b0, load_a1, load_b1 (reads @a, @b)", 0, 0, 0], ["load_a0", "work", "lds", "reads @a", 0, 0, 0, 58, 32, 2], ["release @operands", "release", "operands", "load_a0, load_b0, load_a1, load_b1 -> copy_a, copy_b (overwrites @a, @b)", 0, 1, 222], ["load_b0", "work", "lds", "reads @b", 0, 0, 32, 90, 64, 4], ["mma1", "work", "valu", "", 0, 1, 236, 68, 64, 64], ["load_a1", "work", "lds", "reads @a", 0, 0, 100, 58, 32, 2], ["load_b1", "work", "lds", "reads @b", 0, 0, 132, 90, 64, 4], ["mma0", "work", "valu", "", 0, 0, 136, 68, 64, 64]], edges = [[0, 1, "flow", 0, 0], [0, 3, "flow", 0, 0], [0, 5, "flow", 0, 0], [0, 6, "flow", 0, 0], [1, 7, "flow", 0, 58], [1, 2, "anti", 0, 58], [3, 7, "flow", 0, 90], [3, 2, "anti", 0, 90], [7, 4, "flow", 0, 68], [5, 2, "anti", 0, 58], [5, 4, "flow", 0, 58], [6, 2, "anti", 0, 90], [6, 4, "flow", 0, 90], [2, 0, "output", 2, 0], [4, 7, "flow", 1, 68]], outcome = {strategy = "modulo", status = "feasible", ii = 200, res_mii = 192, rec_mii = 136, makespan = 304, lower_bound = 226, stages = 2, registers = 56, load = {lds = 192, issue = 140, valu = 128}}}], syncs = [["await @operands", "before the loop", "copy_a, copy_b -> load_a0, load_b0, load_a1, load_b1 (reads @a, @b)"], ["await @operands", "loop", "copy_a, copy_b -> load_a0, load_b0, load_a1, load_b1 (reads @a, @b)"], ["release @operands", "loop", "load_a0, load_b0, load_a1, load_b1 -> copy_a, copy_b (overwrites @a, @b)"], ["release @operands", "after the loop", "load_a0, load_b0, load_a1, load_b1 -> copy_a, copy_b (overwrites @a, @b)"], ["proxy_fence", "after the loop", "stage0 -> copy_out0 (reads @results)"], ["barrier", "after the loop", "stage0 -> copy_out0 (reads @results)"], ["wait store 0", "after the loop", "copy_out0 -> the end of the role (frees its source)"]]}]}
}
