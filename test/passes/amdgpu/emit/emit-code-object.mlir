// REQUIRES: llvm
// RUN: low-opt %s -t hsaco -o %t
// RUN: llvm-objdump-22 -d %t | filecheck %s
// The code object holds the kernel, and then padding for the prefetcher.
low.kernel.def allocation(fixed) target<amdgpu.cdna4.core> @k() asm {
  %one = v_accvgpr_write_b32_src0_inline 1 : reg<amdgpu.agpr at 200>
  return
}
// CHECK:      <k>:
// CHECK-NEXT:   v_accvgpr_write_b32 a200, 1
// CHECK-NEXT:   s_endpgm
// CHECK-NEXT:   s_nop 0
