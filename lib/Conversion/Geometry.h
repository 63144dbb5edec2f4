// What a view means in plain integers: where each coordinate lies, and which coordinates exist.
#pragma once

#include "Conversion/Emitter.h"

namespace fly {

struct Geometry {
  /// One digit of an axis's coordinate, least significant first. The last digit has no limit.
  struct Leaf {
    int64_t size;
    Value stride;
  };

  struct RowList;

  struct Axis {
    SmallVector<Leaf, 2> leaves;
    /// Or ShapedType::kDynamic.
    int64_t size;
    /// The coordinates from `begin` up to `end` lie inside every enclosing view. They are i32.
    Value begin;
    Value end;
    /// What the window's place on this axis adds to the address.
    Value offset;
    /// The axis's place in a row-major tensor.
    int position = 0;
    /// Whether one step of its last digit passes over everything on the later axes.
    bool enclosesLaterAxes = false;
    /// For gathered rows. The axis then has stride 0, and `gatheredRow` says where a row lies.
    std::shared_ptr<const RowList> list;
    /// The window's place in that list.
    Value firstInList;

    /// The product of all sizes but the last.
    int64_t innerSize() const;
  };

  struct RowList {
    /// The axis that the entries index.
    Axis source;
    /// Entry i is in lane i % `lanes` of register i / `lanes`.
    SmallVector<Value> registers;
    int64_t lanes;
  };

  /// The byte address of the root. It and all offsets are i64 in global memory and i32 in shared.
  Value base;
  SmallVector<Axis, 2> axes;
  /// What the axes that were sliced away add. Offsets and strides count elements.
  Value offset;
  /// False if the whole view lies outside an enclosing one.
  Value isPresent;
  Type element;
  bool isShared = false;
  flyc::Swizzle swizzle;
  /// The view itself.
  Value view;

  Type indexType() const { return base.getType(); }
  int bits() const { return elementBits(element); }
  /// Null if no rows are gathered.
  const Axis *gatheredAxis() const;
};

/// An offset in elements, and whether anything exists there.
struct Place {
  Value offset;
  Value isPresent;
};
/// The entry of a gathered axis's list at `coordinate`. All lanes must be active.
Value listedRow(Emitter &emit, const Geometry::Axis &axis, Value coordinate);
/// Where a coordinate of a gathered axis lies from the window's start, as an integer of `type`. All
/// lanes must be active.
Place gatheredRow(Emitter &emit, const Geometry::Axis &axis, Value coordinate, Type type);

/// The offset of coordinate `index` times `step` along an axis, from the window's start.
Value offsetAlong(Emitter &emit, const Geometry::Axis &axis, Value index, int64_t step = 1);
/// The offset of the window's start from the root.
Value startOf(Emitter &emit, const Geometry &geometry);
/// An error if it may fall in the middle of a byte.
Value toBytes(Emitter &emit, const Geometry &geometry, Value elements);

/// The geometry of each view of a kernel.
class Views {
public:
  /// Resolves the views that the host declares.
  explicit Views(Emitter &emit);

  using RegistersOf = function_ref<SmallVector<Value>(Value tile)>;
  /// Resolves `op` if it makes a view, and says whether it does. Without `registersOf`, gathered
  /// rows can be inspected but not accessed.
  bool resolve(Operation *op, RegistersOf registersOf = nullptr);
  const Geometry &operator[](Value view) const { return resolved.at(view); }

private:
  Emitter &emit;
  DenseMap<Value, Geometry> resolved;
};

} // namespace fly
