// Interval analysis of the integer instructions that addresses are made with.
#include "ISA/Check/Bounds.h"

#include <bit>
#include <unordered_map>

namespace flyc::isa {
namespace {

Interval add(Interval a, Interval b) {
  return Interval::of(uint64_t(a.low) + b.low, uint64_t(a.high) + b.high);
}

Interval multiply(Interval a, Interval b) {
  return Interval::of(uint64_t(a.low) * b.low, uint64_t(a.high) * b.high);
}

Interval multiply24(Interval a, Interval b) {
  return (a.high | b.high) >> 24 ? Interval{} : multiply(a, b);
}

Interval shiftLeft(Interval a, Interval by) {
  uint32_t factor = 1U << by.low % 32;
  return by.isConstant() ? multiply(a, {factor, factor}) : Interval{};
}

Interval shiftRight(Interval a, Interval by) {
  return by.isConstant() ? Interval{a.low >> by.low % 32, a.high >> by.low % 32} : Interval{};
}

Interval bitAnd(Interval a, Interval b) { return {0, std::min(a.high, b.high)}; }

Interval bitXor(Interval a, Interval b) {
  uint64_t allOnes = (uint64_t(1) << std::bit_width(a.high | b.high)) - 1;
  return Interval::of(0, std::min(allOnes, uint64_t(a.high) + b.high));
}

Interval bitOr(Interval a, Interval b) { return {std::max(a.low, b.low), bitXor(a, b).high}; }

using Sources = std::array<Interval, 3>;
using Rule = Interval (*)(const Sources &);

Rule ruleFor(std::string_view mnemonic) {
  static const auto rules = [] {
    std::unordered_map<std::string_view, Rule> table;
    auto define = [&](std::initializer_list<std::string_view> names, Rule rule) {
      for (std::string_view name : names)
        table[name] = rule;
    };
    using S = const Sources &;
    define({"s_mov_b32", "v_mov_b32", "v_readfirstlane_b32"}, [](S s) { return s[0]; });
    define({"s_movk_i32"}, [](S s) { return s[0].high < 0x8000 ? s[0] : Interval{}; });
    define({"s_add_u32", "s_add_i32", "s_add_co_u32", "s_add_co_i32", "v_add_u32", "v_add_nc_u32"},
           [](S s) { return add(s[0], s[1]); });
    define({"s_mul_i32", "v_mul_lo_u32"}, [](S s) { return multiply(s[0], s[1]); });
    define({"v_mul_u32_u24"}, [](S s) { return multiply24(s[0], s[1]); });
    define({"s_lshl_b32"}, [](S s) { return shiftLeft(s[0], s[1]); });
    define({"v_lshlrev_b32"}, [](S s) { return shiftLeft(s[1], s[0]); });
    define({"s_lshr_b32"}, [](S s) { return shiftRight(s[0], s[1]); });
    define({"v_lshrrev_b32"}, [](S s) { return shiftRight(s[1], s[0]); });
    define({"s_and_b32", "v_and_b32"}, [](S s) { return bitAnd(s[0], s[1]); });
    define({"s_or_b32", "v_or_b32"}, [](S s) { return bitOr(s[0], s[1]); });
    define({"s_xor_b32", "v_xor_b32"}, [](S s) { return bitXor(s[0], s[1]); });
    define({"v_add3_u32"}, [](S s) { return add(add(s[0], s[1]), s[2]); });
    define({"v_mad_u32_u24"}, [](S s) { return add(multiply24(s[0], s[1]), s[2]); });
    define({"v_lshl_add_u32"}, [](S s) { return add(shiftLeft(s[0], s[1]), s[2]); });
    define({"v_add_lshl_u32"}, [](S s) { return shiftLeft(add(s[0], s[1]), s[2]); });
    define({"v_lshl_or_b32"}, [](S s) { return bitOr(shiftLeft(s[0], s[1]), s[2]); });
    define({"v_and_or_b32"}, [](S s) { return bitOr(bitAnd(s[0], s[1]), s[2]); });
    return table;
  }();
  auto found = rules.find(mnemonic);
  return found == rules.end() ? nullptr : found->second;
}

class Values {
public:
  explicit Values(const Function &function) : function(&function) {
    const Kernel *kernel = function.kernel;
    execUnchanged = kernel != nullptr;
    if (kernel && kernel->descriptor.workitemIdDimensions == 1) {
      uint32_t threads = kernel->metadata.maxWorkgroupSize;
      slots[Registers::firstVector] = {0, (threads ? threads : 1024) - 1};
    }
  }

  Interval operator[](unsigned slot) const {
    return slot < slots.size() ? slots[slot] : Interval{};
  }

  Interval operator[](const Operand &operand) const {
    if (operand.isConstant())
      return {uint32_t(operand.bits), uint32_t(operand.bits)};
    Registers registers = function->registersOf(operand);
    return registers.count == 1 ? (*this)[registers.first] : Interval{};
  }

  bool allLanesActive() const { return execUnchanged; }

