// HIP's calls that capture a stream and replay the graph.
#include "Emulator/Hip/Platform.h"

#include <utility>

namespace flyc::emu {

static CaptureMode checkedMode(int mode) {
  if (unsigned(mode) > unsigned(CaptureMode::Relaxed))
    refuse(HipError::InvalidValue, "{} is no hipStreamCaptureMode", mode);
  return CaptureMode(mode);
}

FLYC_HIP_CALL hipStreamBeginCapture(Stream *handle, int mode) {
  return call([&](Platform &platform) {
    std::shared_ptr<Stream> stream = platform.stream(handle);
    if (stream == stream->device->nullStream)
      refuse(HipError::StreamCaptureUnsupported, "the null stream cannot be captured");
    if (stream->capture)
      refuse(HipError::IllegalState, "the stream is being captured already");
    stream->capture = std::make_shared<Capture>(Capture{.origin = stream.get(),
                                                        .mode = checkedMode(mode),
                                                        .thread = std::this_thread::get_id(),
                                                        .streams = {stream}});
    platform.captures.push_back(stream->capture);
  });
}

FLYC_HIP_CALL hipStreamEndCapture(Stream *handle, Graph **graph) {
  return call([&](Platform &platform) {
    required(graph) = nullptr;
    std::shared_ptr<Stream> stream = platform.stream(handle);
    std::shared_ptr<Capture> capture = stream->capture;
    if (!capture)
      refuse(HipError::IllegalState, "the stream is not being captured");
    if (capture->origin != stream.get())
      refuse(HipError::StreamCaptureUnmatched, "the capture began on another stream");
    if (capture->mode != CaptureMode::Relaxed && capture->thread != std::this_thread::get_id())
      refuse(HipError::StreamCaptureWrongThread, "the capture began on another thread");

    bool isJoined = stream->capturePosition == capture->nodeCounts;
    platform.endCapture(capture);
    if (capture->isSpoiled)
      refuse(HipError::StreamCaptureInvalidated, "an earlier error spoiled the capture");
    if (!isJoined)
      refuse(HipError::StreamCaptureUnjoined, "a forked stream's work was not joined");
    *graph = platform.graphs.add({std::move(capture->nodes)});
  });
}

FLYC_HIP_CALL hipStreamIsCapturing(Stream *handle, int *status) {
  return call([&](Platform &platform) {
    enum { None, Active, Invalidated };
    std::shared_ptr<Capture> capture = platform.stream(handle)->capture;
    required(status) = !capture ? None : capture->isSpoiled ? Invalidated : Active;
  });
}

FLYC_HIP_CALL hipThreadExchangeStreamCaptureMode(int *mode) {
  return call([&](Platform &) {
    *mode = int(std::exchange(thisThread().captureMode, checkedMode(required(mode))));
  });
}

FLYC_HIP_CALL hipGraphInstantiate(Graph **executable, Graph *graph, void **, char *, size_t) {
  return call([&](Platform &platform) {
    Graph *&result = required(executable);
    result = platform.executableGraphs.add(*platform.graphs.at(graph));
  });
}

FLYC_HIP_CALL hipGraphInstantiateWithFlags(Graph **executable, Graph *graph, unsigned long long) {
  return hipGraphInstantiate(executable, graph, nullptr, nullptr, 0);
}

/// Branches run one after another, which HIP allows.
FLYC_HIP_CALL hipGraphLaunch(Graph *executable, Stream *handle) {
  return call([&](Platform &platform) {
    std::shared_ptr<Graph> graph = platform.executableGraphs.at(executable);
    std::shared_ptr<Stream> stream = platform.stream(handle);
    for (const Work &node : graph->nodes)
      if (node.dispatch && !platform.loadedPrograms.contains(node.dispatch->program.get()))
        refuse(HipError::InvalidHandle, "the module of the graph's kernel {} has been unloaded",
               node.dispatch->program->kernel().name);
    for (const Work &node : graph->nodes)
      platform.submit(stream, node);
  });
}

FLYC_HIP_CALL hipGraphDestroy(Graph *graph) {
  return call([&](Platform &platform) { platform.graphs.remove(graph); });
}

FLYC_HIP_CALL hipGraphExecDestroy(Graph *executable) {
  return call([&](Platform &platform) { platform.executableGraphs.remove(executable); });
}

} // namespace flyc::emu
