// The direct path. With a few tokens nearly every row of a matrix tile would be padding, and the
// time goes to reading weights. So each wave streams some rows of one route's expert past a vector.
#include "common/Activate.h"
#include "common/Rounding.h"
#include "moe/Paths.h"

#include <bit>

namespace flyc {
namespace {

/// Sixteen bytes of bf16.
constexpr int run = 8;

/// How one wave multiplies `rows` rows by a vector. `lanes` lanes lie along a row, and each makes
/// `loads` loads of it before it multiplies.
class RowDots {
public:
  RowDots(Kernel &k, int rows, int lanes, int loads, Access access)
      : lanes(lanes), groups(groupsOf(k.target(), rows, lanes)), access(access),
        piece(2, {{run, 1, 1}, {loads, 1, run * lanes}, {rows / groups, 0, groups}},
              {{lanes, 1, run}, {groups, 0, 1}}, {{k.waves(), 0, 0}}),
        partial(2, {{rows / groups, 0, groups}}, {{lanes, 1, 1}, {groups, 0, 1}},
                {{k.waves(), 0, 0}}) {}

  Value zero() const { return zeros(partial, f32); }

  /// Each lane's share of the products of `vector` [1, length] with tile `rowTile` of each matrix.
  std::vector<Value> operator()(const std::vector<View> &matrices, const Value &rowTile,
                                const View &vector, int length) const {
    std::vector<Var> sums;
    sums.reserve(matrices.size());
    for (size_t i = 0; i < matrices.size(); ++i)
      sums.emplace_back(zero());
    auto addPiece = [&](const Operand &index) {
      const Value x = load(vector.tile({1, piece.shape()[1]}, {0, index}), piece.reduced(0));
      std::vector<Value> weights;
      weights.reserve(matrices.size());
      for (const View &matrix : matrices)
        weights.push_back(load(matrix.tile(piece.shape(), {rowTile, index}), piece, access));
      for (size_t i = 0; i < matrices.size(); ++i)
        sums[i] = multiplyAdd(weights[i], x, sums[i]);
    };
    if (length <= piece.shape()[1])
      addPiece(0);
    else
      for (const Value &index : loop(0, (length + piece.shape()[1] - 1) / piece.shape()[1]))
        addPiece(index);
    return {sums.begin(), sums.end()};
  }

  /// Calls `use` with the number and the total of each row, in one lane each.
  void forEachRow(const Value &totals,
                  const std::function<void(const Value &, const Value &)> &use) const {
    const Value registers = totals.registers();
    when(laneId() % lanes == 0, [&] {
      for (int reg = 0; reg < registers.length(); ++reg)
        use(laneId() / lanes + reg * groups, registers[reg]);
    });
  }

private:
  static int groupsOf(const Target &target, int rows, int lanes) {
    require(std::has_single_bit(static_cast<unsigned>(lanes)) && lanes <= target.waveSize,
            "the lanes along a row must be a power of two up to {}, not {}", target.waveSize,
            lanes);
    const int groups = target.waveSize / lanes;
    require(rows % groups == 0,
            "with {} lanes along a row, a wave takes a multiple of {} rows, not {}", lanes, groups,
            rows);
    return groups;
  }

  Value multiplyAdd(const Value &weights, const Value &x, const Value &sums) const {
    const Value w = cast(f32, weights).registers(), v = cast(f32, x).registers();
    Operands result;
    for (int row = 0; row < sums.length(); ++row) {
      Value sum = sums.registers()[row];
      for (int i = 0; i < v.length(); ++i)
        sum = fma(w[row * v.length() + i], v[i], sum);
      result.emplace_back(sum);
    }
    return fromRegisters(partial, concat(result));
  }

  int lanes;
  int groups;
  Access access;
  Dist piece;
  Dist partial;
};

/// An expert that does not exist reads as zeros, but zero times an infinite x would not be zero.
Value isExpert(const MoeConfig &p, const Value &id) { return (id >= 0) & (id < p.experts); }

void gateAndUp(Kernel &k, const MoeConfig &p, const MoeArguments &x, const View &activations) {
  const int I = p.intermediate, perGroup = p.waves1 * p.rows1, tiles = divideUp(I, perGroup);
  k.grid({x.M * p.topk * tiles}, {.waves = p.waves1, .name = "moe_direct_gate_up"});
  const Value route = blockId(0) / tiles, rowTile = blockId(0) % tiles * p.waves1 + waveId();
  const Value token = route / p.topk, expert = load(x.ids, {token, route % p.topk});
  const View w1 = x.w1[expert];

  const RowDots dots(k, p.rows1, p.lanes1, p.loads1, {.streaming = *p.streaming});
  const std::vector<Value> sums =
      dots({w1.range(0, 0, I), w1.range(0, I, I)}, rowTile, x.x.range(0, token, 1), p.hidden);
  const Value product = activate(Activation::Silu, reduceSum(sums[0], 1)) * reduceSum(sums[1], 1);
  dots.forEachRow(select(isExpert(p, expert), product, 0.0), [&](const Value &row, const Value &a) {
    store(activations[route], {rowTile * p.rows1 + row}, cast(bf16, a));
  });
}

/// The waves share a token's routes, and their sums are added in a fixed order.
void down(Kernel &k, const MoeConfig &p, const MoeArguments &x, const View &activations) {
  const int tiles = divideUp(p.hidden, p.rows2);
  k.grid({x.M * tiles}, {.waves = p.waves2, .name = "moe_direct_down"});
  const Value token = blockId(0) / tiles, rowTile = blockId(0) % tiles;
  const View ofWaves = k.shared("sums", f32, Layout::rowMajor({p.waves2, p.rows2}));

  const RowDots dots(k, p.rows2, p.lanes2, p.loads2, {.streaming = *p.streaming});
  Var sum = dots.zero();
  auto addRoute = [&](const Value &slot) {
    const Value expert = load(x.ids, {token, slot}), weight = load(x.weights, {token, slot});
    const View a = activations.range(0, token * p.topk + slot, 1);
    const Value product = dots({x.w2[expert]}, rowTile, a, p.intermediate).front();
    sum = fma(product, select(isExpert(p, expert), weight, 0.0), sum);
  };
  if (p.waves2 == p.topk)
    addRoute(waveId());
  else
    for (const Value &slot : loop(waveId(), p.topk, p.waves2))
      addRoute(slot);
  dots.forEachRow(reduceSum(sum, 1), [&](const Value &row, const Value &total) {
    store(ofWaves, {waveId(), row}, total);
  });
  barrier();
  for (const Value &row : loop(threadId(), p.rows2, k.threads())) {
    Value total = load(ofWaves, {0, row});
    for (int wave = 1; wave < p.waves2; ++wave)
      total = total + load(ofWaves, {wave, row});
    store(x.out[token], {rowTile * p.rows2 + row}, cast(bf16, total));
  }
}

} // namespace

void directPath(Kernel &k, const MoeConfig &config, const MoeArguments &arguments) {
  const View activations =
      k.workspace("activations", bf16, {arguments.M * config.topk, config.intermediate});
  gateAndUp(k, config, arguments, activations);
  down(k, config, arguments, activations);
}

} // namespace flyc
