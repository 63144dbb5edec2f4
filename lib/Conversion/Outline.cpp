// Gives each kernel a function of its own, whose arguments are the host values that it uses, and
// writes down what the host does as a launch plan.
#include "Conversion/Lowering.h"
#include "Conversion/Nvvm.h"
#include "Conversion/Passes.h"
#include "Conversion/Preconditions.h"
#include "Dialect/Fly/Host.h"

namespace fly {
namespace {

using flyc::KernelArgument;

int indexOfName(const auto &list, StringRef name) {
  return static_cast<int>(llvm::find_if(list, [&](const auto &item) { return item.name == name; }) -
                          list.begin());
}

int parameterIndex(const flyc::Plan &plan, Value declared) {
  return indexOfName(plan.parameters, declared.getDefiningOp()->getAttrOfType<StringAttr>("name"));
}

class Outliner {
public:
  Outliner(LaunchOp launch, const Target &target, flyc::Plan &plan, Facts &facts)
      : launch(launch), target(target), plan(plan), facts(facts),
        builder(launch.getLoc(), launch->getParentOp()),
        pointerType(LLVM::LLVMPointerType::get(launch.getContext(), 1)) {}

  void run() {
    step.symbol = launch.getName().str();
    step.threads = static_cast<int>(launch.getWaves()) * target.waveSize;
    step.staticSharedBytes = static_cast<int64_t>(launch.getSharedBytes());
    for (auto [axis, extent] : llvm::enumerate(launch.getGrid()))
      step.grid[axis] = hostFormula(extent, launch.getLoc(), "the grid");
    if (launch.getDynamicBytes())
      step.dynamicSharedBytes =
          hostFormula(launch.getDynamicBytes(), launch.getLoc(), "shared memory");

    const auto noResult = LLVM::LLVMVoidType::get(builder.getContext());
    function = LLVM::LLVMFuncOp::create(builder, launch.getName(),
                                        LLVM::LLVMFunctionType::get(noResult, {}));
    function.getBody().takeBody(launch.getBody());
    entry = &function.getBody().front();
    builder.setInsertionPointToEnd(entry);
    LLVM::ReturnOp::create(builder, ValueRange());
    builder.setInsertionPointToStart(entry);
    importHostValues();
    function.setFunctionType(
        LLVM::LLVMFunctionType::get(noResult, llvm::to_vector(entry->getArgumentTypes())));
    function.setNoUnwind(true);
    function.setConvergent(true);
    if (target.isAmd())
      setAttributes();
    else
      nvvm::makeKernel(function, launch, step);
    plan.steps.push_back(step);
  }

private:
  void importHostValues() {
    SmallVector<Operation *> ops;
    function.getBody().walk([&](Operation *op) { ops.push_back(op); });
    for (Operation *op : ops) {
      if (isa<IdOp, AddressOp, StrideOp>(op)) {
        op->getResult(0).replaceAllUsesWith(import(op->getResult(0)));
        continue;
      }
      for (OpOperand &operand : op->getOpOperands())
        if (!function->isAncestor(operand.get().getParentBlock()->getParentOp()))
          operand.set(import(operand.get()));
      if (auto print = dyn_cast<PrintOp>(op))
        lowerPrint(print);
    }
    for (Operation *op : ops)
      if (isa<IdOp, AddressOp, StrideOp, PrintOp>(op))
        op->erase();
  }

  Value argument(KernelArgument wanted, Type type) {
    for (auto [index, known] : llvm::enumerate(step.arguments))
      if (known.kind == wanted.kind && known.index == wanted.index && known.axis == wanted.axis)
        return entry->getArgument(index);
    step.arguments.push_back(wanted);
    return entry->addArgument(type, launch.getLoc());
  }

  Value i32(int64_t value) { return arith::ConstantIntOp::create(builder, value, 32); }

