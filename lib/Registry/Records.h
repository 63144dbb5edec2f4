// The text format of tuning tables, goldens and the tuner's other files: a line that names the kind
// and its version, then a record on each line, so that they diff and merge well.
//
//   flyc-tuning 1
//   # A comment.
//   gemm | gfx950 | M=16 N=4096 K=4096 | ...
//
// Exported for the tuner; not public API.
#pragma once

#include "flyc/Settings.h"

#include <functional>

#pragma GCC visibility push(default)
namespace flyc {

using Record = std::vector<std::string>;

struct RecordFormat {
  std::string_view kind;
  int version;
  /// What each field holds, as a record itself would be written.
  std::string_view legend;

  /// Calls `visit` with each record and its "file:line", which it also adds to what `visit` throws.
  /// Empty text holds no records.
  void read(std::string_view text, const std::string &fileName,
            const std::function<void(const Record &, const std::string &place)> &visit) const;
  std::string write(const std::vector<Record> &records) const;
};

/// From "name=value" words with spaces between them.
Settings parseSettings(const std::string &text);

} // namespace flyc
#pragma GCC visibility pop
