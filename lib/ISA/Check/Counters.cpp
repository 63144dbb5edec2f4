// The counters of gfx9 and gfx12, after LLVM's SIInsertWaitcnts.cpp and AMDGPUUsage.rst.
#include "ISA/Check/Counters.h"

#include <fmt/core.h>

namespace flyc::isa {
namespace {

constexpr std::string_view gfx12Names[counterCount] = {"loadcnt",  "storecnt",  "dscnt",
                                                       "kmcnt",    "samplecnt", "bvhcnt",
                                                       "asynccnt", "tensorcnt", "xcnt"};

void readWaits(const Step &step, Arch arch, CounterEffect &effect) {
  auto set = [&](Counter counter, unsigned count) {
    if (count < capacity(counter, arch))
      effect.waits[size_t(counter)] = count;
  };
  unsigned field = step.words[0] & 0xffff;
  std::string_view name = step.mnemonic;
  if (name == "s_waitcnt" && isGfx9(arch)) {
    set(Counter::Load, (field & 15) | (field >> 14) << 4);
    set(Counter::Lds, field >> 8 & 15);
  } else if (name == "s_waitcnt" || name == "s_wait_idle") { // gfx12 runs the first as the second.
    effect.waits.fill(0);
  } else if (name == "s_wait_loadcnt_dscnt" || name == "s_wait_storecnt_dscnt") {
    set(name == "s_wait_loadcnt_dscnt" ? Counter::Load : Counter::Store, field >> 8 & 63);
    set(Counter::Lds, field & 63);
  } else if (auto found = std::ranges::find(gfx12Names, name.substr(7));
             found != std::end(gfx12Names)) {
    set(Counter(found - gfx12Names), field);
  }
}

void addGfx9MemoryEvents(const Step &step, std::vector<Event> &events) {
  if (step.mnemonic.starts_with("flat_"))
    events = {{Counter::Load, Queue::None}, {Counter::Lds, Queue::None}};
  else if (step.mnemonic != "buffer_inv")
    events = {{Counter::Load, Queue::Main}};
}

void addGfx12MemoryEvents(const Step &step, std::vector<Event> &events) {
  bool isStore = mentions(step, "_store");
  if (step.mnemonic.starts_with("tensor_"))
    events = {{Counter::Tensor, Queue::Main}};
  else if (mentions(step, "_async_"))
    events = {{Counter::Async, isStore ? Queue::Stores : Queue::Main}};
  else if (startsWithAny(step.mnemonic, {"image_sample", "image_gather", "image_msaa"}))
    events = {{Counter::Sample, Queue::Main}};
  else if (step.mnemonic.starts_with("image_bvh"))
    events = {{Counter::Bvh, Queue::Main}};
  else if (mentions(step, "_prefetch"))
    return;
  else if (step.defCount || step.mnemonic == "global_inv")
    events = {{Counter::Load, Queue::Main}};
  else
    events = {{Counter::Store, Queue::Main}};
  if (step.mnemonic.starts_with("flat_"))
    events.push_back({Counter::Lds, Queue::Main});
}

/// Besides loads, these scalar instructions get their result some time after they issue.
bool returnsByMessage(const Step &step) {
  return startsWithAny(step.mnemonic,
                       {"s_sendmsg_rtn", "s_get_barrier_state", "s_barrier_signal_isfirst"});
}

/// gfx1250 finishes translating all addresses before it runs one of these.
bool drainsTranslations(const Step &step) {
  return step.is(InstructionClass::Branch) || step.is(InstructionClass::Barrier) ||
         startsWithAny(step.mnemonic, {"s_set_vgpr_msb", "s_setreg", "s_getreg", "s_sendmsg"});
}

void addTranslation(const Step &step, CounterEffect &effect) {
  if (drainsTranslations(step)) {
    effect.waits[size_t(Counter::Translation)] = 0;
    effect.isWait = true;
  } else if (effect.isWait) { // LLVM lets a wait for loads stand for one for translations.
    effect.waits[size_t(Counter::Translation)] =
        std::min(effect.waitFor(Counter::Translation), effect.waitFor(Counter::Load));
  } else if (step.is(InstructionClass::Smem) && !effect.events.empty()) {
    effect.events.push_back({Counter::Translation, Queue::None});
  } else if (step.is(InstructionClass::Vmem) && !step.operands.empty() &&
             !step.mnemonic.starts_with("tensor_")) {
    effect.events.push_back({Counter::Translation, Queue::Main});
  }
}

} // namespace

CounterEffect counterEffect(const Step &step, Arch arch) {
  CounterEffect effect;
  if (step.is(InstructionClass::Valu) || step.is(InstructionClass::Matrix))
    return effect;
  if (step.is(InstructionClass::Wait)) {
    effect.isWait = true;
    readWaits(step, arch, effect);
  } else if (step.isCall()) {
    effect.isWait = true;
    effect.waits.fill(0);
  } else if (step.is(InstructionClass::Vmem)) {
    (isGfx9(arch) ? addGfx9MemoryEvents : addGfx12MemoryEvents)(step, effect.events);
  } else if (step.mnemonic.starts_with("ds_atomic_async_barrier")) {
    effect.events = {{Counter::Async, Queue::Main}};
  } else if (step.is(InstructionClass::Lds)) {
    effect.events = {{Counter::Lds, Queue::Main}};
  } else if ((step.is(InstructionClass::Smem) && !mentions(step, "prefetch")) ||
             returnsByMessage(step)) {
    effect.events = {{isGfx9(arch) ? Counter::Lds : Counter::Scalar, Queue::None}};
  }
  if (arch == Arch::Gfx1250)
    addTranslation(step, effect);
  return effect;
}

unsigned capacity(Counter counter, Arch arch) {
  if (counter == Counter::Lds && isGfx9(arch))
    return 15;
  return counter == Counter::Scalar ? 31 : counter == Counter::Bvh ? 7 : 63;
}

std::string spellWait(Counter counter, unsigned count, Arch arch) {
  if (isGfx9(arch))
    return fmt::format("s_waitcnt {}({})", counter == Counter::Load ? "vmcnt" : "lgkmcnt", count);
  return fmt::format("s_wait_{} {}", gfx12Names[size_t(counter)], count);
}

} // namespace flyc::isa
