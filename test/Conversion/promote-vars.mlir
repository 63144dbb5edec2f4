// Variables become the values that loops and branches carry, and only where they change.
// RUN: fly-opt %s -fly-promote-vars \
// RUN:   | FileCheck %s --implicit-check-not=fly.var --implicit-check-not=fly.get --implicit-check-not=fly.set

// CHECK:      %[[TOTAL:.*]] = scf.for %[[I:.*]] = {{.*}} iter_args(%[[SUM:[^ ]*]] = %c0_i32) -> (i32)
// CHECK:        %[[NEXT:.*]] = scf.if %{{.*}} -> (i32)
// CHECK-NEXT:     %[[ADDED:.*]] = arith.addi %[[SUM]], %[[I]]
// CHECK-NEXT:     scf.yield %[[ADDED]]
// CHECK-NEXT:   else
// CHECK-NEXT:     scf.yield %[[SUM]]
// CHECK:        scf.yield %[[NEXT]]
// CHECK:      fly.scatter automatic %out[%c0_i32], %[[TOTAL]]

!out = !fly.view<global, ?xi32>

fly.program @p for "gfx950" {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %n = fly.dim "n"
  %out = fly.tensor out "out" [%n] align 4 : !out
  fly.launch @k grid(%c1) waves 1 {
    %sum = fly.var %c0 : !fly.var<i32>
    %least = fly.var %c1 : !fly.var<i32>
    scf.for %i = %c0 to %n step %c1 : i32 {
      %bound = fly.get %least : !fly.var<i32>
      %counts = arith.cmpi sgt, %i, %bound : i32
      scf.if %counts {
        %old = fly.get %sum : !fly.var<i32>
        %new = arith.addi %old, %i : i32
        fly.set %sum, %new : !fly.var<i32>
      }
    }
    %total = fly.get %sum : !fly.var<i32>
    fly.scatter automatic %out[%c0], %total : !out[i32], i32
  }
}
