// The arguments that every target's kernels take, and the way from them to the regions.
#pragma once

#include "flyc/Builder.h"
#include "flyc/kernels/MegaMoe.h"
#include "mega_moe/Regions.h"

namespace flyc::mega_moe {

constexpr Atomically acrossRanks{Order::Relaxed, Scope::System};

inline Value isExpert(const MegaMoeConfig &p, const Value &id) { return cast(u32, id) < p.experts; }

/// Finds regions through the slot table. The table is read with scalar loads, so an address lands
/// in scalar registers, where a buffer descriptor needs it. Ask at the place of use: that costs
/// less than keeping dozens of addresses alive.
class Slots {
public:
  Slots(const View &table, Regions regions, int ranks)
      : table(table), regions(std::move(regions)), ranks(ranks) {}

  /// This rank's copy of a region, symmetric or local. With `readOnly`, nothing writes it while the
  /// kernel runs.
  View local(std::string_view name, bool readOnly = false, Loc loc = Loc::here()) const;
  /// The copy on `rank`. Only if lanes ask for different ranks is the load a vector one.
  View peer(std::string_view name, const Operand &rank, Loc loc = Loc::here()) const;

private:
  View at(const Value &address, std::string_view name, bool readOnly) const;

  View table;
  Regions regions;
  int ranks;
};

struct Layer {
  MegaMoeConfig config;
  /// This rank's number of tokens.
  Value tokens;
  View x;
  /// Unshuffled, if x is prequantised.
  std::optional<View> scaleX;
  View ids, weights;
  /// [local experts, rows, K], as stored: shuffled, and with gate and up interleaved.
  View w1, scaleW1, w2, scaleW2;
  Slots slots;
  Value rank;
  /// f32; 0 for none.
  Value clampLimit;
  View out;
};

/// `MegaMoe` passes these by name. A further tensor parameter gets the region of its name.
Layer declareLayer(Kernel &k, const MegaMoeConfig &config, Regions regions);

} // namespace flyc::mega_moe
