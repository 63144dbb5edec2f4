// Finds a HIP library, binds its entry points and words its errors.
#include "HipLibrary.h"

#include "InterruptWatch.h"
#include "Support/Fail.h"

#include <dlfcn.h>
#include <link.h>

#include <atomic>
#include <cstdlib>
#include <vector>

namespace flyc {
namespace {

std::atomic<bool> shuttingDown = false;

/// Exit handlers run newest first, so this one runs before any that HIP has registered so far.
void watchForExit() {
  std::atexit([] { shuttingDown = true; });
}

/// A second copy of HIP would not know the streams and memory of the first, such as PyTorch's.
std::string alreadyMappedHip() {
  std::string path;
  dl_iterate_phdr(
      [](dl_phdr_info *info, size_t, void *result) {
        const std::string_view name = info->dlpi_name;
        if (!name.substr(name.rfind('/') + 1).starts_with("libamdhip64"))
          return 0;
        *static_cast<std::string *>(result) = name;
        return 1;
      },
      &path);
  return path;
}

std::vector<std::string> hipCandidates() {
  if (const char *chosen = std::getenv("FLYC_HIP_LIBRARY"); chosen && *chosen)
    return {chosen};
  if (std::string mapped = alreadyMappedHip(); !mapped.empty())
    return {mapped};

  std::vector<std::string> folders = {"", "/opt/rocm/lib/"};
  if (const char *root = std::getenv("ROCM_PATH"); root && *root)
    folders.insert(folders.begin(), std::string(root) + "/lib/");
  std::vector<std::string> candidates;
  for (const std::string &folder : folders)
    for (const char *name : {"libamdhip64.so.7", "libamdhip64.so.6"})
      candidates.push_back(folder + name);
  candidates.emplace_back("libamdhip64.so");
  return candidates;
}

void *openRealHip() {
  std::string reason;
  for (const std::string &candidate : hipCandidates()) {
    if (void *handle = dlopen(candidate.c_str(), RTLD_NOW | RTLD_LOCAL))
      return handle;
    // A library that is there but will not load says more than one that is not there.
    const std::string message = dlerror();
    if (reason.empty() || !message.starts_with(candidate + ": cannot open"))
      reason = message;
  }
  fail("cannot load HIP from ROCm 6 or 7 ({})", reason);
}

void *openEmulator() {
  Dl_info self{};
  dladdr(reinterpret_cast<void *>(&openEmulator), &self);
  const std::string runtime = self.dli_fname ? self.dli_fname : "";
  const std::string path = runtime.substr(0, runtime.rfind('/') + 1) + "libflyc_hipemu.so";
  void *handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!handle)
    fail("cannot load the emulator, which a build with FLYC_COMPILER=OFF lacks ({})", dlerror());
  return handle;
}

} // namespace

HipLibrary::HipLibrary(void *handle, bool isEmulator) {
  link_map *map = nullptr;
  if (dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void *>(&map)) == 0)
    file = map->l_name;

  auto find = [&](const char *name) {
    // ROCm 6 revised some structures, and gave the calls that use the new ones a suffix.
    void *symbol = dlsym(handle, (std::string(name) + "R0600").c_str());
    if (!symbol)
      symbol = dlsym(handle, name);
    if (!symbol)
      fail("{} has no {}; flyc needs HIP from ROCm 6 or 7", file, name);
    return symbol;
  };
#define FLYC_BIND(name, ...) name = reinterpret_cast<decltype(name)>(find(#name));
  FLYC_HIP_ENTRY_POINTS(FLYC_BIND)
  if (isEmulator) {
    FLYC_EMULATOR_ENTRY_POINTS(FLYC_BIND)
  }
#undef FLYC_BIND

  if (isEmulator)
    flycEmuSetInterruptFlag(&InterruptWatch::flag());
  else
    tolerate(hipInit(0)); // countDevices gives the reason
  watchForExit();
}

const HipLibrary &HipLibrary::real() {
  static const HipLibrary *library = new HipLibrary(openRealHip(), false);
  return *library;
}

const HipLibrary &HipLibrary::emulator() {
  static const HipLibrary *library = new HipLibrary(openEmulator(), true);
  return *library;
}

bool HipLibrary::isShuttingDown() { return shuttingDown; }

int HipLibrary::countDevices() const {
  int count = 0;
  const int status = hipGetDeviceCount(&count);
  tolerate(status);
  if (status != hip::success || count == 0)
    fail("HIP {} ({}) finds no device: {}", version(), file,
         status == hip::success ? "it counts none" : hipGetErrorName(status));
  return count;
}

std::string HipLibrary::version() const {
  int number = 0;
  tolerate(hipRuntimeGetVersion(&number));
  if (number == 0)
    return "of unknown version";
  return fmt::format("{}.{}", number / 10'000'000, number / 100'000 % 100);
}

void HipLibrary::raise(int status, std::string_view call) const {
  std::string detail = isEmulator() ? flycEmuLastError() : "";
  hipGetLastError();
  if (detail.empty() && status >= hip::errorFirstOfCapture && status <= hip::errorLastOfCapture)
    detail = "nothing may allocate, free or synchronise while a graph is captured";
  fail("{} failed with {}{}{}", call, hipGetErrorName(status), detail.empty() ? "" : ": ", detail);
}

} // namespace flyc
