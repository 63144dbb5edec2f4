// The instructions of NVIDIA's GPUs. All else of the lowering is common to both vendors, and calls
// these where it would emit ROCDL. They are NVVM intrinsics called by name, and inline PTX for what
// has none; MLIR's NVVM dialect would add 17 MB of code to say the same.
#pragma once

#include "Conversion/Memory.h"
#include "flyc/Plan.h"

namespace fly::nvvm {

/// An intrinsic by its name, less "llvm.nvvm.". `result` is null for none.
Value call(ImplicitLocOpBuilder &builder, const Twine &name, Type result, ValueRange operands = {});
/// Inline PTX that keeps its place among the accesses to memory.
SmallVector<Value> ptx(Emitter &emit, const std::string &text, TypeRange results,
                       ValueRange operands);

// Memory.

/// There are no buffer descriptors, so this only records the range for each access to test.
Value makeDescriptor(Emitter &emit, Value address, Value bytes);
struct GlobalAddress {
  Value base;
  int64_t immediate;
  Value isInside;
};
GlobalAddress resolve(Emitter &emit, const BufferAddress &address);
/// They move an integer of 8 or 16 bits, or up to four dwords, at an aligned address.
Value bufferLoad(Emitter &emit, const BufferAddress &address, Type type, bool isStreaming);
void bufferStore(Emitter &emit, const BufferAddress &address, Value value, bool isStreaming);
/// ldmatrix, which gives four dwords.
Value loadMatrices(Emitter &emit, Pointer row, bool transposes);
/// LLVM 22 drops the ordering and the scope of the atomics that PTX has an instruction for. This is
/// null for the others, which it gets right.
Value modifyAtomically(Emitter &emit, AtomicKind kind, Ordering ordering, Scope scope,
                       Value pointer, Value value);

// Copies, by cp.async.

std::optional<std::string> obstacleToCopy(Emitter &emit, const Views &views, CopyAsyncOp op);
void copy(Lowering &state, CopyAsyncOp op);
/// Notes on each wait how many later copies may stay in flight.
void countCopyGroups(LaunchOp launch);
void waitForCopies(Emitter &emit, WaitOp op);

// Warps.

Value multiply(Emitter &emit, const MmaAtom &atom, Value a, Value b, Value c);
Value shuffle(Emitter &emit, ShuffleKind kind, Value dword, Value lane);
Value ballot(Emitter &emit, Value condition);
void synchronizeLanes(Emitter &emit);
/// The lanes of an AMD wave run in step, so one sees what another wrote with no barrier, and a
/// fence speaks for all. Here that takes a meeting of the lanes on both sides of such an `op`.
bool needsLanesInStep(Facts &facts, Operation *op);
/// Waits, barriers and hints. False for any other operation.
bool lowerTiming(Lowering &state, Operation *op);

// Kernels.

Value readId(ImplicitLocOpBuilder &builder, IdOp id, int threads);
/// Makes it an entry point. Its shared memory becomes dynamic, as only that may pass 48 KiB.
void makeKernel(LLVM::LLVMFuncOp function, LaunchOp launch, flyc::Step &step);

} // namespace fly::nvvm
