// RUN: low-opt %examples/matmul.mlir -o %t -p 'low-compile{target=sm_80 tile=64,64,32 warps=2,2 structure=multistage stages=4 split_k=1 until=sched}'

// The PTX has the schedule's waits, which leave copies in flight.
// RUN: low-opt %t -p low-compile -t ptx | filecheck %s --check-prefix PLAIN
// PLAIN: cp.async.wait_group {{[1-9]}}

// A stricter wait is safe, and the PTX follows it.
// RUN: python %S/Inputs/edit.py 'sched.wait vm [0-9]+' 'sched.wait vm 0' < %t | low-opt -p low-compile -t ptx | filecheck %s --check-prefix STRICT
// STRICT-NOT: cp.async.wait_group {{[1-9]}}
// STRICT:     cp.async.wait_group 0
// STRICT-NOT: cp.async.wait_group {{[1-9]}}

// A weaker one is refused, and is not quietly repaired.
// RUN: python %S/Inputs/edit.py 'sched.wait vm [0-9]+' 'sched.wait vm 9' < %t | not low-opt -p low-compile -t ptx 2>&1 | filecheck %s --check-prefix UNSAFE
// UNSAFE: error: read before landing: load_{{..}} reads @{{.}} while copy_{{.}} may be unfinished; it needs sched.wait vm {{[0-9]}} before the barrier
// UNSAFE: note: copy_{{.}} is here
// UNSAFE: note: the barrier is here
