// Builds the control-flow graph, and works out which registers each instruction touches.
#include "ISA/Check/Function.h"

#include "ISA/Decoder.h"
#include "Support/Fail.h"

#include <bit>
#include <map>

namespace flyc::isa {
namespace {

/// Decoded, code takes about a hundred times its size.
constexpr uint64_t maxCodeMiB = 64;
/// An analysis keeps a few kilobytes for each.
constexpr size_t maxBlocks = 100'000;
constexpr int64_t baseBudget = 1 << 28, budgetPerByte = 1024;

bool isIndirectJump(const Step &step) {
  return startsWithAny(step.mnemonic, {"s_setpc", "s_set_pc", "s_add_pc"});
}

bool fallsThrough(const Step &step) {
  return !isIndirectJump(step) && !startsWithAny(step.mnemonic, {"s_branch", "s_endpgm"});
}

/// A jump beyond s_branch's reach takes the PC, adds a constant and sets the PC.
std::optional<uint64_t> longJumpTarget(std::span<const Step> before, const Step &jump) {
  const Operand &pc = jump.operands[0];
  std::optional<int32_t> distance;
  for (size_t back = 1; back <= std::min<size_t>(8, before.size()); ++back) {
    const Step &step = before[before.size() - back];
    if (step.is(InstructionClass::Branch))
      break;
    if (!step.defCount || step.operands[0].kind != pc.kind || step.operands[0].index != pc.index)
      continue;
    if (startsWithAny(step.mnemonic, {"s_getpc", "s_get_pc"}))
      return step.address + step.size + distance.value_or(0);
    if (distance || !step.mnemonic.starts_with("s_add_") || !step.operands.back().isConstant() ||
        step.operands[1].index != pc.index)
      break;
    distance = int32_t(step.operands.back().bits);
  }
  return std::nullopt;
}

void decodeSteps(Function &function, const Decoder &decoder, std::span<const std::byte> code,
                 uint64_t address) {
  std::vector<Step> &steps = function.steps;
  steps.reserve(code.size() / 5);
  for (size_t at = 0; at + 4 <= code.size(); at += steps.back().size) {
    Step step{decoder.decode(code.subspan(at), address + at)};
    step.kind = classify(step.mnemonic);
    if (startsWithAny(step.mnemonic, {"s_setpc", "s_set_pc"}))
      step.branchTarget = longJumpTarget(steps, step);
    steps.push_back(std::move(step));
  }
  auto isPadding = [](const Step &step) {
    return step.mnemonic == "s_code_end" || step.mnemonic == "s_nop" || step.words[0] == 0;
  };
  while (steps.size() > 1 && isPadding(steps.back()))
    steps.pop_back();
}

void splitBlocks(Function &function) {
  auto targetOf = [&](const Step &step) {
    return step.branchTarget && !step.isCall() ? function.stepAt(*step.branchTarget) : std::nullopt;
  };
  std::vector<bool> starts(function.steps.size() + 1);
  starts[0] = true;
  for (const Step &step : function.steps) {
    if (step.is(InstructionClass::Branch))
      starts[function.indexOf(step) + 1] = true;
    if (std::optional<unsigned> target = targetOf(step))
      starts[*target] = true;
  }
  for (unsigned i = 0; i < function.steps.size(); ++i) {
    if (starts[i])
      function.blocks.push_back({.begin = i});
    function.blocks.back().end = i + 1;
    function.steps[i].block = function.blocks.size() - 1;
  }
  if (function.blocks.size() > maxBlocks)
    fail("'{}' has {} blocks, and at most {} can be analysed", function.name,
         function.blocks.size(), maxBlocks);
  for (Block &block : function.blocks) {
    const Step &last = function.steps[block.end - 1];
    if (fallsThrough(last) && block.end < function.steps.size())
      block.successors.push_back(last.block + 1);
    if (std::optional<unsigned> target = targetOf(last))
      block.successors.push_back(function.steps[*target].block);
  }
}

/// What `s_set_vgpr_msb` last set, and which of its bits differ between the paths that lead here.
struct MsbMode {
  uint8_t value = 0;
  uint8_t unknown = 0;

  bool merge(MsbMode other) {
    uint8_t before = unknown;
    unknown |= other.unknown | (value ^ other.value);
    return unknown != before;
  }

