// mlir-opt layers.mlir --mlir-print-op-generic
#map = affine_map<(d0, d1, d2) -> (d0, d2)>
#map1 = affine_map<(d0, d1, d2) -> (d1, d2)>
#map2 = affine_map<(d0, d1, d2) -> (d0, d1)>
#map3 = affine_map<(d0, d1, d2) -> (d2, d1)>
#map4 = affine_map<(d0, d1) -> (d0, d1)>
#map5 = affine_map<(d0, d1) -> (d1)>
#map6 = affine_map<(d0, d1) -> (d0)>
#map7 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d3)>
#map8 = affine_map<(d0, d1, d2, d3) -> (d0, d3, d2)>
#map9 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>
"builtin.module"() ({
  "func.func"() <{function_type = (memref<4x4xbf16, #gpu.address_space<global>>, memref<4x4xf32>, memref<4xf32>, memref<4x4xi8>, memref<4x4xi32>) -> (), sym_name = "buffers"}> ({
  ^bb0(%arg8: memref<4x4xbf16, #gpu.address_space<global>>, %arg9: memref<4x4xf32>, %arg10: memref<4xf32>, %arg11: memref<4x4xi8>, %arg12: memref<4x4xi32>):
    %8 = "arith.constant"() <{value = 0.000000e+00 : f32}> : () -> f32
    "linalg.fill"(%8, %arg9) <{operandSegmentSizes = array<i32: 1, 1>}> ({
    ^bb0(%arg33: f32, %arg34: f32):
      "linalg.yield"(%arg33) : (f32) -> ()
    }) : (f32, memref<4x4xf32>) -> ()
    "linalg.matmul"(%arg8, %arg8, %arg9) <{indexing_maps = [#map, #map1, #map2], operandSegmentSizes = array<i32: 2, 1>}> ({
    ^bb0(%arg30: bf16, %arg31: bf16, %arg32: f32):
      %22 = "arith.extf"(%arg30) : (bf16) -> f32
      %23 = "arith.extf"(%arg31) : (bf16) -> f32
      %24 = "arith.mulf"(%22, %23) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      %25 = "arith.addf"(%arg32, %24) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "linalg.yield"(%25) : (f32) -> ()
    }) : (memref<4x4xbf16, #gpu.address_space<global>>, memref<4x4xbf16, #gpu.address_space<global>>, memref<4x4xf32>) -> ()
    "linalg.matmul"(%arg11, %arg11, %arg12) <{cast = #linalg.type_fn<cast_unsigned>, indexing_maps = [#map, #map3, #map2], operandSegmentSizes = array<i32: 2, 1>}> ({
    ^bb0(%arg27: i8, %arg28: i8, %arg29: i32):
      %18 = "arith.extui"(%arg27) : (i8) -> i32
      %19 = "arith.extui"(%arg28) : (i8) -> i32
      %20 = "arith.muli"(%18, %19) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
      %21 = "arith.addi"(%arg29, %20) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
      "linalg.yield"(%21) : (i32) -> ()
    }) : (memref<4x4xi8>, memref<4x4xi8>, memref<4x4xi32>) -> ()
    "linalg.contract"(%arg11, %arg11, %arg9) <{indexing_maps = [#map1, #map2, #map], operandSegmentSizes = array<i32: 2, 1>}> ({
    ^bb0(%arg24: i8, %arg25: i8, %arg26: f32):
      %14 = "arith.sitofp"(%arg24) : (i8) -> f32
      %15 = "arith.sitofp"(%arg25) : (i8) -> f32
      %16 = "arith.mulf"(%14, %15) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      %17 = "arith.addf"(%arg26, %16) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "linalg.yield"(%17) : (f32) -> ()
    }) : (memref<4x4xi8>, memref<4x4xi8>, memref<4x4xf32>) -> ()
    "linalg.matvec"(%arg9, %arg10, %arg10) <{operandSegmentSizes = array<i32: 2, 1>}> ({
    ^bb0(%arg21: f32, %arg22: f32, %arg23: f32):
      %12 = "arith.mulf"(%arg21, %arg22) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      %13 = "arith.addf"(%arg23, %12) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "linalg.yield"(%13) : (f32) -> ()
    }) {linalg.memoized_indexing_maps = [#map4, #map5, #map6]} : (memref<4x4xf32>, memref<4xf32>, memref<4xf32>) -> ()
    "linalg.elementwise"(%arg9, %arg10, %arg9) <{indexing_maps = [#map4, #map5, #map4], kind = #linalg.elementwise_kind<add>, operandSegmentSizes = array<i32: 2, 1>}> ({
    ^bb0(%arg18: f32, %arg19: f32, %arg20: f32):
      %11 = "arith.addf"(%arg18, %arg19) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "linalg.yield"(%11) : (f32) -> ()
    }) : (memref<4x4xf32>, memref<4xf32>, memref<4x4xf32>) -> ()
    "linalg.max"(%arg9, %arg9, %arg9) <{operandSegmentSizes = array<i32: 2, 1>}> ({
    ^bb0(%arg15: f32, %arg16: f32, %arg17: f32):
      %10 = "arith.maximumf"(%arg15, %arg16) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "linalg.yield"(%10) : (f32) -> ()
    }) : (memref<4x4xf32>, memref<4x4xf32>, memref<4x4xf32>) -> ()
    "linalg.copy"(%arg9, %arg8) <{operandSegmentSizes = array<i32: 1, 1>}> ({
    ^bb0(%arg13: f32, %arg14: bf16):
      %9 = "arith.truncf"(%arg13) : (f32) -> bf16
      "linalg.yield"(%9) : (bf16) -> ()
    }) : (memref<4x4xf32>, memref<4x4xbf16, #gpu.address_space<global>>) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2x?x4xf16>, tensor<2x4x8xf16>, tensor<2x?x8xf32>) -> tensor<2x?x8xf32>, sym_name = "tensors"}> ({
  ^bb0(%arg0: tensor<2x?x4xf16>, %arg1: tensor<2x4x8xf16>, %arg2: tensor<2x?x8xf32>):
    %0 = "linalg.batch_matmul"(%arg0, %arg1, %arg2) <{indexing_maps = [#map7, #map8, #map9], operandSegmentSizes = array<i32: 2, 1>}> ({
    ^bb0(%arg5: f16, %arg6: f16, %arg7: f32):
      %4 = "arith.extf"(%arg5) : (f16) -> f32
      %5 = "arith.extf"(%arg6) : (f16) -> f32
      %6 = "arith.mulf"(%4, %5) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      %7 = "arith.addf"(%arg7, %6) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "linalg.yield"(%7) : (f32) -> ()
    }) : (tensor<2x?x4xf16>, tensor<2x4x8xf16>, tensor<2x?x8xf32>) -> tensor<2x?x8xf32>
    %1 = "linalg.reciprocal"(%0, %arg2) <{operandSegmentSizes = array<i32: 1, 1>}> ({
    ^bb0(%arg3: f32, %arg4: f32):
      %2 = "arith.constant"() <{value = 1.000000e+00 : f32}> : () -> f32
      %3 = "arith.divf"(%2, %arg3) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "linalg.yield"(%3) : (f32) -> ()
    }) : (tensor<2x?x8xf32>, tensor<2x?x8xf32>) -> tensor<2x?x8xf32>
    "func.return"(%1) : (tensor<2x?x8xf32>) -> ()
  }) : () -> ()
}) : () -> ()
