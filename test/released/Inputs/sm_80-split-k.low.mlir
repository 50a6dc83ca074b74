builtin.module {
  func.func @matmul(%a: memref<24x256xf16>, %b: memref<256x24xf16>, %c: memref<24x24xf32>) attributes {tile.reference} {
    %first = arith.constant 0.000000e+00 : f32
    linalg.fill ins(%first : f32) outs(%c : memref<24x24xf32>)
    linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d2)>, affine_map<(d0, d1, d2) -> (d2, d1)>, affine_map<(d0, d1, d2) -> (d0, d1)>], iterator_types = ["parallel", "parallel", "reduction"]} ins(%a, %b : memref<24x256xf16>, memref<256x24xf16>) outs(%c : memref<24x24xf32>) {
    ^bb0(%0: f16, %1: f16, %2: f32):
      %3 = arith.extf %0 : f16 to f32
      %4 = arith.extf %1 : f16 to f32
      %5 = arith.mulf %3, %4 : f32
      %6 = arith.addf %2, %5 : f32
      linalg.yield %6 : f32
    }
    func.return
  }
  low.kernel.def schedule(locked) target<nvptx.sm80.core> abi_layout({arguments = {a0 = {alignment = 16, axes = "mk", dtype = "f16", name = "a", shape = [24, 256], strides = [256, 1]}, a1 = {alignment = 16, axes = "kn", dtype = "f16", name = "b", shape = [256, 24], strides = [24, 1]}, a2 = {alignment = 16, axes = "mn", dtype = "f32", multiple = 2, name = "c", shape = [24, 24], strides = [24, 1], written = true}}, grid = {d0 = {blocks = 8}, d1 = {blocks = 1}}, parameters = {p0 = {kind = "pointer"}, p1 = {argument = 1, kind = "pointer"}, p2 = {axes = "mn", kind = "scratch", per = [16, 16], size = 2048}, p3 = {axes = "mn", kind = "counters", per = [16, 16], size = 4}, p4 = {argument = 2, kind = "pointer"}}, resident = 8, source = "matmul", version = 1}) export("matmul") workgroup_size(32, 1, 1) @matmul_kernel() asm {
    %thread = live_in<nvptx.tid.x> : reg<nvptx.b32>
    %x = live_in<nvptx.ctaid.x> : reg<nvptx.b32>
    %a = resource<hal_binding> {index = 0, source_type = hal.buffer} : reg<nvptx.b64>
    %b = resource<hal_binding> {index = 1, source_type = hal.buffer} : reg<nvptx.b64>
    %partials = resource<hal_binding> {index = 2, source_type = hal.buffer} : reg<nvptx.b64>
    %counters = resource<hal_binding> {index = 3, source_type = hal.buffer} : reg<nvptx.b64>
    %c = resource<hal_binding> {index = 4, source_type = hal.buffer} : reg<nvptx.b64>
    %a_bytes = storage {byte_alignment = 512, byte_length = 3072} : low.storage<workgroup>
    %a_1 = storage_address %a_bytes : low.storage<workgroup> -> reg<nvptx.b32>
    %b_bytes = storage {byte_alignment = 256, byte_length = 3072} : low.storage<workgroup>
    %b_1 = storage_address %b_bytes : low.storage<workgroup> -> reg<nvptx.b32>
    %warp = mov_b32 0
    %0 = shfl_idx_b32 %warp, 0
    %1 = setp_eq_s32_imm %thread, 0
    %2 = mov_b32 8
    %3 = sub_s32 %2, %x
    %4 = add_s32_imm %3, 7
    %steps = shr_u32_imm %4, 3
    %5 = mov_b32 1
    low.scf.for [%warp to %steps step %5] do(%step: reg<nvptx.b32>) {
      %6 = mul_lo_s32_imm %step, 8
      %7 = add_s32 %x, %6
      %8 = shr_u32_imm %7, 1
      %9 = mul_lo_s32_imm %8, 2
      %10 = sub_s32 %7, %9
      %11 = shr_u32_imm %8, 4
      %12 = mul_lo_s32_imm %11, 16
      %13 = sub_s32 %8, %12
      %14 = mul_lo_s32_imm %11, 8
      %15 = mov_b32 2
      %16 = sub_s32 %15, %14
      %17 = min_s32_imm %16, 8
      %18 = max_s32_imm %17, 1
      %19 = div_u32 %13, %18
      %20 = mul_lo_s32 %19, %18
      %21 = sub_s32 %13, %20
      %22 = add_s32 %14, %21
      %23 = mul_lo_s32_imm %10, 8
      %24 = shr_u32_imm %23, 1
      %25 = add_s32_imm %23, 8
      %26 = shr_u32_imm %25, 1
      %27 = sub_s32 %26, %24
      %row = mul_lo_s32_imm %22, 16
      %col = mul_lo_s32_imm %19, 16
      %28 = setp_ge_s32_imm %27, 3
      %29, %acc, %acc_1 = low.scf.if %28 -> (reg<nvptx.b32>, reg<nvptx.b32 x4>, reg<nvptx.b32 x4>) {
        %30 = mul_lo_s32_imm %24, 32
        bar_warp_sync
        %31 = and_b32_imm %thread, 3
        %32 = mul_lo_s32_imm %31, 8
        %33 = shr_u32_imm %thread, 2
        %34 = mov_b32 24
        %35 = sub_s32 %34, %row
        %36 = setp_lt_s32 %33, %35
        %37 = mov_b32 16
        %38 = selp_b32 %37, %warp, %36
        %39 = mul_lo_s32_imm %32, 2
        %40 = shr_u32_imm %33, 1
        %41 = mul_lo_s32_imm %40, 16
        %42 = xor_b32 %39, %41
        %43 = mul_lo_s32_imm %33, 64
        %44 = add_s32 %43, %42
        %45 = add_s32 %a_1, %44
        %46 = mov_b32 512
        %47 = mad_wide_s32 %row, %46, %a
        %48 = mad_wide_s32 %33, %46, %47
        %49 = mad_wide_s32 %30, %15, %48
        %50 = mad_wide_s32 %32, %15, %49
        cp_async_b128_fill %45, %50, %38
        %51 = add_s32_imm %35, -8
        %52 = setp_lt_s32 %33, %51
        %53 = selp_b32 %37, %warp, %52
        cp_async_b128_fill %45, %50, %53 {offset = 512, source_offset = 4096}
        cp_async_commit_group
        %54 = and_b32_imm %thread, 1
        %55 = mul_lo_s32_imm %54, 8
        %56 = shr_u32_imm %thread, 1
        %57 = sub_s32 %34, %col
        %58 = sub_s32 %57, %55
        %59 = min_s32_imm %58, 8
        %60 = max_s32_imm %59, 0
        %61 = mul_lo_s32_imm %60, 2
        %62 = mul_lo_s32_imm %55, 2
        %63 = shr_u32_imm %56, 2
        %64 = and_b32_imm %63, 1
        %65 = mul_lo_s32_imm %64, 16
        %66 = xor_b32 %62, %65
        %67 = mul_lo_s32_imm %56, 32
        %68 = add_s32 %67, %66
        %69 = add_s32 %b_1, %68
        %70 = mad_wide_s32 %col, %15, %b
        %71 = mov_b32 48
        %72 = mad_wide_s32 %30, %71, %70
        %73 = mad_wide_s32 %56, %71, %72
        %74 = mad_wide_s32 %55, %15, %73
        cp_async_b128_fill %69, %74, %61
        cp_async_b128_fill %69, %74, %61 {offset = 512, source_offset = 768}
        cp_async_commit_group
        cp_async_b128_fill %45, %50, %38 {offset = 1024, source_offset = 64}
        cp_async_b128_fill %45, %50, %53 {offset = 1536, source_offset = 4160}
        cp_async_commit_group
        cp_async_b128_fill %69, %74, %61 {offset = 1024, source_offset = 1536}
        cp_async_b128_fill %69, %74, %61 {offset = 1536, source_offset = 2304}
        cp_async_commit_group
        cp_async_b128_fill %45, %50, %38 {offset = 2048, source_offset = 128}
        cp_async_b128_fill %45, %50, %53 {offset = 2560, source_offset = 4224}
        cp_async_commit_group
        cp_async_b128_fill %69, %74, %61 {offset = 2048, source_offset = 3072}
        cp_async_b128_fill %69, %74, %61 {offset = 2560, source_offset = 3840}
        cp_async_commit_group
        cp_async_wait_group 4
        bar_warp_sync
        %75 = shr_u32_imm %thread, 3
        %76 = and_b32_imm %75, 1
        %77 = mul_lo_s32_imm %76, 8
        %78 = shr_u32_imm %thread, 4
        %79 = mul_lo_s32_imm %78, 8
        %80 = and_b32_imm %thread, 7
        %81 = add_s32 %77, %80
        %82 = mul_lo_s32_imm %79, 2
        %83 = shr_u32_imm %81, 1
        %84 = and_b32_imm %83, 3
        %85 = mul_lo_s32_imm %84, 16
        %86 = xor_b32 %82, %85
        %87 = mul_lo_s32_imm %81, 64
        %88 = add_s32 %87, %86
        %89 = add_s32 %a_1, %88
        %a0 = ldmatrix_x4 %89
        %90 = add_s32_imm %82, 32
        %91 = xor_b32 %90, %85
        %92 = add_s32 %87, %91
        %93 = add_s32 %a_1, %92
        %a1 = ldmatrix_x4 %93
        %94 = shr_u32_imm %81, 2
        %95 = and_b32_imm %94, 1
        %96 = mul_lo_s32_imm %95, 16
        %97 = xor_b32 %82, %96
        %98 = mul_lo_s32_imm %81, 32
        %99 = add_s32 %98, %97
        %100 = add_s32 %b_1, %99
        %b0 = ldmatrix_x4_trans %100
        %b1 = ldmatrix_x4_trans %100 {offset = 512}
        %101 = mov_b32 3
        %102 = concat(%warp, %warp, %warp, %warp) : (reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>) -> reg<nvptx.b32 x4>
        %103 = concat(%warp, %warp, %warp, %warp) : (reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>) -> reg<nvptx.b32 x4>
        %104 = mad_wide_s32 %32, %15, %48
        %105 = mad_wide_s32 %56, %71, %70
        %106 = mad_wide_s32 %55, %15, %105
        %107, %acc_2, %acc_3, %a0_1, %b0_1, %a1_1, %b1_1 = low.scf.for [%101 to %27 step %5] iter_args(%warp: reg<nvptx.b32>, %102: reg<nvptx.b32 x4>, %103: reg<nvptx.b32 x4>, %a0: reg<nvptx.b32 x4>, %b0: reg<nvptx.b32 x4>, %a1: reg<nvptx.b32 x4>, %b1: reg<nvptx.b32 x4>) -> (reg<nvptx.b32>, reg<nvptx.b32 x4>, reg<nvptx.b32 x4>, reg<nvptx.b32 x4>, reg<nvptx.b32 x4>, reg<nvptx.b32 x4>, reg<nvptx.b32 x4>) do(%k: reg<nvptx.b32>, %108: reg<nvptx.b32>, %acc_4: reg<nvptx.b32 x4>, %acc_5: reg<nvptx.b32 x4>, %a0_2: reg<nvptx.b32 x4>, %b0_2: reg<nvptx.b32 x4>, %a1_2: reg<nvptx.b32 x4>, %b1_2: reg<nvptx.b32 x4>) {
          %109 = add_s32 %24, %k
          %110 = mul_lo_s32_imm %109, 32
          cp_async_wait_group 2
          bar_warp_sync
          %111 = mul_lo_s32_imm %108, 1024
          %112 = add_s32 %a_1, %111
          %113 = add_s32 %112, %44
          %114 = mad_wide_s32 %110, %15, %104
          cp_async_b128_fill %113, %114, %38
          cp_async_b128_fill %113, %114, %53 {offset = 512, source_offset = 4096}
          cp_async_commit_group
          %115 = add_s32 %b_1, %111
          %116 = add_s32 %115, %68
          %117 = mad_wide_s32 %110, %71, %106
          cp_async_b128_fill %116, %117, %61
          cp_async_b128_fill %116, %117, %61 {offset = 512, source_offset = 768}
          cp_async_commit_group
          %118 = slice %b0_2[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32 x2>
          %119 = slice %b0_2[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32 x2>
          %mma0 = mma_m16n8k16_f16 %a0_2, %118, %acc_4
          %mma0_1 = mma_m16n8k16_f16 %a0_2, %119, %acc_5
          %120 = slice %b1_2[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32 x2>
          %121 = slice %b1_2[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32 x2>
          %mma1 = mma_m16n8k16_f16 %a1_2, %120, %mma0
          %mma1_1 = mma_m16n8k16_f16 %a1_2, %121, %mma0_1
          %122 = setp_ge_s32_imm %108, 2
          %123 = add_s32_imm %108, -2
          %124 = add_s32_imm %108, 1
          %125 = selp_b32 %123, %124, %122
          %126 = mul_lo_s32_imm %125, 1024
          %127 = add_s32 %a_1, %126
          %128 = add_s32 %127, %88
          %a0_3 = ldmatrix_x4 %128
          %129 = add_s32 %127, %92
          %a1_3 = ldmatrix_x4 %129
          %130 = add_s32 %b_1, %126
          %131 = add_s32 %130, %99
          %b0_3 = ldmatrix_x4_trans %131
          %b1_3 = ldmatrix_x4_trans %131 {offset = 512}
          low.scf.yield %125, %mma1, %mma1_1, %a0_3, %b0_3, %a1_3, %b1_3 : reg<nvptx.b32>, reg<nvptx.b32 x4>, reg<nvptx.b32 x4>, reg<nvptx.b32 x4>, reg<nvptx.b32 x4>, reg<nvptx.b32 x4>, reg<nvptx.b32 x4>
        }
        %132 = slice %b0_1[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32 x2>
        %133 = slice %b0_1[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32 x2>
        %mma0_2 = mma_m16n8k16_f16 %a0_1, %132, %acc_2
        %mma0_3 = mma_m16n8k16_f16 %a0_1, %133, %acc_3
        %134 = slice %b1_1[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32 x2>
        %135 = slice %b1_1[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32 x2>
        %mma1_2 = mma_m16n8k16_f16 %a1_1, %134, %mma0_2
        %mma1_3 = mma_m16n8k16_f16 %a1_1, %135, %mma0_3
        cp_async_wait_group 0
        bar_warp_sync
        %136 = setp_ge_s32_imm %107, 2
        %137 = add_s32_imm %107, -2
        %138 = add_s32_imm %107, 1
        %139 = selp_b32 %137, %138, %136
        %140 = mul_lo_s32_imm %139, 1024
        %141 = add_s32 %a_1, %140
        %142 = add_s32 %141, %88
        %a0_4 = ldmatrix_x4 %142
        %143 = add_s32 %141, %92
        %a1_4 = ldmatrix_x4 %143
        %144 = add_s32 %b_1, %140
        %145 = add_s32 %144, %99
        %b0_4 = ldmatrix_x4_trans %145
        %b1_4 = ldmatrix_x4_trans %145 {offset = 512}
        %146 = slice %b0_4[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32 x2>
        %147 = slice %b0_4[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32 x2>
        %mma0_4 = mma_m16n8k16_f16 %a0_4, %146, %mma1_2
        %mma0_5 = mma_m16n8k16_f16 %a0_4, %147, %mma1_3
        %148 = slice %b1_4[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32 x2>
        %149 = slice %b1_4[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32 x2>
        %mma1_4 = mma_m16n8k16_f16 %a1_4, %148, %mma0_4
        %mma1_5 = mma_m16n8k16_f16 %a1_4, %149, %mma0_5
        %150 = setp_ge_s32_imm %107, 1
        %151 = add_s32_imm %107, -1
        %152 = add_s32_imm %107, 2
        %153 = selp_b32 %151, %152, %150
        %154 = mul_lo_s32_imm %153, 1024
        %155 = add_s32 %a_1, %154
        %156 = add_s32 %155, %88
        %a0_5 = ldmatrix_x4 %156
        %157 = add_s32 %155, %92
        %a1_5 = ldmatrix_x4 %157
        %158 = add_s32 %b_1, %154
        %159 = add_s32 %158, %99
        %b0_5 = ldmatrix_x4_trans %159
        %b1_5 = ldmatrix_x4_trans %159 {offset = 512}
        %160 = slice %b0_5[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32 x2>
        %161 = slice %b0_5[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32 x2>
        %mma0_6 = mma_m16n8k16_f16 %a0_5, %160, %mma1_4
        %mma0_7 = mma_m16n8k16_f16 %a0_5, %161, %mma1_5
        %162 = slice %b1_5[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32 x2>
        %163 = slice %b1_5[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32 x2>
        %mma1_6 = mma_m16n8k16_f16 %a1_5, %162, %mma0_6
        %mma1_7 = mma_m16n8k16_f16 %a1_5, %163, %mma0_7
        low.scf.yield %107, %mma1_6, %mma1_7 : reg<nvptx.b32>, reg<nvptx.b32 x4>, reg<nvptx.b32 x4>
      } else {
        %164 = concat(%warp, %warp, %warp, %warp) : (reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>) -> reg<nvptx.b32 x4>
        %165 = concat(%warp, %warp, %warp, %warp) : (reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>, reg<nvptx.b32>) -> reg<nvptx.b32 x4>
        %166 = and_b32_imm %thread, 3
        %167 = mul_lo_s32_imm %166, 8
        %168 = shr_u32_imm %thread, 2
        %169 = mov_b32 24
        %170 = sub_s32 %169, %row
        %171 = setp_lt_s32 %168, %170
        %172 = mov_b32 16
        %173 = selp_b32 %172, %warp, %171
        %174 = mul_lo_s32_imm %167, 2
        %175 = shr_u32_imm %168, 1
        %176 = mul_lo_s32_imm %175, 16
        %177 = xor_b32 %174, %176
        %178 = mul_lo_s32_imm %168, 64
        %179 = add_s32 %178, %177
        %180 = mov_b32 512
        %181 = mad_wide_s32 %row, %180, %a
        %182 = mad_wide_s32 %168, %180, %181
        %183 = mad_wide_s32 %167, %15, %182
        %184 = add_s32_imm %170, -8
        %185 = setp_lt_s32 %168, %184
        %186 = selp_b32 %172, %warp, %185
        %187 = and_b32_imm %thread, 1
        %188 = mul_lo_s32_imm %187, 8
        %189 = shr_u32_imm %thread, 1
        %190 = sub_s32 %169, %col
        %191 = sub_s32 %190, %188
        %192 = min_s32_imm %191, 8
        %193 = max_s32_imm %192, 0
        %194 = mul_lo_s32_imm %193, 2
        %195 = mul_lo_s32_imm %188, 2
        %196 = shr_u32_imm %189, 2
        %197 = and_b32_imm %196, 1
        %198 = mul_lo_s32_imm %197, 16
        %199 = xor_b32 %195, %198
        %200 = mul_lo_s32_imm %189, 32
        %201 = add_s32 %200, %199
        %202 = mad_wide_s32 %col, %15, %b
        %203 = mov_b32 48
        %204 = mad_wide_s32 %189, %203, %202
        %205 = mad_wide_s32 %188, %15, %204
        %206 = shr_u32_imm %thread, 3
        %207 = and_b32_imm %206, 1
        %208 = mul_lo_s32_imm %207, 8
        %209 = shr_u32_imm %thread, 4
        %210 = mul_lo_s32_imm %209, 8
        %211 = and_b32_imm %thread, 7
        %212 = add_s32 %208, %211
        %213 = mul_lo_s32_imm %210, 2
        %214 = shr_u32_imm %212, 1
        %215 = and_b32_imm %214, 3
        %216 = mul_lo_s32_imm %215, 16
        %217 = xor_b32 %213, %216
        %218 = mul_lo_s32_imm %212, 64
        %219 = add_s32 %218, %217
        %220 = shr_u32_imm %212, 2
        %221 = and_b32_imm %220, 1
        %222 = mul_lo_s32_imm %221, 16
        %223 = xor_b32 %213, %222
        %224 = mul_lo_s32_imm %212, 32
        %225 = add_s32 %224, %223
        %226 = add_s32_imm %213, 32
        %227 = xor_b32 %226, %216
        %228 = add_s32 %218, %227
        %229, %acc_6, %acc_7 = low.scf.for [%warp to %27 step %5] iter_args(%warp: reg<nvptx.b32>, %164: reg<nvptx.b32 x4>, %165: reg<nvptx.b32 x4>) -> (reg<nvptx.b32>, reg<nvptx.b32 x4>, reg<nvptx.b32 x4>) do(%k_1: reg<nvptx.b32>, %230: reg<nvptx.b32>, %acc_8: reg<nvptx.b32 x4>, %acc_9: reg<nvptx.b32 x4>) {
          %231 = add_s32 %24, %k_1
          %232 = mul_lo_s32_imm %231, 32
          bar_warp_sync
          %233 = mul_lo_s32_imm %230, 1024
          %234 = add_s32 %a_1, %233
          %235 = add_s32 %234, %179
          %236 = mad_wide_s32 %232, %15, %183
          cp_async_b128_fill %235, %236, %173
          cp_async_b128_fill %235, %236, %186 {offset = 512, source_offset = 4096}
          cp_async_commit_group
          %237 = add_s32 %b_1, %233
          %238 = add_s32 %237, %201
          %239 = mad_wide_s32 %232, %203, %205
          cp_async_b128_fill %238, %239, %194
          cp_async_b128_fill %238, %239, %194 {offset = 512, source_offset = 768}
          cp_async_commit_group
          cp_async_wait_group 0
          bar_warp_sync
          %240 = add_s32 %234, %219
          %a0_6 = ldmatrix_x4 %240
          %241 = add_s32 %237, %225
          %b0_6 = ldmatrix_x4_trans %241
          %242 = slice %b0_6[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32 x2>
          %243 = slice %b0_6[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32 x2>
          %mma0_8 = mma_m16n8k16_f16 %a0_6, %242, %acc_8
          %mma0_9 = mma_m16n8k16_f16 %a0_6, %243, %acc_9
          %244 = add_s32 %234, %228
          %a1_6 = ldmatrix_x4 %244
          %b1_6 = ldmatrix_x4_trans %241 {offset = 512}
          %245 = slice %b1_6[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32 x2>
          %246 = slice %b1_6[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32 x2>
          %mma1_8 = mma_m16n8k16_f16 %a1_6, %245, %mma0_8
          %mma1_9 = mma_m16n8k16_f16 %a1_6, %246, %mma0_9
          %247 = setp_ge_s32_imm %230, 2
          %248 = add_s32_imm %230, -2
          %249 = add_s32_imm %230, 1
          %250 = selp_b32 %248, %249, %247
          low.scf.yield %250, %mma1_8, %mma1_9 : reg<nvptx.b32>, reg<nvptx.b32 x4>, reg<nvptx.b32 x4>
        }
        low.scf.yield %229, %acc_6, %acc_7 : reg<nvptx.b32>, reg<nvptx.b32 x4>, reg<nvptx.b32 x4>
      }
      %251 = add_s32 %9, %10
      %252 = mul_lo_s32_imm %thread, 4
      %253 = mov_b32 1024
      %254 = mad_wide_s32 %251, %253, %partials
      %255 = mov_b32 4
      %256 = mad_wide_s32 %252, %255, %254
      st_global_v4_b32 %256, %acc
      st_global_v4_b32 %256, %acc_1 {offset = 512}
      bar_warp_sync
      %257 = mad_wide_s32 %8, %255, %counters
      low.scf.if %1 {
        red_add_u32 %257, %5
      }
      spin_ge_u32 %257, %15
      low.scf.for [%10 to %5 step %15] do(%strip: reg<nvptx.b32>) {
        %258 = mul_lo_s32_imm %strip, 16
        %259 = mul_lo_s32_imm %258, 16
        %260 = mad_wide_s32 %9, %253, %partials
        %261 = mad_wide_s32 %252, %255, %260
        %262 = mad_wide_s32 %259, %255, %261
        %gather = ld_global_v4_b32 %262
        %gather_1 = ld_global_v4_b32 %262 {offset = 512}
        %gather_2 = ld_global_v4_b32 %262 {offset = 1024}
        %gather_3 = ld_global_v4_b32 %262 {offset = 1536}
        %263 = copy %warp : reg<nvptx.b32> -> reg<nvptx.b32>
        %264 = slice %gather[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %add = add_rn_f32 %263, %264
        %265 = slice %gather[1] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %add_1 = add_rn_f32 %263, %265
        %266 = slice %gather[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %add_2 = add_rn_f32 %263, %266
        %267 = slice %gather[3] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %add_3 = add_rn_f32 %263, %267
        %268 = slice %gather_1[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %add_4 = add_rn_f32 %263, %268
        %269 = slice %gather_1[1] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %add_5 = add_rn_f32 %263, %269
        %270 = slice %gather_1[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %add_6 = add_rn_f32 %263, %270
        %271 = slice %gather_1[3] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %add_7 = add_rn_f32 %263, %271
        %272 = slice %gather_2[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %add_8 = add_rn_f32 %add, %272
        %273 = slice %gather_2[1] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %add_9 = add_rn_f32 %add_1, %273
        %274 = slice %gather_2[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %add_10 = add_rn_f32 %add_2, %274
        %275 = slice %gather_2[3] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %add_11 = add_rn_f32 %add_3, %275
        %276 = slice %gather_3[0] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %add_12 = add_rn_f32 %add_4, %276
        %277 = slice %gather_3[1] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %add_13 = add_rn_f32 %add_5, %277
        %278 = slice %gather_3[2] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %add_14 = add_rn_f32 %add_6, %278
        %279 = slice %gather_3[3] : reg<nvptx.b32 x4> -> reg<nvptx.b32>
        %add_15 = add_rn_f32 %add_7, %279
        %280 = add_s32 %col, %258
        %281 = shr_u32_imm %thread, 2
        %282 = and_b32_imm %thread, 3
        %283 = mul_lo_s32_imm %282, 2
        %284 = concat(%add_8, %add_9) : (reg<nvptx.b32>, reg<nvptx.b32>) -> reg<nvptx.b32 x2>
        %285 = mov_b32 24
        %286 = sub_s32 %285, %row
        %287 = setp_lt_s32 %281, %286
        %288 = sub_s32 %285, %280
        %289 = setp_lt_s32 %283, %288
        %290 = and_pred %287, %289
        %291 = mov_b32 96
        %292 = mad_wide_s32 %row, %291, %c
        %293 = mad_wide_s32 %281, %291, %292
        %294 = mad_wide_s32 %280, %255, %293
        %295 = mad_wide_s32 %283, %255, %294
        st_global_v2_b32_if %295, %284, %290
        %296 = concat(%add_10, %add_11) : (reg<nvptx.b32>, reg<nvptx.b32>) -> reg<nvptx.b32 x2>
        %297 = add_s32_imm %286, -8
        %298 = setp_lt_s32 %281, %297
        %299 = and_pred %298, %289
        st_global_v2_b32_if %295, %296, %299 {offset = 768}
        %300 = concat(%add_12, %add_13) : (reg<nvptx.b32>, reg<nvptx.b32>) -> reg<nvptx.b32 x2>
        %301 = add_s32_imm %288, -8
        %302 = setp_lt_s32 %283, %301
        %303 = and_pred %287, %302
        st_global_v2_b32_if %295, %300, %303 {offset = 32}
        %304 = concat(%add_14, %add_15) : (reg<nvptx.b32>, reg<nvptx.b32>) -> reg<nvptx.b32 x2>
        %305 = and_pred %298, %302
        st_global_v2_b32_if %295, %304, %305 {offset = 800}
      }
    }
    return
  }
  sched.summary @matmul_kernel {version = 1, target = "sm_80", sizes = [["m", 24], ["k", 256], ["n", 24]], plan = {target = "sm_80", structure = "multistage", tile = [16, 16, 32], warps = [1, 1], stages = 3, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [8, 1], cluster = [1, 1, 1], raster_dim = 1, swizzle = 8, split_k = 2, alternate = false, promote = false}, why = {ranking = [["tile=16,16,32 warps=1,1 stages=3 schedule=grouped split_k=2", 8207, "latency"]], candidates = 1, resident = 432}, shared_budget = 166912, buffers = [["a", "16x32xf16", 3, 3072], ["b", "16x32xf16", 3, 3072]], roles = [{name = "all", warps = 1, register_budget = 255, loops = [{steps = [["wait vm 2", "wait", "vm", "copy_b -> load_b0 (reads @b)", 2], ["barrier", "barrier", "", "copy_a -> load_a0 (reads @a)"], ["copy_a", "work", "global_mem", "writes @a", 0, 0, 0, 608, 16, 3, [["vm", 1]]], ["copy_b", "work", "global_mem", "writes @b", 0, 0, 16, 608, 16, 3, [["vm", 1]]], ["mma0", "work", "mma_unit", "", 0, 3, 679, 40, 16, 16], ["mma1", "work", "mma_unit", "", 0, 3, 695, 40, 16, 16], ["load_a0", "work", "lds", "reads @a", 0, 2, 618, 30, 4, 1], ["load_a1", "work", "lds", "reads @a", 0, 2, 622, 30, 4, 1], ["load_b0", "work", "lds", "reads @b", 0, 2, 626, 30, 4, 1], ["load_b1", "work", "lds", "reads @b", 0, 2, 630, 30, 4, 1]], edges = [[2, 6, "flow", 0, 608], [2, 7, "flow", 0, 608], [3, 8, "flow", 0, 608], [3, 9, "flow", 0, 608], [6, 2, "anti", 3, 30], [6, 4, "flow", 0, 30], [8, 3, "anti", 3, 30], [8, 4, "flow", 0, 30], [4, 5, "flow", 0, 16], [7, 2, "anti", 3, 30], [7, 5, "flow", 0, 30], [9, 3, "anti", 3, 30], [9, 5, "flow", 0, 30], [5, 4, "flow", 1, 16]], outcome = {strategy = "modulo", status = "feasible", ii = 220, res_mii = 42, rec_mii = 213, makespan = 735, lower_bound = 694, stages = 4, registers = 24, load = {global_mem = 32, issue = 42, lds = 16, mma_unit = 32}}}, {steps = [["gather", "work", "global_mem", "", 0, -1, -1, 608, 16, 2], ["gather", "work", "global_mem", "", 0, -1, -1, 608, 16, 2], ["add", "work", "valu", "", 0, -1, -1, 20, 16, 16], ["add", "work", "valu", "", 0, -1, -1, 20, 16, 16]], edges = [[0, 2, "flow", 0, 608], [1, 3, "flow", 0, 608], [2, 3, "flow", 0, 20], [3, 2, "flow", 1, 20]]}], syncs = [["barrier", "before the loop", "load_b1 -> copy_b (overwrites @b)"], ["wait vm 4", "before the loop", "copy_b -> load_b0 (reads @b)"], ["barrier", "before the loop", "copy_a -> load_a0 (reads @a)"], ["wait vm 2", "loop", "copy_b -> load_b0 (reads @b)"], ["barrier", "loop", "copy_a -> load_a0 (reads @a)"], ["wait vm 0", "after the loop", "copy_b -> load_b0 (reads @b)"], ["barrier", "after the loop", "copy_a -> load_a0 (reads @a)"], ["barrier", "short loop", "load_a1 -> copy_a (overwrites @a)"], ["wait vm 0", "short loop", "copy_b -> load_b0 (reads @b)"], ["barrier", "short loop", "copy_a -> load_a0 (reads @a)"]]}]}
}
