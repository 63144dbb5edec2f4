#include "Declarations.h"
#include "flyc/Builder.h"

namespace flyc {

void vectorAdd(Kernel &k) {
  Value n = k.dim("n");
  View a = k.in("a", f32, {n}, {.alignment = 4});
  View b = k.in("b", f32, {n}, {.alignment = 4});
  View c = k.out("c", f32, {n}, {.alignment = 4});
  k.grid({ceilDiv(n, 1024)}, {.waves = 4});
  Dist dist = k.blocked({1024}, {.vector = 4});
  auto mine = [](const View &view) { return view.tile({1024}, {blockId(0)}); };
  store(mine(c), load(mine(a), dist) + load(mine(b), dist));
}

} // namespace flyc
