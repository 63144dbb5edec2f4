// The GEMM's reference: dequantise, multiply in f64, then bias and activation.
#include "flyc/kernels/Reference.h"

#include "common/Refuse.h"
#include "flyc/kernels/Weights.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace flyc::ref {
namespace {

/// Rows are taken this many at a time, so that a square of sums stays in registers.
constexpr int64_t panelRows = 4;
using Column = std::array<double, panelRows>;

/// A matrix as panels of a few rows, each stored column by column and padded with zeros.
std::vector<Column> toPanels(const HostArray &matrix, const std::optional<HostArray> &scales) {
  const HostArray values = scales ? dequantize({matrix, *scales}, f64) : matrix;
  const int64_t rows = matrix.extent(0);
  const int64_t length = matrix.extent(1);
  std::vector<Column> panels((rows + panelRows - 1) / panelRows * length);
  for (int64_t row = 0; row < rows; ++row)
    for (int64_t k = 0; k < length; ++k)
      panels[row / panelRows * length + k][row % panelRows] = values.get(row * length + k);
  return panels;
}

std::array<Column, panelRows> multiplyPanels(const Column *a, const Column *w, int64_t length) {
  std::array<Column, panelRows> sums{};
  for (int64_t k = 0; k < length; ++k) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < panelRows; ++i) {
#pragma GCC unroll 4
      for (int64_t j = 0; j < panelRows; ++j)
        sums[i][j] += a[k][i] * w[k][j];
    }
  }
  return sums;
}

} // namespace

double activate(Activation activation, double x) {
  switch (activation) {
  case Activation::None:
    break;
  case Activation::Relu:
    return x < 0 ? 0 : x;
  case Activation::Silu:
    return x / (1 + std::exp(-x));
  case Activation::Gelu:
    return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
  }
  return x;
}

HostArray gemm(const HostArray &a, const HostArray &w, const GemmOptions &options) {
  if (a.rank() != 2 || w.rank() != 2 || a.extent(1) != w.extent(1))
    refuse("multiply " + a.describe() + " by", w, "they must be [M, K] and [N, K]");
  const int64_t rows = a.extent(0);
  const int64_t columns = w.extent(0);
  const int64_t length = a.extent(1);
  const HostArray bias = options.bias.value_or(HostArray(f64, {columns}));
  if (bias.shape() != std::vector{columns})
    refuse("add the bias", bias, "N is " + std::to_string(columns));

  const std::vector<Column> aPanels = toPanels(a, options.scaleA);
  const std::vector<Column> wPanels = toPanels(w, options.scaleW);
  HostArray c(f64, {rows, columns});
  for (int64_t m = 0; m < rows; m += panelRows) {
    for (int64_t n = 0; n < columns; n += panelRows) {
      const auto sums = multiplyPanels(aPanels.data() + m / panelRows * length,
                                       wPanels.data() + n / panelRows * length, length);
      for (int64_t i = 0; i < std::min(panelRows, rows - m); ++i)
        for (int64_t j = 0; j < std::min(panelRows, columns - n); ++j)
          c.set((m + i) * columns + n + j,
                activate(options.activation, sums[i][j] + bias.get(n + j)));
    }
  }
  return c;
}

} // namespace flyc::ref
