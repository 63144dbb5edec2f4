// What a target lacks is refused at the line that asks for it.
// RUN: %cases %s | fly-opt -split-input-file -verify-diagnostics -fly-check-target -o /dev/null

!tile = tensor<64xi32, #fly.dist<registers [], lanes [64:(1)], waves []>>
!operand = vector<8xbf16>

// -----

// expected-error @+1 {{the program names no target}}
fly.program @p {
  %n = fly.dim "n"
  fly.launch @k grid(%n) waves 1 {
    fly.barrier
  }
}

// -----

// expected-error @+1 {{gfx905}}
fly.program @p for "gfx905" {
  %n = fly.dim "n"
  fly.launch @k grid(%n) waves 1 {
    fly.barrier
  }
}

// -----

fly.program @p for "gfx950" {
  %n = fly.dim "n"
// expected-error @+1 {{32 waves of gfx950 are 2048 threads, but a workgroup has at most 1024}}
  fly.launch @k grid(%n) waves 32 {
    fly.barrier
  }
}

// -----

fly.program @p for "gfx1201" {
  %n = fly.dim "n"
  fly.launch @k grid(%n) waves 1 {
// expected-error @+1 {{this 64 i32 tile is spread over 64 lanes, but a wave of gfx1201 has 32}}
    %x = fly.iota 0 : !tile
  }
}

// -----

fly.program @p for "gfx950" {
  %n = fly.dim "n"
  fly.launch @k grid(%n) waves 4 {
// expected-error @+1 {{this 64 i32 tile is spread over 1 waves, but the workgroup has 4}}
    %x = fly.iota 0 : !tile
  }
}

// -----

fly.program @p for "gfx1250" {
  %n = fly.dim "n"
  fly.launch @k grid(%n) waves 1 {
    %far = arith.constant 32 : i32
// expected-error @+1 {{a wave of gfx1250 has no lane 32}}
    %x = fly.shuffle lane %n, %far : i32
  }
}

// -----

fly.program @p for "gfx942" {
  %n = fly.dim "n"
  fly.launch @k grid(%n) waves 1 {
    %x = arith.constant dense<1.0> : !operand
    %c = arith.constant dense<0.0> : vector<4xf32>
// expected-error @+1 {{gfx942 has no v_mfma_f32_16x16x32_bf16 for bf16}}
    %y = fly.matrix "v_mfma_f32_16x16x32_bf16" %x, %x, %c : !operand, !operand -> vector<4xf32>
  }
}

// -----

fly.program @p for "sm_90" {
  %n = fly.dim "n"
  fly.launch @k grid(%n) waves 1 {
    // expected-error @+1 {{inline assembly is for AMD GPUs, and the target is sm_90}}
    fly.asm "s_nop 0", "" () : () -> ()
  }
}

// -----

fly.program @p for "sm_90" {
  %n = fly.dim "n"
  fly.launch @k grid(%n) waves 1 {
    // expected-error @+1 {{the priority hint is for AMD GPUs}}
    fly.hint priority [1]
  }
}

// -----

fly.program @p for "sm_90" {
  %n = fly.dim "n"
  %x = fly.tensor in "x" [%n] align 16 : !fly.view<global, ?xi32>
  fly.launch @k grid(%n) waves 1 {
    // expected-error @+1 {{a scalar access is for AMD GPUs}}
    %y = fly.gather scalar %x[%n] : (!fly.view<global, ?xi32>, i32) -> i32
  }
}
