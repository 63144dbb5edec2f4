// cp.async moves 4, 8 or 16 bytes for each lane, between any two aligned places. Each copy of a
// tile is one group, and a wait says how many of the latest groups may still be in flight.
#include "Conversion/Copies.h"
#include "Conversion/Nvvm.h"
#include "Layout/Modes.h"

namespace fly::nvvm {
namespace {

constexpr StringLiteral laterGroups = "fly.later_groups";
/// A smaller count only waits for more.
constexpr int64_t mostGroups = 32;

/// How the registers' path would share the copy, among the waves that do share it.
Dist rowMajorDist(Emitter &emit, const Views &views, CopyAsyncOp op) {
  const Dist dist = stagingDist(emit, views, op);
  return op.getPerWave() ? Dist(dist.rank(), dist.registers(), dist.lanes(), {}) : dist;
}

/// Neighbouring lanes take neighbouring bytes of the source, even where it is stored in blocks.
Dist copyDist(Emitter &emit, const Views &views, CopyAsyncOp op) {
  const Geometry &from = views[op.getSource()];
  std::multimap<int64_t, Dist::Mode> byStride;
  for (int axis = static_cast<int>(from.axes.size()) - 1; axis >= 0; --axis) {
    const Geometry::Axis &along = from.axes[axis];
    if (along.size % along.innerSize() != 0)
      return rowMajorDist(emit, views, op);
    int64_t weight = 1;
    for (const Geometry::Leaf &leaf : along.leaves) {
      const int64_t size = &leaf == &along.leaves.back() ? along.size / weight : leaf.size;
      const int64_t stride = along.list ? INT64_MAX : constantOf(leaf.stride).value_or(INT64_MAX);
      byStride.insert({stride, {size, axis, weight}});
      weight *= size;
    }
  }
  const auto modes = llvm::make_second_range(byStride);
  const int64_t length = static_cast<int64_t>(op.getBytes()) * 8 / from.bits();
  const auto vector = flyc::splitModes({modes.begin(), modes.end()}, std::max<int64_t>(length, 1));
  const auto lanes = vector ? flyc::splitModes(vector->second, emit.target.waveSize) : std::nullopt;
  const auto waves = lanes ? flyc::splitModes(lanes->second, wavesSharing(emit, op)) : std::nullopt;
  if (!waves)
    return rowMajorDist(emit, views, op);
  Dist::Modes registers = vector->first;
  llvm::append_range(registers, waves->second);
  return Dist(static_cast<int>(from.axes.size()), registers, lanes->first, waves->first);
}

struct Copy {
  Copy(Emitter &emit, const Views &views, CopyAsyncOp op)
      : source(emit, views[op.getSource()], copyDist(emit, views, op)),
        destination(emit, views[op.getDestination()], source.dist), shared(destination),
        length(source.vectorLength([&](int each) {
          return std::cmp_less_equal(each * source.geometry.bits(), op.getBytes() * 8);
        })),
        bytes(length * source.geometry.bits() / 8) {}

  std::optional<std::string> obstacle() const {
    if (!llvm::is_contained({4, 8, 16}, bytes))
      return fmt::format("a lane has {} adjacent bytes of the source, not 4, 8 or 16", bytes);
    if (shared.vectorLength() % length != 0 || !shared.isAligned(length))
      return fmt::format("a lane's {} bytes are not adjacent and aligned in the destination",
                         bytes);
    if (constantOf(source.staysWithinBounds(length)) != 1)
      return fmt::format("a lane's {} elements may cross the end of the source; declare its size "
                         "with multipleOf",
                         length);
    if (constantOf(source.isAlignedEnough(length)) != 1)
      return fmt::format("the source's rows are not known to be aligned to {} bytes", bytes);
    if (!BufferTile::make(source))
      return "the source must be the same in all lanes, with strides known at launch";
    return std::nullopt;
  }

