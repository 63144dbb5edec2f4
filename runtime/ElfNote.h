// Finds and adds the "flyc" note, and other sections, of a 64-bit little-endian ELF file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace flyc {

std::vector<std::byte> makeNoteRecord(std::span<const std::byte> description);

/// The note's description, if there is one. Throws unless every header, segment and section lies
/// within `elf`: HIP's loader is given no length, and trusts them.
std::optional<std::span<const std::byte>> findNote(std::span<const std::byte> elf);

/// A copy of `elf` with one more section, which holds `record`.
std::vector<std::byte> appendNote(std::span<const std::byte> elf,
                                  std::span<const std::byte> record);

/// A file with no section but that of the sections' names.
std::vector<std::byte> makeEmptyElf(uint16_t machine);
std::optional<std::span<const std::byte>> findSection(std::span<const std::byte> elf,
                                                      std::string_view name);
/// A copy of `elf` with one more section, aligned to 4.
std::vector<std::byte> appendSection(std::span<const std::byte> elf, const char *name,
                                     uint32_t type, std::span<const std::byte> contents);

} // namespace flyc
