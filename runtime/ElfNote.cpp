// Just enough of ELF to carry a note and PTX, with every read checked against the file's end.
#include "ElfNote.h"

#include "Support/Fail.h"
#include "Support/Rounding.h"

#include <elf.h>

#include <cstring>

namespace flyc {
namespace {

using Bytes = std::span<const std::byte>;

constexpr char noteOwner[] = "flyc";
// Large, since some readers look at a note's type without its owner.
constexpr Elf64_Word noteType = 0x4e414c50; // "PLAN"

Bytes cut(Bytes bytes, uint64_t offset, uint64_t size, std::string_view what) {
  if (offset > bytes.size() || size > bytes.size() - offset)
    fail("the code object is truncated or damaged: {} of {} bytes at offset {} passes the end, {}",
         what, size, offset, bytes.size());
  return bytes.subspan(offset, size);
}

template <typename T>
T readAt(Bytes bytes, uint64_t offset, std::string_view what) {
  T value;
  std::memcpy(&value, cut(bytes, offset, sizeof(T), what).data(), sizeof(T));
  return value;
}

template <typename T>
std::vector<T> readTable(Bytes elf, uint64_t offset, size_t count, size_t entrySize) {
  if (count == 0)
    return {};
  if (entrySize != sizeof(T))
    fail("the code object is damaged: a header takes {} bytes, not {}", entrySize, sizeof(T));
  const Bytes bytes = cut(elf, offset, count * sizeof(T), "a header table");
  std::vector<T> table(count);
  std::memcpy(table.data(), bytes.data(), bytes.size());
  return table;
}

Elf64_Ehdr readHeader(Bytes elf) {
  if (elf.size() < SELFMAG || std::memcmp(elf.data(), ELFMAG, SELFMAG) != 0)
    fail("this is not a code object: it does not start with ELF's signature");
  const auto header = readAt<Elf64_Ehdr>(elf, 0, "the ELF header");
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB)
    fail("this is not a code object: it is not 64-bit little-endian ELF");
  return header;
}

std::vector<Elf64_Shdr> readSections(Bytes elf, const Elf64_Ehdr &header) {
  return readTable<Elf64_Shdr>(elf, header.e_shoff, header.e_shnum, header.e_shentsize);
}

size_t indexOfNames(const Elf64_Ehdr &header) {
  if (header.e_shstrndx == SHN_UNDEF || header.e_shstrndx >= header.e_shnum)
    fail("the code object has no table of section names");
  return header.e_shstrndx;
}

std::optional<Bytes> searchNotes(Bytes notes, uint64_t declaredAlignment) {
  const uint64_t alignment = declaredAlignment == 8 ? 8 : 4;
  for (uint64_t at = 0; at < notes.size();) {
    const auto header = readAt<Elf64_Nhdr>(notes, at, "a note's header");
    const Bytes owner = cut(notes, at + sizeof header, header.n_namesz, "a note's owner");
    at = roundUp(at + sizeof header + header.n_namesz, alignment);
    const Bytes description = cut(notes, at, header.n_descsz, "a note");
    at = roundUp(at + header.n_descsz, alignment);
    if (header.n_type == noteType && owner.size() == sizeof noteOwner &&
        std::memcmp(owner.data(), noteOwner, sizeof noteOwner) == 0)
      return description;
  }
  return std::nullopt;
}

/// Returns where `data` went.
uint64_t append(std::vector<std::byte> &file, Bytes data, uint64_t alignment) {
  const uint64_t offset = roundUp(file.size(), alignment);
  file.resize(offset);
  file.insert(file.end(), data.begin(), data.end());
  return offset;
}

} // namespace

std::vector<std::byte> makeNoteRecord(Bytes description) {
  const Elf64_Nhdr header{sizeof noteOwner, static_cast<Elf64_Word>(description.size()), noteType};
  std::vector<std::byte> record;
  append(record, std::as_bytes(std::span(&header, 1)), 4);
  append(record, std::as_bytes(std::span(noteOwner)), 4);
  append(record, description, 4);
  record.resize(roundUp(record.size(), 4));
  return record;
}

