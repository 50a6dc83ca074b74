// RUN: low-opt %s -p sched-stage-conversions,sched-stage-conversions | filecheck %s

sched.kernel @k(%x: memref<64x64xf32>) attributes {target = "sm_90a", grid = [1, 1], axes = ["mn"], align = [16]} {
  sched.role @all attributes {warps = [4, 1]} {
    %c0 = arith.constant 0 : index
    %acc = sched.read "read"(%x[%c0, %c0]) : !sched.fragment<64x64xf32, acc>
    %lhs = sched.convert "in_lanes"(%acc) : !sched.fragment<64x64xf16, lhs>
    %rhs = sched.convert "across"(%acc) : !sched.fragment<64x64xf16, rhs>
    %row = sched.reduce "rows"(%acc) {kind = "max"} : !sched.fragment<64x1xf32, row>
    %col = sched.reduce "columns"(%acc) {kind = "add", axis = 0} : !sched.fragment<1x64xf32, col>
  }
}
// CHECK:      sched.buffer @exchange0 {slots = 1, scope = "team"} : 64x64xf16
// CHECK-NEXT: sched.buffer @exchange1 {slots = 1, scope = "team"} : 4x64xf32
// CHECK-NEXT: sched.role

// Each warp holds its own rows of an `lhs`, but all of an `rhs`.
// CHECK:      sched.convert "in_lanes"(%acc)
// CHECK-NEXT: sched.store "across_store"(%acc) writes @exchange0[0]
// CHECK-NEXT: %rhs = sched.load "across"({{.*}}) reads @exchange0[0] {{.*}} : !sched.fragment<64x64xf16, rhs>

// A row lies in one warp. A column lies in four, each of which stores its own sums.
// CHECK-NEXT: sched.reduce "rows"(%acc)
// CHECK-NEXT: sched.reduce "columns_in_warps"(%acc) {{.*}} : !sched.fragment<4x64xf32, layout<{{.*}}, warp = {{\[}}[1, 0], [2, 0]]>>
// CHECK-NEXT: sched.store "columns_store"({{.*}}) writes @exchange1[0]
// CHECK-NEXT: sched.load "columns_load"({{.*}}) reads @exchange1[0] {{.*}}, warp = {{\[}}[0, 0], [0, 0]]>>
// CHECK-NEXT: %col = sched.reduce "columns"({{.*}}) {kind = "add", axis = 0} {{.*}} : !sched.fragment<1x64xf32, col>
