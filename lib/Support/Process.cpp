// Reads the state of processes from /proc.
#include "Support/Process.h"

#include <cerrno>
#include <csignal>
#include <fstream>
#include <optional>
#include <sstream>
#include <sys/stat.h>
#include <unistd.h>

namespace flyc {
namespace {

struct Status {
  char state = 0;
  uint64_t startTime = 0;
};

std::optional<Status> statusOf(int64_t number) {
  std::string line;
  std::getline(std::ifstream("/proc/" + std::to_string(number) + "/stat"), line);
  // Field 2 is the name, in parentheses, and may hold anything. The state is 3, the start 22.
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  Status status;
  std::string skipped;
  fields >> status.state;
  for (int field = 4; field < 22; ++field)
    fields >> skipped;
  return fields >> status.startTime ? std::optional(status) : std::nullopt;
}

uint64_t ownSpace() {
  struct stat link{};
  return stat("/proc/self/ns/pid", &link) == 0 ? link.st_ino : 0;
}

} // namespace

ProcessId ProcessId::self() {
  return {getpid(), statusOf(getpid()).value_or(Status()).startTime, ownSpace()};
}

bool ProcessId::isVisible() const { return number > 0 && space == ownSpace(); }

bool ProcessId::hasEnded() const {
  if (!isVisible())
    return false;
  if (kill(static_cast<pid_t>(number), 0) != 0 && errno == ESRCH)
    return true;
  // It stays a zombie until its parent asks how it ended.
  const std::optional<Status> status = statusOf(number);
  return status && (status->state == 'Z' || status->startTime != startTime);
}

} // namespace flyc
