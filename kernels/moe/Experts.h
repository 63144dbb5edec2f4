// One block of rows times one expert's weights, for any kernel that runs experts:
//
//   const Factor rows{x, scales, block};                        // or `.rowList` to gather them
//   Value h = swiglu(multiplyGateUp(k, tiling, rows, w1, expert, n), limit);
//   MxTile q = quantizeMxTile(h, f8e4m3);                       // common/MxTile.h
//
// The results are tiles in registers, so the caller chooses the ending. In a loop over tiles, put a
// `barrier` between one product and the next, since they use the same shared memory.
#pragma once

#include "flyc/kernels/Weights.h"
#include "gemm/Pipeline.h"

namespace flyc {

/// Every expert's matrix, read by its plain coordinates whatever its order in memory.
struct ExpertWeights {
  /// Takes whole, dense tensors: `values` [E, N, K], and for MX types `scales` [E, N, K / 32].
  ExpertWeights(const Target &target, WeightLayout layout, const View &values,
                const std::optional<View> &scales = std::nullopt);

  WeightLayout layout;
  View values;
  std::optional<View> scales;
  Access access;
};

/// Two tiles in one distribution, so that each lane holds matching columns of both.
struct GateUp {
  Value gate;
  Value up;
};

/// `tiling.tileN` counts gate and up columns together, so this gives tile number `columnTile` of
/// each, tileM by tileN / 2. Sums are f32, or i32 for integers.
GateUp multiplyGateUp(Kernel &k, const GemmTiling &tiling, const Factor &rows,
                      const ExpertWeights &weights, const Value &expert, const Value &columnTile);

/// Tile number `columnTile` of the plain product, tileM by tileN.
Value multiplyExpert(Kernel &k, const GemmTiling &tiling, const Factor &rows,
                     const ExpertWeights &weights, const Value &expert, const Value &columnTile);

/// activation(gate) * up in f32. With a `limit`, an f32, gate is first cut to at most that and up
/// to within it either way. A limit of 0 cuts nothing.
Value swiglu(const GateUp &sums, const std::optional<Value> &limit = std::nullopt,
             Activation activation = Activation::Silu);

} // namespace flyc
