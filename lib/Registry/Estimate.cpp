// Makes up a call of an artifact, with no full-size data, for the timing model.
#include "flyc/Estimate.h"

#include "Registry/Arguments.h"
#include "Support/Fail.h"

#include <fmt/format.h>

namespace flyc {
namespace {

using Kind = Parameter::Kind;
using Inputs = std::map<std::string, HostArray>;

Estimate estimatePlan(const Artifact &artifact, const Settings &settings, const Inputs &inputs,
                      const EstimateOptions &options) {
  const Plan &plan = artifact.plan();
  const Sizes sizes = readSizes(plan, settings);
  const Device device = Device::emulate(plan.arch);
  const Function function = device.load(artifact);

  // Workspaces are allocations of their own, as the cache model goes by their sizes.
  std::vector<Array> arrays;
  std::vector<Argument> arguments;
  for (const Parameter &parameter : plan.parameters) {
    if (parameter.kind == Kind::Scalar) {
      arguments.push_back(scalarArgument(parameter, settings));
      continue;
    }
    const Array &array =
        arrays.emplace_back(device.allocate(parameter.type, shapeOf(parameter, sizes)));
    arguments.emplace_back(array);
    const auto input = inputs.find(parameter.name);
    if (input == inputs.end())
      continue;
    if (input->second.type() != parameter.type || input->second.shape() != array.shape())
      fail("{}: {} must be {}[{}], but is {}", plan.name, parameter.name, name(parameter.type),
           fmt::join(array.shape(), ", "), input->second.describe());
    array.copyFrom(input->second);
  }
  const Stream stream = Stream::create(device);
  return estimate(std::span(&stream, 1), [&](int) { function(stream, arguments); }, options);
}

} // namespace

Estimate estimate(const Artifact &artifact, const Settings &settings,
                  const EstimateOptions &options) {
  requireKnownNames(artifact.plan(), {}, settings, options.inputs);
  return estimatePlan(artifact, settings, options.inputs, options);
}

Estimate estimate(const Artifact &artifact, const Variant &variant, const Settings &settings,
                  const EstimateOptions &options) {
  const RegisteredKernel &kernel = variant.kernel();
  requireKnownNames(artifact.plan(), kernel.settingNames(), settings, options.inputs);
  if (kernel.estimate)
    return kernel.estimate(artifact, variant, settings, options);

  HostArgs made{artifact.plan().arch, kernel.withDefaultInputs(settings), /*seed=*/1};
  made.settings.update(variant.params());
  if (kernel.steering)
    kernel.steering(made, variant.config());
  Inputs inputs = options.inputs;
  inputs.insert(made.tensors.begin(), made.tensors.end());
  return estimatePlan(artifact, made.settings, inputs, options);
}

} // namespace flyc
