// Which workgroup takes which tile of a product.
#pragma once

#include "flyc/Value.h"

#include <utility>

namespace flyc {

/// `index`, which is below `count`. Knowing that, the compiler keeps bounds in 32 bits.
inline Value below(const Value &index, const Value &count) { return max(min(index, count - 1), 0); }

/// The dies take workgroups in turn. This gives each die a run of tiles, and walks it in groups of
/// `group` rows, so that what its workgroups read at one time overlaps in its L2 cache.
inline std::pair<Value, Value> tileOfBlock(const Value &rows, const Value &columns, int dies,
                                           int group) {
  const Value tiles = rows * columns, block = blockId(0), die = block % dies;
  const Value order = die * (tiles / dies) + min(die, tiles % dies) + block / dies;
  const Value place = cast(u32, order), perGroup = cast(u32, columns * group);
  const Value firstRow = cast(i32, place / perGroup) * group, inGroup = place % perGroup;
  const Value height = cast(u32, min(group, rows - firstRow));
  return {below(firstRow + cast(i32, inGroup % height), rows),
          below(cast(i32, inGroup / height), columns)};
}

} // namespace flyc
