#include "Compiler/CodeGen.h"

#include "Compiler/MachinePasses.h"
#include "Compiler/Recovery.h"
#include "ISA/Llvm.h"
#include "Support/Fail.h"

#include <llvm/Analysis/CGSCCPassManager.h>
#include <llvm/Analysis/LoopAnalysisManager.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/PassInfo.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Scalar/ADCE.h>
#include <llvm/Transforms/Scalar/EarlyCSE.h>
#include <llvm/Transforms/Scalar/SimplifyCFG.h>

#include <map>
#include <span>

namespace flyc {
namespace {

constexpr int codeObjectVersion = 500;

/// A machine caches its subtargets, which are slow to build, but only one thread may use it.
std::unique_ptr<llvm::TargetMachine> &machineFor(std::string_view arch) {
  thread_local std::map<std::string, std::unique_ptr<llvm::TargetMachine>, std::less<>> machines;
  std::unique_ptr<llvm::TargetMachine> &machine = machines[std::string(arch)];
  if (!machine)
    machine.reset(isa::amdgpuTarget().createTargetMachine(llvm::Triple(isa::amdgpuTriple), arch, "",
                                                          {}, llvm::Reloc::PIC_, std::nullopt,
                                                          llvm::CodeGenOptLevel::Default));
  return machine;
}

void setTarget(llvm::Module &module, const llvm::TargetMachine &machine) {
  module.setTargetTriple(machine.getTargetTriple());
  module.setDataLayout(machine.createDataLayout());
  if (!module.getModuleFlag("amdhsa_code_object_version"))
    module.addModuleFlag(llvm::Module::Error, "amdhsa_code_object_version", codeObjectVersion);
}

/// Given two constant zeros for scales, the back end picks the unscaled instruction, which
/// multiplies by 1 where e8m0's zero means 2^-127. Setting a byte that is not selected prevents it.
void keepZeroScales(llvm::Function &function) {
  constexpr unsigned selectorA = 5;
  constexpr unsigned scaleA = 6;
  for (llvm::Instruction &instruction : llvm::instructions(function)) {
    auto *call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
    if (!call || !call->getCalledFunction()->getName().starts_with("llvm.amdgcn.mfma.scale"))
      continue;
    const auto *scale = llvm::dyn_cast<llvm::ConstantInt>(call->getArgOperand(scaleA));
    const bool selectsFirst =
        llvm::cast<llvm::ConstantInt>(call->getArgOperand(selectorA))->isZero();
    if (scale && scale->isZero())
      call->setArgOperand(scaleA,
                          llvm::ConstantInt::get(scale->getType(), selectsFirst ? 0x100 : 1));
  }
}

/// Without a handler, LLVM prints an error and exits.
struct ErrorCollector : llvm::DiagnosticHandler {
  explicit ErrorCollector(std::string &errors) : errors(errors) {}

  bool handleDiagnostics(const llvm::DiagnosticInfo &info) override {
    if (info.getSeverity() == llvm::DS_Error && errors.empty()) {
      llvm::raw_string_ostream os(errors);
      llvm::DiagnosticPrinterRawOStream printer(os);
      info.print(printer);
    }
    return true;
  }

  std::string &errors;
};

/// LLVM's code generation pipeline, with our own passes put in and the harmful ones left out.
class Passes : public llvm::legacy::PassManager {
public:
  explicit Passes(Source source) : source(source) {}

  void add(llvm::Pass *pass) override {
    const llvm::PassInfo *info = llvm::Pass::lookupPassInfo(pass->getPassID());
    const llvm::StringRef name = info ? info->getPassArgument() : "";
    if (source == Source::Lowering && llvm::is_contained(undoOurWork, name)) {
      delete pass;
      return;
    }
    if (name == "si-insert-waitcnts")
      PassManager::add(createCountWaitsPass());
    PassManager::add(pass);
  }

private:
  /// The first would drop the reads that keep descriptors scalar. The others regroup addresses, and
  /// so turn an instruction's immediate offset into a register that is live through the loop.
  static constexpr std::array<llvm::StringRef, 6> undoOurWork{
      "amdgpu-uniform-intrinsic-combine", "licm", "loop-reduce", "nary-reassociate",
      "separate-const-offset-from-gep",   "slsr"};
  Source source;
};

void emitFile(llvm::Module &module, llvm::TargetMachine &machine, Source source,
              llvm::CodeGenFileType type, llvm::raw_pwrite_stream &out) {
  Passes passes(source);
  passes.add(new llvm::TargetLibraryInfoWrapperPass(machine.getTargetTriple()));
  machine.addPassesToEmitFile(passes, out, nullptr, type);
  passes.run(module);
}

llvm::SmallVector<char> generate(LlvmUnit unit, std::string_view arch, Source source,
                                 llvm::CodeGenFileType type) {
  std::unique_ptr<llvm::TargetMachine> &machine = machineFor(arch);
  setTarget(*unit.module, *machine);
  std::string errors;
  if (llvm::raw_string_ostream os(errors); llvm::verifyModule(*unit.module, &os))
    fail("the LLVM IR is invalid: {}", errors);

  unit.context->setDiagnosticHandler(std::make_unique<ErrorCollector>(errors));
  llvm::SmallVector<char> file;
  llvm::raw_svector_ostream out(file);
  if (const std::optional<std::string> crash =
          runRecoverably([&] { emitFile(*unit.module, *machine, source, type, out); })) {
    // They may be in any state, so not even their destructors are safe.
    std::ignore = unit.module.release();
    std::ignore = unit.context.release();
    std::ignore = machine.release();
    errors += *crash;
  }
  if (!errors.empty())
    fail("LLVM could not generate code for {}: {}", arch, errors);
  return file;
}

} // namespace

void optimize(llvm::Module &module, std::string_view arch) {
  llvm::TargetMachine &machine = *machineFor(arch);
  setTarget(module, machine);
  llvm::FunctionAnalysisManager analyses;
  llvm::ModuleAnalysisManager moduleAnalyses;
  llvm::PassBuilder(&machine).registerFunctionAnalyses(analyses);
  analyses.registerPass([&] { return llvm::ModuleAnalysisManagerFunctionProxy(moduleAnalyses); });

  llvm::FunctionPassManager passes;
  passes.addPass(llvm::EarlyCSEPass());
  passes.addPass(llvm::SimplifyCFGPass());
  passes.addPass(llvm::ADCEPass());
  for (llvm::Function &function : module) {
    if (function.isDeclaration())
      continue;
    passes.run(function, analyses);
    keepZeroScales(function);
  }
}

std::vector<std::byte> generateObject(LlvmUnit unit, std::string_view arch, Source source) {
  const llvm::SmallVector<char> object =
      generate(std::move(unit), arch, source, llvm::CodeGenFileType::ObjectFile);
  const auto bytes = std::as_bytes(std::span(object));
  return {bytes.begin(), bytes.end()};
}

std::string generateAssembly(LlvmUnit unit, std::string_view arch, Source source) {
  const llvm::SmallVector<char> text =
      generate(std::move(unit), arch, source, llvm::CodeGenFileType::AssemblyFile);
  return {text.begin(), text.end()};
}

} // namespace flyc
