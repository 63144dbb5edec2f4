// The part of comgr's C interface that linking needs, declared here so that building needs no ROCm.
#include "Compiler/Comgr.h"

#include "Compiler/Digest.h"
#include "Compiler/Toolchain.h"
#include "Support/Fail.h"
#include "Support/Files.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <filesystem>
#include <mutex>

namespace flyc {
namespace {

/// Each of comgr's objects is such a handle.
struct Handle {
  uint64_t value = 0;
};

enum DataKind : int { Log = 5, Relocatable = 7, Executable = 8 };

std::vector<std::string> candidatePaths() {
  if (std::string chosen = environmentValue("FLYC_COMGR"); !chosen.empty())
    return {chosen};
  std::vector<std::string> folders = {"", "/opt/rocm/lib/"}, paths;
  if (const std::string rocm = environmentValue("ROCM_PATH"); !rocm.empty())
    folders.insert(folders.begin(), rocm + "/lib/");
  for (const std::string &folder : folders)
    for (const char *name : {"libamd_comgr.so.3", "libamd_comgr.so.2"})
      paths.push_back(folder + name);
  return paths;
}

class Comgr {
public:
  Comgr() {
    std::string reason = "no libamd_comgr was found; install ROCm, or set FLYC_COMGR to its path";
    for (const std::string &path : candidatePaths()) {
      library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
      if (library)
        break;
      if (std::error_code ignored; std::filesystem::exists(path, ignored))
        reason = dlerror();
    }
    if (!library)
      fail("cannot load comgr: {}", reason);
    reinterpret_cast<void (*)(size_t *, size_t *)>(entry("get_version"))(&major, &minor);
  }

  void *entry(std::string_view name) const {
    void *address = dlsym(library, fmt::format("amd_comgr_{}", name).c_str());
    if (!address)
      fail("cannot use comgr: {}", dlerror());
    return address;
  }

  /// The arguments must have exactly the types that comgr declares.
  template <typename... Args>
  bool tryCall(std::string_view name, Args... args) const {
    return reinterpret_cast<int (*)(Args...)>(entry(name))(args...) == 0;
  }

  template <typename... Args>
  void call(std::string_view name, Args... args) const {
    if (!tryCall(name, args...))
      fail("comgr {}: amd_comgr_{} failed", version(), name);
  }

  std::string version() const { return fmt::format("{}.{}", major, minor); }

  /// AMD_COMGR_ACTION_LINK_RELOCATABLE_TO_EXECUTABLE, which version 3 renumbered.
  int linkAction() const {
    if (major != 2 && major != 3)
      fail("comgr {} is not supported: flyc knows versions 2 and 3", version());
    return major == 2 ? 9 : 7;
  }

private:
  void *library = nullptr;
  size_t major = 0, minor = 0;
};

const Comgr &comgr() {
  static const Comgr library;
  return library;
}

/// One of comgr's objects. `make` is the function that gives it, after `arguments`.
class Owned {
public:
  template <typename... Args>
  Owned(const char *release, const char *make, Args... arguments) : release(release) {
    comgr().call(make, arguments..., &handle);
  }
  Owned(const Owned &) = delete;
  Owned &operator=(const Owned &) = delete;
  ~Owned() { comgr().tryCall(release, handle); }

  Handle handle;

private:
  const char *release;
};

/// Empty if `set` holds nothing of that kind.
std::string contentsOf(const Owned &set, DataKind kind) {
  size_t count = 0, size = 0;
  comgr().call("action_data_count", set.handle, kind, &count);
  if (count == 0)
    return {};
  const Owned data("release_data", "action_data_get_data", set.handle, kind, size_t(0));
  comgr().call("get_data", data.handle, &size, static_cast<char *>(nullptr));
  std::string contents(size, '\0');
  comgr().call("get_data", data.handle, &size, contents.data());
  return contents;
}

} // namespace

std::vector<std::byte> linkWithComgr(std::span<const std::byte> object, std::string_view arch) {
  // Older releases keep their linker's state in globals.
  static std::mutex oneAtATime;
  const std::lock_guard lock(oneAtATime);
  const Comgr &api = comgr();

  const Owned action("destroy_action_info", "create_action_info");
  const std::string isa = fmt::format("amdgcn-amd-amdhsa--{}", arch);
  if (!api.tryCall("action_info_set_isa_name", action.handle, isa.c_str()))
    fail("comgr {} does not know {}; use a newer ROCm, or the default linker", api.version(), arch);
  const char *options[] = {"-Wl,--no-undefined"};
  api.call("action_info_set_option_list", action.handle, options, std::size(options));
  api.call("action_info_set_logging", action.handle, true);

  const Owned input("release_data", "create_data", Relocatable);
  api.call("set_data", input.handle, object.size(), reinterpret_cast<const char *>(object.data()));
  api.call("set_data_name", input.handle, "kernel.o");
  const Owned inputs("destroy_data_set", "create_data_set");
  const Owned outputs("destroy_data_set", "create_data_set");
  api.call("data_set_add", inputs.handle, input.handle);
  if (!api.tryCall("do_action", api.linkAction(), action.handle, inputs.handle, outputs.handle))
    fail("comgr {} could not link for {}:\n{}", api.version(), arch, contentsOf(outputs, Log));

  const std::string linked = contentsOf(outputs, Executable);
  const std::span bytes = std::as_bytes(std::span(linked));
  return {bytes.begin(), bytes.end()};
}

std::string comgrIdentity() {
  static const std::string identity = buildIdentity(comgr().entry("get_version"));
  return identity;
}

ToolReport inspectComgr() {
  try {
    return {modulePath(comgr().entry("get_version")), comgr().version()};
  } catch (const Error &error) {
    return {.problem = error.what()};
  }
}

} // namespace flyc
