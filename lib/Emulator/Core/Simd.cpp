// Finds the host's vector instructions.
#include "Emulator/Core/Simd.h"

#include <algorithm>
#include <cstdlib>

namespace flyc::emu {

static Simd supportedSimd() {
#if defined(__x86_64__)
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
      !__builtin_cpu_supports("bmi2"))
    return Simd::Portable;
  bool hasAvx512 = __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
                   __builtin_cpu_supports("avx512dq");
  return hasAvx512 ? Simd::Avx512 : Simd::Avx2;
#else
  return Simd::Portable;
#endif
}

static Simd allowedSimd() {
  const char *setting = std::getenv("FLYC_EMULATE_SIMD");
  std::string_view name = setting ? setting : "";
  if (name == "portable")
    return Simd::Portable;
  return name == "avx2" ? Simd::Avx2 : Simd::Avx512;
}

Simd hostSimd() {
  static const Simd level = std::min(supportedSimd(), allowedSimd());
  return level;
}

} // namespace flyc::emu
