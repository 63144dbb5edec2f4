// Prints a code object with labels, and with the author's lines among the instructions.
#include "ISA/Check/Function.h"
#include "Support/Files.h"
#include "Support/Text.h"
#include "flyc/Check.h"
#include "flyc/Error.h"

#include <fmt/core.h>

#include <filesystem>
#include <map>
#include <sstream>

namespace flyc::isa {
namespace {

std::string textOrNothing(const std::string &path) {
  try {
    std::error_code ignored;
    return std::filesystem::is_regular_file(path, ignored) ? readTextFile(path) : "";
  } catch (const Error &) {
    return "";
  }
}

class SourceFiles {
public:
  /// "gemm.cpp:31: its text", or without the text if the file is not here.
  std::string describe(const SourceLine &where) {
    std::string name = std::filesystem::path(where.file).filename();
    const std::vector<std::string> &lines = linesOf(where.file);
    if (where.line > lines.size())
      return fmt::format("{}:{}", name, where.line);
    std::string_view text = lines[where.line - 1];
    text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
    return fmt::format("{}:{}: {}", name, where.line, text);
  }

private:
  const std::vector<std::string> &linesOf(const std::string &path) {
    auto [file, isNew] = files.try_emplace(path);
    if (isNew) {
      std::istringstream in(textOrNothing(path));
      for (std::string line; std::getline(in, line);)
        file->second.push_back(line);
    }
    return file->second;
  }

  std::map<std::string, std::vector<std::string>> files;
};

/// The text has only the low eight bits of a gfx1250 register's number.
std::string highRegisterComment(const Step &step) {
  std::string names;
  bool anyHigh = false;
  forEachOperation(step, [&](const Operation &operation) {
    for (const Operand &operand : operation.operands)
      if (operand.kind == OperandKind::Vgpr) {
        names += (names.empty() ? " ; " : ", ") + toString(operand);
        anyHigh |= operand.index > 255;
      }
  });
  return anyHigh ? names : "";
}

std::map<uint64_t, std::string> nameBranchTargets(const Function &function, size_t number) {
  std::map<uint64_t, std::string> labels;
  for (const Step &step : function.steps)
    if (step.branchTarget && function.stepAt(*step.branchTarget))
      labels.try_emplace(*step.branchTarget);
  unsigned next = 1;
  for (auto &[address, label] : labels)
    label = fmt::format(".LBB{}_{}", number, next++);
  return labels;
}

std::string textOf(const Step &step, const std::map<uint64_t, std::string> &labels) {
  auto label = step.branchTarget ? labels.find(*step.branchTarget) : labels.end();
  if (label == labels.end())
    return step.text + highRegisterComment(step);
  if (startsWithAny(step.mnemonic, {"s_branch", "s_cbranch", "s_call"}))
    return step.text.substr(0, step.text.rfind(' ') + 1) + label->second;
  return step.text + " ; " + label->second;
}

} // namespace
} // namespace flyc::isa

std::string flyc::disassemble(std::span<const std::byte> codeObject, bool withSource) {
  using namespace isa;
  CodeObject object = CodeObject::load(codeObject);
  SourceFiles sources;
  std::string out;
  size_t number = 0;
  for (const Function &function : decodeFunctions(object)) {
    out += fmt::format("{}{}:\n", out.empty() ? "" : "\n", function.name);
    std::map<uint64_t, std::string> labels = nameBranchTargets(function, number++);
    std::optional<SourceLine> shown;
    for (const Step &step : function.steps) {
      if (auto label = labels.find(step.address); label != labels.end()) {
        out += label->second + ":\n";
        shown.reset();
      }
      std::optional<SourceLine> line = withSource ? object.sourceLine(step.address) : std::nullopt;
      if (line && line != shown) {
        out += "; " + oneLine(sources.describe(*line)) + "\n";
        shown = line;
      }
      out += "  " + textOf(step, labels) + "\n";
    }
  }
  return out;
}
