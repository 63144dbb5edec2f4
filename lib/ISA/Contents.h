// What a CodeObject holds, and the readers that fill it in.
#pragma once

#include "ISA/CodeObject.h"

#include <map>
#include <mutex>

namespace flyc::isa {

/// Rows sorted by address; each holds until the next. Line 0 means "no source".
struct LineTable {
  struct Row {
    uint64_t address;
    uint32_t file;
    uint32_t line;
  };
  std::vector<std::string> files;
  std::vector<Row> rows;
};

struct Metadata {
  std::map<std::string, KernelMetadata> kernels; ///< By the descriptor's symbol.
  std::vector<std::string> printfFormats;
};

/// The DWARF sections by name, as in "debug_line", with an object file's relocations applied.
using DebugSections = std::map<std::string, std::string>;

struct CodeObject::Contents {
  std::vector<std::byte> image;
  Arch arch = Arch::Gfx942;
  bool isLinked = false;
  std::vector<Segment> segments;
  std::vector<Relocation> relocations;
  std::vector<Kernel> kernels;
  std::vector<Symbol> functions;
  std::vector<Symbol> variables;
  Metadata metadata;
  DebugSections debugSections;

  mutable std::once_flag linesRead;
  mutable LineTable lines;
};

/// Adds one NT_AMDGPU_METADATA note to `metadata`.
void readMetadata(std::string_view note, Metadata &metadata);
KernelDescriptor readDescriptor(std::span<const std::byte, 64> bytes, Arch arch);
/// Empty if there is no line table or a damaged one: code runs the same without it.
LineTable readLineTable(const DebugSections &sections);

} // namespace flyc::isa
