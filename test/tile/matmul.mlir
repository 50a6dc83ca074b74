// RUN: low-opt %s --split-input-file --verify-diagnostics | low-opt --split-input-file --print-op-generic | low-opt --split-input-file | filecheck %s

// The op reads back from both of its forms.
func.func @f(%a: memref<2x8x4xf16>, %b: memref<4x8xf16>, %c: memref<2x8x8xf16>, %bias: memref<1x8xf32>) {
  tile.matmul %a, %b, %c, %bias {axes = ["bmk", "kn", "bmn", "1n"], target = "sm_80", structure = "multistage", tile = [32, 32, 32], warps = [1, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [8, 16, 16, 16]} {
  ^bb0(%sum: f32, %x: f32):
    %y = arith.addf %sum, %x : f32
    tile.yield %y : f32
  }
  return
}
// CHECK:      tile.matmul %a, %b, %c, %bias {axes = ["bmk", "kn", "bmn", "1n"], target = "sm_80", structure = "multistage", tile = [32, 32, 32], warps = [1, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [8, 16, 16, 16]} {
// CHECK-NEXT: ^bb0(%sum: f32, %x: f32):
// CHECK-NEXT:   %y = arith.addf %sum, %x : f32
// CHECK-NEXT:   tile.yield %y : f32

// -----

func.func @f(%a: memref<8x4xf16>, %b: memref<4x8xf16>, %c: memref<8x8xf16>) {
  // expected-error @+1 {{takes lhs, rhs and out, with axes and align for each}}
  tile.matmul %a, %b, %c {axes = ["mk", "kn", "mn"], target = "sm_80", structure = "multistage", tile = [32, 32, 32], warps = [1, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16]}
  return
}

// -----

func.func @f(%a: memref<8x4xf16>, %b: memref<4x8xf16>, %c: memref<8x8xf16>) {
  // expected-error @+1 {{axes "mn" must name each axis of memref<8x4xf16> once}}
  tile.matmul %a, %b, %c {axes = ["mn", "kn", "mn"], target = "sm_80", structure = "multistage", tile = [32, 32, 32], warps = [1, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16]}
  return
}

// -----

func.func @f(%a: memref<8x4xf16>, %b: memref<4x8xf16>, %c: memref<8x8xf16>) {
  // expected-error @+1 {{K is both 4 and 8}}
  tile.matmul %a, %b, %c {axes = ["mk", "nk", "mn"], target = "sm_80", structure = "multistage", tile = [32, 32, 32], warps = [1, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16]}
  return
}

// -----

func.func @f(%a: memref<8x4xf16>, %b: memref<4x8xf16>, %c: memref<8x8xf16>) {
  // expected-error @+1 {{axes "1n" must name each axis of memref<4x8xf16> once}}
  tile.matmul %a, %b, %c, %b {axes = ["mk", "kn", "mn", "1n"], target = "sm_80", structure = "multistage", tile = [32, 32, 32], warps = [1, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16, 16]}
  return
}

// -----

func.func @f(%a: memref<8x4xf16>, %b: memref<4x8xf16>, %c: memref<8x8xf16>) {
  // expected-error @+1 {{the output may be read only by the epilogue, in its own axes}}
  tile.matmul %a, %b, %c, %c {axes = ["mk", "kn", "mn", "nm"], target = "sm_80", structure = "multistage", tile = [32, 32, 32], warps = [1, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16, 16]}
  return
}

// -----

func.func @f(%a: memref<8x4xf16>, %b: memref<4x8xf16>, %c: memref<8x8xf16>) {
  // expected-error @+1 {{the epilogue must take 2 elements and yield one}}
  tile.matmul %a, %b, %c, %c {axes = ["mk", "kn", "mn", "mn"], target = "sm_80", structure = "multistage", tile = [32, 32, 32], warps = [1, 1], stages = 2, strategy = "modulo", schedule = "grouped", align = [16, 16, 16, 16]}
  return
}
