// A matrix instruction keeps its pipe busy for several issue slots, in which a memory instruction
// or arithmetic is free. This spreads the chosen kinds evenly among them and pins the order with
// scheduling barriers. LLVM's own group scheduling needs the counts typed in, and takes a third of
// the compile time.
#include "Conversion/Markers.h"
#include "Conversion/Passes.h"

namespace fly {
namespace {

/// How many matrix instructions ahead of its first use a load is issued, where that is possible.
constexpr double loadLead = 8;

constexpr double never = std::numeric_limits<double>::infinity();

enum class Kind { Pure, Arithmetic, Matrix, Memory, Fence };

struct Node {
  Operation *op;
  Kind kind = Kind::Pure;
  int unit = 0;
  /// The allocation of shared memory that it touches.
  Attribute scope;
  bool writesScope = false;
  SmallVector<size_t, 4> needs;
  /// Counted in matrix instructions: when it is issued, and when one of those first needs it.
  double time = never;
  double deadline = never;
  /// Whether some instruction of the schedule uses its result.
  bool isUsed = false;
  bool comesOfFloats = false;
  bool isPlaced = false;
};

Node classify(Operation *op) {
  const StringRef name = op->getName().getStringRef();
  if (name.starts_with("rocdl.mfma") || name.starts_with("rocdl.wmma"))
    return {op, Kind::Matrix};
  auto annotated = dyn_cast<LLVM::AliasAnalysisOpInterface>(op);
  const Attribute scope = annotated ? annotated.getAliasScopesOrNull() : nullptr;
  auto load = dyn_cast<LLVM::LoadOp>(op);
  auto store = dyn_cast<LLVM::StoreOp>(op);
  auto assembly = dyn_cast<LLVM::InlineAsmOp>(op);
  if (isa<ROCDL::RawPtrBufferLoadLdsOp, ROCDL::RawPtrBufferLoadOp, ROCDL::TensorLoadToLDSD2Op>(
          op) ||
      (assembly && assembly.getAsmString().starts_with(copyMarker)))
    return {op, Kind::Memory, GlobalRead, scope, true};
  if ((load && load.getOrdering() == LLVM::AtomicOrdering::not_atomic) ||
      name.starts_with("rocdl.ds."))
    return {op, Kind::Memory, scope ? SharedRead : GlobalRead, scope};
  if ((store && store.getOrdering() == LLVM::AtomicOrdering::not_atomic) ||
      isa<ROCDL::RawPtrBufferStoreOp>(op))
    return {op, Kind::Memory, scope ? SharedWrite : GlobalWrite, scope, true};
  // The intrinsics that the lowering calls by name touch no memory that the kernel writes.
  const bool isPure = isMemoryEffectFree(op) ||
                      isa<LLVM::CallIntrinsicOp, ROCDL::ReadfirstlaneOp, ROCDL::DPPUpdateOp>(op);
  return {op, isPure ? Kind::Pure : Kind::Fence};
}

bool computes(Operation *op) {
  return op->getNumOperands() != 0 && op->getNumResults() == 1 &&
         (isa<arith::ArithDialect, math::MathDialect>(op->getDialect()) ||
          isa<LLVM::CallIntrinsicOp>(op));
}

bool isFloat(Type type) { return isa<FloatType>(getElementTypeOrSelf(type)); }

/// Roughly, the issue slots that an operation takes.
double slotsOf(Operation *op) {
  const Type result = op->getResult(0).getType();
  if (isa<LLVM::CallIntrinsicOp>(op))
    return isFloat(result) ? 2 : 1; // The former are mostly transcendental.
  // LLVM fuses most pairs of these.
  if (!isFloat(result) || isa<arith::MaxNumFOp, arith::MinNumFOp>(op))
    return 0.5;
  return isa<arith::TruncFOp>(op) ? 1 : elementsPerThread(result);
}

/// The room that it gets among its kind. A load of scales is soon through the cache, and would
/// otherwise crowd the wide loads together.
double weightOf(const Node *node) {
  if (node->unit == Arithmetic)
    return slotsOf(node->op);
  if (!isa<ROCDL::RawPtrBufferLoadOp>(node->op))
    return 1;
  const Type loaded = node->op->getResult(0).getType();
  return elementsPerThread(loaded) * elementBits(loaded) / 128.0;
}

/// Puts node `index` at the end of a chain.
void follow(std::optional<size_t> &last, Node &node, size_t index) {
  if (last)
    node.needs.push_back(*last);
  last = index;
}

/// Which accesses must keep their order: those of one unit but for shared reads, all to global
/// memory, those to an allocation if one of them writes, and anything and a fence. A node needs
/// only the latest of them, since those need the earlier ones.
class MemoryOrder {
public:
  void add(Node &node, size_t index) {
    if (fence)
      node.needs.push_back(*fence);
    if (node.kind == Kind::Fence) {
      node.needs.append(sinceFence);
      *this = MemoryOrder();
      fence = index;
      return;
    }
    sinceFence.push_back(index);
    if (node.unit != SharedRead)
      follow(node.unit == SharedWrite ? lastSharedWrite : lastGlobal, node, index);
    if (!node.scope)
      return;
    Allocation &allocation = allocations[node.scope];
    if (node.writesScope) {
      node.needs.append(std::exchange(allocation.readsSinceWrite, {}));
      follow(allocation.lastWrite, node, index);
      return;
    }
    if (allocation.lastWrite)
      node.needs.push_back(*allocation.lastWrite);
    allocation.readsSinceWrite.push_back(index);
  }

private:
  struct Allocation {
    std::optional<size_t> lastWrite;
    SmallVector<size_t> readsSinceWrite;
  };

