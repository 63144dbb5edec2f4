// Prepares a kernel's arguments, runs it, and compares its outputs with the reference.
#include "flyc/Trial.h"

#include "Registry/Arguments.h"
#include "Support/Fail.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace flyc {
namespace {

using Kind = Parameter::Kind;

bool isAllNan(const HostArray &array) {
  for (int64_t i = 0; i < array.size(); ++i)
    if (!std::isnan(array.get(i)))
      return false;
  return true;
}

/// Comparing with an output that says nothing would pass a kernel that does nothing.
bool saysNothing(const HostArray &output) {
  // A few bytes of an integer result may equal the poison by chance.
  constexpr size_t tooManyForChance = 8;
  if (output.bytes().size() >= tooManyForChance &&
      output == HostArray::poisoned(output.type(), output.shape()))
    return true;
  return output.size() > 0 && isAllNan(output);
}

} // namespace

HostArgs prepareArguments(const Plan &plan, const Variant &variant, const Settings &settings,
                          const TrialOptions &options) {
  requireKnownNames(plan, variant.kernel().settingNames(), settings, options.inputs);
  HostArgs arguments{plan.arch, variant.kernel().withDefaultInputs(settings), options.seed};
  arguments.settings.update(variant.params());
  const Sizes sizes = readSizes(plan, arguments.settings);

  // Far apart, so that no two tensors of nearby seeds get the same values.
  uint64_t seed = options.seed * 1000;
  for (const Parameter &p : plan.parameters) {
    if (isInput(p))
      arguments.tensors[p.name] = HostArray::random(p.type, shapeOf(p, sizes), ++seed);
    else if (isOutput(p))
      arguments.tensors[p.name] = HostArray::poisoned(p.type, shapeOf(p, sizes));
  }
  if (variant.kernel().inputs)
    variant.kernel().inputs(arguments, variant.config());
  for (const auto &[name, array] : options.inputs)
    arguments[name] = array;

  for (const Parameter &p : plan.parameters) {
    if (!isInput(p))
      continue;
    const HostArray &input = arguments[p.name];
    if (input.type() != p.type || input.shape() != shapeOf(p, sizes))
      fail("{}: {} must be {}[{}], but {} {}", plan.name, p.name, name(p.type),
           fmt::join(shapeOf(p, sizes), ", "),
           options.inputs.contains(p.name) ? "the array given is" : "its input maker made",
           input.describe());
  }
  return arguments;
}

HostArgs execute(const Function &function, HostArgs arguments, bool graph) {
  const Device device = function.device();
  const Stream &stream = device.stream();
  std::map<std::string, Array> arrays;
  std::vector<Argument> passed;
  for (const Parameter &p : function.plan().parameters) {
    if (p.kind == Kind::Scalar) {
      passed.push_back(scalarArgument(p, arguments.settings));
    } else if (p.kind != Kind::Workspace) {
      const Array array = device.allocate(p.type, arguments[p.name].shape());
      passed.emplace_back(arrays.emplace(p.name, array).first->second);
    }
  }
  function.reserve(stream, passed);

  // The data arrives after the capture, so only the replay can have produced the result.
  std::optional<Graph> captured;
  if (graph)
    captured = Graph::capture(stream, [&] { function(stream, passed); });
  for (const auto &[name, array] : arrays)
    array.copyFrom(arguments[name]);
  if (captured)
    captured->replay(stream);
  else
    function(stream, passed);
  stream.synchronize();

  for (const Parameter &p : function.plan().parameters)
    if (isOutput(p))
      arguments[p.name] = arrays.at(p.name).download();
  return arguments;
}

HostArgs computeReference(const Plan &plan, const Variant &variant, HostArgs arguments) {
  if (!variant.kernel().reference)
    fail("kernel '{}' has no reference to check against; register one with .reference(...)",
         variant.name());
  variant.kernel().reference(arguments, variant.config());
  for (const Parameter &p : plan.parameters)
    if (isOutput(p) && saysNothing(arguments[p.name]))
      fail("the reference of '{}' left all of {} unwritten or NaN, so there is nothing to check",
           variant.name(), p.name);
  return arguments;
}

std::vector<OutputCheck> compareOutputs(const Plan &plan, const Variant &variant,
                                        const HostArgs &actual, const HostArgs &expected) {
  std::vector<OutputCheck> checks;
  for (const Parameter &p : plan.parameters) {
    if (!isOutput(p))
      continue;
    if (actual[p.name].shape() != expected[p.name].shape())
      fail("the reference of '{}' made {} {}, but the kernel's is {}", variant.name(), p.name,
           expected[p.name].describe(), actual[p.name].describe());
    const Tolerance tolerance = toleranceFor(p, variant, expected);
    checks.push_back({p.name, tolerance, compare(actual[p.name], expected[p.name], tolerance)});
  }
  if (checks.empty())
    fail("kernel '{}' has no output to check", variant.name());
  return checks;
}

Trial runTrial(const Function &function, const Variant &variant, const Settings &settings,
               const TrialOptions &options) {
  if (variant.kernel().trial)
    return variant.kernel().trial(function, variant, settings, options);
  const Plan &plan = function.plan();
  HostArgs arguments = prepareArguments(plan, variant, settings, options);
  if (!options.check)
    return {execute(function, std::move(arguments), options.graph)};
  // The launch goes first, since it checks the preconditions that the reference may rely on.
  Trial trial{execute(function, arguments, options.graph)};
  const HostArgs expected = computeReference(plan, variant, std::move(arguments));
  trial.checks = compareOutputs(plan, variant, trial.arguments, expected);
  return trial;
}

bool Trial::ok() const {
  return std::ranges::all_of(checks, [](const OutputCheck &c) { return c.comparison.ok(); });
}

std::string Trial::str() const {
  std::string lines;
  for (const OutputCheck &check : checks)
    lines += fmt::format("{}{}: {}", lines.empty() ? "" : "\n", check.name, check.comparison.str());
  return lines;
}

} // namespace flyc
