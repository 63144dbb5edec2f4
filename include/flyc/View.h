// Views of global and shared memory, and the accesses to them.
//
//   View rows = a.tile({128, 64}, {blockId(0), t});   // from row 128 * blockId(0), column 64 * t
//   Value x = load(rows, dist);                       // the whole tile
//   Value y = load(rows, {laneId(), 0});              // one element for each thread
//
// A view of global memory knows where each of its parents ends: past that, loads give zero and
// stores are dropped. In shared memory only constant tile indices are checked.
#pragma once

#include "flyc/Layout.h"
#include "flyc/Value.h"

#pragma GCC visibility push(default)
namespace flyc {

class View {
public:
  explicit View(const detail::Handle &handle) : handle(handle) {}

  DType type() const { return handle.type; }
  int rank(Loc loc = Loc::here()) const;
  /// As declared, whatever part of it lies outside a parent.
  Value extent(int axis, Loc loc = Loc::here()) const;

  /// Tile number `index` of a grid of such tiles.
  View tile(const Shape &shape, const Operands &index, Loc loc = Loc::here()) const;
  /// The window whose first element is at `origin`, which may be negative.
  View window(const Shape &shape, const Operands &origin, Loc loc = Loc::here()) const;
  /// `length` positions of one axis, from `begin`.
  View range(int axis, const Operand &begin, const Operand &length) const;
  /// Fixes one axis and drops it.
  View slice(int axis, const Operand &index) const;
  View operator[](const Operand &index) const { return slice(0, index); }
  View permuted(const Shape &order, Loc loc = Loc::here()) const;
  View transposed(Loc loc = Loc::here()) const { return permuted({1, 0}, loc); }
  /// Reads the last axes of a dense tensor as a row-major grid of blocks, each laid out by `block`.
  /// Preshuffled weights are `w.inBlocks(Layout({16, 8}, {8, 1}))`.
  View inBlocks(const Layout &block, Loc loc = Loc::here()) const;
  /// The same bytes of a whole, dense tensor under another shape, and perhaps another type.
  View reshaped(const Operands &shape, std::optional<DType> type = {}, Loc loc = Loc::here()) const;
  /// The rows that `list`, a tile of i32, names. Tiles of the result can be loaded, copied, stored
  /// and added to; a row that does not exist reads as zero and takes nothing. The list goes through
  /// shared memory first unless it has the distribution `k.inEachWave` gives.
  View gathered(const Operand &list) const;

  /// The u64 byte address of the first element; in shared memory, before any swizzle.
  Value address(Loc loc = Loc::here()) const;

private:
  friend const detail::Handle &detail::handleOf<>(const View &);
  detail::Handle handle;
};

struct ViewOptions {
  /// In elements, one for each axis. With none, the view is dense and row-major.
  Operands strides;
  /// In bytes; 0 for that of one element.
  int alignment = 0;
  /// Nothing writes it while the kernel runs, which allows scalar loads.
  bool readOnly = false;
};
/// Global memory at a 64-bit address, such as one from a table of pointers.
View viewAt(const Operand &address, DType type, const Operands &shape,
            const ViewOptions &options = {});

struct Access {
  /// The data is used once, so it should not push other data out of the caches.
  bool streaming = false;
};

Value load(const View &view, const Dist &dist, Access access = {}, Loc loc = Loc::here());
void store(const View &view, const Operand &tile, Access access = {});

/// One element, or a vector of `length` along the last axis. Tiles of indices gather a tile. Where
/// all lanes read the same place in an input, it is a scalar load.
Value load(const View &view, const Operands &indices, int length = 1, Access access = {},
           Loc loc = Loc::here());
void store(const View &view, const Operands &indices, const Operand &value, Access access = {});

enum class CopyPath {
  /// DMA where the target and the layouts allow it and it is the faster.
  Automatic,
  /// An error that says why, if it is not possible.
  Dma,
  /// Loads now. It stores to shared memory at the wait, and to global memory at once.
  Registers,
};
struct CopyOptions {
  CopyPath path = CopyPath::Automatic;
  /// The most that a lane moves at once: 4, 8 or 16.
  int bytes = 16;
  /// Each wave makes a whole copy, between views of its own. Otherwise the waves share one.
  bool perWave = false;
};
/// Starts copying a tile from global to shared memory, or back. Until `wait`, the destination is
/// undefined and the source must not change.
void copyAsync(const View &to, const View &from, CopyOptions options = {}, Loc loc = Loc::here());
/// Waits for this wave's copies into and out of these allocations, and for no later ones. Other
/// waves may use the memory after a `barrier`. A `fence` covers a copy only after its wait.
void wait(const std::vector<View> &allocations, Loc loc = Loc::here());
/// Waits for the whole workgroup and orders shared memory. Copies stay in flight; global memory
/// needs a `fence` on either side as well.
void barrier(Loc loc = Loc::here());

enum class Order { Relaxed, Acquire, Release, AcquireRelease };
enum class Scope { Block, Device, System };
struct Atomically {
  Order order = Order::Relaxed;
  Scope scope = Scope::Device;
};
void fence(Order order, Scope scope, Loc loc = Loc::here());

/// On 32- and 64-bit elements; `atomicAdd` also takes a pair of f16 or bf16. They give the old
/// value.
Value atomicLoad(const View &view, const Operands &indices, Atomically how = {},
                 Loc loc = Loc::here());
void atomicStore(const View &view, const Operands &indices, const Operand &value,
                 Atomically how = {});
Value atomicAdd(const View &view, const Operands &indices, const Operand &value,
                Atomically how = {});
/// Adds a whole tile to global memory, in relaxed order. f16 and bf16 go in aligned pairs.
void atomicAdd(const View &view, const Operand &tile, Scope scope = Scope::Device);
Value atomicMin(const View &view, const Operands &indices, const Operand &value,
                Atomically how = {});
Value atomicMax(const View &view, const Operands &indices, const Operand &value,
                Atomically how = {});
Value atomicAnd(const View &view, const Operands &indices, const Operand &value,
                Atomically how = {});
Value atomicOr(const View &view, const Operands &indices, const Operand &value,
               Atomically how = {});
Value atomicXor(const View &view, const Operands &indices, const Operand &value,
                Atomically how = {});
Value atomicSwap(const View &view, const Operands &indices, const Operand &value,
                 Atomically how = {});
Value atomicCompareSwap(const View &view, const Operands &indices, const Operand &expected,
                        const Operand &value, Atomically how = {});

} // namespace flyc
#pragma GCC visibility pop
