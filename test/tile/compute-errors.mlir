// RUN: low-opt %s --split-input-file --verify-diagnostics

// Products, maps, reductions and changes of shape.

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %t = tile.full {value = 0.0} : !tile.tile<m x 8 x f32>
    // expected-error @+1 {{cannot multiply m x 8 x f32 by m x 8 x f32: 8 is not m}}
    %r = tile.dot %t, %t : !tile.tile<m x 8 x f32>
  }
  return
}

// -----

func.func @f(%h: memref<?xf16>, %n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %t = tile.full {value = 0.0} : !tile.tile<m x 8 x f32>
    %a = tile.load %h[%m] : !tile.tile<1 x m x f16>
    // expected-error @+1 {{cannot multiply f16 by f32; give both one type}}
    %r = tile.dot %a, %t : !tile.tile<1 x 8 x f32>
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %ids = tile.iota : !tile.tile<1 x m x i32>
    %b = tile.transpose %ids : !tile.tile<m x 1 x i32>
    // expected-error @+1 {{a product takes floats or i8, not i32}}
    %r = tile.dot %ids, %b : !tile.tile<1 x 1 x i32>
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %t = tile.full {value = 0.0} : !tile.tile<m x 8 x f32>
    %sq = tile.full {value = 0.0} : !tile.tile<8 x 8 x f32>
    // expected-error @+1 {{tile.dot gives m x 8 x f32 here, not m x 8 x f16}}
    %r = tile.dot %t, %sq : !tile.tile<m x 8 x f16>
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %t = tile.full {value = 0.0} : !tile.tile<m x 8 x f32>
    %sq = tile.full {value = 0.0} : !tile.tile<8 x 8 x f32>
    // expected-error @+1 {{tile.dot gives 8 x 8 x f32 here, not m x 8 x f32}}
    %r = tile.dot %t, %sq, %sq : !tile.tile<m x 8 x f32>
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %t = tile.full {value = 0.0} : !tile.tile<m x 8 x f32>
    // expected-error @+1 {{Expected 2 or 3 operands, but got 1}}
    %r = tile.dot %t : !tile.tile<m x 8 x f32>
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %t = tile.full {value = 0.0} : !tile.tile<m x 8 x f32>
    %sq = tile.full {value = 0.0} : !tile.tile<8 x 8 x f32>
    // expected-error @+1 {{Expected 2 or 3 operands, but got 4}}
    %r = tile.dot %t, %sq, %t, %t : !tile.tile<m x 8 x f32>
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %t = tile.full {value = 0.0} : !tile.tile<m x 8 x f32>
    // expected-error @+1 {{m x 8 x f32 does not broadcast to 8 x 8 x f32}}
    %r = tile.map %t : !tile.tile<8 x 8 x f32> {
    ^bb0(%e: f32):
      tile.yield %e : f32
    }
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    // expected-error @+1 {{its region takes (i32)}}
    %r = tile.map %n : !tile.tile<8 x 8 x i32> {
    ^bb0(%e: index):
      tile.yield %e : index
    }
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    // expected-error @+1 {{tile.map is written}}
    %r = tile.map %m : !tile.tile<8 x 8 x i32> {
    ^bb0(%e: i32):
      tile.yield %e : i32
    }
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %t = tile.full {value = 0.0} : !tile.tile<m x 8 x f32>
    // expected-error @+1 {{its region yields one f16}}
    %r = tile.map %t : !tile.tile<m x 8 x f16> {
    ^bb0(%e: f32):
      tile.yield %e : f32
    }
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %t = tile.full {value = 0.0} : !tile.tile<m x 8 x f32>
    // expected-error @+1 {{Region 'body' at position 0 expected a single block, but got 0 blocks}}
    %r = tile.map %t : !tile.tile<m x 8 x f32> {
    }
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %t = tile.full {value = 0.0} : !tile.tile<m x 8 x f32>
    %r = tile.map %t : !tile.tile<m x 8 x f32> {
    ^bb0(%e: f32):
      // expected-error @+1 {{tile.start cannot be applied to each element}}
      %i = tile.start %m : index
      tile.yield %e : f32
    }
  }
  return
}

// -----

