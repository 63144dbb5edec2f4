// What the memory instructions move, on every target that has them.
#include "Emulator/Harness.h"

#include <cstring>

namespace flyc::emu::test {
namespace {

uint32_t bitsAt(const Words &words, size_t bit, unsigned count) {
  uint32_t value = 0;
  for (unsigned i = 0; i < count; ++i)
    value |= (words[(bit + i) / 32] >> (bit + i) % 32 & 1) << i;
  return value;
}

/// A checked raw descriptor of p0 in s[20:23].
std::string describeP0(const Gpu &gpu, unsigned bytes) {
  if (gpu.arch == "gfx1250")
    return fmt::format(
        "s_mov_b32 s20, s8; s_or_b32 s21, s9, {}; s_mov_b32 s22, {}; s_mov_b32 s23, 0;",
        bytes % 128 << 25, bytes / 128);
  return fmt::format("s_mov_b64 s[20:21], s[8:9]; s_mov_b32 s22, {}; s_mov_b32 s23, {};", bytes,
                     gpu.isGfx9 ? 0x27000 : 0x31027000);
}

// v2 = 16 * thread
const std::string wideOffsets = "v_lshlrev_b32 v2, 4, v0;";
// p1[thread] = v[4:7]
const std::string storeWide = "; wait_all; global_store_dwordx4 v2, v[4:7], s[10:11]";

class Memory : public testing::TestWithParam<std::string> {
protected:
  Gpu gpu{GetParam()};
  size_t lanes = gpu.waveSize;
  std::string noOffset = gpu.isGfx9 ? "0" : "null";
};
INSTANTIATE_TEST_SUITE_P(Targets, Memory, testing::ValuesIn(allTargets),
                         [](const auto &info) { return info.param; });

TEST_P(Memory, NarrowLoadsExtend) {
  Words in = randomWords(lanes);
  Buffer out = Gpu::poisoned(4 * lanes);
  ASSERT_EQ(gpu.run(wideOffsets + describeP0(gpu, 4 * lanes) +
                        "global_load_sbyte v4, v1, s[8:9] offset:1;"
                        "buffer_load_ushort v5, v1, s[20:23], " +
                        noOffset +
                        " offen offset:2;"
                        "global_load_dword v3, v1, s[8:9]; wait_all; ds_write_b32 v1, v3;"
                        "ds_read_i16 v6, v1; v_mov_b32 v7, 0; ds_read_u8_d16_hi v7, v1 offset:3" +
                        storeWide,
                    {Gpu::upload(in), out}, {.ldsBytes = 256}),
            clean);
  Words expected;
  for (uint32_t x : in)
    expected.insert(expected.end(),
                    {uint32_t(int8_t(x >> 8)), x >> 16, uint32_t(int16_t(x)), x >> 24 << 16});
  EXPECT_EQ(out.read(), expected);
}

TEST_P(Memory, NarrowStoresLeaveTheirNeighbours) {
  Words in = randomWords(lanes);
  Buffer out = Gpu::poisoned(lanes);
  ASSERT_EQ(gpu.run("global_load_dword v3, v1, s[8:9]; wait_all;"
                    "global_store_byte v1, v3, s[10:11] offset:3;"
                    "global_store_short_d16_hi v1, v3, s[10:11]",
                    {Gpu::upload(in), out}),
            clean);
  for (uint32_t &x : in)
    x = x << 24 | (poison & 0xff0000) | x >> 16;
  EXPECT_EQ(out.read(), in);
}

TEST_P(Memory, ADescriptorClampsDwordByDword) {
  Words in = randomWords(10);
  Buffer out = Gpu::poisoned(4 * lanes);
  ASSERT_EQ(gpu.run(wideOffsets + describeP0(gpu, 40) +
                        "buffer_load_dwordx4 v[4:7], v2, s[20:23], " + noOffset + " offen" +
                        storeWide,
                    {Gpu::upload(in), out}),
            clean);
  // gfx1250 also loses the last dword of an access that straddles the end.
  in.resize(gpu.arch == "gfx1250" ? 9 : 10);
  in.resize(4 * lanes);
  EXPECT_EQ(out.read(), in);

  Buffer target = Gpu::poisoned(lanes);
  ASSERT_EQ(
      gpu.run(describeP0(gpu, 12) + "buffer_store_dword v0, v1, s[20:23], " + noOffset + " offen",
              {target}),
      clean);
  Words expected = {0, 1, 2};
  expected.resize(lanes, poison);
  EXPECT_EQ(target.read(), expected);
  EXPECT_FALSE(gpu.counters().contains("soffset_dependent"));
}

TEST_P(Memory, AccessesThatDependOnSoffsetAreFlagged) {
  Buffer in = Gpu::poisoned(2 * lanes);
  testing::internal::CaptureStderr();
  EXPECT_EQ(gpu.run(describeP0(gpu, 4 * lanes) +
                        "s_mov_b32 s24, 12; buffer_load_dword v4, v1, s[20:23], s24 offen",
                    {in}),
            clean);
  EXPECT_TRUE(says(testing::internal::GetCapturedStderr(),
                   {"warning", "soffset", fmt::format("lane {}", lanes - 3)}));
  EXPECT_EQ(gpu.counters()["soffset_dependent"], 3);
}

TEST_P(Memory, ScalarLoadsHonourOffsetsAndDescriptors) {
  Words in = randomWords(8);
  Buffer out = Gpu::poisoned(4);
  ASSERT_EQ(
      gpu.run(describeP0(gpu, 32) +
                  "s_mov_b32 s24, 8; s_load_dwordx2 s[28:29], s[8:9], s24 offset:4;"
                  "s_buffer_load_dwordx2 s[30:31], s[20:23], 28; wait_all;"
                  "v_mov_b32 v4, s28; v_mov_b32 v5, s29; v_mov_b32 v6, s30; v_mov_b32 v7, s31;"
                  "v_mov_b32 v2, 0" +
                  storeWide,
              {Gpu::upload(in), out}),
      clean);
  EXPECT_EQ(out.read(), (Words{in[3], in[4], in[7], 0}));
}

TEST_P(Memory, AResultArrivesAtItsWait) {
  gpu.set("sanitize", 0);
  Buffer out = Gpu::poisoned(4 * lanes);
  std::string waitForOne = gpu.isGfx9 ? "s_waitcnt vmcnt(1);" : "s_wait_loadcnt 1;";
  ASSERT_EQ(gpu.run(wideOffsets +
                        "v_mov_b32 v8, 7; v_mov_b32 v9, 7;"
                        "global_load_dword v8, v1, s[8:9]; global_load_dword v9, v1, s[8:9];"
                        "v_mov_b32 v4, v8;" +
                        waitForOne +
                        "v_mov_b32 v5, v8; v_mov_b32 v6, v9; wait_all;"
                        "v_mov_b32 v7, v9" +
                        storeWide,
                    {Gpu::upload(Words(lanes, 9)), out}),
            clean);
  Words result = out.read();
  for (size_t i = 0; i < result.size(); ++i)
    EXPECT_EQ(result[i], i % 2 ? 9 : 7) << i;
}

TEST_P(Memory, TwoAddressFormsScaleTheirOffsets) {
  Buffer out = Gpu::poisoned(4 * lanes);
  ASSERT_EQ(
      gpu.run(wideOffsets +
                  "ds_write2st64_b32 v1, v0, v2 offset0:1 offset1:3;"
                  "ds_read2_b32 v[4:5], v1 offset0:192 offset1:64; v_xor_b32 v3, 12, v1;"
                  "ds_bpermute_b32 v6, v3, v0; ds_swizzle_b32 v7, v0 offset:swizzle(REVERSE,8)" +
                  storeWide,
              {{}, out}, {.ldsBytes = 1024}),
      clean);
  Words expected;
  for (uint32_t l = 0; l < lanes; ++l)
    expected.insert(expected.end(), {16 * l, l, l ^ 3, l ^ 7});
  EXPECT_EQ(out.read(), expected);
}

TEST_P(Memory, FlatAddressesReachEverySpace) {
  Kernel kernel = gpu.compile(R"(
@shared = internal addrspace(3) global [64 x i32] poison
define amdgpu_kernel void @k(ptr %in, ptr addrspace(1) %out) {
  %private = alloca i32, addrspace(5)
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %s = getelementptr i32, ptr addrspace(3) @shared, i32 %t
  store volatile i32 1000, ptr addrspace(3) %s
  store volatile i32 2000, ptr addrspace(5) %private
  %a = addrspacecast ptr addrspace(3) %s to ptr
  %b = addrspacecast ptr addrspace(5) %private to ptr
  %c = getelementptr i32, ptr %in, i32 %t
  %kind = urem i32 %t, 3
  %isA = icmp eq i32 %kind, 0
  %isB = icmp eq i32 %kind, 1
  %bc = select i1 %isB, ptr %b, ptr %c
  %p = select i1 %isA, ptr %a, ptr %bc
  %x = load volatile i32, ptr %p
  %y = add i32 %x, %t
  store volatile i32 %y, ptr %p
  %z = load volatile i32, ptr %p
  %o = getelementptr i32, ptr addrspace(1) %out, i32 %t
  store i32 %z, ptr addrspace(1) %o
  ret void
})");
  Buffer out = Gpu::poisoned(lanes);
  ASSERT_EQ(gpu.run(kernel, {Gpu::upload(Words(lanes, 3000)), out}), clean);
  Words expected;
  for (uint32_t l = 0; l < lanes; ++l)
    expected.push_back(1000 * (l % 3 + 1) + l);
  EXPECT_EQ(out.read(), expected);
}

TEST_P(Memory, AtomicsReturnTheOldValue) {
  struct Case {
    const char *operation;
    uint32_t (*apply)(uint32_t, uint32_t);
  };
  const Case cases[] = {
      {"xchg", [](uint32_t, uint32_t x) { return x; }},
      {"add", [](uint32_t m, uint32_t x) { return m + x; }},
      {"sub", [](uint32_t m, uint32_t x) { return m - x; }},
      {"and", [](uint32_t m, uint32_t x) { return m & x; }},
      {"or", [](uint32_t m, uint32_t x) { return m | x; }},
      {"xor", [](uint32_t m, uint32_t x) { return m ^ x; }},
      {"min", [](uint32_t m, uint32_t x) { return int32_t(x) < int32_t(m) ? x : m; }},
      {"max", [](uint32_t m, uint32_t x) { return int32_t(x) > int32_t(m) ? x : m; }},
      {"umin", [](uint32_t m, uint32_t x) { return x < m ? x : m; }},
      {"umax", [](uint32_t m, uint32_t x) { return x > m ? x : m; }},
      {"uinc_wrap", [](uint32_t m, uint32_t x) { return m >= x ? 0 : m + 1; }},
      {"udec_wrap", [](uint32_t m, uint32_t x) { return m == 0 || m > x ? x : m - 1; }},
  };
  // Each case works on its own word of global memory and of LDS, and leaves the old and new values.
  std::string body;
  for (size_t i = 0; i < std::size(cases); ++i)
    body += fmt::format(R"(
  %g{0} = getelementptr [4 x i32], ptr addrspace(1) %mine, i32 {0}
  %m{0} = load volatile i32, ptr addrspace(1) %g{0}
  %h{0} = getelementptr i32, ptr addrspace(1) %g{0}, i32 1
  %x{0} = load volatile i32, ptr addrspace(1) %h{0}
  store volatile i32 %m{0}, ptr addrspace(3) %slot
  %a{0} = atomicrmw {1} ptr addrspace(1) %g{0}, i32 %x{0} syncscope("agent") monotonic, !amdgpu.no.fine.grained.memory !0
  %b{0} = atomicrmw volatile {1} ptr addrspace(3) %slot, i32 %x{0} monotonic
  %c{0} = load volatile i32, ptr addrspace(3) %slot
  %u{0} = insertelement <3 x i32> poison, i32 %a{0}, i32 0
  %v{0} = insertelement <3 x i32> %u{0}, i32 %c{0}, i32 1
  %w{0} = insertelement <3 x i32> %v{0}, i32 %b{0}, i32 2
  store <3 x i32> %w{0}, ptr addrspace(1) %h{0}, align 4)",
                        i, cases[i].operation);
  Kernel kernel = gpu.compile(fmt::format(R"(
@shared = internal addrspace(3) global [64 x i32] poison
define amdgpu_kernel void @k(ptr addrspace(1) %data) {{
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %slot = getelementptr i32, ptr addrspace(3) @shared, i32 %t
  %mine = getelementptr [{} x [4 x i32]], ptr addrspace(1) %data, i32 %t
  {}
  ret void
}}
!0 = !{{}})",
                                          std::size(cases), body));

