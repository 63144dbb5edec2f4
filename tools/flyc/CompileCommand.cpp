// flyc compile: a kernel to a code object, a header, or the text of a stage on the way.
#include "Input.h"
#include "Json.h"
#include "Terminal.h"

#include "Support/Fail.h"
#include "Support/Files.h"
#include "flyc/Runtime.h"

#include <fmt/format.h>
#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <sstream>

namespace flyc::cli {
namespace {

using Clock = std::chrono::steady_clock;
using Phases = std::vector<CompileLog::Phase>;

/// The time since `start`, which then moves to now.
CompileLog::Phase lap(std::string name, Clock::time_point &start) {
  const Clock::time_point before = std::exchange(start, Clock::now());
  return {std::move(name), std::chrono::duration<double, std::milli>(start - before).count()};
}

const char *nameOf(CompileLog::Origin origin) {
  constexpr const char *names[] = {"compiled", "memory", "disk"};
  return names[static_cast<int>(origin)];
}

/// None for PTX, to which only the driver gives registers.
std::vector<KernelStats> kernelsOf(const Artifact &artifact) {
  return isNvidia(artifact.plan().arch) ? std::vector<KernelStats>()
                                        : stats(artifact.bytes()).kernels;
}

std::string summarise(const KernelStats &kernel, const std::string &arch) {
  std::string line = fmt::format("{} for {}: {} VGPRs", kernel.name, arch, kernel.used.vgprs);
  if (kernel.used.agprs > 0)
    line += fmt::format(", {} AGPRs", kernel.used.agprs);
  line += fmt::format(", {} SGPRs, {} bytes of LDS", kernel.used.sgprs, kernel.ldsBytes);
  if (kernel.scratchBytes > 0)
    line += fmt::format(", {} bytes of scratch", kernel.scratchBytes);
  return line + fmt::format(", {} instructions, occupancy {}", kernel.instructions.total,
                            kernel.occupancy);
}

Json toJson(const Phases &phases) {
  Json list = Json::array();
  for (const auto &[name, milliseconds] : phases)
    list.push_back({{"name", name}, {"milliseconds", milliseconds}});
  return list;
}

Json toJson(const CompileResult &result) {
  Json kernels = Json::array(), findings = Json::array();
  for (const KernelStats &kernel : kernelsOf(result.get()))
    kernels.push_back({{"name", kernel.name},
                       {"vgprs", kernel.used.vgprs},
                       {"agprs", kernel.used.agprs},
                       {"sgprs", kernel.used.sgprs},
                       {"lds_bytes", kernel.ldsBytes},
                       {"scratch_bytes", kernel.scratchBytes},
                       {"instructions", kernel.instructions.total},
                       {"occupancy", kernel.occupancy}});
  for (const Finding &finding : result.log.findings)
    findings.push_back(cli::toJson(finding));
  return {{"signature", signature(result.get().plan())},
          {"origin", nameOf(result.log.origin)},
          {"kernels", kernels},
          {"findings", findings},
          {"phases", toJson(result.log.phases)}};
}

void printTimes(const Phases &phases) {
  double total = 0;
  for (const auto &[name, milliseconds] : phases) {
    fmt::print(stderr, "{:10.2f} ms  {}\n", milliseconds, name);
    total += milliseconds;
  }
  fmt::print(stderr, "{:10.2f} ms  total\n", total);
}

/// As GCC and Clang do, it leaves a colon alone: CMake would not read the escape that Make wants.
std::string escapedForMake(const std::string &path) {
  // Make would run what follows as a command.
  if (path.find_first_of(";\t\n") != std::string::npos)
    fail("--depfile cannot list '{}': Make has no way to write a semicolon, tab or line end", path);
  std::string text;
  for (char letter : path) {
    if (letter == ' ' || letter == '#' || letter == '$')
      text += letter == '$' ? '$' : '\\';
    text += letter;
  }
  return text;
}

std::string makeRule(const std::string &target, const std::vector<std::string> &dependencies) {
  std::string rule = escapedForMake(target) + ':';
  for (const std::string &dependency : dependencies)
    rule += " \\\n  " + escapedForMake(dependency);
  return rule + '\n';
}

class CompileCommand final : public Command {
public:
  void declare(Arguments &arguments) override {
    source.declare(arguments);
    arguments.option("--arch", "TARGET", archWords,
                     "The target; a header takes several, as in gfx942,gfx950");
    arguments.choice("--emit", format, {"fly", "rocdl", "nvvm", "llvm", "isa", "hsaco", "header"},
                     "What to produce (hsaco)");
    arguments.option("-o,--output", "FILE", output,
                     "Where to write, - for standard output (NAME.hsaco, NAME.h, or - for text)");
    arguments.option("--name", "NAME", headerName, "What a header's functions start with");
    arguments.option("--depfile", "FILE", depfile, "List the files read, for Make or Ninja");
    arguments.flag("--time", time, "Show the time that each phase took");
    arguments.flag("--json", json, "Print the report as JSON");
    arguments.footer("Examples:\n"
                     "  flyc compile gemm dtype=mxfp4 --arch gfx950\n"
                     "  flyc compile mine.cpp --arch gfx942 --emit isa\n"
                     "  flyc compile vector_add --arch gfx942,gfx950 --emit header -o add.h");
  }

