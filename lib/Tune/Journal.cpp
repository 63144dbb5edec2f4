#include "Tune/Journal.h"

#include "Registry/Records.h"
#include "Support/Files.h"

#include <fmt/core.h>

#include <filesystem>

namespace flyc::tune {
namespace {

constexpr RecordFormat journalFormat{"flyc-progress", 1, "code | figures | why it was dropped"};

} // namespace

std::string fingerprint(std::span<const std::byte> bytes) {
  const std::string_view text(reinterpret_cast<const char *>(bytes.data()), bytes.size());
  return fmt::format("{:016x}", std::hash<std::string_view>()(text));
}

Journal::Journal(std::string file) : path(std::move(file)) {
  if (path.empty() || !std::filesystem::exists(path))
    return;
  journalFormat.read(readTextFile(path), path, [&](const Record &fields, const std::string &) {
    const Settings figures = parseSettings(fields[1]);
    entries[fields[0]] = {static_cast<int>(figures.integer("starts", 0, 1000)),
                          figures.real("microseconds"), fields[2]};
  });
}

Journal::Entry Journal::find(const Artifact &artifact) const {
  const auto found = entries.find(fingerprint(artifact.bytes()));
  return found == entries.end() ? Entry() : found->second;
}

void Journal::put(const Artifact &artifact, const Entry &entry) {
  entries[fingerprint(artifact.bytes())] = entry;
  if (path.empty())
    return;
  std::vector<Record> records;
  for (const auto &[code, known] : entries) {
    const Settings figures{{"starts", known.starts}, {"microseconds", known.microseconds}};
    records.push_back({code, figures.str(), known.problem});
  }
  writeFile(path, journalFormat.write(records));
}

void Journal::remove() const {
  std::error_code ignored;
  std::filesystem::remove(path, ignored);
}

} // namespace flyc::tune
