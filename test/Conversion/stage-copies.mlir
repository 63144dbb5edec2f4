// Without DMA, a copy loads where it starts and stores where it is waited for.
// RUN: fly-opt %s -fly-place-shared -fly-stage-copies | FileCheck %s

!global = !fly.view<global, 256xf32>
!shared = !fly.view<shared, 256xf32>

fly.program @p for "gfx950" {
  %c256 = arith.constant 256 : i32
  %n = fly.dim "n"
  %in = fly.tensor in "in" [%c256] align 16 : !global
  %sometimes = arith.cmpi slt, %n, %c256 : i32

  // CHECK-LABEL: @dma
  // CHECK:       fly.copy_async automatic
  // CHECK-NEXT:  fly.wait
  // CHECK-NOT:   fly.wait
  fly.launch @dma grid(%n) waves 1 {
    %s = fly.shared "s" as(#fly.layout<256:1>) : !shared
    fly.copy_async automatic %s, %in : !shared, !global
    fly.wait %s : !shared
    fly.wait %s : !shared
  }

  // CHECK-LABEL: @deferred
  // CHECK:       %[[LOADED:.*]] = fly.load %in
  // CHECK-NEXT:  fly.set %[[SLOT:.*]], %[[LOADED]]
  // CHECK-NEXT:  fly.barrier
  // CHECK-NEXT:  %[[HELD:.*]] = fly.get %[[SLOT]]
  // CHECK-NEXT:  fly.store %s, %[[HELD]]
  // CHECK-NOT:   fly.wait
  fly.launch @deferred grid(%n) waves 1 {
    %s = fly.shared "s" as(#fly.layout<256:1>) : !shared
    fly.copy_async registers %s, %in : !shared, !global
    fly.barrier
    fly.wait %s : !shared
  }

  // The wait cannot know whether there is anything to store.
  // CHECK-LABEL: @at_once
  // CHECK:       scf.if
  // CHECK-NEXT:    %[[LOADED:.*]] = fly.load %in
  // CHECK-NEXT:    fly.store %s, %[[LOADED]]
  // CHECK-NOT:   fly.wait
  fly.launch @at_once grid(%n) waves 1 {
    %s = fly.shared "s" as(#fly.layout<256:1>) : !shared
    scf.if %sometimes {
      fly.copy_async registers %s, %in : !shared, !global
    }
    fly.wait %s : !shared
  }
}
