// RUN: low-opt %s --split-input-file --verify-diagnostics

// A kernel's arguments, and the ops of other dialects in it.

// expected-error @+1 {{argument 1 is i32, but a kernel takes memrefs, index and f32}}
func.func @f(%n: index, %a: i32) {
  tile.grid %i: index to %n {
  }
  return
}

// -----

// expected-error @+1 {{argument 1 is tensor<4xf32>, but a kernel takes memrefs, index and f32}}
func.func @f(%n: index, %a: tensor<4xf32>) {
  tile.grid %i: index to %n {
  }
  return
}

// -----

// expected-error @+1 {{argument 1 is memref<4xf64>, but a kernel's arrays hold f32, f16, bf16, f8E4M3FN, f8E5M2, f8E4M3FNUZ, f8E5M2FNUZ, i32, i8, i1, i64, i16, ui8}}
func.func @f(%n: index, %a: memref<4xf64>) {
  tile.grid %i: index to %n {
  }
  return
}

// -----

// expected-error @+1 {{argument 1 is !tile.span<k>, but a kernel takes memrefs, index and f32}}
func.func @f(%n: index, %a: !tile.span<k>) {
  tile.grid %i: index to %n {
  }
  return
}

// -----

// expected-error @+1 {{a kernel returns nothing; store its results in an array}}
func.func @f(%n: index) -> index {
  tile.grid %i: index to %n {
  }
  return %n : index
}

// -----

// expected-error @+1 {{a kernel's body is one block; branch with scf.if}}
func.func @f(%n: index) {
  tile.grid %i: index to %n {
  }
  return
^bb1:
  return
}

// -----

func.func @f(%v: memref<?xi32>, %n: index) {
  tile.grid %i: index to %n {
  }
  // expected-error @+1 {{only a return may follow tile.grid}}
  %r = tile.load %v[%n] : index
  return
}

// -----

// expected-error @+1 {{tile.axes needs a string for each of the 3 arguments, and "" for a number, not ["mk", "n"]}}
func.func @f(%x: memref<4x?xf32>, %y: memref<8xf32>, %n: index) attributes {tile.axes = ["mk", "n"]} {
  tile.grid %i: index to %n {
  }
  return
}

// -----

// expected-error @+1 {{tile.axes needs a string for each of the 3 arguments, and "" for a number, not "mk"}}
func.func @f(%x: memref<4x?xf32>, %y: memref<8xf32>, %n: index) attributes {tile.axes = "mk"} {
  tile.grid %i: index to %n {
  }
  return
}

// -----

// expected-error @+1 {{tile.axes needs a letter for each axis of memref<4x?xf32>, not "m"}}
func.func @f(%x: memref<4x?xf32>, %y: memref<8xf32>, %n: index) attributes {tile.axes = ["m", "n", ""]} {
  tile.grid %i: index to %n {
  }
  return
}

// -----

// expected-error @+1 {{tile.axes needs a letter for each axis of memref<8xf32>, not "1"}}
func.func @f(%x: memref<4x?xf32>, %y: memref<8xf32>, %n: index) attributes {tile.axes = ["mk", "1", ""]} {
  tile.grid %i: index to %n {
  }
  return
}

// -----

// expected-error @+1 {{tile.axes needs a letter for each axis of index, not "n"}}
func.func @f(%x: memref<4x?xf32>, %y: memref<8xf32>, %n: index) attributes {tile.axes = ["mk", "n", "n"]} {
  tile.grid %i: index to %n {
  }
  return
}

// -----

// expected-error @+1 {{the size of axis m is 8 in argument 1, but 4 before it}}
func.func @f(%x: memref<4x?xf32>, %y: memref<8xf32>, %n: index) attributes {tile.axes = ["mk", "m", ""]} {
  tile.grid %i: index to %n {
  }
  return
}

// -----

