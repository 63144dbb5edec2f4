// Builds the library's MXFP4 GEMM from its C++ source for gfx950, replays it from a captured graph,
// and compares every element with a reference in f64. It uses a gfx950 if there is one.
#include "flyc/Jit.h"
#include "flyc/Runtime.h"
#include "flyc/kernels/Gemm.h"
#include "flyc/kernels/Reference.h"
#include "flyc/kernels/Weights.h"

#include <cstdio>

using namespace flyc;

namespace {

constexpr int M = 200, N = 512, K = 1024;
constexpr const char *arch = "gfx950";

Artifact build() {
  const GemmConfig config =
      chooseGemm(Target::get(arch), {.type = GemmType::Mxfp4, .splitK = 1}, {M, N, K});
  Artifact artifact = compile("gemm", [&](Kernel &k) { gemm(k, config); }, arch);
  const KernelStats kernel = stats(artifact.bytes()).kernels.front();
  std::printf("MXFP4 GEMM for %s, in tiles of %dx%dx%d\n", arch, config.tileM, config.tileN,
              config.tileK);
  std::printf("  %u VGPRs, %u AGPRs, %u SGPRs, %u bytes of LDS, %u spills\n", kernel.used.vgprs,
              kernel.used.agprs, kernel.used.sgprs, kernel.ldsBytes, kernel.vgprSpills);
  return artifact;
}

bool run(const Artifact &artifact) {
  const bool hasGpu = Device::count() > 0 && Device::open().arch() == arch;
  const Device gpu = hasGpu ? Device::open() : Device::emulate(arch);
  const Function multiply = gpu.load(artifact);

  const Quantized x = quantizeMx(HostArray::random(f32, {M, K}, 1), f4e2m1);
  const Quantized w = quantizeMx(HostArray::random(f32, {N, K}, 2), f4e2m1);
  const Array a = gpu.upload(x.values);
  const Array b = gpu.upload(shuffleWeights(w.values));
  const Array scaleA = gpu.upload(shuffleScales(x.scales, MxLayout::Gfx950));
  const Array scaleB = gpu.upload(shuffleScales(w.scales, MxLayout::Gfx950));
  const Array c = gpu.upload(HostArray::poisoned(bf16, {M, N}));

  const Stream &stream = gpu.stream();
  const Graph graph = Graph::capture(stream, [&] { multiply(stream, {a, b, scaleA, scaleB, c}); });
  graph.replay(stream);
  stream.synchronize();
  std::printf("%dx%dx%d replayed from a graph on %s\n", M, N, K,
              gpu.isEmulated() ? "the emulator" : gpu.name().c_str());

  const HostArray expected =
      ref::gemm(x.values, w.values, {.scaleA = x.scales, .scaleW = w.scales});
  const Comparison result = compare(c.download(), expected, {.absolute = 1e-4, .ulps = 0.51});
  std::printf("  against the reference, to half a bf16 ulp: %s\n", result.str().c_str());
  return result.ok();
}

} // namespace

int main() {
  try {
    return run(build()) ? 0 : 1;
  } catch (const Error &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
