// A DMA instruction writes its lanes side by side from one address in shared memory. So the
// destination's layout decides which lane fetches what, and a swizzle is applied to the source.
#include "Conversion/Copies.h"

#include "Conversion/Markers.h"
#include "Conversion/Memory.h"
#include "Conversion/Nvvm.h"
#include "Layout/Modes.h"

namespace fly {
namespace {

struct Obstacle {
  std::string reason;
};

/// The destination's digits from the smallest stride up, and how many elements of it are adjacent.
std::pair<Dist::Modes, int64_t> inMemoryOrder(const Geometry &to) {
  std::multimap<int64_t, Dist::Mode> byStride;
  for (auto [index, axis] : llvm::enumerate(to.axes)) {
    int64_t weight = 1;
    for (const Geometry::Leaf &leaf : axis.leaves) {
      const int64_t size = &leaf == &axis.leaves.back() ? axis.size / weight : leaf.size;
      if (size > 1)
        byStride.insert({*constantOf(leaf.stride), {size, static_cast<int>(index), weight}});
      weight *= size;
    }
  }
  Dist::Modes modes;
  int64_t adjacent = 1;
  for (const auto &[stride, mode] : byStride) {
    modes.push_back(mode);
    if (stride == adjacent)
      adjacent *= mode.size;
  }
  return {modes, adjacent};
}

/// The distribution in which each instruction fills one run of shared memory.
class LaneDma {
public:
  LaneDma(Emitter &emit, const Views &views, CopyAsyncOp op)
      : emit(emit), to(views[op.getDestination()]), from(views[op.getSource()]),
        waves(wavesSharing(emit, op)),
        bytes(std::cmp_greater_equal(op.getBytes(), emit.target.dmaBytes) ? emit.target.dmaBytes
                                                                          : 4),
        length(bytes * 8 / to.bits()), run(int64_t{length} * emit.target.waveSize) {
    if (emit.target.dmaBytes == 0 || length == 0 || op.isOutgoing())
      throw Obstacle{fmt::format("{} has no such instruction", emit.target.name)};
    // Dword DMA takes four times the instructions of a wide load and store.
    if (op.getPath() == CopyPath::Automatic && std::cmp_less(bytes, op.getBytes()))
      throw Obstacle{"registers are faster"};
    const Dist dist = distribute();
    destination.emplace(emit, to, dist);
    source.emplace(emit, from, dist);
    checkDestination();
    checkSource();
  }

  void emitAll(Lowering &state) const {
    const BufferTile buffer = *BufferTile::make(*source);
    const Value wave = emit.id(IdKind::Wave);
    const Value waveStart = destination->threadOffset({emit.i32(0), wave});
    const auto [start, fixedStart] = emit.splitConstant(startOf(emit, to));
    Geometry unswizzled = to;
    unswizzled.swizzle = {};
    for (int reg = 0; reg < source->dist.registerCount(); reg += length) {
      const Value offset = emit.add(waveStart, start);
      const int64_t fixed = fixedStart + destination->registerOffset(reg).fixed;
      const BufferAddress address =
          buffer.address({sourceLane(offset, fixed), wave}, reg, emit.truth(true));
      const Pointer pointer = sharedPointer(emit, unswizzled, offset, fixed);
      // The instruction's immediate would move both sides, so the source's constant stays in its
      // register.
      if (Operation *sum = address.laneOffset.getDefiningOp())
        emit.hoist(sum);
      Operation *copy =
          emit.rocdl("raw.ptr.buffer.load.lds", {},
                     {address.descriptor, pointer.value, emit.i32(bytes), address.laneOffset,
                      address.waveOffset, emit.i32(0), emit.i32(0)});
      state.addAliasScope(copy, to.view);
    }
  }

private:
  Dist distribute() const {
    const auto [modes, adjacent] = inMemoryOrder(to);
    const auto vector = flyc::splitModes(modes, length);
    const auto lanes =
        vector ? flyc::splitModes(vector->second, emit.target.waveSize) : std::nullopt;
    const auto rest = lanes ? flyc::splitModes(lanes->second, waves) : std::nullopt;
    if (!rest || adjacent % run != 0)
      throw Obstacle{
          fmt::format("each of {} waves fills {} adjacent bytes at a time, and this tile "
                      "does not divide into such runs",
                      waves, bytes * emit.target.waveSize)};
    Dist::Modes registers = vector->first;
    llvm::append_range(registers, rest->second);
    return Dist(static_cast<int>(to.axes.size()), registers, lanes->first, rest->first);
  }

  void checkDestination() const {
    const Value start = startOf(emit, to);
    const Value waveStart = destination->threadOffset({emit.i32(0), emit.id(IdKind::Wave)});
    const int64_t unit = to.swizzle.isIdentity() ? length : run;
    bool isAligned = emit.facts.isMultiple(start, unit) && emit.facts.isMultiple(waveStart, unit);
    for (int reg = 0; reg < destination->dist.registerCount(); reg += length)
      isAligned &= destination->registerOffset(reg).fixed % unit == 0;
    if (!isAligned || !emit.facts.isUniform(start))
      throw Obstacle{fmt::format("the destination must start at a multiple of {} elements in all "
                                 "lanes",
                                 unit)};
    if (to.swizzle.mask() >= run || (to.swizzle.mask() & (length - 1)) != 0)
      throw Obstacle{
          fmt::format("the swizzle must move whole runs of {} bytes, by less than {} bytes", bytes,
                      bytes * emit.target.waveSize)};
  }

