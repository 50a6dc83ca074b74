// RUN: low-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: !sched.fragment<4x24xf32, layout<register = {{\[}}[0, 1], 3 * [0, 8]], lane = {{\[}}[0, 2], [0, 4], [1, 0], [2, 0], [0, 0]]>>
func.func private @stated(!sched.fragment<4x24xf32, layout<lane = [[0, 2], [0, 4], [1, 0], [2, 0], [0, 0]], register = [[0, 1], 3 * [0, 8]]>>)

// -----

// expected-error @below {{nothing in the layout lane = [[0, 1], [0, 4]] holds the element [0, 2]}}
func.func private @hole(!sched.fragment<1x8xf32, layout<lane = [[0, 1], [0, 4]]>>)

// -----

// expected-error @below {{but one steps by [1, 1]}}
func.func private @swizzled(!sched.fragment<2x2xf32, layout<lane = [[0, 1], [1, 1]]>>)

// -----

// expected-error @below {{two bits of a fragment's layout step by [0, 1]}}
func.func private @twice(!sched.fragment<1x2xf32, layout<lane = [[0, 1], [0, 1]]>>)

// -----

// expected-error @below {{the layout of an `lhs` is that of one warp}}
func.func private @warps(!sched.fragment<2x2xf16, lhs, layout<lane = [[0, 1]], warp = [[1, 0]]>>)
