// Recognises spin loops on LDS, and compare-and-swap loops.
#include "Emulator/Sanitizer/ReadRoles.h"

#include <algorithm>

namespace flyc::emu {
namespace {

constexpr size_t longestSpinLoop = 24;
constexpr size_t longestSwapLoop = 64;
/// How far before its loop a first guess is looked for.
constexpr size_t guessDistance = 32;

bool nameHas(const Step &step, std::string_view part) {
  return step.instruction->mnemonic.find(part) != std::string::npos;
}

bool isLds(const Step &step) { return step.instruction->mnemonic.starts_with("ds_"); }
bool isLdsRead(const Step &step) { return nameHas(step, "ds_read") || nameHas(step, "ds_load"); }
bool isSwap(const Step &step) { return nameHas(step, "_cmpswap") || nameHas(step, "ds_cmpst"); }
bool isBarrier(const Step &step) { return nameHas(step, "s_barrier"); }

bool writes(const Step &step, const Operand &operand) {
  const Operand &result = step.dst[0];
  return (result.file == operand.file && result.index < operand.index + operand.dwords &&
          operand.index < result.index + result.dwords) ||
         (step.second && writes(*step.second, operand));
}

/// The loop has no other memory access and no barrier, and reads the same address each time round.
void markSpinReads(std::span<Step> loop) {
  auto doesOtherWork = [](const Step &step) {
    const isa::Instruction &instruction = *step.instruction;
    bool isMemory = (instruction.mayLoad || instruction.mayStore) && step.srcCount > 1;
    return (isMemory && !isLdsRead(step)) || isBarrier(step);
  };
  if (loop.size() > longestSpinLoop || std::ranges::any_of(loop, doesOtherWork))
    return;
  for (Step &read : loop) {
    auto movesAddress = [&](const Step &step) { return writes(step, read.src[0]); };
    if (isLdsRead(read) && std::ranges::none_of(loop, movesAddress))
      read.readRole = ReadRole::Spin;
  }
}

/// Compilers expand the atomics that a target lacks into a plain load and such a loop.
void markGuesses(std::span<Step> before, std::span<const Step> loop) {
  auto swap = std::ranges::find_if(loop, isSwap);
  if (loop.size() > longestSwapLoop || swap == loop.end())
    return;
  for (size_t distance = 1; distance <= std::min(guessDistance, before.size()); ++distance) {
    Step &step = before[before.size() - distance];
    if (isBarrier(step))
      return;
    bool isLoad = isLds(*swap) ? isLdsRead(step) : nameHas(step, "_load_") && !isLds(step);
    if (isLoad && step.dstCount == 1 && step.dst[0].dwords <= 2)
      step.readRole = ReadRole::Guess;
  }
}

} // namespace

void findReadRoles(std::span<Step> steps) {
  for (const Step &branch : steps) {
    if (!branch.target || branch.target > &branch)
      continue;
    size_t first = branch.target - steps.data();
    std::span<Step> loop = steps.subspan(first, &branch + 1 - branch.target);
    markSpinReads(loop);
    markGuesses(steps.first(first), loop);
  }
}

} // namespace flyc::emu
