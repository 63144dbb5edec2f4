// The checks of a launch. They run on every call, so they allocate only to word a refusal.
#include "Binder.h"

#include "Interleaving.h"
#include "State.h"
#include "TensorText.h"

#include <bit>
#include <cmath>
#include <set>

namespace flyc {
namespace {

using Kind = Parameter::Kind;

/// What an allocation of HIP's is aligned to.
constexpr int64_t scratchAlignment = 256;

constexpr uint64_t bit(int index) { return uint64_t{1} << index; }

bool isMultiple(int64_t value, int64_t of) {
  return (of & (of - 1)) == 0 ? (value & (of - 1)) == 0 : value % of == 0;
}

bool isWritten(const Parameter &parameter) {
  return isTensor(parameter) && parameter.kind != Kind::In;
}

std::string argumentText(const Argument &argument) {
  switch (argument.kind) {
  case Argument::Kind::Tensor:
    return tensorText(argument.tensor);
  case Argument::Kind::Unsigned:
    return std::to_string(static_cast<uint64_t>(argument.integer));
  case Argument::Kind::Real:
    return fmt::format("{:#}", argument.real);
  default:
    return std::to_string(argument.integer);
  }
}

bool fitsInteger(DType type, const Argument &argument) {
  const bool isNegative = argument.kind == Argument::Kind::Signed && argument.integer < 0;
  const int valueBits = type == boolean ? 1 : bitWidth(type) - isSignedInteger(type);
  if (isNegative && !isSignedInteger(type))
    return false;
  const auto magnitude = static_cast<uint64_t>(isNegative ? ~argument.integer : argument.integer);
  return valueBits == 64 || magnitude >> valueBits == 0;
}

void collectVariables(const Formula &formula, std::set<std::string> &names) {
  if (formula.op() == Formula::Op::Variable)
    names.insert(formula.variableName());
  for (const Formula &operand : formula.operands())
    collectVariables(operand, names);
}

} // namespace

Binder::Binder(const Plan &plan) : plan(plan) {
  for (const Dimension &dimension : plan.dimensions)
    slotNames[dimension.name] = slotCount++;
  for (const Parameter &parameter : plan.parameters) {
    parameters.push_back({&parameter, slotCount, bitWidth(parameter.type)});
    slotNames[parameter.name] = slotCount++;
    for (size_t axis = 0; axis < parameter.shape.size(); ++axis)
      slotNames[strideName(parameter, axis)] = slotCount++;
    workspaceCount += parameter.kind == Kind::Workspace;
  }

  for (Formal &formal : parameters) {
    for (const Formula &formula : formal.declared->shape) {
      Extent extent{.formula = compile(formula)};
      noteVariables(formula, extent);
      if (formula.op() == Formula::Op::Variable && extent.dimensions != 0)
        extent.dimension = slotNames.at(formula.variableName());
      formal.hasDerivedExtent |= extent.dimension < 0;
      formal.extents.push_back(extent);
    }
  }
  for (const Precondition &precondition : plan.preconditions)
    preconditions.push_back(compile(precondition.condition));

  for (int i = 0; i < std::ssize(parameters); ++i) {
    for (int j = 0; j < i; ++j) {
      const Parameter &a = plan.parameters[i], &b = plan.parameters[j];
      if (!isTensor(a) || !isTensor(b) || a.mayOverlap || b.mayOverlap)
        continue;
      if (isWritten(a) || isWritten(b))
        exclusivePairs.push_back(isWritten(a) ? std::pair(i, j) : std::pair(j, i));
    }
  }
}

void Binder::noteVariables(const Formula &formula, Extent &extent) const {
  std::set<std::string> names;
  collectVariables(formula, names);
  for (int i = 0; i < std::ssize(plan.dimensions); ++i)
    extent.dimensions |= names.contains(plan.dimensions[i].name) ? bit(i) : 0;
  for (int i = 0; i < std::ssize(plan.parameters); ++i)
    extent.scalars |= names.contains(plan.parameters[i].name) ? bit(i) : 0;
}

int Binder::slotOf(const KernelArgument &argument) const {
  switch (argument.kind) {
  case KernelArgument::Kind::Dimension:
    return argument.index;
  case KernelArgument::Kind::Stride:
    return parameters[argument.index].slot + 1 + argument.axis;
  case KernelArgument::Kind::PrintBuffer:
    return printBufferSlot();
  default:
    return parameters[argument.index].slot;
  }
}

void Binder::match(std::span<const Argument> arguments, Binding &binding) const {
  const bool hasWorkspaces = arguments.size() == parameters.size();
  if (!hasWorkspaces && arguments.size() != parameters.size() - workspaceCount)
    refuse("got {} arguments for {}", arguments.size(), signature(plan));
  const Argument *next = arguments.data();
  for (size_t i = 0; i < parameters.size(); ++i) {
    const bool isPassed = hasWorkspaces || plan.parameters[i].kind != Kind::Workspace;
    const Argument *argument = isPassed ? next++ : nullptr;
    binding.given[i] = argument && argument->kind != Argument::Kind::Absent ? argument : nullptr;
  }
}

int64_t Binder::scalarBits(const Parameter &parameter, const Argument &argument) const {
  const DType type = parameter.type;
  if (argument.kind == Argument::Kind::Tensor ||
      (argument.kind == Argument::Kind::Real && !isFloat(type)))
    refuse("{} must be a number of type {}, but is {}", parameter.name, name(type),
           argumentText(argument));

  int64_t bits = 0;
  bool fits = false;
  if (isFloat(type)) {
    const double value = argument.kind == Argument::Kind::Real ? argument.real
                         : argument.kind == Argument::Kind::Signed
                             ? static_cast<double>(argument.integer)
                             : static_cast<double>(static_cast<uint64_t>(argument.integer));
    bits = static_cast<int64_t>(encodeFloat(type, value));
    const double rounded = decodeFloat(type, bits);
    fits = std::isfinite(rounded) || std::isnan(value) || rounded == value;
  } else {
    bits = argument.integer;
    fits = fitsInteger(type, argument);
  }
  if (!fits)
    refuse("{} is {}, which does not fit in {}", parameter.name, argumentText(argument),
           name(type));
  return bits;
}

void Binder::readDimensions(int index, Binding &binding) const {
  const Formal &formal = parameters[index];
  const Argument &argument = *binding.given[index];
  if (argument.kind != Argument::Kind::Tensor || argument.tensor.type != formal.declared->type ||
      argument.tensor.rank != std::ssize(formal.extents))
    refuse("{} must be {}, but is {}", formal.declared->name, typeText(*formal.declared),
           argumentText(argument));

  for (int axis = 0; axis < argument.tensor.rank; ++axis) {
    const int d = formal.extents[axis].dimension;
    if (d < 0)
      continue;
    const int64_t extent = argument.tensor.shape[axis];
    if (binding.knownDimensions & bit(d)) {
      if (extent != binding.slots[d])
        refuseDimension(index, axis, binding);
      continue;
    }
    const Dimension &dimension = plan.dimensions[d];
    if (extent < 0 || extent > dimension.max)
      refuse("{} is {} in {}, but must lie between 0 and {}", dimension.name, extent,
             formal.declared->name, dimension.max);
    if (!isMultiple(extent, dimension.multipleOf))
      refuse("{} is {} in {}, but must be a multiple of {}", dimension.name, extent,
             formal.declared->name, dimension.multipleOf);
    binding.slots[d] = extent;
    binding.knownDimensions |= bit(d);
  }
}

void Binder::checkDerivedExtents(int index, const Binding &binding) const {
  const Formal &formal = parameters[index];
  const TensorRef &tensor = binding.given[index]->tensor;
  for (int axis = 0; axis < tensor.rank; ++axis) {
    const Extent &extent = formal.extents[axis];
    if (extent.dimension >= 0 || (extent.dimensions & ~binding.knownDimensions) ||
        (extent.scalars & ~binding.knownScalars))
      continue;
    const int64_t expected = evaluate(extent.formula, binding);
    if (tensor.shape[axis] == expected && expected >= 0)
      continue;
    const Formula &formula = formulas.source(extent.formula);
    const std::string reason =
        formula.op() == Formula::Op::Constant
            ? ""
            : fmt::format(": {} where {}", formula.str(), valuesIn(formula, binding));
    refuse("{} is {}, but its axis {} must have {} elements{}", formal.declared->name,
           tensorText(tensor), axis, expected, reason);
  }
}

void Binder::bindSizes(std::span<const Argument> arguments, Binding &binding) const {
  match(arguments, binding);
  binding.knownDimensions = binding.knownScalars = 0;
  const int count = static_cast<int>(parameters.size());
  for (int i = 0; i < count; ++i) {
    if (!binding.given[i])
      continue;
    if (isTensor(plan.parameters[i])) {
      readDimensions(i, binding);
    } else {
      binding.slots[parameters[i].slot] = scalarBits(plan.parameters[i], *binding.given[i]);
      binding.knownScalars |= bit(i);
    }
  }
  for (int i = 0; i < count; ++i)
    if (parameters[i].hasDerivedExtent && binding.given[i])
      checkDerivedExtents(i, binding);
}

/// Fills the stride slots and the byte span. Null `strides` ask for the tightest layout. A stride
/// that no element uses is replaced, so that a kernel only ever sees one that its plan allows.
void Binder::layOut(int index, const int64_t *shape, const int64_t *strides,
                    Binding &binding) const {
  const Formal &formal = parameters[index];
  const Parameter &parameter = *formal.declared;
  const size_t rank = formal.extents.size();
  const bool isEmpty = std::find(shape, shape + rank, 0) != shape + rank;

  int64_t span = 1;
  for (int axis = static_cast<int>(rank) - 1; axis >= 0; --axis) {
    const bool isDense = parameter.strideMultiple == 0 || axis == static_cast<int>(rank) - 1;
    int64_t stride = span;
    if (!strides || isEmpty || shape[axis] == 1) {
      stride = isDense ? span : roundUp(span, parameter.strideMultiple);
    } else if (isDense
                   ? strides[axis] == span
                   : strides[axis] >= span && isMultiple(strides[axis], parameter.strideMultiple)) {
      stride = strides[axis];
    } else {
      const std::string need =
          parameter.strideMultiple == 0 ? "it must be dense and row-major"
          : isDense                     ? "its last axis must be dense"
                    : fmt::format("that of axis {} must be a multiple of {} and at least {}", axis,
                                  parameter.strideMultiple, span);
      refuse("{} is {} with strides {}, but {}", parameter.name,
             tensorText(parameter.type, {shape, rank}), listText({strides, rank}), need);
    }
    binding.slots[formal.slot + 1 + axis] = stride;

    int64_t reach = 0;
    if (__builtin_mul_overflow(std::max<int64_t>(shape[axis] - 1, 0), stride, &reach) ||
        reach > maxTensorElements - span)
      refuse("{} is {}, which spans more than any memory", parameter.name,
             tensorText(parameter.type, {shape, rank}));
    span += reach;
  }
  binding.bytes[index] = isEmpty ? 0 : (span * formal.bits + 7) / 8;
}

void Binder::checkPlacement(int index, Device device, Binding &binding) const {
  const Parameter &parameter = plan.parameters[index];
  const TensorRef &tensor = binding.given[index]->tensor;
  if (tensor.device != device)
    refuse("{} is on {}, but the function is loaded on {}", parameter.name, describe(tensor.device),
           describe(device));
  layOut(index, tensor.shape.data(), tensor.strides.data(), binding);

  const auto address = reinterpret_cast<intptr_t>(tensor.data);
  binding.slots[parameters[index].slot] = address;
  if (binding.bytes[index] == 0)
    return;
  if (address == 0)
    refuse("{} is {}, but its address is null", parameter.name, tensorText(tensor));
  if (!isMultiple(address, parameter.alignment))
    refuse("{} starts at {:#x}, but must be aligned to {} bytes", parameter.name, address,
           parameter.alignment);
}

void Binder::shapeOfAbsent(int index, const Binding &binding, int64_t *shape) const {
  const Formal &formal = parameters[index];
  for (const Extent &extent : formal.extents) {
    const uint64_t dimensions = extent.dimensions & ~binding.knownDimensions;
    const uint64_t scalars = extent.scalars & ~binding.knownScalars;
    if (dimensions || scalars)
      refuse("cannot work out the shape of {}, since no argument gives {}", formal.declared->name,
             dimensions ? plan.dimensions[std::countr_zero(dimensions)].name
                        : plan.parameters[std::countr_zero(scalars)].name);
    *shape = evaluate(extent.formula, binding);
    if (*shape++ < 0)
      refuse("an extent of {}, {} is negative", formal.declared->name,
             explain(formulas.source(extent.formula), binding));
  }
}

int64_t Binder::scratchBytes(Binding &binding) const {
  int64_t total = 0;
  for (int i = 0; workspaceCount > 0 && i < std::ssize(parameters); ++i) {
    if (binding.given[i] || plan.parameters[i].kind != Kind::Workspace)
      continue;
    int64_t shape[TensorRef::maxRank];
    shapeOfAbsent(i, binding, shape);
    layOut(i, shape, nullptr, binding);
    // Beyond the allocation's own alignment, room is left to move the start along.
    const int64_t slack = std::max<int64_t>(plan.parameters[i].alignment - scratchAlignment, 0);
    binding.slots[parameters[i].slot] = total;
    total += roundUp(binding.bytes[i], scratchAlignment) + slack;
  }
  return total;
}

void Binder::placeWorkspaces(Binding &binding, void *scratch) const {
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (binding.given[i])
      continue;
    int64_t &address = binding.slots[parameters[i].slot];
    address = roundUp(address + reinterpret_cast<intptr_t>(scratch), plan.parameters[i].alignment);
  }
}

