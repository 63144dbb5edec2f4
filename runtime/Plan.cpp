// What makes a plan valid. The launch path relies on all of it.
#include "PlanLimits.h"

#include "Support/Fail.h"
#include "flyc/Runtime.h"

#include <algorithm>
#include <bit>
#include <set>

namespace flyc {
namespace {

class Validator {
public:
  explicit Validator(const Plan &plan) : plan(plan) {}

  void run() {
    if (plan.name.empty() || plan.arch.empty())
      fail("it needs a name and a target");
    checkCount("dimensions", plan.dimensions.size(), maxDimensions);
    checkCount("parameters", plan.parameters.size(), maxParameters);
    checkCount("steps", plan.steps.size(), maxSteps);

    for (const Dimension &dimension : plan.dimensions)
      declare(dimension);
    for (const Parameter &parameter : plan.parameters)
      declare(parameter);
    for (const Parameter &parameter : plan.parameters)
      for (const Formula &extent : parameter.shape)
        checkVariables(extent, "the shape of " + parameter.name);

    // Strides become usable only here: a shape that depended on one could not be inferred.
    for (const Parameter &parameter : plan.parameters)
      for (size_t axis = 0; axis < parameter.shape.size(); ++axis)
        variables.insert(strideName(parameter, axis));
    for (const Precondition &precondition : plan.preconditions)
      checkVariables(precondition.condition, "a precondition");
    for (const Step &step : plan.steps)
      step.symbol.empty() ? checkZeroing(step) : checkLaunch(step);
    for (const PrintFormat &format : plan.printFormats)
      check(format);
  }

private:
  static void checkCount(std::string_view what, size_t count, size_t limit) {
    if (count > limit)
      fail("it has {} {}, but the limit is {}", count, what, limit);
  }

  void declareName(const std::string &name) {
    if (Formula::variable(name).variableName().find('.') != std::string::npos)
      fail("the name '{}' contains a '.'", name);
    if (!names.insert(name).second)
      fail("the name '{}' is used twice", name);
  }

  void declare(const Dimension &dimension) {
    declareName(dimension.name);
    variables.insert(dimension.name);
    if (dimension.multipleOf < 1)
      fail("{} cannot be a multiple of {}", dimension.name, dimension.multipleOf);
    if (dimension.max < 0)
      fail("the maximum of {} is negative", dimension.name);
    const Formula itself = Formula::variable(dimension.name);
    auto carriesIt = [&](const Parameter &p) { return std::ranges::count(p.shape, itself) > 0; };
    if (std::ranges::none_of(plan.parameters, carriesIt))
      fail("no tensor has an extent that is exactly {}, so a launch could not read it; make it a "
           "scalar parameter",
           dimension.name);
  }

  void declare(const Parameter &parameter) {
    declareName(parameter.name);
    if (isIntegerScalar(parameter))
      variables.insert(parameter.name);
    if (!isTensor(parameter) && (!parameter.shape.empty() || bitWidth(parameter.type) < 8))
      fail("the scalar {} must have no shape and take at least a byte", parameter.name);
    checkCount("axes in " + parameter.name, parameter.shape.size(), TensorRef::maxRank);
    if (parameter.alignment < 1 || !std::has_single_bit(static_cast<unsigned>(parameter.alignment)))
      fail("the alignment of {} is {}, not a power of two", parameter.name, parameter.alignment);
    if (parameter.strideMultiple < 0 || parameter.strideMultiple > INT32_MAX)
      fail("the strides of {} cannot be multiples of {}", parameter.name, parameter.strideMultiple);
  }

  void checkVariables(const Formula &formula, const std::string &user) const {
    if (formula.op() == Formula::Op::Variable && !variables.contains(formula.variableName()))
      fail("{} refers to {}, which is not a size that it can use", user, formula.variableName());
    for (const Formula &operand : formula.operands())
      checkVariables(operand, user);
  }

  const Parameter &parameterAt(int index) const {
    if (index < 0 || index >= std::ssize(plan.parameters))
      fail("a step refers to parameter {} of {}", index, plan.parameters.size());
    return plan.parameters[index];
  }

  void checkZeroing(const Step &step) const {
    const Parameter &parameter = parameterAt(step.zeroed);
    if (!isTensor(parameter) || parameter.kind == Parameter::Kind::In)
      fail("a step zeroes {}, which is not a tensor that may be written", parameter.name);
    if (parameter.strideMultiple != 0 && parameter.shape.size() > 1)
      fail("a step zeroes {}, which may be strided", parameter.name);
  }

