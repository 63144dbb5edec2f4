// The fly dialect, and what everything that handles it asks of its types.
#pragma once

#include "Dialect/Fly/Mlir.h"
#include "flyc/Target.h"

namespace flyc {
llvm::hash_code hash_value(const Dist &dist);
llvm::hash_code hash_value(const Layout &layout);
llvm::hash_code hash_value(const Swizzle &swizzle);
} // namespace flyc

namespace fly {
using namespace mlir;
using flyc::Dist;
using flyc::DType;
using flyc::MmaAtom;
using flyc::Shape;
using flyc::Target;

/// The type of values of `type`. Integers are signless in the IR.
Type toType(MLIRContext *context, DType type);
/// The inverse, with integers signed; none if `type` is not an element type.
std::optional<DType> toDType(Type type);
/// Bits in a register; 1 for a boolean.
int elementBits(Type type);

bool isTile(Type type);
/// Whether it is a scalar, a vector or a tile of an element type.
bool isData(Type type);
const Dist &distOf(Type tile);
RankedTensorType tileType(const Dist &dist, Type element);
/// How many elements each thread holds.
int elementsPerThread(Type data);
std::optional<int64_t> constantOf(Value value);
} // namespace fly

#include "Dialect/Fly/FlyDialect.h.inc"
#include "Dialect/Fly/FlyEnums.h.inc"
#define GET_ATTRDEF_CLASSES
#include "Dialect/Fly/FlyAttrs.h.inc"
#define GET_TYPEDEF_CLASSES
#include "Dialect/Fly/FlyTypes.h.inc"
namespace fly {
class ProgramOp;
} // namespace fly
#define GET_OP_CLASSES
#include "Dialect/Fly/FlyOps.h.inc"

namespace fly {

/// The units that `fly.hint interleave` spreads, as a mask.
enum Unit {
  GlobalRead = 1,
  GlobalWrite = 2,
  SharedRead = 4,
  SharedWrite = 8,
  Arithmetic = 16,
  AllUnits = 31
};

inline ViewType viewTypeOf(Value view) { return cast<ViewType>(view.getType()); }
/// The tensor, allocation or `fly.view` that a view is cut from.
Operation *rootOf(Value view);
bool isReadOnly(Value view);
/// Whether the view is cut from a `fly.rows`.
bool isGathered(Value view);
/// How every wave holds a whole list of `length` numbers.
Dist inEachWave(int64_t length, int lanes, int waves);
/// The allocation whose bytes and alias scope a view of shared memory uses.
SharedOp allocationOf(Value view);
/// The name of that allocation's alias scope.
StringRef scopeOf(Value view);

/// For each register of the result, the source's register that it copies.
std::vector<int> sourceRegisters(RearrangeOp op);
/// The distribution of `fly.reduce`'s result.
Dist reducedWithinWaves(const Dist &dist, int axis);
/// Bits of an element in a scaled matrix instruction's format, or 0 for no such format.
int formatBits(int64_t format);

/// Verifies one operation and its place in the program, as the builder does with each new one.
LogicalResult verifyInPlace(Operation *op);

/// What the passes throw, and their callers turn into a diagnostic.
struct OpError {
  Location loc;
  std::string message;
};

template <typename... Args>
[[noreturn]] void failAt(Location loc, fmt::format_string<Args...> format, Args &&...args) {
  throw OpError{loc, fmt::format(format, std::forward<Args>(args)...)};
}

} // namespace fly
