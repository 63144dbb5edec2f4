// Opens libcuda, binds its entry points and words its errors.
#include "CudaLibrary.h"

#include "Support/Fail.h"

#include <dlfcn.h>
#include <link.h>

#include <cstdlib>

namespace flyc {

CudaLibrary::CudaLibrary() {
  const char *chosen = std::getenv("FLYC_CUDA_LIBRARY");
  // Asked for by this name, the loader gives the copy that PyTorch has, or will have.
  void *handle = dlopen(chosen && *chosen ? chosen : "libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!handle)
    fail("cannot load NVIDIA's driver ({})", dlerror());
  link_map *map = nullptr;
  if (dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void *>(&map)) == 0)
    file = map->l_name;

  auto find = [&](const char *name) {
    void *symbol = dlsym(handle, name);
    if (!symbol)
      fail("{} has no {}; flyc needs a driver for CUDA 12 or later", file, name);
    return symbol;
  };
#define FLYC_BIND(name, ...) name = reinterpret_cast<decltype(name)>(find(#name));
  FLYC_CUDA_ENTRY_POINTS(FLYC_BIND)
#undef FLYC_BIND
}

const CudaLibrary &CudaLibrary::get() {
  static const CudaLibrary *library = new CudaLibrary;
  return *library;
}

int CudaLibrary::countDevices() const {
  int count = 0;
  int status = cuInit(0);
  if (status == cuda::success)
    status = cuDeviceGetCount(&count);
  if (status != cuda::success || count == 0)
    fail("CUDA {} ({}) finds no device: {}", version(), file,
         status == cuda::success ? "it counts none" : explain(status));
  return count;
}

std::string CudaLibrary::version() const {
  int number = 0;
  if (cuDriverGetVersion(&number) != cuda::success || number == 0)
    return "of unknown version";
  return fmt::format("{}.{}", number / 1000, number / 10 % 100);
}

std::string CudaLibrary::explain(int status) const {
  const char *name = nullptr, *meaning = nullptr;
  if (cuGetErrorName(status, &name) != cuda::success ||
      cuGetErrorString(status, &meaning) != cuda::success)
    return fmt::format("error {}", status);
  return fmt::format("{}: {}", name, meaning);
}

void CudaLibrary::raise(int status, std::string_view call) const {
  const bool isOfCapture =
      status >= cuda::errorFirstOfCapture && status <= cuda::errorLastOfCapture;
  fail("{} failed with {}{}", call, explain(status),
       isOfCapture ? "; nothing may allocate, free or synchronise while a graph is captured" : "");
}

} // namespace flyc