  TileAccess source;
  TileAccess destination;
  SharedTile shared;
  int length;
  int bytes;
};

/// For each allocation with a copy in flight, the fewest groups that any path has begun since.
using InFlight = std::map<StringRef, int64_t>;

bool merge(InFlight &into, const InFlight &from) {
  const InFlight before = into;
  for (auto [allocation, since] : from) {
    int64_t &least = into.try_emplace(allocation, since).first->second;
    least = std::min(least, since);
  }
  return into != before;
}

void followWait(WaitOp wait, InFlight &state) {
  int64_t count = mostGroups;
  for (Value view : wait.getViews())
    if (const auto pending = state.extract(scopeOf(view)))
      count = std::min(count, pending.mapped());
  // A loop's states only ever lower the count, so the last visit has the last word.
  wait->setAttr(laterGroups, Builder(wait).getI64IntegerAttr(count));
}

void follow(Region &region, InFlight &state) {
  for (Operation &op : region.getOps()) {
    if (auto copy = dyn_cast<CopyAsyncOp>(op)) {
      for (auto &[allocation, since] : state)
        since = std::min(since + 1, mostGroups);
      state[scopeOf(copy.getDestination())] = 0;
    } else if (auto wait = dyn_cast<WaitOp>(op)) {
      followWait(wait, state);
    } else if (auto branch = dyn_cast<scf::IfOp>(op)) {
      InFlight otherwise = state;
      follow(branch.getThenRegion(), state);
      follow(branch.getElseRegion(), otherwise);
      merge(state, otherwise);
    } else if (op.getNumRegions() != 0) {
      for (bool changed = true; changed;) {
        InFlight afterTrip = state;
        for (Region &part : op.getRegions())
          follow(part, afterTrip);
        changed = merge(state, afterTrip);
      }
      if (auto loop = dyn_cast<scf::WhileOp>(op))
        follow(loop.getBefore(), state);
    }
  }
}

} // namespace

std::optional<std::string> obstacleToCopy(Emitter &emit, const Views &views, CopyAsyncOp op) {
  if (op.isOutgoing())
    return "cp.async only copies into shared memory";
  return Copy(emit, views, op).obstacle();
}

void copy(Lowering &state, CopyAsyncOp op) {
  Emitter &emit = state.emit;
  const Copy plan(emit, state.views, op);
  const BufferTile buffer = *BufferTile::make(plan.source);
  // No barrier need come between the wave's own reads and this.
  if (op.getPerWave())
    synchronizeLanes(emit);
  // Before the branch, since a gathered row's number comes from another lane.
  SmallVector<GlobalAddress> sources;
  for (int reg = 0; reg < plan.source.dist.registerCount(); reg += plan.length)
    sources.push_back(resolve(emit, buffer.address(Thread::self(emit), reg, emit.truth(true))));
  emit.choose(isFirstCopy(emit, plan.source.dist), [&] {
    for (auto [index, from] : llvm::enumerate(sources)) {
      const Pointer to = plan.shared.pointer(static_cast<int>(index) * plan.length);
      // Only whole vectors can go round the first-level cache. An ignored source writes zeros.
      ptx(emit,
          fmt::format("cp.async.{}.shared.global.L2::128B [$0], [$1+{}], {}, $2;",
                      plan.bytes == 16 ? "cg" : "ca", from.immediate, plan.bytes),
          {}, {to.value, from.base, emit.bitXor(from.isInside, 1)});
    }
    return SmallVector<Value>();
  });
  ptx(emit, "cp.async.commit_group;", {}, {});
}

void countCopyGroups(LaunchOp launch) {
  InFlight state;
  follow(launch.getBody(), state);
}

void waitForCopies(Emitter &emit, WaitOp op) {
  const int64_t count = op->getAttrOfType<IntegerAttr>(laterGroups).getInt();
  ptx(emit, fmt::format("cp.async.wait_group {};", count), {}, {});
}

} // namespace fly::nvvm
