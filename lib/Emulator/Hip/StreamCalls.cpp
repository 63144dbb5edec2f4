// HIP's calls about streams and events.
#include "Emulator/Hip/Platform.h"

namespace flyc::emu {
namespace {

/// A marker after everything that the stream must wait for.
std::shared_ptr<Task> endOf(Platform &platform, const std::shared_ptr<Stream> &stream,
                            std::string_view call) {
  if (stream->capture) {
    stream->capture->isSpoiled = true;
    refuse(HipError::StreamCaptureUnsupported, "{} is not allowed on a stream being captured",
           call);
  }
  if (stream == stream->device->nullStream)
    return platform.submit(stream, {});
  return stream->tasks.empty() ? stream->lastDone : stream->tasks.back();
}

/// Null if it has never been recorded.
std::shared_ptr<Task> markerOf(const Event &event) {
  if (event.capture && !event.capture->hasEnded) {
    event.capture->isSpoiled = true;
    refuse(HipError::CapturedEvent, "the event was recorded in a capture");
  }
  return event.marker;
}

void requireDone(Platform &platform, const std::shared_ptr<Task> &task) {
  if (!platform.scheduler.tryToFinish(task))
    refuse(HipError::NotReady, "a kernel is waiting for other work");
}

/// A stream that waits for a captured event becomes part of the capture.
void joinCapture(const std::shared_ptr<Stream> &stream, const Event &event) {
  Capture &capture = *event.capture;
  if (stream->capture && stream->capture != event.capture) {
    capture.isSpoiled = stream->capture->isSpoiled = true;
    refuse(HipError::StreamCaptureMerge, "the stream and the event belong to different captures");
  }
  if (stream == stream->device->nullStream) {
    capture.isSpoiled = true;
    refuse(HipError::StreamCaptureImplicit, "the null stream cannot join a capture");
  }
  if (!stream->capture)
    capture.streams.push_back(stream);
  stream->capture = event.capture;
  for (auto [other, count] : event.capturePosition)
    stream->capturePosition[other] = std::max(stream->capturePosition[other], count);
}

} // namespace

FLYC_HIP_CALL hipStreamCreateWithFlags(Stream **stream, unsigned flags) {
  return call([&](Platform &platform) {
    constexpr unsigned nonBlocking = 1;
    Stream *&result = required(stream);
    if (flags > nonBlocking)
      refuse(HipError::InvalidValue, "{} are no stream flags", flags);
    result = platform.streams.add({&platform.currentDevice(), flags != nonBlocking});
  });
}

FLYC_HIP_CALL hipStreamCreate(Stream **stream) { return hipStreamCreateWithFlags(stream, 0); }

FLYC_HIP_CALL hipStreamCreateWithPriority(Stream **stream, unsigned flags, int) {
  return hipStreamCreateWithFlags(stream, flags);
}

/// Its queued work still runs.
FLYC_HIP_CALL hipStreamDestroy(Stream *handle) {
  return call([&](Platform &platform) {
    std::shared_ptr<Stream> stream = platform.streams.at(handle);
    if (std::shared_ptr<Capture> capture = stream->capture; capture && capture->origin == handle)
      platform.endCapture(capture);
    platform.streams.remove(handle);
  });
}

FLYC_HIP_CALL hipStreamGetDevice(Stream *handle, int *ordinal) {
  return call(
      [&](Platform &platform) { required(ordinal) = platform.stream(handle)->device->ordinal; });
}

FLYC_HIP_CALL hipStreamSynchronize(Stream *handle) {
  return call([&](Platform &platform) {
    std::shared_ptr<Stream> stream = platform.stream(handle);
    platform.scheduler.finish(endOf(platform, stream, "hipStreamSynchronize"));
    Platform::reportFailure(*stream);
  });
}

FLYC_HIP_CALL hipStreamQuery(Stream *handle) {
  return call([&](Platform &platform) {
    std::shared_ptr<Stream> stream = platform.stream(handle);
    requireDone(platform, endOf(platform, stream, "hipStreamQuery"));
    Platform::reportFailure(*stream);
  });
}

/// Runs the stream as far as it goes. If that is not to its end, all kernels that poll end in a
/// deadlock, whose report gives `reason` and fails the next synchronisation.
FLYC_HIP_CALL flycEmuGiveUp(Stream *handle, const char *reason) {
  return call([&](Platform &platform) {
    std::string_view remark = &required(reason);
    platform.scheduler.finishOrGiveUp(endOf(platform, platform.stream(handle), "flycEmuGiveUp"),
                                      remark);
  });
}

FLYC_HIP_CALL hipStreamWaitEvent(Stream *streamHandle, Event *eventHandle, unsigned flags) {
  return call([&](Platform &platform) {
    std::shared_ptr<Stream> stream = platform.stream(streamHandle);
    std::shared_ptr<Event> event = platform.events.at(eventHandle);
    if (flags != 0)
      refuse(HipError::InvalidValue, "the emulator's hipStreamWaitEvent takes no flags");
    if (event->capture && !event->capture->hasEnded)
      return joinCapture(stream, *event);
    if (event->marker && stream->capture) {
      stream->capture->isSpoiled = true;
      refuse(HipError::StreamCaptureIsolation,
             "a capture cannot wait for an event from outside it");
    }
    if (event->marker)
      platform.scheduler.enqueue(stream, {stream->device}, event->marker);
  });
}

FLYC_HIP_CALL hipEventCreateWithFlags(Event **event, unsigned flags) {
  return call([&](Platform &platform) {
    constexpr unsigned disableTiming = 2;
    Event *&result = required(event);
    result = platform.events.add({&platform.currentDevice(), (flags & disableTiming) == 0});
  });
}

FLYC_HIP_CALL hipEventCreate(Event **event) { return hipEventCreateWithFlags(event, 0); }

FLYC_HIP_CALL hipEventDestroy(Event *event) {
  return call([&](Platform &platform) { platform.events.remove(event); });
}

FLYC_HIP_CALL hipEventRecord(Event *eventHandle, Stream *streamHandle) {
  return call([&](Platform &platform) {
    std::shared_ptr<Event> event = platform.events.at(eventHandle);
    std::shared_ptr<Stream> stream = platform.stream(streamHandle);
    if (event->device != stream->device)
      refuse(HipError::InvalidHandle, "the event is device {}'s, and the stream device {}'s",
             event->device->ordinal, stream->device->ordinal);
    event->marker = stream->capture ? nullptr : platform.submit(stream, {});
    event->capture = stream->capture;
    event->capturePosition = stream->capturePosition;
  });
}

FLYC_HIP_CALL hipEventSynchronize(Event *handle) {
  return call([&](Platform &platform) {
    std::shared_ptr<Event> event = platform.events.at(handle);
    platform.scheduler.finish(markerOf(*event));
    Platform::reportFailure(*event);
  });
}

FLYC_HIP_CALL hipEventQuery(Event *handle) {
  return call([&](Platform &platform) {
    std::shared_ptr<Event> event = platform.events.at(handle);
    requireDone(platform, markerOf(*event));
    Platform::reportFailure(*event);
  });
}

/// This is the time that the host took to emulate the work.
FLYC_HIP_CALL hipEventElapsedTime(float *milliseconds, Event *start, Event *stop) {
  return call([&](Platform &platform) {
    auto timeOf = [&](const Event *handle) {
      std::shared_ptr<Event> event = platform.events.at(handle);
      std::shared_ptr<Task> marker = markerOf(*event);
      if (!marker || !event->isTimed)
        refuse(HipError::InvalidHandle, "an event is not timed, or has not been recorded");
      if (!marker->isDone)
        refuse(HipError::NotReady, "an event has not been waited for");
      return marker->endTime;
    };
    required(milliseconds) =
        std::chrono::duration<float, std::milli>(timeOf(stop) - timeOf(start)).count();
  });
}

} // namespace flyc::emu
