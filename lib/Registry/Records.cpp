#include "Registry/Records.h"

#include "Support/Fail.h"
#include "Support/Text.h"

#include <algorithm>
#include <utility>

namespace flyc {
namespace {

/// The pieces between separators, without the spaces round them.
std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> pieces;
  for (size_t begin = 0; begin <= text.size();) {
    const size_t end = std::min(text.find(separator, begin), text.size());
    std::string piece(text.substr(begin, end - begin));
    piece.erase(piece.find_last_not_of(" \t\r") + 1);
    piece.erase(0, piece.find_first_not_of(" \t"));
    pieces.push_back(std::move(piece));
    begin = end + 1;
  }
  return pieces;
}

std::vector<std::string> wordsOf(const std::string &text) {
  std::vector<std::string> words = split(oneLine(text), ' ');
  std::erase(words, "");
  return words;
}

void checkHeader(const RecordFormat &format, const std::string &line) {
  const std::vector<std::string> words = wordsOf(line);
  if (words.size() != 2 || words[0] != format.kind)
    fail("expected '{} {}' as the first line", format.kind, format.version);
  const int64_t version = Settings{{"version", words[1]}}.integer("version", 1);
  if (version > format.version)
    fail("it has format version {}, but this flyc reads only up to version {}", version,
         format.version);
}

} // namespace

void RecordFormat::read(
    std::string_view text, const std::string &fileName,
    const std::function<void(const Record &, const std::string &place)> &visit) const {
  const size_t fields = split(legend, '|').size();
  bool hasHeader = false;
  int number = 0;
  for (const std::string &line : split(text, '\n')) {
    ++number;
    if (line.empty() || line.starts_with('#'))
      continue;
    const std::string place = fmt::format("{}:{}", fileName, number);
    try {
      if (!std::exchange(hasHeader, true)) {
        checkHeader(*this, line);
        continue;
      }
      const Record record = split(line, '|');
      if (record.size() != fields)
        fail("expected {} fields, but found {}: {}", fields, record.size(), legend);
      visit(record, place);
    } catch (const Error &error) {
      fail("{}: {}", place, error.what());
    }
  }
}

std::string RecordFormat::write(const std::vector<Record> &records) const {
  std::string text = fmt::format("{} {}\n# {}\n", kind, version, legend);
  for (const Record &record : records) {
    std::string_view separator;
    for (std::string field : record) {
      std::ranges::replace(field, '|', ' ');
      text += std::exchange(separator, " | ");
      text += oneLine(field);
    }
    text += '\n';
  }
  return text;
}

Settings parseSettings(const std::string &text) { return Settings::parse(wordsOf(text)); }

} // namespace flyc
