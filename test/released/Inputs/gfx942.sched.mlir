builtin.module {
  func.func @matmul(%a: memref<40x160xbf16>, %b: memref<40x160xbf16>, %c: memref<40x40xbf16>) attributes {tile.reference} {
    %first = arith.constant 0.000000e+00 : bf16
    linalg.fill ins(%first : bf16) outs(%c : memref<40x40xbf16>)
    linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d2)>, affine_map<(d0, d1, d2) -> (d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1)>], iterator_types = ["parallel", "parallel", "reduction"]} ins(%a, %b : memref<40x160xbf16>, memref<40x160xbf16>) outs(%c : memref<40x40xbf16>) {
    ^bb0(%0: bf16, %1: bf16, %2: bf16):
      %3 = arith.mulf %0, %1 : bf16
      %4 = arith.addf %2, %3 : bf16
      linalg.yield %4 : bf16
    }
    func.return
  }
  sched.kernel @matmul_kernel(%a: memref<40x160xbf16>, %b: memref<40x160xbf16>, %c: memref<40x40xbf16>) attributes {target = "gfx942", grid = [1, 1], axes = ["mk", "nk", "mn"], align = [16, 16, 16], grid_axes = ["n", "m"], grid_per = [32, 32], source = "matmul", tile.plan = {target = "gfx942", structure = "multistage", tile = [32, 32, 32], warps = [2, 1], stages = 2, strategy = "modulo", schedule = "none", align = [16, 16, 16], cluster = [1, 1, 1], raster_dim = 1, swizzle = 8, split_k = 1, alternate = false, promote = false}, tile.why = {ranking = [["tile=32,32,32 warps=2,1 stages=2 schedule=none", 12005, "latency"]], candidates = 1, resident = 1216}, sched.waits_derived} {
    sched.buffer @a {slots = 2} : 32x32xbf16
    sched.buffer @b {slots = 2} : 32x32xbf16
    %m = sched.size %a[0] : memref<40x160xbf16>
    %c31 = arith.constant 31 : index
    %0 = arith.addi %m, %c31 : index
    %c32 = arith.constant 32 : index
    %tiles_m = arith.divui %0, %c32 : index
    %n = sched.size %b[0] : memref<40x160xbf16>
    %1 = arith.addi %n, %c31 : index
    %tiles_n = arith.divui %1, %c32 : index
    %k = sched.size %a[1] : memref<40x160xbf16>
    %2 = arith.addi %k, %c31 : index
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
    %row = arith.muli %19, %c32 : index
    %col = arith.muli %23, %c32 : index
    sched.role @all attributes {warps = [2, 1]} {
      %at = sched.cursor
      %zero = sched.zero : !sched.fragment<32x32xf32, acc>
      %c2 = arith.constant 2 : index
      %24 = arith.cmpi sge, %tiles_k, %c2 : index
      %ahead = sched.advance %at by %c1
      %at_1, %acc = scf.if %24 -> (!sched.cursor, !sched.fragment<32x32xf32, acc>) {
        sched.copy "copy_b"(%b[%col, %c0]) writes @b[%at] {atom = "to_lds", in_bounds = [false, true]} <tag = 0, vm_cost = 4, resource = global_mem, latency = 528, role = global_load, channel = 1, occupancy = 32, issue = 8>
        sched.copy "copy_a"(%a[%row, %c0]) writes @a[%at] {atom = "to_lds", in_bounds = [false, true]} <tag = 0, vm_cost = 4, resource = global_mem, latency = 528, role = global_load, channel = 0, occupancy = 32, issue = 8>
        sched.copy "copy_b"(%b[%col, %c32]) writes @b[%ahead] {atom = "to_lds", in_bounds = [false, true]} <tag = 0, vm_cost = 4, resource = global_mem, latency = 528, role = global_load, channel = 1, occupancy = 32, issue = 8>
        sched.copy "copy_a"(%a[%row, %c32]) writes @a[%ahead] {atom = "to_lds", in_bounds = [false, true]} <tag = 0, vm_cost = 4, resource = global_mem, latency = 528, role = global_load, channel = 0, occupancy = 32, issue = 8>
        sched.wait vm 8 {sched.for = "copy_a -> load_a (reads @a)"}
        sched.barrier {sched.for = "copy_b -> load_b (reads @b)"}
        %b_1 = sched.load "load_b"(%c0, %c0) reads @b[%at] <tag = 3, lgkm_cost = 2, resource = lds, latency = 88, role = fragment_load, channel = 1, vgpr_def = 8, occupancy = 32, issue = 2, scoreboard = true> : !sched.fragment<32x32xbf16, rhs>
        %a_1 = sched.load "load_a"(%c0, %c0) reads @a[%at] <tag = 3, lgkm_cost = 1, resource = lds, latency = 72, role = fragment_load, channel = 0, vgpr_def = 4, occupancy = 16, issue = 1, scoreboard = true> : !sched.fragment<32x32xbf16, lhs>
        %at_2, %acc_1, %a_2, %b_2 = scf.for %k_1 = %c2 to %tiles_k step %c1 iter_args(%at_3 = %at, %acc_2 = %zero, %a_3 = %a_1, %b_3 = %b_1) -> (!sched.cursor, !sched.fragment<32x32xf32, acc>, !sched.fragment<32x32xbf16, lhs>, !sched.fragment<32x32xbf16, rhs>) {
          %25 = arith.muli %k_1, %c32 : index
          %ahead_1 = sched.advance %at_3 by %c2
          sched.wait vm 0 {sched.for = "copy_a -> load_a (reads @a)"}
          sched.wait lgkm 0 {sched.for = "load_a -> copy_a (overwrites @a)"}
          sched.barrier {sched.for = "copy_b -> load_b (reads @b)"}
          sched.copy "copy_b"(%b[%col, %25]) writes @b[%ahead_1] {atom = "to_lds", in_bounds = [false, true], sched.stage = 0, sched.start = 0} <tag = 0, vm_cost = 4, resource = global_mem, latency = 528, role = global_load, channel = 1, occupancy = 32, issue = 8>
          sched.copy "copy_a"(%a[%row, %25]) writes @a[%ahead_1] {atom = "to_lds", in_bounds = [false, true], sched.stage = 0, sched.start = 32} <tag = 0, vm_cost = 4, resource = global_mem, latency = 528, role = global_load, channel = 0, occupancy = 32, issue = 8>
          %mma0 = sched.mma "mma0"(%acc_2, %a_3, %b_3) {atom = "mfma", sched.stage = 2, sched.start = 672} <tag = 4, resource = mma_unit, latency = 64, role = compute, vgpr_def = 8, occupancy = 64, issue = 64> : !sched.fragment<32x32xf32, acc>
          %ahead_2 = sched.advance %at_3 by %c1
          %b_4 = sched.load "load_b"(%c0, %c0) reads @b[%ahead_2] {sched.stage = 1, sched.start = 528} <tag = 3, lgkm_cost = 2, resource = lds, latency = 88, role = fragment_load, channel = 1, vgpr_def = 8, occupancy = 32, issue = 2, scoreboard = true> : !sched.fragment<32x32xbf16, rhs>
          %a_4 = sched.load "load_a"(%c0, %c0) reads @a[%ahead_2] {sched.stage = 1, sched.start = 560} <tag = 3, lgkm_cost = 1, resource = lds, latency = 72, role = fragment_load, channel = 0, vgpr_def = 4, occupancy = 16, issue = 1, scoreboard = true> : !sched.fragment<32x32xbf16, lhs>
          scf.yield %ahead_2, %mma0, %a_4, %b_4 : !sched.cursor, !sched.fragment<32x32xf32, acc>, !sched.fragment<32x32xbf16, lhs>, !sched.fragment<32x32xbf16, rhs>
        } {sched.derived_edges = [
          #sched.edge<"copy_a" -> "load_a", flow>,
          #sched.edge<"copy_b" -> "load_b", flow>,
          #sched.edge<"load_a" -> "copy_a", anti, distance = 2>,
          #sched.edge<"load_a" -> "mma0", flow, registers = 4>,
          #sched.edge<"load_b" -> "copy_b", anti, distance = 2>,
          #sched.edge<"load_b" -> "mma0", flow, registers = 8>,
          #sched.edge<"mma0" -> "load_a", anti, distance = 1, latency = 0>,
          #sched.edge<"mma0" -> "load_b", anti, distance = 1, latency = 0>,
          #sched.edge<"mma0" -> "mma0", flow, distance = 1, latency = 64, registers = 8>
        ], sched.outcome = {strategy = "modulo", status = "feasible", ii = 316 : i64, res_mii = 83 : i64, rec_mii = 308 : i64, makespan = 736 : i64, lower_bound = 680 : i64, stages = 3 : i64, registers = 20 : i64, load = {global_mem = 64 : i64, issue = 83 : i64, lds = 48 : i64, mma_unit = 64 : i64}}}
        %mma0_1 = sched.mma "mma0"(%acc_1, %a_2, %b_2) {atom = "mfma"} <tag = 4, resource = mma_unit, latency = 64, role = compute, vgpr_def = 8, occupancy = 64, issue = 64> : !sched.fragment<32x32xf32, acc>
        %ahead_3 = sched.advance %at_2 by %c1
        sched.wait vm 0 {sched.for = "copy_a -> load_a (reads @a)"}
        sched.barrier {sched.for = "copy_b -> load_b (reads @b)"}
        %b_5 = sched.load "load_b"(%c0, %c0) reads @b[%ahead_3] <tag = 3, lgkm_cost = 2, resource = lds, latency = 88, role = fragment_load, channel = 1, vgpr_def = 8, occupancy = 32, issue = 2, scoreboard = true> : !sched.fragment<32x32xbf16, rhs>
        %a_5 = sched.load "load_a"(%c0, %c0) reads @a[%ahead_3] <tag = 3, lgkm_cost = 1, resource = lds, latency = 72, role = fragment_load, channel = 0, vgpr_def = 4, occupancy = 16, issue = 1, scoreboard = true> : !sched.fragment<32x32xbf16, lhs>
        %mma0_2 = sched.mma "mma0"(%mma0_1, %a_5, %b_5) {atom = "mfma"} <tag = 4, resource = mma_unit, latency = 64, role = compute, vgpr_def = 8, occupancy = 64, issue = 64> : !sched.fragment<32x32xf32, acc>
        %ahead_4 = sched.advance %at_2 by %c2
        scf.yield %ahead_4, %mma0_2 : !sched.cursor, !sched.fragment<32x32xf32, acc>
      } else {
        %at_4, %acc_3 = scf.for %k_2 = %c0 to %tiles_k step %c1 iter_args(%at_5 = %at, %acc_4 = %zero) -> (!sched.cursor, !sched.fragment<32x32xf32, acc>) {
          %26 = arith.muli %k_2, %c32 : index
          sched.copy "copy_a"(%a[%row, %26]) writes @a[%at_5] {atom = "to_lds", in_bounds = [false, true]} <tag = 0, vm_cost = 4, resource = global_mem, latency = 528, role = global_load, channel = 0, occupancy = 32, issue = 8>
          sched.copy "copy_b"(%b[%col, %26]) writes @b[%at_5] {atom = "to_lds", in_bounds = [false, true]} <tag = 0, vm_cost = 4, resource = global_mem, latency = 528, role = global_load, channel = 1, occupancy = 32, issue = 8>
          sched.wait vm 0 {sched.for = "copy_b -> load_b (reads @b)"}
          sched.barrier {sched.for = "copy_a -> load_a (reads @a)"}
          %a_6 = sched.load "load_a"(%c0, %c0) reads @a[%at_5] <tag = 3, lgkm_cost = 1, resource = lds, latency = 72, role = fragment_load, channel = 0, vgpr_def = 4, occupancy = 16, issue = 1, scoreboard = true> : !sched.fragment<32x32xbf16, lhs>
          %b_6 = sched.load "load_b"(%c0, %c0) reads @b[%at_5] <tag = 3, lgkm_cost = 2, resource = lds, latency = 88, role = fragment_load, channel = 1, vgpr_def = 8, occupancy = 32, issue = 2, scoreboard = true> : !sched.fragment<32x32xbf16, rhs>
          %mma0_3 = sched.mma "mma0"(%acc_4, %a_6, %b_6) {atom = "mfma"} <tag = 4, resource = mma_unit, latency = 64, role = compute, vgpr_def = 8, occupancy = 64, issue = 64> : !sched.fragment<32x32xf32, acc>
          %next = sched.advance %at_5 by %c1
          scf.yield %next, %mma0_3 : !sched.cursor, !sched.fragment<32x32xf32, acc>
        } {sched.as_written}
        scf.yield %at_4, %acc_3 : !sched.cursor, !sched.fragment<32x32xf32, acc>
      }
      sched.write "write0"(%acc, %c[%row, %col]) <tag = 6, vm_cost = 2, resource = global_mem, latency = 524, occupancy = 32, issue = 38>
    }
  }
}