  int run() override {
    const std::vector<std::string> targets = readTargets();
    const CompileOptions options = source.compileOptions();
    const Settings settings = Settings::parse(source.words);
    checkDestination();

    Phases phases;
    Clock::time_point start = Clock::now();
    const Input input(source);
    phases.push_back(lap("load the input", start));
    std::vector<Program> programs;
    programs.reserve(targets.size());
    for (const std::string &arch : targets)
      programs.push_back(input.program(arch, settings));
    phases.push_back(lap(input.isRegistered() ? "trace" : "parse", start));

    std::vector<CompileResult> results;
    std::string product;
    if (const std::optional<Stage> stage = textStage()) {
      product = emit(programs.front(), *stage);
      phases.push_back(lap("lower and print", start));
    } else {
      results = compileAll(programs, options);
      product = package(results);
    }
    if (output.empty())
      output = programs.front().name() + (format == "header" ? ".h" : ".hsaco");
    write(product, input);

    if (json)
      printReport(input, settings, programs, results, phases);
    else
      printSummary(results, phases);
    return success;
  }

private:
  std::vector<std::string> readTargets() const {
    std::vector<std::string> targets;
    for (const std::string &word : archWords) {
      std::istringstream list(word);
      for (std::string arch; std::getline(list, arch, ',');) {
        requireTarget(arch);
        if (!std::ranges::count(targets, arch))
          targets.push_back(arch);
      }
    }
    if (targets.empty())
      throw UsageError("compile never guesses a target; give one, such as --arch gfx950");
    if (targets.size() > 1 && format != "header")
      throw UsageError("only --emit header holds several targets");
    const std::string_view stage = isNvidia(targets.front()) ? "nvvm" : "rocdl";
    if ((format == "nvvm" || format == "rocdl") && format != stage)
      throw UsageError(
          fmt::format("{} has no {} stage; use --emit {}", targets.front(), format, stage));
    return targets;
  }

  /// Settles where text goes, and refuses what would lose or garble something.
  void checkDestination() {
    if (output.empty() && format != "hsaco" && format != "header")
      output = "-";
    if (!headerName.empty() && format != "header")
      throw UsageError("--name applies to --emit header");
    if (output == "-" && (json || !depfile.empty()))
      throw UsageError(fmt::format("{} needs -o FILE", json ? "--json" : "--depfile"));
    if (output == "-" && format == "hsaco" && isatty(STDOUT_FILENO))
      throw UsageError("a code object would garble the terminal; use -o FILE or --emit isa");
  }

