// flyc run: compiles a kernel if need be, runs it on a GPU or the emulator, and checks the result.
#include "Input.h"
#include "Json.h"
#include "RunFindings.h"
#include "Terminal.h"

#include "Support/Fail.h"
#include "Support/Spelling.h"
#include "flyc/HostArray.h"
#include "flyc/Profile.h"
#include "flyc/Runtime.h"
#include "flyc/Trial.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

namespace flyc::cli {
namespace {

using Kind = Parameter::Kind;

/// The position of the tensor that `--in` (with `Kind::In`) or `--out` names.
size_t findTensor(const Plan &plan, const std::string &name, Kind direction) {
  std::vector<std::string> names;
  for (size_t i = 0; i < plan.parameters.size(); ++i) {
    const Parameter &parameter = plan.parameters[i];
    if (parameter.kind != direction && parameter.kind != Kind::InOut)
      continue;
    if (parameter.name == name)
      return i;
    names.push_back(parameter.name);
  }
  throw UsageError(unknownName(direction == Kind::In ? "input" : "output", name, names));
}

std::map<std::string, HostArray> readInputs(const Plan &plan, const Settings &files) {
  std::map<std::string, HostArray> inputs;
  for (const auto &[name, path] : files)
    inputs[name] = readNpy(path, plan.parameters[findTensor(plan, name, Kind::In)].type);
  return inputs;
}

/// The dimensions that the given arrays fix.
Settings sizesOf(const std::map<std::string, HostArray> &inputs, const Plan &plan, Device device) {
  std::vector<Argument> arguments(plan.parameters.size());
  for (const auto &[name, array] : inputs)
    arguments[findTensor(plan, name, Kind::In)] =
        TensorRef(device, nullptr, array.type(), array.shape());
  const Sizes inferred = detail::inferSizes(plan, arguments);
  Settings sizes;
  for (const Dimension &dimension : plan.dimensions)
    if (inferred.contains(dimension.name))
      sizes.set(dimension.name, inferred.at(dimension.name));
  return sizes;
}

std::string preview(const HostArray &array) {
  constexpr int64_t shown = 6;
  std::string text = array.describe();
  int64_t nans = 0;
  for (int64_t i = 0; i < array.size(); ++i) {
    if (i <= shown)
      text += i == shown ? ", ..." : fmt::format("{}{:.5g}", i == 0 ? " = " : ", ", array.get(i));
    nans += std::isnan(array.get(i));
  }
  return nans == 0 ? text : fmt::format("{} ({} NaN or never written)", text, nans);
}

Json toJson(const OutputCheck &check) {
  const Comparison &result = check.comparison;
  Json report = {{"ok", result.ok()},
                 {"mismatches", result.mismatches},
                 {"max_absolute_error", result.maxAbsoluteError},
                 {"max_relative_error", result.maxRelativeError},
                 {"tolerance",
                  {{"absolute", check.tolerance.absolute},
                   {"relative", check.tolerance.relative},
                   {"ulps", check.tolerance.ulps}}}};
  if (!result.ok())
    report["first_mismatch"] = {{"coordinate", result.first.coordinate},
                                {"actual", result.first.actual},
                                {"expected", result.first.expected}};
  return report;
}

Json toJson(const Profile &profile) {
  Json rows = Json::array();
  for (const auto &[launch, calls, microseconds] : profile.rows())
    rows.push_back({{"name", launch.name},
                    {"blocks", launch.blocks},
                    {"waves", launch.waves},
                    {"lds_bytes", launch.sharedBytes},
                    {"calls", calls},
                    {"microseconds", microseconds}});
  return rows;
}

/// While it lives, what is written to standard output goes to standard error.
class DivertedOutput {
public:
  DivertedOutput() {
    std::fflush(stdout);
    dup2(STDERR_FILENO, STDOUT_FILENO);
  }
  DivertedOutput(const DivertedOutput &) = delete;
  DivertedOutput &operator=(const DivertedOutput &) = delete;
  ~DivertedOutput() {
    std::fflush(stdout);
    dup2(original, STDOUT_FILENO);
    close(original);
  }

private:
  int original = dup(STDOUT_FILENO);
};

class RunCommand final : public Command {
public:
  void declare(Arguments &arguments) override {
    source.declare(arguments);
    arguments.option("--emulate", "TARGET", emulated, "Run on the emulator, as this target");
    arguments.option("--device", "N", deviceIndex, "Which GPU to run on (0)");
    arguments.flag("--check", check, "Compare every output element with the reference");
    arguments.flag("--graph", graph, "Launch by replaying a captured graph");
    arguments.flag("--profile", wantsProfile, "List each kernel's geometry and time");
    arguments.option("--in", "NAME=F.npy", inWords, "Read an input, and its sizes, from a file");
    arguments.option("--out", "NAME=F.npy", outWords, "Write an output to a file");
    arguments.option("--seed", "N", seed, "The seed of the random inputs (1)");
    arguments.flag("--json", json, "Print the report as JSON");
    arguments.footer(
        "Examples:\n"
        "  flyc run gemm dtype=mxfp4 M=33 N=256 K=512 --emulate gfx950 --graph --check\n"
        "  flyc run mine.cpp --in x=x.npy --out y=y.npy");
  }

