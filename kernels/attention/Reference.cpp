// Attention's reference: each row's scores in full, then an ordinary softmax, in f64.
#include "flyc/kernels/Reference.h"

#include "common/Refuse.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace flyc::ref {

Attended attention(const HostArray &q, const HostArray &k, const HostArray &v, double scale,
                   bool causal) {
  if (q.rank() != 3 || k.rank() != 3 || k.shape() != v.shape() || q.extent(2) != k.extent(2) ||
      k.extent(1) == 0 || q.extent(1) % k.extent(1) != 0)
    refuse("attend from " + q.describe() + " to " + k.describe() + " and", v,
           "they must be [Sq, H, D] and twice [Sk, Hkv, D], with H a multiple of Hkv");
  const int64_t Sq = q.extent(0), H = q.extent(1), D = q.extent(2);
  const int64_t Sk = k.extent(0), Hkv = k.extent(1);
  const auto queries = q.toVector<double>(), keys = k.toVector<double>();
  const auto values = v.toVector<double>();

  std::vector<double> o(q.size()), lse(H * Sq, -INFINITY), scores;
  for (int64_t h = 0; h < H; ++h) {
    auto rowOf = [&](const std::vector<double> &all, int64_t j) {
      return all.data() + (j * Hkv + h / (H / Hkv)) * D;
    };
    for (int64_t i = 0; i < Sq; ++i) {
      const double *query = queries.data() + (i * H + h) * D;
      scores.clear();
      for (int64_t j = 0; j < Sk && (!causal || j <= i + Sk - Sq); ++j)
        scores.push_back(scale * std::transform_reduce(query, query + D, rowOf(keys, j), 0.0));
      if (scores.empty())
        continue;
      const double greatest = std::ranges::max(scores);
      double total = 0;
      for (double &score : scores)
        total += score = std::exp(score - greatest);
      lse[h * Sq + i] = greatest + std::log(total);
      double *out = o.data() + (i * H + h) * D;
      for (int64_t j = 0; j < std::ssize(scores); ++j) {
        const double weight = scores[j] / total, *value = rowOf(values, j);
        for (int64_t d = 0; d < D; ++d)
          out[d] += weight * value[d];
      }
    }
  }
  return {HostArray::from(o, q.shape()), HostArray::from(lse, {H, Sq})};
}

} // namespace flyc::ref
