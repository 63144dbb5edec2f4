// Where the memory instructions tell the sanitizers what they did.
#pragma once

#include "Emulator/Memory/Access.h"
#include "Emulator/Sanitizer/Granule.h"
#include "Emulator/Sanitizer/Ordering.h"

namespace flyc::emu {

enum class Space : uint8_t { Global, Lds };

// The access belongs to the newest operation of its queue. `result` is that operation if it returns
// what it read. Each throws a Fault.
void checkLanes(ResidentWave &wave, Space space, AccessKind kind, const LaneAccess &access,
                InFlight *result);
void checkScalar(ResidentWave &wave, AccessKind kind, Scope scope, const Run &run,
                 InFlight &operation);
void checkRuns(ResidentWave &wave, Space space, AccessKind kind, Queue queue,
               std::span<const Run> runs, const std::byte *data);

/// A copy has finished and arrived on the barrier object at `address`.
void noteLdsArrival(ResidentWave &wave, uint32_t address);

} // namespace flyc::emu
