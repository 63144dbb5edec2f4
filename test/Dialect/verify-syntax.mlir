// What the types and attributes refuse.
// RUN: %cases %s | fly-opt -split-input-file -verify-diagnostics -o /dev/null

// -----

// expected-error @+1 {{expected a step with 2 coordinates}}
#d = #fly.dist<registers [4:(0,1)], lanes [64:(1)], waves []>

// -----

// expected-error @+1 {{a mode steps along one axis only}}
#d = #fly.dist<registers [4:(1,1)], lanes [], waves []>

// -----

// expected-error @+1 {{axis 0}}
#d = #fly.dist<registers [4:(1)], lanes [64:(2)], waves []>

// -----

// expected-error @+1 {{stride}}
#l = #fly.layout<(4,4):(1,2,3)>

// -----

// expected-error @+1 {{a view has 1 to 8 axes, not 0}}
!v = !fly.view<global, f32>

// -----

// expected-error @+1 {{a view's static extents must be from 1 to 2^31 - 1, not 0}}
!v = !fly.view<global, 0xf32>

// -----

// expected-error @+1 {{memory cannot hold elements of type 'i1'}}
!v = !fly.view<global, 4xi1>

// -----

// expected-error @+1 {{'p' launches no kernel}}
fly.program @p { %n = fly.dim "n" }

// -----

// expected-error @+1 {{'2p' is not a valid name}}
fly.program @"2p" { %n = fly.dim "n" }
