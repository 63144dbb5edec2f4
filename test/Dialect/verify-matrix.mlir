// What the matrix operations refuse.
// RUN: %cases %s | fly-opt -split-input-file -verify-diagnostics -o /dev/null

!a = tensor<16x32xbf16, #fly.dist<registers [8:(0,1)], lanes [16:(1,0), 4:(0,8)], waves []>>
!c = tensor<16x16xf32, #fly.dist<registers [4:(1,0)], lanes [16:(0,1), 4:(4,0)], waves []>>
!halves = tensor<16x16xf16, #fly.dist<registers [4:(1,0)], lanes [16:(0,1), 4:(4,0)], waves []>>
!tall = tensor<32x32xbf16, #fly.dist<registers [8:(0,1), 2:(16,0)], lanes [16:(1,0), 4:(0,8)], waves []>>
!turned = tensor<16x32xbf16, #fly.dist<registers [8:(1,0)], lanes [32:(0,1), 2:(8,0)], waves []>>
!otherK = tensor<16x32xbf16, #fly.dist<registers [8:(0,4)], lanes [16:(1,0), 4:(0,1)], waves []>>
!otherRows = tensor<16x32xbf16, #fly.dist<registers [8:(0,1)], lanes [4:(4,0), 4:(1,0), 4:(0,8)], waves []>>
!byWave = tensor<32x32xbf16, #fly.dist<registers [8:(0,1)], lanes [16:(1,0), 4:(0,8)], waves [2:(16,0)]>>
!everyWave = tensor<16x32xbf16, #fly.dist<registers [8:(0,1)], lanes [16:(1,0), 4:(0,8)], waves [2:(0,0)]>>
!allRows = tensor<32x16xf32, #fly.dist<registers [4:(1,0), 2:(16,0)], lanes [16:(0,1), 4:(4,0)], waves [2:(0,0)]>>
!fp4 = tensor<16x128xf4E2M1FN, #fly.dist<registers [32:(0,1)], lanes [16:(1,0), 4:(0,32)], waves []>>
!scales = tensor<16x4xf8E8M0FNU, #fly.dist<registers [], lanes [16:(1,0), 4:(0,1)], waves []>>
!otherScales = tensor<16x4xf8E8M0FNU, #fly.dist<registers [], lanes [4:(4,0), 4:(1,0), 4:(0,1)], waves []>>
!words = vector<4xi32>
!four = vector<4xf32>
!eight = vector<8xbf16>

