// Findings and faults: what ends a launch early, and how it is worded.
#pragma once

#include "Emulator/Core/Grid.h"

#include <optional>
#include <string>

namespace flyc::emu {

struct ResidentWave;

enum class Finding : uint8_t {
  UnwaitedResult,
  IllegalInstruction,
  DataRace,
  OutOfBounds,
  UninitializedRead,
  Deadlock,
  /// A trap, or something else that has no id.
  Other,
};

/// One execution of an instruction.
struct Site {
  const Grid *grid = nullptr;
  uint64_t cluster = 0;
  unsigned waveInCluster = 0;
  uint32_t pc = 0;
  std::optional<unsigned> lane;
};

/// Thrown out of a wave. It is no flyc::Error, so that it is not worded twice.
struct Fault {
  Finding finding = Finding::Other;
  std::string text;
};

Site siteOf(const ResidentWave &wave, std::optional<unsigned> lane = std::nullopt);

/// "workgroup (1,0,0), wave 2, lane 5 in gemm at 0x1a4c: ds_read_b32 v1, v0".
std::string describe(const Site &site);
/// "gemm.cpp:31: ", or nothing if the code object has no line for it.
std::string sourcePrefix(const Program &program, uint32_t pc);
/// A line to append to a fault's text.
std::string note(const Site &site, std::string_view message);

Fault makeFault(const Site &site, Finding finding, std::string_view message);
std::string makeWarning(const Site &site, Finding finding, std::string_view message);

[[noreturn]] void throwFinding(const ResidentWave &wave, Finding finding, std::string_view message,
                               std::optional<unsigned> lane = std::nullopt);

} // namespace flyc::emu
