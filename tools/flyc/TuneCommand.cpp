// flyc tune: finds a kernel's fastest parameters for a problem, and writes them to a table.
#include "Clock.h"
#include "Input.h"
#include "Json.h"
#include "Terminal.h"

#include "Registry/Arguments.h"
#include "Support/Fail.h"
#include "Tune/CandidateFolder.h"
#include "Tune/Journal.h"
#include "Tune/Search.h"
#include "Tune/TableFile.h"

#include <filesystem>

namespace flyc::cli {
namespace {

using namespace tune;

constexpr int64_t usualLimit = 64;

Json toJson(const Outcome &outcome) {
  Json attempts = Json::array();
  for (const Attempt &attempt : outcome.attempts) {
    const bool isTimed = attempt.problem.empty();
    attempts.push_back({{"parameters", cli::toJson(attempt.candidate)},
                        {"microseconds", isTimed ? Json(attempt.microseconds) : Json()},
                        {"dropped", isTimed ? Json() : Json(attempt.problem)},
                        {"resumed", attempt.isResumed}});
  }
  const std::optional<double> &before = outcome.incumbentMicroseconds;
  return {{"kernel", outcome.row.kernel},
          {"arch", outcome.row.arch},
          {"problem", cli::toJson(outcome.row.problem)},
          {"chosen", cli::toJson(outcome.row.chosen)},
          {"microseconds", outcome.row.microseconds},
          {"incumbent_microseconds", before ? Json(*before) : Json()},
          {"method", outcome.row.method},
          {"candidates", attempts}};
}

void printOutcome(const Sweep &sweep, const Outcome &outcome) {
  const TuningRow &row = outcome.row;
  std::string change = "the incumbent was dropped";
  if (outcome.incumbentMicroseconds && row.chosen == sweep.candidates.front())
    change = "nothing was clearly faster than the incumbent";
  else if (outcome.incumbentMicroseconds)
    change = fmt::format("the incumbent takes {:.2f} us", *outcome.incumbentMicroseconds);
  fmt::print("{}\n  {}\n  {:.2f} us, {}; {}\n", styled(sweep.title(), Style::Bold),
             row.chosen.str(), row.microseconds, row.method, change);
  std::fflush(stdout);
}

/// A line on standard error for each candidate.
class Progress {
public:
  Progress(const Sweep &sweep, int64_t limit)
      : total(std::min(limit, std::ssize(sweep.candidates))) {
    fmt::print(stderr, "{}: up to {} of {} candidates\n", sweep.title(), total,
               sweep.candidates.size());
  }

  void keep(const Settings &candidate, const std::string &result) {
    fmt::print(stderr, "{:>9}  {}  {}\n", fmt::format("[{}/{}]", ++kept, total), candidate.str(),
               result);
  }
  static void drop(const Settings &candidate, const std::string &reason) {
    fmt::print(stderr, "{:>9}  {}  {}\n", "dropped", candidate.str(), reason);
  }

private:
  int64_t total;
  int64_t kept = 0;
};

class TuneCommand final : public Command {
public:
  void declare(Arguments &arguments) override {
    source.declare(arguments);
    clock.declare(arguments);
    arguments.flag("--workloads", allWorkloads,
                   "Tune each of the kernel's workloads that agrees with the settings");
    arguments.option("--limit", "N", limit, "How many candidates to time (64; all of a folder's)");
    arguments.option("-o,--output", "FILE", table, "The table to update (your own: FLYC_TUNING)");
#if FLYC_COMPILER
    arguments.option("--compile-to", "FOLDER", aheadFolder,
                     "Only compile the candidates, for `flyc tune FOLDER` elsewhere");
#endif
    arguments.flag("--json", json, "Print the report as JSON");
    arguments.footer("Examples:\n"
                     "  flyc tune gemm dtype=fp8 M=256 N=2112 K=7168 --arch gfx942\n"
                     "  flyc tune gemm M=16 N=8192 K=8192 tile_n=64,128 --cold -o mine.txt\n"
                     "  flyc tune candidates/    a folder from --compile-to");
  }

