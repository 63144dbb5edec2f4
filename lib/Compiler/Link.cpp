// lld takes only paths. The input is a file in memory. The output is a pipe, since a file in memory
// cannot be renamed over and an ordinary one makes LLVM install signal handlers.
#include "Compiler/Link.h"

#include "Support/Fail.h"

#include <lld/Common/Driver.h>
#include <llvm/Support/raw_ostream.h>

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <mutex>
#include <thread>

LLD_HAS_DRIVER(elf)

namespace flyc {
namespace {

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

void readAll(const Descriptor &file, std::vector<std::byte> &bytes) {
  std::array<std::byte, 16384> buffer{};
  for (ssize_t count = -1; count != 0;) {
    count = read(file.number, buffer.data(), buffer.size());
    if (count < 0 && errno != EINTR)
      return;
    bytes.insert(bytes.end(), buffer.begin(), buffer.begin() + std::max<ssize_t>(count, 0));
  }
}

} // namespace

std::vector<std::byte> linkWithLld(std::span<const std::byte> object) {
  const Descriptor input(memfd_create("flyc-object", MFD_CLOEXEC));
  writeAll(input, object);
  std::array<int, 2> ends{-1, -1};
  std::ignore = pipe2(ends.data(), O_CLOEXEC);
  const Descriptor source(ends[0]);

  std::vector<std::byte> linked;
  std::string messages;
  int status = 0;
  {
    std::jthread reader; // Joined after `sink` closes, which ends its input.
    const Descriptor sink(ends[1]);
    reader = std::jthread([&] { readAll(source, linked); });
    const std::string from = input.path();
    const std::string to = sink.path();
    llvm::raw_string_ostream log(messages);
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    status = lld::lldMain({"ld.lld", "-shared", "--no-undefined", "--threads=1", from.c_str(), "-o",
                           to.c_str()},
                          log, log, {{lld::Gnu, &lld::elf::link}})
                 .retCode;
  }
  if (status != 0)
    fail("linking failed: {}", messages);
  return linked;
}

} // namespace flyc
