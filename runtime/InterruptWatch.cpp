// The handler stands in only while a watch exists, since programs replace theirs at any time.
#include "InterruptWatch.h"

#include "flyc/Runtime.h"

#include <csignal>
#include <mutex>

namespace flyc {
namespace {

std::atomic<bool> isEnabled = false;
std::atomic<int> hasArrived = 0;

std::mutex mutex;
int watches = 0;
struct sigaction programsAction;
/// Its handler, of either kind. A signal may be on its way through while one watch follows another.
std::atomic<void (*)(int)> plainHandler = nullptr;
std::atomic<void (*)(int, siginfo_t *, void *)> handlerWithInfo = nullptr;

void noteAndPassOn(int number, siginfo_t *info, void *context) {
  hasArrived = 1;
  if (const auto handler = handlerWithInfo.load())
    handler(number, info, context);
  else
    plainHandler.load()(number);
}

void remember(const struct sigaction &action) {
  programsAction = action;
  const bool takesInfo = (action.sa_flags & SA_SIGINFO) != 0;
  if (!takesInfo)
    plainHandler = action.sa_handler;
  handlerWithInfo = takesInfo ? action.sa_sigaction : nullptr;
}

struct sigaction currentAction() {
  struct sigaction action{};
  sigaction(SIGINT, nullptr, &action);
  return action;
}

} // namespace

void stopWaitingOnInterrupt(bool isOn) { isEnabled = isOn; }

const std::atomic<int> &InterruptWatch::flag() { return hasArrived; }

bool InterruptWatch::begin() {
  if (!isEnabled)
    return false;
  const std::lock_guard lock(mutex);
  if (watches++ > 0)
    return true;
  hasArrived = 0;
  struct sigaction action = currentAction();
  if (action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN &&
      action.sa_sigaction != noteAndPassOn) {
    remember(action);
    action.sa_sigaction = noteAndPassOn;
    action.sa_flags |= SA_SIGINFO;
    sigaction(SIGINT, &action, nullptr);
  }
  return true;
}

void InterruptWatch::end() {
  const std::lock_guard lock(mutex);
  if (--watches > 0)
    return;
  if (currentAction().sa_sigaction == noteAndPassOn)
    sigaction(SIGINT, &programsAction, nullptr);
  hasArrived = 0;
}

} // namespace flyc
