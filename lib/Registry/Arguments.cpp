#include "Registry/Arguments.h"

#include "Support/Fail.h"
#include "Support/Spelling.h"

#include <algorithm>

namespace flyc {

using Kind = Parameter::Kind;

void requireKnownNames(const Plan &plan, std::vector<std::string> names, const Settings &settings,
                       const std::map<std::string, HostArray> &inputs) {
  std::vector<std::string> tensors;
  auto add = [&](const std::string &name) {
    if (!std::ranges::count(names, name))
      names.push_back(name);
  };
  for (const Dimension &dimension : plan.dimensions)
    add(dimension.name);
  for (const Parameter &parameter : plan.parameters) {
    if (parameter.kind == Kind::Scalar)
      add(parameter.name);
    else if (isInput(parameter))
      tensors.push_back(parameter.name);
  }
  settings.requireAmong(names);
  for (const auto &input : inputs)
    if (!std::ranges::count(tensors, input.first))
      throw UsageError(unknownName("input", input.first, tensors));
}

Argument scalarArgument(const Parameter &scalar, const Settings &settings) {
  if (isFloat(scalar.type))
    return settings.real(scalar.name);
  if (scalar.type == boolean)
    return settings.boolean(scalar.name);
  return settings.integer(scalar.name);
}

Sizes readSizes(const Plan &plan, const Settings &settings) {
  Sizes sizes;
  for (const Dimension &dimension : plan.dimensions) {
    const int64_t size = settings.integer(dimension.name, 0);
    if (size % dimension.multipleOf != 0)
      fail("{}: {} is {}, but must be a multiple of {}", plan.name, dimension.name, size,
           dimension.multipleOf);
    if (size > dimension.max)
      fail("{}: {} is {}, but must be at most {}", plan.name, dimension.name, size, dimension.max);
    sizes[dimension.name] = size;
  }
  for (const Parameter &parameter : plan.parameters) {
    if (parameter.kind != Kind::Scalar)
      continue;
    const Argument value = scalarArgument(parameter, settings);
    if (value.kind != Argument::Kind::Real)
      sizes[parameter.name] = value.integer;
  }
  return sizes;
}

Tolerance toleranceFor(const Parameter &output, const Variant &variant, const HostArgs &expected) {
  const auto &hooks = variant.kernel().tolerances;
  for (const std::string &key : {output.name, std::string()})
    if (const auto hook = hooks.find(key); hook != hooks.end())
      return hook->second(expected, variant.config());
  return defaultTolerance(output.type, expected[output.name]);
}

} // namespace flyc
