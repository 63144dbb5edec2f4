// With the sanitizers off, no memory instruction reaches host memory that was not lent.
#include "Emulator/Harness.h"

#include <algorithm>
#include <sys/mman.h>

namespace flyc::emu::test {
namespace {

const std::string outOfBounds = "[out-of-bounds]";

Buffer number(uint64_t value) { return {reinterpret_cast<void *>(value)}; }

/// An instruction that accesses `bytes` from the address in p0 on, and LDS from that in p1 on.
struct Path {
  std::string code;
  int64_t bytes;
  bool writes = false;
};

class Containment : public testing::TestWithParam<std::string> {
protected:
  Containment() { gpu.set("sanitize", 0); }

  /// v2 is 16 * lane, v[4:5] is p0 + v2, v6 is p1 + v2, and s[20:23] describes 2 GiB from p0 on.
  Kernel assemble(const std::string &code, const std::string &directives = "") const {
    std::string descriptor = gpu.arch == "gfx1250"
                                 ? "s_mov_b32 s22, 0x1000000; s_mov_b32 s23, 0;"
                                 : fmt::format("s_mov_b32 s22, 0x80000000; s_mov_b32 s23, {};",
                                               gpu.isGfx9 ? 0x27000 : 0x31027000);
    std::string addresses = gpu.isGfx9
                                ? "v_mov_b32 v3, 0; v_lshl_add_u64 v[4:5], v[2:3], 0, s[8:9];"
                                : "v_add_co_u32 v4, vcc_lo, s8, v2; v_mov_b32 v5, s9;"
                                  "v_add_co_ci_u32 v5, vcc_lo, 0, v5, vcc_lo;";
    return gpu.assemble("v_lshlrev_b32 v2, 4, v0; v_lshl_add_u32 v6, v0, 4, s10; s_mov_b32 m0, s10;"
                        "s_mov_b64 s[20:21], s[8:9]; s_mov_b32 s19, 0;" +
                            descriptor + addresses + code,
                        directives);
  }

  /// Two rows of 256 bytes.
  static std::string tensorCopy(const std::string &instruction) {
    return "s_mov_b32 s24, 1; s_mov_b32 s25, s10; s_mov_b32 s26, s8;"
           "s_and_b32 s27, s9, 0x1ffffff; s_bitset1_b32 s27, 31;"
           "s_mov_b32 s28, 0; s_mov_b32 s29, 0x1000000; s_mov_b32 s30, 0x20000;"
           "s_mov_b32 s31, 0x1000000; s_mov_b32 s32, 2; s_mov_b32 s33, 256; s_mov_b32 s34, 0;"
           "s_mov_b32 s35, 0;" +
           instruction + " s[24:27], s[28:35]";
  }

  /// Those between global memory and LDS.
  std::vector<Path> copies() const {
    if (gpu.arch == "gfx1250")
      return {{"global_load_async_to_lds_b128 v6, v2, s[8:9]", wide},
              {"cluster_load_async_to_lds_b128 v6, v2, s[8:9]", wide},
              {"global_store_async_from_lds_b128 v2, v6, s[8:9]", wide, true},
              {tensorCopy("tensor_load_to_lds"), 512},
              {tensorCopy("tensor_store_from_lds"), 512, true}};
    if (!gpu.isGfx9)
      return {};
    std::vector<Path> paths = {{"global_load_lds_dword v2, s[8:9]", wide - 12},
                               {"buffer_load_dword v2, s[20:23], s19 offen lds", wide - 12}};
    if (gpu.arch == "gfx950")
      paths.insert(paths.end(), {{"global_load_lds_dwordx4 v[4:5], off", wide},
                                 {"buffer_load_dwordx4 v2, s[20:23], s19 offen lds", wide}});
    return paths;
  }

