#include "Tune/Workbench.h"

#include "Registry/Arguments.h"
#include "flyc/Trial.h"

#include <algorithm>
#include <cmath>

namespace flyc::tune {
namespace {

using Kind = Parameter::Kind;

constexpr int mostCopies = 1024;
/// A launch may touch only a part of its tensors, as it does of a layer's experts.
constexpr double mostCopiedBytes = 8.0 * (1 << 30);
/// A graph this long hides the cost of starting it, which is some microseconds.
constexpr double graphMicroseconds = 2000;
constexpr int mostLaunches = 512;
constexpr int mostReplays = 2000;

/// How many of `each` it takes to reach `total`.
int countFor(double total, double each, int most) {
  return each * most <= total ? most : std::max(static_cast<int>(std::ceil(total / each)), 1);
}

HostArgs makeArguments(const Contender &contender) {
  if (contender.variant.kernel().trial)
    throw UsageError(contender.variant.name() +
                     " sets up its own devices, so it cannot be timed on one; give --model");
  return prepareArguments(contender.plan(), contender.variant, contender.inputs);
}

} // namespace

Workbench::Workbench(Device device, const Contender &contender, bool cold)
    : device(device), host(makeArguments(contender)), bytesPerLaunch(contender.work().bytes) {
  double held = 0;
  for (const auto &[name, array] : host.tensors)
    held += static_cast<double>(array.bytes().size());
  const int most = countFor(mostCopiedBytes, held, mostCopies);
  copies.resize(cold ? countFor(coldBytes, bytesPerLaunch, most) : 1);
  for (Tensors &tensors : copies)
    for (const auto &[name, array] : host.tensors)
      tensors.emplace(name, device.upload(array));
}

bool Workbench::serves(const Contender &other) const {
  const HostArgs theirs = makeArguments(other);
  return theirs.tensors == host.tensors &&
         std::ranges::all_of(other.inputs, [&](const Settings::Entry &input) {
           return std::ranges::count(host.settings, input) > 0;
         });
}

std::vector<Argument> Workbench::argumentsFor(const Plan &plan, const Tensors &tensors) const {
  std::vector<Argument> arguments;
  for (const Parameter &parameter : plan.parameters) {
    if (parameter.kind == Kind::Scalar)
      arguments.push_back(scalarArgument(parameter, host.settings));
    else if (isInput(parameter) || isOutput(parameter))
      arguments.emplace_back(tensors.at(parameter.name));
  }
  return arguments;
}

void Workbench::restore(const Tensors &tensors, const Plan &plan, Kind kind) const {
  for (const Parameter &parameter : plan.parameters)
    if (parameter.kind == kind)
      tensors.at(parameter.name).copyFrom(host[parameter.name]);
}

HostArgs Workbench::run(const Contender &contender) const {
  const Plan &plan = contender.plan();
  const Tensors &tensors = copies.front();
  // The inputs too, since a faulty launch may have written anywhere.
  for (const Kind kind : {Kind::In, Kind::InOut, Kind::Out})
    restore(tensors, plan, kind);
  const Function function = device.load(contender.artifact);
  const std::vector<Argument> arguments = argumentsFor(plan, tensors);
  function.reserve(device.stream(), arguments);
  function(device.stream(), arguments);
  device.stream().synchronize();

  HostArgs outputs{host.arch, host.settings, host.seed};
  for (const Parameter &parameter : plan.parameters)
    if (isOutput(parameter))
      outputs.tensors[parameter.name] = tensors.at(parameter.name).download();
  return outputs;
}

Graph Workbench::capture(const Function &function, int launches) const {
  const Stream &stream = device.stream();
  function.reserve(stream, argumentsFor(function.plan(), copies.front()));
  return Graph::capture(stream, [&] {
    for (int launch = 0; launch < launches; ++launch)
      function(stream, argumentsFor(function.plan(), copies[launch % copies.size()]));
  });
}

double Workbench::timeReplays(const Graph &graph, int replays) const {
  const Stream &stream = device.stream();
  const Event start(device), end(device);
  // The clock starts behind this replay, so it never runs while the device waits for the host.
  graph.replay(stream);
  start.record(stream);
  for (int replay = 0; replay < replays; ++replay)
    graph.replay(stream);
  end.record(stream);
  stream.synchronize();
  return end.microsecondsSince(start) / replays;
}

std::function<double()> Workbench::sampler(const Contender &contender, double length,
                                           double warmUp) const {
  const Function function = device.load(contender.artifact);
  const int turn = static_cast<int>(copies.size());
  const double oneTurn = timeReplays(capture(function, turn), 1);
  const int launches =
      turn * countFor(graphMicroseconds, oneTurn, std::max(mostLaunches / turn, 1));
  const Graph graph = capture(function, launches);
  const double oneReplay = timeReplays(graph, countFor(warmUp, timeReplays(graph, 1), mostReplays));
  const int replays = countFor(length, oneReplay, mostReplays);
  return [=, this] {
    for (const Tensors &tensors : copies)
      restore(tensors, function.plan(), Kind::InOut);
    return timeReplays(graph, replays) / launches;
  };
}

} // namespace flyc::tune
