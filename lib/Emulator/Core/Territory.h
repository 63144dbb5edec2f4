// The global memory that a cluster has reached. A long loop keeps adding to it; an endless one
// cannot.
#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_set>

namespace flyc::emu {

class Territory {
public:
  /// Until then nothing is recorded, so that short workgroups pay nothing.
  void startRecording() { isRecording = true; }

  void add(uint64_t address) {
    if (isRecording)
      blocks.insert(address / blockBytes);
  }

  size_t size() const { return blocks.size(); }

private:
  static constexpr uint64_t blockBytes = 256;

  bool isRecording = false;
  std::unordered_set<uint64_t> blocks;
};

} // namespace flyc::emu
