// Which bytes of an allocation have ever been written.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

namespace flyc::emu {

/// It takes a bit for each page written whole, and a bit a byte only in pages written in part.
class WrittenBytes {
public:
  void add(uint64_t offset, uint64_t bytes);
  void addAll();
  /// It has no effect after `addAll`.
  void remove(uint64_t offset, uint64_t bytes);
  /// The first offset in the range that has not been written.
  std::optional<uint64_t> firstMissing(uint64_t offset, uint64_t bytes) const;

private:
  static constexpr uint64_t pageBytes = 4096;

  struct PartialPage {
    std::array<uint64_t, pageBytes / 64> bits{};
    unsigned count = 0;
  };

  bool isWhole(uint64_t page) const { return page < wholePages.size() && wholePages[page]; }
  void addWhole(uint64_t page);

  bool hasAll = false;
  std::vector<bool> wholePages;
  std::unordered_map<uint64_t, PartialPage> partialPages;
};

} // namespace flyc::emu
