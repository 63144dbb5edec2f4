// The layer in plain host loops, route by route: exactly, or rounding where the kernels do.
#include "flyc/kernels/Reference.h"
#include "mega_moe/Group.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace flyc::ref {
namespace {

/// What f32 arithmetic may lose, as a share of the magnitudes that went into a sum.
constexpr double sumError = 0x1p-20;

/// A row of numbers, each known to within its slack.
struct Row {
  explicit Row(int64_t length) : values(length), slack(length) {}
  std::vector<double> values, slack;
};

/// One expert's matrix, dequantised.
class Matrix {
public:
  Matrix(const Quantized &all, int64_t expert)
      : rows(all.values.extent(1)), columns(all.values.extent(2)), elements(rows * columns) {
    std::array<double, 16> codes;
    for (size_t code = 0; code < codes.size(); ++code)
      codes[code] = decodeFloat(f4e2m1, code);
    const uint8_t *pairs = all.values.data() + expert * rows * columns / 2;
    for (int64_t first = 0; first < rows * columns; first += mxBlockSize) {
      const double scale = all.scales.get((expert * rows * columns + first) / mxBlockSize);
      for (int64_t i = first; i < first + mxBlockSize; ++i)
        elements[i] = scale * codes[(pairs[i / 2] >> (i % 2 * 4)) & 15];
    }
  }

  Row times(const Row &x) const {
    std::vector<double> doubt(columns);
    for (int64_t c = 0; c < columns; ++c)
      doubt[c] = x.slack[c] + sumError * std::fabs(x.values[c]);
    Row y(rows);
    for (int64_t r = 0; r < rows; ++r) {
      double sum = 0, slack = 0;
      for (int64_t c = 0; c < columns; ++c) {
        sum += elements[r * columns + c] * x.values[c];
        slack += std::fabs(elements[r * columns + c]) * doubt[c];
      }
      y.values[r] = sum;
      y.slack[r] = slack;
    }
    return y;
  }

private:
  int64_t rows, columns;
  std::vector<double> elements;
};

Row gated(const Row &gateAndUp, double limit) {
  constexpr double steepestSilu = 1.1;
  const size_t width = gateAndUp.values.size() / 2;
  const double most = limit > 0 ? limit : INFINITY;
  Row h(static_cast<int64_t>(width));
  for (size_t i = 0; i < width; ++i) {
    const double gate = activate(Activation::Silu, std::min(gateAndUp.values[i], most));
    const double up = std::clamp(gateAndUp.values[width + i], -most, most);
    h.values[i] = gate * up;
    h.slack[i] = steepestSilu * gateAndUp.slack[i] * std::fabs(up) +
                 std::fabs(gate) * gateAndUp.slack[width + i] + sumError * std::fabs(h.values[i]);
  }
  return h;
}

/// Rounds element i to a multiple of `scale`. Its slack becomes the distance to the furthest value
/// that it could round to, with any scale from `least` to `most`.
void roundElement(Row &row, size_t i, DType type, double scale, double least, double most) {
  auto rounded = [&](double value, double by) {
    return roundFloat(type, value / by, type == bf16 ? Overflow::NonFinite : Overflow::Saturate) *
           by;
  };
  const double value = row.values[i], doubt = row.slack[i];
  row.values[i] = rounded(value, scale);
  row.slack[i] = 0;
  for (int exponent = std::ilogb(least); std::isfinite(most) && exponent <= std::ilogb(most);
       ++exponent)
    for (const double end : {value - doubt, value + doubt})
      row.slack[i] =
          std::max(row.slack[i], std::fabs(rounded(end, std::ldexp(1, exponent)) - row.values[i]));
}

void roundToBf16(Row &row) {
  for (size_t i = 0; i < row.values.size(); ++i)
    roundElement(row, i, bf16, 1, 1, 1);
}

void roundToMx(Row &row, DType type, const MxOptions &options) {
  auto scalesWith = [&](double shareOfSlack) {
    std::vector<float> largest(row.values.size() / mxBlockSize);
    for (size_t i = 0; i < row.values.size(); ++i) {
      const auto magnitude =
          static_cast<float>(std::fabs(row.values[i]) + shareOfSlack * row.slack[i]);
      float &block = largest[i / mxBlockSize];
      block = std::isnan(magnitude) ? magnitude : std::max(block, magnitude);
    }
    return quantizeMx(HostArray::from(largest, {std::ssize(largest), 1}), type, options).scales;
  };
  const HostArray scales = scalesWith(0), least = scalesWith(-1), most = scalesWith(1);
  for (size_t i = 0; i < row.values.size(); ++i) {
    const auto block = static_cast<int64_t>(i / mxBlockSize);
    roundElement(row, i, type, scales.get(block), least.get(block), most.get(block));
  }
}

/// Where a target's kernels depart from the mathematics.
struct Rounding {
  DType activations;
  bool returnsFp8;
  /// Whether a token's routes to one expert travel as one, with the sum of their weights.
  bool mergesRepeats;
};

void requireShapes(const MegaMoeConfig &p, const MegaMoeExperts &experts,
                   const MegaMoeBatch &batch) {
  auto require = [](const char *name, const HostArray &array, const std::vector<int64_t> &shape) {
    if (array.shape() != shape)
      throw Error(std::string("mega_moe: ") + name + " is " + array.describe() +
                  ", which does not suit the layer's configuration");
  };
  const int64_t n = batch.x.extent(0), E = p.experts, H = p.hidden, I = p.intermediate;
  if (H % mxBlockSize != 0 || I % mxBlockSize != 0 || experts.w1.values.type() != f4e2m1 ||
      experts.w2.values.type() != f4e2m1)
    throw Error("mega_moe: the weights must be f4e2m1, in whole blocks of 32");
  require("x", batch.x, {n, H});
  require("ids", batch.ids, {n, p.topk});
  require("weights", batch.weights, {n, p.topk});
  require("w1", experts.w1.values, {E, 2 * I, H});
  require("scale_w1", experts.w1.scales, {E, 2 * I, H / mxBlockSize});
  require("w2", experts.w2.values, {E, H, I});
  require("scale_w2", experts.w2.scales, {E, H, I / mxBlockSize});
}

struct Route {
  int64_t token;
  double weight;
};

std::vector<std::vector<Route>> routesByExpert(const MegaMoeConfig &p, const MegaMoeBatch &batch,
                                               bool mergesRepeats) {
  std::vector<std::vector<Route>> routes(p.experts);
  for (int64_t i = 0; i < batch.ids.size(); ++i) {
    const auto id = static_cast<int64_t>(batch.ids.get(i));
    if (id < 0 || id >= p.experts)
      continue;
    if (mergesRepeats && !routes[id].empty() && routes[id].back().token == i / p.topk)
      routes[id].back().weight += batch.weights.get(i);
    else
      routes[id].push_back({i / p.topk, batch.weights.get(i)});
  }
  return routes;
}

Row runExpert(const MegaMoeConfig &p, const Matrix &w1, const Matrix &w2, Row x, double weight,
              const std::optional<Rounding> &rounding) {
  if (rounding)
    roundToMx(x, rounding->activations, {ScaleRule::RoundUp, 1e-10F});
  Row h = gated(w1.times(x), p.clampLimit);
  if (rounding)
    roundToMx(h, rounding->activations,
              {rounding->activations == f8e4m3 ? ScaleRule::Nearest : ScaleRule::RoundUp});
  Row y = w2.times(h);
  for (size_t i = 0; i < y.values.size(); ++i) {
    y.values[i] *= weight;
    y.slack[i] *= std::fabs(weight);
  }
  if (rounding && rounding->returnsFp8)
    roundToMx(y, f8e4m3, {});
  else if (rounding)
    roundToBf16(y);
  return y;
}

Bounded runLayer(const MegaMoeConfig &p, const MegaMoeExperts &experts, const MegaMoeBatch &batch,
                 const std::optional<Rounding> &rounding) {
  requireShapes(p, experts, batch);
  const std::vector<double> tokens = batch.x.toVector<double>();
  const auto routes = routesByExpert(p, batch, rounding && rounding->mergesRepeats);
  Row sums(batch.x.size());
  for (int expert = 0; expert < p.experts; ++expert) {
    if (routes[expert].empty())
      continue;
    const Matrix w1(experts.w1, expert), w2(experts.w2, expert);
    for (const auto &[token, weight] : routes[expert]) {
      Row x(p.hidden);
      std::copy_n(&tokens[token * p.hidden], p.hidden, x.values.begin());
      const Row y = runExpert(p, w1, w2, std::move(x), weight, rounding);
      for (int i = 0; i < p.hidden; ++i) {
        sums.values[token * p.hidden + i] += y.values[i];
        sums.slack[token * p.hidden + i] += y.slack[i] + sumError * std::fabs(y.values[i]);
      }
    }
  }
  if (rounding)
    roundToBf16(sums);
  return {HostArray::from(sums.values, batch.x.shape()),
          HostArray::from(sums.slack, batch.x.shape())};
}

} // namespace

