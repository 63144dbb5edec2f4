// Static allocations come first, in the order of their declaration, then the scratch space that
// they all share, then the allocations whose size is known only at launch.
#include "Dialect/Fly/Host.h"
#include "Dialect/Fly/Passes.h"

namespace fly {
namespace {

/// The widest access. Bank conflicts are the same at any multiple of it.
constexpr int64_t alignment = 16;

int64_t staticBytes(SharedOp shared) {
  const flyc::Swizzle swizzle = shared.getLayoutAttr().getSwizzle();
  // A swizzle moves elements within aligned runs, so the last run must be whole.
  const int64_t run = swizzle.bits == 0 ? 1 : int64_t{1} << (swizzle.base + swizzle.bits);
  const int64_t elements =
      std::min<int64_t>(shared.getLayoutAttr().getLayout().cosize(), INT64_MAX >> 8);
  const uint64_t bits = llvm::alignTo(elements, run) * elementBits(shared.getType());
  return static_cast<int64_t>(llvm::alignTo(llvm::divideCeil(bits, 8), alignment));
}

bool isWaitedFor(SharedOp shared) {
  return llvm::any_of(shared->getUsers(), llvm::IsaPred<WaitOp>);
}

class Placer {
public:
  Placer(LaunchOp launch, const Target &target)
      : launch(launch), target(target), host(launch.getLoc(), launch) {}

  void run() {
    SmallVector<SharedOp> all;
    llvm::StringSet<> names;
    launch.walk([&](SharedOp shared) {
      if (!shared.getScratch() && !names.insert(shared.getName()).second)
        failAt(shared.getLoc(), "there is already an allocation named '{}'",
               shared.getName().str());
      all.push_back(shared);
    });
    // A pipeline's stages go first. An instruction's offset reaches only 64 KiB, and beyond that a
    // hot loop needs more address registers.
    for (const bool stages : {true, false})
      for (SharedOp shared : all)
        if (!shared.getSize() && !shared.getOver() && !shared.getScratch() &&
            isWaitedFor(shared) == stages)
          placeStatic(shared, total);
    const int64_t scratch = total;
    for (SharedOp shared : all)
      if (shared.getScratch() && !shared.getOver())
        placeStatic(shared, scratch);
    launch.setSharedBytes(total);
    for (SharedOp shared : all) {
      if (shared.getSize())
        placeDynamic(shared);
      else if (shared.getOver())
        placeOver(shared);
    }
    if (dynamicBytes)
      launch.getDynamicBytesMutable().assign(dynamicBytes);
  }

private:
  Value number(int64_t value, unsigned bits) {
    return arith::ConstantIntOp::create(host, value, bits);
  }

  void placeStatic(SharedOp shared, int64_t offset) {
    const int64_t bytes = staticBytes(shared);
    total = std::max(total, offset + bytes);
    parts.push_back(fmt::format("{} {}", shared.getName().str(), bytes));
    if (total > target.sharedBytes)
      failAt(shared.getLoc(),
             "with '{}' the kernel needs {} bytes of shared memory, but a workgroup of {} has {} "
             "[lds-overflow]\n  note: {}",
             shared.getName().str(), total, target.name, target.sharedBytes,
             fmt::join(parts, ", "));
    shared.getOffsetMutable().assign(number(offset, 32));
  }

  void placeOver(SharedOp shared) {
    SharedOp under = allocationOf(shared);
    if (under.getSize() || staticBytes(shared) > staticBytes(under))
      failAt(shared.getLoc(), "'{}' takes {} bytes, which do not fit over '{}'",
             shared.getName().str(), staticBytes(shared), under.getName().str());
    shared.getOffsetMutable().assign(under.getOffset());
  }

  void placeDynamic(SharedOp shared) {
    using namespace arith;
    hostFormula(shared.getSize(), shared.getLoc(), "the size of an allocation");
    const Value elements = hoistToHost(shared.getSize());
    host.setLoc(shared.getLoc());
    if (!dynamicBytes)
      dynamicBytes = number(0, 64);
    const Value start = AddIOp::create(host, dynamicBytes, number(total, 64));
    shared.getOffsetMutable().assign(TruncIOp::create(host, host.getI32Type(), start));

    const Value count = MaxSIOp::create(host, elements, number(0, 32));
    const Value chunks =
        CeilDivSIOp::create(host, count, number(alignment * 8 / elementBits(shared.getType()), 32));
    const Value bytes = MulIOp::create(host, ExtSIOp::create(host, host.getI64Type(), chunks),
                                       number(alignment, 64));
    dynamicBytes = AddIOp::create(host, dynamicBytes, bytes);
  }

  LaunchOp launch;
  const Target &target;
  ImplicitLocOpBuilder host;
  int64_t total = 0;
  Value dynamicBytes;
  std::vector<std::string> parts;
};

} // namespace

void placeShared(ProgramOp program) {
  for (LaunchOp launch : program.getOps<LaunchOp>())
    Placer(launch, targetOf(program)).run();
}

} // namespace fly
