// The rules of a program's structure: its declarations, and what may stand where.
#include "Dialect/Fly/Limits.h"
#include "Dialect/Fly/Verify.h"

namespace fly {
namespace {

bool needsNoThreads(Operation *op) {
  auto isWideInteger = [](Type type) {
    return type.isInteger(1) || type.isInteger(32) || type.isInteger(64);
  };
  if (isa<arith::ArithDialect>(op->getDialect()))
    return llvm::all_of(op->getOperandTypes(), isWideInteger) &&
           llvm::all_of(op->getResultTypes(), isWideInteger);
  return isa<DimOp, ScalarOp, TensorOp, RequireOp, ZeroOp, LaunchOp, TileOp, SliceOp, PermuteOp,
             BlockOp, AddressOp, StrideOp, ViewOp>(op);
}

bool isIntegerArithmetic(Operation *op) {
  using namespace arith;
  return isa<AddIOp, SubIOp, MulIOp, DivSIOp, DivUIOp, RemSIOp, RemUIOp, CeilDivSIOp, MinSIOp,
             MinUIOp, MaxSIOp, MaxUIOp, ShLIOp, ShRSIOp, ShRUIOp, CmpIOp, math::AbsIOp,
             math::CtPopOp, math::CountLeadingZerosOp, math::CountTrailingZerosOp>(op);
}

bool isFloatArithmetic(Operation *op) {
  using namespace arith;
  return isa<AddFOp, SubFOp, MulFOp, DivFOp, NegFOp, MinNumFOp, MaxNumFOp, CmpFOp, SIToFPOp,
             UIToFPOp, FPToSIOp, FPToUIOp, math::AbsFOp, math::FmaOp, math::FloorOp, math::CeilOp,
             math::RoundEvenOp, math::SqrtOp>(op);
}

bool isTranscendental(Operation *op) { return isa<math::Exp2Op, math::Log2Op, math::RsqrtOp>(op); }

bool movesBits(Operation *op) {
  using namespace arith;
  return isa<ConstantOp, SelectOp, AndIOp, OrIOp, XOrIOp, ExtSIOp, ExtUIOp, TruncIOp, ExtFOp,
             TruncFOp, BitcastOp>(op);
}

SmallVector<Type> typesOf(Operation *op) {
  SmallVector<Type> types(op->getOperandTypes());
  llvm::append_range(types, op->getResultTypes());
  return types;
}

/// The rules for `arith` and `math`, beyond their own verifiers.
LogicalResult verifyArithmetic(Operation *op) {
  const SmallVector<Type> types = typesOf(op);
  for (Type type : types) {
    const Type element = getElementTypeOrSelf(type);
    if (isTile(type) && isTile(types.back()) && distOf(type) != distOf(types.back()))
      return reject(op, "the operands of an elementwise operation have different distributions");
    if (isTranscendental(op) && !element.isF32())
      return reject(op, "{} works on f32, not on {}", op->getName().getStringRef().str(),
                    describe(element));
    if (isFloatArithmetic(op) && isa<FloatType>(element) && elementBits(element) < 16)
      return reject(op, "there is no arithmetic on {}; cast it to f32 first", describe(element));
  }
  if (isa<arith::ExtFOp, arith::TruncFOp>(op)) {
    const bool isNarrow = elementBits(types.front()) < 16 || elementBits(types.back()) < 16;
    const Type wide = isa<arith::ExtFOp>(op) ? types.back() : types.front();
    if (isNarrow && !getElementTypeOrSelf(wide).isF32())
      return reject(op, "floats narrower than 16 bits convert only to and from f32");
    if (auto truncate = dyn_cast<arith::TruncFOp>(op); truncate && truncate.getRoundingmode())
      return reject(op, "conversions always round to nearest even; drop the rounding mode");
  }
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    if (!isa<IntegerAttr, FloatAttr, SplatElementsAttr>(constant.getValue()))
      return reject(op, "a constant has one value for all of its elements");
  return success();
}

/// What made the view that `op` cuts or lies over; null if there is none.
Operation *parentView(Operation *op) {
  for (Value operand : op->getOperands())
    if (isa<ViewType>(operand.getType()))
      return operand.getDefiningOp();
  return nullptr;
}

LogicalResult verifyViewDepth(Operation *op) {
  int depth = 0;
  for (Operation *parent = parentView(op); parent; parent = parentView(parent))
    if (++depth > maxViewDepth)
      return reject(op, "this view is more than {} steps from its memory", maxViewDepth);
  return success();
}

LogicalResult verifyPlace(Operation *op, bool inKernel) {
  const std::string name = op->getName().getStringRef().str();
  if (!op->getDialect() || isa<ProgramOp>(op))
    return reject(op, "flyc cannot compile {} here", name);
  if (!inKernel && !needsNoThreads(op))
    return reject(op, "{} needs threads to run on: put it in a kernel (in C++, after k.grid)",
                  name);
  if (isa<FlyDialect>(op->getDialect()) &&
      llvm::any_of(op->getResultTypes(), llvm::IsaPred<ViewType>))
    return verifyViewDepth(op);
  // Only the passes, and fly-opt between them, see the LLVM and ROCDL dialects.
  if (isa<FlyDialect, LLVM::LLVMDialect, ROCDL::ROCDLDialect>(op->getDialect()))
    return success();

  const bool isControl =
      isa<scf::ForOp, scf::IfOp, scf::WhileOp, scf::YieldOp, scf::ConditionOp>(op);
  if (!isControl && !isIntegerArithmetic(op) && !isFloatArithmetic(op) && !isTranscendental(op) &&
      !movesBits(op))
    return reject(op, "flyc cannot compile {}", name);
  for (Type type : typesOf(op))
    if (!isData(type))
      return reject(op, "{} takes scalars, vectors and tiles, not {}", name, describe(type));
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    if (!loop.getInductionVar().getType().isInteger(32) || loop.getUnsignedCmp())
      return reject(op, "a loop counts in signed i32");
    if (constantOf(loop.getStep()).value_or(1) < 1)
      return reject(op, "a loop's step must be positive, not {}", *constantOf(loop.getStep()));
  }
  return isControl ? success() : verifyArithmetic(op);
}

/// How many regions enclose a block: in all, with the kernel itself, and as conditions of loops.
struct Nesting {
  int depth = 0;
  int conditions = 0;
};

LogicalResult verifyBlock(Block &block, Nesting nesting) {
  for (Operation &op : block) {
    if (nesting.depth > maxNesting + 1)
      return reject(&op, "loops and branches nest more than {} deep", maxNesting);
    if (nesting.conditions > maxNestingInConditions)
      return reject(&op, "loops nest more than {} deep in each other's conditions",
                    maxNestingInConditions);
    if (failed(verifyPlace(&op, nesting.depth != 0)))
      return failure();
    for (Region &region : op.getRegions()) {
      const bool isCondition = isa<scf::WhileOp>(op) && region.getRegionNumber() == 0;
      const Nesting inside{nesting.depth + 1, nesting.conditions + (isCondition ? 1 : 0)};
      for (Block &inner : region)
        if (failed(verifyBlock(inner, inside)))
          return failure();
    }
  }
  return success();
}

LogicalResult verifyDefinedBefore(Operation *op) {
  for (Value operand : op->getOperands()) {
    Operation *definition = operand.getDefiningOp();
    Operation *use = operand.getParentBlock()->findAncestorOpInBlock(*op);
    if (!use || (definition && !definition->isBeforeInBlock(use)))
      return reject(op, "this uses a value before it is defined, or outside its region");
  }
  return success();
}

/// The operations' verifiers follow operands back to their definitions. MLIR looks at the order of
/// those only afterwards, and a view of itself would be followed for ever.
LogicalResult verifyOutline(ProgramOp program) {
  int64_t all = 0;
  int64_t onHost = 0;
  const WalkResult walk = program.getBody().walk([&](Operation *op) -> WalkResult {
    if (++all > maxOperations)
      return reject(op, "the kernel has more than {} operations", maxOperations);
    if (op->getParentOp() == program && ++onHost > maxHostOperations)
      return reject(op, "more than {} operations stand outside the kernels", maxHostOperations);
    const bool makesView = llvm::any_of(op->getResultTypes(), llvm::IsaPred<ViewType>);
    return failure(failed(verifyDefinedBefore(op)) || (makesView && failed(verifyViewDepth(op))));
  });
  return failure(walk.wasInterrupted());
}

LogicalResult verifyUniqueNames(ProgramOp program) {
  llvm::StringSet<> arguments;
  llvm::StringSet<> kernels;
  for (Operation &op : program.getBody().front()) {
    if (!isa<DimOp, ScalarOp, TensorOp, LaunchOp>(op))
      continue;
    const StringRef name = op.getAttrOfType<StringAttr>("name").getValue();
    if (!(isa<LaunchOp>(op) ? kernels : arguments).insert(name).second)
      return reject(&op, "the name '{}' is already taken", name.str());
  }
  if (kernels.empty())
    return reject(program, "'{}' launches no kernel", program.getName().str());
  return success();
}

} // namespace

