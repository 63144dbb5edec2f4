// What the lowering refuses, though each operation is valid by itself.
// RUN: %cases %s | fly-opt -split-input-file -verify-diagnostics -fly-to-rocdl -o /dev/null

!global = !fly.view<global, 256xf32>
!shared = !fly.view<shared, 256xf32>
!any = !fly.view<global, ?xf32>

fly.program @p for "gfx950" {
  %c1 = arith.constant 1 : i32
  %c256 = arith.constant 256 : i32
  %n = fly.dim "n"
  %in = fly.tensor in "in" [%c256] align 16 : !global
  %any = fly.tensor inout "any" [%n] align 16 : !any
  fly.launch @k grid(%c1) waves 1 {
    %s = fly.shared "s" as(#fly.layout<256:1>) : !shared
    %lane = fly.id lane
    %isFirst = arith.cmpi slt, %lane, %c1 : i32

// -----

// expected-error @+1 {{there is already an allocation named 's'}}
%x = fly.shared "s" as(#fly.layout<256:1>) : !shared

// -----

// expected-error @+1 {{with 'x' the kernel needs 164864 bytes of shared memory, but a workgroup of gfx950 has 163840}}
%x = fly.shared "x" as(#fly.layout<40960:1>) : !fly.view<shared, 40960xf32>

// -----

// expected-error @+1 {{'x' takes 2048 bytes, which do not fit over 's'}}
%x = fly.shared "x" as(#fly.layout<256:1>) over(%s : !shared) : !fly.view<shared, 256xf64>

// -----

// expected-error @+1 {{the size of an allocation must be known at launch}}
%x = fly.shared "x" size %lane : !fly.view<shared, ?xf32>

// -----

// expected-error @+1 {{this copy into 's' may still be in flight when the kernel ends}}
fly.copy_async automatic %s, %in : !shared, !global

// -----

fly.copy_async automatic %s, %in : !shared, !global
// expected-error @+1 {{'s' is read while a copy into it is in flight}}
%x = fly.gather automatic %s[%lane] : (!shared, i32) -> f32

// -----

%x = fly.tile %any[%c1] by [256] : !any -> !global
// expected-error @+1 {{this copy cannot use DMA: a lane's 4 elements may cross the end of the source}}
fly.copy_async dma %s, %x : !shared, !global

// -----

scf.if %isFirst {
// expected-error @+1 {{a barrier needs every lane of the wave}}
  fly.barrier
}

// -----

// expected-error @+1 {{this cannot be a scalar load: the address may differ between lanes}}
%x = fly.gather scalar %in[%lane] : (!global, i32) -> f32
fly.scatter automatic %any[%lane], %x : !any[i32], f32

// -----

// expected-error @+1 {{$0 is a scalar register, but its value may differ between lanes}}
fly.asm "s_mov_b32 m0, $0", "s" (%lane) : (i32) -> ()

// -----

// expected-error @+1 {{invalid instruction}}
fly.asm "v_frobnicate $0", "v" (%lane) : (i32) -> ()

// -----

fly.hint interleave [1, 100]
// expected-error @+1 {{schedules cannot nest}}
fly.hint interleave [1, 100]

// -----

// expected-error @+1 {{this ends a schedule that never began}}
fly.hint done []

// -----

// expected-error @+1 {{this schedule does not end in the block where it begins}}
fly.hint interleave [1, 100]
