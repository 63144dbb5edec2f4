// Collects what workgroups and waves did when.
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

  struct Slice {
    double begin;
    double end;
    std::string name;
    const char *category;
    const Site *site = nullptr;
  };

  /// The launch's first waves start at `origin`.
  Timeline(const Code &code, double origin) : code(code), origin(origin) {}

  void addLife(Track track, unsigned unit, double begin, double end);
  void addStall(Track track, const Site &site, Reason reason, double begin, double end);
  /// A pass through the segment, under the name of the source file that most of it comes from.
  void addRole(Track track, const Segment &segment, double begin, double end);
  void addSkippedTrips(Track track, uint64_t trips, double begin, double end);

  const std::map<Track, std::vector<Slice>> &tracks() const { return slicesOf; }

  const Code &code;
  const double origin;

private:
  const std::string &roleOf(const Segment &segment);

  std::map<Track, std::vector<Slice>> slicesOf;
  std::map<const Segment *, std::string> roles;
  size_t stallCount = 0;
};

} // namespace flyc::emu::timing