  /// Values that differ between paths are forgotten, so that loops settle at once.
  bool merge(const Values &other) {
    bool changed = execUnchanged && !other.execUnchanged;
    execUnchanged &= other.execUnchanged;
    for (size_t i = 0; i < slots.size(); ++i)
      if (slots[i] != other.slots[i] && slots[i] != Interval{}) {
        slots[i] = {};
        changed = true;
      }
    return changed;
  }

  void step(const Step &step) {
    if (step.is(InstructionClass::Branch) && step.isCall())
      slots.fill({});
    Interval result = evaluate(step);
    Registers target = step.defCount ? function->registersOf(step.operands[0]) : Registers{};
    if (target.isVector() && !execUnchanged) { // Inactive lanes keep what they had.
      Interval old = (*this)[target.first];
      result = {std::min(result.low, old.low), std::max(result.high, old.high)};
    }
    for (Registers written : step.writes)
      for (unsigned slot = written.first; slot < written.end() && slot < slots.size(); ++slot)
        slots[slot] = target.count == 1 && slot == target.first ? result : Interval{};
    execUnchanged &= !step.writes.overlaps(Registers::of(Special::ExecLo, 2));
  }

private:
  Interval evaluate(const Step &step) const {
    bool isPlainAlu = (step.is(InstructionClass::Salu) || step.is(InstructionClass::Valu)) &&
                      step.modifiers.empty() && step.encoding != Encoding::Sdwa;
    Rule rule = isPlainAlu ? ruleFor(step.mnemonic) : nullptr;
    if (!rule)
      return {};
    Sources sources;
    for (size_t i = 0; i < step.uses().size() && i < sources.size(); ++i) {
      const Operand &use = step.uses()[i];
      sources[i] = use.neg || use.abs ? Interval{} : (*this)[use];
    }
    return rule(sources);
  }

  const Function *function;
  std::array<Interval, Registers::firstVector + 256> slots;
  bool execUnchanged;
};

std::optional<LdsAccess> loadToLdsAccess(const Step &step, const Values &values) {
  Interval base = values[unsigned(Special::M0)];
  int64_t offset = step.modifier("offset");
  if (!base.isKnown() || offset < 0)
    return std::nullopt;
  bool isWide = mentions(step, "dwordx");
  uint64_t bytes = 64 * (isWide ? 16 : 4);
  bool isExact = base.isConstant() && values.allLanesActive() && !mentions(step, "dwordx3");
  return LdsAccess{uint64_t(base.low + offset), base.high + offset + bytes, isExact};
}

std::optional<LdsAccess> readOrWriteAccess(const Function &function, const Step &step,
                                           const Values &values) {
  bool isRead = isLdsRead(step);
  if ((!isRead && !startsWithAny(step.mnemonic, {"ds_write", "ds_store"})) ||
      mentions(step, "addtid"))
    return std::nullopt;
  Interval address = values[step.uses()[0]];
  if (!address.isKnown())
    return std::nullopt;
  bool isPair = mentions(step, "read2") || mentions(step, "write2") || mentions(step, "2addr");
  uint64_t width = 4 * function.registersOf(isRead ? step.operands[0] : step.operands[1]).count;
  if (mentions(step, "8") && width == 4)
    width = 1;
  else if (mentions(step, "16") && width == 4)
    width = 2;
  uint64_t first = step.modifier("offset");
  uint64_t last = first;
  if (isPair) {
    width /= isRead ? 2 : 1;
    uint64_t unit = width * (mentions(step, "st64") || mentions(step, "stride64") ? 64 : 1);
    first = unit * std::min(step.modifier("offset0"), step.modifier("offset1"));
    last = unit * std::max(step.modifier("offset0"), step.modifier("offset1"));
  }
  // The sum wraps, and code relies on that to reach below a base.
  if (address.high + last > UINT32_MAX)
    return std::nullopt;
  return LdsAccess{address.low + first, address.high + last + width};
}

} // namespace

Bounds findBounds(const Function &function) {
  auto isIndexed = [](const Step &step) {
    return step.mnemonic == "s_set_gpr_idx_on" || mentions(step, "_movrel");
  };
  Bounds bounds{.results = std::vector<Interval>(function.steps.size())};
  if (std::ranges::any_of(function.steps, isIndexed))
    return bounds;
  auto entries = solveForward(function, Values(function), [&](unsigned block, Values &values) {
    for (const Step &step : function.stepsOf(block))
      values.step(step);
  });
  for (unsigned block = 0; block < entries.size(); ++block) {
    if (!entries[block])
      continue;
    Values &values = *entries[block];
    for (const Step &step : function.stepsOf(block)) {
      std::optional<LdsAccess> access;
      if (step.is(InstructionClass::Lds))
        access = readOrWriteAccess(function, step, values);
      else if (step.is(InstructionClass::Vmem) && isGfx9(function.arch) && isLoadToLds(step))
        access = loadToLdsAccess(step, values);
      if (access)
        bounds.lds[function.indexOf(step)] = *access;
      values.step(step);
      if (step.defCount)
        bounds.results[function.indexOf(step)] = values[step.operands[0]];
    }
  }
  return bounds;
}

} // namespace flyc::isa
