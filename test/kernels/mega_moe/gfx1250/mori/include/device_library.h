// The few functions of ROCm's device library that mori's dispatch reaches. Its grid has one axis.
#pragma once

#ifdef __HIP__

extern "C" {
__device__ inline size_t __ockl_get_local_id(unsigned) { return __builtin_amdgcn_workitem_id_x(); }
__device__ inline size_t __ockl_get_group_id(unsigned) { return __builtin_amdgcn_workgroup_id_x(); }
__device__ inline size_t __ockl_get_local_size(unsigned) {
  return __builtin_amdgcn_workgroup_size_x();
}
__device__ inline size_t __ockl_get_num_groups(unsigned) {
  return __builtin_amdgcn_grid_size_x() / __builtin_amdgcn_workgroup_size_x();
}
__device__ inline bool __ockl_wfany_i32(int holds) { return __builtin_amdgcn_ballot_w32(holds); }
}
#endif
