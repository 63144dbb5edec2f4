// The public compile functions: the pipeline behind a cache in memory and one on disk.
#include "flyc/Jit.h"

#include "Compiler/CacheMode.h"
#include "Compiler/Comgr.h"
#include "Compiler/Digest.h"
#include "Compiler/DiskCache.h"
#include "Compiler/MemoryCache.h"
#include "Compiler/Pipeline.h"
#include "Registry/BlameRow.h"
#include "flyc/Registry.h"

#include <fmt/format.h>

#include <atomic>
#include <chrono>
#include <set>
#include <thread>

namespace flyc {

namespace {

using Clock = std::chrono::steady_clock;
using disk_cache::Record;

/// A record is the label, the code object, then each finding with its notes last.
Record encode(const Program &program, const CachedCompile &result) {
  const std::span<const std::byte> bytes = result.artifact.bytes();
  Record record = {fmt::format("{} for {}", program.name(), program.arch()),
                   std::string(reinterpret_cast<const char *>(bytes.data()), bytes.size())};
  // Naming every member makes a new one a compile error here.
  for (const auto &[id, severity, kernel, address, instruction, file, line, message, notes] :
       result.findings) {
    record.insert(record.end(), {id, severity == Severity::Error ? "error" : "warning", kernel,
                                 address ? std::to_string(*address) : "", instruction, file,
                                 std::to_string(line), message, std::to_string(notes.size())});
    record.insert(record.end(), notes.begin(), notes.end());
  }
  return record;
}

CachedCompile decode(const Record &record) {
  CachedCompile result{Artifact::fromBytes(std::as_bytes(std::span(record.at(1))))};
  for (size_t next = 2; next < record.size();) {
    auto field = [&] { return record.at(next++); };
    Finding &finding = result.findings.emplace_back();
    finding.id = field();
    finding.severity = field() == "error" ? Severity::Error : Severity::Warning;
    finding.kernel = field();
    if (const std::string address = field(); !address.empty())
      finding.address = std::stoull(address);
    finding.instruction = field();
    finding.file = field();
    finding.line = std::stoul(field());
    finding.message = field();
    for (size_t notes = std::stoul(field()); notes > 0; --notes)
      finding.notes.push_back(field());
  }
  return result;
}

std::optional<CachedCompile> readFromDisk(const std::string &key) {
  const std::optional<Record> record = disk_cache::read(key);
  try {
    return record ? std::optional(decode(*record)) : std::nullopt;
  } catch (const std::exception &) {
    return std::nullopt; // Whatever is wrong with it, compiling again mends it.
  }
}

/// Never destroyed, since other threads may still compile while the process exits.
MemoryCache &memoryCache() {
  // Dropping all costs little: the disk gives an entry back in well under a millisecond.
  constexpr size_t byteLimit = size_t(256) << 20;
  // The thread that another waits for may not exist at all, in the child of a fork.
  constexpr std::chrono::seconds longestWait(30);
  static auto *const shared = new MemoryCache(byteLimit, longestWait);
  return *shared;
}

/// Each folder has its own results in memory, so that a new folder gets filled too.
std::string memoryKey(const std::string &key) { return key + cache::directory(); }

/// Adds the time that `work` takes to `log`, as one phase.
template <typename Work>
auto timed(CompileLog &log, const char *phase, Work work) {
  const Clock::time_point start = Clock::now();
  auto result = work();
  const std::chrono::duration<double, std::milli> elapsed = Clock::now() - start;
  log.phases.push_back({phase, elapsed.count()});
  return result;
}

CachedCompile loadOrCompile(const Program &program, const CompileOptions &options,
                            const std::string &key, CacheMode mode, CompileLog &log) {
  if (auto stored = timed(log, "cache lookup", [&] { return readFromDisk(key); })) {
    log.origin = CompileLog::Origin::Disk;
    return std::move(*stored);
  }
  if (mode == CacheMode::Only)
    throw CacheMiss(fmt::format("{} for {} is not in the cache, and compiling is turned off\n"
                                "  note: its key is {}, and the folder is {}",
                                program.name(), program.arch(), key, cache::directory()));
  log.origin = CompileLog::Origin::Compiled;
  CachedCompile result{compileUncached(program, options, &log)};
  result.findings = log.findings;
  disk_cache::write(key, encode(program, result));
  return result;
}

} // namespace

CacheMiss::~CacheMiss() = default;

Program trace(const Variant &variant) {
  return blamingRow(variant.tunedBy(), [&] {
    return Program::trace(variant.name(), variant.source(), variant.arch(), variant.params().str());
  });
}

std::string cacheKey(const Program &program, const CompileOptions &options) {
  // Naming every option makes a new one a compile error here.
  const auto &[allow, strict, linker, notPartOfTheKey] = options;
  const std::set<std::string> allowed(allow.begin(), allow.end());
  const std::string text = program.text(/*withLocations=*/true);
  const std::string linkerIdentity = linker == Linker::Comgr ? comgrIdentity() : "lld";
  std::vector<std::string_view> parts = {"kernel",
                                         compilerIdentity(),
                                         linkerIdentity,
                                         program.arch(),
                                         program.name(),
                                         text,
                                         strict ? "strict" : "lenient",
                                         program.configuration()};
  parts.insert(parts.end(), allowed.begin(), allowed.end());
  return digest(parts);
}

Artifact compile(const Program &program, const CompileOptions &options, CompileLog *log) {
  CompileLog unread;
  CompileLog &report = log ? *log : unread;
  report = {};
  const CacheMode mode = resolveCacheMode(options.cache);
  if (mode == CacheMode::Off)
    return compileUncached(program, options, &report);

  const std::string key = timed(report, "cache key", [&] { return cacheKey(program, options); });
  report.origin = CompileLog::Origin::Memory;
  const CachedCompile result = memoryCache().findOrMake(
      memoryKey(key), [&] { return loadOrCompile(program, options, key, mode, report); });
  report.findings = result.findings;
  return result.artifact;
}

Artifact compile(std::string_view name, const std::function<void(Kernel &)> &source,
                 std::string_view arch, const CompileOptions &options) {
  return compile(Program::trace(name, source, arch), options);
}

Artifact compile(const Variant &variant, const CompileOptions &options, CompileLog *log) {
  const Program program = trace(variant);
  return blamingRow(variant.tunedBy(), [&] { return compile(program, options, log); });
}

const Artifact &CompileResult::get() const {
  if (!artifact)
    std::rethrow_exception(error);
  return *artifact;
}

std::vector<CompileResult> compileAll(std::span<const Program> programs,
                                      const CompileOptions &options, unsigned threads) {
  std::vector<CompileResult> results(programs.size());
  std::atomic<size_t> next = 0;
  auto work = [&] {
    for (size_t i = next++; i < programs.size(); i = next++) {
      try {
        results[i].artifact = compile(programs[i], options, &results[i].log);
      } catch (...) {
        results[i].error = std::current_exception();
      }
    }
  };
  const size_t wanted = threads ? threads : std::thread::hardware_concurrency();
  std::vector<std::jthread> helpers;
  for (size_t i = 1; i < std::min(wanted, programs.size()); ++i)
    helpers.emplace_back(work);
  work();
  helpers.clear();
  return results;
}

void cache::clearMemory() { memoryCache().clear(); }

std::optional<Artifact> cache::find(const std::string &key) {
  std::optional<CachedCompile> found = memoryCache().find(memoryKey(key));
  if (!found)
    found = readFromDisk(key);
  return found ? std::optional(found->artifact) : std::nullopt;
}

} // namespace flyc
