// Whole files in and out.
#include "Support/Files.h"

#include "Support/Fail.h"
#include "Support/Text.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <random>

namespace flyc {
namespace {

/// Leaves the reason for a failure in errno.
bool writeAll(const std::string &path, const char *mode, std::string_view contents) {
  std::FILE *file = std::fopen(path.c_str(), mode);
  if (!file)
    return false;
  const bool written = std::fwrite(contents.data(), 1, contents.size(), file) == contents.size();
  return std::fclose(file) == 0 && written;
}

} // namespace

std::string readFile(const std::string &path) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE *)> file(std::fopen(path.c_str(), "rbe"),
                                                              std::fclose);
  if (!file)
    fail("cannot read {}: {}", path, std::strerror(errno));
  constexpr uint64_t maxBytes = 1 << 30;
  struct stat status{};
  fstat(fileno(file.get()), &status);
  std::string contents;
  char block[1 << 16];
  while (!std::feof(file.get())) {
    const size_t count = std::fread(block, 1, sizeof block, file.get());
    if (std::ferror(file.get()))
      fail("cannot read {}: {}", path, std::strerror(errno));
    // A device or a pipe has no size, and may have no end.
    if (std::max<uint64_t>(status.st_size, contents.size() + count) > maxBytes)
      fail("cannot read {}: it is larger than 1 GiB", path);
    contents.append(block, count);
  }
  return contents;
}

std::string readTextFile(const std::string &path) { return decodeText(readFile(path), path); }

void writeFile(const std::string &path, std::string_view contents) {
  // Renaming over a device, a pipe or a link would replace it and not write through it.
  struct stat old;
  const bool exists = lstat(path.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    if (!writeAll(path, "wbe", contents))
      fail("cannot write {}: {}", path, std::strerror(errno));
    return;
  }
  const std::string folder = path.substr(0, path.rfind('/') + 1);
  const std::string partial = fmt::format("{}.flyc-{:x}.tmp", folder, std::random_device()());
  if (!writeAll(partial, "wbxe", contents) ||
      (exists && chmod(partial.c_str(), old.st_mode) != 0) ||
      std::rename(partial.c_str(), path.c_str()) != 0) {
    const int reason = errno;
    unlink(partial.c_str());
    fail("cannot write {}: {}", path, std::strerror(reason));
  }
}

std::string environmentValue(const char *name) {
  const char *value = std::getenv(name);
  return value ? value : "";
}

} // namespace flyc
