// Two loads that stand before four matrix instructions are spread among them, and pinned there.
// RUN: fly-opt %s -fly-distribute -fly-interleave \
// RUN:   | FileCheck %s --implicit-check-not=rocdl.mfma --implicit-check-not=buffer.load --implicit-check-not=fly.hint

// CHECK:         rocdl.sched.barrier 0
// CHECK:         rocdl.mfma
// CHECK:         buffer.load
// CHECK-NEXT:    rocdl.sched.barrier 0
// CHECK-COUNT-2: rocdl.mfma
// CHECK:         buffer.load
// CHECK-NEXT:    rocdl.sched.barrier 0
// CHECK:         rocdl.mfma
// CHECK:         rocdl.sched.barrier 0

!data = !fly.view<global, 64x4xf32>
!operand = vector<8xf16>
!four = vector<4xf32>

fly.program @p for "gfx950" {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c4 = arith.constant 4 : i32
  %c64 = arith.constant 64 : i32
  %a = fly.tensor in "a" [%c64, %c4] align 16 : !data
  %b = fly.tensor inout "b" [%c64, %c4] align 16 : !data
  fly.launch @k grid(%c1) waves 1 {
    %lane = fly.id lane
    %one = arith.constant dense<1.0> : !operand
    %p0 = arith.constant dense<0.0> : !four
    fly.hint interleave [1, 100]
    %x = fly.gather buffer %a[%lane, %c0] : (!data, i32, i32) -> !four
    %y = fly.gather buffer %b[%lane, %c0] : (!data, i32, i32) -> !four
    %p1 = fly.matrix "v_mfma_f32_16x16x32_f16" %one, %one, %p0 : !operand, !operand -> !four
    %p2 = fly.matrix "v_mfma_f32_16x16x32_f16" %one, %one, %p1 : !operand, !operand -> !four
    %p3 = fly.matrix "v_mfma_f32_16x16x32_f16" %one, %one, %p2 : !operand, !operand -> !four
    %p4 = fly.matrix "v_mfma_f32_16x16x32_f16" %one, %one, %p3 : !operand, !operand -> !four
    fly.hint done []
    %result = math.fma %x, %y, %p4 : !four
    fly.scatter buffer %b[%lane, %c0], %result : !data[i32, i32], !four
  }
}
