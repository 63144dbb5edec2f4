// The layer's arguments, and the two ways from them to its result.
#pragma once

#include "flyc/Builder.h"
#include "flyc/kernels/Moe.h"

namespace flyc {

struct MoeArguments {
  Value M;
  View x, ids, weights, w1, w2;
  std::optional<View> scaleW1, scaleW2, bias1, bias2, mask;
  std::optional<Value> limit;
  View out;
};

void directPath(Kernel &k, const MoeConfig &config, const MoeArguments &arguments);
void generalPath(Kernel &k, const MoeConfig &config, const MoeArguments &arguments);

} // namespace flyc
