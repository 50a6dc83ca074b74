// RUN: low-opt %s -p sched-verify --split-input-file --verify-diagnostics | filecheck %s
// A buffer's memory must be one that exists, and one in which its target keeps buffers.

sched.kernel @k() attributes {target = "sm_90a", grid = [1, 1], axes = [], align = []} {
  // CHECK: sched.buffer @a {slots = 1, memory = "shared"} : 16x16xf16
  sched.buffer @a {slots = 1, memory = "shared"} : 16x16xf16
  sched.role @r {}
}

// -----

sched.kernel @k() attributes {target = "sm_90a", grid = [1, 1], axes = [], align = []} {
  // expected-error @below {{unknown memory shard; did you mean shared}}
  sched.buffer @a {slots = 1, memory = "shard"} : 16x16xf16
  sched.role @r {}
}

// -----

sched.kernel @k() attributes {target = "sm_90a", grid = [1, 1], axes = [], align = []} {
  // expected-error @below {{sm_90a cannot keep @a in memory = "registers"; use shared}}
  sched.buffer @a {slots = 1, memory = "registers"} : 16x16xf16
  sched.role @r {}
}
