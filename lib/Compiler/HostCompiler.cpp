// Finds and runs the host compiler, with no shell in between.
#include "Compiler/HostCompiler.h"

#include "Compiler/CacheMode.h"
#include "Compiler/Digest.h"
#include "Compiler/HostCache.h"
#include "Compiler/Includes.h"
#include "Compiler/Toolchain.h"
#include "Support/Fail.h"
#include "Support/Files.h"

#include <fmt/format.h>
#include <llvm-c/Core.h>
#include <llvm/Support/Allocator.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/Program.h>
#include <llvm/Support/StringSaver.h>

#include <cstring>
#include <filesystem>

namespace flyc {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

class ScratchFolder {
public:
  ScratchFolder() {
    std::error_code error;
    const fs::path base = fs::temp_directory_path(error);
    path = (error ? fs::path("/tmp") : base) / "flyc-XXXXXX";
    if (!mkdtemp(path.data()))
      fail("cannot make a temporary folder at {}: {}", path, std::strerror(errno));
  }
  ScratchFolder(const ScratchFolder &) = delete;
  ScratchFolder &operator=(const ScratchFolder &) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }

  std::string operator/(const char *name) const { return path + '/' + name; }

private:
  std::string path;
};

/// Splits at spaces, honouring quotes and backslashes.
Words splitWords(const std::string &text) {
  llvm::BumpPtrAllocator allocator;
  llvm::StringSaver saver(allocator);
  llvm::SmallVector<const char *> words;
  llvm::cl::TokenizeGNUCommandLine(text, saver, words);
  return {words.begin(), words.end()};
}

std::optional<std::string> findProgram(const std::string &name) {
  const llvm::ErrorOr<std::string> path = llvm::sys::findProgramByName(name);
  return path && llvm::sys::fs::can_execute(*path) ? std::optional(*path) : std::nullopt;
}

/// The program's path, then any words that came with it, as in CXX="ccache g++".
Words findCompiler() {
  for (const char *variable : {"FLYC_CXX", "CXX"}) {
    const std::string value = environmentValue(variable);
    Words words = splitWords(value);
    if (words.empty())
      continue;
    if (const std::optional<std::string> whole = findProgram(value))
      return {*whole};
    const std::optional<std::string> path = findProgram(words.front());
    if (!path)
      fail("{} names '{}', which is not a program", variable, words.front());
    words.front() = *path;
    return words;
  }
  // Clang 22 takes a third less time than g++ 12 over a kernel. An unversioned clang++ may be old.
  for (const char *name : {"clang++-22", "c++", "g++", "clang++"})
    if (const std::optional<std::string> path = findProgram(name))
      return {*path};
  fail("no C++ compiler was found; install g++ or clang++, or name one in FLYC_CXX");
}

std::string compilerLibrary() { return modulePath(reinterpret_cast<const void *>(&findCompiler)); }

/// Build trees, installations and wheels all keep the headers beside the folder of libraries.
std::string findHeaders() {
  const fs::path libraries = fs::path(compilerLibrary()).parent_path();
  for (const fs::path &prefix : {libraries.parent_path(), libraries.parent_path().parent_path()})
    if (fs::exists(prefix / "include/flyc/Registry.h"))
      return prefix / "include";
  fail("flyc's headers are missing: there is no include/flyc beside {}", libraries.string());
}

/// A kernel may use the kernel library too, such as its references and shuffles.
Words linkerArguments() {
  const fs::path compiler = compilerLibrary();
  Words words = {"-Wl,--no-undefined", "-Wl,--exclude-libs,ALL"};
  for (const char *archive : {"libflyc_kernels.a", "libflyc_kernels_host.a"})
    if (const fs::path path = compiler.parent_path() / archive; fs::exists(path))
      words.push_back(path);
  words.push_back(compiler);
  words.push_back(modulePath(reinterpret_cast<const void *>(&detail::encodePlanNote)));
  return words;
}

struct Outcome {
  bool succeeded = false;
  /// Both output streams.
  std::string output;
};

Outcome run(const Words &command, const ScratchFolder &scratch) {
  const std::string log = scratch / "log";
  const std::vector<llvm::StringRef> arguments(command.begin(), command.end());
  const std::optional<llvm::StringRef> redirects[] = {llvm::StringRef(), log, log};
  std::string problem;
  const int status = llvm::sys::ExecuteAndWait(command.front(), arguments, std::nullopt, redirects,
                                               /*SecondsToWait=*/0, /*MemoryLimit=*/0, &problem);
  if (status < 0)
    fail("{} did not run to its end: {}", command.front(), problem);
  return {status == 0, readFile(log)};
}

