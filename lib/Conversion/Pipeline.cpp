#include "Conversion/Passes.h"

namespace fly {

llvm::ArrayRef<ProgramPass> programPasses() {
  static constexpr std::array<ProgramPass, 6> passes{{
      {"fly-check-target", "Refuse what the target lacks", checkTarget},
      {"fly-place-shared", "Give each allocation of shared memory its offset", placeShared},
      {"fly-stage-copies", "Send the copies that cannot use DMA through registers", stageCopies},
      {"fly-promote-vars", "Turn variables into carried values", promoteVars},
      {"fly-distribute", "Lower tiles and views to each thread's instructions", distribute},
      {"fly-interleave", "Spread memory instructions among matrix instructions", interleave},
  }};
  return passes;
}

flyc::Plan lowerToLlvm(ProgramOp program) {
  auto module = program->getParentOfType<ModuleOp>();
  for (const ProgramPass &pass : programPasses())
    pass.run(program);
  flyc::Plan plan = outline(program);
  convertToLlvm(module);
  return plan;
}

} // namespace fly
