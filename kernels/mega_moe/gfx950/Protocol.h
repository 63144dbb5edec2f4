// MegaMoE on gfx950. A route is one token's trip to one expert. A call is four kernels a rank:
//
//   quantize   x becomes MX values.
//   stage1     Rows travel to their experts' ranks. GEMM1 starts on each tile as it fills.
//   gemm2      Each result row is weighted, and written to its slot on the token's own rank.
//   combine    The ranks meet at a barrier, and each token's slots are summed.
//
// In stage1 a workgroup's role follows from the order of its arrival, so that nobody waits for a
// workgroup that has not started. The first plans, the next few send, and then all multiply:
//
//   planner                              senders                      everybody
//   counts its routes to each expert
//   tells each expert's owner            .                            .
//     ==counts_ready==> every planner
//   groups its routes by expert
//     --grouped-----------------------> wait                          .
//   lays out the rows it will receive
//     ==plan_ready====================> wait for their destination    wait for their own rank
//                                       copy a chunk of rows          take a tile from a queue
//                                         ==rows_arrived============> wait for it, and multiply
//
// where ==> crosses ranks. With few tokens the counting costs more than it saves, so each expert
// has fixed slots: senders claim rows by a remote atomic add, counts_ready then means "all my rows
// are there", and the planner lays out tiles over what has come.
//
// Flags between ranks hold the number of the call, and so are never cleared. Nothing needs a second
// copy: a rank starts its next call only after the barrier, which every rank reaches only when it
// has read all that was sent to it.
#pragma once

#include "common/Rounding.h"
#include "flyc/kernels/MegaMoe.h"

namespace flyc::mega_moe::gfx950 {

/// Tiles along K, which is also how far one dword of shuffled scales reaches.
constexpr int tileK = 256;
/// Of both products' pipelines.
constexpr int stages = 2;
constexpr int tallestTile = 128;
constexpr int mostShards = 8;
constexpr int mostChunkRows = 1024;
constexpr int lanes = 64;
/// A row's source word is `(rank * maxTokens + token) | (slot << sourceSlotShift)`.
constexpr int sourceSlotShift = 24;

// These follow from `maxTokens` alone, so all ranks agree on them whatever their token counts.

inline bool hasFixedSlots(const MegaMoeConfig &p) { return p.maxTokens < 256; }
inline bool returnsFp8(const MegaMoeConfig &p) { return p.maxTokens > 1024; }

/// The rows that an expert owns where slots are fixed.
inline int64_t slotsPerExpert(const MegaMoeConfig &p) {
  return roundUp(int64_t{p.ranks} * p.maxTokens, tallestTile);
}

/// Enough for every route of every rank, with each expert's rows padded to whole tiles.
inline int64_t tiledRows(const MegaMoeConfig &p) {
  return roundUp(int64_t{p.ranks} * p.maxTokens * p.topk, tallestTile) +
         int64_t{tallestTile} * p.localExperts();
}

inline int64_t receivedRows(const MegaMoeConfig &p) {
  return hasFixedSlots(p) ? slotsPerExpert(p) * p.localExperts() : tiledRows(p);
}

/// A row's scales, padded with zeros to a `multiple`. The pipeline fetches up to `stages` tiles
/// past K, and their scales must be numbers too.
inline int64_t paddedScales(const MegaMoeConfig &p, int64_t multiple) {
  return roundUp((p.hidden + stages * tileK) / MmaAtom::scaleBlock, multiple);
}

inline int stage1Waves(const MegaMoeConfig &p) { return p.tileN == 512 ? 8 : 4; }

} // namespace flyc::mega_moe::gfx950