std::string describe(Type type) {
  if (const std::optional<DType> element = toDType(type))
    return std::string(flyc::name(*element));
  std::string text;
  llvm::raw_string_ostream os(text);
  const auto view = dyn_cast<ViewType>(type);
  if (!view && !isData(type)) {
    os << type;
    return text;
  }
  llvm::interleave(
      view ? view.getShape() : cast<ShapedType>(type).getShape(), os,
      [&](int64_t extent) { os << (ShapedType::isDynamic(extent) ? "?" : std::to_string(extent)); },
      "x");
  return text + " " + describe(view ? view.getElementType() : getElementTypeOrSelf(type));
}

LogicalResult verifyName(Operation *op, StringRef name) {
  auto isWordLetter = [](char letter) { return llvm::isAlnum(letter) || letter == '_'; };
  if (name.empty() || llvm::isDigit(name.front()) || !llvm::all_of(name, isWordLetter))
    return reject(op, "'{}' is not a valid name: use letters, digits and _, as in C", name.str());
  return success();
}

LogicalResult verifyInPlace(Operation *op) {
  // A launch, a loop or a branch has no body yet.
  return failure(failed(verifyPlace(op, !isa<ProgramOp>(op->getParentOp()))) ||
                 (op->getNumRegions() == 0 && failed(op->getName().verifyInvariants(op))) ||
                 (isa<LaunchOp>(op) && failed(cast<LaunchOp>(op).verify())));
}

