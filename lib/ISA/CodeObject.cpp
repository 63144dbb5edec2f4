// Reads a code object's ELF structure. Every offset in the file is checked before it is followed.
#include "ISA/Contents.h"
#include "Support/Fail.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Object/ELF.h>

#include <algorithm>
#include <cstring>

namespace flyc::isa {
namespace {

namespace elf = llvm::ELF;
using ElfFile = llvm::object::ELF64LEFile;
using Section = ElfFile::Elf_Shdr;

/// No GPU program comes near this; a loader may allocate `memorySize` without further thought.
constexpr uint64_t maxImageBytes = uint64_t(1) << 32;
/// Names may share their bytes, so together they can be far longer than the file.
constexpr uint64_t maxNameBytesPerByte = 64;

template <typename T>
T take(llvm::Expected<T> value) {
  if (!value)
    fail("the code object is damaged: {}", llvm::toString(value.takeError()));
  return std::move(*value);
}

/// Reads no further into `start` than what it has seen so far vouches for.
elf::Elf64_Ehdr readHeader(const char *start, size_t available) {
  auto startsWith = [&](std::string_view magic) {
    return available >= magic.size() && std::strncmp(start, magic.data(), magic.size()) == 0;
  };
  if (startsWith("__CLANG_OFFLOAD_BUNDLE__") || startsWith("CCOB"))
    fail("this is an offload bundle, not a code object; extract one with clang-offload-bundler");
  if (!startsWith(elf::ElfMagic))
    fail("not a code object: it does not start with an ELF header");
  elf::Elf64_Ehdr header;
  if (available < sizeof header)
    fail("the code object is damaged: it ends within its ELF header");
  std::memcpy(&header, start, sizeof header);
  if (header.e_machine == elf::EM_CUDA)
    fail("this is for an NVIDIA GPU, and only AMD's machine code can be read; use ptxas -v, "
         "compute-sanitizer or ncu");
  if (header.getFileClass() != elf::ELFCLASS64 || header.getDataEncoding() != elf::ELFDATA2LSB ||
      header.e_machine != elf::EM_AMDGPU)
    fail("not a code object: this ELF file is for machine {}, not for an AMD GPU",
         header.e_machine);
  return header;
}

Arch archOf(uint32_t flags) {
  switch (flags & elf::EF_AMDGPU_MACH) {
  case elf::EF_AMDGPU_MACH_AMDGCN_GFX942:
    return Arch::Gfx942;
  case elf::EF_AMDGPU_MACH_AMDGCN_GFX950:
    return Arch::Gfx950;
  case elf::EF_AMDGPU_MACH_AMDGCN_GFX1201:
    return Arch::Gfx1201;
  case elf::EF_AMDGPU_MACH_AMDGCN_GFX1250:
    return Arch::Gfx1250;
  default:
    fail("the code object is for another GPU (EF_AMDGPU_MACH {:#x}); gfx942, gfx950, gfx1201 and "
         "gfx1250 are supported",
         flags & elf::EF_AMDGPU_MACH);
  }
}

std::span<const std::byte> bytesFrom(const std::vector<Segment> &segments, uint64_t address) {
  auto after = std::ranges::upper_bound(segments, address, {}, &Segment::address);
  if (after == segments.begin())
    return {};
  const Segment &segment = *std::prev(after);
  return segment.bytes.subspan(std::min<uint64_t>(address - segment.address, segment.bytes.size()));
}

class Reader {
public:
  explicit Reader(CodeObject::Contents &out)
      : out(out), file(take(ElfFile::create(
                      {reinterpret_cast<const char *>(out.image.data()), out.image.size()}))),
        sections(take(file.sections())) {}

  void run() {
    readSegments();
    checkOverlaps();
    for (const Section &section : sections) {
      if (section.sh_type == elf::SHT_SYMTAB || section.sh_type == elf::SHT_DYNSYM)
        readSymbols(section);
      else if (section.sh_type == elf::SHT_NOTE)
        readNotes(section);
      else if (section.sh_type == elf::SHT_RELA && (section.sh_flags & elf::SHF_ALLOC))
        readRelocations(section);
      else if (section.sh_type == elf::SHT_PROGBITS &&
               !(section.sh_flags & (elf::SHF_ALLOC | elf::SHF_COMPRESSED)))
        readDebugSection(section);
    }
    for (const Section &section : sections)
      if (section.sh_type == elf::SHT_RELA && !out.isLinked)
        relocateDebugSection(section);
    readKernels();
    sizeFunctions();
  }

private:
  void addSegment(uint64_t address, uint64_t memorySize, uint64_t offset, uint64_t fileSize,
                  bool writable, bool executable) {
    if (offset > out.image.size() || fileSize > out.image.size() - offset)
      fail("the code object is damaged: a segment lies beyond its {} bytes", out.image.size());
    if (fileSize > memorySize || address > maxImageBytes || memorySize > maxImageBytes - address)
      fail("the code object is damaged: a segment claims {} bytes at {:#x}", memorySize, address);
    if (memorySize != 0)
      out.segments.push_back({address, memorySize, std::span(out.image).subspan(offset, fileSize),
                              writable, executable});
  }

