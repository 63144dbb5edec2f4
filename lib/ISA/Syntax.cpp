// Between operands and their text.
#include "ISA/Syntax.h"

#include <fmt/core.h>

#include <charconv>
#include <utility>

namespace flyc::isa {
namespace {

struct SpecialName {
  std::string_view name;
  Special which;
  uint8_t dwords;
};

constexpr SpecialName specialNames[] = {
    {"vcc", Special::VccLo, 2},
    {"vcc_lo", Special::VccLo, 1},
    {"vcc_hi", Special::VccHi, 1},
    {"exec", Special::ExecLo, 2},
    {"exec_lo", Special::ExecLo, 1},
    {"exec_hi", Special::ExecHi, 1},
    {"m0", Special::M0, 1},
    {"null", Special::Null, 1},
    {"flat_scratch", Special::FlatScratchLo, 2},
    {"flat_scratch_lo", Special::FlatScratchLo, 1},
    {"flat_scratch_hi", Special::FlatScratchHi, 1},
    {"xnack_mask", Special::XnackMaskLo, 2},
    {"xnack_mask_lo", Special::XnackMaskLo, 1},
    {"xnack_mask_hi", Special::XnackMaskHi, 1},
    {"src_flat_scratch_base_lo", Special::FlatScratchBaseLo, 1},
    {"src_flat_scratch_base_hi", Special::FlatScratchBaseHi, 1},
    {"src_shared_base", Special::SharedBase, 1},
    {"src_shared_limit", Special::SharedLimit, 1},
    {"src_private_base", Special::PrivateBase, 1},
    {"src_private_limit", Special::PrivateLimit, 1},
    {"src_pops_exiting_wave_id", Special::PopsExitingWaveId, 1},
    {"src_vccz", Special::Vccz, 1},
    {"src_execz", Special::Execz, 1},
    {"src_scc", Special::Scc, 1},
    {"src_lds_direct", Special::LdsDirect, 1},
};

bool isDigit(char c) { return c >= '0' && c <= '9'; }

bool dropPrefix(std::string_view &text, std::string_view prefix) {
  if (!text.starts_with(prefix))
    return false;
  text.remove_prefix(prefix.size());
  return true;
}

bool dropSuffix(std::string_view &text, std::string_view suffix) {
  if (!text.ends_with(suffix))
    return false;
  text.remove_suffix(suffix.size());
  return true;
}

bool unwrap(std::string_view &text, std::string_view open, std::string_view close) {
  return text.size() > open.size() && text.ends_with(close) && dropPrefix(text, open) &&
         dropSuffix(text, close);
}

std::optional<int64_t> parseInteger(std::string_view text) {
  bool negative = dropPrefix(text, "-");
  int base = dropPrefix(text, "0x") ? 16 : 10;
  uint64_t value = 0;
  auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc() || end != text.data() + text.size())
    return std::nullopt;
  return int64_t(negative ? 0 - value : value);
}

/// Takes the next piece between commas and spaces that are outside all brackets.
std::string_view nextToken(std::string_view &text) {
  size_t start = 0;
  while (start < text.size() && (text[start] == ' ' || text[start] == ','))
    ++start;
  size_t end = start;
  for (int depth = 0; end < text.size(); ++end) {
    char c = text[end];
    depth += (c == '(' || c == '[') - (c == ')' || c == ']');
    if (depth == 0 && (c == ' ' || c == ','))
      break;
  }
  std::string_view token = text.substr(start, end - start);
  text.remove_prefix(end);
  return token;
}

Encoding splitEncoding(std::string_view &mnemonic) {
  if (dropSuffix(mnemonic, "_e32"))
    return Encoding::E32;
  if (dropSuffix(mnemonic, "_e64"))
    return Encoding::E64;
  if (dropSuffix(mnemonic, "_sdwa"))
    return Encoding::Sdwa;
  if (dropSuffix(mnemonic, "_dpp"))
    return dropSuffix(mnemonic, "_e64") ? Encoding::E64Dpp : Encoding::Dpp;
  return Encoding::Plain;
}

int64_t packList(std::string_view name, std::string_view list) {
  unsigned width = name == "quad_perm" ? 2 : name == "dpp8" ? 3 : 1;
  int64_t packed = 0;
  unsigned shift = 0;
  for (std::string_view item; !(item = nextToken(list)).empty() && shift < 32; shift += width)
    packed |= parseInteger(item).value_or(0) << shift;
  return packed;
}

class Parser {
public:
  Parser(Instruction &instruction, const HiddenValues &hidden)
      : instruction(instruction), hidden(hidden), operation(&instruction) {}

  void run() {
    std::string_view rest = instruction.text;
    std::string_view mnemonic = nextToken(rest);
    instruction.encoding = splitEncoding(mnemonic);
    instruction.mnemonic = mnemonic;
    instruction.operands.reserve(4);
    for (std::string_view token; !(token = nextToken(rest)).empty();) {
      if (token == "::") {
        operation = &instruction.dual.emplace();
        operation->mnemonic = nextToken(rest);
      } else if (auto operand = parseOperand(token)) {
        operation->operands.push_back(*operand);
      } else if (token != "|") {
        parseModifier(token);
      }
    }
  }

private:
  std::optional<Operand> parseOperand(std::string_view token) {
    if (token == "off")
      return Operand{};
    bool sext = unwrap(token, "sext(", ")");
    bool neg = unwrap(token, "neg(", ")");
    if (token.size() > 1 && !isDigit(token[1]))
      neg |= dropPrefix(token, "-");
    bool abs = unwrap(token, "|", "|");
    std::optional<Operand> operand = parseRegister(token);
    if (!operand)
      operand = parseConstant(token);
    if (operand) {
      operand->sext = sext;
      operand->neg = neg;
      operand->abs = abs;
    }
    return operand;
  }

