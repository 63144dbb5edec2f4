// fly.asm. The text is assembled first: that finds its mistakes at the author's line, and the
// registers that it changes without saying so.
#include "ISA/Assembly.h"
#include "Conversion/Lowering.h"

namespace fly {
namespace {

int dwordsIn(Type type) { return elementsPerThread(type) * elementBits(type) / 32; }

Type registerType(Emitter &emit, Type type) {
  return dwordsIn(type) == 2 ? emit.getI64Type() : groupType(emit.getI32Type(), dwordsIn(type));
}

flyc::isa::AssemblyEffects effectsOf(AsmOp op, const Target &target) {
  SmallVector<Value> values(op.getOutputs());
  llvm::append_range(values, op.getInputs());
  std::vector<flyc::isa::AssemblyOperand> operands;
  for (auto [value, letter] : llvm::zip(values, op.getConstraints())) {
    if (letter == 'a' && target.family != Target::Family::Gfx9)
      failAt(op.getLoc(), "{} has no accumulation registers", target.name);
    operands.push_back(
        {letter, static_cast<unsigned>(dwordsIn(value.getType())), constantOf(value).value_or(0)});
  }
  try {
    return flyc::isa::analyseAssembly(op.getText(), operands, flyc::isa::parseArch(target.name));
  } catch (const flyc::Error &error) {
    failAt(op.getLoc(), "{}", error.what());
  }
}

} // namespace

void lower(Lowering &state, AsmOp op) {
  Emitter &emit = state.emit;
  const flyc::isa::AssemblyEffects effects = effectsOf(op, emit.target);

  SmallVector<std::string> constraints;
  SmallVector<Type> types;
  // A later instruction may read an operand after an earlier one has written a result.
  for (auto [output, letter] : llvm::zip(op.getOutputs(), op.getConstraints())) {
    constraints.push_back(fmt::format("=&{}", letter));
    types.push_back(registerType(emit, output.getType()));
  }
  SmallVector<Value> inputs;
  for (auto [input, letter] :
       llvm::zip(op.getInputs(), op.getConstraints().drop_front(types.size()))) {
    if (letter == 's' && !emit.facts.isUniform(input))
      failAt(op.getLoc(),
             "${} is a scalar register, but its value may differ between lanes; pass "
             "it through uniform()",
             constraints.size());
    constraints.emplace_back(1, letter);
    const Registers values = letter == 's' ? readFirstLane(emit, state[input]) : state[input];
    inputs.push_back(values.read(emit, 0, registerType(emit, input.getType())));
  }
  for (const std::string &clobber : effects.clobbers)
    constraints.push_back(fmt::format("~{{{}}}", clobber));
  if (effects.touchesMemory())
    constraints.emplace_back("~{memory}");

  SmallVector<Type> result = types;
  if (types.size() > 1)
    result = {LLVM::LLVMStructType::getLiteral(emit.getContext(), types)};
  auto assembly = LLVM::InlineAsmOp::create(
      emit, result, inputs, op.getText(), llvm::join(constraints, ","), true, false,
      LLVM::tailcallkind::TailCallKind::None, nullptr, nullptr);
  for (auto [index, output] : llvm::enumerate(op.getOutputs())) {
    Value value = assembly.getRes();
    if (types.size() > 1)
      value =
          emit.make<LLVM::ExtractValueOp>(value, ArrayRef<int64_t>{static_cast<int64_t>(index)});
    state.define(output, {storageType(output.getType()), {value}});
  }
}

} // namespace fly
