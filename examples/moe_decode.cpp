// A decode step of a small mixture of experts on gfx1201. Gating and the layer are captured in one
// graph, which is replayed with new logits and compared with a reference in f64.
#include "flyc/Jit.h"
#include "flyc/Runtime.h"
#include "flyc/kernels/Reference.h"

#include <cstdio>

using namespace flyc;

namespace {

constexpr int M = 2, H = 256, I = 64, E = 16, topk = 4;
constexpr const char *arch = "gfx1201";

bool run() {
  const Target &target = Target::get(arch);
  const MoeConfig model{.hidden = H, .intermediate = I, .experts = E, .topk = topk};
  std::printf("%s\n", selectMoePath(target, model, M).explanation.c_str());
  const MoeConfig config = chooseMoe(target, model, M);
  const GatingConfig gating{.experts = E, .topk = topk};

  const bool hasGpu = Device::count() > 0 && Device::open().arch() == arch;
  const Device gpu = hasGpu ? Device::open() : Device::emulate(arch);
  const Function route =
      gpu.load(compile("route", [&](Kernel &k) { topkGating(k, gating); }, arch));
  const Function layer = gpu.load(compile("moe", [&](Kernel &k) { fusedMoe(k, config); }, arch));

  const HostArray hostX = HostArray::random(bf16, {M, H}, 1, -0.4, 0.4);
  const HostArray hostW1 = HostArray::random(bf16, {E, 2 * I, H}, 2);
  const HostArray hostW2 = HostArray::random(bf16, {E, H, I}, 3);
  const Array x = gpu.upload(hostX), w1 = gpu.upload(hostW1), w2 = gpu.upload(hostW2);
  const Array logits = gpu.allocate(f32, {M, E});
  const Array ids = gpu.allocate(i32, {M, topk}), weights = gpu.allocate(f32, {M, topk});
  const Array out = gpu.upload(HostArray::poisoned(bf16, {M, H}));

  const Stream &stream = gpu.stream();
  layer.reserve(stream, {x, ids, weights, w1, w2, out});
  const Graph graph = Graph::capture(stream, [&] {
    route(stream, {logits, ids, weights});
    layer(stream, {x, ids, weights, w1, w2, out});
  });

  bool allMatch = true;
  for (int step = 0; step < 2; ++step) {
    const HostArray hostLogits = HostArray::random(f32, {M, E}, 4 + step);
    logits.copyFrom(hostLogits);
    graph.replay(stream);

    const ref::Routes routes = ref::topkGating(hostLogits, gating);
    const ref::MoeResult expected =
        ref::moe(target, config, {hostX, routes.ids, routes.weights, hostW1, hostW2});
    const Comparison result =
        compare(out.download(), expected.out, ref::moeTolerance(config, expected));
    std::printf("step %d: %s\n", step, result.str().c_str());
    allMatch = allMatch && result.ok();
  }
  return allMatch;
}

} // namespace

int main() {
  try {
    return run() ? 0 : 1;
  } catch (const Error &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
