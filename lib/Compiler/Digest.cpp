// Hashes for cache keys, and the identity of the code that compiles.
#include "Compiler/Digest.h"

#include "Support/Fail.h"
#include "Support/Files.h"
#include "Support/Rounding.h"
#include "flyc/Artifact.h"

#include <link.h>
#include <llvm-c/Core.h>
#include <llvm/Support/BLAKE3.h>

#include <cstring>
#include <filesystem>
#include <span>

namespace flyc {
namespace {

struct Module {
  ElfW(Addr) base = 0;
  std::span<const ElfW(Phdr)> segments;
  std::string path;
};

Module moduleHolding(const void *address) {
  struct Search {
    ElfW(Addr) address;
    Module found;
  } search{reinterpret_cast<ElfW(Addr)>(address), {}};
  auto visit = [](dl_phdr_info *info, size_t, void *context) {
    Search &search = *static_cast<Search *>(context);
    const std::span segments(info->dlpi_phdr, info->dlpi_phnum);
    for (const ElfW(Phdr) &segment : segments) {
      const ElfW(Addr) offset = search.address - info->dlpi_addr - segment.p_vaddr;
      if (segment.p_type == PT_LOAD && offset < segment.p_memsz) {
        search.found = {info->dlpi_addr, segments,
                        *info->dlpi_name ? info->dlpi_name : "/proc/self/exe"};
        return 1;
      }
    }
    return 0;
  };
  if (!dl_iterate_phdr(visit, &search))
    fail("no loaded library holds the address {}", address);
  return search.found;
}

/// The linker's hash of the module. It is read from memory, since the file may have been replaced.
std::string_view linkerBuildId(const Module &module) {
  for (const ElfW(Phdr) &segment : module.segments) {
    if (segment.p_type != PT_NOTE)
      continue;
    const size_t alignment = segment.p_align == 8 ? 8 : 4;
    auto aligned = [&](size_t offset) { return roundUp(offset, alignment); };
    const char *notes = reinterpret_cast<const char *>(module.base + segment.p_vaddr);
    for (size_t offset = 0; offset + sizeof(ElfW(Nhdr)) <= segment.p_memsz;) {
      ElfW(Nhdr) note;
      std::memcpy(&note, notes + offset, sizeof note);
      const size_t name = offset + sizeof note, contents = aligned(name + note.n_namesz);
      if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 &&
          std::memcmp(notes + name, "GNU", 4) == 0)
        return {notes + contents, note.n_descsz};
      offset = aligned(contents + note.n_descsz);
    }
  }
  return {};
}

} // namespace

std::string digest(const std::vector<std::string_view> &parts) {
  llvm::BLAKE3 hasher;
  for (std::string_view part : parts) {
    hasher.update(std::to_string(part.size()) + ':');
    hasher.update(llvm::StringRef(part));
  }
  std::string text;
  for (uint8_t byte : hasher.final()) {
    text += "0123456789abcdef"[byte >> 4];
    text += "0123456789abcdef"[byte & 15];
  }
  return text;
}

std::string buildIdentity(const void *address) {
  const Module module = moduleHolding(address);
  const std::string_view id = linkerBuildId(module);
  return id.empty() ? digest({readFile(module.path)}) : digest({id});
}

std::string modulePath(const void *address) {
  return std::filesystem::weakly_canonical(moduleHolding(address).path);
}

const std::string &compilerIdentity() {
  static const std::string identity = digest({
      buildIdentity(reinterpret_cast<const void *>(&compilerIdentity)),
      buildIdentity(reinterpret_cast<const void *>(&detail::encodePlanNote)),
      buildIdentity(reinterpret_cast<const void *>(&LLVMContextCreate)),
  });
  return identity;
}

} // namespace flyc
