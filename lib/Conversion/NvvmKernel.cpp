// A kernel's frame on NVIDIA's GPUs: its ids, its attributes, its shared memory, and its calls.
#include "Conversion/Nvvm.h"

namespace fly::nvvm {
namespace {

constexpr int warpSize = 32;
/// Each has its own share of the registers.
constexpr int schedulers = 4;

char constraintFor(Type type) {
  if (isa<LLVM::LLVMPointerType>(type))
    return 'l';
  switch (elementsPerThread(type) * elementBits(type)) {
  case 1:
    return 'b';
  case 16:
    return 'h';
  case 32:
    return 'r';
  default:
    return 'l';
  }
}

LLVM::GlobalOp sharedMemoryOf(LLVM::LLVMFuncOp function) {
  // No kernel's name has a dollar sign.
  constexpr StringLiteral name = "flyc$shared";
  if (auto known = SymbolTable::lookupNearestSymbolFrom<LLVM::GlobalOp>(
          function, StringAttr::get(function.getContext(), name)))
    return known;
  ImplicitLocOpBuilder builder(function.getLoc(), function);
  constexpr uint64_t alignment = 128;
  return LLVM::GlobalOp::create(builder, LLVM::LLVMArrayType::get(builder.getI8Type(), 0), false,
                                LLVM::Linkage::External, name, Attribute(), alignment, sharedSpace);
}

/// A constant is added last, and to the whole pointer, or it would not become an immediate.
Value advance(ImplicitLocOpBuilder &builder, Value pointer, Value bytes) {
  if (auto sum = bytes.getDefiningOp<arith::AddIOp>(); sum && constantOf(sum.getRhs())) {
    pointer = advance(builder, pointer, sum.getLhs());
    bytes = sum.getRhs();
  }
  return LLVM::GEPOp::create(builder, pointer.getType(), builder.getI8Type(), pointer, bytes);
}

/// The lowering counts shared addresses from 0, but the driver keeps the first bytes for itself.
void rebaseSharedMemory(LLVM::LLVMFuncOp function) {
  auto builder = ImplicitLocOpBuilder::atBlockBegin(function.getLoc(), &function.getBody().front());
  Value base;
  function.walk([&](LLVM::IntToPtrOp pointer) {
    if (cast<LLVM::LLVMPointerType>(pointer.getType()).getAddressSpace() != sharedSpace)
      return;
    if (!base)
      base = LLVM::AddressOfOp::create(builder, sharedMemoryOf(function));
    ImplicitLocOpBuilder here(pointer.getLoc(), pointer);
    pointer.replaceAllUsesWith(advance(here, base, pointer.getArg()));
    pointer.erase();
  });
}

} // namespace

Value call(ImplicitLocOpBuilder &builder, const Twine &name, Type result, ValueRange operands) {
  const StringAttr intrinsic = builder.getStringAttr("llvm.nvvm." + name);
  if (result)
    return LLVM::CallIntrinsicOp::create(builder, result, intrinsic, operands).getResult(0);
  LLVM::CallIntrinsicOp::create(builder, intrinsic, operands);
  return nullptr;
}

SmallVector<Value> ptx(Emitter &emit, const std::string &text, TypeRange results,
                       ValueRange operands) {
  std::string constraints;
  for (Type type : results)
    constraints += fmt::format("=&{},", constraintFor(type));
  for (Type type : operands.getTypes())
    constraints += fmt::format("{},", constraintFor(type));
  SmallVector<Type> packed(results);
  if (results.size() > 1)
    packed = {LLVM::LLVMStructType::getLiteral(emit.getContext(), packed)};
  auto assembly =
      LLVM::InlineAsmOp::create(emit, packed, operands, text, constraints + "~{memory}", true,
                                false, LLVM::tailcallkind::TailCallKind::None, nullptr, nullptr);
  if (results.size() <= 1)
    return assembly->getResults();
  SmallVector<Value> values;
  for (int64_t index = 0; index < std::ssize(results); ++index)
    values.push_back(emit.make<LLVM::ExtractValueOp>(assembly.getRes(), ArrayRef(index)));
  return values;
}

Value readId(ImplicitLocOpBuilder &builder, IdOp id, int threads) {
  const Type type = builder.getI32Type();
  auto number = [&](int64_t value) -> Value {
    return arith::ConstantIntOp::create(builder, value, 32);
  };
  if (id.getKind() == IdKind::Block)
    return call(builder, "read.ptx.sreg.ctaid." + Twine("xyz"[id.getAxis()]), type);
  const Value thread = call(builder, "read.ptx.sreg.tid.x", type);
  if (id.getKind() == IdKind::Thread)
    return thread;
  if (id.getKind() == IdKind::Lane)
    return arith::AndIOp::create(builder, thread, number(warpSize - 1));
  if (threads == warpSize)
    return number(0);
  // Coming from one lane, the number is known to the driver's compiler to be the same in all.
  const Value wave = arith::ShRUIOp::create(builder, thread, number(llvm::Log2_32(warpSize)));
  return call(builder, "shfl.sync.idx.i32", type,
              {number(-1), wave, number(0), number(warpSize - 1)});
}

void makeKernel(LLVM::LLVMFuncOp function, LaunchOp launch, flyc::Step &step) {
  // PTX cannot quote a name, and NVIDIA's assembler keeps these for itself.
  if (llvm::is_contained({"_", "A7", "WARP_SZ", "function_name", "inlined_at"}, launch.getName()))
    failAt(launch.getLoc(), "PTX reserves the name '{}'; give the kernel another",
           launch.getName().str());
  Builder builder(function);
  SmallVector<Attribute> attributes{
      builder.getStrArrayAttr({"nvvm.reqntid", std::to_string(step.threads)})};
  if (launch.getOccupancy() != 0) {
    const uint64_t blocks = llvm::divideCeil(launch.getOccupancy() * schedulers, launch.getWaves());
    attributes.push_back(builder.getStrArrayAttr({"nvvm.minctasm", std::to_string(blocks)}));
  }
  function.setPassthroughAttr(builder.getArrayAttr(attributes));
  function.setCConv(LLVM::CConv::PTX_Kernel);

  rebaseSharedMemory(function);
  const flyc::Formula fixed = std::exchange(step.staticSharedBytes, 0);
  step.dynamicSharedBytes =
      launch.getDynamicBytes()
          ? flyc::Formula(flyc::Formula::Op::Add, {fixed, step.dynamicSharedBytes})
          : fixed;
}

} // namespace fly::nvvm
