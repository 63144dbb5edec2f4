#include "PtxWrapper.h"

#include "ElfNote.h"
#include "Support/Fail.h"
#include "flyc/Cuda.h"

#include <elf.h>

namespace flyc {
namespace {

constexpr char ptxSection[] = ".flyc.ptx";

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
  const size_t start = ptx.find(fmt::format(".entry {}(", symbol));
  return start != std::string_view::npos &&
         ptx.find("griddepcontrol.wait;", start) < ptx.find(".entry ", start + 1);
}

Artifact wrapPtx(std::string_view ptx, const Plan &plan) {
  if (!isNvidia(plan.arch))
    fail("PTX is for NVIDIA's targets, but the plan is for {}", plan.arch);
  const std::string text(ptx);
  const auto withZero = std::as_bytes(std::span(text.c_str(), text.size() + 1));
  return Artifact::fromCodeObject(
      appendSection(makeEmptyElf(EM_CUDA), ptxSection, SHT_PROGBITS, withZero), plan);
}

std::string_view ptxOf(const Artifact &artifact) {
  return isNvidia(artifact.plan().arch) ? findPtx(artifact.bytes()) : std::string_view();
}

} // namespace flyc
