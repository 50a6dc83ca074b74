// RUN: low-opt %s --split-input-file --verify-diagnostics

// Grids, loops over spans, and the ops that ask about sizes and spans.

func.func @f() {
  // expected-error @+1 {{tile.grid needs one or more extents, and an argument for each}}
  "tile.grid"() ({
  ^bb0:
  }) : () -> ()
  return
}

// -----

func.func @f(%n: index) {
  // expected-error @+1 {{each argument of tile.grid is an index or a span}}
  tile.grid %i: f32 to %n {
  }
  return
}

// -----

func.func @f(%s: f32) {
  // expected-error @+1 {{tile.grid: operand 'extents' at position 0 does not verify: f32 should be of base attribute index}}
  tile.grid %i: index to %s {
  }
  return
}

// -----

func.func @f(%n: index) {
  // expected-error @+1 {{a kernel has one tile.grid; give each its own function}}
  tile.grid %i: index to %n {
  }
  tile.grid %j: index to %n {
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    // expected-error @+1 {{'tile.grid' expects parent op 'func.func'}}
    tile.grid %i: index to %n {
    }
  }
  return
}

// -----

func.func @f(%n: index) {
  // expected-error @+1 {{each loop's span needs a name of its own, not 8}}
  tile.grid %m: !tile.span<8> to %n {
  }
  return
}

// -----

func.func @f(%n: index) {
  // expected-error @+1 {{each loop's span needs a name of its own, not m}}
  tile.grid %m: !tile.span<m> to %n {
    tile.for %k: !tile.span<m> = %n to %n {
      tile.yield
    }
  }
  return
}

// -----

func.func @f(%n: index) {
  // expected-error @+1 {{tile.grid has no attribute stage; did you mean stages or target or strategy?}}
  tile.grid %i: index to %n attributes {stage = 2} {
  }
  return
}

// -----

func.func @f(%n: index) {
  // expected-error @+1 {{tile.grid needs the attribute target, a string}}
  tile.grid %i: index to %n attributes {stages = 2} {
  }
  return
}

// -----

func.func @f(%n: index) {
  // expected-error @+1 {{registers of tile.grid must be a list of 2 items, each an integer, not 40 : i64}}
  tile.grid %i: index to %n attributes {registers = 40} {
  }
  return
}

// -----

func.func @f(%n: index) {
  // expected-error @+1 {{tile needs a size for each of m, not [8, 8]}}
  tile.grid %m: !tile.span<m> to %n attributes {tile = [8, 8], target = "sm_80", structure = "multistage", warps = [1, 1], stages = 2, strategy = "modulo", schedule = "none", align = []} {
  }
  return
}

// -----

func.func @f(%n: index) {
  // expected-error @+1 {{a tile's side is from 1 to 65536, not 0}}
  tile.grid %m: !tile.span<m> to %n attributes {tile = [0], target = "sm_80", structure = "multistage", warps = [1, 1], stages = 2, strategy = "modulo", schedule = "none", align = []} {
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    // expected-error @+1 {{the first argument of tile.for is a span}}
    tile.for %k: index = %n to %n {
      tile.yield
    }
  }
  return
}

// -----

func.func @f(%n: index, %s: f32) {
  tile.grid %m: !tile.span<m> to %n {
    // expected-error @+1 {{tile.for: operand 'stop' at position 1 does not verify: f32 should be of base attribute index}}
    tile.for %k: !tile.span<k> = %n to %s {
      tile.yield
    }
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    // expected-error @+1 {{tile.for ends with a tile.yield of what it carries}}
    tile.for %k: !tile.span<k> = %n to %n {
    }
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    // expected-error @+1 {{tile.for ends with a tile.yield of what it carries}}
    tile.for %k: !tile.span<k> = %n to %n {
      %r = tile.start %k : index
    }
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %t = tile.full {value = 0.0} : !tile.tile<m x 8 x f32>
    %sq = tile.full {value = 0.0} : !tile.tile<8 x 8 x f32>
    %r = tile.for %k: !tile.span<k> = %n to %n carry(%a = %t) {
      // expected-error @+1 {{tile.for carries (!tile.tile<m x 8 x f32>), not (!tile.tile<8 x 8 x f32>)}}
      tile.yield %sq : !tile.tile<8 x 8 x f32>
    }
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    // expected-error @+1 {{tile.for may give tiles, index and i1, but not !tile.span<m>}}
    %r = tile.for %k: !tile.span<k> = %n to %n carry(%a = %m) {
      tile.yield %a : !tile.span<m>
    }
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    tile.for %k: !tile.span<k> = %n to %n {
      tile.yield
    }
    // expected-error @+1 {{no enclosing loop has the span k; choose from m}}
    %r = tile.iota : !tile.tile<1 x k x i32>
  }
  return
}

// -----

func.func @f(%x: memref<?x?xf32>, %n: index) {
  tile.grid %m: !tile.span<m> to %n {
    // expected-error @+1 {{memref<?x?xf32> has no axis 2}}
    %r = tile.dim %x {axis = 2} : index
  }
  return
}

// -----

func.func @f(%x: memref<?x?xf32>, %n: index) {
  tile.grid %m: !tile.span<m> to %n {
    // expected-error @+1 {{tile.dim needs the attribute axis, an integer}}
    %r = tile.dim %x : index
  }
  return
}

// -----

func.func @f(%x: memref<?x?xf32>, %n: index) {
  tile.grid %m: !tile.span<m> to %n {
    // expected-error @+1 {{tile.dim has no attribute axes; did you mean axis?}}
    %r = tile.dim %x {axes = 0} : index
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    // expected-error @+1 {{no enclosing loop has the span k; choose from m}}
    %r = tile.range %n : !tile.span<k>
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    // expected-error @+1 {{only a loop states the size of an axis}}
    %r = tile.range %n : !tile.span<m = 8>
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    // expected-error @+1 {{tile.start is written}}
    %r = tile.start %n : index
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    // expected-error @+1 {{tile.stop is written}}
    %r = tile.stop %m : i32
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    // expected-error @+1 {{Expected 1 operand, but got 2}}
    %r = tile.size %m, %m : index
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %all = tile.range %n : !tile.span<8>
    // expected-error @+1 {{a span of constant size belongs to no loop}}
    %r = tile.number %all : index
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    // expected-error @+1 {{%later is not defined here; define it before this op}}
    %r = tile.start %later : index
  }
  return
}