  void checkSource() const {
    if (source->adjacentRegisters() < length)
      throw Obstacle{fmt::format("a lane's {} bytes are not adjacent in the source", bytes)};
    if (constantOf(source->staysWithinBounds(length)) != 1)
      throw Obstacle{
          fmt::format("a lane's {} elements may cross the end of the source; declare its "
                      "size with multipleOf",
                      length)};
    const int perDword = std::max(32 / from.bits(), 1);
    bool isAligned = globalPointer(emit, from, startOf(emit, from)).alignment >= 4 &&
                     emit.facts.isMultiple(source->threadOffset(Thread::self(emit)), perDword);
    for (int reg = 0; reg < source->dist.registerCount(); reg += length) {
      const TileAccess::Offset offset = source->registerOffset(reg);
      isAligned &= offset.fixed % perDword == 0 && emit.facts.isMultiple(offset.dynamic, perDword);
    }
    if (const Geometry::Axis *axis = from.gatheredAxis())
      for (const Geometry::Leaf &leaf : axis->list->source.leaves)
        isAligned &= emit.facts.isMultiple(leaf.stride, perDword);
    if (!isAligned)
      throw Obstacle{"the source's rows are not known to be aligned to 4 bytes"};
    if (!BufferTile::make(*source))
      throw Obstacle{"the source must be the same in all lanes, with strides known at launch"};
  }

  /// The lane whose elements belong where this lane writes.
  Value sourceLane(Value offset, int64_t fixed) const {
    const Value lane = emit.id(IdKind::Lane);
    const flyc::Swizzle &swizzle = to.swizzle;
    if (swizzle.isIdentity())
      return lane;
    const int64_t period = int64_t{1} << (swizzle.base + swizzle.shift + swizzle.bits);
    const Value place = emit.add(emit.add(emit.mul(lane, length), offset), fixed % period);
    const Value flipped = emit.bitAnd(emit.shiftRight(place, swizzle.shift), swizzle.mask());
    return emit.bitXor(lane, emit.div(flipped, length));
  }

  Emitter &emit;
  const Geometry &to;
  const Geometry &from;
  int64_t waves;
  int bytes;
  int length;
  /// The elements that one instruction writes.
  int64_t run;
  std::optional<TileAccess> destination;
  std::optional<TileAccess> source;
};

} // namespace

std::optional<std::string> obstacleToDma(Emitter &emit, const Views &views, CopyAsyncOp op) {
  if (!emit.target.isAmd())
    return nvvm::obstacleToCopy(emit, views, op);
  if (emit.target.hasTensorDma)
    return obstacleToTensorDma(emit, views, op);
  try {
    const LaneDma dma(emit, views, op);
    return std::nullopt;
  } catch (const Obstacle &obstacle) {
    return obstacle.reason;
  }
}

Dist stagingDist(Emitter &emit, const Views &views, CopyAsyncOp op) {
  const Geometry &global = views[op.getGlobalSide()];
  std::vector<int> order(global.axes.size());
  std::iota(order.rbegin(), order.rend(), 0);
  const auto adjacent = llvm::find_if(
      order, [&](int axis) { return constantOf(global.axes[axis].leaves.front().stride) == 1; });
  if (adjacent != order.end())
    std::rotate(order.begin(), adjacent, adjacent + 1);

  const Shape shape = op.getSource().getType().getShape().vec();
  const int lanes = emit.target.waveSize;
  const int waves = static_cast<int>(wavesSharing(emit, op));
  auto inRunsOf = [&](int length) {
    const Dist dist = Dist::blocked(shape, length, lanes, waves, order);
    const Dist::Mode copies{.size = static_cast<int64_t>(emit.launch.getWaves())};
    return op.getPerWave() ? Dist(dist.rank(), dist.registers(), dist.lanes(), {copies}) : dist;
  };
  const int widest = std::max(static_cast<int>(op.getBytes()) * 8 / global.bits(), 1);
  // Narrower accesses beat idle threads, down to a dword.
  for (int length = widest; length * global.bits() >= 32; length /= 2) {
    Dist dist = inRunsOf(length);
    if (dist.registerCount() * lanes * waves == ShapedType::getNumElements(shape))
      return dist;
  }
  return inRunsOf(widest);
}

void lower(Lowering &state, CopyAsyncOp op) {
  Emitter &emit = state.emit;
  state.requireWholeWave(op, "a copy");
  if (const std::optional<std::string> obstacle = obstacleToDma(emit, state.views, op))
    failAt(op.getLoc(), "this copy cannot use DMA: {}", *obstacle);
  if (!emit.target.isAmd())
    return nvvm::copy(state, op);
  // DMA does not queue behind the wave's own use of shared memory, and here no barrier need come
  // between the two.
  if (op.getPerWave() || op.isOutgoing())
    waitForShared(emit);
  if (!emit.target.hasTensorDma)
    return LaneDma(emit, state.views, op).emitAll(state);
  emitTensorDma(state, op);
}

} // namespace fly
