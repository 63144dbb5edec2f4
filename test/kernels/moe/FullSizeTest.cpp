// The published shapes: that they compile cleanly, that their loops are tight, and the direct path
// on the weights of Qwen3.6-35B-A3B's size.
#include "kernels/moe/Harness.h"

#include "flyc/kernels/MoeReference.h"

#include <cstdio>
#include <cstdlib>

namespace flyc::test {
namespace {

const std::string qwen = "H=2048 E=256 topk=8";

std::vector<KernelStats> kernelsOf(std::string_view name, const char *arch,
                                   const std::string &words) {
  return stats(compileCleanly(variantOf(name, arch, Compiled::parse(words))).bytes()).kernels;
}

double perMatrixInstruction(const KernelStats &kernel) {
  const InstructionMix &body = kernel.hotLoop->body;
  return static_cast<double>(body.total - body.matrix) / body.matrix;
}

TEST(MoeAtFullSize, QwenCompilesWithNoFinding) {
  for (const char *width : {" I=512", " I=256", " I=128"})
    for (const char *tokens : {" M=1", " M=5"})
      EXPECT_NO_THROW(kernelsOf("moe", "gfx1201", qwen + width + tokens)) << width << tokens;
}

TEST(MoeAtFullSize, LoopsAreWithinAQuarterOfTheDenseGemm) {
  const std::vector<std::pair<const char *, std::string>> cases{
      {"gfx942", "dtype=fp8 layout=shuffled M=32768 H=8192 I=8192 E=16 topk=4"},
      {"gfx950", "dtype=bf16 layout=canonical M=64 H=6144 I=1024 E=128 topk=8"},
      {"gfx950", "dtype=mxfp4 layout=interleaved M=32768 H=7168 I=2048 E=32 topk=8"},
      {"gfx1201", "dtype=bf16 layout=canonical M=16 I=512 " + qwen},
      {"gfx1250", "dtype=a8w4 layout=interleaved M=4096 H=7168 I=2048 E=32 topk=8"}};
  for (const auto &[arch, words] : cases) {
    const Settings chosen = variantOf("moe", arch, Compiled::parse(words)).params();
    const std::vector<KernelStats> kernels = kernelsOf("moe", arch, words);
    for (const std::string stage : {"1", "2"}) {
      const Settings sameTile{{"dtype", chosen.text("dtype")},
                              {"preshuffled", chosen.text("layout") != "canonical"},
                              {"tile_m", chosen.text("tile_m")},
                              {"tile_n", chosen.text("tile_n" + stage)},
                              {"tile_k", chosen.text("tile_k" + stage)},
                              {"waves_m", 1},
                              {"waves_n", chosen.text("waves")},
                              {"stages", chosen.text("stages")},
                              {"K", 8192}};
      const KernelStats dense = kernelsOf("gemm", arch, sameTile.str()).front();
      const auto ours = std::ranges::find(kernels, "moe_stage" + stage, &KernelStats::name);
      ASSERT_NE(ours, kernels.end());
      EXPECT_LE(perMatrixInstruction(*ours), 1.25 * perMatrixInstruction(dense))
          << arch << ' ' << words << ", stage " << stage;
    }
  }
}

TEST(MoeAtFullSize, TheDirectPathKeepsWideLoadsInFlight) {
  const Artifact artifact =
      compileCleanly(variantOf("moe", "gfx1201", Compiled::parse(qwen + " I=512 M=1")));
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

/// All 256 experts in host memory that the emulator borrows. Only `present` ones are ever touched.
class SparseWeights {
public:
  SparseWeights(const Device &gpu, const HostArray &present, const std::vector<int> &ids)
      : each(present.bytes().size() / ids.size()), memory(std::calloc(256, each), std::free),
        loan(gpu, memory.get(), 256 * each),
        tensor(gpu, memory.get(), bf16, {256, present.extent(1), present.extent(2)}) {
    for (size_t i = 0; i < ids.size(); ++i)
      std::memcpy(static_cast<char *>(memory.get()) + ids[i] * each, present.data() + i * each,
                  each);
  }

  int64_t bytesRead() const {
    char name[64];
    std::snprintf(name, sizeof name, "bytes_read/%p", memory.get());
    return tensor.device.counters().at(name);
  }

  size_t each;
  std::unique_ptr<void, void (*)(void *)> memory;
  HostLoan loan;
  TensorRef tensor;
};

TEST(MoeAtFullSize, TheDirectPathReadsEachRoutedWeightOnce) {
  constexpr int H = 2048, I = 512, topk = 8;
  const std::vector<int> experts{0, 1, 17, 64, 100, 127, 128, 191, 200, 254, 255};
  const int present = static_cast<int>(experts.size());
  const HostArray x = HostArray::random(bf16, {4, H}, 1, -0.15, 0.15);
  const HostArray weights = HostArray::random(f32, {4, topk}, 2, 0.05, 0.2);
  const HostArray w1 = HostArray::random(bf16, {present, 2 * I, H}, 3);
  const HostArray w2 = HostArray::random(bf16, {present, H, I}, 4);
  HostArray amongPresent(i32, {4, topk}), ids(i32, {4, topk});
  for (int route = 0; route < ids.size(); ++route) {
    amongPresent.set(route, route * 4 % present);
    ids.set(route, experts[route * 4 % present]);
  }
  const Target &target = Target::get("gfx1201");
  const MoeConfig config =
      chooseMoe(target, {.hidden = H, .intermediate = I, .experts = present, .topk = topk}, 4);
  const ref::MoeResult expected = ref::moe(target, config, {x, amongPresent, weights, w1, w2});

  const Device gpu = Device::emulate("gfx1201");
  const SparseWeights allW1(gpu, w1, experts), allW2(gpu, w2, experts);
  const Array onDevice[] = {gpu.upload(x), gpu.upload(ids), gpu.upload(weights)};
  for (int M = 1; M <= 4; ++M) {
    const Compiled moe(gpu, "moe", qwen + " I=512 M=" + std::to_string(M));
    const Array out = gpu.upload(HostArray::poisoned(bf16, {M, H}));
    std::vector<Argument> arguments;
    for (const Array &array : onDevice)
      arguments.emplace_back(array.ref().slice(0, 0, M));
    arguments.insert(arguments.end(), {allW1.tensor, allW2.tensor, out});
    moe.function.reserve(gpu.stream(), arguments);
    gpu.resetCounters();
    moe.function(gpu.stream(), arguments);

    EXPECT_EQ(gpu.counters().at("launches"), 2);
    EXPECT_EQ(allW1.bytesRead() + allW2.bytesRead(), int64_t{M} * topk * 3 * H * I * 2);
    const HostArray rows =
        HostArray::fromBytes(f64, {M, H}, expected.out.data(), sizeof(double) * M * H);
    const Comparison result = compare(out.download(), rows, ref::moeTolerance(config, expected));
    EXPECT_TRUE(result.ok()) << "M=" << M << ": " << result.str();
  }
}

} // namespace
} // namespace flyc::test