  Words words = randomWords(lanes * std::size(cases) * 4);
  Buffer data = Gpu::upload(words);
  ASSERT_EQ(gpu.run(kernel, {data}), clean);
  for (size_t i = 0; i < words.size(); i += 4) {
    uint32_t updated = cases[i / 4 % std::size(cases)].apply(words[i], words[i + 1]);
    words[i + 1] = words[i + 3] = words[i];
    words[i] = words[i + 2] = updated;
  }
  EXPECT_EQ(data.read(), words);
}

TEST_P(Memory, AtomicsFromManyWorkgroupsAddUp) {
  std::string returning = gpu.isGfx9 ? "sc0" : "th:TH_ATOMIC_RETURN scope:SCOPE_DEV";
  std::string device = gpu.isGfx9 ? "" : " scope:SCOPE_DEV";
  // A count, a float sum, two bf16 sums, and a 64-bit compare-and-swap that only one lane wins.
  Kernel kernel =
      gpu.assemble("v_mov_b32 v2, 0; v_mov_b32 v3, 1; global_atomic_add v2, v3, s[8:9]" + device +
                   "; v_mov_b32 v3, 0.5; global_atomic_add_f32 v2, v3, s[8:9] offset:4" + device +
                   "; v_mov_b32 v4, 5; v_mov_b32 v5, 6; v_mov_b32 v6, 0; v_mov_b32 v7, 0;"
                   "global_atomic_cmpswap_x2 v[8:9], v2, v[4:7], s[8:9] offset:16 " +
                   returning +
                   "; wait_all; v_cmpx_eq_u32 0, v8; v_mov_b32 v3, 0x40003f80;"
                   "global_atomic_pk_add_bf16 v2, v3, s[8:9] offset:8" +
                   device);
  for (int sanitize : {0, 1}) {
    gpu.set("sanitize", sanitize);
    Buffer sums = Gpu::upload({0, 0, 0x3f803f80, 0, 0, 0});
    ASSERT_EQ(gpu.run(kernel, {sums}, {.block = {64, 1, 1}, .grid = {64, 1, 1}}), clean);
    EXPECT_EQ(sums.read(), (Words{4096, std::bit_cast<uint32_t>(2048.0F), 0x40404000, 0, 5, 6}));
  }
}

