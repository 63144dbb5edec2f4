// Concludes clusters in the order of their indices.
#include "Emulator/Core/CommitOrder.h"

namespace flyc::emu {

bool CommitOrder::awaitTurn(uint64_t index, uint64_t lead) {
  std::unique_lock lock(mutex);
  advanced.wait(lock, [&] { return failure || index - next <= lead; });
  return !failure;
}

void CommitOrder::conclude(uint64_t index, std::function<void()> conclusion) {
  std::lock_guard lock(mutex);
  early.emplace(index, std::move(conclusion));
  while (!failure && !early.empty() && early.begin()->first == next) {
    try {
      early.begin()->second();
      early.erase(early.begin());
      ++next;
    } catch (...) {
      failure = std::current_exception();
    }
  }
  advanced.notify_all();
}

void CommitOrder::rethrowFailure() const {
  if (failure)
    std::rethrow_exception(failure);
}

} // namespace flyc::emu
