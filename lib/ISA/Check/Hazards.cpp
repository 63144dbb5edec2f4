// The figures are those of LLVM's GCNHazardRecognizer.cpp, which cites the ISA manuals' tables.
// test/tools/test_hazards.py holds them against the nops that LLVM itself inserts.
#include "ISA/Check/Hazards.h"

namespace flyc::isa {
namespace {

bool isMatrix(const Step &step) { return step.is(InstructionClass::Matrix); }
bool isSparse(const Step &step) { return startsWithAny(step.mnemonic, {"v_smfmac", "v_swmmac"}); }

bool isDouble(const Step &mfma) { return mfma.mnemonic.ends_with("_f64"); }
/// The matrix core proper. MFMAs of f32 and f64 inputs run on the vector ALU's multipliers.
bool isXdl(const Step &mfma) { return !isDouble(mfma) && !mfma.mnemonic.ends_with("_f32"); }

/// For how many wait states it holds its unit.
unsigned mfmaPasses(const Step &mfma, Arch arch) {
  std::string_view name = mfma.mnemonic;
  bool is32 = mentions(mfma, "_32x32x");
  if (name.ends_with("_f64"))
    return mentions(mfma, "_4x4x") ? 4 : arch == Arch::Gfx950 ? 16 : 8;
  if (mentions(mfma, "_4x4x"))
    return 2;
  bool hasEightBitFactor =
      name.ends_with("f8f6f4") && (mfma.modifier("cbsz") < 2 || mfma.modifier("blgp") < 2);
  bool isSlow = hasEightBitFactor || name.ends_with("_f32") || mentions(mfma, "b_");
  return (is32 ? 8 : 4) * (isSlow ? 2 : 1);
}

/// How many vector instructions gfx1250 runs in a WMMA's shadow.
unsigned coexecutionSlots(const Step &wmma, Arch arch) {
  if (arch != Arch::Gfx1250 || wmma.mnemonic.ends_with("x4_f32"))
    return 0;
  if (mentions(wmma, "_iu"))
    return isSparse(wmma) ? 4 : 8;
  if (isSparse(wmma))
    return 2;
  // LLVM 22 leaves 4 after these as well. Later releases know that they take half the time.
  bool isShort =
      (mentions(wmma, "_16x16x64_") || (wmma.symbol("matrix_a_fmt") == "MATRIX_FMT_FP4" &&
                                        wmma.symbol("matrix_b_fmt") == "MATRIX_FMT_FP4"));
  return isShort ? 1 : 4;
}

/// Keeps the longest of the hazards between two instructions.
class Pair {
public:
  Pair(const Function &function, const Step &first, const Step &second)
      : function(function), first(first), second(second) {}

  Hazard result() const { return longest; }

  void gfx9() {
    if (!isMatrix(first))
      valuThenMfma();
    else if (isMatrix(second))
      mfmaThenMfma();
    else if (second.is(InstructionClass::Valu) || second.is(InstructionClass::Vmem) ||
             second.is(InstructionClass::Lds))
      mfmaThenOther();
  }

  void gfx12() {
    unsigned slots = coexecutionSlots(first, function.arch);
    if (isMatrix(second)) {
      // The hardware forwards an accumulator, but no factor or sparsity index.
      unsigned gap = coexecutionSlots(second, function.arch) ? slots + 1 : 1;
      for (size_t source = 0; source < (isSparse(second) ? 3 : 2); ++source)
        onRead(use(second, source), def(first), gap);
    } else if (second.is(InstructionClass::Valu)) {
      onAnyRead(def(first), slots);
      onAnyWrite(def(first), slots);
      for (size_t source = 0; source < (isSparse(first) ? 3 : 2); ++source)
        onAnyWrite(use(first, source), slots);
    }
  }

private:
  Registers def(const Step &step) const { return function.registersOf(step.operands[0]); }
  Registers use(const Step &step, size_t i) const { return function.registersOf(step.uses()[i]); }
  Registers accumulator(const Step &mfma) const {
    return isSparse(mfma) ? def(mfma) : use(mfma, 2);
  }

