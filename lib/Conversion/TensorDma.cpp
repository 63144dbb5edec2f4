// Copies by gfx1250's tensor data mover, which takes a whole matrix from one descriptor, fills what
// lies outside the tensor with zeros, and can pad each row. Each wave moves its share of the rows.
#include "Conversion/Copies.h"
#include "Conversion/Memory.h"

namespace fly {
namespace {

constexpr int64_t largestTileExtent = 0xffff;
constexpr int64_t longestPaddedRow = 1024;
constexpr int64_t largestPadding = 512;

struct Rows {
  int64_t perWave;
  /// In bytes, as all of the descriptor is here.
  int64_t length;
  int64_t padding;
};

Rows rowsOf(Emitter &emit, const Geometry &to) {
  const int64_t length = to.axes[1].size * to.bits() / 8;
  const int64_t pitch = *constantOf(to.axes[0].leaves.front().stride) * to.bits() / 8;
  return {to.axes[0].size / static_cast<int64_t>(emit.launch.getWaves()), length, pitch - length};
}

bool isRowMajorMatrix(const Geometry &geometry) {
  return geometry.axes.size() == 2 && geometry.axes[0].leaves.size() == 1 &&
         geometry.axes[1].leaves.size() == 1 && constantOf(geometry.axes[1].leaves[0].stride) == 1;
}

Value dwords(Emitter &emit, const SmallVector<Value> &words) {
  const Type type = groupType(emit.getI32Type(), static_cast<int>(words.size()));
  return Registers(emit.getI32Type(), words).read(emit, 0, type);
}

} // namespace

std::optional<std::string> obstacleToTensorDma(Emitter &emit, const Geometry &to,
                                               const Geometry &from) {
  if (!isRowMajorMatrix(to) || !isRowMajorMatrix(from) || !to.swizzle.isIdentity())
    return "both sides must be row-major matrices, with no swizzle";
  const Rows rows = rowsOf(emit, to);
  if (rows.perWave * static_cast<int64_t>(emit.launch.getWaves()) != to.axes[0].size)
    return fmt::format("{} rows do not divide among {} waves", to.axes[0].size,
                       emit.launch.getWaves());
  const bool canPad = llvm::isPowerOf2_64(rows.length) && rows.length >= 8 &&
                      rows.length <= longestPaddedRow && rows.padding > 0 &&
                      rows.padding <= largestPadding && rows.padding % 4 == 0;
  if ((rows.padding != 0 && !canPad) || rows.length % 4 != 0 ||
      std::max(rows.length, rows.perWave) > largestTileExtent)
    return fmt::format("it cannot write rows of {} bytes with {} bytes between them", rows.length,
                       rows.padding);

  Facts &facts = emit.facts;
  const int perDword = std::max(32 / from.bits(), 1);
  if (!facts.isUniform(to.view) || !facts.isUniform(from.view) || !from.axes[0].enclosesLaterAxes ||
      constantOf(from.axes[0].begin) != 0 || constantOf(from.axes[1].begin) != 0)
    return "both sides must be the same in all lanes, and start inside their tensors";
  if (globalPointer(emit, from, startOf(emit, from)).alignment < 4 ||
      !facts.isMultiple(from.axes[0].leaves[0].stride, perDword) ||
      !facts.isMultiple(from.axes[1].end, perDword) ||
      !facts.isMultiple(startOf(emit, to), perDword))
    return "the rows are not known to be whole, aligned dwords; declare their size with multipleOf";
  return std::nullopt;
}

Operation *emitTensorDma(Emitter &emit, const Geometry &to, const Geometry &from) {
  const Rows rows = rowsOf(emit, to);
  const Value firstRow = emit.mul(emit.id(IdKind::Wave), rows.perWave);
  auto addressOf = [&](const Geometry &side) {
    const Value offset = emit.add(offsetAlong(emit, side.axes[0], firstRow), startOf(emit, side));
    return emit.add(side.base, toBytes(emit, side, offset));
  };
  auto low = [&](Value value) { return emit.resize(value, emit.getI32Type()); };
  auto high = [&](Value value) { return low(emit.shiftRight(value, 32)); };

  const Value source = addressOf(from);
  constexpr int64_t isValid = 1;
  constexpr int64_t isTensor = int64_t{2} << 30;
  const Value addresses = dwords(
      emit, {emit.i32(isValid), addressOf(to), low(source), emit.bitOr(high(source), isTensor)});

  int64_t flags = 0;
  if (rows.padding != 0)
    flags = 1 << 20 | (llvm::Log2_64(rows.length / 4) - 1) << 22 | (rows.padding / 4 - 1) << 25;
  // The extents are no larger than the tile, so their upper halves are zero.
  const Value width = toBytes(emit, from, from.axes[1].end);
  const Value rowsLeft = emit.min(emit.max(emit.sub(from.axes[0].end, firstRow), 0), rows.perWave);
  const Value height = emit.select(from.isPresent, emit.scalar(emit.shiftLeft(rowsLeft, 16)), 0);
  const Value stride = toBytes(emit, from, from.axes[0].leaves[0].stride);
  const Value shape =
      dwords(emit, {emit.i32(flags), emit.shiftLeft(width, 16), height, emit.i32(rows.length << 16),
                    emit.i32(rows.perWave), low(stride), high(stride), emit.i32(0)});
  return emit.rocdl("tensor.load.to.lds.d2", {}, {addresses, shape},
                    emit.getNamedAttr("cachePolicy", emit.getI32IntegerAttr(0)));
}

} // namespace fly
