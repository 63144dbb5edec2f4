// Writes timelines in the JSON format that Perfetto opens.
#pragma once

#include "Emulator/Timing/Hardware.h"
#include "Emulator/Timing/Timeline.h"

namespace flyc::emu::timing {

/// A launch on a rank is a process of the trace, and each workgroup and each wave a thread.
class Trace {
public:
  explicit Trace(const Product &product) : product(product) {}

  /// `timeline` may be null. `note` follows the launch's name.
  void add(const LaunchEstimate &launch, double startMicroseconds, const Timeline *timeline,
           std::string_view note);
  std::string finish() const;

private:
  void describe(const char *what, const char *key, const std::string &value);
  void startThread(std::string_view name);
  void addSlice(std::string_view name, const char *category, double begin, double end,
                const std::string &arguments);

  const Product &product;
  /// Each is preceded by a comma.
  std::string events;
  unsigned launchCount = 0;
  /// The current ones. No thread has the number of a process.
  unsigned process = 0;
  unsigned thread = 0;
};

} // namespace flyc::emu::timing
