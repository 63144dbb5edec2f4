// A plugin whose kernel has a candidate of every kind that the tuner must drop.
#include "flyc/Builder.h"
#include "flyc/Registry.h"

using namespace flyc;

namespace {

enum class Style { Slow, Good, Wrong, WrongWhenLarge, Spills, Refused, NeedsEven, OtherArguments };

struct Config {
  Style style = Style::Slow;
  /// Work that changes no result.
  int detours = 0;
};

constexpr int tile = 64 * 72;

/// y += 3 x. As it works in place, a tuner that did not restore y would find every result wrong.
void accumulate(Kernel &k, const Config &p) {
  require(p.style != Style::Refused, "this style is refused");
  const Value n = k.dim("n", {.multipleOf = p.style == Style::NeedsEven ? 2 : 1});
  const View x = k.in("x", f32, {n, tile}), y = k.inOut("y", f32, {n, tile});
  if (p.style == Style::OtherArguments)
    k.in("unused", f32, {n});
  const bool spills = p.style == Style::Spills;
  k.grid({n}, {.waves = spills ? 1 : 6, .occupancy = spills ? 8 : 0});
  const Dist dist = k.blocked({tile}, {.vector = 4});
  const Value row = blockId(0);
  Var sum = load(y[row], dist);
  // The slow style adds 0 times other rows.
  const int trips = (p.style == Style::Slow ? 8 : 1) + p.detours;
  const float factor = p.style == Style::Wrong ? 4.0f : 3.0f;
  for (const Value &i : loop(0, min(n, trips)))
    sum += load(x[(row + i) % n], dist) * select(i == 0, factor, 0.0f);
  if (p.style == Style::WrongWhenLarge)
    sum += select(row == 60, 1.0f, 0.0f);
  store(y[row], sum);
}

Declaration<Config> declare(Registry &registry, const char *name) {
  const std::vector<std::pair<std::string, Style>> styles = {
      {"slow", Style::Slow},
      {"good", Style::Good},
      {"wrong", Style::Wrong},
      {"wrong_when_large", Style::WrongWhenLarge},
      {"spills", Style::Spills},
      {"refused", Style::Refused},
      {"needs_even", Style::NeedsEven},
      {"other_arguments", Style::OtherArguments}};
  std::vector<Style> all;
  all.reserve(styles.size());
  for (const auto &style : styles)
    all.push_back(style.second);
  return registry.add(name, accumulate)
      .choice("style", &Config::style, "", styles, all)
      .param("detours", &Config::detours)
      .size("n", 61)
      .work([](const Settings &s) { return Work{.flops = 2.0 * tile * s.real("n")}; })
      .workload({{"n", 2001}}, {"gfx950"});
}

} // namespace

extern "C" void flycRegister(Registry &registry) {
  declare(registry, "accumulate").reference([](HostArgs &args) {
    HostArray &y = args["y"];
    for (int64_t i = 0; i < y.size(); ++i)
      y.set(i, y.get(i) + 3 * args["x"].get(i));
  });
  declare(registry, "unreferenced");
}
