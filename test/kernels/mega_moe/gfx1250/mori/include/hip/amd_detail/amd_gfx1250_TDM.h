// The tensor data mover's descriptor, as far as mori uses it, and its instructions as Clang 22 has
// them.
#pragma once

#ifdef __HIP__

struct gfx1250_TDM_GROUP0 {
  int __attribute__((ext_vector_type(4))) m_bitfield = {1, 0, 0, 0};
  int m_th = 0, m_scope_trait = 0;

  __device__ void ldsAddr(unsigned address) { m_bitfield[1] = address; }
  __device__ void globalAddr(unsigned long address) {
    m_bitfield[2] = address;
    m_bitfield[3] = address >> 32 | 2U << 30;
  }
};

struct gfx1250_TDM_GROUP1 {
  int __attribute__((ext_vector_type(8))) m_bitfield = {};

  __device__ void dataSize(unsigned log2Bytes) { put(16, log2Bytes); }
  __device__ void tensorDim0(unsigned extent) { put(48, extent); }
  __device__ void tensorDim1(unsigned extent) { put(80, extent); }
  __device__ void tileDim0(unsigned extent) { put(112, extent); }
  __device__ void tileDim1(unsigned extent) { put(128, extent); }
  __device__ void tensorDim0Stride(unsigned stride) { put(160, stride); }
  __device__ void tensorDim1Stride(unsigned stride) { put(208, stride); }

  __device__ void put(int bit, unsigned long value) {
    m_bitfield[bit / 32] |= value << bit % 32;
    m_bitfield[bit / 32 + 1] |= value << bit % 32 >> 32;
  }
};

#define __builtin_amdgcn_tensor_load_to_lds(first, second, third, fourth, fifth, policy)           \
  __builtin_amdgcn_tensor_load_to_lds_d2(first, second, policy)
#define __builtin_amdgcn_tensor_store_from_lds(first, second, third, fourth, fifth, policy)        \
  __builtin_amdgcn_tensor_store_from_lds_d2(first, second, policy)
#endif
