// These schedules go wrong only after many trips. The error names the values that decide it.

// RUN: not low-opt %S/Inputs/late-deadlock.mlir -p sched-verify 2>&1 | filecheck %s --check-prefix=HANG
// HANG: error: deadlock: nothing can let await go on; {{.*}} (for some value of {{.*}}%most

// RUN: not low-opt %S/Inputs/late-race.mlir -p sched-verify 2>&1 | filecheck %s --check-prefix=RACE
// RACE: error: read before landing: {{.*}} (for some value of %q, %p
