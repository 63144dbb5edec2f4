// Waits, barriers, fences and hints.
#include "Conversion/Lowering.h"
#include "Conversion/Markers.h"

namespace fly {

LLVM::AtomicOrdering toLlvm(Ordering ordering) {
  using enum LLVM::AtomicOrdering;
  constexpr std::array orderings{monotonic, acquire, release, acq_rel};
  return orderings[static_cast<size_t>(ordering)];
}

StringRef toLlvm(Scope scope, const Target &target) {
  constexpr std::array amd{"workgroup", "agent", ""};
  constexpr std::array nvidia{"block", "device", ""};
  return (target.isAmd() ? amd : nvidia)[static_cast<size_t>(scope)];
}

void emitMarker(Emitter &emit, const std::string &text) {
  LLVM::InlineAsmOp::create(emit, TypeRange(), ValueRange(), text, "~{memory}", true, false,
                            LLVM::tailcallkind::TailCallKind::None, nullptr, nullptr);
}

void waitForShared(Emitter &emit) {
  constexpr uint32_t onlyLgkmcnt = 0xc07f;
  if (emit.target.family == Target::Family::Gfx9)
    ROCDL::SWaitcntOp::create(emit, onlyLgkmcnt);
  else
    ROCDL::WaitDscntOp::create(emit, 0);
}

void lower(Lowering &state, WaitOp op) {
  std::string text = fmt::format(
      "{} {}", state.emit.target.hasTensorDma ? "s_wait_tensorcnt 0" : "s_waitcnt vmcnt(0)",
      waitMarker);
  for (Value view : op.getViews())
    text += " " + scopeOf(view).str();
  emitMarker(state.emit, text);
}

/// A fence would also drain the copies in flight, so this waits for shared memory alone.
void lower(Lowering &state, BarrierOp op) {
  Emitter &emit = state.emit;
  state.requireWholeWave(op, "a barrier");
  emitMarker(emit, std::string(orderMarker));
  waitForShared(emit);
  if (emit.target.family == Target::Family::Gfx9) {
    ROCDL::SBarrierOp::create(emit);
    return;
  }
  constexpr int workgroupBarrier = -1;
  ROCDL::BarrierSignalOp::create(emit, workgroupBarrier);
  ROCDL::BarrierWaitOp::create(emit, static_cast<uint16_t>(workgroupBarrier));
}

void lower(Lowering &state, FenceOp op) {
  if (state.emit.target.isAmd())
    emitMarker(state.emit, std::string(orderMarker));
  LLVM::FenceOp::create(state.emit, toLlvm(op.getOrdering()),
                        toLlvm(op.getScope(), state.emit.target));
}

void lower(Lowering &state, HintOp op) {
  Emitter &emit = state.emit;
  const ArrayRef<int64_t> numbers = op.getNumbers();
  switch (op.getKind()) {
  case HintKind::Priority:
    ROCDL::SetPrioOp::create(emit, numbers[0]);
    break;
  case HintKind::Sleep:
    ROCDL::SSleepOp::create(emit, numbers[0]);
    break;
  case HintKind::Boundary:
    ROCDL::SchedBarrier::create(emit, numbers[0]);
    break;
  case HintKind::Group:
    ROCDL::SchedGroupBarrier::create(emit, numbers[0], numbers[1], numbers[2]);
    break;
  case HintKind::Interleave:
  case HintKind::Done:
    emit.clone(*op);
    break;
  }
}

} // namespace fly