TEST_P(Memory, TrafficIsCountedByAllocation) {
  Buffer in = Gpu::poisoned(4 * lanes);
  Buffer out = Gpu::poisoned(lanes);
  ASSERT_EQ(
      gpu.run(wideOffsets +
                  "global_load_dwordx4 v[4:7], v2, s[8:9]; global_store_short v1, v0, s[10:11]",
              {in, out}),
      clean);
  std::map<std::string, int64_t> counters = gpu.counters();
  EXPECT_EQ(counters[fmt::format("bytes_read/{}", in.address)], 16 * lanes);
  EXPECT_EQ(counters[fmt::format("bytes_written/{}", out.address)], 2 * lanes);
  EXPECT_EQ(counters["bytes_read"], 16 * lanes);
}

TEST_P(Memory, LoadsAreCountedInCacheLines) {
  Buffer dense = Gpu::poisoned(4 * lanes);
  Buffer sparse = Gpu::poisoned(32 * lanes);
  ASSERT_EQ(gpu.run(wideOffsets + "global_load_dwordx4 v[4:7], v2, s[8:9]; v_lshlrev_b32 v3, 7, v0;"
                                  "global_load_dwordx4 v[8:11], v3, s[10:11]",
                    {dense, sparse}),
            clean);
  std::map<std::string, int64_t> counters = gpu.counters();
  EXPECT_EQ(counters["vector_loads"], 2);
  EXPECT_EQ(counters[fmt::format("lines_read/{}", dense.address)], lanes / 8);
  EXPECT_EQ(counters[fmt::format("lines_read/{}", sparse.address)], lanes);
}

