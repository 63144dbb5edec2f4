// Wraps a framework's DLPack exchange table so that its host tensors claim to be on GPU 1. With the
// mock drivers, real PyTorch tensors then take the path of a real launch.
#include "DLPack.h"

namespace {

using flyc::python::dlpack::ExchangeApi;

ExchangeApi original, disguised;
void *currentStream = nullptr;
DLDeviceType vendor = kDLROCM;

} // namespace

#pragma GCC visibility push(default)
extern "C" {

const ExchangeApi *disguise(const ExchangeApi *api) {
  original = disguised = *api;
  disguised.view = [](void *object, DLTensor *tensor) {
    const int status = original.view(object, tensor);
    tensor->device = {vendor, 1};
    return status;
  };
  disguised.currentStream = [](DLDeviceType type, int32_t, void **stream) {
    *stream = type == vendor ? currentStream : nullptr;
    return 0;
  };
  return &disguised;
}

void setVendor(DLDeviceType type) { vendor = type; }
void setCurrentStream(void *stream) { currentStream = stream; }
}
#pragma GCC visibility pop
