#include "Compiler/Includes.h"

#include "Support/Fail.h"
#include "Support/Files.h"

#include <llvm/ADT/StringExtras.h>

namespace flyc {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

/// `seen` ends the recursion.
std::string notesOnUnseen(const std::string &file, const Words &folders,
                          std::set<std::string> &seen) {
  if (!isFile(file) || !seen.insert(fs::weakly_canonical(file)).second)
    return "";
  std::set<std::string> included;
  try {
    addSearchedPaths(file, readTextFile(file), folders, included);
  } catch (const Error &error) {
    return fmt::format("\n  note: {}", error.what());
  }
  std::string notes;
  for (const std::string &path : included)
    notes += notesOnUnseen(path, folders, seen);
  return notes;
}

} // namespace

Words includeFolders(const Words &command) {
  Words folders;
  for (size_t i = 0; i + 1 < command.size(); ++i)
    for (const std::string_view flag : {"-I", "-iquote", "-isystem", "-idirafter"})
      if (command[i].starts_with(flag))
        folders.push_back(command[i] == flag ? command[i + 1] : command[i].substr(flag.size()));
  for (const char *variable : {"CPATH", "CPLUS_INCLUDE_PATH"})
    if (const std::string list = environmentValue(variable); !list.empty())
      for (const llvm::StringRef folder : llvm::split(list, ':'))
        folders.push_back(folder.empty() ? "." : folder.str());
  return folders;
}

void addSearchedPaths(const fs::path &file, std::string_view contents, const Words &folders,
                      std::set<std::string> &paths) {
  llvm::StringRef text(contents);
  while (!(text = text.split("include").second).empty()) {
    text.consume_front("_next");
    text = text.ltrim(" \t(");
    const bool isQuoted = text.consume_front("\"");
    if (!isQuoted && !text.consume_front("<"))
      continue;
    const std::string name = text.substr(0, text.find_first_of("\">\n")).str();
    if (isQuoted)
      paths.insert(file.parent_path() / name);
    for (const std::string &folder : folders)
      paths.insert(fs::current_path() / folder / name);
  }
}

bool isFile(const std::string &path) {
  std::error_code missing;
  return fs::is_regular_file(path, missing);
}

std::string notesOnEncodings(const std::string &source, const Words &folders) {
  std::set<std::string> seen;
  return notesOnUnseen(source, folders, seen);
}

} // namespace flyc
