#dist = #fly.dist<registers [], lanes [64:(1)], waves []>
module {
  fly.program @row_sums for "gfx950" {
    %M = fly.dim "M" max 64
    %N = fly.dim "N" max 64
    %x = fly.tensor in "x"[%M, %N] align 4 strided 1 : !fly.view<global, ?x?xf32>
    %scale = fly.scalar "scale" : f32
    %sums = fly.tensor out "sums"[%M] align 16 : !fly.view<global, ?xf32>
    %partial = fly.tensor workspace "partial"[%M] align 16 : !fly.view<global, ?xf32>
    %0 = arith.cmpi sle, %M, %N : i32
    fly.require %0, "there are more rows than columns"
    fly.zero %partial : !fly.view<global, ?xf32>
    %c1_i32 = arith.constant 1 : i32
    fly.launch @row_sums grid(%M, %N) waves 1 {
      %c1_i32_0 = arith.constant 1 : i32
      %c0_i32 = arith.constant 0 : i32
      %1 = fly.id thread
      %2 = arith.cmpi eq, %1, %c0_i32 : i32
      scf.if %2 {
        %3 = fly.id block
        %4 = fly.id block
        %5 = fly.id block axis 1
        %6 = fly.gather automatic %x[%4, %5] : (!fly.view<global, ?x?xf32>, i32, i32) -> f32
        %7 = fly.atomic add relaxed device %partial[%3] (%6) : (!fly.view<global, ?xf32>, i32, f32) -> f32
      }
    }
    fly.launch @row_sums_2 grid(%c1_i32) waves 1 {
      %c0_i32 = arith.constant 0 : i32
      %1 = fly.tile %sums[%c0_i32] by [64] : !fly.view<global, ?xf32> -> !fly.view<global, 64xf32>
      %2 = fly.tile %partial[%c0_i32] by [64] : !fly.view<global, ?xf32> -> !fly.view<global, 64xf32>
      %3 = fly.load %2 : !fly.view<global, 64xf32> -> tensor<64xf32, #dist>
      %4 = fly.rearrange %scale : f32 -> tensor<64xf32, #dist>
      %5 = arith.mulf %3, %4 : tensor<64xf32, #dist>
      fly.store %1, %5 : !fly.view<global, 64xf32>, tensor<64xf32, #dist>
      %6 = fly.id thread
      %7 = arith.cmpi eq, %6, %c0_i32 : i32
      scf.if %7 {
        %8 = arith.extsi %M : i32 to i64
        fly.print "{} rows" ["i32"] (%8)
      }
    }
  }
}
