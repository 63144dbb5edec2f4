// Static allocations lie in order at multiples of 16 bytes, then scratch, then those sized at launch.
// RUN: fly-opt %s -fly-place-shared | FileCheck %s

fly.program @p for "gfx950" {
  %n = fly.dim "n"
  // CHECK-DAG: %[[TOTAL:.*]] = arith.constant 1296 : i64
  // CHECK-DAG: %[[FROM:.*]] = arith.addi %{{.*}}, %[[TOTAL]]
  // CHECK-DAG: %[[DYNAMIC:.*]] = arith.trunci %[[FROM]]
  // CHECK:     fly.launch {{.*}} shared 1296 dynamic %
  fly.launch @k grid(%n) waves 1 {
    // CHECK: "counts" size %n at %[[DYNAMIC]]
    %counts = fly.shared "counts" size %n : !fly.view<shared, ?xi32>
    // CHECK: "small" {{.*}} scratch at %c1040_i32
    %small = fly.shared "small" as(#fly.layout<8:1>) scratch : !fly.view<shared, 8xf32>
    // CHECK: "odd" {{.*}} at %c0_i32
    %odd = fly.shared "odd" as(#fly.layout<3:1>) : !fly.view<shared, 3xi8>
    // CHECK: "tile" {{.*}} at %c16_i32
    %tile = fly.shared "tile" as(#fly.layout<256:1>) : !fly.view<shared, 256xf32>
    // CHECK: "reused" {{.*}} at %c16_i32
    %reused = fly.shared "reused" as(#fly.layout<64:1>) over(%tile : !fly.view<shared, 256xf32>)
        : !fly.view<shared, 64xf16>
    // CHECK: "large" {{.*}} scratch at %c1040_i32
    %large = fly.shared "large" as(#fly.layout<64:1>) scratch : !fly.view<shared, 64xf32>
  }
  // A pipeline's stages, which are what a wait names, come before all others.
  // CHECK: fly.launch @pipelined
  fly.launch @pipelined grid(%n) waves 1 {
    // CHECK: "table" {{.*}} at %c1024_i32
    %table = fly.shared "table" as(#fly.layout<4:1>) : !fly.view<shared, 4xi32>
    // CHECK: "stage" {{.*}} at %c0_i32
    %stage = fly.shared "stage" as(#fly.layout<256:1>) : !fly.view<shared, 256xf32>
    fly.wait %stage : !fly.view<shared, 256xf32>
  }
}
