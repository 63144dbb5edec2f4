// The table of commands.
#include "Command.h"

namespace flyc::cli {

std::unique_ptr<Command> makeBenchCommand();
std::unique_ptr<Command> makeCacheCommand();
std::unique_ptr<Command> makeCheckCommand();
std::unique_ptr<Command> makeCompileCommand();
std::unique_ptr<Command> makeDiffCommand();
std::unique_ptr<Command> makeDoctorCommand();
std::unique_ptr<Command> makeGateCommand();
std::unique_ptr<Command> makeEstimateCommand();
std::unique_ptr<Command> makeLayoutCommand();
std::unique_ptr<Command> makeListCommand();
std::unique_ptr<Command> makeRunCommand();
std::unique_ptr<Command> makeStatsCommand();
std::unique_ptr<Command> makeTuneCommand();

std::vector<CommandEntry> commands() {
  return {
      {"list", "Show kernels, with their parameters and defaults", makeListCommand},
      {"run", "Run a kernel on a GPU or the emulator, and check it", makeRunCommand},
      {"bench", "Time a kernel, or one against another", makeBenchCommand},
      {"tune", "Find a kernel's fastest parameters, and record them", makeTuneCommand},
#if FLYC_COMPILER
      {"compile", "Compile a kernel to a code object, a header or text", makeCompileCommand},
      {"check", "Find faults in a code object or in LLVM IR, without running it", makeCheckCommand},
      {"stats", "Count a code object's registers and instructions", makeStatsCommand},
      {"diff", "Set the statistics of two code objects side by side", makeDiffCommand},
      {"gate", "Hold kernels' counts and estimated times to goldens", makeGateCommand},
      {"estimate", "Estimate a kernel's run time without a GPU, and say what bounds it",
       makeEstimateCommand},
      {"cache", "Show, trim or clear the compile cache", makeCacheCommand},
#endif
      {"layout", "Show a layout, an atom's lane map or an LDS access", makeLayoutCommand},
      {"doctor", "Report what flyc finds on this machine", makeDoctorCommand},
  };
}

} // namespace flyc::cli
