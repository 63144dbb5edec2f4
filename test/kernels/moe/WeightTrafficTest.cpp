// How weights of real size are read, by the emulator's counters and in the code.
#include "kernels/moe/Harness.h"

#include "flyc/kernels/Reference.h"

#include <cstdio>
#include <cstdlib>

namespace flyc::test {
namespace {

const std::string qwen = "H=2048 I=512 E=256 topk=8";

TEST(MoeWeights, TheDirectPathKeepsWideLoadsInFlight) {
  const Artifact artifact =
      compileCleanly(variantOf("moe", "gfx1201", Compiled::parse(qwen + " M=1")));
  const std::vector<KernelStats> kernels = stats(artifact.bytes()).kernels;
  ASSERT_EQ(kernels.size(), 2U);
  for (const KernelStats &kernel : kernels) {
    EXPECT_EQ(kernel.scratchBytes, 0U);
    for (const auto &[opcode, count] : kernel.instructions.opcodes) {
      const bool isVectorLoad =
          opcode.starts_with("buffer_load") || opcode.starts_with("global_load");
      EXPECT_TRUE(!isVectorLoad || opcode.ends_with("_b128")) << opcode;
      EXPECT_EQ(opcode.find("atomic"), std::string::npos) << opcode;
    }
  }
  // A wait for a count of n leaves n loads in flight.
  const std::string code = disassemble(artifact.bytes());
  const size_t second = code.find("moe_direct_down:");
  ASSERT_NE(second, std::string::npos);
  for (const std::string &part : {code.substr(0, second), code.substr(second)}) {
    const std::string wait = "s_wait_loadcnt ";
    EXPECT_GE(std::stoi(part.substr(part.find(wait) + wait.size()), nullptr, 0), 8);
  }
}

/// Every expert, in host memory that the emulator borrows. Only those of `ids` are ever touched.
class SparseWeights {
public:
  SparseWeights(const Device &gpu, int experts, const HostArray &present,
                const std::vector<int> &ids)
      : each(present.bytes().size() / ids.size()), memory(std::calloc(experts, each), std::free),
        loan(gpu, memory.get(), experts * each),
        tensor(gpu, memory.get(), bf16, {experts, present.extent(1), present.extent(2)}) {
    for (size_t i = 0; i < ids.size(); ++i)
      std::memcpy(static_cast<char *>(memory.get()) + ids[i] * each, present.data() + i * each,
                  each);
  }

  int64_t count(const std::string &counter) const {
    char address[32];
    std::snprintf(address, sizeof address, "/%p", memory.get());
    return tensor.device.counters()[counter + address];
  }

  size_t each;
  std::unique_ptr<void, void (*)(void *)> memory;
  HostLoan loan;
  TensorRef tensor;
};

/// Four tokens, routed among a few of a model's experts, and the reference's result for them.
class SparseLayer {
public:
  SparseLayer(const char *arch, const MoeConfig &model, const std::vector<int> &routed)
      : gpu(Device::emulate(arch)), few(model), ids(i32, {tokens, model.topk}),
        x(HostArray::random(bf16, {tokens, model.hidden}, 1, -0.15, 0.15)),
        weights(HostArray::random(f32, ids.shape(), 2, 0.05, 0.2)) {
    few.experts = static_cast<int>(routed.size());
    HostArray amongFew = ids;
    for (int route = 0; route < ids.size(); ++route) {
      amongFew.set(route, route * 4 % few.experts);
      ids.set(route, routed[route * 4 % few.experts]);
    }
    const int H = model.hidden, I = model.intermediate;
    const HostArray present1 = HostArray::random(bf16, {few.experts, 2 * I, H}, 3);
    const HostArray present2 = HostArray::random(bf16, {few.experts, H, I}, 4);
    expected = ref::moe(Target::get(arch), few, {x, amongFew, weights, present1, present2});
    w1.emplace(gpu, model.experts, present1, routed);
    w2.emplace(gpu, model.experts, present2, routed);
  }

  /// On the first M tokens, with the counters reset.
  HostArray run(const Compiled &moe, int M) const {
    const Array inputs[] = {gpu.upload(x), gpu.upload(ids), gpu.upload(weights)};
    const Array out = gpu.upload(HostArray::poisoned(bf16, {M, few.hidden}));
    std::vector<Argument> arguments;
    for (const Array &array : inputs)
      arguments.emplace_back(array.ref().slice(0, 0, M));
    arguments.insert(arguments.end(), {w1->tensor, w2->tensor, out});
    moe.function.reserve(gpu.stream(), arguments);
    gpu.resetCounters();
    moe.function(gpu.stream(), arguments);
    return out.download();
  }

  void check(const Compiled &moe, int M) const {
    const HostArray rows = HostArray::fromBytes(f64, {M, few.hidden}, expected.out.data(),
                                                sizeof(double) * M * few.hidden);
    const auto &chosen = *static_cast<const MoeConfig *>(moe.variant.config());
    const Comparison result = compare(run(moe, M), rows, ref::moeTolerance(chosen, expected));
    EXPECT_TRUE(result.ok()) << moe.settings.str() << ": " << result.str();
  }

  int64_t count(const std::string &counter) const {
    return w1->count(counter) + w2->count(counter);
  }

  static constexpr int tokens = 4;
  Device gpu;
  MoeConfig few;
  HostArray ids, x, weights;
  ref::MoeResult expected;
  std::optional<SparseWeights> w1, w2;
};

TEST(MoeWeights, TheDirectPathReadsEachRoutedWeightOnce) {
  constexpr int H = 2048, I = 512, topk = 8;
  SparseLayer layer("gfx1201", {.hidden = H, .intermediate = I, .experts = 256, .topk = topk},
                    {0, 1, 17, 64, 100, 127, 128, 191, 200, 254, 255});
  constexpr int64_t bytesPerRoute = 3 * H * I * 2;
  for (int M = 1; M <= 4; ++M) {
    layer.check(Compiled(layer.gpu, "moe", qwen + " M=" + std::to_string(M)), M);
    EXPECT_EQ(layer.gpu.counters().at("launches"), 2);
    const int64_t bytes = M * topk * bytesPerRoute;
    EXPECT_EQ(layer.count("bytes_read"), bytes);
    EXPECT_EQ(layer.count("vector_loads") * 32 * 16, bytes) << "16 bytes in each of 32 lanes";
    EXPECT_EQ(layer.count("lines_read") * 128, bytes) << "a load uses every byte of its lines";
  }

  layer.ids.set(0, -1);
  layer.ids.set(5, 256);
  layer.run(Compiled(layer.gpu, "moe", qwen + " M=1"), 1);
  EXPECT_EQ(layer.count("bytes_read"), (topk - 2) * bytesPerRoute) << "an invalid id reads nothing";
}

TEST(MoeWeights, ExpertsMayLiePastFourGibibytes) {
  for (const char *arch : {"gfx950", "gfx1201"}) {
    const SparseLayer layer(arch, {.hidden = 1024, .intermediate = 144, .experts = 8192, .topk = 2},
                            {0, 4000, 8191});
    for (const std::string path : {"path=direct", "path=general"})
      layer.check(Compiled(layer.gpu, "moe", path + " H=1024 I=144 E=8192 topk=2 M=2"), 2);
  }
}

} // namespace
} // namespace flyc::test
