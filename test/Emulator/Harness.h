// Builds small kernels and runs them on the emulator, through HIP calls alone.
#pragma once

#include "Emulator/Hip.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <array>
#include <map>
#include <string>
#include <vector>

namespace flyc::emu::test {

using Words = std::vector<uint32_t>;
using Size = std::array<unsigned, 3>;

constexpr uint32_t poison = 0xdeadbeef;
inline const std::string clean = "clean";
inline const std::vector<std::string> allTargets = {"gfx942", "gfx950", "gfx1201", "gfx1250"};

/// Throws unless the call succeeded.
void check(int hipError);
Words randomWords(size_t count, unsigned seed = 1);
/// The most memory that the process has had so far.
long peakKibibytes();
/// Whether `text` holds every fragment.
testing::AssertionResult says(const std::string &text, const std::vector<std::string> &fragments);

/// Device memory. It lives until the process ends.
struct Buffer {
  void *address = nullptr;
  size_t count = 0;

  Words read() const;
};

/// One lent page between two that the host cannot touch either: a stray access ends the test.
class FencedPage {
public:
  static constexpr int64_t bytes = 4096;

  FencedPage();
  FencedPage(const FencedPage &) = delete;
  ~FencedPage();

  Buffer at(int64_t offset) const { return {pages + bytes + offset}; }

private:
  char *pages;
};

struct Shape {
  /// 0 stands for one wave.
  Size block = {0, 1, 1};
  Size grid = {1, 1, 1};
  unsigned ldsBytes = 0;
  Size cluster = {1, 1, 1};
};

struct Kernel {
  void *module = nullptr;
  void *function = nullptr;
};

/// Makes a device current, with its options and counters as at the start.
class Gpu {
public:
  explicit Gpu(const std::string &arch = "gfx950", int index = 0);

  void set(const char *option, int64_t value) const;
  std::map<std::string, int64_t> counters() const;

  static Buffer upload(const Words &words);
  static Buffer poisoned(size_t count) { return upload(Words(count, poison)); }
  static Buffer unwritten(size_t count);

  /// `body` starts with the arguments p0 to p3 in s[8:9] to s[14:15], the workgroup's x in s16, the
  /// wave's index in s17, the thread's x in v0 and four times that in v1. It may use ';' between
  /// instructions, and the macros `wait_all` and `barrier`. `directives` go in the descriptor.
  Kernel assemble(std::string body, const std::string &directives = "") const;
  /// LLVM IR with a kernel "k".
  Kernel compile(const std::string &ir) const;
  static Kernel load(const std::string &path, const std::string &name);
  std::string imageOf(std::string body, const std::string &directives = "") const;

  int launch(Kernel kernel, const std::vector<Buffer> &buffers, Shape shape = {},
             void *stream = nullptr) const;
  /// Launches and waits. Gives the finding's text, or `clean`.
  std::string run(Kernel kernel, const std::vector<Buffer> &buffers = {}, Shape shape = {}) const;
  std::string run(const std::string &body, const std::vector<Buffer> &buffers = {},
                  Shape shape = {}) const {
    return run(assemble(body), buffers, shape);
  }
  static std::string synchronize();

  const std::string arch;
  const bool isGfx9;
  const unsigned waveSize;
  int ordinal = 0;
};

} // namespace flyc::emu::test