  std::optional<Stage> textStage() const {
    if (format == "fly")
      return Stage::Fly;
    if (format == "rocdl")
      return Stage::Rocdl;
    if (format == "nvvm")
      return Stage::Nvvm;
    return format == "llvm" ? std::optional(Stage::Llvm) : std::nullopt;
  }

  std::string package(const std::vector<CompileResult> &results) const {
    std::vector<Artifact> artifacts;
    for (const CompileResult &result : results) {
      artifacts.push_back(result.get());
      printFindings(result.log);
    }
    if (format == "header")
      return emitHeader(artifacts, headerName);
    const std::span<const std::byte> bytes = artifacts.front().bytes();
    if (format == "isa" && isNvidia(artifacts.front().plan().arch))
      return std::string(artifacts.front().ptx());
    if (format == "isa")
      return disassemble(bytes, /*withSource=*/true);
    return {reinterpret_cast<const char *>(bytes.data()), bytes.size()};
  }

  void write(const std::string &product, const Input &input) const {
    if (output == "-") {
      std::fwrite(product.data(), 1, product.size(), stdout);
      std::fflush(stdout);
      return;
    }
    for (const std::string &dependency : input.dependencies())
      for (const std::string &written : {output, depfile})
        if (std::error_code ignored; std::filesystem::equivalent(written, dependency, ignored))
          throw UsageError(fmt::format("{} is an input; write the result elsewhere", written));
    if (!depfile.empty())
      writeFile(depfile, makeRule(output, input.dependencies()));
    writeFile(output, product);
  }

  void printSummary(const std::vector<CompileResult> &results, Phases phases) const {
    std::FILE *stream = output == "-" || output == "/dev/stdout" ? stderr : stdout;
    bool isCached = !results.empty();
    for (const CompileResult &result : results) {
      const std::string &arch = result.get().plan().arch;
      for (const KernelStats &kernel : kernelsOf(result.get()))
        fmt::print(stream, "{}\n", summarise(kernel, arch));
      if (isNvidia(arch))
        fmt::print(stream, "{} for {}: {} lines of PTX\n", result.get().plan().name, arch,
                   std::ranges::count(result.get().ptx(), '\n'));
      for (const auto &[name, milliseconds] : result.log.phases)
        phases.push_back(
            {results.size() > 1 ? fmt::format("{} ({})", name, arch) : name, milliseconds});
      isCached = isCached && result.log.origin != CompileLog::Origin::Compiled;
    }
    if (stream == stdout)
      fmt::print("wrote {}{}\n", output, isCached ? ", from the cache" : "");
    std::fflush(stdout);
    if (time)
      printTimes(phases);
  }

  void printReport(const Input &input, const Settings &settings,
                   const std::vector<Program> &programs, const std::vector<CompileResult> &results,
                   const Phases &phases) const {
    Json targets = Json::array();
    for (size_t i = 0; i < programs.size(); ++i) {
      const std::string &arch = programs[i].arch();
      const Settings params =
          input.isRegistered() ? input.variant(arch, settings).params() : Settings();
      Json target = {{"arch", arch},
                     {"parameters", cli::toJson(params)},
                     {"key", cacheKey(programs[i], source.compileOptions())}};
      if (!results.empty())
        target.update(toJson(results[i]));
      targets.push_back(target);
    }
    printJson({{"name", programs.front().name()},
               {"output", output},
               {"phases", toJson(phases)},
               {"targets", targets}});
  }

  InputArguments source;
  std::vector<std::string> archWords;
  std::string format = "hsaco";
  std::string output;
  std::string headerName;
  std::string depfile;
  bool time = false;
  bool json = false;
};

} // namespace

std::unique_ptr<Command> makeCompileCommand() { return std::make_unique<CompileCommand>(); }

} // namespace flyc::cli
