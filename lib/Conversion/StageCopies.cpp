// A copy's destination is undefined until its wait. So without DMA the tile can be loaded at the
// copy and stored at the wait, if every path to that wait has the same copy pending. Failing that,
// it is stored at once, as a copy out to global memory always is.
#include "Conversion/Copies.h"
#include "Conversion/Passes.h"
#include "Conversion/Regrouping.h"

namespace fly {
namespace {

/// The copies that go to one place in shared memory. Where that place varies, or the copy leaves
/// it, each has a slot of its own.
struct Slot {
  StringRef scope;
  Value shared;
  bool isOutgoing = false;
  bool isPerWave = false;
  bool isFixedPlace = false;
  SmallVector<CopyAsyncOp> copies;
  bool usesDma = true;
  /// Whether every wait either surely has it pending or surely does not.
  bool isPredictable = true;
  /// If it goes through registers.
  std::optional<Regrouping> dists;
  SetVector<Operation *> waits;
};

struct Pending {
  std::set<size_t> surely;
  std::set<size_t> possibly;
  bool operator==(const Pending &) const = default;

  void merge(const Pending &other) {
    std::erase_if(surely, [&](size_t slot) { return !other.surely.contains(slot); });
    possibly.insert(other.possibly.begin(), other.possibly.end());
  }
};

bool isFixedPlace(Value view) {
  Operation *op = view.getDefiningOp();
  return isa<SharedOp>(op) ||
         (llvm::all_of(op->getOperands().drop_front(),
                       [](Value index) { return constantOf(index).has_value(); }) &&
          isFixedPlace(op->getOperand(0)));
}

bool isSamePlace(Value a, Value b) {
  if (a == b || a.getDefiningOp<SharedOp>())
    return a == b;
  auto sameOperand = [](Value x, Value y) {
    return success(isa<ViewType>(x.getType()) ? isSamePlace(x, y) : constantOf(x) == constantOf(y));
  };
  return OperationEquivalence::isEquivalentTo(a.getDefiningOp(), b.getDefiningOp(), sameOperand,
                                              nullptr, OperationEquivalence::IgnoreLocations);
}

/// A view at a fixed place, made again where the builder stands.
Value remake(OpBuilder &builder, Value view) {
  if (view.getDefiningOp<SharedOp>())
    return view;
  IRMapping operands;
  for (Value operand : view.getDefiningOp()->getOperands())
    operands.map(operand, remake(builder, operand));
  return builder.clone(*view.getDefiningOp(), operands)->getResult(0);
}

class Stager {
public:
  Stager(LaunchOp launch, const Target &target) : launch(launch), emit(launch, target) {}

  void run() {
    collect();
    Pending pending;
    follow(launch.getBody().front(), pending, true);
    if (!pending.possibly.empty()) {
      Slot &slot = slots[*pending.possibly.begin()];
      failAt(slot.copies.back().getLoc(),
             "this copy {} '{}' may still be in flight when the kernel ends; wait for it",
             slot.isOutgoing ? "out of" : "into", slot.scope.str());
    }
    for (Slot &slot : slots)
      if (!slot.usesDma)
        stage(slot);
    dropNeedlessWaits();
  }

private:
  void collect() {
    Views views(emit);
    SmallVector<Operation *> ops;
    launch.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) { ops.push_back(op); });
    for (Operation *op : ops) {
      emit.moveTo(op);
      views.resolve(op);
      if (auto copy = dyn_cast<CopyAsyncOp>(op))
        add(copy, views);
    }
  }

  void add(CopyAsyncOp copy, const Views &views) {
    if (!emit.facts.isConvergent(copy))
      failAt(copy.getLoc(), "a copy needs every lane of the wave, but it is in a branch or loop "
                            "that lanes may take differently");
    const Value shared = copy.getSharedSide();
    const bool isFixed = !copy.isOutgoing() && isFixedPlace(shared);
    auto slot = llvm::find_if(slots, [&](const Slot &other) {
      return isFixed && other.isFixedPlace && other.isPerWave == copy.getPerWave() &&
             isSamePlace(shared, other.shared);
    });
    if (slot == slots.end())
      slot = slots.insert(slot,
                          {scopeOf(shared), shared, copy.isOutgoing(), copy.getPerWave(), isFixed});
    slot->copies.push_back(copy);
    slotOf[copy] = slot - slots.begin();

    const std::optional<std::string> obstacle =
        copy.getPath() == CopyPath::Registers ? "" : obstacleToDma(emit, views, copy);
    if (obstacle && copy.getPath() == CopyPath::Dma)
      failAt(copy.getLoc(), "this copy cannot use DMA: {}", *obstacle);
    if (obstacle) {
      slot->usesDma = false;
      slot->dists = distsOf(copy, views);
    }
  }

  Regrouping distsOf(CopyAsyncOp copy, const Views &views) {
    if (!copy.isOutgoing() && !copy.getPerWave())
      if (auto blocks = regroup(emit, views[copy.getSource()], views[copy.getDestination()],
                                static_cast<int>(copy.getBytes())))
        return *blocks;
    const Dist runs = stagingDist(emit, views, copy);
    return {runs, runs};
  }

