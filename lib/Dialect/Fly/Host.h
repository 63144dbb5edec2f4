// The values that the host works out before a launch: arithmetic on dimensions, strides and
// integer scalars.
#pragma once

#include "Dialect/Fly/Fly.h"
#include "flyc/Formula.h"

namespace fly {

/// `value` as a formula; none if it depends on the device.
std::optional<flyc::Formula> formulaOf(Value value);

/// The same, but an error that says `what` must be known at launch.
flyc::Formula hostFormula(Value value, Location loc, std::string_view what);

/// A value equal to `value` outside any kernel, copying its arithmetic there if need be; null if it
/// depends on the device. Views of tensors are copied likewise.
Value hoistToHost(Value value);

} // namespace fly
