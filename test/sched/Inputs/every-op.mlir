// Each op with all of its optional parts, and with none. It parses and verifies, but is no kernel.
sched.kernel @"my kernel.v2"(%x: memref<?x64xf16>, %y: memref<2x64x64xf32>, %z: memref<4x32x2x8xf16>, %ids: memref<8xi32>) attributes {target = "sm_90a", grid = [2, 1], axes = ["mk", "bmn", "wlrs", "e"], align = [16, 4, 2, 4], grid_axes = ["m", ""], grid_per = [64, 1], cluster = [2, 1], source = "f", partials = 2, partial_tile = [64, 64], counters = 0, workspace_axes = "m", workspace_per = [64], resident = 2} {
  sched.cost <tag = 0>
  sched.cost <tag = 127, stage = 1, subtile = 2, k_offset = k_prev, vm_cost = 3, lgkm_cost = 4, wait_value = 5, resource = valu, latency = 6, role = valu_compute, channel = 0, vgpr_def = 7, vgpr_kill = 8, occupancy = 9, issue = 10, engine = bulk_store, scoreboard = true>
  sched.buffer @"a b" {slots = 2, scope = "team", column_major = true, channel = 0} : 64x64xf16
  sched.buffer @b
  sched.ring @"r 1" {buffers = ["a b"], reach = "cluster", exclusive = true}
  sched.ring @s {slots = 1}
  %m = sched.size %x[0] : memref<?x64xf16>
  %i = sched.block_id 1
  sched.trim @"a b" to %m {bytes = 32768, slots = 3}
  sched.role @empty {
  }
  sched.role @full attributes {warps = [2, 2], teams = 2, first_warp = 0, registers = 0, staggered = true, first_block = false} {
    %team = sched.team_id
    %at = sched.cursor
    %next = sched.advance %at by %m
    sched.op <tag = 0>
    "test.op"() {sched.access = [#sched.access<read @b>], edges = [#sched.edge<"a" -> "b", anti>]} : () -> ()
    "test.op"(%at) {sched.access = [#sched.access<write @"a b", cursor = 0, offset = -1, part = 0>], edge = #sched.edge<"a\22" -> "b", output, distance = 1, latency = 0, registers = 2>, tile = #sched.tile<1x4xi32>} : (!sched.cursor) -> ()
    %one, %two = sched.op "all parts"(%m, %x[%i, %i]) reads @b[%at - 1] part 0, @b[1] writes @b[%next + 2], @b[%at] <tag = 1> : i32, f32
    sched.op(%at, %m) reads @b[%at] <tag = 1>
    sched.op(%next) reads @b[%at] <tag = 1>
    sched.op(%at, %next) reads @b[%next], @b[%at] <tag = 1>
    sched.op {sched.access = [#sched.access<write @b>, #sched.access<read @b>]} <tag = 1>
    sched.op(%at, %at) {sched.access = [#sched.access<read @b, cursor = 1>]} <tag = 1>
    sched.op {sched.access = []} <tag = 1>
    sched.copy(%x[%i, %i]) writes @b[0]
    sched.copy "copy"(%x[%i, %i]) writes @b[%at] {atom = "tma", axes = [1, 0], in_bounds = [false, false], multicast = "x"} <tag = 0>
    sched.copy_out(%y[%i, %i, %i]) reads @b[0]
    sched.copy_lines(%i, %x[%i, %i]) writes @b[0]
    sched.copy_out_lines(%i, %y[%i, %i, %i]) reads @b[0]
    %unit = arith.constant 8 : index
    %columns = sched.zero_columns(%i, %unit, %unit) : !sched.fragment<64x64xf32, acc>
    %read = sched.read(%x[%i, %i]) : !sched.fragment<64x64xf16, copy>
    sched.store(%read) writes @b[0]
    %lhs = sched.load(%i, %i) reads @b[0] : !sched.fragment<64x16xf16, lhs>
    %rhs = sched.load(%i, %i) reads @b[0] : !sched.fragment<64x16xf16, rhs>
    %zero = sched.zero : !sched.fragment<64x64xf32, acc>
    %sum = sched.mma(%zero, %lhs, %rhs) : !sched.fragment<64x64xf32, acc>
    %more = sched.mma(%sum, %i, %i) reads @b[0], @b[1] : !sched.fragment<64x64xf32, acc>
    sched.mma_into(%i) reads @b[0], @b[1] writes @b[2]
    sched.store_back(%more, %i, %i) reads @b[0]
    %part = sched.slice(%more, %i, %i) : !sched.fragment<32x64xf32, acc>
    %mapped = sched.map(%part) : !sched.fragment<32x64xf32, acc> {
    ^bb0(%element: f32):
      sched.yield %element : f32
    }
    %true = arith.constant true
    %rows = sched.map(%m) : !sched.fragment<64x1xi32, row> {
    ^bb0(%scalar: i32):
      %position = sched.position 0 : i32
      sched.yield %position : i32
    }
    %same = sched.map_if(%true, %part) : !sched.fragment<32x64xf32, acc> {
    ^bb0(%kept: f32):
      sched.yield %kept : f32
    }
    %gathered = sched.read_part(%rows, %m, %x[%i, %i]) {vector = 8} : !sched.fragment<64x64xf32, acc>
    sched.write_part(%gathered, %m, %m, %y[%i, %i, %i]) {atomic = true}
    sched.copy_part(%rows, %m, %x[%i, %i]) writes @b[%at]
    %id = sched.lookup %ids[%i] : memref<8xi32>
    %log, %chosen = "test.op"() : () -> (memref<4x64xi32>, i1)
    sched.stamp 3 to %log[%i] if %chosen : memref<4x64xi32>
    %single = sched.zero : !sched.fragment<1x1xi32, coalesced>
    %number = sched.extract(%single) : index
    %top = sched.reduce(%sum) {kind = "max"} : !sched.fragment<64x1xf32, row>
    %wide = sched.broadcast(%top) : !sched.fragment<64x64xf32, acc>
    %turned = sched.transpose(%wide) : !sched.fragment<64x64xf32, coalesced>
    %seen = sched.mask(%wide, %m) {causal = true} : !sched.fragment<64x64xf32, acc>
    %narrow = sched.convert(%seen) : !sched.fragment<64x64xf16, lhs>
    %direct = sched.read_operand(%m, %x[%i, %i]) : !sched.fragment<64x64xf16, lhs>
    sched.write_registers(%direct, %z[%i, %i, %i, %i])
    sched.write(%mapped, %y[%i, %i, %i])
    sched.share(%sum, %i, %i, %i)
    %other = sched.gather(%i, %i, %i) : !sched.fragment<64x64xf32, acc>
    sched.signal(%i)
    %before = sched.signal(%i) : index
    sched.await_signals(%i, %m)
    %in_time = sched.poll_signals(%i, %m) : index
    %all_in_time = sched.poll_team_signals(%i, %m) : index
    sched.claim(%m, %m) writes @b[%at]
    %cx, %cy, %got = sched.claimed reads @b[%at] : index, index, index
    sched.acquire @"r 1"[%at]
    sched.commit @s[%at + 1]
    sched.await @s[%at - 1]
    sched.release @s[%at]
    sched.drain @s[%next]
    sched.wait lgkm 3
    sched.barrier
    sched.barrier {group = 0}
    sched.proxy_fence
    sched.schedule_barrier
    sched.set_prio 0
    sched.group_barrier global_read 2
  }
}
sched.machine
func.func @own() {
  sched.machine {units = {dma = 2, MXU = 1}, queues = ["dma_in"], memories = {sram = 1024}, waves = 2, fences = ["proxy"]}
  sched.cost <tag = 0, resource = MXU, queue = dma_in>
  sched.buffer @t {memory = "sram"}
  sched.wait dma_in 1
  func.return
}
