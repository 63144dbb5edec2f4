// Decodes with LLVM MC, and joins what its tables know to what its printer writes.
#include "ISA/Decoder.h"

#include "ISA/Llvm.h"
#include "ISA/McTarget.h"
#include "ISA/Syntax.h"

#include <fmt/core.h>
#include <llvm/ADT/SmallString.h>
#include <llvm/MC/MCContext.h>
#include <llvm/MC/MCDisassembler/MCDisassembler.h>
#include <llvm/MC/MCInst.h>
#include <llvm/MC/MCInstPrinter.h>
#include <llvm/MC/TargetRegistry.h>

#include <cstring>

namespace flyc::isa {
namespace {

/// LLVM 22 crashes when it runs out of bytes for a literal, so it always gets more than any
/// instruction has, and is told that it may use them all.
using Words = std::array<uint32_t, 8>;

struct RoomyAsmInfo : llvm::MCAsmInfo {
  RoomyAsmInfo() { MaxInstLength = sizeof(Words); }
};

/// AMDGPU::OPERAND_INPUT_MODS in LLVM 22. The target's operand types below it are all sources.
constexpr unsigned sourceModifiersType = 45;

/// Sets the bits that AMD's own gfx1250 binaries leave clear and LLVM's tables fix at one.
bool setFixedBits(Words &words) {
  Words before = words;
  auto isWmmaF4 = [](uint32_t word) { return word >> 16 == 0xcc88; };
  if ((words[0] & 0xfc3f8000) == 0xd0310000) { // tensor_load_to_lds, tensor_store_from_lds
    words[0] |= 0x00400001;
    words[1] |= 0x7c000000;
  } else if (isWmmaF4(words[0])) {
    words[0] |= 0x4000;
  } else if (words[0] >> 16 == 0xcc35 || words[0] >> 16 == 0xcc3a) { // the scale prefixes
    words[1] |= 0x04000000;
    if (isWmmaF4(words[2]))
      words[2] |= 0x4000;
  }
  return words != before;
}

/// LLVM 22 crashes on an f8f6f4 matrix instruction whose A or B is not a vector register.
bool hasScalarFactor(const Words &words, Arch arch) {
  auto opcode = [&](size_t i) { return words[i] >> 16; };
  size_t at = opcode(0) == 0xd3ac || opcode(0) == 0xcc35 || opcode(0) == 0xcc3a ? 2 : 0;
  bool isF8F6F4 = arch == Arch::Gfx950 ? opcode(at) == 0xd3ad || opcode(at) == 0xd3ae
                                       : arch == Arch::Gfx1250 && opcode(at) == 0xcc33;
  constexpr uint32_t bothVector = 1 << 8 | 1 << 17;
  return isF8F6F4 && (words[at + 1] & bothVector) != bothVector;
}

/// LLVM 22's printer takes the reserved values of SDWA's selectors to be unreachable.
bool hasReservedSelector(const Words &words, Arch arch) {
  if (!isGfx9(arch) || (words[0] & 0x800001ff) != 0xf9)
    return false;
  auto isAllOnes = [&](unsigned shift, unsigned mask) {
    return (words[1] >> shift & mask) == mask;
  };
  bool isCompare = words[0] >> 25 == 0x3e;
  return isAllOnes(16, 7) || isAllOnes(24, 7) ||
         (!isCompare && (isAllOnes(8, 7) || isAllOnes(11, 3)));
}

bool isRelativeBranch(std::string_view text) {
  return text.starts_with("s_branch ") || text.starts_with("s_call_") ||
         (text.starts_with("s_cbranch_") && !text.starts_with("s_cbranch_join") &&
          !text.starts_with("s_cbranch_g_fork"));
}

/// LLVM's count leaves out a `vcc` that is printed but implicit.
unsigned countDefs(const Instruction &instruction, unsigned llvmDefs, Arch arch) {
  std::string_view name = instruction.mnemonic;
  if (instruction.dual || name.starts_with("v_movrel") || name.starts_with("s_movrel"))
    return 1;
  if (name.starts_with("v_cmp"))
    return isGfx12(arch) && name.starts_with("v_cmpx") ? 0 : 1;
  if (name.starts_with("v_") && name.find("_co_") != std::string_view::npos)
    return 2;
  return llvmDefs;
}

/// Follows getVGPRLoweringOperandTables in LLVM's AMDGPUBaseInfo.cpp.
MsbField msbFieldOf(const Operation &operation, size_t position) {
  std::string_view name = operation.mnemonic;
  if (name.starts_with("buffer_") || name.starts_with("tbuffer_") ||
      name.find("load_async_to_lds") != std::string_view::npos)
    return position == 0 ? MsbField::Dst : MsbField::Src0;
  if (name.starts_with("v_wmma_ld_scale"))
    return MsbField::None;
  if (position < operation.defCount)
    return position == 0 ? MsbField::Dst : MsbField::Src0; // A swap's second result is its source.
  size_t source = position - operation.defCount;
  if (name.find("store_addtid") != std::string_view::npos)
    ++source;
  return source < 3 ? MsbField(source) : MsbField::None;
}

void assignMsbFields(Operation &operation) {
  for (size_t i = 0; i < operation.operands.size(); ++i)
    if (operation.operands[i].kind == OperandKind::Vgpr)
      operation.operands[i].msbField = msbFieldOf(operation, i);
}

} // namespace

struct Decoder::State {
  State(Arch arch, unsigned waveSize)
      : arch(arch), mc(arch, waveSize, isGfx12(arch) ? "+real-true16" : ""),
        context(llvm::Triple(amdgpuTriple), &asmInfo, mc.registers.get(), mc.subtarget.get()),
        disassembler(amdgpuTarget().createMCDisassembler(*mc.subtarget, context)),
        printer(amdgpuTarget().createMCInstPrinter(llvm::Triple(amdgpuTriple), 0, *mc.asmInfo,
                                                   *mc.instructions, *mc.registers)) {}

