// Translates decoded instructions into steps.
#include "Emulator/Core/Program.h"

#include "Emulator/Core/InstructionSet.h"
#include "Emulator/Core/Report.h"
#include "Emulator/Core/ResidentWave.h"
#include "Emulator/Memory/Access.h"
#include "Emulator/Sanitizer/ReadRoles.h"
#include "ISA/Decoder.h"
#include "Support/Fail.h"

#include <algorithm>

namespace flyc::emu {

const InstructionSet &InstructionSet::get() {
  // Never destroyed, so that a launch from another library's destructor still finds it.
  static const InstructionSet *const complete = [] {
    auto *set = new InstructionSet;
    addAluInstructions(*set);
    addControlInstructions(*set);
    addMemoryInstructions(*set);
    addMfmaInstructions(*set);
    return set;
  }();
  return *complete;
}

namespace {

void bind(Step &step, unsigned vgprCount) {
  if (!step.instruction->valid)
    fail("this is no {} instruction", isa::archName(step.arch));
  const std::string &mnemonic = step.operation->mnemonic;
  const Binder *binder = InstructionSet::get().find(mnemonic);
  if (!binder || step.operation->defs().size() > Op::maxResults ||
      step.operation->uses().size() > Op::maxSources)
    fail("the emulator does not implement {}", mnemonic);
  checkRegisterRange(step, vgprCount);
  (*binder)(step);
}

/// Stands in for an instruction that could not be bound. Binding it again recovers the reason.
void refuse(Wave &wave, const Op &op) {
  Step copy = stepOf(op);
  try {
    bind(copy, wave.vgprCount);
  } catch (const Error &error) {
    throwFinding(resident(wave), Finding::IllegalInstruction, error.what());
  }
}

void continueInNextFunction(Wave &wave, const Op &op) {
  ResidentWave &self = resident(wave);
  self.current = &stepOf(op) - 1;
  if (self.program().codeObject().bytesAt(stepOf(op).pc).empty())
    fail("the wave ran past the end of the code");
  self.next = &self.program().at(stepOf(op).pc);
}

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

std::optional<Queue> loadQueueOf(std::string_view mnemonic) {
  if (mnemonic.starts_with("ds_"))
    return Queue::Lds;
  if (mnemonic.starts_with("buffer_load") || mnemonic.starts_with("global_load") ||
      mnemonic.starts_with("scratch_load"))
    return Queue::Vector;
  return std::nullopt;
}

bool observesOtherWorkgroups(Arch arch, const isa::Instruction &instruction) {
  std::string_view name = instruction.mnemonic;
  return contains(name, "_atomic_") || name.starts_with("s_swap") || name.starts_with("s_call") ||
         scopeOf(arch, instruction) != Scope::None;
}

} // namespace

Program::Program(isa::CodeObject object, const isa::Kernel &kernel, uint64_t loadAddress)
    : object(std::move(object)), entryKernel(kernel), base(loadAddress) {
  if (arch() != Arch::Gfx1201 && descriptor().waveSize != isa::defaultWaveSize(arch()))
    fail("{} has no waves of {}", isa::archName(arch()), descriptor().waveSize);
  const Function &function = functionAt(kernel.entry);
  mayCommunicate = std::ranges::any_of(function.instructions, [&](const auto &instruction) {
    return observesOtherWorkgroups(arch(), instruction);
  });
  mayPollLds = std::ranges::any_of(function.steps, [](const Step &step) {
    return step.readRole == ReadRole::Spin || contains(step.instruction->mnemonic, "_rtn_");
  });
}

const Step &Program::at(uint64_t pc) {
  std::lock_guard lock(mutex);
  const Step *step = functionAt(pc).find(pc);
  if (!step)
    fail("address {:#x} is in the middle of an instruction", pc);
  return *step;
}

const Step *Program::Function::find(uint64_t pc) const {
  auto last = steps.end() - 1;
  auto step = std::ranges::lower_bound(steps.begin(), last, pc, {}, &Step::pc);
  return step != last && step->pc == pc ? &*step : nullptr;
}

Program::Function &Program::functionAt(uint64_t pc) {
  auto after = functions.upper_bound(pc);
  if (after != functions.begin() && pc < std::prev(after)->second.steps.back().pc)
    return std::prev(after)->second;

  auto holdsCode = [&](const isa::Segment &segment) {
    return segment.executable && pc - segment.address < segment.bytes.size();
  };
  const isa::Symbol *symbol = object.functionAt(pc);
  uint64_t start = symbol ? symbol->address : pc;
  std::span<const std::byte> code = object.bytesAt(start);
  if (symbol)
    code = code.first(std::min<size_t>(code.size(), symbol->size));
  if (code.size() < 4 || pc > UINT32_MAX || std::ranges::none_of(object.segments(), holdsCode))
    fail("there is no code at address {:#x} of the code object", pc);
  if (auto known = functions.find(start); known != functions.end())
    return known->second;

  std::vector<isa::Instruction> decoded =
      isa::Decoder(arch(), descriptor().waveSize).decodeAll(code, start);
  Function &function = functions[start];
  function.instructions = std::move(decoded);
  function.steps.reserve(function.instructions.size() + 1);
  for (const isa::Instruction &instruction : function.instructions) {
    Step &step = function.steps.emplace_back(translate(instruction, instruction));
    if (instruction.dual)
      step.second = &function.secondHalves.emplace_back(translate(instruction, *instruction.dual));
  }
  const isa::Instruction &last = function.instructions.back();
  Step &end = function.steps.emplace_back();
  end.run = continueInNextFunction;
  end.pc = last.address + last.size;
  end.instruction = &last;
  end.operation = &last;

  std::span steps(function.steps.data(), function.instructions.size());
  for (Step &step : steps)
    if (std::optional<uint64_t> target = step.instruction->branchTarget)
      step.target = function.find(*target);
  findReadRoles(steps);
  return function;
}

Step Program::translate(const isa::Instruction &instruction,
                        const isa::Operation &operation) const {
  Step step;
  step.arch = arch();
  step.waveSize = descriptor().waveSize;
  step.instruction = &instruction;
  step.operation = &operation;
  step.pc = instruction.address;
  step.loadQueue = loadQueueOf(operation.mnemonic);
  step.readsVcc = instruction.implicitUses.vcc;
  step.dstCount = std::min<size_t>(operation.defs().size(), Op::maxResults);
  step.srcCount = std::min<size_t>(operation.uses().size(), Op::maxSources);
  for (unsigned i = 0; i < step.dstCount; ++i)
    step.dst[i] = resolve(operation.defs()[i], true);
  for (unsigned i = 0; i < step.srcCount; ++i)
    step.src[i] = resolve(operation.uses()[i], false);
  try {
    bind(step, descriptor().allocatedVgprs);
  } catch (const Error &) {
    // Padding and code for other cases may hold anything; only reaching it is an error.
    step.run = refuse;
  }
  return step;
}

Operand Program::resolve(const isa::Operand &operand, bool isResult) const {
  Operand result;
  result.dwords = operand.dwords;
  result.half = operand.half;
  result.neg = operand.neg;
  result.abs = operand.abs;
  result.sext = operand.sext;
  auto place = [&](File file, unsigned index) {
    result.file = file;
    result.index = index;
    return result;
  };
  auto constant = [&](uint64_t bits) {
    result.bits = bits;
    return isResult ? place(File::Scalar, Wave::discardIndex) : place(File::Constant, 0);
  };

  if (operand.kind == isa::OperandKind::Off)
    return result;
  if (operand.isConstant())
    return constant(operand.bits);
  if (operand.isVector()) {
    result.msbField = operand.msbField;
    bool isAgpr = operand.kind == isa::OperandKind::Agpr;
    return place(File::Vector, operand.index + (isAgpr ? descriptor().accumOffset : 0));
  }
  if (operand.scalarIndex() < Wave::discardIndex && !operand.is(isa::Special::Null))
    return place(File::Scalar, operand.scalarIndex());

  constexpr uint64_t apertureSpan = 0xffffffff;
  switch (isa::Special(operand.index)) {
  case isa::Special::Scc:
  case isa::Special::Vccz:
  case isa::Special::Execz:
    return isResult ? constant(0) : place(File::Condition, operand.index);
  case isa::Special::SharedBase:
    return constant(sharedAperture);
  case isa::Special::SharedLimit:
    return constant(sharedAperture + apertureSpan);
  case isa::Special::PrivateBase:
  case isa::Special::FlatScratchBaseLo:
    return constant(privateAperture);
  case isa::Special::FlatScratchBaseHi:
    return constant(privateAperture >> 32);
  case isa::Special::PrivateLimit:
    return constant(privateAperture + apertureSpan);
  default:
    return constant(0);
  }
}

} // namespace flyc::emu
