#include "Compiler/CodeGenPasses.h"

#include "Compiler/MachinePasses.h"
#include "Conversion/Markers.h"

#include <llvm/CodeGen/MachineInstrBuilder.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/PassInfo.h>

namespace flyc {
namespace {

/// What would undo the lowering's work, or has nothing to do.
constexpr llvm::StringLiteral omitted[] = {
    // It drops the reads that keep descriptors in scalar registers.
    "amdgpu-uniform-intrinsic-combine",
    // It has run already, and would now drop what keeps phis whole.
    "early-cse",
    // They regroup addresses, turning an immediate offset into a register that a loop must keep.
    "licm", "loop-reduce", "nary-reassociate", "separate-const-offset-from-gep", "slsr",
    // They follow variables for a debugger, and we record only lines.
    "livedebugvalues", "removeredundantdebugvalues"};

bool isOrderMarker(const llvm::MachineInstr &instruction) {
  return instruction.isInlineAsm() &&
         instruction.getOperand(llvm::InlineAsm::MIOp_AsmString).getSymbolName() ==
             fly::orderMarker;
}

/// Fake uses keep a schedule's results in their block, and markers keep loads before a barrier.
/// Both have served once nothing more can sink.
void dropAnchors(llvm::MachineFunction &function) {
  for (llvm::MachineBasicBlock &block : function)
    for (llvm::MachineInstr &instruction : llvm::make_early_inc_range(block))
      if (instruction.isFakeUse() || isOrderMarker(instruction))
        instruction.eraseFromParent();
}

/// LLVM does not count gfx9's write-back as a memory operation. If nothing else is in flight, it
/// drops the wait that ends a release, and the flag can then overtake the data.
void waitForWriteBacks(llvm::MachineFunction &function) {
  constexpr int64_t vmcntBits = 0xc00f, onlyVmcnt = 0x0f70;
  for (llvm::MachineBasicBlock &block : function) {
    for (auto at = block.begin(); at != block.end(); ++at) {
      if (opcodeName(*at) != "BUFFER_WBL2")
        continue;
      const auto next = std::next(at);
      if (next == block.end() || opcodeName(*next) != "S_WAITCNT" ||
          (next->getOperand(0).getImm() & vmcntBits) != 0)
        BuildMI(block, next, at->getDebugLoc(), *findOpcode(function, "S_WAITCNT"))
            .addImm(onlyVmcnt);
    }
  }
}

struct Insertion {
  llvm::StringLiteral before;
  void (*run)(llvm::MachineFunction &);
  /// Whether other IR needs it too: ours may have been printed and read back.
  bool isRequired = false;
};

constexpr Insertion insertions[] = {
    {"early-tailduplication", pinAccumulators},
    {"early-tailduplication", fenceValues, true},
    {"processimpdefs", removeValueFences, true},
    {"processimpdefs", dropAnchors},
    {"processimpdefs", tieAccumulators},
    {"si-insert-waitcnts", countWaits, true},
    {"si-mode-register", mergeWaits},
    {"si-mode-register", waitForWriteBacks, true},
    {"si-mode-register", hoistM0},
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

/// LLVM turns a 64-bit product of small numbers into a 24-bit multiply, stops clearing its
/// operands' upper bits, and then selects an instruction that reads all 32. This turns such
/// products back.
struct WidenProducts : llvm::FunctionPass {
  static inline char id = 0;

  WidenProducts() : FunctionPass(id) {}
  llvm::StringRef getPassName() const override { return "flyc widen products"; }
  void getAnalysisUsage(llvm::AnalysisUsage &usage) const override { usage.setPreservesCFG(); }

  bool runOnFunction(llvm::Function &function) override {
    for (llvm::Instruction &instruction :
         llvm::make_early_inc_range(llvm::instructions(function))) {
      auto *call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
      const llvm::StringRef name = call ? call->getCalledFunction()->getName() : "";
      const bool isSigned = name == "llvm.amdgcn.mul.i24.i64";
      if (!isSigned && name != "llvm.amdgcn.mul.u24.i64")
        continue;
      llvm::IRBuilder builder(call);
      llvm::Value *a = builder.CreateIntCast(call->getArgOperand(0), call->getType(), isSigned);
      llvm::Value *b = builder.CreateIntCast(call->getArgOperand(1), call->getType(), isSigned);
      call->replaceAllUsesWith(builder.CreateMul(a, b));
      call->eraseFromParent();
    }
    return true;
  }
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
  const bool makesNarrowProducts = name == "amdgpu-codegenprepare";
  PassManager::add(pass);
  if (isOurs && makesNarrowProducts) {
    PassManager::add(new WidenProducts());
    PassManager::add(createScalarClampsPass());
  }
}

} // namespace flyc
