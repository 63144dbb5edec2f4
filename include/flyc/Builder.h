// Everything that a kernel's author needs. A kernel is a function that declares its arguments and
// its grid, and then says what one workgroup does:
//
//   void vectorAdd(Kernel &k) {
//     Value n = k.dim("n");
//     View a = k.in("a", f32, {n}), b = k.in("b", f32, {n}), c = k.out("c", f32, {n});
//     k.grid({ceilDiv(n, 1024)}, {.waves = 4});
//     Dist dist = k.blocked({1024}, {.vector = 4});   // which thread holds which element
//     auto mine = [](const View &v) { return v.tile({1024}, {blockId(0)}); };
//     store(mine(c), load(mine(a), dist) + load(mine(b), dist));
//   }
#pragma once

#include "flyc/Target.h"
#include "flyc/Value.h"
#include "flyc/View.h"

#include <array>

#pragma GCC visibility push(default)
namespace flyc {

/// Facts about a size. They are checked at each launch, and in return remove tests from the code.
struct DimOptions {
  int64_t multipleOf = 1;
  int64_t max = INT32_MAX;
};

struct TensorOptions {
  /// Of the address, in bytes.
  int alignment = 16;
  /// If not 0, only the last axis need be dense. The other strides are read at launch, and must be
  /// multiples of this many elements.
  int64_t strideMultiple = 0;
  /// Whether this output may share memory with another argument.
  bool mayOverlap = false;
};

struct GridOptions {
  int waves = 4;
  /// The waves per SIMD to leave registers for; 0 for no more than one workgroup needs.
  int occupancy = 0;
  /// The kernel's symbol. By default it is the operation's name, numbered from the second on.
  std::string name;
};

struct BlockedOptions {
  /// The most consecutive elements that one thread holds.
  int vector = 1;
  /// The axes from fastest to slowest; by default the last is fastest.
  std::vector<int> order;
};

/// Declares an operation: what the caller passes, in order, and the kernels that then run.
class Kernel {
public:
  explicit Kernel(const Target &target) : gpu(target) {}
  Kernel(const Kernel &) = delete;

  const Target &target() const { return gpu; }

  /// An i32 size, which each launch reads from the tensors that have it as an extent.
  Value dim(std::string_view name, DimOptions options = {}, Loc loc = Loc::here());
  /// A 32- or 64-bit number.
  Value scalar(std::string_view name, DType type, Loc loc = Loc::here());
  View in(std::string_view name, DType type, const Operands &shape, TensorOptions options = {},
          Loc loc = Loc::here());
  View out(std::string_view name, DType type, const Operands &shape, TensorOptions options = {},
           Loc loc = Loc::here());
  View inOut(std::string_view name, DType type, const Operands &shape, TensorOptions options = {},
             Loc loc = Loc::here());
  /// Memory for passing results between kernels, which the runtime can provide.
  View workspace(std::string_view name, DType type, const Operands &shape, Loc loc = Loc::here());
  /// A condition on dimensions and integer scalars, checked at each launch.
  void require(const Operand &condition, std::string_view message);

  /// Starts a kernel, with a workgroup for each point of the grid. It ends at the next `grid` or
  /// `zero`, and these steps run in order.
  void grid(const Operands &blocks, const GridOptions &options = {}, Loc loc = Loc::here());
  /// A step that fills a whole tensor with zero bytes.
  void zero(const View &tensor, Loc loc = Loc::here());

  // The rest concern the current kernel.

  int waves(Loc loc = Loc::here()) const;
  int threads(Loc loc = Loc::here()) const { return waves(loc) * gpu.waveSize; }
  /// Spreads a tile over the workgroup, with neighbouring elements in neighbouring lanes.
  Dist blocked(const Shape &shape, const BlockedOptions &options = {}, Loc loc = Loc::here()) const;
  /// Gives every wave the whole of a list, as `View::gathered` wants it.
  Dist inEachWave(int64_t length, Loc loc = Loc::here()) const;

  /// Shared memory (LDS). The compiler places it, and gives it an alias scope of its own.
  View shared(std::string_view name, DType type, const SharedLayout &layout, Loc loc = Loc::here());
  /// `count` allocations, for a pipeline.
  std::vector<View> stages(std::string_view name, int count, DType type, const SharedLayout &layout,
                           Loc loc = Loc::here());
  /// An array whose length may be known only at launch.
  View sharedArray(std::string_view name, DType type, const Operand &length);
  /// Reuses the bytes of an allocation that is no smaller.
  View sharedOver(const View &allocation, std::string_view name, DType type,
                  const SharedLayout &layout, Loc loc = Loc::here());

private:
  const Target &gpu;
};

/// An operand of a product, with an e8m0 scale for each 32 elements of K.
struct Scaled {
  Operand values;
  Operand scales;
};
inline Scaled scaled(const Operand &values, const Operand &scales) { return {values, scales}; }

/// A matrix instruction repeated over a tile, with a grid of waves that each take a block of the
/// result. It gives the distributions in which to load the operands, and multiplies them:
///
///   TiledMma mma(k.target().mmaAtom(bf16), {2, 2});
///   acc = mma(load(sA, mma.a({128, 32})), load(sB, mma.b({128, 32})), acc);   // acc + A * B^T
class TiledMma {
public:
  TiledMma(const MmaAtom &atom, std::array<int, 2> waves, Loc loc = Loc::here());

  const MmaAtom &atom() const { return *instruction; }
  /// The least K for which each lane holds runs of 16 bytes.
  int step() const;

  /// For A of shape {m, k}, B of {n, k} and C of {m, n}. A lane's results run along a row of C.
  Dist a(const Shape &shape, Loc loc = Loc::here()) const { return operand(0, shape, loc); }
  Dist b(const Shape &shape, Loc loc = Loc::here()) const { return operand(1, shape, loc); }
  Dist c(const Shape &shape, Loc loc = Loc::here()) const;
  /// For the scales of an operand of `shape`.
  Dist scaleA(const Shape &shape, Loc loc = Loc::here()) const { return scales(0, shape, loc); }
  Dist scaleB(const Shape &shape, Loc loc = Loc::here()) const { return scales(1, shape, loc); }

  /// The same, with K ordered so that a result is already operand A. Each wave must have whole
  /// rows.
  TiledMma chained() const;

  Value operator()(const Operand &a, const Operand &b, const Operand &c) const;
  Value operator()(const Scaled &a, const Scaled &b, const Operand &c) const;

private:
  Dist operand(int side, const Shape &shape, Loc loc) const;
  Dist scales(int side, const Shape &shape, Loc loc) const;
  int64_t rowsPerWave(int side, int64_t rows, Loc loc) const;
  Dist::Modes waveModes(int side, int64_t rowsEach) const;

  const MmaAtom *instruction;
  std::array<int, 2> waves;
  bool isChained = false;
};

enum class Unit {
  GlobalRead = 1,
  GlobalWrite = 2,
  SharedRead = 4,
  SharedWrite = 8,
  Arithmetic = 16
};
struct Schedule {
  std::vector<Unit> spread = {Unit::GlobalRead, Unit::GlobalWrite, Unit::SharedRead,
                              Unit::SharedWrite};
  /// The share of the matrix instructions, from the first, to spread them among.
  int percent = 100;
};
/// Spreads the memory instructions of `body` evenly among its matrix instructions, as far as their
/// dependences allow. It never changes a result.
void schedule(const Schedule &how, const std::function<void()> &body, Loc loc = Loc::here());

} // namespace flyc
#pragma GCC visibility pop
