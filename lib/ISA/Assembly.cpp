// Gives each operand of inline assembly a spare register, assembles it and decodes the result.
#include "ISA/Assembly.h"

#include "ISA/Assembler.h"
#include "ISA/Classify.h"
#include "ISA/CodeObject.h"
#include "ISA/Decoder.h"
#include "ISA/Syntax.h"
#include "Support/Fail.h"

#include <llvm/ADT/StringExtras.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <set>

namespace flyc::isa {
namespace {

bool overlap(const Operand &a, const Operand &b) {
  return a.kind == b.kind && a.index < b.index + b.dwords && b.index < a.index + a.dwords;
}

std::vector<Operand> registersNamedIn(std::string_view text) {
  auto isWordCharacter = [](char c) { return std::isalnum(uint8_t(c)) || c == '_'; };
  std::vector<Operand> named;
  for (size_t at = 0; at < text.size(); ++at) {
    size_t start = at;
    while (at < text.size() && isWordCharacter(text[at]))
      ++at;
    if (at < text.size() && text[at] == '[')
      at = std::min(text.find(']', at), text.size() - 1);
    bool bracketed = at < text.size() && text[at] == ']';
    std::string word(text.substr(start, at - start + bracketed));
    std::erase(word, ' ');
    if (std::optional<Operand> operand = parseRegister(word))
      named.push_back(*operand);
  }
  return named;
}

/// Takes registers from the top of the file, where ones named by an expression are least likely.
Operand pickRegister(const AssemblyOperand &wanted, size_t number, std::vector<Operand> &taken) {
  size_t file = std::string_view("sva").find(wanted.constraint);
  if (file == std::string_view::npos)
    fail("operand ${} has the constraint '{}'; use v, s, a, i or n", number, wanted.constraint);
  if (wanted.dwords == 0 || wanted.dwords > 32)
    fail("operand ${} takes {} registers, and must take 1 to 32", number, wanted.dwords);
  constexpr OperandKind kinds[] = {OperandKind::Sgpr, OperandKind::Vgpr, OperandKind::Agpr};
  Operand choice{kinds[file], uint8_t(wanted.dwords)};
  int alignment = wanted.dwords == 1 ? 1 : wanted.dwords > 2 && choice.isScalar() ? 4 : 2;
  int top = (choice.isScalar() ? 102 : 256) - choice.dwords;
  for (int index = top / alignment * alignment; index >= 0; index -= alignment) {
    choice.index = index;
    if (std::ranges::none_of(taken, [&](const Operand &other) { return overlap(choice, other); }))
      return taken.emplace_back(choice);
  }
  fail("no '{}' registers are left for operand ${}", wanted.constraint, number);
}

std::vector<Operand> pickOperands(std::string_view text,
                                  const std::vector<AssemblyOperand> &operands) {
  std::vector<Operand> taken = registersNamedIn(text);
  for (const AssemblyOperand &operand : operands)
    if (std::optional<Operand> fixed = parseRegister(operand.fixedRegister))
      taken.push_back(*fixed);
  std::vector<Operand> picked;
  for (const AssemblyOperand &operand : operands) {
    if (operand.tiedTo && *operand.tiedTo < picked.size())
      picked.push_back(picked[*operand.tiedTo]);
    else if (std::optional<Operand> fixed = parseRegister(operand.fixedRegister))
      picked.push_back(*fixed);
    else if (operand.constraint == 'i' || operand.constraint == 'n')
      picked.push_back({.kind = OperandKind::Immediate, .bits = uint64_t(operand.value)});
    else
      picked.push_back(pickRegister(operand, picked.size(), taken));
  }
  return picked;
}

/// `reference` is what follows a `$`, without braces: "0", "1:n" or ":uid".
std::string expand(std::string_view reference, const std::vector<Operand> &operands) {
  if (reference == ":uid")
    return "0";
  if (reference == ":comment")
    return ";";
  if (reference == ":private")
    return ".L";
  size_t number = 0;
  if (std::from_chars(reference.data(), reference.data() + reference.size(), number).ec !=
      std::errc())
    fail("'${}' names no operand; write '$$' for a dollar sign", reference);
  if (number >= operands.size())
    fail("the assembly uses ${}, but has {} operands", number, operands.size());
  const Operand &operand = operands[number];
  if (!operand.isConstant())
    return toString(operand);
  return std::to_string(int64_t(reference.ends_with(":n") ? 0 - operand.bits : operand.bits));
}

std::string substitute(std::string_view text, const std::vector<Operand> &operands) {
  std::string result;
  for (size_t dollar; (dollar = text.find('$')) != std::string_view::npos;) {
    result += text.substr(0, dollar);
    text.remove_prefix(dollar + 1);
    size_t length = 1;
    if (text.starts_with('$')) {
      result += '$';
    } else if (text.starts_with('{')) {
      length = text.find('}') + 1;
      if (length == 0)
        fail("the assembly has a '${{' with no '}}'");
      result += expand(text.substr(1, length - 2), operands);
    } else {
      length = std::min(text.find_first_not_of("0123456789"), text.size());
      result += expand(text.substr(0, length), operands);
    }
    text.remove_prefix(length);
  }
  return result.append(text).append("\n");
}

/// The number that ends the line after a directive.
uint64_t plainCountAfter(llvm::StringRef rest, llvm::StringRef directive, uint64_t most) {
  uint64_t count = 0;
  if (rest.take_until([](char c) { return c == '\n' || c == ';'; }).trim().getAsInteger(0, count) ||
      count > most)
    fail("{} takes a plain number up to {} in inline assembly", directive.str(), most);
  return count;
}

/// LLVM's assembler would read any file that it is told to, and repeat or reserve without end.
void checkDirectives(llvm::StringRef source) {
  constexpr uint64_t maxLength = 1 << 20;
  constexpr llvm::StringRef harmless[] = {".byte", ".short", ".long",  ".quad",   ".set",
                                          ".equ",  ".if",    ".ifdef", ".ifndef", ".elseif",
                                          ".else", ".endif", ".endr",  ".error"};
  auto isWordCharacter = [](char c) { return llvm::isAlnum(c) || c == '_' || c == '.'; };
  uint64_t length = source.size();
  for (llvm::StringRef rest = source; !rest.empty() && length <= maxLength;) {
    llvm::StringRef word = rest.take_while(isWordCharacter);
    rest = rest.drop_front(std::max<size_t>(word.size(), 1));
    if (word == "." && rest.ltrim('"').ltrim().find_first_of("=,") == 0)
      fail("inline assembly cannot set '.'");
    if (word.size() < 2 || word[0] != '.' || llvm::isDigit(word[1]) || word[1] == 'L' ||
        llvm::is_contained(harmless, word))
      continue;
    if (word == ".rept")
      length *= std::max<uint64_t>(plainCountAfter(rest, word, maxLength), 1);
    else if (word == ".p2align")
      plainCountAfter(rest, word, 8);
    else if (word != ".l" && word != ".h") // The halves of v[2].
      fail("inline assembly cannot use {}; it has .rept, .p2align, {}", word.str(),
           llvm::join(std::span(harmless), ", "));
  }
  if (length > maxLength)
    fail("the assembly, times the count of each .rept, is longer than {} characters", maxLength);
  // An expression nests at most as deep as its line is long.
  constexpr size_t maxLineLength = 4096;
  for (llvm::StringRef line : llvm::split(source, '\n'))
    if (line.size() > maxLineLength)
      fail("a line of the assembly is longer than {} characters", maxLineLength);
}

class EffectCollector {
public:
  explicit EffectCollector(const std::vector<Operand> &operands) : operands(operands) {}

