// Writes artifacts as a header for C and C++, with typed functions over flyc/Launcher.h.
#include "flyc/Jit.h"

#include "Support/Fail.h"
#include "Support/Text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

namespace flyc {
namespace {

/// One argument of the generated functions.
struct CArgument {
  std::string type;
  std::string name;
  /// The member of FlycValue that carries it.
  std::string member;

  bool operator==(const CArgument &) const = default;
};

std::string identifier(std::string_view name) {
  std::string result(name);
  std::ranges::replace_if(result, [](unsigned char c) { return !std::isalnum(c); }, '_');
  return result;
}

CArgument scalarArgument(const Parameter &p) {
  if (isFloat(p.type))
    return {p.type == f64 ? "double " : "float ", p.name, "real"};
  if (p.type == boolean)
    return {"bool ", p.name, "integer"};
  const char *prefix = isUnsignedInteger(p.type) ? "uint" : "int";
  return {fmt::format("{}{}_t ", prefix, std::max(8, bitWidth(p.type))), p.name, "integer"};
}

std::vector<CArgument> argumentsOf(const Plan &plan) {
  std::vector<CArgument> arguments;
  for (const Parameter &p : plan.parameters) {
    if (p.kind == Parameter::Kind::Scalar) {
      arguments.push_back(scalarArgument(p));
    } else if (p.kind != Parameter::Kind::Workspace) {
      arguments.push_back(
          {p.kind == Parameter::Kind::In ? "const void *" : "void *", p.name, "pointer"});
      for (size_t axis = 0; p.strideMultiple != 0 && axis + 1 < p.shape.size(); ++axis)
        arguments.push_back({"int64_t ", fmt::format("{}_stride{}", p.name, axis), "integer"});
    }
  }
  for (const Dimension &dimension : plan.dimensions)
    arguments.push_back({"int64_t ", dimension.name, "integer"});
  return arguments;
}

/// The author's names may be keywords, macros such as <complex.h>'s I, or our own `stream`.
void giveSafeNames(std::vector<CArgument> &arguments) {
  std::vector<std::string> taken;
  for (CArgument &argument : arguments) {
    // A suffix alone could make one of the compiler's names, such as __LINE__.
    argument.name = (argument.name.starts_with('_') ? "arg" : "") + identifier(argument.name);
    do
      argument.name += '_';
    while (std::ranges::count(taken, argument.name));
    taken.push_back(argument.name);
  }
}

void requireOneInterface(std::span<const Artifact> artifacts) {
  const Plan &first = artifacts.front().plan();
  std::vector<std::string> targets;
  for (const Artifact &artifact : artifacts) {
    const Plan &plan = artifact.plan();
    if (std::ranges::count(targets, plan.arch))
      fail("a header holds one code object for each target, but got two for {}", plan.arch);
    targets.push_back(plan.arch);
    if (argumentsOf(plan) != argumentsOf(first))
      fail("these need a header each, since they take different arguments:\n  {}: {}\n  {}: {}",
           first.arch, signature(first), plan.arch, signature(plan));
  }
}

std::string byteArray(const std::string &name, std::span<const std::byte> bytes) {
  constexpr size_t perLine = 24;
  std::string text = fmt::format("static const unsigned char {}[{}] = {{", name, bytes.size());
  for (size_t i = 0; i < bytes.size(); ++i)
    text += fmt::format("{}{},", i % perLine == 0 ? "\n  " : "", std::to_integer<int>(bytes[i]));
  return text + "\n};\n\n";
}

std::string function(const std::string &name, std::string_view suffix, std::string_view entry,
                     const std::vector<CArgument> &arguments) {
  std::string parameters, assignments;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const CArgument &argument = arguments[i];
    parameters += fmt::format(", {}{}", argument.type, argument.name);
    assignments += fmt::format("  values[{}].{} = {}{};\n", i, argument.member,
                               argument.type == "uint64_t " ? "(int64_t)" : "", argument.name);
  }
  // C has no empty arrays.
  const std::string values =
      arguments.empty() ? "*values = NULL" : fmt::format("values[{}]", arguments.size());
  return fmt::format("static inline enum FlycStatus {0}_{1}(\n    int device, void *stream{2}) {{\n"
                     "  union FlycValue {3};\n{4}"
                     "  return {5}({0}_operation(), device, stream, values, {6});\n}}\n\n",
                     name, suffix, parameters, values, assignments, entry, arguments.size());
}

} // namespace

std::string emitHeader(std::span<const Artifact> artifacts, std::string_view chosenName) {
  if (artifacts.empty())
    fail("a header needs at least one artifact");
  requireOneInterface(artifacts);
  const std::string name =
      chosenName.empty() ? identifier(artifacts.front().plan().name) : std::string(chosenName);
  if (name.empty() || name != identifier(name) || std::isdigit(name.front() & 0xff))
    fail("'{}' cannot name a C function: use letters, digits and underscores, and no digit first",
         name);
  std::vector<CArgument> arguments = argumentsOf(artifacts.front().plan());
  giveSafeNames(arguments);

  std::string signatures, codes, arrays;
  for (const Artifact &artifact : artifacts) {
    const std::string array = fmt::format("{}_{}", name, identifier(artifact.plan().arch));
    signatures +=
        oneLine(fmt::format("//   {}: {}", artifact.plan().arch, signature(artifact.plan()))) +
        '\n';
    codes += fmt::format("      {{{0}, sizeof {0}}},\n", array);
    arrays += byteArray(array, artifact.bytes());
  }

  std::string text = fmt::format(
      "// Written by `flyc compile --emit header`; do not edit. Link with flyc_runtime.\n//\n{1}"
      "#pragma once\n\n#include <flyc/Launcher.h>\n\n#include <stdbool.h>\n\n"
      "// NOLINTBEGIN: this is C, whichever language includes it.\n"
      "static inline struct FlycOperation *{0}_operation(void);\n\n",
      name, signatures);
  text += "// Checks and queues a launch on `stream`, a hipStream_t of HIP device `device`.\n";
  text += function(name, "launch", "flycLaunch", arguments);
  text += "// Loads the code and reserves any workspace. Call it before capturing a launch.\n";
  text += function(name, "prepare", "flycPrepare", arguments);
  return text + arrays +
         fmt::format("static inline struct FlycOperation *{}_operation(void) {{\n"
                     "  static const struct FlycCode codes[] = {{\n{}  }};\n"
                     "  static struct FlycOperation operation = {{codes, {}, NULL}};\n"
                     "  return &operation;\n}}\n// NOLINTEND\n",
                     name, codes, artifacts.size());
}

} // namespace flyc
