// Which path a call takes, and which calls none can take.
#include "flyc/kernels/Moe.h"
#include "moe/Limits.h"

namespace flyc {
namespace {

constexpr std::string_view directDevice = "gfx1201";
constexpr int mostDirectTokens = 4;
constexpr int widest = 1 << 20;
/// So many products of 127 and -128 still fit in an i32 sum.
constexpr int widestOfIntegers = 1 << 17;

struct Guard {
  DirectGuard id;
  bool holds;
  std::string otherwise;
};

std::string text(DType type) { return std::string(name(type)); }

std::vector<Guard> guards(const Target &target, const MoeConfig &p, std::optional<int64_t> tokens) {
  using enum DirectGuard;
  const DType weights = GemmOperands::of(p.type, target).w;
  return {
      {Device, target.name == directDevice,
       "the device is " + std::string(target.name) + ", not " + std::string(directDevice)},
      {Bf16, p.inputType() == bf16 && weights == bf16 && p.outputType() == bf16,
       "x, the weights and out are " + text(p.inputType()) + ", " + text(weights) + " and " +
           text(p.outputType()) + ", not all bf16"},
      {Unquantized, !p.isQuantized() && !p.scaled, "the weights have scales"},
      {GatedSilu, p.gated && p.activation == Activation::Silu,
       "the activation is not SiLU(gate) * up"},
      {Canonical, p.layout == WeightLayout::Canonical, "the weights are shuffled"},
      {Unmasked, p.localExperts == 0, "there is an expert mask"},
      {Unbiased, !p.bias1 && !p.bias2, "there is a bias"},
      {Unpadded, p.hiddenPad == 0 && p.intermediatePad == 0, "H or I is padded"},
      {FewTokens, tokens >= 1 && tokens <= mostDirectTokens,
       "M is " + (tokens ? std::to_string(*tokens) : "unknown") + ", not 1 to " +
           std::to_string(mostDirectTokens)},
      {Unclamped, !p.clamp, "there is a clamp limit"},
      {WeightedLast, !p.weightFirst, "the routing weight is applied in stage 1"},
      {RouteTypes, p.idType == i32 && p.weightType == f32,
       "ids and routing weights are " + text(p.idType) + " and " + text(p.weightType) +
           ", not i32 and f32"},
  };
}

std::string failure(const Guard &guard) {
  return "guard " + std::to_string(static_cast<int>(guard.id)) + " fails, as " + guard.otherwise;
}

void checkAmong(const std::string &what, DType type, std::initializer_list<DType> types) {
  if (std::ranges::count(types, type) == 0)
    throw Error(what + " cannot be " + text(type));
}

void checkMultiple(const std::string &what, int size, int multiple) {
  if (size % multiple != 0)
    throw Error(what + " is " + std::to_string(size) +
                ", but this type and layout need a multiple of " + std::to_string(multiple));
}

void checkSizes(const Target &target, const MoeConfig &p) {
  checkRouting(p.experts, p.topk);
  const bool sumsIntegers = GemmOperands::of(p.type, target).a == i8;
  const std::string condition = sumsIntegers ? "with integer weights, " : "";
  checkWithin(condition + "H", p.hidden, 1, sumsIntegers ? widestOfIntegers : widest);
  checkWithin(condition + "I", p.intermediate, 1, sumsIntegers ? widestOfIntegers : widest);
  checkWithin("local_experts", p.localExperts, 0, p.experts);
  checkWithin("hidden_pad", p.hiddenPad, 0, p.hidden - 1);
  checkWithin("intermediate_pad", p.intermediatePad, 0, p.intermediate - 1);

  // Each of H and I is the K of one stage, and the N of the other.
  const bool isShuffled = p.layout != WeightLayout::Canonical;
  const int alongK = leastMultipleK(target, {.type = p.type, .preshuffled = isShuffled});
  const int multiple = std::max(alongK, isShuffled ? 16 : 1);
  checkMultiple("H", p.hidden, multiple);
  checkMultiple("I", p.intermediate, multiple);
  checkMultiple("hidden_pad", p.hiddenPad, std::min(multiple, 32));
  checkMultiple("intermediate_pad", p.intermediatePad, std::min(multiple, 32));
}

void checkSupport(const Target &target, const MoeConfig &p) {
  const GemmOperands types = GemmOperands::of(p.type, target);
  const DType multiplied = types.w == i4 ? i8 : types.w;
  if (std::ranges::none_of(target.mmaAtoms, [&](const MmaAtom &atom) {
        return atom.a == types.a && atom.b == multiplied;
      }))
    throw Error("no path supports this call: " + std::string(target.name) +
                " has no matrix instruction for " + text(types.a) + " times " + text(types.w));
  checkSizes(target, p);
  checkAmong("out", p.outputType(), {bf16, f16, f32});
  checkAmong("ids", p.idType, {i32, i64});
  checkAmong("the routing weights", p.weightType, {f32, f16, bf16});
  if (!p.gated && (p.clamp || p.layout == WeightLayout::Interleaved))
    throw Error(
        "no path supports this call: a clamp limit and interleaved weights need both a gate "
        "and an up projection");
  if (p.ending == MoeEnding::Atomic && p.outputType() != f32 && p.hidden % 2 != 0)
    throw Error("the atomic ending adds pairs of " + text(p.outputType()) + ", but H is odd");
}

} // namespace

MoeSelection selectMoePath(const Target &target, const MoeConfig &config,
                           std::optional<int64_t> tokens) {
  checkSupport(target, config);
  const std::vector<Guard> all = guards(target, config, tokens);
  const auto first = std::ranges::find(all, false, &Guard::holds);
  const std::optional<DirectGuard> failed =
      first == all.end() ? std::nullopt : std::optional(first->id);
  const std::string verdict = failed ? failure(*first) : "every guard holds";
  if (config.path == MoePath::Automatic)
    return failed ? MoeSelection{MoePath::General, failed, "general path: " + verdict}
                  : MoeSelection{MoePath::Direct, failed, "direct path: " + verdict};
  if (config.path == MoePath::General)
    return {MoePath::General, failed, "general path, as asked: " + verdict};

  for (const Guard &guard : all)
    if (!guard.holds && guard.id != DirectGuard::Device && guard.id != DirectGuard::FewTokens)
      throw Error("the direct path cannot take this call: " + failure(guard));
  return {MoePath::Direct, failed, "direct path, as asked: " + verdict};
}

} // namespace flyc