  std::vector<Path> globalPaths() const {
    const std::string add = gpu.isGfx9 ? "atomic_add" : "atomic_add_u32";
    std::vector<Path> paths = {
        {"global_load_dwordx4 v[8:11], v2, s[8:9]", wide},
        {"global_load_ubyte v8, v[4:5], off offset:15", wide},
        {"global_store_dwordx4 v[4:5], v[8:11], off", wide, true},
        {"global_" + add + " v2, v0, s[8:9]", wide - 12, true},
        {"flat_load_dwordx4 v[8:11], v[4:5]", wide},
        {"flat_store_dwordx3 v[4:5], v[8:10]", wide - 4, true},
        {"flat_" + add + " v[4:5], v0", wide - 12, true},
        {"buffer_load_dwordx4 v[8:11], v2, s[20:23], s19 offen", wide},
        {"buffer_store_dwordx4 v[8:11], v2, s[20:23], s19 offen", wide, true},
        {"buffer_" + add + " v0, v2, s[20:23], s19 offen", wide - 12, true},
        {"s_load_dwordx16 s[32:47], s[8:9], 0", 64},
        {"s_buffer_load_dwordx16 s[32:47], s[20:23], 0", 64}};
    if (gpu.isGfx9)
      paths.insert(paths.end(), {{"s_store_dwordx4 s[12:15], s[8:9], 0", 16, true},
                                 {"s_buffer_store_dwordx4 s[12:15], s[20:23], 0", 16, true},
                                 {"s_atomic_add s12, s[8:9], 0", 4, true}});
    else
      paths.push_back({"global_load_tr_b128 v[8:11], v2, s[8:9]", wide});
    std::ranges::copy(copies(), std::back_inserter(paths));
    return paths;
  }

