// An AMD code object: its segments, kernels, symbols and line table.
#pragma once

#include "ISA/Arch.h"

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace flyc::isa {

/// Addresses throughout are the ELF file's own, before a loader adds its base.
struct Segment {
  uint64_t address = 0;
  uint64_t memorySize = 0; ///< What lies beyond `bytes` is zero.
  std::span<const std::byte> bytes;
  bool writable = false;
  bool executable = false;
};

/// A dynamic relocation. `type` is an R_AMDGPU_* number.
struct Relocation {
  static constexpr uint32_t abs32Lo = 1, abs32Hi = 2, abs64 = 3, abs32 = 6, relative64 = 13;

  uint64_t address = 0;
  uint32_t type = 0;
  int64_t addend = 0;
  std::string symbol;                    ///< Empty if it has none.
  std::optional<uint64_t> symbolAddress; ///< Absent if the symbol is undefined.
};

struct Symbol {
  std::string name;
  uint64_t address = 0;
  uint64_t size = 0;
};

/// The 64-byte kernel descriptor: the raw words, then the fields that matter to a launch.
struct KernelDescriptor {
  uint32_t ldsBytes = 0;
  uint32_t scratchBytes = 0; ///< Per lane.
  uint32_t kernargBytes = 0;
  uint32_t rsrc1 = 0;
  uint32_t rsrc2 = 0;
  uint32_t rsrc3 = 0;
  uint16_t properties = 0;

  // The user SGPRs, in the order in which the enabled ones are packed from s0.
  bool privateSegmentBuffer = false;
  bool dispatchPointer = false;
  bool queuePointer = false;
  bool kernargPointer = false;
  bool dispatchId = false;
  bool flatScratchInit = false;
  bool privateSegmentSize = false;
  unsigned preloadDwords = 0;
  unsigned preloadOffsetDwords = 0;
  unsigned userSgprCount = 0;

  bool workgroupIdX = false;
  bool workgroupIdY = false;
  bool workgroupIdZ = false;
  bool workgroupInfo = false;
  unsigned workitemIdDimensions = 1;
  bool usesScratch = false;
  bool usesDynamicStack = false;
  unsigned waveSize = 64;
  unsigned allocatedVgprs = 0; ///< AGPRs included.
  unsigned accumOffset = 0;    ///< gfx9: where a0 lies in the one register file.
  uint8_t floatMode = 0;       ///< MODE[7:0]: rounding in bits 3:0, denormals in 7:4.
  bool dx10Clamp = false;
  bool ieeeMode = false;
  bool fp16Overflow = false;
};

struct KernelArgument {
  std::string name;
  std::string kind; ///< "global_buffer", "by_value", "hidden_block_count_x", ...
  uint32_t offset = 0;
  uint32_t size = 0;

  bool isHidden() const { return kind.starts_with("hidden_"); }
};

/// A kernel's entry in the MessagePack note.
struct KernelMetadata {
  std::vector<KernelArgument> arguments; ///< Explicit and hidden.
  uint32_t kernargBytes = 0;
  uint32_t kernargAlignment = 0;
  uint32_t ldsBytes = 0;
  uint32_t scratchBytes = 0;
  uint32_t maxWorkgroupSize = 0;
  std::vector<uint32_t> requiredWorkgroupSize; ///< Three sizes, or none.
  std::vector<uint32_t> clusterSize;           ///< Three sizes, or none.
  uint32_t sgprs = 0;
  uint32_t vgprs = 0; ///< On gfx9 LLVM includes the AGPRs.
  uint32_t agprs = 0;
  uint32_t sgprSpills = 0;
  uint32_t vgprSpills = 0;
};

struct Kernel {
  std::string name;
  uint64_t entry = 0;
  uint64_t codeSize = 0; ///< Up to the next function, so it may end in padding.
  uint64_t descriptorAddress = 0;
  KernelDescriptor descriptor;
  bool hasMetadata = false;
  KernelMetadata metadata;
};

struct SourceLine {
  std::string file;
  unsigned line = 0;

  bool operator==(const SourceLine &) const = default;
};

/// Immutable, cheap to copy and safe to share between threads. Spans live as long as any copy.
class CodeObject {
public:
  /// Copies `image`. Fails, naming the cause, if it is damaged or not for a supported GPU.
  static CodeObject load(std::span<const std::byte> image);
  /// The length of the ELF image at `start`, from its headers alone, as hipModuleLoadData needs.
  static size_t imageSize(const void *start);

  Arch arch() const;
  std::span<const std::byte> image() const;
  /// False for an object file, which can be inspected but not run.
  bool isLinked() const;

  const std::vector<Segment> &segments() const;
  /// The end of the highest segment.
  uint64_t memorySize() const;
  const std::vector<Relocation> &relocations() const;

  /// In address order.
  const std::vector<Kernel> &kernels() const;
  const Kernel *findKernel(std::string_view name) const;
  /// Kernels and device functions, in address order, each with a size.
  const std::vector<Symbol> &functions() const;
  const Symbol *functionAt(uint64_t address) const;
  /// Global data, without the kernel descriptors.
  const std::vector<Symbol> &variables() const;
  /// The metadata's `amdhsa.printf` strings.
  const std::vector<std::string> &printfFormats() const;

  /// From `address` to the end of its segment's bytes; empty if there are none.
  std::span<const std::byte> bytesAt(uint64_t address) const;
  std::span<const std::byte> code(const Kernel &kernel) const;

  /// From the DWARF line table, which is read on first use.
  std::optional<SourceLine> sourceLine(uint64_t address) const;

  struct Contents;

private:
  std::shared_ptr<const Contents> contents;
};

} // namespace flyc::isa
