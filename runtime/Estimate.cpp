// Captures work on emulated devices, and hands it to the emulator's timing model.
#include "flyc/Estimate.h"

#include "HipLibrary.h"
#include "State.h"
#include "Support/Fail.h"
#include "Support/Spelling.h"

#include <fmt/format.h>

#include <algorithm>

namespace flyc {
namespace {

using Kind = Parameter::Kind;
using Inputs = std::map<std::string, HostArray>;

Owned capture(const Stream &stream, const std::function<void()> &work) {
  const Device::State &device = stream.device().state();
  // The inner capture keeps the runtime's rules, and the outer one yields the driver's handle.
  const Graph graph = Graph::capture(stream, work);
  device.driver->beginCapture(stream.handle());
  graph.replay(stream);
  return device.own(Driver::Resource::Graph, device.driver->endCapture(stream.handle()));
}

Argument scalarOf(const Parameter &scalar, const Settings &settings) {
  if (isFloat(scalar.type))
    return settings.real(scalar.name);
  if (scalar.type == boolean)
    return settings.boolean(scalar.name);
  return settings.integer(scalar.name);
}

Sizes sizesOf(const Plan &plan, const Settings &settings) {
  Sizes sizes;
  for (const Dimension &dimension : plan.dimensions)
    sizes[dimension.name] = settings.integer(dimension.name, 0, dimension.max);
  for (const Parameter &parameter : plan.parameters)
    if (parameter.kind == Kind::Scalar && !isFloat(parameter.type))
      sizes[parameter.name] = scalarOf(parameter, settings).integer;
  return sizes;
}

void requireKnownNames(const Plan &plan, std::vector<std::string> names, const Settings &settings,
                       const Inputs &given) {
  std::vector<std::string> inputs;
  for (const Dimension &dimension : plan.dimensions)
    names.push_back(dimension.name);
  for (const Parameter &parameter : plan.parameters)
    if (parameter.kind == Kind::Scalar)
      names.push_back(parameter.name);
    else if (parameter.kind == Kind::In || parameter.kind == Kind::InOut)
      inputs.push_back(parameter.name);
  settings.requireAmong(names);
  for (const auto &input : given)
    if (!std::ranges::count(inputs, input.first))
      throw UsageError(unknownName("input", input.first, inputs));
}

Estimate estimatePlan(const Artifact &artifact, const Settings &settings, const Inputs &inputs,
                      const EstimateOptions &options) {
  const Plan &plan = artifact.plan();
  const Sizes sizes = sizesOf(plan, settings);
  const Device device = Device::emulate(plan.arch);
  const Function function = device.load(artifact);

  // Workspaces are allocations of their own, as the cache model goes by their sizes.
  std::vector<Array> arrays;
  std::vector<Argument> arguments;
  for (const Parameter &parameter : plan.parameters) {
    if (parameter.kind == Kind::Scalar) {
      arguments.push_back(scalarOf(parameter, settings));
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

Estimate estimate(std::span<const Stream> ranks, const std::function<void(int)> &queue,
                  const EstimateOptions &options) {
  if (ranks.empty())
    fail("an estimate needs at least one stream");
  const std::string &arch = ranks[0].device().arch();
  std::vector<Owned> graphs;
  std::vector<void *> handles;
  for (size_t rank = 0; rank < ranks.size(); ++rank) {
    const Device device = ranks[rank].device();
    if (!device.isEmulated() || device.arch() != arch)
      fail("an estimate needs emulated devices of one target, but rank {} is on {}", rank,
           describe(device));
    graphs.push_back(capture(ranks[rank], [&] { queue(static_cast<int>(rank)); }));
    handles.push_back(graphs.back().get());
  }
  const HipLibrary &emulator = HipLibrary::emulator();
  Estimate result;
  if (emulator.flycEmuEstimate(arch.c_str(), handles.data(), handles.size(), &options, &result)) {
    const std::string reason = emulator.flycEmuLastError();
    emulator.hipGetLastError();
    fail("cannot estimate: {}", reason);
  }
  return result;
}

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
