// From a kernel's source to a code object:
//
//   Artifact add = compile("vector_add", vectorAdd, "gfx950");
//   Function function = gpu.load(add);
//
//   Plugin mine = loadPlugin(registry, "mine.cpp");
//   Artifact first = compile(registry.variant(mine.kernels.front(), "gfx950"));
#pragma once

#include "flyc/Artifact.h"
#include "flyc/Check.h"

#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#pragma GCC visibility push(default)
namespace flyc {

class Kernel;
class Registry;
class Variant;

/// An operation in the fly dialect, for one target. Copies share it; it never changes, and several
/// threads may compile it at once.
class Program {
public:
  /// Runs `source` once and records what it does. The artifact's plan will carry `configuration`.
  static Program trace(std::string_view name, const std::function<void(Kernel &)> &source,
                       std::string_view arch, std::string_view configuration = {});
  /// Reads dialect text. Errors name `fileName`.
  static Program parse(std::string_view text, std::string_view fileName, std::string_view arch);

  const std::string &name() const;
  const std::string &arch() const;
  const std::string &configuration() const;
  /// The dialect text. With locations, it is everything that the compiler reads.
  std::string text(bool withLocations = false) const;
  /// The plan's name, target, dimensions and parameters, without compiling.
  Plan signature() const;

  // For flyc's own use.
  struct State;
  const State &state() const { return *shared; }

private:
  explicit Program(std::shared_ptr<const State> state) : shared(std::move(state)) {}
  std::shared_ptr<const State> shared;
};

/// Records a registered kernel.
Program trace(const Variant &variant);

enum class Linker {
  Lld,
  /// ROCm's code object manager, opened at run time.
  Comgr,
};

enum class CacheMode {
  On,
  /// Neither reads nor writes the cache.
  Off,
  /// Never compiles: a miss throws `CacheMiss`.
  Only,
};

class CacheMiss : public Error {
public:
  using Error::Error;
  ~CacheMiss() override;
};

struct CompileOptions {
  /// Finding ids that do not fail the compile.
  std::vector<std::string> allow;
  /// Whether the checker's warnings fail the compile, as its errors do.
  bool strict = false;
  Linker linker = Linker::Lld;
  /// If unset, FLYC_CACHE (on, off or only) decides, and the default is on.
  std::optional<CacheMode> cache;
};

/// What a compile has to say besides its result.
struct CompileLog {
  struct Phase {
    std::string name;
    double milliseconds = 0;
  };
  std::vector<Phase> phases;
  /// The findings that did not fail the compile.
  std::vector<Finding> findings;

  enum class Origin { Compiled, Memory, Disk };
  Origin origin = Origin::Compiled;
};

/// Looks in memory, then on disk, and only then compiles. Any number of threads may call it.
Artifact compile(const Program &program, const CompileOptions &options = {},
                 CompileLog *log = nullptr);
Artifact compile(std::string_view name, const std::function<void(Kernel &)> &source,
                 std::string_view arch, const CompileOptions &options = {});

Artifact compile(const Variant &variant, const CompileOptions &options = {},
                 CompileLog *log = nullptr);

/// One program's outcome in `compileAll`.
struct CompileResult {
  std::optional<Artifact> artifact;
  /// Set if there is no artifact.
  std::exception_ptr error;
  CompileLog log;

  /// The artifact; or throws the error.
  const Artifact &get() const;
};

/// Compiles on `threads` threads, by default one for each core. One failure stops no other.
std::vector<CompileResult> compileAll(std::span<const Program> programs,
                                      const CompileOptions &options = {}, unsigned threads = 0);

/// A hash of all that shapes the result: the program, its target, the options and the builds of
/// the compiler and LLVM.
std::string cacheKey(const Program &program, const CompileOptions &options = {});

/// A C header that embeds one operation's artifacts, a target each, and defines `NAME_launch` and
/// `NAME_prepare` over flyc/Launcher.h. `name` defaults to the operation's.
std::string emitHeader(std::span<const Artifact> artifacts, std::string_view name = {});

/// The stages on the way to a code object, as text. AMD targets have `Rocdl`, and sm_90 `Nvvm`.
enum class Stage { Fly, Rocdl, Nvvm, Llvm };
std::string emit(const Program &program, Stage stage);

struct PluginOptions {
  /// For the host compiler, after flyc's own flags and FLYC_CXXFLAGS.
  std::vector<std::string> flags;
  /// The built library is cached too. If unset, FLYC_CACHE decides.
  std::optional<CacheMode> cache;
};

struct Plugin {
  /// The names that it registered.
  std::vector<std::string> kernels;
  /// The files that it was made from.
  std::vector<std::string> dependencies;
  /// What the host compiler printed.
  std::string warnings;
};

/// Adds the kernels of a C++ source file (.cpp, .cc, .cxx), or of a shared library built from one,
/// by calling its `flycRegister`. The code stays loaded until the process ends. Loading a source
/// again after an edit gives the new code. If it fails, `registry` is left as it was.
Plugin loadPlugin(Registry &registry, const std::string &path, const PluginOptions &options = {});

} // namespace flyc
#pragma GCC visibility pop
