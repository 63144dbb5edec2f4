// The assembly does not say that it writes SCC; the compiler reads that from its text. So the
// comparison that both selects share is not left in SCC across it.
// RUN: %isa %s --arch gfx942 | %check_isa
// RUN: %isa %s --arch gfx950 | %check_isa
// RUN: %isa %s --arch gfx1201 | %check_isa
// RUN: %isa %s --arch gfx1250 | %check_isa
// RUN: flyc compile %s --arch gfx950 --emit llvm | FileCheck %s --check-prefix=IR

// CHECK:     s_cmp_{{lt|gt|ge|le}}_i32
// CHECK:     s_xor_b32 {{.*}}, 0x1234
// CHECK-NOT: s_cselect
// CHECK:     {{s_cmp_|s_and_b}}
// CHECK:     s_cselect_b32

// IR: asm sideeffect "s_xor_b32 $0, $1, 0x1234", "=&s,s,~{scc}"

!out = !fly.view<global, 64xi32>

fly.program @scc {
  %c1 = arith.constant 1 : i32
  %c64 = arith.constant 64 : i32
  %a = fly.scalar "a" : i32
  %b = fly.scalar "b" : i32
  %out = fly.tensor out "out" [%c64] align 4 : !out
  fly.launch @scc grid(%c1) waves 1 {
    %less = arith.cmpi slt, %a, %b : i32
    %before = arith.select %less, %a, %c64 : i32
    %flipped = fly.asm "s_xor_b32 $0, $1, 0x1234", "ss" (%before) : (i32) -> i32
    %after = arith.select %less, %flipped, %b : i32
    %lane = fly.id lane
    fly.scatter automatic %out[%lane], %after : !out[i32], i32
  }
}
