#include "flyc/kernels/Reference.h"

#include "flyc/Registry.h"
#include "flyc/kernels/Weights.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <tuple>

namespace flyc::ref {
namespace {

/// How far f32 sums may put an activation from its true value, relatively.
constexpr double sumError = 0x1p-19;

/// The indices into `ids` of each enabled expert's routes, by its number among those experts.
std::map<int64_t, std::vector<int64_t>> routesByExpert(const HostArray &ids, int experts,
                                                       const HostArray *mask) {
  std::vector<int64_t> local(experts);
  for (int64_t expert = 0, next = 0; expert < experts; ++expert)
    local[expert] = !mask || mask->get(expert) != 0 ? next++ : -1;
  std::map<int64_t, std::vector<int64_t>> routes;
  for (int64_t route = 0; route < ids.size(); ++route)
    if (const double id = ids.get(route);
        id >= 0 && id < experts && local[static_cast<size_t>(id)] >= 0)
      routes[local[static_cast<size_t>(id)]].push_back(route);
  return routes;
}

HostArray partOf(const HostArray &all, int64_t expert) {
  if (expert >= all.extent(0))
    throw Error("the mask enables more experts than " + all.describe() + " holds");
  const size_t bytes = all.bytes().size() / all.extent(0);
  return HostArray::fromBytes(all.type(), {all.shape().begin() + 1, all.shape().end()},
                              all.data() + expert * bytes, bytes);
}

HostArray firstColumns(const HostArray &matrix, int64_t columns) {
  if (columns == matrix.extent(1))
    return matrix;
  HostArray result(matrix.type(), {matrix.extent(0), columns});
  for (int64_t i = 0; i < result.size(); ++i)
    result.setBits(i, matrix.bits(i / columns * matrix.extent(1) + i % columns));
  return result;
}

class Layer {
public:
  Layer(const Target &target, const MoeConfig &config, const MoeInputs &inputs)
      : target(target), p(config), in(inputs), hidden(p.hidden - p.hiddenPad),
        intermediate(p.intermediate - p.intermediatePad) {}

  MoeResult run() const {
    MoeResult result{HostArray(f64, {in.x.extent(0), p.hidden})};
    for (const auto &[expert, routes] : routesByExpert(in.ids, p.experts, in.mask)) {
      const Matrix w2 = matrixOf(in.w2, in.scaleW2, expert, intermediate, false);
      const HostArray a = activations(expert, routes);
      const HostArray y = multiply(rounded(a, 1), w2);
      result.slack = std::max(result.slack, slackOf(a, w2, routes));
      for (int64_t row = 0; row < std::ssize(routes); ++row) {
        for (int64_t h = 0; h < hidden; ++h) {
          const double term = y.at({row, h}) + (in.bias2 ? in.bias2->at({expert, h}) : 0);
          const int64_t place = routes[row] / p.topk * p.hidden + h;
          result.out.set(place, result.out.get(place) + term * lastWeight(routes[row]));
        }
      }
    }
    return result;
  }

private:
  struct Matrix {
    HostArray values;
    std::optional<HostArray> scales;
  };

  double lastWeight(int64_t route) const { return p.weightFirst ? 1 : in.weights.get(route); }

  /// One expert's weights in the canonical layout, without the padding of K.
  Matrix matrixOf(const HostArray &all, const HostArray *scales, int64_t expert, int64_t depth,
                  bool isW1) const {
    Matrix w{partOf(all, expert), scales ? std::optional(partOf(*scales, expert)) : std::nullopt};
    if (p.layout != WeightLayout::Canonical) {
      w.values = unshuffleWeights(w.values);
      if (p.isMx())
        w.scales = unshuffleScales(*w.scales, mxLayoutFor(target.name), w.scales->extent(0),
                                   w.scales->extent(1));
    }
    if (isW1 && p.layout == WeightLayout::Interleaved) {
      w.values = separateGateUp(w.values, gateUpOrder(target));
      if (p.isMx())
        w.scales = separateGateUp(*w.scales, gateUpOrder(target));
    }
    return {firstColumns(w.values, depth),
            p.isMx() ? firstColumns(*w.scales, depth / mxBlockSize) : w.scales};
  }

  /// `rows` times `nudge`, as a stage takes them.
  Matrix rounded(HostArray rows, double nudge) const {
    for (int64_t i = 0; i < rows.size(); ++i)
      rows.set(i, rows.get(i) * nudge);
    if (!p.isQuantized())
      return {rows.converted(p.inputType())};
    const DType type = GemmOperands::of(p.type, target).a;
    Quantized q = p.isMx() ? quantizeMx(rows, type) : quantizeRows(rows.converted(bf16), type);
    return {std::move(q.values), std::move(q.scales)};
  }

  static HostArray multiply(const Matrix &a, const Matrix &w) {
    return gemm(a.values, w.values, {.scaleA = a.scales, .scaleW = w.scales});
  }

