// fly.load and fly.store: whole tiles, in the widest accesses that layout and bounds allow.
#include "Conversion/LaneSwaps.h"
#include "Conversion/Memory.h"
#include "Conversion/Nvvm.h"
#include "Target/LaneReads.h"

namespace fly {
namespace {

/// By the reads that hand data from lane to lane. Empty if the target or the layout rules them out.
SmallVector<Value> loadAcrossLanes(Lowering &state, LoadOp op, const Geometry &geometry,
                                   bool transposes) {
  const Target &target = state.emit.target;
  const std::optional<Dist> addresses =
      addressesOfRead(target, geometry.bits(), distOf(op.getType()), transposes);
  if (!addresses || !state.emit.facts.isConvergent(op) ||
      !state.emit.facts.isUniform(geometry.view))
    return {};
  const int bytes = transposes ? target.transposingRead(geometry.bits())->bytes : 16;
  const int length = bytes * 8 / geometry.bits();
  const TileAccess access(state.emit, geometry, *addresses);
  const SharedTile tile(access);
  if (access.adjacentRegisters() < length || tile.vectorLength() % length != 0 ||
      !tile.isAligned(length))
    return {};
  SmallVector<Value> parts;
  for (int reg = 0; reg < addresses->registerCount(); reg += length)
    parts.push_back(target.isAmd() ? readTransposing(state, geometry, tile.pointer(reg))
                                   : nvvm::loadMatrices(state.emit, tile.pointer(reg), transposes));
  return parts;
}

SmallVector<Value> loadShared(Lowering &state, LoadOp op, const TileAccess &access) {
  const bool transposes = access.adjacentRegisters() == 1;
  if (auto parts = loadAcrossLanes(state, op, access.geometry, transposes); !parts.empty())
    return parts;
  const SharedTile tile(access);
  const int length = tile.vectorLength();
  const Type type = packedType(access.geometry.element, length);
  SmallVector<Value> parts;
  for (int reg = 0; reg < access.dist.registerCount(); reg += length)
    parts.push_back(pointerLoad(state, access.geometry, tile.pointer(reg), type));
  return parts;
}

void storeShared(Lowering &state, const TileAccess &access, const Registers &values) {
  const SharedTile tile(access);
  const int length = tile.vectorLength();
  const Type type = packedType(access.geometry.element, length);
  state.emit.choose(isFirstCopy(state.emit, access.dist), [&] {
    for (int reg = 0; reg < access.dist.registerCount(); reg += length)
      pointerStore(state, access.geometry, tile.pointer(reg), values.read(state.emit, reg, type));
    return SmallVector<Value>();
  });
}

/// Runs `move` with the widest vectors, or with narrower ones where one of those would cross the
/// end of the view or be misaligned.
SmallVector<Value> atWidestLength(const TileAccess &access, const std::optional<BufferTile> &buffer,
                                  function_ref<SmallVector<Value>(int length, int widest)> move) {
  // Without a descriptor each pointer carries its alignment, and LLVM splits the access to suit.
  auto isAlignedEnough = [&](int length) {
    return buffer ? access.isAlignedEnough(length) : access.emit.truth(true);
  };
  const int widest = access.vectorLength();
  const Value staysWithin =
      access.staysWithinBounds(widest, buffer ? buffer->axisCheckedByDword() : nullptr);
  return access.emit.choose(
      access.emit.both(staysWithin, isAlignedEnough(widest)), [&] { return move(widest, widest); },
      [&] {
        auto isAlwaysSafe = [&](int length) {
          return constantOf(access.staysWithinBounds(length)) == 1 &&
                 constantOf(isAlignedEnough(length)) == 1;
        };
        return move(access.vectorLength(isAlwaysSafe), widest);
      });
}

/// Where only their alignment splits vectors, the pieces of each share its test of the bounds.
BufferAddress addressIn(const BufferTile &buffer, const TileAccess &access, int reg,
                        Value isWanted) {
  Emitter &emit = access.emit;
  const int widest = emit.target.isAmd() ? 1 : access.vectorLength();
  const int skipped =
      widest > 1 && constantOf(access.staysWithinBounds(widest)) == 1 ? reg % widest : 0;
  BufferAddress address = buffer.address(Thread::self(emit), reg - skipped, isWanted);
  address.laneOffset = withImmediate(emit, address.laneOffset, skipped * access.geometry.bits() / 8,
                                     emit.target.bufferRules.immediate);
  return address;
}

SmallVector<Value> loadGlobal(Lowering &state, const TileAccess &access, bool isStreaming) {
  Emitter &emit = state.emit;
  const Geometry &geometry = access.geometry;
  const Thread self = Thread::self(emit);
  const std::optional<BufferTile> buffer = BufferTile::make(access);
  auto loadVector = [&](int reg, Type type) {
    if (buffer)
      return bufferLoad(emit, addressIn(*buffer, access, reg, emit.truth(true)), type, isStreaming);
    const Place place = locate(emit, geometry, access.coordinates(self, reg));
    auto load = [&]() -> SmallVector<Value> {
      return {pointerLoad(state, geometry, globalPointer(emit, geometry, place.offset), type,
                          isStreaming)};
    };
    return emit.choose(place.isPresent, load).front();
  };
  return atWidestLength(access, buffer, [&](int length, int widest) {
    SmallVector<Value> parts;
    for (int reg = 0; reg < access.dist.registerCount(); reg += length)
      parts.push_back(loadVector(reg, packedType(geometry.element, length)));
    return Registers(geometry.element, parts).split(emit, packedType(geometry.element, widest));
  });
}

void storeGlobal(Lowering &state, const TileAccess &access, const Registers &values,
                 bool isStreaming) {
  Emitter &emit = state.emit;
  const Geometry &geometry = access.geometry;
  const Thread self = Thread::self(emit);
  const std::optional<BufferTile> buffer = BufferTile::make(access);
  const Value isWanted = isFirstCopy(emit, access.dist);
  auto storeVector = [&](int reg, Value value) {
    if (buffer)
      return bufferStore(emit, addressIn(*buffer, access, reg, isWanted), value, isStreaming);
    const Place place = locate(emit, geometry, access.coordinates(self, reg));
    emit.choose(emit.both(place.isPresent, isWanted), [&] {
      pointerStore(state, geometry, globalPointer(emit, geometry, place.offset), value,
                   isStreaming);
      return SmallVector<Value>();
    });
  };
  atWidestLength(access, buffer, [&](int length, int) {
    for (int reg = 0; reg < access.dist.registerCount(); reg += length)
      storeVector(reg, values.read(emit, reg, packedType(geometry.element, length)));
    return SmallVector<Value>();
  });
}

} // namespace

void lower(Lowering &state, LoadOp op) {
  const TileAccess access(state.emit, state.views[op.getView()], distOf(op.getType()));
  state.define(op, {access.geometry.element, access.geometry.isShared
                                                 ? loadShared(state, op, access)
                                                 : loadGlobal(state, access, op.getStreaming())});
}

void lower(Lowering &state, StoreOp op) {
  const Dist &dist = distOf(op.getValue().getType());
  const TileAccess access(state.emit, state.views[op.getView()],
                          op.getPerWave() ? Dist(dist.rank(), dist.registers(), dist.lanes(), {})
                                          : dist);
  const Registers values = state[op.getValue()];
  if (access.geometry.isShared)
    return storeShared(state, access, values);
  const bool isOneTile =
      state.emit.facts.isConvergent(op) && state.emit.facts.isUniform(access.geometry.view);
  if (const auto swapped = isOneTile ? swapIntoLongerRuns(access, values) : std::nullopt)
    return storeGlobal(state, swapped->access, swapped->values, op.getStreaming());
  storeGlobal(state, access, values, op.getStreaming());
}

} // namespace fly
