// fly.gather, fly.scatter and fly.atomic: accesses at each thread's own indices.
#include "Conversion/Memory.h"
#include "Conversion/Nvvm.h"

namespace fly {
namespace {

/// Elements that one instruction moves.
struct Run {
  int first;
  int length;
  SmallVector<Value> coordinates;
};

class IndexedAccess {
public:
  IndexedAccess(Lowering &state, Value view, ValueRange indices, Type data, AccessMode mode,
                bool isStreaming)
      : state(state), emit(state.emit), geometry(state.views[view]), indices(indices), data(data),
        isStreaming(isStreaming) {
    if (!geometry.isShared && emit.target.isAmd())
      findDescriptor(mode == AccessMode::Buffer);
  }

  Registers load() {
    SmallVector<Registers> pieces;
    for (const Run &run : runs()) {
      const Type type = packedType(geometry.element, run.length);
      auto whole = [&] { return SmallVector<Value>{loadRun(run)}; };
      auto oneByOne = [&] {
        const auto parts =
            llvm::map_to_vector<6>(singles(run), [&](const Run &one) { return loadRun(one); });
        return Registers(geometry.element, parts).split(emit, type);
      };
      pieces.emplace_back(geometry.element, emit.choose(staysWithinBounds(run), whole, oneByOne));
    }
    return Registers::join(emit, geometry.element, pieces);
  }

  void store(const Registers &values) {
    auto storeAll = [&](ArrayRef<Run> parts) {
      for (const Run &part : parts)
        storeRun(part, values.read(emit, part.first, packedType(geometry.element, part.length)));
      return SmallVector<Value>();
    };
    for (const Run &run : runs())
      emit.choose(
          staysWithinBounds(run), [&] { return storeAll(run); },
          [&] { return storeAll(singles(run)); });
  }

  /// What rules out scalar loads, if anything.
  std::optional<std::string_view> obstacleToScalarLoads() {
    auto isUniform = [&](Value value) { return emit.facts.isUniform(value); };
    if (geometry.isShared || isTile(data) || !isReadOnly(geometry.view))
      return "it needs read-only global memory";
    if (!isUniform(geometry.view) || !llvm::all_of(indices, isUniform))
      return "the address may differ between lanes; pass it through uniform()";
    for (const Run &run : runs()) {
      const Place place = locate(emit, geometry, run.coordinates);
      if (run.length * geometry.bits() % 32 != 0 ||
          globalPointer(emit, geometry, place.offset).alignment < 4)
        return "it moves only whole, aligned dwords";
      if (constantOf(staysWithinBounds(run)) != 1)
        return "the vector may cross the end of the view";
    }
    return std::nullopt;
  }

  Registers loadScalars() {
    SmallVector<Registers> pieces;
    for (const Run &run : scalarRuns()) {
      const Place place = locate(emit, geometry, run.coordinates);
      const int dwords = run.length * geometry.bits() / 32;
      BufferAddress address;
      if (descriptor) {
        address = bufferAddress(place);
      } else {
        const Value start = emit.add(geometry.base, toBytes(emit, geometry, place.offset));
        const Value bytes = emit.select(place.isPresent, emit.i32(4 * dwords), 0);
        address = {makeDescriptor(emit, start, bytes), emit.i32(0)};
      }
      const Value bits = emit.make<LLVM::PtrToIntOp>(emit.getIntegerType(128), address.descriptor);
      const Value words = emit.make<LLVM::BitcastOp>(groupType(emit.getI32Type(), 4), bits);
      const Value loaded = emit.intrinsic("s.buffer.load", groupType(emit.getI32Type(), dwords),
                                          {words, address.laneOffset, emit.i32(0)});
      pieces.push_back({geometry.element, {loaded}});
    }
    return Registers::join(emit, geometry.element, pieces);
  }

