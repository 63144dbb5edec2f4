// The references of the kernels that work on one row at a time.
#include "flyc/kernels/Reference.h"

#include "common/Refuse.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace flyc::ref {
namespace {

using Row = std::span<double>;

int64_t rowLength(const HostArray &x) {
  if (x.rank() == 0)
    refuse("normalise", x, "it needs at least one axis");
  return x.extent(-1);
}

/// `x` in f64, after `change` has rewritten each row that is not empty.
template <typename Change>
HostArray mapRows(const HostArray &x, Change change) {
  const int64_t length = rowLength(x);
  std::vector<double> values = x.toVector<double>();
  for (int64_t first = 0; first < x.size(); first += length)
    change(Row(values).subspan(first, length));
  return HostArray::from(values, x.shape());
}

std::vector<double> perColumn(const HostArray &x, const HostArray &vector, const char *what) {
  if (vector.shape() != std::vector{rowLength(x)})
    refuse("normalise", x,
           std::string("the ") + what + " " + vector.describe() + " must be as long as a row");
  return vector.toVector<double>();
}

double sum(Row row) { return std::accumulate(row.begin(), row.end(), 0.0); }

double rootMeanSquare(Row row, double epsilon) {
  const double squares = std::inner_product(row.begin(), row.end(), row.begin(), 0.0);
  return std::sqrt(squares / static_cast<double>(row.size()) + epsilon);
}

} // namespace

HostArray softmax(const HostArray &x) {
  return mapRows(x, [](Row row) {
    if (std::ranges::count(row, -INFINITY) == std::ssize(row)) {
      std::ranges::fill(row, 0.0);
      return;
    }
    const double top = *std::ranges::max_element(row);
    for (double &value : row)
      value = std::exp(value - top);
    const double total = sum(row);
    for (double &value : row)
      value /= total;
  });
}

HostArray rmsNorm(const HostArray &x, const HostArray &weight, double epsilon) {
  const std::vector<double> weights = perColumn(x, weight, "weight");
  return mapRows(x, [&](Row row) {
    const double norm = rootMeanSquare(row, epsilon);
    for (size_t i = 0; i < row.size(); ++i)
      row[i] = row[i] / norm * weights[i];
  });
}

HostArray layerNorm(const HostArray &x, const HostArray &weight, const HostArray &bias,
                    double epsilon) {
  const std::vector<double> weights = perColumn(x, weight, "weight");
  const std::vector<double> biases = perColumn(x, bias, "bias");
  return mapRows(x, [&](Row row) {
    const double mean = sum(row) / static_cast<double>(row.size());
    for (double &value : row)
      value -= mean;
    const double deviation = rootMeanSquare(row, epsilon);
    for (size_t i = 0; i < row.size(); ++i)
      row[i] = row[i] / deviation * weights[i] + biases[i];
  });
}

} // namespace flyc::ref
