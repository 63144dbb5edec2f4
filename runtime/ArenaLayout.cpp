// Places the regions of an arena.
#include "PlanLimits.h"
#include "Support/Fail.h"
#include "Support/Spelling.h"
#include "TensorText.h"
#include "flyc/Arena.h"

#include <algorithm>

namespace flyc {

ArenaLayout &ArenaLayout::add(std::string name, DType type, std::vector<int64_t> shape) {
  return addAt(roundUp(bytes(), alignment), std::move(name), type, std::move(shape));
}

ArenaLayout &ArenaLayout::addAt(int64_t offset, std::string name, DType type,
                                std::vector<int64_t> shape) {
  if (offset < 0 || offset > maxTensorElements || offset % 16 != 0)
    fail("region '{}' cannot start at {}: an offset is a multiple of 16 from 0 to 2^48", name,
         offset);
  if (shape.size() > TensorRef::maxRank)
    fail("region '{}' has more than {} axes", name, TensorRef::maxRank);
  int64_t count = 1;
  for (int64_t extent : shape)
    if (extent < 0 || __builtin_mul_overflow(count, extent, &count) || count > maxTensorElements)
      fail("region '{}' cannot be {}: an extent is negative or too large", name,
           tensorText(type, shape));

  const int64_t size = byteSize(type, count);
  for (const Region &other : list) {
    if (other.name == name)
      fail("the arena already has a region '{}'", name);
    if (std::max(offset, other.offset) < std::min(offset + size, other.offset + other.bytes))
      fail("region '{}' ({} bytes at {}) overlaps '{}' ({} bytes at {})", name, size, offset,
           other.name, other.bytes, other.offset);
  }
  list.push_back({std::move(name), type, std::move(shape), offset, size});
  return *this;
}

const ArenaLayout::Region &ArenaLayout::region(std::string_view name) const {
  if (const auto found = std::ranges::find(list, name, &Region::name); found != list.end())
    return *found;
  std::vector<std::string> names;
  names.reserve(list.size());
  for (const Region &known : list)
    names.push_back(known.name);
  throw Error(unknownName("region", name, names));
}

int64_t ArenaLayout::bytes() const {
  int64_t end = 0;
  for (const Region &region : list)
    end = std::max(end, region.offset + region.bytes);
  return end;
}

} // namespace flyc
