#include "Tune/TableFile.h"

#include "Support/Fail.h"
#include "Support/Files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>

namespace flyc::tune {
namespace {

namespace fs = std::filesystem;

/// On the folder, since the table itself is replaced. It ends with its process.
class FolderLock {
public:
  explicit FolderLock(const fs::path &folder)
      : descriptor(open(folder.c_str(), O_RDONLY | O_CLOEXEC)) {
    // Where locks do not work, or another program holds one, writing is still atomic.
    for (int tries = 0; tries < 500 && flock(descriptor, LOCK_EX | LOCK_NB) != 0; ++tries)
      if (errno != EWOULDBLOCK || usleep(10'000) != 0)
        break;
  }
  FolderLock(const FolderLock &) = delete;
  FolderLock &operator=(const FolderLock &) = delete;
  ~FolderLock() { close(descriptor); }

private:
  int descriptor;
};

TuningTable readTable(const std::string &path) {
  return TuningTable::parse(fs::exists(path) ? readTextFile(path) : "", path);
}

} // namespace

void prepareTable(const std::string &path) {
  const fs::path folder = fs::absolute(path).parent_path();
  std::error_code error;
  fs::create_directories(folder, error);
  if (error || access(folder.c_str(), W_OK) != 0)
    fail("cannot write {}: {}", path, error ? error.message() : std::strerror(errno));
  readTable(path);
}

void requireNoMeasuredRow(const std::string &path, const Sweep &sweep) {
  const TuningTable table = readTable(path);
  for (const TuningRow &row : table.rows())
    if (row.kernel == sweep.kernel && row.arch == sweep.arch && row.problem == sweep.problem &&
        row.method.starts_with("measured") && row.release == TuningRow::currentRelease())
      fail("{}: {} was {}, and an estimate would replace that\n"
           "  note: remove the row, or give another table with -o",
           row.place, sweep.title(), row.method);
}

void saveRow(const std::string &path, const TuningRow &row) {
  const FolderLock lock(fs::absolute(path).parent_path());
  TuningTable table = readTable(path);
  table.put(row);
  writeFile(path, table.str());
}

} // namespace flyc::tune
