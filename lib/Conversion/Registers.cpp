#include "Conversion/Registers.h"

namespace fly {
namespace {

int bitsOf(Type type) { return elementsPerThread(type) * elementBits(type); }

/// Units `first` to `first + count` of `part`.
Value unitsOf(Emitter &emit, Value part, Type unit, int first, int count) {
  const int total = bitsOf(part.getType()) / elementBits(unit);
  const Value vector = emit.bitcast(part, groupType(unit, total));
  if (count == total)
    return vector;
  if (count == 1)
    return emit.make<LLVM::ExtractElementOp>(vector, emit.i32(first));
  return emit.make<LLVM::ShuffleVectorOp>(vector, vector,
                                          llvm::to_vector(llvm::seq(first, first + count)));
}

/// LLVM handles vectors of i4 badly, so nibbles are shifted out of wider units.
Value nibbleOf(Emitter &emit, Value part, int index) {
  const int wordBits = std::gcd(bitsOf(part.getType()), 32);
  const int perWord = wordBits / 4;
  const Value word = unitsOf(emit, part, emit.getIntegerType(wordBits), index / perWord, 1);
  return emit.resize(emit.shiftRight(word, index % perWord * 4), emit.getI4Type());
}

Value assemble(Emitter &emit, ArrayRef<Value> units) {
  if (units.size() == 1)
    return units.front();
  if (elementBits(units.front().getType()) == 4) {
    SmallVector<Value> bytes;
    for (size_t i = 0; i < units.size(); i += 2)
      bytes.push_back(
          emit.bitOr(emit.zeroExtend(units[i], emit.getI8Type()),
                     emit.shiftLeft(emit.zeroExtend(units[i + 1], emit.getI8Type()), 4)));
    return assemble(emit, bytes);
  }
  Value vector =
      emit.make<LLVM::PoisonOp>(groupType(units.front().getType(), static_cast<int>(units.size())));
  for (auto [index, unit] : llvm::enumerate(units))
    vector = emit.make<LLVM::InsertElementOp>(vector, unit, emit.i32(static_cast<int64_t>(index)));
  return vector;
}

} // namespace

Type storageType(Type data) {
  const auto view = dyn_cast<ViewType>(data);
  const Type element = view ? view.getElementType() : getElementTypeOrSelf(data);
  return elementBits(element) < 16 ? IntegerType::get(data.getContext(), elementBits(element))
                                   : element;
}

Type groupType(Type element, int count) {
  return count == 1 ? element : VectorType::get({count}, element);
}

Type packedType(Type element, int count) {
  if (elementBits(element) >= 32 || count == 1)
    return groupType(element, count);
  const int bits = elementBits(element) * count;
  const int unit = std::gcd(bits, 32);
  return groupType(IntegerType::get(element.getContext(), unit), bits / unit);
}

Registers::Registers(Type element, SmallVector<Value> parts)
    : elementType(element), parts(std::move(parts)) {}

Registers Registers::join(Emitter &emit, Type element, ArrayRef<Registers> pieces) {
  int bits = 0;
  for (const Registers &piece : pieces)
    bits = std::gcd(bits, piece.partBits());
  SmallVector<Value> parts;
  for (const Registers &piece : pieces) {
    if (piece.partBits() == bits) {
      parts.append(piece.parts);
      continue;
    }
    const Type unit = emit.getIntegerType(std::gcd(bits, 32));
    parts.append(piece.split(emit, groupType(unit, bits / elementBits(unit))));
  }
  return {element, parts};
}

int Registers::partBits() const { return bitsOf(parts.front().getType()); }

int Registers::size() const {
  return static_cast<int>(parts.size()) * partBits() / elementBits(elementType);
}

Value Registers::read(Emitter &emit, int first, Type as) const {
  return readBits(emit, first * elementBits(elementType), as);
}

Value Registers::readBits(Emitter &emit, int firstBit, Type as) const {
  const int bits = bitsOf(as);
  const int perPart = partBits();
  const Value firstPart = parts[firstBit / perPart];
  if (bits == perPart && firstBit % perPart == 0)
    return emit.bitcast(firstPart, as);

  // Move the widest units that every boundary allows, in the wanted type if that is as wide.
  const int unitBits =
      std::gcd(std::gcd(firstBit, bits), std::gcd(perPart, std::max(32, elementBits(as))));
  const Type unit =
      unitBits == elementBits(as) ? getElementTypeOrSelf(as) : emit.getIntegerType(unitBits);
  if (unitBits >= 8 && firstBit % perPart + bits <= perPart)
    return emit.bitcast(
        unitsOf(emit, firstPart, unit, firstBit % perPart / unitBits, bits / unitBits), as);
  SmallVector<Value> units;
  for (int bit = firstBit; bit < firstBit + bits; bit += unitBits) {
    const Value part = parts[bit / perPart];
    const int index = bit % perPart / unitBits;
    units.push_back(unitBits == 4 ? nibbleOf(emit, part, index)
                                  : unitsOf(emit, part, unit, index, 1));
  }
  return emit.bitcast(assemble(emit, units), as);
}

SmallVector<Value> Registers::split(Emitter &emit, Type as) const {
  SmallVector<Value> values;
  for (int bit = 0; bit < partBits() * std::ssize(parts); bit += bitsOf(as))
    values.push_back(readBits(emit, bit, as));
  return values;
}

Registers Registers::permute(Emitter &emit, ArrayRef<int> sources) const {
  // The longest aligned runs that stay together, and within one part.
  int run = std::gcd(std::max(1, partBits() / elementBits(elementType)),
                     static_cast<int>(sources.size()));
  for (auto [index, source] : llvm::enumerate(sources))
    if (index == 0 || source != sources[index - 1] + 1)
      run = std::gcd(run, std::gcd(static_cast<int>(index), source));
  if (elementBits(elementType) == 4 && run % 2 != 0)
    run = 1;

  const Type type = packedType(elementType, run);
  DenseMap<int, Value> runs;
  SmallVector<Value> result;
  for (size_t index = 0; index < sources.size(); index += run) {
    Value &part = runs[sources[index]];
    if (!part)
      part = read(emit, sources[index], type);
    result.push_back(part);
  }
  return {elementType, result};
}

} // namespace fly
