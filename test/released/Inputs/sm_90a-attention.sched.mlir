builtin.module {
  func.func @attention(%q: memref<1x1x70x64xbf16, strided<[4672, 4672, 64, 1]>>, %k: memref<1x1x100x64xbf16, strided<[6592, 6592, 64, 1]>>, %v: memref<1x1x100x64xbf16, strided<[6592, 6592, 64, 1]>>, %o: memref<1x1x70x64xbf16, strided<[4672, 4672, 64, 1]>>) attributes {tile.reference} {
    tile.attention %q, %k, %v, %o {causal = true}
    func.return
  }
  sched.kernel @attention_kernel(%q: memref<1x1x70x64xbf16, strided<[4672, 4672, 64, 1]>>, %k: memref<1x1x100x64xbf16, strided<[6592, 6592, 64, 1]>>, %v: memref<1x1x100x64xbf16, strided<[6592, 6592, 64, 1]>>, %o: memref<1x1x70x64xbf16, strided<[4672, 4672, 64, 1]>>) attributes {target = "sm_90a", grid = [1, 1], axes = ["bhmd", "bgnd", "bgnd", "bhmd"], align = [16, 16, 16, 16], source = "attention", tile.plan = {target = "sm_90a", structure = "warp_specialized", tile = [64, 32, 64], warps = [4, 1], stages = 2, strategy = "modulo", grid = [1, 1], align = [16, 16, 16, 16]}, sched.rings_derived, sched.waits_derived} {
    sched.buffer @q {slots = 2} : 64x64xbf16
    sched.ring @q_ring {buffers = ["q"]}
    sched.buffer @k {slots = 2} : 32x64xbf16
    sched.ring @k_ring {buffers = ["k"]}
    sched.buffer @v {slots = 2, column_major = true} : 64x32xbf16
    sched.ring @v_ring {buffers = ["v"]}
    sched.buffer @results {slots = 1, scope = "team"} : 64x64xbf16
    %x = sched.block_id 0
    %m = sched.size %q[2] : memref<1x1x70x64xbf16, strided<[4672, 4672, 64, 1]>>
    %c63 = arith.constant 63 : index
    %0 = arith.addi %m, %c63 : index
    %c64 = arith.constant 64 : index
    %1 = arith.divui %0, %c64 : index
    %b = sched.size %q[0] : memref<1x1x70x64xbf16, strided<[4672, 4672, 64, 1]>>
    %2 = arith.muli %b, %1 : index
    %c2 = arith.constant 2 : index
    %3 = arith.divui %2, %c2 : index
    %4 = arith.remui %2, %c2 : index
    %5 = arith.muli %3, %c2 : index
    %6 = arith.subi %4, %x : index
    %c0 = arith.constant 0 : index
    %7 = arith.maxsi %6, %c0 : index
    %c1 = arith.constant 1 : index
    %8 = arith.minsi %7, %c1 : index
    %steps = arith.addi %5, %8 : index
    %9 = arith.maxsi %1, %c1 : index
    %10 = arith.muli %x, %c2 : index
    %c_minus1 = arith.constant -1 : index
    %n = sched.size %k[2] : memref<1x1x100x64xbf16, strided<[6592, 6592, 64, 1]>>
    %11 = arith.subi %n, %m : index
    %c31 = arith.constant 31 : index
    %c32 = arith.constant 32 : index
    sched.role @loader {
      %item_at = sched.cursor
      %at = sched.cursor
      %item_at_1, %at_1 = scf.for %step = %c0 to %steps step %c1 iter_args(%item_at_2 = %item_at, %at_2 = %at) -> (!sched.cursor, !sched.cursor) {
        %12 = arith.divui %step, %c2 : index
        %13 = arith.muli %12, %c2 : index
        %14 = arith.subi %2, %13 : index
        %15 = arith.cmpi sgt, %14, %c1 : index
        %16 = arith.remui %step, %c2 : index
        %17 = arith.addi %10, %16 : index
        %18 = arith.select %15, %17, %x : index
        %19 = arith.addi %13, %18 : index
        %20 = arith.remui %19, %9 : index
        %21 = arith.divui %19, %9 : index
        %22 = arith.remui %20, %c2 : index
        %23 = arith.cmpi eq, %22, %c0 : index
        %24 = arith.divui %20, %c2 : index
        %25 = arith.subi %9, %24 : index
        %26 = arith.addi %25, %c_minus1 : index
        %27 = arith.select %23, %26, %24 : index
        %row = arith.muli %27, %c64 : index
        %28 = arith.addi %row, %11 : index
        %29 = arith.addi %28, %c64 : index
        %30 = arith.maxsi %29, %c0 : index
        %31 = arith.minsi %30, %n : index
        %32 = arith.addi %31, %c31 : index
        %key_tiles = arith.divui %32, %c32 : index
        sched.acquire @q_ring[%item_at_2]
        sched.copy "copy_q"(%q[%21, %c0, %row, %c0]) writes @q[%item_at_2] {atom = "tma", axes = [2, 3], in_bounds = [false, true]} <tag = 0, resource = global_mem, latency = 900, role = global_load, occupancy = 64, issue = 1, engine = bulk_load>
        sched.commit @q_ring[%item_at_2]
        %at_3 = scf.for %j = %c0 to %key_tiles step %c1 iter_args(%at_4 = %at_2) -> (!sched.cursor) {
          %33 = arith.muli %j, %c32 : index
          sched.acquire @k_ring[%at_4]
          sched.copy "copy_k"(%k[%21, %c0, %33, %c0]) writes @k[%at_4] {atom = "tma", axes = [2, 3], in_bounds = [false, true]} <tag = 0, resource = global_mem, latency = 900, role = global_load, occupancy = 64, issue = 1, engine = bulk_load>
          sched.commit @k_ring[%at_4]
          sched.acquire @v_ring[%at_4]
          sched.copy "copy_v"(%v[%21, %c0, %33, %c0]) writes @v[%at_4] {atom = "tma", axes = [3, 2], in_bounds = [true, false]} <tag = 0, resource = global_mem, latency = 900, role = global_load, occupancy = 64, issue = 1, engine = bulk_load>
          sched.commit @v_ring[%at_4]
          %next = sched.advance %at_4 by %c1
          scf.yield %next : !sched.cursor
        }
        %next_1 = sched.advance %item_at_2 by %c1
        scf.yield %next_1, %at_3 : !sched.cursor, !sched.cursor
      }
    }
    sched.role @multiplier attributes {warps = [4, 1], first_warp = 4} {
      %item_at_3 = sched.cursor
      %at_5 = sched.cursor
      %item_at_4, %at_6 = scf.for %step_1 = %c0 to %steps step %c1 iter_args(%item_at_5 = %item_at_3, %at_7 = %at_5) -> (!sched.cursor, !sched.cursor) {
        %34 = arith.divui %step_1, %c2 : index
        %35 = arith.muli %34, %c2 : index
        %36 = arith.subi %2, %35 : index
        %37 = arith.cmpi sgt, %36, %c1 : index
        %38 = arith.remui %step_1, %c2 : index
        %39 = arith.addi %10, %38 : index
        %40 = arith.select %37, %39, %x : index
        %41 = arith.addi %35, %40 : index
        %42 = arith.remui %41, %9 : index
        %43 = arith.divui %41, %9 : index
        %44 = arith.remui %42, %c2 : index
        %45 = arith.cmpi eq, %44, %c0 : index
        %46 = arith.divui %42, %c2 : index
        %47 = arith.subi %9, %46 : index
        %48 = arith.addi %47, %c_minus1 : index
        %49 = arith.select %45, %48, %46 : index
        %row_1 = arith.muli %49, %c64 : index
        %50 = arith.addi %row_1, %11 : index
        %51 = arith.addi %50, %c64 : index
        %52 = arith.maxsi %51, %c0 : index
        %53 = arith.minsi %52, %n : index
        %54 = arith.addi %53, %c31 : index
        %key_tiles_1 = arith.divui %54, %c32 : index
        %zero = sched.zero : !sched.fragment<64x64xf32, acc>
        %zero_1 = sched.zero : !sched.fragment<64x1xf32, row>
        %fill = sched.map "fill"(%zero_1) <tag = 5, resource = valu, role = valu_compute, vgpr_def = 1, vgpr_kill = 1> : !sched.fragment<64x1xf32, row> {
        ^bb0(%55: f32):
          %56 = arith.constant 1.2676506e+30 : f32
          sched.yield %56 : f32
        }
        %zero_2 = sched.zero : !sched.fragment<64x1xf32, shares>
        sched.await @q_ring[%item_at_5]
        %57 = arith.cmpi sge, %key_tiles_1, %c1 : index
        %at_8, %sums, %shift, %total = scf.if %57 -> (!sched.cursor, !sched.fragment<64x64xf32, acc>, !sched.fragment<64x1xf32, row>, !sched.fragment<64x1xf32, shares>) {
          sched.await @k_ring[%at_7] {sched.name = "await"}
          %zero_3 = sched.zero : !sched.fragment<64x32xf32, acc>
          %qk = sched.mma "qk"(%zero_3, %c0, %c0) reads @q[%item_at_5], @k[%at_7] {atom = "wgmma"} <tag = 4, resource = mma_unit, latency = 128, role = compute, vgpr_def = 16, occupancy = 64, issue = 6, engine = mma> : !sched.fragment<64x32xf32, acc>
          sched.wait mma 0 {sched.for = "qk -> release (hands over @k)"}
          sched.release @k_ring[%at_7] {sched.name = "release"}
          %58 = arith.subi %50, %c0 : index
          %59 = arith.addi %58, %c1 : index
          %mask = sched.mask "mask"(%qk, %59) {causal = true} <tag = 15, resource = valu, role = valu_compute, vgpr_def = 16, vgpr_kill = 16> : !sched.fragment<64x32xf32, acc>
          %max = sched.reduce "max"(%mask) {kind = "max"} <tag = 14, resource = valu, latency = 40, role = valu_compute, vgpr_def = 2, occupancy = 36, issue = 36> : !sched.fragment<64x1xf32, row>
          %shift_1 = sched.map "shift"(%max, %fill) <tag = 5, resource = valu, latency = 12, role = valu_compute, vgpr_def = 2, vgpr_kill = 2, occupancy = 8, issue = 8> : !sched.fragment<64x1xf32, row> {
          ^bb0(%60: f32, %61: f32):
            %62 = arith.constant -0.180336878 : f32
            %63 = arith.mulf %60, %62 : f32
            %64 = arith.minnumf %63, %61 : f32
            sched.yield %64 : f32
          }
          %decay = sched.map "decay"(%shift_1, %fill) <tag = 5, resource = valu, latency = 32, role = valu_compute, vgpr_def = 2, vgpr_kill = 2, occupancy = 20, issue = 20> : !sched.fragment<64x1xf32, row> {
          ^bb0(%65: f32, %66: f32):
            %67 = arith.subf %65, %66 : f32
            %68 = math.exp2 %67 : f32
            sched.yield %68 : f32
          }
          %spread = sched.broadcast(%shift_1) : !sched.fragment<64x32xf32, acc>
          %exp = sched.map "exp"(%mask, %spread) <tag = 5, resource = valu, latency = 172, role = valu_compute, vgpr_def = 16, vgpr_kill = 16, occupancy = 160, issue = 160> : !sched.fragment<64x32xf32, acc> {
          ^bb0(%69: f32, %70: f32):
            %71 = arith.constant 0.180336878 : f32
            %72 = math.fma %69, %71, %70 : f32
            %73 = math.exp2 %72 : f32
            sched.yield %73 : f32
          }
          %spread_1 = sched.broadcast(%decay) : !sched.fragment<64x64xf32, acc>
          %rescale = sched.map "rescale"(%zero, %spread_1) <tag = 5, resource = valu, latency = 68, role = valu_compute, vgpr_def = 32, vgpr_kill = 32, occupancy = 64, issue = 64> : !sched.fragment<64x64xf32, acc> {
          ^bb0(%74: f32, %75: f32):
            %76 = arith.mulf %74, %75 : f32
            sched.yield %76 : f32
          }
          %sum = sched.reduce "sum"(%exp) {kind = "add"} <tag = 14, resource = valu, latency = 32, role = valu_compute, vgpr_def = 2, occupancy = 28, issue = 28> : !sched.fragment<64x1xf32, shares>
          %convert = sched.convert "convert"(%exp) <tag = 16, resource = valu, latency = 20, role = valu_compute, vgpr_def = 8, occupancy = 16, issue = 16> : !sched.fragment<64x32xbf16, lhs>
          %at_9, %total_1, %decay_1, %sum_1, %rescale_1, %convert_1, %shift_2 = scf.for %j_1 = %c1 to %key_tiles_1 step %c1 iter_args(%at_10 = %at_7, %total_2 = %zero_2, %decay_2 = %decay, %sum_2 = %sum, %rescale_2 = %rescale, %convert_2 = %convert, %shift_3 = %shift_1) -> (!sched.cursor, !sched.fragment<64x1xf32, shares>, !sched.fragment<64x1xf32, row>, !sched.fragment<64x1xf32, shares>, !sched.fragment<64x64xf32, acc>, !sched.fragment<64x32xbf16, lhs>, !sched.fragment<64x1xf32, row>) {
            %ahead = sched.advance %at_10 by %c1
            sched.await @k_ring[%ahead] {sched.name = "await", sched.stage = 0, sched.start = 0}
            %zero_4 = sched.zero : !sched.fragment<64x32xf32, acc>
            %qk_1 = sched.mma "qk"(%zero_4, %c0, %c0) reads @q[%item_at_5], @k[%ahead] {atom = "wgmma", sched.stage = 0, sched.start = 0} <tag = 4, resource = mma_unit, latency = 128, role = compute, vgpr_def = 16, occupancy = 64, issue = 6, engine = mma> : !sched.fragment<64x32xf32, acc>
            %spread_2 = sched.broadcast(%decay_2) : !sched.fragment<64x1xf32, shares>
            %total_3 = sched.map "total"(%total_2, %spread_2, %sum_2) {sched.stage = 1, sched.start = 478} <tag = 5, resource = valu, latency = 8, role = valu_compute, vgpr_def = 2, vgpr_kill = 2, occupancy = 4, issue = 4> : !sched.fragment<64x1xf32, shares> {
            ^bb0(%77: f32, %78: f32, %79: f32):
              %80 = math.fma %77, %78, %79 : f32
              sched.yield %80 : f32
            }
            sched.await @v_ring[%at_10] {sched.name = "await1", sched.stage = 1, sched.start = 536}
            %pv = sched.mma "pv"(%rescale_2, %convert_2, %c0) reads @v[%at_10] {atom = "wgmma", sched.stage = 1, sched.start = 536} <tag = 4, resource = mma_unit, latency = 128, role = compute, vgpr_def = 32, occupancy = 64, issue = 4, engine = mma> : !sched.fragment<64x64xf32, acc>
            sched.wait mma 1 {sched.for = "qk -> release (hands over @k)"}
            sched.release @k_ring[%ahead] {sched.name = "release", sched.stage = 0, sched.start = 128}
            %81 = arith.muli %j_1, %c32 : index
            %82 = arith.subi %50, %81 : index
            %83 = arith.addi %82, %c1 : index
            %mask_1 = sched.mask "mask"(%qk_1, %83) {causal = true, sched.stage = 0, sched.start = 128} <tag = 15, resource = valu, role = valu_compute, vgpr_def = 16, vgpr_kill = 16> : !sched.fragment<64x32xf32, acc>
            %max_1 = sched.reduce "max"(%mask_1) {kind = "max", sched.stage = 0, sched.start = 128} <tag = 14, resource = valu, latency = 40, role = valu_compute, vgpr_def = 2, occupancy = 36, issue = 36> : !sched.fragment<64x1xf32, row>
            %shift_4 = sched.map "shift"(%max_1, %shift_3) {sched.stage = 0, sched.start = 168} <tag = 5, resource = valu, latency = 12, role = valu_compute, vgpr_def = 2, vgpr_kill = 2, occupancy = 8, issue = 8> : !sched.fragment<64x1xf32, row> {
            ^bb0(%84: f32, %85: f32):
              %86 = arith.constant -0.180336878 : f32
              %87 = arith.mulf %84, %86 : f32
              %88 = arith.minnumf %87, %85 : f32
              sched.yield %88 : f32
            }
            %decay_3 = sched.map "decay"(%shift_4, %shift_3) {sched.stage = 0, sched.start = 180} <tag = 5, resource = valu, latency = 32, role = valu_compute, vgpr_def = 2, vgpr_kill = 2, occupancy = 20, issue = 20> : !sched.fragment<64x1xf32, row> {
            ^bb0(%89: f32, %90: f32):
              %91 = arith.subf %89, %90 : f32
              %92 = math.exp2 %91 : f32
              sched.yield %92 : f32
            }
            sched.wait mma 0 {sched.for = "pv -> release1 (hands over @v)"}
            sched.release @v_ring[%at_10] {sched.name = "release1", sched.stage = 1, sched.start = 664}
            %spread_3 = sched.broadcast(%shift_4) : !sched.fragment<64x32xf32, acc>
            %exp_1 = sched.map "exp"(%mask_1, %spread_3) {sched.stage = 0, sched.start = 200} <tag = 5, resource = valu, latency = 172, role = valu_compute, vgpr_def = 16, vgpr_kill = 16, occupancy = 160, issue = 160> : !sched.fragment<64x32xf32, acc> {
            ^bb0(%93: f32, %94: f32):
              %95 = arith.constant 0.180336878 : f32
              %96 = math.fma %93, %95, %94 : f32
              %97 = math.exp2 %96 : f32
              sched.yield %97 : f32
            }
            %spread_4 = sched.broadcast(%decay_3) : !sched.fragment<64x64xf32, acc>
            %rescale_3 = sched.map "rescale"(%pv, %spread_4) {sched.stage = 0, sched.start = 360} <tag = 5, resource = valu, latency = 68, role = valu_compute, vgpr_def = 32, vgpr_kill = 32, occupancy = 64, issue = 64> : !sched.fragment<64x64xf32, acc> {
            ^bb0(%98: f32, %99: f32):
              %100 = arith.mulf %98, %99 : f32
              sched.yield %100 : f32
            }
            %sum_3 = sched.reduce "sum"(%exp_1) {kind = "add", sched.stage = 0, sched.start = 424} <tag = 14, resource = valu, latency = 32, role = valu_compute, vgpr_def = 2, occupancy = 28, issue = 28> : !sched.fragment<64x1xf32, shares>
            %convert_3 = sched.convert "convert"(%exp_1) {sched.stage = 0, sched.start = 452} <tag = 16, resource = valu, latency = 20, role = valu_compute, vgpr_def = 8, occupancy = 16, issue = 16> : !sched.fragment<64x32xbf16, lhs>
            scf.yield %ahead, %total_3, %decay_3, %sum_3, %rescale_3, %convert_3, %shift_4 : !sched.cursor, !sched.fragment<64x1xf32, shares>, !sched.fragment<64x1xf32, row>, !sched.fragment<64x1xf32, shares>, !sched.fragment<64x64xf32, acc>, !sched.fragment<64x32xbf16, lhs>, !sched.fragment<64x1xf32, row>
          } {sched.edges = [
            #sched.edge<"sum" -> "qk", anti, distance = 1>,
            #sched.edge<"convert" -> "qk", anti, distance = 1>,
            #sched.edge<"rescale" -> "qk", anti, distance = 1>
          ], sched.derived_edges = [
            #sched.edge<"await" -> "qk", flow>,
            #sched.edge<"qk" -> "release", anti>,
            #sched.edge<"qk" -> "mask", flow, registers = 16>,
            #sched.edge<"release" -> "await", output, distance = 2>,
            #sched.edge<"mask" -> "max", flow, registers = 16>,
            #sched.edge<"mask" -> "exp", flow, registers = 16>,
            #sched.edge<"max" -> "shift", flow, registers = 2>,
            #sched.edge<"shift" -> "shift", flow, distance = 1, registers = 2>,
            #sched.edge<"shift" -> "decay", flow, registers = 2>,
            #sched.edge<"shift" -> "exp", flow, registers = 2>,
            #sched.edge<"decay" -> "total", flow, registers = 2>,
            #sched.edge<"decay" -> "rescale", flow, registers = 2>,
            #sched.edge<"exp" -> "sum", flow, registers = 16>,
            #sched.edge<"exp" -> "convert", flow, registers = 16>,
            #sched.edge<"sum" -> "total", flow, registers = 2>,
            #sched.edge<"total" -> "total", flow, distance = 1, registers = 2>,
            #sched.edge<"rescale" -> "pv", flow, registers = 32>,
            #sched.edge<"convert" -> "pv", flow, registers = 8>,
            #sched.edge<"await1" -> "pv", flow>,
            #sched.edge<"pv" -> "rescale", flow, distance = 1, registers = 32>,
            #sched.edge<"pv" -> "release1", anti>,
            #sched.edge<"release1" -> "await1", output, distance = 2>
          ], sched.outcome = {strategy = "modulo", status = "feasible", ii = 472 : i64, res_mii = 346 : i64, rec_mii = 384 : i64, makespan = 664 : i64, lower_bound = 500 : i64, stages = 2 : i64, registers = 64 : i64, load = {mma_unit = 128 : i64, issue = 346 : i64, valu = 336 : i64}}}
          %spread_5 = sched.broadcast(%decay_1) : !sched.fragment<64x1xf32, shares>
          %total_4 = sched.map "total"(%total_1, %spread_5, %sum_1) <tag = 5, resource = valu, latency = 8, role = valu_compute, vgpr_def = 2, vgpr_kill = 2, occupancy = 4, issue = 4> : !sched.fragment<64x1xf32, shares> {
          ^bb0(%101: f32, %102: f32, %103: f32):
            %104 = math.fma %101, %102, %103 : f32
            sched.yield %104 : f32
          }
          sched.await @v_ring[%at_9] {sched.name = "await1"}
          %pv_1 = sched.mma "pv"(%rescale_1, %convert_1, %c0) reads @v[%at_9] {atom = "wgmma"} <tag = 4, resource = mma_unit, latency = 128, role = compute, vgpr_def = 32, occupancy = 64, issue = 4, engine = mma> : !sched.fragment<64x64xf32, acc>
          sched.wait mma 0 {sched.for = "pv -> release1 (hands over @v)"}
          sched.release @v_ring[%at_9] {sched.name = "release1"}
          %ahead_1 = sched.advance %at_9 by %c1
          scf.yield %ahead_1, %pv_1, %shift_2, %total_4 : !sched.cursor, !sched.fragment<64x64xf32, acc>, !sched.fragment<64x1xf32, row>, !sched.fragment<64x1xf32, shares>
        } else {
          scf.yield %at_7, %zero, %fill, %zero_2 : !sched.cursor, !sched.fragment<64x64xf32, acc>, !sched.fragment<64x1xf32, row>, !sched.fragment<64x1xf32, shares>
        }
        sched.release @q_ring[%item_at_5]
        %whole = sched.reduce "whole"(%total) {kind = "add"} <tag = 14, resource = valu, latency = 12, role = valu_compute, vgpr_def = 2, occupancy = 8, issue = 8> : !sched.fragment<64x1xf32, row>
        %invert = sched.map "invert"(%whole) <tag = 5, resource = valu, latency = 36, role = valu_compute, vgpr_def = 2, vgpr_kill = 2, occupancy = 24, issue = 24> : !sched.fragment<64x1xf32, row> {
        ^bb0(%105: f32):
          %106 = arith.constant 7.88860905e-31 : f32
          %107 = arith.maxnumf %105, %106 : f32
          %108 = arith.constant 1.000000e+00 : f32
          %109 = arith.divf %108, %107 fastmath<arcp> : f32
          sched.yield %109 : f32
        }
        %spread_6 = sched.broadcast(%invert) : !sched.fragment<64x64xf32, acc>
        %out0 = sched.map "out0"(%sums, %spread_6) <tag = 5, resource = valu, latency = 68, role = valu_compute, vgpr_def = 32, vgpr_kill = 32, occupancy = 64, issue = 64> : !sched.fragment<64x64xf32, acc> {
        ^bb0(%110: f32, %111: f32):
          %112 = arith.mulf %110, %111 : f32
          sched.yield %112 : f32
        }
        sched.wait store 0 {sched.for = "copy_out0 -> stage0 (overwrites @results)"}
        sched.barrier {sched.for = "copy_out0 -> stage0 (overwrites @results)"}
        sched.store "stage0"(%out0) writes @results[0] <tag = 2, resource = lds, latency = 90, role = shared_store, occupancy = 64, issue = 20>
        sched.proxy_fence {sched.for = "stage0 -> copy_out0 (reads @results)"}
        sched.barrier {sched.for = "stage0 -> copy_out0 (reads @results)"}
        sched.copy_out "copy_out0"(%o[%43, %c0, %row_1, %c0]) reads @results[0] <tag = 7, resource = global_mem, latency = 900, occupancy = 64, issue = 2, engine = bulk_store>
        %next_2 = sched.advance %item_at_5 by %c1
        scf.yield %next_2, %at_8 : !sched.cursor, !sched.cursor
      }
      sched.wait store 0 {sched.for = "copy_out0 -> the end of the role (frees its source)"}
    }
  }
}
