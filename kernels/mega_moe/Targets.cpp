#include "mega_moe/Targets.h"

#include <algorithm>
#include <bit>

namespace flyc {
namespace mega_moe {
namespace {

constexpr HostSide hostSides[] = {
    {"gfx950", gfx950::choose, gfx950::regions, nullptr},
    {"gfx1250", gfx1250::choose, gfx1250::regions, gfx1250::externalDispatch},
};

} // namespace

const HostSide &hostSideFor(std::string_view arch) {
  const auto *found = std::ranges::find(hostSides, arch, &HostSide::arch);
  demand(found != std::end(hostSides),
         "it runs on gfx950 and gfx1250, and " + std::string(arch) + " has no MX instructions");
  return *found;
}

void demand(bool condition, const std::string &reason) {
  if (!condition)
    throw Error("mega_moe: " + reason);
}

} // namespace mega_moe

MegaMoeConfig chooseMegaMoe(const Target &target, MegaMoeConfig config,
                            std::optional<int64_t> tokens) {
  using mega_moe::demand;
  using std::to_string;
  constexpr int mostTokens = 1 << 24, tokensWhenUnknown = 128;
  const mega_moe::HostSide &side = mega_moe::hostSideFor(target.name);

  auto within = [](const char *name, int64_t value, int64_t least, int64_t most) {
    demand(value >= least && value <= most, std::string(name) + " is " + to_string(value) +
                                                ", but must be from " + to_string(least) + " to " +
                                                to_string(most));
  };
  within("ranks", config.ranks, 1, 1 << 10);
  within("H", config.hidden, 1, 1 << 16);
  within("I", config.intermediate, 1, 1 << 16);
  within("E", config.experts, 1, 1 << 16);
  within("topk", config.topk, 1, 256);
  within("max_tokens", config.maxTokens, 0, mostTokens);
  within("compute_units", config.computeUnits, 0, 1 << 12);
  demand(config.experts % config.ranks == 0, "E = " + to_string(config.experts) +
                                                 " experts cannot be shared equally by " +
                                                 to_string(config.ranks) + " ranks");
  demand(config.clampLimit >= 0, "clamp_limit must be positive, or 0 for none");

  if (tokens)
    within("the number of tokens", *tokens, 0, config.maxTokens ? config.maxTokens : mostTokens);
  if (config.maxTokens == 0)
    config.maxTokens =
        static_cast<int>(std::bit_ceil<uint64_t>(tokens.value_or(tokensWhenUnknown)));
  if (config.computeUnits == 0)
    config.computeUnits = target.computeUnits;
  return side.choose(config, tokens);
}

} // namespace flyc
