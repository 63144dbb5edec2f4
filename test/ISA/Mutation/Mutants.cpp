// A mutant has `s_nop 0` in place of one instruction, so addresses and wait states stay the same.
#include "ISA/Mutation/Mutants.h"

#include "ISA/Mutation/Harmless.h"
#include "flyc/Check.h"

#include <fmt/format.h>

#include <cstring>

namespace flyc::isa::test {
namespace {

std::vector<std::byte> without(const CodeObject &object, const Step &step) {
  std::vector<std::byte> image(object.image().begin(), object.image().end());
  size_t offset = object.bytesAt(step.address).data() - object.image().data();
  constexpr uint32_t nop = 0xbf800000;
  for (size_t at = 0; at < step.size; at += sizeof nop)
    std::memcpy(&image[offset + at], &nop, sizeof nop);
  return image;
}

} // namespace

unsigned unwaitedResults(std::span<const std::byte> image) {
  return std::ranges::count(check(image).findings, "unwaited-result", &Finding::id);
}

std::string MutationScore::str() const {
  return fmt::format("{} caught by the checker, {} by the emulator, {} harmless, {} unexplained",
                     byChecker, byEmulator, harmless, survivors.size());
}

MutationScore mutate(const Artifact &original,
                     const std::function<bool(const Artifact &)> &emulatorObjects) {
  MutationScore score;
  CodeObject object = CodeObject::load(original.bytes());
  for (const Function &function : decodeFunctions(object))
    for (const Step &step : function.steps) {
      bool isWait = step.is(InstructionClass::Wait);
      if (!isWait && !step.is(InstructionClass::Barrier))
        continue;
      std::vector<std::byte> mutant = without(object, step);
      if (unwaitedResults(mutant)) {
        ++score.byChecker;
        continue;
      }
      // Every argument is put to the emulator too, so that an unsound one shows.
      bool isHarmless =
          isWait ? isCoveredByLaterWaits(function, step) : separatesNoConflict(function, step);
      bool isCaught = emulatorObjects(Artifact::fromBytes(std::move(mutant)));
      if (isHarmless == isCaught)
        score.survivors.push_back(fmt::format("'{}' at {:#x}{}", step.text, step.address,
                                              isCaught ? ", caught though argued harmless" : ""));
      else
        ++(isCaught ? score.byEmulator : score.harmless);
    }
  return score;
}

} // namespace flyc::isa::test
