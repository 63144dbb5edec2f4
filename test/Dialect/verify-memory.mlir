// What views, and the accesses to them, refuse.
// RUN: %cases %s | fly-opt -split-input-file -verify-diagnostics -o /dev/null

!global = !fly.view<global, 64xf32>
!shared = !fly.view<shared, 64xf32>
!square = !fly.view<shared, 4x4xf32>
!tile = tensor<64xf32, #fly.dist<registers [], lanes [64:(1)], waves []>>

fly.program @p {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c4 = arith.constant 4 : i32
  %c64 = arith.constant 64 : i32
  %in = fly.tensor in "in" [%c64] align 4 : !global
  %out = fly.tensor out "out" [%c64] align 4 : !global
  fly.launch @k grid(%c1) waves 1 {
    %s = fly.shared "s" as(#fly.layout<64:1>) : !shared
    %square = fly.shared "square" as(#fly.layout<(4,4):(4,1)>) : !square
    %address = fly.address %in : !global
    %tile = fly.load %in : !global -> !tile
    %real = arith.constant 1.0 : f32

// -----

// expected-error @+1 {{1 extents need as many strides, not 2}}
%x = fly.view %address [%c64] strides [%address, %address] align 4 : !global

// -----

// expected-error @+1 {{an allocation is a view of shared memory, with a layout or a size}}
%x = fly.shared "x" : !shared

// -----

// expected-error @+1 {{only a static allocation can lie over another}}
%x = fly.shared "x" size %c4 over(%s : !shared) : !fly.view<shared, ?xf32>

// -----

// expected-error @+1 {{an allocation with a run-time size has one dynamic axis}}
%x = fly.shared "x" size %c4 : !shared

// -----

// expected-error @+1 {{the layout 32:1 does not have the shape 64 f32}}
%x = fly.shared "x" as(#fly.layout<32:1>) : !shared

// -----

// expected-error @+1 {{a swizzle's shift must be at least its bits}}
%x = fly.shared "x" as(#fly.layout<64:1, xor(3,0,2)>) : !shared

// -----

// expected-error @+1 {{a tile of a 64 f32 view needs 1 extents and 1 indices}}
%x = fly.tile %in[%c0, %c0] by [4] : !global -> !global

// -----

// expected-error @+1 {{expected a size for each dynamic extent}}
%x = fly.tile %in[%c0] by [4] : !global -> !fly.view<global, ?xf32>

// -----

// expected-error @+1 {{a tile's step must be from 1 to 2^31 - 1, not 0}}
%x = fly.tile %in[%c0] by [0] : !global -> !global

// -----

// expected-error @+1 {{a 16 f32 tile at 64 on axis 0 lies outside this 64 f32 of shared memory}}
%x = fly.tile %s[%c4] by [16] : !shared -> !fly.view<shared, 16xf32>

// -----

// expected-error @+1 {{this part of a 64 f32 view cannot be 64 i32}}
%x = fly.tile %in[%c0] by [64] : !global -> !fly.view<global, 64xi32>

// -----

// expected-error @+1 {{a 4x4 f32 view has no axis 2}}
%x = fly.slice %square[%c0] axis 2 : !square -> !fly.view<shared, 4xf32>

// -----

// expected-error @+1 {{index 4 lies outside this 4x4 f32 of shared memory}}
%x = fly.slice %square[%c4] axis 0 : !square -> !fly.view<shared, 4xf32>

// -----

// expected-error @+1 {{the order must list each of 2 axes once}}
%x = fly.permute %square [1, 1] : !square -> !square

// -----

// expected-error @+1 {{only a whole, dense tensor can be read as blocks}}
%x = fly.block %s as(#fly.layout<4:1>) : !shared

// -----

// expected-error @+1 {{needs a plain layout of at most 1 axes}}
%x = fly.block %in as(#fly.layout<(4,4):(4,1)>) : !global

// -----

// expected-error @+1 {{the block layout 4:2 has gaps or overlaps}}
%x = fly.block %in as(#fly.layout<4:2>) : !global

// -----

// expected-error @+1 {{only the outer axes of a strided tensor have run-time strides}}
%x = fly.stride %in axis 0 : !global

// -----

// expected-error @+1 {{the view is 4x4 f32 but the tile is 64 f32}}
%x = fly.load %square : !square -> !tile

// -----

// expected-error @+1 {{cannot write to the input 'in'}}
fly.store %in, %tile : !global, !tile

// -----

%x = fly.view %address [%c64] align 4 readonly : !global
// expected-error @+1 {{cannot write to a read-only view}}
fly.store %x, %tile : !global, !tile

// -----

// expected-error @+1 {{a 4x4 f32 view takes 2 indices, not 1}}
%x = fly.gather automatic %square[%c0] : (!square, i32) -> f32

// -----

// expected-error @+1 {{the view is 64 f32 but the value is i32}}
%x = fly.gather automatic %in[%c0] : (!global, i32) -> i32

// -----

// expected-error @+1 {{each index must be i32, not i64}}
%x = fly.gather automatic %in[%address] : (!global, i64) -> f32

// -----

// expected-error @+1 {{each index must be 64 i32 with the value's distribution, not i32}}
%x = fly.gather automatic %in[%c0] : (!global, i32) -> !tile

// -----

%x = fly.view %address [%c64] align 4 : !fly.view<global, 64xi4>
// expected-error @+1 {{four-bit elements are accessed in pairs}}
%y = fly.gather automatic %x[%c0] : (!fly.view<global, 64xi4>, i32) -> i4

// -----

// expected-error @+1 {{a buffer access needs global memory}}
%x = fly.gather buffer %s[%c0] : (!shared, i32) -> f32

// -----

// expected-error @+1 {{a transposing access needs shared memory}}
%x = fly.gather transposing %in[%c0] : (!global, i32) -> f32

// -----

// expected-error @+1 {{a scalar access loads a scalar or a vector}}
fly.scatter scalar %out[%c0], %real : !global[i32], f32

// -----

// expected-error @+1 {{a scalar load needs read-only memory}}
%x = fly.gather scalar %out[%c0] : (!global, i32) -> f32

// -----

// expected-error @+1 {{an atomic add takes 1 values of type f32}}
%x = fly.atomic add relaxed device %out[%c0] () : (!global, i32) -> f32

// -----

// expected-error @+1 {{there is no atomic xor on f32}}
%x = fly.atomic xor relaxed device %out[%c0] (%real) : (!global, i32, f32) -> f32

// -----

// expected-error @+1 {{an atomic load cannot be release}}
%x = fly.atomic load release device %out[%c0] () : (!global, i32) -> f32

// -----

// expected-error @+1 {{it cannot be relaxed}}
fly.fence relaxed device

// -----

// expected-error @+1 {{an asynchronous copy goes between global and shared memory}}
fly.copy_async automatic %out, %in : !global, !global

// -----

// expected-error @+1 {{cannot write to the input 'in'}}
fly.copy_async automatic %in, %s per_wave : !global, !shared

// -----

%halves = arith.constant dense<0.0> : tensor<64xf32, #fly.dist<registers [], lanes [32:(1)], waves [2:(32)]>>
// expected-error @+1 {{a store by each wave needs the whole tile in each wave}}
fly.store %out, %halves per_wave : !global, tensor<64xf32, #fly.dist<registers [], lanes [32:(1)], waves [2:(32)]>>

// -----

// expected-error @+1 {{cannot copy 64 f32 into 4x4 f32}}
fly.copy_async automatic %square, %in : !square, !global

// -----

// expected-error @+1 {{a lane copies 4, 8 or 16 bytes at once, not 12}}
fly.copy_async automatic %s, %in bytes 12 : !shared, !global

// -----

// expected-error @+1 {{a wait names the shared memory that copies go to}}
fly.wait %in : !global
