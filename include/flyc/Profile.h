// A table of the kernels that a device runs, each with the geometry that it was launched with and
// its time:
//
//   Profile profile(gpu);
//   layer(gpu.stream(), tokens, weights, out);
//   std::fputs(profile.str().c_str(), stdout);
#pragma once

#include "flyc/Runtime.h"

#pragma GCC visibility push(default)
namespace flyc {

/// While it lives, each of flyc's launches on the device has an event on either side. Launches that
/// are captured in a graph, and replays, are left out.
class Profile {
public:
  struct Launch {
    /// The kernel's symbol, or "memset".
    std::string name;
    int64_t blocks = 0;
    int waves = 0;
    int64_t sharedBytes = 0;

    bool operator==(const Launch &) const = default;
  };
  /// All the calls of one kernel in one geometry.
  struct Row {
    Launch launch;
    int64_t calls = 0;
    /// Of all calls together. On the emulator it is the host's time, and says nothing of a GPU.
    double microseconds = 0;
  };

  /// A device has one profile at a time.
  explicit Profile(Device device);
  Profile(const Profile &) = delete;
  Profile &operator=(const Profile &) = delete;
  ~Profile();

  /// Leaves later launches out, and lets another profile start.
  void stop();
  /// Waits for the launches so far. Rows are in the order of their first calls.
  std::vector<Row> rows() const;
  std::string str() const;

  /// Runs `queue`, which makes one launch on `stream`, and enters that in the device's profile if
  /// there is one. Another library's kernel gets into the table this way.
  static void record(const Stream &stream, const Launch &launch,
                     const std::function<void()> &queue);

  // For flyc's own use.
  struct State;

private:
  std::shared_ptr<State> state;
};

} // namespace flyc
#pragma GCC visibility pop