  HostArray activations(int64_t expert, const std::vector<int64_t> &routes) const {
    const int64_t count = std::ssize(routes);
    HostArray x(f64, {count, hidden});
    for (int64_t i = 0; i < x.size(); ++i)
      x.set(i, in.x.at({routes[i / hidden] / p.topk, i % hidden}));
    const HostArray sums =
        multiply(rounded(x, 1), matrixOf(in.w1, in.scaleW1, expert, hidden, true));

    const double limit = in.limit > 0 ? in.limit : INFINITY;
    HostArray a(f64, {count, intermediate});
    for (int64_t row = 0; row < count; ++row) {
      const double weight = p.weightFirst ? in.weights.get(routes[row]) : 1;
      auto projection = [&](int64_t i) {
        return sums.at({row, i}) * weight + (in.bias1 ? in.bias1->at({expert, i}) : 0);
      };
      for (int64_t i = 0; i < intermediate; ++i) {
        const double up = p.gated ? std::clamp(projection(p.intermediate + i), -limit, limit) : 1;
        a.set(row * intermediate + i, activate(p.activation, std::min(projection(i), limit)) * up);
      }
    }
    return a;
  }

  double slackOf(const HostArray &a, const Matrix &w2, const std::vector<int64_t> &routes) const {
    const Matrix low = rounded(a, 1 - sumError), high = rounded(a, 1 + sumError);
    if (low.values == high.values && low.scales == high.scales)
      return 0;
    const HostArray fromLow = multiply(low, w2), fromHigh = multiply(high, w2);
    double slack = 0;
    for (int64_t row = 0; row < std::ssize(routes); ++row)
      for (int64_t h = 0; h < hidden; ++h)
        slack = std::fmax(slack, std::abs((fromHigh.at({row, h}) - fromLow.at({row, h})) *
                                          lastWeight(routes[row])));
    return slack;
  }

  const Target &target;
  const MoeConfig &p;
  const MoeInputs &in;
  /// Without padding.
  int64_t hidden;
  int64_t intermediate;
};

} // namespace

Routes topkGating(const HostArray &logits, const GatingConfig &p) {
  const int64_t tokens = logits.extent(0);
  const HostArray probabilities = softmax(logits);
  Routes routes{HostArray(i32, {tokens, p.topk}), HostArray(f64, {tokens, p.topk})};
  for (int64_t token = 0; token < tokens; ++token) {
    std::vector<int64_t> order(p.experts);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](int64_t expert) {
      const double logit = logits.at({token, expert});
      return std::tuple(!std::isnan(logit), std::isnan(logit) ? 0 : -logit, expert);
    });
    double sum = 0;
    for (int slot = 0; slot < p.topk; ++slot)
      sum += probabilities.at({token, order[slot]});
    const double divisor = p.renormalize ? std::max(sum, 1e-20) : 1;
    for (int slot = 0; slot < p.topk; ++slot) {
      routes.ids.set(token * p.topk + slot, order[slot]);
      routes.weights.set(token * p.topk + slot, probabilities.at({token, order[slot]}) / divisor);
    }
  }
  return routes;
}

SortedRoutes moeSort(const Routes &routes, const SortConfig &p, const HostArray *mask) {
  const int64_t tokens = routes.ids.extent(0);
  const int64_t capacity = tokens * p.topk + p.experts * p.blockRows - p.topk;
  SortedRoutes sorted{HostArray::poisoned(i32, {capacity}), HostArray::poisoned(f32, {capacity}),
                      HostArray::poisoned(i32, {(capacity + p.blockRows - 1) / p.blockRows})};
  int64_t row = 0;
  for (const auto &[expert, own] : routesByExpert(routes.ids, p.experts, mask)) {
    for (size_t i = 0; i < own.size() || row % p.blockRows != 0; ++i, ++row) {
      const bool isRoute = i < own.size();
      const int64_t token = isRoute ? own[i] / p.topk : tokens,
                    slot = isRoute ? own[i] % p.topk : p.topk;
      sorted.ids.set(row, slot << 24 | token);
      sorted.weights.set(row, isRoute ? routes.weights.get(own[i]) : 0);
      sorted.experts.set(row / p.blockRows, expert);
    }
  }
  sorted.numValid = HostArray::from(std::vector<int64_t>{row, tokens}).converted(i32);
  return sorted;
}

MoeResult moe(const Target &target, const MoeConfig &config, const MoeInputs &inputs) {
  return Layer(target, config, inputs).run();
}

Tolerance moeTolerance(const MoeConfig &p, const MoeResult &expected) {
  // The slack is for one route. Others too may round a 16-bit activation the other way.
  const double activations = p.isMx() ? 1e-5 : ulp(p.inputType(), 1) / std::sqrt(p.intermediate);
  // The general path rounds each route's result to out's type, and atomics round each running sum.
  const int roundings = p.path == MoePath::Direct       ? 0
                        : p.ending == MoeEnding::Atomic ? 2 * p.topk
                                                        : 2;
  const double sums = ulp(p.outputType(), 1) * std::sqrt(roundings) * 1.5;
  return {.absolute = (activations + sums) * rootMeanSquare(expected.out) + expected.slack,
          .ulps = 1};
}

} // namespace flyc::ref
