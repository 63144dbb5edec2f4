// Which path a call takes.
#include "ExpectThrows.h"
#include "flyc/kernels/Moe.h"

#include <functional>

namespace flyc {
namespace {

const MoeConfig qwen{.hidden = 2048, .intermediate = 512, .experts = 256, .topk = 8};
const Target &radeon() { return Target::get("gfx1201"); }

MoeConfig qwenWith(const std::function<void(MoeConfig &)> &change) {
  MoeConfig config = qwen;
  change(config);
  return config;
}

void expectGeneral(const MoeSelection &selection, DirectGuard guard, const std::string &reason) {
  EXPECT_EQ(selection.path, MoePath::General) << reason;
  EXPECT_EQ(selection.failedGuard, guard) << reason;
  EXPECT_NE(selection.explanation.find(reason), std::string::npos) << selection.explanation;
}

TEST(MoeSelection, TakesTheDirectPathForOneToFourTokens) {
  for (int tokens = 1; tokens <= 4; ++tokens) {
    const MoeSelection selection = selectMoePath(radeon(), qwen, tokens);
    EXPECT_EQ(selection.path, MoePath::Direct);
    EXPECT_FALSE(selection.failedGuard);
  }
  expectGeneral(selectMoePath(radeon(), qwen, 5), DirectGuard::FewTokens,
                "guard 9 fails, as M is 5");
  expectGeneral(selectMoePath(radeon(), qwen, 0), DirectGuard::FewTokens, "M is 0");
  expectGeneral(selectMoePath(radeon(), qwen), DirectGuard::FewTokens, "M is unknown");
}

TEST(MoeSelection, EachGuardFailsAlone) {
  for (const char *arch : {"gfx942", "gfx950", "gfx1250"})
    expectGeneral(selectMoePath(Target::get(arch), qwen, 1), DirectGuard::Device, arch);

  using enum DirectGuard;
  auto fails = [](DirectGuard guard, const char *reason,
                  const std::function<void(MoeConfig &)> &change) {
    expectGeneral(selectMoePath(radeon(), qwenWith(change), 1), guard, reason);
    MoeConfig insisting = qwenWith(change);
    insisting.path = MoePath::Direct;
    EXPECT_THROWS(Error, selectMoePath(radeon(), insisting, 1), reason);
  };
  fails(Bf16, "f16, f16 and f16", [](MoeConfig &p) { p.type = GemmType::F16; });
  fails(Bf16, "bf16, i8 and bf16", [](MoeConfig &p) { p.type = GemmType::Int8; });
  fails(Bf16, "bf16, bf16 and f32", [](MoeConfig &p) { p.out = f32; });
  fails(Unquantized, "have scales", [](MoeConfig &p) { p.scaled = true; });
  fails(GatedSilu, "not SiLU", [](MoeConfig &p) { p.activation = Activation::Gelu; });
  fails(GatedSilu, "not SiLU", [](MoeConfig &p) { p.gated = false; });
  fails(Canonical, "shuffled", [](MoeConfig &p) { p.layout = WeightLayout::Shuffled; });
  fails(Canonical, "shuffled", [](MoeConfig &p) { p.layout = WeightLayout::Interleaved; });
  fails(Unmasked, "mask", [](MoeConfig &p) { p.localExperts = 128; });
  fails(Unbiased, "bias", [](MoeConfig &p) { p.bias1 = true; });
  fails(Unbiased, "bias", [](MoeConfig &p) { p.bias2 = true; });
  fails(Unpadded, "padded", [](MoeConfig &p) { p.hiddenPad = 32; });
  fails(Unpadded, "padded", [](MoeConfig &p) { p.intermediatePad = 32; });
  fails(Unclamped, "clamp", [](MoeConfig &p) { p.clamp = true; });
  fails(WeightedLast, "stage 1", [](MoeConfig &p) { p.weightFirst = true; });
  fails(RouteTypes, "i64 and f32", [](MoeConfig &p) { p.idType = i64; });
  fails(RouteTypes, "i32 and bf16", [](MoeConfig &p) { p.weightType = bf16; });
}

TEST(MoeSelection, ReportsTheFirstOfSeveral) {
  const MoeConfig config = qwenWith([](MoeConfig &p) { p.bias2 = p.clamp = p.scaled = true; });
  expectGeneral(selectMoePath(radeon(), config, 9), DirectGuard::Unquantized, "guard 3");
}

TEST(MoeSelection, GivesThePathThatIsAskedFor) {
  const MoeConfig direct = qwenWith([](MoeConfig &p) { p.path = MoePath::Direct; });
  const MoeConfig general = qwenWith([](MoeConfig &p) { p.path = MoePath::General; });
  EXPECT_EQ(selectMoePath(Target::get("gfx942"), direct, 64).path, MoePath::Direct);
  EXPECT_EQ(selectMoePath(radeon(), general, 1).path, MoePath::General);
}

TEST(MoeSelection, EndsWithoutAtomicsWhereTheyAreSlowOrImpossible) {
  EXPECT_EQ(chooseMoe(Target::get("gfx950"), qwen, 16).ending, MoeEnding::Atomic);
  EXPECT_EQ(chooseMoe(Target::get("gfx950"), qwen, 4096).ending, MoeEnding::Reduce);
  EXPECT_EQ(chooseMoe(radeon(), qwen, 4096).ending, MoeEnding::Atomic);
  const MoeConfig odd = qwenWith([](MoeConfig &p) { p.hidden = 77; });
  EXPECT_EQ(chooseMoe(radeon(), odd, 16).ending, MoeEnding::Reduce);
}

TEST(MoeSelection, RefusesWhatNoPathSupports) {
  auto refuses = [](const char *reason, const std::function<void(MoeConfig &)> &change) {
    EXPECT_THROWS(Error, chooseMoe(radeon(), qwenWith(change), 1), reason);
  };
  refuses("gfx1201 has no matrix instruction for f4e2m1",
          [](MoeConfig &p) { p.type = GemmType::Mxfp4; });
  refuses("topk must be from 1 to 4, not 8", [](MoeConfig &p) { p.experts = 4; });
  refuses("H must be from 1", [](MoeConfig &p) { p.hidden = 0; });
  refuses("with integer weights, I must be from 1 to 131072", [](MoeConfig &p) {
    p.type = GemmType::Int8;
    p.intermediate = 140000;
  });
  refuses("hidden_pad must be from 0 to 2047", [](MoeConfig &p) { p.hiddenPad = 2048; });
  refuses("local_experts must be", [](MoeConfig &p) { p.localExperts = 257; });
  refuses("out cannot be i32", [](MoeConfig &p) { p.out = i32; });
  refuses("rows1 must be", [](MoeConfig &p) { p.rows1 = -1; });
  refuses("I is 520, but this type and layout need a multiple of 16", [](MoeConfig &p) {
    p.layout = WeightLayout::Shuffled;
    p.intermediate = 520;
  });
  refuses("H is odd", [](MoeConfig &p) {
    p.ending = MoeEnding::Atomic;
    p.hidden = 77;
  });
}

} // namespace
} // namespace flyc
