// The scaled MFMA keeps cbsz, blgp, both opsels and both scales, each on its own side.
// RUN: %isa %s --arch gfx950 | %check_isa

// Assembly makes the operands, so that the listing says which register is which. A selector's low
// bit is in op_sel and its high bit in op_sel_hi.
// CHECK-DAG: v_mov_b32_e32 [[SA:v[0-9]+]], 0x11111111
// CHECK-DAG: v_mov_b32_e32 [[SB:v[0-9]+]], 0x22222222
// CHECK: v_mfma_scale_f32_16x16x128_f8f6f4 {{.*}}, [[SA]], [[SB]] op_sel:[1,0,0] op_sel_hi:[0,1,0] cbsz:4 blgp:1{{$}}
// CHECK: v_mfma_scale_f32_16x16x128_f8f6f4 {{.*}}, [[SB]], [[SA]] op_sel:[0,1,0] op_sel_hi:[1,1,0] blgp:4{{$}}
// CHECK: v_mfma_scale_f32_16x16x128_f8f6f4 {{.*}}, [[SA]], [[SB]] op_sel:[1,0,0] op_sel_hi:[1,0,0] cbsz:2 blgp:3{{$}}

!in = !fly.view<global, 64x8xi32>
!out = !fly.view<global, 64x4xf32>

fly.program @scaled {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c4 = arith.constant 4 : i32
  %c8 = arith.constant 8 : i32
  %c64 = arith.constant 64 : i32
  %in = fly.tensor in "in" [%c64, %c8] align 16 : !in
  %out = fly.tensor out "out" [%c64, %c4] align 16 : !out
  fly.launch @scaled grid(%c1) waves 1 {
    %lane = fly.id lane
    %fp4 = fly.gather automatic %in[%lane, %c0] : (!in, i32, i32) -> vector<4xi32>
    %fp6 = fly.gather automatic %in[%lane, %c0] : (!in, i32, i32) -> vector<6xi32>
    %fp8 = fly.gather automatic %in[%lane, %c0] : (!in, i32, i32) -> vector<8xi32>
    %sa, %sb = fly.asm "v_mov_b32 $0, 0x11111111\nv_mov_b32 $1, 0x22222222\ns_nop 3", "vv" ()
        : () -> (i32, i32)
    %zero = arith.constant dense<0.0> : vector<4xf32>
    %x = fly.matrix "v_mfma_scale_f32_16x16x128_f8f6f4" %fp4, %fp8, %zero
        scales(%sa, %sb) formats [4, 1] select [1, 2] : vector<4xi32>, vector<8xi32> -> vector<4xf32>
    %y = fly.matrix "v_mfma_scale_f32_16x16x128_f8f6f4" %fp8, %fp4, %x
        scales(%sb, %sa) formats [0, 4] select [2, 3] : vector<8xi32>, vector<4xi32> -> vector<4xf32>
    %z = fly.matrix "v_mfma_scale_f32_16x16x128_f8f6f4" %fp6, %fp6, %y
        scales(%sa, %sb) formats [2, 3] select [3, 0] : vector<6xi32>, vector<6xi32> -> vector<4xf32>
    fly.scatter automatic %out[%lane, %c0], %z : !out[i32, i32], vector<4xf32>
  }
}
