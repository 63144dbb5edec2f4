// What arithmetic, control flow and the other operations on registers refuse.
// RUN: %cases %s | fly-opt -split-input-file -verify-diagnostics -o /dev/null

#byLane = #fly.dist<registers [2:(64)], lanes [64:(1)], waves []>
#inPairs = #fly.dist<registers [2:(1)], lanes [64:(2)], waves []>
!tile = tensor<128xi32, #byLane>

fly.program @p {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c4 = arith.constant 4 : i32
  %c64 = arith.constant 64 : i32
  fly.launch @k grid(%c1) waves 1 {
    %tile = fly.iota 0 : !tile
    %lane = fly.id lane
    %true = arith.constant true
    %real = arith.constant 1.0 : f32
    %half = arith.constant 1.0 : f16
    %fp8 = arith.constant 1.0 : f8E4M3FN
    %wide = arith.constant 1 : i64
    %four = arith.constant dense<1.0> : vector<4xf32>

// -----

// expected-error @+1 {{the lane id has no axis 1}}
%x = fly.id lane axis 1

// -----

// expected-error @+1 {{flyc cannot compile math.sin}}
%x = math.sin %real : f32

// -----

// expected-error @+1 {{arith.constant takes scalars, vectors and tiles, not index}}
%x = arith.constant 1 : index

// -----

// expected-error @+1 {{a constant has one value for all of its elements}}
%x = arith.constant dense<[1, 2]> : vector<2xi32>

// -----

%x = arith.constant dense<true> : tensor<128xi1, #inPairs>
// expected-error @+1 {{expected condition type to have the same shape}}
%y = arith.select %x, %tile, %tile : tensor<128xi1, #inPairs>, !tile

// -----

// expected-error @+1 {{math.exp2 works on f32, not on f16}}
%x = math.exp2 %half : f16

// -----

// expected-error @+1 {{there is no arithmetic on f8e4m3; cast it to f32 first}}
%x = arith.addf %fp8, %fp8 : f8E4M3FN

// -----

// expected-error @+1 {{floats narrower than 16 bits convert only to and from f32}}
%x = arith.extf %fp8 : f8E4M3FN to f16

// -----

// expected-error @+1 {{conversions always round to nearest even}}
%x = arith.truncf %real upward : f32 to f16

// -----

// expected-error @+1 {{a loop counts in signed i32}}
scf.for %i = %wide to %wide step %wide : i64 {}

// -----

// expected-error @+1 {{a loop's step must be positive, not 0}}
scf.for %i = %c0 to %c4 step %c0 : i32 {}

// -----

// expected-error @+1 {{coordinates are i32}}
%x = fly.iota 0 : tensor<128xf32, #byLane>

// -----

// expected-error @+1 {{a 128 i32 tile has no axis 1}}
%x = fly.iota 1 : !tile

// -----

// expected-error @+1 {{cannot rearrange f32 as 128 i32}}
%x = fly.rearrange %real : f32 -> !tile

// -----

// expected-error @+1 {{cannot combine 4 f32 with 128 f32}}
%x = fly.rearrange %four : vector<4xf32> -> tensor<128xf32, #byLane>

// -----

// expected-error @+1 {{do not hold the wanted 128 i32; redistribute it}}
%x = fly.rearrange %tile : !tile -> tensor<128xi32, #inPairs>

// -----

// expected-error @+1 {{a boolean has no bits to reinterpret}}
%x = fly.pack %true : (i1) -> i32

// -----

// expected-error @+1 {{each thread has 32 bits, but i64 takes 64}}
%x = fly.pack %real : (f32) -> i64

// -----

// expected-error @+1 {{cannot extract f32 from f32: expected a vector}}
%x = fly.extract %real[0] : f32 -> f32

// -----

// expected-error @+1 {{2 elements from index 3 lie outside a vector of 4}}
%x = fly.extract %four[3] : vector<4xf32> -> vector<2xf32>

// -----

%x = arith.constant dense<1.0> : tensor<128xf8E4M3FN, #byLane>
// expected-error @+1 {{cannot take the add of f8e4m3; cast it first}}
%y = fly.reduce add %x axis 0 : tensor<128xf8E4M3FN, #byLane> -> !tile

// -----

// expected-error @+1 {{the result's distribution must be registers [], lanes [64:(0)], waves []}}
%x = fly.reduce add %tile axis 0 : !tile -> !tile

// -----

// expected-error @+1 {{every shuffle but 'first' takes a lane}}
%x = fly.shuffle xor %real : f32

// -----

// expected-error @+1 {{a shuffle moves a scalar or a vector}}
%x = fly.shuffle first %tile : !tile

// -----

// expected-error @+1 {{1 results and 1 operands need as many constraint letters, not 'v'}}
%x = fly.asm "", "v" (%lane) : (i32) -> i32

// -----

// expected-error @+1 {{$0 cannot have the constraint 'i'}}
%x = fly.asm "", "i" () : () -> i32

// -----

// expected-error @+1 {{$0 must be an integer constant}}
fly.asm "", "i" (%lane) : (i32) -> ()

// -----

// expected-error @+1 {{$0 is f16, which is not a register tuple}}
fly.asm "", "v" (%half) : (f16) -> ()

// -----

// expected-error @+1 {{the text has 2 places for values, but there are 1}}
fly.print "{} {}" ["i64"] (%wide)

// -----

// expected-error @+1 {{'int' is not an element type}}
fly.print "{}" ["int"] (%wide)

// -----

// expected-error @+1 {{the priority hint takes 1 numbers}}
fly.hint priority [1, 2]

// -----

// expected-error @+1 {{the priority hint takes 0 to 3 there, not 4}}
fly.hint priority [4]
