// A later kernel reads an input before its wait only if no earlier kernel can be writing it.
// RUN: sed 's/START/%%own/; s/PROMISE//' %s > %t.mlir
// RUN: %isa %t.mlir --arch sm_90 | FileCheck %s --check-prefixes=CHECK,EARLY
// RUN: sed 's/START/%%listed/; s/PROMISE//' %s > %t.mlir
// RUN: %isa %t.mlir --arch sm_90 | FileCheck %s --check-prefixes=CHECK,LATE
// RUN: sed 's/START/%%own/; s/PROMISE/may_overlap/' %s > %t.mlir
// RUN: %isa %t.mlir --arch sm_90 | FileCheck %s --check-prefixes=CHECK,LATE

!cell = !fly.view<global, 1xi64>

fly.program @overlap {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %table = fly.tensor in "table" [%c1] align 16 : !cell
  %a = fly.tensor in "a" [%c1] align 16 : !cell
  %c = fly.tensor out "c" [%c1] align 16 PROMISE : !cell

  // It writes to its own output, or to an address from a table, which may be that of `a`.
  fly.launch @first grid(%c1) waves 1 {
    %own = fly.address %c : !cell
    %listed = fly.gather automatic %table[%c0] : (!cell, i32) -> i64
    %target = fly.view START[%c1] align 8 : !cell
    fly.scatter automatic %target[%c0], %listed : !cell[i32], i64
  }

  // CHECK-LABEL: .entry second(
  // EARLY:       ld.global
  // LATE-NOT:    ld.global
  // CHECK:       griddepcontrol.wait;
  // LATE:        ld.global
  // CHECK:       st.global
  fly.launch @second grid(%c1) waves 1 {
    %x = fly.gather automatic %a[%c0] : (!cell, i32) -> i64
    fly.scatter automatic %c[%c0], %x : !cell[i32], i64
  }
}
