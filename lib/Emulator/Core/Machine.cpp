// The products that the emulator presents itself as.
#include "Emulator/Core/Machine.h"

#include <algorithm>

namespace flyc::emu {

const Machine &machineOf(isa::Arch arch) {
  // In the order of isa::Arch.
  static constexpr Machine machines[] = {
      {"MI300X", ":sramecc+:xnack-", 9, 4, 304, 2100000, 192, 64 << 10, 512, 8, 512},
      {"MI355X", ":sramecc+:xnack-", 9, 5, 256, 2400000, 288, 160 << 10, 1280, 8, 512},
      {"Radeon AI PRO R9700", "", 12, 0, 32, 2920000, 32, 128 << 10, 512, 16, 1536},
      {"MI455X", "", 12, 5, 256, 2400000, 432, 320 << 10, 2048, 16, 1024},
  };
  return machines[size_t(arch)];
}

unsigned workgroupsPerUnit(isa::Arch arch, const isa::KernelDescriptor &descriptor, unsigned waves,
                           uint32_t ldsBytes) {
  const Machine &machine = machineOf(arch);
  unsigned vgprs = descriptor.allocatedVgprs * descriptor.waveSize / isa::defaultWaveSize(arch);
  unsigned wavesPerSimd =
      std::min(machine.wavesPerSimd, machine.vgprsPerSimd / std::max(vgprs, 1U));
  unsigned workgroups = 4 * wavesPerSimd / waves;
  if (uint32_t granules = (ldsBytes + machine.ldsGranule - 1) / machine.ldsGranule)
    workgroups = std::min(workgroups, machine.ldsBytesPerUnit / machine.ldsGranule / granules);
  return workgroups;
}

} // namespace flyc::emu
