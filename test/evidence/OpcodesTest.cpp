// The emulator implements every vector ALU opcode that LLVM's disassembler knows, but for graphics.
#include "Emulator/Core/InstructionSet.h"
#include "ISA/Decoder.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <iostream>
#include <set>

namespace flyc::emu {
namespace {

bool isLeftOut(std::string_view mnemonic) {
  constexpr std::string_view prefixes[] = {
      "v_cube", "v_interp_", "v_mullit_", "v_screen_partition_", "v_illegal",
      // A scale prefix is decoded together with its matrix instruction.
      "v_mfma_ld_scale_", "v_wmma_ld_scale",
      // No source says how its f32 sums and bf16 results share the registers.
      "v_swmmac_bf16f32_"};
  return std::ranges::any_of(prefixes, [&](auto prefix) { return mnemonic.starts_with(prefix); });
}

/// Nearly all vector opcodes have a 64-bit encoding, with the opcode in the top 16 bits. Unused
/// sources must be zero, so each is tried with one, two and three.
std::set<std::string> vectorMnemonics(Arch arch) {
  constexpr uint32_t firstDwords[] = {0x0004, 0x4004};
  constexpr uint32_t sources[] = {0x00000104, 0x00020d04, 0x04220d04, 0x18020d04,
                                  0x1c220d04, 0x00000004, 0x00000904, 0x00100d04};
  const isa::Decoder decoder(arch);
  std::set<std::string> found;
  for (uint32_t top = 0xcc00; top < 0xd800; ++top) {
    for (const uint32_t low : firstDwords) {
      for (const uint32_t second : sources) {
        const std::array<uint32_t, 4> words{top << 16 | low, second};
        const isa::Instruction instruction = decoder.decode(std::as_bytes(std::span(words)), 0);
        if (instruction.mnemonic.starts_with("v_"))
          found.insert(instruction.mnemonic);
      }
    }
  }
  return found;
}

class Opcodes : public testing::TestWithParam<std::string> {};

TEST_P(Opcodes, EveryVectorOpcodeIsImplemented) {
  const std::set<std::string> mnemonics = vectorMnemonics(isa::parseArch(GetParam()));
  std::cout << mnemonics.size() << " mnemonics\n";
  EXPECT_GT(mnemonics.size(), 450U);
  for (const std::string &mnemonic : mnemonics)
    EXPECT_TRUE(isLeftOut(mnemonic) || InstructionSet::get().find(mnemonic)) << mnemonic;
}

INSTANTIATE_TEST_SUITE_P(Llvm, Opcodes, testing::Values("gfx942", "gfx950", "gfx1201", "gfx1250"),
                         [](const auto &info) { return info.param; });

} // namespace
} // namespace flyc::emu
