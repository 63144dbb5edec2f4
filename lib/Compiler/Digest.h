// Hashes for cache keys, and the identity of the code that compiles.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace flyc {

inline constexpr size_t digestLength = 64;

/// BLAKE3 in hexadecimal. Each part is hashed with its length, so no two lists run together.
std::string digest(const std::vector<std::string_view> &parts);

/// Identifies the build of the loaded library or program that holds `address`.
std::string buildIdentity(const void *address);
/// The absolute path of that library or program.
std::string modulePath(const void *address);

/// Identifies the builds of the compiler, the runtime library and LLVM, as they are loaded.
const std::string &compilerIdentity();

} // namespace flyc
