// fly.load and fly.store: whole tiles, in the widest accesses that layout and bounds allow.
#include "Conversion/Memory.h"

namespace fly {
namespace {

/// A tile of shared memory. Each thread keeps few addresses, and the rest go into immediates.
class SharedTile {
public:
  explicit SharedTile(const TileAccess &access) : access(access) {
    Emitter &emit = access.emit;
    offset = access.threadOffset(Thread::self(emit));
    const Value start = startOf(emit, access.geometry);
    if (const std::optional<int64_t> known = constantOf(start)) {
      fixedStart = *known;
      offsetBits = possibleBits();
    } else {
      offset = emit.add(offset, start);
    }
  }

  Pointer pointer(int reg) const {
    return sharedPointer(access.emit, access.geometry, offset,
                         fixedStart + access.registerOffset(reg).fixed, offsetBits);
  }

  bool isAligned(int length) const {
    bool aligned = access.emit.facts.isMultiple(offset, length);
    for (int reg = 0; aligned && reg < access.dist.registerCount(); reg += length)
      aligned = (fixedStart + access.registerOffset(reg).fixed) % length == 0;
    return aligned;
  }

  /// A swizzle keeps only aligned runs of 2^base elements together.
  int vectorLength() const {
    const flyc::Swizzle &swizzle = access.geometry.swizzle;
    return access.vectorLength([&](int length) {
      return swizzle.isIdentity() || ((1 << swizzle.base) % length == 0 && isAligned(length));
    });
  }

private:
  /// The bits that some thread's offset has set, or all of them if that is not plain to see.
  int64_t possibleBits() const {
    if (access.geometry.swizzle.isIdentity())
      return -1;
    int64_t bits = 0;
    for (const Dist::Modes *modes : {&access.dist.lanes(), &access.dist.waves()}) {
      for (const Dist::Mode &mode : *modes) {
        int64_t ofMode = 0;
        for (int64_t step = 1; step < mode.size; ++step)
          ofMode |= *constantOf(offsetAlong(access.emit, access.geometry.axes[mode.axis],
                                            access.emit.i32(step * mode.stride)));
        if ((bits & ofMode) != 0)
          return -1;
        bits |= ofMode;
      }
    }
    return bits;
  }

  const TileAccess &access;
  Value offset;
  int64_t fixedStart = 0;
  int64_t offsetBits = -1;
};

/// In a transposing read, the first n lanes of a group receive what the first lane's address points
/// at, and the lanes that then supply addresses stand for the registers. So it is a plain read of
/// another distribution, which this returns.
std::optional<Dist> addressesOfTransposed(const Dist &dist, const Target::TransposingRead &read) {
  const int length = read.bytes * 8 / read.elementBits;
  const auto registers = Dist::split(dist.registers(), length);
  const auto group = Dist::split(dist.lanes(), read.lanes);
  const auto run = group ? Dist::split(group->first, length) : std::nullopt;
  if (!registers || !run ||
      llvm::any_of(run->first, [](const Dist::Mode &mode) { return mode.stride == 0; }))
    return std::nullopt;
  using Modes = Dist::Modes;
  auto join = [](std::initializer_list<Modes> lists) {
    Modes modes;
    for (const Modes &list : lists)
      llvm::append_range(modes, list);
    return modes;
  };
  return Dist(dist.rank(), join({run->first, registers->second}),
              join({run->second, registers->first, group->second}), dist.waves());
}

/// Empty if the target or the layout does not allow it.
SmallVector<Value> loadTransposing(Lowering &state, LoadOp op, const Geometry &geometry) {
  const Target::TransposingRead *read = state.emit.target.transposingRead(geometry.bits());
  const std::optional<Dist> addresses =
      read ? addressesOfTransposed(distOf(op.getType()), *read) : std::nullopt;
  if (!addresses || !state.emit.facts.isConvergent(op) ||
      !state.emit.facts.isUniform(geometry.view))
    return {};
  const int length = read->bytes * 8 / read->elementBits;
  const TileAccess access(state.emit, geometry, *addresses);
  const SharedTile tile(access);
  if (access.adjacentRegisters() < length || tile.vectorLength() % length != 0 ||
      !tile.isAligned(length))
    return {};
  SmallVector<Value> parts;
  for (int reg = 0; reg < addresses->registerCount(); reg += length)
    parts.push_back(readTransposing(state, geometry, tile.pointer(reg)));
  return parts;
}

SmallVector<Value> loadShared(Lowering &state, LoadOp op, const TileAccess &access) {
  if (access.adjacentRegisters() == 1)
    if (SmallVector<Value> parts = loadTransposing(state, op, access.geometry); !parts.empty())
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
/// end of the view.
SmallVector<Value> atWidestLength(const TileAccess &access, const std::optional<BufferTile> &buffer,
                                  function_ref<SmallVector<Value>(int length, int widest)> move) {
  const int widest = access.vectorLength();
  return access.emit.choose(
      access.staysWithinBounds(widest, buffer ? buffer->axisCheckedByDword() : nullptr),
      [&] { return move(widest, widest); },
      [&] {
        auto isAlwaysSafe = [&](int length) {
          return constantOf(access.staysWithinBounds(length)) == 1;
        };
        return move(access.vectorLength(isAlwaysSafe), widest);
      });
}

SmallVector<Value> loadGlobal(Lowering &state, const TileAccess &access, bool isStreaming) {
  Emitter &emit = state.emit;
  const Geometry &geometry = access.geometry;
  const Thread self = Thread::self(emit);
  const std::optional<BufferTile> buffer = BufferTile::make(access);
  auto loadVector = [&](int reg, Type type) {
    if (buffer)
      return bufferLoad(emit, buffer->address(self, reg, emit.truth(true)), type, isStreaming);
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
      return bufferStore(emit, buffer->address(self, reg, isWanted), value, isStreaming);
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
  if (access.geometry.isShared)
    storeShared(state, access, state[op.getValue()]);
  else
    storeGlobal(state, access, state[op.getValue()], op.getStreaming());
}

} // namespace fly
