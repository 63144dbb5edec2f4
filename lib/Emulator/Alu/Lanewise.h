// Instructions in which every lane computes the same function of its own operands.
//
//   table.add("v_mul_f32 v_pk_mul_f32 s_mul_f32", lanewise([](float a, float b) { return a * b;
//   }));
//
// The lambda sees 32-bit and 64-bit values only. Everything round it is common to all rows: neg,
// abs, clamp and omod, halves and packed pairs, SDWA, DPP, denormals and rounding, and EXEC. A
// 16-bit instruction is the 32-bit row `.narrowed(Type::F16)`: its sources are widened on the way
// in, and its result is rounded on the way out.
#pragma once

#include "Emulator/Alu/Alu.h"
#include "Emulator/Core/Simd.h"

#include <utility>

namespace flyc::emu {

/// What an operand holds. Mask is one bit a lane, in a scalar register.
enum class Type : uint8_t { None, Mask, I16, U16, F16, BF16, B32, F32, B64, I64, F64 };

constexpr unsigned widthOf(Type type) {
  return type >= Type::B64 ? 64 : type >= Type::B32 ? 32 : 16;
}

// A lambda's parameters are the sources in order, then any of `bool` (the lane's bit of the mask
// operand, or of VCC if there is none), Mode, and these three.

struct LaneId {
  uint32_t value;
};

/// A number that the row or a modifier fixes.
struct Control {
  uint32_t value;
};

/// A second result, one bit a lane.
using Carry = bool &;

constexpr unsigned maxLaneSources = 3;
/// A kernel does this many lanes in a call, so that its loop has a fixed length.
constexpr unsigned kernelLanes = 32;

struct KernelInputs {
  std::array<const uint32_t *, maxLaneSources> low;
  std::array<const uint32_t *, maxLaneSources> high;
  LaneMask mask;
  Mode mode;
  Control control;
};

struct KernelOutputs {
  Lanes low;
  Lanes high;
};

/// Computes the lanes from `first`, and returns their bits of a `bool` result or of the carry.
using Kernel = uint32_t (*)(const KernelInputs &, KernelOutputs &, size_t first);

struct LaneOp {
  enum class Denormals : uint8_t { ByMode, Flush, KeepInputs };

  Kernel kernel = nullptr;
  /// What `clamp` does to an integer instruction, if anything.
  Kernel saturatingKernel = nullptr;
  Type result = Type::None;
  std::array<Type, maxLaneSources> sources{};
  bool readsMask = false;
  bool writesCarry = false;
  /// The result follows MODE's rounding. That of a 16-bit float always does when it is narrowed.
  bool followsRounding = false;
  Denormals denormals = Denormals::ByMode;
  uint32_t control = 0;

  /// With `type` for the result and every source that the lambda has as 32 bits of its kind.
  LaneOp narrowed(Type type) const;
  LaneOp withResult(Type type) const;
  LaneOp withSource(unsigned index, Type type) const;
  LaneOp withControl(uint32_t value) const;
  LaneOp withDenormals(Denormals how) const;
  LaneOp orSaturating(const LaneOp &other) const;
  LaneOp rounded() const;
};

/// The mnemonic says how a row is used: `v_pk_*` twice, on halves or on dwords, and `s_*` once, for
/// a scalar result. A source that the assembly syntax leaves out is the result register, as in
/// `v_fmac_f32`.
struct LaneTable {
  InstructionSet &set;
  /// Stands for a final '*' in a mnemonic.
  std::string_view suffix;
  /// If given, every row is narrowed to it.
  Type narrow = Type::None;

  void add(std::string_view mnemonics, const LaneOp &row) const;
};

/// For binders that pick their row from the target or the modifiers.
void bindLanewise(Op &op, const LaneOp &row);

namespace detail {

template <typename T>
constexpr Type typeOf() {
  if constexpr (std::is_same_v<T, bool>)
    return Type::Mask;
  else if constexpr (std::is_floating_point_v<T>)
    return sizeof(T) == 4 ? Type::F32 : Type::F64;
  else if constexpr (std::is_integral_v<T>)
    return sizeof(T) <= 4 ? Type::B32 : std::is_signed_v<T> ? Type::I64 : Type::B64;
  else
    return Type::None;
}

inline constexpr auto laneBits = [] {
  std::array<uint32_t, kernelLanes> bits{};
  for (unsigned lane = 0; lane < kernelLanes; ++lane)
    bits[lane] = 1U << lane;
  return bits;
}();

template <typename T, size_t source>
inline T argument(const KernelInputs &in, size_t first, size_t i, bool &carry) {
  const size_t lane = first + i;
  if constexpr (std::is_same_v<T, Carry>)
    return carry;
  else if constexpr (std::is_same_v<T, bool>)
    return (uint32_t(in.mask >> first) & laneBits[i]) != 0;
  else if constexpr (std::is_same_v<T, LaneId>)
    return {uint32_t(lane)};
  else if constexpr (std::is_same_v<T, Control>)
    return in.control;
  else if constexpr (std::is_same_v<T, Mode>)
    return in.mode;
  else if constexpr (sizeof(T) == 4)
    return std::bit_cast<T>(in.low[source][lane]);
  else
    return std::bit_cast<T>(in.low[source][lane] | uint64_t(in.high[source][lane]) << 32);
}

template <typename Function, typename Result, typename... Args>
struct KernelOf {
  template <size_t... source>
  static uint32_t loop(const KernelInputs in, KernelOutputs *__restrict out, size_t first,
                       std::index_sequence<source...>) {
    uint32_t flags = 0;
    for (size_t i = 0; i < kernelLanes; ++i) {
      bool flag = false;
      const Result result = Function()(argument<Args, source>(in, first, i, flag)...);
      if constexpr (std::is_same_v<Result, bool>) {
        flag = result;
      } else if constexpr (sizeof(Result) == 4) {
        out->low[first + i] = std::bit_cast<uint32_t>(result);
      } else {
        out->low[first + i] = uint32_t(std::bit_cast<uint64_t>(result));
        out->high[first + i] = uint32_t(std::bit_cast<uint64_t>(result) >> 32);
      }
      flags |= laneBits[i] & (0 - uint32_t(flag));
    }
    return flags;
  }

  [[gnu::flatten]] static uint32_t portable(const KernelInputs &in, KernelOutputs &out,
                                            size_t first) {
    return loop(in, &out, first, std::index_sequence_for<Args...>());
  }

  FLYC_AVX2 static uint32_t avx2(const KernelInputs &in, KernelOutputs &out, size_t first) {
    return loop(in, &out, first, std::index_sequence_for<Args...>());
  }
};

LaneOp describe(Kernel portable, Kernel avx2, Type result, std::initializer_list<Type> parameters,
                bool writesCarry);

template <typename Function, typename Result, typename... Args>
LaneOp describe(Result (Function::*)(Args...) const) {
  using Kernels = KernelOf<Function, Result, Args...>;
  return describe(Kernels::portable, Kernels::avx2, typeOf<Result>(), {typeOf<Args>()...},
                  (std::is_same_v<Args, Carry> || ...));
}

} // namespace detail

template <typename Function>
LaneOp lanewise(Function) {
  return detail::describe(&Function::operator());
}

} // namespace flyc::emu
