// The decoder's operands and modifiers.
#include "ISA/Decoder.h"
#include "ISA/Assembler.h"
#include "ISA/CodeObject.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace flyc::isa {
namespace {

using enum Arch;

Instruction decode(Arch arch, const std::string &text) {
  CodeObject object = CodeObject::load(assemble(text, arch));
  return Decoder(arch).decode(object.segments().at(0).bytes, 0x100);
}

Instruction decodeWords(Arch arch, const std::vector<uint32_t> &words) {
  return Decoder(arch).decode(std::as_bytes(std::span(words)), 0);
}

/// "v0 vcc <- 0x4 v1".
std::string flow(const Operation &operation) {
  std::string text;
  for (const Operand &def : operation.defs())
    text += toString(def) + " ";
  text += "<-";
  for (const Operand &use : operation.uses())
    text += " " + toString(use);
  return text;
}

TEST(Decoder, ResultsComeFirst) {
  EXPECT_EQ(flow(decode(Gfx942, "v_add_co_u32 v0, vcc, 4, v1")), "v0 vcc <- 0x4 v1");
  EXPECT_EQ(flow(decode(Gfx942, "v_cmpx_eq_u32 vcc, v0, v1")), "vcc <- v0 v1");
  EXPECT_EQ(flow(decode(Gfx1201, "v_cmpx_eq_u32 v0, v1")), "<- v0 v1");
  EXPECT_EQ(flow(decode(Gfx942, "buffer_store_dword a1, off, s[4:7], m0")), "<- a1 off s[4:7] m0");
  EXPECT_EQ(flow(decode(Gfx950, "buffer_load_dwordx4 v1, s[4:7], 0 offen lds")),
            "<- v1 s[4:7] 0x0");
  EXPECT_EQ(flow(decode(Gfx1201, "s_and_b32 exec_lo, ttmp7, 0xffff")), "exec_lo <- ttmp7 0xffff");
  EXPECT_TRUE(decode(Gfx942, "v_fmac_f32 v0, v1, v2").readsDef);
  EXPECT_FALSE(decode(Gfx942, "v_add_f32 v0, v1, v2").readsDef);
}

TEST(Decoder, ConstantsHaveTheirOperandsType) {
  auto constant = [](const char *text) { return decode(Gfx1250, text).uses()[0].bits; };
  EXPECT_EQ(constant("v_add_f32 v0, -0.5, v1"), 0xbf000000);
  EXPECT_EQ(constant("v_pk_add_f16 v0, 1.0, v1"), 0x3c00U);
  EXPECT_EQ(constant("v_add_f64 v[0:1], 1.5, v[2:3]"), 0x3ff8000000000000U);
  EXPECT_EQ(constant("v_mov_b64 v[0:1], 0x123456789"), 0x123456789U);
  EXPECT_EQ(constant("s_mov_b32 s0, -2"), uint64_t(-2));
  EXPECT_EQ(constant("s_getreg_b32 s0, hwreg(HW_REG_IB_STS2, 6, 4)"), 28U | 6 << 6 | 3 << 11);
}

TEST(Decoder, Modifiers) {
  Instruction fma = decode(Gfx942, "v_fma_f32 v0, -|v1|, neg(2.0), s2 clamp");
  EXPECT_TRUE(fma.uses()[0].neg && fma.uses()[0].abs && fma.uses()[1].neg && fma.has("clamp"));
  Instruction dpp = decode(Gfx942, "v_mov_b32 v0, v1 quad_perm:[1,0,3,2] row_mask:0x3");
  EXPECT_EQ(dpp.mnemonic, "v_mov_b32");
  EXPECT_EQ(dpp.encoding, Encoding::Dpp);
  EXPECT_EQ(dpp.modifier("quad_perm"), 0b10110001);
  EXPECT_EQ(dpp.modifier("row_mask"), 3);
  Instruction sdwa = decode(Gfx942, "v_add_u32_sdwa v0, sext(v1), v2 src0_sel:BYTE_1");
  EXPECT_TRUE(sdwa.uses()[0].sext);
  EXPECT_EQ(sdwa.symbol("src0_sel"), "BYTE_1");
  Instruction load = decode(Gfx1201, "global_load_b32 v0, v1, s[0:1] offset:-16 scope:SCOPE_SYS");
  EXPECT_EQ(load.modifier("offset"), -16);
  EXPECT_EQ(load.symbol("scope"), "SCOPE_SYS");
  EXPECT_EQ(decodeWords(Gfx1201, {0x7e001781}).uses()[0].half,
            Half::High); // v_cvt_f32_f16 v0, v1.h
}

TEST(Decoder, ImplicitRegistersAndBranches) {
  Instruction save = decode(Gfx942, "s_and_saveexec_b64 s[0:1], vcc");
  EXPECT_TRUE(save.implicitDefs.exec && save.implicitDefs.scc && !save.implicitDefs.vcc);
  Instruction branch = decode(Gfx942, "s_cbranch_scc1 65534");
  EXPECT_TRUE(branch.implicitUses.scc);
  EXPECT_EQ(branch.branchTarget, 0xfcU);
}

TEST(Decoder, DualIssue) {
  Instruction pair = decode(Gfx1201, "v_dual_mov_b32 v0, 0x12345 :: v_dual_fmac_f32 v1, v2, v3");
  EXPECT_EQ(flow(pair), "v0 <- 0x12345");
  EXPECT_EQ(flow(pair.dual.value()), "v1 <- v2 v3");
  EXPECT_TRUE(!pair.readsDef && pair.dual->readsDef);
}

TEST(Decoder, EachOperandHasItsOwnHighBits) {
  auto high = [](const char *text) {
    Instruction instruction = decode(Gfx1250, text);
    applyVgprMsb(instruction, 0b11'00'10'01); // dst, src2, src1, src0
    return flow(instruction);
  };
  EXPECT_EQ(high("v_fma_f32 v0, v1, v2, v3"), "v768 <- v257 v514 v3");
  EXPECT_EQ(high("ds_store_b32 v1, v2"), "<- v257 v514");
  EXPECT_EQ(high("buffer_store_b32 v1, v2, s[0:3], null offen"), "<- v769 v258 s[0:3] null");
  EXPECT_EQ(high("global_load_async_to_lds_b32 v1, v2, s[0:1]"), "<- v769 v258 s[0:1]");
}

TEST(Decoder, TakesTheVendorsEncodings) {
  for (const char *text :
       {"tensor_load_to_lds s[0:3], s[4:11]",
        "v_wmma_scale_f32_32x16x128_f4 v[0:15], v[16:31], v[32:39], v[0:15], v40, v41"}) {
    Instruction llvmForm = decode(Gfx1250, text);
    std::vector<uint32_t> words(llvmForm.words.begin(), llvmForm.words.end());
    bool isTensor = text[0] == 't';
    words[isTensor ? 0 : 2] &= isTensor ? ~0x00400001U : ~0x4000U;
    words[1] &= isTensor ? ~0x7c000000U : ~0U;
    Instruction vendorForm = decodeWords(Gfx1250, words);
    EXPECT_EQ(vendorForm.text, text);
    EXPECT_TRUE(vendorForm.vendorEncoding && !llvmForm.vendorEncoding);
  }
}

TEST(Decoder, RefusesWordsThatCrashLlvm) {
  EXPECT_FALSE(decodeWords(Gfx942, {0xbe8000ff}).valid);                // The literal is cut off.
  EXPECT_FALSE(decodeWords(Gfx942, {0xd3a31406, 0x0761ff77, 1}).valid); // VOP3P has no literal.
  EXPECT_FALSE(decodeWords(Gfx942, {0x054b08f9, 0x04210789}).valid);    // SDWA selector 7.
  EXPECT_FALSE(decodeWords(Gfx950, {0xd3ad0000, 0x8428e500}).valid);    // B is an SGPR.
  EXPECT_FALSE(decodeWords(Gfx1250, {0xcc330000, 0x18000104}).valid);
}

TEST(Decoder, CoversRandomBytes) {
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): a test should repeat
  std::vector<uint32_t> words(30000);
  std::ranges::generate(words, random);
  for (Arch arch : {Gfx942, Gfx950, Gfx1201, Gfx1250}) {
    size_t bytes = 0;
    for (const Instruction &instruction :
         Decoder(arch).decodeAll(std::as_bytes(std::span(words)), 0))
      bytes += instruction.size;
    EXPECT_EQ(bytes, 4 * words.size());
  }
}

} // namespace
} // namespace flyc::isa
