// What each GPU is and has. Everything that differs between targets is a field here:
//
//   const Target &t = Target::get("gfx950");
//   t.waveSize;                  // 64
//   t.mmaAtom(bf16).instruction; // "v_mfma_f32_16x16x32_bf16"
#pragma once

#include "flyc/DType.h"
#include "flyc/Dist.h"
#include "flyc/Error.h"
#include "flyc/Layout.h"

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#pragma GCC visibility push(default)
namespace flyc {

/// One matrix instruction on given element types: C[m,n] += A[m,k] * B[n,k], across one wave.
struct MmaAtom {
  /// How the instruction's IR operation takes its operands.
  enum class Form { Mfma, ScaledMfma, Wmma, IntegerWmma, ScaledWmma, MmaSync };

  std::string_view instruction;
  std::string_view irName;
  Form form;
  int m, n, k;
  DType a, b, c;
  /// Which lane and register hold each element of A (m x k), B (n x k) and C (m x n).
  Dist distA, distB, distC;
  /// For a scaled instruction, the e8m0 scales of either operand (m x k/32). Lanes that hold
  /// copies here are alternatives that the instruction selects between.
  std::optional<Dist> distScale;

  /// The elements of K that share one scale.
  static constexpr int scaleBlock = 32;
};

/// Where a tile's elements lie in shared memory (LDS).
struct SharedLayout {
  SharedLayout(Layout layout, Swizzle swizzle = {}) : layout(std::move(layout)), swizzle(swizzle) {}
  Layout layout;
  Swizzle swizzle;
};

namespace detail {
struct BufferRules {
  /// The flags word of a range-checked raw descriptor.
  uint32_t flags;
  /// The largest offset that an instruction holds as an immediate.
  int immediate;
  /// Whether an access that crosses the end loses exactly the dwords that are past it.
  bool checksEachDword = true;
};
} // namespace detail

struct Target {
  enum class Family { Gfx9, Gfx12, Nvidia };

  /// An instruction that reads n elements a lane and transposes each n x `lanes` block.
  struct TransposingRead {
    int elementBits;
    int bytes;
    int lanes;
    std::string_view irName;
  };

  std::string_view name;
  Family family;
  int waveSize;
  int computeUnits;
  /// Dies with an L2 cache of their own, which take workgroups in turn.
  int dies;
  /// The most shared memory that one workgroup may have.
  int sharedBytes;
  int sharedBanks;
  /// Vector registers that one wave may have, accumulation registers included.
  int registers;
  /// The two fp8 types that the hardware converts and multiplies.
  DType e4m3, e5m2;
  detail::BufferRules bufferRules;
  /// The widest copy from global to shared memory that skips registers, in bytes a lane; or 0.
  int dmaBytes = 0;
  /// Whether it has the tensor data mover (TDM).
  bool hasTensorDma = false;
  /// Whether it has v_permlane16_swap and v_permlane32_swap.
  bool hasLaneSwaps = false;
  /// Whether it converts pairs of f32 to and from fp4.
  bool hasFp4Conversions = false;
  /// Whether it rounds pairs of f32 to bf16 in one instruction.
  bool hasBf16Conversions = false;
  std::vector<TransposingRead> transposingReads;
  /// For each pair of types, the preferred instruction comes first.
  std::vector<MmaAtom> mmaAtoms;

  static const Target &get(std::string_view name);
  static std::span<const Target> all();
  /// Those that the emulator runs and the checker reads.
  static std::span<const Target> amd();

  bool isAmd() const { return family != Family::Nvidia; }

  struct AtomChoice {
    /// 16 or 32: the instruction's M and N.
    int rows = 16;
    /// 0 for the longest.
    int k = 0;
    /// B's type, where it differs from A's.
    std::optional<DType> b;
  };
  const MmaAtom &mmaAtom(DType type, const AtomChoice &choice, Loc loc = Loc::here()) const;
  const MmaAtom &mmaAtom(DType type, Loc loc = Loc::here()) const { return mmaAtom(type, {}, loc); }

  /// Null if it has none for such elements.
  const TransposingRead *transposingRead(int elementBits) const;

  /// How many times over the busiest bank is hit when each lane of a wave moves `bytes` at its
  /// byte address. 1 means no conflict.
  int bankConflicts(std::span<const int64_t> addresses, int bytes, bool isWrite = false) const;
  /// The worst of those counts over the reads of a whole tile.
  int bankConflicts(const SharedLayout &shared, DType type, const Dist &tile) const;

  /// A row-major layout for a matrix of `shape`, swizzled or padded so that reading its tiles as
  /// `reader` has the fewest bank conflicts.
  SharedLayout sharedLayout(DType type, const Shape &shape, const Dist &reader) const;
};

} // namespace flyc
#pragma GCC visibility pop
