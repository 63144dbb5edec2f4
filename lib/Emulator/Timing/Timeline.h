// Collects what workgroups and waves did when, and writes it in the JSON format that Perfetto
// opens.
#pragma once

#include "Emulator/Timing/Tally.h"

namespace flyc::emu::timing {

/// The timeline of one launch on one rank. Times are in cycles.
class Timeline {
public:
  /// The wave of a workgroup's own track, which shows its roles.
  static constexpr int wholeWorkgroup = -1;

  struct Track {
    uint64_t workgroup;
    int wave;

    auto operator<=>(const Track &) const = default;
  };

  explicit Timeline(const Code &code) : code(code) {}

  void addLife(Track track, unsigned unit, double begin, double end);
  void addStall(Track track, const Site &site, Reason reason, double begin, double end);
  /// A pass through the segment, under the name of the source file that most of it comes from.
  void addRole(Track track, const Segment &segment, double begin, double end);
  void addSkippedTrips(Track track, uint64_t trips, double begin, double end);

  /// Appends its events, each followed by a comma, as a process of their own.
  void write(std::string &events, unsigned process, std::string_view title,
             double startMicroseconds, double microsecondsPerCycle) const;

private:
  struct Slice {
    double begin;
    double end;
    std::string name;
    const char *category;
    const Site *site = nullptr;
  };

  const std::string &roleOf(const Segment &segment);

  const Code &code;
  std::map<Track, std::vector<Slice>> tracks;
  std::map<const Segment *, std::string> roles;
  size_t stallCount = 0;
};

/// A whole trace, from the events of its timelines.
std::string finishTrace(std::string events, std::string_view description);

} // namespace flyc::emu::timing
