// What a program's caller passes.
#include "Conversion/Passes.h"
#include "Dialect/Fly/Host.h"

namespace fly {
namespace {

DType declaredType(Type element, bool isUnsigned) {
  const DType type = *toDType(element);
  return isUnsigned ? *flyc::parseDType(fmt::format("u{}", flyc::bitWidth(type))) : type;
}

flyc::Parameter parameterOf(TensorOp tensor) {
  using Kind = flyc::Parameter::Kind;
  constexpr std::array kinds{Kind::In, Kind::Out, Kind::InOut, Kind::Workspace};
  flyc::Parameter parameter{
      .name = tensor.getName().str(),
      .kind = kinds[static_cast<size_t>(tensor.getRole())],
      .type = declaredType(tensor.getType().getElementType(), tensor.getIsUnsigned())};
  parameter.alignment = static_cast<int>(tensor.getAlignment());
  parameter.strideMultiple = static_cast<int64_t>(tensor.getStrideMultiple());
  parameter.mayOverlap = tensor.getMayOverlap();
  for (Value extent : tensor.getExtents())
    parameter.shape.push_back(hostFormula(extent, tensor.getLoc(), "a tensor's shape"));
  return parameter;
}

} // namespace

flyc::Plan signatureOf(ProgramOp program) {
  flyc::Plan plan{.name = program.getName().str(), .arch = std::string(targetOf(program).name)};
  for (Operation &op : program.getBody().front()) {
    if (auto dim = dyn_cast<DimOp>(op))
      plan.dimensions.push_back({dim.getName().str(), static_cast<int64_t>(dim.getMultipleOf()),
                                 static_cast<int64_t>(dim.getMax())});
    else if (auto tensor = dyn_cast<TensorOp>(op))
      plan.parameters.push_back(parameterOf(tensor));
    else if (auto scalar = dyn_cast<ScalarOp>(op))
      plan.parameters.push_back({.name = scalar.getName().str(),
                                 .kind = flyc::Parameter::Kind::Scalar,
                                 .type = declaredType(scalar.getType(), scalar.getIsUnsigned())});
  }
  return plan;
}

} // namespace fly