HostArray megaMoeOracle(const MegaMoeConfig &config, const MegaMoeExperts &experts,
                        const MegaMoeBatch &batch) {
  return runLayer(config, experts, batch, std::nullopt).values;
}

Bounded megaMoe(std::string_view arch, const MegaMoeConfig &config, const MegaMoeExperts &experts,
                const MegaMoeBatch &batch) {
  const bool isGfx950 = arch == "gfx950";
  return runLayer(config, experts, batch,
                  Rounding{.activations = config.activations(),
                           .returnsFp8 = isGfx950 && config.maxTokens > 1024,
                           .mergesRepeats = isGfx950 && config.maxTokens < 256});
}

Comparison Bounded::compare(const HostArray &actual) const {
  const Comparison exact = flyc::compare(actual, values);
  HostArray allowed = values;
  for (int64_t i = 0; i < values.size(); ++i)
    if (std::fabs(actual.get(i) - values.get(i)) <= slack.get(i))
      allowed.set(i, actual.get(i));
  Comparison result = flyc::compare(actual, allowed);
  result.maxAbsoluteError = exact.maxAbsoluteError;
  result.maxRelativeError = exact.maxRelativeError;
  return result;
}

double relativeL2(const HostArray &actual, const HostArray &expected) {
  if (actual.shape() != expected.shape())
    throw Error("cannot compare " + actual.describe() + " with " + expected.describe());
  double error = 0, size = 0;
  for (int64_t i = 0; i < actual.size(); ++i) {
    error += std::pow(actual.get(i) - expected.get(i), 2);
    size += std::pow(expected.get(i), 2);
  }
  return error == 0 ? 0 : std::sqrt(error / size);
}

double largestRelativeL2(MegaMoeType type) { return type == MegaMoeType::A4w4 ? 0.28 : 0.10; }

} // namespace flyc::ref
