// flyc estimate: the run time of a kernel or of any code object, from the timing model.
#include "Input.h"
#include "Json.h"
#include "Terminal.h"

#include "Support/Fail.h"
#include "Support/Files.h"
#include "flyc/Estimate.h"
#include "flyc/HostArray.h"
#include "flyc/Runtime.h"

#include <algorithm>
#include <map>
#include <ranges>

namespace flyc::cli {
namespace {

/// From "X", "X,Y" or "X,Y,Z".
std::array<uint32_t, 3> parseExtents(const char *option, const std::string &text) {
  std::array<uint32_t, 3> extents = {1, 1, 1};
  size_t axis = 0;
  for (const auto part : std::views::split(text, ',')) {
    if (axis == extents.size())
      throw UsageError(fmt::format("{} takes at most three numbers, not '{}'", option, text));
    const Settings number{{option, std::string(part.begin(), part.end())}};
    extents[axis++] = number.integer(option, 1, UINT32_MAX);
  }
  return extents;
}

std::map<std::string, HostArray> readInputs(const Plan &plan, const Settings &files) {
  std::map<std::string, HostArray> inputs;
  for (const auto &[name, path] : files) {
    const auto parameter = std::ranges::find(plan.parameters, name, &Parameter::name);
    inputs[name] =
        parameter == plan.parameters.end() ? HostArray() : readNpy(path, parameter->type);
  }
  return inputs;
}

std::string percent(double share) { return fmt::format("{:.0f}%", 100 * share); }

void printLaunch(const LaunchEstimate &launch, size_t stallCount) {
  fmt::print("\n{}: {:.1f} us, bound by {}\n", styled(launch.name, Style::Bold),
             launch.microseconds, launch.bound);
  if (launch.workgroups == 0)
    return;
  fmt::print("  {} workgroups ({} recorded), up to {} on a unit, at {:.2f} GHz\n",
             launch.workgroups, launch.sampledWorkgroups, launch.workgroupsPerUnit,
             launch.gigahertz);
  fmt::print("  {:.0f} TFLOP/s issued to the matrix pipes, {:.2f} TB/s to and from memory\n",
             launch.matrixFlops / launch.microseconds / 1e6,
             launch.memoryBytes / launch.microseconds / 1e6);

  std::multimap<double, std::string, std::greater<>> busy;
  for (const auto &[resource, share] : launch.utilization)
    busy.emplace(share, resource);
  constexpr double visibleShare = 0.005;
  std::string line;
  for (const auto &[share, resource] : busy)
    if (share >= visibleShare)
      line += fmt::format("{}{} {}", line.empty() ? "" : ", ", resource, percent(share));
  fmt::print("  busy: {}\n", line.empty() ? "nothing" : line);
  if (launch.bankConflictShare >= visibleShare)
    fmt::print("  bank conflicts take {} of the LDS's busy time\n",
               percent(launch.bankConflictShare));

  std::vector<std::vector<std::string>> rows = {{"wave time", "stall", "at", "instruction"}};
  for (const Stall &stall : launch.stalls)
    if (rows.size() <= stallCount)
      rows.push_back({fmt::format("{:.1f}%", 100 * stall.share), stall.reason, stall.place,
                      stall.instruction});
  if (rows.size() > 1)
    printTable(rows, 2);
}

Json toJson(const LaunchEstimate &launch) {
  Json stalls = Json::array();
  for (const Stall &stall : launch.stalls)
    stalls.push_back({{"place", stall.place},
                      {"reason", stall.reason},
                      {"share", stall.share},
                      {"instruction", stall.instruction}});
  return {{"name", launch.name},
          {"rank", launch.rank},
          {"microseconds", launch.microseconds},
          {"bound", launch.bound},
          {"utilization", launch.utilization},
          {"workgroups", launch.workgroups},
          {"recorded_workgroups", launch.sampledWorkgroups},
          {"workgroups_per_unit", launch.workgroupsPerUnit},
          {"gigahertz", launch.gigahertz},
          {"matrix_flops", launch.matrixFlops},
          {"memory_bytes", launch.memoryBytes},
          {"bank_conflict_share", launch.bankConflictShare},
          {"stalls", stalls}};
}

void requireModelled(const std::string &arch) {
  if (isNvidia(arch))
    fail("the model does not cover {}; time it on such a GPU with flyc bench", arch);
}

class EstimateCommand final : public Command {
public:
  void declare(Arguments &arguments) override {
    source.declare(arguments);
    arguments.option("--arch", "TARGET", arch, "The target, unless the input is compiled (gfx950)");
    arguments.option("--product", "NAME", options.product, "Another product of it, as MI308X");
    arguments.option("--in", "NAME=F.npy", inWords, "An input that steers the kernel");
    arguments.option("--grid", "X[,Y[,Z]]", grid, "Any code object: its workgroups");
    arguments.option("--block", "X[,Y[,Z]]", block, "Any code object: a workgroup's threads");
    arguments.option("--cluster", "X[,Y[,Z]]", cluster, "Any code object: a cluster's workgroups");
    arguments.option("--lds", "BYTES", ldsBytes, "Any code object: its dynamic LDS");
    arguments.option("--symbol", "NAME", symbol, "Any code object: which of its kernels");
    arguments.option("--arg", "[OFFSET=]TYPE:VALUE", argumentWords,
                     "Any code object: an i32, u32, i64, u64, f32, buffer:BYTES or npy:FILE");
    arguments.flag("--whole-grid", options.wholeGrid, "Simulate every workgroup, not a sample");
    arguments.flag("--every-trip", options.everyTrip, "Extrapolate no loop");
    arguments.option("--stalls", "N", stallCount, "How many stalls to list, up to 20 (5)");
    arguments.option("--trace", "FILE", tracePath, "Write a timeline for ui.perfetto.dev");
    arguments.flag("--json", json, "Print the report as JSON");
    arguments.footer("Examples:\n"
                     "  flyc estimate gemm M=8192 N=8192 K=8192 --arch gfx950 --trace gemm.json\n"
                     "  flyc estimate add.co --grid 4096 --block 256 --arg buffer:4194304 "
                     "--arg i32:1048576");
  }

