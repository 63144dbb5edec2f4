#include "Compiler/CodeGenPasses.h"

#include "Compiler/MachinePasses.h"

#include <llvm/PassInfo.h>

namespace flyc {
namespace {

/// What would undo the lowering's work.
constexpr llvm::StringLiteral omitted[] = {
    // It drops the reads that keep descriptors in scalar registers.
    "amdgpu-uniform-intrinsic-combine",
    // It has run already, and would now drop what keeps phis whole.
    "early-cse",
    // They regroup addresses, turning an immediate offset into a register that a loop must keep.
    "licm", "loop-reduce", "nary-reassociate", "separate-const-offset-from-gep", "slsr"};

struct Insertion {
  llvm::StringLiteral before;
  void (*run)(llvm::MachineFunction &);
  /// Whether other IR needs it too: ours may have been printed and read back.
  bool isRequired = false;
};

constexpr Insertion insertions[] = {
    {"early-tailduplication", pinAccumulators},
    {"processimpdefs", tieAccumulators},
    {"si-insert-waitcnts", countWaits, true},
    {"si-mode-register", mergeWaits},
    {"amdgpu-lower-vgpr-encoding", pinHighVgprs},
};

class InsertedPass : public llvm::MachineFunctionPass {
public:
  explicit InsertedPass(const Insertion &insertion)
      : MachineFunctionPass(id), insertion(insertion) {}

  llvm::StringRef getPassName() const override { return "flyc"; }
  void getAnalysisUsage(llvm::AnalysisUsage &usage) const override {
    usage.setPreservesCFG();
    MachineFunctionPass::getAnalysisUsage(usage);
  }
  bool runOnMachineFunction(llvm::MachineFunction &function) override {
    insertion.run(function);
    return true;
  }

private:
  static inline char id = 0;
  const Insertion &insertion;
};

} // namespace

void CodeGenPasses::add(llvm::Pass *pass) {
  const llvm::PassInfo *info = llvm::Pass::lookupPassInfo(pass->getPassID());
  const llvm::StringRef name = info ? info->getPassArgument() : "";
  const bool isOurs = source == Source::Lowering;
  if (isOurs && llvm::is_contained(omitted, name)) {
    delete pass;
    return;
  }
  for (const Insertion &insertion : insertions)
    if (insertion.before == name && (isOurs || insertion.isRequired))
      PassManager::add(new InsertedPass(insertion));
  PassManager::add(pass);
}

} // namespace flyc
