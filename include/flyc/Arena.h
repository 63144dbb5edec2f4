// Memory that the kernels of several GPUs share. Each rank has the same regions at the same
// offsets, and reaches every other rank's:
//
//   ArenaLayout layout;
//   layout.add("flags", i32, {4}).add("rows", bf16, {1024, 7168});
//   std::vector<Arena> arenas = Arena::create(devices, layout); // or Arena::join, in each process
//   for (const Arena &arena : arenas)
//     arena.device().load(artifact)(arena.device().stream(), {arena.peers(), arena.rank()});
//   for (const Arena &arena : arenas) // only now, as the kernels wait for each other
//     arena.synchronize(arena.device().stream());
//
// A kernel finds rank p's copy of a region at `peers[p] + layout.offset(name)`.
#pragma once

#include "flyc/Runtime.h"

#include <chrono>

#pragma GCC visibility push(default)
namespace flyc {

/// The named tensors of an arena, and where each lies.
class ArenaLayout {
public:
  static constexpr int64_t alignment = 256;

  struct Region {
    std::string name;
    DType type;
    std::vector<int64_t> shape;
    int64_t offset = 0;
    int64_t bytes = 0;
  };

  /// Puts a region after all the others, at a multiple of `alignment`.
  ArenaLayout &add(std::string name, DType type, std::vector<int64_t> shape);
  /// Puts a region where someone else's arena has it: at a multiple of 16, and clear of the others.
  ArenaLayout &addAt(int64_t offset, std::string name, DType type, std::vector<int64_t> shape);

  const Region &region(std::string_view name) const;
  int64_t offset(std::string_view name) const { return region(name).offset; }
  const std::vector<Region> &regions() const { return list; }
  /// Up to the end of the last region.
  int64_t bytes() const;

private:
  std::vector<Region> list;
};

struct ArenaOptions {
  /// By default the memory bypasses the caches. HIP promises no more of ordinary memory than that
  /// a peer sees it between kernels. The emulator holds cached memory to every fence.
  bool cached = false;
};

/// Gives what each rank passed, in the order of the ranks. All pass the same number of bytes.
using AllGather = std::function<std::vector<std::byte>(std::span<const std::byte> mine)>;

/// One rank's view of a symmetric arena; a cheap handle. Every rank must keep its arena until all
/// ranks' kernels have finished with it.
class Arena {
public:
  static constexpr std::chrono::minutes defaultTimeout{5};

  /// One rank on each of `devices`, all in this process. The memory is zeroed.
  static std::vector<Arena> create(std::span<const Device> devices, const ArenaLayout &layout,
                                   const ArenaOptions &options = {});
  /// One rank in each process. All call it together, and all return with every rank's memory mapped
  /// and zeroed, or all throw.
  static Arena join(Device device, int rank, int ranks, const ArenaLayout &layout,
                    const AllGather &allGather, const ArenaOptions &options = {});
  /// Memory that someone else has mapped and zeroed, and keeps alive. `bases` holds where `device`
  /// sees each rank's part.
  static Arena adopt(Device device, int rank, std::span<void *const> bases,
                     const ArenaLayout &layout);
  /// The same, from the device address of a mori window: a record that starts
  /// `{char *base; uint32_t stride; int32_t rank}` and has rank p at `base + (p * stride << 32)`.
  static Arena adoptWindow(Device device, void *window, int ranks, const ArenaLayout &layout);

  Device device() const;
  int rank() const;
  int ranks() const;
  const ArenaLayout &layout() const;
  /// What `adoptWindow` was given, and otherwise null.
  void *window() const;

  /// u64[ranks] on the device: where each rank's part starts.
  const Array &peers() const;
  /// Where this rank's kernels find a region of `peer`.
  void *address(int peer, std::string_view region) const;
  /// This rank's copy of a region, which keeps the arena alive.
  Array region(std::string_view name) const;

  /// As `stream.synchronize()`, but throws if another rank's process ends or `timeout` passes while
  /// the stream is still busy. Its kernel then waits for ever, so end the process.
  void synchronize(const Stream &stream,
                   std::chrono::duration<double> timeout = defaultTimeout) const;

  struct State;

private:
  explicit Arena(std::shared_ptr<const State> state) : state(std::move(state)) {}
  std::shared_ptr<const State> state;
};

} // namespace flyc
#pragma GCC visibility pop