  /// Returns the instruction's size, or 0.
  unsigned disassemble(const Words &words, size_t available, llvm::MCInst &inst) const {
    if (hasScalarFactor(words, arch) || hasReservedSelector(words, arch))
      return 0;
    uint64_t size = 0;
    llvm::ArrayRef bytes(reinterpret_cast<const uint8_t *>(words.data()), sizeof words);
    auto status = disassembler->getInstruction(inst, size, bytes, 0, llvm::nulls());
    // On gfx9 only the 4-byte encodings take a literal.
    bool hasStrayLiteral = isGfx9(arch) && size % 8 == 4 && size > 4;
    return status == llvm::MCDisassembler::Fail || size > available || hasStrayLiteral ? 0 : size;
  }

  std::string print(const llvm::MCInst &inst) const {
    llvm::SmallString<160> text;
    llvm::raw_svector_ostream stream(text);
    printer->printInst(&inst, 0, "", *mc.subtarget, stream);
    return text.str().trim().str();
  }

  ImplicitRegisters implicit(llvm::ArrayRef<llvm::MCPhysReg> list) const {
    ImplicitRegisters result;
    for (llvm::MCPhysReg reg : list) {
      std::string_view name = mc.registers->getName(reg);
      result.scc |= name == "SCC";
      result.vcc |= name.starts_with("VCC");
      result.exec |= name.starts_with("EXEC");
      result.m0 |= name.starts_with("M0");
    }
    return result;
  }

  void describe(const llvm::MCInst &inst, Instruction &result) const;

