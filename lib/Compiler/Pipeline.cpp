#include "Compiler/Pipeline.h"

#include "Compiler/CodeGen.h"
#include "Compiler/Comgr.h"
#include "Compiler/Link.h"
#include "Compiler/Program.h"
#include "Conversion/Passes.h"
#include "Dialect/Fly/Diagnostics.h"
#include "ISA/Assembler.h"
#include "ISA/Check/Padding.h"
#include "Support/Fail.h"
#include "flyc/Artifact.h"

#include <mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h>
#include <mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h>
#include <mlir/Target/LLVMIR/Dialect/ROCDL/ROCDLToLLVMIRTranslation.h>
#include <mlir/Target/LLVMIR/Export.h>

#include <llvm/IR/Module.h>

#include <algorithm>
#include <chrono>

namespace flyc {
namespace {

class Stopwatch {
public:
  explicit Stopwatch(CompileLog *log) : log(log) {}

  /// Ends a phase, and starts the next.
  void lap(const char *phase) {
    const Clock::time_point now = Clock::now();
    if (log)
      log->phases.push_back(
          {phase, std::chrono::duration<double, std::milli>(now - start).count()});
    start = now;
  }

private:
  using Clock = std::chrono::steady_clock;
  CompileLog *log;
  Clock::time_point start = Clock::now();
};

/// A copy of a program, lowered to the LLVM dialect and its vendor's instructions. It holds the
/// program's lock.
class Lowered {
public:
  explicit Lowered(const Program &program)
      : lock(program.state().mutex), diagnostics(&program.state().context),
        module(program.state().module.get().clone()) {
    mlir::DialectRegistry dialects;
    fly::registerLoweredDialects(dialects);
    mlir::registerBuiltinDialectTranslation(dialects);
    mlir::registerLLVMDialectTranslation(dialects);
    mlir::registerROCDLDialectTranslation(dialects);
    module->getContext()->appendDialectRegistry(dialects);
    module->getContext()->loadAllAvailableDialects();
    try {
      plan = fly::lowerToLlvm(programIn(*module));
      plan.configuration = program.configuration();
    } catch (const fly::OpError &error) {
      throw fly::toError(error);
    }
  }

  std::string text() {
    std::string text;
    llvm::raw_string_ostream os(text);
    module->print(os);
    return text;
  }

  std::unique_ptr<llvm::Module> translate(llvm::LLVMContext &context) {
    // MLIR would print the verifier's message and lose it; `optimize` throws it.
    std::unique_ptr<llvm::Module> result =
        mlir::translateModuleToLLVMIR(*module, context, plan.name, /*disableVerification=*/true);
    if (!result)
      throw diagnostics.take();
    return result;
  }

  Plan plan;

private:
  std::lock_guard<std::mutex> lock;
  fly::Diagnostics diagnostics;
  mlir::OwningOpRef<mlir::ModuleOp> module;
};

void embedPlan(llvm::Module &module, const Plan &plan) {
  std::string text = ".pushsection .note.flyc,\"a\",@note\n.p2align 2\n.ascii \"";
  for (const std::byte byte : detail::encodePlanNote(plan))
    text += fmt::format("\\{:03o}", static_cast<int>(byte));
  module.appendModuleInlineAsm(text + "\"\n.popsection");
}

std::unique_ptr<llvm::Module> toLlvm(const Program &program, llvm::LLVMContext &context, Plan &plan,
                                     Stopwatch &watch) {
  Lowered lowered(program);
  watch.lap("lower");
  plan = lowered.plan;
  std::unique_ptr<llvm::Module> module = lowered.translate(context);
  watch.lap("translate");
  optimize(*module, program.arch());
  watch.lap("optimise");
  return module;
}

LlvmUnit toUnit(const Program &program, Stopwatch &watch) {
  LlvmUnit unit{std::make_unique<llvm::LLVMContext>()};
  Plan plan;
  unit.module = toLlvm(program, *unit.context, plan, watch);
  embedPlan(*unit.module, plan);
  return unit;
}

/// LLVM misses a few matrix hazards. They are rare, so the slower way through text is taken only
/// once the checker has found one.
std::vector<std::byte> generatePaddedObject(const Program &program) {
  Stopwatch unlogged(nullptr);
  const std::string text =
      generateAssembly(toUnit(program, unlogged), program.arch(), Source::Lowering);
  const isa::Arch arch = isa::parseArch(program.arch());
  return isa::assemble(isa::padHazards(text, arch), arch);
}

/// The driver makes the machine code, so there is nothing to link or to check.
Artifact compileToPtx(const Program &program, Stopwatch &watch) {
  LlvmUnit unit{std::make_unique<llvm::LLVMContext>()};
  Plan plan;
  unit.module = toLlvm(program, *unit.context, plan, watch);
  const std::string text = generateAssembly(std::move(unit), program.arch(), Source::Lowering);
  watch.lap("generate");
  return Artifact::fromPtx(text, plan);
}

void enforce(CheckReport report, const CompileOptions &options, CompileLog *log) {
  report.applyPolicy(options.allow, options.strict);
  std::vector<std::string> errors;
  for (const Finding &finding : report.findings)
    if (finding.severity == Severity::Error)
      errors.push_back(finding.str());
  if (!errors.empty())
    throw Error::fromDiagnostics(fmt::format("{}", fmt::join(errors, "\n")));
  if (log)
    log->findings = std::move(report.findings);
}

} // namespace

Artifact compileUncached(const Program &program, const CompileOptions &options, CompileLog *log) {
  Stopwatch watch(log);
  if (isNvidia(program.arch()))
    return compileToPtx(program, watch);
  auto link = [&](const std::vector<std::byte> &object) {
    return options.linker == Linker::Comgr ? linkWithComgr(object, program.arch())
                                           : linkWithLld(object);
  };
  const std::vector<std::byte> object =
      generateObject(toUnit(program, watch), program.arch(), Source::Lowering);
  watch.lap("generate");
  std::vector<std::byte> linked = link(object);
  watch.lap("link");
  CheckReport report = check(linked);
  watch.lap("check");
  if (std::ranges::count(report.findings, "missing-wait-states", &Finding::id)) {
    linked = link(generatePaddedObject(program));
    report = check(linked);
    watch.lap("pad hazards");
  }
  enforce(std::move(report), options, log);
  return Artifact::fromBytes(std::move(linked));
}

std::string emit(const Program &program, Stage stage) {
  if (stage == Stage::Fly)
    return program.text();
  if (stage == Stage::Rocdl || stage == Stage::Nvvm) {
    const bool isForNvidia = isNvidia(program.arch());
    if (isForNvidia != (stage == Stage::Nvvm))
      fail("{} has no {} stage; use {}", program.arch(), isForNvidia ? "rocdl" : "nvvm",
           isForNvidia ? "nvvm" : "rocdl");
    return Lowered(program).text();
  }
  llvm::LLVMContext context;
  Plan plan;
  Stopwatch watch(nullptr);
  std::string text;
  llvm::raw_string_ostream os(text);
  os << *toLlvm(program, context, plan, watch);
  return text;
}

} // namespace flyc