  std::optional<Operand> parseConstant(std::string_view token) {
    bool forcedLiteral = unwrap(token, "lit(", ")") || unwrap(token, "lit64(", ")");
    if (token.empty() || (!isDigit(token[0]) && token[0] != '-'))
      return std::nullopt;
    Operand operand{.kind = OperandKind::Immediate};
    std::optional<int64_t> written = parseInteger(token);
    operand.bits = written.value_or(0);
    if (constantsUsed == hidden.sourceConstants.size()) {
      if (instruction.branchTarget)
        operand.bits = int16_t(operand.bits);
      return operand;
    }
    std::optional<uint64_t> bits = hidden.sourceConstants[constantsUsed++];
    bool isLiteral = forcedLiteral || token.starts_with("0x");
    operand.kind = isLiteral ? OperandKind::Literal : OperandKind::Inline;
    operand.isFloat = !written;
    if (bits && (isLiteral || operand.isFloat))
      operand.bits = *bits;
    return operand;
  }

  void parseModifier(std::string_view token) {
    size_t split = token.find_first_of(":(");
    Modifier modifier{.name = std::string(token.substr(0, split)), .value = 1};
    if (split != std::string_view::npos) {
      std::string_view value = token.substr(split + 1);
      if (token[split] == '(') {
        dropSuffix(value, ")");
        addSymbolicField();
      }
      if (std::optional<int64_t> number = parseInteger(value)) {
        modifier.value = *number;
      } else if (value.size() > 1 && isDigit(value[1]) && unwrap(value, "[", "]")) {
        modifier.value = packList(modifier.name, value);
      } else {
        modifier.value = value.starts_with("swizzle(") ? instruction.words[0] & 0xffff : 0;
        modifier.symbol = value;
      }
    }
    instruction.modifiers.push_back(std::move(modifier));
  }

  /// `vmcnt(0) lgkmcnt(1)` spells one field, and so makes one operand.
  void addSymbolicField() {
    if (!std::exchange(hasSymbolicField, true))
      operation->operands.push_back({.kind = OperandKind::Immediate, .bits = hidden.lastImmediate});
  }

  Instruction &instruction;
  const HiddenValues &hidden;
  Operation *operation;
  size_t constantsUsed = 0;
  bool hasSymbolicField = false;
};

} // namespace

std::optional<Operand> parseRegister(std::string_view token) {
  Operand operand;
  std::string_view rest = token;
  if (dropPrefix(rest, "v"))
    operand.kind = OperandKind::Vgpr;
  else if (dropPrefix(rest, "s"))
    operand.kind = OperandKind::Sgpr;
  else if (dropPrefix(rest, "a"))
    operand.kind = OperandKind::Agpr;
  else if (dropPrefix(rest, "ttmp"))
    operand.kind = OperandKind::Ttmp;

  if (operand.kind != OperandKind::Off && !rest.empty() && (isDigit(rest[0]) || rest[0] == '[')) {
    if (dropSuffix(rest, ".l"))
      operand.half = Half::Low;
    else if (dropSuffix(rest, ".h"))
      operand.half = Half::High;
    unwrap(rest, "[", "]");
    size_t colon = rest.find(':');
    std::optional<int64_t> first = parseInteger(rest.substr(0, colon));
    std::optional<int64_t> last =
        colon == std::string_view::npos ? first : parseInteger(rest.substr(colon + 1));
    if (!first || !last || *first < 0 || *last < *first || *last >= 1024 || *last - *first >= 32)
      return std::nullopt;
    operand.index = *first;
    operand.dwords = *last - *first + 1;
    return operand;
  }
  for (const SpecialName &special : specialNames)
    if (special.name == token)
      return Operand{OperandKind::Special, special.dwords, uint16_t(special.which)};
  return std::nullopt;
}

void parseSyntax(Instruction &instruction, const HiddenValues &hidden) {
  Parser(instruction, hidden).run();
}

std::string toString(const Operand &operand) {
  if (operand.kind == OperandKind::Off)
    return "off";
  if (operand.isConstant())
    return fmt::format("{:#x}", operand.bits);
  if (operand.kind == OperandKind::Special) {
    for (const SpecialName &special : specialNames)
      if (operand.is(special.which) && special.dwords <= operand.dwords)
        return std::string(special.name);
    return fmt::format("scalar register {}", operand.index);
  }
  std::string_view file = operand.kind == OperandKind::Vgpr   ? "v"
                          : operand.kind == OperandKind::Agpr ? "a"
                          : operand.kind == OperandKind::Sgpr ? "s"
                                                              : "ttmp";
  if (operand.dwords > 1)
    return fmt::format("{}[{}:{}]", file, operand.index, operand.index + operand.dwords - 1);
  std::string_view half = operand.half == Half::Low ? ".l" : operand.half == Half::High ? ".h" : "";
  return fmt::format("{}{}{}", file, operand.index, half);
}

} // namespace flyc::isa
