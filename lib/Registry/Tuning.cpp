#include "Registry/Tuning.h"

#include "Registry/Records.h"
#include "Support/Fail.h"
#include "Support/Files.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <mutex>
#include <set>

namespace flyc {
namespace {

constexpr RecordFormat tableFormat{
    "flyc-tuning", 1, "kernel | target | problem | chosen | microseconds | method | release"};

bool isTuningOff() { return environmentValue("FLYC_TUNING") == "off"; }

/// How far the bucketed sizes lie from the row's; nothing if the row is for another problem.
std::optional<int64_t> distanceTo(const TuningRow &row, const RegisteredKernel &kernel,
                                  const Settings &problem) {
  Settings tuned;
  try {
    row.problem.requireAmong(kernel.settingNames());
    tuned = problemOf(kernel, row.problem);
  } catch (const UsageError &) {
    return std::nullopt; // It was for another kernel of this name.
  }
  // A row leaves out the sizes that its code does not take, but every parameter counts.
  for (const RegisteredKernel::Param &param : kernel.params)
    if (problem.contains(param.name) && !tuned.contains(param.name))
      return std::nullopt;
  int64_t distance = 0;
  for (const auto &[name, value] : tuned) {
    if (!problem.contains(name))
      return std::nullopt;
    if (problem.text(name) == value)
      continue;
    if (!std::ranges::count(kernel.bucketedSizes, name))
      return std::nullopt;
    const int64_t wanted = problem.integer(name), found = tuned.integer(name);
    if (std::bit_ceil<uint64_t>(wanted) != std::bit_ceil<uint64_t>(found))
      return std::nullopt;
    distance += std::abs(wanted - found);
  }
  return distance;
}

/// Half of a row with half of something else would be nobody's choice.
bool agreesWith(const TuningRow &row, const Settings &fixed) {
  return std::ranges::all_of(row.chosen, [&](const Settings::Entry &entry) {
    return !fixed.contains(entry.name) || fixed.text(entry.name) == entry.value;
  });
}

void warnOfOtherReleases(const TuningTable &table) {
  for (const TuningRow &row : table.rows()) {
    if (row.release != TuningRow::currentRelease()) {
      fmt::print(stderr, "{}: warning: rows tuned with flyc {} are ignored; tune them again\n",
                 row.place, row.release);
      return;
    }
  }
}

/// A user's table serves all projects, so a row may be for another kernel of the same name. Each
/// such row gets one warning.
bool isForANamesake(const TuningRow &row, const RegisteredKernel &kernel) {
  const std::vector<std::string> tuned = kernel.tunedNames();
  const auto foreign = std::ranges::find_if(row.chosen, [&](const Settings::Entry &entry) {
    return !std::ranges::count(tuned, entry.name);
  });
  if (foreign == row.chosen.end())
    return false;
  static std::mutex mutex;
  static std::set<std::string> warned;
  const std::lock_guard lock(mutex);
  if (warned.insert(row.place).second)
    fmt::print(stderr, "{}: warning: this row is ignored, as this {} has no tuned parameter '{}'\n",
               row.place, kernel.name, foreign->name);
  return true;
}

/// Null if there is no such file. It is read again once it has changed.
std::shared_ptr<const TuningTable> userTable(const std::string &path) {
  struct Loaded {
    std::array<int64_t, 4> stamp{};
    std::shared_ptr<const TuningTable> table;
  };
  static std::mutex mutex;
  static std::map<std::string, Loaded> loaded;

  struct stat file;
  if (stat(path.c_str(), &file) != 0)
    return nullptr;
  const std::array<int64_t, 4> stamp = {static_cast<int64_t>(file.st_ino), file.st_size,
                                        file.st_mtim.tv_sec, file.st_mtim.tv_nsec};
  const std::lock_guard lock(mutex);
  Loaded &entry = loaded[path];
  if (entry.stamp != stamp) {
    entry = {stamp, std::make_shared<TuningTable>(TuningTable::parse(readTextFile(path), path))};
    warnOfOtherReleases(*entry.table);
  }
  return entry.table;
}

} // namespace

std::string TuningRow::currentRelease() { return FLYC_VERSION; }

TuningTable TuningTable::parse(std::string_view text, const std::string &fileName) {
  TuningTable table;
  tableFormat.read(text, fileName, [&](const Record &fields, const std::string &place) {
    table.entries.push_back(
        {fields[0], fields[1], parseSettings(fields[2]), parseSettings(fields[3]),
         Settings{{"microseconds", fields[4]}}.real("microseconds"), fields[5], fields[6], place});
  });
  return table;
}

void TuningTable::put(const TuningRow &row) {
  const auto found = std::ranges::find_if(entries, [&](const TuningRow &old) {
    return old.kernel == row.kernel && old.arch == row.arch && old.problem == row.problem;
  });
  if (found == entries.end())
    entries.push_back(row);
  else
    *found = row;
}

std::string TuningTable::str() const {
  std::vector<Record> records;
  records.reserve(entries.size());
  for (const TuningRow &row : entries)
    records.push_back({row.kernel, row.arch, row.problem.str(), row.chosen.str(),
                       fmt::format("{:.2f}", row.microseconds), row.method, row.release});
  return tableFormat.write(records);
}

Settings problemOf(const RegisteredKernel &kernel, const Settings &given) {
  const Settings defaults = kernel.defaultParams();
  const std::vector<std::string> tuned = kernel.tunedNames();
  Settings problem;
  for (const auto &[name, value] : fixedParams(kernel, given))
    if (value != defaults.text(name) && !std::ranges::count(tuned, name))
      problem.set(name, value);
  for (const RegisteredKernel::Input &size : kernel.sizes)
    if (given.contains(size.name))
      problem.set(size.name, given.integer(size.name, 0));
  return problem;
}

std::vector<std::string> userTablePaths() {
  if (!std::getenv("FLYC_TUNING")) {
    std::string folder = environmentValue("XDG_CONFIG_HOME");
    if (const std::string home = environmentValue("HOME"); folder.empty() && !home.empty())
      folder = home + "/.config";
    if (folder.empty())
      return {};
    return {folder + "/flyc/tuning.txt"};
  }
  std::vector<std::string> paths(1);
  for (const char letter : isTuningOff() ? "" : environmentValue("FLYC_TUNING")) {
    if (letter == ':')
      paths.emplace_back();
    else
      paths.back() += letter;
  }
  std::erase(paths, "");
  return paths;
}

std::optional<TuningRow> findTuning(const RegisteredKernel &kernel, const Request &request) {
  if (isTuningOff() || kernel.tunedNames().empty())
    return std::nullopt;
  std::vector<std::shared_ptr<const TuningTable>> tables;
  for (const std::string &path : userTablePaths())
    if (auto table = userTable(path))
      tables.push_back(std::move(table));
  const size_t userTables = tables.size();
  tables.insert(tables.end(), kernel.tables.begin(), kernel.tables.end());

  const Settings problem = problemOf(kernel, request.given);
  const Settings fixed = fixedParams(kernel, request.given);
  for (size_t i = 0; i < tables.size(); ++i) {
    std::optional<TuningRow> nearest;
    int64_t least = INT64_MAX;
    for (const TuningRow &row : tables[i]->rows()) {
      const bool isStale = i < userTables && row.release != TuningRow::currentRelease();
      if (row.kernel != kernel.name || row.arch != request.arch || isStale ||
          !agreesWith(row, fixed))
        continue;
      const std::optional<int64_t> distance = distanceTo(row, kernel, problem);
      if (distance && *distance < least && !(i < userTables && isForANamesake(row, kernel))) {
        least = *distance;
        nearest = row;
      }
    }
    if (nearest)
      return nearest;
  }
  return std::nullopt;
}

} // namespace flyc