func.func @f(%v: memref<?xi32>, %n: index) {
  tile.grid %m: !tile.span<m> to %n {
    // expected-error @+1 {{a kernel holds ops on tiles, arith, scf.for and scf.if, but not memref.load}}
    %r = memref.load %v[%n] : memref<?xi32>
  }
  return
}

// -----

func.func @f(%n: index, %s: f32) {
  tile.grid %m: !tile.span<m> to %n {
    // expected-error @+1 {{outside tile.map, arith.mulf works on index and i1, not on f32}}
    %r = arith.mulf %s, %s : f32
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    // expected-error @+1 {{outside tile.map, arith.constant works on index and i1, not on i32}}
    %r = arith.constant 1 : i32
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %yes = arith.constant true
    %t = tile.full {value = 0.0} : !tile.tile<m x 8 x f32>
    // expected-error @+1 {{outside tile.map, arith.select works on index and i1, not on !tile.tile<m x 8 x f32>}}
    %r = arith.select %yes, %t, %t : !tile.tile<m x 8 x f32>
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    // expected-error @+1 {{tile.yield cannot end the body of tile.grid}}
    tile.yield
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %yes = arith.constant true
    // expected-error @+1 {{scf.for counts in index, not in i1}}
    scf.for %i = %yes to %yes step %yes : i1 {
    }
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %c0 = arith.constant 0 : index
    // expected-error @+1 {{the step of scf.for must be positive, not 0}}
    scf.for %i = %n to %n step %c0 {
    }
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %all = tile.range %n : !tile.span<8>
    // expected-error @+1 {{scf.for may give tiles, index and i1, but not !tile.span<8>}}
    %r = scf.for %i = %n to %n step %n iter_args(%a = %all) -> (!tile.span<8>) {
      scf.yield %a : !tile.span<8>
    }
  }
  return
}

// -----

func.func @f(%v: memref<?xi32>, %n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %yes = arith.constant true
    // expected-error @+1 {{scf.if may give tiles, index and i1, but not memref<?xi32>}}
    %r = scf.if %yes -> (memref<?xi32>) {
      scf.yield %v : memref<?xi32>
    } else {
      scf.yield %v : memref<?xi32>
    }
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %yes = arith.constant true
    %t = tile.full {value = 0.0} : !tile.tile<m x 8 x f32>
    // expected-error @+1 {{no enclosing loop has the span k; choose from m}}
    %r = scf.if %yes -> (!tile.tile<k x 8 x f32>) {
      scf.yield %t : !tile.tile<m x 8 x f32>
    } else {
      scf.yield %t : !tile.tile<m x 8 x f32>
    }
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %yes = arith.constant true
    %t = tile.full {value = 0.0} : !tile.tile<m x 8 x f32>
    %sq = tile.full {value = 0.0} : !tile.tile<8 x 8 x f32>
    %r = scf.if %yes -> (!tile.tile<m x 8 x f32>) {
      scf.yield %t : !tile.tile<m x 8 x f32>
    } else {
      // expected-error @+1 {{each branch must yield (!tile.tile<m x 8 x f32>), not (!tile.tile<8 x 8 x f32>)}}
      scf.yield %sq : !tile.tile<8 x 8 x f32>
    }
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %yes = arith.constant true
    // expected-error @+1 {{each branch must yield (index), not ()}}
    %r = scf.if %yes -> (index) {
      scf.yield %n : index
    }
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %t = tile.full {value = 0.0} : !tile.tile<m x 8 x f32>
    %sq = tile.full {value = 0.0} : !tile.tile<8 x 8 x f32>
    // expected-error @+1 {{Expected yield arg #0 to be !tile.tile<m x 8 x f32>, but got !tile.tile<8 x 8 x f32>. scf.yield of scf.for must match loop-carried variable types.}}
    %r = scf.for %i = %n to %n step %n iter_args(%a = %t) -> (!tile.tile<m x 8 x f32>) {
      scf.yield %sq : !tile.tile<8 x 8 x f32>
    }
  }
  return
}
