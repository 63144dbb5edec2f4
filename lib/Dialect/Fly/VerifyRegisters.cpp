// The rules of the operations on registers.
#include "Dialect/Fly/MmaSteps.h"
#include "Dialect/Fly/Verify.h"
#include "Layout/Modes.h"

namespace fly {
namespace {

int64_t bitsPerThread(Type data) { return int64_t{elementsPerThread(data)} * elementBits(data); }

LogicalResult verifyAxis(Operation *op, RankedTensorType tile, int64_t axis) {
  if (axis < 0 || axis >= tile.getRank())
    return reject(op, "a {} tile has no axis {}", describe(tile), axis);
  return success();
}

LogicalResult verifyScaledOperands(MatrixOp op, const MmaAtom &atom) {
  if (!op.getFormats() || op.getFormats()->size() != 2 || !op.getSelectors() ||
      op.getSelectors()->size() != 2 || op.getScales().size() != 2)
    return reject(op, "a scaled instruction takes two scales, two formats and two selectors");
  const int selectors = atom.form == MmaAtom::Form::ScaledMfma ? 4 : 2;
  for (auto [side, operand] : llvm::enumerate(ValueRange{op.getOperands().take_front(2)})) {
    const int64_t format = (*op.getFormats())[side];
    const int64_t selector = (*op.getSelectors())[side];
    if (formatBits(format) == 0)
      return reject(op, "format codes run from 0 to 4, not {}", format);
    if (selector < 0 || selector >= selectors)
      return reject(op, "scale selectors run from 0 to {}, not {}", selectors - 1, selector);
    const int dwords = atom.distA.registerCount() * formatBits(format) / 32;
    if (operand.getType() != VectorType::get({dwords}, IntegerType::get(op.getContext(), 32)))
      return reject(op, "an operand of format {} is {} dwords, not {}", format, dwords,
                    describe(operand.getType()));
  }
  return success();
}

} // namespace

LogicalResult IotaOp::verify() {
  if (!getType().getElementType().isInteger(32))
    return reject(*this, "coordinates are i32");
  return verifyAxis(*this, getType(), getAxis());
}

LogicalResult RearrangeOp::verify() {
  const Type from = getSource().getType();
  const Type to = getType();
  if (getElementTypeOrSelf(from) != getElementTypeOrSelf(to))
    return reject(*this, "cannot rearrange {} as {}", describe(from), describe(to));
  if (!isa<ShapedType>(from) && !getOrigin())
    return success();
  if (!isTile(from) || !isTile(to))
    return reject(*this, "cannot combine {} with {}", describe(from), describe(to));
  const Shape origin = getOrigin().value_or(ArrayRef<int64_t>()).vec();
  if (llvm::any_of(origin, [](int64_t at) { return at < 0 || at > INT32_MAX; }) ||
      !flyc::registersFrom(distOf(to), distOf(from), origin))
    return reject(*this,
                  "the threads that hold this {} tile do not hold the wanted {}; redistribute it\n"
                  "  note: from {}\n  note: to   {}",
                  describe(from), describe(to), distOf(from).str(), distOf(to).str());
  return success();
}

LogicalResult PackOp::verify() {
  int64_t bits = 0;
  for (Type type : getParts().getTypes()) {
    if ((elementBits(type) == 1) != (elementBits(getType()) == 1))
      return reject(*this, "a boolean has no bits to reinterpret; cast it first");
    bits += bitsPerThread(type);
  }
  if (bits != bitsPerThread(getType()))
    return reject(*this, "each thread has {} bits, but {} takes {}", bits, describe(getType()),
                  bitsPerThread(getType()));
  return success();
}

LogicalResult ExtractOp::verify() {
  const Type from = getSource().getType();
  if (!isa<VectorType>(from) || isTile(getType()) ||
      getElementTypeOrSelf(from) != getElementTypeOrSelf(getType()))
    return reject(*this, "cannot extract {} from {}: expected a vector", describe(getType()),
                  describe(from));
  const int64_t first = getFirst();
  if (first < 0 || first > elementsPerThread(from) - elementsPerThread(getType()))
    return reject(*this, "{} elements from index {} lie outside a vector of {}",
                  elementsPerThread(getType()), first, elementsPerThread(from));
  return success();
}

LogicalResult MmaOp::verify() {
  try {
    planMma(*this);
    return success();
  } catch (const OpError &error) {
    return reject(*this, "{}", error.message);
  }
}

LogicalResult MatrixOp::verify() {
  const MmaAtom *atom = atomOf(*this);
  if (!atom)
    return reject(*this, "there is no matrix instruction {} for {} times {}",
                  getInstruction().str(), describe(getA().getType()), describe(getB().getType()));
  auto expect = [&](Value operand, const Dist &dist, DType type) -> LogicalResult {
    if (!isTile(operand.getType()) &&
        elementsPerThread(operand.getType()) == dist.registerCount() &&
        getElementTypeOrSelf(operand) == toType(getContext(), type))
      return success();
    return reject(*this, "{} takes {} {} in each lane, not {}", atom->instruction,
                  dist.registerCount(), flyc::name(type), describe(operand.getType()));
  };
  if (failed(expect(getC(), atom->distC, atom->c)))
    return failure();
  if (atom->distScale)
    return verifyScaledOperands(*this, *atom);
  if (!getScales().empty())
    return reject(*this, "{} takes no scales", atom->instruction);
  return failure(failed(expect(getA(), atom->distA, atom->a)) ||
                 failed(expect(getB(), atom->distB, atom->b)));
}

LogicalResult ReduceOp::verify() {
  const RankedTensorType source = getSource().getType();
  if (failed(verifyAxis(*this, source, getAxis())))
    return failure();
  const Type element = source.getElementType();
  if (isa<FloatType>(element) ? elementBits(element) < 16 || getKind() > Combine::Max
                              : elementBits(element) < 8)
    return reject(*this, "cannot take the {} of {}; cast it first",
                  stringifyCombine(getKind()).str(), describe(element));
  const Dist expected = reducedWithinWaves(distOf(source), static_cast<int>(getAxis()));
  if (getType() != tileType(expected, element))
    return reject(*this, "the result's distribution must be {}", expected.str());
  return success();
}

LogicalResult ShuffleOp::verify() {
  if ((getKind() == ShuffleKind::First) == static_cast<bool>(getLane()))
    return reject(*this, "every shuffle but 'first' takes a lane");
  if (isTile(getType()))
    return reject(*this, "a shuffle moves a scalar or a vector; take the tile's registers");
  return success();
}

LogicalResult AsmOp::verify() {
  const StringRef letters = getConstraints();
  if (letters.size() != getNumResults() + getNumOperands())
    return reject(*this, "{} results and {} operands need as many constraint letters, not '{}'",
                  getNumResults(), getNumOperands(), letters.str());
  for (auto [position, letter] : llvm::enumerate(letters)) {
    const bool isResult = position < getNumResults();
    const Value value = isResult ? getResult(position) : getOperand(position - getNumResults());
    if (!StringRef(isResult ? "vsa" : "vsai").contains(letter))
      return reject(*this, "${} cannot have the constraint '{}'", position, letter);
    if (letter == 'i' && !constantOf(value))
      return reject(*this, "${} must be an integer constant", position);
    const int64_t bits = bitsPerThread(value.getType());
    if (isTile(value.getType()) || elementBits(value.getType()) == 1 ||
        !llvm::is_contained({32, 64, 96, 128, 192, 256, 512}, bits))
      return reject(*this, "${} is {}, which is not a register tuple", position,
                    describe(value.getType()));
  }
  return success();
}

LogicalResult PrintOp::verify() {
  const size_t slots = getText().count("{}");
  if (slots != getWords().size() || slots != getTypes().size())
    return reject(*this, "the text has {} places for values, but there are {}", slots,
                  getWords().size());
  for (StringRef type : getTypes().getAsValueRange<StringAttr>())
    if (!flyc::parseDType(type))
      return reject(*this, "'{}' is not an element type", type.str());
  return success();
}

LogicalResult HintOp::verify() {
  // The largest value of each number, in the order of HintKind.
  static const std::array<Shape, getMaxEnumValForHintKind() + 1> limits{
      {{3}, {127}, {0x7ff}, {0x7ff, 1024, 1024}, {AllUnits, 100}, {}}};
  const Shape &limit = limits[static_cast<size_t>(getKind())];
  const std::string name = stringifyHintKind(getKind()).str();
  if (getNumbers().size() != limit.size())
    return reject(*this, "the {} hint takes {} numbers", name, limit.size());
  for (auto [number, largest] : llvm::zip(getNumbers(), limit))
    if (number < 0 || number > largest)
      return reject(*this, "the {} hint takes 0 to {} there, not {}", name, largest, number);
  return success();
}

} // namespace fly
