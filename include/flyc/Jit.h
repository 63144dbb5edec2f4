// From a kernel's source to a code object:
//
//   Artifact add = compile("vector_add", vectorAdd, "gfx950");
//   Function function = gpu.load(add);
#pragma once

#include "flyc/Artifact.h"
#include "flyc/Check.h"

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#pragma GCC visibility push(default)
namespace flyc {

class Kernel;

/// An operation in the fly dialect, for one target. Copies share it; it never changes, and several
/// threads may compile it at once.
class Program {
public:
  /// Runs `source` once and records what it does.
  static Program trace(std::string_view name, const std::function<void(Kernel &)> &source,
                       std::string_view arch);
  /// Reads dialect text. Errors name `fileName`.
  static Program parse(std::string_view text, std::string_view fileName, std::string_view arch);

  const std::string &name() const;
  const std::string &arch() const;
  /// The dialect text. With locations, it is everything that the compiler reads.
  std::string text(bool withLocations = false) const;

  struct State;
  const State &state() const { return *shared; }

private:
  explicit Program(std::shared_ptr<const State> state) : shared(std::move(state)) {}
  std::shared_ptr<const State> shared;
};

struct CompileOptions {
  /// Finding ids that do not fail the compile.
  std::vector<std::string> allow;
  /// Whether the checker's warnings fail the compile, as its errors do.
  bool strict = false;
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
};

Artifact compile(const Program &program, const CompileOptions &options = {},
                 CompileLog *log = nullptr);
Artifact compile(std::string_view name, const std::function<void(Kernel &)> &source,
                 std::string_view arch, const CompileOptions &options = {});

/// The stages on the way to a code object, as text.
enum class Stage { Fly, Rocdl, Llvm };
std::string emit(const Program &program, Stage stage);

} // namespace flyc
#pragma GCC visibility pop
