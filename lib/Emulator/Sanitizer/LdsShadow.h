// Finds races, unwaited copies and reads of unwritten bytes in one workgroup's LDS.
#pragma once

#include "Emulator/Sanitizer/Flags.h"
#include "Emulator/Sanitizer/LdsFootprints.h"

namespace flyc::emu {

class LdsShadow {
public:
  explicit LdsShadow(size_t ldsBytes)
      : footprints(ldsBytes), pages((ldsBytes + pageBytes - 1) / pageBytes) {}

  void clear();
  /// Throws a Fault, or defers one to the cluster. The access is within LDS.
  void check(ResidentWave &wave, const Access &access);

  Flags flags;

private:
  static constexpr size_t pageBytes = 4096;
  using Page = std::array<Granule, pageBytes / Granule::size>;

  Granule &granuleAt(uint64_t address);
  void switchToGranules();

  /// Footprints serve until they are in doubt, and granules for the rest of the workgroup.
  LdsFootprints footprints;
  bool usesGranules = false;
  /// Made when first touched.
  std::vector<std::unique_ptr<Page>> pages;
};

} // namespace flyc::emu
