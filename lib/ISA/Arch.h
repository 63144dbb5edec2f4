// The GPUs whose machine code this layer understands.
#pragma once

#include <cstdint>
#include <string_view>

namespace flyc::isa {

enum class Arch : uint8_t { Gfx942, Gfx950, Gfx1201, Gfx1250 };

/// "gfx950".
std::string_view archName(Arch arch);
/// Accepts feature suffixes, as in "gfx942:xnack-". Fails on any other GPU.
Arch parseArch(std::string_view name);

constexpr bool isGfx9(Arch arch) { return arch == Arch::Gfx942 || arch == Arch::Gfx950; }
constexpr bool isGfx12(Arch arch) { return !isGfx9(arch); }
constexpr unsigned defaultWaveSize(Arch arch) { return isGfx9(arch) ? 64 : 32; }

/// The most LDS that one workgroup can have, in bytes.
uint32_t maxLdsBytes(Arch arch);

} // namespace flyc::isa
