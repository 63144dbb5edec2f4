#pragma once

#include "flyc/kernels/Gemm.h"

#include <string>
#include <vector>

namespace flyc {

/// What `dtype=` takes, in each kernel that multiplies these types.
inline std::vector<std::pair<std::string, GemmType>> gemmTypeWords() {
  return {{"bf16", GemmType::Bf16}, {"f16", GemmType::F16},   {"fp8", GemmType::Fp8},
          {"int8", GemmType::Int8}, {"int4", GemmType::Int4}, {"mxfp4", GemmType::Mxfp4},
          {"a8w4", GemmType::A8w4}};
}

} // namespace flyc
