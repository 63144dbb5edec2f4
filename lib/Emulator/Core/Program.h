// The machine code that one kernel can reach, translated into steps on first use.
#pragma once

#include "Emulator/Core/Op.h"
#include "Emulator/Core/WaitQueues.h"
#include "ISA/CodeObject.h"

#include <deque>
#include <map>
#include <mutex>
#include <optional>

namespace flyc::emu {

/// Some atomic loads have the machine code of plain ones, and only their loops give them away.
enum class ReadRole : uint8_t {
  Plain,
  /// An LDS read in a loop that does nothing but wait for the value to change.
  Spin,
  /// The first guess of a compare-and-swap loop.
  Guess,
};

/// An Op, with what the core needs to sequence it. Every Op that a handler receives is one.
struct Step : Op {
  /// The instruction's address in the code object.
  uint32_t pc = 0;
  /// Of a branch inside its function; any other is looked up when it is taken.
  const Step *target = nullptr;
  /// The other half of a `v_dual_*` pair.
  const Step *second = nullptr;
  /// A load whose results may follow those of earlier loads in this queue with no wait between.
  std::optional<Queue> loadQueue;
  bool readsVcc = false;
  ReadRole readRole = ReadRole::Plain;
};

inline const Step &stepOf(const Op &op) { return static_cast<const Step &>(op); }

/// Safe to share between threads.
class Program {
public:
  /// `loadAddress` is where address 0 of the code object lies in device memory.
  Program(isa::CodeObject object, const isa::Kernel &kernel, uint64_t loadAddress);

  const isa::CodeObject &codeObject() const { return object; }
  const isa::Kernel &kernel() const { return entryKernel; }
  const isa::KernelDescriptor &descriptor() const { return entryKernel.descriptor; }
  Arch arch() const { return object.arch(); }
  uint64_t loadAddress() const { return base; }
  /// In a workgroup.
  unsigned mostThreads() const {
    unsigned declared = entryKernel.metadata.maxWorkgroupSize;
    return declared != 0 && declared < 1024 ? declared : 1024;
  }

  /// Steps follow each other in memory as instructions do. Fails if no instruction starts at `pc`.
  const Step &at(uint64_t pc);

  /// Whether its workgroups can observe each other: it has atomics or coherent accesses, or it
  /// calls code that might.
  bool communicates() const { return mayCommunicate; }
  /// Whether its waves can synchronize through flags in LDS.
  bool pollsLds() const { return mayPollLds; }

private:
  struct Function {
    std::vector<isa::Instruction> instructions;
    /// One for each instruction, then one that continues after the last.
    std::vector<Step> steps;
    std::deque<Step> secondHalves;

    const Step *find(uint64_t pc) const;
  };

  Function &functionAt(uint64_t pc);
  Step translate(const isa::Instruction &instruction, const isa::Operation &operation) const;
  Operand resolve(const isa::Operand &operand, bool isResult) const;

  isa::CodeObject object;
  isa::Kernel entryKernel;
  uint64_t base;
  bool mayCommunicate = false;
  bool mayPollLds = false;
  std::mutex mutex;
  std::map<uint64_t, Function> functions;
};

} // namespace flyc::emu
