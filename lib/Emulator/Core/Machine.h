// The products that the emulator presents itself as.
#pragma once

#include "ISA/CodeObject.h"

namespace flyc::emu {

struct Machine {
  const char *product;
  /// What HIP appends to the target's name.
  const char *features;
  unsigned major;
  unsigned minor;
  /// CUs on gfx9, and WGPs on gfx12. Each has four SIMDs.
  unsigned units;
  unsigned clockKilohertz;
  unsigned memoryGibibytes;
  uint32_t ldsBytesPerUnit;
  uint32_t ldsGranule;
  unsigned wavesPerSimd;
  /// In registers of a wave of the default size.
  unsigned vgprsPerSimd;
};

const Machine &machineOf(isa::Arch arch);

/// How many workgroups one unit holds at once.
unsigned workgroupsPerUnit(isa::Arch arch, const isa::KernelDescriptor &descriptor, unsigned waves,
                           uint32_t ldsBytes);

} // namespace flyc::emu
