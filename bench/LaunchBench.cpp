// The host's cost of a checked launch, against a HIP library whose calls do nothing.
#include "Budget.h"
#include "runtime/MockHip.h"
#include "runtime/Plans.h"

#include "flyc/Runtime.h"

#include <benchmark/benchmark.h>

#include <cstdlib>

namespace {

using namespace flyc;

Device openMock() {
  unsetenv("FLYC_EMULATE");
  return Device::open();
}

void bareDriverCall(benchmark::State &state) {
  for ([[maybe_unused]] auto _ : state)
    hipModuleLaunchKernel(nullptr, 1, 1, 1, 64, 1, 1, 0, nullptr, nullptr, nullptr);
}
BENCHMARK(bareDriverCall);

void threeTensorsAndAScalar(benchmark::State &state) {
  const Device gpu = openMock();
  const Function axpy = gpu.load(test::artifactWithoutCode(test::axpyPlan()));
  const Array a = gpu.allocate(f32, {5003}), b = gpu.allocate(f32, {5003});
  const Array c = gpu.allocate(f32, {5003});
  for ([[maybe_unused]] auto _ : state)
    axpy(gpu.stream(), {a, b, c, 2.5F});
  bench::setBudget(state, 0.3);
}
BENCHMARK(threeTensorsAndAScalar);

/// Four matrices, strides, a derived extent, a precondition and a workspace; two kernels.
void splitGemm(benchmark::State &state) {
  Plan plan = test::splitGemmPlan();
  plan.steps.erase(plan.steps.begin()); // The mock really would zero the memory.
  const Device gpu = openMock();
  const Function gemm = gpu.load(test::artifactWithoutCode(plan));
  const Array a = gpu.allocate(bf16, {33, 4096}), b = gpu.allocate(f4e2m1, {128, 4096});
  const Array scales = gpu.allocate(e8m0, {128, 128}), c = gpu.allocate(bf16, {33, 128});
  gemm.reserve(gpu.stream(), {a, b, scales, c, 2});
  for ([[maybe_unused]] auto _ : state)
    gemm(gpu.stream(), {a, b, scales, c, 2});
}
BENCHMARK(splitGemm);

} // namespace

int main(int argc, char **argv) {
  benchmark::Initialize(&argc, argv);
  return bench::runWithinBudgets();
}