func.func @f(%n: index, %s: f32) {
  tile.grid %m: !tile.span<m> to %n {
    %t = tile.full {value = 0.0} : !tile.tile<m x 8 x f32>
    %r = tile.map %t : !tile.tile<m x 8 x f32> {
    ^bb0(%e: f32):
      // expected-error @+1 {{an op on elements uses only its region's values; pass it in}}
      %y = arith.mulf %e, %s : f32
      tile.yield %y : f32
    }
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %t = tile.full {value = 0.0} : !tile.tile<m x 8 x f32>
    %r = tile.map %t : !tile.tile<m x 8 x f32> {
    ^bb0(%e: f32):
      // expected-error @+1 {{an element is an integer or a float, not index}}
      %i = arith.constant 0 : index
      tile.yield %e : f32
    }
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %t = tile.full {value = 0.0} : !tile.tile<m x 8 x f32>
    // expected-error @+1 {{kind of tile.reduce must be one of "add", "max", "min", not "mul"}}
    %r = tile.reduce %t {kind = "mul", axis = 1} : !tile.tile<m x 1 x f32>
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %t = tile.full {value = 0.0} : !tile.tile<m x 8 x f32>
    // expected-error @+1 {{axis of tile.reduce must be one of "0", "1", not 1.000000e+00 : f64}}
    %r = tile.reduce %t {kind = "add", axis = 1.0} : !tile.tile<m x 1 x f32>
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %t = tile.full {value = 0.0} : !tile.tile<m x 8 x f32>
    // expected-error @+1 {{tile.reduce gives 1 x 8 x f32 here, not m x 1 x f32}}
    %r = tile.reduce %t {kind = "add", axis = 0} : !tile.tile<m x 1 x f32>
  }
  return
}

// -----

func.func @f(%h: memref<?xf16>, %n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %a = tile.load %h[%m] : !tile.tile<1 x m x f16>
    // expected-error @+1 {{it takes f32 or i32, not f16}}
    %r = tile.reduce %a {kind = "add", axis = 1} : !tile.tile<1 x 1 x f16>
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    // expected-error @+1 {{tile.full gives m x 8 x i32 here, not m x 8 x f32}}
    %r = tile.full {value = 0} : !tile.tile<m x 8 x f32>
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    // expected-error @+1 {{2147483648 does not fit in i32}}
    %r = tile.full {value = 2147483648} : !tile.tile<m x 8 x i32>
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    // expected-error @+1 {{value of tile.full must be a float or an integer, not true}}
    %r = tile.full {value = true} : !tile.tile<m x 8 x i1>
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    // expected-error @+1 {{tile.iota gives 1 x 1 x i32 here, not m x 1 x i32}}
    %r = tile.iota : !tile.tile<m x 1 x i32>
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    // expected-error @+1 {{tile.iota is written}}
    %r = tile.iota : index
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %t = tile.full {value = 0.0} : !tile.tile<m x 8 x f32>
    // expected-error @+1 {{tile.transpose gives 8 x m x f32 here, not m x 8 x f32}}
    %r = tile.transpose %t : !tile.tile<m x 8 x f32>
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %t = tile.full {value = 0.0} : !tile.tile<m x 8 x f32>
    // expected-error @+1 {{an axis of 8 has no part of 4 from 6 on}}
    %r = tile.slice %t {origin = [0, 6]} : !tile.tile<m x 4 x f32>
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %t = tile.full {value = 0.0} : !tile.tile<m x 8 x f32>
    // expected-error @+1 {{an axis of 8 has no part of 4 from -1 on}}
    %r = tile.slice %t {origin = [0, -1]} : !tile.tile<m x 4 x f32>
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %t = tile.full {value = 0.0} : !tile.tile<m x 8 x f32>
    // expected-error @+1 {{an axis of m has no part of 4 from 0 on}}
    %r = tile.slice %t : !tile.tile<4 x 8 x f32>
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %sq = tile.full {value = 0.0} : !tile.tile<8 x 8 x f32>
    // expected-error @+1 {{an axis of 8 has no part of m from 0 on}}
    %r = tile.slice %sq : !tile.tile<m x 8 x f32>
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %t = tile.full {value = 0.0} : !tile.tile<m x 8 x f32>
    // expected-error @+1 {{tile.slice gives m x 4 x f32 here, not m x 4 x i32}}
    %r = tile.slice %t : !tile.tile<m x 4 x i32>
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %t = tile.full {value = 0.0} : !tile.tile<m x 8 x f32>
    // expected-error @+1 {{24 columns are not a power of two times 8}}
    %r = tile.repeat %t : !tile.tile<m x 24 x f32>
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %t = tile.full {value = 0.0} : !tile.tile<m x 8 x f32>
    // expected-error @+1 {{4 columns are not a power of two times 8}}
    %r = tile.repeat %t : !tile.tile<m x 4 x f32>
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %ids = tile.iota : !tile.tile<1 x m x i32>
    // expected-error @+1 {{8 columns are not a power of two times m}}
    %r = tile.repeat %ids : !tile.tile<1 x 8 x i32>
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %ids = tile.iota : !tile.tile<1 x m x i32>
    // expected-error @+1 {{it takes 1 x 1 x i32, not 1 x m x i32}}
    %r = tile.extract %ids : index
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %t = tile.full {value = 0.0} : !tile.tile<m x 8 x f32>
    // expected-error @+1 {{tile.convert gives m x 8 x f32 here, not m x 8 x f16, acc}}
    %r = tile.convert %t : !tile.tile<m x 8 x f16, acc>
  }
  return
}