  int run() override {
    const Settings given = Settings::parse(source.words);
    const Settings inFiles = Settings::parse(inWords), outFiles = Settings::parse(outWords);
    source.compileOptions();
    if (wantsProfile && graph)
      throw UsageError("--profile cannot see into a graph's replay; leave out --graph");
    if (!emulated.empty())
      requireTarget(emulated);
    const Input input(source);
    const Device device = openDevice(input);

    // The files' sizes may select another configuration, so they are read before it is settled.
    TrialOptions options{.graph = graph, .check = check, .seed = static_cast<uint64_t>(seed)};
    const Plan interface = input.interface(device.arch(), input.selection(given));
    for (const auto &[name, path] : outFiles)
      findTensor(interface, name, Kind::Out);
    options.inputs = readInputs(interface, inFiles);
    Settings settings = sizesOf(options.inputs, interface, device);
    settings.update(given);

    const Variant variant = hostSide(input, interface, settings);
    std::optional<Artifact> artifact;
    Trial trial;
    try {
      std::optional<DivertedOutput> diverted;
      if (json)
        diverted.emplace();
      artifact = input.build(device.arch(), input.selection(settings));
      if (wantsProfile)
        profile.emplace(device);
      trial = runTrial(device.load(*artifact), variant, settings, options);
    } catch (const UsageError &) {
      throw;
    } catch (const Error &error) {
      const std::optional<Finding> finding = findingIn(error.what());
      if (json)
        printFailure(error, finding, interface, device);
      if (!finding)
        throw;
      return failure; // The emulator has printed it.
    }
    const std::vector<Finding> findings = reportBankConflicts(device);
    const bool passed = trial.ok() && (findings.empty() || !source.strict);
    for (const auto &[name, path] : outFiles)
      writeNpy(path, trial.arguments[name]);

    // What was selected just now need not be what dialect text was traced with.
    if (!input.isRegistered() && interface.configuration.empty())
      trial.arguments.settings = variant.kernel().withDefaultInputs(settings);
    if (json)
      printReport(trial, variant, findings, passed, artifact->plan(), device);
    else
      printSummary(trial, variant, passed, artifact->plan(), device);
    return passed ? success : failure;
  }

private:
  Device openDevice(const Input &input) const {
    const int index =
        static_cast<int>(Settings{{"--device", deviceIndex}}.integer("--device", 0, 1023));
    if (!emulated.empty())
      return Device::emulate(emulated, index);
    const std::string arch = input.artifact() ? input.artifact()->plan().arch : "gfx950";
    if (isNvidia(arch) && Device::count() == 0)
      fail("{} needs an NVIDIA GPU: {}", arch, inspectCudaDriver().problem);
    if (index != 0 || Device::count() > 0 || !FLYC_COMPILER)
      return Device::open(index);
    fmt::print(stderr, "flyc: no GPU was found, so this emulates {}\n", arch);
    return Device::emulate(arch);
  }

