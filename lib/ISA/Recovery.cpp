#include "ISA/Recovery.h"

#include <llvm/Support/CrashRecoveryContext.h>
#include <llvm/Support/ErrorHandling.h>

#include <mutex>

namespace flyc {
namespace {

thread_local std::string *fatalMessage = nullptr;

/// If it returns, LLVM ends the process, as a thread that is not ours would expect.
void onFatalError(void *, const char *reason, bool) {
  if (!fatalMessage)
    return;
  *fatalMessage = reason;
  llvm::CrashRecoveryContext::GetCurrent()->HandleExit(1);
}

/// The handlers belong to the whole process, so they are installed only while someone needs them.
class Handlers {
public:
  Handlers() {
    const std::lock_guard lock(mutex);
    if (users++ != 0)
      return;
    llvm::CrashRecoveryContext::Enable();
    llvm::install_fatal_error_handler(onFatalError);
  }
  Handlers(const Handlers &) = delete;
  ~Handlers() {
    const std::lock_guard lock(mutex);
    if (--users != 0)
      return;
    llvm::remove_fatal_error_handler();
    llvm::CrashRecoveryContext::Disable();
  }

private:
  static inline std::mutex mutex;
  static inline int users = 0;
};

} // namespace

std::optional<std::string> runRecoverably(llvm::function_ref<void()> work) {
  const Handlers handlers;
  std::string message = "it crashed";
  fatalMessage = &message;
  const bool finished = llvm::CrashRecoveryContext().RunSafely(work);
  fatalMessage = nullptr;
  return finished ? std::nullopt : std::optional(message);
}

} // namespace flyc