  int run() override {
    if (limit != -1)
      Settings{{"--limit", limit}}.integer("--limit", 1, 1'000'000);
    const Settings given = Settings::parse(source.words);
    const bool isFolder =
        !libraryKernels().contains(source.input) && std::filesystem::is_directory(source.input);
    if (isFolder && (allWorkloads || !aheadFolder.empty()))
      throw UsageError("a folder's candidates are already chosen and compiled");
    if (isFolder)
      tuneFolder(given);
    else
      tuneSource(given);
    if (json)
      printJson(reports);
    else
      fmt::print("wrote {}\n", aheadFolder.empty() ? table : aheadFolder);
    return success;
  }

private:
  /// Settings choose among a folder's problems.
  void tuneFolder(const Settings &given) {
    const CandidateFolder folder(source.input);
    if (folder.sweeps().empty())
      fail("{} holds no candidates; `flyc tune --compile-to` writes them", source.input);
    const Registry library = libraryKernels();
    std::vector<Sweep> sweeps = folder.sweeps();
    std::erase_if(sweeps, [&](const Sweep &sweep) {
      Settings all =
          library.contains(sweep.kernel) ? library.get(sweep.kernel)->defaultParams() : Settings();
      all.update(sweep.problem);
      return !holds(all, given) || (!clock.arch.empty() && sweep.arch != clock.arch);
    });
    if (sweeps.empty())
      fail("no problem in {} has these settings and this target; the first is {}", source.input,
           folder.sweeps().front().title());
    for (const Sweep &sweep : sweeps)
      if (sweep.arch != sweeps.front().arch)
        throw UsageError(source.input + " is for several targets; choose one with --arch");

    const std::optional<Device> device = start(sweeps.front().arch);
    for (const Sweep &sweep : sweeps) {
      auto load = [&](const Settings &candidate) -> Contender {
        const Artifact artifact = folder.load(sweep, candidate);
        return {artifact, borrowHostSide(artifact.plan(), sweep.inputs), sweep.inputs};
      };
      tune(sweep, load, device, limit > 0 ? limit : std::ssize(sweep.candidates));
    }
  }

  void tuneSource(const Settings &given) {
    const Input input(source);
    if (!input.isRegistered())
      throw UsageError(fmt::format(
          "{} has no parameters to tune; give a registered kernel, or a folder of candidates",
          source.input));
    for (const auto &[name, value] : withoutTuned(*input.kernel(), given))
      if (value.find(',') != std::string::npos)
        throw UsageError(fmt::format("{}={}: only a parameter with candidates takes a list; tune "
                                     "each value with a command of its own",
                                     name, value));
    std::optional<Device> device;
    if (aheadFolder.empty())
      device = start("");
    else if (clock.arch.empty())
      throw UsageError("--compile-to never guesses a target; give one, such as --arch gfx950");
    requireTarget(clock.arch);

    for (const Settings &settings : problems(*input.kernel(), given)) {
      const Plan signature =
          input.interface(clock.arch, input.selection(withoutTuned(*input.kernel(), settings)));
      requireKnownNames(signature, input.kernel()->settingNames(), settings);
      const Sweep sweep = makeSweep(input.kernel(), signature, settings);
      auto build = [&](const Settings &candidate) {
        return compileCandidate(input, sweep, candidate);
      };
      if (aheadFolder.empty())
        tune(sweep, build, device, limit > 0 ? limit : usualLimit);
      else
        compileAhead(sweep, build, limit > 0 ? limit : usualLimit);
    }
  }

  static bool holds(const Settings &all, const Settings &some) {
    return std::ranges::all_of(
        some, [&](const Settings::Entry &entry) { return std::ranges::count(all, entry) > 0; });
  }

  std::vector<Settings> problems(const RegisteredKernel &kernel, const Settings &given) const {
    if (!allWorkloads)
      return {given};
    given.requireAmong(kernel.settingNames());
    std::vector<Settings> found;
    for (const RegisteredKernel::Example &workload : kernel.workloads) {
      Settings all = kernel.withDefaultInputs(kernel.defaultParams());
      all.update(workload.settings);
      all.update(given.only(kernel.tunedNames()));
      if (workload.appliesTo(clock.arch) && holds(all, given))
        found.emplace_back(workload.settings).update(given);
    }
    if (found.empty())
      fail("{} has no such workload on {}", kernel.name, clock.arch);
    return found;
  }

