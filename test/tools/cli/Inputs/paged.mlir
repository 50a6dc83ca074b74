// A tile program, and a schedule of it that was written by hand. The program sees its step.
func.func @paged(%x: memref<?x16xf32>, %pages: memref<?xi32>, %shift: index, %scale: f32, %out: memref<?x16xf32>)
    attributes {tile.reference, tile.axes = ["tn", "p", "", "", "mn"]} {
  %c0 = arith.constant 0 : index
  %c16 = arith.constant 16 : index
  %rows = tile.dim %out {axis = 0} : index
  tile.grid %m: !tile.span<m> to %rows {
    %number = tile.number %m : index
    %page = tile.load %pages[%number] : index
    %first = arith.muli %page, %c16 : index
    %from = tile.range %first : !tile.span<m>
    %shifted = tile.range %shift : !tile.span<16>
    %tile = tile.load %x[%from, %shifted] : !tile.tile<m x 16 x f32>
    %scaled = tile.map %tile, %scale : !tile.tile<m x 16 x f32> {
    ^bb0(%e: f32, %s: f32):
      %y = arith.mulf %e, %s : f32
      tile.yield %y : f32
    }
    %all = tile.range %c0 : !tile.span<16>
    tile.store %scaled, %out[%m, %all]
  }
  return
}

sched.kernel @paged_kernel(%x: memref<?x16xf32>, %pages: memref<?xi32>, %shift: index, %scale: f32, %out: memref<?x16xf32>)
    attributes {target = "sm_80", source = "paged", grid = [1, 1], grid_axes = ["m", ""], grid_per = [16, 1],
                axes = ["tn", "p", "", "", "mn"], align = [4, 4, 1, 1, 16], tile.plan = {tile = [16]}} {
  sched.role @all {
    %c0 = arith.constant 0 : index
    %c16 = arith.constant 16 : index
    %number = sched.block_id 0
    %page = sched.lookup %pages[%number] : memref<?xi32>
    %first = arith.muli %page, %c16 : index
    %tile = sched.read(%x[%first, %shift]) : !sched.fragment<16x16xf32, acc>
    %scaled = sched.map(%tile, %scale) : !sched.fragment<16x16xf32, acc> {
    ^bb0(%e: f32, %s: f32):
      %product = arith.mulf %e, %s : f32
      sched.yield %product : f32
    }
    %row = arith.muli %number, %c16 : index
    sched.write(%scaled, %out[%row, %c0])
  }
}
