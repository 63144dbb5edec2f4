// The online softmax, which both pipelines share. Each row keeps a reference m near its greatest
// score so far, and sums 2^(score - m) and that times V. When m moves, the sums are rescaled.
#pragma once

#include "attention/Share.h"

namespace flyc::flash {

class Softmax {
public:
  /// Loads the queries.
  Softmax(const Tiles &tiles, const Share &share);

  /// How many tiles hold a key that some query of this wave sees.
  Value tilesOfWave() const;

  /// q.k, not yet scaled, for a tile of keys.
  Value score(const Value &keys) const;
  /// Sets to minus infinity what a query does not see of tile t. Most tiles skip it by a branch.
  Value mask(const Value &scores, const Operand &t) const;
  /// Moves m as far as these scores need. It returns the factor that the output then lacks.
  Value raise(const Value &scores);
  void rescale(const Value &factor);
  /// 2^(score - m) in the inputs' type, for all or some of a tile's columns. Each counts once.
  Value weigh(const Value &scores);
  void accumulate(const Value &weights, const Value &values);

  /// Divides by the rows' totals, and stores the results: NaN where the scores were too large.
  void finish() const;

private:
  const Tiles &tiles;
  const Share &share;
  /// From q.k to a score in base 2. It is positive: its sign is in `queries`.
  Value scale;
  Value queries;
  /// This wave's first tile that needs a mask.
  Value firstMasked;
  Var reference;
  /// Each lane's part of its rows' totals.
  Var totals;
  Var output;
};

} // namespace flyc::flash
