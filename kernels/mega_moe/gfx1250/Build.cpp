#include "mega_moe/Targets.h"
#include "mega_moe/gfx1250/Stages.h"

namespace flyc::mega_moe::gfx1250 {

void build(Kernel &k, const MegaMoeConfig &chosen) {
  const Layer layer = declareLayer(k, chosen, regions(chosen));
  dispatch(k, layer);
  prepareRows(k, layer);
  gateAndUp(k, layer);
  downAndScatter(k, layer);
  meetRanks(k, layer);
  combine(k, layer);
}

} // namespace flyc::mega_moe::gfx1250
