// Turns the reading or writing of a tile in LDS into instructions, and counts their bank conflicts.
#pragma once

#include "flyc/Target.h"

namespace flyc::explain {

/// The threads of `dist` move all of a layout, one `dist`-shaped part after another.
struct TileAccess {
  const Target *target;
  DType type;
  SharedLayout shared;
  Dist dist;
  bool isWrite;
};

/// One instruction of one wave.
struct LdsInstruction {
  int wave = 0;
  /// The coordinate of lane 0's first element.
  Shape origin;
  /// In bytes, for each lane.
  std::vector<int64_t> addresses;
  /// How many times over the busiest bank is hit; 1 if there is no conflict.
  int ways = 1;
};

struct LdsAccess {
  TileAccess tile;
  /// What each lane moves in one instruction.
  int bytes;
  std::vector<LdsInstruction> instructions;

  /// The first instruction with the most conflicts.
  const LdsInstruction &worst() const;
};

/// Without `bytes`, uses the widest access that is contiguous and aligned in every lane.
LdsAccess analyse(const TileAccess &tile, std::optional<int> bytes = std::nullopt);

/// How a target serves one kind of access.
struct BankModel {
  int banks;
  /// Groups of lanes that are served together, and so can conflict.
  std::vector<std::vector<int>> phases;
};

/// Found by asking the target's conflict counter, so that a picture cannot disagree with it.
BankModel bankModel(const Target &target, int bytes, bool isWrite);

} // namespace flyc::explain
