// A flag must not overtake the write-back before it, even where nothing else is in flight.
// RUN: %isa %s --arch gfx942 | FileCheck %s
// RUN: %isa %s --arch gfx950 | FileCheck %s

!flags = !fly.view<global, 4xi32>

fly.program @release {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c4 = arith.constant 4 : i32
  %flags = fly.tensor inout "flags" [%c4] align 16 : !flags

  // CHECK-LABEL: by_fence:
  // CHECK:       buffer_wbl2 sc1
  // CHECK-NOT:   global_atomic
  // CHECK:       s_waitcnt vmcnt(0)
  // CHECK:       global_atomic_swap
  fly.launch @by_fence grid(%c1) waves 1 {
    fly.fence release device
    %old = fly.atomic swap relaxed device %flags[%c0] (%c1) : (!flags, i32, i32) -> i32
    %again = fly.atomic swap relaxed device %flags[%c1] (%old) : (!flags, i32, i32) -> i32
  }

  // CHECK-LABEL: by_atomic:
  // CHECK:       buffer_wbl2 sc0 sc1
  // CHECK-NOT:   global_atomic
  // CHECK:       s_waitcnt vmcnt(0)
  // CHECK:       global_atomic_swap
  fly.launch @by_atomic grid(%c1) waves 1 {
    %old = fly.atomic swap release system %flags[%c0] (%c1) : (!flags, i32, i32) -> i32
    %again = fly.atomic swap relaxed device %flags[%c1] (%old) : (!flags, i32, i32) -> i32
  }
}
