// Priorities, sleeps and barriers reach the code in order, and scheduling hints shape it.
// RUN: %isa %s --arch gfx942 | %check_isa
// RUN: %isa %s --arch gfx950 | %check_isa

!data = !fly.view<global, 2x64x4xf16>
!operand = vector<4xf16>
!sums = !fly.view<global, 64x4xf32>

fly.program @hints {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c2 = arith.constant 2 : i32
  %c4 = arith.constant 4 : i32
  %c64 = arith.constant 64 : i32
  %in = fly.tensor in "in" [%c2, %c64, %c4] align 16 : !data
  %out = fly.tensor out "out" [%c64, %c4] align 16 : !sums

  // CHECK-LABEL: {{^}}timing:
  // CHECK: s_setprio 3
  // CHECK: s_sleep 5
  // CHECK: s_barrier
  // CHECK: s_setprio 0
  fly.launch @timing grid(%c1) waves 2 {
    fly.hint priority [3]
    fly.hint sleep [5]
    fly.barrier
    fly.hint priority [0]
  }

  // Left alone, LLVM issues both loads first.
  // CHECK-LABEL: {{^}}free:
  // CHECK-COUNT-2: buffer_load
  // CHECK-COUNT-2: v_mfma
  fly.launch @free grid(%c1) waves 1 {
    %lane = fly.id lane
    %zero = arith.constant dense<0.0> : vector<4xf32>
    %x = fly.gather buffer %in[%c0, %lane, %c0] : (!data, i32, i32, i32) -> !operand
    %p = fly.matrix "v_mfma_f32_16x16x16_f16" %x, %x, %zero : !operand, !operand -> vector<4xf32>
    %y = fly.gather buffer %in[%c1, %lane, %c0] : (!data, i32, i32, i32) -> !operand
    %q = fly.matrix "v_mfma_f32_16x16x16_f16" %y, %y, %p : !operand, !operand -> vector<4xf32>
    fly.scatter buffer %out[%lane, %c0], %q : !sums[i32, i32], vector<4xf32>
  }

  // CHECK-LABEL: {{^}}boundary:
  // CHECK: buffer_load
  // CHECK: v_mfma
  // CHECK: buffer_load
  // CHECK: v_mfma
  fly.launch @boundary grid(%c1) waves 1 {
    %lane = fly.id lane
    %zero = arith.constant dense<0.0> : vector<4xf32>
    %x = fly.gather buffer %in[%c0, %lane, %c0] : (!data, i32, i32, i32) -> !operand
    %p = fly.matrix "v_mfma_f32_16x16x16_f16" %x, %x, %zero : !operand, !operand -> vector<4xf32>
    fly.hint boundary [0]
    %y = fly.gather buffer %in[%c1, %lane, %c0] : (!data, i32, i32, i32) -> !operand
    %q = fly.matrix "v_mfma_f32_16x16x16_f16" %y, %y, %p : !operand, !operand -> vector<4xf32>
    fly.scatter buffer %out[%lane, %c0], %q : !sums[i32, i32], vector<4xf32>
  }

  // CHECK-LABEL: {{^}}groups:
  // CHECK: buffer_load
  // CHECK: v_mfma
  // CHECK: buffer_load
  // CHECK: v_mfma
  fly.launch @groups grid(%c1) waves 1 {
    %lane = fly.id lane
    %zero = arith.constant dense<0.0> : vector<4xf32>
    %x = fly.gather buffer %in[%c0, %lane, %c0] : (!data, i32, i32, i32) -> !operand
    %p = fly.matrix "v_mfma_f32_16x16x16_f16" %x, %x, %zero : !operand, !operand -> vector<4xf32>
    %y = fly.gather buffer %in[%c1, %lane, %c0] : (!data, i32, i32, i32) -> !operand
    %q = fly.matrix "v_mfma_f32_16x16x16_f16" %y, %y, %p : !operand, !operand -> vector<4xf32>
    fly.hint group [0x20, 1, 0]
    fly.hint group [0x8, 1, 0]
    fly.hint group [0x20, 1, 0]
    fly.hint group [0x8, 1, 0]
    fly.scatter buffer %out[%lane, %c0], %q : !sums[i32, i32], vector<4xf32>
  }
}