  Contender compileCandidate([[maybe_unused]] const Input &input,
                             [[maybe_unused]] const Sweep &sweep,
                             [[maybe_unused]] const Settings &candidate) const {
#if FLYC_COMPILER
    const Variant variant =
        input.variant(sweep.arch, input.selection(sweep.settingsFor(candidate)));
    CompileLog log;
    const Artifact artifact = compile(variant, source.compileOptions(), &log);
    for (const Finding &finding : log.findings)
      if (finding.id == "spill")
        fail("{}", finding.message);
    return {artifact, variant, sweep.inputs};
#else
    fail("this flyc was built without the compiler");
#endif
  }

  /// Settles the table and the clock before any work is done.
  std::optional<Device> start(const std::string &compiledFor) {
    source.compileOptions();
    const std::optional<Device> device = clock.open(compiledFor);
    const std::vector<std::string> read = userTablePaths();
    if (table.empty() && read.empty())
      throw UsageError("FLYC_TUNING names no table; give one with -o");
    if (table.empty())
      table = read.front();
    else if (!std::ranges::count(read, table))
      fmt::print(stderr, "flyc: to use what this finds, set FLYC_TUNING={}\n", table);
    prepareTable(table);
    if (device)
      clock.requireIdle(*device);
    return device;
  }

  void tune(const Sweep &sweep, const Supplier &supply, const std::optional<Device> &device,
            int64_t most) {
    if (!device || device->isEmulated())
      requireNoMeasuredRow(table, sweep);
    const MeterOptions options{.check = !clock.noCheck, .cold = clock.cold};
    const auto meter = device ? makeDeviceMeter(*device, options) : makeModelMeter(options);
    const std::string identity = fmt::format("{} {} {} {}", sweep.title(), sweep.inputs.str(),
                                             meter->method(), options.check);
    const std::string journal =
        fmt::format("{}.{}.progress", table, fingerprint(std::as_bytes(std::span(identity))));

    Progress progress(sweep, most);
    auto show = [&](const Attempt &attempt) {
      const char *origin = attempt.isResumed ? " (resumed)" : "";
      if (attempt.problem.empty())
        progress.keep(attempt.candidate, fmt::format("{:.2f} us{}", attempt.microseconds, origin));
      else
        Progress::drop(attempt.candidate, attempt.problem + origin);
    };
    const Outcome outcome = search(sweep, supply, *meter, {most, journal, show});
    saveRow(table, outcome.row);
    reports.push_back(toJson(outcome));
    if (!json)
      printOutcome(sweep, outcome);
  }

  void compileAhead(const Sweep &sweep, const Supplier &build, int64_t most) {
    CandidateFolder folder(aheadFolder);
    Sweep kept = sweep;
    kept.candidates.clear();
    std::vector<Artifact> artifacts;
    Progress progress(sweep, most);
    Explorer explorer(sweep.candidates);
    for (int64_t tries = 0; std::ssize(artifacts) < most && tries < triesPerTimed * most; ++tries) {
      const std::optional<size_t> next = explorer.next();
      if (!next)
        break;
      const Settings &candidate = sweep.candidates[*next];
      try {
        const Contender contender = build(candidate);
        if (const std::string refusal = contender.refusal(); !refusal.empty())
          fail("{}", refusal);
        artifacts.push_back(contender.artifact);
        kept.candidates.push_back(candidate);
        progress.keep(candidate, "compiled");
      } catch (const UsageError &) {
        throw;
      } catch (const Error &error) {
        Progress::drop(candidate, summaryOf(error));
      }
    }
    if (artifacts.empty())
      fail("every candidate for {} was dropped", sweep.title());
    folder.save(kept, artifacts);
    reports.push_back({{"kernel", sweep.kernel},
                       {"arch", sweep.arch},
                       {"problem", cli::toJson(sweep.problem)},
                       {"compiled", artifacts.size()}});
  }

  InputArguments source;
  ClockArguments clock;
  std::string table;
  std::string aheadFolder;
  int64_t limit = -1;
  bool allWorkloads = false;
  bool json = false;
  Json reports = Json::array();
};

} // namespace

std::unique_ptr<Command> makeTuneCommand() { return std::make_unique<TuneCommand>(); }

} // namespace flyc::cli
