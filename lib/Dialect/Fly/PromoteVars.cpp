// MLIR's mem2reg does not look into structured control flow, so variables have a pass of their own.
#include "Dialect/Fly/Passes.h"

namespace fly {
namespace {

/// The value that each variable has at some point.
using Contents = DenseMap<Value, Value>;

SmallVector<Value> assignedWithin(Operation *op, const Contents &contents) {
  SetVector<Value> vars;
  op->walk([&](SetOp set) {
    if (contents.contains(set.getVar()))
      vars.insert(set.getVar());
  });
  return vars.takeVector();
}

SmallVector<Value> valuesOf(ArrayRef<Value> vars, const Contents &contents) {
  return llvm::map_to_vector(vars, [&](Value var) { return contents.at(var); });
}

void promoteBlock(Block &block, Contents &contents);

/// Every region of a loop or branch passes the variables on, and a loop's regions also take them.
void promoteRegions(Operation *op, Contents &contents) {
  const SmallVector<Value> vars = assignedWithin(op, contents);
  const SmallVector<Value> initial = valuesOf(vars, contents);
  const bool isLoop = !isa<scf::IfOp>(op);
  for (Region &region : op->getRegions()) {
    if (region.empty() && vars.empty())
      continue;
    if (region.empty()) {
      OpBuilder builder = OpBuilder::atBlockEnd(&region.emplaceBlock());
      scf::YieldOp::create(builder, op->getLoc());
    }
    Block &block = region.front();
    for (auto [var, before] : llvm::zip(vars, initial))
      contents[var] = isLoop ? block.addArgument(before.getType(), var.getLoc()) : before;
    promoteBlock(block, contents);
    Operation *end = block.getTerminator();
    end->insertOperands(end->getNumOperands(), valuesOf(vars, contents));
  }
  if (vars.empty())
    return;

  SmallVector<Value> operands(op->getOperands());
  SmallVector<Type> types(op->getResultTypes());
  if (isLoop)
    operands.append(initial);
  llvm::append_range(types, ValueRange(initial).getTypes());
  Operation *carrying = rebuild(op, operands, types);
  op->replaceAllUsesWith(carrying->getResults().drop_back(vars.size()));
  op->erase();
  for (auto [var, result] : llvm::zip(vars, carrying->getResults().take_back(vars.size())))
    contents[var] = result;
}

void promoteBlock(Block &block, Contents &contents) {
  SmallVector<VarOp> declared;
  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (auto var = dyn_cast<VarOp>(op)) {
      contents[var] = var.getInit();
      declared.push_back(var);
    } else if (auto get = dyn_cast<GetOp>(op)) {
      get.replaceAllUsesWith(contents.at(get.getVar()));
      get.erase();
    } else if (auto set = dyn_cast<SetOp>(op)) {
      contents[set.getVar()] = set.getValue();
      set.erase();
    } else if (op.getNumRegions() != 0) {
      promoteRegions(&op, contents);
    }
  }
  for (VarOp var : declared) {
    contents.erase(var);
    var.erase();
  }
}

} // namespace

void promoteVars(ProgramOp program) {
  for (LaunchOp launch : program.getOps<LaunchOp>()) {
    Contents contents;
    promoteBlock(launch.getBody().front(), contents);
  }
}

} // namespace fly
