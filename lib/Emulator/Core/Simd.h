// Compiles plain loops over lanes a second time, for the vector instructions that the host has.
#pragma once

#include "Emulator/Core/Op.h"

#if defined(__x86_64__)
#define FLYC_AVX2 [[gnu::target("avx2,fma,f16c,bmi,bmi2,lzcnt,popcnt"), gnu::flatten]]
#define FLYC_AVX512                                                                                \
  [[gnu::target("avx512f,avx512vl,avx512bw,avx512dq,avx2,fma,f16c,bmi,bmi2,lzcnt,popcnt"),         \
    gnu::flatten]]
#else
#define FLYC_AVX2
#define FLYC_AVX512
#endif

namespace flyc::emu {

enum class Simd : uint8_t { Portable, Avx2, Avx512 };

/// The best that this host runs. FLYC_EMULATE_SIMD=portable or avx2 lowers it.
Simd hostSimd();

/// The one of three builds of a function that suits this host.
template <typename Function>
Function *forHost(Function *portable, Function *avx2, Function *avx512) {
  return std::array{portable, avx2, avx512}[size_t(hostSimd())];
}

template <Handler handler>
FLYC_AVX2 void runWithAvx2(Wave &wave, const Op &op) {
  handler(wave, op);
}

/// `handler`, inlined into a function that may use AVX2 and FMA if the host has them.
template <Handler handler>
Handler vectorized() {
  return hostSimd() == Simd::Portable ? handler : runWithAvx2<handler>;
}

} // namespace flyc::emu
