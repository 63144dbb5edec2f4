// Captures work on emulated devices, and hands it to the emulator's timing model.
#include "flyc/Estimate.h"

#include "HipLibrary.h"
#include "State.h"
#include "Support/Fail.h"

namespace flyc {
namespace {

Owned capture(const Stream &stream, const std::function<void()> &work) {
  const Device::State &device = stream.device().state();
  // The inner capture keeps the runtime's rules, and the outer one yields the driver's handle.
  const Graph graph = Graph::capture(stream, work);
  device.driver->beginCapture(stream.handle());
  graph.replay(stream);
  return device.own(Driver::Resource::Graph, device.driver->endCapture(stream.handle()));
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

} // namespace flyc
