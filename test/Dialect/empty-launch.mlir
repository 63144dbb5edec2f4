// A kernel with no body reads back as it prints, and compiles.
// RUN: fly-opt %s | fly-opt | FileCheck %s
// RUN: %isa %s --arch gfx950 | grep s_endpgm

// CHECK:      fly.launch @nothing grid(%{{.*}}) waves 1 {
// CHECK-NEXT: }
fly.program @nothing {
  %one = arith.constant 1 : i32
  fly.launch @nothing grid(%one) waves 1 {}
}
