// mlir-opt layers.mlir --mlir-print-debuginfo
#loc2 = loc("layers.mlir":12:20)
#loc3 = loc("layers.mlir":12:31)
#loc4 = loc("layers.mlir":12:42)
#loc5 = loc("layers.mlir":12:61)
#loc6 = loc("layers.mlir":12:73)
#loc18 = loc("layers.mlir":24:20)
#loc19 = loc("layers.mlir":24:43)
#loc20 = loc("layers.mlir":24:66)
#map = affine_map<(d0, d1, d2) -> (d0, d2)>
#map1 = affine_map<(d0, d1, d2) -> (d1, d2)>
#map2 = affine_map<(d0, d1, d2) -> (d0, d1)>
#map3 = affine_map<(d0, d1) -> (d0, d1)>
#map4 = affine_map<(d0, d1) -> (d1)>
module {
  func.func @buffers(%arg0: memref<4x4xbf16, #gpu.address_space<global>> loc("layers.mlir":12:20), %arg1: memref<4x4xf32> loc("layers.mlir":12:31), %arg2: memref<4xf32> loc("layers.mlir":12:42), %arg3: memref<4x4xi8> loc("layers.mlir":12:61), %arg4: memref<4x4xi32> loc("layers.mlir":12:73)) {
    %cst = arith.constant 0.000000e+00 : f32 loc(#loc7)
    linalg.fill ins(%cst : f32) outs(%arg1 : memref<4x4xf32>) loc(#loc8)
    linalg.matmul indexing_maps = [#map, #map1, #map2] ins(%arg0, %arg0 : memref<4x4xbf16, #gpu.address_space<global>>, memref<4x4xbf16, #gpu.address_space<global>>) outs(%arg1 : memref<4x4xf32>) loc(#loc9)
    linalg.matmul {cast = #linalg.type_fn<cast_unsigned>} ins(%arg3, %arg3 : memref<4x4xi8>, memref<4x4xi8>) outs(%arg4 : memref<4x4xi32>) loc(#loc10)
    linalg.contract indexing_maps = [#map1, #map2, #map] ins(%arg3, %arg3 : memref<4x4xi8>, memref<4x4xi8>) outs(%arg1 : memref<4x4xf32>) loc(#loc11)
    linalg.matvec ins(%arg1, %arg2 : memref<4x4xf32>, memref<4xf32>) outs(%arg2 : memref<4xf32>) loc(#loc12)
    linalg.elementwise kind=#linalg.elementwise_kind<add> indexing_maps = [#map3, #map4, #map3] ins(%arg1, %arg2 : memref<4x4xf32>, memref<4xf32>) outs(%arg1 : memref<4x4xf32>) loc(#loc13)
    linalg.max ins(%arg1, %arg1 : memref<4x4xf32>, memref<4x4xf32>) outs(%arg1 : memref<4x4xf32>) loc(#loc14)
    linalg.copy ins(%arg1 : memref<4x4xf32>) outs(%arg0 : memref<4x4xbf16, #gpu.address_space<global>>) loc(#loc15)
    return loc(#loc16)
  } loc(#loc1)
  func.func @tensors(%arg0: tensor<2x?x4xf16> loc("layers.mlir":24:20), %arg1: tensor<2x4x8xf16> loc("layers.mlir":24:43), %arg2: tensor<2x?x8xf32> loc("layers.mlir":24:66)) -> tensor<2x?x8xf32> {
    %0 = linalg.batch_matmul ins(%arg0, %arg1 : tensor<2x?x4xf16>, tensor<2x4x8xf16>) outs(%arg2 : tensor<2x?x8xf32>) -> tensor<2x?x8xf32> loc(#loc21)
    %1 = linalg.reciprocal ins(%0 : tensor<2x?x8xf32>) outs(%arg2 : tensor<2x?x8xf32>) -> tensor<2x?x8xf32> loc(#loc22)
    return %1 : tensor<2x?x8xf32> loc(#loc23)
  } loc(#loc17)
} loc(#loc)
#loc = loc("layers.mlir":0:0)
#loc1 = loc("layers.mlir":12:1)
#loc7 = loc("layers.mlir":13:11)
#loc8 = loc("layers.mlir":14:3)
#loc9 = loc("layers.mlir":15:3)
#loc10 = loc("layers.mlir":16:3)
#loc11 = loc("layers.mlir":17:3)
#loc12 = loc("layers.mlir":18:3)
#loc13 = loc("layers.mlir":19:3)
#loc14 = loc("layers.mlir":20:3)
#loc15 = loc("layers.mlir":21:3)
#loc16 = loc("layers.mlir":22:3)
#loc17 = loc("layers.mlir":24:1)
#loc21 = loc("layers.mlir":25:8)
#loc22 = loc("layers.mlir":26:8)
#loc23 = loc("layers.mlir":27:3)