void Binder::checkOverlap(int first, int second, const Binding &binding) const {
  const int64_t *a = &binding.slots[parameters[first].slot];
  const int64_t *b = &binding.slots[parameters[second].slot];
  if (!binding.given[first] || !binding.given[second] ||
      std::max(*a, *b) >= std::min(*a + binding.bytes[first], *b + binding.bytes[second]))
    return;
  if (!areInterleaved(binding.given[first]->tensor, a + 1, binding.given[second]->tensor, b + 1))
    refuse("{} is written, so it must not share memory with {}", plan.parameters[first].name,
           plan.parameters[second].name);
}

void Binder::bindLaunch(Device device, std::span<const Argument> arguments,
                        Binding &binding) const {
  bindSizes(arguments, binding);
  for (int i = 0; i < std::ssize(parameters); ++i) {
    const Parameter &parameter = plan.parameters[i];
    if (!binding.given[i] && parameter.kind != Kind::Workspace)
      refuse("{} is missing", parameter.name);
    if (binding.given[i] && isTensor(parameter))
      checkPlacement(i, device, binding);
  }
  binding.scratchBytes = scratchBytes(binding);

  for (size_t i = 0; i < preconditions.size(); ++i) {
    if (evaluate(preconditions[i], binding))
      continue;
    const std::string values = valuesIn(plan.preconditions[i].condition, binding);
    refuse("{}{}", plan.preconditions[i].message, values.empty() ? "" : " (" + values + ")");
  }
  for (const auto &[first, second] : exclusivePairs)
    checkOverlap(first, second, binding);
}

