// What a sweep has found so far, on disk, so that it can go on after an interruption.
#pragma once

#include "flyc/Artifact.h"

#include <map>

namespace flyc::tune {

class Journal {
public:
  struct Entry {
    /// How often it has been begun. One that is never finished may be what stops the tuner.
    int starts = 0;
    /// 0 until it has been timed.
    double microseconds = 0;
    /// Why it was dropped.
    std::string problem;
  };

  /// With an empty path, it keeps nothing.
  explicit Journal(std::string path);

  /// Entries go by the code itself, so a change to the kernel or the compiler starts afresh.
  Entry find(const Artifact &artifact) const;
  void put(const Artifact &artifact, const Entry &entry);
  void remove() const;

private:
  std::string path;
  std::map<std::string, Entry> entries;
};

/// Sixteen hexadecimal digits, for the names of files.
std::string fingerprint(std::span<const std::byte> bytes);

} // namespace flyc::tune
