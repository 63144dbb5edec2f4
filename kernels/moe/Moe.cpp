#include "moe/Limits.h"
#include "moe/Paths.h"

namespace flyc {
namespace {

MoeArguments declare(Kernel &k, const MoeConfig &p) {
  const GemmOperands types = GemmOperands::of(p.type, k.target());
  const int experts = p.localExperts != 0 ? p.localExperts : p.experts;
  const int H = p.hidden, I = p.intermediate, rows1 = p.gated ? 2 * I : I;
  const Value M = k.dim("M", {.max = mostTokens(p.topk)});

  auto small = [&](std::string_view name, DType type, const Operands &shape) {
    return k.in(name, type, shape, {.alignment = bitWidth(type) / 8});
  };
  auto perRow = [&](bool isWanted, std::string_view name, int rows) {
    return isWanted ? std::optional(k.in(name, f32, {experts, rows})) : std::nullopt;
  };
  auto scales = [&](std::string_view name, int rows, int columns) -> std::optional<View> {
    if (p.isMx())
      return k.in(name, e8m0, {experts, rows, columns / MmaAtom::scaleBlock});
    return perRow(p.isQuantized() || p.scaled, name, rows);
  };
  return {M,
          k.in("x", p.inputType(), {M, H}),
          small("ids", p.idType, {M, p.topk}),
          small("weights", p.weightType, {M, p.topk}),
          k.in("w1", types.w, {experts, rows1, H}),
          k.in("w2", types.w, {experts, H, I}),
          scales("scale_w1", rows1, H),
          scales("scale_w2", H, I),
          perRow(p.bias1, "bias1", rows1),
          perRow(p.bias2, "bias2", H),
          p.localExperts != 0 ? std::optional(small("mask", i32, {p.experts})) : std::nullopt,
          p.clamp ? std::optional(k.scalar("limit", f32)) : std::nullopt,
          k.out("out", p.outputType(), {M, H})};
}

} // namespace

void fusedMoe(Kernel &k, const MoeConfig &config) {
  const MoeConfig p = chooseMoe(k.target(), config);
  const MoeArguments arguments = declare(k, p);
  if (p.path == MoePath::Direct)
    directPath(k, p, arguments);
  else
    generalPath(k, p, arguments);
}

} // namespace flyc
