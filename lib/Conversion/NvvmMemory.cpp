// Loads, stores and atomics on NVIDIA's GPUs. A descriptor's range check becomes a predicate.
#include "Conversion/Nvvm.h"

namespace fly::nvvm {
namespace {

/// The registers in which PTX moves a value of `type`. It has none narrower than 16 bits.
SmallVector<Type> registersFor(Emitter &emit, Type type) {
  return SmallVector<Type>(elementsPerThread(type),
                           elementBits(type) < 32 ? emit.getI16Type() : emit.getI32Type());
}

/// ".v4.b32", say.
std::string suffixFor(Type type) {
  const int count = elementsPerThread(type);
  return fmt::format("{}.b{}", count > 1 ? fmt::format(".v{}", count) : "", elementBits(type));
}

/// "{$0, $1}", say.
std::string firstOperands(size_t count) {
  return fmt::format("{{${}}}", fmt::join(llvm::seq(count), ", $"));
}

std::optional<std::string> instructionFor(AtomicKind kind, Type type) {
  const Type element = getElementTypeOrSelf(type);
  const int bits = elementBits(type);
  if (isa<FloatType>(element) && kind == AtomicKind::Add)
    return bits == 16 ? fmt::format("add.noftz.{}x2", element.isBF16() ? "bf16" : "f16")
                      : fmt::format("add.f{}", bits);
  if (kind == AtomicKind::Swap)
    return fmt::format("exch.b{}", bits);
  static const std::map<AtomicKind, std::string_view> integer{
      {AtomicKind::Add, "add.u"},  {AtomicKind::Min, "min.s"},  {AtomicKind::Max, "max.s"},
      {AtomicKind::UMin, "min.u"}, {AtomicKind::UMax, "max.u"}, {AtomicKind::And, "and.b"},
      {AtomicKind::Or, "or.b"},    {AtomicKind::Xor, "xor.b"}};
  if (!isa<IntegerType>(element) || !integer.contains(kind))
    return std::nullopt;
  return fmt::format("{}{}", integer.at(kind), bits);
}

/// Strips from `value` the choices between it and `otherwise`, and gives what they all ask.
Value takeConditions(Emitter &emit, Value &value, int64_t otherwise) {
  auto choice = value.getDefiningOp<arith::SelectOp>();
  if (!choice || constantOf(choice.getFalseValue()) != otherwise)
    return emit.truth(true);
  value = choice.getTrueValue();
  return emit.both(takeConditions(emit, value, otherwise), choice.getCondition());
}

} // namespace

Value makeDescriptor(Emitter &emit, Value address, Value bytes) {
  // Nothing uses the cast once its accesses are lowered.
  return emit.make<UnrealizedConversionCastOp>(emit.getNoneType(), ValueRange{address, bytes});
}

GlobalAddress resolve(Emitter &emit, const BufferAddress &address) {
  const Value start = address.descriptor.getDefiningOp()->getOperand(0);
  const Value bytes = address.descriptor.getDefiningOp()->getOperand(1);
  Value offset = address.laneOffset;
  int64_t immediate = 0;
  while (auto sum = offset.getDefiningOp<arith::AddIOp>()) {
    if (!sum.hasNoUnsignedWrap() || !constantOf(sum.getRhs()))
      break;
    offset = sum.getLhs();
    immediate += *constantOf(sum.getRhs());
  }

  // Conditions that were folded into the range or the offset are cheaper as what they were.
  Value range = bytes, wanted = offset;
  const Value isPresent = takeConditions(emit, range, 0);
  const Value isWanted = takeConditions(emit, wanted, outOfRange);
  Value isInside;
  if (constantOf(range) == largestBuffer && wanted != offset) {
    offset = wanted;
    isInside = emit.both(isPresent, isWanted);
  } else {
    // The constant goes to the side that all lanes share, so that it costs each of them nothing.
    const Value room = emit.max(emit.sub(bytes, immediate), 0);
    isInside = emit.compare(arith::CmpIPredicate::ult, offset, room);
  }
  const Value wave = emit.add(start, emit.zeroExtend(address.waveOffset, start.getType()));
  return {emit.add(wave, emit.zeroExtend(offset, start.getType())), immediate, isInside};
}

Value bufferLoad(Emitter &emit, const BufferAddress &address, Type type, bool isStreaming) {
  const GlobalAddress place = resolve(emit, address);
  const SmallVector<Type> registers = registersFor(emit, type);
  const size_t count = registers.size();
  std::string text;
  for (auto [index, each] : llvm::enumerate(registers))
    text += fmt::format("mov.b{} ${}, 0; ", elementBits(each), index);
  text += fmt::format("@${} ld.global{}{} {}, [${}+{}];", count + 1, isStreaming ? ".cs" : "",
                      suffixFor(type), firstOperands(count), count, place.immediate);
  const SmallVector<Value> loaded = ptx(emit, text, registers, {place.base, place.isInside});
  if (count == 1)
    return emit.resize(loaded.front(), type);
  return Registers(emit.getI32Type(), loaded).read(emit, 0, type);
}

void bufferStore(Emitter &emit, const BufferAddress &address, Value value, bool isStreaming) {
  const GlobalAddress place = resolve(emit, address);
  const Type unit = registersFor(emit, value.getType()).front();
  SmallVector<Value> operands = isa<VectorType>(value.getType())
                                    ? Registers(unit, {value}).split(emit, unit)
                                    : SmallVector<Value>{emit.zeroExtend(value, unit)};
  const size_t count = operands.size();
  operands.append({place.base, place.isInside});
  ptx(emit,
      fmt::format("@${} st.global{}{} [${}+{}], {};", count + 1, isStreaming ? ".cs" : "",
                  suffixFor(value.getType()), count, place.immediate, firstOperands(count)),
      {}, operands);
}

Value loadMatrices(Emitter &emit, Pointer row, bool transposes) {
  constexpr int blocks = 4;
  const Type dword = emit.getI32Type();
  const Type result =
      LLVM::LLVMStructType::getLiteral(emit.getContext(), SmallVector<Type>(blocks, dword));
  const Value loaded =
      call(emit, fmt::format("ldmatrix.sync.aligned.m8n8.x4{}.b16", transposes ? ".trans" : ""),
           result, row.value);
  SmallVector<Value> dwords;
  for (int64_t block = 0; block < blocks; ++block)
    dwords.push_back(emit.make<LLVM::ExtractValueOp>(loaded, ArrayRef(block)));
  return Registers(dword, dwords).read(emit, 0, groupType(dword, blocks));
}

Value modifyAtomically(Emitter &emit, AtomicKind kind, Ordering ordering, Scope scope,
                       Value pointer, Value value) {
  const Type type = value.getType();
  const std::optional<std::string> instruction = instructionFor(kind, type);
  if (!instruction)
    return nullptr;
  constexpr std::array orderings{"relaxed", "acquire", "release", "acq_rel"};
  constexpr std::array scopes{"cta", "gpu", "sys"};
  const Type raw = emit.getIntegerType(elementsPerThread(type) * elementBits(type));
  const bool isShared =
      cast<LLVM::LLVMPointerType>(pointer.getType()).getAddressSpace() == sharedSpace;
  const std::string text =
      fmt::format("atom.{}.{}.{}.{} $0, [$1], $2;", orderings[static_cast<size_t>(ordering)],
                  scopes[static_cast<size_t>(scope)], isShared ? "shared" : "global", *instruction);
  return emit.bitcast(ptx(emit, text, raw, {pointer, emit.bitcast(value, raw)}).front(), type);
}

} // namespace fly::nvvm
