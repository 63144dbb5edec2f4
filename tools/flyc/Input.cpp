// Works out what a command's INPUT is, and reads it.
#include "Input.h"

#include "Registry/BlameRow.h"
#include "Registry/Records.h"
#include "Registry/Tuning.h"
#include "Support/Fail.h"
#include "Support/FileKind.h"
#include "Support/Files.h"
#include "Support/Spelling.h"
#include "flyc/Jit.h"
#include "flyc/Target.h"
#include "flyc/kernels/Library.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <tuple>

namespace flyc::cli {
namespace {

#if !FLYC_COMPILER
[[noreturn]] void needCompiler(const std::string &input) {
  fail("{} needs compiling, and this flyc was built without the compiler; give it an artifact "
       "from `flyc compile`",
       input);
}
#endif

bool looksLikePath(const std::string &input) {
  std::error_code ignored;
  return input.find_first_of("./") != std::string::npos ||
         std::filesystem::is_regular_file(input, ignored);
}

std::shared_ptr<const RegisteredKernel> chooseKernel(const Registry &registry,
                                                     const InputArguments &arguments) {
  const std::vector<std::string> names = registry.names();
  if (arguments.kernel.empty() && names.size() > 1)
    throw UsageError(fmt::format("{} registers several kernels; choose with --kernel from {}",
                                 arguments.input, fmt::join(names, ", ")));
  return registry.get(arguments.kernel.empty() ? names.front() : arguments.kernel);
}

/// Whether `kernel` could have made `plan`, as far as that shows without its source.
bool couldBeFrom(const RegisteredKernel &kernel, const Plan &plan, const Settings &recorded) {
  const std::vector<std::string> names = kernel.settingNames();
  auto isKnown = [&](const Dimension &size) { return std::ranges::count(names, size.name) > 0; };
  return recorded.only(names) == recorded &&
         (plan.dimensions.empty() || std::ranges::any_of(plan.dimensions, isKnown));
}

} // namespace

Registry libraryKernels() {
  Registry registry;
#if FLYC_COMPILER
  registerLibrary(registry);
#else
  declareLibrary(registry);
#endif
  return registry;
}

void InputArguments::declare(Arguments &arguments) {
  arguments.positional("INPUT", input,
                       "A library kernel's name, or a .cpp, .so or .mlir file, or an artifact");
  arguments.positionals("name=value", words, "Parameters and sizes, as `flyc list` shows them");
#if FLYC_COMPILER
  arguments.option("--kernel", "NAME", kernel, "Which kernel, if the file registers several");
  arguments.option("-I,--include", "DIR", includeFolders, "A folder of headers for a .cpp file");
  arguments.option("--allow", "ID", allow, "Do not report findings with this id");
  arguments.flag("--strict", strict, "Make warnings errors");
  arguments.choice("--linker", linker, {"lld", "comgr"}, "What links the code object (lld)");
  arguments.flag("--no-cache", noCache, "Neither read nor write the cache");
  arguments.flag("--cache-only", cacheOnly, "Report a cache miss and do not compile");
#endif
}

CompileOptions InputArguments::compileOptions() const {
  if (noCache && cacheOnly)
    throw UsageError("--no-cache and --cache-only contradict each other");
#if FLYC_COMPILER
  const std::vector<std::string> ids(findingIds().begin(), findingIds().end());
  for (const std::string &id : allow)
    if (!std::ranges::count(ids, id))
      throw UsageError(unknownName("finding id", id, ids));
#endif
  CompileOptions options{allow, strict, linker == "comgr" ? Linker::Comgr : Linker::Lld};
  if (noCache || cacheOnly)
    options.cache = noCache ? CacheMode::Off : CacheMode::Only;
  return options;
}

void requireTarget(const std::string &arch) {
  std::vector<std::string> names;
  for (const Target &target : Target::all())
    names.emplace_back(target.name);
  if (!std::ranges::count(names, arch))
    throw UsageError(unknownName("target", arch, names));
}

Variant borrowHostSide(const Plan &plan, const Settings &settings) {
  Registry library = libraryKernels();
  const Settings recorded = parseSettings(plan.configuration);
  if (!library.contains(plan.name) || !couldBeFrom(*library.get(plan.name), plan, recorded)) {
    library = {};
    library.declare(plan.name);
    return library.variant(plan.name, plan.arch);
  }
  const auto kernel = library.get(plan.name);
  for (const auto &[name, value] : fixedParams(*kernel, settings))
    if (recorded.contains(name) && recorded.text(name) != value)
      throw UsageError(fmt::format("{0}={1}, but the artifact was compiled with {0}={2}", name,
                                   value, recorded.text(name)));
  Settings all = kernel->withDefaultInputs(settings.only(kernel->settingNames()));
  all.update(recorded);
  return Variant(kernel, plan.arch, all);
}

Input::Input(const InputArguments &arguments) : arguments(arguments) {
  const std::string &input = arguments.input;
  const FileKind kind = kindOfFile(input);
  if (kind == FileKind::Source || kind == FileKind::SharedLibrary) {
    registered = chooseKernel(pluginKernels(arguments, &files), arguments);
    return;
  }
  if (!arguments.kernel.empty())
    throw UsageError("--kernel chooses among the kernels of a .cpp or .so file");
  const Registry library = libraryKernels();
  if (library.contains(input) || !looksLikePath(input))
    registered = library.get(input);
  else if (kind == FileKind::DialectText)
    dialectText = readTextFile(input);
  else
    ready = Artifact::load(input);
  if (!registered)
    files = {std::filesystem::absolute(input)};
#if !FLYC_COMPILER
  if (!ready)
    needCompiler(input);
#endif
}

Variant Input::variant(const std::string &arch, const Settings &settings) const {
  return Variant(registered, arch, settings);
}

Variant Input::hostSide(const Plan &plan, const Settings &settings) const {
  return registered ? variant(plan.arch, selection(settings)) : borrowHostSide(plan, settings);
}

Settings Input::selection(const Settings &settings) const {
  if (!registered)
    return {};
  return registered->withDefaultInputs(settings.only(registered->settingNames()));
}

#if FLYC_COMPILER

Registry pluginKernels(const InputArguments &arguments, std::vector<std::string> *dependencies) {
  PluginOptions options{.cache = arguments.compileOptions().cache};
  // Absolute, since -I alone, -I- and -I=x mean other things.
  const std::filesystem::path here = std::filesystem::current_path();
  for (const std::string &folder : arguments.includeFolders)
    options.flags.push_back("-I" + std::filesystem::weakly_canonical(here / folder).string());
  Registry registry;
  const Plugin plugin = loadPlugin(registry, arguments.input, options);
  fmt::print(stderr, "{}", plugin.warnings);
  if (dependencies)
    *dependencies = plugin.dependencies;
  return registry;
}

Program Input::program(const std::string &arch, const Settings &settings) const {
  if (ready)
    throw UsageError(fmt::format("{} is already compiled; `flyc run`, `check` and `stats` take it",
                                 arguments.input));
  if (registered)
    return trace(variant(arch, settings));
  if (!settings.empty())
    throw UsageError(
        fmt::format("{} has no parameters, but got {}", arguments.input, settings.str()));
  return Program::parse(dialectText, arguments.input, arch);
}

Plan Input::interface(const std::string &arch, const Settings &settings) const {
  return ready ? ready->plan() : program(arch, settings).signature();
}

void Input::requireReferenceFits(const Plan &plan, const Variant &variant) const {
  if (registered)
    return;
  Plan expected;
  try {
    expected = trace(variant).signature();
  } catch (const Error &) {
    return; // An earlier release may have taken parameters that this one refuses.
  }
  // A reference finds its tensors by name, and takes their types as they come.
  auto outline = [](const Plan &of) {
    std::set<std::tuple<std::string, Parameter::Kind, size_t>> found;
    for (const Parameter &parameter : of.parameters)
      if (parameter.kind != Parameter::Kind::Workspace)
        found.emplace(parameter.name, parameter.kind, parameter.shape.size());
    return found;
  };
  if (outline(plan) != outline(expected))
    fail("{} holds {}, so it cannot borrow the reference of the library's {}\n"
         "  note: if it is your own kernel, check the source that registers it, or rename it{}",
         arguments.input, signature(plan), signature(expected),
         plan.configuration.empty() ? "; if not, give the parameters that it was compiled with"
                                    : "");
}

Artifact Input::build(const std::string &arch, const Settings &settings) const {
  if (ready)
    return *ready;
  CompileLog log;
  const std::string row = registered ? variant(arch, settings).tunedBy() : "";
  const Program traced = program(arch, settings);
  Artifact artifact =
      blamingRow(row, [&] { return compile(traced, arguments.compileOptions(), &log); });
  printFindings(log);
  return artifact;
}

void printFindings(const CompileLog &log) {
  for (const Finding &finding : log.findings)
    fmt::print(stderr, "{}\n", finding.str());
}

#else

Registry pluginKernels(const InputArguments &arguments, std::vector<std::string> *) {
  needCompiler(arguments.input);
}

Plan Input::interface(const std::string &, const Settings &) const { return ready->plan(); }

void Input::requireReferenceFits(const Plan &, const Variant &) const {}

Artifact Input::build(const std::string &, const Settings &) const { return *ready; }

#endif

} // namespace flyc::cli
