// Which bytes of an allocation have ever been written.
#include "Emulator/Sanitizer/WrittenBytes.h"

#include <algorithm>
#include <bit>

namespace flyc::emu {

/// Calls `visit(begin, end)` for the range's part in each aligned block of `size`.
template <typename Visit>
static void forEachBlock(uint64_t begin, uint64_t end, uint64_t size, Visit visit) {
  while (begin < end) {
    uint64_t stop = std::min(end, (begin / size + 1) * size);
    visit(begin, stop);
    begin = stop;
  }
}

static uint64_t bitsBetween(uint64_t begin, uint64_t end) {
  return ~uint64_t(0) >> (64 - (end - begin)) << begin % 64;
}

void WrittenBytes::addWhole(uint64_t page) {
  if (page >= wholePages.size())
    wholePages.resize(page + 1);
  wholePages[page] = true;
  partialPages.erase(page);
}

void WrittenBytes::add(uint64_t offset, uint64_t bytes) {
  if (hasAll)
    return;
  forEachBlock(offset, offset + bytes, pageBytes, [&](uint64_t begin, uint64_t end) {
    uint64_t page = begin / pageBytes;
    if (isWhole(page))
      return;
    if (end - begin == pageBytes)
      return addWhole(page);
    PartialPage &partial = partialPages[page];
    forEachBlock(begin, end, 64, [&](uint64_t from, uint64_t to) {
      uint64_t &word = partial.bits[from % pageBytes / 64];
      partial.count += std::popcount(bitsBetween(from, to) & ~word);
      word |= bitsBetween(from, to);
    });
    if (partial.count == pageBytes)
      addWhole(page);
  });
}

void WrittenBytes::addAll() {
  *this = {};
  hasAll = true;
}

void WrittenBytes::remove(uint64_t offset, uint64_t bytes) {
  forEachBlock(offset, offset + bytes, pageBytes, [&](uint64_t begin, uint64_t end) {
    uint64_t page = begin / pageBytes;
    bool wasWhole = isWhole(page);
    if (wasWhole)
      wholePages[page] = false;
    if (end - begin == pageBytes || (!wasWhole && !partialPages.contains(page))) {
      partialPages.erase(page);
      return;
    }
    PartialPage &partial = partialPages[page];
    if (wasWhole) {
      partial.bits.fill(~uint64_t(0));
      partial.count = pageBytes;
    }
    forEachBlock(begin, end, 64, [&](uint64_t from, uint64_t to) {
      uint64_t &word = partial.bits[from % pageBytes / 64];
      partial.count -= std::popcount(bitsBetween(from, to) & word);
      word &= ~bitsBetween(from, to);
    });
  });
}

std::optional<uint64_t> WrittenBytes::firstMissing(uint64_t offset, uint64_t bytes) const {
  std::optional<uint64_t> missing;
  if (hasAll)
    return missing;
  forEachBlock(offset, offset + bytes, pageBytes, [&](uint64_t begin, uint64_t end) {
    if (missing || isWhole(begin / pageBytes))
      return;
    auto partial = partialPages.find(begin / pageBytes);
    forEachBlock(begin, end, 64, [&](uint64_t from, uint64_t to) {
      uint64_t word =
          partial == partialPages.end() ? 0 : partial->second.bits[from % pageBytes / 64];
      if (uint64_t absent = bitsBetween(from, to) & ~word; absent != 0 && !missing)
        missing = from / 64 * 64 + std::countr_zero(absent);
    });
  });
  return missing;
}

} // namespace flyc::emu