  /// The pointer for an instruction that must move all the elements at once.
  std::pair<Pointer, Value> whole(std::string_view what) {
    const SmallVector<Run> all = runs();
    const Place place = locate(emit, geometry, all.front().coordinates);
    const Pointer pointer = pointerTo(place);
    if (all.size() != 1 || constantOf(staysWithinBounds(all.front())) != 1 ||
        std::cmp_less(pointer.alignment * 8, elementsPerThread(data) * geometry.bits()))
      failAt(emit.getLoc(),
             "{} needs its {} elements adjacent and aligned, and a row of whole such "
             "runs",
             what, elementsPerThread(data));
    return {pointer, place.isPresent};
  }

private:
  /// Buffer instructions need no branch for the bounds, but reach only 2 GiB.
  void findDescriptor(bool isRequired) {
    Facts &facts = emit.facts;
    const Value address = emit.add(geometry.base, toBytes(emit, geometry, startOf(emit, geometry)));
    Value elements = emit.i64(0);
    bool isForward = true;
    for (const Geometry::Axis &axis : geometry.axes) {
      const int64_t inner = axis.innerSize();
      const Value size = ShapedType::isStatic(axis.size) ? emit.i32(axis.size) : axis.end;
      const Value rows = emit.add(emit.resize(emit.div(size, inner), emit.getI64Type()), inner > 1);
      elements = emit.add(elements, emit.mul(rows, axis.leaves.back().stride));
      isForward &=
          axis.enclosesLaterAxes || inner > 1 || facts.isNonNegative(axis.leaves.back().stride);
    }
    const Value bytes = emit.mul(elements, std::max(geometry.bits() / 8, 1));
    const bool isSmall = facts.isNonNegative(bytes) && facts.max(bytes) <= largestBuffer;
    if (isForward && facts.isUniform(address) &&
        (isSmall || (isRequired && ensureFitsBuffer(emit, bytes, geometry, ""))))
      descriptor = makeDescriptor(emit, address, emit.i32(largestBuffer));
    else if (isRequired)
      failAt(emit.getLoc(), "a buffer access needs a view that is the same in all lanes, with "
                            "extents that are known at launch or bounded below 2 GiB");
  }

  BufferAddress bufferAddress(const Place &place) {
    const Value offset = emit.sub(place.offset, startOf(emit, geometry));
    const Value bytes = emit.resize(toBytes(emit, geometry, offset), emit.getI32Type());
    return {descriptor, emit.select(place.isPresent, bytes, outOfRange), emit.i32(0)};
  }

  Pointer pointerTo(const Place &place) {
    if (!geometry.isShared)
      return globalPointer(emit, geometry, place.offset);
    const auto [offset, constant] = emit.splitConstant(place.offset);
    return sharedPointer(emit, geometry, offset, constant);
  }

  Run runAt(int first, int length) {
    if (isTile(data))
      return {first, length, llvm::map_to_vector<6>(indices, [&](Value index) {
                return state[index].at(emit, first);
              })};
    Run run{first, length, indices};
    run.coordinates.back() = emit.add(run.coordinates.back(), first);
    return run;
  }

  bool isAdjacent(const Run &run) {
    const Geometry::Axis &axis = geometry.axes.back();
    if (isTile(data) || constantOf(axis.leaves.front().stride) != 1)
      return false;
    if (axis.leaves.size() > 1 && (axis.leaves.front().size % run.length != 0 ||
                                   !emit.facts.isMultiple(run.coordinates.back(), run.length)))
      return false;
    return geometry.swizzle.isIdentity() ||
           ((1 << geometry.swizzle.base) % run.length == 0 &&
            emit.facts.isMultiple(locate(emit, geometry, run.coordinates).offset, run.length));
  }

  Run longestRunAt(int first) {
    for (int bits : {128, 96, 64, 32, 16, 8}) {
      const int length = bits / geometry.bits();
      if (bits % geometry.bits() != 0 || first + length > elementsPerThread(data))
        continue;
      if (Run run = runAt(first, length); length == 1 || isAdjacent(run))
        return run;
    }
    failAt(emit.getLoc(), "these pairs of four-bit elements do not share a byte");
  }

  SmallVector<Run> runs() {
    SmallVector<Run> result;
    for (int first = 0; first < elementsPerThread(data); first += result.back().length)
      result.push_back(longestRunAt(first));
    return result;
  }