Sizes Binder::sizes(const Binding &binding) const {
  Sizes sizes;
  for (int d = 0; d < std::ssize(plan.dimensions); ++d)
    if (binding.knownDimensions & bit(d))
      sizes[plan.dimensions[d].name] = binding.slots[d];
  for (int i = 0; i < std::ssize(parameters); ++i)
    if ((binding.knownScalars & bit(i)) && isIntegerScalar(plan.parameters[i]))
      sizes[plan.parameters[i].name] = binding.slots[parameters[i].slot];
  return sizes;
}

std::vector<std::vector<int64_t>> Binder::shapes(const Binding &binding) const {
  std::vector<std::vector<int64_t>> shapes;
  shapes.reserve(parameters.size());
  for (int i = 0; i < std::ssize(parameters); ++i) {
    std::vector<int64_t> &shape = shapes.emplace_back(parameters[i].extents.size());
    if (!binding.given[i])
      shapeOfAbsent(i, binding, shape.data());
    else if (!shape.empty())
      std::copy_n(binding.given[i]->tensor.shape.begin(), shape.size(), shape.begin());
  }
  return shapes;
}

void Binder::refuseWith(fmt::string_view format, fmt::format_args args) const {
  throw ArgumentError(plan.name + ": " + fmt::vformat(format, args));
}