  void readSegments() {
    if (out.isLinked) {
      for (const auto &header : take(file.program_headers()))
        if (header.p_type == elf::PT_LOAD)
          addSegment(header.p_vaddr, header.p_memsz, header.p_offset, header.p_filesz,
                     header.p_flags & elf::PF_W, header.p_flags & elf::PF_X);
      return;
    }
    for (const Section &section : sections)
      if ((section.sh_flags & elf::SHF_ALLOC) && section.sh_type == elf::SHT_PROGBITS)
        addSegment(section.sh_offset, section.sh_size, section.sh_offset, section.sh_size,
                   section.sh_flags & elf::SHF_WRITE, section.sh_flags & elf::SHF_EXECINSTR);
  }

  /// Parts that shared their bytes would each be read, so a small file could take any time.
  void checkOverlaps() {
    std::ranges::sort(out.segments, {}, &Segment::address);
    uint64_t end = 0, inSegments = 0, inSections = 0;
    for (const Segment &segment : out.segments) {
      inSegments += segment.bytes.size();
      if (segment.address < end || inSegments > out.image.size())
        fail("the code object is damaged: its segments overlap");
      end = segment.address + segment.memorySize;
    }
    for (const Section &section : sections)
      if (section.sh_type != elf::SHT_NULL && section.sh_type != elf::SHT_NOBITS)
        inSections += take(file.getSectionContents(section)).size();
    if (inSections > out.image.size())
      fail("the code object is damaged: its sections overlap");
  }

  std::string takeName(llvm::Expected<llvm::StringRef> found) {
    std::string name = take(std::move(found)).str();
    nameBytes += name.size();
    if (nameBytes > maxNameBytesPerByte * out.image.size())
      fail("the code object is damaged: its names are over {} times as long as the file",
           maxNameBytesPerByte);
    return name;
  }

  /// An object file's sections all start at 0, so each is placed at its offset in the file.
  uint64_t addressOf(const ElfFile::Elf_Sym &symbol) const {
    if (out.isLinked || symbol.st_shndx >= sections.size())
      return symbol.st_value;
    const Section &home = sections[symbol.st_shndx];
    return symbol.st_value + (home.sh_flags & elf::SHF_ALLOC ? uint64_t(home.sh_offset) : 0);
  }

  void readSymbols(const Section &table) {
    llvm::StringRef names = take(file.getStringTableForSymtab(table));
    for (const auto &entry : take(file.symbols(&table))) {
      if (entry.isUndefined() || entry.st_shndx >= sections.size())
        continue;
      Symbol symbol{takeName(entry.getName(names)), addressOf(entry), entry.st_size};
      if (!symbols.try_emplace(symbol.name, symbol).second)
        continue;
      if (entry.getType() == elf::STT_FUNC)
        out.functions.push_back(symbol);
      else if (entry.getType() == elf::STT_OBJECT && !symbol.name.ends_with(".kd"))
        out.variables.push_back(symbol);
    }
  }

  void readNotes(const Section &section) {
    llvm::ArrayRef<uint8_t> rest = take(file.getSectionContents(section));
    elf::Elf64_Nhdr header;
    while (rest.size() >= sizeof header) {
      std::memcpy(&header, rest.data(), sizeof header);
      uint64_t start = sizeof header + llvm::alignTo(uint64_t(header.n_namesz), 4);
      if (start + header.n_descsz > rest.size())
        fail("the code object is damaged: a note runs past the end of its section");
      llvm::StringRef note = llvm::toStringRef(rest);
      if (header.n_type == elf::NT_AMDGPU_METADATA &&
          note.substr(sizeof header, header.n_namesz).starts_with("AMDGPU"))
        readMetadata(note.substr(start, header.n_descsz), out.metadata);
      rest = rest.drop_front(std::min(rest.size(), llvm::alignTo(start + header.n_descsz, 4)));
    }
  }

