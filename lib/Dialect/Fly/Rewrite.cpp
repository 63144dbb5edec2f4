// Edits that several passes make.
#include "Dialect/Fly/Passes.h"

#include <mlir/IR/Iterators.h>

namespace fly {

void eraseDeadCode(Operation *root) {
  root->walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    // A spin wait may have no effect but to wait.
    if (op == root || isa<scf::WhileOp>(op))
      return;
    if (isOpTriviallyDead(op) || (isa<ROCDL::ReadfirstlaneOp>(op) && op->use_empty()))
      op->erase();
  });
}

Operation *rebuild(Operation *op, ValueRange operands, TypeRange results) {
  OperationState state(op->getLoc(), op->getName(), operands, results, op->getAttrs());
  for (Region &region : op->getRegions())
    state.addRegion()->takeBody(region);
  return OpBuilder(op).create(state);
}

} // namespace fly
