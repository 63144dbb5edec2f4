// Flattens a code object's DWARF line programs into one sorted table.
#include "ISA/Contents.h"

#include <llvm/DebugInfo/DWARF/DWARFContext.h>
#include <llvm/Support/MemoryBuffer.h>

#include <algorithm>

namespace flyc::isa {
namespace {

void ignore(llvm::Error error) { llvm::consumeError(std::move(error)); }

void addRows(const llvm::DWARFDebugLine::LineTable &program, const char *directory,
             LineTable &table) {
  std::map<unsigned, uint32_t> fileIds;
  for (const llvm::DWARFDebugLine::Row &row : program.Rows) {
    auto [id, isNew] = fileIds.try_emplace(row.File, table.files.size());
    if (isNew)
      program.getFileNameByIndex(row.File, directory ? directory : "",
                                 llvm::DILineInfoSpecifier::FileLineInfoKind::AbsoluteFilePath,
                                 table.files.emplace_back());
    uint64_t address = row.Address.Address;
    if (!table.rows.empty() && table.rows.back().address == address)
      table.rows.pop_back();
    table.rows.push_back({address, id->second, row.EndSequence ? 0 : row.Line});
  }
}

} // namespace

LineTable readLineTable(const DebugSections &sections) {
  LineTable table;
  if (!sections.contains("debug_line"))
    return table;
  llvm::StringMap<std::unique_ptr<llvm::MemoryBuffer>> buffers;
  for (const auto &[name, bytes] : sections)
    buffers[name] = llvm::MemoryBuffer::getMemBuffer(bytes);
  auto dwarf =
      llvm::DWARFContext::create(buffers, /*AddrSize=*/8, /*isLittleEndian=*/true, ignore, ignore);
  for (const auto &unit : dwarf->compile_units()) {
    auto program = dwarf->getLineTableForUnit(unit.get(), ignore);
    if (!program)
      ignore(program.takeError());
    else if (*program)
      addRows(**program, unit->getCompilationDir(), table);
  }
  // Where one sequence ends and the next begins, the row with a line must come last.
  std::ranges::sort(table.rows, {}, [](const LineTable::Row &row) {
    return std::pair(row.address, row.line != 0);
  });
  return table;
}

} // namespace flyc::isa
