// Checks LLVM IR: its inline assembly as it stands, and the rest as machine code.
#include "Compiler/CodeGen.h"
#include "Compiler/ScreenText.h"
#include "ISA/Check/Ir.h"
#include "ISA/Recovery.h"
#include "Support/Fail.h"

#include <fmt/core.h>
#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/Regex.h>

namespace flyc {
namespace {

/// LLVM's readers may crash or abort on damaged input.
LlvmUnit readUnit(std::string_view ir, std::string_view name) {
  if (!ir.starts_with("BC\xc0\xde"))
    screenText(ir, TextSyntax::LlvmIr, name);
  LlvmUnit unit{std::make_unique<llvm::LLVMContext>()};
  std::exception_ptr refusal;
  const std::optional<std::string> crash = runRecoverably([&] {
    try {
      unit.module = isa::readIr(ir, name, *unit.context);
    } catch (...) {
      refusal = std::current_exception();
    }
  });
  if (crash) {
    std::ignore = unit.context.release();
    fail("the IR is damaged, and LLVM could not read it: {}", *crash);
  }
  if (refusal)
    std::rethrow_exception(refusal);
  return unit;
}

/// LLVM refuses such a kernel, so there is no descriptor for the checker to find it in.
std::optional<Finding> asLdsOverflow(const Error &error, std::string_view name, isa::Arch arch) {
  llvm::Regex pattern(
      R"(local memory \(([0-9]+)\) exceeds limit \(([0-9]+)\) in function '([^']*)')");
  llvm::SmallVector<llvm::StringRef> groups;
  if (!pattern.match(error.what(), &groups))
    return std::nullopt;
  return Finding{.id = "lds-overflow",
                 .kernel = groups[3].str(),
                 .file = std::string(name),
                 .message = fmt::format("the kernel needs {} bytes of LDS, and {} has {}",
                                        groups[1].str(), isa::archName(arch), groups[2].str())};
}

CheckReport checkAsMachineCode(LlvmUnit unit, std::string_view name, isa::Arch arch) {
  try {
    return check(generateObject(std::move(unit), isa::archName(arch), Source::Foreign));
  } catch (const Error &error) {
    std::optional<Finding> overflow = asLdsOverflow(error, name, arch);
    if (!overflow)
      throw;
    return {.arch = std::string(isa::archName(arch)),
            .kernels = {overflow->kernel},
            .findings = {*overflow},
            .unanalysed = {"the machine code, since LLVM generates none"}};
  }
}

} // namespace

CheckReport checkLlvmIr(std::string_view ir, std::string_view name, std::string_view arch) {
  LlvmUnit unit = readUnit(ir, name);
  isa::Arch target = isa::archOf(*unit.module, arch);
  CheckReport ofIr;
  isa::checkInlineAssembly(*unit.module, target, ofIr);

  CheckReport report = checkAsMachineCode(std::move(unit), name, target);
  report.findings.insert(report.findings.begin(), ofIr.findings.begin(), ofIr.findings.end());
  report.unanalysed.insert(report.unanalysed.begin(), ofIr.unanalysed.begin(),
                           ofIr.unanalysed.end());
  return report;
}

} // namespace flyc
