// The scalar unit's integer instructions. Its float ones are rows of the vector tables.
#include "Emulator/Alu/Alu.h"
#include "Emulator/Alu/Bits.h"
#include "Emulator/Core/Operands.h"
#include "Support/Fail.h"

#include <functional>

namespace flyc::emu {
namespace {

// An instruction is a lambda. Its parameters are the sources in order, then any of these two.

using Scc = bool &;

/// What the result register held.
template <typename T>
struct Previous {
  T value;
};

template <typename T>
struct Fetch {
  static T from(const Wave &wave, const Op &op, unsigned source) {
    return T(sizeof(T) == 8 ? readScalar64(wave, op.src[source])
                            : readScalar(wave, op.src[source]));
  }
};

template <>
struct Fetch<Scc> {
  static Scc from(Wave &wave, const Op &, unsigned) { return wave.scc; }
};

template <typename T>
struct Fetch<Previous<T>> {
  static Previous<T> from(const Wave &wave, const Op &op, unsigned) {
    return {T(wave.sgprPair(op.dst[0].index))};
  }
};

template <typename T>
void store(Wave &wave, const Op &op, T value) {
  if constexpr (std::is_same_v<T, bool>)
    wave.scc = value;
  else if constexpr (sizeof(T) == 8)
    writeScalar64(wave, op.dst[0], value);
  else
    writeScalar(wave, op.dst[0], value);
}

enum class Flag { AsWritten, NonZero };

template <Flag flag, typename Function, typename Result, typename... Args, size_t... index>
Binder binderOf(Result (Function::*)(Args...) const, std::index_sequence<index...>) {
  return [](Op &op) {
    ((std::is_same_v<Args, int64_t> ? signExtendLiteral(op, index) : void()), ...);
    op.run = [](Wave &wave, const Op &op) {
      const Result result = Function()(Fetch<Args>::from(wave, op, index)...);
      store(wave, op, result);
      if constexpr (flag == Flag::NonZero)
        wave.scc = result != 0;
    };
  };
}

template <Flag flag, typename Function, typename Result, typename... Args>
Binder binderOf(Result (Function::*call)(Args...) const) {
  return binderOf<flag>(call, std::index_sequence_for<Args...>());
}

struct Table {
  InstructionSet &set;
  /// Stands for a final '*' in a mnemonic.
  std::string_view suffix;

  /// A `bool` result goes to SCC.
  template <typename Function>
  void add(std::string_view mnemonics, Function) const {
    bindEach(set, mnemonics, binderOf<Flag::AsWritten>(&Function::operator()), suffix);
  }

