#include "Declarations.h"

namespace flyc {

Declaration<NoConfig> declareVectorAdd(Registry &registry) {
  return registry.declare("vector_add", "c = a + b in f32")
      .size("n", 100003, "elements")
      .reference([](HostArgs &x) {
        for (int64_t i = 0; i < x["c"].size(); ++i)
          x["c"].set(i, x["a"].get(i) + x["b"].get(i));
      })
      .tolerance(Tolerance{})
      .work([](const Settings &s) { return Work{.flops = s.real("n")}; })
      .workload({{"n", 1 << 26}})
      .example({{"n", 0}})
      .example({{"n", 1}})
      .example({{"n", 2048}})
      .example({{"n", 5003}});
}

} // namespace flyc