  /// gfx9 has no scalar load of three dwords. LLVM would read a fourth, perhaps past the end.
  SmallVector<Run> scalarRuns() {
    SmallVector<Run> result;
    for (const Run &run : runs()) {
      const int third = run.length / 3;
      if (run.length * geometry.bits() == 96 && emit.target.family == Target::Family::Gfx9)
        result.append({runAt(run.first, 2 * third), runAt(run.first + 2 * third, third)});
      else
        result.push_back(run);
    }
    return result;
  }

  /// The run in the smallest pieces that memory has.
  SmallVector<Run> singles(const Run &run) {
    const int length = geometry.bits() < 8 ? 2 : 1;
    SmallVector<Run> result;
    for (int first = run.first; first < run.first + run.length; first += length)
      result.push_back(runAt(first, length));
    if (constantOf(staysWithinBounds(result.front())) != 1)
      failAt(emit.getLoc(), "four-bit elements need even indices, on an axis of even size");
    return result;
  }

  Value staysWithinBounds(const Run &run) {
    if (geometry.isShared)
      return emit.truth(true);
    const Geometry::Axis &axis = geometry.axes.back();
    const Value first = run.coordinates.back();
    auto isAligned = [&](Value value) { return emit.facts.isMultiple(value, run.length); };
    if (isAligned(first) && isAligned(axis.begin) && isAligned(axis.end))
      return emit.truth(true);
    return emit.within(first, axis.begin, emit.sub(axis.end, run.length - 1));
  }

  Value loadRun(const Run &run) {
    const Type type = packedType(geometry.element, run.length);
    const Place place = locate(emit, geometry, run.coordinates);
    if (descriptor)
      return bufferLoad(emit, bufferAddress(place), type, isStreaming);
    auto load = [&] {
      return SmallVector<Value>{pointerLoad(state, geometry, pointerTo(place), type, isStreaming)};
    };
    return emit.choose(place.isPresent, load).front();
  }

  void storeRun(const Run &run, Value value) {
    const Place place = locate(emit, geometry, run.coordinates);
    if (descriptor)
      return bufferStore(emit, bufferAddress(place), value, isStreaming);
    emit.choose(place.isPresent, [&] {
      pointerStore(state, geometry, pointerTo(place), value, isStreaming);
      return SmallVector<Value>();
    });
  }

