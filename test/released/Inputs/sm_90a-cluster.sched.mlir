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
  sched.kernel @matmul_kernel(%a: memref<128x200xbf16>, %b: memref<32x200xbf16>, %c: memref<128x32xbf16>) attributes {target = "sm_90a", grid = [4, 1], axes = ["mk", "nk", "mn"], align = [16, 16, 16], cluster = [2, 1], source = "matmul", counters = 1, tile.plan = {target = "sm_90a", structure = "warp_specialized", tile = [64, 16, 64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "dynamic", align = [16, 16, 16], grid = [4, 1], cluster = [2, 1, 1], raster_dim = 1, swizzle = 8, split_k = 1, alternate = false, promote = false}, tile.why = {ranking = [["tile=64,16,64 warps=4,1 stages=2 schedule=dynamic cluster=2,1,1", 10296, "latency"]], candidates = 1, resident = 132}, sched.rings_derived, sched.waits_derived} {
    sched.buffer @claim {slots = 2} : 1x4xi32
    sched.ring @claims {buffers = ["claim"], reach = "broadcast"}
    sched.ring @throttle {slots = 2, reach = "first_block"}
    sched.buffer @a {slots = 2} : 64x64xbf16
    sched.buffer @b {slots = 2} : 16x64xbf16
    sched.buffer @results {slots = 1, scope = "team"} : 64x16xbf16
    sched.ring @operands {buffers = ["a", "b"], reach = "cluster"}
    %m = sched.size %a[0] : memref<128x200xbf16>
    %c63 = arith.constant 63 : index
    %0 = arith.addi %m, %c63 : index
    %c64 = arith.constant 64 : index
    %tiles_m = arith.divui %0, %c64 : index
    %n = sched.size %b[0] : memref<32x200xbf16>
    %c15 = arith.constant 15 : index
    %1 = arith.addi %n, %c15 : index
    %c16 = arith.constant 16 : index
    %tiles_n = arith.divui %1, %c16 : index
    %k = sched.size %a[1] : memref<128x200xbf16>
    %2 = arith.addi %k, %c63 : index
    %tiles_k = arith.divui %2, %c64 : index
    %c1 = arith.constant 1 : index
    %3 = arith.addi %tiles_m, %c1 : index
    %c2 = arith.constant 2 : index
    %4 = arith.divui %3, %c2 : index
    %x = sched.block_id 0
    %5 = arith.divui %x, %c2 : index
    %6 = arith.maxsi %4, %c1 : index
    %cy = arith.divui %5, %6 : index
    %7 = arith.muli %cy, %6 : index
    %cx = arith.subi %5, %7 : index
    %8 = arith.muli %4, %tiles_n : index
    %9 = arith.cmpi slt, %5, %8 : index
    %c0 = arith.constant 0 : index
    %got = arith.select %9, %c1, %c0 : index
    %c8 = arith.constant 8 : index
    %10 = arith.divui %4, %c8 : index
    %11 = arith.muli %10, %c8 : index
    %12 = arith.divui %tiles_n, %c8 : index
    %13 = arith.muli %12, %c8 : index
    %c_minus1 = arith.constant -1 : index
    %14 = arith.remui %x, %c2 : index
    sched.role @loader {
      %at = sched.cursor
      %fetched = sched.cursor
      %at_1, %cx_1, %cy_1, %got_1, %fetched_1 = scf.while (%15 = %at, %16 = %cx, %17 = %cy, %18 = %got, %19 = %fetched) : (!sched.cursor, index, index, index, !sched.cursor) -> (!sched.cursor, index, index, index, !sched.cursor) {
        %20 = arith.cmpi sgt, %18, %c0 : index
        scf.condition(%20) %15, %16, %17, %18, %19 : !sched.cursor, index, index, index, !sched.cursor
      } do {
      ^bb0(%at_2: !sched.cursor, %cx_2: index, %cy_2: index, %got_2: index, %fetched_2: !sched.cursor):
        sched.acquire @throttle[%fetched_2]
        sched.commit @throttle[%fetched_2]
        %21 = arith.divui %cx_2, %c8 : index
        %22 = arith.muli %21, %c8 : index
        %23 = arith.subi %cx_2, %22 : index
        %24 = arith.divui %cy_2, %c8 : index
        %25 = arith.muli %24, %c8 : index
        %26 = arith.subi %cy_2, %25 : index
        %27 = arith.muli %10, %26 : index
        %28 = arith.addi %21, %27 : index
        %29 = arith.andi %24, %c1 : index
        %30 = arith.cmpi eq, %29, %c0 : index
        %31 = arith.subi %11, %28 : index
        %32 = arith.addi %31, %c_minus1 : index
        %33 = arith.select %30, %28, %32 : index
        %34 = arith.cmpi slt, %cx_2, %11 : index
        %35 = arith.cmpi slt, %cy_2, %13 : index
        %36 = arith.andi %34, %35 : i1
        %37 = arith.select %36, %33, %cx_2 : index
        %38 = arith.addi %25, %23 : index
        %39 = arith.select %36, %38, %cy_2 : index
        %40 = arith.muli %37, %c2 : index
        %41 = arith.addi %40, %14 : index
        %row = arith.muli %41, %c64 : index
        %col = arith.muli %39, %c16 : index
        %at_3 = scf.for %k_1 = %c0 to %tiles_k step %c1 iter_args(%at_4 = %at_2) -> (!sched.cursor) {
          %42 = arith.muli %k_1, %c64 : index
          sched.acquire @operands[%at_4]
          sched.copy "copy_a"(%a[%row, %42]) writes @a[%at_4] {atom = "tma", in_bounds = [true, false]} <tag = 0, resource = global_mem, latency = 900, role = global_load, channel = 0, occupancy = 64, issue = 1, engine = bulk_load>
          sched.copy "copy_b"(%b[%col, %42]) writes @b[%at_4] {atom = "tma", in_bounds = [true, false], multicast = "x"} <tag = 0, resource = global_mem, latency = 900, role = global_load, channel = 1, occupancy = 64, issue = 1, engine = bulk_load>
          sched.commit @operands[%at_4]
          %next = sched.advance %at_4 by %c1
          scf.yield %next : !sched.cursor
        }
        sched.await @claims[%fetched_2]
        %fetch, %fetch_1, %fetch_2 = sched.claimed "fetch" reads @claim[%fetched_2] <tag = 13, resource = lds, latency = 38, role = fragment_load, occupancy = 12, issue = 5> : index, index, index
        sched.release @claims[%fetched_2]
        %next_1 = sched.advance %fetched_2 by %c1
        scf.yield %at_3, %fetch, %fetch_1, %fetch_2, %next_1 : !sched.cursor, index, index, index, !sched.cursor
      }
      sched.drain @operands[%at_1]
    }
    sched.role @scheduler attributes {first_warp = 1, first_block = true} {
      %asked = sched.cursor
      %fetched_3 = sched.cursor
      %asked_1, %cx_3, %cy_3, %got_3, %fetched_4 = scf.while (%43 = %asked, %44 = %cx, %45 = %cy, %46 = %got, %47 = %fetched_3) : (!sched.cursor, index, index, index, !sched.cursor) -> (!sched.cursor, index, index, index, !sched.cursor) {
        %48 = arith.cmpi sgt, %46, %c0 : index
        scf.condition(%48) %43, %44, %45, %46, %47 : !sched.cursor, index, index, index, !sched.cursor
      } do {
      ^bb0(%asked_2: !sched.cursor, %cx_4: index, %cy_4: index, %got_4: index, %fetched_5: !sched.cursor):
        sched.await @throttle[%asked_2]
        sched.release @throttle[%asked_2]
        sched.acquire @claims[%asked_2]
        sched.claim "claim"(%4, %tiles_n) writes @claim[%asked_2] {atom = "counter"} <tag = 12, resource = global_mem, latency = 600, role = global_load, occupancy = 2, issue = 4>
        sched.commit @claims[%asked_2]
        %next_2 = sched.advance %asked_2 by %c1
        sched.await @claims[%fetched_5]
        %fetch_3, %fetch_4, %fetch_5 = sched.claimed "fetch" reads @claim[%fetched_5] <tag = 13, resource = lds, latency = 38, role = fragment_load, occupancy = 12, issue = 5> : index, index, index
        sched.release @claims[%fetched_5]
        %next_3 = sched.advance %fetched_5 by %c1
        scf.yield %next_2, %fetch_3, %fetch_4, %fetch_5, %next_3 : !sched.cursor, index, index, index, !sched.cursor
      }
      sched.drain @claims[%asked_1]
    }
    sched.role @multiplier attributes {warps = [4, 1], first_warp = 4} {
      %at_5 = sched.cursor
      %fetched_6 = sched.cursor
      %at_6, %cx_5, %cy_5, %got_5, %fetched_7 = scf.while (%49 = %at_5, %50 = %cx, %51 = %cy, %52 = %got, %53 = %fetched_6) : (!sched.cursor, index, index, index, !sched.cursor) -> (!sched.cursor, index, index, index, !sched.cursor) {
        %54 = arith.cmpi sgt, %52, %c0 : index
        scf.condition(%54) %49, %50, %51, %52, %53 : !sched.cursor, index, index, index, !sched.cursor
      } do {
      ^bb0(%at_7: !sched.cursor, %cx_6: index, %cy_6: index, %got_6: index, %fetched_8: !sched.cursor):
        %55 = arith.divui %cx_6, %c8 : index
        %56 = arith.muli %55, %c8 : index
        %57 = arith.subi %cx_6, %56 : index
        %58 = arith.divui %cy_6, %c8 : index
        %59 = arith.muli %58, %c8 : index
        %60 = arith.subi %cy_6, %59 : index
        %61 = arith.muli %10, %60 : index
        %62 = arith.addi %55, %61 : index
        %63 = arith.andi %58, %c1 : index
        %64 = arith.cmpi eq, %63, %c0 : index
        %65 = arith.subi %11, %62 : index
        %66 = arith.addi %65, %c_minus1 : index
        %67 = arith.select %64, %62, %66 : index
        %68 = arith.cmpi slt, %cx_6, %11 : index
        %69 = arith.cmpi slt, %cy_6, %13 : index
        %70 = arith.andi %68, %69 : i1
        %71 = arith.select %70, %67, %cx_6 : index
        %72 = arith.addi %59, %57 : index
        %73 = arith.select %70, %72, %cy_6 : index
        %74 = arith.muli %71, %c2 : index
        %75 = arith.addi %74, %14 : index
        %zero = sched.zero : !sched.fragment<64x16xf32, acc>
        %76 = arith.cmpi sge, %tiles_k, %c2 : index
        %ahead = sched.advance %at_7 by %c1
        %at_8, %acc = scf.if %76 -> (!sched.cursor, !sched.fragment<64x16xf32, acc>) {
          sched.await @operands[%at_7] {sched.name = "await"}
          %mma = sched.mma "mma"(%zero, %c0, %c0) reads @a[%at_7], @b[%at_7] {atom = "wgmma"} <tag = 4, resource = mma_unit, latency = 96, role = compute, vgpr_def = 8, occupancy = 32, issue = 6, engine = mma> : !sched.fragment<64x16xf32, acc>
          sched.await @operands[%ahead] {sched.name = "await"}
          %mma_1 = sched.mma "mma"(%mma, %c0, %c0) reads @a[%ahead], @b[%ahead] {atom = "wgmma"} <tag = 4, resource = mma_unit, latency = 96, role = compute, vgpr_def = 8, occupancy = 32, issue = 6, engine = mma> : !sched.fragment<64x16xf32, acc>
          %at_9, %acc_1 = scf.for %k_2 = %c2 to %tiles_k step %c1 iter_args(%at_10 = %at_7, %acc_2 = %mma_1) -> (!sched.cursor, !sched.fragment<64x16xf32, acc>) {
            sched.wait mma 1 {sched.for = "mma -> release (hands over @a)"}
            sched.release @operands[%at_10] {sched.name = "release", sched.stage = 2, sched.start = 96}
            %ahead_1 = sched.advance %at_10 by %c2
            sched.await @operands[%ahead_1] {sched.name = "await", sched.stage = 0, sched.start = 0}
            %mma_2 = sched.mma "mma"(%acc_2, %c0, %c0) reads @a[%ahead_1], @b[%ahead_1] {atom = "wgmma", sched.stage = 0, sched.start = 0} <tag = 4, resource = mma_unit, latency = 96, role = compute, vgpr_def = 8, occupancy = 32, issue = 6, engine = mma> : !sched.fragment<64x16xf32, acc>
            %ahead_2 = sched.advance %at_10 by %c1
            scf.yield %ahead_2, %mma_2 : !sched.cursor, !sched.fragment<64x16xf32, acc>
          } {sched.derived_edges = [
            #sched.edge<"await" -> "mma", flow>,
            #sched.edge<"mma" -> "mma", flow, distance = 1, latency = 32, registers = 8>,
            #sched.edge<"mma" -> "release", anti>,
            #sched.edge<"release" -> "await", output, distance = 2>
          ], sched.outcome = {strategy = "modulo", status = "optimal", ii = 48 : i64, res_mii = 32 : i64, rec_mii = 48 : i64, makespan = 96 : i64, lower_bound = 96 : i64, stages = 3 : i64, registers = 8 : i64, load = {mma_unit = 32 : i64, issue = 6 : i64}}}
          sched.wait mma 1 {sched.for = "mma -> release (hands over @a)"}
          sched.release @operands[%at_9] {sched.name = "release"}
          %ahead_3 = sched.advance %at_9 by %c1
          sched.wait mma 0 {sched.for = "mma -> release (hands over @a)"}
          sched.release @operands[%ahead_3] {sched.name = "release"}
          %ahead_4 = sched.advance %at_9 by %c2
          scf.yield %ahead_4, %acc_1 : !sched.cursor, !sched.fragment<64x16xf32, acc>
        } else {
          %at_11, %acc_3 = scf.for %k_3 = %c0 to %tiles_k step %c1 iter_args(%at_12 = %at_7, %acc_4 = %zero) -> (!sched.cursor, !sched.fragment<64x16xf32, acc>) {
            sched.await @operands[%at_12] {sched.name = "await"}
            %mma_3 = sched.mma "mma"(%acc_4, %c0, %c0) reads @a[%at_12], @b[%at_12] {atom = "wgmma"} <tag = 4, resource = mma_unit, latency = 96, role = compute, vgpr_def = 8, occupancy = 32, issue = 6, engine = mma> : !sched.fragment<64x16xf32, acc>
            sched.wait mma 0 {sched.for = "mma -> release (hands over @a)"}
            sched.release @operands[%at_12] {sched.name = "release"}
            %next_4 = sched.advance %at_12 by %c1
            scf.yield %next_4, %mma_3 : !sched.cursor, !sched.fragment<64x16xf32, acc>
          } {sched.as_written}
          scf.yield %at_11, %acc_3 : !sched.cursor, !sched.fragment<64x16xf32, acc>
        }
        %row_1 = arith.muli %75, %c64 : index
        %col_1 = arith.muli %73, %c16 : index
        sched.wait store 0 {sched.for = "copy_out0 -> stage0 (overwrites @results)"}
        sched.barrier {sched.for = "copy_out0 -> stage0 (overwrites @results)"}
        sched.store "stage0"(%acc) writes @results[0] <tag = 2, resource = lds, latency = 42, role = shared_store, occupancy = 16, issue = 5>
        sched.proxy_fence {sched.for = "stage0 -> copy_out0 (reads @results)"}
        sched.barrier {sched.for = "stage0 -> copy_out0 (reads @results)"}
        sched.copy_out "copy_out0"(%c[%row_1, %col_1]) reads @results[0] {in_bounds = [true, true]} <tag = 7, resource = global_mem, latency = 900, occupancy = 64, issue = 2, engine = bulk_store>
        sched.await @claims[%fetched_8]
        %fetch_6, %fetch_7, %fetch_8 = sched.claimed "fetch" reads @claim[%fetched_8] <tag = 13, resource = lds, latency = 74, role = fragment_load, occupancy = 48, issue = 5> : index, index, index
        sched.release @claims[%fetched_8]
        %next_5 = sched.advance %fetched_8 by %c1
        scf.yield %at_8, %fetch_6, %fetch_7, %fetch_8, %next_5 : !sched.cursor, index, index, index, !sched.cursor
      }
      sched.wait store 0 {sched.for = "copy_out0 -> the end of the role (frees its source)"}
    }
  }
}
