#map = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map1 = affine_map<(d0, d1, d2) -> (d0, d1, 0)>
#map2 = affine_map<(d0, d1, d2) -> (d2)>
#map3 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
#map4 = affine_map<(d0, d1, d2, d3, d4) -> (d0, d1, d4)>
#map5 = affine_map<(d0, d1, d2, d3, d4) -> (d2, d3, d4)>
#map6 = affine_map<(d0, d1, d2, d3, d4) -> (d0, d1, d2, d3)>
#map7 = affine_map<(d0, d1, d2, d3) -> (d0, d2, d1, d3)>
#map8 = affine_map<(d0, d1, d2, d3, d4) -> (d0, d3, d1, d4)>
#map9 = affine_map<(d0, d1, d2, d3, d4) -> (d0, d1, d2, d3, d4)>
#map10 = affine_map<(d0, d1, d2, d3, d4) -> (d0, d1, d4, d3)>
#map11 = affine_map<(d0, d1, d2, d3, d4) -> (0, 0, d4, d3)>
#map12 = affine_map<(d0, d1, d2, d3, d4) -> (d0, d1, d2, d4)>
#map13 = affine_map<(d0, d1, d2, d3, d4) -> (0, 0, d2, d4)>
#map14 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, 0)>
#map15 = affine_map<(d0, d1, d2, d3, d4) -> (d0, d1, d2, 0)>
#map16 = affine_map<(d0, d1, d2, d3, d4) -> (d0, d1, d2)>
#map17 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d3)>
#map18 = affine_map<(d0, d1, d2, d3) -> (d2, d3)>
#map19 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>
module {
  func.func @main(%arg0: tensor<2x24x128xbf16>, %arg1: tensor<1x1x24x32xbf16>, %arg2: tensor<1x1x24x32xbf16>, %arg3: tensor<128xbf16>, %arg4: tensor<128x128xbf16>, %arg5: tensor<64x128xbf16>, %arg6: tensor<64x128xbf16>, %arg7: tensor<128x128xbf16>, %arg8: tensor<128xbf16>, %arg9: tensor<96x128xbf16>, %arg10: tensor<96x128xbf16>, %arg11: tensor<128x96xbf16>) -> tensor<2x24x128xbf16> {
    %cst = arith.constant 0xFF800000 : f32
    %cst_0 = arith.constant 0xFF80 : bf16
    %cst_1 = arith.constant 0.000000e+00 : bf16
    %cst_2 = arith.constant 0.000000e+00 : f32
    %cst_3 = arith.constant 1.000000e+00 : bf16
    %cst_4 = arith.constant 1.767580e-01 : bf16
    %cst_5 = arith.constant 9.99999974E-6 : f32
    %cst_6 = arith.constant 1.280000e+02 : f32
    %0 = tensor.empty() : tensor<2x24x128xf32>
    %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg0 : tensor<2x24x128xbf16>) outs(%0 : tensor<2x24x128xf32>) {
    ^bb0(%in: bf16, %out: f32):
      %51 = arith.extf %in : bf16 to f32
      linalg.yield %51 : f32
    } -> tensor<2x24x128xf32>
    %2 = tensor.empty() : tensor<2x24x1xf32>
    %3 = linalg.generic {indexing_maps = [#map], iterator_types = ["parallel", "parallel", "parallel"]} outs(%2 : tensor<2x24x1xf32>) {
    ^bb0(%out: f32):
      linalg.yield %cst_2 : f32
    } -> tensor<2x24x1xf32>
    %4 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "reduction"]} ins(%1 : tensor<2x24x128xf32>) outs(%3 : tensor<2x24x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %51 = arith.mulf %in, %in : f32
      %52 = arith.addf %51, %out : f32
      linalg.yield %52 : f32
    } -> tensor<2x24x1xf32>
    %5 = tensor.empty() : tensor<2x24x128xbf16>
    %6 = linalg.generic {indexing_maps = [#map, #map1, #map2, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%1, %4, %arg3 : tensor<2x24x128xf32>, tensor<2x24x1xf32>, tensor<128xbf16>) outs(%5 : tensor<2x24x128xbf16>) {
    ^bb0(%in: f32, %in_15: f32, %in_16: bf16, %out: bf16):
      %51 = arith.divf %in_15, %cst_6 : f32
      %52 = arith.addf %51, %cst_5 : f32
      %53 = math.rsqrt %52 : f32
      %54 = arith.mulf %in, %53 : f32
      %55 = arith.truncf %54 : f32 to bf16
      %56 = arith.mulf %55, %in_16 : bf16
      linalg.yield %56 : bf16
    } -> tensor<2x24x128xbf16>
    %7 = tensor.empty() : tensor<2x24x4x32xf32>
    %8 = linalg.generic {indexing_maps = [#map3], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} outs(%7 : tensor<2x24x4x32xf32>) {
    ^bb0(%out: f32):
      linalg.yield %cst_2 : f32
    } -> tensor<2x24x4x32xf32>
    %expanded = tensor.expand_shape %arg4 [[0, 1], [2]] output_shape [4, 32, 128] : tensor<128x128xbf16> into tensor<4x32x128xbf16>
    %9 = linalg.generic {indexing_maps = [#map4, #map5, #map6], iterator_types = ["parallel", "parallel", "parallel", "parallel", "reduction"]} ins(%6, %expanded : tensor<2x24x128xbf16>, tensor<4x32x128xbf16>) outs(%8 : tensor<2x24x4x32xf32>) {
    ^bb0(%in: bf16, %in_15: bf16, %out: f32):
      %51 = arith.extf %in : bf16 to f32
      %52 = arith.extf %in_15 : bf16 to f32
      %53 = arith.mulf %51, %52 : f32
      %54 = arith.addf %out, %53 : f32
      linalg.yield %54 : f32
    } -> tensor<2x24x4x32xf32>
    %10 = tensor.empty() : tensor<2x4x24x32xbf16>
    %11 = linalg.generic {indexing_maps = [#map7, #map3], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%9 : tensor<2x24x4x32xf32>) outs(%10 : tensor<2x4x24x32xbf16>) {
    ^bb0(%in: f32, %out: bf16):
      %51 = arith.truncf %in : f32 to bf16
      linalg.yield %51 : bf16
    } -> tensor<2x4x24x32xbf16>
    %12 = tensor.empty() : tensor<2x24x2x32xf32>
    %13 = linalg.generic {indexing_maps = [#map3], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} outs(%12 : tensor<2x24x2x32xf32>) {
    ^bb0(%out: f32):
      linalg.yield %cst_2 : f32
    } -> tensor<2x24x2x32xf32>
    %expanded_7 = tensor.expand_shape %arg5 [[0, 1], [2]] output_shape [2, 32, 128] : tensor<64x128xbf16> into tensor<2x32x128xbf16>
    %14 = linalg.generic {indexing_maps = [#map4, #map5, #map6], iterator_types = ["parallel", "parallel", "parallel", "parallel", "reduction"]} ins(%6, %expanded_7 : tensor<2x24x128xbf16>, tensor<2x32x128xbf16>) outs(%13 : tensor<2x24x2x32xf32>) {
    ^bb0(%in: bf16, %in_15: bf16, %out: f32):
      %51 = arith.extf %in : bf16 to f32
      %52 = arith.extf %in_15 : bf16 to f32
      %53 = arith.mulf %51, %52 : f32
      %54 = arith.addf %out, %53 : f32
      linalg.yield %54 : f32
    } -> tensor<2x24x2x32xf32>
    %15 = tensor.empty() : tensor<2x2x24x32xbf16>
    %16 = linalg.generic {indexing_maps = [#map7, #map3], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%14 : tensor<2x24x2x32xf32>) outs(%15 : tensor<2x2x24x32xbf16>) {
    ^bb0(%in: f32, %out: bf16):
      %51 = arith.truncf %in : f32 to bf16
      linalg.yield %51 : bf16
    } -> tensor<2x2x24x32xbf16>
    %expanded_8 = tensor.expand_shape %arg6 [[0, 1], [2]] output_shape [2, 32, 128] : tensor<64x128xbf16> into tensor<2x32x128xbf16>
    %17 = linalg.generic {indexing_maps = [#map4, #map5, #map6], iterator_types = ["parallel", "parallel", "parallel", "parallel", "reduction"]} ins(%6, %expanded_8 : tensor<2x24x128xbf16>, tensor<2x32x128xbf16>) outs(%13 : tensor<2x24x2x32xf32>) {
    ^bb0(%in: bf16, %in_15: bf16, %out: f32):
      %51 = arith.extf %in : bf16 to f32
      %52 = arith.extf %in_15 : bf16 to f32
      %53 = arith.mulf %51, %52 : f32
      %54 = arith.addf %out, %53 : f32
      linalg.yield %54 : f32
    } -> tensor<2x24x2x32xf32>
    %extracted_slice = tensor.extract_slice %16[0, 0, 0, 16] [2, 2, 24, 16] [1, 1, 1, 1] : tensor<2x2x24x32xbf16> to tensor<2x2x24x16xbf16>
    %18 = tensor.empty() : tensor<2x2x24x16xbf16>
    %19 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%extracted_slice : tensor<2x2x24x16xbf16>) outs(%18 : tensor<2x2x24x16xbf16>) {
    ^bb0(%in: bf16, %out: bf16):
      %51 = arith.negf %in : bf16
      linalg.yield %51 : bf16
    } -> tensor<2x2x24x16xbf16>
    %extracted_slice_9 = tensor.extract_slice %16[0, 0, 0, 0] [2, 2, 24, 16] [1, 1, 1, 1] : tensor<2x2x24x32xbf16> to tensor<2x2x24x16xbf16>
    %concat = tensor.concat dim(3) %19, %extracted_slice_9 : (tensor<2x2x24x16xbf16>, tensor<2x2x24x16xbf16>) -> tensor<2x2x24x32xbf16>
    %20 = tensor.empty() : tensor<2x2x2x24x32xbf16>
    %21 = linalg.generic {indexing_maps = [#map8, #map9], iterator_types = ["parallel", "parallel", "parallel", "parallel", "parallel"]} ins(%17 : tensor<2x24x2x32xf32>) outs(%20 : tensor<2x2x2x24x32xbf16>) {
    ^bb0(%in: f32, %out: bf16):
      %51 = arith.truncf %in : f32 to bf16
      linalg.yield %51 : bf16
    } -> tensor<2x2x2x24x32xbf16>
    %extracted_slice_10 = tensor.extract_slice %11[0, 0, 0, 16] [2, 4, 24, 16] [1, 1, 1, 1] : tensor<2x4x24x32xbf16> to tensor<2x4x24x16xbf16>
    %22 = tensor.empty() : tensor<2x4x24x16xbf16>
    %23 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%extracted_slice_10 : tensor<2x4x24x16xbf16>) outs(%22 : tensor<2x4x24x16xbf16>) {
    ^bb0(%in: bf16, %out: bf16):
      %51 = arith.negf %in : bf16
      linalg.yield %51 : bf16
    } -> tensor<2x4x24x16xbf16>
    %extracted_slice_11 = tensor.extract_slice %11[0, 0, 0, 0] [2, 4, 24, 16] [1, 1, 1, 1] : tensor<2x4x24x32xbf16> to tensor<2x4x24x16xbf16>
    %concat_12 = tensor.concat dim(3) %23, %extracted_slice_11 : (tensor<2x4x24x16xbf16>, tensor<2x4x24x16xbf16>) -> tensor<2x4x24x32xbf16>
    %24 = tensor.empty() : tensor<2x2x2x32x24xbf16>
    %25 = linalg.generic {indexing_maps = [#map10, #map11, #map10, #map11, #map9], iterator_types = ["parallel", "parallel", "parallel", "parallel", "parallel"]} ins(%16, %arg1, %concat, %arg2 : tensor<2x2x24x32xbf16>, tensor<1x1x24x32xbf16>, tensor<2x2x24x32xbf16>, tensor<1x1x24x32xbf16>) outs(%24 : tensor<2x2x2x32x24xbf16>) {
    ^bb0(%in: bf16, %in_15: bf16, %in_16: bf16, %in_17: bf16, %out: bf16):
      %51 = arith.mulf %in_16, %in_17 : bf16
      %52 = arith.mulf %in, %in_15 : bf16
      %53 = arith.addf %52, %51 : bf16
      linalg.yield %53 : bf16
    } -> tensor<2x2x2x32x24xbf16>
    %26 = tensor.empty() : tensor<2x4x24x24xf32>
    %27 = linalg.generic {indexing_maps = [#map3], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} outs(%26 : tensor<2x4x24x24xf32>) {
    ^bb0(%out: f32):
      linalg.yield %cst_2 : f32
    } -> tensor<2x4x24x24xf32>
    %collapsed = tensor.collapse_shape %25 [[0], [1, 2], [3], [4]] : tensor<2x2x2x32x24xbf16> into tensor<2x4x32x24xbf16>
    %28 = linalg.generic {indexing_maps = [#map12, #map13, #map12, #map13, #map10, #map6], iterator_types = ["parallel", "parallel", "parallel", "parallel", "reduction"]} ins(%11, %arg1, %concat_12, %arg2, %collapsed : tensor<2x4x24x32xbf16>, tensor<1x1x24x32xbf16>, tensor<2x4x24x32xbf16>, tensor<1x1x24x32xbf16>, tensor<2x4x32x24xbf16>) outs(%27 : tensor<2x4x24x24xf32>) {
    ^bb0(%in: bf16, %in_15: bf16, %in_16: bf16, %in_17: bf16, %in_18: bf16, %out: f32):
      %51 = arith.mulf %in_16, %in_17 : bf16
      %52 = arith.mulf %in, %in_15 : bf16
      %53 = arith.addf %52, %51 : bf16
      %54 = arith.extf %53 : bf16 to f32
      %55 = arith.extf %in_18 : bf16 to f32
      %56 = arith.mulf %54, %55 : f32
      %57 = arith.addf %out, %56 : f32
      linalg.yield %57 : f32
    } -> tensor<2x4x24x24xf32>
    %29 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%28 : tensor<2x4x24x24xf32>) outs(%26 : tensor<2x4x24x24xf32>) {
    ^bb0(%in: f32, %out: f32):
      %51 = linalg.index 2 : index
      %52 = linalg.index 3 : index
      %53 = arith.index_cast %51 : index to i32
      %54 = arith.index_cast %52 : index to i32
      %55 = arith.cmpi sle, %54, %53 : i32
      %56 = arith.select %55, %cst_1, %cst_0 : bf16
      %57 = arith.truncf %in : f32 to bf16
      %58 = arith.mulf %57, %cst_4 : bf16
      %59 = arith.addf %58, %56 : bf16
      %60 = arith.extf %59 : bf16 to f32
      linalg.yield %60 : f32
    } -> tensor<2x4x24x24xf32>
    %30 = tensor.empty() : tensor<2x4x24x1xf32>
    %31 = linalg.generic {indexing_maps = [#map3], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} outs(%30 : tensor<2x4x24x1xf32>) {
    ^bb0(%out: f32):
      linalg.yield %cst : f32
    } -> tensor<2x4x24x1xf32>
    %32 = linalg.generic {indexing_maps = [#map3, #map14], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%29 : tensor<2x4x24x24xf32>) outs(%31 : tensor<2x4x24x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %51 = arith.maximumf %in, %out : f32
      linalg.yield %51 : f32
    } -> tensor<2x4x24x1xf32>
    %33 = linalg.generic {indexing_maps = [#map3, #map14, #map3], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%29, %32 : tensor<2x4x24x24xf32>, tensor<2x4x24x1xf32>) outs(%26 : tensor<2x4x24x24xf32>) {
    ^bb0(%in: f32, %in_15: f32, %out: f32):
      %51 = arith.subf %in, %in_15 : f32
      %52 = math.exp %51 : f32
      linalg.yield %52 : f32
    } -> tensor<2x4x24x24xf32>
    %34 = linalg.generic {indexing_maps = [#map3], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} outs(%30 : tensor<2x4x24x1xf32>) {
    ^bb0(%out: f32):
      linalg.yield %cst_2 : f32
    } -> tensor<2x4x24x1xf32>
    %35 = linalg.generic {indexing_maps = [#map3, #map14], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%33 : tensor<2x4x24x24xf32>) outs(%34 : tensor<2x4x24x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %51 = arith.addf %in, %out : f32
      linalg.yield %51 : f32
    } -> tensor<2x4x24x1xf32>
    %36 = tensor.empty() : tensor<2x4x24x32xf32>
    %37 = linalg.generic {indexing_maps = [#map3], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} outs(%36 : tensor<2x4x24x32xf32>) {
    ^bb0(%out: f32):
      linalg.yield %cst_2 : f32
    } -> tensor<2x4x24x32xf32>
    %collapsed_13 = tensor.collapse_shape %21 [[0], [1, 2], [3], [4]] : tensor<2x2x2x24x32xbf16> into tensor<2x4x24x32xbf16>
    %38 = linalg.generic {indexing_maps = [#map12, #map15, #map10, #map6], iterator_types = ["parallel", "parallel", "parallel", "parallel", "reduction"]} ins(%33, %35, %collapsed_13 : tensor<2x4x24x24xf32>, tensor<2x4x24x1xf32>, tensor<2x4x24x32xbf16>) outs(%37 : tensor<2x4x24x32xf32>) {
    ^bb0(%in: f32, %in_15: f32, %in_16: bf16, %out: f32):
      %51 = arith.divf %in, %in_15 : f32
      %52 = arith.truncf %51 : f32 to bf16
      %53 = arith.extf %52 : bf16 to f32
      %54 = arith.extf %in_16 : bf16 to f32
      %55 = arith.mulf %53, %54 : f32
      %56 = arith.addf %out, %55 : f32
      linalg.yield %56 : f32
    } -> tensor<2x4x24x32xf32>
    %39 = linalg.generic {indexing_maps = [#map], iterator_types = ["parallel", "parallel", "parallel"]} outs(%0 : tensor<2x24x128xf32>) {
    ^bb0(%out: f32):
      linalg.yield %cst_2 : f32
    } -> tensor<2x24x128xf32>
    %expanded_14 = tensor.expand_shape %arg7 [[0], [1, 2]] output_shape [128, 4, 32] : tensor<128x128xbf16> into tensor<128x4x32xbf16>
    %40 = linalg.generic {indexing_maps = [#map8, #map5, #map16], iterator_types = ["parallel", "parallel", "parallel", "reduction", "reduction"]} ins(%38, %expanded_14 : tensor<2x4x24x32xf32>, tensor<128x4x32xbf16>) outs(%39 : tensor<2x24x128xf32>) {
    ^bb0(%in: f32, %in_15: bf16, %out: f32):
      %51 = arith.truncf %in : f32 to bf16
      %52 = arith.extf %51 : bf16 to f32
      %53 = arith.extf %in_15 : bf16 to f32
      %54 = arith.mulf %52, %53 : f32
      %55 = arith.addf %out, %54 : f32
      linalg.yield %55 : f32
    } -> tensor<2x24x128xf32>
    %41 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg0, %40 : tensor<2x24x128xbf16>, tensor<2x24x128xf32>) outs(%5 : tensor<2x24x128xbf16>) {
    ^bb0(%in: bf16, %in_15: f32, %out: bf16):
      %51 = arith.truncf %in_15 : f32 to bf16
      %52 = arith.addf %in, %51 : bf16
      linalg.yield %52 : bf16
    } -> tensor<2x24x128xbf16>
    %42 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%41 : tensor<2x24x128xbf16>) outs(%0 : tensor<2x24x128xf32>) {
    ^bb0(%in: bf16, %out: f32):
      %51 = arith.extf %in : bf16 to f32
      linalg.yield %51 : f32
    } -> tensor<2x24x128xf32>
    %43 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "reduction"]} ins(%42 : tensor<2x24x128xf32>) outs(%3 : tensor<2x24x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %51 = arith.mulf %in, %in : f32
      %52 = arith.addf %51, %out : f32
      linalg.yield %52 : f32
    } -> tensor<2x24x1xf32>
    %44 = linalg.generic {indexing_maps = [#map, #map1, #map2, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%42, %43, %arg8 : tensor<2x24x128xf32>, tensor<2x24x1xf32>, tensor<128xbf16>) outs(%5 : tensor<2x24x128xbf16>) {
    ^bb0(%in: f32, %in_15: f32, %in_16: bf16, %out: bf16):
      %51 = arith.divf %in_15, %cst_6 : f32
      %52 = arith.addf %51, %cst_5 : f32
      %53 = math.rsqrt %52 : f32
      %54 = arith.mulf %in, %53 : f32
      %55 = arith.truncf %54 : f32 to bf16
      %56 = arith.mulf %55, %in_16 : bf16
      linalg.yield %56 : bf16
    } -> tensor<2x24x128xbf16>
    %45 = tensor.empty() : tensor<2x24x96xf32>
    %46 = linalg.generic {indexing_maps = [#map], iterator_types = ["parallel", "parallel", "parallel"]} outs(%45 : tensor<2x24x96xf32>) {
    ^bb0(%out: f32):
      linalg.yield %cst_2 : f32
    } -> tensor<2x24x96xf32>
    %47 = linalg.generic {indexing_maps = [#map17, #map18, #map19], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%44, %arg9 : tensor<2x24x128xbf16>, tensor<96x128xbf16>) outs(%46 : tensor<2x24x96xf32>) {
    ^bb0(%in: bf16, %in_15: bf16, %out: f32):
      %51 = arith.extf %in : bf16 to f32
      %52 = arith.extf %in_15 : bf16 to f32
      %53 = arith.mulf %51, %52 : f32
      %54 = arith.addf %out, %53 : f32
      linalg.yield %54 : f32
    } -> tensor<2x24x96xf32>
    %48 = linalg.generic {indexing_maps = [#map17, #map18, #map19], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%44, %arg10 : tensor<2x24x128xbf16>, tensor<96x128xbf16>) outs(%46 : tensor<2x24x96xf32>) {
    ^bb0(%in: bf16, %in_15: bf16, %out: f32):
      %51 = arith.extf %in : bf16 to f32
      %52 = arith.extf %in_15 : bf16 to f32
      %53 = arith.mulf %51, %52 : f32
      %54 = arith.addf %out, %53 : f32
      linalg.yield %54 : f32
    } -> tensor<2x24x96xf32>
    %49 = linalg.generic {indexing_maps = [#map17, #map17, #map18, #map19], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%47, %48, %arg11 : tensor<2x24x96xf32>, tensor<2x24x96xf32>, tensor<128x96xbf16>) outs(%39 : tensor<2x24x128xf32>) {
    ^bb0(%in: f32, %in_15: f32, %in_16: bf16, %out: f32):
      %51 = arith.truncf %in_15 : f32 to bf16
      %52 = arith.truncf %in : f32 to bf16
      %53 = arith.negf %52 : bf16
      %54 = math.exp %53 : bf16
      %55 = arith.addf %54, %cst_3 : bf16
      %56 = arith.divf %52, %55 : bf16
      %57 = arith.mulf %56, %51 : bf16
      %58 = arith.extf %57 : bf16 to f32
      %59 = arith.extf %in_16 : bf16 to f32
      %60 = arith.mulf %58, %59 : f32
      %61 = arith.addf %out, %60 : f32
      linalg.yield %61 : f32
    } -> tensor<2x24x128xf32>
    %50 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%41, %49 : tensor<2x24x128xbf16>, tensor<2x24x128xf32>) outs(%5 : tensor<2x24x128xbf16>) {
    ^bb0(%in: bf16, %in_15: f32, %out: bf16):
      %51 = arith.truncf %in_15 : f32 to bf16
      %52 = arith.addf %in, %51 : bf16
      linalg.yield %52 : bf16
    } -> tensor<2x24x128xbf16>
    return %50 : tensor<2x24x128xbf16>
  }
}

