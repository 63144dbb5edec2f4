// Records, reads and prints programs.
#include "Compiler/Program.h"

#include "Builder/Record.h"
#include "Compiler/ScreenText.h"
#include "Conversion/Passes.h"
#include "Dialect/Fly/Diagnostics.h"
#include "Support/Fail.h"

#include <mlir/AsmParser/AsmParser.h>
#include <mlir/IR/Verifier.h>

#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/SourceMgr.h>

namespace flyc {

Program::State::State() {
  context.loadDialect<fly::FlyDialect>();
  context.printOpOnDiagnostic(false);
  module = mlir::ModuleOp::create(mlir::UnknownLoc::get(&context));
}

fly::ProgramOp programIn(mlir::ModuleOp module) {
  return mlir::cast<fly::ProgramOp>(module.getBody()->front());
}

Program Program::trace(std::string_view name, const std::function<void(Kernel &)> &source,
                       std::string_view arch, std::string_view configuration) {
  const Target &target = Target::get(arch);
  auto state = std::make_shared<State>();
  state->name = name;
  state->arch = arch;
  state->configuration = configuration;
  record(*state->module, name, source, target);
  return Program(state);
}

Program Program::parse(std::string_view text, std::string_view fileName, std::string_view arch) {
  auto state = std::make_shared<State>();
  state->arch = Target::get(arch).name;
  constexpr std::string_view byteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(byteOrderMark))
    text.remove_prefix(byteOrderMark.size());
  screenText(text, TextSyntax::Mlir, fileName);

  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(text, fileName), {});
  fly::Diagnostics diagnostics(&state->context);
  mlir::Block *body = state->module->getBody();
  // Our operations are safe to verify only within a program.
  const mlir::ParserConfig config(&state->context, /*verifyAfterParse=*/false);
  if (mlir::failed(mlir::parseAsmSourceFile(sources, body, config)))
    throw diagnostics.take();
  if (auto outer =
          llvm::hasSingleElement(*body) ? mlir::dyn_cast<mlir::ModuleOp>(body->front()) : nullptr;
      outer && outer->getNumRegions() == 1 && outer->getRegion(0).hasOneBlock() &&
      outer.getBody()->args_empty() && outer->use_empty()) {
    body->getOperations().splice(body->end(), outer.getBody()->getOperations());
    outer.erase();
  }
  if (!llvm::hasSingleElement(*body) || !mlir::isa<fly::ProgramOp>(body->front()))
    fail("{}: expected one fly.program and nothing else", fileName);
  if (mlir::failed(mlir::verify(*state->module)))
    throw diagnostics.take();

  fly::ProgramOp program = programIn(*state->module);
  program.setArch(state->arch);
  state->name = program.getName();
  return Program(state);
}

const std::string &Program::name() const { return shared->name; }
const std::string &Program::arch() const { return shared->arch; }
const std::string &Program::configuration() const { return shared->configuration; }

std::string Program::text(bool withLocations) const {
  const std::lock_guard lock(shared->mutex);
  std::string text;
  llvm::raw_string_ostream os(text);
  shared->module.get().print(
      os, mlir::OpPrintingFlags().assumeVerified().enableDebugInfo(withLocations));
  return text;
}

Plan Program::signature() const {
  const std::lock_guard lock(shared->mutex);
  try {
    return fly::signatureOf(programIn(shared->module.get()));
  } catch (const fly::OpError &error) {
    throw fly::toError(error);
  }
}

} // namespace flyc
