// Tiles, views and static layouts leave only integer arithmetic and each thread's accesses.
// RUN: fly-opt %s -fly-place-shared -fly-distribute > %t
// RUN: FileCheck %s < %t
// RUN: sed -n '/fly.launch/,$p' %t | grep -oE '[!#]?\b(fly|arith|scf|llvm|rocdl)\.[a-z._]+|tensor<' \
// RUN:   | not grep -vE '^arith.(constant|(add|sub|mul|and|or|xor|shl|shrs|shru|extu|exts)i)$|^!?llvm.(ptr|inttoptr|bitcast|load|store)$|^rocdl|^fly.(launch|id|address)$|^!fly.view$|^#llvm.alias'

// Each thread has 16 of the elements: two accesses of 16 bytes.
// CHECK-COUNT-2: rocdl.raw.ptr.buffer.load {{.*}} : vector<4xi32>
// CHECK:         arith.xori
// CHECK-COUNT-2: llvm.store {{.*}} : vector<4xi32>, !llvm.ptr<3>
// CHECK-NOT:     llvm.store

!all = !fly.view<global, 64x64xbf16>
!global = !fly.view<global, 16x64xbf16>
!shared = !fly.view<shared, 16x64xbf16>
!tile = tensor<16x64xbf16, #fly.dist<registers [8:(0,1), 2:(8,0)], lanes [8:(0,8), 8:(1,0)], waves []>>

fly.program @p for "gfx950" {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c64 = arith.constant 64 : i32
  %in = fly.tensor in "in" [%c64, %c64] align 16 : !all
  fly.launch @k grid(%c1) waves 1 {
    %s = fly.shared "s" as(#fly.layout<(16,64):(64,1), xor(3,3,3)>) : !shared
    %shuffled = fly.block %in as(#fly.layout<(16,8):(8,1)>) : !all
    %part = fly.tile %shuffled[%c1, %c0] by [16, 64] : !all -> !global
    %x = fly.load %part : !global -> !tile
    fly.store %s, %x : !shared, !tile
  }
}
