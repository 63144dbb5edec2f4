#include "mega_moe/Layer.h"

#include "flyc/AMD.h"

namespace flyc::mega_moe {

View Slots::local(std::string_view name, bool readOnly, Loc loc) const {
  return at(amd::scalarLoad(table, {regions.ownSlot(name)}, 1, loc), name, readOnly);
}

View Slots::peer(std::string_view name, const Operand &rank, Loc loc) const {
  const Value first = constant(i32, regions.firstPeerSlot(name, ranks));
  return at(load(table, {first + rank}, 1, {}, loc), name, false);
}

View Slots::at(const Value &address, std::string_view name, bool readOnly) const {
  const ArenaLayout::Region &region = regions[name];
  return viewAt(address, region.type, Operands(region.shape.begin(), region.shape.end()),
                {.alignment = 16, .readOnly = readOnly});
}

Layer declareLayer(Kernel &k, const MegaMoeConfig &p, Regions regions) {
  constexpr int block = MmaAtom::scaleBlock;
  const int H = p.hidden, I = p.intermediate, experts = p.localExperts();
  const int slots = regions.slotCount(p.ranks);
  const Value M = k.dim("M", {.max = p.maxTokens});
  return {
      .config = p,
      .tokens = M,
      .x = k.in("x", p.prequantized ? p.activations() : bf16, {M, H}),
      .scaleX = p.prequantized
                    ? std::optional(k.in("scale_x", e8m0, {M, H / block}, {.alignment = 4}))
                    : std::nullopt,
      .ids = k.in("ids", i32, {M, p.topk}, {.alignment = 4}),
      .weights = k.in("weights", f32, {M, p.topk}, {.alignment = 4}),
      .w1 = k.in("w1", f4e2m1, {experts, 2 * I, H}),
      .scaleW1 = k.in("scale_w1", e8m0, {experts, 2 * I, H / block}),
      .w2 = k.in("w2", f4e2m1, {experts, H, I}),
      .scaleW2 = k.in("scale_w2", e8m0, {experts, H, I / block}),
      .slots = Slots(k.in("slots", u64, {slots}), std::move(regions), p.ranks),
      .rank = k.scalar("rank", i32),
      .clampLimit = k.scalar("clamp_limit", f32),
      .out = k.out("out", bf16, {M, H}),
  };
}

} // namespace flyc::mega_moe
