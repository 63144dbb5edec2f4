// flyc gate: holds each workload's counts and estimated time to committed goldens.
#include "Input.h"
#include "Json.h"
#include "Terminal.h"

#include "Support/Fail.h"
#include "Support/FileKind.h"
#include "Support/Files.h"
#include "Tune/Extension.h"
#include "Tune/Goldens.h"
#include "Tune/Meter.h"
#include "flyc/Runtime.h"
#include "flyc/Target.h"

#include <fmt/format.h>

#include <cstdlib>
#include <filesystem>
#include <set>

namespace flyc::cli {
namespace {

using namespace tune;
namespace fs = std::filesystem;
using Kernels = std::vector<std::shared_ptr<const RegisteredKernel>>;

/// Over all of an artifact's kernels: sums of what they hold, and the most that any needs.
Settings countsOf(const Artifact &artifact) {
  unsigned instructions = 0, hotLoop = 0, registers = 0, lds = 0, spills = 0, waterfalls = 0;
  for (const KernelStats &kernel : stats(artifact.bytes()).kernels) {
    instructions += kernel.instructions.total;
    hotLoop += kernel.hotLoop ? kernel.hotLoop->steadyPath.total : 0;
    registers = std::max(registers, kernel.declared.vgprs);
    lds = std::max(lds, kernel.ldsBytes);
    spills += kernel.vgprSpills + kernel.sgprSpills;
    waterfalls += kernel.waterfallLoops;
  }
  return {{"instructions", instructions},
          {"hot_loop", hotLoop},
          {"vgprs", registers},
          {"lds_bytes", lds},
          {"spills", spills},
          {"waterfalls", waterfalls}};
}

Json toJson(const GateResult &result) {
  auto figures = [](const std::optional<GateCase> &side) {
    return side ? cli::toJson(side->figures) : Json();
  };
  return {{"kernel", result.any().kernel},
          {"arch", result.any().arch},
          {"workload", cli::toJson(result.any().workload)},
          {"method", result.any().note},
          {"golden", figures(result.golden)},
          {"current", figures(result.current)},
          {"failures", result.failures},
          {"gains", result.gains}};
}

class GateCommand final : public Command {
public:
  void declare(Arguments &arguments) override {
    arguments.positional("GOLDENS", goldens,
                         "A folder with a NAME.txt for each kernel, or one such file");
    arguments.positionals("INPUT", inputs,
                          "Library kernels, and .cpp or .so files (the whole library)");
    arguments.option("-I,--include", "DIR", includeFolders, "A folder of headers for a .cpp file");
    arguments.flag("--update", update, "Write today's figures as these kernels' goldens");
    arguments.flag("--json", json, "Print the report as JSON");
    arguments.footer("Examples:\n"
                     "  flyc gate goldens mine.cpp --update\n"
                     "  flyc gate goldens mine.cpp");
  }

  int run() override {
    // The result must not depend on whose computer it is.
    setenv("FLYC_TUNING", "", /*overwrite=*/0);
    const Kernels kernels = readKernels();
    if (isOneFile() && kernels.size() > 1)
      throw UsageError("one file holds one kernel's goldens; name that kernel, or give a folder");
    const std::vector<GateCase> known = readGoldens(kernels);
    std::vector<GateCase> current;
    for (const auto &kernel : kernels)
      evaluate(kernel, current);

    const std::vector<GateResult> results = compareWithGoldens(known, current);
    const bool isComplete =
        std::ranges::none_of(current, [](const GateCase &c) { return c.figures.empty(); });
    const auto failed = std::ranges::count_if(
        results, [](const GateResult &result) { return !result.failures.empty(); });
    const bool passed = update ? isComplete : failed == 0;
    if (update && isComplete)
      writeGoldens(kernels, current);
    if (json)
      printReport(results, passed);
    else
      printSummary(results, failed, passed);
    return passed ? success : failure;
  }

private:
  bool isOneFile() const { return hasExtension(goldens, ".txt"); }
  std::string fileOf(const std::string &kernel) const {
    return isOneFile() ? goldens : (fs::path(goldens) / (kernel + ".txt")).string();
  }

  Kernels readKernels() const {
    const Registry library = libraryKernels();
    Kernels kernels;
    auto add = [&](const Registry &registry, const std::string &name) {
      if (std::ranges::count(kernels, name, &RegisteredKernel::name))
        throw UsageError(fmt::format("two of the kernels are called {}", name));
      kernels.push_back(registry.get(name));
    };
    for (const std::string &input : inputs.empty() ? library.names() : inputs) {
      const FileKind kind = kindOfFile(input);
      if (kind != FileKind::Source && kind != FileKind::SharedLibrary) {
        add(library, input);
        continue;
      }
      const Registry plugin = pluginKernels({.input = input, .includeFolders = includeFolders});
      for (const std::string &name : plugin.names())
        add(plugin, name);
    }
    return kernels;
  }