  int run() override {
    Settings{{"--stalls", stallCount}}.integer("--stalls", 0, 20);
    if (!arch.empty())
      requireTarget(arch);
    requireModelled(arch);
    options.trace = !tracePath.empty();
    const bool isRaw =
        !(grid + block + cluster + symbol).empty() || ldsBytes != 0 || !argumentWords.empty();
    const Estimate result = isRaw ? estimateCodeObject() : estimateKernel();
    if (!arch.empty() && arch != result.arch)
      throw UsageError(fmt::format("{} is for {}, not {}", source.input, result.arch, arch));
    if (options.trace)
      writeFile(tracePath, result.trace);
    json ? printReport(result) : printSummary(result);
    return success;
  }

private:
  Estimate estimateCodeObject() {
    if (grid.empty() || block.empty())
      throw UsageError("a code object's launch needs both --grid and --block");
    if (!source.words.empty() || !inWords.empty())
      throw UsageError("with --grid, give the kernel's arguments with --arg");
    RawLaunch launch{symbol, parseExtents("--grid", grid), parseExtents("--block", block),
                     parseExtents("--cluster", cluster)};
    launch.dynamicSharedBytes = Settings{{"--lds", ldsBytes}}.integer("--lds", 0, UINT32_MAX);
    for (const std::string &word : argumentWords)
      launch.add(word);
    name = source.input;
    const std::string code = readFile(source.input);
    return estimate(std::as_bytes(std::span(code)), launch, options);
  }

  Estimate estimateKernel() {
    const Settings given = Settings::parse(source.words);
    const Input input(source);
    const std::string target = arch.empty() ? "gfx950" : arch;
    const Artifact artifact = input.build(target, input.selection(given));
    const Plan &plan = artifact.plan();
    requireModelled(plan.arch);
    name = plan.name;
    options.inputs = readInputs(plan, Settings::parse(inWords));

    const Variant variant = input.hostSide(plan, given);
    settings = variant.kernel().withDefaultInputs(given);
    settings.update(variant.params());
    return estimate(artifact, variant, given, options);
  }

  void printSummary(const Estimate &result) const {
    fmt::print("{} {}\n", styled(name, Style::Bold), settings.str());
    fmt::print("{} estimated for {} ({}, {})\n",
               styled(fmt::format("{:.1f} us", result.microseconds), Style::Bold), result.product,
               result.arch, result.calibrated ? "calibrated on GEMMs" : "uncalibrated");
    for (const LaunchEstimate &launch : result.launches)
      if (launch.rank == 0)
        printLaunch(launch, stallCount);
    if (!result.launches.empty() && result.launches.back().rank > 0)
      fmt::print("\nThese are rank 0's launches; --json has those of all {} ranks.\n",
                 result.launches.back().rank + 1);
  }

  void printReport(const Estimate &result) const {
    Json launches = Json::array();
    for (const LaunchEstimate &launch : result.launches)
      launches.push_back(toJson(launch));
    printJson({{"name", name},
               {"arch", result.arch},
               {"product", result.product},
               {"calibrated", result.calibrated},
               {"settings", cli::toJson(settings)},
               {"microseconds", result.microseconds},
               {"launches", launches}});
  }

  InputArguments source;
  EstimateOptions options;
  std::string arch, tracePath;
  std::vector<std::string> inWords;
  std::string grid, block, cluster, symbol;
  std::vector<std::string> argumentWords;
  int64_t ldsBytes = 0;
  int64_t stallCount = 5;
  bool json = false;

  // What was estimated, for the report.
  std::string name;
  Settings settings;
};

} // namespace

std::unique_ptr<Command> makeEstimateCommand() { return std::make_unique<EstimateCommand>(); }

} // namespace flyc::cli
