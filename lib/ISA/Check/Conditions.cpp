// Symbolic execution of the scalar instructions that branches depend on.
#include "ISA/Check/Conditions.h"

namespace flyc::isa {

RegisterSet scalarsWrittenBy(const Step &step) {
  RegisterSet written;
  for (Registers registers : step.writes)
    for (unsigned slot = registers.first; slot < registers.end() && slot < written.size(); ++slot)
      written.set(slot);
  return step.is(InstructionClass::Branch) && step.isCall() ? written.set() : written;
}

Conditions::Conditions(const Function &function, const Bounds &bounds, Unknowns &unknowns)
    : function(&function), bounds(&bounds), unknowns(&unknowns) {
  forget(RegisterSet().set());
}

Conditions::Value Conditions::derived(const Unknowns::Inputs &inputs, Interval range) {
  if (range.isConstant())
    return {0, int32_t(range.low)};
  unknowns->all.push_back({inputs, range});
  return {unsigned(unknowns->all.size() - 1)};
}

Conditions::Value Conditions::input(Interval range) {
  Unknowns::Inputs inputs;
  return derived(inputs.set(unknowns->inputCount++ % inputs.size()), range);
}

void Conditions::forget(const RegisterSet &registers) {
  for (size_t slot = 0; slot < values.size(); ++slot)
    if (registers[slot])
      values[slot] = input();
  if (registers[Registers::scc])
    scc.reset();
}

Conditions::Value Conditions::valueOf(const Operand &operand) const {
  if (operand.isConstant())
    return {0, int32_t(operand.bits)};
  return values[function->registersOf(operand).first];
}

namespace {

bool hasPlainScalarOperands(const Function &function, const Step &step) {
  return step.is(InstructionClass::Salu) && std::ranges::all_of(step.operands, [&](auto &operand) {
           return operand.isConstant() || function.registersOf(operand).count == 1;
         });
}

} // namespace

std::optional<Conditions::Value> Conditions::linearResult(const Step &step) const {
  if (!hasPlainScalarOperands(*function, step) || step.operands.size() < 2)
    return std::nullopt;
  std::string_view name = step.mnemonic;
  Value first = valueOf(step.operands[step.operands.size() - 2]);
  Value second = valueOf(step.operands.back());
  if (name == "s_mov_b32")
    return second;
  if (name == "s_movk_i32")
    return Value{0, int16_t(second.offset)};
  if (name.starts_with("s_addk_"))
    return Value{first.unknown, first.offset + int16_t(second.offset)};
  if (startsWithAny(name, {"s_add_u", "s_add_i", "s_add_co_u", "s_add_co_i"}) &&
      (!first.unknown || !second.unknown))
    return Value{first.unknown + second.unknown, first.offset + second.offset};
  if (startsWithAny(name, {"s_sub_u", "s_sub_i", "s_sub_co_u", "s_sub_co_i"}) && !second.unknown)
    return Value{first.unknown, first.offset - second.offset};
  return std::nullopt;
}

std::optional<Conditions::Comparison> Conditions::comparisonOf(const Step &step) const {
  constexpr std::pair<std::string_view, Relation> relations[] = {
      {"_eq_", Relation::Equal},   {"_lg_", Relation::Unequal}, {"_lt_", Relation::Less},
      {"_ge_", Relation::NotLess}, {"_gt_", Relation::Greater}, {"_le_", Relation::NotGreater}};
  bool isSigned = step.mnemonic.ends_with("_i32");
  if (!step.mnemonic.starts_with("s_cmp") || !(isSigned || step.mnemonic.ends_with("_u32")) ||
      !hasPlainScalarOperands(*function, step))
    return std::nullopt;
  Value right = valueOf(step.operands[1]);
  if (step.mnemonic.starts_with("s_cmpk") && isSigned)
    right.offset = int16_t(right.offset);
  for (auto [name, relation] : relations)
    if (mentions(step, name))
      return Comparison{valueOf(step.operands[0]), right, relation, isSigned};
  return std::nullopt;
}

void Conditions::step(const Step &step) {
  RegisterSet written = scalarsWrittenBy(step);
  if (written.none())
    return;
  if (written[Registers::scc])
    scc = comparisonOf(step);
  std::optional<Value> linear = linearResult(step);
  Unknowns::Inputs inputs;
  bool isComputed = step.is(InstructionClass::Salu);
  for (Registers read : step.reads)
    if (isComputed && !read.isVector() && !read.overlaps(Registers::of(Special::ExecLo, 2)))
      for (unsigned slot = read.first; slot < read.end() && slot < values.size(); ++slot)
        inputs |= unknowns->all[values[slot].unknown].inputs;

  Registers result = step.defCount ? function->registersOf(step.operands[0]) : Registers{};
  for (unsigned slot = 0; slot < values.size(); ++slot) {
    if (!written[slot])
      continue;
    bool isResult = result == Registers{uint16_t(slot), 1};
    Interval range = isResult ? bounds->results[function->indexOf(step)] : Interval{};
    if (isResult && linear)
      values[slot] = *linear;
    else
      values[slot] = isComputed ? derived(inputs, range) : input(range);
  }
}

bool Conditions::Difference::narrow(Relation relation, int64_t bound) {
  if (relation == Relation::Unequal)
    excluded.insert(bound);
  if (relation == Relation::Equal || relation == Relation::NotLess || relation == Relation::Greater)
    low = std::max(low, bound + (relation == Relation::Greater));
  if (relation == Relation::Equal || relation == Relation::NotGreater || relation == Relation::Less)
    high = std::min(high, bound - (relation == Relation::Less));
  while (excluded.contains(low))
    ++low;
  return low <= high;
}

/// Whether one side can be anything, whatever the other side is and the path has assumed.
bool Conditions::isFree(unsigned left, unsigned right) const {
  auto isIndependent = [&](unsigned one, unsigned other) {
    const Unknowns::Inputs &inputs = unknowns->all[one].inputs;
    return inputs.any() && (inputs & (tested | unknowns->all[other].inputs)).none();
  };
  return isIndependent(left, right) || isIndependent(right, left);
}

Feasible Conditions::assume(Comparison comparison) {
  auto &[left, right, relation, isSigned] = comparison;
  bool isOrdering = relation >= Relation::Less;
  if (left.unknown < right.unknown) {
    std::swap(left, right);
    if (isOrdering) // Less and Greater change places, as do their negations.
      relation = Relation(unsigned(relation) ^ 6);
  }
  bool isConstant = left.unknown == right.unknown;
  auto [place, isNew] = differences.try_emplace({left.unknown, right.unknown});
  Difference &difference = place->second;
  Interval range = unknowns->all[left.unknown].range;
  if (isNew && isConstant)
    difference = {0, 0};
  else if (isNew && !right.unknown && range.high <= INT32_MAX)
    difference = {range.low, range.high};
  bool isDecided = !isNew || isConstant || isFree(left.unknown, right.unknown);
  tested |= unknowns->all[left.unknown].inputs | unknowns->all[right.unknown].inputs;

  // The arithmetic here is of unbounded integers, which says nothing where a value may wrap.
  if (isOrdering)
    (isSigned ? difference.assumedSigned : difference.assumedUnsigned) = true;
  bool mayWrap = difference.assumedUnsigned &&
                 (difference.assumedSigned || left.offset < 0 || right.offset < 0);
  if (!difference.narrow(relation, right.offset - left.offset))
    return mayWrap ? Feasible::Perhaps : Feasible::No;
  return isDecided ? Feasible::Yes : Feasible::Perhaps;
}

Feasible Conditions::assume(const Step &branch, bool taken) {
  bool testsScc = branch.mnemonic.starts_with("s_cbranch_scc");
  if (!testsScc && !branch.mnemonic.starts_with("s_cbranch_vcc"))
    return Feasible::Yes; // Any lane may be active.
  Comparison comparison{values[testsScc ? Registers::scc : size_t(Special::VccLo)], Value{},
                        Relation::Unequal};
  if (testsScc && scc)
    comparison = *scc;
  bool jumpsIfSet = branch.mnemonic.ends_with("1") || branch.mnemonic.ends_with("nz");
  if (taken != jumpsIfSet) // Each relation stands beside its negation.
    comparison.relation = Relation(unsigned(comparison.relation) ^ 1);
  return assume(comparison);
}

} // namespace flyc::isa
