// Walks a kernel in program order and lowers each operation where it stands. The old operations
// stay until the end, since facts and registers are looked up by their values.
#include "Conversion/Lowering.h"
#include "Conversion/Nvvm.h"
#include "Conversion/NvvmOverlap.h"
#include "Conversion/Passes.h"
#include "Conversion/TileAccess.h"
#include "Dialect/Fly/Limits.h"
#include "Dialect/Fly/MmaSteps.h"

namespace fly {
namespace {

void lower(Lowering &state, IdOp op) {
  state.define(op,
               {op.getType(), {state.emit.id(op.getKind(), static_cast<int64_t>(op.getAxis()))}});
}

void lower(Lowering &state, AddressOp op) {
  Emitter &emit = state.emit;
  const Geometry &geometry = state.views[op.getView()];
  const Value address = emit.add(geometry.base, toBytes(emit, geometry, startOf(emit, geometry)));
  state.define(op, {op.getType(), {emit.resize(address, op.getType())}});
}

void lower(Lowering &state, IotaOp op) {
  Emitter &emit = state.emit;
  const Dist &dist = distOf(op.getType());
  const int axis = static_cast<int>(op.getAxis());
  const Value first = threadCoordinate(emit, dist, Thread::self(emit), axis);
  SmallVector<Value> coordinates;
  for (int reg = 0; reg < dist.registerCount(); ++reg)
    coordinates.push_back(emit.add(first, dist.at(0, 0, reg)[axis]));
  state.define(op, {first.getType(), coordinates});
}

void lower(Lowering &state, RearrangeOp op) {
  state.define(op, state[op.getSource()].permute(state.emit, sourceRegisters(op)));
}

void lower(Lowering &state, PackOp op) {
  const auto parts = llvm::map_to_vector<2>(op.getParts(), [&](Value part) { return state[part]; });
  state.define(op, Registers::join(state.emit, storageType(op.getType()), parts));
}

void lower(Lowering &state, ExtractOp op) {
  std::vector<int> sources(elementsPerThread(op.getType()));
  std::iota(sources.begin(), sources.end(), static_cast<int>(op.getFirst()));
  state.define(op, state[op.getSource()].permute(state.emit, sources));
}

/// A few operations on large tiles can become more instructions than LLVM would get through.
struct Counter : OpBuilder::Listener {
  void notifyOperationInserted(Operation *, OpBuilder::InsertPoint) override { ++operations; }
  int64_t operations = 0;
};

class Distributor {
public:
  Distributor(LaunchOp launch, const Target &target, Counter &counter)
      : originals(snapshot(launch)), state(launch, target), emit(state.emit), counter(counter) {
    emit.setListener(&counter);
    launch.walk([&](MmaOp mma) {
      const MmaAtom &atom = *planMma(mma).atom;
      fragmentSizes[mma.getA().getType()] = fragmentSizes[mma.getB().getType()] =
          atom.distA.registerCount();
      fragmentSizes[mma.getType()] = atom.distC.registerCount();
    });
  }

  void run() {
    lowerBlock(emit.launch.getBody().front());
    for (Operation *op : replaced)
      op->dropAllReferences();
    for (Operation *op : replaced)
      op->erase();
    for (auto [block, first, count] : replacedArguments)
      block->eraseArguments(first, count);
  }

private:
  using Snapshot = DenseMap<Block *, SmallVector<Operation *>>;

  static Snapshot snapshot(LaunchOp launch) {
    Snapshot blocks;
    launch.getBody().walk([&](Operation *op) { blocks[op->getBlock()].push_back(op); });
    return blocks;
  }

  void lowerBlock(Block &block) {
    bool previousCommunicates = false;
    for (Operation *op : originals.lookup(&block)) {
      emit.moveTo(op);
      const bool communicates = !emit.target.isAmd() && nvvm::needsLanesInStep(emit.facts, op);
      if (communicates || previousCommunicates)
        nvvm::synchronizeLanes(emit);
      previousCommunicates = communicates;
      if (lowerOp(op))
        replaced.push_back(op);
      if (counter.operations > maxOperations)
        failAt(op->getLoc(),
               "the kernel becomes more than {} operations in each thread; use smaller tiles, or "
               "make a long C++ loop a loop() on the GPU",
               maxOperations);
    }
  }

  /// Whether the operation is now unused.
  bool lowerOp(Operation *op) {
    if (state.views.resolve(op,
                            [&](Value list) { return state[list].split(emit, emit.getI32Type()); }))
      return true;
    if (isa<LoadOp, StoreOp, AccumulateOp>(op) && isGathered(op->getOperand(0)))
      state.requireWholeWave(op, "an access to gathered rows");
    if (isa<arith::ArithDialect, math::MathDialect>(op->getDialect()))
      return lowerElementwise(state, op);
    if (!emit.target.isAmd() && nvvm::lowerTiming(state, op))
      return true;
    return llvm::TypeSwitch<Operation *, bool>(op)
        .Case<IdOp, AddressOp, IotaOp, RearrangeOp, PackOp, ExtractOp, LoadOp, StoreOp,
              AccumulateOp, GatherOp, ScatterOp, AtomicOp, CopyAsyncOp, WaitOp, BarrierOp, FenceOp,
              HintOp, MmaOp, MatrixOp, ReduceOp, ShuffleOp, BallotOp, AsmOp>([&](auto typed) {
          lower(state, typed);
          return true;
        })
        .Case<scf::ForOp, scf::IfOp, scf::WhileOp>([&](Operation *) {
          lowerRegions(op);
          return true;
        })
        .Case<scf::YieldOp, scf::ConditionOp>([&](Operation *) {
          op->setOperands(flatten(op->getOperands()));
          return false;
        })
        .Case<VarOp, GetOp, SetOp>([&](Operation *) -> bool {
          failAt(op->getLoc(), "variables must be gone by now; run fly-promote-vars");
        })
        .Default(false);
  }

