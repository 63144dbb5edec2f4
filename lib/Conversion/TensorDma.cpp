// Copies by gfx1250's tensor data mover, which takes a whole matrix from one descriptor. Outside
// the tensor a load gives zeros and a store is dropped, and a load can pad each row. The waves that
// share a copy each move their share of the rows. Gathered rows go eight to a descriptor.
#include "Conversion/Copies.h"
#include "Conversion/Markers.h"
#include "Conversion/Memory.h"

namespace fly {
namespace {

constexpr int64_t largestTileExtent = 0xffff;
constexpr int64_t longestPaddedRow = 1024;
constexpr int64_t largestPadding = 512;
constexpr int64_t rowsPerGather = 8;

/// A view of one axis becomes a matrix of one row.
Geometry asMatrix(Emitter &emit, Geometry geometry) {
  if (geometry.axes.size() != 1)
    return geometry;
  const Type index = geometry.indexType();
  const Geometry::Axis row{.leaves = {{1, emit.number(index, geometry.axes[0].size)}},
                           .size = 1,
                           .begin = emit.i32(0),
                           .end = emit.i32(1),
                           .offset = emit.number(index, 0),
                           .enclosesLaterAxes = true};
  geometry.axes.insert(geometry.axes.begin(), row);
  return geometry;
}

struct Rows {
  int64_t perWave;
  /// In bytes, as all of the descriptor is here.
  int64_t length;
  int64_t padding;
};

Rows rowsOf(const Geometry &shared, int64_t waves) {
  const int64_t length = shared.axes[1].size * shared.bits() / 8;
  const int64_t pitch = *constantOf(shared.axes[0].leaves.front().stride) * shared.bits() / 8;
  return {shared.axes[0].size / waves, length, pitch - length};
}

/// A window on one block of a blocked layout counts.
bool isEvenlySpaced(const Geometry::Axis &axis) {
  return axis.leaves.size() == 1 || axis.size == axis.leaves[0].size;
}

bool isRowMajorMatrix(const Geometry &geometry) {
  return geometry.axes.size() == 2 && geometry.axes[0].leaves.size() == 1 &&
         !geometry.axes[1].list && isEvenlySpaced(geometry.axes[1]) &&
         constantOf(geometry.axes[1].leaves[0].stride) == 1;
}

const Geometry::Axis &storedRows(const Geometry &global) {
  return global.axes[0].list ? global.axes[0].list->source : global.axes[0];
}

Value dwords(Emitter &emit, const SmallVector<Value> &words) {
  const Type type = groupType(emit.getI32Type(), static_cast<int>(words.size()));
  return Registers(emit.getI32Type(), words).read(emit, 0, type);
}

/// This wave's share of a copy.
class TensorCopy {
public:
  TensorCopy(Lowering &state, CopyAsyncOp op)
      : state(state), emit(state.emit), op(op),
        shared(asMatrix(emit, state.views[op.getSharedSide()])),
        global(asMatrix(emit, state.views[op.getGlobalSide()])),
        rows(rowsOf(shared, wavesSharing(emit, op))),
        firstRow(op.getPerWave() ? emit.i32(0) : emit.mul(emit.id(IdKind::Wave), rows.perWave)) {}

  void moveMatrix() const {
    const Value addresses = addressesAt(firstRow, 0);
    // The extents are no larger than the tile, so their upper halves are zero.
    const Value width = toBytes(emit, global, global.axes[1].end);
    const Value rowsLeft =
        emit.min(emit.max(emit.sub(global.axes[0].end, firstRow), 0), rows.perWave);
    const Value height =
        emit.select(global.isPresent, emit.scalar(emit.shiftLeft(rowsLeft, 16)), 0);
    issue(".d2",
          {addresses, shapeOf(emit.shiftLeft(width, 16), height, emit.i32(0), rows.perWave)});
  }

  /// An index is unsigned, and one that is not below the height names a row outside the tensor.
  void moveListedRows() const {
    constexpr int64_t gathersByDwords = int64_t{3} << 30;
    const Value width = emit.shiftLeft(toBytes(emit, global, global.axes[1].end), 16);
    const Value presentWidth = emit.select(global.isPresent, emit.scalar(width), 0);
    const Value height = storedRows(global).end;
    for (int64_t first = 0; first < rows.perWave; first += rowsPerGather) {
      const int64_t count = std::min(rowsPerGather, rows.perWave - first);
      SmallVector<Value> indices(rowsPerGather, emit.i32(0));
      for (int64_t row = 0; row < count; ++row)
        indices[row] =
            emit.scalar(listedRow(emit, global.axes[0], emit.add(firstRow, first + row)));
      issue("",
            {addressesAt(emit.add(firstRow, first), gathersByDwords),
             shapeOf(presentWidth, emit.shiftLeft(height, 16), emit.shiftRight(height, 16), count),
             dwords(emit, {indices.begin(), indices.begin() + 4}),
             dwords(emit, {indices.begin() + 4, indices.end()})});
    }
  }

private:
  Value low(Value value) const { return emit.resize(value, emit.getI32Type()); }
  Value high(Value value) const { return low(emit.shiftRight(value, 32)); }

