// Opens a plugin, from a file or fresh from the host compiler, and lets it register its kernels.
#include "Compiler/Digest.h"
#include "Compiler/HostCompiler.h"
#include "Support/Fail.h"
#include "Support/FileKind.h"
#include "Support/Files.h"
#include "flyc/Jit.h"
#include "flyc/Registry.h"

#include <dlfcn.h>
#include <elf.h>
#include <sys/mman.h>

#include <cstring>
#include <filesystem>
#include <mutex>

namespace flyc {
namespace {

namespace fs = std::filesystem;

/// The dynamic loader maps a file without checking its length, and dies on a truncated one.
void requireWholeLibrary(const std::string &image, const std::string &path) {
  Elf64_Ehdr header;
  if (image.size() < sizeof header || !image.starts_with(ELFMAG))
    fail("{} is not a shared library", path);
  std::memcpy(&header, image.data(), sizeof header);
  if (header.e_machine == EM_AMDGPU)
    fail("{} is a code object and not a plugin; name it .hsaco", path);
  auto require = [&](uint64_t offset, uint64_t size) {
    if (offset > image.size() || size > image.size() - offset)
      fail("{} is truncated: it ends after {} bytes", path, image.size());
  };
  require(header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr));
  for (size_t i = 0; i < header.e_phnum; ++i) {
    Elf64_Phdr segment;
    std::memcpy(&segment, image.data() + header.e_phoff + i * sizeof segment, sizeof segment);
    require(segment.p_offset, segment.p_filesz);
  }
}

void *openLibrary(const std::string &file, const std::string &shownAs) {
  void *library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library)
    fail("cannot load {}: {}", shownAs, dlerror());
  return library;
}

/// The loader knows a library by its path. Each image lives in a memory file that is never closed,
/// so that its path is never used again, and no folder has to allow execution.
void *openImage(const std::string &image, const std::string &shownAs) {
  static std::mutex mutex;
  static std::map<std::string, void *> opened;
  const std::lock_guard lock(mutex);
  void *&library = opened[digest({image})];
  if (library)
    return library;
  const int descriptor = memfd_create("flyc-plugin", MFD_CLOEXEC);
  if (descriptor < 0)
    fail("cannot load {}: {}", shownAs, std::strerror(errno));
  // By process number, since a debugger would take /proc/self for its own.
  const std::string file =
      fmt::format("{}/fd/{}", fs::canonical("/proc/self").string(), descriptor);
  writeFile(file, image);
  return library = openLibrary(file, shownAs);
}

std::vector<std::string> registerKernels(Registry &registry, void *library,
                                         const std::string &path) {
  const auto entry = reinterpret_cast<decltype(&flycRegister)>(dlsym(library, "flycRegister"));
  if (!entry)
    fail("{} registers no kernel\n"
         "  note: include <flyc/Registry.h> and define, outside any namespace,\n"
         "    extern \"C\" void flycRegister(flyc::Registry &registry) {{ "
         "registry.add(\"name\", myKernel); }}",
         path);
  const auto version =
      reinterpret_cast<decltype(&flycPluginVersion)>(dlsym(library, "flycPluginVersion"));
  if (version && version() != flycPluginVersion())
    fail("{} was built for version {} of flyc's plugin interface, and this is version {}; "
         "build it again",
         path, version(), flycPluginVersion());

  Registry extended = registry;
  try {
    entry(extended);
  } catch (const std::exception &error) {
    fail("{}: {}", path, error.what());
  } catch (...) {
    fail("{}: flycRegister threw something that is not a std::exception", path);
  }
  std::vector<std::string> added = extended.names();
  std::erase_if(added, [&](const std::string &name) { return registry.contains(name); });
  if (added.empty())
    fail("{} registers no kernel: its flycRegister never calls registry.add", path);
  registry = std::move(extended);
  return added;
}

} // namespace

Plugin loadPlugin(Registry &registry, const std::string &path, const PluginOptions &options) {
  const FileKind kind = kindOfFile(path);
  if (kind != FileKind::Source && kind != FileKind::SharedLibrary)
    fail("{} is neither a C++ source (.cpp, .cc, .cxx) nor a shared library (.so)", path);
  if (kind == FileKind::SharedLibrary) {
    requireWholeLibrary(readFile(path), path);
    const std::string file = fs::absolute(path);
    return {registerKernels(registry, openLibrary(file, path), path), {file}};
  }
  // The host compiler would answer a missing file, or UTF-16, with pages of noise.
  readTextFile(path);
  const HostLibrary built = buildHostLibrary(path, options);
  return {registerKernels(registry, openImage(built.image, path), path), built.dependencies,
          built.warnings};
}

} // namespace flyc
