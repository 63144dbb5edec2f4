// Names and limits of the supported GPUs.
#include "ISA/Arch.h"

#include "Support/Fail.h"
#include "Support/Spelling.h"

#include <array>

namespace flyc::isa {
namespace {

struct Row {
  std::string_view name;
  uint32_t maxLdsKiB;
};

constexpr std::array<Row, 4> rows = {
    {{"gfx942", 64}, {"gfx950", 160}, {"gfx1201", 64}, {"gfx1250", 320}}};

} // namespace

std::string_view archName(Arch arch) { return rows[size_t(arch)].name; }

uint32_t maxLdsBytes(Arch arch) { return rows[size_t(arch)].maxLdsKiB * 1024; }

Arch parseArch(std::string_view name) {
  std::string_view processor = name.substr(0, name.find(':'));
  std::vector<std::string> known;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (rows[i].name == processor)
      return Arch(i);
    known.emplace_back(rows[i].name);
  }
  if (processor.starts_with("sm_"))
    fail("{} is NVIDIA's, and only AMD's targets are emulated and checked", processor);
  fail("{}", unknownName("target", processor, known));
}

} // namespace flyc::isa
