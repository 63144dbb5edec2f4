// What a program refuses outside its kernels.
// RUN: %cases %s | fly-opt -split-input-file -verify-diagnostics -o /dev/null

!floats = !fly.view<global, ?xf32>

fly.program @p {
  %n = fly.dim "n"
  %in = fly.tensor in "in" [%n] align 4 : !floats
  fly.launch @k grid(%n) waves 1 { fly.barrier }

// -----

// expected-error @+1 {{the name 'n' is already taken}}
%x = fly.dim "n"

// -----

// expected-error @+1 {{the name 'k' is already taken}}
fly.launch @k grid(%n) waves 1 { fly.barrier }

// -----

// expected-error @+1 {{'a b' is not a valid name}}
%x = fly.dim "a b"

// -----

// expected-error @+1 {{'x' cannot be a multiple of 8 that is at most 4}}
%x = fly.dim "x" multiple_of 8 max 4

// -----

// expected-error @+1 {{only an integer can be unsigned}}
%x = fly.scalar "x" unsigned : f32

// -----

// expected-error @+1 {{f32 cannot be unsigned}}
%x = fly.tensor in "x" [%n] align 4 unsigned : !floats

// -----

// expected-error @+1 {{strides cannot be multiples of -1}}
%x = fly.tensor in "x" [%n] align 4 strided -1 : !floats

// -----

// expected-error @+1 {{expected a view of global memory with 2 axes}}
%x = fly.tensor in "x" [%n, %n] align 4 : !floats

// -----

// expected-error @+1 {{an extent differs from the 8 in the view's type}}
%x = fly.tensor in "x" [%n] align 4 : !fly.view<global, 8xf32>

// -----

// expected-error @+1 {{a power of two from one element to 4096 bytes, not 2}}
%x = fly.tensor in "x" [%n] align 2 : !floats

// -----

// expected-error @+1 {{only a whole, dense, writable tensor can be zeroed}}
fly.zero %in : !floats

// -----

// expected-error @+1 {{a grid has 1 to 3 axes, not 4}}
fly.launch @j grid(%n, %n, %n, %n) waves 1 { fly.barrier }

// -----

// expected-error @+1 {{a workgroup has 1 to 32 waves (1024 threads at most), not 33}}
fly.launch @j grid(%n) waves 33 { fly.barrier }

// -----

// expected-error @+1 {{a SIMD holds 1 to 16 waves, not 17}}
fly.launch @j grid(%n) waves 1 occupancy 17 { fly.barrier }

// -----

// expected-error @+1 {{fly.id needs threads to run on}}
%x = fly.id lane

// -----

// expected-error @+1 {{flyc cannot compile fly.program here}}
fly.program @inner {
%m = fly.dim "m"
fly.launch @k grid(%m) waves 1 { fly.barrier }
}