  Lowering &state;
  Emitter &emit;
  const Geometry &geometry;
  SmallVector<Value> indices;
  Type data;
  bool isStreaming;
  Value descriptor;
};

Registers loadTransposing(Lowering &state, GatherOp op, IndexedAccess &access) {
  const Geometry &geometry = state.views[op.getView()];
  const Target &target = state.emit.target;
  const Target::TransposingRead *read = target.transposingRead(geometry.bits());
  if (!read)
    failAt(op.getLoc(), "{} has no transposing read of {}-bit elements", target.name,
           geometry.bits());
  if (elementsPerThread(op.getType()) * geometry.bits() != read->bytes * 8)
    failAt(op.getLoc(), "a transposing read gives each lane {} bytes", read->bytes);
  state.requireWholeWave(op, "a transposing read");
  return {geometry.element,
          {readTransposing(state, geometry, access.whole("a transposing read").first)}};
}

LLVM::AtomicBinOp binaryOp(AtomicKind kind, bool isFloat) {
  using enum LLVM::AtomicBinOp;
  switch (kind) {
  case AtomicKind::Add:
    return isFloat ? fadd : add;
  case AtomicKind::Min:
    return isFloat ? fmin : min;
  case AtomicKind::Max:
    return isFloat ? fmax : max;
  case AtomicKind::UMin:
    return umin;
  case AtomicKind::UMax:
    return umax;
  case AtomicKind::And:
    return _and;
  case AtomicKind::Or:
    return _or;
  case AtomicKind::Xor:
    return _xor;
  default:
    return xchg;
  }
}

Operation *emitAtomic(Emitter &emit, AtomicOp op, Pointer pointer, ArrayRef<Value> values) {
  const LLVM::AtomicOrdering ordering = toLlvm(op.getOrdering());
  const StringRef scope = toLlvm(op.getScope(), emit.target);
  const unsigned bytes = elementsPerThread(op.getType()) * elementBits(op.getType()) / 8;
  switch (op.getKind()) {
  case AtomicKind::Load:
    return LLVM::LoadOp::create(emit, op.getType(), pointer.value, bytes, false, false, false,
                                false, ordering, scope);
  case AtomicKind::Store:
    return LLVM::StoreOp::create(emit, values[0], pointer.value, bytes, false, false, false,
                                 ordering, scope);
  case AtomicKind::Cas: {
    const bool acquires =
        op.getOrdering() == Ordering::Acquire || op.getOrdering() == Ordering::AcqRel;
    return LLVM::AtomicCmpXchgOp::create(emit, pointer.value, values[0], values[1], ordering,
                                         toLlvm(acquires ? Ordering::Acquire : Ordering::Relaxed),
                                         scope, bytes);
  }
  default:
    return LLVM::AtomicRMWOp::create(
        emit, binaryOp(op.getKind(), isa<FloatType>(getElementTypeOrSelf(op.getType()))),
        pointer.value, values[0], ordering, scope, bytes);
  }
}

/// An integer that all lanes agree on may become an address, so it belongs in scalar registers.
void defineLoaded(Lowering &state, Value result, const Registers &values) {
  const bool isScalar = state.emit.facts.isUniform(result) && !isTile(result.getType()) &&
                        isa<IntegerType>(getElementTypeOrSelf(result));
  // NVIDIA has no such need, but its lanes may read a changing flag at different times.
  const bool mustShare = state.emit.target.isAmd() || result.getDefiningOp<AtomicOp>();
  state.define(result, isScalar && mustShare ? readFirstLane(state.emit, values) : values);
}

} // namespace

void lower(Lowering &state, GatherOp op) {
  IndexedAccess access(state, op.getView(), op.getIndices(), op.getType(), op.getMode(),
                       op.getStreaming());
  if (op.getMode() == AccessMode::Transposing)
    return state.define(op, loadTransposing(state, op, access));
  if (op.getMode() != AccessMode::Buffer && state.emit.target.isAmd()) {
    const std::optional<std::string_view> obstacle = access.obstacleToScalarLoads();
    if (!obstacle)
      return state.define(op, access.loadScalars());
    if (op.getMode() == AccessMode::Scalar)
      failAt(op.getLoc(), "this cannot be a scalar load: {}", *obstacle);
  }
  defineLoaded(state, op, access.load());
}

void lower(Lowering &state, ScatterOp op) {
  IndexedAccess(state, op.getView(), op.getIndices(), op.getValue().getType(), op.getMode(),
                op.getStreaming())
      .store(state[op.getValue()]);
}

void lower(Lowering &state, AtomicOp op) {
  Emitter &emit = state.emit;
  IndexedAccess access(state, op.getView(), op.getIndices(), op.getType(), AccessMode::Automatic,
                       false);
  const std::pair<Pointer, Value> place = access.whole("an atomic");
  const auto values = llvm::map_to_vector(
      op.getValues(), [&](Value value) { return state[value].read(emit, 0, op.getType()); });
  const SmallVector<Value> old = emit.choose(place.second, [&]() -> SmallVector<Value> {
    if (!emit.target.isAmd() && !values.empty())
      if (const Value result = nvvm::modifyAtomically(emit, op.getKind(), op.getOrdering(),
                                                      op.getScope(), place.first.value, values[0]))
        return {result};
    Operation *atomic = emitAtomic(emit, op, place.first, values);
    state.addAliasScope(atomic, op.getView());
    if (op.getKind() == AtomicKind::Cas)
      return {emit.make<LLVM::ExtractValueOp>(atomic->getResult(0), ArrayRef<int64_t>{0})};
    return {atomic->getNumResults() == 0 ? emit.zeros(op.getType()) : atomic->getResult(0)};
  });
  defineLoaded(state, op, {storageType(op.getType()), old});
}

} // namespace fly
