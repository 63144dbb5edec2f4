// What holds for any program: repeatable bytes, text that round-trips, line tables, threads, and
// surviving LLVM.
#include "ExpectThrows.h"
#include "flyc/AMD.h"
#include "flyc/Jit.h"

#include <cmath>
#include <csignal>
#include <thread>

namespace flyc {
namespace {

const CompileOptions uncached{.cache = CacheMode::Off};

/// Uses every operation of the dialect that all targets have.
void everything(Kernel &k) {
  const Value n = k.dim("n", {.multipleOf = 64, .max = 1 << 20});
  const Value limit = k.scalar("limit", u32);
  const View a = k.in("a", bf16, {32, n}, {.strideMultiple = 8});
  const View b = k.in("b", bf16, {32, n});
  const View c = k.out("c", f8e5m2, {32, 32}, {.mayOverlap = true});
  const View counts = k.workspace("counts", u32, {n / 64 + 1});
  k.require(n > 0, "n must be \"positive\"");
  k.zero(counts);

  k.grid({1}, {.waves = 2, .occupancy = 2});
  const TiledMma mma(k.target().mmaAtom(bf16), {1, 2});
  const View local =
      k.shared("local", bf16, k.target().sharedLayout(bf16, {32, 64}, mma.a({32, 64})));
  Var sum = zeros(mma.c({32, 32}), f32);
  for (const Value t : loop(0, n / 64)) {
    copyAsync(local, a.tile({32, 64}, {0, t}));
    wait({local});
    barrier();
    schedule({}, [&] {
      const View weights = b.inBlocks(Layout({16, 8}, {8, 1})).tile({32, 64}, {0, t});
      sum = mma(load(local, mma.a({32, 64})), load(weights, mma.b({32, 64})), sum);
    });
    barrier();
  }
  const Value shifted = sum - reduceMax(sum, 1) + cast(f32, iota(mma.c({32, 32}), 0));
  store(c.transposed(), cast(f8e5m2, max(exp2(shifted), -INFINITY)));

  k.grid({2, n}, {.waves = 1, .name = "second"});
  const View array = k.sharedArray("array", u32, n);
  Var x = cast(u32, shuffleXor(laneId(), 1));
  loopWhile([&] { return x < limit; }, [&] { x = x * 3 + 1; });
  store(array, {laneId()}, x);
  fence(Order::Release, Scope::Block);
  const View raw = viewAt(counts.address(), u32, {n}, {.strides = {2}});
  when(
      anyInWave(x > 9), [&] { atomicMax(raw, {blockId(1)}, load(array, {0}), {Order::Acquire}); },
      [&] { print("x = {}", {concat({x, x})[1]}); });
  amd::assembly("s_nop $0", {}, {{amd::Register::Immediate, 1}});
}

std::vector<std::byte> bytesOf(const Artifact &artifact) {
  return {artifact.bytes().begin(), artifact.bytes().end()};
}

class Pipeline : public testing::TestWithParam<const char *> {
protected:
  static Program traced() { return Program::trace("everything", everything, GetParam()); }
};
INSTANTIATE_TEST_SUITE_P(Compiler, Pipeline,
                         testing::Values("gfx942", "gfx950", "gfx1201", "gfx1250"),
                         [](const auto &test) { return std::string(test.param); });

TEST_P(Pipeline, TextRoundTrips) {
  const Program original = traced();
  const Artifact artifact = compile(original, uncached);

  const Program plain = Program::parse(original.text(), "edited.mlir", GetParam());
  EXPECT_EQ(plain.text(), original.text());
  const Artifact fromText = compile(plain, uncached);
  EXPECT_EQ(disassemble(fromText.bytes()), disassemble(artifact.bytes()));
  EXPECT_EQ(detail::encodePlanNote(fromText.plan()), detail::encodePlanNote(artifact.plan()));
  EXPECT_NE(disassemble(fromText.bytes(), true).find("edited.mlir:"), std::string::npos);

  const Program located = Program::parse(original.text(true), "edited.mlir", GetParam());
  EXPECT_TRUE(bytesOf(compile(located, uncached)) == bytesOf(artifact));
}

// Each thread has its own heap, so an order that depends on addresses shows here too.
TEST_P(Pipeline, EveryThreadGetsTheSameBytes) {
  const Program shared = traced();
  const std::vector<std::byte> expected = bytesOf(compile(shared, uncached));
  EXPECT_TRUE(bytesOf(compile(shared, uncached)) == expected);
  std::vector<std::jthread> threads;
  for (const bool tracesItsOwn : {false, false, true, true})
    threads.emplace_back([&, tracesItsOwn] {
      EXPECT_TRUE(bytesOf(compile(tracesItsOwn ? traced() : shared, uncached)) == expected);
    });
}

TEST_P(Pipeline, LineTablesNameTheSource) {
  int line = 0;
  auto source = [&](Kernel &k) {
    const View data = k.inOut("data", f32, {256});
    k.grid({1});
    line = __LINE__;
    const Value x = load(data, {threadId()});
    const Value y = exp2(x);
    store(data, {threadId()}, y);
  };
  const std::string listing =
      disassemble(compile("lines", source, GetParam(), uncached).bytes(), true);
  auto lineOf = [&](std::string_view instruction) {
    const std::string_view file = "PipelineTest.cpp:";
    const size_t comment = listing.rfind(file, listing.find(instruction));
    return std::stoi(listing.substr(comment + file.size()));
  };
  EXPECT_EQ(lineOf("buffer_load"), line + 1) << listing;
  EXPECT_EQ(lineOf("v_exp_f32"), line + 2) << listing;
  EXPECT_EQ(lineOf("buffer_store"), line + 3) << listing;
}

TEST(Programs, ASourceMayCompileAnother) {
  auto source = [](Kernel &k) {
    const View out = k.out("out", i32, {64});
    k.grid({1}, {.waves = 1});
    const Value lane = laneId();
    EXPECT_EQ(compile("inner", everything, "gfx1201", uncached).plan().arch, "gfx1201");
    store(out, {lane}, lane);
  };
  EXPECT_EQ(compile("outer", source, "gfx950", uncached).plan().arch, "gfx950");
}

TEST(Programs, TruncatedTextIsAnError) {
  const std::string text = Program::trace("everything", everything, "gfx950").text();
  for (size_t length = 0; length + 10 < text.size(); length += 97)
    EXPECT_THROWS(Error, Program::parse(text.substr(0, length), "cut.mlir", "gfx950"), "cut.mlir");
}

std::string kernelWith(std::string_view body) {
  return "define amdgpu_kernel void @k(ptr addrspace(1) %p) {\n" + std::string(body) +
         "\nret void\n}";
}

TEST(Recovery, LlvmNeverEndsTheProcess) {
  const auto handler = [](int) {};
  const auto previous = std::signal(SIGSEGV, handler);
  const std::vector<std::byte> before =
      bytesOf(compile("everything", everything, "gfx942", uncached));
  // Instruction selection gives up on the first, which is fatal; the others are diagnostics.
  for (const char *body :
       {"%r = call <4 x i16> @llvm.amdgcn.ds.read.tr16.b64.v4i16(ptr addrspace(3) null)\n"
        "store <4 x i16> %r, ptr addrspace(1) %p",
        "call void asm sideeffect \"\", \"{v999}\"(i32 0)",
        "%a = alloca [1000000 x i32], addrspace(5)\nstore volatile i32 0, ptr addrspace(5) %a"})
    EXPECT_THROWS(Error, checkLlvmIr(kernelWith(body), "bad.ll", "gfx942"),
                  "LLVM could not generate code for gfx942");
  EXPECT_TRUE(bytesOf(compile("everything", everything, "gfx942", uncached)) == before);
  EXPECT_EQ(std::signal(SIGSEGV, previous), +handler);
}

} // namespace
} // namespace flyc
