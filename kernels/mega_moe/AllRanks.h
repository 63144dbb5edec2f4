// What `flyc run` and `flyc estimate` do for the layer, which one launch on one device cannot show.
#pragma once

#include "flyc/Estimate.h"
#include "flyc/Trial.h"

namespace flyc::mega_moe {

// Every rank gets M random tokens, except that it takes x, ids or weights from the options' inputs.

/// The trial's tensors hold all ranks' tokens, in order.
Trial runOnAllRanks(const Function &function, const Variant &variant, const Settings &given,
                    const TrialOptions &options);
Estimate estimateOnAllRanks(const Artifact &artifact, const Variant &variant, const Settings &given,
                            const EstimateOptions &options);

} // namespace flyc::mega_moe