  Arch arch;
  McTarget mc;
  RoomyAsmInfo asmInfo;
  llvm::MCContext context;
  std::unique_ptr<llvm::MCDisassembler> disassembler;
  std::unique_ptr<llvm::MCInstPrinter> printer;
};

void Decoder::State::describe(const llvm::MCInst &inst, Instruction &result) const {
  const llvm::MCInstrDesc &description = mc.instructions->get(inst.getOpcode());
  llvm::SmallVector<std::optional<uint64_t>, 4> constants;
  HiddenValues hidden;
  // The two disagree on the number of operands for DS, WMMA and some conversions.
  unsigned count = std::min(inst.getNumOperands(), description.getNumOperands());
  for (unsigned i = 0; i < count; ++i) {
    const llvm::MCOperand &operand = inst.getOperand(i);
    result.readsDef |= description.getOperandConstraint(i, llvm::MCOI::TIED_TO) >= 0;
    if (operand.isImm())
      hidden.lastImmediate = operand.getImm() & 0xffff;
    unsigned type = description.operands()[i].OperandType;
    if (!operand.isReg() && type >= llvm::MCOI::OPERAND_FIRST_TARGET && type < sourceModifiersType)
      constants.push_back(operand.isImm() ? std::optional<uint64_t>(operand.getImm())
                                          : std::nullopt);
  }
  hidden.sourceConstants = constants;

  uint64_t next = result.address + result.size;
  if (isRelativeBranch(result.text))
    result.branchTarget = next + 4 * int64_t(int16_t(result.words[0]));
  parseSyntax(result, hidden);
  if (result.mnemonic == "s_add_pc_i64" && result.operands[0].isConstant()) {
    uint64_t bits = result.operands[0].bits;
    result.branchTarget = next + (result.size == 8 ? int64_t(int32_t(bits)) : int64_t(bits));
  }

  result.defCount =
      std::min<size_t>(countDefs(result, description.getNumDefs(), arch), result.operands.size());
  if (result.dual) {
    result.dual->defCount = 1;
    for (Operation *half : {static_cast<Operation *>(&result), &*result.dual})
      half->readsDef =
          half->mnemonic.starts_with("v_dual_fmac") || half->mnemonic.starts_with("v_dual_dot2acc");
  }
  result.mayLoad = description.mayLoad();
  result.mayStore = description.mayStore();
  result.implicitDefs = implicit(description.implicit_defs());
  result.implicitUses = implicit(description.implicit_uses());
  if (arch == Arch::Gfx1250) {
    assignMsbFields(result);
    if (result.dual)
      assignMsbFields(*result.dual);
  }
}

Decoder::Decoder(Arch arch, unsigned waveSize) : state(std::make_unique<State>(arch, waveSize)) {}
Decoder::Decoder(Decoder &&) noexcept = default;
Decoder &Decoder::operator=(Decoder &&) noexcept = default;
Decoder::~Decoder() = default;

Instruction Decoder::decode(std::span<const std::byte> code, uint64_t address) const {
  Words words{};
  size_t available = std::min(code.size(), sizeof(Instruction::words)) / 4 * 4;
  if (available)
    std::memcpy(words.data(), code.data(), available);

  Instruction result;
  result.address = address;
  llvm::MCInst inst;
  // The repair goes first: without it a scale prefix may decode alone, apart from its WMMA.
  if (Words repaired = words; state->arch == Arch::Gfx1250 && setFixedBits(repaired)) {
    result.size = state->disassemble(repaired, available, inst);
    result.vendorEncoding = result.size != 0;
  }
  if (!result.size && available) {
    inst = {};
    result.size = state->disassemble(words, available, inst);
  }
  if (result.size)
    result.text = state->print(inst);
  // LLVM decodes some impossible operands, and complains only in a comment.
  result.valid = result.size && result.text.find("/*") == std::string::npos;
  if (!result.valid) {
    result.size = 4;
    result.mnemonic = ".long";
    result.text = fmt::format(".long {:#010x}", words[0]);
  }
  std::copy_n(words.begin(), result.size / 4, result.words.begin());
  if (result.valid)
    state->describe(inst, result);
  return result;
}

std::vector<Instruction> Decoder::decodeAll(std::span<const std::byte> code,
                                            uint64_t address) const {
  std::vector<Instruction> result;
  result.reserve(code.size() / 6);
  for (size_t at = 0; at + 4 <= code.size(); at += result.back().size)
    result.push_back(decode(code.subspan(at), address + at));
  return result;
}

} // namespace flyc::isa
