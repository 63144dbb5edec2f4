// A file holds a format line, a digest of its key and payload, then the payload: each field as a
// 64-bit length and its bytes.
#include "Compiler/DiskCache.h"

#include "Compiler/Digest.h"
#include "Support/Fail.h"
#include "Support/Files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cctype>
#include <charconv>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <random>

namespace flyc {
namespace {

namespace fs = std::filesystem;
using disk_cache::Record;
using disk_cache::Writers;
using Clock = std::chrono::system_clock;

constexpr std::string_view formatLine = "flyc cache 1\n";
constexpr std::string_view entrySuffix = ".flyc", partialSuffix = ".partial";
/// A partial file of this age belongs to a writer that was killed.
constexpr std::chrono::minutes abandonedAfter(10);
/// So that a damaged entry of absurd size is never read into memory.
constexpr uint64_t largestEntry = uint64_t(1) << 30;

class Descriptor {
public:
  explicit Descriptor(int number) : number(number) {}
  Descriptor(const Descriptor &) = delete;
  Descriptor &operator=(const Descriptor &) = delete;
  ~Descriptor() {
    if (number >= 0)
      close(number);
  }

  const int number;
};

bool isKey(std::string_view text) {
  return text.size() == digestLength && text.find_first_not_of("0123456789abcdef") == text.npos;
}

std::string entryPath(const std::string &folder, const std::string &key) {
  return fmt::format("{}/{}{}", folder, key, entrySuffix);
}

std::string encode(const std::string &key, const Record &record) {
  std::string payload;
  for (const std::string &field : record) {
    const uint64_t length = field.size();
    payload.append(reinterpret_cast<const char *>(&length), sizeof length).append(field);
  }
  return std::string(formatLine) + digest({key, payload}) + payload;
}

std::optional<Record> decode(const std::string &key, std::string_view file) {
  if (!file.starts_with(formatLine) || file.size() <= formatLine.size() + digestLength)
    return std::nullopt;
  std::string_view payload = file.substr(formatLine.size() + digestLength);
  if (file.substr(formatLine.size(), digestLength) != digest({key, payload}))
    return std::nullopt;
  Record record;
  while (!payload.empty()) {
    uint64_t length = 0;
    if (payload.size() < sizeof length)
      return std::nullopt;
    std::memcpy(&length, payload.data(), sizeof length);
    payload.remove_prefix(sizeof length);
    if (length > payload.size())
      return std::nullopt;
    record.emplace_back(payload.substr(0, length));
    payload.remove_prefix(length);
  }
  return record;
}

/// Repeats `transfer`, a read or a write, until all the bytes have gone through.
template <typename Byte, typename Transfer>
bool transferAll(Transfer transfer, const Descriptor &file, Byte *bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    const ssize_t count = transfer(file.number, bytes + done, size - done);
    if (count > 0)
      done += count;
    else if (count == 0 || errno != EINTR)
      return false;
  }
  return true;
}

std::optional<Record> readEntry(const std::string &path, const std::string &key, Writers writers) {
  // Without O_NONBLOCK, a pipe in the entry's place would block for ever.
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status;
  if (file.number < 0 || fstat(file.number, &status) != 0 || !S_ISREG(status.st_mode) ||
      static_cast<uint64_t>(status.st_size) > largestEntry)
    return std::nullopt;
  if (writers == Writers::Trusted && status.st_uid != geteuid() && status.st_uid != 0)
    return std::nullopt;
  std::string contents(status.st_size, '\0');
  if (!transferAll(::read, file, contents.data(), contents.size()))
    return std::nullopt;
  return decode(key, contents);
}

bool publish(const std::string &folder, const std::string &key, std::string_view contents) {
  std::error_code ignored;
  fs::create_directories(folder, ignored);
  const std::string partial =
      fmt::format("{}/{}.{}-{:x}{}", folder, key, getpid(), std::random_device()(), partialSuffix);
  const Descriptor file(open(partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
  if (file.number < 0)
    return false;
  // No fsync: what a power cut damages fails its digest and is rebuilt.
  const bool published = transferAll(::write, file, contents.data(), contents.size()) &&
                         rename(partial.c_str(), entryPath(folder, key).c_str()) == 0;
  if (!published)
    unlink(partial.c_str());
  return published;
}

/// Our files whose names end in `suffix`, the most recently used first.
std::vector<std::pair<fs::path, CacheEntry>> scan(std::string_view suffix) {
  std::vector<std::pair<fs::path, CacheEntry>> files;
  std::error_code error;
  for (fs::directory_iterator it(cache::directory(), error), end; !error && it != end;
       it.increment(error)) {
    const std::string name = it->path().filename(), key = name.substr(0, name.find('.'));
    struct stat status;
    if (!isKey(key) || !name.ends_with(suffix) || lstat(it->path().c_str(), &status) != 0 ||
        S_ISDIR(status.st_mode))
      continue;
    const Clock::time_point used = Clock::from_time_t(status.st_mtim.tv_sec) +
                                   std::chrono::microseconds(status.st_mtim.tv_nsec / 1000);
    files.emplace_back(it->path(), CacheEntry{key, {}, uint64_t(status.st_size), used});
  }
  std::ranges::sort(files, std::greater(), [](const auto &file) { return file.second.lastUsed; });
  return files;
}

/// Listing a large folder takes milliseconds, so a process does it at its first write and then
/// after each sixteenth of the limit, leaving that much room.
void enforceLimit(uint64_t limit, uint64_t justWritten) {
  static std::atomic<bool> hasTrimmed = false;
  static std::atomic<uint64_t> writtenSinceTrim = 0;
  const uint64_t room = limit / 16;
  const uint64_t written = writtenSinceTrim += justWritten;
  if (hasTrimmed.exchange(true) && written <= room)
    return;
  writtenSinceTrim = 0;
  cache::trim(limit - room);
}

} // namespace

std::optional<Record> disk_cache::read(const std::string &key, Writers writers) {
  const std::string folder = cache::directory();
  if (folder.empty() || !isKey(key))
    return std::nullopt;
  const std::string path = entryPath(folder, key);
  std::optional<Record> record = readEntry(path, key, writers);
  if (record)
    utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
  return record;
}

void disk_cache::write(const std::string &key, const Record &record) {
  const std::string folder = cache::directory(), contents = encode(key, record);
  const uint64_t limit = cache::sizeLimit();
  if (!folder.empty() && contents.size() <= std::min(limit / 2, largestEntry) &&
      publish(folder, key, contents))
    enforceLimit(limit, contents.size());
}

std::string cache::directory() {
  if (std::string chosen = environmentValue("FLYC_CACHE_DIR"); !chosen.empty())
    return chosen;
  if (const std::string base = environmentValue("XDG_CACHE_HOME"); base.starts_with('/'))
    return base + "/flyc";
  const std::string home = environmentValue("HOME");
  return home.empty() ? "" : home + "/.cache/flyc";
}

uint64_t cache::sizeLimit() {
  const std::string text = environmentValue("FLYC_CACHE_SIZE");
  try {
    return text.empty() ? uint64_t(1) << 30 : parseSize(text);
  } catch (const Error &error) {
    fail("FLYC_CACHE_SIZE: {}", error.what());
  }
}

uint64_t cache::parseSize(const std::string &text) {
  double amount = -1;
  const char *rest = std::from_chars(text.data(), text.data() + text.size(), amount).ptr;
  std::string unit(rest + std::strspn(rest, " "));
  for (char &letter : unit)
    letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  for (const std::string prefix : {"", "K", "M", "G", "T"}) {
    const bool matches = unit == prefix || unit == prefix + "B" || unit == prefix + "IB";
    if (matches && amount >= 0 && amount < 0x1p63)
      return static_cast<uint64_t>(amount);
    amount *= 1024;
  }
  fail("'{}' is not a size; write one as 500M or 2G", text);
}

CacheUsage cache::usage() {
  CacheUsage total;
  for (const auto &[path, entry] : scan(entrySuffix)) {
    ++total.entries;
    total.bytes += entry.bytes;
  }
  return total;
}

std::vector<CacheEntry> cache::list() {
  std::vector<CacheEntry> entries;
  for (auto &[path, entry] : scan(entrySuffix)) {
    if (const std::optional<Record> record = readEntry(path, entry.key, Writers::Anyone))
      entry.label = record->front();
    entries.push_back(std::move(entry));
  }
  return entries;
}

CacheUsage cache::trim(uint64_t bytes) {
  for (const auto &[path, partial] : scan(partialSuffix))
    if (bytes == 0 || Clock::now() - partial.lastUsed > abandonedAfter)
      unlink(path.c_str());
  CacheUsage removed;
  uint64_t seen = 0;
  for (const auto &[path, entry] : scan(entrySuffix)) {
    seen += entry.bytes;
    if ((seen > bytes || bytes == 0) && unlink(path.c_str()) == 0) {
      ++removed.entries;
      removed.bytes += entry.bytes;
    }
  }
  return removed;
}

} // namespace flyc