  /// SCC then tells whether the result is not zero.
  template <typename Function>
  void addTested(std::string_view mnemonics, Function) const {
    bindEach(set, mnemonics, binderOf<Flag::NonZero>(&Function::operator()), suffix);
  }
};

uint32_t withCarry(uint64_t exact, Scc scc) {
  scc = exact >> 32 != 0;
  return uint32_t(exact);
}

int32_t withOverflow(int64_t exact, Scc scc) {
  scc = exact != int32_t(exact);
  return int32_t(exact);
}

template <unsigned shift>
void addShiftedSum(const Table &table) {
  table.add(fmt::format("s_lshl{}_add_u32", shift), [](uint32_t a, uint32_t b, Scc scc) {
    return withCarry((uint64_t(a) << shift) + b, scc);
  });
}

void addArithmetic(const Table &table) {
  using U = uint32_t;
  using I = int32_t;
  table.add("s_add_u32 s_add_co_u32",
            [](U a, U b, Scc scc) { return withCarry(uint64_t(a) + b, scc); });
  table.add("s_sub_u32 s_sub_co_u32",
            [](U a, U b, Scc scc) { return withCarry(uint64_t(a) - b, scc); });
  table.add("s_addc_u32 s_add_co_ci_u32",
            [](U a, U b, Scc scc) { return withCarry(uint64_t(a) + b + scc, scc); });
  table.add("s_subb_u32 s_sub_co_ci_u32",
            [](U a, U b, Scc scc) { return withCarry(uint64_t(a) - b - scc, scc); });
  table.add("s_add_i32 s_add_co_i32",
            [](I a, I b, Scc scc) { return withOverflow(int64_t(a) + b, scc); });
  table.add("s_sub_i32 s_sub_co_i32",
            [](I a, I b, Scc scc) { return withOverflow(int64_t(a) - b, scc); });
  addShiftedSum<1>(table);
  addShiftedSum<2>(table);
  addShiftedSum<3>(table);
  addShiftedSum<4>(table);
  table.add("s_mul_i32", [](U a, U b) { return a * b; });
  table.add("s_mul_hi_u32", [](U a, U b) { return U(uint64_t(a) * b >> 32); });
  table.add("s_mul_hi_i32", [](I a, I b) { return I(int64_t(a) * b >> 32); });
  table.add("s_add_nc_u64", [](uint64_t a, uint64_t b) { return a + b; });
  table.add("s_sub_nc_u64", [](uint64_t a, uint64_t b) { return a - b; });
  table.add("s_mul_u64", [](uint64_t a, uint64_t b) { return a * b; });
  table.addTested("s_abs_i32", [](U a) { return I(a) < 0 ? 0 - a : a; });
  table.addTested("s_absdiff_i32", [](U a, U b) { return I(a - b) < 0 ? b - a : a - b; });
  table.add("s_cmp_eq_u64", [](uint64_t a, uint64_t b) { return a == b; });
  table.add("s_cmp_lg_u64", [](uint64_t a, uint64_t b) { return a != b; });

  table.add("s_movk_i32 s_sext_i32_i16", [](int16_t k) { return I(k); });
  table.add("s_sext_i32_i8", [](int8_t a) { return I(a); });
  table.add("s_cmovk_i32", [](int16_t k, Previous<I> d, Scc scc) { return scc ? k : d.value; });
  table.add("s_addk_i32 s_addk_co_i32", [](int16_t k, Previous<I> d, Scc scc) {
    return withOverflow(int64_t(d.value) + k, scc);
  });
  table.add("s_mulk_i32", [](int16_t k, Previous<U> d) { return d.value * U(k); });

  table.add("s_pack_ll_b32_b16", [](U a, U b) { return packHalves(a, b); });
  table.add("s_pack_lh_b32_b16", [](U a, U b) { return packHalves(a, b >> 16); });
  table.add("s_pack_hl_b32_b16", [](U a, U b) { return packHalves(a >> 16, b); });
  table.add("s_pack_hh_b32_b16", [](U a, U b) { return packHalves(a >> 16, b >> 16); });
  table.add("s_bitreplicate_b64_b32", [](U a) {
    uint64_t doubled = 0;
    forEachLane(a, [&](unsigned bit) { doubled |= uint64_t(3) << 2 * bit; });
    return doubled;
  });
}

/// Short is the type of the constant in `s_cmpk_*`.
template <typename T, typename Short, typename Compare>
void addComparison(const Table &table, std::string_view condition) {
  table.add(fmt::format("s_cmp_{}_*", condition), [](T a, T b) { return Compare()(a, b); });
  table.add(fmt::format("s_cmpk_{}_*", condition), [](T a, Short k) { return Compare()(a, k); });
}

template <typename T, typename Short>
void addOrderings(const Table &table) {
  addComparison<T, Short, std::equal_to<T>>(table, "eq");
  addComparison<T, Short, std::not_equal_to<T>>(table, "lg");
  addComparison<T, Short, std::less<T>>(table, "lt");
  addComparison<T, Short, std::less_equal<T>>(table, "le");
  addComparison<T, Short, std::greater<T>>(table, "gt");
  addComparison<T, Short, std::greater_equal<T>>(table, "ge");
  table.add("s_min_*", [](T a, T b, Scc scc) {
    scc = a < b;
    return scc ? a : b;
  });
  table.add("s_max_*", [](T a, T b, Scc scc) {
    scc = a >= b;
    return scc ? a : b;
  });
}

/// For each group of four bits that is not zero, `mark` shifted up by `stride` a group.
template <typename T>
T markQuads(T value, T mark, unsigned stride) {
  T result = 0;
  forEachLane(value, [&](unsigned bit) { result |= mark << bit / 4 * stride; });
  return result;
}

/// The suffix is the width.
template <typename T>
void addBitOperations(const Table &table) {
  using Signed = std::make_signed_t<T>;
  using U = uint32_t;
  constexpr unsigned bits = bitCount<T>;
  table.add("s_mov_b*", [](T a) { return a; });
  table.add("s_cmov_b*", [](T a, Previous<T> d, Scc scc) { return scc ? a : d.value; });
  table.add("s_cselect_b*", [](T a, T b, Scc scc) { return scc ? a : b; });
  table.addTested("s_not_b*", [](T a) { return ~a; });
  table.addTested("s_and_b*", [](T a, T b) { return a & b; });
  table.addTested("s_or_b*", [](T a, T b) { return a | b; });
  table.addTested("s_xor_b*", [](T a, T b) { return a ^ b; });
  table.addTested("s_nand_b*", [](T a, T b) { return ~(a & b); });
  table.addTested("s_nor_b*", [](T a, T b) { return ~(a | b); });
  table.addTested("s_xnor_b*", [](T a, T b) { return ~(a ^ b); });
  table.addTested("s_andn2_b* s_and_not1_b*", [](T a, T b) { return a & ~b; });
  table.addTested("s_orn2_b* s_or_not1_b*", [](T a, T b) { return a | ~b; });

  table.addTested("s_lshl_b*", [](T a, U n) { return a << n % bits; });
  table.addTested("s_lshr_b*", [](T a, U n) { return a >> n % bits; });
  table.addTested("s_ashr_i*", [](Signed a, U n) { return a >> n % bits; });
  table.addTested("s_bfe_u*", [](T a, U b) { return bitField(a, b % bits, b >> 16 & 127); });
  table.addTested("s_bfe_i*", [](Signed a, U b) { return bitField(a, b % bits, b >> 16 & 127); });
  table.add("s_bfm_b*",
            [](U width, U offset) { return lowBits<T>(width % bits) << offset % bits; });
  table.add("s_brev_b*", [](T a) { return reverseBits(a); });
  table.add("s_bitset0_b*", [](U n, Previous<T> d) { return d.value & ~(T(1) << n % bits); });
  table.add("s_bitset1_b*", [](U n, Previous<T> d) { return d.value | T(1) << n % bits; });
  table.add("s_bitcmp0_b*", [](T a, U n) { return (a >> n % bits & 1) == 0; });
  table.add("s_bitcmp1_b*", [](T a, U n) { return (a >> n % bits & 1) == 1; });

  table.addTested("s_bcnt0_i32_b*", [](T a) { return std::popcount(~a); });
  table.addTested("s_bcnt1_i32_b*", [](T a) { return std::popcount(a); });
  table.add("s_ff0_i32_b*", [](T a) { return trailingZeros(~a); });
  table.add("s_ff1_i32_b* s_ctz_i32_b*", [](T a) { return trailingZeros(a); });
  table.add("s_flbit_i32_b* s_clz_i32_u*", [](T a) { return leadingZeros(a); });
  table.add(bits == 32 ? "s_flbit_i32 s_cls_i32" : "s_flbit_i32_i64 s_cls_i32_i64",
            [](Signed a) { return leadingSignBits(a); });
  table.addTested("s_wqm_b*", [](T a) { return markQuads<T>(a, 0xf, 4); });
  table.addTested("s_quadmask_b*", [](T a) { return markQuads<T>(a, 1, 1); });
}

/// `s_*_saveexec` gives the old EXEC and `s_*_wrexec` the new one.
struct ExecUpdate {
  uint64_t (*combine)(uint64_t source, uint64_t exec);
  bool givesOld;
};

template <typename T>
void updateExec(Wave &wave, const Op &op) {
  const auto &update = op.parameters<ExecUpdate>();
  const uint64_t old = wave.sgprPair(Wave::execIndex);
  const auto exec = T(update.combine(Fetch<T>::from(wave, op, 0), old));
  wave.setSgprPair(Wave::execIndex, (old & ~lowBits<uint64_t>(bitCount<T>)) | exec);
  store(wave, op, update.givesOld ? T(old) : exec);
  wave.scc = exec != 0;
}

template <typename T>
void addExecUpdates(const Table &table) {
  const auto add = [&](std::string_view mnemonics, decltype(ExecUpdate::combine) combine) {
    const Binder binder = [combine](Op &op) {
      const bool givesOld = op.operation->mnemonic.find("saveexec") != std::string::npos;
      op.setParameters(ExecUpdate{combine, givesOld});
      op.run = updateExec<T>;
    };
    bindEach(table.set, mnemonics, binder, table.suffix);
  };
  using M = uint64_t;
  add("s_and_saveexec_b*", [](M a, M exec) { return a & exec; });
  add("s_or_saveexec_b*", [](M a, M exec) { return a | exec; });
  add("s_xor_saveexec_b*", [](M a, M exec) { return a ^ exec; });
  add("s_nand_saveexec_b*", [](M a, M exec) { return ~(a & exec); });
  add("s_nor_saveexec_b*", [](M a, M exec) { return ~(a | exec); });
  add("s_xnor_saveexec_b*", [](M a, M exec) { return ~(a ^ exec); });
  add("s_andn1_saveexec_b* s_and_not0_saveexec_b* s_andn1_wrexec_b* s_and_not0_wrexec_b*",
      [](M a, M exec) { return ~a & exec; });
  add("s_andn2_saveexec_b* s_and_not1_saveexec_b* s_andn2_wrexec_b* s_and_not1_wrexec_b*",
      [](M a, M exec) { return a & ~exec; });
  add("s_orn1_saveexec_b* s_or_not0_saveexec_b*", [](M a, M exec) { return ~a | exec; });
  add("s_orn2_saveexec_b* s_or_not1_saveexec_b*", [](M a, M exec) { return a | ~exec; });
}

} // namespace

void addScalarInstructions(InstructionSet &set) {
  addArithmetic({set});
  addOrderings<int32_t, int16_t>({set, "i32"});
  addOrderings<uint32_t, uint16_t>({set, "u32"});
  addBitOperations<uint32_t>({set, "32"});
  addBitOperations<uint64_t>({set, "64"});
  addExecUpdates<uint32_t>({set, "32"});
  addExecUpdates<uint64_t>({set, "64"});
}

} // namespace flyc::emu