  void keep(Hazard hazard) {
    if (hazard.gap > longest.gap)
      longest = hazard;
  }
  void onRead(Registers read, Registers written, unsigned gap) {
    if (read.overlaps(written))
      keep({gap, read});
  }
  void onAnyRead(Registers written, unsigned gap) {
    for (Registers read : second.reads)
      onRead(read, written, gap);
  }
  void onAnyWrite(Registers busy, unsigned gap) {
    for (Registers written : second.writes)
      if (written.overlaps(busy))
        keep({gap, written, true});
  }

  bool isGfx950() const { return function.arch == Arch::Gfx950; }
  unsigned passes() const { return mfmaPasses(first, function.arch); }

  /// Until the result of `first` is in its registers.
  unsigned resultLatency() const {
    if (isDouble(first))
      return passes() == 4 ? 6 : passes() + 3;
    return isXdl(first) ? passes() + 3 + (isGfx950() && passes() != 2) : passes() + 2;
  }

  unsigned accumulatorLatency() const {
    if (accumulator(second) == def(first)) { // Forwarded, unless the first is too short for that.
      if (isDouble(first))
        return isDouble(second) && passes() == 4 && mfmaPasses(second, function.arch) == 4 ? 4 : 0;
      return passes() == 2 ? 2 : 0;
    }
    if (isXdl(first))
      return passes() + 1 + (isGfx950() && (isXdl(second) || passes() != 2));
    if (isXdl(second))
      return 0;
    return passes() + (isDouble(first) && passes() != 4);
  }

  void valuThenMfma() {
    if (!isMatrix(second))
      return;
    for (Registers written : first.writes) {
      onAnyRead(written, 2);
      onRead(Registers::of(Special::ExecLo, 2), written, 4);
    }
  }

  void mfmaThenMfma() {
    if (!second.reads.overlaps(def(first)))
      return;
    onRead(accumulator(second), def(first), accumulatorLatency());
    for (size_t source = 0; source < second.uses().size(); ++source)
      if (source != 2 || isSparse(second))
        onRead(use(second, source), def(first), resultLatency());
  }

  void mfmaThenOther() {
    if (!second.reads.overlaps(def(first)) && !second.writes.overlaps(def(first)) &&
        !second.writes.overlaps(accumulator(first)))
      return;
    bool storesDouble = isDouble(first) && !second.is(InstructionClass::Valu);
    onAnyRead(def(first), !storesDouble ? resultLatency() : passes() == 4 ? 9 : 18);
    onAnyWrite(def(first), isDouble(first) ? std::min(resultLatency(), 11U) : resultLatency());
    if (isXdl(first))
      onAnyWrite(accumulator(first), passes() - 1);
  }

  const Function &function;
  const Step &first;
  const Step &second;
  Hazard longest;
};

} // namespace

bool stallsBehindMatrix(const Step &step) {
  // These share hardware with the matrix unit (LLVM's SIInstrInfo::isNeverCoissue).
  return isMatrix(step) || isTranscendental(step) ||
         startsWithAny(step.mnemonic, {"v_pk_", "v_dot"}) || step.is(InstructionClass::Barrier);
}

Hazard hazardBetween(const Function &function, const Step &first, const Step &second) {
  Pair pair(function, first, second);
  if (isGfx9(function.arch))
    pair.gfx9();
  else
    pair.gfx12();
  return pair.result();
}

unsigned longestHazardFrom(const Step &first, Arch arch) {
  if (isGfx12(arch))
    return !isMatrix(first) ? 0 : arch == Arch::Gfx1250 ? 9 : 1;
  if (isMatrix(first))
    return first.mnemonic.ends_with("_f64") ? 19 : mfmaPasses(first, arch) + 4;
  return first.is(InstructionClass::Valu) ? 4 : 0;
}

unsigned gapFilledBy(const Step &step, Arch arch) {
  if (isGfx12(arch))
    return step.mnemonic.starts_with("v_");
  return step.mnemonic == "s_nop" ? (step.words[0] & 15) + 1 : 1;
}

} // namespace flyc::isa
