builtin.module {
  func.func @matmul(%a: memref<24x160xf16>, %b: memref<24x160xf16>, %c: memref<24x24xf32>) attributes {tile.reference} {
    %first = arith.constant 0.000000e+00 : f32
    linalg.fill ins(%first : f32) outs(%c : memref<24x24xf32>)
    linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d2)>, affine_map<(d0, d1, d2) -> (d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1)>], iterator_types = ["parallel", "parallel", "reduction"]} ins(%a, %b : memref<24x160xf16>, memref<24x160xf16>) outs(%c : memref<24x24xf32>) {
    ^bb0(%0: f16, %1: f16, %2: f32):
      %3 = arith.extf %0 : f16 to f32
      %4 = arith.extf %1 : f16 to f32
      %5 = arith.mulf %3, %4 : f32
      %6 = arith.addf %2, %5 : f32
      linalg.yield %6 : f32
    }
    func.return
  }
  sched.kernel @matmul_kernel(%a: memref<24x160xf16>, %b: memref<24x160xf16>, %c: memref<24x24xf32>) attributes {target = "gfx1100", grid = [1, 1], axes = ["mk", "nk", "mn"], align = [16, 16, 16], grid_axes = ["n", "m"], grid_per = [16, 16], source = "matmul", tile.plan = {target = "gfx1100", structure = "multistage", tile = [16, 16, 32], warps = [1, 1], stages = 2, strategy = "modulo", schedule = "none", align = [16, 16, 16], cluster = [1, 1, 1], raster_dim = 1, swizzle = 8, split_k = 1, alternate = false, promote = false}, tile.why = {ranking = [["tile=16,16,32 warps=1,1 stages=2 schedule=none", 11857, "latency"]], candidates = 1, resident = 192}, sched.waits_derived} {
    sched.buffer @a {slots = 2} : 16x32xf16
    sched.buffer @b {slots = 2} : 16x32xf16
    %m = sched.size %a[0] : memref<24x160xf16>
    %c15 = arith.constant 15 : index
    %0 = arith.addi %m, %c15 : index
    %c16 = arith.constant 16 : index
    %tiles_m = arith.divui %0, %c16 : index
    %n = sched.size %b[0] : memref<24x160xf16>
    %1 = arith.addi %n, %c15 : index
    %tiles_n = arith.divui %1, %c16 : index
    %k = sched.size %a[1] : memref<24x160xf16>
    %c31 = arith.constant 31 : index
    %2 = arith.addi %k, %c31 : index
    %c32 = arith.constant 32 : index
    %tiles_k = arith.divui %2, %c32 : index
    %x = sched.block_id 0
    %y = sched.block_id 1
    %3 = arith.muli %tiles_n, %y : index
    %4 = arith.addi %x, %3 : index
    %c1 = arith.constant 1 : index
    %5 = arith.maxsi %tiles_m, %c1 : index
    %6 = arith.maxsi %tiles_n, %c1 : index
    %c8 = arith.constant 8 : index
    %7 = arith.ori %6, %c8 : index
    %c0 = arith.constant 0 : index
    %8 = arith.subi %c0, %7 : index
    %9 = arith.andi %7, %8 : index
    %10 = arith.divui %4, %6 : index
    %11 = arith.muli %10, %6 : index
    %12 = arith.subi %4, %11 : index
    %13 = arith.muli %10, %9 : index
    %c_minus1 = arith.constant -1 : index
    %14 = arith.addi %9, %c_minus1 : index
    %15 = arith.andi %4, %14 : index
    %16 = arith.addi %13, %15 : index
    %17 = arith.divui %16, %5 : index
    %18 = arith.muli %17, %5 : index
    %19 = arith.subi %16, %18 : index
    %20 = arith.divui %12, %9 : index
    %21 = arith.divui %6, %9 : index
    %22 = arith.muli %17, %21 : index
    %23 = arith.addi %20, %22 : index
    %row = arith.muli %19, %c16 : index
    %col = arith.muli %23, %c16 : index
    sched.role @all {
      %at = sched.cursor
      %zero = sched.zero : !sched.fragment<16x16xf32, acc>
      %c2 = arith.constant 2 : index
      %24 = arith.cmpi sge, %tiles_k, %c2 : index
      %ahead = sched.advance %at by %c1
      %at_1, %acc = scf.if %24 -> (!sched.cursor, !sched.fragment<16x16xf32, acc>) {
        %read_a = sched.read "read_a"(%a[%row, %c0]) {in_bounds = [false, true]} <tag = 1, vm_cost = 2, resource = global_mem, latency = 516, role = global_load, channel = 0, vgpr_def = 8, occupancy = 32, issue = 2, scoreboard = true> : !sched.fragment<16x32xf16, copy>
        %read_b = sched.read "read_b"(%b[%col, %c0]) {in_bounds = [false, true]} <tag = 1, vm_cost = 2, resource = global_mem, latency = 516, role = global_load, channel = 1, vgpr_def = 8, occupancy = 32, issue = 2, scoreboard = true> : !sched.fragment<16x32xf16, copy>
        sched.store "store_a"(%read_a) writes @a[%at] <tag = 2, lgkm_cost = 2, resource = lds, latency = 68, role = shared_store, channel = 0, occupancy = 8, issue = 2>
        %read_a_1 = sched.read "read_a"(%a[%row, %c32]) {in_bounds = [false, true]} <tag = 1, vm_cost = 2, resource = global_mem, latency = 516, role = global_load, channel = 0, vgpr_def = 8, occupancy = 32, issue = 2, scoreboard = true> : !sched.fragment<16x32xf16, copy>
        sched.store "store_b"(%read_b) writes @b[%at] <tag = 2, lgkm_cost = 2, resource = lds, latency = 68, role = shared_store, channel = 1, occupancy = 8, issue = 2>
        %read_b_1 = sched.read "read_b"(%b[%col, %c32]) {in_bounds = [false, true]} <tag = 1, vm_cost = 2, resource = global_mem, latency = 516, role = global_load, channel = 1, vgpr_def = 8, occupancy = 32, issue = 2, scoreboard = true> : !sched.fragment<16x32xf16, copy>
        sched.wait lgkm 0 {sched.for = "store_b -> load_b0 (reads @b)"}
        sched.barrier {sched.for = "store_b -> load_b0 (reads @b)"}
        %b0 = sched.load "load_b0"(%c0, %c0) reads @b[%at] <tag = 3, lgkm_cost = 2, resource = lds, latency = 68, role = fragment_load, channel = 1, vgpr_def = 8, occupancy = 8, issue = 2, scoreboard = true> : !sched.fragment<16x16xf16, rhs>
        sched.store "store_a"(%read_a_1) writes @a[%ahead] <tag = 2, lgkm_cost = 2, resource = lds, latency = 68, role = shared_store, channel = 0, occupancy = 8, issue = 2>
        %read_b_2, %at_2, %acc_1, %b0_1 = scf.for %k_1 = %c2 to %tiles_k step %c1 iter_args(%read_b_3 = %read_b_1, %at_3 = %at, %acc_2 = %zero, %b0_2 = %b0) -> (!sched.fragment<16x32xf16, copy>, !sched.cursor, !sched.fragment<16x16xf32, acc>, !sched.fragment<16x16xf16, rhs>) {
          %25 = arith.muli %k_1, %c32 : index
          %read_a_2 = sched.read "read_a"(%a[%row, %25]) {in_bounds = [false, true], sched.stage = 0, sched.start = 0} <tag = 1, vm_cost = 2, resource = global_mem, latency = 516, role = global_load, channel = 0, vgpr_def = 8, occupancy = 32, issue = 2, scoreboard = true> : !sched.fragment<16x32xf16, copy>
          %ahead_1 = sched.advance %at_3 by %c1
          sched.store "store_b"(%read_b_3) writes @b[%ahead_1] {sched.stage = 1, sched.start = 548} <tag = 2, lgkm_cost = 2, resource = lds, latency = 68, role = shared_store, channel = 1, occupancy = 8, issue = 2>
          %read_b_4 = sched.read "read_b"(%b[%col, %25]) {in_bounds = [false, true], sched.stage = 0, sched.start = 32} <tag = 1, vm_cost = 2, resource = global_mem, latency = 516, role = global_load, channel = 1, vgpr_def = 8, occupancy = 32, issue = 2, scoreboard = true> : !sched.fragment<16x32xf16, copy>
          %b1 = sched.load "load_b1"(%c0, %c16) reads @b[%at_3] {sched.stage = 2, sched.start = 1074} <tag = 3, subtile = 1, lgkm_cost = 2, resource = lds, latency = 68, role = fragment_load, channel = 1, vgpr_def = 8, occupancy = 8, issue = 2, scoreboard = true> : !sched.fragment<16x16xf16, rhs>
          %a1 = sched.load "load_a1"(%c0, %c16) reads @a[%at_3] {sched.stage = 2, sched.start = 1082} <tag = 3, subtile = 1, lgkm_cost = 2, resource = lds, latency = 68, role = fragment_load, channel = 0, vgpr_def = 8, occupancy = 8, issue = 2, scoreboard = true> : !sched.fragment<16x16xf16, lhs>
          %a0 = sched.load "load_a0"(%c0, %c0) reads @a[%at_3] {sched.stage = 2, sched.start = 1090} <tag = 3, lgkm_cost = 2, resource = lds, latency = 68, role = fragment_load, channel = 0, vgpr_def = 8, occupancy = 8, issue = 2, scoreboard = true> : !sched.fragment<16x16xf16, lhs>
          %mma0 = sched.mma "mma0"(%acc_2, %a0, %b0_2) {atom = "wmma", sched.stage = 2, sched.start = 1158} <tag = 4, resource = mma_unit, latency = 32, role = compute, vgpr_def = 8, occupancy = 32, issue = 32> : !sched.fragment<16x16xf32, acc>
          sched.barrier {sched.for = "store_b -> load_b0 (reads @b)"}
          %b0_3 = sched.load "load_b0"(%c0, %c0) reads @b[%ahead_1] {sched.stage = 1, sched.start = 672} <tag = 3, lgkm_cost = 2, resource = lds, latency = 68, role = fragment_load, channel = 1, vgpr_def = 8, occupancy = 8, issue = 2, scoreboard = true> : !sched.fragment<16x16xf16, rhs>
          %mma1 = sched.mma "mma1"(%mma0, %a1, %b1) {atom = "wmma", sched.stage = 2, sched.start = 1192} <tag = 4, resource = mma_unit, latency = 32, role = compute, vgpr_def = 8, occupancy = 32, issue = 32> : !sched.fragment<16x16xf32, acc>
          %ahead_2 = sched.advance %at_3 by %c2
          sched.store "store_a"(%read_a_2) writes @a[%ahead_2] {sched.stage = 0, sched.start = 516} <tag = 2, lgkm_cost = 2, resource = lds, latency = 68, role = shared_store, channel = 0, occupancy = 8, issue = 2>
          scf.yield %read_b_4, %ahead_1, %mma1, %b0_3 : !sched.fragment<16x32xf16, copy>, !sched.cursor, !sched.fragment<16x16xf32, acc>, !sched.fragment<16x16xf16, rhs>
        } {sched.derived_edges = [
          #sched.edge<"read_a" -> "store_a", flow, registers = 8>,
          #sched.edge<"store_a" -> "read_a", anti, distance = 1, latency = 0>,
          #sched.edge<"store_a" -> "load_a0", flow>,
          #sched.edge<"store_a" -> "load_a1", flow>,
          #sched.edge<"read_b" -> "store_b", flow, registers = 8>,
          #sched.edge<"store_b" -> "read_b", anti, distance = 1, latency = 0>,
          #sched.edge<"store_b" -> "load_b0", flow>,
          #sched.edge<"store_b" -> "load_b1", flow>,
          #sched.edge<"load_a0" -> "store_a", anti, distance = 2>,
          #sched.edge<"load_a0" -> "mma0", flow, registers = 8>,
          #sched.edge<"load_b0" -> "store_b", anti, distance = 2>,
          #sched.edge<"load_b0" -> "mma0", flow, registers = 8>,
          #sched.edge<"mma0" -> "load_a0", anti, distance = 1, latency = 0>,
          #sched.edge<"mma0" -> "load_b0", anti, distance = 1, latency = 0>,
          #sched.edge<"mma0" -> "mma1", flow, latency = 32, registers = 8>,
          #sched.edge<"load_a1" -> "store_a", anti, distance = 2>,
          #sched.edge<"load_a1" -> "mma1", flow, registers = 8>,
          #sched.edge<"load_b1" -> "store_b", anti, distance = 2>,
          #sched.edge<"load_b1" -> "mma1", flow, registers = 8>,
          #sched.edge<"mma1" -> "mma0", flow, distance = 1, latency = 32, registers = 8>,
          #sched.edge<"mma1" -> "load_a1", anti, distance = 1, latency = 0>,
          #sched.edge<"mma1" -> "load_b1", anti, distance = 1, latency = 0>
        ], sched.outcome = {strategy = "modulo", status = "feasible", ii = 518 : i64, res_mii = 80 : i64, rec_mii = 516 : i64, makespan = 1224 : i64, lower_bound = 716 : i64, stages = 3 : i64, registers = 56 : i64, load = {global_mem = 64 : i64, issue = 80 : i64, lds = 48 : i64, mma_unit = 64 : i64}}}
        %ahead_3 = sched.advance %at_2 by %c1
        sched.store "store_b"(%read_b_2) writes @b[%ahead_3] <tag = 2, lgkm_cost = 2, resource = lds, latency = 68, role = shared_store, channel = 1, occupancy = 8, issue = 2>
        %b1_1 = sched.load "load_b1"(%c0, %c16) reads @b[%at_2] <tag = 3, subtile = 1, lgkm_cost = 2, resource = lds, latency = 68, role = fragment_load, channel = 1, vgpr_def = 8, occupancy = 8, issue = 2, scoreboard = true> : !sched.fragment<16x16xf16, rhs>
        sched.wait lgkm 2 {sched.for = "store_b -> load_b0 (reads @b)"}
        sched.barrier {sched.for = "store_b -> load_b0 (reads @b)"}
        %a1_1 = sched.load "load_a1"(%c0, %c16) reads @a[%at_2] <tag = 3, subtile = 1, lgkm_cost = 2, resource = lds, latency = 68, role = fragment_load, channel = 0, vgpr_def = 8, occupancy = 8, issue = 2, scoreboard = true> : !sched.fragment<16x16xf16, lhs>
        %a0_1 = sched.load "load_a0"(%c0, %c0) reads @a[%at_2] <tag = 3, lgkm_cost = 2, resource = lds, latency = 68, role = fragment_load, channel = 0, vgpr_def = 8, occupancy = 8, issue = 2, scoreboard = true> : !sched.fragment<16x16xf16, lhs>
        %mma0_1 = sched.mma "mma0"(%acc_1, %a0_1, %b0_1) {atom = "wmma"} <tag = 4, resource = mma_unit, latency = 32, role = compute, vgpr_def = 8, occupancy = 32, issue = 32> : !sched.fragment<16x16xf32, acc>
        %b0_4 = sched.load "load_b0"(%c0, %c0) reads @b[%ahead_3] <tag = 3, lgkm_cost = 2, resource = lds, latency = 68, role = fragment_load, channel = 1, vgpr_def = 8, occupancy = 8, issue = 2, scoreboard = true> : !sched.fragment<16x16xf16, rhs>
        %mma1_1 = sched.mma "mma1"(%mma0_1, %a1_1, %b1_1) {atom = "wmma"} <tag = 4, resource = mma_unit, latency = 32, role = compute, vgpr_def = 8, occupancy = 32, issue = 32> : !sched.fragment<16x16xf32, acc>
        %b1_2 = sched.load "load_b1"(%c0, %c16) reads @b[%ahead_3] <tag = 3, subtile = 1, lgkm_cost = 2, resource = lds, latency = 68, role = fragment_load, channel = 1, vgpr_def = 8, occupancy = 8, issue = 2, scoreboard = true> : !sched.fragment<16x16xf16, rhs>
        %a1_2 = sched.load "load_a1"(%c0, %c16) reads @a[%ahead_3] <tag = 3, subtile = 1, lgkm_cost = 2, resource = lds, latency = 68, role = fragment_load, channel = 0, vgpr_def = 8, occupancy = 8, issue = 2, scoreboard = true> : !sched.fragment<16x16xf16, lhs>
        %a0_2 = sched.load "load_a0"(%c0, %c0) reads @a[%ahead_3] <tag = 3, lgkm_cost = 2, resource = lds, latency = 68, role = fragment_load, channel = 0, vgpr_def = 8, occupancy = 8, issue = 2, scoreboard = true> : !sched.fragment<16x16xf16, lhs>
        %mma0_2 = sched.mma "mma0"(%mma1_1, %a0_2, %b0_4) {atom = "wmma"} <tag = 4, resource = mma_unit, latency = 32, role = compute, vgpr_def = 8, occupancy = 32, issue = 32> : !sched.fragment<16x16xf32, acc>
        %mma1_2 = sched.mma "mma1"(%mma0_2, %a1_2, %b1_2) {atom = "wmma"} <tag = 4, resource = mma_unit, latency = 32, role = compute, vgpr_def = 8, occupancy = 32, issue = 32> : !sched.fragment<16x16xf32, acc>
        %ahead_4 = sched.advance %at_2 by %c2
        scf.yield %ahead_4, %mma1_2 : !sched.cursor, !sched.fragment<16x16xf32, acc>
      } else {
        %at_4, %acc_3 = scf.for %k_2 = %c0 to %tiles_k step %c1 iter_args(%at_5 = %at, %acc_4 = %zero) -> (!sched.cursor, !sched.fragment<16x16xf32, acc>) {
          %26 = arith.muli %k_2, %c32 : index
          %read_a_3 = sched.read "read_a"(%a[%row, %26]) {in_bounds = [false, true]} <tag = 1, vm_cost = 2, resource = global_mem, latency = 516, role = global_load, channel = 0, vgpr_def = 8, occupancy = 32, issue = 2, scoreboard = true> : !sched.fragment<16x32xf16, copy>
          sched.store "store_a"(%read_a_3) writes @a[%at_5] <tag = 2, lgkm_cost = 2, resource = lds, latency = 68, role = shared_store, channel = 0, occupancy = 8, issue = 2>
          %read_b_5 = sched.read "read_b"(%b[%col, %26]) {in_bounds = [false, true]} <tag = 1, vm_cost = 2, resource = global_mem, latency = 516, role = global_load, channel = 1, vgpr_def = 8, occupancy = 32, issue = 2, scoreboard = true> : !sched.fragment<16x32xf16, copy>
          sched.store "store_b"(%read_b_5) writes @b[%at_5] <tag = 2, lgkm_cost = 2, resource = lds, latency = 68, role = shared_store, channel = 1, occupancy = 8, issue = 2>
          sched.wait lgkm 0 {sched.for = "store_b -> load_b0 (reads @b)"}
          sched.barrier {sched.for = "store_b -> load_b0 (reads @b)"}
          %a0_3 = sched.load "load_a0"(%c0, %c0) reads @a[%at_5] <tag = 3, lgkm_cost = 2, resource = lds, latency = 68, role = fragment_load, channel = 0, vgpr_def = 8, occupancy = 8, issue = 2, scoreboard = true> : !sched.fragment<16x16xf16, lhs>
          %b0_5 = sched.load "load_b0"(%c0, %c0) reads @b[%at_5] <tag = 3, lgkm_cost = 2, resource = lds, latency = 68, role = fragment_load, channel = 1, vgpr_def = 8, occupancy = 8, issue = 2, scoreboard = true> : !sched.fragment<16x16xf16, rhs>
          %mma0_3 = sched.mma "mma0"(%acc_4, %a0_3, %b0_5) {atom = "wmma"} <tag = 4, resource = mma_unit, latency = 32, role = compute, vgpr_def = 8, occupancy = 32, issue = 32> : !sched.fragment<16x16xf32, acc>
          %a1_3 = sched.load "load_a1"(%c0, %c16) reads @a[%at_5] <tag = 3, subtile = 1, lgkm_cost = 2, resource = lds, latency = 68, role = fragment_load, channel = 0, vgpr_def = 8, occupancy = 8, issue = 2, scoreboard = true> : !sched.fragment<16x16xf16, lhs>
          %b1_3 = sched.load "load_b1"(%c0, %c16) reads @b[%at_5] <tag = 3, subtile = 1, lgkm_cost = 2, resource = lds, latency = 68, role = fragment_load, channel = 1, vgpr_def = 8, occupancy = 8, issue = 2, scoreboard = true> : !sched.fragment<16x16xf16, rhs>
          %mma1_3 = sched.mma "mma1"(%mma0_3, %a1_3, %b1_3) {atom = "wmma"} <tag = 4, resource = mma_unit, latency = 32, role = compute, vgpr_def = 8, occupancy = 32, issue = 32> : !sched.fragment<16x16xf32, acc>
          %next = sched.advance %at_5 by %c1
          scf.yield %next, %mma1_3 : !sched.cursor, !sched.fragment<16x16xf32, acc>
        } {sched.as_written}
        scf.yield %at_4, %acc_3 : !sched.cursor, !sched.fragment<16x16xf32, acc>
      }
      sched.write "write0"(%acc, %c[%row, %col]) <tag = 6, resource = global_mem, latency = 516, occupancy = 32, issue = 2>
    }
  }
}
