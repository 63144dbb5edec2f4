// Keeps LLVM's fatal errors and crashes from ending the host process.
#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

#include <optional>
#include <string>

namespace flyc {

/// Returns what went wrong, if `work` did not finish. Whatever it had allocated then leaks. The
/// process's own signal handlers are back in place once no thread is in here.
std::optional<std::string> runRecoverably(llvm::function_ref<void()> work);

} // namespace flyc