std::optional<Bytes> findNote(Bytes elf) {
  const Elf64_Ehdr header = readHeader(elf);
  std::optional<Bytes> found;
  uint64_t searched = 0;
  auto search = [&](Bytes notes, uint64_t alignment) {
    searched += notes.size();
    // A note lies in one section and one segment at most.
    if (searched > 2 * elf.size())
      fail("the code object is damaged: its notes overlap");
    found = searchNotes(notes, alignment);
  };
  for (const Elf64_Shdr &section : readSections(elf, header)) {
    if (section.sh_type == SHT_NOBITS)
      continue;
    const Bytes contents = cut(elf, section.sh_offset, section.sh_size, "a section");
    if (section.sh_type == SHT_NOTE && !found)
      search(contents, section.sh_addralign);
  }
  // A stripped file has no sections left.
  for (const Elf64_Phdr &segment :
       readTable<Elf64_Phdr>(elf, header.e_phoff, header.e_phnum, header.e_phentsize)) {
    const Bytes contents = cut(elf, segment.p_offset, segment.p_filesz, "a segment");
    if (segment.p_type == PT_NOTE && !found)
      search(contents, segment.p_align);
  }
  return found;
}

std::vector<std::byte> appendNote(Bytes elf, Bytes record) {
  return appendSection(elf, ".note.flyc", SHT_NOTE, record);
}

std::vector<std::byte> makeEmptyElf(uint16_t machine) {
  constexpr char names[] = "\0.shstrtab";
  const Elf64_Shdr sections[] = {{},
                                 {.sh_name = 1,
                                  .sh_type = SHT_STRTAB,
                                  .sh_offset = sizeof(Elf64_Ehdr) + 2 * sizeof(Elf64_Shdr),
                                  .sh_size = sizeof names}};
  const Elf64_Ehdr header{
      .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
      .e_type = ET_REL,
      .e_machine = machine,
      .e_version = EV_CURRENT,
      .e_shoff = sizeof(Elf64_Ehdr),
      .e_ehsize = sizeof(Elf64_Ehdr),
      .e_shentsize = sizeof(Elf64_Shdr),
      .e_shnum = std::size(sections),
      .e_shstrndx = 1};
  std::vector<std::byte> file;
  append(file, std::as_bytes(std::span(&header, 1)), 1);
  append(file, std::as_bytes(std::span(sections)), 1);
  append(file, std::as_bytes(std::span(names)), 1);
  return file;
}

std::optional<Bytes> findSection(Bytes elf, std::string_view name) {
  const Elf64_Ehdr header = readHeader(elf);
  const std::vector<Elf64_Shdr> sections = readSections(elf, header);
  const Elf64_Shdr &table = sections[indexOfNames(header)];
  const Bytes bytes = cut(elf, table.sh_offset, table.sh_size, "a section");
  const std::string_view names(reinterpret_cast<const char *>(bytes.data()), bytes.size());
  for (const Elf64_Shdr &section : sections) {
    const std::string_view rest = names.substr(std::min<size_t>(section.sh_name, names.size()));
    if (rest.starts_with(name) && rest.substr(name.size()).starts_with('\0'))
      return cut(elf, section.sh_offset, section.sh_size, "a section");
  }
  return std::nullopt;
}

std::vector<std::byte> appendSection(Bytes elf, const char *name, uint32_t type, Bytes contents) {
  Elf64_Ehdr header = readHeader(elf);
  std::vector<Elf64_Shdr> sections = readSections(elf, header);

  // Nothing that is loaded moves: the grown name and section tables go at the end.
  const std::span sectionName(name, std::strlen(name) + 1);
  std::vector<std::byte> file(elf.begin(), elf.end());
  Elf64_Shdr &names = sections[indexOfNames(header)];
  const auto nameOffset = static_cast<Elf64_Word>(names.sh_size);
  names.sh_offset = append(file, cut(elf, names.sh_offset, names.sh_size, "a section"), 1);
  append(file, std::as_bytes(sectionName), 1);
  names.sh_size += sectionName.size();
  sections.push_back({.sh_name = nameOffset,
                      .sh_type = type,
                      .sh_offset = append(file, contents, 4),
                      .sh_size = contents.size(),
                      .sh_addralign = 4});
  header.e_shoff = append(file, std::as_bytes(std::span(sections)), 8);
  header.e_shnum = sections.size();
  std::memcpy(file.data(), &header, sizeof header);
  return file;
}

} // namespace flyc
