#include "Compiler/HostCache.h"

#include "Compiler/Digest.h"
#include "Compiler/DiskCache.h"
#include "Compiler/Includes.h"
#include "Support/Files.h"

namespace flyc::host_cache {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

/// A record is the label, the image and the warnings, then each dependency's path and digest. An
/// empty digest marks a path that held no file: a header put there could shadow one that was read.
constexpr size_t firstDependency = 3;

std::optional<std::string> readIfPossible(const std::string &path) {
  try {
    return readFile(path);
  } catch (const Error &) {
    return std::nullopt;
  }
}

/// Empty if the file cannot be read.
std::string contentDigest(const std::string &path) {
  const std::optional<std::string> contents = readIfPossible(path);
  return contents ? digest({*contents}) : std::string();
}

/// A file saved during the build may not be what the compiler read.
bool isOlderThan(const std::string &path, fs::file_time_type started) {
  std::error_code error;
  return fs::last_write_time(path, error) <= started && !error;
}

} // namespace

std::string keyFor(const Words &command, const std::string &source, bool hasOwnFlags) {
  Words parts = {"host library", compilerIdentity()};
  for (const std::string &word : command) {
    parts.push_back(word);
    // The compiler, and any library that is linked, may have been replaced.
    std::error_code missing;
    const fs::file_time_type changed = fs::last_write_time(word, missing);
    if (!missing && word != source && fs::is_regular_file(word, missing))
      parts.push_back(std::to_string(changed.time_since_epoch().count()));
  }
  for (const char *variable : {"CPATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH"})
    parts.push_back(environmentValue(variable));
  if (hasOwnFlags) // They may hold relative paths.
    parts.push_back(fs::current_path());
  return digest({parts.begin(), parts.end()});
}

std::optional<HostLibrary> read(const std::string &key) {
  const auto record = disk_cache::read(key, disk_cache::Writers::Trusted);
  if (!record || record->size() < firstDependency)
    return std::nullopt;
  HostLibrary library{.image = (*record)[1], .warnings = (*record)[2]};
  for (size_t i = firstDependency; i + 1 < record->size(); i += 2) {
    const std::string &path = (*record)[i], &expected = (*record)[i + 1];
    if (expected.empty() ? isFile(path) : contentDigest(path) != expected)
      return std::nullopt;
    if (!expected.empty())
      library.dependencies.push_back(path);
  }
  return library;
}

void write(const std::string &key, const std::string &source, const HostLibrary &library,
           const Words &command, fs::file_time_type started) {
  const Words folders = includeFolders(command);
  disk_cache::Record record = {"host build of " + source, library.image, library.warnings};
  std::set<std::string> searched;
  for (const std::string &path : library.dependencies) {
    const std::optional<std::string> contents = readIfPossible(path);
    if (!contents || !isOlderThan(path, started))
      return;
    record.insert(record.end(), {path, digest({*contents})});
    addSearchedPaths(path, *contents, folders, searched);
  }
  for (const std::string &path : searched) {
    if (!isFile(path))
      record.insert(record.end(), {path, ""});
    else if (!isOlderThan(path, started))
      return;
  }
  disk_cache::write(key, record);
}

} // namespace flyc::host_cache
