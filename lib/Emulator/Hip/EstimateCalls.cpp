// The calls that time captured graphs. They run nothing on a stream.
#include "Emulator/Core/EntryState.h"
#include "Emulator/Hip/Platform.h"
#include "Emulator/Timing/Operation.h"
#include "Support/Spelling.h"

namespace flyc::emu {
namespace {

timing::Commands commandsOf(Platform &platform, const Graph &graph) {
  timing::Commands commands;
  for (const Work &work : graph.nodes) {
    if (work.action)
      commands.push_back({.action = work.action, .bytes = work.filled.size()});
    if (!work.dispatch)
      continue;
    if (!platform.loadedPrograms.contains(work.dispatch->program.get()))
      refuse(HipError::InvalidHandle, "the module of the graph's kernel {} has been unloaded",
             work.dispatch->program->kernel().name);
    auto grid = std::make_shared<Grid>();
    grid->dispatch = *work.dispatch;
    grid->options = work.device->options;
    grid->options.sanitize = false;
    grid->options.seed = 0;
    grid->device = work.device->ordinal;
    grid->peers = work.device->peers;
    grid->memory = &platform.memory;
    writeConstants(*grid);
    commands.push_back({grid});
  }
  return commands;
}

template <typename Body>
HipError callTiming(Body body) {
  return call([&](Platform &platform) {
    platform.scheduler.finishAll();
    try {
      body(platform);
    } catch (const Fault &fault) {
      refuse(HipError::LaunchFailure, "{}", fault.text);
    }
  });
}

struct KeptRecording {
  timing::Recording recording;
  const timing::Product *product;
};

/// Guarded by the platform's lock.
Handles<KeptRecording> &recordings() {
  static auto *all = new Handles<KeptRecording>("recording");
  return *all;
}

double &parameterOf(timing::Parameters &parameters, std::string_view name) {
  std::vector<std::string> names;
  for (const timing::NamedParameter &parameter : timing::namedParameters()) {
    if (name == parameter.name)
      return parameters.*parameter.member;
    names.emplace_back(parameter.name);
  }
  refuse(HipError::InvalidValue, "{}", unknownName("timing parameter", name, names));
}

} // namespace

// The first two calls pass C++ objects, and so are for flyc's runtime of the same build alone.

FLYC_HIP_CALL flycEmuInspect(const std::byte *image, size_t bytes, std::string *target,
                             std::vector<std::string> *kernels) {
  return call([&](Platform &) {
    isa::CodeObject object = isa::CodeObject::load({image, bytes});
    required(target) = isa::archName(object.arch());
    for (const isa::Kernel &kernel : object.kernels())
      required(kernels).push_back(kernel.name);
  });
}

/// There is a graph for each rank.
FLYC_HIP_CALL flycEmuEstimate(const char *target, Graph *const *executables, size_t count,
                              const EstimateOptions *options, Estimate *result) {
  return callTiming([&](Platform &platform) {
    required(count == 0 ? nullptr : executables);
    std::vector<timing::Commands> ranks;
    ranks.reserve(count);
    for (const Graph *executable : std::span(executables, count))
      ranks.push_back(commandsOf(platform, *platform.executableGraphs.at(executable)));
    required(result) =
        timing::estimate(ranks, isa::parseArch(&required(target)), required(options));
  });
}

/// For calibration: samples a graph of the current device. The recording outlives the graph, its
/// module and its memory, and lasts until the process ends.
FLYC_HIP_CALL flycEmuRecord(Graph *executable, const char *product, KeptRecording **recording) {
  return callTiming([&](Platform &platform) {
    const timing::Product &chosen =
        timing::productOf(platform.currentDevice().arch, &required(product));
    timing::Commands commands = commandsOf(platform, *platform.executableGraphs.at(executable));
    required(recording) = recordings().add({timing::Recording(commands, chosen), &chosen});
  });
}

/// The time of a recording, with `count` of its product's parameters replaced.
FLYC_HIP_CALL flycEmuReplay(KeptRecording *handle, size_t count, const char *const *names,
                            const double *values, double *microseconds) {
  return callTiming([&](Platform &) {
    std::shared_ptr<KeptRecording> kept = recordings().at(handle);
    timing::Product product = *kept->product;
    for (size_t i = 0; i < count; ++i) {
      if (!(values[i] > 0))
        refuse(HipError::InvalidValue, "{} must be positive, not {}", names[i], values[i]);
      parameterOf(product.parameters, names[i]) = values[i];
    }
    required(microseconds) = kept->recording.microseconds(product);
  });
}

} // namespace flyc::emu
