// Maps private and shared pages.
#include "Emulator/Memory/Mapping.h"

#include "Support/Fail.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

namespace flyc::emu {
namespace {

size_t pageBytes() { return size_t(sysconf(_SC_PAGESIZE)); }

bool isZero(const std::byte *first, size_t count) {
  return *first == std::byte(0) && std::memcmp(first, first + 1, count - 1) == 0;
}

} // namespace

Mapping::Mapping(size_t bytes) : bytes(bytes) {
  void *pages = bytes + gapBytes < bytes ? MAP_FAILED
                                         : mmap(nullptr, bytes + gapBytes, PROT_NONE,
                                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED)
    throw std::bad_alloc();
  if (mprotect(pages, bytes, PROT_READ | PROT_WRITE) != 0) {
    munmap(pages, bytes + gapBytes);
    throw std::bad_alloc();
  }
  start = static_cast<std::byte *>(pages);
}

Mapping::Mapping(const SharedFile &theirs, size_t bytes) : Mapping(bytes) {
  std::string path = fmt::format("/proc/{}/fd/{}", theirs.process, theirs.descriptor);
  auto isTheirs = [&](const struct stat &status) {
    return S_ISREG(status.st_mode) && status.st_ino == theirs.inode &&
           size_t(status.st_size) == bytes;
  };
  // The descriptor may stand for something else by now, which must not even be opened.
  struct stat status{};
  if (stat(path.c_str(), &status) == 0 ? !isTheirs(status) : errno == ENOENT)
    fail("process {} has freed the memory, or has ended", theirs.process);
  file = {getpid(), open(path.c_str(), O_RDWR | O_CLOEXEC), theirs.inode};
  if (file.descriptor < 0)
    fail("cannot open {}: {}", path, std::strerror(errno));
  if (fstat(file.descriptor, &status) != 0 || !isTheirs(status))
    fail("process {} has freed the memory", theirs.process);
  mapFile();
}

Mapping::~Mapping() {
  munmap(start, bytes + gapBytes);
  if (isShared())
    close(file.descriptor);
}

void Mapping::mapFile() {
  if (mmap(start, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file.descriptor, 0) ==
      MAP_FAILED)
    fail("cannot map {} shared bytes: {}", bytes, std::strerror(errno));
}

const SharedFile &Mapping::share() {
  if (isShared())
    return file;
  int descriptor = memfd_create("flyc-emulator", MFD_CLOEXEC);
  struct stat status{};
  bool isFine = descriptor >= 0 && ftruncate(descriptor, off_t(bytes)) == 0 &&
                fstat(descriptor, &status) == 0;
  for (size_t offset = 0, step = pageBytes(); isFine && offset < bytes; offset += step) {
    size_t count = std::min(step, bytes - offset);
    isFine = isZero(start + offset, count) ||
             pwrite(descriptor, start + offset, count, off_t(offset)) == ssize_t(count);
  }
  if (!isFine) {
    int reason = errno;
    close(descriptor);
    fail("cannot make {} bytes of shared memory: {}", bytes, std::strerror(reason));
  }
  file = {getpid(), descriptor, status.st_ino};
  mapFile();
  return file;
}

void Mapping::zero(std::byte *first, size_t count) {
  constexpr size_t leastWorthACall = size_t(1) << 20;
  size_t page = pageBytes();
  size_t head = (page - size_t(first - start) % page) % page;
  size_t whole = count < leastWorthACall ? 0 : (count - head) / page * page;
  if (whole == 0 || madvise(first + head, whole, isShared() ? MADV_REMOVE : MADV_DONTNEED) != 0) {
    std::memset(first, 0, count);
    return;
  }
  std::memset(first, 0, head);
  std::memset(first + head + whole, 0, count - head - whole);
}

} // namespace flyc::emu
