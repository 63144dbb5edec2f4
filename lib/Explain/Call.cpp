// Converts a function's arguments.
#include "Explain/Call.h"

#include "Support/Fail.h"
#include "Support/Spelling.h"
#include "flyc/Settings.h"

#include <algorithm>

namespace flyc::explain {
namespace {

struct KindOf {
  std::string operator()(const IntTuple &tuple) {
    return tuple.isLeaf() ? "an integer" : "a tuple";
  }
  std::string operator()(const Layout &) { return "a layout"; }
  std::string operator()(const Tiler &) { return "a list"; }
  std::string operator()(const Swizzle &) { return "a swizzle"; }
  std::string operator()(const SharedLayout &) { return "a swizzled layout"; }
  std::string operator()(const Slice &) { return "a slice, which has an offset"; }
  std::string operator()(const Name &name) { return "the name '" + name.text + "'"; }
  std::string operator()(const MmaAtom &) { return "an atom"; }
  std::string operator()(const AtomList &) { return "a list of atoms"; }
  std::string operator()(const Dist &) { return "a distribution"; }
  std::string operator()(const LdsAccess &) { return "an LDS access"; }
};

std::vector<std::string> typeNames() {
  std::vector<std::string> names;
  for (int i = 0; i <= static_cast<int>(f64); ++i)
    names.emplace_back(name(static_cast<DType>(i)));
  return names;
}

} // namespace

int64_t Call::integer(size_t index) const {
  const IntTuple *tuple = peek<IntTuple>(index);
  if (!tuple || !tuple->isLeaf())
    expected(index, "an integer");
  if (tuple->value() == IntTuple::all)
    reject(index, "expected an integer; '_' is only for slice");
  return tuple->value();
}

int Call::smallInteger(size_t index) const {
  const int64_t value = integer(index);
  if (value < INT32_MIN || value > INT32_MAX)
    reject(index, "this integer does not fit in 32 bits");
  return static_cast<int>(value);
}

IntTuple Call::tuple(size_t index) const {
  if (const IntTuple *tuple = peek<IntTuple>(index))
    return *tuple;
  expected(index, "an integer or a tuple");
}

Layout Call::layout(size_t index) const {
  if (const Layout *layout = peek<Layout>(index))
    return *layout;
  if (const IntTuple *shape = peek<IntTuple>(index))
    return Layout::columnMajor(*shape);
  expected(index, "a layout");
}

SharedLayout Call::swizzled(size_t index) const {
  if (const SharedLayout *swizzled = peek<SharedLayout>(index))
    return *swizzled;
  return layout(index);
}

Tiler Call::tiler(size_t index) const {
  if (const Tiler *tiler = peek<Tiler>(index))
    return *tiler;
  if (const IntTuple *shape = peek<IntTuple>(index))
    return Tiler::fromShape(*shape);
  return layout(index);
}

DType Call::type(size_t index) const {
  const Name *word = peek<Name>(index);
  if (!word)
    expected(index, "an element type, such as bf16");
  if (const std::optional<DType> type = parseDType(word->text))
    return *type;
  reject(index, unknownName("element type", word->text, typeNames()));
}

int Call::bits(size_t index) const {
  return peek<Name>(index) ? bitWidth(type(index)) : smallInteger(index);
}

std::vector<MmaAtom> Call::atomsNamed(size_t index) const {
  const Name *word = peek<Name>(index);
  if (!word)
    expected(index, "the name of a matrix instruction");
  const bool isWhole = word->text.starts_with("v_") || word->text.starts_with("mma.");
  const std::string wanted = isWhole ? word->text : "v_" + word->text;
  std::vector<MmaAtom> found;
  std::vector<std::string> names;
  for (const Target &target : Target::all()) {
    for (const MmaAtom &atom : target.mmaAtoms) {
      if (atom.instruction == wanted && (!arch || arch == &target))
        found.push_back(atom);
      if (std::ranges::count(names, atom.instruction) == 0)
        names.emplace_back(atom.instruction);
    }
  }
  if (!found.empty())
    return found;
  if (std::ranges::count(names, wanted) > 0)
    reject(index,
           fmt::format("flyc has no {} on {}; atoms() lists what it has", wanted, arch->name));
  if (wanted.find("mfma") == std::string::npos && wanted.find("wmma") == std::string::npos)
    reject(index,
           fmt::format("unknown name '{}'; atoms() lists the matrix instructions", word->text));
  reject(index, unknownName("matrix instruction", wanted, names));
}

MmaAtom Call::atom(size_t index) const {
  if (const MmaAtom *atom = peek<MmaAtom>(index))
    return *atom;
  return atomsNamed(index).front();
}

Dist Call::dist(size_t index) const {
  if (const Dist *dist = peek<Dist>(index))
    return *dist;
  expected(index, "a distribution, such as a(ATOM) or blocked(SHAPE, VECTOR)");
}

const Target &Call::target() const {
  if (!arch)
    throw UsageError(scanner.pointAt(position, "this needs a target, such as --arch gfx950"));
  return *arch;
}

void Call::reject(size_t index, std::string_view message) const {
  throw UsageError(scanner.pointAt(arguments.at(index).position, message));
}

void Call::expected(size_t index, std::string_view wanted) const {
  reject(index, fmt::format("expected {}, but this is {}", wanted,
                            std::visit(KindOf(), arguments.at(index).object)));
}

} // namespace flyc::explain
