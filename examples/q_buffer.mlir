// Two warps load 53 valid rows of Q into their RDNA3 register buffers, and write the registers out.
//
//   low-opt examples/q_buffer.mlir -p 'low-compile{target=gfx1100}' -t amdgpu-asm
func.func @registers(%q: memref<53x64xbf16>, %all: memref<2x32x8x16xbf16>,
                     %step: memref<2x32x2x16xbf16>) {
  %valid_rows = arith.constant 53 : index
  %buffer = tile.q_buffer.load %q, %valid_rows : !tile.q_buffer<bf16, mma_shape = [16, 16, 16],
      k_group_size = 1, WM = 32, WN = 64, BN = 64, BK = 32, depth = 64>
  %whole = tile.q_buffer.get_reg_tile %buffer : !tile.registers<8x16xbf16>
  %third = tile.q_buffer.get_mma_tile %buffer {tile_idx = 1, k_idx = 0} : !tile.registers<2x16xbf16>
  tile.store_registers %whole, %all
  tile.store_registers %third, %step
  return
}