  Value readId(IdOp id) {
    if (!target.isAmd())
      return nvvm::readId(builder, id, step.threads);
    const Type type = builder.getI32Type();
    if (id.getKind() == IdKind::Block) {
      usesBlockAxis[id.getAxis()] = true;
      const std::string name = fmt::format("rocdl.workgroup.id.{}", "xyz"[id.getAxis()]);
      return builder.OpBuilder::create(id.getLoc(), builder.getStringAttr(name), {}, type)
          ->getResult(0);
    }
    const Value thread = ROCDL::ThreadIdXOp::create(
        builder, type, LLVM::ConstantRangeAttr::get(builder.getContext(), 32, 0, step.threads));
    if (id.getKind() == IdKind::Thread)
      return thread;
    if (id.getKind() == IdKind::Lane)
      return arith::AndIOp::create(builder, thread, i32(target.waveSize - 1));
    const Value first = ROCDL::ReadfirstlaneOp::create(builder, type, thread);
    return arith::ShRUIOp::create(builder, first, i32(llvm::Log2_32(target.waveSize)));
  }

  /// The same value, worked out at the function's entry.
  Value import(Value value) {
    if (imported.contains(value))
      return imported.lookup(value);
    using Kind = KernelArgument::Kind;
    const Type type = value.getType();
    const Value result =
        llvm::TypeSwitch<Operation *, Value>(value.getDefiningOp())
            .Case([&](IdOp id) { return readId(id); })
            .Case([&](DimOp dim) {
              return argument({Kind::Dimension, indexOfName(plan.dimensions, dim.getName())}, type);
            })
            .Case([&](ScalarOp) {
              return argument({Kind::Scalar, parameterIndex(plan, value)}, type);
            })
            .Case([&](StrideOp stride) {
              const int axis = static_cast<int>(stride.getAxis());
              return argument({Kind::Stride, parameterIndex(plan, stride.getTensor()), axis}, type);
            })
            .Case([&](AddressOp address) -> Value {
              if (!address.getView().getDefiningOp<TensorOp>())
                failAt(address.getLoc(),
                       "take the address of a part of a tensor inside the kernel");
              const Value pointer =
                  argument({Kind::Address, parameterIndex(plan, address.getView())}, pointerType);
              return LLVM::PtrToIntOp::create(builder, type, pointer);
            })
            .Default([&](Operation *op) -> Value {
              const auto operands = llvm::map_to_vector(
                  op->getOperands(), [&](Value operand) { return import(operand); });
              if (!isa<arith::CeilDivSIOp>(op))
                return builder.clone(*op, imported)->getResult(0);
              return importCeilDivide(op, operands[0], operands[1]);
            });
    imported.map(value, result);
    return result;
  }

  Value importCeilDivide(Operation *op, Value a, Value b) {
    if (!facts.isNonNegative(op->getOperand(0)) || facts.min(op->getOperand(1)) < 1)
      return ceilDivide(builder, a, b);
    const Value one = arith::ConstantIntOp::create(builder, a.getType(), 1);
    const Value raised = arith::AddIOp::create(builder, a, arith::SubIOp::create(builder, b, one));
    return arith::DivUIOp::create(builder, raised, b);
  }

  /// Claims a record in the buffer that Plan.h describes.
  void lowerPrint(PrintOp print) {
    ImplicitLocOpBuilder here(print.getLoc(), print);
    auto i64 = [&](auto value) -> Value {
      return arith::ConstantIntOp::create(here, static_cast<int64_t>(value), 64);
    };
    SmallVector<Value> words{i64(plan.printFormats.size())};
    llvm::append_range(words, print.getWords());
    flyc::PrintFormat &format =
        plan.printFormats.emplace_back(flyc::PrintFormat{print.getText().str()});
    for (StringRef type : print.getTypes().getAsValueRange<StringAttr>())
      format.types.push_back(*flyc::parseDType(type));

    const Value buffer = argument({KernelArgument::Kind::PrintBuffer}, pointerType);
    const Value claimed =
        LLVM::AtomicRMWOp::create(here, LLVM::AtomicBinOp::add, buffer, i64(words.size()),
                                  toLlvm(Ordering::Relaxed), toLlvm(Scope::Device, target));
    const Value fits = arith::CmpIOp::create(here, arith::CmpIPredicate::ult, claimed,
                                             i64(flyc::printBufferWords - std::ssize(words)));
    here.setInsertionPointToStart(scf::IfOp::create(here, fits).thenBlock());
    for (auto [index, word] : llvm::enumerate(words)) {
      const Value place = arith::AddIOp::create(here, claimed, i64(index + 1));
      LLVM::StoreOp::create(here, word,
                            LLVM::GEPOp::create(here, pointerType, word.getType(), buffer, place));
    }
  }

