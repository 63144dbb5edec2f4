// The pipeline for every target: while one tile of K and V is multiplied, the next is on its way.
#include "attention/Softmax.h"

namespace flyc::flash {

void runGeneral(const Tiles &tiles, const Share &share) {
  auto fetch = [&](const Operand &t, int stage) {
    tiles.fetchKeys(stage, share.keyTile(t));
    tiles.fetchValues(stage, share.valueTile(t));
  };
  fetch(0, 0);
  Softmax softmax(tiles, share);

  auto attend = [&](const Value &t, int stage) {
    Var scores = zeros(tiles.scores, f32);
    schedule({}, [&] { scores = softmax.score(tiles.readKeys(stage)); });
    scores = softmax.mask(scores, t);
    softmax.rescale(softmax.raise(scores));
    schedule({{Unit::SharedRead, Unit::Arithmetic}},
             [&] { softmax.accumulate(softmax.weigh(scores), tiles.readValues(stage)); });
  };

  const Value tilesOfWave = softmax.tilesOfWave();
  for (const Value &pair : loop(0, ceilDiv(share.keys, tiles.p.tileKeys), 2)) {
    for (int stage = 0; stage < 2; ++stage) {
      const Value t = pair + stage;
      wait({tiles.keyStages[stage], tiles.valueStages[stage]});
      barrier(); // This stage is visible, and nobody still reads the other.
      fetch(t + 1, 1 - stage);
      when(t < tilesOfWave, [&] { attend(t, stage); });
    }
  }
  tiles.drain();
  softmax.finish();
}

} // namespace flyc::flash
