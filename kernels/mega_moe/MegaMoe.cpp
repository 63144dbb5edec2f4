// Picks the target's kernels.
#include "Declarations.h"
#include "flyc/Builder.h"
#include "flyc/Jit.h"
#include "mega_moe/Targets.h"

namespace flyc {

void megaMoe(Kernel &k, const MegaMoeConfig &config) {
  const MegaMoeConfig chosen = chooseMegaMoe(k.target(), config);
  if (k.target().name == "gfx1250")
    mega_moe::gfx1250::build(k, chosen);
  else
    mega_moe::gfx950::build(k, chosen);
}

Artifact compileMegaMoe(const MegaMoeConfig &config, const std::string &arch) {
  // By way of the registry, so that `flyc compile mega_moe` fills the same cache entry.
  Registry registry;
  declareMegaMoe(registry).source(megaMoe);
  return compile(registry.variant("mega_moe", arch, config.params()));
}

} // namespace flyc