  Variant hostSide(const Input &input, const Plan &plan, const Settings &settings) const {
    Variant variant = input.hostSide(plan, settings);
    if (input.isRegistered())
      return variant;
    if (check && !variant.kernel().reference)
      fail("--check needs a reference, and {} holds none; run the source that registers '{}'",
           source.input, plan.name);
    if (check) {
      input.requireReferenceFits(plan, variant);
      fmt::print(stderr, "flyc: checking against the library's {}{}\n", plan.name,
                 variant.kernel().params.empty() || !plan.configuration.empty()
                     ? ""
                     : "; give the parameters that it was compiled with");
    }
    if (check || !plan.configuration.empty())
      return variant;
    // The input maker could be told the wrong parameters.
    const auto plain = std::make_shared<RegisteredKernel>(variant.kernel());
    plain->inputs = nullptr;
    return Variant(plain, plan.arch, variant.params());
  }

  /// Prints and returns those that --allow leaves.
  std::vector<Finding> reportBankConflicts([[maybe_unused]] Device device) const {
    CheckReport report;
#if FLYC_COMPILER
    if (device.isEmulated())
      report.findings = bankConflictsIn(device.counters());
    report.applyPolicy(source.allow, source.strict);
    for (const Finding &finding : report.findings)
      fmt::print(stderr, "{}\n", finding.str());
#endif
    return report.findings;
  }

  static std::vector<std::string> outputsOf(const Plan &plan) {
    std::vector<std::string> names;
    for (const Parameter &parameter : plan.parameters)
      if (parameter.kind == Kind::Out || parameter.kind == Kind::InOut)
        names.push_back(parameter.name);
    return names;
  }

  void printSummary(const Trial &trial, const Variant &variant, bool passed, const Plan &plan,
                    Device device) const {
    fmt::print("{} {}\n", styled(plan.name, Style::Bold), trial.arguments.settings.str());
    if (!variant.explanation().empty())
      fmt::print("{}\n", variant.explanation());
    if (!variant.tunedBy().empty())
      fmt::print("tuned by {}\n", variant.tunedBy());
    fmt::print("ran on {}{}\n",
               device.isEmulated() ? "emulated " + device.arch()
                                   : fmt::format("{} ({})", device.name(), device.arch()),
               graph ? ", from a captured graph" : "");
    if (profile)
      fmt::print("{}", profile->str());
    if (check) {
      fmt::print("{}\n{}\n", trial.str(),
                 passed ? styled("PASS", Style::Good) : styled("FAIL", Style::Error));
      return;
    }
    for (const std::string &name : outputsOf(plan))
      fmt::print("{}: {}\n", name, preview(trial.arguments[name]));
  }

  Json startReport(const Plan &plan, Device device, const std::vector<Finding> &findings) const {
    Json list = Json::array();
    for (const Finding &finding : findings)
      list.push_back(cli::toJson(finding));
    return {{"name", plan.name}, {"arch", plan.arch}, {"emulated", device.isEmulated()},
            {"graph", graph},    {"seed", seed},      {"findings", list}};
  }

  void printFailure(const Error &error, const std::optional<Finding> &finding, const Plan &plan,
                    Device device) const {
    Json report =
        startReport(plan, device, finding ? std::vector{*finding} : std::vector<Finding>());
    report["error"] = error.what();
    report["passed"] = false;
    printJson(report);
  }

  void printReport(const Trial &trial, const Variant &variant, const std::vector<Finding> &findings,
                   bool passed, const Plan &plan, Device device) const {
    Json outputs = Json::object();
    for (const std::string &output : outputsOf(plan))
      outputs[output] = {{"dtype", name(trial.arguments[output].type())},
                         {"shape", trial.arguments[output].shape()}};
    for (const OutputCheck &result : trial.checks)
      outputs[result.name].update(toJson(result));
    Json report = startReport(plan, device, findings);
    report["settings"] = cli::toJson(trial.arguments.settings);
    if (!variant.explanation().empty())
      report["selection"] = variant.explanation();
    if (!variant.tunedBy().empty())
      report["tuned_by"] = variant.tunedBy();
    report["outputs"] = outputs;
    if (profile)
      report["profile"] = toJson(*profile);
    report["passed"] = check || !passed ? Json(passed) : Json();
    printJson(report);
  }

  InputArguments source;
  std::string emulated;
  std::vector<std::string> inWords, outWords;
  int64_t deviceIndex = 0;
  int64_t seed = 1;
  bool check = false;
  bool graph = false;
  bool wantsProfile = false;
  bool json = false;

  std::optional<Profile> profile;
};

} // namespace

std::unique_ptr<Command> makeRunCommand() { return std::make_unique<RunCommand>(); }

} // namespace flyc::cli
