// The interpreter's loop.
#include "Emulator/Core/ResidentWave.h"

#include "Emulator/Sanitizer/RegisterWaits.h"
#include "Support/Fail.h"

#include <algorithm>
#include <string_view>
#include <utility>

namespace flyc::emu {
namespace {

uint64_t fingerprint(const uint32_t *dwords, size_t count) {
  return std::hash<std::string_view>()({reinterpret_cast<const char *>(dwords), count * 4});
}

bool isScalarInstruction(const Step &step) { return step.operation->mnemonic.starts_with("s_"); }

} // namespace

void checkRegisterRange(const Op &op, unsigned vgprCount) {
  auto check = [&](const Operand &operand) {
    if (operand.isVector() && operand.index + operand.dwords > vgprCount)
      fail("it names vector register {}, but the kernel's descriptor allocates {}",
           operand.index + operand.dwords - 1, vgprCount);
  };
  std::for_each_n(op.dst.begin(), op.dstCount, check);
  std::for_each_n(op.src.begin(), op.srcCount, check);
}

inline void ResidentWave::execute(const Step &step) {
  if (sanitize && pendingLoads != 0)
    checkRegisterWaits(*this, step);
  step.run(*this, step);
}

inline void ResidentWave::executeNext() {
  const Step &step = *next++;
  current = &step;
  ++steps;
  if (vgprMsb != 0 || indexesVgprs || skipsVectorInstructions)
    executeWithModes(step);
  else if (step.second)
    executePair(step, *step.second);
  else
    execute(step);
}

void ResidentWave::runOne() { executeNext(); }

void ResidentWave::run() {
  status = Status::Ready;
  turn = {};
  // Waves on hardware keep roughly in step, and some hand-written kernels count on it.
  constexpr unsigned mostLead = 256;
  for (unsigned count = 0; count < mostLead && status == Status::Ready; ++count)
    executeNext();
  if (isRepeating && status == Status::Ready)
    poll();
  turn.polled |= isRepeating;
}

void ResidentWave::executeWithModes(const Step &step) {
  if (isScalarInstruction(step) || (step.dstCount == 0 && step.srcCount == 0))
    execute(step);
  else if (skipsVectorInstructions)
    return;
  else if (step.second)
    executePair(renumbered(step), renumbered(*step.second));
  else
    execute(renumbered(step));
}

Step ResidentWave::renumbered(const Step &step) const {
  Step copy = step;
  // M0 holds the index in bits 7:0, and in bits 15:12 whether it moves sources 0 to 2 and the
  // result.
  unsigned indexed = indexesVgprs && step.operation->mnemonic.starts_with("v_") ? m0() >> 12 : 0;
  auto move = [&](Operand &operand, bool isIndexed) {
    if (!operand.isVector())
      return;
    if (isIndexed)
      operand.index += m0() & 0xff;
    if (operand.msbField != isa::MsbField::None)
      operand.index += 256 * (vgprMsb >> 2 * unsigned(operand.msbField) & 3);
  };
  for (unsigned i = 0; i < copy.dstCount; ++i)
    move(copy.dst[i], indexed >> 3 & 1);
  for (unsigned i = 0; i < copy.srcCount; ++i)
    move(copy.src[i], i < 3 && (indexed >> i & 1));
  checkRegisterRange(copy, vgprCount);
  return copy;
}

void ResidentWave::executePair(const Step &first, const Step &second) {
  const Operand &result = first.dst[0];
  auto readsResult = [&](const Operand &source) {
    return source.isVector() && source.index < result.index + result.dwords &&
           result.index < source.index + source.dwords;
  };
  // A result beyond the register file is refused only when its half runs.
  if (!result.isVector() || result.index + result.dwords > vgprCount ||
      std::none_of(second.src.begin(), second.src.begin() + second.srcCount, readsResult)) {
    execute(first);
    execute(second);
    return;
  }
  // The second half must see the old value, so the first half's result is held back.
  std::array<uint32_t, size_t(2) * maxLanes> held;
  uint32_t *registers = vgpr(result.index);
  size_t count = std::min<size_t>(held.size(), result.dwords * size);
  std::copy_n(registers, count, held.begin());
  execute(first);
  std::swap_ranges(registers, registers + count, held.begin());
  execute(second);
  std::copy_n(held.begin(), count, registers);
}

void ResidentWave::branch(const Step &target) {
  next = &target;
  if (target.pc > current->pc || steps < nextLoopCheck)
    return;
  nextLoopCheck = steps + stepsBetweenLoopChecks;
  isRepeating = repeatsItself();
  turn.worked |= !isRepeating;
}

/// Whether the registers are as they were at the last check.
bool ResidentWave::repeatsItself() {
  uint64_t scalars = fingerprint(sgprs.data(), discardIndex) + next->pc;
  if (std::exchange(scalarFingerprint, scalars) != scalars)
    return false;
  uint64_t vectors = fingerprint(vgprs, size_t(vgprCount) * size);
  return std::exchange(vectorFingerprint, vectors) == vectors;
}

void ResidentWave::poll() {
  turn.polled = true;
  status = Status::Yielded;
}

void ResidentWave::noteCoherentLoad(uint64_t address) {
  if (std::ranges::find(coherentLoads, address) != coherentLoads.end())
    return poll();
  std::shift_right(coherentLoads.begin(), coherentLoads.end(), 1);
  coherentLoads[0] = address;
}

} // namespace flyc::emu
