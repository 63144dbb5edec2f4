// What is fixed for the whole of one launch.
#pragma once

#include "Emulator/Core/Program.h"
#include "Emulator/Memory/AddressSpace.h"

#include <memory>
#include <vector>

namespace flyc::emu {

struct Knowledge;

struct Dim3 {
  uint32_t x = 1, y = 1, z = 1;

  uint64_t volume() const { return uint64_t(x) * y * z; }
  /// The point with this flat index; x runs fastest.
  Dim3 pointAt(uint64_t index) const {
    return {uint32_t(index % x), uint32_t(index / x % y), uint32_t(index / x / y)};
  }
};

/// A launch as the host asked for it.
struct Dispatch {
  std::shared_ptr<Program> program;
  Dim3 workgroups;
  Dim3 block;
  /// In workgroups. Without clusters, each workgroup is scheduled as a cluster of one.
  Dim3 cluster;
  bool hasClusters = false;
  uint32_t dynamicLdsBytes = 0;
  std::vector<std::byte> arguments;

  Dim3 clusters() const {
    return {workgroups.x / cluster.x, workgroups.y / cluster.y, workgroups.z / cluster.z};
  }
  unsigned wavesPerWorkgroup() const {
    unsigned waveSize = program->descriptor().waveSize;
    return (block.volume() + waveSize - 1) / waveSize;
  }
  uint32_t ldsBytes() const { return program->descriptor().ldsBytes + dynamicLdsBytes; }
  /// The id of the `member`-th workgroup of a cluster.
  Dim3 workgroupId(uint64_t clusterIndex, unsigned member) const {
    Dim3 outer = clusters().pointAt(clusterIndex);
    Dim3 inner = cluster.pointAt(member);
    return {outer.x * cluster.x + inner.x, outer.y * cluster.y + inner.y,
            outer.z * cluster.z + inner.z};
  }
};

struct Options {
  bool sanitize = true;
  unsigned threads = 1;
  /// Bounds the workgroups that are resident at once.
  unsigned computeUnits = 1;
  /// Chooses the order in which waves and workgroups take turns; 0 is the order of their ids.
  uint64_t seed = 0;
  /// So many instructions that reach no new memory and end no workgroup are an endless loop.
  uint64_t stepLimit = uint64_t(1) << 25;
};

struct Grid {
  Dispatch dispatch;
  Options options;
  int device = 0;
  /// One bit for each other device whose memory this one may touch.
  uint64_t peers = 0;
  const AddressSpace *memory = nullptr;

  /// The dispatch packet, a blank queue and the kernel's arguments, which only this launch sees.
  std::vector<std::byte> constants;
  static constexpr size_t queueOffset = 64;
  static constexpr size_t kernargOffset = 512;

  /// For the race detector: cluster `i` is its group `firstGroup + i`.
  uint32_t firstGroup = 0;
  /// Its number among the launches that the race detector remembers.
  uint32_t launchIndex = 0;
  /// What had happened before it began.
  std::shared_ptr<const Knowledge> start;

  /// The race detector takes a fill for a launch without a program.
  bool isFill() const { return !dispatch.program; }
};

} // namespace flyc::emu
