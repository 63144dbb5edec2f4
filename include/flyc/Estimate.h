// Estimates how long work would take on an AMD GPU, with no GPU and no full-size data:
//
//   Settings sizes{{"M", 8192}, {"N", 8192}, {"K", 8192}};
//   Variant gemm = registry.variant("gemm", "gfx950", sizes);
//   Estimate time = estimate(compile(gemm), gemm, sizes);
//   time.microseconds;
//   time.launches[0].bound;   // "matrix"
//
// It needs the emulator's library. docs/estimate.md has the method and the errors.
#pragma once

#include "flyc/HostArray.h"

#include <array>
#include <cstddef>
#include <functional>
#include <map>

#pragma GCC visibility push(default)
namespace flyc {

class Artifact;
class Settings;
class Stream;
class Variant;

struct EstimateOptions {
  /// A product of the target, such as "MI308X". Empty for the target's usual one.
  std::string product;
  /// Simulate every workgroup, not a sample. Launches whose workgroups take their work from
  /// counters, or signal to other ranks, always are.
  bool wholeGrid = false;
  /// Execute and time every trip of every loop.
  bool everyTrip = false;
  /// Fill in `Estimate::trace`.
  bool trace = false;
  /// Inputs by name, for the overloads that take an artifact. Those that are not given, and that
  /// the kernel's `steering` hook does not make, read as zeros.
  std::map<std::string, HostArray> inputs;
};

/// Time that waves lost at one source line, or at one instruction if there is no line table.
struct Stall {
  /// "Gemm.cpp:31", or an address.
  std::string place;
  /// The instruction there that lost most.
  std::string instruction;
  /// Such as "memory wait", "barrier" or "LDS busy".
  std::string reason;
  /// Of all the waves' time.
  double share = 0;
};

struct LaunchEstimate {
  /// The kernel's symbol, or "memset".
  std::string name;
  int rank = 0;
  double microseconds = 0;
  /// The busiest entry of `utilization`. If none reaches a half: "latency", "launch" or "spin
  /// wait".
  std::string bound;
  /// The share of the time for which each resource is busy, on the units that have work: "matrix",
  /// "vector", "LDS", "L1", "fabric", "memory", "atomics" and "links".
  std::map<std::string, double> utilization;
  int64_t workgroups = 0;
  int64_t sampledWorkgroups = 0;
  /// How many one compute unit can hold.
  int workgroupsPerUnit = 0;
  /// Under this launch's load.
  double gigahertz = 0;
  double matrixFlops = 0;
  double memoryBytes = 0;
  /// The share of the LDS's busy time that bank conflicts cause.
  double bankConflictShare = 0;
  /// The worst first.
  std::vector<Stall> stalls;
};

struct Estimate {
  /// Until the last rank has finished.
  double microseconds = 0;
  std::string arch;
  std::string product;
  /// False for a target with no measured times. Say so wherever its figures appear.
  bool calibrated = false;
  std::vector<LaunchEstimate> launches;
  /// A timeline in the JSON trace format that Perfetto opens.
  std::string trace;
};

/// A registered kernel. `settings` holds the sizes and scalars; those that it lacks take defaults.
Estimate estimate(const Artifact &artifact, const Variant &variant, const Settings &settings,
                  const EstimateOptions &options = {});
/// Any artifact. `settings` holds every size and scalar.
Estimate estimate(const Artifact &artifact, const Settings &settings,
                  const EstimateOptions &options = {});

/// Whatever `queue(i)` puts on `ranks[i]`, a stream of an emulated device. The streams are captured
/// meanwhile, and start together. Memory that is never written costs nothing. Afterwards, what the
/// work writes is undefined.
Estimate estimate(std::span<const Stream> ranks, const std::function<void(int rank)> &queue,
                  const EstimateOptions &options = {});

/// One launch of a code object that has no plan.
struct RawLaunch {
  struct Argument {
    /// In the kernel's arguments. If negative, it follows the one before at its own alignment.
    int64_t offset = -1;
    /// A value; or for a buffer its first bytes, after which it holds zeros.
    std::vector<std::byte> bytes;
    /// If positive, the argument is the address of a buffer of this size.
    int64_t bufferBytes = 0;
  };

  /// May be empty if the code object has one kernel.
  std::string symbol;
  /// In workgroups.
  std::array<uint32_t, 3> grid = {1, 1, 1};
  std::array<uint32_t, 3> block = {1, 1, 1};
  /// gfx1250: the workgroups of a cluster.
  std::array<uint32_t, 3> cluster = {1, 1, 1};
  uint32_t dynamicSharedBytes = 0;
  std::vector<Argument> arguments;

  /// Adds an argument written as on the command line: `[OFFSET=]TYPE:VALUE` with a type of i32,
  /// u32, i64, u64 or f32; `[OFFSET=]buffer:BYTES`; or `[OFFSET=]npy:FILE` for a buffer with data.
  RawLaunch &add(std::string_view argument);
};

Estimate estimate(std::span<const std::byte> codeObject, const RawLaunch &launch,
                  const EstimateOptions &options = {});

} // namespace flyc
#pragma GCC visibility pop
