// LLVM makes every clamp between two constants a v_med3, which has no scalar form. For a value that
// all lanes share, such as the rows left in a tile, that takes all that follows from it into the
// vector unit too.
#include "Compiler/CodeGenPasses.h"

#include <llvm/Analysis/UniformityAnalysis.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsAMDGPU.h>

namespace flyc {
namespace {

using namespace llvm;

/// A minimum or maximum of an i32 and a constant.
MinMaxIntrinsic *asBound(Value *value) {
  auto *bound = dyn_cast<MinMaxIntrinsic>(value);
  const bool fits = bound && bound->getType()->isIntegerTy(32) && isa<Constant>(bound->getRHS());
  return fits ? bound : nullptr;
}

struct KeepClampsScalar : FunctionPass {
  static inline char id = 0;

  KeepClampsScalar() : FunctionPass(id) {}
  StringRef getPassName() const override { return "flyc keep clamps scalar"; }
  void getAnalysisUsage(AnalysisUsage &usage) const override {
    usage.addRequired<UniformityInfoWrapperPass>();
    usage.setPreservesCFG();
  }

  bool runOnFunction(Function &function) override {
    const UniformityInfo &lanes = getAnalysis<UniformityInfoWrapperPass>().getUniformityInfo();
    for (Instruction &instruction : instructions(function)) {
      MinMaxIntrinsic *outer = asBound(&instruction);
      if (!outer || !asBound(outer->getLHS()) || lanes.isDivergent(outer))
        continue;
      // Of a scalar register, this read costs nothing, but it hides one bound from the other.
      outer->setArgOperand(0, IRBuilder(outer).CreateIntrinsic(Intrinsic::amdgcn_readfirstlane,
                                                               outer->getType(), outer->getLHS()));
    }
    return true;
  }
};

} // namespace

Pass *createScalarClampsPass() { return new KeepClampsScalar(); }

} // namespace flyc