  Value addressesAt(Value row, int64_t mode) const {
    auto addressOf = [&](const Geometry &side) {
      const Value offset = emit.add(offsetAlong(emit, side.axes[0], row), startOf(emit, side));
      return emit.add(side.base, toBytes(emit, side, offset));
    };
    const Value start = addressOf(global);
    constexpr int64_t isValid = 1;
    constexpr int64_t isTensor = int64_t{2} << 30;
    // A view far before its tensor has a negative address, which would overwrite the type.
    constexpr int64_t highAddressBits = (1 << 25) - 1;
    const Value upper = emit.facts.isNonNegative(startOf(emit, global))
                            ? high(start)
                            : emit.bitAnd(high(start), highAddressBits);
    return dwords(emit, {emit.i32(isValid | mode), addressOf(shared), low(start),
                         emit.bitOr(upper, isTensor)});
  }

  /// The tensor's extents straddle dwords, so their parts come already shifted into place.
  Value shapeOf(Value width, Value lowHeight, Value highHeight, int64_t tileRows) const {
    int64_t flags = 0;
    if (rows.padding != 0)
      flags = 1 << 20 | (llvm::Log2_64(rows.length / 4) - 1) << 22 | (rows.padding / 4 - 1) << 25;
    const Value stride = toBytes(emit, global, storedRows(global).leaves[0].stride);
    return dwords(emit,
                  {emit.i32(flags), width, lowHeight, emit.bitOr(highHeight, rows.length << 16),
                   emit.i32(tileRows), low(stride), high(stride), emit.i32(0)});
  }

  void issue(std::string_view form, ValueRange descriptor) const {
    CopyAsyncOp copy = op;
    emitMarker(emit, fmt::format("{} {}", copyMarker, scopeOf(copy.getSharedSide()).str()));
    const std::string name =
        fmt::format("tensor.{}.lds{}", copy.isOutgoing() ? "store.from" : "load.to", form);
    state.addAliasScope(emit.rocdl(name, {}, descriptor,
                                   emit.getNamedAttr("cachePolicy", emit.getI32IntegerAttr(0))),
                        copy.getSharedSide());
  }

  Lowering &state;
  Emitter &emit;
  CopyAsyncOp op;
  Geometry shared;
  Geometry global;
  Rows rows;
  Value firstRow;
};

} // namespace

std::optional<std::string> obstacleToTensorDma(Emitter &emit, const Views &views, CopyAsyncOp op) {
  const Geometry shared = asMatrix(emit, views[op.getSharedSide()]);
  const Geometry global = asMatrix(emit, views[op.getGlobalSide()]);
  if (!isRowMajorMatrix(shared) || !isRowMajorMatrix(global) || !shared.swizzle.isIdentity())
    return "both sides must be rows or row-major matrices, with no swizzle";
  const int64_t waves = wavesSharing(emit, op);
  const Rows rows = rowsOf(shared, waves);
  if (rows.perWave * waves != shared.axes[0].size)
    return fmt::format("{} rows do not divide among {} waves", shared.axes[0].size, waves);
  const bool canPad = !op.isOutgoing() && llvm::isPowerOf2_64(rows.length) && rows.length >= 8 &&
                      rows.length <= longestPaddedRow && rows.padding > 0 &&
                      rows.padding <= largestPadding && rows.padding % 4 == 0;
  if ((rows.padding != 0 && !canPad) || rows.length % 4 != 0 ||
      std::max(rows.length, rows.perWave) > largestTileExtent)
    return fmt::format("it cannot {} rows of {} bytes with {} bytes between them",
                       op.isOutgoing() ? "read" : "write", rows.length, rows.padding);

  Facts &facts = emit.facts;
  const int perDword = std::max(32 / global.bits(), 1);
  const Geometry::Axis &listed = global.axes[0], &stored = storedRows(global);
  if (listed.list && (stored.leaves.size() != 1 || op.getPerWave() ||
                      constantOf(listed.begin) != 0 || constantOf(listed.end) != listed.size))
    return "gathered rows must be those of a plain matrix, for all waves, and within their list";
  // Gathered rows are the same in all lanes by the rules of their view.
  if (!facts.isUniform(shared.view) || !(listed.list || facts.isUniform(global.view)) ||
      !stored.enclosesLaterAxes || constantOf(stored.begin) != 0 ||
      constantOf(global.axes[1].begin) != 0)
    return "both sides must be the same in all lanes, and start inside their tensors";
  if (globalPointer(emit, global, startOf(emit, global)).alignment < 4 ||
      !facts.isMultiple(stored.leaves[0].stride, perDword) ||
      !facts.isMultiple(global.axes[1].end, perDword) ||
      !facts.isMultiple(startOf(emit, shared), perDword))
    return "the rows are not known to be whole, aligned dwords; declare their size with multipleOf";
  return std::nullopt;
}

void emitTensorDma(Lowering &state, CopyAsyncOp op) {
  const TensorCopy copy(state, op);
  if (isGathered(op.getGlobalSide()))
    copy.moveListedRows();
  else
    copy.moveMatrix();
}

} // namespace fly
