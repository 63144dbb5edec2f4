// HIP's error codes, and how a call fails with one.
#pragma once

#include <fmt/core.h>

#include <string>

#define FLYC_HIP_ERRORS(X)                                                                         \
  X(InvalidValue, 1)                                                                               \
  X(OutOfMemory, 2)                                                                                \
  X(InvalidConfiguration, 9)                                                                       \
  X(InvalidMemcpyDirection, 21)                                                                    \
  X(NoDevice, 100)                                                                                 \
  X(InvalidDevice, 101)                                                                            \
  X(InvalidImage, 200)                                                                             \
  X(InvalidContext, 201)                                                                           \
  X(NoBinaryForGpu, 209)                                                                           \
  X(FileNotFound, 301)                                                                             \
  X(SharedObjectSymbolNotFound, 302)                                                               \
  X(InvalidHandle, 400)                                                                            \
  X(IllegalState, 401)                                                                             \
  X(NotFound, 500)                                                                                 \
  X(NotReady, 600)                                                                                 \
  X(IllegalAddress, 700)                                                                           \
  X(LaunchOutOfResources, 701)                                                                     \
  X(PeerAccessAlreadyEnabled, 704)                                                                 \
  X(PeerAccessNotEnabled, 705)                                                                     \
  X(HostMemoryAlreadyRegistered, 712)                                                              \
  X(HostMemoryNotRegistered, 713)                                                                  \
  X(LaunchFailure, 719)                                                                            \
  X(NotSupported, 801)                                                                             \
  X(StreamCaptureUnsupported, 900)                                                                 \
  X(StreamCaptureInvalidated, 901)                                                                 \
  X(StreamCaptureMerge, 902)                                                                       \
  X(StreamCaptureUnmatched, 903)                                                                   \
  X(StreamCaptureUnjoined, 904)                                                                    \
  X(StreamCaptureIsolation, 905)                                                                   \
  X(StreamCaptureImplicit, 906)                                                                    \
  X(CapturedEvent, 907)                                                                            \
  X(StreamCaptureWrongThread, 908)                                                                 \
  X(Unknown, 999)

namespace flyc::emu {

/// hipError_t. Each name lacks its "hipError".
enum class HipError : int {
  Success = 0,
#define FLYC_ENUMERATOR(name, code) name = (code),
  FLYC_HIP_ERRORS(FLYC_ENUMERATOR)
#undef FLYC_ENUMERATOR
};

/// Thrown inside a call, and returned from it as a code. flycEmuLastError gives the reason.
struct Refusal {
  HipError code;
  std::string reason;
};

template <typename... Args>
[[noreturn]] void refuse(HipError code, fmt::format_string<Args...> format, Args &&...args) {
  throw Refusal{code, fmt::format(format, std::forward<Args>(args)...)};
}

/// The object that a caller's pointer leads to.
template <typename T>
T &required(T *pointer) {
  if (!pointer)
    refuse(HipError::InvalidValue, "a pointer argument is null");
  return *pointer;
}

} // namespace flyc::emu
