#include "Declarations.h"

#include "flyc/kernels/Library.h"

namespace flyc {

void declareLibrary(Registry &registry) {
  declareVectorAdd(registry);
  declareGemm(registry);
  declareAttention(registry);
  declareMoe(registry);
  declareMoeGating(registry);
  declareMoeSort(registry);
  declareMegaMoe(registry);
  declareSoftmax(registry);
  declareRmsNorm(registry);
  declareLayerNorm(registry);
  declareQuantize(registry);

  addLibraryTuning(registry);
}

} // namespace flyc
