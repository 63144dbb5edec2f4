// The byte orders of preshuffled weights and scales. Each is one map, run in either direction.
#include "flyc/kernels/Weights.h"

#include "common/Refuse.h"
#include "common/Rounding.h"

#include <algorithm>

namespace flyc {
namespace {

enum class Direction { Forward, Back };

constexpr int64_t tileRows = 16;
constexpr int64_t tileBytes = 16;
constexpr int64_t scaleTileRows = 32;
constexpr uint8_t unitScale = 0x7F;

void requireMatrix(const std::string &action, const HostArray &array) {
  if (array.rank() < 2)
    refuse(action, array, "it needs at least two axes");
}

void requireMultiple(const std::string &action, const HostArray &array, int axis,
                     int64_t multiple) {
  if (array.extent(axis) % multiple != 0)
    refuse(action, array,
           std::string(axis == -1 ? "the row length" : "the number of rows") +
               " must be a multiple of " + std::to_string(multiple));
}

std::vector<int64_t> withMatrix(std::vector<int64_t> shape, int64_t rows, int64_t columns) {
  shape.rbegin()[1] = rows;
  shape.back() = columns;
  return shape;
}

void checkWeights(const std::string &action, const HostArray &weights) {
  requireMatrix(action, weights);
  requireMultiple(action, weights, -2, tileRows);
  const int bits = weights.type() == i4 ? 8 : bitWidth(weights.type());
  requireMultiple(action, weights, -1, tileBytes * 8 / bits);
}

HostArray moveWeights(const HostArray &from, Direction direction) {
  HostArray to(from.type(), from.shape());
  const int64_t rowBytes = byteSize(from.type(), from.extent(-1));
  for (int64_t plain = 0; plain < std::ssize(from.bytes()); plain += tileBytes) {
    const int64_t row = plain / rowBytes;
    const int64_t byte = plain % rowBytes;
    const int64_t shuffled =
        row / tileRows * tileRows * rowBytes + byte * tileRows + row % tileRows * tileBytes;
    const bool forward = direction == Direction::Forward;
    std::copy_n(from.data() + (forward ? plain : shuffled), tileBytes,
                to.data() + (forward ? shuffled : plain));
  }
  return to;
}

/// The nibble that holds value `index` of packed int4.
int64_t nibbleOf(int64_t index) { return index / 8 * 8 + index % 4 * 2 + index / 4 % 2; }

void checkInt4(const std::string &action, const HostArray &array, DType type) {
  if (array.type() != type || array.rank() == 0)
    refuse(action, array, "it must be an array of " + std::string(name(type)));
  requireMultiple(action, array, -1, 8);
}

int64_t scaleTileBlocks(MxLayout layout) { return layout == MxLayout::Gfx950 ? 8 : 4; }

int64_t scalePosition(MxLayout layout, int64_t row, int64_t block, int64_t paddedBlocks) {
  const int64_t band = row / scaleTileRows * scaleTileRows * paddedBlocks;
  if (layout == MxLayout::Gfx1250)
    return band + block / 4 * 128 + row % 32 * 4 + block % 4;
  return band + block / 8 * 256 + block % 4 * 64 + row % 16 * 4 + block / 4 % 2 * 2 + row / 16 % 2;
}

void checkScales(const std::string &action, const HostArray &scales) {
  requireMatrix(action, scales);
  if (scales.type() != e8m0 && scales.type() != u8)
    refuse(action, scales, "they must be e8m0, or its bits as u8");
}

/// Calls visit(index in `plain`, index in `shuffled`) for each scale that is not padding.
template <typename Visit>
void forEachScale(MxLayout layout, const HostArray &plain, const HostArray &shuffled, Visit visit) {
  const int64_t rows = plain.extent(-2);
  const int64_t blocks = plain.extent(-1);
  const int64_t paddedRows = shuffled.extent(-2);
  const int64_t paddedBlocks = shuffled.extent(-1);
  for (int64_t index = 0; index < plain.size(); ++index) {
    const int64_t matrix = index / blocks / rows;
    const int64_t row = matrix * paddedRows + index / blocks % rows;
    visit(index, scalePosition(layout, row, index % blocks, paddedBlocks));
  }
}

HostArray moveGateUp(const HostArray &from, MxLayout layout, Direction direction) {
  const bool forward = direction == Direction::Forward;
  const std::string action =
      std::string(forward ? "interleave" : "separate") + " the gate and up rows of";
  const int64_t group = layout == MxLayout::Gfx950 ? 16 : 1;
  requireMatrix(action, from);
  requireMultiple(action, from, -2, 2 * group);
  requireMultiple(action, from, -1, bitWidth(from.type()) == 4 ? 2 : 1);

  HostArray to(from.type(), from.shape());
  const int64_t rowBytes = byteSize(from.type(), from.extent(-1));
  const int64_t rows = from.extent(-2);
  for (int64_t plain = 0; plain * rowBytes < std::ssize(from.bytes()); ++plain) {
    const int64_t half = plain % rows / (rows / 2);
    const int64_t row = plain % (rows / 2);
    const int64_t mixed = plain / rows * rows + (row / group * 2 + half) * group + row % group;
    std::copy_n(from.data() + (forward ? plain : mixed) * rowBytes, rowBytes,
                to.data() + (forward ? mixed : plain) * rowBytes);
  }
  return to;
}

} // namespace

HostArray shuffleWeights(const HostArray &weights) {
  checkWeights("shuffle the weights", weights);
  if (weights.type() == i4)
    return packInt4(moveWeights(weights.converted(i8), Direction::Forward));
  return moveWeights(weights, Direction::Forward);
}

HostArray unshuffleWeights(const HostArray &shuffled) {
  checkWeights("unshuffle the weights", shuffled);
  if (shuffled.type() == i4)
    return moveWeights(unpackInt4(shuffled), Direction::Back).converted(i4);
  return moveWeights(shuffled, Direction::Back);
}

HostArray packInt4(const HostArray &values) {
  checkInt4("pack", values, i8);
  HostArray packed(i4, values.shape());
  for (int64_t i = 0; i < values.size(); ++i) {
    const auto value = static_cast<int8_t>(values.data()[i]);
    if (value < -8 || value > 7)
      refuse("pack", values,
             "element " + std::to_string(i) + " is " + std::to_string(value) + ", outside [-8, 7]");
    packed.setBits(nibbleOf(i), values.data()[i]);
  }
  return packed;
}

HostArray unpackInt4(const HostArray &packed) {
  checkInt4("unpack", packed, i4);
  HostArray values(i8, packed.shape());
  for (int64_t i = 0; i < packed.size(); ++i)
    values.set(i, packed.get(nibbleOf(i)));
  return values;
}

MxLayout mxLayoutFor(std::string_view arch) {
  if (arch == "gfx950")
    return MxLayout::Gfx950;
  if (arch == "gfx1250")
    return MxLayout::Gfx1250;
  throw Error("there is no MX layout for '" + std::string(arch) +
              "': only gfx950 and gfx1250 have scaled matrix instructions");
}

HostArray shuffleScales(const HostArray &scales, MxLayout layout, int64_t rowMultiple) {
  const std::string action = "shuffle the scales";
  checkScales(action, scales);
  if (rowMultiple < 1 || rowMultiple > INT32_MAX || rowMultiple % scaleTileRows != 0)
    refuse(action, scales,
           "rows are padded in whole tiles of 32, not to " + std::to_string(rowMultiple));
  HostArray shuffled(scales.type(),
                     withMatrix(scales.shape(), roundUp(scales.extent(-2), rowMultiple),
                                roundUp(scales.extent(-1), scaleTileBlocks(layout))));
  std::ranges::fill(shuffled.bytes(), unitScale);
  forEachScale(layout, scales, shuffled,
               [&](int64_t from, int64_t to) { shuffled.data()[to] = scales.data()[from]; });
  return shuffled;
}

HostArray unshuffleScales(const HostArray &shuffled, MxLayout layout, int64_t rows,
                          int64_t blocks) {
  const std::string action = "unshuffle the scales";
  checkScales(action, shuffled);
  requireMultiple(action, shuffled, -2, scaleTileRows);
  requireMultiple(action, shuffled, -1, scaleTileBlocks(layout));
  if (rows < 0 || rows > shuffled.extent(-2) || blocks < 0 || blocks > shuffled.extent(-1))
    refuse(action, shuffled,
           "they do not hold " + std::to_string(rows) + " rows of " + std::to_string(blocks));
  HostArray scales(shuffled.type(), withMatrix(shuffled.shape(), rows, blocks));
  forEachScale(layout, scales, shuffled,
               [&](int64_t to, int64_t from) { scales.data()[to] = shuffled.data()[from]; });
  return scales;
}

MxLayout gateUpOrder(const Target &target) {
  for (const MmaAtom &atom : target.mmaAtoms)
    if (atom.distScale)
      return mxLayoutFor(target.name);
  return MxLayout::Gfx950;
}

HostArray interleaveGateUp(const HostArray &matrix, MxLayout layout) {
  return moveGateUp(matrix, layout, Direction::Forward);
}

HostArray separateGateUp(const HostArray &interleaved, MxLayout layout) {
  return moveGateUp(interleaved, layout, Direction::Back);
}

} // namespace flyc
