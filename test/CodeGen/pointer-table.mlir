// A descriptor built from a table of pointers stays in scalar registers. From vector registers,
// LLVM would wrap each access in a waterfall loop.
// DEFINE: %{check} = %check_isa --implicit-check-not=saveexec --implicit-check-not=s_cbranch_exec
// RUN: %isa %s --arch gfx942 | %{check}
// RUN: %isa %s --arch gfx950 | %{check}
// RUN: %isa %s --arch gfx1201 | %{check}
// RUN: %isa %s --arch gfx1250 | %{check}

// CHECK-LABEL: {{^}}by_block:
// CHECK-NOT:   v_readfirstlane
// CHECK:       s_buffer_load_{{dwordx2|b64}}
// CHECK-NOT:   v_readfirstlane
// CHECK:       {{ }}buffer_load_{{dwordx4|b128}}

// CHECK-LABEL: {{^}}by_wave:
// CHECK:       s_buffer_load_{{dwordx2|b64}}
// CHECK:       {{ }}buffer_load_{{dwordx4|b128}}

// A table that the kernel may write cannot be read by a scalar load.
// CHECK-LABEL: {{^}}writable:
// CHECK-NOT:   s_buffer_load
// CHECK:       v_readfirstlane
// CHECK:       {{ }}buffer_load_{{dwordx4|b128}}

!table = !fly.view<global, 8xi64>
!data = !fly.view<global, 1024xf32>

fly.program @table {
  %c4 = arith.constant 4 : i32
  %c8 = arith.constant 8 : i32
  %c1024 = arith.constant 1024 : i32
  %table = fly.tensor in "table" [%c8] align 8 : !table
  %changing = fly.tensor inout "changing" [%c8] align 8 : !table
  %out = fly.tensor out "out" [%c1024] align 16 : !data
  fly.launch @by_block grid(%c8) waves 4 {
    %block = fly.id block
    %thread = fly.id thread
    %first = arith.muli %thread, %c4 : i32
    %address = fly.gather automatic %table[%block] : (!table, i32) -> i64
    %peer = fly.view %address [%c1024] align 16 : !data
    %x = fly.gather buffer %peer[%first] : (!data, i32) -> vector<4xf32>
    fly.scatter buffer %out[%first], %x : !data[i32], vector<4xf32>
  }
  fly.launch @by_wave grid(%c8) waves 4 {
    %wave = fly.id wave
    %thread = fly.id thread
    %first = arith.muli %thread, %c4 : i32
    %address = fly.gather scalar %table[%wave] : (!table, i32) -> i64
    %peer = fly.view %address [%c1024] align 16 : !data
    %x = fly.gather buffer %peer[%first] : (!data, i32) -> vector<4xf32>
    fly.scatter buffer %out[%first], %x : !data[i32], vector<4xf32>
  }
  fly.launch @writable grid(%c8) waves 4 {
    %block = fly.id block
    %thread = fly.id thread
    %first = arith.muli %thread, %c4 : i32
    %address = fly.gather automatic %changing[%block] : (!table, i32) -> i64
    %peer = fly.view %address [%c1024] align 16 : !data
    %x = fly.gather buffer %peer[%first] : (!data, i32) -> vector<4xf32>
    fly.scatter buffer %out[%first], %x : !data[i32], vector<4xf32>
  }
}