  void readRelocations(const Section &section) {
    for (const auto &entry : take(file.relas(section))) {
      Relocation relocation{entry.r_offset, entry.getType(false), entry.r_addend};
      bool isWide =
          relocation.type == Relocation::abs64 || relocation.type == Relocation::relative64;
      if (bytesFrom(out.segments, relocation.address).size() < (isWide ? 8 : 4))
        fail("the code object is damaged: a relocation at {:#x} is outside every segment",
             relocation.address);
      if (uint32_t index = entry.getSymbol(false)) {
        const Section *table = take(file.getSection(section.sh_link));
        const auto *symbol = take(file.getSymbol(table, index));
        relocation.symbol = takeName(symbol->getName(take(file.getStringTableForSymtab(*table))));
        if (!symbol->isUndefined())
          relocation.symbolAddress = symbol->st_value;
      }
      out.relocations.push_back(std::move(relocation));
    }
  }

  /// LLVM's DWARF reader could do this, but ends the process on a damaged file.
  void readDebugSection(const Section &section) {
    std::string name = takeName(file.getSectionName(section));
    if (!name.starts_with(".debug_"))
      return;
    std::string &bytes = out.debugSections[name.substr(1)];
    bytes = llvm::toStringRef(take(file.getSectionContents(section)));
    debugSections[&section - sections.data()] = &bytes;
  }

  void relocateDebugSection(const Section &table) {
    auto target = debugSections.find(table.sh_info);
    if (target == debugSections.end())
      return;
    std::string &bytes = *target->second;
    for (const auto &entry : take(file.relas(table))) {
      const Section *symbolTable = take(file.getSection(table.sh_link));
      uint64_t value =
          addressOf(*take(file.getSymbol(symbolTable, entry.getSymbol(false)))) + entry.r_addend;
      size_t width = entry.getType(false) == Relocation::abs64 ? 8 : 4;
      if (entry.r_offset > bytes.size() || width > bytes.size() - entry.r_offset)
        fail("the code object is damaged: a relocation lies outside its debug section");
      std::memcpy(&bytes[entry.r_offset], &value, width);
    }
  }

  uint64_t entryOf(const Kernel &kernel, std::span<const std::byte> descriptor) const {
    if (out.isLinked)
      return kernel.descriptorAddress + llvm::support::endian::read64le(&descriptor[16]);
    auto function = symbols.find(kernel.name);
    if (function == symbols.end())
      fail("the code object is damaged: kernel '{}' has a descriptor but no code", kernel.name);
    return function->second.address;
  }

  void readKernels() {
    for (const auto &[name, symbol] : symbols) {
      if (!name.ends_with(".kd"))
        continue;
      Kernel kernel{.name = name.substr(0, name.size() - 3), .descriptorAddress = symbol.address};
      std::span<const std::byte> bytes = bytesFrom(out.segments, symbol.address);
      if (bytes.size() < 64)
        fail("the code object is damaged: the descriptor of '{}' is outside every segment",
             kernel.name);
      kernel.descriptor = readDescriptor(bytes.first<64>(), out.arch);
      kernel.entry = entryOf(kernel, bytes);
      if (kernel.entry % 4 || bytesFrom(out.segments, kernel.entry).size() < 4)
        fail("the code object is damaged: kernel '{}' starts at {:#x}, where there is no code",
             kernel.name, kernel.entry);
      if (auto found = out.metadata.kernels.find(name); found != out.metadata.kernels.end()) {
        kernel.hasMetadata = true;
        kernel.metadata = found->second;
      }
      out.kernels.push_back(std::move(kernel));
    }
    std::ranges::sort(out.kernels, {}, &Kernel::entry);
  }

  /// Hand-written assembly seldom gives its symbols a size, or even a type.
  void sizeFunctions() {
    std::map<uint64_t, Symbol> byAddress;
    for (const Symbol &function : out.functions)
      if (!bytesFrom(out.segments, function.address).empty())
        byAddress.try_emplace(function.address, function);
    for (const Kernel &kernel : out.kernels)
      byAddress[kernel.entry] = {kernel.name, kernel.entry};
    out.functions.clear();
    for (auto at = byAddress.begin(); at != byAddress.end(); ++at) {
      Symbol &function = at->second;
      function.size = bytesFrom(out.segments, function.address).size();
      if (auto next = std::next(at); next != byAddress.end())
        function.size = std::min(function.size, next->first - function.address);
      out.functions.push_back(function);
    }
    for (Kernel &kernel : out.kernels)
      kernel.codeSize = byAddress[kernel.entry].size;
  }