TEST(Dma, LanesLandSideBySideAndClampedOnesBringZeros) {
  Gpu gpu;
  Words in = randomWords(4 * 40 + 8);
  Buffer out = Gpu::poisoned(256);
  // The immediate moves both sides, and the lanes read in reverse.
  ASSERT_EQ(gpu.run(wideOffsets + describeP0(gpu, 4 * in.size()) +
                        "s_mov_b32 m0, 0x10000; v_xor_b32 v3, 0x3f0, v2;"
                        "buffer_load_dwordx4 v3, s[20:23], 0 offen offset:32 lds; wait_all;"
                        "v_add_u32 v3, 0x10020, v2; ds_read_b128 v[4:7], v3" +
                        storeWide,
                    {Gpu::upload(in), out}, {.ldsBytes = 0x10420}),
            clean);
  in.resize(256 + 8);
  Words result = out.read();
  for (size_t i = 0; i < 256; ++i)
    EXPECT_EQ(result[i], in[(63 - i / 4) * 4 + i % 4 + 8]) << i;
}

TEST(Dma, AsyncCopiesHaveAnLdsAddressForEachLane) {
  Gpu gpu("gfx1250");
  Words in = randomWords(128);
  Buffer out = Gpu::poisoned(128);
  ASSERT_EQ(
      gpu.run(wideOffsets +
                  "v_xor_b32 v3, 16, v2;"
                  "global_load_async_to_lds_b128 v3, v0, s[8:9] scale_offset; s_wait_asynccnt 0;"
                  "global_store_async_from_lds_b128 v2, v2, s[10:11]",
              {Gpu::upload(in), out}, {.ldsBytes = 512}),
      clean);
  Words result = out.read();
  for (size_t i = 0; i < 128; ++i)
    EXPECT_EQ(result[i], in[i ^ 4]) << i;
}

