#include "Compiler/CodeGen.h"

#include "Compiler/CodeGenPasses.h"
#include "ISA/Llvm.h"
#include "ISA/Recovery.h"
#include "Support/Fail.h"
#include "flyc/Artifact.h"

#include <llvm-c/Target.h>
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
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Scalar/ADCE.h>
#include <llvm/Transforms/Scalar/EarlyCSE.h>
#include <llvm/Transforms/Scalar/LoopRotation.h>
#include <llvm/Transforms/Scalar/SimplifyCFG.h>

#include <map>
#include <span>

namespace flyc {
namespace {

constexpr int codeObjectVersion = 500;

const llvm::Target &nvptxTarget(const llvm::Triple &triple) {
  static const llvm::Target *target = [&] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    std::string ignored;
    return llvm::TargetRegistry::lookupTarget(triple, ignored);
  }();
  if (!target)
    fail("this LLVM has no NVPTX target");
  return *target;
}

llvm::TargetMachine *makeMachine(std::string_view arch) {
  if (!isNvidia(arch))
    return isa::amdgpuTarget().createTargetMachine(llvm::Triple(isa::amdgpuTriple), arch, "", {},
                                                   llvm::Reloc::PIC_);
  // The oldest PTX with all of sm_90, so that any driver from CUDA 12.0 on takes it.
  const llvm::Triple triple("nvptx64-nvidia-cuda");
  return nvptxTarget(triple).createTargetMachine(triple, arch, "+ptx80", {}, std::nullopt);
}

/// A machine caches its subtargets, which are slow to build, but only one thread may use it.
std::unique_ptr<llvm::TargetMachine> &machineFor(std::string_view arch) {
  thread_local std::map<std::string, std::unique_ptr<llvm::TargetMachine>, std::less<>> machines;
  std::unique_ptr<llvm::TargetMachine> &machine = machines[std::string(arch)];
  if (!machine)
    machine.reset(makeMachine(arch));
  return machine;
}

void setTarget(llvm::Module &module, const llvm::TargetMachine &machine) {
  module.setTargetTriple(machine.getTargetTriple());
  module.setDataLayout(machine.createDataLayout());
  if (machine.getTargetTriple().isAMDGPU() && !module.getModuleFlag("amdhsa_code_object_version"))
    module.addModuleFlag(llvm::Module::Error, "amdhsa_code_object_version", codeObjectVersion);
}

void verify(const llvm::Module &module) {
  std::string errors;
  if (llvm::raw_string_ostream os(errors); llvm::verifyModule(module, &os))
    fail("the LLVM IR is invalid: {}", errors);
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

/// LLVM splits a vector phi into scalars if it can see an input's elements, and a matrix
/// instruction's operand then has to be put together again on every trip.
void keepPhisWhole(llvm::Function &function) {
  for (llvm::BasicBlock &block : function) {
    for (llvm::PHINode &phi : block.phis()) {
      if (!phi.getType()->isVectorTy() || phi.getType()->getPrimitiveSizeInBits() < 128)
        continue;
      for (llvm::BasicBlock *from : phi.blocks())
        if (llvm::Value *input = phi.getIncomingValueForBlock(from);
            llvm::isa<llvm::Constant, llvm::InsertElementInst, llvm::ShuffleVectorInst>(input))
          phi.setIncomingValueForBlock(
              from, new llvm::FreezeInst(input, "", from->getTerminator()->getIterator()));
    }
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

void emitFile(llvm::Module &module, llvm::TargetMachine &machine, Source source,
              llvm::CodeGenFileType type, llvm::raw_pwrite_stream &out) {
  CodeGenPasses passes(source);
  passes.add(new llvm::TargetLibraryInfoWrapperPass(machine.getTargetTriple()));
  machine.addPassesToEmitFile(passes, out, nullptr, type);
  passes.run(module);
}

llvm::SmallVector<char> generate(LlvmUnit unit, std::string_view arch, Source source,
                                 llvm::CodeGenFileType type) {
  std::unique_ptr<llvm::TargetMachine> &machine = machineFor(arch);
  setTarget(*unit.module, *machine);
  if (source == Source::Foreign)
    verify(*unit.module);

  std::string errors;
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
  // NVPTX's machine keeps the name of every parameter that it has seen.
  if (isNvidia(arch))
    machine.reset();
  if (!errors.empty())
    fail("LLVM could not generate code for {}: {}", arch, errors);
  return file;
}

} // namespace

void optimize(llvm::Module &module, std::string_view arch) {
  llvm::TargetMachine &machine = *machineFor(arch);
  setTarget(module, machine);
  verify(module);
  llvm::LoopAnalysisManager loopAnalyses;
  llvm::FunctionAnalysisManager analyses;
  llvm::CGSCCAnalysisManager callAnalyses;
  llvm::ModuleAnalysisManager moduleAnalyses;
  llvm::PassBuilder builder(&machine);
  builder.registerLoopAnalyses(loopAnalyses);
  builder.registerFunctionAnalyses(analyses);
  builder.crossRegisterProxies(loopAnalyses, analyses, callAnalyses, moduleAnalyses);

  llvm::FunctionPassManager passes;
  passes.addPass(llvm::EarlyCSEPass());
  passes.addPass(llvm::ADCEPass());
  // A loop that tests at its top would be restructured with a copy of all that it carries.
  passes.addPass(llvm::createFunctionToLoopPassAdaptor(llvm::LoopRotatePass()));
  passes.addPass(llvm::SimplifyCFGPass());
  passes.addPass(llvm::ADCEPass());
  for (llvm::Function &function : module) {
    if (function.isDeclaration())
      continue;
    passes.run(function, analyses);
    if (isNvidia(arch))
      continue;
    keepZeroScales(function);
    keepPhisWhole(function);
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
