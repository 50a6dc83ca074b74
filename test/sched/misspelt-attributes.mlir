// RUN: low-opt %s -p sched-derive-waits --split-input-file --verify-diagnostics | filecheck %s

// If this were ignored, the read would get no wait, and the checker would pass the race.
func.func @access() {
  sched.buffer @t {slots = 1}
  sched.op "fill" writes @t[0] <tag = 0, latency = 100, vm_cost = 1>
  // expected-error @+1 {{unknown attribute sched.acess; did you mean sched.access?}}
  "test.op"() {sched.desc = #sched.desc<tag = 1, latency = 1>, sched.acess = [#sched.access<read @t>]} : () -> ()
  return
}

// -----

// expected-error @+1 {{unknown attribute shed.access; did you mean sched.access?}}
"test.op"() {shed.access = [#sched.access<read @t>]} : () -> ()

// -----

func.func @no_namespace() {
  sched.buffer @t {slots = 1}
  // expected-error @+1 {{did you mean sched.access?}}
  "test.op"() {sched.desc = #sched.desc<tag = 1, latency = 1>, reads = [#sched.access<read @t>]} : () -> ()
  return
}

// -----

// expected-error @+1 {{unknown attribute sched.shared_byte; did you mean sched.shared_bytes?}}
func.func @outside_any_schedule() attributes {sched.shared_byte = 1024} {
  return
}

// -----

// expected-error @+1 {{unknown attribute tile.refrence; did you mean tile.reference?}}
func.func @tile() attributes {tile.refrence} {
  return
}

// -----

// expected-error @+1 {{unknown attribute sched.x}}
module attributes {sched.x} {}

// -----

func.func @loop(%n: index) {
  // expected-error @+1 {{scf.for has no attribute strategy; did you mean sched.strategy?}}
  scf.for %i = %n to %n step %n {
    sched.op "a" <tag = 0, latency = 1>
  } {strategy = "modulo"}
  return
}

// -----

sched.kernel @role() attributes {target = "sm_80", grid = [1, 1], axes = [], align = []} {
  // expected-error @+1 {{sched.role has no attribute team; did you mean teams?}}
  sched.role @r attributes {team = 2} {}
}

// -----

// expected-error @+1 {{sched.kernel has no attribute Cluster; did you mean cluster?}}
sched.kernel @kernel() attributes {target = "sm_90a", grid = [2, 1], axes = [], align = [], Cluster = [2, 1]} {
  sched.role @r {}
}

// -----

// expected-error @+1 {{sched.buffer has no attribute slot; did you mean slots?}}
sched.buffer @t {slot = 2}

// -----

// expected-error @+1 {{sched.ring has no attribute exlusive; did you mean exclusive?}}
sched.ring @r {slots = 2, exlusive = true}

// -----

// expected-error @+1 {{sched.barrier has no attribute gruop; did you mean group?}}
sched.barrier {gruop = 1}

// -----

// expected-error @+1 {{sched.op has no attribute stage; did you mean sched.stage?}}
sched.op "a" {stage = 1} <tag = 0>

// -----

func.func @mask(%n: index) {
  %acc = sched.zero : !sched.fragment<16x16xf32, acc>
  // expected-error @+1 {{sched.mask has no attribute casual; did you mean causal?}}
  %seen = sched.mask(%acc, %n) {casual = true} : !sched.fragment<16x16xf32, acc>
  return
}

// -----

!m = memref<32x32xf16>
func.func @plan(%a: !m, %c: !m) {
  // expected-error @+1 {{tile.matmul has no attribute splitk; did you mean split_k?}}
  tile.matmul %a, %a, %c {axes = ["mk", "nk", "mn"], target = "sm_80", structure = "multistage", tile = [32, 32, 32], warps = [1, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16], splitk = 2}
  return
}

// -----

!m = memref<32x32xf16>
// expected-error @+1 {{func.func has no attribute retuns; did you mean returns?}}
func.func @call(%a: !m, %c: !m) attributes {allocated = 1, retuns = [1]} {
  tile.matmul %a, %a, %c {axes = ["mk", "nk", "mn"], target = "sm_80", structure = "multistage", tile = [32, 32, 32], warps = [1, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16]}
  return
}

// -----

// Unrelated names are kept, and so is whatever another dialect's op calls its own.
sched.kernel @extras() attributes {target = "sm_80", grid = [1, 1], axes = [], align = [], note = 1} {
  sched.buffer @t {slots = 1, note = 2}
  sched.role @r attributes {note = 3, mine.team = 4} {
    sched.op "a" {note = 5} <tag = 0, latency = 1>
    sched.barrier {note = 6}
    "test.op"() {stage = 7, mesh.name = 8, file.source = 9} : () -> ()
  }
}
// CHECK:      sched.kernel @extras{{.*}} note = 1
// CHECK-NEXT: sched.buffer @t {slots = 1, note = 2}
// CHECK-NEXT: sched.role @r attributes {note = 3, mine.team = 4}
// CHECK-NEXT: sched.op "a" {note = 5}
// CHECK-NEXT: sched.barrier {note = 6}
// CHECK-NEXT: stage = 7 : i64, mesh.name = 8 : i64, file.source = 9 : i64
