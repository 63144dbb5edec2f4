// The host pages behind an allocation.
#pragma once

#include <cstddef>
#include <cstdint>

namespace flyc::emu {

/// How another process of the same user finds shared pages. They have no name in any file system,
/// so a crash leaves nothing behind.
struct SharedFile {
  int32_t process = 0;
  int32_t descriptor = -1;
  /// Tells it from a later file with the same descriptor.
  uint64_t inode = 0;
};

/// Zeroed pages that take memory only once touched, with unmapped ones after them so that an
/// overrun does not land in another allocation.
class Mapping {
public:
  static constexpr size_t gapBytes = size_t(1) << 20;

  /// Throws std::bad_alloc.
  explicit Mapping(size_t bytes);
  /// The pages that another process has shared. Throws an Error.
  Mapping(const SharedFile &theirs, size_t bytes);
  Mapping(const Mapping &) = delete;
  Mapping &operator=(const Mapping &) = delete;
  ~Mapping();

  uint64_t address() const { return reinterpret_cast<uintptr_t>(start); }
  bool isShared() const { return file.descriptor >= 0; }
  /// Lets other processes map the pages, which keep their address and contents. Throws an Error.
  const SharedFile &share();
  /// Whole pages are given back, and not written.
  void zero(std::byte *first, size_t count);

private:
  void mapFile();

  std::byte *start = nullptr;
  size_t bytes;
  /// This process's own descriptor.
  SharedFile file;
};

} // namespace flyc::emu
