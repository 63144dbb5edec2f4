// The table of commands.
#include "Command.h"

namespace flyc::cli {

std::unique_ptr<Command> makeLayoutCommand();

std::vector<CommandEntry> commands() {
  return {
#if FLYC_COMPILER
#endif
      {"layout", "Show a layout, an atom's lane map or an LDS access", makeLayoutCommand},
  };
}

} // namespace flyc::cli
