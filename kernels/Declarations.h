// The host side of each library kernel, and the source that goes with it.
#pragma once

#include "flyc/Registry.h"
#include "flyc/kernels/Attention.h"
#include "flyc/kernels/Gemm.h"
#include "flyc/kernels/MegaMoe.h"
#include "flyc/kernels/Moe.h"
#include "flyc/kernels/Rows.h"

namespace flyc {

/// Gives the kernels that are declared by now their rows of kernels/tuning.txt.
void addLibraryTuning(Registry &registry);

Declaration<NoConfig> declareVectorAdd(Registry &registry);
void vectorAdd(Kernel &k);

Declaration<GemmConfig> declareGemm(Registry &registry);
Declaration<AttentionConfig> declareAttention(Registry &registry);
Declaration<MegaMoeConfig> declareMegaMoe(Registry &registry);

Declaration<MoeConfig> declareMoe(Registry &registry);
Declaration<GatingConfig> declareMoeGating(Registry &registry);
Declaration<SortConfig> declareMoeSort(Registry &registry);

Declaration<RowConfig> declareSoftmax(Registry &registry);
Declaration<RowConfig> declareRmsNorm(Registry &registry);
Declaration<RowConfig> declareLayerNorm(Registry &registry);
Declaration<QuantizeConfig> declareQuantize(Registry &registry);

} // namespace flyc