fly.program @p {
  %c1 = arith.constant 1 : i32
  fly.launch @k grid(%c1) waves 1 {
    %a = arith.constant dense<1.0> : !a
    %c = arith.constant dense<1.0> : !c
    %halves = arith.constant dense<1.0> : !halves
    %tall = arith.constant dense<1.0> : !tall
    %turned = arith.constant dense<1.0> : !turned
    %otherK = arith.constant dense<1.0> : !otherK
    %otherRows = arith.constant dense<1.0> : !otherRows
    %byWave = arith.constant dense<1.0> : !byWave
    %everyWave = arith.constant dense<1.0> : !everyWave
    %allRows = arith.constant dense<1.0> : !allRows
    %fp4 = arith.constant dense<1.0> : !fp4
    %scales = arith.constant dense<1.0> : !scales
    %otherScales = arith.constant dense<1.0> : !otherScales
    %words = arith.constant dense<1> : !words
    %four = arith.constant dense<1.0> : !four
    %eight = arith.constant dense<1.0> : !eight

// -----

// expected-error @+1 {{there is no matrix instruction v_mfma_f32_16x16x32_f16 for bf16 times bf16}}
%y = fly.mma "v_mfma_f32_16x16x32_f16" %a, %a, %c : !a, !a -> !c

// -----

// expected-error @+1 {{accumulates in f32, not in f16}}
%y = fly.mma "v_mfma_f32_16x16x32_bf16" %a, %a, %halves : !a, !a -> !halves

// -----

// expected-error @+1 {{takes no scales}}
%y = fly.mma "v_mfma_f32_16x16x32_bf16" %a, %a, %c scales(%scales, %scales : !scales, !scales) : !a, !a -> !c

// -----

// expected-error @+1 {{takes two scales}}
%y = fly.mma "v_mfma_scale_f32_16x16x128_f8f6f4" %fp4, %fp4, %c scales(%scales : !scales) : !fp4, !fp4 -> !c

// -----

// expected-error @+1 {{cannot multiply A (32x32 bf16) by the transpose of B (16x32 bf16) into C (16x16 f32)}}
%y = fly.mma "v_mfma_f32_16x16x32_bf16" %tall, %a, %c : !tall, !a -> !c

// -----

// expected-error @+1 {{A does not fit v_mfma_f32_16x16x32_bf16}}
%y = fly.mma "v_mfma_f32_16x16x32_bf16" %turned, %a, %c : !turned, !a -> !c

// -----

// expected-error @+1 {{A and B order K differently}}
%y = fly.mma "v_mfma_f32_16x16x32_bf16" %a, %otherK, %c : !a, !otherK -> !c

// -----

// expected-error @+1 {{C orders its rows or columns differently from A and B}}
%y = fly.mma "v_mfma_f32_16x16x32_bf16" %otherRows, %a, %c : !otherRows, !a -> !c

// -----

// expected-error @+1 {{each wave must hold the rows of A and B that its part of C needs}}
%y = fly.mma "v_mfma_f32_16x16x32_bf16" %byWave, %everyWave, %allRows : !byWave, !everyWave -> !allRows

// -----

// expected-error @+1 {{the scales of A must be 16x4 e8m0, not 16x32 bf16}}
%y = fly.mma "v_mfma_scale_f32_16x16x128_f8f6f4" %fp4, %fp4, %c scales(%a, %scales : !a, !scales) : !fp4, !fp4 -> !c

// -----

// expected-error @+1 {{B and its scales order their rows or K differently}}
%y = fly.mma "v_mfma_scale_f32_16x16x128_f8f6f4" %fp4, %fp4, %c scales(%scales, %otherScales : !scales, !otherScales) : !fp4, !fp4 -> !c

// -----

// expected-error @+1 {{there is no matrix instruction v_mfma for 8 bf16 times 8 bf16}}
%y = fly.matrix "v_mfma" %eight, %eight, %four : !eight, !eight -> !four

// -----

// expected-error @+1 {{takes 4 f32 in each lane, not 4 i32}}
%y = fly.matrix "v_mfma_f32_16x16x32_bf16" %eight, %eight, %words : !eight, !eight -> !words

// -----

// expected-error @+1 {{takes no scales}}
%y = fly.matrix "v_mfma_f32_16x16x32_bf16" %eight, %eight, %four scales(%c1, %c1) formats [0, 0] select [0, 0] : !eight, !eight -> !four

// -----

// expected-error @+1 {{takes two scales, two formats and two selectors}}
%y = fly.matrix "v_mfma_scale_f32_16x16x128_f8f6f4" %words, %words, %four scales(%c1, %c1) formats [4] select [0, 0] : !words, !words -> !four

// -----

// expected-error @+1 {{format codes run from 0 to 4, not 5}}
%y = fly.matrix "v_mfma_scale_f32_16x16x128_f8f6f4" %words, %words, %four scales(%c1, %c1) formats [4, 5] select [0, 0] : !words, !words -> !four

// -----

// expected-error @+1 {{scale selectors run from 0 to 3, not 4}}
%y = fly.matrix "v_mfma_scale_f32_16x16x128_f8f6f4" %words, %words, %four scales(%c1, %c1) formats [4, 4] select [4, 0] : !words, !words -> !four

// -----

// expected-error @+1 {{an operand of format 0 is 8 dwords, not 4 i32}}
%y = fly.matrix "v_mfma_scale_f32_16x16x128_f8f6f4" %words, %words, %four scales(%c1, %c1) formats [0, 4] select [0, 0] : !words, !words -> !four
