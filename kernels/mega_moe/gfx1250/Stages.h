// The kernels of a layer on gfx1250, in the order in which they run. Each function adds its grids.
#pragma once

#include "mega_moe/Layer.h"
#include "mega_moe/gfx1250/Geometry.h"

namespace flyc::mega_moe::gfx1250 {

/// Sends each token once to every rank that has one of its experts, and ends when all of this
/// rank's have arrived. For `mori` it adds nothing: that library launches its own kernel.
void dispatch(Kernel &k, const Layer &layer);
/// Sorts the routes that came by expert, quantises a row for each, and notes where it goes back to.
void prepareRows(Kernel &k, const Layer &layer);
void gateAndUp(Kernel &k, const Layer &layer);
/// GEMM2, whose weighted rows go straight to their tokens' ranks.
void downAndScatter(Kernel &k, const Layer &layer);
/// Waits until every rank has come this far. Nothing else keeps a peer's next dispatch from
/// overwriting what this rank still reads.
void meetRanks(Kernel &k, const Layer &layer);
void combine(Kernel &k, const Layer &layer);

using Stage = void (*)(Kernel &k, const Layer &layer);
inline constexpr Stage stages[] = {dispatch,       prepareRows, gateAndUp,
                                   downAndScatter, meetRanks,   combine};

/// Runs `body` with the whole wave, once for each lane whose condition holds.
inline void forEachLaneWhere(const Value &condition,
                             const std::function<void(const Value &lane)> &body) {
  Var left = cast(u32, ballot(condition));
  loopWhile([&] { return left != 0; },
            [&] {
              body(cast(i32, countTrailingZeros(left)));
              left &= left - 1;
            });
}

} // namespace flyc::mega_moe::gfx1250
