// The functions that an expression can call.
#include "Explain/Call.h"

#include "Support/Fail.h"

namespace flyc::explain {
namespace {

constexpr size_t any = SIZE_MAX;

template <Layout (*operation)(const Layout &)>
Object ofLayout(const Call &call) {
  return operation(call.layout(0));
}

template <Layout (*operation)(const IntTuple &)>
Object ofShape(const Call &call) {
  return operation(call.tuple(0));
}

template <Layout (*operation)(const Layout &, const Layout &)>
Object ofTwoLayouts(const Call &call) {
  return operation(call.layout(0), call.layout(1));
}

template <Layout (*operation)(const Layout &, const Tiler &)>
Object product(const Call &call) {
  return operation(call.layout(0), call.tiler(1));
}

/// An operation that only picks and regroups offsets applies beneath a swizzle too.
template <Layout (*operation)(const Layout &, const Tiler &)>
Object regroup(const Call &call) {
  const auto [layout, swizzle] = call.swizzled(0);
  const Layout result = operation(layout, call.tiler(1));
  return swizzle.isIdentity() ? Object(result) : SharedLayout{result, swizzle};
}

Object compose(const Call &call) {
  if (const Swizzle *swizzle = call.peek<Swizzle>(0))
    return SharedLayout{call.layout(1), *swizzle};
  return regroup<composition>(call);
}

Object makeSwizzle(const Call &call) {
  const Swizzle swizzle{call.smallInteger(0), call.smallInteger(1), call.smallInteger(2)};
  swizzle.validate();
  return swizzle;
}

Object makeLayout(const Call &call) {
  std::vector<Layout> modes;
  modes.reserve(call.size());
  for (size_t i = 0; i < call.size(); ++i)
    modes.push_back(call.layout(i));
  return Layout::fromModes(modes);
}

Object getMode(const Call &call) {
  std::vector<int> path;
  for (size_t i = 1; i < call.size(); ++i)
    path.push_back(call.smallInteger(i));
  if (const IntTuple *tuple = call.peek<IntTuple>(0))
    return get(*tuple, path);
  return get(call.layout(0), path);
}

Object offsetOf(const Call &call) {
  const auto [layout, swizzle] = call.swizzled(1);
  return IntTuple(swizzle(layout(call.tuple(0))));
}

Object recastAny(const Call &call) {
  const int from = call.bits(1);
  const int to = call.bits(2);
  if (const Swizzle *swizzle = call.peek<Swizzle>(0))
    return recast(*swizzle, from, to);
  if (const SharedLayout *both = call.peek<SharedLayout>(0))
    return SharedLayout{recast(both->layout, from, to), recast(both->swizzle, from, to)};
  return recast(call.layout(0), from, to);
}

Object coalesceAny(const Call &call) {
  return coalesce(call.layout(0), call.size() > 1 ? call.tuple(1) : IntTuple(1));
}

Object complementOf(const Call &call) {
  return complement(call.layout(0), call.size() > 1 ? call.integer(1) : 1);
}

Object coordinateOf(const Call &call) { return idx2crd(call.integer(0), call.layout(1).shape()); }
Object sliceOf(const Call &call) { return slice(call.layout(0), call.tuple(1)); }
Object sizeOf(const Call &call) { return IntTuple(call.layout(0).size()); }
Object cosizeOf(const Call &call) { return IntTuple(call.layout(0).cosize()); }

Object listAtoms(const Call &call) { return AtomList{call.targetIfGiven()}; }

Object atomWithTypes(const Call &call) {
  const std::vector<MmaAtom> atoms = call.atomsNamed(0);
  const DType a = call.type(1);
  const DType b = call.type(call.size() - 1);
  for (const MmaAtom &atom : atoms)
    if (atom.a == a && atom.b == b)
      return atom;
  fail("{} does not multiply {} by {}", atoms.front().instruction, name(a), name(b));
}

Object preferredAtom(const Call &call) {
  return call.target().mmaAtom(call.type(0), {.b = call.type(call.size() - 1)}, Loc());
}

template <Dist MmaAtom::*operand>
Object operandOf(const Call &call) {
  return call.atom(0).*operand;
}

Object scalesOf(const Call &call) {
  const MmaAtom atom = call.atom(0);
  if (!atom.distScale)
    fail("{} takes no scales", atom.instruction);
  return *atom.distScale;
}

/// A shape as tiles have it: flat, and small enough for a distribution's strides.
Shape tileShape(const Call &call, size_t index) {
  const IntTuple shape = call.tuple(index);
  if (shape.depth() > 1 || call.layout(index).size() > INT32_MAX)
    call.reject(index, "expected a flat shape of fewer than 2^31 elements");
  return shape.flat();
}

Object blocked(const Call &call) {
  return Dist::blocked(tileShape(call, 0), call.smallInteger(1), call.target().waveSize,
                       call.size() > 2 ? call.smallInteger(2) : 1);
}

Object transposed(const Call &call) { return call.dist(0).transposed(); }

Object sharedLayout(const Call &call) {
  return call.target().sharedLayout(call.type(0), tileShape(call, 1), call.dist(2));
}

template <bool isWrite>
Object access(const Call &call) {
  const std::optional<int> bytes =
      call.size() > 3 ? std::optional(call.smallInteger(3)) : std::nullopt;
  return analyse({&call.target(), call.type(0), call.swizzled(1), call.dist(2), isWrite}, bytes);
}

} // namespace

const std::vector<Function> &functions() {
  static const std::vector<Function> table = {
      {"row_major", "SHAPE", 1, 1, ofShape<Layout::rowMajor>},
      {"column_major", "SHAPE", 1, 1, ofShape<Layout::columnMajor>},
      {"make_layout", "LAYOUT, ...", 1, any, makeLayout},
      {"xor", "BITS, BASE, SHIFT", 3, 3, makeSwizzle},
      {"size", "LAYOUT", 1, 1, sizeOf},
      {"cosize", "LAYOUT", 1, 1, cosizeOf},
      {"crd2idx", "COORDINATE, LAYOUT", 2, 2, offsetOf},
      {"idx2crd", "INDEX, SHAPE", 2, 2, coordinateOf},
      {"get", "LAYOUT, MODE, ...", 2, any, getMode},
      {"slice", "LAYOUT, COORDINATE", 2, 2, sliceOf},
      {"flatten", "LAYOUT", 1, 1, ofLayout<flatten>},
      {"coalesce", "LAYOUT[, PROFILE]", 1, 2, coalesceAny},
      {"filter", "LAYOUT", 1, 1, ofLayout<filter>},
      {"composition", "LAYOUT or SWIZZLE, TILER", 2, 2, compose},
      {"complement", "LAYOUT[, SIZE]", 1, 2, complementOf},
      {"right_inverse", "LAYOUT", 1, 1, ofLayout<rightInverse>},
      {"left_inverse", "LAYOUT", 1, 1, ofLayout<leftInverse>},
      {"logical_divide", "LAYOUT, TILER", 2, 2, regroup<logicalDivide>},
      {"zipped_divide", "LAYOUT, TILER", 2, 2, regroup<zippedDivide>},
      {"tiled_divide", "LAYOUT, TILER", 2, 2, regroup<tiledDivide>},
      {"logical_product", "LAYOUT, TILER", 2, 2, product<logicalProduct>},
      {"zipped_product", "LAYOUT, TILER", 2, 2, product<zippedProduct>},
      {"tiled_product", "LAYOUT, TILER", 2, 2, product<tiledProduct>},
      {"blocked_product", "LAYOUT, LAYOUT", 2, 2, ofTwoLayouts<blockedProduct>},
      {"raked_product", "LAYOUT, LAYOUT", 2, 2, ofTwoLayouts<rakedProduct>},
      {"recast", "LAYOUT or SWIZZLE, FROM, TO", 3, 3, recastAny},
      {"atoms", "", 0, 0, listAtoms},
      {"atom", "NAME, TYPE[, TYPE_B]", 2, 3, atomWithTypes},
      {"mma", "TYPE[, TYPE_B]", 1, 2, preferredAtom},
      {"a", "ATOM", 1, 1, operandOf<&MmaAtom::distA>},
      {"b", "ATOM", 1, 1, operandOf<&MmaAtom::distB>},
      {"c", "ATOM", 1, 1, operandOf<&MmaAtom::distC>},
      {"scale", "ATOM", 1, 1, scalesOf},
      {"blocked", "SHAPE, VECTOR[, WAVES]", 2, 3, blocked},
      {"transposed", "DIST", 1, 1, transposed},
      {"shared_layout", "TYPE, SHAPE, DIST", 3, 3, sharedLayout},
      {"read", "TYPE, LAYOUT, DIST[, BYTES]", 3, 4, access<false>},
      {"write", "TYPE, LAYOUT, DIST[, BYTES]", 3, 4, access<true>},
  };
  return table;
}

} // namespace flyc::explain
