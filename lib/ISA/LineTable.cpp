// Runs a code object's DWARF line programs (versions 2 to 5) into one sorted table.
// LLVM's DWARF library crashes on damaged input, so only its bounds-checked extractor is used.
#include "ISA/Contents.h"

#include <llvm/BinaryFormat/Dwarf.h>
#include <llvm/Support/DataExtractor.h>

#include <algorithm>
#include <filesystem>
#include <utility>

namespace flyc::isa {
namespace {

namespace dwarf = llvm::dwarf;
using Path = std::filesystem::path;

struct Damaged {};

/// Throws Damaged on reading past the end.
class Bytes {
public:
  explicit Bytes(std::string_view bytes) : bytes(bytes) {}

  bool empty() const { return bytes.empty(); }
  size_t size() const { return bytes.size(); }

  Bytes take(uint64_t count) {
    if (count > bytes.size())
      throw Damaged();
    Bytes front(bytes.substr(0, count));
    bytes.remove_prefix(count);
    return front;
  }
  uint64_t fixed(unsigned width) {
    return read([&](auto &in, uint64_t *at) { return in.getUnsigned(at, width); });
  }
  uint64_t unsignedLeb() {
    return read([](auto &in, uint64_t *at) { return in.getULEB128(at); });
  }
  int64_t signedLeb() {
    return read([](auto &in, uint64_t *at) { return in.getSLEB128(at); });
  }
  std::string string() {
    size_t length = bytes.find('\0');
    std::string text(take(length).bytes);
    take(1);
    return text;
  }

private:
  template <typename Get>
  uint64_t read(Get get) {
    llvm::DataExtractor in(llvm::StringRef(bytes), /*IsLittleEndian=*/true, 8);
    uint64_t used = 0;
    uint64_t value = get(in, &used);
    take(used ? used : UINT64_MAX);
    return value;
  }

  std::string_view bytes;
};

struct Value {
  uint64_t number = 0;
  std::string text;
};

struct Program {
  uint64_t instructionBytes = 1;
  int8_t lineBase = 0;
  uint8_t lineRange = 1;
  std::vector<uint8_t> operandCounts; ///< Of the standard opcodes, from 1.
  size_t firstFile = 0;               ///< Its file 0, in the whole table.
};

class LineReader {
public:
  LineReader(const DebugSections &sections, LineTable &table) : sections(sections), table(table) {
    for (const auto &[name, bytes] : sections)
      budget += 64 * bytes.size();
  }

  void run() {
    Bytes all = section("debug_line");
    for (size_t total = all.size(); !all.empty();) {
      uint64_t offset = total - all.size();
      Bytes unit = all.take(all.fixed(4));
      Program program = readHeader(unit, offset);
      execute(program, unit);
    }
  }

private:
  /// Entries share strings and abbreviations, so a small table could take any time or memory.
  void spend(uint64_t bytes) {
    if (bytes > budget)
      throw Damaged();
    budget -= bytes;
  }

  Value sharedString(const char *name, uint64_t offset) {
    std::string text = section(name, offset).string();
    spend(text.size());
    return {0, text};
  }

  Bytes section(const char *name, uint64_t offset = 0) const {
    auto found = sections.find(name);
    Bytes bytes(found == sections.end() ? std::string_view() : found->second);
    bytes.take(offset);
    return bytes;
  }

  /// The forms of line table headers and of a compile unit's own attributes.
  Value readValue(Bytes &in, uint64_t form) {
    spend(1);
    switch (form) {
    case dwarf::DW_FORM_string:
      return {0, in.string()};
    case dwarf::DW_FORM_strp:
      return sharedString("debug_str", in.fixed(4));
    case dwarf::DW_FORM_line_strp:
      return sharedString("debug_line_str", in.fixed(4));
    case dwarf::DW_FORM_udata:
      return {in.unsignedLeb()};
    default:
      auto size = dwarf::getFixedFormByteSize(dwarf::Form(form), {4, 8, dwarf::DWARF32});
      if (!size)
        throw Damaged();
      Bytes field = in.take(*size);
      return {*size == 1 || *size == 2 || *size == 4 ? field.fixed(*size) : 0};
    }
  }

  /// The attributes of the entry at the front of `unit`.
  std::map<uint64_t, Value> readEntry(Bytes &unit, Bytes abbreviations) {
    const size_t before = unit.size() + abbreviations.size();
    uint64_t code = unit.unsignedLeb();
    std::map<uint64_t, Value> attributes;
    for (bool found = false; !found;) {
      found = abbreviations.unsignedLeb() == code;
      abbreviations.unsignedLeb(); // The tag,
      abbreviations.take(1);       // and whether it has children.
      for (uint64_t name = 1; name;) {
        name = abbreviations.unsignedLeb();
        uint64_t form = abbreviations.unsignedLeb();
        if (name && found)
          attributes[name] = readValue(unit, form);
      }
    }
    spend(before - unit.size() - abbreviations.size());
    return attributes;
  }

  /// Before version 5, the directory that paths are relative to is only in the compile unit.
  Path compilationDirectory(uint64_t programOffset) {
    for (Bytes all = section("debug_info"); !all.empty();) {
      Bytes unit = all.take(all.fixed(4));
      spend(1);
      if (unit.fixed(2) >= 5)
        continue;
      Bytes abbreviations = section("debug_abbrev", unit.fixed(4));
      unit.take(1);
      std::map<uint64_t, Value> attributes = readEntry(unit, abbreviations);
      if (attributes[dwarf::DW_AT_stmt_list].number == programOffset)
        return attributes[dwarf::DW_AT_comp_dir].text;
    }
    return {};
  }

