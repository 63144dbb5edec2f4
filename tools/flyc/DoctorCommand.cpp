// flyc doctor: what flyc finds on this machine, and what it lacks.
#include "Command.h"
#include "Json.h"
#include "Terminal.h"

#include "Compiler/Cache.h"
#include "Compiler/Toolchain.h"
#include "Support/Fail.h"
#include "Support/Files.h"
#include "flyc/Runtime.h"
#include "flyc/Target.h"

#include <fmt/format.h>
#include <unistd.h>

#include <charconv>
#include <cstring>
#include <filesystem>
#include <functional>

namespace flyc::cli {
namespace {

struct Facts {
  std::string summary;
  Json details = Json::object();
};

struct Probe {
  const char *name;
  /// Whether the installation is broken without it. The others switch off one feature each.
  bool isEssential;
  /// Throws if the thing is missing.
  std::function<Facts()> look;
};

Facts lookAtTool(const ToolReport &tool) {
  if (!tool.problem.empty())
    throw Error(tool.problem);
  return {tool.version.empty() ? tool.path : fmt::format("{} ({})", tool.version, tool.path),
          {{"path", tool.path}, {"version", tool.version}}};
}

struct TooOld : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Major and minor.
using Version = std::pair<int, int>;

/// `oldest` is the version that came with `release`. An unreadable version passes.
Facts lookAtVersioned(const ToolReport &tool, Version oldest, std::string_view release) {
  Facts facts = lookAtTool(tool);
  Version version;
  const char *end = tool.version.data() + tool.version.size();
  const auto [dot, error] = std::from_chars(tool.version.data(), end, version.first);
  if (error != std::errc() || dot == end)
    return facts;
  std::from_chars(dot + 1, end, version.second);
  if (version < oldest)
    throw TooOld(fmt::format("{}; flyc needs {}.{}, from {}, or later", facts.summary, oldest.first,
                             oldest.second, release));
  return facts;
}

/// A driver that finds no device is still there.
ToolReport asTool(const DriverReport &driver) {
  return {driver.library, driver.version, driver.library.empty() ? driver.problem : ""};
}

Facts lookAtHip() { return lookAtVersioned(asTool(inspectHipDriver()), {6, 0}, "ROCm 6"); }
Facts lookAtCuda() { return lookAtVersioned(asTool(inspectCudaDriver()), {12, 0}, "driver 525"); }

Facts lookAtDevices() {
  const int count = Device::count();
  if (count == 0)
    fail("{}\n{}", inspectHipDriver().problem, inspectCudaDriver().problem);
  std::vector<std::string> descriptions;
  Json list = Json::array();
  for (int index = 0; index < count; ++index) {
    const Device device = Device::open(index);
    descriptions.push_back(fmt::format(
        "{}: {}, {}, {} {}{}", index, device.name(), device.arch(), device.computeUnits(),
        isNvidia(device.arch()) ? "SMs" : "CUs", device.isEmulated() ? ", from FLYC_EMULATE" : ""));
    list.push_back({{"name", device.name()},
                    {"arch", device.arch()},
                    {"compute_units", device.computeUnits()},
                    {"emulated", device.isEmulated()}});
  }
  return {fmt::format("{}", fmt::join(descriptions, "\n")), {{"list", list}}};
}

Facts lookAtEmulator() {
  std::vector<std::string> targets;
  for (const Target &target : Target::all())
    if (!isNvidia(target.name))
      targets.push_back(Device::emulate(target.name).arch());
  return {fmt::format("{}", fmt::join(targets, ", ")), {{"targets", targets}}};
}

#if FLYC_COMPILER
Facts lookAtCache() {
  namespace fs = std::filesystem;
  const std::string folder = cache::directory();
  if (folder.empty())
    fail("there is no home folder; set FLYC_CACHE_DIR");
  std::error_code ignored;
  fs::path existing = fs::absolute(folder);
  while (!fs::exists(existing, ignored) && existing.has_relative_path())
    existing = existing.parent_path();
  if (access((existing / ".").c_str(), W_OK) != 0)
    fail("{} cannot be written ({}), so new results are not kept", folder, std::strerror(errno));

  const CacheUsage usage = cache::usage();
  const std::string mode = environmentValue("FLYC_CACHE");
  return {fmt::format("{}, {} of {} used{}", folder, formatBytes(usage.bytes),
                      formatBytes(cache::sizeLimit()), mode.empty() ? "" : ", FLYC_CACHE=" + mode),
          {{"path", folder},
           {"entries", usage.entries},
           {"bytes", usage.bytes},
           {"limit_bytes", cache::sizeLimit()}}};
}
#endif

std::vector<Probe> probes() {
  return {
      {"hip", false, lookAtHip},
      {"cuda", false, lookAtCuda},
      {"devices", false, lookAtDevices},
      {"emulator", FLYC_COMPILER, lookAtEmulator},
#if FLYC_COMPILER
      {"llvm", true, [] { return lookAtTool(inspectLlvm()); }},
      {"comgr", false, [] { return lookAtVersioned(inspectComgr(), {2, 6}, "ROCm 6"); }},
      {"host_compiler", false, [] { return lookAtTool(inspectHostCompiler()); }},
      {"headers", true, [] { return lookAtTool(inspectHeaders()); }},
      {"cache", false, lookAtCache},
#endif
  };
}

void printLine(std::string name, std::string_view verdict, Style style, std::string_view text) {
  std::ranges::replace(name, '_', ' ');
  std::string indented;
  for (char letter : text)
    indented += letter == '\n' ? fmt::format("\n{:24}", "") : std::string(1, letter);
  fmt::print("{:15}{}{}\n", name, styled(fmt::format("{:9}", verdict), style), indented);
}

class DoctorCommand final : public Command {
public:
  void declare(Arguments &arguments) override {
    arguments.flag("--json", json, "Print the report as JSON");
    arguments.footer("The exit status is 1 only if the installation itself is broken.");
  }

  int run() override {
    Json report = {{"version", FLYC_VERSION}, {"compiler", bool(FLYC_COMPILER)}};
    if (!json)
      printLine("flyc", "ok", Style::Good,
                FLYC_COMPILER ? FLYC_VERSION : FLYC_VERSION ", built without the compiler");
    bool isBroken = false;
    for (const Probe &probe : probes()) {
      try {
        const Facts facts = probe.look();
        report[probe.name] = {{"ok", true}};
        report[probe.name].update(facts.details);
        if (!json)
          printLine(probe.name, "ok", Style::Good, facts.summary);
      } catch (const std::exception &error) {
        isBroken = isBroken || probe.isEssential;
        report[probe.name] = {{"ok", false}, {"problem", error.what()}};
        if (!json)
          printLine(probe.name, dynamic_cast<const TooOld *>(&error) ? "too old" : "missing",
                    probe.isEssential ? Style::Error : Style::Warning, error.what());
      }
    }
    if (json)
      printJson(report);
    return isBroken ? failure : success;
  }

private:
  bool json = false;
};

} // namespace

std::unique_ptr<Command> makeDoctorCommand() { return std::make_unique<DoctorCommand>(); }

} // namespace flyc::cli
