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
  sched.kernel @matmul_kernel(%a: memref<24x256xf16>, %b: memref<256x24xf16>, %c: memref<24x24xf32>) attributes {target = "sm_80", grid = [8, 1], axes = ["mk", "kn", "mn"], align = [16, 16, 16], source = "matmul", partials = 2, partial_tile = [16, 16], counters = 1, workspace_axes = "mn", workspace_per = [16, 16], resident = 8, tile.plan = {target = "sm_80", structure = "multistage", tile = [16, 16, 32], warps = [1, 1], stages = 3, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], grid = [8, 1], cluster = [1, 1, 1], raster_dim = 1, swizzle = 8, split_k = 2, alternate = false, promote = false}, tile.why = {ranking = [["tile=16,16,32 warps=1,1 stages=3 schedule=grouped split_k=2", 8207, "latency"]], candidates = 1, resident = 432}, sched.waits_derived} {
    sched.buffer @a {slots = 3} : 16x32xf16
    sched.buffer @b {slots = 3, column_major = true} : 16x32xf16
    %m = sched.size %a[0] : memref<24x256xf16>
    %c15 = arith.constant 15 : index
    %0 = arith.addi %m, %c15 : index
    %c16 = arith.constant 16 : index
    %tiles_m = arith.divui %0, %c16 : index
    %n = sched.size %b[1] : memref<256x24xf16>
    %1 = arith.addi %n, %c15 : index
    %tiles_n = arith.divui %1, %c16 : index
    %k = sched.size %a[1] : memref<24x256xf16>
    %c31 = arith.constant 31 : index
    %2 = arith.addi %k, %c31 : index
    %c32 = arith.constant 32 : index
    %tiles_k = arith.divui %2, %c32 : index
    %x = sched.block_id 0
    %y = sched.block_id 1
    %3 = arith.muli %tiles_m, %tiles_n : index
    %c2 = arith.constant 2 : index
    %4 = arith.muli %3, %c2 : index
    %c8 = arith.constant 8 : index
    %5 = arith.muli %y, %c8 : index
    %6 = arith.addi %x, %5 : index
    %7 = arith.subi %4, %6 : index
    %c7 = arith.constant 7 : index
    %8 = arith.addi %7, %c7 : index
    %steps = arith.divui %8, %c8 : index
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %9 = arith.maxsi %tiles_n, %c1 : index
    %10 = arith.muli %9, %c8 : index
    sched.role @all {
      scf.for %step = %c0 to %steps step %c1 {
        %11 = arith.muli %step, %c8 : index
        %12 = arith.addi %6, %11 : index
        %13 = arith.divui %12, %c2 : index
        %14 = arith.muli %13, %c2 : index
        %15 = arith.subi %12, %14 : index
        %16 = arith.divui %13, %10 : index
        %17 = arith.muli %16, %10 : index
        %18 = arith.subi %13, %17 : index
        %19 = arith.muli %16, %c8 : index
        %20 = arith.subi %tiles_m, %19 : index
        %21 = arith.minsi %20, %c8 : index
        %22 = arith.maxsi %21, %c1 : index
        %23 = arith.divui %18, %22 : index
        %24 = arith.muli %23, %22 : index
        %25 = arith.subi %18, %24 : index
        %26 = arith.addi %19, %25 : index
        %27 = arith.muli %15, %tiles_k : index
        %28 = arith.divui %27, %c2 : index
        %29 = arith.addi %15, %c1 : index
        %30 = arith.muli %29, %tiles_k : index
        %31 = arith.divui %30, %c2 : index
        %32 = arith.subi %31, %28 : index
        %at = sched.cursor
        %zero = sched.zero : !sched.fragment<16x16xf32, acc>
        %row = arith.muli %26, %c16 : index
        %col = arith.muli %23, %c16 : index
        %c3 = arith.constant 3 : index
        %33 = arith.cmpi sge, %32, %c3 : index
        %ahead = sched.advance %at by %c1
        %ahead_1 = sched.advance %at by %c2
        %at_1, %acc = scf.if %33 -> (!sched.cursor, !sched.fragment<16x16xf32, acc>) {
          %34 = arith.addi %28, %c0 : index
          %35 = arith.muli %34, %c32 : index
          sched.barrier {sched.for = "load_b1 -> copy_b (overwrites @b)"}
          sched.copy "copy_a"(%a[%row, %35]) writes @a[%at] {atom = "cp_async", in_bounds = [false, true], streaming = true} <tag = 0, vm_cost = 1, resource = global_mem, latency = 608, role = global_load, channel = 0, occupancy = 16, issue = 3>
          sched.copy "copy_b"(%b[%35, %col]) writes @b[%at] {atom = "cp_async", axes = [1, 0], in_bounds = [false, true], streaming = true} <tag = 0, vm_cost = 1, resource = global_mem, latency = 608, role = global_load, channel = 1, occupancy = 16, issue = 3>
          %36 = arith.addi %28, %c1 : index
          %37 = arith.muli %36, %c32 : index
          sched.copy "copy_a"(%a[%row, %37]) writes @a[%ahead] {atom = "cp_async", in_bounds = [false, true], streaming = true} <tag = 0, vm_cost = 1, resource = global_mem, latency = 608, role = global_load, channel = 0, occupancy = 16, issue = 3>
          sched.copy "copy_b"(%b[%37, %col]) writes @b[%ahead] {atom = "cp_async", axes = [1, 0], in_bounds = [false, true], streaming = true} <tag = 0, vm_cost = 1, resource = global_mem, latency = 608, role = global_load, channel = 1, occupancy = 16, issue = 3>
          %38 = arith.addi %28, %c2 : index
          %39 = arith.muli %38, %c32 : index
          sched.copy "copy_a"(%a[%row, %39]) writes @a[%ahead_1] {atom = "cp_async", in_bounds = [false, true], streaming = true} <tag = 0, vm_cost = 1, resource = global_mem, latency = 608, role = global_load, channel = 0, occupancy = 16, issue = 3>
          sched.copy "copy_b"(%b[%39, %col]) writes @b[%ahead_1] {atom = "cp_async", axes = [1, 0], in_bounds = [false, true], streaming = true} <tag = 0, vm_cost = 1, resource = global_mem, latency = 608, role = global_load, channel = 1, occupancy = 16, issue = 3>
          sched.wait vm 4 {sched.for = "copy_b -> load_b0 (reads @b)"}
          sched.barrier {sched.for = "copy_a -> load_a0 (reads @a)"}
          %a0 = sched.load "load_a0"(%c0, %c0) reads @a[%at] <tag = 3, resource = lds, latency = 30, role = fragment_load, channel = 0, vgpr_def = 4, occupancy = 4, issue = 1> : !sched.fragment<16x16xf16, lhs>
          %a1 = sched.load "load_a1"(%c0, %c16) reads @a[%at] <tag = 3, subtile = 1, resource = lds, latency = 30, role = fragment_load, channel = 0, vgpr_def = 4, occupancy = 4, issue = 1> : !sched.fragment<16x16xf16, lhs>
          %b0 = sched.load "load_b0"(%c0, %c0) reads @b[%at] <tag = 3, resource = lds, latency = 30, role = fragment_load, channel = 1, vgpr_def = 4, occupancy = 4, issue = 1> : !sched.fragment<16x16xf16, rhs>
          %b1 = sched.load "load_b1"(%c0, %c16) reads @b[%at] <tag = 3, subtile = 1, resource = lds, latency = 30, role = fragment_load, channel = 1, vgpr_def = 4, occupancy = 4, issue = 1> : !sched.fragment<16x16xf16, rhs>
          %at_2, %acc_1, %a0_1, %b0_1, %a1_1, %b1_1 = scf.for %k_1 = %c3 to %32 step %c1 iter_args(%at_3 = %at, %acc_2 = %zero, %a0_2 = %a0, %b0_2 = %b0, %a1_2 = %a1, %b1_2 = %b1) -> (!sched.cursor, !sched.fragment<16x16xf32, acc>, !sched.fragment<16x16xf16, lhs>, !sched.fragment<16x16xf16, rhs>, !sched.fragment<16x16xf16, lhs>, !sched.fragment<16x16xf16, rhs>) {
            %40 = arith.addi %28, %k_1 : index
            %41 = arith.muli %40, %c32 : index
            %ahead_2 = sched.advance %at_3 by %c3
            sched.wait vm 2 {sched.for = "copy_b -> load_b0 (reads @b)"}
            sched.barrier {sched.for = "copy_a -> load_a0 (reads @a)"}
            sched.copy "copy_a"(%a[%row, %41]) writes @a[%ahead_2] {atom = "cp_async", in_bounds = [false, true], streaming = true, sched.stage = 0, sched.start = 0} <tag = 0, vm_cost = 1, resource = global_mem, latency = 608, role = global_load, channel = 0, occupancy = 16, issue = 3>
            sched.copy "copy_b"(%b[%41, %col]) writes @b[%ahead_2] {atom = "cp_async", axes = [1, 0], in_bounds = [false, true], streaming = true, sched.stage = 0, sched.start = 16} <tag = 0, vm_cost = 1, resource = global_mem, latency = 608, role = global_load, channel = 1, occupancy = 16, issue = 3>
            %mma0 = sched.mma "mma0"(%acc_2, %a0_2, %b0_2) {atom = "mma_sync", sched.stage = 3, sched.start = 679} <tag = 4, resource = mma_unit, latency = 40, role = compute, vgpr_def = 8, occupancy = 16, issue = 16> : !sched.fragment<16x16xf32, acc>
            %mma1 = sched.mma "mma1"(%mma0, %a1_2, %b1_2) {atom = "mma_sync", sched.stage = 3, sched.start = 695} <tag = 4, resource = mma_unit, latency = 40, role = compute, vgpr_def = 8, occupancy = 16, issue = 16> : !sched.fragment<16x16xf32, acc>
            %ahead_3 = sched.advance %at_3 by %c1
            %a0_3 = sched.load "load_a0"(%c0, %c0) reads @a[%ahead_3] {sched.stage = 2, sched.start = 618} <tag = 3, resource = lds, latency = 30, role = fragment_load, channel = 0, vgpr_def = 4, occupancy = 4, issue = 1> : !sched.fragment<16x16xf16, lhs>
            %a1_3 = sched.load "load_a1"(%c0, %c16) reads @a[%ahead_3] {sched.stage = 2, sched.start = 622} <tag = 3, subtile = 1, resource = lds, latency = 30, role = fragment_load, channel = 0, vgpr_def = 4, occupancy = 4, issue = 1> : !sched.fragment<16x16xf16, lhs>
            %b0_3 = sched.load "load_b0"(%c0, %c0) reads @b[%ahead_3] {sched.stage = 2, sched.start = 626} <tag = 3, resource = lds, latency = 30, role = fragment_load, channel = 1, vgpr_def = 4, occupancy = 4, issue = 1> : !sched.fragment<16x16xf16, rhs>
            %b1_3 = sched.load "load_b1"(%c0, %c16) reads @b[%ahead_3] {sched.stage = 2, sched.start = 630} <tag = 3, subtile = 1, resource = lds, latency = 30, role = fragment_load, channel = 1, vgpr_def = 4, occupancy = 4, issue = 1> : !sched.fragment<16x16xf16, rhs>
            scf.yield %ahead_3, %mma1, %a0_3, %b0_3, %a1_3, %b1_3 : !sched.cursor, !sched.fragment<16x16xf32, acc>, !sched.fragment<16x16xf16, lhs>, !sched.fragment<16x16xf16, rhs>, !sched.fragment<16x16xf16, lhs>, !sched.fragment<16x16xf16, rhs>
          } {sched.derived_edges = [
            #sched.edge<"copy_a" -> "load_a0", flow>,
            #sched.edge<"copy_a" -> "load_a1", flow>,
            #sched.edge<"copy_b" -> "load_b0", flow>,
            #sched.edge<"copy_b" -> "load_b1", flow>,
            #sched.edge<"load_a0" -> "copy_a", anti, distance = 3>,
            #sched.edge<"load_a0" -> "mma0", flow, registers = 4>,
            #sched.edge<"load_b0" -> "copy_b", anti, distance = 3>,
            #sched.edge<"load_b0" -> "mma0", flow, registers = 4>,
            #sched.edge<"mma0" -> "mma1", flow, latency = 16, registers = 8>,
            #sched.edge<"load_a1" -> "copy_a", anti, distance = 3>,
            #sched.edge<"load_a1" -> "mma1", flow, registers = 4>,
            #sched.edge<"load_b1" -> "copy_b", anti, distance = 3>,
            #sched.edge<"load_b1" -> "mma1", flow, registers = 4>,
            #sched.edge<"mma1" -> "mma0", flow, distance = 1, latency = 16, registers = 8>
          ], sched.outcome = {strategy = "modulo", status = "feasible", ii = 220 : i64, res_mii = 42 : i64, rec_mii = 213 : i64, makespan = 735 : i64, lower_bound = 694 : i64, stages = 4 : i64, registers = 24 : i64, load = {global_mem = 32 : i64, issue = 42 : i64, lds = 16 : i64, mma_unit = 32 : i64}}}
          %mma0_1 = sched.mma "mma0"(%acc_1, %a0_1, %b0_1) {atom = "mma_sync"} <tag = 4, resource = mma_unit, latency = 40, role = compute, vgpr_def = 8, occupancy = 16, issue = 16> : !sched.fragment<16x16xf32, acc>
          %mma1_1 = sched.mma "mma1"(%mma0_1, %a1_1, %b1_1) {atom = "mma_sync"} <tag = 4, resource = mma_unit, latency = 40, role = compute, vgpr_def = 8, occupancy = 16, issue = 16> : !sched.fragment<16x16xf32, acc>
          %ahead_4 = sched.advance %at_2 by %c1
          sched.wait vm 0 {sched.for = "copy_b -> load_b0 (reads @b)"}
          sched.barrier {sched.for = "copy_a -> load_a0 (reads @a)"}
          %a0_4 = sched.load "load_a0"(%c0, %c0) reads @a[%ahead_4] <tag = 3, resource = lds, latency = 30, role = fragment_load, channel = 0, vgpr_def = 4, occupancy = 4, issue = 1> : !sched.fragment<16x16xf16, lhs>
          %a1_4 = sched.load "load_a1"(%c0, %c16) reads @a[%ahead_4] <tag = 3, subtile = 1, resource = lds, latency = 30, role = fragment_load, channel = 0, vgpr_def = 4, occupancy = 4, issue = 1> : !sched.fragment<16x16xf16, lhs>
          %b0_4 = sched.load "load_b0"(%c0, %c0) reads @b[%ahead_4] <tag = 3, resource = lds, latency = 30, role = fragment_load, channel = 1, vgpr_def = 4, occupancy = 4, issue = 1> : !sched.fragment<16x16xf16, rhs>
          %b1_4 = sched.load "load_b1"(%c0, %c16) reads @b[%ahead_4] <tag = 3, subtile = 1, resource = lds, latency = 30, role = fragment_load, channel = 1, vgpr_def = 4, occupancy = 4, issue = 1> : !sched.fragment<16x16xf16, rhs>
          %mma0_2 = sched.mma "mma0"(%mma1_1, %a0_4, %b0_4) {atom = "mma_sync"} <tag = 4, resource = mma_unit, latency = 40, role = compute, vgpr_def = 8, occupancy = 16, issue = 16> : !sched.fragment<16x16xf32, acc>
          %mma1_2 = sched.mma "mma1"(%mma0_2, %a1_4, %b1_4) {atom = "mma_sync"} <tag = 4, resource = mma_unit, latency = 40, role = compute, vgpr_def = 8, occupancy = 16, issue = 16> : !sched.fragment<16x16xf32, acc>
          %ahead_5 = sched.advance %at_2 by %c2
          %a0_5 = sched.load "load_a0"(%c0, %c0) reads @a[%ahead_5] <tag = 3, resource = lds, latency = 30, role = fragment_load, channel = 0, vgpr_def = 4, occupancy = 4, issue = 1> : !sched.fragment<16x16xf16, lhs>
          %a1_5 = sched.load "load_a1"(%c0, %c16) reads @a[%ahead_5] <tag = 3, subtile = 1, resource = lds, latency = 30, role = fragment_load, channel = 0, vgpr_def = 4, occupancy = 4, issue = 1> : !sched.fragment<16x16xf16, lhs>
          %b0_5 = sched.load "load_b0"(%c0, %c0) reads @b[%ahead_5] <tag = 3, resource = lds, latency = 30, role = fragment_load, channel = 1, vgpr_def = 4, occupancy = 4, issue = 1> : !sched.fragment<16x16xf16, rhs>
          %b1_5 = sched.load "load_b1"(%c0, %c16) reads @b[%ahead_5] <tag = 3, subtile = 1, resource = lds, latency = 30, role = fragment_load, channel = 1, vgpr_def = 4, occupancy = 4, issue = 1> : !sched.fragment<16x16xf16, rhs>
          %mma0_3 = sched.mma "mma0"(%mma1_2, %a0_5, %b0_5) {atom = "mma_sync"} <tag = 4, resource = mma_unit, latency = 40, role = compute, vgpr_def = 8, occupancy = 16, issue = 16> : !sched.fragment<16x16xf32, acc>
          %mma1_3 = sched.mma "mma1"(%mma0_3, %a1_5, %b1_5) {atom = "mma_sync"} <tag = 4, resource = mma_unit, latency = 40, role = compute, vgpr_def = 8, occupancy = 16, issue = 16> : !sched.fragment<16x16xf32, acc>
          %ahead_6 = sched.advance %at_2 by %c3
          scf.yield %ahead_6, %mma1_3 : !sched.cursor, !sched.fragment<16x16xf32, acc>
        } else {
          %at_4, %acc_3 = scf.for %k_2 = %c0 to %32 step %c1 iter_args(%at_5 = %at, %acc_4 = %zero) -> (!sched.cursor, !sched.fragment<16x16xf32, acc>) {
            %42 = arith.addi %28, %k_2 : index
            %43 = arith.muli %42, %c32 : index
            sched.barrier {sched.for = "load_a1 -> copy_a (overwrites @a)"}
            sched.copy "copy_a"(%a[%row, %43]) writes @a[%at_5] {atom = "cp_async", in_bounds = [false, true], streaming = true} <tag = 0, vm_cost = 1, resource = global_mem, latency = 608, role = global_load, channel = 0, occupancy = 16, issue = 3>
            sched.copy "copy_b"(%b[%43, %col]) writes @b[%at_5] {atom = "cp_async", axes = [1, 0], in_bounds = [false, true], streaming = true} <tag = 0, vm_cost = 1, resource = global_mem, latency = 608, role = global_load, channel = 1, occupancy = 16, issue = 3>
            sched.wait vm 0 {sched.for = "copy_b -> load_b0 (reads @b)"}
            sched.barrier {sched.for = "copy_a -> load_a0 (reads @a)"}
            %a0_6 = sched.load "load_a0"(%c0, %c0) reads @a[%at_5] <tag = 3, resource = lds, latency = 30, role = fragment_load, channel = 0, vgpr_def = 4, occupancy = 4, issue = 1> : !sched.fragment<16x16xf16, lhs>
            %b0_6 = sched.load "load_b0"(%c0, %c0) reads @b[%at_5] <tag = 3, resource = lds, latency = 30, role = fragment_load, channel = 1, vgpr_def = 4, occupancy = 4, issue = 1> : !sched.fragment<16x16xf16, rhs>
            %mma0_4 = sched.mma "mma0"(%acc_4, %a0_6, %b0_6) {atom = "mma_sync"} <tag = 4, resource = mma_unit, latency = 40, role = compute, vgpr_def = 8, occupancy = 16, issue = 16> : !sched.fragment<16x16xf32, acc>
            %a1_6 = sched.load "load_a1"(%c0, %c16) reads @a[%at_5] <tag = 3, subtile = 1, resource = lds, latency = 30, role = fragment_load, channel = 0, vgpr_def = 4, occupancy = 4, issue = 1> : !sched.fragment<16x16xf16, lhs>
            %b1_6 = sched.load "load_b1"(%c0, %c16) reads @b[%at_5] <tag = 3, subtile = 1, resource = lds, latency = 30, role = fragment_load, channel = 1, vgpr_def = 4, occupancy = 4, issue = 1> : !sched.fragment<16x16xf16, rhs>
            %mma1_4 = sched.mma "mma1"(%mma0_4, %a1_6, %b1_6) {atom = "mma_sync"} <tag = 4, resource = mma_unit, latency = 40, role = compute, vgpr_def = 8, occupancy = 16, issue = 16> : !sched.fragment<16x16xf32, acc>
            %next = sched.advance %at_5 by %c1
            scf.yield %next, %mma1_4 : !sched.cursor, !sched.fragment<16x16xf32, acc>
          } {sched.as_written}
          scf.yield %at_4, %acc_3 : !sched.cursor, !sched.fragment<16x16xf32, acc>
        }
        %44 = arith.addi %14, %15 : index
        sched.share "share"(%acc, %44, %c0, %c0) <tag = 8, resource = global_mem, latency = 608, occupancy = 16, issue = 2>
        sched.signal "signal"(%13) <tag = 10, resource = global_mem, latency = 600, role = sync, occupancy = 2, issue = 2>
        sched.await_signals "await_splits"(%13, %c2) <tag = 11, resource = global_mem, latency = 600, role = sync, occupancy = 2, issue = 1>
        scf.for %strip = %15 to %c1 step %c2 {
          %45 = arith.muli %strip, %c16 : index
          %zero_1 = sched.zero : !sched.fragment<16x16xf32, acc>
          %total = scf.for %rank = %c0 to %c2 step %c2 iter_args(%total_1 = %zero_1) -> (!sched.fragment<16x16xf32, acc>) {
            %46 = arith.addi %14, %rank : index
            %gather = sched.gather "gather"(%46, %c0, %45) <tag = 9, resource = global_mem, latency = 608, role = global_load, vgpr_def = 8, occupancy = 16, issue = 2> : !sched.fragment<16x16xf32, acc>
            %47 = arith.addi %46, %c1 : index
            %gather_1 = sched.gather "gather"(%47, %c0, %45) <tag = 9, resource = global_mem, latency = 608, role = global_load, vgpr_def = 8, occupancy = 16, issue = 2> : !sched.fragment<16x16xf32, acc>
            %add = sched.map "add"(%total_1, %gather) <tag = 5, resource = valu, latency = 20, role = valu_compute, vgpr_def = 8, vgpr_kill = 8, occupancy = 16, issue = 16> : !sched.fragment<16x16xf32, acc> {
            ^bb0(%48: f32, %49: f32):
              %50 = arith.addf %48, %49 : f32
              sched.yield %50 : f32
            }
            %add_1 = sched.map "add"(%add, %gather_1) <tag = 5, resource = valu, latency = 20, role = valu_compute, vgpr_def = 8, vgpr_kill = 8, occupancy = 16, issue = 16> : !sched.fragment<16x16xf32, acc> {
            ^bb0(%51: f32, %52: f32):
              %53 = arith.addf %51, %52 : f32
              sched.yield %53 : f32
            }
            scf.yield %add_1 : !sched.fragment<16x16xf32, acc>
          }
          %54 = arith.addi %col, %45 : index
          sched.write "write0"(%total, %c[%row, %54]) <tag = 6, resource = global_mem, latency = 612, occupancy = 16, issue = 4>
        }
      }
    }
  }
}
