// What the kernels keep where. The symmetric regions are also those that mori's kernel fills.
#include "mega_moe/Targets.h"
#include "mega_moe/gfx1250/Geometry.h"

#include <bit>

namespace flyc::mega_moe::gfx1250 {

Regions regions(const MegaMoeConfig &p) {
  const int64_t slots = receiveSlots(p), rows = rowCapacity(p);
  const int64_t routes = int64_t{p.maxTokens} * p.topk;
  constexpr int block = MmaAtom::scaleBlock;
  Regions all;
  all.symmetric.add("tok_off", i32, {1})
      .add("recv_num", i32, {p.ranks})
      .add("recv_to_src_token", i32, {slots})
      .add("out_idx", i32, {slots, p.topk})
      .add("out_wts", f32, {slots, p.topk})
      .add("disp_out", bf16, {slots, p.hidden})
      .add("cross_device_barrier", i64, {p.ranks})
      .add("comb_inp", bf16, {routes, std::bit_ceil<uint32_t>(p.hidden)});
  all.local.add("send_counts", i32, {p.ranks})
      .add("arrivals", i32, {1})
      .add("total_recv", i32, {1})
      .add("dest_map", i32, {p.maxTokens, p.topk})
      .add("chunk_counts", i32, {mostSortChunks, p.localExperts()})
      .add("sorted_ids", i32, {rows})
      .add("sorted_weights", f32, {rows})
      .add("sorted_expert_ids", i32, {rows / 32})
      .add("num_valid", i32, {2})
      .add("ep_rowmap", i32, {rows})
      .add("rows", f8e4m3, {rows, p.hidden})
      .add("row_scales", e8m0, {rows, p.hidden / block})
      .add("hidden", f8e4m3, {rows, p.intermediate})
      .add("hidden_scales", e8m0, {rows, p.intermediate / block});
  return all;
}

} // namespace flyc::mega_moe::gfx1250
