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
  sched.kernel @matmul_kernel(%a: memref<72x200xbf16>, %b: memref<24x200xbf16>, %c: memref<72x24xbf16>) attributes {target = "sm_100a", grid = [1, 1], axes = ["mk", "nk", "mn"], align = [16, 16, 16], grid_axes = ["m", "n"], grid_per = [64, 16], source = "matmul", tile.plan = {target = "sm_100a", structure = "warp_specialized", tile = [64, 16, 32], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "dynamic", align = [16, 16, 16], cluster = [1, 1, 1], raster_dim = 1, swizzle = 8, split_k = 1, alternate = false, promote = false}, tile.why = {ranking = [["tile=64,16,32 warps=4,1 stages=2 schedule=dynamic", 15866, "latency"]], candidates = 1, resident = 148}, sched.rings_derived, sched.waits_derived} {
    sched.buffer @claim {slots = 2} : 1x4xi32
    sched.ring @claims {buffers = ["claim"]}
    sched.ring @throttle {slots = 2}
    sched.buffer @a {slots = 2} : 64x32xbf16
    sched.buffer @b {slots = 2} : 16x32xbf16
    sched.buffer @results {slots = 1, scope = "team"} : 64x16xbf16
    sched.ring @operands {buffers = ["a", "b"]}
    %m = sched.size %a[0] : memref<72x200xbf16>
    %c63 = arith.constant 63 : index
    %0 = arith.addi %m, %c63 : index
    %c64 = arith.constant 64 : index
    %tiles_m = arith.divui %0, %c64 : index
    %n = sched.size %b[0] : memref<24x200xbf16>
    %c15 = arith.constant 15 : index
    %1 = arith.addi %n, %c15 : index
    %c16 = arith.constant 16 : index
    %tiles_n = arith.divui %1, %c16 : index
    %k = sched.size %a[1] : memref<72x200xbf16>
    %c31 = arith.constant 31 : index
    %2 = arith.addi %k, %c31 : index
    %c32 = arith.constant 32 : index
    %tiles_k = arith.divui %2, %c32 : index
    %x = sched.block_id 0
    %y = sched.block_id 1
    %c1 = arith.constant 1 : index
    %c8 = arith.constant 8 : index
    %3 = arith.divui %tiles_m, %c8 : index
    %4 = arith.muli %3, %c8 : index
    %5 = arith.divui %tiles_n, %c8 : index
    %6 = arith.muli %5, %c8 : index
    %c0 = arith.constant 0 : index
    %c_minus1 = arith.constant -1 : index
    sched.role @loader {
      %at = sched.cursor
      %fetched = sched.cursor
      %at_1, %cx, %cy, %got, %fetched_1 = scf.while (%7 = %at, %8 = %x, %9 = %y, %10 = %c1, %11 = %fetched) : (!sched.cursor, index, index, index, !sched.cursor) -> (!sched.cursor, index, index, index, !sched.cursor) {
        %12 = arith.cmpi sgt, %10, %c0 : index
        scf.condition(%12) %7, %8, %9, %10, %11 : !sched.cursor, index, index, index, !sched.cursor
      } do {
      ^bb0(%at_2: !sched.cursor, %cx_1: index, %cy_1: index, %got_1: index, %fetched_2: !sched.cursor):
        sched.acquire @throttle[%fetched_2]
        sched.commit @throttle[%fetched_2]
        %13 = arith.divui %cx_1, %c8 : index
        %14 = arith.muli %13, %c8 : index
        %15 = arith.subi %cx_1, %14 : index
        %16 = arith.divui %cy_1, %c8 : index
        %17 = arith.muli %16, %c8 : index
        %18 = arith.subi %cy_1, %17 : index
        %19 = arith.muli %3, %18 : index
        %20 = arith.addi %13, %19 : index
        %21 = arith.andi %16, %c1 : index
        %22 = arith.cmpi eq, %21, %c0 : index
        %23 = arith.subi %4, %20 : index
        %24 = arith.addi %23, %c_minus1 : index
        %25 = arith.select %22, %20, %24 : index
        %26 = arith.cmpi slt, %cx_1, %4 : index
        %27 = arith.cmpi slt, %cy_1, %6 : index
        %28 = arith.andi %26, %27 : i1
        %29 = arith.select %28, %25, %cx_1 : index
        %30 = arith.addi %17, %15 : index
        %31 = arith.select %28, %30, %cy_1 : index
        %row = arith.muli %29, %c64 : index
        %col = arith.muli %31, %c16 : index
        %at_3 = scf.for %k_1 = %c0 to %tiles_k step %c1 iter_args(%at_4 = %at_2) -> (!sched.cursor) {
          %32 = arith.muli %k_1, %c32 : index
          sched.acquire @operands[%at_4]
          sched.copy "copy_a"(%a[%row, %32]) writes @a[%at_4] {atom = "tma"} <tag = 0, resource = global_mem, latency = 900, role = global_load, channel = 0, occupancy = 64, issue = 1, engine = bulk_load>
          sched.copy "copy_b"(%b[%col, %32]) writes @b[%at_4] {atom = "tma"} <tag = 0, resource = global_mem, latency = 900, role = global_load, channel = 1, occupancy = 64, issue = 1, engine = bulk_load>
          sched.commit @operands[%at_4]
          %next = sched.advance %at_4 by %c1
          scf.yield %next : !sched.cursor
        }
        sched.await @claims[%fetched_2]
        %fetch, %fetch_1, %fetch_2 = sched.claimed "fetch" reads @claim[%fetched_2] <tag = 13, resource = lds, latency = 38, role = fragment_load, occupancy = 12, issue = 7> : index, index, index
        sched.release @claims[%fetched_2]
        %next_1 = sched.advance %fetched_2 by %c1
        scf.yield %at_3, %fetch, %fetch_1, %fetch_2, %next_1 : !sched.cursor, index, index, index, !sched.cursor
      }
    }
    sched.role @scheduler attributes {first_warp = 1, first_block = true} {
      %asked = sched.cursor
      %fetched_3 = sched.cursor
      %asked_1, %cx_2, %cy_2, %got_2, %fetched_4 = scf.while (%33 = %asked, %34 = %x, %35 = %y, %36 = %c1, %37 = %fetched_3) : (!sched.cursor, index, index, index, !sched.cursor) -> (!sched.cursor, index, index, index, !sched.cursor) {
        %38 = arith.cmpi sgt, %36, %c0 : index
        scf.condition(%38) %33, %34, %35, %36, %37 : !sched.cursor, index, index, index, !sched.cursor
      } do {
      ^bb0(%asked_2: !sched.cursor, %cx_3: index, %cy_3: index, %got_3: index, %fetched_5: !sched.cursor):
        sched.await @throttle[%asked_2]
        sched.release @throttle[%asked_2]
        sched.acquire @claims[%asked_2]
        sched.claim "claim"(%tiles_m, %tiles_n) writes @claim[%asked_2] {atom = "cancel"} <tag = 12, resource = global_mem, role = global_load, issue = 1, engine = bulk_load>
        sched.commit @claims[%asked_2]
        %next_2 = sched.advance %asked_2 by %c1
        sched.await @claims[%fetched_5]
        %fetch_3, %fetch_4, %fetch_5 = sched.claimed "fetch" reads @claim[%fetched_5] <tag = 13, resource = lds, latency = 38, role = fragment_load, occupancy = 12, issue = 7> : index, index, index
        sched.release @claims[%fetched_5]
        %next_3 = sched.advance %fetched_5 by %c1
        scf.yield %next_2, %fetch_3, %fetch_4, %fetch_5, %next_3 : !sched.cursor, index, index, index, !sched.cursor
      }
    }
    sched.role @multiplier attributes {warps = [4, 1], first_warp = 4} {
      %at_5 = sched.cursor
      %fetched_6 = sched.cursor
      %at_6, %cx_4, %cy_4, %got_4, %fetched_7 = scf.while (%39 = %at_5, %40 = %x, %41 = %y, %42 = %c1, %43 = %fetched_6) : (!sched.cursor, index, index, index, !sched.cursor) -> (!sched.cursor, index, index, index, !sched.cursor) {
        %44 = arith.cmpi sgt, %42, %c0 : index
        scf.condition(%44) %39, %40, %41, %42, %43 : !sched.cursor, index, index, index, !sched.cursor
      } do {
      ^bb0(%at_7: !sched.cursor, %cx_5: index, %cy_5: index, %got_5: index, %fetched_8: !sched.cursor):
        %45 = arith.divui %cx_5, %c8 : index
        %46 = arith.muli %45, %c8 : index
        %47 = arith.subi %cx_5, %46 : index
        %48 = arith.divui %cy_5, %c8 : index
        %49 = arith.muli %48, %c8 : index
        %50 = arith.subi %cy_5, %49 : index
        %51 = arith.muli %3, %50 : index
        %52 = arith.addi %45, %51 : index
        %53 = arith.andi %48, %c1 : index
        %54 = arith.cmpi eq, %53, %c0 : index
        %55 = arith.subi %4, %52 : index
        %56 = arith.addi %55, %c_minus1 : index
        %57 = arith.select %54, %52, %56 : index
        %58 = arith.cmpi slt, %cx_5, %4 : index
        %59 = arith.cmpi slt, %cy_5, %6 : index
        %60 = arith.andi %58, %59 : i1
        %61 = arith.select %60, %57, %cx_5 : index
        %62 = arith.addi %49, %47 : index
        %63 = arith.select %60, %62, %cy_5 : index
        %zero = sched.zero : !sched.fragment<64x16xf32, acc>
        %64 = arith.cmpi sge, %tiles_k, %c1 : index
        %at_8, %acc = scf.if %64 -> (!sched.cursor, !sched.fragment<64x16xf32, acc>) {
          sched.await @operands[%at_7] {sched.name = "await"}
          %b0 = sched.load "load_b0"(%c0, %c0) reads @b[%at_7] <tag = 3, resource = lds, latency = 42, role = fragment_load, channel = 1, vgpr_def = 4, occupancy = 16, issue = 1> : !sched.fragment<16x16xbf16, rhs>
          %a0 = sched.load "load_a0"(%c0, %c0) reads @a[%at_7] <tag = 3, resource = lds, latency = 42, role = fragment_load, channel = 0, vgpr_def = 4, occupancy = 16, issue = 1> : !sched.fragment<64x16xbf16, lhs>
          %b1 = sched.load "load_b1"(%c0, %c16) reads @b[%at_7] <tag = 3, subtile = 1, resource = lds, latency = 42, role = fragment_load, channel = 1, vgpr_def = 4, occupancy = 16, issue = 1> : !sched.fragment<16x16xbf16, rhs>
          %a1 = sched.load "load_a1"(%c0, %c16) reads @a[%at_7] <tag = 3, subtile = 1, resource = lds, latency = 42, role = fragment_load, channel = 0, vgpr_def = 4, occupancy = 16, issue = 1> : !sched.fragment<64x16xbf16, lhs>
          %at_9, %acc_1, %a0_1, %b0_1, %a1_1, %b1_1 = scf.for %k_2 = %c1 to %tiles_k step %c1 iter_args(%at_10 = %at_7, %acc_2 = %zero, %a0_2 = %a0, %b0_2 = %b0, %a1_2 = %a1, %b1_2 = %b1) -> (!sched.cursor, !sched.fragment<64x16xf32, acc>, !sched.fragment<64x16xbf16, lhs>, !sched.fragment<16x16xbf16, rhs>, !sched.fragment<64x16xbf16, lhs>, !sched.fragment<16x16xbf16, rhs>) {
            %ahead = sched.advance %at_10 by %c1
            sched.await @operands[%ahead] {sched.name = "await", sched.stage = 0, sched.start = 0}
            %b0_3 = sched.load "load_b0"(%c0, %c0) reads @b[%ahead] {sched.stage = 0, sched.start = 0} <tag = 3, resource = lds, latency = 42, role = fragment_load, channel = 1, vgpr_def = 4, occupancy = 16, issue = 1> : !sched.fragment<16x16xbf16, rhs>
            %mma0 = sched.mma "mma0"(%acc_2, %a0_2, %b0_2) {atom = "mma_sync", sched.stage = 1, sched.start = 67} <tag = 4, resource = mma_unit, latency = 40, role = compute, vgpr_def = 8, occupancy = 16, issue = 16> : !sched.fragment<64x16xf32, acc>
            %a0_3 = sched.load "load_a0"(%c0, %c0) reads @a[%ahead] {sched.stage = 0, sched.start = 17} <tag = 3, resource = lds, latency = 42, role = fragment_load, channel = 0, vgpr_def = 4, occupancy = 16, issue = 1> : !sched.fragment<64x16xbf16, lhs>
            sched.release @operands[%at_10] {sched.name = "release", sched.stage = 1, sched.start = 92}
            %b1_3 = sched.load "load_b1"(%c0, %c16) reads @b[%ahead] {sched.stage = 0, sched.start = 33} <tag = 3, subtile = 1, resource = lds, latency = 42, role = fragment_load, channel = 1, vgpr_def = 4, occupancy = 16, issue = 1> : !sched.fragment<16x16xbf16, rhs>
            %mma1 = sched.mma "mma1"(%mma0, %a1_2, %b1_2) {atom = "mma_sync", sched.stage = 1, sched.start = 100} <tag = 4, resource = mma_unit, latency = 40, role = compute, vgpr_def = 8, occupancy = 16, issue = 16> : !sched.fragment<64x16xf32, acc>
            %a1_3 = sched.load "load_a1"(%c0, %c16) reads @a[%ahead] {sched.stage = 0, sched.start = 50} <tag = 3, subtile = 1, resource = lds, latency = 42, role = fragment_load, channel = 0, vgpr_def = 4, occupancy = 16, issue = 1> : !sched.fragment<64x16xbf16, lhs>
            scf.yield %ahead, %mma1, %a0_3, %b0_3, %a1_3, %b1_3 : !sched.cursor, !sched.fragment<64x16xf32, acc>, !sched.fragment<64x16xbf16, lhs>, !sched.fragment<16x16xbf16, rhs>, !sched.fragment<64x16xbf16, lhs>, !sched.fragment<16x16xbf16, rhs>
          } {sched.derived_edges = [
            #sched.edge<"await" -> "load_a0", flow>,
            #sched.edge<"await" -> "load_b0", flow>,
            #sched.edge<"await" -> "load_a1", flow>,
            #sched.edge<"await" -> "load_b1", flow>,
            #sched.edge<"load_a0" -> "mma0", flow, registers = 4>,
            #sched.edge<"load_a0" -> "release", anti>,
            #sched.edge<"load_b0" -> "mma0", flow, registers = 4>,
            #sched.edge<"load_b0" -> "release", anti>,
            #sched.edge<"mma0" -> "mma1", flow, latency = 16, registers = 8>,
            #sched.edge<"load_a1" -> "release", anti>,
            #sched.edge<"load_a1" -> "mma1", flow, registers = 4>,
            #sched.edge<"load_b1" -> "release", anti>,
            #sched.edge<"load_b1" -> "mma1", flow, registers = 4>,
            #sched.edge<"release" -> "await", output, distance = 2>,
            #sched.edge<"mma1" -> "mma0", flow, distance = 1, latency = 16, registers = 8>
          ], sched.outcome = {strategy = "modulo", status = "feasible", ii = 66 : i64, res_mii = 64 : i64, rec_mii = 32 : i64, makespan = 140 : i64, lower_bound = 98 : i64, stages = 2 : i64, registers = 28 : i64, load = {lds = 64 : i64, issue = 36 : i64, mma_unit = 32 : i64}}}
          %mma0_1 = sched.mma "mma0"(%acc_1, %a0_1, %b0_1) {atom = "mma_sync"} <tag = 4, resource = mma_unit, latency = 40, role = compute, vgpr_def = 8, occupancy = 16, issue = 16> : !sched.fragment<64x16xf32, acc>
          sched.release @operands[%at_9] {sched.name = "release"}
          %mma1_1 = sched.mma "mma1"(%mma0_1, %a1_1, %b1_1) {atom = "mma_sync"} <tag = 4, resource = mma_unit, latency = 40, role = compute, vgpr_def = 8, occupancy = 16, issue = 16> : !sched.fragment<64x16xf32, acc>
          %ahead_1 = sched.advance %at_9 by %c1
          scf.yield %ahead_1, %mma1_1 : !sched.cursor, !sched.fragment<64x16xf32, acc>
        } else {
          scf.yield %at_7, %zero : !sched.cursor, !sched.fragment<64x16xf32, acc>
        }
        %row_1 = arith.muli %61, %c64 : index
        %col_1 = arith.muli %63, %c16 : index
        sched.wait store 0 {sched.for = "copy_out0 -> stage0 (overwrites @results)"}
        sched.barrier {sched.for = "copy_out0 -> stage0 (overwrites @results)"}
        sched.store "stage0"(%acc) writes @results[0] <tag = 2, resource = lds, latency = 42, role = shared_store, occupancy = 16, issue = 5>
        sched.proxy_fence {sched.for = "stage0 -> copy_out0 (reads @results)"}
        sched.barrier {sched.for = "stage0 -> copy_out0 (reads @results)"}
        sched.copy_out "copy_out0"(%c[%row_1, %col_1]) reads @results[0] <tag = 7, resource = global_mem, latency = 900, occupancy = 64, issue = 2, engine = bulk_store>
        sched.await @claims[%fetched_8]
        %fetch_6, %fetch_7, %fetch_8 = sched.claimed "fetch" reads @claim[%fetched_8] <tag = 13, resource = lds, latency = 74, role = fragment_load, occupancy = 48, issue = 7> : index, index, index
        sched.release @claims[%fetched_8]
        %next_4 = sched.advance %fetched_8 by %c1
        scf.yield %at_8, %fetch_6, %fetch_7, %fetch_8, %next_4 : !sched.cursor, index, index, index, !sched.cursor
      }
      sched.wait store 0 {sched.for = "copy_out0 -> the end of the role (frees its source)"}
    }
  }
}
