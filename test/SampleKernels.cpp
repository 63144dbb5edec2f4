// A plugin of small kernels, some faulty on purpose, for the tests of all that drives kernels.
#include "flyc/Builder.h"
#include "flyc/Registry.h"

using namespace flyc;

namespace {

enum class Fault { None, OneWrong, LastUnwritten };

struct ScaleConfig {
  int factor = 2;
  int waves = 2;
  Fault fault = Fault::None;
};

void scale(Kernel &k, const ScaleConfig &config) {
  Value n = k.dim("n");
  View x = k.in("x", f32, {n}), y = k.out("y", f32, {n});
  k.grid({ceilDiv(n, config.waves * k.target().waveSize)}, {.waves = config.waves});
  Value i = blockId(0) * k.threads() + threadId();
  Value result = load(x, {i}) * config.factor;
  if (config.fault == Fault::OneWrong)
    result = select(i == 1234, result + 0.01, result);
  when(i < (config.fault == Fault::LastUnwritten ? n - 1 : n), [&] { store(y, {i}, result); });
}

void scaleOnTheHost(HostArgs &args, const ScaleConfig &config) {
  for (int64_t i = 0; i < args.size("n"); ++i)
    args["y"].set(i, args["x"].get(i) * config.factor);
}

/// y = gain * x + offset, by way of a workspace. Its names are awkward for C on purpose.
void twoSteps(Kernel &k) {
  Value rows = k.dim("I"), columns = k.dim("int", {.multipleOf = 2, .max = 32});
  View x = k.in("stream", f32, {rows, columns}, {.alignment = 4, .strideMultiple = 1});
  Value gain = k.scalar("gain", f32), offset = k.scalar("offset", i32);
  View between = k.workspace("between", f32, {rows, columns}), y = k.out("y", f32, {rows, columns});
  k.grid({rows}, {.waves = 1});
  store(between, {blockId(0), threadId()}, load(x, {blockId(0), threadId()}) * gain);
  k.grid({rows}, {.waves = 1});
  store(y, {blockId(0), threadId()}, load(between, {blockId(0), threadId()}) + cast(f32, offset));
}

void twoStepsOnTheHost(HostArgs &args) {
  for (int64_t i = 0; i < args["y"].size(); ++i)
    args["y"].set(i, args["stream"].get(i) * args.scalar("gain") + args.scalar("offset"));
}

/// It holds more values than it leaves itself registers for, which earns a warning.
void wasteful(Kernel &k) {
  constexpr int tile = 64 * 72;
  Value n = k.dim("n");
  View x = k.in("x", f32, {n, tile}), y = k.out("y", f32, {tile});
  k.grid({1}, {.waves = 1, .occupancy = 8});
  Dist dist = k.blocked({tile}, {.vector = 4});
  Var sum = zeros(dist, f32);
  for (const Value &row : loop(0, n))
    sum += load(x[row], dist);
  store(y, sum);
}

} // namespace

extern "C" void flycRegister(Registry &registry) {
  registry.add("scale", scale, "y = factor x")
      .param("factor", &ScaleConfig::factor, "what x is multiplied by", {2, 3})
      .param("waves", &ScaleConfig::waves)
      .choice("fault", &ScaleConfig::fault, "",
              {{"none", Fault::None},
               {"one_wrong", Fault::OneWrong},
               {"last_unwritten", Fault::LastUnwritten}})
      .size("n", 3000)
      .select([](ScaleConfig &config, const Request &request) {
        config.waves = request.size("n").value_or(3000) <= 64 ? 1 : 4;
      })
      .reference(scaleOnTheHost)
      .example({{"n", 77}, {"factor", 3}});
  registry.add("two_steps", twoSteps).reference(twoStepsOnTheHost);
  registry.add("wasteful", wasteful);
}
