// Each kernel becomes a function of the host values that it uses, in the LLVM and ROCDL dialects.
// RUN: fly-opt %s -fly-to-rocdl \
// RUN:   | FileCheck %s --implicit-check-not=fly. --implicit-check-not=arith. --implicit-check-not=scf.

!floats = !fly.view<global, ?xf32>

fly.program @p for "gfx1201" {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %n = fly.dim "n"
  %value = fly.scalar "value" : f32
  %out = fly.tensor out "out" [%n] align 4 : !floats

  // CHECK-LABEL: llvm.func {{.*}}@fill(
  // CHECK-DAG:   !llvm.ptr<1>
  // CHECK-DAG:   : f32
  // CHECK:       llvm.cond_br
  // CHECK:       llvm.store
  fly.launch @fill grid(%c1) waves 1 {
    scf.for %i = %c0 to %n step %c1 : i32 {
      fly.scatter automatic %out[%i], %value : !floats[i32], f32
    }
  }

  // CHECK-LABEL: llvm.func {{.*}}@meet()
  // CHECK:       llvm.inline_asm has_side_effects "; fly.order"
  // CHECK:       rocdl.s.barrier.signal
  // CHECK:       rocdl.s.barrier.wait
  fly.launch @meet grid(%n) waves 2 {
    fly.barrier
  }
}
