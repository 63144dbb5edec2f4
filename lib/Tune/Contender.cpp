#include "Tune/Contender.h"

#include "Registry/Arguments.h"

#include <fmt/format.h>

#include <algorithm>

namespace flyc::tune {
namespace {

using Kind = Parameter::Kind;

bool dependsOnlyOn(const Formula &formula, const Sizes &sizes) {
  if (formula.op() == Formula::Op::Variable)
    return sizes.contains(formula.variableName());
  return std::ranges::all_of(formula.operands(),
                             [&](const Formula &operand) { return dependsOnlyOn(operand, sizes); });
}

} // namespace

Settings inputsOf(const RegisteredKernel &kernel, const Settings &given) {
  Settings inputs;
  for (const auto &[name, value] : kernel.withDefaultInputs(given))
    if (!std::ranges::count(kernel.params, name, &RegisteredKernel::Param::name))
      inputs.set(name, value);
  return inputs;
}

Work Contender::work() const {
  Settings all = variant.params();
  all.update(inputs);
  Work total = variant.kernel().work ? variant.kernel().work(all) : Work();
  if (total.bytes > 0 || variant.kernel().trial)
    return total;
  const Sizes sizes = readSizes(plan(), all);
  for (const Parameter &parameter : plan().parameters) {
    if (!isInput(parameter) && !isOutput(parameter))
      continue;
    double bytes = bitWidth(parameter.type) / 8.0;
    for (const int64_t extent : shapeOf(parameter, sizes))
      bytes *= static_cast<double>(extent);
    total.bytes += parameter.kind == Kind::InOut ? 2 * bytes : bytes;
  }
  return total;
}

std::string Contender::describeTensors() const {
  const Sizes sizes = readSizes(plan(), inputs);
  std::vector<std::string> tensors;
  for (const Parameter &p : plan().parameters)
    if (isInput(p) || isOutput(p))
      tensors.push_back(
          fmt::format("{}: {}[{}]", p.name, name(p.type), fmt::join(shapeOf(p, sizes), ", ")));
  return fmt::format("{}", fmt::join(tensors, ", "));
}

std::string Contender::refusal() const {
  if (variant.kernel().trial)
    return ""; // It makes its own arguments.
  try {
    const Sizes sizes = readSizes(plan(), inputs);
    for (const auto &[condition, message] : plan().preconditions)
      if (dependsOnlyOn(condition, sizes) && condition.evaluate(sizes) == 0)
        return message;
  } catch (const UsageError &) {
    throw;
  } catch (const Error &error) {
    return error.what();
  }
  return "";
}

} // namespace flyc::tune