  /// A check reads every file, so that no golden can go unseen. An update reads what it replaces.
  std::vector<GateCase> readGoldens(const Kernels &kernels) const {
    if (!update && !fs::exists(goldens))
      fail("{} does not exist; --update writes the first goldens", goldens);
    std::set<std::string> files;
    for (const auto &kernel : kernels)
      if (fs::exists(fileOf(kernel->name)))
        files.insert(fileOf(kernel->name));
    if (!update && !isOneFile() && !fs::is_directory(goldens))
      throw UsageError(goldens + " is neither a folder nor a .txt file");
    if (!update && !isOneFile())
      for (const fs::directory_entry &entry : fs::directory_iterator(goldens))
        if (hasExtension(entry.path(), ".txt"))
          files.insert(entry.path());
    std::vector<GateCase> cases;
    for (const std::string &file : files)
      std::ranges::move(parseGoldens(readTextFile(file), file), std::back_inserter(cases));
    return cases;
  }

  static void evaluate(const std::shared_ptr<const RegisteredKernel> &kernel,
                       std::vector<GateCase> &cases) {
    // A mistyped target would leave its workload out of the gate for good.
    for (const RegisteredKernel::Example &workload : kernel->workloads)
      std::ranges::for_each(workload.targets, requireTarget);
    const size_t before = cases.size();
    for (const Target &target : Target::all())
      for (const RegisteredKernel::Example &workload : kernel->workloads)
        if (!isNvidia(target.name) && workload.appliesTo(target.name))
          cases.push_back(evaluate(kernel, std::string(target.name), workload.settings));
    if (cases.size() == before)
      cases.push_back({.kernel = kernel->name,
                       .arch = "any target",
                       .note = "it declares no .workload(...) for a target that the model covers"});
  }

  static GateCase evaluate(const std::shared_ptr<const RegisteredKernel> &kernel,
                           const std::string &arch, const Settings &workload) {
    GateCase result{kernel->name, arch, workload};
    try {
      const Variant variant(kernel, arch,
                            kernel->withDefaultInputs(workload.only(kernel->settingNames())));
      const Contender contender{compile(variant), variant, inputsOf(*kernel, workload)};
      const std::unique_ptr<Meter> model = makeModelMeter({});
      Settings figures{{"microseconds", fmt::format("{:.2f}", model->time(contender))}};
      figures.update(countsOf(contender.artifact));
      result.figures = figures;
      result.note = model->method();
    } catch (const Error &error) {
      result.note = error.what();
    }
    return result;
  }

  void writeGoldens(const Kernels &kernels, const std::vector<GateCase> &current) const {
    for (const auto &kernel : kernels) {
      std::vector<GateCase> own = current;
      std::erase_if(own, [&](const GateCase &c) { return c.kernel != kernel->name; });
      fs::create_directories(fs::absolute(fileOf(kernel->name)).parent_path());
      writeFile(fileOf(kernel->name), formatGoldens(own));
    }
  }

  static void printReport(const std::vector<GateResult> &results, bool passed) {
    Json cases = Json::array();
    for (const GateResult &result : results)
      cases.push_back(toJson(result));
    printJson({{"passed", passed}, {"cases", cases}});
  }

  static bool isEvaluated(const std::vector<GateResult> &results, const std::string &kernel) {
    return std::ranges::any_of(results, [&](const GateResult &result) {
      return result.current && result.current->kernel == kernel;
    });
  }

  void printSummary(const std::vector<GateResult> &results, int64_t failed, bool passed) const {
    for (const GateResult &result : results) {
      const bool hasFigures = result.current && !result.current->figures.empty();
      const std::string verdict = result.failures.empty() ? "ok  "
                                  : update && passed      ? "new "
                                                          : styled("FAIL", Style::Error);
      fmt::print("{} {}{}\n", verdict, result.any().title(),
                 hasFigures ? fmt::format(": {} us, {}", result.any().figures.text("microseconds"),
                                          result.any().note)
                            : "");
      for (const std::string &failure : result.failures)
        fmt::print("       {}\n", failure);
      if (!result.current && !update && !isEvaluated(results, result.any().kernel))
        fmt::print("       give that kernel too, or delete its file if it is gone\n");
      for (const std::string &gain : result.gains)
        fmt::print("       {}{}\n", gain, update ? "" : "; --update would keep this gain");
    }
    if (update)
      fmt::print("{}\n", passed ? "wrote " + goldens : "wrote nothing: not all was evaluated");
    else if (passed)
      fmt::print("{}: all {} cases\n", styled("PASS", Style::Good), results.size());
    else
      fmt::print("{}: {} of {} cases; if that is intended, run again with --update\n",
                 styled("FAIL", Style::Error), failed, results.size());
  }

  std::string goldens;
  std::vector<std::string> inputs;
  std::vector<std::string> includeFolders;
  bool update = false;
  bool json = false;
};

} // namespace

std::unique_ptr<Command> makeGateCommand() { return std::make_unique<GateCommand>(); }

} // namespace flyc::cli
