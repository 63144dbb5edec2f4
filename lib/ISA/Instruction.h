// A decoded machine instruction, as plain data.
//
// Operands come in the order that the assembly syntax prints them, results first:
//
//   v_add_co_u32_e32 v0, vcc, 4, v1                     defs: v0, vcc   uses: 4, v1
//   buffer_store_dword v1, off, s[0:3], 0 offset:8      defs: none      uses: v1, off, s[0:3], 0
//   s_waitcnt vmcnt(2)                                  uses: the raw field; modifier "vmcnt" = 2
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace flyc::isa {

/// Scalar operands other than SGPRs, numbered as gfx9 encodes them (gfx12 swaps M0 and null).
enum class Special : uint16_t {
  FlatScratchLo = 102, // gfx9 only: on gfx12, 102 to 105 are ordinary SGPRs
  FlatScratchHi = 103,
  XnackMaskLo = 104,
  XnackMaskHi = 105,
  VccLo = 106,
  VccHi = 107,
  M0 = 124,
  Null = 125,
  ExecLo = 126,
  ExecHi = 127,
  FlatScratchBaseLo = 230,
  FlatScratchBaseHi = 231,
  SharedBase = 235,
  SharedLimit = 236,
  PrivateBase = 237,
  PrivateLimit = 238,
  PopsExitingWaveId = 239,
  Vccz = 251,
  Execz = 252,
  Scc = 253,
  LdsDirect = 254,
};

enum class OperandKind : uint8_t {
  Off, ///< The placeholder `off`.
  Sgpr,
  Vgpr,
  Agpr,
  Ttmp,
  Special,   ///< `index` is a Special; `vcc` is VccLo with two dwords.
  Inline,    ///< An inline constant in a source position.
  Literal,   ///< A constant that follows the instruction.
  Immediate, ///< A field of the instruction: simm16, an SMEM offset, hwreg(...), a wait count.
};

enum class Half : uint8_t { Whole, Low, High };

/// Which two bits of gfx1250's `s_set_vgpr_msb` extend a VGPR number.
enum class MsbField : uint8_t { Src0, Src1, Src2, Dst, None };

struct Operand {
  OperandKind kind = OperandKind::Off;
  uint8_t dwords = 0;      ///< Registers only. A 16-bit half counts as one.
  uint16_t index = 0;      ///< The first register.
  Half half = Half::Whole; ///< `v1.l` or `v1.h`. VOP3 repeats it in `op_sel`.
  bool neg = false;
  bool abs = false;
  bool sext = false;
  bool isFloat = false; ///< An inline constant such as 0.5, rather than -16 to 64.
  MsbField msbField = MsbField::None;
  /// A constant's value in the operand's own type: 1.0 is 0x3c00 for f16 and packed f16, and
  /// 0x3ff0000000000000 for f64. Inline integers are sign-extended to 64 bits. A 32-bit literal is
  /// zero-extended, except that for an f64 operand it is already in the high half.
  uint64_t bits = 0;

  bool isConstant() const { return kind >= OperandKind::Inline; }
  bool isVector() const { return kind == OperandKind::Vgpr || kind == OperandKind::Agpr; }
  bool isScalar() const {
    return kind == OperandKind::Sgpr || kind == OperandKind::Ttmp || kind == OperandKind::Special;
  }
  bool is(Special which) const { return kind == OperandKind::Special && index == uint16_t(which); }
  /// A scalar register's place in one file: SGPRs from 0, ttmps from 108, the rest as in Special.
  unsigned scalarIndex() const { return kind == OperandKind::Ttmp ? 108U + index : index; }
};

/// What follows the operands. One at its default value is not printed, and so is absent here;
/// note that the default `op_sel_hi` of `v_pk_*` is all ones.
///
///   offen                 value 1
///   offset:-16, vmcnt(3)  value -16, 3
///   op_sel:[0,1,1]        value 0b110: element 0 is lowest; quad_perm has 2 bits each, dpp8 3
///   scope:SCOPE_SYS       symbol "SCOPE_SYS"; likewise th, dst_sel, src0_sel, matrix_a_fmt
///   offset:swizzle(...)   value: the raw 16 bits
struct Modifier {
  std::string name;
  int64_t value = 0;
  std::string symbol;
};

/// A set of the registers that an instruction touches without naming them.
struct ImplicitRegisters {
  bool scc = false;
  bool vcc = false; ///< Also set where the 32-bit encodings print a fixed `vcc` operand.
  bool exec = false;
  bool m0 = false;
};

/// One operation: an ordinary instruction, or half of a `v_dual_*` pair.
struct Operation {
  std::string mnemonic; ///< Without _e32, _e64, _dpp or _sdwa; a half keeps its "v_dual_".
  std::vector<Operand> operands;
  uint8_t defCount = 0;
  /// The result is also an input that is not printed again: v_fmac, s_addk, a returning buffer
  /// atomic, a d16 load, DPP's old value.
  bool readsDef = false;

  std::span<const Operand> defs() const { return std::span(operands).first(defCount); }
  std::span<const Operand> uses() const { return std::span(operands).subspan(defCount); }
};

/// The suffix that was split off the mnemonic.
enum class Encoding : uint8_t { Plain, E32, E64, Dpp, E64Dpp, Sdwa };

struct Instruction : Operation {
  uint64_t address = 0;
  uint8_t size = 0; ///< In bytes.
  /// False for a word that is no instruction of this GPU: the mnemonic is ".long", the size 4.
  bool valid = false;
  /// A gfx1250 form that leaves clear some bits that LLVM's tables fix at one.
  bool vendorEncoding = false;
  bool mayLoad = false;
  bool mayStore = false;
  Encoding encoding = Encoding::Plain;
  std::array<uint32_t, 5> words{}; ///< As in the file.
  std::string text;                ///< In LLVM's syntax.
  std::vector<Modifier> modifiers;
  ImplicitRegisters implicitDefs;
  ImplicitRegisters implicitUses;
  /// Of s_branch, s_cbranch_*, s_call_* and s_add_pc_i64 with a constant.
  std::optional<uint64_t> branchTarget;
  /// The half after "::". Both halves read their inputs before either writes.
  std::optional<Operation> dual;

  const Modifier *findModifier(std::string_view name) const;
  bool has(std::string_view name) const { return findModifier(name) != nullptr; }
  int64_t modifier(std::string_view name, int64_t absent = 0) const;
  std::string_view symbol(std::string_view name, std::string_view absent = {}) const;
};

/// The register that `operand` names while `mode`, the operand of the last `s_set_vgpr_msb`, holds.
constexpr unsigned vgprIndex(const Operand &operand, unsigned mode) {
  if (operand.msbField == MsbField::None)
    return operand.index;
  return operand.index + 256 * (mode >> 2 * unsigned(operand.msbField) & 3);
}

/// Replaces each VGPR's index by `vgprIndex`. The text stays as it is.
void applyVgprMsb(Instruction &instruction, unsigned mode);

/// "v[4:7]", "vcc_lo", "0x10".
std::string toString(const Operand &operand);

} // namespace flyc::isa
