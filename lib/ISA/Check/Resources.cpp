// The checks that need no dataflow: illegal instructions, LDS size, spills and waterfall loops.
#include "ISA/Check/Checks.h"
#include "ISA/Decoder.h"

#include <fmt/core.h>

namespace flyc::isa {
namespace {

/// LLVM emits some instructions of a GPU's nearest relative without complaint.
std::vector<std::string> meaningOnRelative(const Function &function, const Step &step) {
  constexpr Arch relatives[] = {Arch::Gfx950, Arch::Gfx942, Arch::Gfx1250, Arch::Gfx1201};
  Arch relative = relatives[size_t(function.arch)];
  std::vector<uint32_t> words;
  for (unsigned i = function.indexOf(step); i < function.steps.size() && words.size() < 5; ++i)
    words.insert(words.end(), function.steps[i].words.begin(),
                 function.steps[i].words.begin() + function.steps[i].size / 4);
  function.spend(20'000); // Making a decoder is slow.
  Instruction there = Decoder(relative).decode(std::as_bytes(std::span(words)), step.address);
  if (!there.valid)
    return {};
  return {fmt::format("on {} it would be '{}'", archName(relative), there.text)};
}

void checkAllocation(const Function &function, const Step &step, Reporter &reporter) {
  unsigned allocated = function.kernel->descriptor.allocatedVgprs;
  for (const RegisterList *list : {&step.writes, &step.reads})
    for (Registers registers : *list)
      if (registers.end() > Registers::firstVector + allocated)
        return reporter.add("illegal-instruction", &step,
                            fmt::format("{} lies beyond the {} vector registers that the kernel "
                                        "allocates",
                                        function.nameOf(registers, step), allocated));
}

} // namespace

bool checkLegality(const Function &function, Reporter &reporter) {
  bool decodes = true;
  for (unsigned block = 0; block < function.blocks.size(); ++block) {
    if (!function.blocks[block].reachable)
      continue;
    for (const Step &step : function.stepsOf(block)) {
      if (!step.valid || step.mnemonic == "v_illegal" || step.mnemonic == "s_code_end") {
        reporter.add("illegal-instruction", &step,
                     fmt::format("{:#010x} is not an instruction that {} can run", step.words[0],
                                 archName(function.arch)),
                     step.valid ? std::vector<std::string>() : meaningOnRelative(function, step));
        reporter.addGap(step, "its length is unknown, so no other check ran on this function");
        decodes = false;
        break; // The words after it may be its operands.
      }
      if (function.kernel)
        checkAllocation(function, step, reporter);
    }
  }
  return decodes;
}

void checkLdsSize(const Function &function, const LdsAccesses &lds, Reporter &reporter) {
  uint32_t limit = maxLdsBytes(function.arch);
  if (const Kernel *kernel = function.kernel) {
    uint32_t needed = std::max(kernel->descriptor.ldsBytes, kernel->metadata.ldsBytes);
    if (needed > limit)
      return reporter.add("lds-overflow", nullptr,
                          fmt::format("the kernel needs {} bytes of LDS, and {} has {}", needed,
                                      archName(function.arch), limit));
  }
  for (const auto &[index, access] : lds)
    if (access.begin >= limit)
      reporter.add("lds-overflow", &function.steps[index],
                   fmt::format("this LDS address is at least {}, and {} has {} bytes", access.begin,
                               archName(function.arch), limit));
}

void checkSpills(const Function &function, Reporter &reporter) {
  if (!function.kernel)
    return;
  auto first = [&](std::string_view prefix) {
    auto found = std::ranges::find_if(
        function.steps, [&](const Step &step) { return step.mnemonic.starts_with(prefix); });
    return found == function.steps.end() ? nullptr : &*found;
  };
  const KernelMetadata &metadata = function.kernel->metadata;
  if (metadata.vgprSpills) {
    // With no scratch, LLVM found room in spare AGPRs.
    uint32_t scratch = function.kernel->descriptor.scratchBytes;
    reporter.add(
        "spill", first(scratch ? "scratch_store" : "v_accvgpr_write"),
        fmt::format("{} VGPRs are spilled to {}", metadata.vgprSpills,
                    scratch ? fmt::format("{} bytes of scratch a lane", scratch) : "AGPRs"));
  }
  if (metadata.sgprSpills)
    reporter.add("spill", first("v_writelane"),
                 fmt::format("{} SGPRs are spilled to VGPR lanes", metadata.sgprSpills));
}

void checkWaterfalls(const Function &function, const std::vector<Loop> &loops, Reporter &reporter) {
  for (const Loop &loop : innermost(function, loops)) {
    Trace body = bodyOf(function, loop);
    if (!isWaterfall(function, body))
      continue;
    auto served = std::ranges::find_if(
        body, [](const Step *step) { return step->is(InstructionClass::Vmem) || step->isCall(); });
    reporter.add("waterfall", served == body.end() ? body.front() : *served,
                 "an operand that must be scalar is in VGPRs, so this runs in a loop over its "
                 "distinct values",
                 {"if every lane has the same value, load it with a scalar load or pass it through "
                  "readfirstlane"});
  }
}

} // namespace flyc::isa
