// The dual-wave pipeline. Tile t takes four phases, each of which ends in a barrier:
//
//   A  fetch V(t), read K(t)            B  S(t); the late half of P(t - 1)
//   C  fetch K(t + 2), read V(t - 1)    D  O += P(t - 1) V(t - 1); the early half of P(t)
//
// Waves 4 to 7 pass one more barrier at the start, and so run a phase behind waves 0 to 3: on each
// SIMD, one wave loads while the other multiplies. A stage is refilled two phases after it is read,
// and waited for two phases before, which leaves room for that lag.
//
// With no stagger, A joins B and C joins D, and K and V are read a slice at a time as needed.
#include "attention/Softmax.h"
#include "flyc/AMD.h"

namespace flyc::flash {
namespace {

constexpr int wavesInGroup = 4;

class DualWave {
public:
  DualWave(const Tiles &tiles, const Share &share)
      : tiles(tiles), share(share), p(tiles.p), half{p.tileQueries, p.tileKeys / 2},
        isStaggered(p.stagger && tiles.scores.waveCount() == 2 * wavesInGroup),
        softmax(tiles, share), early(zeros(tiles.scores.cropped(half), p.type)),
        late(zeros(tiles.scores.cropped(half), f32)) {}

  void run() {
    tiles.fetchKeys(0, share.keyTile(0));
    tiles.fetchKeys(1, share.keyTile(1));
    wait({tiles.keyStages[0]});
    barrier();
    barrierOfGroup(1);

    // An even count, so that the last tile's stage is known now.
    const Value last = signedMax(ceilDiv(share.keys, 2 * p.tileKeys), 1) * 2 - 1;
    step(0, 0, /*isFirst=*/true);
    for (const Value &t : loop(1, last, 2)) {
      step(t, 1);
      step(t + 1, 0);
    }
    step(last, 1);

    // Each wave waits for its own part of the last V, and the group behind does so a phase later.
    tiles.drain();
    barrier();
    barrierOfGroup(0);
    schedule(everything, [&] { softmax.accumulate(completeWeights(), tiles.readValues(1)); });
    softmax.finish();
  }

private:
  void step(const Operand &t, int stage, bool isFirst = false) {
    const int other = 1 - stage;
    Var scores = zeros(tiles.scores, f32), weights = zeros(tiles.scores, p.type);
    Var keys = zeros(tiles.keys, p.type), values = zeros(tiles.values, p.type);
    Var factor = zeros(tiles.scores.reduced(1), f32);

    auto phaseA = [&] {
      tiles.fetchValues(stage, share.valueTile(t));
      keys = tiles.readKeys(stage);
    };
    auto phaseB = [&] {
      scores = softmax.score(keys);
      if (!isFirst)
        weights = completeWeights();
    };
    auto phaseC = [&] {
      tiles.fetchKeys(stage, share.keyTile(t + 2));
      if (!isFirst)
        values = tiles.readValues(other);
    };
    auto phaseD = [&] {
      if (!isFirst)
        softmax.accumulate(weights, values);
      factor = softmax.raise(scores);
      early = softmax.weigh(scores.get().tile(half, {0, 0}));
      late = scores.get().tile(half, {0, 1});
    };

    takeTurn(phaseA, tiles.valueStages[other], phaseB, false);
    scores = softmax.mask(scores, t);
    takeTurn(phaseC, tiles.keyStages[other], phaseD, p.priority);
    if (!isFirst)
      softmax.rescale(factor);
  }

  /// Two phases. `next` is the stage that the following turn reads.
  void takeTurn(const std::function<void()> &loading, const View &next,
                const std::function<void()> &multiplying, bool isUrgent) const {
    if (!isStaggered) {
      schedule(everything, [&] {
        loading();
        multiplying();
      });
      wait({next});
      return endPhase();
    }
    loading();
    wait({next});
    endPhase();
    if (isUrgent)
      amd::setPriority(1);
    schedule(everything, multiplying);
    if (isUrgent)
      amd::setPriority(0);
    endPhase();
  }

  static void endPhase() {
    amd::schedBarrier();
    barrier();
    amd::schedBarrier();
  }

  void barrierOfGroup(int group) const {
    if (isStaggered)
      when(waveId() / wavesInGroup == group, [] { barrier(); });
  }

  Value completeWeights() {
    const Value rest = softmax.weigh(late);
    return fromRegisters(tiles.scores, concat({early.get().registers(), rest.registers()}));
  }

  const Schedule everything{{Unit::GlobalRead, Unit::SharedRead, Unit::Arithmetic}};
  const Tiles &tiles;
  const Share &share;
  const AttentionConfig &p;
  const Shape half;
  const bool isStaggered;
  Softmax softmax;
  /// The previous tile's columns: weights of the first half, and scores of the second.
  Var early, late;
};

} // namespace

void runDualWave(const Tiles &tiles, const Share &share) { DualWave(tiles, share).run(); }

} // namespace flyc::flash
