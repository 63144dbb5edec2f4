// NVIDIA's vector accesses must be aligned, and its atomics must keep their ordering and scope.
// RUN: %isa %s --arch sm_90 | FileCheck %s
// RUN: %if ptxas %{ %isa %s --arch sm_90 -o %t.ptx && %ptxas %t.ptx %}

!all = !fly.view<global, ?xf32>
!tile = !fly.view<global, 128xf32>
!counts = !fly.view<global, 4xi32>
!cells = !fly.view<shared, 4xi32>
!values = tensor<128xf32, #fly.dist<registers [4:(1)], lanes [32:(4)], waves []>>

fly.program @memory {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c4 = arith.constant 4 : i32
  %n = fly.dim "n" multiple_of 4
  %aligned = fly.tensor inout "aligned" [%n] align 16 : !all
  %loose = fly.tensor inout "loose" [%n] align 4 : !all
  %counts = fly.tensor inout "counts" [%c4] align 16 : !counts

  // The bound is a predicate, with no branch.
  // CHECK-LABEL: .entry known(
  // CHECK-NOT:   bra
  // CHECK:       @%p{{[0-9]+}} ld.global.v4.b32
  // CHECK-NOT:   bra
  // CHECK:       @%p{{[0-9]+}} st.global.v4.b32
  fly.launch @known grid(%c1) waves 1 {
    %t = fly.tile %aligned[%c0] by [128] : !all -> !tile
    %x = fly.load %t : !tile -> !values
    %y = arith.addf %x, %x : !values
    fly.store %t, %y : !tile, !values
  }

  // What is not known to be aligned is tested, and has a narrow path too.
  // CHECK-LABEL: .entry tested(
  // CHECK:       and.b64 {{.*}}, 15;
  // CHECK-DAG:   ld.global.v4.b32
  // CHECK-DAG:   ld.global.b32
  fly.launch @tested grid(%c1) waves 1 {
    %t = fly.tile %loose[%c0] by [128] : !all -> !tile
    %x = fly.load %t : !tile -> !values
    %y = arith.addf %x, %x : !values
    fly.store %t, %y : !tile, !values
  }

  // CHECK-LABEL: .entry ordered(
  // CHECK:       atom.acq_rel.sys.global.add.u32
  // CHECK:       atom.relaxed.cta.global.max.s32
  // CHECK:       fence.acq_rel.gpu
  // CHECK:       ld.acquire.gpu.global
  fly.launch @ordered grid(%c1) waves 1 {
    %a = fly.atomic add acqrel system %counts[%c0] (%c1) : (!counts, i32, i32) -> i32
    %b = fly.atomic max relaxed block %counts[%c1] (%a) : (!counts, i32, i32) -> i32
    fly.fence release device
    %c = fly.atomic load acquire device %counts[%c0] () : (!counts, i32) -> i32
  }

  // Lanes need not run in step, so they meet around a branch in which some write shared memory.
  // CHECK-LABEL: .entry exchanged(
  // CHECK:       bar.warp.sync -1;
  // CHECK:       bra
  // CHECK:       st.shared
  // CHECK:       bar.warp.sync -1;
  // CHECK:       ld.shared
  fly.launch @exchanged grid(%c1) waves 1 {
    %cells = fly.shared "cells" as(#fly.layout<4:1>) : !cells
    %lane = fly.id lane
    %isWriter = arith.cmpi slt, %lane, %c4 : i32
    scf.if %isWriter {
      fly.scatter automatic %cells[%lane], %lane : !cells[i32], i32
    }
    %x = fly.gather automatic %cells[%c1] : (!cells, i32) -> i32
    fly.scatter automatic %counts[%lane], %x : !counts[i32], i32
  }
}