  /// Version 5's directories or files: each a path and a directory's number.
  std::vector<Value> readPaths(Bytes &in) {
    std::vector<std::pair<uint64_t, uint64_t>> fields(in.fixed(1));
    for (auto &[content, form] : fields) {
      content = in.unsignedLeb();
      form = in.unsignedLeb();
    }
    uint64_t count = in.unsignedLeb();
    if (count > in.size())
      throw Damaged();
    std::vector<Value> paths(count);
    for (Value &path : paths)
      for (auto [content, form] : fields) {
        Value value = readValue(in, form);
        if (content == dwarf::DW_LNCT_path)
          path.text = value.text;
        else if (content == dwarf::DW_LNCT_directory_index)
          path.number = value.number;
      }
    return paths;
  }

  void readFiles(Bytes &in, unsigned version, uint64_t programOffset) {
    std::vector<Value> directories;
    std::vector<Value> files;
    if (version >= 5) {
      directories = readPaths(in);
      files = readPaths(in);
    } else {
      directories.push_back({0, compilationDirectory(programOffset)});
      for (std::string name; !(name = in.string()).empty();)
        directories.push_back({0, name});
      files.emplace_back(); // They count from 1.
      for (std::string name; !(name = in.string()).empty();) {
        files.push_back({in.unsignedLeb(), name});
        in.unsignedLeb(); // The time,
        in.unsignedLeb(); // and the length.
      }
    }
    for (const Value &file : files) {
      if (file.number >= directories.size())
        throw Damaged();
      std::string directory = file.number ? directories[file.number].text : "";
      spend(directories[0].text.size() + directory.size());
      table.files.push_back(Path(directories[0].text) / directory / file.text);
    }
  }

  Program readHeader(Bytes &unit, uint64_t offset) {
    unsigned version = unit.fixed(2);
    unit.take(version >= 5 ? 2 : 0); // The sizes of addresses and segments.
    Bytes header = unit.take(unit.fixed(4));
    Program program{.instructionBytes = header.fixed(1), .firstFile = table.files.size()};
    header.take(version >= 4 ? 2 : 1); // Operations per instruction, and is_stmt.
    program.lineBase = int8_t(header.fixed(1));
    program.lineRange = header.fixed(1);
    unsigned opcodeBase = header.fixed(1);
    if (program.lineRange == 0)
      throw Damaged();
    for (unsigned opcode = 1; opcode < opcodeBase; ++opcode)
      program.operandCounts.push_back(header.fixed(1));
    readFiles(header, version, offset);
    return program;
  }

  void emit(const Program &program, LineTable::Row row) {
    if (row.file >= table.files.size() - program.firstFile)
      row.line = 0;
    row.file += program.firstFile;
    if (!table.rows.empty() && table.rows.back().address == row.address)
      table.rows.pop_back();
    table.rows.push_back(row);
  }

  void execute(const Program &program, Bytes in) {
    constexpr LineTable::Row initial = {0, 1, 1};
    unsigned opcodeBase = program.operandCounts.size() + 1;
    auto advanceOf = [&](unsigned opcode) {
      return (opcode - opcodeBase) / program.lineRange * program.instructionBytes;
    };
    for (LineTable::Row row = initial; !in.empty();) {
      unsigned opcode = in.fixed(1);
      if (opcode >= opcodeBase) {
        row.address += advanceOf(opcode);
        row.line += program.lineBase + (opcode - opcodeBase) % program.lineRange;
        emit(program, row);
      } else if (opcode == dwarf::DW_LNS_extended_op) {
        Bytes operation = in.take(in.unsignedLeb());
        unsigned extended = operation.fixed(1);
        if (extended == dwarf::DW_LNE_set_address)
          row.address = operation.fixed(8);
        else if (extended == dwarf::DW_LNE_end_sequence)
          emit(program, {std::exchange(row, initial).address, 0, 0});
      } else if (opcode == dwarf::DW_LNS_copy) {
        emit(program, row);
      } else if (opcode == dwarf::DW_LNS_advance_pc) {
        row.address += in.unsignedLeb() * program.instructionBytes;
      } else if (opcode == dwarf::DW_LNS_const_add_pc) {
        row.address += advanceOf(255);
      } else if (opcode == dwarf::DW_LNS_fixed_advance_pc) {
        row.address += in.fixed(2);
      } else if (opcode == dwarf::DW_LNS_advance_line) {
        row.line += in.signedLeb();
      } else if (opcode == dwarf::DW_LNS_set_file) {
        row.file = in.unsignedLeb();
      } else {
        for (unsigned i = 0; i < program.operandCounts[opcode - 1]; ++i)
          in.unsignedLeb();
      }
    }
  }

  const DebugSections &sections;
  LineTable &table;
  uint64_t budget = 1 << 24;
};

} // namespace

LineTable readLineTable(const DebugSections &sections) {
  LineTable table;
  try {
    LineReader(sections, table).run();
  } catch (const Damaged &) {
    return {};
  }
  // Where one sequence ends and the next begins, the row with a line must come last.
  std::ranges::sort(table.rows, {}, [](const LineTable::Row &row) {
    return std::pair(row.address, row.line != 0);
  });
  return table;
}

} // namespace flyc::isa
