// The host's quantisers: a scale for each row, or for each MX block.
#include "flyc/kernels/Weights.h"

#include "common/Refuse.h"
#include "common/Rounding.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace flyc {
namespace {

constexpr int f32MantissaBits = 23;
constexpr uint32_t f32ExponentUnit = uint32_t{1} << f32MantissaBits;
constexpr uint8_t nanScale = 0xFF;

bool isNarrowFloat(DType type) { return isFloat(type) && bitWidth(type) <= 8 && type != e8m0; }

std::vector<float> readRows(const HostArray &x) {
  if (x.rank() == 0)
    refuse("quantise", x, "it needs at least one axis");
  return x.toVector<float>();
}

std::vector<int64_t> rowScaleShape(const HostArray &values) {
  return {values.shape().begin(), values.shape().end() - 1};
}

std::vector<int64_t> blockScaleShape(const HostArray &values) {
  std::vector<int64_t> shape = values.shape();
  shape.back() = divideUp(shape.back(), mxBlockSize);
  return shape;
}

/// NaN if any value is.
float largestMagnitude(std::span<const float> values) {
  float largest = 0;
  for (float value : values) {
    if (std::isnan(value))
      return NAN;
    largest = std::max(largest, std::fabs(value));
  }
  return largest;
}

/// The exponent field of `value` after `nudge` is added to its bits. It is also the e8m0 byte of
/// that power of two.
uint32_t exponentField(float value, uint32_t nudge) {
  return (std::bit_cast<uint32_t>(value) + nudge) >> f32MantissaBits;
}

uint32_t blockScale(float amax, DType type, ScaleRule rule) {
  if (!std::isfinite(amax))
    return nanScale;
  const auto qmax = static_cast<float>(largestFinite(type));
  const int topExponent = std::ilogb(qmax);
  const float overTop = std::ldexp(amax, -topExponent);
  switch (rule) {
  case ScaleRule::RoundUp:
    // A product with the rounded reciprocal, not a quotient, as on the GPU.
    return exponentField(amax * (1 / qmax), f32ExponentUnit - 1);
  case ScaleRule::Nearest:
    return exponentField(overTop, f32ExponentUnit / 2);
  case ScaleRule::Even: {
    const auto halfUlp = static_cast<uint32_t>(ulp(type, 1) / 2 * f32ExponentUnit);
    return std::max<uint32_t>(exponentField(amax, halfUlp), topExponent) - topExponent;
  }
  case ScaleRule::Floor:
    return exponentField(overTop, 0);
  case ScaleRule::Ceil:
    return exponentField(overTop, f32ExponentUnit - 1);
  }
  throw Error("unknown scale rule " + std::to_string(static_cast<int>(rule)));
}

} // namespace

Quantized quantizeRows(const HostArray &x, DType type) {
  if (type != i4 && type != i8 && !isNarrowFloat(type))
    refuse("quantise", x, std::string(name(type)) + " is not i4, i8, an fp8 or f4e2m1");
  const std::vector<float> input = readRows(x);
  const float qmax = isFloat(type) ? static_cast<float>(largestFinite(type)) : type == i4 ? 7 : 127;
  const int64_t length = x.extent(-1);

  Quantized result{HostArray(type, x.shape()), HostArray(f32, rowScaleShape(x))};
  for (int64_t row = 0; row < result.scales.size(); ++row) {
    float scale = largestMagnitude(std::span(input).subspan(row * length, length)) / qmax;
    if (scale == 0)
      scale = 1;
    result.scales.set(row, scale);
    for (int64_t i = row * length; i < (row + 1) * length; ++i) {
      const float quotient = input[i] / scale;
      if (!std::isnan(quotient))
        result.values.set(i, std::clamp(quotient, -qmax, qmax));
      else if (isFloat(type))
        result.values.set(i, NAN);
    }
  }
  return result;
}

Quantized quantizeMx(const HostArray &x, DType type, const MxOptions &options) {
  if (!isNarrowFloat(type))
    refuse("quantise", x, std::string(name(type)) + " is not an MX element type: an fp8 or f4e2m1");
  if (!std::isfinite(options.leastAmax) || options.leastAmax < 0)
    refuse("quantise", x, "the least amax must be finite and not negative");
  const std::vector<float> input = readRows(x);
  const int64_t length = x.extent(-1);

  Quantized result{HostArray(type, x.shape()), HostArray(e8m0, blockScaleShape(x))};
  const int64_t blocks = result.scales.extent(-1);
  for (int64_t block = 0; block < result.scales.size(); ++block) {
    const int64_t column = block % blocks * mxBlockSize;
    const int64_t first = block / blocks * length + column;
    const int64_t count = std::min(mxBlockSize, length - column);
    float amax = largestMagnitude(std::span(input).subspan(first, count));
    if (amax < options.leastAmax)
      amax = options.leastAmax;
    result.scales.setBits(block, blockScale(amax, type, options.rule));
    const double scale = result.scales.get(block);
    for (int64_t i = first; i < first + count; ++i)
      result.values.set(i, std::isnan(scale) ? NAN : input[i] / scale, Overflow::Saturate);
  }
  return result;
}

HostArray dequantize(const Quantized &quantized, DType type) {
  const auto &[values, scales] = quantized;
  if (values.rank() == 0)
    refuse("dequantise", values, "it needs at least one axis");
  const bool perBlock = scales.type() == e8m0;
  if (scales.shape() != (perBlock ? blockScaleShape(values) : rowScaleShape(values)))
    refuse("dequantise", values,
           scales.describe() +
               " is neither a scale for each row nor an e8m0 one for each 32 elements of a row");

  const int64_t length = values.extent(-1);
  HostArray result(type, values.shape());
  for (int64_t i = 0; i < values.size(); ++i) {
    const int64_t row = i / length;
    const int64_t scale = perBlock ? row * scales.extent(-1) + i % length / mxBlockSize : row;
    result.set(i, values.get(i) * scales.get(scale));
  }
  return result;
}

} // namespace flyc
