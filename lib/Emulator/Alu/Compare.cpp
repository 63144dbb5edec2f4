// Comparisons that give a bit a lane, and gfx12's scalar float ones.
#include "Emulator/Alu/Bits.h"
#include "Emulator/Alu/Lanewise.h"

#include <fmt/core.h>

namespace flyc::emu {
namespace {

// A condition's place in its list is the set of outcomes that satisfy it.
enum Outcome : uint32_t { Less = 1, Equal = 2, Greater = 4, Unordered = 8 };
constexpr std::string_view integerConditions = "f lt eq le gt ne ge t";
constexpr std::string_view floatConditions = "f lt eq le gt lg ge o u nge nlg ngt nle neq nlt tru";

template <typename T>
void addComparisons(const LaneTable &table) {
  const LaneOp row = lanewise([](T a, T b, Control accepted) {
    const uint32_t outcome = a < b ? Less : a == b ? Equal : a > b ? Greater : Unordered;
    return (accepted.value & outcome) != 0;
  });
  constexpr bool isFloat = std::is_floating_point_v<T>;
  uint32_t accepted = 0;
  for (const auto condition : split(isFloat ? floatConditions : integerConditions, ' ')) {
    const LaneOp conditional = row.withControl(accepted++);
    table.add(fmt::format("v_cmp_{0}_* v_cmpx_{0}_*", condition), conditional);
    if (std::is_same_v<T, float>)
      table.add(fmt::format("s_cmp_{}_*", condition), conditional);
  }
}

/// Bits 0 and 1 of the mask accept signalling and quiet NaN; 2 to 9 go from -infinity to +infinity.
/// It works on raw bits, since denormals count whatever the mode.
template <typename T, unsigned width, unsigned mantissa>
void addClassTest(const LaneTable &table) {
  table.add("v_cmp_class_* v_cmpx_class_*", lanewise([](T bits, uint32_t accepted) {
              const T magnitude = bits & lowBits<T>(width - 1);
              const T infinity = lowBits<T>(width - 1) & ~lowBits<T>(mantissa);
              const unsigned size = unsigned(magnitude != 0) +
                                    unsigned(magnitude >> mantissa != 0) +
                                    unsigned(magnitude == infinity);
              const unsigned number = bits == magnitude ? 6 + size : 5 - size;
              const unsigned nan = magnitude >> (mantissa - 1) & 1;
              return (accepted >> (magnitude > infinity ? nan : number) & 1) != 0;
            }));
}

} // namespace

void addCompareInstructions(InstructionSet &set) {
  addComparisons<int32_t>({set, "i16", Type::I16});
  addComparisons<uint32_t>({set, "u16", Type::U16});
  addComparisons<float>({set, "f16", Type::F16});
  addComparisons<int32_t>({set, "i32"});
  addComparisons<uint32_t>({set, "u32"});
  addComparisons<float>({set, "f32"});
  addComparisons<int64_t>({set, "i64"});
  addComparisons<uint64_t>({set, "u64"});
  addComparisons<double>({set, "f64"});
  addClassTest<uint32_t, 16, 10>({set, "f16", Type::U16});
  addClassTest<uint32_t, 32, 23>({set, "f32"});
  addClassTest<uint64_t, 64, 52>({set, "f64"});
}

} // namespace flyc::emu
