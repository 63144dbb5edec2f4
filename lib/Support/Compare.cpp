// The element-by-element comparison of two HostArrays.
#include "Support/Elements.h"
#include "Support/Fail.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace flyc {
namespace {

std::vector<int64_t> coordinateOf(int64_t index, const std::vector<int64_t> &shape) {
  std::vector<int64_t> coordinate(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis])
    coordinate[axis] = index % shape[axis];
  return coordinate;
}

double allowedError(const Tolerance &tolerance, DType type, double expected) {
  const double spacing = isFloat(type) ? ulp(type, expected) : 1;
  return tolerance.absolute + tolerance.relative * std::fabs(expected) + tolerance.ulps * spacing;
}

} // namespace

Comparison compare(const HostArray &actual, const HostArray &expected, Tolerance tolerance) {
  if (actual.shape() != expected.shape())
    fail("cannot compare {} with {}: the shapes differ", actual.describe(), expected.describe());
  for (double part : {tolerance.absolute, tolerance.relative, tolerance.ulps})
    if (!std::isfinite(part) || part < 0)
      fail("a tolerance must be finite and not negative, but one is {}", part);

  Comparison result{.elements = actual.size()};
  for (int64_t i = 0; i < actual.size(); ++i) {
    const long double got = exactValue(actual, i);
    const long double wanted = exactValue(expected, i);
    if (got == wanted || (std::isnan(got) && std::isnan(wanted)))
      continue;

    const bool finite = std::isfinite(got) && std::isfinite(wanted);
    const double error = finite ? static_cast<double>(std::fabs(got - wanted)) : INFINITY;
    const auto reference = static_cast<double>(wanted);
    result.maxAbsoluteError = std::max(result.maxAbsoluteError, error);
    if (reference != 0)
      result.maxRelativeError =
          std::max(result.maxRelativeError, finite ? error / std::fabs(reference) : error);
    if (finite && error <= allowedError(tolerance, actual.type(), reference))
      continue;
    if (result.mismatches++ == 0)
      result.first = {coordinateOf(i, actual.shape()), static_cast<double>(got), reference};
  }
  return result;
}

std::string Comparison::str() const {
  if (ok())
    return fmt::format("all {} elements match; max error {:.3g}", elements, maxAbsoluteError);
  return fmt::format("{} of {} elements differ; max error {:.3g}; the first is at [{}]: got {}, "
                     "expected {}",
                     mismatches, elements, maxAbsoluteError, fmt::join(first.coordinate, ", "),
                     first.actual, first.expected);
}

} // namespace flyc
