// A command's INPUT and name=value words: a library kernel, a C++ source or plugin, dialect text or
// a ready artifact.
#pragma once

#include "Command.h"

#include "flyc/Artifact.h"
#include "flyc/Jit.h"
#include "flyc/Registry.h"

#include <optional>

namespace flyc::cli {

/// The kernel library. With no compiler, it holds the host sides alone.
Registry libraryKernels();

/// The kernel's name and the flags that govern compiling it, as several commands share them.
struct InputArguments {
  std::string input;
  std::vector<std::string> words;
  std::string kernel;
  std::vector<std::string> includeFolders;
  std::vector<std::string> allow;
  std::string linker = "lld";
  bool strict = false;
  bool noCache = false;
  bool cacheOnly = false;

  void declare(Arguments &arguments);
  CompileOptions compileOptions() const;
};

/// The kernels of the source or plugin that `arguments` names. `dependencies` gets the files read.
Registry pluginKernels(const InputArguments &arguments,
                       std::vector<std::string> *dependencies = nullptr);

/// Throws `UsageError`, with the nearest name, unless flyc has such a target.
void requireTarget(const std::string &arch);

/// The host side of code that has none of its own. It borrows that of the library kernel of its
/// name, with the parameters that `plan` records. Any other gets random inputs and no reference.
Variant borrowHostSide(const Plan &plan, const Settings &settings);

class Input {
public:
  explicit Input(const InputArguments &arguments);

  /// Set if the input is an artifact.
  const std::optional<Artifact> &artifact() const { return ready; }
  /// The files that the kernel was read from.
  const std::vector<std::string> &dependencies() const { return files; }
  /// Whether it has parameters and a host side of its own, as dialect text and artifacts do not.
  bool isRegistered() const { return registered != nullptr; }

  /// Null unless it is registered.
  const std::shared_ptr<const RegisteredKernel> &kernel() const { return registered; }
  /// A registered kernel's configuration.
  Variant variant(const std::string &arch, const Settings &settings) const;
  /// The configuration that goes with `plan`, which is this input's, for making its inputs and
  /// checking its outputs.
  Variant hostSide(const Plan &plan, const Settings &settings) const;
  /// Throws if the reference that `variant` has borrowed is for other arguments than `plan`'s. A
  /// build with no compiler cannot tell.
  void requireReferenceFits(const Plan &plan, const Variant &variant) const;
  /// What a run with `settings` is compiled for: the kernel's own names, with default sizes.
  Settings selection(const Settings &settings) const;

  Program program(const std::string &arch, const Settings &settings) const;
  /// Its dimensions and parameters, found without generating code.
  Plan interface(const std::string &arch, const Settings &settings) const;
  /// Compiles, unless it is an artifact, and prints any warnings.
  Artifact build(const std::string &arch, const Settings &settings) const;

private:
  InputArguments arguments;
  std::shared_ptr<const RegisteredKernel> registered;
  std::string dialectText;
  std::optional<Artifact> ready;
  std::vector<std::string> files;
};

void printFindings(const CompileLog &log);

} // namespace flyc::cli
