// A kernel of your own, in one file:   flyc run axpy.cpp n=5003 --check
#include <flyc/Builder.h>
#include <flyc/Registry.h>

using namespace flyc;

namespace {

struct AxpyConfig {
  int waves = 4;
};

void axpy(Kernel &k, const AxpyConfig &config) {
  const int tile = config.waves * k.target().waveSize * 4;
  Value n = k.dim("n"), alpha = k.scalar("alpha", f32);
  View x = k.in("x", f32, {n}), y = k.inOut("y", f32, {n});
  k.grid({ceilDiv(n, tile)}, {.waves = config.waves});
  Dist dist = k.blocked({tile}, {.vector = 4});
  View myX = x.tile({tile}, {blockId(0)}), myY = y.tile({tile}, {blockId(0)});
  store(myY, load(myX, dist) * alpha + load(myY, dist));
}

void axpyOnTheHost(HostArgs &args) {
  HostArray &x = args["x"], &y = args["y"];
  for (int64_t i = 0; i < y.size(); ++i)
    y.set(i, args.scalar("alpha") * x.get(i) + y.get(i));
}

} // namespace

extern "C" void flycRegister(Registry &registry) {
  registry.add("axpy", axpy, "y = alpha x + y")
      .param("waves", &AxpyConfig::waves, "waves per workgroup", {1, 2, 4, 8})
      .size("n", 10000)
      .scalar("alpha", 2.5)
      .reference(axpyOnTheHost)
      .example({{"n", 77}, {"waves", 1}});
}