void Binder::refuseDimension(int index, int axis, const Binding &binding) const {
  const int d = parameters[index].extents[axis].dimension;
  int source = 0;
  while (!binding.given[source] ||
         std::ranges::count(parameters[source].extents, d, &Extent::dimension) == 0)
    ++source;
  refuse("{} is {} in {} but {} in {}", plan.dimensions[d].name, binding.slots[d],
         plan.parameters[source].name, binding.given[index]->tensor.shape[axis],
         plan.parameters[index].name);
}

std::string Binder::valuesIn(const Formula &formula, const Binding &binding) const {
  std::set<std::string> names;
  collectVariables(formula, names);
  std::string text;
  for (const std::string &name : names)
    text +=
        fmt::format("{}{} = {}", text.empty() ? "" : ", ", name, binding.slots[slotNames.at(name)]);
  return text;
}

std::string Binder::explain(const Formula &formula, const Binding &binding) const {
  const std::string values = valuesIn(formula, binding);
  return values.empty() ? formula.str() : fmt::format("{}, with {},", formula.str(), values);
}

Sizes detail::inferSizes(const Plan &plan, std::span<const Argument> arguments) {
  validate(plan);
  const Binder binder(plan);
  Binding binding;
  binder.bindSizes(arguments, binding);
  return binder.sizes(binding);
}

} // namespace flyc
