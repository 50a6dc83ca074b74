// DEFINE: %{edit} = python %S/../sched/Inputs/edit.py
// DEFINE: %{refused} = not low-opt -p low-compile 2>&1
// RUN: low-opt %s -p 'low-compile{target=sm_90a swap=true balance=true tile=64,64,64 cluster=1,1,1 split_k=1 stages=2 until=sched}' > %t
// RUN: filecheck %s --check-prefix=SCHED < %t
// RUN: low-opt %t -p low-compile -t ptx | filecheck %s
// RUN: %{edit} 'sched.trim .*' '' < %t | low-opt -p low-compile -t ptx | filecheck %s --check-prefix=WHOLE
// RUN: %{edit} 'trim @b' 'trim @results' < %t | %{refused} | filecheck %s --check-prefix=NO-RING
// RUN: %{edit} 'trim @b' 'trim @a' < %t | %{refused} | filecheck %s --check-prefix=LHS
// RUN: %{edit} 'to .widest' 'to %%x' < %t | %{refused} | filecheck %s --check-prefix=VARIES
// RUN: %{edit} ', slots = 3}' ', slots = 1}' < %t | %{refused} | filecheck %s --check-prefix=FEW
// RUN: %{edit} 'to (.widest) .bytes = \d+' 'to \1 {bytes = 1024' < %t | %{refused} | filecheck %s --check-prefix=SMALL
// RUN: %{edit} 'to (.widest) .bytes = \d+' 'to \1 {bytes = 230400' < %t | %{refused} | filecheck %s --check-prefix=LARGE
// RUN: %{edit} '(?s)(sched.role @loader \{)(\s*.at = sched.cursor)' '\2\n\1' < %t | %{refused} | filecheck %s --check-prefix=EARLY
// A ring gains slots where the spans of a launch are narrow.

func.func @f(%a: memref<?x256xf16>, %b: memref<64x256xf16>, %out: memref<?x64xf16>) {
  tile.matmul %a, %b, %out {axes = ["mk", "nk", "mn"]}
  return
}
// SCHED: sched.buffer @b {slots = 2}
// SCHED: sched.trim @b to %widest {bytes = 32768, slots = 3}

// Each slot that it may have has two barriers.
// CHECK-COUNT-6:  mbarrier.init
// CHECK-NOT:      mbarrier.init
// WHOLE-COUNT-4:  mbarrier.init
// WHOLE-NOT:      mbarrier.init

// NO-RING: error: sched.trim needs @results to be in a ring that has no other
// LHS:     error: @a is trimmed; only sched.copy_lines and the rhs of a sched.mma can take that
// VARIES:  error: the lines of sched.trim depend on sched.block_id
// FEW:     error: slots is 1, but @b has 2 untrimmed
// SMALL:   error: 2 whole slots need bytes = 32768 or more
// LARGE:   error: the buffers need {{[0-9]+}} bytes of shared memory
// EARLY:   error: sched.trim must stand before the kernel's own cursors
