// The table of commands.
#include "Command.h"

namespace flyc::cli {

std::unique_ptr<Command> makeCheckCommand();
std::unique_ptr<Command> makeDiffCommand();
std::unique_ptr<Command> makeLayoutCommand();
std::unique_ptr<Command> makeStatsCommand();

std::vector<CommandEntry> commands() {
  return {
#if FLYC_COMPILER
      {"check", "Find faults in a code object or in LLVM IR, without running it", makeCheckCommand},
      {"stats", "Count a code object's registers and instructions", makeStatsCommand},
      {"diff", "Set the statistics of two code objects side by side", makeDiffCommand},
#endif
      {"layout", "Show a layout, an atom's lane map or an LDS access", makeLayoutCommand},
  };
}

} // namespace flyc::cli
