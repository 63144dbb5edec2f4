// Points a failure to the row of a tuning table that chose the parameters. The row may be older
// than the kernel, and nothing that the user typed leads to it.
#pragma once

#include "flyc/Settings.h"

#include <typeinfo>

namespace flyc {

/// Gives what `work` does. `row` is as `Variant::tunedBy` gives it.
template <typename Work>
auto blamingRow(const std::string &row, const Work &work) {
  try {
    return work();
  } catch (const Error &error) {
    // Callers tell the other kinds apart, and no row causes them.
    const bool isUsage = typeid(error) == typeid(UsageError);
    if (row.empty() || (!isUsage && typeid(error) != typeid(Error)))
      throw;
    std::string text = error.what();
    if (!text.ends_with('\n'))
      text += '\n';
    text += row + ": note: this row of a tuning table chose the parameters";
    if (isUsage)
      throw UsageError(text);
    throw error.isLocated() ? Error::fromDiagnostics(text) : Error(text);
  }
}

} // namespace flyc