TEST(Dma, LdsKeepsItsOldBytesUntilTheWait) {
  struct Case {
    const char *arch, *copy, *wait;
  };
  for (const auto &[arch, copy, wait] :
       {Case{"gfx942",
             "s_mov_b32 m0, 0; global_load_lds_dword v1, s[8:9]; ds_read_b32 v4, v1; s_waitcnt "
             "lgkmcnt(0)",
             "s_waitcnt vmcnt(0)"},
        Case{"gfx1250",
             "global_load_async_to_lds_b32 v1, v1, s[8:9]; ds_read_b32 v4, v1; s_wait_dscnt 0",
             "s_wait_asynccnt 0"}}) {
    Gpu gpu(arch);
    gpu.set("sanitize", 0);
    Buffer out = Gpu::poisoned(4 * gpu.waveSize);
    ASSERT_EQ(
        gpu.run(
            fmt::format(
                "{} v_mov_b32 v3, 7; ds_write_b32 v1, v3; wait_all; {}; {}; ds_read_b32 v5, v1{}",
                wideOffsets, copy, wait, storeWide),
            {Gpu::upload(Words(gpu.waveSize, 9)), out}, {.ldsBytes = 256}),
        clean);
    EXPECT_EQ(out.read()[0], 7U) << arch;
    EXPECT_EQ(out.read()[1], 9U) << arch;
  }
}

