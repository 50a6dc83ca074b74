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
  sched.kernel @matmul_kernel(%a: memref<24x80xf32>, %b: memref<24x80xf32>, %c: memref<24x24xf32>) attributes {target = "sm_90a", grid = [1, 1], axes = ["mk", "nk", "mn"], align = [16, 16, 16], grid_axes = ["n", "m"], grid_per = [16, 64], source = "matmul", tile.plan = {target = "sm_90a", structure = "warp_specialized", tile = [64, 16, 8], warps = [4, 1], stages = 2, strategy = "modulo", schedule = "none", align = [16, 16, 16], cluster = [1, 1, 1], raster_dim = 1, swizzle = 8, split_k = 1, alternate = false, promote = false}, tile.why = {ranking = [["tile=64,16,8 warps=4,1 stages=2 schedule=none", 21780, "latency"]], candidates = 1, resident = 132}, sched.rings_derived, sched.waits_derived} {
    sched.buffer @a {slots = 2} : 64x8xf32
    sched.buffer @b {slots = 2} : 16x8xf32
    sched.buffer @results {slots = 1, scope = "team"} : 64x16xf32
    sched.ring @operands {buffers = ["a", "b"]}
    %m = sched.size %a[0] : memref<24x80xf32>
    %c63 = arith.constant 63 : index
    %0 = arith.addi %m, %c63 : index
    %c64 = arith.constant 64 : index
    %tiles_m = arith.divui %0, %c64 : index
    %n = sched.size %b[0] : memref<24x80xf32>
    %c15 = arith.constant 15 : index
    %1 = arith.addi %n, %c15 : index
    %c16 = arith.constant 16 : index
    %tiles_n = arith.divui %1, %c16 : index
    %k = sched.size %a[1] : memref<24x80xf32>
    %c7 = arith.constant 7 : index
    %2 = arith.addi %k, %c7 : index
    %c8 = arith.constant 8 : index
    %tiles_k = arith.divui %2, %c8 : index
    %x = sched.block_id 0
    %y = sched.block_id 1
    %3 = arith.muli %tiles_n, %y : index
    %4 = arith.addi %x, %3 : index
    %c1 = arith.constant 1 : index
    %5 = arith.maxsi %tiles_m, %c1 : index
    %6 = arith.maxsi %tiles_n, %c1 : index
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
    %row = arith.muli %19, %c64 : index
    %col = arith.muli %23, %c16 : index
    sched.role @loader {
      %at = sched.cursor
      %at_1 = scf.for %k_1 = %c0 to %tiles_k step %c1 iter_args(%at_2 = %at) -> (!sched.cursor) {
        %24 = arith.muli %k_1, %c8 : index
        sched.acquire @operands[%at_2]
        sched.copy "copy_a"(%a[%row, %24]) writes @a[%at_2] {atom = "tma", in_bounds = [false, true]} <tag = 0, resource = global_mem, latency = 900, role = global_load, channel = 0, occupancy = 64, issue = 1, engine = bulk_load>
        sched.copy "copy_b"(%b[%col, %24]) writes @b[%at_2] {atom = "tma", in_bounds = [false, true]} <tag = 0, resource = global_mem, latency = 900, role = global_load, channel = 1, occupancy = 64, issue = 1, engine = bulk_load>
        sched.commit @operands[%at_2]
        %next = sched.advance %at_2 by %c1
        scf.yield %next : !sched.cursor
      }
    }
    %c4 = arith.constant 4 : index
    sched.role @multiplier attributes {warps = [4, 1], first_warp = 4} {
      %at_3 = sched.cursor
      %zero = sched.zero : !sched.fragment<64x16xf32, acc>
      %25 = arith.cmpi sge, %tiles_k, %c1 : index
      %at_4, %acc = scf.if %25 -> (!sched.cursor, !sched.fragment<64x16xf32, acc>) {
        sched.await @operands[%at_3] {sched.name = "await"}
        %a0 = sched.load "load_a0"(%c0, %c0) reads @a[%at_3] {atom = "fma"} <tag = 3, resource = lds, latency = 58, role = fragment_load, channel = 0, vgpr_def = 8, occupancy = 32, issue = 2> : !sched.fragment<64x4xf32, lhs>
        %b0 = sched.load "load_b0"(%c0, %c0) reads @b[%at_3] {atom = "fma"} <tag = 3, resource = lds, latency = 90, role = fragment_load, channel = 1, vgpr_def = 16, occupancy = 64, issue = 4> : !sched.fragment<16x4xf32, rhs>
        %a1 = sched.load "load_a1"(%c0, %c4) reads @a[%at_3] {atom = "fma"} <tag = 3, subtile = 1, resource = lds, latency = 58, role = fragment_load, channel = 0, vgpr_def = 8, occupancy = 32, issue = 2> : !sched.fragment<64x4xf32, lhs>
        %b1 = sched.load "load_b1"(%c0, %c4) reads @b[%at_3] {atom = "fma"} <tag = 3, subtile = 1, resource = lds, latency = 90, role = fragment_load, channel = 1, vgpr_def = 16, occupancy = 64, issue = 4> : !sched.fragment<16x4xf32, rhs>
        %mma0 = sched.mma "mma0"(%zero, %a0, %b0) {atom = "fma"} <tag = 4, resource = valu, latency = 68, role = compute, vgpr_def = 8, vgpr_kill = 8, occupancy = 64, issue = 64> : !sched.fragment<64x16xf32, acc>
        %at_5, %mma0_1, %a1_1, %b1_1 = scf.for %k_2 = %c1 to %tiles_k step %c1 iter_args(%at_6 = %at_3, %mma0_2 = %mma0, %a1_2 = %a1, %b1_2 = %b1) -> (!sched.cursor, !sched.fragment<64x16xf32, acc>, !sched.fragment<64x4xf32, lhs>, !sched.fragment<16x4xf32, rhs>) {
          %ahead = sched.advance %at_6 by %c1
          sched.await @operands[%ahead] {sched.name = "await", sched.stage = 0, sched.start = 0}
          %a0_1 = sched.load "load_a0"(%c0, %c0) reads @a[%ahead] {atom = "fma", sched.stage = 0, sched.start = 0} <tag = 3, resource = lds, latency = 58, role = fragment_load, channel = 0, vgpr_def = 8, occupancy = 32, issue = 2> : !sched.fragment<64x4xf32, lhs>
          sched.release @operands[%at_6] {sched.name = "release", sched.stage = 1, sched.start = 222}
          %b0_1 = sched.load "load_b0"(%c0, %c0) reads @b[%ahead] {atom = "fma", sched.stage = 0, sched.start = 32} <tag = 3, resource = lds, latency = 90, role = fragment_load, channel = 1, vgpr_def = 16, occupancy = 64, issue = 4> : !sched.fragment<16x4xf32, rhs>
          %mma1 = sched.mma "mma1"(%mma0_2, %a1_2, %b1_2) {atom = "fma", sched.stage = 1, sched.start = 236} <tag = 4, resource = valu, latency = 68, role = compute, vgpr_def = 8, vgpr_kill = 8, occupancy = 64, issue = 64> : !sched.fragment<64x16xf32, acc>
          %a1_3 = sched.load "load_a1"(%c0, %c4) reads @a[%ahead] {atom = "fma", sched.stage = 0, sched.start = 100} <tag = 3, subtile = 1, resource = lds, latency = 58, role = fragment_load, channel = 0, vgpr_def = 8, occupancy = 32, issue = 2> : !sched.fragment<64x4xf32, lhs>
          %b1_3 = sched.load "load_b1"(%c0, %c4) reads @b[%ahead] {atom = "fma", sched.stage = 0, sched.start = 132} <tag = 3, subtile = 1, resource = lds, latency = 90, role = fragment_load, channel = 1, vgpr_def = 16, occupancy = 64, issue = 4> : !sched.fragment<16x4xf32, rhs>
          %mma0_3 = sched.mma "mma0"(%mma1, %a0_1, %b0_1) {atom = "fma", sched.stage = 0, sched.start = 136} <tag = 4, resource = valu, latency = 68, role = compute, vgpr_def = 8, vgpr_kill = 8, occupancy = 64, issue = 64> : !sched.fragment<64x16xf32, acc>
          scf.yield %ahead, %mma0_3, %a1_3, %b1_3 : !sched.cursor, !sched.fragment<64x16xf32, acc>, !sched.fragment<64x4xf32, lhs>, !sched.fragment<16x4xf32, rhs>
        } {sched.derived_edges = [
          #sched.edge<"await" -> "load_a0", flow>,
          #sched.edge<"await" -> "load_b0", flow>,
          #sched.edge<"await" -> "load_a1", flow>,
          #sched.edge<"await" -> "load_b1", flow>,
          #sched.edge<"load_a0" -> "mma0", flow, registers = 8>,
          #sched.edge<"load_a0" -> "release", anti>,
          #sched.edge<"load_b0" -> "mma0", flow, registers = 16>,
          #sched.edge<"load_b0" -> "release", anti>,
          #sched.edge<"mma0" -> "mma1", flow, registers = 8>,
          #sched.edge<"load_a1" -> "release", anti>,
          #sched.edge<"load_a1" -> "mma1", flow, registers = 8>,
          #sched.edge<"load_b1" -> "release", anti>,
          #sched.edge<"load_b1" -> "mma1", flow, registers = 16>,
          #sched.edge<"release" -> "await", output, distance = 2>,
          #sched.edge<"mma1" -> "mma0", flow, distance = 1, registers = 8>
        ], sched.outcome = {strategy = "modulo", status = "feasible", ii = 200 : i64, res_mii = 192 : i64, rec_mii = 136 : i64, makespan = 304 : i64, lower_bound = 226 : i64, stages = 2 : i64, registers = 56 : i64, load = {lds = 192 : i64, issue = 140 : i64, valu = 128 : i64}}}
        sched.release @operands[%at_5] {sched.name = "release"}
        %mma1_1 = sched.mma "mma1"(%mma0_1, %a1_1, %b1_1) {atom = "fma"} <tag = 4, resource = valu, latency = 68, role = compute, vgpr_def = 8, vgpr_kill = 8, occupancy = 64, issue = 64> : !sched.fragment<64x16xf32, acc>
        %ahead_1 = sched.advance %at_5 by %c1
        scf.yield %ahead_1, %mma1_1 : !sched.cursor, !sched.fragment<64x16xf32, acc>
      } else {
        scf.yield %at_3, %zero : !sched.cursor, !sched.fragment<64x16xf32, acc>
      }
      sched.store "stage0"(%acc) writes @results[0] <tag = 2, resource = lds, latency = 60, role = shared_store, occupancy = 32, issue = 4>
      sched.proxy_fence {sched.for = "stage0 -> copy_out0 (reads @results)"}
      sched.barrier {sched.for = "stage0 -> copy_out0 (reads @results)"}
      sched.copy_out "copy_out0"(%c[%row, %col]) reads @results[0] <tag = 7, resource = global_mem, latency = 900, occupancy = 64, issue = 2, engine = bulk_store>
      sched.wait store 0 {sched.for = "copy_out0 -> the end of the role (frees its source)"}
    }
  }
}
