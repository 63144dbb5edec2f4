// lld takes only paths. The input is a file in memory. The output is a pipe, since a file in memory
// cannot be renamed over and an ordinary one makes LLVM install signal handlers.
#include "Compiler/Link.h"

#include "Support/Fail.h"

#include <lld/Common/Driver.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Support/raw_ostream.h>

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <mutex>
#include <thread>

LLD_HAS_DRIVER(elf)

namespace flyc {
namespace {

/// lld registers every target at its first link, in a list that has no lock and that other threads
/// may be reading. Once the list is whole, registering leaves it alone.
[[gnu::constructor]] void listEveryTarget() { llvm::InitializeAllTargetInfos(); }

class Descriptor {
public:
  explicit Descriptor(int number) : number(number) {
    if (number < 0)
      fail("cannot open a file for the linker: {}", std::strerror(errno));
  }
  Descriptor(const Descriptor &) = delete;
  ~Descriptor() { close(number); }

  std::string path() const { return fmt::format("/proc/self/fd/{}", number); }

  const int number;
};

void writeAll(const Descriptor &file, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(file.number, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR)
      fail("cannot pass the object to the linker: {}", std::strerror(errno));
    bytes = bytes.subspan(std::max<ssize_t>(written, 0));
  }
}

/// Reads a pipe that does not block, until `done` is set. Waiting for the pipe's end would not do:
/// the child of another thread's fork holds it open.
void readUntil(const Descriptor &done, const Descriptor &pipe, std::vector<std::byte> &bytes) {
  std::array<std::byte, 16384> buffer{};
  std::array<pollfd, 2> watched = {{{done.number, POLLIN}, {pipe.number, POLLIN}}};
  while (watched[0].revents == 0) {
    poll(watched.data(), watched.size(), -1);
    for (ssize_t count = 0; (count = read(pipe.number, buffer.data(), buffer.size())) > 0;)
      bytes.insert(bytes.end(), buffer.begin(), buffer.begin() + count);
  }
}

} // namespace

std::vector<std::byte> linkWithLld(std::span<const std::byte> object) {
  const Descriptor input(memfd_create("flyc-object", MFD_CLOEXEC));
  writeAll(input, object);
  std::array<int, 2> ends{-1, -1};
  // lld opens its end anew, so its writes do block.
  std::ignore = pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK);
  const Descriptor source(ends[0]), sink(ends[1]), done(eventfd(0, EFD_CLOEXEC));

  std::vector<std::byte> linked;
  std::string messages;
  int status = 0;
  // lld keeps the input's sections until the thread that linked them ends.
  std::jthread linker([&, from = input.path(), to = sink.path()] {
    llvm::raw_string_ostream log(messages);
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    status = lld::lldMain({"ld.lld", "-shared", "--no-undefined", "--threads=1", from.c_str(), "-o",
                           to.c_str()},
                          log, log, {{lld::Gnu, &lld::elf::link}})
                 .retCode;
    eventfd_write(done.number, 1);
  });
  readUntil(done, source, linked);
  linker.join();
  if (status != 0)
    fail("linking failed: {}", messages);
  return linked;
}

} // namespace flyc
