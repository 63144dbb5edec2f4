// From a call's settings to what its plan takes. Exported for the tuner; not public API.
#pragma once

#include "flyc/Registry.h"
#include "flyc/Runtime.h"

#pragma GCC visibility push(default)
namespace flyc {

inline bool isInput(const Parameter &parameter) {
  return parameter.kind == Parameter::Kind::In || parameter.kind == Parameter::Kind::InOut;
}
inline bool isOutput(const Parameter &parameter) {
  return parameter.kind == Parameter::Kind::Out || parameter.kind == Parameter::Kind::InOut;
}

/// Throws `UsageError` for a setting that is neither the plan's nor among `names`, and for an input
/// that the plan does not take.
void requireKnownNames(const Plan &plan, std::vector<std::string> names, const Settings &settings,
                       const std::map<std::string, HostArray> &inputs = {});

/// The values of the plan's variables. Sizes that it would refuse are refused here, before the
/// kernel's input maker can trip over them.
Sizes readSizes(const Plan &plan, const Settings &settings);
Argument scalarArgument(const Parameter &scalar, const Settings &settings);
Tolerance toleranceFor(const Parameter &output, const Variant &variant, const HostArgs &expected);

} // namespace flyc
#pragma GCC visibility pop
