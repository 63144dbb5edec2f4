// The names of the narrow float formats.
#include "Emulator/Alu/Minifloat.h"

#include "Support/Fail.h"

namespace flyc::emu {

const FloatFormat &formatNamed(std::string_view name, isa::Arch arch) {
  const bool fnuz = arch == isa::Arch::Gfx942;
  const std::pair<std::string_view, const FloatFormat *> names[] = {
      {"f32", &formats::f32},
      {"f16", &formats::f16},
      {"bf16", &formats::bf16},
      {"fp8", fnuz ? &formats::e4m3fnuz : &formats::e4m3},
      {"bf8", fnuz ? &formats::e5m2fnuz : &formats::e5m2},
      {"fp6", &formats::e2m3},
      {"bf6", &formats::e3m2},
      {"fp4", &formats::e2m1},
  };
  for (const auto &[candidate, format] : names)
    if (candidate == name)
      return *format;
  fail("no float format is called '{}'", name);
}

} // namespace flyc::emu
