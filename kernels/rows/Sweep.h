// Takes a workgroup through its rows of x, so that one kernel serves rows of every length:
//
//   Sweep sweep(k, tiling, run, x);
//   Var sum = sweep.perRow(0);
//   sweep([&](const Piece &piece) { sum += reduceSum(piece.x(), 1); });
//   sweep([&](const Piece &piece) { piece.store(y, piece.x() / sum); });
//
// Rows that fit in registers are one piece, which is read once. Others are read by each sweep.
#pragma once

#include "flyc/Builder.h"
#include "flyc/kernels/Rows.h"

namespace flyc {

/// Declares M, N and the rows x[M,N], which may have a stride.
View declareRows(Kernel &k, const RowTiling &tiling, int run, DType type, bool isWritten = false);
/// For a tensor that needs no more than its elements' alignment.
TensorOptions unaligned(DType type);

/// Some columns of the workgroup's rows.
class Piece {
public:
  Piece(const RowTiling &tiling, int run, const Dist &dist, const View &x, const Value &index);

  /// In f32, with zeros past the end of the row.
  const Value &x() const { return values; }
  /// `tile`, with `filler` past the end of the row.
  Value masked(const Value &tile, double filler) const;
  /// The first column, and how many of the columns lie within the row.
  Value first() const { return index * dist.shape()[1]; }
  Value count() const { return min(length - first(), dist.shape()[1]); }

  /// These columns of a vector [N], in its own type.
  Value columnsOf(const View &vector) const;
  /// Rounds `tile` to the type of `matrix` [M,N], and writes it there.
  void store(const View &matrix, const Value &tile) const;

  /// `count` pieces side by side, whose x is their share of `tile`.
  std::vector<Piece> split(const Value &tile, int count) const;

private:
  Piece(const Piece &whole, const Value &tile, int number, int count);

  View part(const View &matrix, const Shape &shape, const Operand &rowTile, int number) const;
  Value load(const View &matrix, const Dist &whole, const Operand &rowTile) const;

  Dist dist;
  /// Columns lie within the row, or past it, in aligned groups of this many.
  int grain;
  /// An access that may cross the end of a row goes element by element. In parts, only one does.
  int parts;
  Value index;
  Value length;
  Value values;
};

class Sweep {
public:
  /// Starts the kernel. `padding` rounds up the rows and the columns that it visits.
  Sweep(Kernel &k, const RowTiling &tiling, int run, const View &x, const Shape &padding = {1, 1});

  /// An f32 for each of the workgroup's rows.
  Value perRow(double value) const { return full(dist.reduced(1), f32, value); }
  void operator()(const std::function<void(const Piece &)> &visit) const;

private:
  RowTiling tiling;
  int run;
  Dist dist;
  View x;
  Value pieces;
  std::optional<Piece> resident;
};

} // namespace flyc
