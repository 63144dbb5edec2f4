#include "flyc/kernels/Library.h"

#include "Declarations.h"

namespace flyc {

void registerLibrary(Registry &registry) {
  declareVectorAdd(registry).source(vectorAdd);
  declareGemm(registry).source(gemm);
}

} // namespace flyc
