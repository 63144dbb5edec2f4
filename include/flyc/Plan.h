// What a compiled operation takes, what it requires, and what the runtime does to run it. The plan
// travels inside the code object, so launching needs no compiler.
#pragma once

#include "flyc/DType.h"
#include "flyc/Formula.h"

#include <array>
#include <string>
#include <vector>

#pragma GCC visibility push(default)
namespace flyc {

/// A run-time size, read from the first tensor extent that is exactly this name. It lies in
/// [0, max].
struct Dimension {
  std::string name;
  int64_t multipleOf = 1;
  int64_t max = INT32_MAX;
};

/// One thing that the caller passes.
struct Parameter {
  enum class Kind {
    In,
    Out,
    InOut,
    /// Scratch memory of a given shape. The caller may pass it or leave it to the runtime.
    Workspace,
    Scalar,
  };

  std::string name;
  Kind kind = Kind::In;
  DType type = f32;
  /// In elements, four-bit ones too. Empty for a scalar.
  std::vector<Formula> shape;
  /// What the address must be a multiple of, in bytes.
  int alignment = 16;
  /// 0: the tensor is dense and row-major. Otherwise only its last axis is dense, and each other
  /// stride is a multiple of this many elements and at least the span of the axes after it.
  int64_t strideMultiple = 0;
  /// Whether other arguments may share this one's memory, as in an element-wise operation done in
  /// place. Otherwise a launch is refused if a tensor that it writes overlaps another.
  bool mayOverlap = false;
};

/// The extents of `parameter` at the given sizes.
std::vector<int64_t> shapeOf(const Parameter &parameter, const Sizes &sizes);

/// Holds when `condition` is not 0; otherwise the launch is refused with `message`.
struct Precondition {
  Formula condition;
  std::string message;
};

/// One kernel argument. They are laid out in order, each at its natural alignment.
struct KernelArgument {
  enum class Kind {
    /// 8 bytes: the address of parameter `index`.
    Address,
    /// The value of scalar parameter `index`, at its type's width.
    Scalar,
    /// 4 bytes: dimension `index`.
    Dimension,
    /// 8 bytes: the stride of parameter `index` on `axis`, in elements.
    Stride,
    /// 8 bytes: the address of the runtime's print buffer.
    PrintBuffer,
  };

  Kind kind = Kind::Address;
  int index = 0;
  int axis = 0;
};

/// A kernel launch or, when `symbol` is empty, the zeroing of the dense parameter `zeroed`.
struct Step {
  std::string symbol;
  /// In workgroups. A launch with a zero extent is skipped.
  std::array<Formula, 3> grid = {1, 1, 1};
  int threads = 0;
  int64_t staticSharedBytes = 0;
  Formula dynamicSharedBytes;
  std::vector<KernelArgument> arguments;
  int zeroed = -1;
};

/// A device-side print statement, which writes one line: each "{}" of `text` stands for one value.
struct PrintFormat {
  std::string text;
  std::vector<DType> types;
};

/// The print buffer is 64-bit words. Word 0 counts the words claimed after it, by atomic add. A
/// record is the index of its format, then a word per value: integers extended to 64 bits, floats
/// as f64. A record that would pass the end is not written.
inline constexpr int64_t printBufferWords = 1 << 17;

struct Plan {
  std::string name;
  /// The target's name, such as "gfx950".
  std::string arch;
  std::vector<Dimension> dimensions;
  std::vector<Parameter> parameters;
  std::vector<Precondition> preconditions;
  std::vector<Step> steps;
  std::vector<PrintFormat> printFormats;
  /// The parameters that a registered kernel was compiled with, as "dtype=bf16 tile_m=128".
  std::string configuration;
};

/// Throws unless every name, index and limit in `plan` makes sense.
void validate(const Plan &plan);
/// One line, such as "add(a: f32[n], out c: f32[n], alpha: f32)".
std::string signature(const Plan &plan);

} // namespace flyc
#pragma GCC visibility pop