  CodeObject::Contents &out;
  ElfFile file;
  llvm::ArrayRef<Section> sections;
  std::map<std::string, Symbol> symbols;
  std::map<size_t, std::string *> debugSections; ///< By the section's index.
  uint64_t nameBytes = 0;
};

} // namespace

CodeObject CodeObject::load(std::span<const std::byte> image) {
  elf::Elf64_Ehdr header = readHeader(reinterpret_cast<const char *>(image.data()), image.size());
  auto contents = std::make_shared<Contents>();
  contents->image.assign(image.begin(), image.end());
  contents->arch = archOf(header.e_flags);
  contents->isLinked = header.e_type != elf::ET_REL;
  Reader(*contents).run();
  CodeObject object;
  object.contents = std::move(contents);
  return object;
}

size_t CodeObject::imageSize(const void *start) {
  const char *bytes = static_cast<const char *>(start);
  elf::Elf64_Ehdr header = readHeader(bytes, SIZE_MAX);
  uint64_t end = sizeof header;
  auto extend = [&](uint64_t offset, uint64_t size) {
    if (size == 0)
      return;
    if (offset > maxImageBytes || size > maxImageBytes - offset)
      fail("the code object is damaged: its headers claim {} bytes at offset {}", size, offset);
    end = std::max(end, offset + size);
  };
  extend(header.e_phoff, header.e_phnum * sizeof(elf::Elf64_Phdr));
  extend(header.e_shoff, header.e_shnum * sizeof(elf::Elf64_Shdr));
  for (size_t i = 0; i < header.e_phnum; ++i) {
    elf::Elf64_Phdr segment;
    std::memcpy(&segment, bytes + header.e_phoff + i * sizeof segment, sizeof segment);
    extend(segment.p_offset, segment.p_filesz);
  }
  for (size_t i = 0; i < header.e_shnum; ++i) {
    elf::Elf64_Shdr section;
    std::memcpy(&section, bytes + header.e_shoff + i * sizeof section, sizeof section);
    if (section.sh_type != elf::SHT_NOBITS)
      extend(section.sh_offset, section.sh_size);
  }
  return end;
}

Arch CodeObject::arch() const { return contents->arch; }
std::span<const std::byte> CodeObject::image() const { return contents->image; }
bool CodeObject::isLinked() const { return contents->isLinked; }
const std::vector<Segment> &CodeObject::segments() const { return contents->segments; }
const std::vector<Relocation> &CodeObject::relocations() const { return contents->relocations; }
const std::vector<Kernel> &CodeObject::kernels() const { return contents->kernels; }
const std::vector<Symbol> &CodeObject::functions() const { return contents->functions; }
const std::vector<Symbol> &CodeObject::variables() const { return contents->variables; }

const std::vector<std::string> &CodeObject::printfFormats() const {
  return contents->metadata.printfFormats;
}

uint64_t CodeObject::memorySize() const {
  return segments().empty() ? 0 : segments().back().address + segments().back().memorySize;
}

const Kernel *CodeObject::findKernel(std::string_view name) const {
  auto found = std::ranges::find(kernels(), name, &Kernel::name);
  return found == kernels().end() ? nullptr : &*found;
}

const Symbol *CodeObject::functionAt(uint64_t address) const {
  auto after = std::ranges::upper_bound(functions(), address, {}, &Symbol::address);
  if (after == functions().begin())
    return nullptr;
  const Symbol &function = *std::prev(after);
  return address - function.address < function.size ? &function : nullptr;
}

std::span<const std::byte> CodeObject::bytesAt(uint64_t address) const {
  return bytesFrom(segments(), address);
}

std::span<const std::byte> CodeObject::code(const Kernel &kernel) const {
  return bytesAt(kernel.entry).first(kernel.codeSize);
}

std::optional<SourceLine> CodeObject::sourceLine(uint64_t address) const {
  std::call_once(contents->linesRead,
                 [&] { contents->lines = readLineTable(contents->debugSections); });
  const LineTable &table = contents->lines;
  auto after = std::ranges::upper_bound(table.rows, address, {}, &LineTable::Row::address);
  if (after == table.rows.begin() || std::prev(after)->line == 0)
    return std::nullopt;
  return SourceLine{table.files[std::prev(after)->file], std::prev(after)->line};
}

} // namespace flyc::isa
