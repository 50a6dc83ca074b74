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
  sched.kernel @matmul_kernel(%a: memref<64x320xbf16>, %b: memref<48x320xbf16>, %c: memref<64x48xbf16>) attributes {target = "sm_90a", grid = [2, 1], axes = ["mk", "nk", "mn"], align = [16, 16, 16], source = "matmul", partials = 4, partial_tile = [64, 16], counters = 2, resident = 2, tile.plan = {target = "sm_90a", structure = "warp_specialized", tile = [64, 16, 64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "stream_k", align = [16, 16, 16], grid = [2, 1], cluster = [1, 1, 1], raster_dim = 1, swizzle = 8, split_k = 1, alternate = false, promote = false}, tile.why = {ranking = [["tile=64,16,64 warps=4,1 stages=2 schedule=stream_k", 21559, "latency"]], candidates = 1, resident = 132}, sched.rings_derived, sched.waits_derived} {
    sched.buffer @a {slots = 2} : 64x64xbf16
    sched.buffer @b {slots = 2} : 16x64xbf16
    sched.buffer @results {slots = 1, scope = "team"} : 64x16xbf16
    sched.ring @operands {buffers = ["a", "b"]}
    %m = sched.size %a[0] : memref<64x320xbf16>
    %c63 = arith.constant 63 : index
    %0 = arith.addi %m, %c63 : index
    %c64 = arith.constant 64 : index
    %tiles_m = arith.divui %0, %c64 : index
    %n = sched.size %b[0] : memref<48x320xbf16>
    %c15 = arith.constant 15 : index
    %1 = arith.addi %n, %c15 : index
    %c16 = arith.constant 16 : index
    %tiles_n = arith.divui %1, %c16 : index
    %k = sched.size %a[1] : memref<64x320xbf16>
    %2 = arith.addi %k, %c63 : index
    %tiles_k = arith.divui %2, %c64 : index
    %x = sched.block_id 0
    %y = sched.block_id 1
    %3 = arith.muli %tiles_m, %tiles_n : index
    %c1 = arith.constant 1 : index
    %4 = arith.maxsi %tiles_k, %c1 : index
    %c2 = arith.constant 2 : index
    %5 = arith.divui %3, %c2 : index
    %c_minus1 = arith.constant -1 : index
    %6 = arith.addi %5, %c_minus1 : index
    %c0 = arith.constant 0 : index
    %7 = arith.maxsi %6, %c0 : index
    %8 = arith.muli %7, %c2 : index
    %9 = arith.subi %3, %8 : index
    %10 = arith.muli %9, %4 : index
    %c8 = arith.constant 8 : index
    %11 = arith.divui %10, %c8 : index
    %12 = arith.maxsi %11, %9 : index
    %13 = arith.minsi %12, %c2 : index
    %14 = arith.maxsi %10, %c1 : index
    %15 = arith.maxsi %13, %c1 : index
    %16 = arith.divui %14, %15 : index
    %17 = arith.muli %16, %15 : index
    %18 = arith.subi %14, %17 : index
    %19 = arith.muli %y, %c2 : index
    %20 = arith.addi %x, %19 : index
    %21 = arith.muli %20, %16 : index
    %22 = arith.minsi %20, %18 : index
    %23 = arith.addi %21, %22 : index
    %24 = arith.cmpi slt, %20, %18 : index
    %25 = arith.addi %16, %c1 : index
    %26 = arith.select %24, %25, %16 : index
    %27 = arith.addi %23, %26 : index
    %28 = arith.addi %27, %c_minus1 : index
    %29 = arith.divui %28, %4 : index
    %30 = arith.divui %23, %4 : index
    %31 = arith.subi %29, %30 : index
    %32 = arith.cmpi slt, %20, %13 : index
    %33 = arith.addi %31, %c1 : index
    %34 = arith.select %32, %33, %c0 : index
    %steps = arith.addi %34, %7 : index
    %35 = arith.maxsi %tiles_n, %c1 : index
    %36 = arith.muli %35, %c8 : index
    sched.role @loader {
      %at = sched.cursor
      %at_1 = scf.for %step = %c0 to %steps step %c1 iter_args(%at_2 = %at) -> (!sched.cursor) {
        %37 = arith.cmpi slt, %step, %34 : index
        %38 = arith.subi %29, %step : index
        %39 = arith.select %37, %38, %c0 : index
        %40 = arith.muli %39, %4 : index
        %41 = arith.subi %23, %40 : index
        %42 = arith.maxsi %41, %c0 : index
        %43 = arith.subi %27, %40 : index
        %44 = arith.minsi %43, %tiles_k : index
        %45 = arith.subi %step, %34 : index
        %46 = arith.muli %45, %c2 : index
        %47 = arith.addi %9, %46 : index
        %48 = arith.addi %47, %20 : index
        %49 = arith.select %37, %39, %48 : index
        %50 = arith.select %37, %42, %c0 : index
        %51 = arith.subi %44, %42 : index
        %52 = arith.select %37, %51, %tiles_k : index
        %53 = arith.divui %49, %36 : index
        %54 = arith.muli %53, %36 : index
        %55 = arith.subi %49, %54 : index
        %56 = arith.muli %53, %c8 : index
        %57 = arith.subi %tiles_m, %56 : index
        %58 = arith.minsi %57, %c8 : index
        %59 = arith.maxsi %58, %c1 : index
        %60 = arith.divui %55, %59 : index
        %61 = arith.muli %60, %59 : index
        %62 = arith.subi %55, %61 : index
        %63 = arith.addi %56, %62 : index
        %row = arith.muli %63, %c64 : index
        %col = arith.muli %60, %c16 : index
        %at_3 = scf.for %k_1 = %c0 to %52 step %c1 iter_args(%at_4 = %at_2) -> (!sched.cursor) {
          %64 = arith.addi %50, %k_1 : index
          %65 = arith.muli %64, %c64 : index
          sched.acquire @operands[%at_4]
          sched.copy "copy_a"(%a[%row, %65]) writes @a[%at_4] {atom = "tma", in_bounds = [true, true]} <tag = 0, resource = global_mem, latency = 900, role = global_load, channel = 0, occupancy = 64, issue = 1, engine = bulk_load>
          sched.copy "copy_b"(%b[%col, %65]) writes @b[%at_4] {atom = "tma", in_bounds = [true, true]} <tag = 0, resource = global_mem, latency = 900, role = global_load, channel = 1, occupancy = 64, issue = 1, engine = bulk_load>
          sched.commit @operands[%at_4]
          %next = sched.advance %at_4 by %c1
          scf.yield %next : !sched.cursor
        }
        scf.yield %at_3 : !sched.cursor
      }
    }
    sched.role @multiplier attributes {warps = [4, 1], first_warp = 4} {
      %at_5 = sched.cursor
      %at_6 = scf.for %step_1 = %c0 to %steps step %c1 iter_args(%at_7 = %at_5) -> (!sched.cursor) {
        %66 = arith.cmpi slt, %step_1, %34 : index
        %67 = arith.subi %29, %step_1 : index
        %68 = arith.select %66, %67, %c0 : index
        %69 = arith.muli %68, %4 : index
        %70 = arith.subi %23, %69 : index
        %71 = arith.maxsi %70, %c0 : index
        %72 = arith.subi %27, %69 : index
        %73 = arith.minsi %72, %tiles_k : index
        %74 = arith.divui %69, %25 : index
        %75 = arith.subi %69, %18 : index
        %76 = arith.maxsi %75, %c0 : index
        %77 = arith.divui %76, %16 : index
        %78 = arith.maxsi %74, %77 : index
        %79 = arith.addi %69, %4 : index
        %80 = arith.addi %79, %c_minus1 : index
        %81 = arith.divui %80, %25 : index
        %82 = arith.subi %79, %18 : index
        %83 = arith.addi %82, %c_minus1 : index
        %84 = arith.maxsi %83, %c0 : index
        %85 = arith.divui %84, %16 : index
        %86 = arith.maxsi %81, %85 : index
        %87 = arith.subi %step_1, %34 : index
        %88 = arith.muli %87, %c2 : index
        %89 = arith.addi %9, %88 : index
        %90 = arith.addi %89, %20 : index
        %91 = arith.select %66, %68, %90 : index
        %92 = arith.subi %73, %71 : index
        %93 = arith.select %66, %92, %tiles_k : index
        %94 = arith.subi %20, %78 : index
        %95 = arith.select %66, %94, %c0 : index
        %96 = arith.subi %86, %78 : index
        %97 = arith.addi %96, %c1 : index
        %98 = arith.select %66, %97, %c1 : index
        %99 = arith.divui %91, %36 : index
        %100 = arith.muli %99, %36 : index
        %101 = arith.subi %91, %100 : index
        %102 = arith.muli %99, %c8 : index
        %103 = arith.subi %tiles_m, %102 : index
        %104 = arith.minsi %103, %c8 : index
        %105 = arith.maxsi %104, %c1 : index
        %106 = arith.divui %101, %105 : index
        %107 = arith.muli %106, %105 : index
        %108 = arith.subi %101, %107 : index
        %109 = arith.addi %102, %108 : index
        %zero = sched.zero : !sched.fragment<64x16xf32, acc>
        %110 = arith.cmpi sge, %93, %c2 : index
        %ahead = sched.advance %at_7 by %c1
        %at_8, %acc = scf.if %110 -> (!sched.cursor, !sched.fragment<64x16xf32, acc>) {
          sched.await @operands[%at_7] {sched.name = "await"}
          %mma = sched.mma "mma"(%zero, %c0, %c0) reads @a[%at_7], @b[%at_7] {atom = "wgmma"} <tag = 4, resource = mma_unit, latency = 96, role = compute, vgpr_def = 8, occupancy = 32, issue = 6, engine = mma> : !sched.fragment<64x16xf32, acc>
          sched.await @operands[%ahead] {sched.name = "await"}
          %mma_1 = sched.mma "mma"(%mma, %c0, %c0) reads @a[%ahead], @b[%ahead] {atom = "wgmma"} <tag = 4, resource = mma_unit, latency = 96, role = compute, vgpr_def = 8, occupancy = 32, issue = 6, engine = mma> : !sched.fragment<64x16xf32, acc>
          %at_9, %acc_1 = scf.for %k_2 = %c2 to %93 step %c1 iter_args(%at_10 = %at_7, %acc_2 = %mma_1) -> (!sched.cursor, !sched.fragment<64x16xf32, acc>) {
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
          %at_11, %acc_3 = scf.for %k_3 = %c0 to %93 step %c1 iter_args(%at_12 = %at_7, %acc_4 = %zero) -> (!sched.cursor, !sched.fragment<64x16xf32, acc>) {
            sched.await @operands[%at_12] {sched.name = "await"}
            %mma_3 = sched.mma "mma"(%acc_4, %c0, %c0) reads @a[%at_12], @b[%at_12] {atom = "wgmma"} <tag = 4, resource = mma_unit, latency = 96, role = compute, vgpr_def = 8, occupancy = 32, issue = 6, engine = mma> : !sched.fragment<64x16xf32, acc>
            sched.wait mma 0 {sched.for = "mma -> release (hands over @a)"}
            sched.release @operands[%at_12] {sched.name = "release"}
            %next_1 = sched.advance %at_12 by %c1
            scf.yield %next_1, %mma_3 : !sched.cursor, !sched.fragment<64x16xf32, acc>
          } {sched.as_written}
          scf.yield %at_11, %acc_3 : !sched.cursor, !sched.fragment<64x16xf32, acc>
        }
        %111 = arith.addi %98, %c_minus1 : index
        %112 = arith.cmpi slt, %95, %111 : index
        %113 = arith.cmpi eq, %95, %c0 : index
        %114 = arith.select %113, %c2, %c0 : index
        %115 = arith.addi %78, %95 : index
        %116 = arith.addi %115, %114 : index
        %117 = arith.cmpi sgt, %95, %c0 : index
        %row_1 = arith.muli %109, %c64 : index
        %col_1 = arith.muli %106, %c16 : index
        scf.if %112 {
          sched.share "share"(%acc, %116, %c0, %c0) <tag = 8, resource = global_mem, latency = 656, occupancy = 64, issue = 2>
          sched.signal "signal"(%78) <tag = 10, resource = global_mem, latency = 606, role = sync, occupancy = 8, issue = 2>
        } else {
          %total = scf.if %117 -> (!sched.fragment<64x16xf32, acc>) {
            sched.await_signals "await_pieces"(%78, %95) <tag = 11, resource = global_mem, latency = 606, role = sync, occupancy = 8, issue = 1>
            %total_1 = scf.for %rank = %c0 to %95 step %c1 iter_args(%total_2 = %acc) -> (!sched.fragment<64x16xf32, acc>) {
              %118 = arith.cmpi eq, %rank, %c0 : index
              %119 = arith.select %118, %c2, %c0 : index
              %120 = arith.addi %78, %rank : index
              %121 = arith.addi %120, %119 : index
              %gather = sched.gather "gather"(%121, %c0, %c0) <tag = 9, resource = global_mem, latency = 656, role = global_load, vgpr_def = 8, occupancy = 64, issue = 2> : !sched.fragment<64x16xf32, acc>
              %add = sched.map "add"(%total_2, %gather) <tag = 5, resource = valu, latency = 20, role = valu_compute, vgpr_def = 8, vgpr_kill = 8, occupancy = 16, issue = 16> : !sched.fragment<64x16xf32, acc> {
              ^bb0(%122: f32, %123: f32):
                %124 = arith.addf %122, %123 : f32
                sched.yield %124 : f32
              }
              scf.yield %add : !sched.fragment<64x16xf32, acc>
            }
            scf.yield %total_1 : !sched.fragment<64x16xf32, acc>
          } else {
            scf.yield %acc : !sched.fragment<64x16xf32, acc>
          }
          sched.wait store 0 {sched.for = "copy_out0 -> stage0 (overwrites @results)"}
          sched.barrier {sched.for = "copy_out0 -> stage0 (overwrites @results)"}
          sched.store "stage0"(%total) writes @results[0] <tag = 2, resource = lds, latency = 42, role = shared_store, occupancy = 16, issue = 5>
          sched.proxy_fence {sched.for = "stage0 -> copy_out0 (reads @results)"}
          sched.barrier {sched.for = "stage0 -> copy_out0 (reads @results)"}
          sched.copy_out "copy_out0"(%c[%row_1, %col_1]) reads @results[0] {in_bounds = [true, true]} <tag = 7, resource = global_mem, latency = 900, occupancy = 64, issue = 2, engine = bulk_store>
        }
        scf.yield %at_8 : !sched.cursor
      }
      sched.wait store 0 {sched.for = "copy_out0 -> the end of the role (frees its source)"}
    }
  }
}
