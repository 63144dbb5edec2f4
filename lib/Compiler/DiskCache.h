// A folder of verified records, one file each, that any number of processes may share. It takes no
// locks: a record appears by one rename, and a reader that finds it damaged sees a miss.
#pragma once

#include "Compiler/Cache.h"

#include <optional>
#include <string>
#include <vector>

namespace flyc::disk_cache {

/// Byte strings. The first is a label for people.
using Record = std::vector<std::string>;

enum class Writers {
  Anyone,
  /// For records that hold host code: this user or root.
  Trusted,
};

/// Nothing if the record is missing, damaged or unreadable. A hit counts as a use.
std::optional<Record> read(const std::string &key, Writers writers = Writers::Anyone);

/// Keeps the folder within its limit. Does nothing if the folder is full, read-only or unusable.
void write(const std::string &key, const Record &record);

} // namespace flyc::disk_cache
