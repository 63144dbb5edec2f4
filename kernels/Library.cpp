#include "flyc/kernels/Library.h"

#include "Declarations.h"

namespace flyc {

void registerLibrary(Registry &registry) {
  declareVectorAdd(registry).source(vectorAdd);
  declareGemm(registry).source(gemm);
  declareAttention(registry).source(attention);
  declareMoe(registry).source(fusedMoe);
  declareMoeGating(registry).source(topkGating);
  declareMoeSort(registry).source(moeSort);
  declareMegaMoe(registry).source(megaMoe);
  declareSoftmax(registry).source(softmax);
  declareRmsNorm(registry).source(rmsNorm);
  declareLayerNorm(registry).source(layerNorm);
  declareQuantize(registry).source(quantize);

  addLibraryTuning(registry);
}

} // namespace flyc
