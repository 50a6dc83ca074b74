// RUN: low-opt %s -p 'low-compile{target=sm_80}' --split-input-file --verify-diagnostics -t ptx | filecheck %s

// It moves nothing: each lane stores the element that it loaded.
sched.kernel @turn(%x: memref<4x8xf32>, %out: memref<8x4xf32>)
    attributes {target = "sm_80", grid = [1, 1], axes = ["mn", "nm"], align = [4, 4]} {
  sched.role @all {
    %zero = arith.constant 0 : index
    %tile = sched.read(%x[%zero, %zero]) : !sched.fragment<4x8xf32, layout<lane = [[0, 1], [0, 2], [0, 4], [1, 0], [2, 0]]>>
    %turned = sched.transpose(%tile) : !sched.fragment<8x4xf32, layout<lane = [[1, 0], [2, 0], [4, 0], [0, 1], [0, 2]]>>
    sched.write(%turned, %out[%zero, %zero])
  }
}
// CHECK:     ld.global{{[^ ]*}} [[ELEMENT:%[a-z0-9_]+]],
// CHECK-NOT: {{shfl|shared}}
// CHECK:     st.global{{.*}}, [[ELEMENT]];

// -----

// So its result must state the layout that its source has, transposed.
sched.kernel @moved(%x: memref<4x8xf32>, %out: memref<8x4xf32>)
    attributes {target = "sm_80", grid = [1, 1], axes = ["mn", "nm"], align = [4, 4]} {
  sched.role @all {
    %zero = arith.constant 0 : index
    %tile = sched.read(%x[%zero, %zero]) : !sched.fragment<4x8xf32, layout<lane = [[0, 1], [0, 2], [0, 4], [1, 0], [2, 0]]>>
    // expected-error @below {{its result needs the layout<lane = [[1, 0], [2, 0], [4, 0], [0, 1], [0, 2]]>}}
    %turned = sched.transpose(%tile) : !sched.fragment<8x4xf32, layout<lane = [[0, 1], [0, 2], [1, 0], [2, 0], [4, 0]]>>
    sched.write(%turned, %out[%zero, %zero])
  }
}

// -----

func.func @shape(%tile: !sched.fragment<64x32xf32, acc>) {
  // expected-error @below {{the transpose of 64x32xf32 is not 64x32xf32}}
  %turned = sched.transpose(%tile) : !sched.fragment<64x32xf32, coalesced>
  return
}
