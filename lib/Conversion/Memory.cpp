#include "Conversion/Memory.h"

#include "Conversion/Nvvm.h"
#include "Dialect/Fly/Host.h"

namespace fly {
namespace {

constexpr unsigned globalSpace = 1;
constexpr unsigned descriptorSpace = 8;
constexpr int64_t largestSharedImmediate = 0xffff;

Type pointerType(Emitter &emit, unsigned space) {
  return LLVM::LLVMPointerType::get(emit.getContext(), space);
}

unsigned alignmentOf(int64_t factor) {
  return static_cast<unsigned>(std::gcd<int64_t>(factor, 16));
}

Value cachePolicy(Emitter &emit, bool isStreaming) {
  const int nonTemporal = emit.target.family == Target::Family::Gfx9 ? 2 : 1;
  return emit.i32(isStreaming ? nonTemporal : 0);
}

/// Buffer instructions move integers: one of 8 or 16 bits, or up to four dwords.
Type rawType(Emitter &emit, Type type) {
  const int bits = elementsPerThread(type) * elementBits(type);
  return bits < 32 ? emit.getIntegerType(bits) : groupType(emit.getI32Type(), bits / 32);
}

Value applySwizzle(Emitter &emit, const flyc::Swizzle &swizzle, Value offset) {
  return emit.bitXor(offset, emit.bitAnd(emit.shiftRight(offset, swizzle.shift), swizzle.mask()));
}

/// swizzle(offset + constant), as a value and as large a constant as can stand outside the swizzle.
std::pair<Value, int64_t> swizzled(Emitter &emit, const flyc::Swizzle &swizzle, Value offset,
                                   int64_t constant, int64_t offsetBits) {
  if (swizzle.isIdentity())
    return {offset, constant};
  const int64_t period = int64_t{1} << (swizzle.base + swizzle.shift + swizzle.bits);
  const int64_t low = constant % period;
  if ((low & offsetBits) != 0)
    return {applySwizzle(emit, swizzle, emit.add(offset, low)), constant - low};
  // With no carry between them, the two parts swizzle separately.
  const int64_t varying = offsetBits | ((offsetBits >> swizzle.shift) & swizzle.mask());
  const Value varied = emit.bitXor(applySwizzle(emit, swizzle, offset), swizzle(low) & varying);
  return {varied, constant - low + (swizzle(low) & ~varying)};
}

/// gfx1250's accesses can scale a 32-bit offset. LLVM folds a shift into that even if the shift
/// wraps, which the scaling does not. So it is shown only a whole address, and a constant to add.
std::pair<Value, Value> withoutScaling(Emitter &emit, Value base, Value bytes) {
  if (emit.target.name != "gfx1250")
    return {base, bytes};
  const auto [varying, constant] = emit.splitConstant(bytes);
  const Value address = emit.add(base, varying);
  return {emit.facts.isUniform(address) ? emit.scalar(address)
                                        : hiddenInVectorRegister(emit, address),
          emit.i64(constant)};
}

} // namespace

Value makeDescriptor(Emitter &emit, Value address, Value bytes) {
  if (!emit.target.isAmd())
    return nvvm::makeDescriptor(emit, address, bytes);
  const Value base =
      emit.make<LLVM::IntToPtrOp>(pointerType(emit, globalSpace), emit.scalar(address));
  const Value descriptor = emit.make<ROCDL::MakeBufferRsrcOp>(
      pointerType(emit, descriptorSpace), base, emit.number(emit.getI16Type(), 0),
      emit.zeroExtend(emit.scalar(bytes), emit.getI64Type()),
      emit.i32(emit.target.bufferRules.flags));
  emit.hoist(base.getDefiningOp());
  emit.hoist(descriptor.getDefiningOp());
  return descriptor;
}

Value withImmediate(Emitter &emit, Value offset, int64_t constant, int64_t largestImmediate) {
  const int64_t immediate = constant > 0 ? constant & largestImmediate : 0;
  const Value rest = emit.add(offset, constant - immediate);
  if (immediate == 0 || constantOf(rest))
    return emit.add(rest, immediate);
  // Beside the access, not before the loop. The back end folds only a sum that cannot wrap.
  return emit.make<arith::AddIOp>(rest, emit.i32(immediate), arith::IntegerOverflowFlags::nuw);
}

bool ensureFitsBuffer(Emitter &emit, Value bytes, const Geometry &geometry, std::string_view what) {
  if (emit.facts.isNonNegative(bytes) && emit.facts.max(bytes) <= largestBuffer)
    return true;
  if (constantOf(bytes) || !formulaOf(bytes))
    return false;
  auto tensor = dyn_cast<TensorOp>(rootOf(geometry.view));
  const Value onHost = hoistToHost(bytes);
  ImplicitLocOpBuilder host(emit.getLoc(), emit.launch);
  const Value limit = arith::ConstantIntOp::create(host, largestBuffer, 64);
  RequireOp::create(host, arith::CmpIOp::create(host, arith::CmpIPredicate::sle, onHost, limit),
                    fmt::format("{}{} must span less than 2 GiB", what,
                                tensor ? tensor.getName().str() : "a view"));
  return true;
}

Value bufferLoad(Emitter &emit, const BufferAddress &address, Type type, bool isStreaming) {
  if (!emit.target.isAmd())
    return emit.bitcast(nvvm::bufferLoad(emit, address, rawType(emit, type), isStreaming), type);
  Operation *load = emit.rocdl(
      "raw.ptr.buffer.load", rawType(emit, type),
      {address.descriptor, address.laneOffset, address.waveOffset, cachePolicy(emit, isStreaming)});
  return emit.bitcast(load->getResult(0), type);
}

void bufferStore(Emitter &emit, const BufferAddress &address, Value value, bool isStreaming) {
  const Value raw = emit.bitcast(value, rawType(emit, value.getType()));
  if (!emit.target.isAmd())
    return nvvm::bufferStore(emit, address, raw, isStreaming);
  emit.rocdl("raw.ptr.buffer.store", {},
             {raw, address.descriptor, address.laneOffset, address.waveOffset,
              cachePolicy(emit, isStreaming)});
}

Pointer sharedPointer(Emitter &emit, const Geometry &geometry, Value offset, int64_t constant,
                      int64_t offsetBits) {
  const auto [elements, fixed] = swizzled(emit, geometry.swizzle, offset, constant, offsetBits);
  Value bytes = toBytes(emit, geometry, elements);
  int64_t fixedBytes = *constantOf(toBytes(emit, geometry, emit.i32(fixed)));
  const unsigned alignment = alignmentOf(std::gcd(emit.facts.factor(bytes), fixedBytes));
  // With the allocation's offset in the immediate, all stages share their address registers.
  if (const std::optional<int64_t> base = constantOf(geometry.base))
    fixedBytes += *base;
  else
    bytes = emit.add(bytes, geometry.base);
  const Value address = withImmediate(emit, bytes, fixedBytes, largestSharedImmediate);
  return {emit.make<LLVM::IntToPtrOp>(pointerType(emit, sharedSpace), address), alignment};
}

Pointer globalPointer(Emitter &emit, const Geometry &geometry, Value offset) {
  const Value bytes = toBytes(emit, geometry, offset);
  const Type type = pointerType(emit, globalSpace);
  const auto [start, rest] = withoutScaling(emit, geometry.base, bytes);
  const Value base = emit.make<LLVM::IntToPtrOp>(type, start);
  const int64_t rootAlignment =
      rootOf(geometry.view)->getAttrOfType<IntegerAttr>("alignment").getInt();
  return {emit.make<LLVM::GEPOp>(type, emit.getI8Type(), base, rest),
          alignmentOf(std::gcd(emit.facts.factor(bytes), rootAlignment))};
}

Value pointerLoad(Lowering &state, const Geometry &geometry, Pointer pointer, Type type,
                  bool isStreaming) {
  auto load = LLVM::LoadOp::create(state.emit, type, pointer.value, pointer.alignment);
  load.setNontemporal(isStreaming && !geometry.isShared);
  state.addAliasScope(load, geometry.view);
  return load;
}

void pointerStore(Lowering &state, const Geometry &geometry, Pointer pointer, Value value,
                  bool isStreaming) {
  auto store = LLVM::StoreOp::create(state.emit, value, pointer.value, pointer.alignment);
  store.setNontemporal(isStreaming && !geometry.isShared);
  state.addAliasScope(store, geometry.view);
}

Value readTransposing(Lowering &state, const Geometry &geometry, Pointer pointer) {
  Emitter &emit = state.emit;
  const Target::TransposingRead &read = *emit.target.transposingRead(geometry.bits());
  const Type unit = read.elementBits == 16 ? emit.getI16Type() : emit.getI32Type();
  Operation *load =
      emit.rocdl(read.irName, groupType(unit, read.bytes * 8 / elementBits(unit)), pointer.value);
  state.addAliasScope(load, geometry.view);
  return load->getResult(0);
}

Place locate(Emitter &emit, const Geometry &geometry, ArrayRef<Value> coordinates) {
  Place place{startOf(emit, geometry), geometry.isPresent};
  for (auto [axis, coordinate] : llvm::zip(geometry.axes, coordinates)) {
    place.offset = emit.add(place.offset, offsetAlong(emit, axis, coordinate));
    if (!geometry.isShared)
      place.isPresent = emit.both(place.isPresent, emit.within(coordinate, axis.begin, axis.end));
    if (axis.list) {
      const Place row = gatheredRow(emit, axis, coordinate, geometry.indexType());
      place = {emit.add(place.offset, row.offset), emit.both(place.isPresent, row.isPresent)};
    }
  }
  return place;
}

} // namespace fly
