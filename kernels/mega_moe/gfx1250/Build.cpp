#include "mega_moe/Targets.h"
#include "mega_moe/gfx1250/Stages.h"

namespace flyc::mega_moe::gfx1250 {

void build(Kernel &k, const MegaMoeConfig &chosen) {
  const Layer layer = declareLayer(k, chosen, regions(chosen));
  for (const Stage stage : stages)
    stage(k, layer);
}

} // namespace flyc::mega_moe::gfx1250
