// Dense products. This file alone is built with contraction on, so that `+= a * b` is an FMA.
#include "Emulator/Matrix/Product.h"

#include "Emulator/Core/Simd.h"

namespace flyc::emu {
namespace {

template <unsigned width>
struct VectorOf {
  using Type [[gnu::vector_size(width * sizeof(float))]] = float;
};

/// Keeps a block of `rows` by 16 sums in registers of `width` floats while k runs.
template <unsigned width, unsigned rows>
void accumulateBlocks(const Product &product) {
  using Vector = typename VectorOf<width>::Type;
  constexpr size_t across = 16 / width;
  for (size_t row = 0; row < product.m; row += rows) {
    for (size_t column = 0; column < product.n; column += 16) {
      Vector sums[rows * across];
      auto placeOf = [&](size_t i) {
        return product.rows[row + i / across] + column + i % across * width;
      };
#pragma GCC unroll 16
      for (size_t i = 0; i < rows * across; ++i)
        std::memcpy(&sums[i], placeOf(i), sizeof(Vector));

      const float *a = product.a + row;
      const float *b = product.b + column;
      for (unsigned k = 0; k < product.k; ++k, a += product.m, b += product.n) {
#pragma GCC unroll 16
        for (size_t i = 0; i < rows * across; ++i) {
          Vector factors;
          std::memcpy(&factors, b + i % across * width, sizeof(Vector));
          sums[i] += a[i / across] * factors;
        }
      }

#pragma GCC unroll 16
      for (size_t i = 0; i < rows * across; ++i)
        std::memcpy(placeOf(i), &sums[i], sizeof(Vector));
    }
  }
}

void accumulatePortably(const Product &product) { accumulateBlocks<4, 2>(product); }
FLYC_AVX2 void accumulateWithAvx2(const Product &product) { accumulateBlocks<8, 4>(product); }
FLYC_AVX512 void accumulateWithAvx512(const Product &product) { accumulateBlocks<16, 16>(product); }

} // namespace

void accumulate(const Product &product) {
  static const auto best = forHost(accumulatePortably, accumulateWithAvx2, accumulateWithAvx512);
  best(product);
}

} // namespace flyc::emu
