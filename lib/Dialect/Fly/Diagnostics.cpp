#include "Dialect/Fly/Diagnostics.h"

namespace fly {
namespace {

/// "file:line: " or, for text with columns, "file:line:column: ". Empty if unknown.
std::string prefixOf(Location loc) {
  const auto place = loc->findInstanceOf<FileLineColLoc>();
  if (!place)
    return "";
  const std::string line = fmt::format("{}:{}:", place.getFilename().str(), place.getLine());
  return place.getColumn() == 0 ? line + " " : fmt::format("{}{}: ", line, place.getColumn());
}

} // namespace

Diagnostics::Diagnostics(MLIRContext *context)
    : handler(context, [this](Diagnostic &diagnostic) {
        if (diagnostic.getSeverity() != DiagnosticSeverity::Error || !text.empty())
          return success();
        const std::string prefix = prefixOf(diagnostic.getLocation());
        isLocated = !prefix.empty();
        text = (isLocated ? prefix + "error: " : "") + diagnostic.str();
        for (const Diagnostic &note : diagnostic.getNotes())
          text += "\n  note: " + prefixOf(note.getLocation()) + note.str();
        return success();
      }) {}

flyc::Error Diagnostics::take() {
  const std::string message = std::exchange(text, "");
  return isLocated ? flyc::Error::fromDiagnostics(message) : flyc::Error(message);
}

flyc::Error toError(const OpError &error) {
  const std::string prefix = prefixOf(error.loc);
  return prefix.empty() ? flyc::Error(error.message)
                        : flyc::Error::fromDiagnostics(prefix + "error: " + error.message);
}

} // namespace fly
