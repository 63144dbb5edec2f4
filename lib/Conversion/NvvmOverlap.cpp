#include "Conversion/NvvmOverlap.h"

namespace fly::nvvm {
namespace {

void insertPtx(Block &block, Block::iterator place, Location loc, StringRef text) {
  OpBuilder builder(&block, place);
  LLVM::InlineAsmOp::create(builder, loc, TypeRange(), ValueRange(), text, "~{memory}", true, false,
                            LLVM::tailcallkind::TailCallKind::None, nullptr, nullptr);
}

/// A view that was made from an address may be of anything.
bool isInput(Value view) { return isReadOnly(view) && isa<TensorOp>(rootOf(view)); }

/// The runtime keeps a written tensor apart from the inputs, but knows nothing of other addresses.
bool mayWriteInputs(ProgramOp program) {
  auto isOfWrittenTensor = [](Value address) {
    auto taken = address.getDefiningOp<AddressOp>();
    return taken && isa_and_nonnull<TensorOp>(rootOf(taken.getView())) &&
           !isReadOnly(taken.getView());
  };
  auto find = [&](ViewOp view) {
    const bool isFound = !view.getReadOnly() && !isOfWrittenTensor(view.getAddress());
    return isFound ? WalkResult::interrupt() : WalkResult::advance();
  };
  return llvm::any_of(program.getOps<TensorOp>(),
                      [](TensorOp tensor) { return tensor.getMayOverlap(); }) ||
         program.walk(find).wasInterrupted();
}

bool mayMeetEarlierKernels(Operation &op) {
  auto isExposed = [](Value operand) {
    const auto view = dyn_cast<ViewType>(operand.getType());
    return view && !view.isShared() && !isInput(operand);
  };
  auto find = [&](Operation *inner) {
    const bool isFound = isa<PrintOp>(inner) || (!isMemoryEffectFree(inner) &&
                                                 llvm::any_of(inner->getOperands(), isExposed));
    return isFound ? WalkResult::interrupt() : WalkResult::advance();
  };
  return op.walk(find).wasInterrupted();
}

/// Of the loads that directly follow `first`, those of inputs go before it, with what they need.
void hoistInputs(Operation *first) {
  auto isEarlier = [&](Value operand) {
    Operation *source = operand.getDefiningOp();
    return !source || source->getBlock() != first->getBlock() || source->isBeforeInBlock(first);
  };
  for (Operation &op : llvm::make_early_inc_range(
           llvm::make_range(std::next(first->getIterator()), first->getBlock()->end()))) {
    const bool isLoad = isa<LoadOp, GatherOp>(op);
    if (!isLoad && (op.getNumRegions() != 0 || !isMemoryEffectFree(&op)))
      return;
    if ((!isLoad || isInput(op.getOperand(0))) && llvm::all_of(op.getOperands(), isEarlier))
      op.moveBefore(first);
  }
}

/// Every thread waits, so that the end of this kernel also stands for the end of all before it.
void waitForEarlierKernels(LaunchOp launch, bool areInputsSafe) {
  Block &body = launch.getBody().front();
  const Block::iterator first =
      areInputsSafe ? llvm::find_if(body, mayMeetEarlierKernels) : body.begin();
  if (areInputsSafe && first != body.end() && isa<LoadOp, GatherOp>(*first))
    hoistInputs(&*first);
  insertPtx(body, first, launch.getLoc(), "griddepcontrol.wait;");
}

} // namespace

void overlapLaunches(ProgramOp program) {
  const bool areInputsSafe = !mayWriteInputs(program);
  const auto launches = llvm::to_vector(program.getOps<LaunchOp>());
  for (LaunchOp launch : launches) {
    if (launch != launches.front())
      waitForEarlierKernels(launch, areInputsSafe);
    Block &body = launch.getBody().front();
    if (launch != launches.back())
      insertPtx(body, body.begin(), launch.getLoc(), "griddepcontrol.launch_dependents;");
  }
}

} // namespace fly::nvvm
