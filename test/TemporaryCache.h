// An empty compile cache for one test.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <optional>

namespace flyc::test {

class TemporaryCache {
public:
  TemporaryCache() {
    if (const char *set = std::getenv("FLYC_CACHE_DIR"))
      before = set;
    if (!mkdtemp(path.data()))
      throw std::runtime_error("cannot make " + path);
    setenv("FLYC_CACHE_DIR", path.c_str(), 1);
    unsetenv("FLYC_CACHE");
  }
  TemporaryCache(const TemporaryCache &) = delete;
  ~TemporaryCache() {
    remove();
    before ? setenv("FLYC_CACHE_DIR", before->c_str(), 1) : unsetenv("FLYC_CACHE_DIR");
  }

  void remove() const {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

private:
  std::optional<std::string> before;
  std::string path = testing::TempDir() + "flyc-cache-XXXXXX";
};

} // namespace flyc::test
