// C = A * B^T in bf16, with both operands passing through three stages of shared memory. The same
// source runs on the GPU or, where there is none, on every target in the emulator.
#include "flyc/Builder.h"
#include "flyc/Jit.h"
#include "flyc/Runtime.h"
#include "flyc/kernels/Reference.h"

#include <cstdio>

using namespace flyc;

namespace {

void tiledGemm(Kernel &k) {
  constexpr int tm = 128, tn = 128, tk = 32, stages = 3;
  Value M = k.dim("M"), N = k.dim("N"), K = k.dim("K", {.multipleOf = tk});
  View a = k.in("a", bf16, {M, K}), b = k.in("b", bf16, {N, K}), c = k.out("c", bf16, {M, N});
  k.grid({ceilDiv(M, tm), ceilDiv(N, tn)}, {.waves = 8});

  // The target supplies the matrix instruction, and a layout that spares its reads bank conflicts.
  const TiledMma mma(k.target().mmaAtom(bf16), {2, 4});
  const Dist dA = mma.a({tm, tk}), dB = mma.b({tn, tk});
  const auto sA = k.stages("sA", stages, bf16, k.target().sharedLayout(bf16, {tm, tk}, dA));
  const auto sB = k.stages("sB", stages, bf16, k.target().sharedLayout(bf16, {tn, tk}, dB));
  auto prefetch = [&](const Operand &t, int s) {
    copyAsync(sA[s], a.tile({tm, tk}, {blockId(0), t}));
    copyAsync(sB[s], b.tile({tn, tk}, {blockId(1), t}));
  };

  Var sum = zeros(mma.c({tm, tn}), f32);
  prefetch(0, 0);
  prefetch(1, 1);
  for (Value t : loop(0, K / tk, stages)) { // a loop on the GPU; a tile past K reads as zero
    for (int s = 0; s < stages; ++s) {      // unrolled now, so that each stage is named
      wait({sA[s], sB[s]});                 // the next stage's copies stay in flight
      barrier();                            // stage s is visible, and nobody reads the one before
      schedule({}, [&] {
        prefetch(t + s + 2, (s + 2) % stages);
        sum = mma(load(sA[s], dA), load(sB[s], dB), sum);
      });
    }
  }
  wait({sA[0], sB[0], sA[1], sB[1]}); // to end with a copy in flight is an error
  store(c.tile({tm, tn}, {blockId(0), blockId(1)}), cast(bf16, sum));
}

bool isRightOn(const Device &gpu) {
  constexpr int M = 77, N = 200, K = 224;
  const Function multiply =
      gpu.load(compile("tiled_gemm", tiledGemm, gpu.arch(), {.strict = true}));
  const HostArray x = HostArray::random(bf16, {M, K}, 1), y = HostArray::random(bf16, {N, K}, 2);
  const Array a = gpu.upload(x), b = gpu.upload(y);
  const Array c = gpu.upload(HostArray::poisoned(bf16, {M, N}));
  multiply(gpu.stream(), {a, b, c});
  const Comparison result = compare(c.download(), ref::gemm(x, y), {.absolute = 1e-4, .ulps = 0.5});
  std::printf("%s: %s\n", gpu.name().c_str(), result.str().c_str());
  return result.ok();
}

} // namespace

int main() try {
  if (Device::count() > 0)
    return isRightOn(Device::open()) ? 0 : 1;
  bool isRight = true;
  for (const Target &target : Target::amd())
    isRight &= isRightOn(Device::emulate(target.name));
  return isRight ? 0 : 1;
} catch (const Error &error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
