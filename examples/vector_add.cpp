// A whole program: a kernel, its compile, and a launch. It uses the GPU, or else emulates one.
#include "flyc/Builder.h"
#include "flyc/Jit.h"
#include "flyc/Runtime.h"

#include <cstdio>
#include <numeric>

using namespace flyc;

namespace {

void vectorAdd(Kernel &k) {
  Value n = k.dim("n"); // read from the tensors at launch; they must agree
  View a = k.in("a", f32, {n}), b = k.in("b", f32, {n}), c = k.out("c", f32, {n});
  k.grid({ceilDiv(n, 1024)}, {.waves = 4});
  Dist dist = k.blocked({1024}, {.vector = 4}); // which thread holds which element
  // A tile knows where its parent ends: past that, loads give zero and stores are dropped.
  auto mine = [](const View &view) { return view.tile({1024}, {blockId(0)}); };
  store(mine(c), load(mine(a), dist) + load(mine(b), dist));
}

} // namespace

int main() try {
  const Device gpu = Device::count() > 0 ? Device::open() : Device::emulate("gfx950");
  const Function add = gpu.load(compile("vector_add", vectorAdd, gpu.arch()));

  constexpr int n = 5003;
  std::vector<float> counting(n);
  std::iota(counting.begin(), counting.end(), 0.0F);
  const Array a = gpu.upload(counting), b = gpu.upload(std::vector(n, 0.5F));
  const Array c = gpu.upload(HostArray::poisoned(f32, {n}));
  add(gpu.stream(), {a, b, c});

  const std::vector<float> sums = c.download<float>();
  int right = 0;
  for (int i = 0; i < n; ++i)
    right += sums[i] == counting[i] + 0.5F ? 1 : 0;
  std::printf("%d of %d sums are right on %s\n", right, n, gpu.name().c_str());
  return right == n ? 0 : 1;
} catch (const Error &error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
