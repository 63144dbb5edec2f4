// fly.accumulate: a tile of atomic adds. They take 64-bit addresses, since not every target has
// every type of add in the buffer form. Elements that share a test of the bounds share a branch.
#include "Conversion/Memory.h"
#include "Conversion/Nvvm.h"
#include "Layout/Modes.h"

namespace fly {
namespace {

/// Registers whose elements all exist or all do not, at constant distances from the first.
struct Group {
  Place place;
  TileAccess::Offset offset;
  Value row;
  SmallVector<int> registers;
};

void checkPairs(const TileAccess &access) {
  if (access.adjacentRegisters() < 2 || !flyc::splitModes(access.dist.registers(), 2) ||
      constantOf(access.staysWithinBounds(2)) != 1)
    failAt(access.emit.getLoc(), "16-bit floats are added in pairs: give each thread an even "
                                 "run, and declare the last axis with multipleOf = 2");
}

/// The coordinates along axes that the tile lies wholly inside of do not matter to the bounds.
Value isPresent(const TileAccess &access, ArrayRef<Value> coordinates, Value row) {
  Emitter &emit = access.emit;
  Value result = emit.both(access.geometry.isPresent, isFirstCopy(emit, access.dist));
  for (auto [axis, coordinate] : llvm::zip(access.geometry.axes, coordinates)) {
    if (constantOf(axis.begin) != 0 || constantOf(axis.end) != axis.size)
      result = emit.both(result, emit.within(coordinate, axis.begin, axis.end));
    if (axis.list)
      result = emit.both(result, gatheredRow(emit, axis, row, emit.getI64Type()).isPresent);
  }
  return result;
}

std::vector<Group> groupsOf(const TileAccess &access, int length) {
  Emitter &emit = access.emit;
  const Geometry &geometry = access.geometry;
  const Geometry::Axis *gathered = geometry.gatheredAxis();
  std::vector<Group> groups;
  for (int reg = 0; reg < access.dist.registerCount(); reg += length) {
    const SmallVector<Value> coordinates = access.coordinates(Thread::self(emit), reg);
    const Value row = gathered ? coordinates[gathered - geometry.axes.begin()] : Value();
    const Value exists = isPresent(access, coordinates, row);
    const TileAccess::Offset offset = access.registerOffset(reg);
    if (groups.empty() || groups.back().place.isPresent != exists || groups.back().row != row ||
        groups.back().offset.dynamic != offset.dynamic)
      groups.push_back({{locate(emit, geometry, coordinates).offset, exists}, offset, row});
    groups.back().registers.push_back(reg);
  }
  return groups;
}

} // namespace

void lower(Lowering &state, AccumulateOp op) {
  Emitter &emit = state.emit;
  const Geometry &geometry = state.views[op.getView()];
  const TileAccess access(emit, geometry, distOf(op.getValue().getType()));
  const int length = geometry.bits() == 16 ? 2 : 1;
  if (length == 2)
    checkPairs(access);
  const unsigned bytes = length * geometry.bits() / 8;
  const Type type = groupType(geometry.element, length);
  const auto add =
      isa<FloatType>(geometry.element) ? LLVM::AtomicBinOp::fadd : LLVM::AtomicBinOp::add;
  const Registers values = state[op.getValue()];

  for (const Group &group : groupsOf(access, length)) {
    emit.choose(group.place.isPresent, [&] {
      const Pointer first = globalPointer(emit, geometry, group.place.offset);
      for (const int reg : group.registers) {
        const int64_t distance = access.registerOffset(reg).fixed - group.offset.fixed;
        if (first.alignment < bytes || distance % length != 0)
          failAt(op.getLoc(), "the elements are not known to be aligned to {} bytes", bytes);
        const Value pointer = emit.make<LLVM::GEPOp>(first.value.getType(), geometry.element,
                                                     first.value, emit.i64(distance));
        const Value value = values.read(emit, reg, type);
        if (emit.target.isAmd())
          LLVM::AtomicRMWOp::create(emit, add, pointer, value, toLlvm(Ordering::Relaxed),
                                    toLlvm(op.getScope(), emit.target), bytes);
        else
          nvvm::modifyAtomically(emit, AtomicKind::Add, Ordering::Relaxed, op.getScope(), pointer,
                                 value);
      }
      return SmallVector<Value>();
    });
  }
}

} // namespace fly
