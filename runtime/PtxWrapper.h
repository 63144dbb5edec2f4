// An NVIDIA artifact is an ELF file with two sections: the plan's note, and the PTX.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

namespace flyc {

/// A zero byte follows the text, as the driver requires. Throws if there is no such text.
std::string_view findPtx(std::span<const std::byte> elf);
/// Whether the entry `symbol` has an instruction that waits for the kernel before it.
bool waitsForEarlierKernel(std::string_view ptx, std::string_view symbol);

} // namespace flyc
