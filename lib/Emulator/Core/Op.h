// An instruction, decoded once into the form that the interpreter runs.
#pragma once

#include "Emulator/Core/Wave.h"
#include "ISA/Instruction.h"

#include <cstring>
#include <new>
#include <type_traits>

namespace flyc::emu {

enum class File : uint8_t {
  Off,       ///< The placeholder `off`, or no operand. It reads as zero.
  Constant,  ///< Also the aperture registers, and `null` as a source.
  Scalar,    ///< `index` is a place in Wave::sgprs.
  Vector,    ///< `index` is a place in Wave::vgprs, for AGPRs too.
  Condition, ///< `index` is isa::Special::Scc, Vccz or Execz.
};

/// An isa::Operand, resolved to its place in a Wave. When a handler runs, `index` already includes
/// `s_set_vgpr_msb` and `s_set_gpr_idx_on`, so a binder must not copy it into the parameters.
struct Operand {
  File file = File::Off;
  uint8_t dwords = 0;
  uint16_t index = 0;
  isa::Half half = isa::Half::Whole;
  isa::MsbField msbField = isa::MsbField::None;
  bool neg : 1 = false;
  bool abs : 1 = false;
  bool sext : 1 = false;
  /// A constant's value, as isa::Operand::bits describes it.
  uint64_t bits = 0;

  bool isVector() const { return file == File::Vector; }
};

struct Op;
/// Executes one instruction. It throws (`fail(...)`) to fault the launch; the core adds the place.
using Handler = void (*)(Wave &, const Op &);

struct Op {
  static constexpr unsigned maxResults = 2;
  static constexpr unsigned maxSources = 6;

  Handler run = nullptr;
  Arch arch = Arch::Gfx950;
  uint8_t waveSize = 64;
  uint8_t dstCount = 0;
  uint8_t srcCount = 0;
  /// The results and the inputs, each in the order in which the assembly syntax prints them.
  std::array<Operand, maxResults> dst{};
  std::array<Operand, maxSources> src{};
  /// For binders: the modifiers, the encoding and the text.
  const isa::Instruction *instruction = nullptr;
  /// For binders: `*instruction` itself, or its second half in a `v_dual_*` pair.
  const isa::Operation *operation = nullptr;

  /// What a binder worked out from the modifiers, for its handler to read back.
  template <typename T>
  void setParameters(const T &value) {
    static_assert(std::is_trivially_copyable_v<T> && sizeof(T) <= sizeof(storage));
    new (storage.data()) T(value);
  }
  template <typename T>
  const T &parameters() const {
    return *std::launder(reinterpret_cast<const T *>(storage.data()));
  }

private:
  alignas(8) std::array<std::byte, 64> storage{};
};

} // namespace flyc::emu