  std::optional<size_t> fence;
  SmallVector<size_t> sinceFence;
  std::optional<size_t> lastGlobal;
  std::optional<size_t> lastSharedWrite;
  DenseMap<Attribute, Allocation> allocations;
};

/// From 0 to 1. Writes to shared memory keep to the second half, since their data is usually still
/// on its way from global memory.
double placeInSpan(int unit, double even) { return unit == SharedWrite ? (1 + even) / 2 : even; }

class Interleaver {
public:
  Interleaver(HintOp begin, HintOp end)
      : begin(begin), end(end), units(begin.getNumbers()[0]), builder(end.getLoc(), end) {}

  void run() {
    collect();
    findDeadlines();
    spread();
    respectNeeds();
    SmallVector<size_t> order;
    for (auto [index, node] : llvm::enumerate(nodes))
      if (node.kind != Kind::Pure)
        order.push_back(index);
    llvm::sort(order, [&](size_t a, size_t b) {
      return std::tie(nodes[a].time, a) < std::tie(nodes[b].time, b);
    });

    builder.setInsertionPoint(begin);
    ROCDL::SchedBarrier::create(builder, 0);
    builder.setInsertionPoint(end);
    for (size_t index : order)
      place(index);
    for (size_t index = 0; index < nodes.size(); ++index)
      place(index);
    ROCDL::SchedBarrier::create(builder, 0);
    begin.erase();
    end.erase();
  }

private:
  void collect() {
    DenseMap<Operation *, size_t> indexOf;
    MemoryOrder memory;
    std::optional<size_t> lastMatrix;
    for (Operation *op = begin->getNextNode(); op != end; op = op->getNextNode()) {
      Node node = classify(op);
      op->walk([&](Operation *inner) {
        for (Value operand : inner->getOperands())
          if (const auto source = indexOf.find(operand.getDefiningOp()); source != indexOf.end())
            node.needs.push_back(source->second);
      });
      if (node.kind == Kind::Pure && (units & Arithmetic) != 0)
        markArithmetic(node);
      if (node.kind == Kind::Matrix)
        follow(lastMatrix, node, nodes.size());
      else if (node.kind == Kind::Memory || node.kind == Kind::Fence)
        memory.add(node, nodes.size());
      indexOf[op] = nodes.size();
      nodes.push_back(std::move(node));
    }
  }

  /// Arithmetic is what is worked out from floats. Addresses stay with their accesses.
  void markArithmetic(Node &node) const {
    node.comesOfFloats = llvm::any_of(node.op->getOperandTypes(), isFloat) ||
                         llvm::any_of(node.needs, [&](size_t n) { return nodes[n].comesOfFloats; });
    if (node.comesOfFloats && computes(node.op)) {
      node.kind = Kind::Arithmetic;
      node.unit = Arithmetic;
    }
  }