  void add(const Instruction &instruction) {
    if (!instruction.valid)
      fail("the assembly holds '{}', which is no instruction", instruction.text);
    forEachOperation(instruction, [&](const Operation &operation) {
      for (const Operand &use : operation.readsDef ? operation.operands : operation.uses())
        addRead(use);
    });
    bool restoresExec = trackExecCopy(instruction);
    forEachOperation(instruction, [&](const Operation &operation) {
      for (const Operand &def : operation.defs())
        addWrite(def);
    });
    const ImplicitRegisters &implicit = instruction.implicitDefs;
    for (auto [isWritten, name] : {std::pair(implicit.scc, "scc"),
                                   {implicit.vcc, "vcc"},
                                   {implicit.exec, "exec"},
                                   {implicit.m0, "m0"}})
      if (isWritten)
        clobbers.insert(name);
    if (restoresExec)
      clobbers.erase("exec");

    InstructionClass kind = classify(instruction.mnemonic);
    bool isAlu = kind == InstructionClass::Valu || kind == InstructionClass::Salu ||
                 kind == InstructionClass::Matrix;
    bool isMemory = kind == InstructionClass::Smem || kind == InstructionClass::Lds ||
                    kind == InstructionClass::Vmem;
    // Other waves' accesses take effect at a barrier, and this wave's own at a wait.
    bool orders = kind == InstructionClass::Barrier || kind == InstructionClass::Wait;
    effects.readsMemory |= instruction.mayLoad || orders;
    effects.writesMemory |= instruction.mayStore || orders;
    effects.hasSideEffects |= instruction.mayStore || (!isAlu && !isMemory) ||
                              (instruction.defCount == 0 && !implicit.scc) ||
                              clobbers.contains("exec");
  }

