// Transposing reads share one address register, with their constants in the instruction, and each
// result is waited for before its use. $N elements of type $T are 8 bytes.
// RUN: sed 's/$T/bf16/g; s/$N/4/g; s/$PLANE/256/' %s > %t.mlir
// RUN: %isa %t.mlir --arch gfx950 | %check_isa -DREAD=ds_read_b64_tr_b16
// RUN: sed 's/$T/i8/g; s/$N/8/g; s/$PLANE/512/' %s > %t.mlir
// RUN: %isa %t.mlir --arch gfx950 | %check_isa -DREAD=ds_read_b64_tr_b8
// RUN: sed 's/$T/f4E2M1FN/g; s/$N/16/g; s/$PLANE/1024/' %s > %t.mlir
// RUN: %isa %t.mlir --arch gfx950 | %check_isa -DREAD=ds_read_b64_tr_b4
// RUN: not %isa %t.mlir --arch gfx942 2>&1 | FileCheck %s --check-prefix=LACKS

// CHECK:      s_barrier
// CHECK:      [[READ]] [[FIRST:v\[[0-9:]+\]]], [[ADDRESS:v[0-9]+]] offset:512{{$}}
// CHECK:      [[READ]] [[SECOND:v\[[0-9:]+\]]], [[ADDRESS]] offset:1536{{$}}
// CHECK-NOT:  buffer_store
// CHECK:      s_waitcnt lgkmcnt(1)
// CHECK:      buffer_store_dwordx2 [[FIRST]]
// CHECK-NOT:  buffer_store
// CHECK:      s_waitcnt lgkmcnt(0)
// CHECK:      buffer_store_dwordx2 [[SECOND]]

// LACKS: .mlir:{{[0-9]+}}{{.*}} error: gfx942 has no transposing read of 4-bit elements

!global = !fly.view<global, 4x64x$Nx$T>
!shared = !fly.view<shared, 4x64x$Nx$T>

fly.program @transpose {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c3 = arith.constant 3 : i32
  %c4 = arith.constant 4 : i32
  %c64 = arith.constant 64 : i32
  %run = arith.constant $N : i32
  %in = fly.tensor in "in" [%c4, %c64, %run] align 16 : !global
  %out = fly.tensor out "out" [%c4, %c64, %run] align 16 : !global
  fly.launch @transpose grid(%c1) waves 2 {
    %s = fly.shared "s" as(#fly.layout<(4,64,$N):($PLANE,$N,1)>) : !shared
    fly.copy_async automatic %s, %in : !shared, !global
    fly.wait %s : !shared
    fly.barrier
    %lane = fly.id lane
    %wave = fly.id wave
    %x = fly.gather transposing %s[%c1, %lane, %c0] : (!shared, i32, i32, i32) -> vector<$Nx$T>
    %y = fly.gather transposing %s[%c3, %lane, %c0] : (!shared, i32, i32, i32) -> vector<$Nx$T>
    %other = arith.subi %c3, %wave : i32
    fly.scatter buffer %out[%wave, %lane, %c0], %x : !global[i32, i32, i32], vector<$Nx$T>
    fly.scatter buffer %out[%other, %lane, %c0], %y : !global[i32, i32, i32], vector<$Nx$T>
  }
}
