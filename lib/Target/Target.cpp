#include "flyc/Target.h"

#include "Support/Fail.h"
#include "Support/Spelling.h"
#include "Target/Atoms.h"

#include <algorithm>

namespace flyc {

std::span<const Target> Target::all() {
  static const std::vector<Target> table = {
      {.name = "gfx942",
       .family = Family::Gfx9,
       .waveSize = 64,
       .computeUnits = 304,
       .dies = 8,
       .sharedBytes = 64 << 10,
       .sharedBanks = 32,
       .registers = 512,
       .e4m3 = f8e4m3fnuz,
       .e5m2 = f8e5m2fnuz,
       .bufferRules = {.flags = 0x27000, .immediate = 0xfff},
       .dmaBytes = 4,
       .mmaAtoms = atoms::gfx942()},
      {.name = "gfx950",
       .family = Family::Gfx9,
       .waveSize = 64,
       .computeUnits = 256,
       .dies = 8,
       .sharedBytes = 160 << 10,
       .sharedBanks = 64,
       .registers = 512,
       .e4m3 = f8e4m3,
       .e5m2 = f8e5m2,
       .bufferRules = {.flags = 0x27000, .immediate = 0xfff},
       .dmaBytes = 16,
       .hasLaneSwaps = true,
       .hasFp4Conversions = true,
       .hasBf16Conversions = true,
       .transposingReads = {{16, 8, 16, "ds.read.tr16.b64"},
                            {8, 8, 16, "ds.read.tr8.b64"},
                            {4, 8, 16, "ds.read.tr4.b64"}},
       .mmaAtoms = atoms::gfx950()},
      {.name = "gfx1201",
       .family = Family::Gfx12,
       .waveSize = 32,
       .computeUnits = 32,
       .dies = 1,
       .sharedBytes = 64 << 10,
       .sharedBanks = 32,
       .registers = 256,
       .e4m3 = f8e4m3,
       .e5m2 = f8e5m2,
       .bufferRules = {.flags = 0x31027000, .immediate = 0x7fffff},
       .mmaAtoms = atoms::gfx1201()},
      {.name = "gfx1250",
       .family = Family::Gfx12,
       .waveSize = 32,
       .computeUnits = 256,
       .dies = 8,
       .sharedBytes = 320 << 10,
       .sharedBanks = 64,
       .registers = 1024,
       .e4m3 = f8e4m3,
       .e5m2 = f8e5m2,
       .bufferRules = {.flags = 0, .immediate = 0x7fffff, .checksEachDword = false},
       .hasTensorDma = true,
       .hasBf16Conversions = true,
       .transposingReads = {{16, 16, 8, "ds.load.tr16.b128"}},
       .mmaAtoms = atoms::gfx1250()},
      {.name = "sm_90",
       .family = Family::Nvidia,
       .waveSize = 32,
       .computeUnits = 132,
       .dies = 1,
       .sharedBytes = 227 << 10,
       .sharedBanks = 32,
       .registers = 255,
       .e4m3 = f8e4m3,
       .e5m2 = f8e5m2,
       .bufferRules = {.flags = 0, .immediate = 0x7fffff, .checksEachDword = false},
       .dmaBytes = 16,
       .hasBf16Conversions = true,
       .transposingReads = {{16, 16, 32, "ldmatrix.sync.aligned.m8n8.x4.trans.b16"}},
       .mmaAtoms = atoms::sm90()},
  };
  return table;
}

std::span<const Target> Target::amd() {
  return {all().begin(), std::ranges::partition_point(all(), &Target::isAmd)};
}

const Target &Target::get(std::string_view name) {
  std::vector<std::string> names;
  for (const Target &target : all()) {
    if (target.name == name)
      return target;
    names.emplace_back(target.name);
  }
  throw Error(unknownName("target", name, names));
}

const MmaAtom &Target::mmaAtom(DType type, const AtomChoice &choice, Loc loc) const {
  const DType b = choice.b.value_or(type);
  for (const MmaAtom &atom : mmaAtoms)
    if (atom.a == type && atom.b == b && atom.m == choice.rows &&
        (choice.k == 0 || atom.k == choice.k))
      return atom;
  fail(loc, "{0} has no {1}x{1}{2} matrix instruction for {3} times {4}", name, choice.rows,
       choice.k ? fmt::format("x{}", choice.k) : "", flyc::name(type), flyc::name(b));
}

const Target::TransposingRead *Target::transposingRead(int elementBits) const {
  for (const TransposingRead &read : transposingReads)
    if (read.elementBits == elementBits)
      return &read;
  return nullptr;
}

const MmaAtom *atoms::find(std::string_view instruction, DType a, DType b) {
  for (const Target &target : Target::all())
    for (const MmaAtom &atom : target.mmaAtoms)
      if (atom.instruction == instruction && atom.a == a && atom.b == b)
        return &atom;
  return nullptr;
}

} // namespace flyc