/// The prerequisites of the one rule that `-MD` writes. A line end within a path is not escaped.
Words parseDependencies(std::string_view rule) {
  if (rule.ends_with('\n'))
    rule.remove_suffix(1);
  Words paths(1);
  for (size_t i = rule.find(':') + 1; i < rule.size(); ++i) {
    const std::string_view pair = rule.substr(i, 2);
    if (pair == "\\ " || pair == "\\\t" || pair == "\\#" || pair == "\\:" || pair == "$$")
      paths.back() += rule[++i];
    else if (pair == "\\\n")
      ++i; // A space stands on each side of it.
    else if (rule[i] == ' ')
      paths.emplace_back();
    else
      paths.back() += rule[i];
  }
  std::erase(paths, "");
  for (std::string &path : paths)
    path = fs::absolute(path);
  return paths;
}

} // namespace

HostLibrary buildHostLibrary(const std::string &source, const PluginOptions &options) {
  // Source positions are part of a kernel's cache key, so they must not depend on the folder in
  // which the user stands.
  const std::string path = fs::canonical(source);
  // Both GCC and Clang pass the bare name on to a stage that would read options from such a file.
  if (fs::path(path).filename().string().starts_with('@'))
    fail("{}: a compiler takes a name that starts with @ for a file of options; rename it", path);
  Words ownFlags = splitWords(environmentValue("FLYC_CXXFLAGS"));
  ownFlags.insert(ownFlags.end(), options.flags.begin(), options.flags.end());

  // A kernel's function runs once, to be recorded, so optimising it would only cost time.
  Words command = findCompiler();
  command.insert(command.end(),
                 {"-std=c++20", "-O0", "-pipe", "-shared", "-fPIC", "-fvisibility=hidden",
                  "-I" + findHeaders(), "-xc++", path, "-xnone"});
  command.insert(command.end(), ownFlags.begin(), ownFlags.end());
  const Words libraries = linkerArguments();
  command.insert(command.end(), libraries.begin(), libraries.end());

  const CacheMode mode = resolveCacheMode(options.cache);
  const std::string key = host_cache::keyFor(command, path, !ownFlags.empty());
  if (mode != CacheMode::Off)
    if (std::optional<HostLibrary> cached = host_cache::read(key))
      return std::move(*cached);
  if (mode == CacheMode::Only)
    throw CacheMiss(source + " has no current build in the cache, and compiling is turned off");

  const ScratchFolder scratch;
  const std::string image = scratch / "plugin.so", rule = scratch / "plugin.d";
  command.insert(command.end(), {"-MD", "-MT", "plugin", "-MF", rule, "-o", image});
  const fs::file_time_type started = fs::file_time_type::clock::now();
  const Outcome outcome = run(command, scratch);
  if (!outcome.succeeded)
    throw Error::fromDiagnostics(fmt::format("{}{}: error: {} could not build it{}", outcome.output,
                                             source, command.front(),
                                             notesOnEncodings(path, includeFolders(command))));
  HostLibrary library{readFile(image), parseDependencies(readFile(rule)), outcome.output};
  if (mode == CacheMode::On)
    host_cache::write(key, path, library, command, started);
  return library;
}

ToolReport inspectHostCompiler() {
  try {
    Words command = findCompiler();
    const std::string path = fmt::format("{}", fmt::join(command, " "));
    command.emplace_back("--version");
    const Outcome outcome = run(command, ScratchFolder());
    const std::string firstLine = outcome.output.substr(0, outcome.output.find('\n'));
    if (!outcome.succeeded)
      fail("{} --version failed: {}", path, firstLine);
    return {path, firstLine};
  } catch (const Error &error) {
    return {.problem = error.what()};
  }
}

ToolReport inspectHeaders() {
  try {
    return {findHeaders()};
  } catch (const Error &error) {
    return {.problem = error.what()};
  }
}

ToolReport inspectLlvm() {
  unsigned major = 0, minor = 0, patch = 0;
  LLVMGetVersion(&major, &minor, &patch);
  return {modulePath(reinterpret_cast<const void *>(&LLVMGetVersion)),
          fmt::format("{}.{}.{}", major, minor, patch)};
}

} // namespace flyc
