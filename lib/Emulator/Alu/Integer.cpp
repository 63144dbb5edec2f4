// Vector integer arithmetic, logic and moves.
#include "Emulator/Alu/Bits.h"
#include "Emulator/Alu/Lanewise.h"
#include "Emulator/Alu/PackedElements.h"

namespace flyc::emu {
namespace {

using U = uint32_t;
using I = int32_t;
using U64 = uint64_t;
using I64 = int64_t;

I low24(I value) { return bitField(value, 0, 24); }
U low24(U value) { return value & 0xffffff; }
U byteOf(U64 value, unsigned index) { return value >> 8 * index & 0xff; }
U distance(U a, U b) { return a > b ? a - b : b - a; }

/// A row that wraps round, or saturates to T under `clamp`. `Exact` gives a 64-bit result.
template <typename T, typename Exact, typename... Args>
LaneOp wrapOrSaturate(I64 (Exact::*)(Args...) const) {
  return lanewise([](Args... values) { return T(Exact()(values...)); })
      .orSaturating(lanewise([](Args... values) { return saturate<T>(Exact()(values...)); }));
}

template <typename T, typename Exact>
LaneOp clampable(Exact) {
  return wrapOrSaturate<T>(&Exact::operator());
}

/// What signed and unsigned numbers have alike. The suffix of `wide` is i32 or u32.
template <typename T>
void addArithmetic(const LaneTable &wide, const LaneTable &narrow) {
  const auto addBoth = [&](std::string_view mnemonics, const LaneOp &row) {
    wide.add(mnemonics, row);
    narrow.add(mnemonics, row);
  };
  const LaneOp sum = clampable<T>([](T a, T b) { return I64(a) + b; });
  const LaneOp difference = clampable<T>([](T a, T b) { return I64(a) - b; });
  const LaneOp mad = clampable<T>([](T a, T b, T c) { return I64(U64(a) * U64(b) + U64(c)); });
  addBoth("v_add_* v_add_nc_* v_pk_add_*", sum);
  addBoth("v_sub_* v_sub_nc_* v_pk_sub_*", difference);
  addBoth("v_subrev_* v_subrev_nc_*", clampable<T>([](T a, T b) { return I64(b) - a; }));
  addBoth("v_mad_* v_mad_legacy_* v_pk_mad_*", mad);
  wide.add(std::is_signed_v<T> ? "v_mad_i32_i16" : "v_mad_u32_u16",
           mad.withSource(0, narrow.narrow).withSource(1, narrow.narrow));

  using std::max, std::min;
  addBoth("v_min_* v_pk_min_*", lanewise([](T a, T b) { return min(a, b); }));
  addBoth("v_max_* v_pk_max_*", lanewise([](T a, T b) { return max(a, b); }));
  addBoth("v_min3_* v_pk_min3_*", lanewise([](T a, T b, T c) { return min(min(a, b), c); }));
  addBoth("v_max3_* v_pk_max3_*", lanewise([](T a, T b, T c) { return max(max(a, b), c); }));
  addBoth("v_med3_*", lanewise([](T a, T b, T c) { return max(min(a, b), min(max(a, b), c)); }));
  wide.add("v_minmax_*", lanewise([](T a, T b, T c) { return max(min(a, b), c); }));
  wide.add("v_maxmin_*", lanewise([](T a, T b, T c) { return min(max(a, b), c); }));

  wide.add("v_mul_hi_*", lanewise([](T a, T b) { return T(U64(a) * U64(b) >> 32); }));
  wide.add("v_bfe_*",
           lanewise([](T a, U offset, U width) { return bitField(a, offset % 32, width % 32); }));
}

/// The suffix is i32_i24 or u32_u24.
template <typename T>
void add24BitProducts(const LaneTable &table) {
  table.add("v_mul_*", clampable<T>([](T a, T b) { return I64(low24(a)) * low24(b); }));
  table.add("v_mad_*", clampable<T>([](T a, T b, T c) { return I64(low24(a)) * low24(b) + c; }));
  table.add("v_mul_hi_*", lanewise([](T a, T b) { return T(I64(low24(a)) * low24(b) >> 32); }));
}

/// The sum saturates to Sum, which has the instruction's own width, whatever `clamp` says.
template <typename T, typename Sum>
void addBoundedSums(const LaneTable &table) {
  table.add(sizeof(Sum) == 2 ? "v_pk_add_min_*" : "v_add_min_*",
            lanewise([](T a, T b, T c) { return std::min<T>(saturate<Sum>(I64(a) + b), c); }));
  table.add(sizeof(Sum) == 2 ? "v_pk_add_max_*" : "v_add_max_*",
            lanewise([](T a, T b, T c) { return std::max<T>(saturate<Sum>(I64(a) + b), c); }));
}

U sumWithCarry(U a, U b, bool in, Carry out) {
  const U sum = a + b + U(in);
  out = in ? sum <= a : sum < a;
  return sum;
}

U differenceWithBorrow(U a, U b, bool in, Carry out) {
  out = in ? a <= b : a < b;
  return a - b - U(in);
}

/// `bound` is the result that `clamp` gives when there is a carry.
template <U (*function)(U, U, bool, Carry), U bound, bool reversed = false>
void addCarryChain(const LaneTable &table, std::string_view first, std::string_view later) {
  static constexpr auto step = [](U a, U b, bool in, Carry out) {
    return reversed ? function(b, a, in, out) : function(a, b, in, out);
  };
  static constexpr auto saturated = [](U a, U b, bool in, Carry out) {
    const U result = step(a, b, in, out);
    return out ? bound : result;
  };
  table.add(first, lanewise([](U a, U b, Carry out) {
                     return step(a, b, false, out);
                   }).orSaturating(lanewise([](U a, U b, Carry out) {
    return saturated(a, b, false, out);
  })));
  table.add(later, lanewise(step).orSaturating(lanewise(saturated)));
}

/// T is the 32-bit type of the factors, and Wide the 64-bit type of the sum.
template <typename T, typename Wide>
void addWideProducts(const LaneTable &table) {
  static constexpr auto saturated = [](T a, T b, Wide c) {
    Wide sum = 0;
    const Wide bound = c > 0 ? std::numeric_limits<Wide>::max() : std::numeric_limits<Wide>::min();
    return __builtin_add_overflow(Wide(a) * b, c, &sum) ? bound : sum;
  };
  // The carry is bit 64 of the exact sum, which for signed numbers is its sign.
  static constexpr auto carries = [](T a, T b, Wide c) {
    const Wide product = Wide(a) * b;
    return std::is_signed_v<T> ? I64(saturated(a, b, c)) < 0 : U64(product) + U64(c) < U64(c);
  };
  table.add("v_mad_nc_*", lanewise([](T a, T b, Wide c) {
                            return U64(Wide(a) * b) + U64(c);
                          }).orSaturating(lanewise(saturated)));
  const LaneOp wrapping = lanewise([](T a, T b, Wide c, Carry carry) {
    carry = carries(a, b, c);
    return U64(Wide(a) * b) + U64(c);
  });
  table.add("v_mad_* v_mad_co_*", wrapping.orSaturating(lanewise([](T a, T b, Wide c, Carry carry) {
    carry = carries(a, b, c);
    return saturated(a, b, c);
  })));
}

void add64BitOperations(const LaneTable &table) {
  table.add("v_mov_b64", lanewise([](U64 a) { return a; }));
  table.add("v_lshlrev_b64", lanewise([](U n, U64 a) { return a << n % 64; }));
  table.add("v_lshrrev_b64", lanewise([](U n, U64 a) { return a >> n % 64; }));
  table.add("v_ashrrev_i64", lanewise([](U n, I64 a) { return a >> n % 64; }));
  table.add("v_lshl_add_u64", lanewise([](U64 a, U n, U64 b) { return (a << n % 8) + b; }));
  table.add("v_add_nc_u64",
            lanewise([](U64 a, U64 b) {
              return a + b;
            }).orSaturating(lanewise([](U64 a, U64 b) { return a + std::min(b, ~a); })));
  table.add("v_sub_nc_u64",
            lanewise([](U64 a, U64 b) {
              return a - b;
            }).orSaturating(lanewise([](U64 a, U64 b) { return a - std::min(a, b); })));
  table.add("v_mul_u64", lanewise([](U64 a, U64 b) { return a * b; }));
  table.add("v_min_u64", lanewise([](U64 a, U64 b) { return std::min(a, b); }));
  table.add("v_max_u64", lanewise([](U64 a, U64 b) { return std::max(a, b); }));
  table.add("v_min_i64", lanewise([](I64 a, I64 b) { return std::min(a, b); }));
  table.add("v_max_i64", lanewise([](I64 a, I64 b) { return std::max(a, b); }));
}

/// Bit 4a + 2b + c of `table` is the result for the bits a, b and c.
U lookUpBits(U a, U b, U c, U table) {
  const auto choose = [](U selector, U one, U zero) {
    return (selector & one) | (~selector & zero);
  };
  const auto byC = [&](unsigned at) {
    return choose(c, 0 - (table >> (at + 1) & 1), 0 - (table >> at & 1));
  };
  return choose(a, choose(b, byC(6), byC(4)), choose(b, byC(2), byC(0)));
}

Binder withTruthTable(const LaneOp &row) {
  return
      [row](Op &op) { bindLanewise(op, row.withControl(U(op.instruction->modifier("bitop3")))); };
}

void addLogic(InstructionSet &set) {
  const LaneTable wide{set, "32"};
  const LaneTable narrow{set, "16", Type::U16};
  const LaneOp move = lanewise([](U a) { return a; });
  for (const LaneTable &table : {wide, narrow}) {
    table.add("v_mov_b*", move);
    table.add("v_cndmask_b*", lanewise([](U a, U b, bool second) { return second ? b : a; }));
    table.add("v_not_b*", lanewise([](U a) { return ~a; }));
    table.add("v_and_b*", lanewise([](U a, U b) { return a & b; }));
    table.add("v_or_b*", lanewise([](U a, U b) { return a | b; }));
    table.add("v_xor_b*", lanewise([](U a, U b) { return a ^ b; }));
    table.add("v_mul_lo_u* v_pk_mul_lo_u*", lanewise([](U a, U b) { return a * b; }));
  }
  wide.add("v_accvgpr_read_b32 v_accvgpr_write_b32 v_accvgpr_mov_b32", move);
  wide.add("v_xnor_b32", lanewise([](U a, U b) { return ~(a ^ b); }));
  wide.add("v_or3_b32", lanewise([](U a, U b, U c) { return a | b | c; }));
  wide.add("v_xor3_b32", lanewise([](U a, U b, U c) { return a ^ b ^ c; }));
  wide.add("v_and_or_b32", lanewise([](U a, U b, U c) { return (a & b) | c; }));
  wide.add("v_bfi_b32", lanewise([](U mask, U a, U b) { return (mask & a) | (~mask & b); }));

  const LaneOp bitop3 =
      lanewise([](U a, U b, U c, Control table) { return lookUpBits(a, b, c, table.value); });
  const LaneOp bitop2 =
      lanewise([](U a, U b, Control table) { return lookUpBits(a, b, 0, table.value); });
  set.bind("v_bitop3_b32", withTruthTable(bitop3));
  set.bind("v_bitop3_b16", withTruthTable(bitop3.narrowed(Type::U16)));
  set.bind("v_dual_bitop2_b32", withTruthTable(bitop2));
}

template <unsigned bits>
void addShifts(const LaneTable &logical, const LaneTable &arithmetic) {
  logical.add("v_lshlrev_* v_pk_lshlrev_*", lanewise([](U n, U a) { return a << n % bits; }));
  logical.add("v_lshrrev_* v_pk_lshrrev_*", lanewise([](U n, U a) { return a >> n % bits; }));
  arithmetic.add("v_ashrrev_* v_pk_ashrrev_*", lanewise([](U n, I a) { return a >> n % bits; }));
}

/// Selectors 0 to 7 pick a byte, 8 to 11 spread the sign of a halfword, 12 is zero, the rest ones.
U permuteBytes(U high, U low, U selectors) {
  const U64 bytes = U64(high) << 32 | low;
  U result = 0;
  for (unsigned i = 0; i < 4; ++i) {
    const U selector = byteOf(selectors, i);
    const U sign = (bytes >> (selector % 4 * 16 + 15) & 1) * 0xff;
    const U constant = selector == 12 ? 0 : 0xff;
    result |= (selector < 8    ? byteOf(bytes, selector % 8)
               : selector < 12 ? sign
                               : constant)
              << 8 * i;
  }
  return result;
}

/// With `masked`, the zero bytes of `b` do not count.
template <bool masked>
U byteDistances(U a, U b) {
  U sum = 0;
  for (unsigned i = 0; i < 4; ++i)
    sum += masked && byteOf(b, i) == 0 ? 0 : distance(byteOf(a, i), byteOf(b, i));
  return sum;
}

/// The distances at four byte offsets, each added to a halfword of `sums`.
template <bool masked>
U64 slidingByteDistances(U64 a, U b, U64 sums) {
  U64 result = 0;
  for (unsigned i = 0; i < 4; ++i)
    result |= ((byteDistances<masked>(U(a >> 8 * i), b) + (sums >> 16 * i)) & 0xffff) << 16 * i;
  return result;
}

/// The same, each added to a dword of the third source.
void slidingMaskedDistances(Wave &wave, const Op &op) {
  forEachLane(wave.exec(), [&](unsigned lane) {
    PackedElements sources;
    sources.load(wave, op.src[0], lane, 2);
    sources.load(wave, op.src[1], lane, 1);
    sources.load(wave, op.src[2], lane, 4);
    PackedElements sums;
    for (unsigned i = 0; i < 4; ++i) {
      const U distances = byteDistances<true>(sources.bitsAt(8 * i, 32), sources.element(2, 32));
      sums.append(distances + sources.element(3 + i, 32), 32);
    }
    sums.store(wave, op.dst[0], lane);
  });
}

void addBitOperations(const LaneTable &table) {
  table.add("v_add3_u32", lanewise([](U a, U b, U c) { return a + b + c; }));
  table.add("v_xad_u32", lanewise([](U a, U b, U c) { return (a ^ b) + c; }));
  table.add("v_lshl_add_u32", lanewise([](U a, U n, U b) { return (a << n % 32) + b; }));
  table.add("v_add_lshl_u32", lanewise([](U a, U b, U n) { return (a + b) << n % 32; }));
  table.add("v_lshl_or_b32", lanewise([](U a, U n, U b) { return a << n % 32 | b; }));
  table.add("v_bfm_b32", lanewise([](U width, U at) { return lowBits(width % 32) << at % 32; }));
  table.add("v_bfrev_b32", lanewise([](U a) { return reverseBits(a); }));
  table.add("v_perm_b32", lanewise([](U a, U b, U c) { return permuteBytes(a, b, c); }));
  table.add("v_prng_b32", lanewise([](U a) { return nextRandom(a); }));
  // The shift amount may be either half of its register.
  table.add("v_alignbit_b32", lanewise([](U a, U b, U n) {
                                return U((U64(a) << 32 | b) >> n % 32);
                              }).withSource(2, Type::U16));
  table.add("v_alignbyte_b32", lanewise([](U a, U b, U n) {
                                 return U((U64(a) << 32 | b) >> n % 4 * 8);
                               }).withSource(2, Type::U16));

  table.add("v_ffbh_u32 v_clz_i32_u32", lanewise([](U a) { return leadingZeros(a); }));
  table.add("v_ffbl_b32 v_ctz_i32_b32", lanewise([](U a) { return trailingZeros(a); }));
  table.add("v_ffbh_i32 v_cls_i32", lanewise([](I a) { return leadingSignBits(a); }));
  table.add("v_bcnt_u32_b32", lanewise([](U a, U b) { return std::popcount(a) + b; }));
  table.add("v_mbcnt_lo_u32_b32", lanewise([](U mask, U b, LaneId lane) {
              return std::popcount(mask & lowBits(lane.value)) + b;
            }));
  table.add("v_mbcnt_hi_u32_b32", lanewise([](U mask, U b, LaneId lane) {
              return std::popcount(mask & lowBits(std::max(lane.value, 32U) - 32)) + b;
            }));
}

void addMediaOperations(const LaneTable &table) {
  table.add("v_sad_u32", clampable<U>([](U a, U b, U c) { return I64(distance(a, b)) + c; }));
  table.add("v_sad_u16", clampable<U>([](U a, U b, U c) {
              return I64(distance(a & 0xffff, b & 0xffff) + distance(a >> 16, b >> 16)) + c;
            }));
  table.add("v_sad_u8",
            clampable<U>([](U a, U b, U c) { return I64(byteDistances<false>(a, b)) + c; }));
  table.add("v_msad_u8",
            clampable<U>([](U a, U b, U c) { return I64(byteDistances<true>(a, b)) + c; }));
  table.add("v_sad_hi_u8",
            clampable<U>([](U a, U b, U c) { return I64(byteDistances<false>(a, b) << 16) + c; }));
  table.add("v_qsad_pk_u16_u8",
            lanewise([](U64 a, U b, U64 c) { return slidingByteDistances<false>(a, b, c); }));
  table.add("v_mqsad_pk_u16_u8",
            lanewise([](U64 a, U b, U64 c) { return slidingByteDistances<true>(a, b, c); }));
  table.set.add("v_mqsad_u32_u8", slidingMaskedDistances);
  table.add("v_lerp_u8", lanewise([](U a, U b, U roundUp) {
              U result = 0;
              for (unsigned i = 0; i < 4; ++i)
                result |= (byteOf(a, i) + byteOf(b, i) + byteOf(roundUp, i) % 2) / 2 << 8 * i;
              return result;
            }));
}

} // namespace

void addIntegerInstructions(InstructionSet &set) {
  const LaneTable plain{set};
  const LaneTable i32{set, "i32"};
  const LaneTable u32{set, "u32"};
  const LaneTable i16{set, "i16", Type::I16};
  const LaneTable u16{set, "u16", Type::U16};
  addArithmetic<I>(i32, i16);
  addArithmetic<U>(u32, u16);
  addBoundedSums<I, I>(i32);
  addBoundedSums<U, U>(u32);
  addBoundedSums<I, int16_t>(i16);
  addBoundedSums<U, uint16_t>(u16);
  add24BitProducts<I>({set, "i32_i24"});
  add24BitProducts<U>({set, "u32_u24"});
  addWideProducts<I, I64>({set, "i64_i32"});
  addWideProducts<U, U64>({set, "u64_u32"});
  addCarryChain<sumWithCarry, ~0U>(plain, "v_add_co_u32", "v_addc_co_u32 v_add_co_ci_u32");
  addCarryChain<differenceWithBorrow, 0>(plain, "v_sub_co_u32", "v_subb_co_u32 v_sub_co_ci_u32");
  addCarryChain<differenceWithBorrow, 0, true>(plain, "v_subrev_co_u32",
                                               "v_subbrev_co_u32 v_subrev_co_ci_u32");
  add64BitOperations(plain);
  addLogic(set);
  addShifts<32>({set, "b32"}, i32);
  addShifts<16>({set, "b16", Type::U16}, i16);
  addBitOperations(plain);
  addMediaOperations(plain);
}

} // namespace flyc::emu
