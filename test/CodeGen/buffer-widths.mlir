// Each width is one buffer instruction, with no branch for the bounds.
// DEFINE: %{check} = %check_isa --implicit-check-not=buffer_ --implicit-check-not=s_cbranch
// RUN: %isa %s --arch gfx942 | %{check} -DSTREAMING=nt
// RUN: %isa %s --arch gfx950 | %{check} -DSTREAMING=nt
// RUN: %isa %s --arch gfx1201 | %{check} -DSTREAMING=th:TH_
// RUN: %isa %s --arch gfx1250 | %{check} -DSTREAMING=th:TH_

!bytes = !fly.view<global, ?x48xi8>

fly.program @widths {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c48 = arith.constant 48 : i32
  %n = fly.dim "n"
  %in = fly.tensor in "in" [%n, %c48] align 16 : !bytes
  %out = fly.tensor out "out" [%n, %c48] align 16 : !bytes

  // CHECK-LABEL: {{^}}bytes1:
  // CHECK: buffer_load_{{ubyte|u8}} v
  // CHECK: buffer_store_{{byte|b8}} v
  fly.launch @bytes1 grid(%c1) waves 1 {
    %lane = fly.id lane
    %x = fly.gather buffer %in[%lane, %c0] : (!bytes, i32, i32) -> i8
    fly.scatter buffer %out[%lane, %c0], %x : !bytes[i32, i32], i8
  }

  // CHECK-LABEL: {{^}}bytes2:
  // CHECK: buffer_load_{{ushort|u16}} v
  // CHECK: buffer_store_{{short|b16}} v
  fly.launch @bytes2 grid(%c1) waves 1 {
    %lane = fly.id lane
    %x = fly.gather buffer %in[%lane, %c0] : (!bytes, i32, i32) -> vector<2xi8>
    fly.scatter buffer %out[%lane, %c0], %x : !bytes[i32, i32], vector<2xi8>
  }

  // CHECK-LABEL: {{^}}bytes4:
  // CHECK: buffer_load_{{dword|b32}} v
  // CHECK: buffer_store_{{dword|b32}} v
  fly.launch @bytes4 grid(%c1) waves 1 {
    %lane = fly.id lane
    %x = fly.gather buffer %in[%lane, %c0] : (!bytes, i32, i32) -> vector<4xi8>
    fly.scatter buffer %out[%lane, %c0], %x : !bytes[i32, i32], vector<4xi8>
  }

  // CHECK-LABEL: {{^}}bytes8:
  // CHECK: buffer_load_{{dwordx2|b64}} v
  // CHECK: buffer_store_{{dwordx2|b64}} v
  fly.launch @bytes8 grid(%c1) waves 1 {
    %lane = fly.id lane
    %x = fly.gather buffer %in[%lane, %c0] : (!bytes, i32, i32) -> vector<8xi8>
    fly.scatter buffer %out[%lane, %c0], %x : !bytes[i32, i32], vector<8xi8>
  }

  // CHECK-LABEL: {{^}}bytes12:
  // CHECK: buffer_load_{{dwordx3|b96}} v
  // CHECK: buffer_store_{{dwordx3|b96}} v
  fly.launch @bytes12 grid(%c1) waves 1 {
    %lane = fly.id lane
    %x = fly.gather buffer %in[%lane, %c0] : (!bytes, i32, i32) -> vector<12xi8>
    fly.scatter buffer %out[%lane, %c0], %x : !bytes[i32, i32], vector<12xi8>
  }

  // CHECK-LABEL: {{^}}bytes16:
  // CHECK: buffer_load_{{dwordx4|b128}} v
  // CHECK: buffer_store_{{dwordx4|b128}} v
  fly.launch @bytes16 grid(%c1) waves 1 {
    %lane = fly.id lane
    %x = fly.gather buffer %in[%lane, %c0] : (!bytes, i32, i32) -> vector<16xi8>
    fly.scatter buffer %out[%lane, %c0], %x : !bytes[i32, i32], vector<16xi8>
  }

  // CHECK-LABEL: {{^}}streaming:
  // CHECK: buffer_load_{{dwordx4|b128}} {{.*}} [[STREAMING]]
  // CHECK: buffer_store_{{dwordx4|b128}} {{.*}} [[STREAMING]]
  fly.launch @streaming grid(%c1) waves 1 {
    %lane = fly.id lane
    %x = fly.gather buffer %in[%lane, %c0] streaming : (!bytes, i32, i32) -> vector<16xi8>
    fly.scatter buffer %out[%lane, %c0], %x streaming : !bytes[i32, i32], vector<16xi8>
  }
}