struct Transposition {
  const char *arch;
  const char *instruction;
  unsigned bits;
  unsigned count;
  /// The lane and element that element `j` of lane `l` comes from.
  std::function<std::pair<unsigned, unsigned>(unsigned l, unsigned j)> source;
};

TEST(Transpose, EachLaneGetsItsColumn) {
  // Lane p points at row p*n/16 and column p*n%16 of an n x 16 tile, and gets column p.
  auto column = [](unsigned n) {
    return [n](unsigned l, unsigned row) {
      unsigned lanesPerRow = 16 / n;
      return std::pair(l - l % 16 + row * lanesPerRow + l % 16 / n, l % n);
    };
  };
  auto eightByEight = [](unsigned l, unsigned j) { return std::pair((l & ~7U) | j, l & 7); };
  const Transposition cases[] = {
      {"gfx950", "ds_read_b64_tr_b16 v[4:5], v2", 16, 4, column(4)},
      {"gfx950", "ds_read_b64_tr_b8 v[4:5], v2", 8, 8, column(8)},
      {"gfx950", "ds_read_b64_tr_b4 v[4:5], v2", 4, 16, column(16)},
      {"gfx950", "ds_read_b96_tr_b6 v[4:6], v2", 6, 16, column(16)},
      {"gfx1250", "ds_load_tr16_b128 v[4:7], v2", 16, 8, eightByEight},
      {"gfx1250", "ds_load_tr8_b64 v[4:5], v2", 8, 8,
       [](unsigned l, unsigned j) {
         return std::pair((l & 16) | (l & 8) / 2 | (j & 3) | (j & 4) * 2, l & 7);
       }},
      {"gfx1201", "global_load_tr_b128 v[4:7], v2, s[8:9]", 16, 8, eightByEight},
  };
  for (const Transposition &test : cases) {
    SCOPED_TRACE(test.instruction);
    Gpu gpu(test.arch);
    Words in = randomWords(size_t(4) * gpu.waveSize);
    Buffer out = Gpu::poisoned(in.size());
    ASSERT_EQ(gpu.run(fmt::format("{}global_load_dwordx4 v[8:11], v2, s[8:9]; wait_all;"
                                  "ds_write_b128 v2, v[8:11]; {}{}",
                                  wideOffsets, test.instruction, storeWide),
                      {Gpu::upload(in), out}, {.ldsBytes = 1024}),
              clean);
    Words result = out.read();
    for (unsigned l = 0; l < gpu.waveSize; ++l)
      for (unsigned j = 0; j < test.count; ++j) {
        auto [lane, element] = test.source(l, j);
        ASSERT_EQ(bitsAt(result, 128 * l + j * test.bits, test.bits),
                  bitsAt(in, 128 * lane + element * test.bits, test.bits));
      }
  }
}

TEST(ScalarMemory, Gfx9StoresAndUpdates) {
  Gpu gpu("gfx942");
  Buffer data = Gpu::upload({0, poison, poison});
  ASSERT_EQ(gpu.run("s_mov_b32 s20, 9; s_atomic_dec s20, s[8:9], 0 glc; wait_all;"
                    "s_mov_b32 s21, 4; s_store_dword s20, s[8:9], s21",
                    {data}),
            clean);
  EXPECT_EQ(data.read(), (Words{9, 0, poison}));
}

} // namespace
} // namespace flyc::emu::test
