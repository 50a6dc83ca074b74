// A two-layer MLP with a residual, on tensors, for any number of rows:
// x + gelu(x @ w1.T + b1) @ w2.T + b2. It becomes two kernels.
#mk = affine_map<(m, n, k) -> (m, k)>
#nk = affine_map<(m, n, k) -> (n, k)>
#mn = affine_map<(m, n, k) -> (m, n)>
#each = affine_map<(m, n) -> (m, n)>
#column = affine_map<(m, n) -> (n)>
!rows = tensor<?x64xbf16>
!hidden = tensor<?x128xbf16>

func.func @mlp(%x: !rows, %w1: tensor<128x64xbf16>, %b1: tensor<128xf32>,
               %w2: tensor<64x128xbf16>, %b2: tensor<64xf32>) -> !rows {
  %first = arith.constant 0 : index
  %m = tensor.dim %x, %first : !rows

  %wide = tensor.empty(%m) : tensor<?x128xf32>
  %start = linalg.broadcast ins(%b1 : tensor<128xf32>) outs(%wide : tensor<?x128xf32>) dimensions = [0]
  %up = linalg.matmul indexing_maps = [#mk, #nk, #mn]
      ins(%x, %w1 : !rows, tensor<128x64xbf16>) outs(%start : tensor<?x128xf32>) -> tensor<?x128xf32>
  %narrow = tensor.empty(%m) : !hidden
  %hidden = linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel", "parallel"]}
      ins(%up : tensor<?x128xf32>) outs(%narrow : !hidden) {
  ^bb0(%u: f32, %unused: bf16):
    %half = arith.constant 0.5 : f32
    %root_half = arith.constant 0.70710678 : f32
    %scaled = arith.mulf %u, %root_half : f32
    %erf = math.erf %scaled : f32
    %halved = arith.mulf %u, %half : f32
    %gelu = math.fma %halved, %erf, %halved : f32
    %rounded = arith.truncf %gelu : f32 to bf16
    linalg.yield %rounded : bf16
  } -> !hidden

  %down = linalg.matmul indexing_maps = [#mk, #nk, #mn]
      ins(%hidden, %w2 : !hidden, tensor<64x128xbf16>) outs(%x : !rows) -> !rows
  %y = linalg.generic {indexing_maps = [#column, #each], iterator_types = ["parallel", "parallel"]}
      ins(%b2 : tensor<64xf32>) outs(%down : !rows) {
  ^bb0(%bias: f32, %d: bf16):
    %widened = arith.extf %d : bf16 to f32
    %total = arith.addf %widened, %bias : f32
    %rounded = arith.truncf %total : f32 to bf16
    linalg.yield %rounded : bf16
  } -> !rows
  return %y : !rows
}
