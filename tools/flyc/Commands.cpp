// The table of commands.
#include "Command.h"

namespace flyc::cli {

std::vector<CommandEntry> commands() {
  return {
#if FLYC_COMPILER
#endif
  };
}

} // namespace flyc::cli