LogicalResult ProgramOp::verify() {
  return failure(failed(verifyName(*this, getName())) || failed(verifyOutline(*this)));
}

LogicalResult ProgramOp::verifyRegions() {
  return failure(failed(verifyBlock(getBody().front(), {})) || failed(verifyUniqueNames(*this)));
}

LogicalResult DimOp::verify() {
  const int64_t multiple = getMultipleOf();
  const int64_t max = getMax();
  if (multiple < 1 || max < multiple || max > INT32_MAX)
    return reject(*this, "'{}' cannot be a multiple of {} that is at most {}", getName().str(),
                  multiple, max);
  return verifyName(*this, getName());
}

LogicalResult ScalarOp::verify() {
  if (getIsUnsigned() && !isa<IntegerType>(getType()))
    return reject(*this, "only an integer can be unsigned");
  return verifyName(*this, getName());
}

LogicalResult ZeroOp::verify() {
  auto tensor = getTensor().getDefiningOp<TensorOp>();
  if (!tensor || tensor.getRole() == Role::In || tensor.getStrideMultiple() != 0)
    return reject(*this, "only a whole, dense, writable tensor can be zeroed");
  return success();
}

LogicalResult LaunchOp::verify() {
  if (getGrid().empty() || getGrid().size() > 3)
    return reject(*this, "a grid has 1 to 3 axes, not {}", getGrid().size());
  if (getWaves() < 1 || getWaves() > 32)
    return reject(*this, "a workgroup has 1 to 32 waves (1024 threads at most), not {}",
                  getWavesAttr().getInt());
  if (getOccupancy() > 16)
    return reject(*this, "a SIMD holds 1 to 16 waves, not {}", getOccupancyAttr().getInt());
  return verifyName(*this, getName());
}

LogicalResult IdOp::verify() {
  if (getAxis() > (getKind() == IdKind::Block ? 2 : 0))
    return reject(*this, "the {} id has no axis {}", stringifyIdKind(getKind()).str(),
                  getAxisAttr().getInt());
  return success();
}

} // namespace fly
