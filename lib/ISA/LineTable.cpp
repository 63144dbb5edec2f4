// Flattens a code object's DWARF line programs into one sorted table.
#include "ISA/Contents.h"

#include <llvm/DebugInfo/DWARF/DWARFContext.h>
#include <llvm/Object/ELFObjectFile.h>

#include <algorithm>

namespace flyc::isa {
namespace {

void ignore(llvm::Error error) { llvm::consumeError(std::move(error)); }

/// An object file's sections all start at 0, so CodeObject places each at its file offset.
uint64_t sectionBase(const llvm::object::ObjectFile &file, uint64_t index) {
  if (file.isRelocatableObject())
    for (llvm::object::ELFSectionRef section : file.sections())
      if (section.getIndex() == index)
        return section.getOffset();
  return 0;
}

void addRows(const llvm::DWARFDebugLine::LineTable &program, const char *directory,
             const llvm::object::ObjectFile &file, LineTable &table) {
  std::map<unsigned, uint32_t> fileIds;
  for (const llvm::DWARFDebugLine::Row &row : program.Rows) {
    auto [id, isNew] = fileIds.try_emplace(row.File, table.files.size());
    if (isNew)
      program.getFileNameByIndex(row.File, directory ? directory : "",
                                 llvm::DILineInfoSpecifier::FileLineInfoKind::AbsoluteFilePath,
                                 table.files.emplace_back());
    uint64_t address = row.Address.Address + sectionBase(file, row.Address.SectionIndex);
    if (!table.rows.empty() && table.rows.back().address == address)
      table.rows.pop_back();
    table.rows.push_back({address, id->second, row.EndSequence ? 0 : row.Line});
  }
}

} // namespace

LineTable readLineTable(std::span<const std::byte> image) {
  LineTable table;
  llvm::StringRef bytes(reinterpret_cast<const char *>(image.data()), image.size());
  auto file = llvm::object::ObjectFile::createELFObjectFile({bytes, "code object"});
  if (!file) {
    ignore(file.takeError());
    return table;
  }
  auto dwarf = llvm::DWARFContext::create(
      **file, llvm::DWARFContext::ProcessDebugRelocations::Process, nullptr, "", ignore, ignore);
  for (const auto &unit : dwarf->compile_units()) {
    auto program = dwarf->getLineTableForUnit(unit.get(), ignore);
    if (!program)
      ignore(program.takeError());
    else if (*program)
      addRows(**program, unit->getCompilationDir(), **file, table);
  }
  // Where one sequence ends and the next begins, the row with a line must come last.
  std::ranges::sort(table.rows, {}, [](const LineTable::Row &row) {
    return std::pair(row.address, row.line != 0);
  });
  return table;
}

} // namespace flyc::isa
