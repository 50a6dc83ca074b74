// mlir-opt layers.mlir --linalg-generalize-named-ops
#map = affine_map<(d0, d1) -> ()>
#map1 = affine_map<(d0, d1) -> (d0, d1)>
#map2 = affine_map<(d0, d1, d2) -> (d0, d2)>
#map3 = affine_map<(d0, d1, d2) -> (d1, d2)>
#map4 = affine_map<(d0, d1, d2) -> (d0, d1)>
#map5 = affine_map<(d0, d1, d2) -> (d2, d1)>
#map6 = affine_map<(d0, d1) -> (d1)>
#map7 = affine_map<(d0, d1) -> (d0)>
#map8 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d3)>
#map9 = affine_map<(d0, d1, d2, d3) -> (d0, d3, d2)>
#map10 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>
#map11 = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
module {
  func.func @buffers(%arg0: memref<4x4xbf16, #gpu.address_space<global>>, %arg1: memref<4x4xf32>, %arg2: memref<4xf32>, %arg3: memref<4x4xi8>, %arg4: memref<4x4xi32>) {
    %cst = arith.constant 0.000000e+00 : f32
    linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel"]} ins(%cst : f32) outs(%arg1 : memref<4x4xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    }
    linalg.generic {indexing_maps = [#map2, #map3, #map4], iterator_types = ["parallel", "parallel", "reduction"]} ins(%arg0, %arg0 : memref<4x4xbf16, #gpu.address_space<global>>, memref<4x4xbf16, #gpu.address_space<global>>) outs(%arg1 : memref<4x4xf32>) {
    ^bb0(%in: bf16, %in_0: bf16, %out: f32):
      %0 = arith.extf %in : bf16 to f32
      %1 = arith.extf %in_0 : bf16 to f32
      %2 = arith.mulf %0, %1 : f32
      %3 = arith.addf %out, %2 : f32
      linalg.yield %3 : f32
    }
    linalg.generic {indexing_maps = [#map2, #map5, #map4], iterator_types = ["parallel", "parallel", "reduction"]} ins(%arg3, %arg3 : memref<4x4xi8>, memref<4x4xi8>) outs(%arg4 : memref<4x4xi32>) {
    ^bb0(%in: i8, %in_0: i8, %out: i32):
      %0 = arith.extui %in : i8 to i32
      %1 = arith.extui %in_0 : i8 to i32
      %2 = arith.muli %0, %1 : i32
      %3 = arith.addi %out, %2 : i32
      linalg.yield %3 : i32
    }
    linalg.generic {indexing_maps = [#map3, #map4, #map2], iterator_types = ["parallel", "reduction", "parallel"]} ins(%arg3, %arg3 : memref<4x4xi8>, memref<4x4xi8>) outs(%arg1 : memref<4x4xf32>) {
    ^bb0(%in: i8, %in_0: i8, %out: f32):
      %0 = arith.sitofp %in : i8 to f32
      %1 = arith.sitofp %in_0 : i8 to f32
      %2 = arith.mulf %0, %1 : f32
      %3 = arith.addf %out, %2 : f32
      linalg.yield %3 : f32
    }
    linalg.generic {indexing_maps = [#map1, #map6, #map7], iterator_types = ["parallel", "reduction"]} ins(%arg1, %arg2 : memref<4x4xf32>, memref<4xf32>) outs(%arg2 : memref<4xf32>) {
    ^bb0(%in: f32, %in_0: f32, %out: f32):
      %0 = arith.mulf %in, %in_0 : f32
      %1 = arith.addf %out, %0 : f32
      linalg.yield %1 : f32
    }
    linalg.generic {indexing_maps = [#map1, #map6, #map1], iterator_types = ["parallel", "parallel"]} ins(%arg1, %arg2 : memref<4x4xf32>, memref<4xf32>) outs(%arg1 : memref<4x4xf32>) {
    ^bb0(%in: f32, %in_0: f32, %out: f32):
      %0 = arith.addf %in, %in_0 : f32
      linalg.yield %0 : f32
    }
    linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%arg1, %arg1 : memref<4x4xf32>, memref<4x4xf32>) outs(%arg1 : memref<4x4xf32>) {
    ^bb0(%in: f32, %in_0: f32, %out: f32):
      %0 = arith.maximumf %in, %in_0 : f32
      linalg.yield %0 : f32
    }
    linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%arg1 : memref<4x4xf32>) outs(%arg0 : memref<4x4xbf16, #gpu.address_space<global>>) {
    ^bb0(%in: f32, %out: bf16):
      %0 = arith.truncf %in : f32 to bf16
      linalg.yield %0 : bf16
    }
    return
  }
  func.func @tensors(%arg0: tensor<2x?x4xf16>, %arg1: tensor<2x4x8xf16>, %arg2: tensor<2x?x8xf32>) -> tensor<2x?x8xf32> {
    %cst = arith.constant 1.000000e+00 : f32
    %0 = linalg.generic {indexing_maps = [#map8, #map9, #map10], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%arg0, %arg1 : tensor<2x?x4xf16>, tensor<2x4x8xf16>) outs(%arg2 : tensor<2x?x8xf32>) {
    ^bb0(%in: f16, %in_0: f16, %out: f32):
      %2 = arith.extf %in : f16 to f32
      %3 = arith.extf %in_0 : f16 to f32
      %4 = arith.mulf %2, %3 : f32
      %5 = arith.addf %out, %4 : f32
      linalg.yield %5 : f32
    } -> tensor<2x?x8xf32>
    %1 = linalg.generic {indexing_maps = [#map11, #map11], iterator_types = ["parallel", "parallel", "parallel"]} ins(%0 : tensor<2x?x8xf32>) outs(%arg2 : tensor<2x?x8xf32>) {
    ^bb0(%in: f32, %out: f32):
      %2 = arith.divf %cst, %in : f32
      linalg.yield %2 : f32
    } -> tensor<2x?x8xf32>
    return %1 : tensor<2x?x8xf32>
  }
}
