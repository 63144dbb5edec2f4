#include "Fuzz/Inputs.h"

#include "Support/Files.h"
#include "flyc/Jit.h"

#include <filesystem>
#include <fstream>

namespace flyc::fuzz {

unsigned takeChoice(std::string_view &input, unsigned count) {
  if (input.empty())
    return 0;
  const unsigned choice = uint8_t(input.front() - 'A') % count;
  input.remove_prefix(1);
  return choice;
}

std::string withChoice(unsigned choice, std::string_view input) {
  return std::string(1, char('A' + choice)).append(input);
}

const std::string &scratchFolder() {
  static const struct Folder {
    std::string path = std::filesystem::temp_directory_path() / "flyc-fuzz-XXXXXX";
    Folder() { require(mkdtemp(path.data()) != nullptr, "a temporary folder can be made"); }
    ~Folder() { std::filesystem::remove_all(path); }
  } folder;
  return folder.path;
}

std::string asFile(const std::string &name, std::string_view contents) {
  std::string path = scratchFolder() + "/" + name;
  // Some file systems flush a file that is written over.
  std::filesystem::remove(path);
  std::ofstream(path, std::ios::binary) << contents;
  return path;
}

std::string sourceFile(const std::string &path) { return readTextFile(FLYC_SOURCE_DIR "/" + path); }

Artifact compileSample(const std::string &name, std::string_view target) {
  const std::string text = sourceFile("test/CodeGen/" + name + ".mlir");
  return compile(Program::parse(text, name, target), {.cache = CacheMode::Off});
}

void require(bool holds, const char *what) {
  if (!holds)
    throw std::logic_error(std::string("it does not hold that ") + what);
}

} // namespace flyc::fuzz
