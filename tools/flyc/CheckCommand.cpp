// flyc check: the static checks, on code objects and LLVM IR.
#include "Command.h"
#include "Json.h"
#include "Terminal.h"

#include "Support/Files.h"
#include "Support/Text.h"
#include "flyc/Check.h"
#include "flyc/Settings.h"

#include <fmt/core.h>

namespace flyc::cli {
namespace {

std::string counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

Json toJson(const std::string &path, const CheckReport &report) {
  Json findings = Json::array();
  for (const Finding &finding : report.findings)
    findings.push_back(cli::toJson(finding));
  return {{"path", path},
          {"arch", report.arch},
          {"kernels", report.kernels},
          {"findings", findings},
          {"unanalysed", report.unanalysed}};
}

void print(const std::string &path, const CheckReport &report) {
  size_t errors = 0;
  for (Finding finding : report.findings) {
    errors += finding.severity == Severity::Error;
    if (finding.file.empty())
      finding.file = path;
    fmt::print("{}\n", finding.str());
  }
  for (const std::string &gap : report.unanalysed)
    fmt::print("{}: not analysed: {}\n", path, gap);
  size_t warnings = report.findings.size() - errors;
  std::string verdict = report.findings.empty()
                            ? "no findings"
                            : counted(errors, "error") + ", " + counted(warnings, "warning");
  fmt::print("{}: {} for {}: {}\n", path, counted(report.kernels.size(), "kernel"), report.arch,
             styled(verdict, errors     ? Style::Error
                             : warnings ? Style::Warning
                                        : Style::Good));
}

class CheckCommand : public Command {
public:
  void declare(Arguments &arguments) override {
    arguments.positionals("FILE", paths, "Code objects, or LLVM IR as text or bitcode",
                          Arguments::Need::Required);
    arguments.option("--arch", "TARGET", arch, "The target of IR that names none");
    arguments.option("--allow", "ID", allowed, "Leave out the findings with this id");
    arguments.flag("--strict", strict, "Make warnings errors");
    arguments.flag("--json", json, "Print the report as JSON");
    arguments.footer("The exit status is 1 if any file has an error or cannot be read.");
  }

  int run() override {
    try {
      CheckReport().applyPolicy(allowed, strict);
    } catch (const Error &unknownId) {
      throw UsageError(unknownId.what());
    }
    bool failed = false;
    Json files = Json::array();
    for (const std::string &path : paths) {
      try {
        CheckReport report = checkFile(path);
        report.applyPolicy(allowed, strict);
        failed |= report.hasErrors();
        if (json)
          files.push_back(toJson(path, report));
        else
          print(path, report);
      } catch (const Error &error) { // One bad file must not hide the rest.
        failed = true;
        std::fflush(stdout);
        fmt::print(stderr, "{}{}\n", error.isLocated() ? "" : path + ": error: ", error.what());
        files.push_back({{"path", path}, {"error", error.what()}});
      }
    }
    if (json)
      printJson({{"files", files}});
    return failed ? failure : success;
  }

private:
  CheckReport checkFile(const std::string &path) const {
    std::string bytes = readFile(path);
    if (bytes.starts_with("BC\xc0\xde"))
      return checkLlvmIr(bytes, path, arch);
    // Text may have zero bytes too, but only as UTF-16, which starts with a byte order mark.
    bool isBinary = bytes.find('\0') != std::string::npos && uint8_t(bytes[0]) < 0xfe;
    if (!isBinary)
      return checkLlvmIr(decodeText(bytes, path), path, arch);
    CheckReport report = check(std::as_bytes(std::span(bytes)));
    if (!arch.empty() && arch.substr(0, arch.find(':')) != report.arch)
      throw Error(fmt::format("the code object is for {}, not for {}", report.arch, arch));
    return report;
  }

  std::vector<std::string> paths;
  std::string arch;
  std::vector<std::string> allowed;
  bool strict = false;
  bool json = false;
};

} // namespace

std::unique_ptr<Command> makeCheckCommand() { return std::make_unique<CheckCommand>(); }

} // namespace flyc::cli
