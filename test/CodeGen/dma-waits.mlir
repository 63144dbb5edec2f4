// A wait lets every later copy stay in flight, and a read of one allocation waits for no other.
// RUN: %isa %s --arch gfx950 | %check_isa --check-prefix=WIDE --implicit-check-not=vmcnt
// RUN: %isa %s --arch gfx942 | %check_isa --check-prefix=DWORD --implicit-check-not=vmcnt

// A tile's copy is two instructions on gfx950 and eight on gfx942. Its store, two, counts as well.
// WIDE:  s_waitcnt vmcnt(4)
// WIDE:  ds_read_b128
// WIDE:  s_waitcnt vmcnt(4)
// WIDE:  ds_read_b128
// WIDE:  s_waitcnt vmcnt(4)
// WIDE:  ds_read_b128

// DWORD: s_waitcnt vmcnt(16)
// DWORD: ds_read_b128
// DWORD: s_waitcnt vmcnt(10)
// DWORD: ds_read_b128
// DWORD: s_waitcnt vmcnt(4)
// DWORD: ds_read_b128

!all = !fly.view<global, 1536xf32>
!tile = !fly.view<global, 512xf32>
!shared = !fly.view<shared, 512xf32>
!values = tensor<512xf32, #fly.dist<registers [4:(1), 2:(256)], lanes [64:(4)], waves []>>

fly.program @waits {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c2 = arith.constant 2 : i32
  %c512 = arith.constant 512 : i32
  %c1536 = arith.constant 1536 : i32
  %in = fly.tensor in "in" [%c1536] align 16 : !all
  %first = fly.tensor out "first" [%c512] align 16 : !tile
  %second = fly.tensor out "second" [%c512] align 16 : !tile
  %third = fly.tensor out "third" [%c512] align 16 : !tile
  fly.launch @waits grid(%c1) waves 1 {
    %s0 = fly.shared "s0" as(#fly.layout<512:1>) : !shared
    %s1 = fly.shared "s1" as(#fly.layout<512:1>) : !shared
    %s2 = fly.shared "s2" as(#fly.layout<512:1>) : !shared
    %t0 = fly.tile %in[%c0] by [512] : !all -> !tile
    %t1 = fly.tile %in[%c1] by [512] : !all -> !tile
    %t2 = fly.tile %in[%c2] by [512] : !all -> !tile
    fly.copy_async dma %s0, %t0 : !shared, !tile
    fly.copy_async dma %s1, %t1 : !shared, !tile
    fly.copy_async dma %s2, %t2 : !shared, !tile
    fly.wait %s0 : !shared
    %x = fly.load %s0 : !shared -> !values
    fly.store %first, %x : !tile, !values
    fly.wait %s1 : !shared
    %y = fly.load %s1 : !shared -> !values
    fly.store %second, %y : !tile, !values
    fly.wait %s2 : !shared
    %z = fly.load %s2 : !shared -> !values
    fly.store %third, %z : !tile, !values
  }
}
