// flyc bench: times a kernel, or one against another, and says whether they differ.
#include "Clock.h"
#include "Input.h"
#include "Json.h"
#include "Terminal.h"

#include "Registry/Arguments.h"
#include "Support/Fail.h"
#include "Support/FileKind.h"
#include "Support/Files.h"
#include "Tune/Extension.h"
#include "Tune/RecordedRounds.h"
#include "Tune/Verify.h"
#include "Tune/Workbench.h"

#include <filesystem>

namespace flyc::cli {
namespace {

using namespace tune;

constexpr double warmUpMicroseconds = 200'000;
constexpr const char *sideNames[] = {"A", "B"};

struct Side {
  std::string title;
  /// Nothing for recorded rounds, whose unit is unknown.
  std::optional<Contender> contender;
  Rounds rounds;
  /// The sizes at which it matched its reference.
  std::optional<Settings> checkedAt;
};

struct Report {
  std::vector<Side> sides;
  std::string method;
  bool isEstimate = false;
  std::optional<Activity> activity;
  double rotatedBytes = 0;
  /// Set if both sides take the same inputs; empty if their outputs agree.
  std::optional<std::string> disagreement;
};

bool isInput(const std::string &word) {
  std::error_code ignored;
  return word.find('=') == std::string::npos || std::filesystem::is_regular_file(word, ignored);
}

std::string wordsFor(const Verdict &verdict, size_t rounds) {
  if (rounds < Verdict::leastRounds)
    return "too few rounds to tell";
  return verdict.isReal() ? "real" : "noise";
}

Json toJson(const Side &side, bool isEstimate) {
  const double median = side.rounds.median();
  Json report = {{"title", side.title}, {side.contender ? "microseconds" : "median", median}};
  if (!isEstimate)
    report.update({{"spread", side.rounds.spread()}, {"rounds", side.rounds.times}});
  if (!side.contender)
    return report;
  const Work work = side.contender->work();
  report.update(
      {{"tflops", work.flops > 0 ? Json(work.flops / median / 1e6) : Json()},
       {"terabytes_per_second", work.bytes > 0 ? Json(work.bytes / median / 1e6) : Json()},
       {"checked_at", side.checkedAt ? cli::toJson(*side.checkedAt) : Json()}});
  return report;
}

void printAsJson(const Report &report) {
  Json json = {{"method", report.method}};
  if (report.activity) {
    const bool isKnown = report.activity->state != Activity::State::Unknown;
    json["idle"] = isKnown ? Json(report.activity->state == Activity::State::Idle) : Json();
    json["rotated_bytes"] = static_cast<int64_t>(report.rotatedBytes);
  }
  json["a"] = toJson(report.sides.front(), report.isEstimate);
  if (report.sides.size() == 1)
    return printJson(json);
  const Verdict verdict = judge(report.sides[0].rounds, report.sides[1].rounds);
  json["b"] = toJson(report.sides[1], report.isEstimate);
  json["change"] = verdict.change;
  if (!report.isEstimate)
    json.update({{"won_by_a", verdict.wonByA},
                 {"won_by_b", verdict.wonByB},
                 {"p", verdict.p},
                 {"verdict", wordsFor(verdict, report.sides[0].rounds.times.size())}});
  if (report.disagreement)
    json["outputs_agree"] = report.disagreement->empty();
  printJson(json);
}

void printTimes(const Report &report) {
  std::vector<std::vector<std::string>> rows = {{"", "median", "spread", "TFLOP/s", "TB/s"}};
  for (size_t i = 0; i < report.sides.size(); ++i) {
    const Side &side = report.sides[i];
    const double median = side.rounds.median();
    const Work work = side.contender ? side.contender->work() : Work();
    auto rate = [&](double amount) {
      return amount > 0 ? fmt::format("{:.4g}", amount / median / 1e6) : "-";
    };
    rows.push_back({sideNames[i],
                    side.contender ? fmt::format("{:.2f} us", median) : fmt::format("{:g}", median),
                    report.isEstimate ? "-" : fmt::format("{:.1f}%", 100 * side.rounds.spread()),
                    rate(work.flops), rate(work.bytes)});
  }
  printTable(rows);
}

void printAsText(const Report &report) {
  for (size_t i = 0; i < report.sides.size(); ++i) {
    const Side &side = report.sides[i];
    fmt::print("{}: {}\n", styled(sideNames[i], Style::Bold), side.title);
    if (side.checkedAt)
      fmt::print("   matches its reference at {}\n", side.checkedAt->str());
  }
  if (report.disagreement)
    fmt::print("{}\n",
               report.disagreement->empty()
                   ? "their outputs agree at full size"
                   : styled("their outputs differ: ", Style::Warning) + *report.disagreement);
  const size_t rounds = report.sides[0].rounds.times.size();
  fmt::print("{}{}{}\n", report.method, report.isEstimate ? "" : fmt::format(", {} rounds", rounds),
             report.rotatedBytes > 0
                 ? ", rotating through " + formatBytes(static_cast<uint64_t>(report.rotatedBytes))
                 : "");
  printTimes(report);
  if (report.sides.size() == 1)
    return;
  const Verdict verdict = judge(report.sides[0].rounds, report.sides[1].rounds);
  fmt::print("B takes {:.1f}% {} time", 100 * std::abs(verdict.change),
             verdict.change <= 0 ? "less" : "more");
  if (!report.isEstimate)
    fmt::print(" and won {} of {} rounds; p = {:.2g}: {}", verdict.wonByB, rounds, verdict.p,
               styled(wordsFor(verdict, rounds), Style::Bold));
  fmt::print("\n");
}

class BenchCommand final : public Command {
public:
  void declare(Arguments &arguments) override {
    source.declare(arguments);
    arguments.option("--vs", "WORD", versus, "What differs in B: its INPUT, or a name=value");
    clock.declare(arguments);
    arguments.option("--rounds", "N", rounds, "How many times each side is timed (8)");
    arguments.option("--milliseconds", "N", milliseconds, "How long it is timed each time (50)");
    arguments.flag("--json", json, "Print the report as JSON");
    arguments.footer("Examples:\n"
                     "  flyc bench gemm M=8192 N=8192 K=8192 --vs tile_m=128\n"
                     "  flyc bench old.hsaco new.hsaco M=16 N=8192 K=8192 --cold\n"
                     "  flyc bench rounds.csv    judges two columns of times from elsewhere");
  }

