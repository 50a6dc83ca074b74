// RUN: low-opt %s --split-input-file --verify-diagnostics

// Loads, stores and atomic adds.

func.func @f(%x: memref<?x?xf32>, %n: index) {
  tile.grid %m: !tile.span<m> to %n {
    // expected-error @+1 {{an array of rank 2 takes 2 subscripts}}
    %r = tile.load %x[%m] : !tile.tile<1 x m x f32>
  }
  return
}

// -----

func.func @f(%cube: memref<?x?x?xf32>, %n: index) {
  tile.grid %m: !tile.span<m> to %n {
    // expected-error @+1 {{a tile has at most two axes; make the other subscripts indices}}
    %r = tile.load %cube[%m, %m, %m] : !tile.tile<m x m x f32>
  }
  return
}

// -----

func.func @f(%x: memref<?x?xf32>, %n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %ids = tile.iota : !tile.tile<1 x m x i32>
    // expected-error @+1 {{one subscript at most may be a tile, and that is one row of i32}}
    %r = tile.load %x[%ids, %ids] : !tile.tile<m x m x f32>
  }
  return
}

// -----

func.func @f(%v: memref<?xi32>, %n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %ids = tile.iota : !tile.tile<1 x m x i32>
    %column = tile.transpose %ids : !tile.tile<m x 1 x i32>
    // expected-error @+1 {{one subscript at most may be a tile, and that is one row of i32}}
    %r = tile.load %v[%column] : !tile.tile<1 x 1 x i32>
  }
  return
}

// -----

func.func @f(%v: memref<?xi32>, %n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %row = tile.full {value = 0.0} : !tile.tile<1 x m x f32>
    // expected-error @+1 {{one subscript at most may be a tile, and that is one row of i32}}
    %r = tile.load %v[%row] : !tile.tile<1 x m x i32>
  }
  return
}

// -----

func.func @f(%v: memref<?xi32>, %n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %yes = arith.constant true
    // expected-error @+1 {{tile.load is written}}
    %r = tile.load %v[%yes] : index
  }
  return
}

// -----

func.func @f(%n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %t = tile.full {value = 0.0} : !tile.tile<m x 8 x f32>
    // expected-error @+1 {{tile.load is written}}
    %r = tile.load %t[%m] : index
  }
  return
}

// -----

func.func @f(%x: memref<?x?xf32>, %n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %all = tile.range %n : !tile.span<8>
    // expected-error @+1 {{tile.load gives m x 8 x f32 here, not 8 x m x f32}}
    %r = tile.load %x[%m, %all] : !tile.tile<8 x m x f32>
  }
  return
}

// -----

func.func @f(%h: memref<?xf16>, %n: index) {
  tile.grid %m: !tile.span<m> to %n {
    // expected-error @+1 {{tile.load gives 1 x m x f16 here, not 1 x m x f32}}
    %r = tile.load %h[%m] : !tile.tile<1 x m x f32>
  }
  return
}

// -----

func.func @f(%h: memref<?xf16>, %n: index) {
  tile.grid %m: !tile.span<m> to %n {
    // expected-error @+1 {{only one integer can be loaded as an index}}
    %r = tile.load %h[%n] : index
  }
  return
}

// -----

func.func @f(%v: memref<?xi32>, %n: index) {
  tile.grid %m: !tile.span<m> to %n {
    // expected-error @+1 {{only one integer can be loaded as an index}}
    %r = tile.load %v[%m] : index
  }
  return
}

// -----

func.func @f(%v: memref<?xi32>, %n: index) {
  tile.grid %m: !tile.span<m> to %n {
    // expected-error @+1 {{role of tile.load must be one of "", "loader", not "storer"}}
    %r = tile.load %v[%m] {role = "storer"} : !tile.tile<1 x m x i32>
  }
  return
}

// -----

func.func @f(%a: memref<4xf64>, %n: index) {
  // expected-error @+1 {{a tile program's arrays hold f32, f16, bf16, f8E4M3FN, f8E5M2, f8E4M3FNUZ, f8E5M2FNUZ, i32, i8, i1, i64, i16, ui8, not f64}}
  %r = tile.load %a[%n] : index
  return
}

// -----

func.func @f(%x: memref<?x?xf32>, %n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %t = tile.full {value = 0.0} : !tile.tile<m x 8 x f32>
    %all = tile.range %n : !tile.span<8>
    // expected-error @+1 {{the subscripts take a tile of 8 x m, not m x 8 x f32}}
    tile.store %t, %x[%all, %m]
  }
  return
}

// -----

func.func @f(%x: memref<?x?xf32>, %n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %sq = tile.full {value = 0.0} : !tile.tile<8 x 8 x f32>
    %all = tile.range %n : !tile.span<8>
    // expected-error @+1 {{the subscripts take a tile of m x 8, not 8 x 8 x f32}}
    tile.store %sq, %x[%m, %all]
  }
  return
}

// -----

func.func @f(%v: memref<?xi32>, %n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %row = tile.full {value = 0.0} : !tile.tile<1 x m x f32>
    // expected-error @+1 {{an array of i32 takes no f32; convert it}}
    tile.store %row, %v[%m]
  }
  return
}

// -----

func.func @f(%v: memref<?xi32>, %n: index) {
  tile.grid %m: !tile.span<m> to %n {
    // expected-error @+1 {{tile.store is written}}
    tile.store %n, %v[%n]
  }
  return
}

// -----

func.func @f(%v: memref<?xi32>, %n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %ids = tile.iota : !tile.tile<1 x m x i32>
    // expected-error @+1 {{Expected 0 results, but got 1}}
    %r = tile.store %ids, %v[%m] : index
  }
  return
}

// -----

func.func @f(%v: memref<?xi32>, %n: index) {
  %one = tile.iota : !tile.tile<1 x 1 x i32>
  // expected-error @+1 {{only a work item writes; move this into the grid}}
  tile.store %one, %v[%n]
  tile.grid %i: index to %n {
  }
  return
}

// -----

func.func @f(%h: memref<?xf16>, %n: index) {
  tile.grid %m: !tile.span<m> to %n {
    %row = tile.full {value = 0.0} : !tile.tile<1 x m x f32>
    // expected-error @+1 {{an atomic add needs f32 or i32, not f16}}
    tile.atomic_add %row, %h[%m]
  }
  return
}
