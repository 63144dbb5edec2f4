// What a kernel's file holds, going by its extension in any case.
#pragma once

#include <cctype>
#include <string>
#include <string_view>

namespace flyc {

enum class FileKind { Source, SharedLibrary, DialectText, Other };

inline FileKind kindOfFile(std::string_view path) {
  std::string name(path);
  for (char &letter : name)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  if (name.ends_with(".cpp") || name.ends_with(".cc") || name.ends_with(".cxx"))
    return FileKind::Source;
  if (name.ends_with(".so"))
    return FileKind::SharedLibrary;
  return name.ends_with(".mlir") ? FileKind::DialectText : FileKind::Other;
}

} // namespace flyc