  int run() override {
    const Settings limited{{"--rounds", rounds}, {"--milliseconds", milliseconds}};
    limited.integer("--rounds", 1, 1000);
    limited.integer("--milliseconds", 1, 10'000);
    const Report report = isRecorded() ? readRecorded() : timeSides();
    if (json)
      printAsJson(report);
    else
      printAsText(report);
    return success;
  }

private:
  bool isRecorded() const {
    return hasExtension(source.input, ".csv") || hasExtension(source.input, ".tsv");
  }

  Report readRecorded() const {
    if (!source.words.empty() || !versus.empty())
      throw UsageError("recorded rounds take no settings, and hold both sides");
    const RecordedRounds columns = parseRounds(readTextFile(source.input), source.input);
    return {{{.title = columns.titles[0], .rounds = columns.sides[0]},
             {.title = columns.titles[1], .rounds = columns.sides[1]}},
            "recorded in " + source.input};
  }

  /// Each side's input and words. B starts as a copy of A.
  std::vector<InputArguments> readSides() const {
    std::vector<std::string> changes = versus;
    InputArguments a = source;
    std::ranges::copy_if(a.words, std::back_inserter(changes), isInput);
    std::erase_if(a.words, isInput);
    if (changes.empty())
      return {a};
    if (std::ranges::count_if(changes, isInput) > 1)
      throw UsageError("bench compares two inputs at most");
    InputArguments b = a;
    if (const auto other = std::ranges::find_if(changes, isInput); other != changes.end()) {
      b.input = *other;
      changes.erase(other);
      if (const FileKind kind = kindOfFile(b.input);
          kind != FileKind::Source && kind != FileKind::SharedLibrary)
        b.kernel.clear();
    }
    Settings settings = Settings::parse(a.words);
    settings.update(Settings::parse(changes));
    b.words.clear();
    for (const auto &[name, value] : settings)
      b.words.push_back(fmt::format("{}={}", name, value));
    return {a, b};
  }

  Side build(const Input &input, const InputArguments &arguments) const {
    const Settings given = Settings::parse(arguments.words);
    const Artifact artifact = input.build(clock.arch, input.selection(given));
    const Plan &plan = artifact.plan();
    if (plan.arch != clock.arch)
      fail("{} is for {}, and not for {}", arguments.input, plan.arch, clock.arch);
    const Variant variant = input.hostSide(plan, given);
    if (!clock.noCheck && hasReference(variant.kernel()))
      input.requireReferenceFits(plan, variant);
    requireKnownNames(plan, variant.kernel().settingNames(), given);
    const Contender contender{artifact, variant, inputsOf(variant.kernel(), given)};
    if (const std::string refusal = contender.refusal(); !refusal.empty())
      fail("{} cannot run at {}: {}", arguments.input, contender.inputs.str(), refusal);
    return {fmt::format("{} {}{}{}", arguments.input, contender.inputs.str(),
                        plan.configuration.empty() ? "" : " ", plan.configuration),
            contender};
  }

  Report timeSides() {
    const std::vector<InputArguments> sides = readSides();
    const std::vector<Input> inputs(sides.begin(), sides.end());
    std::string compiledFor;
    for (const Input &input : inputs)
      if (input.artifact())
        compiledFor = input.artifact()->plan().arch;
    const std::optional<Device> device = clock.open(compiledFor);

    Report report;
    if (device)
      report.activity = clock.requireIdle(*device);
    for (size_t i = 0; i < sides.size(); ++i)
      report.sides.push_back(build(inputs[i], sides[i]));
    for (Side &side : report.sides)
      check(side, device);
    if (device)
      measure(*device, report);
    else
      estimateSides(report);
    for (const Side &side : report.sides)
      if (side.rounds.median() <= 0)
        fail("{} takes no time, as it launches nothing", side.title);
    return report;
  }

  void check(Side &side, const std::optional<Device> &device) const {
    if (clock.noCheck || !hasReference(side.contender->variant.kernel()))
      return;
    try {
      side.checkedAt =
          checkAgainstReference(device ? *device : Device::emulate(clock.arch), *side.contender);
    } catch (const UsageError &) {
      throw;
    } catch (const Error &error) {
      fail("{}\n  note: in checking {}", error.what(), side.title);
    }
  }

  static void estimateSides(Report &report) {
    report.isEstimate = true;
    const std::unique_ptr<Meter> model = makeModelMeter({});
    for (Side &side : report.sides)
      side.rounds.times = {model->time(*side.contender)};
    report.method = model->method();
  }

  void measure(Device device, Report &report) const {
    const Contender &a = *report.sides.front().contender, &b = *report.sides.back().contender;
    const Workbench first(device, a, clock.cold);
    // Sides that can share their tensors do, since where memory lies changes its speed.
    std::optional<Workbench> second;
    if (&a != &b && !first.serves(b)) {
      second.emplace(device, b, clock.cold);
    } else if (&a != &b && !clock.noCheck) {
      const HostArgs trusted = merged(first.arguments(), first.run(a));
      report.disagreement = disagreement(first.run(b), trusted, peerTolerances(a, trusted));
    }

    const double length = 1000.0 * static_cast<double>(milliseconds);
    std::vector samplers{first.sampler(a, length, warmUpMicroseconds)};
    if (&a != &b)
      samplers.push_back((second ? *second : first).sampler(b, length, warmUpMicroseconds));
    const std::vector<Rounds> times = interleave(samplers, static_cast<int>(rounds));
    for (size_t i = 0; i < times.size(); ++i)
      report.sides[i].rounds = times[i];
    report.method = methodOf(device);
    report.rotatedBytes = clock.cold ? first.rotatedBytes() : 0;
  }

  InputArguments source;
  ClockArguments clock;
  std::vector<std::string> versus;
  int64_t rounds = 8;
  int64_t milliseconds = 50;
  bool json = false;
};

} // namespace

std::unique_ptr<Command> makeBenchCommand() { return std::make_unique<BenchCommand>(); }

} // namespace flyc::cli
