// Tuning tables, and which of their rows serves a request. Exported for the tuner; not public API.
#pragma once

#include "flyc/Registry.h"

#pragma GCC visibility push(default)
namespace flyc {

struct TuningRow {
  std::string kernel;
  std::string arch;
  /// As `problemOf` gives it.
  Settings problem;
  /// The values of the parameters that have candidates.
  Settings chosen;
  double microseconds = 0;
  /// Such as "estimated" or "measured on MI355X".
  std::string method;
  /// The release of flyc that compiled the candidates.
  std::string release = currentRelease();
  /// "file:line", if it was read.
  std::string place;

  static std::string currentRelease();
};

class TuningTable {
public:
  static TuningTable parse(std::string_view text, const std::string &fileName);

  const std::vector<TuningRow> &rows() const { return entries; }
  /// Replaces the row for the same kernel, target and problem, or adds one.
  void put(const TuningRow &row);
  std::string str() const;

private:
  std::vector<TuningRow> entries;
};

/// The parameters that `given` sets, each in its usual spelling, without those that ask for a
/// choice.
Settings fixedParams(const RegisteredKernel &kernel, const Settings &given);

/// What is to be computed, as opposed to how: the parameters with no candidates that differ from
/// their defaults, then the sizes.
Settings problemOf(const RegisteredKernel &kernel, const Settings &given);

/// The user's own tables: those that FLYC_TUNING lists, or else one in the configuration folder.
/// They need not exist.
std::vector<std::string> userTablePaths();

/// Looks in the user's tables, then in the kernel's. A row must agree with every parameter given.
std::optional<TuningRow> findTuning(const RegisteredKernel &kernel, const Request &request);

} // namespace flyc
#pragma GCC visibility pop
