// Turns machine code into Instructions, with LLVM's disassembler.
#pragma once

#include "ISA/Arch.h"
#include "ISA/Instruction.h"

#include <cstddef>
#include <memory>

namespace flyc::isa {

/// One thread at a time may use a Decoder.
class Decoder {
public:
  /// `waveSize` 0 means the GPU's default; gfx1201 also runs 64.
  explicit Decoder(Arch arch, unsigned waveSize = 0);
  Decoder(Decoder &&) noexcept;
  Decoder &operator=(Decoder &&) noexcept;
  ~Decoder();

  /// The instruction at the start of `code`, which lies at `address`. Bytes that are no
  /// instruction give one that is not `valid`.
  Instruction decode(std::span<const std::byte> code, uint64_t address) const;
  std::vector<Instruction> decodeAll(std::span<const std::byte> code, uint64_t address) const;

private:
  struct State;
  std::unique_ptr<State> state;
};

} // namespace flyc::isa