  /// Only the last pass over a loop, when its entry state is settled, draws conclusions.
  void follow(Block &block, Pending &pending, bool isFinal) {
    for (Operation &op : block) {
      if (auto copy = dyn_cast<CopyAsyncOp>(op)) {
        if (isFinal && copy.isOutgoing())
          checkRead(op, copy.getSource(), pending);
        else if (isFinal)
          checkWrite(op, copy.getDestination(), pending);
        pending.surely.insert(slotOf[copy]);
        pending.possibly.insert(slotOf[copy]);
      } else if (auto wait = dyn_cast<WaitOp>(op)) {
        followWait(wait, pending, isFinal);
      } else if (auto branch = dyn_cast<scf::IfOp>(op)) {
        Pending otherwise = pending;
        follow(*branch.thenBlock(), pending, isFinal);
        if (branch.elseBlock())
          follow(*branch.elseBlock(), otherwise, isFinal);
        pending.merge(otherwise);
      } else if (op.getNumRegions() != 0) {
        followLoop(op, pending, isFinal);
      } else if (isFinal && isa<LoadOp, GatherOp>(op)) {
        checkRead(op, op.getOperand(0), pending);
      } else if (isFinal && isa<StoreOp, ScatterOp>(op)) {
        checkWrite(op, op.getOperand(0), pending);
      }
    }
  }

  void followLoop(Operation &loop, Pending &pending, bool isFinal) {
    auto oneTrip = [&](bool concludes) {
      Pending state = pending;
      for (Region &region : loop.getRegions())
        follow(region.front(), state, concludes);
      return state;
    };
    // A trip only sets or clears each slot, so one is enough to settle the state.
    pending.merge(oneTrip(false));
    if (isFinal)
      oneTrip(true);
    if (auto test = dyn_cast<scf::WhileOp>(loop))
      follow(*test.getBeforeBody(), pending, false);
  }

  void followWait(WaitOp wait, Pending &pending, bool isFinal) {
    for (const size_t index : llvm::to_vector(pending.possibly)) {
      Slot &slot = slots[index];
      const StringRef scope = slot.scope;
      if (llvm::none_of(wait.getViews(), [&](Value view) { return scopeOf(view) == scope; }))
        continue;
      const bool isSure = pending.surely.erase(index) != 0;
      pending.possibly.erase(index);
      if (isFinal) {
        slot.waits.insert(wait);
        slot.isPredictable &= isSure;
      }
    }
  }

  /// Whether a copy in that direction surely has the whole allocation under `view`.
  bool isTaken(Value view, bool isOutgoing, const Pending &pending) {
    return llvm::any_of(pending.surely, [&](size_t index) {
      return slots[index].isOutgoing == isOutgoing &&
             slots[index].shared == rootOf(view)->getResult(0);
    });
  }

  void checkRead(Operation &read, Value view, const Pending &pending) {
    if (isTaken(view, false, pending))
      failAt(read.getLoc(), "'{}' is read while a copy into it is in flight; wait for it first",
             scopeOf(view).str());
  }

  void checkWrite(Operation &write, Value view, const Pending &pending) {
    if (isTaken(view, true, pending))
      failAt(write.getLoc(),
             "'{}' is written while a copy out of it is in flight; wait for it first",
             scopeOf(view).str());
  }

  void stage(Slot &slot) {
    const RankedTensorType type =
        tileType(slot.dists->loaded, viewTypeOf(slot.shared).getElementType());
    Operation *allocation = rootOf(slot.shared);
    auto seesAllocation = [&](Operation *wait) {
      Operation *ancestor = allocation->getBlock()->findAncestorOpInBlock(*wait);
      return ancestor && allocation->isBeforeInBlock(ancestor);
    };
    const bool isDeferred =
        slot.isFixedPlace && slot.isPredictable && llvm::all_of(slot.waits, seesAllocation);
    ImplicitLocOpBuilder builder(allocation->getLoc(), allocation);
    auto store = [&](Value destination, Value tile) {
      if (slot.dists->stored != slot.dists->loaded)
        tile = RearrangeOp::create(builder, tileType(slot.dists->stored, type.getElementType()),
                                   tile, nullptr);
      StoreOp::create(builder, destination, tile, false, slot.isPerWave);
    };
    Value staged;
    if (isDeferred)
      staged = VarOp::create(builder, VarType::get(type.getContext(), type),
                             arith::ConstantOp::create(builder, builder.getZeroAttr(type)));
    for (CopyAsyncOp copy : slot.copies) {
      builder.setInsertionPoint(copy);
      builder.setLoc(copy.getLoc());
      const Value tile = LoadOp::create(builder, type, copy.getSource());
      if (isDeferred)
        SetOp::create(builder, staged, tile);
      else
        store(copy.getDestination(), tile);
      copy.erase();
    }
    for (Operation *wait : isDeferred ? slot.waits.getArrayRef() : ArrayRef<Operation *>()) {
      builder.setInsertionPoint(wait);
      builder.setLoc(wait->getLoc());
      const Value destination = remake(builder, slot.shared);
      store(destination, GetOp::create(builder, type, staged));
    }
  }

  void dropNeedlessWaits() {
    DenseSet<Operation *> needed;
    for (const Slot &slot : slots)
      if (slot.usesDma)
        needed.insert_range(slot.waits);
    launch.walk([&](WaitOp wait) {
      if (!needed.contains(wait))
        wait.erase();
    });
  }

  LaunchOp launch;
  Emitter emit;
  std::vector<Slot> slots;
  DenseMap<Operation *, size_t> slotOf;
};

} // namespace

void stageCopies(ProgramOp program) {
  // Nothing can be proved about a variable, and DMA needs an index that is known to be uniform.
  promoteVars(program);
  for (LaunchOp launch : program.getOps<LaunchOp>()) {
    if (!launch
             .walk([](Operation *op) {
               return isa<CopyAsyncOp, WaitOp>(op) ? WalkResult::interrupt()
                                                   : WalkResult::advance();
             })
             .wasInterrupted())
      continue;
    Stager(launch, targetOf(program)).run();
    eraseDeadCode(launch);
  }
}

} // namespace fly
