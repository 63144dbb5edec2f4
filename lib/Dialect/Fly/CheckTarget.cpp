#include "Dialect/Fly/MmaSteps.h"
#include "Dialect/Fly/Passes.h"
#include "Dialect/Fly/Verify.h"

namespace fly {
namespace {

constexpr int maxThreads = 1024;

void checkAtom(Operation *op, const MmaAtom &atom, const Target &target) {
  for (const MmaAtom &own : target.mmaAtoms)
    if (own.instruction == atom.instruction && own.a == atom.a && own.b == atom.b)
      return;
  failAt(op->getLoc(), "{} has no {} for {}", target.name, atom.instruction, flyc::name(atom.a));
}

void checkTile(Operation *op, Type tile, LaunchOp launch, const Target &target) {
  const Dist &dist = distOf(tile);
  if (dist.laneCount() != target.waveSize)
    failAt(op->getLoc(), "this {} tile is spread over {} lanes, but a wave of {} has {}",
           describe(tile), dist.laneCount(), target.name, target.waveSize);
  if (std::cmp_not_equal(dist.waveCount(), launch.getWaves()))
    failAt(op->getLoc(), "this {} tile is spread over {} waves, but the workgroup has {}",
           describe(tile), dist.waveCount(), launch.getWaves());
  // A tile that is used as it arrives is never all live. But LLVM takes minutes to spill a huge
  // one.
  const int needed = dist.registerCount() * elementBits(tile) / 32;
  if (needed > 2 * target.registers)
    failAt(op->getLoc(),
           "this {} tile takes {} registers in each thread, but {} has {}; use a smaller tile or "
           "more waves",
           describe(tile), needed, target.name, target.registers);
}

/// What `op` is, if it is one of AMD's instructions by name.
std::optional<std::string> amdInstruction(Operation *op) {
  if (isa<AsmOp>(op))
    return "inline assembly";
  // A sleep has its like everywhere, and a schedule may be ignored.
  if (auto hint = dyn_cast<HintOp>(op);
      hint &&
      llvm::is_contained({HintKind::Priority, HintKind::Boundary, HintKind::Group}, hint.getKind()))
    return fmt::format("the {} hint", stringifyHintKind(hint.getKind()).str());
  AccessMode mode = AccessMode::Automatic;
  if (auto gather = dyn_cast<GatherOp>(op))
    mode = gather.getMode();
  if (auto scatter = dyn_cast<ScatterOp>(op))
    mode = scatter.getMode();
  if (mode != AccessMode::Automatic)
    return fmt::format("a {} access", stringifyAccessMode(mode).str());
  return std::nullopt;
}

void checkOp(Operation *op, LaunchOp launch, const Target &target) {
  if (const auto what = target.isAmd() ? std::nullopt : amdInstruction(op))
    failAt(op->getLoc(), "{} is for AMD GPUs, and the target is {}", *what, target.name);
  if (auto mma = dyn_cast<MmaOp>(op))
    checkAtom(op, *planMma(mma).atom, target);
  if (auto matrix = dyn_cast<MatrixOp>(op))
    checkAtom(op, *atomOf(matrix), target);
  for (Type type : op->getResultTypes())
    if (isTile(type))
      checkTile(op, type, launch, target);
  if (auto shuffle = dyn_cast<ShuffleOp>(op); shuffle && shuffle.getLane()) {
    const int64_t lane = constantOf(shuffle.getLane()).value_or(0);
    if (lane < 0 || lane >= target.waveSize)
      failAt(op->getLoc(), "a wave of {} has no lane {}", target.name, lane);
  }
}

} // namespace

const Target &targetOf(ProgramOp program) {
  if (!program.getArch())
    failAt(program.getLoc(), "the program names no target: add `for \"gfx950\"`, say");
  try {
    return Target::get(*program.getArch());
  } catch (const flyc::Error &error) {
    failAt(program.getLoc(), "{}", error.what());
  }
}

void checkTarget(ProgramOp program) {
  const Target &target = targetOf(program);
  for (LaunchOp launch : program.getOps<LaunchOp>()) {
    if (launch.getWaves() * target.waveSize > maxThreads)
      failAt(launch.getLoc(), "{} waves of {} are {} threads, but a workgroup has at most {}",
             launch.getWaves(), target.name, launch.getWaves() * target.waveSize, maxThreads);
    launch.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) { checkOp(op, launch, target); });
  }
}

} // namespace fly
