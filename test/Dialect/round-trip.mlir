// Every operation prints as it was written, and reads back from either form.
// RUN: fly-opt %s | fly-opt | FileCheck %s
// RUN: fly-opt %s -mlir-print-op-generic | fly-opt | FileCheck %s

// CHECK-DAG: #[[$OPERAND:dist[0-9]*]] = #fly.dist<registers [8:(0,1)], lanes [16:(1,0), 4:(0,8)], waves []>
// CHECK-DAG: #[[$SUMS:dist[0-9]*]] = #fly.dist<registers [4:(1,0)], lanes [16:(0,1), 4:(4,0)], waves []>
#operand = #fly.dist<registers [8:(0,1)], lanes [16:(1,0), 4:(0,8)], waves []>
#sums = #fly.dist<registers [4:(1,0)], lanes [16:(0,1), 4:(4,0)], waves []>
#top = #fly.dist<registers [4:(1,0)], lanes [16:(0,0), 4:(4,0)], waves []>
#half = #fly.dist<registers [], lanes [64:(1)], waves []>
#whole = #fly.dist<registers [2:(64)], lanes [64:(1)], waves []>

// CHECK: fly.program @all for "gfx950" {
fly.program @all for "gfx950" {
  // CHECK: fly.dim "M"
  %M = fly.dim "M"
  // CHECK: fly.dim "K" multiple_of 64 max 8192
  %K = fly.dim "K" multiple_of 64 max 8192
  // CHECK: fly.scalar "eps" : f32
  %eps = fly.scalar "eps" : f32
  // CHECK: fly.scalar "seed" unsigned : i64
  %seed = fly.scalar "seed" unsigned : i64
  // CHECK: fly.tensor in "a"{{ ?}}[%M, %K] align 16 : !fly.view<global, ?x?xbf16>
  %a = fly.tensor in "a" [%M, %K] align 16 : !fly.view<global, ?x?xbf16>
  // CHECK: fly.tensor inout "b"{{ ?}}[%M, %K] align 4 strided 8 unsigned may_overlap : !fly.view<global, ?x?xi32>
  %b = fly.tensor inout "b" [%M, %K] align 4 strided 8 unsigned may_overlap : !fly.view<global, ?x?xi32>
  // CHECK: fly.tensor out "c"{{ ?}}[%M] align 16 : !fly.view<global, ?xf32>
  %c = fly.tensor out "c" [%M] align 16 : !fly.view<global, ?xf32>
  // CHECK: fly.tensor workspace "w"{{ ?}}[%M] align 16 : !fly.view<global, ?xi32>
  %w = fly.tensor workspace "w" [%M] align 16 : !fly.view<global, ?xi32>
  %fits = arith.cmpi sle, %M, %K : i32
  // CHECK: fly.require %{{[0-9]+}}, "M must not exceed K"
  fly.require %fits, "M must not exceed K"
  // CHECK: fly.zero %w : !fly.view<global, ?xi32>
  fly.zero %w : !fly.view<global, ?xi32>
  // CHECK: fly.launch @all grid(%M, %K) waves 1 occupancy 2 shared 1024 dynamic %seed {
  fly.launch @all grid(%M, %K) waves 1 occupancy 2 shared 1024 dynamic %seed {
    // CHECK: fly.id block axis 1
    %row = fly.id block axis 1
    // CHECK: fly.id lane
    %lane = fly.id lane

    // CHECK: fly.shared "sA" as(#fly.layout<(16,32):(32,1), xor(2,3,3)>) at %{{[0-9]+}} : !fly.view<shared, 16x32xbf16>
    %sA = fly.shared "sA" as(#fly.layout<(16,32):(32,1), xor(2,3,3)>) at %row : !fly.view<shared, 16x32xbf16>
    // CHECK: fly.shared "sB" as(#fly.layout<((2,2),4):((1,8),2)>) over(%sA : !fly.view<shared, 16x32xbf16>) : !fly.view<shared, 4x4xf32>
    %sB = fly.shared "sB" as(#fly.layout<((2,2),4):((1,8),2)>) over(%sA : !fly.view<shared, 16x32xbf16>) : !fly.view<shared, 4x4xf32>
    // CHECK: fly.shared "spare" as(#fly.layout<64:1>) scratch : !fly.view<shared, 64xf32>
    %spare = fly.shared "spare" as(#fly.layout<64:1>) scratch : !fly.view<shared, 64xf32>
    // CHECK: fly.shared "counts" size %M : !fly.view<shared, ?xi32>
    %counts = fly.shared "counts" size %M : !fly.view<shared, ?xi32>
    // CHECK: fly.address %a : !fly.view<global, ?x?xbf16>
    %address = fly.address %a : !fly.view<global, ?x?xbf16>
    // CHECK: fly.stride %b axis 0 : !fly.view<global, ?x?xi32>
    %stride = fly.stride %b axis 0 : !fly.view<global, ?x?xi32>
    // CHECK: fly.view %{{[0-9]+}}[%M] strides[%{{[0-9]+}}] align 2 readonly : !fly.view<global, ?xbf16>
    %raw = fly.view %address[%M] strides[%stride] align 2 readonly : !fly.view<global, ?xbf16>
    // CHECK: fly.block %a as(#fly.layout<(16,8):(8,1)>) : !fly.view<global, ?x?xbf16>
    %blocks = fly.block %a as(#fly.layout<(16,8):(8,1)>) : !fly.view<global, ?x?xbf16>
    // CHECK: fly.tile %a[%{{[0-9]+}}, %{{[0-9]+}}] by [16, 32] : !fly.view<global, ?x?xbf16> -> !fly.view<global, 16x32xbf16>
    %tile = fly.tile %a[%row, %row] by [16, 32] : !fly.view<global, ?x?xbf16> -> !fly.view<global, 16x32xbf16>
    // CHECK: fly.tile %c[%{{[0-9]+}}] by [1] sizes[%K] : !fly.view<global, ?xf32> -> !fly.view<global, ?xf32>
    %range = fly.tile %c[%row] by [1] sizes[%K] : !fly.view<global, ?xf32> -> !fly.view<global, ?xf32>
    // CHECK: fly.slice %{{[0-9]+}}[%{{[0-9]+}}] axis 1 : !fly.view<global, 16x32xbf16> -> !fly.view<global, 16xbf16>
    %line = fly.slice %tile[%lane] axis 1 : !fly.view<global, 16x32xbf16> -> !fly.view<global, 16xbf16>
    // CHECK: fly.permute %{{[0-9]+}} [1, 0] : !fly.view<global, 16x32xbf16> -> !fly.view<global, 32x16xbf16>
    %turned = fly.permute %tile [1, 0] : !fly.view<global, 16x32xbf16> -> !fly.view<global, 32x16xbf16>

    // CHECK: fly.copy_async dma %sA, %{{[0-9]+}} bytes 4 : !fly.view<shared, 16x32xbf16>, !fly.view<global, 16x32xbf16>
    fly.copy_async dma %sA, %tile bytes 4 : !fly.view<shared, 16x32xbf16>, !fly.view<global, 16x32xbf16>
    // CHECK: fly.wait %sA, %sB : !fly.view<shared, 16x32xbf16>, !fly.view<shared, 4x4xf32>
    fly.wait %sA, %sB : !fly.view<shared, 16x32xbf16>, !fly.view<shared, 4x4xf32>
    // CHECK: fly.barrier
    fly.barrier
    // CHECK: fly.load %{{[0-9]+}} streaming : !fly.view<global, 16x32xbf16> -> tensor<16x32xbf16, #[[$OPERAND]]>
    %x = fly.load %tile streaming : !fly.view<global, 16x32xbf16> -> tensor<16x32xbf16, #operand>
    // CHECK: fly.store %sA, %{{[0-9]+}} : !fly.view<shared, 16x32xbf16>, tensor<16x32xbf16, #[[$OPERAND]]>
    fly.store %sA, %x : !fly.view<shared, 16x32xbf16>, tensor<16x32xbf16, #operand>
    // CHECK: fly.gather buffer %c[%{{[0-9]+}}] streaming : (!fly.view<global, ?xf32>, i32) -> vector<4xf32>
    %four = fly.gather buffer %c[%lane] streaming : (!fly.view<global, ?xf32>, i32) -> vector<4xf32>
    // CHECK: fly.scatter automatic %c[%{{[0-9]+}}], %{{[0-9]+}} : !fly.view<global, ?xf32>[i32], vector<4xf32>
    fly.scatter automatic %c[%lane], %four : !fly.view<global, ?xf32>[i32], vector<4xf32>
    // CHECK: fly.atomic cas acqrel system %w[%{{[0-9]+}}] (%M, %K) : (!fly.view<global, ?xi32>, i32, i32, i32) -> i32
    %old = fly.atomic cas acqrel system %w[%lane] (%M, %K) : (!fly.view<global, ?xi32>, i32, i32, i32) -> i32
    // CHECK: fly.fence release device
    fly.fence release device

    // CHECK: fly.iota 0 : tensor<128xi32, #dist{{[0-9]*}}>
    %columns = fly.iota 0 : tensor<128xi32, #whole>
    // CHECK: fly.rows %c[%{{[0-9]+}} : tensor<128xi32, #{{.*}}>] : !fly.view<global, ?xf32> -> !fly.view<global, 128xf32>
    %listed = fly.rows %c[%columns : tensor<128xi32, #whole>] : !fly.view<global, ?xf32> -> !fly.view<global, 128xf32>
    %terms = fly.load %listed : !fly.view<global, 128xf32> -> tensor<128xf32, #whole>
    // CHECK: fly.accumulate device %{{[0-9]+}}, %{{[0-9]+}} : !fly.view<global, 128xf32>, tensor<128xf32, #{{.*}}>
    fly.accumulate device %listed, %terms : !fly.view<global, 128xf32>, tensor<128xf32, #whole>
    // CHECK: fly.rearrange %{{[0-9]+}} origin [64] : tensor<128xi32, #dist{{[0-9]*}}> -> tensor<64xi32, #dist{{[0-9]*}}>
    %right = fly.rearrange %columns origin [64] : tensor<128xi32, #whole> -> tensor<64xi32, #half>
    // CHECK: fly.rearrange %eps : f32 -> tensor<16x16xf32, #[[$SUMS]]>
    %start = fly.rearrange %eps : f32 -> tensor<16x16xf32, #sums>
    // CHECK: fly.pack %seed, %M, %K : (i64, i32, i32) -> vector<4xi32>
    %words = fly.pack %seed, %M, %K : (i64, i32, i32) -> vector<4xi32>
    // CHECK: fly.extract %{{[0-9]+}}[2] : vector<4xf32> -> vector<2xf32>
    %high = fly.extract %four[2] : vector<4xf32> -> vector<2xf32>
    // CHECK: fly.mma "v_mfma_f32_16x16x32_bf16" %{{[0-9]+}}, %{{[0-9]+}}, %{{[0-9]+}} : tensor<16x32xbf16, #[[$OPERAND]]>, tensor<16x32xbf16, #[[$OPERAND]]> -> tensor<16x16xf32, #[[$SUMS]]>
    %product = fly.mma "v_mfma_f32_16x16x32_bf16" %x, %x, %start : tensor<16x32xbf16, #operand>, tensor<16x32xbf16, #operand> -> tensor<16x16xf32, #sums>
    // CHECK: fly.matrix "v_mfma_scale_f32_16x16x128_f8f6f4" %{{[0-9]+}}, %{{[0-9]+}}, %{{[0-9]+}} scales(%M, %K) formats [4, 4] select [0, 3] : vector<4xi32>, vector<4xi32> -> vector<4xf32>
    %scaled = fly.matrix "v_mfma_scale_f32_16x16x128_f8f6f4" %words, %words, %four scales(%M, %K) formats [4, 4] select [0, 3] : vector<4xi32>, vector<4xi32> -> vector<4xf32>
    // CHECK: fly.reduce max %{{[0-9]+}} axis 1 : tensor<16x16xf32, #[[$SUMS]]> -> tensor<16x1xf32, #dist{{[0-9]*}}>
    %top = fly.reduce max %product axis 1 : tensor<16x16xf32, #sums> -> tensor<16x1xf32, #top>
    // CHECK: fly.shuffle xor %eps, %{{[0-9]+}} : f32
    %other = fly.shuffle xor %eps, %row : f32
    // CHECK: fly.shuffle first %{{[0-9]+}} : i32
    %first = fly.shuffle first %lane : i32
    // CHECK: fly.ballot %{{[0-9]+}}
    %lanes = fly.ballot %fits
    // CHECK: fly.asm "s_add_u32 $0, $1, $2", "sss" (%M, %K) : (i32, i32) -> i32
    %sum = fly.asm "s_add_u32 $0, $1, $2", "sss" (%M, %K) : (i32, i32) -> i32
    // CHECK: fly.print "seed {}" ["u64"] (%seed)
    fly.print "seed {}" ["u64"] (%seed)
    // CHECK: fly.hint group [8, 2, 0]
    fly.hint group [8, 2, 0]

    // CHECK: fly.var %eps : !fly.var<f32>
    %total = fly.var %eps : !fly.var<f32>
    // CHECK: fly.get %{{[0-9]+}} : !fly.var<f32>
    %now = fly.get %total : !fly.var<f32>
    // CHECK: fly.set %{{[0-9]+}}, %{{[0-9]+}} : !fly.var<f32>
    fly.set %total, %now : !fly.var<f32>
  }
}
