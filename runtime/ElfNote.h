// Finds and adds the "flyc" note of a 64-bit little-endian ELF file.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

namespace flyc {

std::vector<std::byte> makeNoteRecord(std::span<const std::byte> description);

/// The note's description, if there is one. Throws unless every header, segment and section lies
/// within `elf`: HIP's loader is given no length, and trusts them.
std::optional<std::span<const std::byte>> findNote(std::span<const std::byte> elf);

/// A copy of `elf` with one more section, which holds `record`.
std::vector<std::byte> appendNote(std::span<const std::byte> elf,
                                  std::span<const std::byte> record);

} // namespace flyc
