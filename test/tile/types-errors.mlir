// RUN: low-opt %s --split-input-file --verify-diagnostics

// The types of tiles and spans.

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    // expected-error @+1 {{a tile's side is from 1 to 65536, not 0}}
    %r = tile.iota : !tile.tile<1 x 0 x i32>
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    // expected-error @+1 {{a tile's side is from 1 to 65536, not 100000}}
    %r = tile.iota : !tile.tile<1 x 100000 x i32>
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    // expected-error @+1 {{Expected 'x', with a space on each side}}
    %r = tile.iota : !tile.tile<1x8xi32>
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    // expected-error @+1 {{unknown element type f64; did you mean f16?}}
    %r = tile.iota : !tile.tile<1 x 8 x f64>
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    // expected-error @+1 {{unknown layout lsh; did you mean lhs?}}
    %r = tile.iota : !tile.tile<1 x 8 x i32, lsh>
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    // expected-error @+1 {{Expected 'transposed'}}
    %r = tile.iota : !tile.tile<1 x 8 x i32, acc, turned>
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    // expected-error @+1 {{'<' expected}}
    %r = tile.iota : !tile.tile<1 x 8 x i32, coalesced>
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    // expected-error @+1 {{a tile's side is from 1 to 65536, not 0}}
    %r = tile.range %n : !tile.span<m = 0>
  }
  return
}
