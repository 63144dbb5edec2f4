// What the readers' entry points and seeds share.
#pragma once

#include "Fuzz/Readers.h"
#include "flyc/Artifact.h"

#include <span>

namespace flyc::fuzz {

/// The AMD targets come first, in the order of isa::Arch.
inline constexpr const char *targets[] = {"gfx942", "gfx950", "gfx1201", "gfx1250", "sm_90"};
inline constexpr unsigned amdTargetCount = 4;

/// Where a reader needs a target, an input's first byte chooses among the first `count`.
unsigned takeChoice(std::string_view &input, unsigned count);
std::string withChoice(unsigned choice, std::string_view input);

/// A folder of this process's own, which goes when it ends.
const std::string &scratchFolder();
/// Writes a file there, and gives its path.
std::string asFile(const std::string &name, std::string_view contents);
/// The text of a file of the checkout.
std::string sourceFile(const std::string &path);
/// Compiles a program of test/CodeGen.
Artifact compileSample(const std::string &name, std::string_view target);

inline std::span<const std::byte> asBytes(std::string_view text) {
  return std::as_bytes(std::span(text));
}
inline std::string asText(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char *>(bytes.data()), bytes.size()};
}

/// A check on what a reader has accepted. Its failure is no flyc::Error.
void require(bool holds, const char *what);

} // namespace flyc::fuzz
