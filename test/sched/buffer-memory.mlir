// RUN: low-opt %s -p sched-verify --split-input-file --verify-diagnostics | filecheck %s
// A buffer's memory must be one that exists, and one in which its target keeps buffers.

sched.kernel @k() attributes {target = "sm_90a", grid = [1, 1], axes = [], align = []} {
  // CHECK: sched.buffer @a {memory = "shared"} : 16x16xf16
  sched.buffer @a {memory = "shared"} : 16x16xf16
  sched.role @r {}
}

// -----

sched.kernel @k() attributes {target = "sm_90a", grid = [1, 1], axes = [], align = []} {
  // CHECK: [[@LINE+1]]:3: error: unknown memory shard; did you mean shared
  sched.buffer @a {memory = "shard"} : 16x16xf16
  sched.role @r {}
}

// -----

sched.kernel @k() attributes {target = "sm_90a", grid = [1, 1], axes = [], align = []} {
  // CHECK: [[@LINE+1]]:3: error: sm_90a cannot keep @a in memory = "registers"; use shared
  sched.buffer @a {memory = "registers"} : 16x16xf16
  sched.role @r {}
}
