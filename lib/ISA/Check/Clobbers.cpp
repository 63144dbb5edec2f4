// undeclared-clobber: holds what inline assembly does against what its constraints admit.
#include "ISA/Assembly.h"
#include "ISA/Check/Ir.h"
#include "ISA/Syntax.h"
#include "flyc/Error.h"

#include <fmt/core.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

#include <set>

namespace flyc::isa {
namespace {

/// One call of inline assembly.
class AssemblySite {
public:
  AssemblySite(const llvm::CallBase &call, Arch arch, CheckReport &report)
      : call(call), assembly(*llvm::cast<llvm::InlineAsm>(call.getCalledOperand())), arch(arch),
        report(report) {
    llvm::StringRef features =
        call.getFunction()->getFnAttribute("target-features").getValueAsString();
    waveSize = features.contains("+wavefrontsize64") ? 64 : defaultWaveSize(arch);
  }

  void check() {
    if (!readConstraints())
      return;
    try {
      compare(analyseAssembly(assembly.getAsmString(), operands, arch, waveSize));
    } catch (const Error &error) {
      // What depends on other assembly, such as a macro, may be fine in its place.
      skip(error.what());
    }
  }

private:
  /// Spells a register range one register at a time, as AssemblyEffects does.
  void declare(llvm::StringRef name) {
    std::optional<Operand> reg = parseRegister(name);
    if (!reg || reg->kind == OperandKind::Special) {
      name.consume_back("_lo");
      declared.insert(name.str());
      return;
    }
    for (unsigned i = 0; i < reg->dwords; ++i)
      declared.insert(toString({reg->kind, 1, uint16_t(reg->index + i)}));
  }

  std::optional<AssemblyOperand> operandFor(llvm::StringRef code, llvm::Type *type,
                                            const llvm::Value *value) const {
    AssemblyOperand operand;
    uint64_t bits = call.getDataLayout().getTypeSizeInBits(type);
    operand.dwords = bits == 1 && code == "s" ? waveSize / 32 : (bits + 31) / 32;
    if (unsigned output = 0; !code.getAsInteger(10, output)) {
      operand.tiedTo = output;
    } else if (code.starts_with("{")) {
      operand.fixedRegister = code.trim("{}").lower();
    } else if (code == "v" || code == "s" || code == "a" || code == "r" || code == "VA") {
      operand.constraint = code == "r" ? 's' : code == "VA" ? 'v' : code[0];
    } else if (const auto *constant = llvm::dyn_cast_or_null<llvm::ConstantInt>(value)) {
      operand.constraint = 'i';
      operand.value = constant->getValue().trySExtValue().value_or(0);
    } else {
      return std::nullopt;
    }
    return operand;
  }

  bool readConstraints() {
    unsigned arguments = 0;
    for (const llvm::InlineAsm::ConstraintInfo &constraint : assembly.ParseConstraints()) {
      std::string code = constraint.Codes.empty() ? "" : constraint.Codes.front();
      if (constraint.Type == llvm::InlineAsm::isClobber) {
        declare(llvm::StringRef(code).trim("{}").lower());
        continue;
      }
      std::optional<AssemblyOperand> operand;
      if (constraint.Type == llvm::InlineAsm::isOutput && !constraint.isIndirect) {
        llvm::Type *type = call.getType();
        operand = operandFor(code, type->isStructTy() ? type->getStructElementType(outputs) : type,
                             nullptr);
        if (constraint.isEarlyClobber || constraint.hasMatchingInput())
          ownRegisters.insert(outputs);
        ++outputs;
      } else if (constraint.Type == llvm::InlineAsm::isInput && !constraint.isIndirect) {
        const llvm::Value *value = call.getArgOperand(arguments++);
        operand = operandFor(code, value->getType(), value);
      }
      if (!operand) {
        skip(fmt::format("the constraint '{}' is not understood", code));
        return false;
      }
      if (!operand->fixedRegister.empty()) {
        ownRegisters.insert(operands.size());
        if (operands.size() < outputs)
          declare(operand->fixedRegister);
      }
      operands.push_back(*operand);
    }
    return true;
  }

  void compare(const AssemblyEffects &effects) {
    std::vector<std::string> missing;
    for (const std::string &name : effects.clobbers)
      if (!declared.contains(name))
        missing.push_back(name);
    if (effects.writesMemory && !assembly.hasSideEffects() && !declared.contains("memory"))
      missing.emplace_back("memory");
    if (!missing.empty())
      add(Severity::Error,
          fmt::format("inline assembly writes {}, but does not declare it",
                      llvm::join(missing, ", ")),
          fmt::format("add ~{{{}}} to its constraints", llvm::join(missing, "},~{")));

    for (unsigned number : effects.writtenOperands)
      if (number >= outputs && !declared.contains(operands[number].fixedRegister))
        add(Severity::Error, fmt::format("inline assembly writes its input ${}", number),
            "make it an output too, and tie the input to that");

    std::set<unsigned> early;
    for (auto [written, read] : effects.writtenBeforeRead)
      if (written < outputs && read >= outputs && !ownRegisters.contains(written) &&
          early.insert(written).second)
        add(Severity::Warning,
            fmt::format(
                "inline assembly writes ${} before it reads ${}, and the two may share a register",
                written, read),
            "mark the output as an early clobber, as in \"=&v\"");
  }

  std::string text() const {
    llvm::SmallVector<llvm::StringRef> lines;
    llvm::SplitString(assembly.getAsmString(), lines, "\n");
    for (llvm::StringRef &line : lines)
      line = line.trim();
    return llvm::join(lines, "; ");
  }

  void add(Severity severity, std::string message, std::string note) {
    Finding finding{.id = "undeclared-clobber",
                    .severity = severity,
                    .kernel = call.getFunction()->getName().str(),
                    .instruction = text(),
                    .message = std::move(message),
                    .notes = {std::move(note)}};
    if (const llvm::DILocation *location = call.getDebugLoc().get()) {
      finding.file = location->getFilename();
      finding.line = location->getLine();
    }
    report.findings.push_back(std::move(finding));
  }

  void skip(std::string_view reason) {
    report.unanalysed.push_back(fmt::format("in {}, the clobbers of '{}': {}",
                                            call.getFunction()->getName().str(), text(), reason));
  }

  const llvm::CallBase &call;
  const llvm::InlineAsm &assembly;
  Arch arch;
  unsigned waveSize;
  CheckReport &report;
  std::vector<AssemblyOperand> operands;
  unsigned outputs = 0;
  std::set<std::string> declared;
  std::set<unsigned> ownRegisters; ///< Operands that can share with no unrelated input.
};

} // namespace

void checkInlineAssembly(const llvm::Module &module, Arch arch, CheckReport &report) {
  for (const llvm::Function &function : module)
    for (const llvm::Instruction &instruction : llvm::instructions(function))
      if (const auto *call = llvm::dyn_cast<llvm::CallBase>(&instruction);
          call && call->isInlineAsm())
        AssemblySite(*call, arch, report).check();
}

} // namespace flyc::isa