  void step(const Step &step) {
    if (step.mnemonic == "s_set_vgpr_msb") {
      *this = {uint8_t(step.words[0]), 0};
    } else if (step.mnemonic == "s_setreg_imm32_b32" && (step.words[0] & 0x3f) == 1) {
      // Whatever field of MODE it names, bits 19:12 of its constant land here; LLVM relies on it.
      *this = {std::rotr(uint8_t(step.words[1] >> 12), 2), 0};
    }
  }
};

/// Also finds the reachable blocks.
void resolveHighVgprs(Function &function) {
  bool hasMsb = function.arch == Arch::Gfx1250;
  auto entries = solveForward(function, MsbMode{}, [&](unsigned block, MsbMode &mode) {
    if (hasMsb)
      for (const Step &step : function.stepsOf(block))
        mode.step(step);
  });
  for (unsigned block = 0; block < function.blocks.size(); ++block)
    function.blocks[block].reachable = entries[block].has_value();
  if (!hasMsb)
    return;
  MsbMode mode;
  for (Step &step : function.steps) {
    if (function.indexOf(step) == function.blocks[step.block].begin)
      mode = entries[step.block].value_or(mode);
    bool isAmbiguous = false;
    forEachOperation(step, [&](const Operation &operation) {
      for (const Operand &operand : operation.operands)
        isAmbiguous |= vgprIndex(operand, mode.unknown) != operand.index;
    });
    if (isAmbiguous)
      function.gaps.emplace_back(function.indexOf(step),
                                 "s_set_vgpr_msb differs between the paths to it, so its registers "
                                 "are taken from the first");
    applyVgprMsb(step, mode.value);
    mode.step(step);
  }
}

void listRegisters(const Function &function, Step &step) {
  forEachOperation(step, [&](const Operation &operation) {
    for (const Operand &def : operation.defs())
      step.writes.add(function.registersOf(def));
    for (const Operand &use : operation.readsDef ? operation.operands : operation.uses())
      step.reads.add(function.registersOf(use));
  });
  unsigned waveSize =
      function.kernel ? function.kernel->descriptor.waveSize : defaultWaveSize(function.arch);
  auto addImplicit = [&](RegisterList &list, ImplicitRegisters implicit) {
    list.add({Registers::scc, implicit.scc});
    list.add(Registers::of(Special::M0, implicit.m0));
    list.add(Registers::of(Special::VccLo, implicit.vcc ? waveSize / 32 : 0));
    list.add(Registers::of(Special::ExecLo, implicit.exec ? waveSize / 32 : 0));
  };
  ImplicitRegisters uses = step.implicitUses;
  uses.exec &= step.mnemonic.starts_with("s_");
  addImplicit(step.reads, uses);
  addImplicit(step.writes, step.implicitDefs);
}

void findGaps(Function &function) {
  for (const Step &step : function.steps) {
    const char *reason = nullptr;
    if (step.isCall())
      reason = "the callee is taken to wait for everything, as the calling convention has it";
    else if (step.branchTarget && !function.stepAt(*step.branchTarget))
      reason = "its target is not an instruction of this function, and is not followed";
    else if (isIndirectJump(step) && !step.branchTarget && function.kernel)
      reason = "its target is computed, and is not followed";
    else if (step.mnemonic == "s_set_gpr_idx_on" || mentions(step, "_movrel"))
      reason = "registers are indexed at run time, and the index is taken to be 0";
    if (reason && function.blocks[step.block].reachable)
      function.gaps.emplace_back(function.indexOf(step), reason);
  }
}

} // namespace

void Function::spend(size_t work) const {
  *budget -= int64_t(work);
  if (*budget < 0)
    fail("'{}' has too many paths to analyse: it has {} instructions in {} blocks", name,
         steps.size(), blocks.size());
}

std::optional<unsigned> Function::stepAt(uint64_t address) const {
  auto found = std::ranges::lower_bound(steps, address, {}, &Step::address);
  if (found == steps.end() || found->address != address)
    return std::nullopt;
  return found - steps.begin();
}

Registers Function::registersOf(const Operand &operand) const {
  if (operand.isVector()) {
    unsigned agprBase = kernel ? kernel->descriptor.accumOffset : 256;
    unsigned base = Registers::firstVector + (operand.kind == OperandKind::Agpr ? agprBase : 0);
    return {uint16_t(base + operand.index), operand.dwords};
  }
  if (operand.is(Special::Scc))
    return {Registers::scc, 1};
  if (!operand.isScalar() || operand.is(Special::Null) || operand.scalarIndex() >= Registers::scc)
    return {};
  return {uint16_t(operand.scalarIndex()), operand.dwords};
}

std::string Function::nameOf(Registers registers, const Step &step) const {
  std::string name;
  forEachOperation(step, [&](const Operation &operation) {
    for (const Operand &operand : operation.operands)
      if (registersOf(operand) == registers)
        name = toString(operand);
  });
  if (!name.empty())
    return name;
  if (registers.first == Registers::scc)
    return "scc";
  return toString({OperandKind::Special, uint8_t(registers.count), registers.first});
}

std::vector<Function> decodeFunctions(const CodeObject &object) {
  uint64_t codeBytes = 0;
  for (const Symbol &symbol : object.functions())
    codeBytes += symbol.size;
  if (codeBytes > maxCodeMiB << 20)
    fail("the code object has {} bytes of code, and at most {} MiB can be analysed", codeBytes,
         maxCodeMiB);
  auto budget = std::make_shared<int64_t>(baseBudget + budgetPerByte * codeBytes);
  std::map<std::string_view, const Kernel *> kernels;
  for (const Kernel &kernel : object.kernels())
    kernels[kernel.name] = &kernel;
  std::map<unsigned, Decoder> decoders;
  std::vector<Function> functions;
  for (const Symbol &symbol : object.functions()) {
    Function function{.name = symbol.name,
                      .arch = object.arch(),
                      .kernel = kernels[symbol.name],
                      .budget = budget};
    // A device function runs in its callers' waves.
    const Kernel *model =
        function.kernel || object.kernels().empty() ? function.kernel : &object.kernels().front();
    unsigned waveSize = model ? model->descriptor.waveSize : 0;
    const Decoder &decoder = decoders.try_emplace(waveSize, object.arch(), waveSize).first->second;
    decodeSteps(function, decoder, object.bytesAt(symbol.address).first(symbol.size),
                symbol.address);
    if (function.steps.empty())
      continue;
    splitBlocks(function);
    resolveHighVgprs(function);
    for (Step &step : function.steps)
      listRegisters(function, step);
    findGaps(function);
    functions.push_back(std::move(function));
  }
  return functions;
}

} // namespace flyc::isa
