// What differs between the GPUs that have a MegaMoE. Each has a folder, and a row in Targets.cpp
// for its host side and in MegaMoe.cpp for its kernels.
#pragma once

#include "flyc/kernels/MegaMoe.h"
#include "flyc/kernels/Weights.h"
#include "mega_moe/Regions.h"

namespace flyc::mega_moe {

/// A dispatch that another library launches, ahead of the artifact's kernels.
class ExternalDispatch {
public:
  virtual ~ExternalDispatch() = default;
  /// The tensors have been checked.
  virtual void launch(const Stream &stream, const TensorRef &x, const TensorRef &ids,
                      const TensorRef &weights) const = 0;
  virtual MegaMoe::Launch geometry() const = 0;
};

struct HostSide {
  std::string_view arch;
  /// Fills in the knobs, or throws. `maxTokens` and `computeUnits` are set already, and what no
  /// target could do has been refused.
  MegaMoeConfig (*choose)(MegaMoeConfig config, std::optional<int64_t> tokens);
  Regions (*regions)(const MegaMoeConfig &config);
  /// It may be null, or give null.
  std::unique_ptr<ExternalDispatch> (*externalDispatch)(const MegaMoeConfig &chosen,
                                                        const RankMemory &memory);
};

// How every target's kernels quantise the tokens, and the activations between the two products.
constexpr MxOptions tokenRounding{ScaleRule::RoundUp, 1e-10F};
inline MxOptions hiddenRounding(MegaMoeType type) {
  return {type == MegaMoeType::A8w4 ? ScaleRule::Nearest : ScaleRule::RoundUp};
}

/// Throws for a target that has no MegaMoE.
const HostSide &hostSideFor(std::string_view arch);

/// `config`, with the knobs that a tuning table has for a call with so many tokens.
MegaMoeConfig withTunedKnobs(std::string_view arch, MegaMoeConfig config, int64_t tokens);

/// Throws "mega_moe: `reason`" unless `condition` holds.
void demand(bool condition, const std::string &reason);

namespace gfx950 {
MegaMoeConfig choose(MegaMoeConfig config, std::optional<int64_t> tokens);
Regions regions(const MegaMoeConfig &config);
void build(Kernel &k, const MegaMoeConfig &chosen);
} // namespace gfx950

namespace gfx1250 {
MegaMoeConfig choose(MegaMoeConfig config, std::optional<int64_t> tokens);
Regions regions(const MegaMoeConfig &config);
std::unique_ptr<ExternalDispatch> externalDispatch(const MegaMoeConfig &chosen,
                                                   const RankMemory &memory);
void build(Kernel &k, const MegaMoeConfig &chosen);
} // namespace gfx1250

} // namespace flyc::mega_moe