  void findDeadlines() {
    for (Node &node : nodes) {
      if (node.kind == Kind::Matrix)
        node.time = node.deadline = matrices++;
      else if (node.kind != Kind::Pure)
        node.time = matrices - 0.5;
    }
    for (const Node &node : llvm::reverse(nodes)) {
      for (size_t need : node.needs) {
        nodes[need].deadline = std::min(nodes[need].deadline, node.deadline);
        nodes[need].isUsed |= node.kind != Kind::Pure || node.isUsed;
      }
    }
  }

  /// Each unit's instructions go in the order in which they are needed.
  void spread() {
    std::map<int, SmallVector<Node *>> byUnit;
    for (Node &node : nodes)
      if ((node.unit & units) != 0)
        byUnit[node.unit].push_back(&node);
    const double span = matrices * static_cast<double>(begin.getNumbers()[1]) / 100;
    for (auto &[unit, members] : byUnit) {
      llvm::stable_sort(members, [](Node *a, Node *b) { return a->deadline < b->deadline; });
      const double total = llvm::sum_of(llvm::map_range(members, weightOf));
      double passed = 0;
      for (Node *node : members) {
        const double place = span * placeInSpan(unit, passed / total);
        node->time = (unit == Arithmetic ? std::floor(place) : place) + 0.5;
        passed += weightOf(node);
      }
    }
  }

  /// What needs a matrix result comes after it, and what a matrix instruction needs well before.
  void respectNeeds() {
    std::vector<double> earliest(nodes.size(), -1);
    for (auto [index, node] : llvm::enumerate(nodes)) {
      for (size_t need : node.needs)
        earliest[index] = std::max(
            earliest[index], nodes[need].kind == Kind::Pure ? earliest[need] : nodes[need].time);
      if (node.kind != Kind::Pure && node.kind != Kind::Matrix)
        node.time = std::max(node.time, earliest[index]);
    }
    for (Node &node : llvm::reverse(nodes)) {
      if (node.kind != Kind::Pure && node.kind != Kind::Matrix)
        node.time = std::min(node.time, node.deadline - (node.unit == Arithmetic ? 1 : loadLead));
      for (size_t need : node.needs)
        if (nodes[need].kind != Kind::Matrix)
          nodes[need].time = std::min(nodes[need].time, node.time);
    }
  }

  /// Whatever the times say, an operation follows all that it needs.
  void place(size_t root) {
    SmallVector<size_t> stack{root};
    while (!stack.empty()) {
      Node &node = nodes[stack.back()];
      const auto *missing =
          llvm::find_if(node.needs, [&](size_t need) { return !nodes[need].isPlaced; });
      if (missing != node.needs.end()) {
        stack.push_back(*missing);
        continue;
      }
      stack.pop_back();
      if (std::exchange(node.isPlaced, true))
        continue;
      moveToEnd(node);
    }
  }

  void moveToEnd(const Node &node) {
    const bool standsAlone = node.kind == Kind::Matrix && (units & Arithmetic) != 0;
    if (standsAlone)
      ROCDL::SchedBarrier::create(builder, 0);
    node.op->moveBefore(end);
    if (standsAlone || node.kind == Kind::Memory)
      ROCDL::SchedBarrier::create(builder, 0);
    // LLVM would sink a result that only later blocks use, and all that leads to it, down to them.
    if (node.kind == Kind::Arithmetic && !node.isUsed &&
        elementBits(node.op->getResult(0).getType()) > 1)
      LLVM::CallIntrinsicOp::create(builder, builder.getStringAttr("llvm.fake.use"),
                                    node.op->getResults());
  }

  HintOp begin;
  HintOp end;
  int64_t units;
  double matrices = 0;
  ImplicitLocOpBuilder builder;
  std::vector<Node> nodes;
};

} // namespace

void interleave(ProgramOp program) {
  SmallVector<std::pair<HintOp, HintOp>> regions;
  program.walk([&](Block *block) {
    HintOp open;
    for (HintOp hint : block->getOps<HintOp>()) {
      if (hint.getKind() != (open ? HintKind::Done : HintKind::Interleave))
        failAt(hint.getLoc(), "{}",
               open ? "schedules cannot nest" : "this ends a schedule that never began");
      if (open)
        regions.emplace_back(open, hint);
      open = open ? nullptr : hint;
    }
    if (open)
      failAt(open.getLoc(), "this schedule does not end in the block where it begins");
  });
  for (auto [begin, end] : regions)
    Interleaver(begin, end).run();
}

} // namespace fly
