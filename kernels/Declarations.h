// The host side of each library kernel, and the source that goes with it.
#pragma once

#include "flyc/Registry.h"
#include "flyc/kernels/Gemm.h"

namespace flyc {

Declaration<NoConfig> declareVectorAdd(Registry &registry);
void vectorAdd(Kernel &k);

Declaration<GemmConfig> declareGemm(Registry &registry);

} // namespace flyc
