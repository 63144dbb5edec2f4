// Checks a caller's arguments against a plan, and works out every number that its steps need.
#pragma once

#include "CompiledFormulas.h"
#include "PlanLimits.h"
#include "flyc/Runtime.h"

#include <fmt/core.h>

namespace flyc {

/// One call's arguments and what follows from them. It lives on the stack and starts undefined.
struct Binding {
  /// The dimensions; then, for each parameter, its address or value and its strides.
  int64_t slots[maxDimensions + maxParameters * (1 + TensorRef::maxRank) + 1];
  /// By parameter. Null where the caller gave nothing.
  const Argument *given[maxParameters];
  /// By parameter: from a tensor's first element to the end of its last.
  int64_t bytes[maxParameters];
  /// Bit d: dimension d has been read. Bit p: scalar parameter p was given.
  uint64_t knownDimensions, knownScalars;
  /// What the absent workspaces take together. Their address slots hold offsets into it.
  int64_t scratchBytes;
};

class Binder {
public:
  /// `plan` is valid, and outlives the binder.
  explicit Binder(const Plan &plan);

  /// Checks types and shapes and reads the sizes. Any argument may be absent.
  void bindSizes(std::span<const Argument> arguments, Binding &binding) const;
  /// As `bindSizes`; then checks all else that a launch on `device` requires of its arguments.
  void bindLaunch(Device device, std::span<const Argument> arguments, Binding &binding) const;
  /// Turns the absent workspaces' offsets into addresses.
  void placeWorkspaces(Binding &binding, void *scratch) const;

  Sizes sizes(const Binding &binding) const;
  std::vector<std::vector<int64_t>> shapes(const Binding &binding) const;
  /// What the absent workspaces take, after `bindSizes`.
  int64_t scratchBytes(Binding &binding) const;

  CompiledFormulas::Id compile(const Formula &formula) { return formulas.add(formula, slotNames); }
  int64_t evaluate(CompiledFormulas::Id id, const Binding &binding) const {
    try {
      return formulas.evaluate(id, binding.slots);
    } catch (const FormulaFault &fault) {
      refuse("{} {}", explain(formulas.source(id), binding), fault.what);
    }
  }

  int slotOf(const KernelArgument &argument) const;
  int addressSlot(int parameter) const { return parameters[parameter].slot; }
  int printBufferSlot() const { return slotCount; }

  template <typename... Args>
  [[noreturn]] void refuse(fmt::format_string<Args...> format, Args &&...args) const {
    refuseWith(format, fmt::make_format_args(args...));
  }

private:
  struct Extent {
    /// The dimension that it is exactly, or -1.
    int dimension = -1;
    CompiledFormulas::Id formula = 0;
    /// As in Binding: what the formula reads.
    uint64_t dimensions = 0, scalars = 0;
  };

  struct Formal {
    const Parameter *declared = nullptr;
    int slot = 0;
    int bits = 0;
    std::vector<Extent> extents;
    bool hasDerivedExtent = false;
  };

  void noteVariables(const Formula &formula, Extent &extent) const;
  void match(std::span<const Argument> arguments, Binding &binding) const;
  int64_t scalarBits(const Parameter &parameter, const Argument &argument) const;
  void readDimensions(int index, Binding &binding) const;
  void checkDerivedExtents(int index, const Binding &binding) const;
  void checkPlacement(int index, Device device, Binding &binding) const;
  void layOut(int index, const int64_t *shape, const int64_t *strides, Binding &binding) const;
  void shapeOfAbsent(int index, const Binding &binding, int64_t *shape) const;
  void checkOverlap(int first, int second, const Binding &binding) const;

  [[noreturn]] void refuseWith(fmt::string_view format, fmt::format_args args) const;
  [[noreturn]] void refuseDimension(int index, int axis, const Binding &binding) const;
  /// "K / 32, with K = 4096,"
  std::string explain(const Formula &formula, const Binding &binding) const;
  /// "K = 4096, M = 7"
  std::string valuesIn(const Formula &formula, const Binding &binding) const;

  const Plan &plan;
  std::vector<Formal> parameters;
  size_t workspaceCount = 0;
  int slotCount = 0;
  CompiledFormulas formulas;
  CompiledFormulas::SlotsByName slotNames;
  std::vector<CompiledFormulas::Id> preconditions;
  /// The tensors that must not share memory: the first of each pair is written.
  std::vector<std::pair<int, int>> exclusivePairs;
};

} // namespace flyc