  AssemblyEffects finish() {
    effects.clobbers.assign(clobbers.begin(), clobbers.end());
    effects.writtenOperands.assign(written.begin(), written.end());
    effects.writtenBeforeRead.assign(writtenBeforeRead.begin(), writtenBeforeRead.end());
    return effects;
  }

private:
  std::optional<unsigned> operandNumber(const Operand &reg) const {
    for (unsigned number = 0; number < operands.size(); ++number)
      if (overlap(operands[number], reg))
        return number;
    return std::nullopt;
  }

  void addRead(const Operand &use) {
    std::optional<unsigned> number = operandNumber(use);
    if (!number || written.contains(*number))
      return;
    for (unsigned earlier : written)
      if (operands[earlier].kind == use.kind)
        writtenBeforeRead.emplace(earlier, *number);
  }

  void addWrite(const Operand &def) {
    if (std::optional<unsigned> number = operandNumber(def)) {
      written.insert(*number);
    } else if (def.kind != OperandKind::Special) {
      for (unsigned i = 0; i < def.dwords; ++i)
        clobbers.insert(toString({def.kind, 1, uint16_t(def.index + i)}));
    } else if (!def.is(Special::Null)) {
      std::string name = toString(def);
      bool isHalf = name.ends_with("_lo") || name.ends_with("_hi");
      clobbers.insert(isHalf ? name.substr(0, name.size() - 3) : name);
    }
  }

  /// Follows a copy of the EXEC that the assembly started with. True if it is being put back.
  bool trackExecCopy(const Instruction &instruction) {
    if (instruction.defCount == 0)
      return false;
    const Operand &def = instruction.operands[0];
    bool isMove = instruction.mnemonic.starts_with("s_mov_b");
    if (isMove && def.is(Special::ExecLo))
      return execCopy && overlap(*execCopy, instruction.operands[1]);
    if (execCopy && overlap(*execCopy, def))
      execCopy.reset();
    bool savesExec = (isMove && instruction.operands[1].is(Special::ExecLo)) ||
                     mentions(instruction, "saveexec");
    if (savesExec && !clobbers.contains("exec"))
      execCopy = def;
    return false;
  }

  const std::vector<Operand> &operands;
  AssemblyEffects effects;
  std::set<std::string> clobbers;
  std::set<unsigned> written;
  std::set<std::pair<unsigned, unsigned>> writtenBeforeRead;
  std::optional<Operand> execCopy;
};

} // namespace

AssemblyEffects analyseAssembly(std::string_view text, const std::vector<AssemblyOperand> &operands,
                                Arch arch, unsigned waveSize) {
  std::vector<Operand> picked = pickOperands(text, operands);
  std::string source = substitute(text, picked);
  checkDirectives(source);
  CodeObject object = CodeObject::load(assemble(source, arch, waveSize));
  Decoder decoder(arch, waveSize);
  EffectCollector collector(picked);
  for (const Segment &segment : object.segments())
    if (segment.executable)
      for (const Instruction &instruction : decoder.decodeAll(segment.bytes, 0))
        collector.add(instruction);
  return collector.finish();
}

} // namespace flyc::isa
