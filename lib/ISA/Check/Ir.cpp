// Reads LLVM IR for the checker.
#include "ISA/Check/Ir.h"

#include "ISA/Llvm.h"
#include "Support/Fail.h"

#include <llvm/AsmParser/AsmParserContext.h>
#include <llvm/AsmParser/LLParser.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/DIBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Support/SourceMgr.h>

namespace flyc::isa {
namespace {

void attachOwnLines(llvm::Module &module, const llvm::AsmParserContext &positions) {
  llvm::DIBuilder builder(module);
  llvm::DIFile *file = builder.createFile(module.getModuleIdentifier(), "");
  builder.createCompileUnit(llvm::dwarf::DW_LANG_C, file, "flyc check", true, "", 0, "",
                            llvm::DICompileUnit::LineTablesOnly);
  llvm::DISubroutineType *type = builder.createSubroutineType(builder.getOrCreateTypeArray({}));
  auto lineOf = [](std::optional<llvm::FileLocRange> at) { return at ? at->Start.Line + 1 : 0; };
  for (llvm::Function &function : module) {
    if (function.isDeclaration())
      continue;
    unsigned line = lineOf(positions.getFunctionLocation(&function));
    function.setSubprogram(builder.createFunction(file, function.getName(), "", file, line, type,
                                                  line, llvm::DINode::FlagZero,
                                                  llvm::DISubprogram::SPFlagDefinition));
    for (llvm::Instruction &instruction : llvm::instructions(function))
      instruction.setDebugLoc(llvm::DILocation::get(
          module.getContext(), lineOf(positions.getInstructionLocation(&instruction)), 0,
          function.getSubprogram()));
  }
  builder.finalize();
  if (!module.getModuleFlag("Debug Info Version"))
    module.addModuleFlag(llvm::Module::Warning, "Debug Info Version", llvm::DEBUG_METADATA_VERSION);
}

void verify(const llvm::Module &module) {
  std::string problems;
  llvm::raw_string_ostream stream(problems);
  if (llvm::verifyModule(module, &stream))
    fail("the IR is not valid: {}", llvm::StringRef(problems).trim().str());
}

std::unique_ptr<llvm::Module> readText(std::unique_ptr<llvm::MemoryBuffer> buffer,
                                       llvm::LLVMContext &context) {
  std::string name = buffer->getBufferIdentifier().str();
  llvm::StringRef text = buffer->getBuffer();
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(std::move(buffer), llvm::SMLoc());
  auto module = std::make_unique<llvm::Module>(name, context);
  llvm::SMDiagnostic error;
  llvm::AsmParserContext positions;
  // Upgrading debug information would abort on IR that does not verify.
  llvm::LLParser parser(text, sources, error, module.get(), nullptr, context, nullptr, &positions);
  if (parser.Run(/*UpgradeDebugInfo=*/false))
    fail(Loc{name.c_str(), error.getLineNo()}, "neither a code object nor LLVM IR: {}",
         error.getMessage().str());
  verify(*module);
  if (module->debug_compile_units().empty())
    attachOwnLines(*module, positions);
  return module;
}

} // namespace

std::unique_ptr<llvm::Module> readIr(std::string_view ir, std::string_view name,
                                     llvm::LLVMContext &context) {
  auto buffer = llvm::MemoryBuffer::getMemBufferCopy(ir, name);
  std::unique_ptr<llvm::Module> module;
  if (ir.starts_with("BC\xc0\xde")) {
    auto parsed = llvm::parseBitcodeFile(*buffer, context);
    if (!parsed)
      fail("the bitcode is damaged: {}", llvm::toString(parsed.takeError()));
    module = std::move(*parsed);
    verify(*module);
  } else {
    module = readText(std::move(buffer), context);
  }
  if (module->getTargetTriple().empty())
    module->setTargetTriple(llvm::Triple(amdgpuTriple));
  if (!module->getTargetTriple().isAMDGCN())
    fail("the IR is for {}, not for {}", module->getTargetTriple().str(), amdgpuTriple);
  if (llvm::all_of(*module, [](const llvm::Function &f) { return f.isDeclaration(); }))
    fail("neither a code object nor LLVM IR that defines a function");
  return module;
}

Arch archOf(const llvm::Module &module, std::string_view requested) {
  std::optional<Arch> arch;
  if (!requested.empty())
    arch = parseArch(requested);
  for (const llvm::Function &function : module) {
    std::string_view cpu = function.getFnAttribute("target-cpu").getValueAsString();
    if (cpu.empty() || function.isDeclaration())
      continue;
    if (arch && *arch != parseArch(cpu))
      fail("'{}' is for {}, not for {}", function.getName().str(), cpu, archName(*arch));
    arch = parseArch(cpu);
  }
  if (!arch)
    fail("no function has a \"target-cpu\"; name the GPU, as in --arch gfx950");
  return *arch;
}

} // namespace flyc::isa
