// Dot products of the elements packed in two registers. The float ones round once, where the
// hardware's adder truncates in ways that differ by target.
#include "Emulator/Alu/Bits.h"
#include "Emulator/Alu/Lanewise.h"
#include "Emulator/Alu/Minifloat.h"

namespace flyc::emu {
namespace {

using U = uint32_t;
using I = int32_t;

/// Bits 0 and 1 of `signs` say whether the elements of `a` and of `b` are signed.
template <unsigned width>
int64_t integerDot(U a, U b, Control signs) {
  const auto element = [](U packed, unsigned at, U isSigned) {
    return isSigned != 0 ? int64_t(bitField(I(packed), at, width)) : bitField(packed, at, width);
  };
  int64_t sum = 0;
  for (unsigned at = 0; at < 32; at += width)
    sum += element(a, at, signs.value & 1) * element(b, at, signs.value & 2);
  return sum;
}

template <typename T, unsigned width>
LaneOp integerRow() {
  const LaneOp saturating = lanewise(
      [](U a, U b, T c, Control signs) { return saturate<T>(integerDot<width>(a, b, signs) + c); });
  return lanewise(
             [](U a, U b, T c, Control signs) { return T(integerDot<width>(a, b, signs) + c); })
      .orSaturating(saturating)
      .withControl(std::is_signed_v<T> ? 3 : 0);
}

/// In the `iu` forms, `neg_lo` says which sources are signed.
Binder withChosenSigns(const LaneOp &row) {
  return
      [row](Op &op) { bindLanewise(op, row.withControl(U(op.instruction->modifier("neg_lo")))); };
}

template <float (*widen)(uint32_t)>
LaneOp pairRow() {
  return lanewise([](U a, U b, float c) {
    return float(double(widen(a)) * widen(b) + double(widen(a >> 16)) * widen(b >> 16) + c);
  });
}

/// Bits 0 and 1 of the control say whether `a` and `b` are e5m2 rather than e4m3.
LaneOp fp8Row() {
  return lanewise([](U a, U b, float c, Control isE5m2) {
    const FloatFormat &first = (isE5m2.value & 1) != 0 ? formats::e5m2 : formats::e4m3;
    const FloatFormat &second = (isE5m2.value & 2) != 0 ? formats::e5m2 : formats::e4m3;
    double sum = c;
    for (unsigned at = 0; at < 32; at += 8)
      sum += decode(first, a >> at) * decode(second, b >> at);
    return float(sum);
  });
}

} // namespace

void addDotInstructions(InstructionSet &set) {
  const LaneTable table{set};
  table.add("v_dot2_i32_i16 v_dot2c_i32_i16", integerRow<I, 16>());
  table.add("v_dot4_i32_i8 v_dot4c_i32_i8", integerRow<I, 8>());
  table.add("v_dot8_i32_i4 v_dot8c_i32_i4", integerRow<I, 4>());
  table.add("v_dot2_u32_u16", integerRow<U, 16>());
  table.add("v_dot4_u32_u8", integerRow<U, 8>());
  table.add("v_dot8_u32_u4", integerRow<U, 4>());
  set.bind("v_dot4_i32_iu8", withChosenSigns(integerRow<I, 8>()));
  set.bind("v_dot8_i32_iu4", withChosenSigns(integerRow<I, 4>()));

  table.add("v_dot2_f32_f16 v_dot2c_f32_f16 v_dual_dot2acc_f32_f16", pairRow<decodeF16>());
  table.add("v_dot2_f32_bf16 v_dot2c_f32_bf16 v_dual_dot2acc_f32_bf16", pairRow<decodeBf16>());
  table.add("v_dot2_f16_f16", pairRow<decodeF16>().narrowed(Type::F16));
  table.add("v_dot2_bf16_bf16", pairRow<decodeBf16>().narrowed(Type::BF16));
  table.add("v_dot4_f32_fp8_fp8", fp8Row().withControl(0));
  table.add("v_dot4_f32_bf8_fp8", fp8Row().withControl(1));
  table.add("v_dot4_f32_fp8_bf8", fp8Row().withControl(2));
  table.add("v_dot4_f32_bf8_bf8", fp8Row().withControl(3));
}

} // namespace flyc::emu