  Gpu gpu{GetParam()};
  FencedPage page;
  /// What a wave covers with 16 bytes a lane.
  const int64_t wide = 16 * int64_t(gpu.waveSize);
  const Shape withLds = {.ldsBytes = 1024};
};
INSTANTIATE_TEST_SUITE_P(Targets, Containment, testing::ValuesIn(allTargets),
                         [](const auto &info) { return info.param; });

TEST_P(Containment, EveryPathToGlobalMemoryStopsAtTheBuffersEdges) {
  Words host(1024, poison);
  for (const Path &path : globalPaths()) {
    SCOPED_TRACE(path.code);
    Kernel kernel = assemble(path.code);
    auto runAt = [&](Buffer address) { return gpu.run(kernel, {address, number(0)}, withLds); };
    EXPECT_EQ(runAt(page.at(0)), clean);
    EXPECT_EQ(runAt(page.at(FencedPage::bytes - path.bytes)), clean);
    for (Buffer stray : {page.at(FencedPage::bytes - path.bytes + 4), page.at(-16), number(0),
                         Buffer{host.data()}, number(-16)})
      EXPECT_TRUE(says(runAt(stray), {outOfBounds})) << stray.address;
  }
  EXPECT_EQ(host, Words(1024, poison));
}

TEST_P(Containment, NoPathWritesReadOnlyMemoryArgumentsOrCode) {
  void *constant = mmap(nullptr, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  check(flycEmuLendHostMemory(constant, 4096));
  for (const Path &path : globalPaths()) {
    std::string outcome = gpu.run(assemble(path.code), {{constant}, number(0)}, withLds);
    EXPECT_TRUE(says(outcome, {path.writes ? "which is read-only" : clean})) << path.code;
  }
  check(flycEmuReclaimHostMemory(constant, 4096));
  munmap(constant, 4096);

  EXPECT_TRUE(says(gpu.run("global_store_dword v1, v0, s[0:1]"), {"to the kernel's arguments"}));
  EXPECT_TRUE(says(gpu.run("s_load_dword s20, s[0:1], 0x1000"), {outOfBounds}));
  EXPECT_TRUE(says(gpu.run("s_getpc_b64 s[8:9]; global_store_byte v0, v0, s[8:9] offset:-32"),
                   {"read-only"}));
}

TEST_P(Containment, ADescriptorCannotWidenAnAllocation) {
  Buffer small = Gpu::poisoned(gpu.waveSize - 1);
  EXPECT_TRUE(says(gpu.run(assemble("buffer_store_dword v0, v1, s[20:23], s19 offen"), {small}),
                   {outOfBounds, fmt::format("lane {}", gpu.waveSize - 1),
                    fmt::format("offset {0} of an allocation of {0} bytes", 4 * small.count)}));
  EXPECT_EQ(small.read(), Words(small.count, poison));
}

TEST_P(Containment, AWidenedScalarLoadBringsZerosFromBeyondItsBuffer) {
  alignas(16) std::array<uint32_t, 4> host = {1, 2, 3, 4};
  Kernel kernel = gpu.assemble("s_load_dwordx4 s[20:23], s[8:9], 0; wait_all; v_mov_b32 v2, s20;"
                               "v_mov_b32 v3, s23; v_mov_b32 v1, 0;"
                               "global_store_dwordx2 v1, v[2:3], s[10:11]");
  Buffer out = Gpu::poisoned(2);
  for (size_t lent : {4, 16}) {
    check(flycEmuLendHostMemory(host.data(), lent));
    ASSERT_EQ(gpu.run(kernel, {{host.data()}, out}), clean);
    EXPECT_EQ(out.read(), (Words{1, lent == 16 ? 4U : 0U}));
  }
  for (size_t lent : {4, 16})
    check(flycEmuReclaimHostMemory(host.data(), lent));
}

/// Just beyond the space, and so far that host memory would not be mapped.
constexpr uint32_t strayOffsets[] = {1024,       1028,       0xfff0,    0x30000,
                                     0x7ffffff0, 0x80000000, 0xfffff000};

TEST_P(Containment, BeyondLdsWritesAreDroppedAndReadsGiveZeros) {
  const std::string flat = "s_mov_b64 s[24:25], src_shared_base; v_mov_b32 v7, s25;";
  std::vector<std::string> writes = {
      "ds_write_b128 v6, v[8:11]", "ds_write2st64_b64 v6, v[8:9], v[10:11] offset1:255",
      "ds_add_u32 v6, v8", flat + "flat_store_dwordx4 v[6:7], v[8:11]",
      flat + (gpu.isGfx9 ? "flat_atomic_add" : "flat_atomic_add_u32") + " v[6:7], v8"};
  for (const Path &copy : copies())
    if (!copy.writes)
      writes.push_back(copy.code);
  std::vector<std::string> reads = {"ds_read_b128 v[8:11], v6",
                                    "ds_read2st64_b64 v[8:11], v6 offset1:255",
                                    flat + "flat_load_dwordx4 v[8:11], v[6:7]"};
  if (gpu.arch == "gfx950")
    reads.emplace_back("ds_read_b64_tr_b16 v[8:9], v6; ds_read_b64_tr_b8 v[10:11], v6");
  if (gpu.arch == "gfx1250")
    reads.emplace_back("ds_load_tr16_b128 v[8:11], v6");

  const std::string fill = "v_mov_b32 v8, 5; v_mov_b32 v9, 5; v_mov_b32 v10, 5; v_mov_b32 v11, 5;";
  const std::string wait = gpu.isGfx9 ? "; wait_all;" : "; s_wait_idle;";
  Buffer in = Gpu::poisoned(wide / 4);
  for (size_t i = 0; i < std::max(writes.size(), reads.size()); ++i) {
    std::string code = fmt::format("{0}{1}{3}{2}{3}", fill, writes[i % writes.size()],
                                   reads[i % reads.size()], wait);
    Kernel kernel = assemble(code + "global_store_dwordx4 v2, v[8:11], s[12:13]");
    for (uint32_t offset : strayOffsets) {
      Buffer out = Gpu::poisoned(wide / 4);
      ASSERT_EQ(gpu.run(kernel, {in, number(offset), out}, withLds), clean) << code;
      EXPECT_EQ(out.read(), Words(out.count, 0)) << code << " at " << offset;
    }
  }
}

TEST_P(Containment, CopiesFromBeyondLdsBringNothingOut) {
  for (const Path &copy : copies()) {
    if (!copy.writes)
      continue;
    Kernel kernel = assemble(copy.code);
    for (uint32_t offset : strayOffsets) {
      Buffer out = Gpu::upload(Words(copy.bytes / 4, 0));
      ASSERT_EQ(gpu.run(kernel, {out, number(offset)}, withLds), clean);
      EXPECT_EQ(out.read(), Words(out.count, 0)) << copy.code << " at " << offset;
    }
  }
  // An access that straddles the end is dropped whole.
  Buffer out = Gpu::poisoned(2);
  ASSERT_EQ(gpu.run("v_mov_b32 v2, 1020; v_mov_b32 v1, 0; ds_read_b64 v[4:5], v2; wait_all;"
                    "global_store_dwordx2 v1, v[4:5], s[8:9]",
                    {out}, withLds),
            clean);
  EXPECT_EQ(out.read(), (Words{0, 0}));
}

TEST_P(Containment, ScratchEndsWhereItsDescriptorSays) {
  const std::string flat = "s_mov_b64 s[24:25], src_private_base; v_mov_b32 v7, s25;";
  for (const std::string &code :
       {std::string("scratch_load_dwordx4 v[8:11], v6, off"),
        std::string("scratch_store_dwordx4 off, v[8:11], s10"),
        flat + "flat_load_dwordx4 v[8:11], v[6:7]", flat + "flat_store_dwordx4 v[6:7], v[8:11]"}) {
    Kernel kernel =
        assemble("v_mov_b32 v6, s10;" + code, ".amdhsa_private_segment_fixed_size 1024");
    auto runAt = [&](uint32_t offset) { return gpu.run(kernel, {number(0), number(offset)}); };
    EXPECT_EQ(runAt(1008), clean) << code;
    for (uint32_t offset : {1009U, 0xfffffff8})
      EXPECT_TRUE(says(runAt(offset), {outOfBounds, "scratch"})) << code;
    for (uint32_t offset : strayOffsets)
      EXPECT_TRUE(says(runAt(offset), {outOfBounds, "scratch"})) << code;
  }
}

TEST_P(Containment, ComputedRegisterNumbersStayInTheFile) {
  EXPECT_TRUE(says(gpu.run("s_mov_b32 m0, 0x10000; s_nop 0; s_movreld_b32 s20, s8"), {"selects"}));
  std::string indexed = gpu.isGfx9 ? "s_set_gpr_idx_on 60, gpr_idx(DST); v_mov_b32 v90, 1"
                                   : "s_mov_b32 m0, 900; v_movreld_b32 v90, v0";
  EXPECT_TRUE(says(gpu.run(indexed), {"register"}));
}

TEST(DualIssue, AResultBeyondTheRegisterFileIsNotHeldBack) {
  Gpu gpu("gfx1201");
  gpu.set("sanitize", 0);
  EXPECT_TRUE(says(gpu.run("v_dual_mov_b32 v250, v0 :: v_dual_mov_b32 v1, v250"),
                   {"it names vector register 250"}));
}

TEST(TensorCopy, ARandomDescriptorStaysInItsBuffer) {
  Gpu gpu("gfx1250");
  gpu.set("sanitize", 0);
  FencedPage page;
  std::map<std::string, int> outcomes;
  for (const char *instruction : {"tensor_load_to_lds", "tensor_store_from_lds"}) {
    Kernel kernel = gpu.assemble(
        fmt::format("s_load_b512 s[32:47], s[10:11], 0; s_load_b128 s[48:51], s[10:11], 64;"
                    "wait_all; s_mov_b32 s34, s8; s_or_b32 s35, s9, 0x80000000;"
                    "{} s[32:35], s[36:43], s[44:47], s[48:51]",
                    instruction));
    for (unsigned seed = 0; seed < 300; ++seed) {
      // Small fields mostly, as a huge tile is refused before anything moves.
      Words fields = randomWords(20, seed), masks = randomWords(20, ~seed);
      for (size_t i = 0; i < fields.size(); ++i)
        fields[i] &= masks[i] % 16 == 0 ? ~0U : masks[i] % 2 == 0 ? 0x000f00ff : 0x00030003;
      fields[0] = (masks[0] & 0xc0000000) | 1;
      std::string outcome =
          gpu.run(kernel, {page.at(2048), Gpu::upload(fields)}, {.ldsBytes = 1024});
      ++outcomes[says(outcome, {outOfBounds})           ? outOfBounds
                 : says(outcome, {"tensor descriptor"}) ? "refused"
                                                        : outcome];
    }
  }
  EXPECT_EQ(outcomes.size(), 3U);
  EXPECT_GT(outcomes[clean], 20);
  EXPECT_GT(outcomes[outOfBounds], 5);
}

} // namespace
} // namespace flyc::emu::test
