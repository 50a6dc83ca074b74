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
  sched.kernel @matmul_kernel(%a: memref<?x200xbf16>, %b: memref<24x200xbf16>, %c: memref<?x24xbf16>) attributes {target = "sm_90a", grid = [2, 1], axes = ["mk", "nk", "mn"], align = [16, 16, 16], source = "matmul", tile.plan = {target = "sm_90a", structure = "warp_specialized", tile = [64, 16, 64], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [2, 1], cluster = [1, 1, 1], raster_dim = 1, swizzle = 8, split_k = 1, alternate = false, promote = false}, tile.why = {ranking = [["tile=64,16,64 warps=4,1 stages=2 schedule=grouped", 522965, "latency"]], candidates = 1, resident = 132}, sched.rings_derived, sched.waits_derived} {
    sched.buffer @a {slots = 2} : 64x64xbf16
    sched.buffer @b {slots = 2} : 16x64xbf16
    sched.buffer @results {slots = 1, scope = "team"} : 64x16xbf16
    sched.ring @operands {buffers = ["a", "b"]}
    %m = sched.size %a[0] : memref<?x200xbf16>
    %c63 = arith.constant 63 : index
    %0 = arith.addi %m, %c63 : index
    %c64 = arith.constant 64 : index
    %tiles_m = arith.divui %0, %c64 : index
    %n = sched.size %b[0] : memref<24x200xbf16>
    %c15 = arith.constant 15 : index
    %1 = arith.addi %n, %c15 : index
    %c16 = arith.constant 16 : index
    %tiles_n = arith.divui %1, %c16 : index
    %k = sched.size %a[1] : memref<?x200xbf16>
    %2 = arith.addi %k, %c63 : index
    %tiles_k = arith.divui %2, %c64 : index
    %x = sched.block_id 0
    %y = sched.block_id 1
    %3 = arith.muli %tiles_m, %tiles_n : index
    %c2 = arith.constant 2 : index
    %4 = arith.muli %y, %c2 : index
    %5 = arith.addi %x, %4 : index
    %6 = arith.subi %3, %5 : index
    %c1 = arith.constant 1 : index
    %7 = arith.addi %6, %c1 : index
    %steps = arith.divui %7, %c2 : index
    %c0 = arith.constant 0 : index
    %8 = arith.maxsi %tiles_n, %c1 : index
    %c8 = arith.constant 8 : index
    %9 = arith.muli %8, %c8 : index
    sched.role @loader {
      %at = sched.cursor
      %at_1 = scf.for %step = %c0 to %steps step %c1 iter_args(%at_2 = %at) -> (!sched.cursor) {
        %10 = arith.muli %step, %c2 : index
        %11 = arith.addi %5, %10 : index
        %12 = arith.divui %11, %9 : index
        %13 = arith.muli %12, %9 : index
        %14 = arith.subi %11, %13 : index
        %15 = arith.muli %12, %c8 : index
        %16 = arith.subi %tiles_m, %15 : index
        %17 = arith.minsi %16, %c8 : index
        %18 = arith.maxsi %17, %c1 : index
        %19 = arith.divui %14, %18 : index
        %20 = arith.muli %19, %18 : index
        %21 = arith.subi %14, %20 : index
        %22 = arith.addi %15, %21 : index
        %row = arith.muli %22, %c64 : index
        %col = arith.muli %19, %c16 : index
        %at_3 = scf.for %k_1 = %c0 to %tiles_k step %c1 iter_args(%at_4 = %at_2) -> (!sched.cursor) {
          %23 = arith.muli %k_1, %c64 : index
          sched.acquire @operands[%at_4]
          sched.copy "copy_a"(%a[%row, %23]) writes @a[%at_4] {atom = "tma"} <tag = 0, resource = global_mem, latency = 900, role = global_load, channel = 0, occupancy = 64, issue = 1, engine = bulk_load>
          sched.copy "copy_b"(%b[%col, %23]) writes @b[%at_4] {atom = "tma"} <tag = 0, resource = global_mem, latency = 900, role = global_load, channel = 1, occupancy = 64, issue = 1, engine = bulk_load>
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
        %24 = arith.muli %step_1, %c2 : index
        %25 = arith.addi %5, %24 : index
        %26 = arith.divui %25, %9 : index
        %27 = arith.muli %26, %9 : index
        %28 = arith.subi %25, %27 : index
        %29 = arith.muli %26, %c8 : index
        %30 = arith.subi %tiles_m, %29 : index
        %31 = arith.minsi %30, %c8 : index
        %32 = arith.maxsi %31, %c1 : index
        %33 = arith.divui %28, %32 : index
        %34 = arith.muli %33, %32 : index
        %35 = arith.subi %28, %34 : index
        %36 = arith.addi %29, %35 : index
        %zero = sched.zero : !sched.fragment<64x16xf32, acc>
        %37 = arith.cmpi sge, %tiles_k, %c2 : index
        %ahead = sched.advance %at_7 by %c1
        %at_8, %acc = scf.if %37 -> (!sched.cursor, !sched.fragment<64x16xf32, acc>) {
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
            %next_1 = sched.advance %at_12 by %c1
            scf.yield %next_1, %mma_3 : !sched.cursor, !sched.fragment<64x16xf32, acc>
          } {sched.as_written}
          scf.yield %at_11, %acc_3 : !sched.cursor, !sched.fragment<64x16xf32, acc>
        }
        %row_1 = arith.muli %36, %c64 : index
        %col_1 = arith.muli %33, %c16 : index
        sched.wait store 0 {sched.for = "copy_out0 -> stage0 (overwrites @results)"}
        sched.barrier {sched.for = "copy_out0 -> stage0 (overwrites @results)"}
        sched.store "stage0"(%acc) writes @results[0] <tag = 2, resource = lds, latency = 42, role = shared_store, occupancy = 16, issue = 5>
        sched.proxy_fence {sched.for = "stage0 -> copy_out0 (reads @results)"}
        sched.barrier {sched.for = "stage0 -> copy_out0 (reads @results)"}
        sched.copy_out "copy_out0"(%c[%row_1, %col_1]) reads @results[0] <tag = 7, resource = global_mem, latency = 900, occupancy = 64, issue = 2, engine = bulk_store>
        scf.yield %at_8 : !sched.cursor
      }
      sched.wait store 0 {sched.for = "copy_out0 -> the end of the role (frees its source)"}
    }
  }
}
