// What the lanes of an NVIDIA warp do together: multiply, exchange values, and wait.
#include "Conversion/Nvvm.h"

namespace fly::nvvm {
namespace {

constexpr int64_t allLanes = -1;

/// Lanes need not run in step, so each collective names those that it waits for.
Value partners(Emitter &emit) {
  return emit.facts.isConvergent(&*emit.getInsertionPoint())
             ? emit.i32(allLanes)
             : call(emit, "activemask", emit.getI32Type());
}

/// Whether the order of other lanes' accesses around `op` can matter.
bool communicates(Operation *op) {
  return llvm::TypeSwitch<Operation *, bool>(op)
      .Case<StoreOp, ScatterOp>([](auto store) { return viewTypeOf(store.getView()).isShared(); })
      .Case([](AtomicOp atomic) {
        return viewTypeOf(atomic.getView()).isShared() || atomic.getOrdering() != Ordering::Relaxed;
      })
      .Default([](Operation *other) { return isa<FenceOp>(other); });
}

/// The driver's compiler would move the matrix instructions that follow a barrier to before it, and
/// leave none to cover the reads that come next. Nothing crosses a loop, though it never repeats.
void lowerBarrier(Emitter &emit, Operation *barrier) {
  const auto rest = llvm::make_range(barrier->getIterator(), barrier->getBlock()->end());
  if (llvm::any_of(rest, [](Operation &op) { return isa<MmaOp>(op); }))
    ptx(emit,
        "{ .reg .pred never; .reg .b32 bytes; again: bar.sync 0; "
        "mov.u32 bytes, %dynamic_smem_size; setp.eq.u32 never, bytes, -1; @never bra.uni again; }",
        {}, {});
  else
    call(emit, "barrier.cta.sync.aligned.all", nullptr, emit.i32(0));
}

void lowerHint(Emitter &emit, HintOp hint) {
  // The driver's compiler orders the instructions itself, so a schedule has nothing to say.
  if (hint.getKind() != HintKind::Sleep)
    return;
  constexpr int64_t nanosecondsIn64Cycles = 32;
  call(emit, "nanosleep", nullptr, emit.i32(hint.getNumbers()[0] * nanosecondsIn64Cycles));
}

} // namespace

Value multiply(Emitter &emit, const MmaAtom &atom, Value a, Value b, Value c) {
  const Type dword = emit.getI32Type();
  const Type f32 = emit.getF32Type();
  const Type pair = atom.a == DType::f16 ? groupType(emit.getF16Type(), 2) : dword;
  const SmallVector<Value> left = Registers(dword, {a}).split(emit, pair);
  const SmallVector<Value> right = Registers(dword, {b}).split(emit, pair);
  SmallVector<Value> sums = Registers(f32, {c}).split(emit, f32);
  const Type result = LLVM::LLVMStructType::getLiteral(emit.getContext(), {f32, f32, f32, f32});
  for (int half = 0; half < 2; ++half) {
    const MutableArrayRef<Value> own = MutableArrayRef(sums).slice(4 * half, 4);
    SmallVector<Value> operands = left;
    llvm::append_range(operands, ArrayRef(right).slice(2 * half, 2));
    llvm::append_range(operands, own);
    const Value product = call(emit, atom.irName, result, operands);
    for (auto [index, sum] : llvm::enumerate(own))
      sum = emit.make<LLVM::ExtractValueOp>(product, ArrayRef(static_cast<int64_t>(index)));
  }
  return Registers(f32, sums).read(emit, 0, c.getType());
}

Value shuffle(Emitter &emit, ShuffleKind kind, Value dword, Value lane) {
  const Value lanes = partners(emit);
  if (kind == ShuffleKind::First)
    lane = constantOf(lanes) ? emit.i32(0) : emit.make<math::CountTrailingZerosOp>(lanes);
  return call(emit, kind == ShuffleKind::Xor ? "shfl.sync.bfly.i32" : "shfl.sync.idx.i32",
              dword.getType(), {lanes, dword, lane, emit.i32(emit.target.waveSize - 1)});
}

Value ballot(Emitter &emit, Value condition) {
  return call(emit, "vote.ballot.sync", emit.getI32Type(), {partners(emit), condition});
}

void synchronizeLanes(Emitter &emit) { call(emit, "bar.warp.sync", nullptr, partners(emit)); }

bool needsLanesInStep(Facts &facts, Operation *op) {
  if (!facts.isConvergent(op))
    return false;
  // Lanes that have parted ways cannot meet, so they do around the branch or loop that parts them.
  auto find = [&](Operation *inner) {
    const bool isFound = communicates(inner) && (inner == op || !facts.isConvergent(inner));
    return isFound ? WalkResult::interrupt() : WalkResult::advance();
  };
  return op->walk(find).wasInterrupted();
}

bool lowerTiming(Lowering &state, Operation *op) {
  Emitter &emit = state.emit;
  if (auto wait = dyn_cast<WaitOp>(op)) {
    // The instruction waits for this lane's copies, and the operation for the whole wave's.
    waitForCopies(emit, wait);
    synchronizeLanes(emit);
  } else if (isa<BarrierOp>(op)) {
    state.requireWholeWave(op, "a barrier");
    lowerBarrier(emit, op);
  } else if (auto hint = dyn_cast<HintOp>(op)) {
    lowerHint(emit, hint);
  } else {
    return false;
  }
  return true;
}

} // namespace fly::nvvm
