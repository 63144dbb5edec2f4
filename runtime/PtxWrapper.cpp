#include "PtxWrapper.h"

#include "ElfNote.h"
#include "Support/Fail.h"
#include "flyc/Artifact.h"

#include <elf.h>

namespace flyc {
namespace {

constexpr char ptxSection[] = ".flyc.ptx";

std::string withoutComments(std::string_view ptx) {
  std::string code;
  while (!ptx.empty()) {
    if (ptx.starts_with("//") || ptx.starts_with("/*")) {
      const std::string_view closing = ptx.starts_with("//") ? "\n" : "*/";
      const size_t end = ptx.find(closing, 2);
      ptx.remove_prefix(end == std::string_view::npos ? ptx.size() : end + closing.size());
      code += ' ';
    } else {
      code += ptx.front();
      ptx.remove_prefix(1);
    }
  }
  return code;
}

} // namespace

std::string_view findPtx(std::span<const std::byte> elf) {
  const auto section = findSection(elf, ptxSection);
  if (!section)
    fail("its target is NVIDIA's, but it has no section {}", ptxSection);
  const std::string_view text(reinterpret_cast<const char *>(section->data()), section->size());
  if (text.size() < 2 || text.find('\0') != text.size() - 1)
    fail("the PTX must be text, with one zero byte at its end");
  return text.substr(0, text.size() - 1);
}

bool waitsForEarlierKernel(std::string_view ptx, std::string_view symbol) {
  const std::string code = withoutComments(ptx);
  const size_t start = code.find(fmt::format(".entry {}(", symbol));
  if (start == std::string::npos)
    return false;
  // A wait that is mistaken for this kernel's would let it race, so only its own body counts.
  const size_t end = std::min(code.find(".entry", start + 1), code.find(".func", start));
  return code.find("griddepcontrol.wait;", start) < end;
}

Artifact Artifact::fromPtx(std::string_view ptx, const Plan &plan) {
  if (!isNvidia(plan.arch))
    fail("PTX is for NVIDIA's targets, but the plan is for {}", plan.arch);
  const std::string text(ptx);
  const auto withZero = std::as_bytes(std::span(text.c_str(), text.size() + 1));
  return fromCodeObject(appendSection(makeEmptyElf(EM_CUDA), ptxSection, SHT_PROGBITS, withZero),
                        plan);
}

std::string_view Artifact::ptx() const {
  return isNvidia(plan().arch) ? findPtx(bytes()) : std::string_view();
}

} // namespace flyc