  void checkLaunch(const Step &step) const {
    if (step.threads < 1 || step.threads > maxThreads)
      fail("{} has {} threads, but a workgroup has 1 to {}", step.symbol, step.threads, maxThreads);
    if (step.staticSharedBytes < 0 || step.staticSharedBytes > INT32_MAX)
      fail("{} cannot have {} bytes of LDS", step.symbol, step.staticSharedBytes);
    for (const Formula &extent : step.grid)
      checkVariables(extent, "the grid of " + step.symbol);
    checkVariables(step.dynamicSharedBytes, "the dynamic LDS of " + step.symbol);

    int64_t bytes = 0;
    for (const KernelArgument &argument : step.arguments) {
      if (!isValid(argument))
        fail("argument {} of {} refers to nothing of its kind", &argument - step.arguments.data(),
             step.symbol);
      const int size = sizeOf(argument, plan);
      bytes = roundUp(bytes, size) + size;
    }
    checkCount("bytes of arguments to " + step.symbol, bytes, maxKernelArgumentBytes);
  }

  bool isValid(const KernelArgument &argument) const {
    switch (argument.kind) {
    case KernelArgument::Kind::Address:
      return isTensor(parameterAt(argument.index));
    case KernelArgument::Kind::Scalar:
      return !isTensor(parameterAt(argument.index));
    case KernelArgument::Kind::Dimension:
      return argument.index >= 0 && argument.index < std::ssize(plan.dimensions) &&
             plan.dimensions[argument.index].max <= INT32_MAX;
    case KernelArgument::Kind::Stride:
      return argument.axis >= 0 && argument.axis < std::ssize(parameterAt(argument.index).shape);
    case KernelArgument::Kind::PrintBuffer:
      return !plan.printFormats.empty();
    }
    return false;
  }

  static void check(const PrintFormat &format) {
    size_t holes = 0;
    for (size_t at = 0; (at = format.text.find("{}", at)) != std::string::npos; at += 2)
      ++holes;
    if (holes != format.types.size())
      fail("the print format \"{}\" has {} places for {} values", format.text, holes,
           format.types.size());
  }

  const Plan &plan;
  std::set<std::string> names, variables;
};

std::string_view prefixOf(Parameter::Kind kind) {
  switch (kind) {
  case Parameter::Kind::Out:
    return "out ";
  case Parameter::Kind::InOut:
    return "inout ";
  case Parameter::Kind::Workspace:
    return "workspace ";
  default:
    return "";
  }
}

} // namespace

int sizeOf(const KernelArgument &argument, const Plan &plan) {
  if (argument.kind == KernelArgument::Kind::Scalar)
    return bitWidth(plan.parameters[argument.index].type) / 8;
  return argument.kind == KernelArgument::Kind::Dimension ? 4 : 8;
}

void validate(const Plan &plan) {
  try {
    Validator(plan).run();
  } catch (const Error &error) {
    fail("the launch plan of '{}' is invalid: {}", plan.name, error.what());
  }
}

std::vector<int64_t> shapeOf(const Parameter &parameter, const Sizes &sizes) {
  std::vector<int64_t> shape;
  try {
    for (const Formula &extent : parameter.shape) {
      shape.push_back(extent.evaluate(sizes));
      if (shape.back() < 0)
        fail("{} is {}", extent.str(), shape.back());
    }
  } catch (const Error &error) {
    throw ArgumentError(
        fmt::format("cannot work out the shape of {}: {}", parameter.name, error.what()));
  }
  return shape;
}

std::string typeText(const Parameter &parameter) {
  if (!isTensor(parameter))
    return std::string(name(parameter.type));
  std::string extents;
  for (const Formula &extent : parameter.shape)
    extents += (extents.empty() ? "" : ", ") + extent.str();
  return fmt::format("{}[{}]", name(parameter.type), extents);
}

std::string signature(const Plan &plan) {
  std::string list;
  for (const Parameter &parameter : plan.parameters)
    list += fmt::format("{}{}{}: {}", list.empty() ? "" : ", ", prefixOf(parameter.kind),
                        parameter.name, typeText(parameter));
  return fmt::format("{}({})", plan.name, list);
}

} // namespace flyc
