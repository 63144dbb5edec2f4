// Every access to shared memory, and every DMA, carries its allocation's scope and excludes the
// others. Without that, LLVM drains all copies before each read.
// RUN: fly-opt %s -fly-to-rocdl > %t
// RUN: FileCheck %s < %t
// RUN: grep -E 'load.lds|ds.read|llvm.(load|store|atomicrmw).*ptr<3>' %t | not grep -v ' alias_scopes\|{alias_scopes'

// CHECK-DAG: #[[A:.*]] = #llvm.alias_scope<{{.*}}"a"
// CHECK-DAG: #[[B:.*]] = #llvm.alias_scope<{{.*}}"b"
// CHECK-DAG: #[[COUNTS:.*]] = #llvm.alias_scope<{{.*}}"counts"

!global = !fly.view<global, 512xf16>
!shared = !fly.view<shared, 512xf16>
!words = !fly.view<shared, 64xi32>
!counts = !fly.view<shared, ?xi32>
!tile = tensor<512xf16, #fly.dist<registers [8:(1)], lanes [64:(8)], waves []>>

fly.program @p for "gfx950" {
  %c4 = arith.constant 4 : i32
  %c512 = arith.constant 512 : i32
  %n = fly.scalar "n" : i32
  %in = fly.tensor in "in" [%c512] align 16 : !global
  fly.launch @k grid(%n) waves 1 {
    %a = fly.shared "a" as(#fly.layout<512:1>) : !shared
    %b = fly.shared "b" as(#fly.layout<512:1>) : !shared
    %overA = fly.shared "overA" as(#fly.layout<64:1>) over(%a : !shared) : !words
    %counts = fly.shared "counts" size %n : !counts
    %lane = fly.id lane
    %first = arith.muli %lane, %c4 : i32
    // CHECK: buffer.load.lds {{.*}}alias_scopes = [#[[A]]], noalias_scopes = [#[[B]], #[[COUNTS]]]
    fly.copy_async dma %a, %in : !shared, !global
    fly.wait %a : !shared
    // CHECK: llvm.load {{.*}}alias_scopes = [#[[A]]], {{.*}}noalias_scopes = [#[[B]], #[[COUNTS]]]
    %x = fly.load %a : !shared -> !tile
    // CHECK: llvm.store {{.*}}alias_scopes = [#[[B]]], {{.*}}noalias_scopes = [#[[A]], #[[COUNTS]]]
    fly.store %b, %x : !shared, !tile
    // CHECK: ds.read.tr16.b64 {{.*}}alias_scopes = [#[[B]]], noalias_scopes = [#[[A]], #[[COUNTS]]]
    %y = fly.gather transposing %b[%first] : (!shared, i32) -> vector<4xf16>
    // CHECK: llvm.store {{.*}}alias_scopes = [#[[A]]], {{.*}}noalias_scopes = [#[[B]], #[[COUNTS]]]
    fly.scatter automatic %a[%first], %y : !shared[i32], vector<4xf16>
    // CHECK: llvm.atomicrmw {{.*}}alias_scopes = [#[[COUNTS]]], {{.*}}noalias_scopes = [#[[A]], #[[B]]]
    %old = fly.atomic add relaxed block %counts[%lane] (%c4) : (!counts, i32, i32) -> i32
    // An allocation over another has that one's scope.
    // CHECK: llvm.store {{.*}}alias_scopes = [#[[A]]], {{.*}}noalias_scopes = [#[[B]], #[[COUNTS]]]
    fly.scatter automatic %overA[%lane], %old : !words[i32], i32
  }
}
