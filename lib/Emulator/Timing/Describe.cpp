// The rates here are those of AMD's manuals and LLVM's scheduling models. None is fitted.
#include "Emulator/Timing/Describe.h"

#include "Emulator/Memory/Access.h"
#include "ISA/Classify.h"

#include <charconv>

namespace flyc::emu::timing {
namespace {

using isa::Instruction;
using isa::mentions;
using isa::startsWithAny;

unsigned immediateOf(const Instruction &instruction) { return instruction.words[0] & 0xffff; }

bool hasEightBitOperand(const Instruction &instruction) {
  auto isEightBit = [&](const char *gfx9Field, const char *gfx12Field) {
    return instruction.modifier(gfx9Field) < 2 &&
           instruction.symbol(gfx12Field, "8").ends_with('8');
  };
  return isEightBit("cbsz", "matrix_a_fmt") || isEightBit("blgp", "matrix_b_fmt");
}

/// M, N and K, from the `_16x16x32` in a mnemonic.
std::array<unsigned, 3> shapeOf(std::string_view name) {
  std::array<unsigned, 3> shape = {16, 16, 16};
  const char *separator = name.data() + name.rfind('_', name.find('x'));
  const char *end = name.data() + name.size();
  for (unsigned &extent : shape)
    if (separator != end)
      separator = std::from_chars(separator + 1, end, extent).ptr;
  return shape;
}

void describeMatrix(Site &site, const Instruction &instruction, Arch arch) {
  std::string_view name = instruction.mnemonic;
  auto [m, n, k] = shapeOf(name);
  unsigned blocks = 1;
  for (unsigned count : {2, 4, 16})
    if (mentions(instruction, "_" + std::to_string(count) + "b_"))
      blocks = count;
  site.kind = Kind::Matrix;
  site.flops = 2 * m * n * k * blocks;

  bool isWide = name.ends_with("_f32") || name.ends_with("_f64");
  bool isSlow = isWide || (name.ends_with("f8f6f4") && hasEightBitOperand(instruction));
  if (isa::isGfx9(arch))
    site.cycles = m == 4 ? 8 : m << (isSlow || blocks > 1);
  else if (arch == Arch::Gfx1201)
    site.cycles = name.ends_with("f16") ? 16 : 8;
  else
    site.cycles = isSlow || name.ends_with("iu8") ? 16 : 8;
}

void describeVector(Site &site, const Step &step) {
  const Instruction &instruction = *step.instruction;
  std::string_view name = instruction.mnemonic;
  bool isGfx9 = isa::isGfx9(step.arch);
  site.kind = Kind::Vector;
  site.cycles = isGfx9 ? 4 : step.waveSize / 32;
  if (isa::isTranscendental(instruction))
    site.cycles *= step.arch == Arch::Gfx950 || step.arch == Arch::Gfx1250 ? 2 : 4;
  else if (startsWithAny(name, {"v_mul_lo_u32", "v_mul_hi_u32", "v_mul_hi_i32", "v_mad_u64",
                                "v_mad_i64", "v_mad_co_"}))
    site.cycles *= 4;
  else if (!isGfx9 && name.ends_with("_f64"))
    site.cycles *= 16;

  bool isPackedF32 = name.starts_with("v_pk_") && name.ends_with("_f32");
  if (step.arch == Arch::Gfx1201 || (isGfx9 && (isPackedF32 || name.starts_with("v_dot"))))
    site.kind = Kind::ExclusiveVector;
  // Spilled scalars travel through these.
  site.handlesData = !startsWithAny(name, {"v_readlane", "v_writelane"});
}

void describeWait(Site &site, const Instruction &instruction, Arch arch) {
  site.kind = Kind::Wait;
  auto set = [&](Counter counter, unsigned count) { site.waits[size_t(counter)] = count; };
  unsigned field = immediateOf(instruction);
  std::string_view name = instruction.mnemonic;
  if (name == "s_waitcnt" && isa::isGfx9(arch)) {
    set(Counter::Vector, (field & 15) | (field >> 14) << 4);
    set(Counter::Lds, field >> 8 & 15);
    if ((field >> 8 & 15) == 0)
      set(Counter::Scalar, 0);
  } else if (name == "s_waitcnt" || name == "s_wait_idle") {
    site.waits.fill(0);
  } else if (name.ends_with("cnt_dscnt")) {
    set(mentions(instruction, "load") ? Counter::Vector : Counter::Store, field >> 8 & 63);
    set(Counter::Lds, field & 63);
  } else {
    constexpr std::string_view names[counterCount] = {"_loadcnt", "_storecnt", "_dscnt",
                                                      "_kmcnt",   "_asynccnt", "_tensorcnt"};
    for (unsigned i = 0; i < counterCount; ++i)
      if (name.ends_with(names[i]))
        set(Counter(i), field & 63);
  }
}

void describeMemory(Site &site, const Step &step, bool isScalar) {
  const Instruction &instruction = *step.instruction;
  std::string_view name = instruction.mnemonic;
  if (mentions(instruction, "prefetch") || name.starts_with("s_dcache"))
    return;
  if (mentions(instruction, "_atomic_"))
    site.kind = Kind::Atomic;
  else if (mentions(instruction, "_store"))
    site.kind = Kind::Store;
  else if (isScalar)
    site.kind = Kind::ScalarLoad;
  else
    site.kind = mentions(instruction, "_load") ? Kind::Load : Kind::Fence;

  bool returns = site.kind == Kind::Load || step.dstCount != 0 || name == "global_inv";
  if (isScalar)
    site.counter = Counter::Scalar;
  else if (name.starts_with("tensor_"))
    site.counter = Counter::Tensor;
  else if (mentions(instruction, "_async_"))
    site.counter = Counter::Async;
  else if (!returns && !isa::isGfx9(step.arch))
    site.counter = Counter::Store;
  site.usesLds = mentions(instruction, "_lds") || instruction.has("lds");

  bool isPayload = site.usesLds || name.ends_with("x4") || name.ends_with("b128") ||
                   name.ends_with("f16") || name.ends_with("f32");
  site.synchronizes =
      site.kind != Kind::Fence && !isPayload &&
      (site.kind == Kind::Atomic || scopeOf(step.arch, instruction) >= Scope::Device);
  site.handlesData = !isScalar && !site.synchronizes;
}

/// Named barriers and those of clusters cost only their issue.
void describeBarrier(Site &site, const Step &step) {
  std::string_view name = step.instruction->mnemonic;
  bool isOfWorkgroup = step.src[0].file == File::Constant && int16_t(step.src[0].bits) == -1;
  if (name == "s_barrier")
    site.kind = Kind::Barrier;
  else if (isOfWorkgroup && name.starts_with("s_barrier_signal"))
    site.kind = Kind::BarrierSignal;
  else if (isOfWorkgroup && name == "s_barrier_wait")
    site.kind = Kind::BarrierWait;
}

void describeOther(Site &site, const Step &step) {
  std::string_view name = step.instruction->mnemonic;
  unsigned field = immediateOf(*step.instruction);
  auto idle = [&](unsigned cycles) {
    site.kind = Kind::Idle;
    site.cycles = cycles;
  };
  if (name == "s_endpgm") {
    site.kind = Kind::End;
  } else if (name == "s_nop") {
    idle(issueCycles(step.arch) * ((field & 15) + 1));
  } else if (name == "s_sleep") {
    idle(64 * (field & 127));
  } else if (name == "s_delay_alu") {
    // It stands for a wait of 0 to 4 cycles for an earlier result.
    idle(2);
  } else if (name == "s_setprio") {
    site.kind = Kind::SetPriority;
    site.cycles = field & 3;
  }
}

} // namespace

Site describe(const Step &step) {
  Site site{.step = &step};
  const Instruction &instruction = *step.instruction;
  using enum isa::InstructionClass;
  switch (isa::InstructionClass type = isa::classify(instruction.mnemonic)) {
  case Matrix:
    describeMatrix(site, instruction, step.arch);
    site.handlesData = true;
    break;
  case Valu:
    describeVector(site, step);
    break;
  case Smem:
  case Vmem:
    describeMemory(site, step, type == Smem);
    break;
  case Lds:
    site.kind = Kind::Lds;
    site.counter = Counter::Lds;
    site.synchronizes = step.readRole == ReadRole::Spin;
    site.handlesData = !site.synchronizes;
    break;
  case Wait:
    describeWait(site, instruction, step.arch);
    break;
  case Barrier:
    describeBarrier(site, step);
    break;
  default:
    describeOther(site, step);
  }
  return site;
}

} // namespace flyc::emu::timing
