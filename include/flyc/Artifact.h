// A compiled operation: one ordinary code object that carries its launch plan in an ELF note.
//
//   Artifact gemm = Artifact::load("gemm.hsaco");
//   gemm.plan().arch;   // "gfx950"
#pragma once

#include "flyc/Error.h"
#include "flyc/Plan.h"

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#pragma GCC visibility push(default)
namespace flyc {

/// The note format that this build writes, and the newest that it reads.
inline constexpr int artifactFormatVersion = 1;

/// An NVIDIA target's artifact holds PTX, which the driver compiles at load.
inline bool isNvidia(std::string_view arch) { return arch.starts_with("sm_"); }

/// Copies share the bytes, which never change. Its plan has been validated.
class Artifact {
public:
  static Artifact fromBytes(std::vector<std::byte> bytes);
  static Artifact fromBytes(std::span<const std::byte> bytes);
  /// Adds `plan` to a code object that another tool built, so that its kernels get checked
  /// launches too.
  static Artifact fromCodeObject(std::span<const std::byte> codeObject, const Plan &plan);
  /// The same for PTX. Each of its kernels takes its step's arguments as parameters, in order.
  static Artifact fromPtx(std::string_view ptx, const Plan &plan);
  static Artifact load(const std::string &path);

  void save(const std::string &path) const;
  /// The whole code object. `hipModuleLoadData` takes an AMD target's as it is.
  std::span<const std::byte> bytes() const;
  const Plan &plan() const;
  /// It lives as long as the artifact. It is empty for an AMD target.
  std::string_view ptx() const;

private:
  struct State;
  explicit Artifact(std::shared_ptr<const State> state) : state(std::move(state)) {}
  std::shared_ptr<const State> state;
};

namespace detail {
/// Validates `plan` and returns its whole ELF note record, for a SHT_NOTE section aligned to 4.
std::vector<std::byte> encodePlanNote(const Plan &plan);
} // namespace detail

} // namespace flyc
#pragma GCC visibility pop
