// Which back end and geometry a layer gets on gfx1250, and what is refused before anything
// compiles.
#include "ExpectThrows.h"
#include "kernels/mega_moe/gfx1250/Arenas.h"

namespace flyc::test {
namespace {

using enum DispatchBackend;

MegaMoeConfig large(DispatchBackend backend, int ranks = 4, int topk = 6) {
  return {.ranks = ranks,
          .hidden = 7168,
          .intermediate = 3072,
          .experts = 384,
          .topk = topk,
          .maxTokens = 8192 / (ranks / 4),
          .dispatchBackend = backend};
}

MegaMoeConfig choose(const MegaMoeConfig &config, std::optional<int64_t> tokens = {}) {
  return chooseMegaMoe(Target::get("gfx1250"), config, tokens);
}

std::string geometry(const MegaMoeConfig &config, int64_t tokens) {
  const MegaMoeConfig chosen = choose(config, tokens);
  return std::to_string(chosen.dispatchBlocks) + "x" + std::to_string(chosen.dispatchWarps);
}

TEST(Gfx1250Choice, TheOptionBeatsTheVariableWhichBeatsTheDefault) {
  auto backend = [](DispatchBackend option, const std::optional<std::string> &variable) {
    const ScopedVariable set("MEGA_DISPATCH", variable);
    return choose(large(option)).dispatchBackend;
  };
  EXPECT_EQ(backend(Automatic, std::nullopt), Default);
  EXPECT_EQ(backend(Automatic, "default"), Default);
  EXPECT_EQ(backend(Automatic, "tdm"), Tdm);
  EXPECT_EQ(backend(Automatic, "mori"), Mori);
  EXPECT_EQ(backend(Default, "tdm"), Default);
  EXPECT_THROWS(Error, backend(Automatic, "tmd"), "'tmd', but the back ends are default, tdm and");
}

TEST(Gfx1250Choice, EachBackEndHasItsOwnTable) {
  EXPECT_EQ(geometry(large(Default), 256), "128x16");
  EXPECT_EQ(geometry(large(Default), 257), "192x32");
  EXPECT_EQ(geometry(large(Default), 1025), "256x32");
  EXPECT_EQ(geometry(large(Default, 4, 8), 1025), "192x32");
  EXPECT_EQ(geometry(large(Default, 8), 257), "128x32");
  for (const DispatchBackend backend : {Tdm, Mori}) {
    EXPECT_EQ(geometry(large(backend), 512), "64x8");
    EXPECT_EQ(geometry(large(backend), 513), "64x16");
    EXPECT_EQ(geometry(large(backend), 4097), "128x16");
    EXPECT_EQ(geometry(large(backend, 4, 8), 2048), "64x8");
    EXPECT_EQ(geometry(large(backend, 8), 1), "64x16");
  }
}

TEST(Gfx1250Choice, TilesThatOverflowLdsAreRefused) {
  for (const DispatchBackend backend : {Tdm, Mori}) {
    MegaMoeConfig config = large(backend);
    config.dispatchWarps = 32;
    EXPECT_THROWS(Error, choose(config), "32 warps at H = 7168 needs 458752 bytes");
    EXPECT_THROWS(Error, choose(config), "has 327680");
    config.dispatchWarps = 22;
    EXPECT_NO_THROW(choose(config));
    // The table's own choice gives way. Sixteen such rows would leave no byte for the counters.
    config.dispatchWarps = 0;
    config.hidden = 10240;
    EXPECT_EQ(geometry(config, 1), "64x8");
  }
  EXPECT_THROWS(Error, choose({.maxTokens = 1 << 16, .dispatchBackend = Tdm, .dispatchBlocks = 1}),
                "raise dispatch_blocks");
}

TEST(Gfx1250Choice, NoBackEndAddsToTheArena) {
  auto describe = [](DispatchBackend backend) {
    const ArenaLayout layout = MegaMoe::layout("gfx1250", large(backend));
    std::string text;
    for (const ArenaLayout::Region &region : layout.regions())
      text += region.name + " " + std::to_string(region.bytes) + ", ";
    return text;
  };
  for (const DispatchBackend backend : {Default, Tdm, Mori})
    EXPECT_EQ(describe(backend),
              "tok_off 4, recv_num 16, recv_to_src_token 131072, out_idx 786432, out_wts 786432, "
              "disp_out 469762048, cross_device_barrier 32, comb_inp 805306368, layer_sizes 0, ");
}

TEST(Gfx1250Choice, LimitsAreNamed) {
  auto refuses = [](const char *reason, const MegaMoeConfig &config) {
    EXPECT_THROWS(Error, choose(config), reason);
  };
  refuses("only dtype = a8w4", {.type = MegaMoeType::A4w4});
  refuses("cannot be prequantized", {.prequantized = true});
  refuses("do nothing on gfx1250", {.numDispatchCu = 64});
  refuses("ranks is 73", {.ranks = 73, .experts = 73});
  refuses("topk is 33", {.experts = 64, .topk = 33});
  refuses("E / ranks is 513", {.experts = 1026});
  refuses("multiples of 128", {.hidden = 192});
  refuses("dispatch_warps is 33", {.dispatchWarps = 33});
  refuses("dispatch_blocks is -1", {.dispatchBlocks = -1});
  refuses("sort_chunks is 65", {.sortChunks = 65});
  refuses("the second no larger", {.tileM = 32, .downTileM = 64});
  refuses("divide 2 * I", {.intermediate = 128, .tileN = 512});
  refuses("ranks is 16, but the mori", {.ranks = 16, .experts = 16, .dispatchBackend = Mori});
  refuses("topk is 17, but the mori", {.experts = 32, .topk = 17, .dispatchBackend = Mori});
  refuses("dispatch_blocks is 513, but the mori", {.dispatchBackend = Mori, .dispatchBlocks = 513});
  refuses("at most 32768", {.ranks = 8, .maxTokens = 8192, .dispatchBackend = Mori});
}

} // namespace
} // namespace flyc::test
