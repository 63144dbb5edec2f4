// Runs LLVM's assembly parser into an ELF streamer.
#include "ISA/Assembler.h"

#include "ISA/Llvm.h"
#include "ISA/McTarget.h"
#include "ISA/Recovery.h"
#include "Support/Fail.h"

#include <llvm/MC/MCAsmBackend.h>
#include <llvm/MC/MCCodeEmitter.h>
#include <llvm/MC/MCContext.h>
#include <llvm/MC/MCObjectFileInfo.h>
#include <llvm/MC/MCObjectWriter.h>
#include <llvm/MC/MCParser/MCAsmParser.h>
#include <llvm/MC/MCParser/MCTargetAsmParser.h>
#include <llvm/MC/MCStreamer.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/SourceMgr.h>

#include <span>

namespace flyc::isa {
namespace {

void keepFirstError(const llvm::SMDiagnostic &diagnostic, void *context) {
  auto &error = *static_cast<std::string *>(context);
  if (!error.empty() || diagnostic.getKind() != llvm::SourceMgr::DK_Error)
    return;
  error = diagnostic.getMessage().str();
  if (llvm::StringRef line = diagnostic.getLineContents().trim(); !line.empty())
    error += " in '" + line.str() + "'";
}

/// Leaves a message in `error` if it fails.
std::vector<std::byte> runAssembler(std::string_view source, const McTarget &mc,
                                    std::string &error) {
  const llvm::Target &target = amdgpuTarget();
  llvm::Triple triple(amdgpuTriple);
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(source), llvm::SMLoc());
  sources.setDiagHandler(keepFirstError, &error);
  llvm::MCContext context(triple, mc.asmInfo.get(), mc.registers.get(), mc.subtarget.get(),
                          &sources, &mc.options);
  context.setDiagnosticHandler([&](const llvm::SMDiagnostic &diagnostic, auto &&...) {
    keepFirstError(diagnostic, &error);
  });
  std::unique_ptr<llvm::MCObjectFileInfo> sections(target.createMCObjectFileInfo(context, true));
  context.setObjectFileInfo(sections.get());

  llvm::SmallVector<char, 0> object;
  llvm::raw_svector_ostream stream(object);
  std::unique_ptr<llvm::MCAsmBackend> backend(
      target.createMCAsmBackend(*mc.subtarget, *mc.registers, mc.options));
  std::unique_ptr<llvm::MCObjectWriter> writer = backend->createObjectWriter(stream);
  std::unique_ptr<llvm::MCCodeEmitter> emitter(
      target.createMCCodeEmitter(*mc.instructions, context));
  std::unique_ptr<llvm::MCStreamer> streamer(target.createMCObjectStreamer(
      triple, context, std::move(backend), std::move(writer), std::move(emitter), *mc.subtarget));

  std::unique_ptr<llvm::MCAsmParser> parser(
      llvm::createMCAsmParser(sources, context, *streamer, *mc.asmInfo));
  std::unique_ptr<llvm::MCTargetAsmParser> targetParser(
      target.createMCAsmParser(*mc.subtarget, *parser, *mc.instructions, mc.options));
  parser->setTargetParser(*targetParser);
  if ((parser->Run(false) || context.hadError()) && error.empty())
    error = "LLVM gives no reason";
  std::span bytes = std::as_bytes(std::span(object.data(), object.size()));
  return {bytes.begin(), bytes.end()};
}

} // namespace

std::vector<std::byte> assemble(std::string_view source, Arch arch, unsigned waveSize) {
  const McTarget mc(arch, waveSize, "");
  std::vector<std::byte> object;
  std::string error;
  // Some divisions in an expression crash it, for one.
  if (auto crash = runRecoverably([&] { object = runAssembler(source, mc, error); }))
    error = "LLVM's assembler gave up: " + *crash;
  if (!error.empty())
    fail("cannot assemble for {}: {}", archName(arch), error);
  return object;
}

} // namespace flyc::isa
