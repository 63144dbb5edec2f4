// Kernels for the Python tests, which build this file as a user's own source.
#include "flyc/Builder.h"
#include "flyc/Registry.h"

using namespace flyc;

namespace {

struct ScaleConfig {
  int tile = 256;
};

void scale(Kernel &k, const ScaleConfig &config) {
  require(config.tile % 64 == 0, "tile = {} is not a multiple of 64", config.tile);
  Value n = k.dim("n");
  View x = k.in("x", f32, {n}), y = k.out("y", f32, {n});
  Value alpha = k.scalar("alpha", f32);
  k.grid({ceilDiv(n, config.tile)}, {.waves = 1});
  auto mine = [&](const View &view) { return view.tile({config.tile}, {blockId(0)}); };
  store(mine(y), load(mine(x), k.blocked({config.tile})) * alpha);
}

/// Adds x to a running total, and gives x doubled and negated.
void accumulate(Kernel &k) {
  View x = k.in("x", i32, {64}), total = k.inOut("total", i32, {64});
  View doubled = k.out("doubled", i32, {64}), negated = k.out("negated", i32, {64});
  k.grid({1}, {.waves = 1});
  Dist dist = k.blocked({64});
  Value values = load(x, dist);
  store(total, load(total, dist) + values);
  store(doubled, values * 2);
  store(negated, 0 - values);
}

/// Prints, then stores where it is told to. For a negative index it reads unwritten memory.
void poke(Kernel &k) {
  View out = k.out("out", i32, {k.dim("n")});
  Value index = k.scalar("index", i32);
  k.grid({1}, {.waves = 1});
  when(threadId() == 0, [&] {
    print("poking {}", {index});
    atomicStore(out, {index}, index);
  });
  View unwritten = k.shared("unwritten", i32, Layout(64, 1));
  when(index < 0, [&] { store(out.tile({64}, {0}), load(unwritten, k.blocked({64}))); });
}

struct NamesakesConfig {
  bool strict = true;
  int flags = 0, limit = 0, settings = 0;
};

/// Its parameters and its scalar are named as Python's own keywords are.
void namesakes(Kernel &k, const NamesakesConfig &config) {
  View x = k.in("x", i32, {1}), y = k.out("y", i32, {1});
  Value stream = k.scalar("stream", i32);
  k.grid({1}, {.waves = 1});
  const int sum = config.flags + config.limit + config.settings + (config.strict ? 100 : 0);
  store(y, {0}, load(x, {0}) + stream + sum);
}

} // namespace

extern "C" void flycRegister(Registry &registry) {
  registry.add("scale", scale, "y = alpha x")
      .param("tile", &ScaleConfig::tile)
      .size("n", 1000)
      .scalar("alpha", 2)
      .select([](ScaleConfig &config, const Request &request) {
        config.tile = request.size("n").value_or(0) > 1000 ? 512 : 64;
      });
  registry.add("accumulate", accumulate);
  registry.add("poke", poke);
  registry.add("namesakes", namesakes)
      .param("strict", &NamesakesConfig::strict)
      .param("flags", &NamesakesConfig::flags)
      .param("limit", &NamesakesConfig::limit)
      .param("settings", &NamesakesConfig::settings)
      .scalar("stream", 0);
  registry.add("moe_gating", accumulate, "it hides the library's");
}