  /// What crosses a branch or a loop does so in the pieces that instructions take whole, so that
  /// they stay in their registers.
  int pieceSize(Type type) const {
    const int count = elementsPerThread(type);
    if (const int fragment = fragmentSizes.lookup(type))
      return fragment;
    if (elementBits(type) == 1)
      return 1;
    const bool isScale = toDType(getElementTypeOrSelf(type)) == DType::e8m0;
    return std::gcd(count, (isScale ? 32 : 128) / elementBits(type));
  }

  SmallVector<Type> pieceTypes(Type type) const {
    const int size = pieceSize(type);
    return SmallVector<Type>(elementsPerThread(type) / size, packedType(storageType(type), size));
  }

  SmallVector<Value> flatten(ValueRange values) {
    SmallVector<Value> pieces;
    for (Value value : values)
      pieces.append(state[value].split(emit, pieceTypes(value.getType()).front()));
    return pieces;
  }

  void define(ValueRange old, ValueRange pieces) {
    for (Value value : old) {
      const size_t count = pieceTypes(value.getType()).size();
      state.define(value, {storageType(value.getType()), pieces.take_front(count)});
      pieces = pieces.drop_front(count);
    }
  }

  /// Where the last step could wrap past the end, the loop runs one step behind its counter.
  void keepCounterFromWrapping(scf::ForOp loop) {
    Facts &facts = emit.facts;
    const Value first = loop.getLowerBound();
    const Value step = loop.getStep();
    if (facts.max(loop.getUpperBound()) - 1 + facts.max(step) <= INT32_MAX)
      return;
    const Value lag =
        facts.isNonNegative(first) ? step : emit.minUnsigned(step, emit.bitXor(first, INT32_MIN));
    const Value end = emit.max(loop.getUpperBound(), first);
    OpBuilder body = OpBuilder::atBlockBegin(loop.getBody());
    const Value counter = arith::AddIOp::create(body, loop.getLoc(), loop.getInductionVar(), lag);
    facts.inherit(counter, loop.getInductionVar());
    loop.getInductionVar().replaceAllUsesExcept(counter, counter.getDefiningOp());
    loop.setLowerBound(emit.sub(first, lag));
    loop.setUpperBound(emit.sub(end, lag));
  }

  void lowerRegions(Operation *op) {
    if (auto loop = dyn_cast<scf::ForOp>(op))
      keepCounterFromWrapping(loop);
    SmallVector<Type> types;
    for (Type type : op->getResultTypes())
      types.append(pieceTypes(type));
    Operation *lowered = rebuild(op, flatten(op->getOperands()), types);
    define(op->getResults(), lowered->getResults());
    for (Region &region : lowered->getRegions()) {
      for (Block &block : region) {
        const unsigned kept = isa<scf::ForOp>(op) ? 1 : 0;
        const SmallVector<Value> old(block.getArguments().drop_front(kept));
        SmallVector<Value> pieces;
        for (Value argument : old)
          for (Type type : pieceTypes(argument.getType()))
            pieces.push_back(block.addArgument(type, argument.getLoc()));
        define(old, pieces);
        replacedArguments.emplace_back(&block, kept, old.size());
        lowerBlock(block);
      }
    }
  }

  Snapshot originals;
  Lowering state;
  Emitter &emit;
  Counter &counter;
  DenseMap<Type, int> fragmentSizes;
  std::vector<Operation *> replaced;
  std::vector<std::tuple<Block *, unsigned, unsigned>> replacedArguments;
};

/// Tile operations come one after another, so a whole tile would be converted before any of it is
/// stored. This moves what only stores need down to the first of them, which frees its registers.
void sinkToStores(Block *block) {
  DenseSet<Operation *> feedsStores;
  SmallVector<Operation *> stores;
  for (Operation &op : llvm::reverse(*block)) {
    const bool isElementwise = isa<arith::ArithDialect, math::MathDialect>(op.getDialect()) ||
                               isa<LLVM::BitcastOp, LLVM::ExtractElementOp, LLVM::InsertElementOp,
                                   LLVM::ShuffleVectorOp, LLVM::CallIntrinsicOp>(op);
    auto isFed = [&](Operation *user) { return feedsStores.contains(user); };
    if (isa<ROCDL::RawPtrBufferStoreOp>(op))
      stores.push_back(&op);
    else if (!isElementwise || op.use_empty() || !llvm::all_of(op.getUsers(), isFed))
      continue;
    feedsStores.insert(&op);
  }
  for (Operation *store : llvm::reverse(stores)) {
    // Each goes just before the store, after everything that it needs.
    for (SmallVector<Operation *> stack{store}; !stack.empty();) {
      Operation *op = stack.back();
      const auto pending = llvm::find_if(op->getOperands(), [&](Value operand) {
        return feedsStores.contains(operand.getDefiningOp());
      });
      if (pending != op->getOperands().end()) {
        stack.push_back((*pending).getDefiningOp());
        continue;
      }
      feedsStores.erase(stack.pop_back_val());
      if (op != store)
        op->moveBefore(store);
    }
  }
}

} // namespace

void distribute(ProgramOp program) {
  if (!targetOf(program).isAmd())
    nvvm::overlapLaunches(program);
  Counter counter;
  for (LaunchOp launch : program.getOps<LaunchOp>()) {
    if (!targetOf(program).isAmd())
      nvvm::countCopyGroups(launch);
    Distributor(launch, targetOf(program), counter).run();
    eraseDeadCode(launch);
    launch.walk([](Block *block) { sinkToStores(block); });
  }
}

} // namespace fly