  bool namesAgprs() {
    auto check = [](LLVM::InlineAsmOp assembly) {
      return assembly.getConstraints().contains('a') ? WalkResult::interrupt()
                                                     : WalkResult::advance();
    };
    return function.walk(check).wasInterrupted();
  }

  /// LLVM's attributor would find all this out, at the cost of running it.
  void setAttributes() {
    SmallVector<Attribute> attributes;
    auto set = [&](const Twine &key, const std::string &value) {
      attributes.push_back(builder.getStrArrayAttr({key.str(), value}));
    };
    for (StringRef input :
         {"dispatch-ptr", "dispatch-id", "queue-ptr", "implicitarg-ptr", "hostcall-ptr", "heap-ptr",
          "multigrid-sync-arg", "default-queue", "completion-action", "lds-kernel-id",
          "flat-scratch-init", "workitem-id-y", "workitem-id-z"})
      set("amdgpu-no-" + input, "");
    for (auto [axis, isUsed] : llvm::enumerate(usesBlockAxis))
      for (StringRef id : {"workgroup", "cluster"})
        if (!isUsed)
          set("amdgpu-no-" + id + "-id-" + Twine("xyz"[axis]), "");
    set("amdgpu-flat-work-group-size", fmt::format("{0},{0}", step.threads));
    set("uniform-work-group-size", "true");
    set("amdgpu-lds-size", std::to_string(step.staticSharedBytes));
    if (launch.getOccupancy() != 0)
      set("amdgpu-waves-per-eu", std::to_string(launch.getOccupancy()));
    // With two waves to a SIMD, LLVM would reserve half of their 256 registers as AGPRs.
    constexpr int simds = 4;
    if ((launch.getOccupancy() > 1 || launch.getWaves() > simds) && !namesAgprs())
      set("amdgpu-agpr-alloc", "0");
    set("target-cpu", std::string(target.name));
    function.setPassthroughAttr(builder.getArrayAttr(attributes));
    function.setCConv(LLVM::CConv::AMDGPU_KERNEL);
    function.setReqdWorkGroupSize(ArrayRef<int32_t>{step.threads, 1, 1});
  }

  LaunchOp launch;
  const Target &target;
  flyc::Plan &plan;
  Facts &facts;
  ImplicitLocOpBuilder builder;
  Type pointerType;
  flyc::Step step;
  LLVM::LLVMFuncOp function;
  Block *entry = nullptr;
  IRMapping imported;
  std::array<bool, 3> usesBlockAxis{};
};

} // namespace

flyc::Plan outline(ProgramOp program) {
  flyc::Plan plan = signatureOf(program);
  const Target &target = targetOf(program);
  Facts facts(*program.getOps<LaunchOp>().begin(), target);
  plan.preconditions = preconditionsOf(program, facts);
  for (Operation &op : program.getBody().front()) {
    if (auto zero = dyn_cast<ZeroOp>(op))
      plan.steps.push_back({.zeroed = parameterIndex(plan, zero.getTensor())});
    else if (auto launch = dyn_cast<LaunchOp>(op))
      Outliner(launch, target, plan, facts).run();
  }
  try {
    flyc::validate(plan);
  } catch (const flyc::Error &error) {
    failAt(program.getLoc(), "{}", error.what());
  }
  program.erase();
  return plan;
}

} // namespace fly
