// Reads the text of settings as numbers, flags and choices.
#include "flyc/Settings.h"

#include "Support/Spelling.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>

namespace flyc {
namespace {

std::string lowerCase(std::string text) {
  for (char &letter : text)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

/// Whether all of `text` is one number.
template <typename T, typename... Base>
bool readNumber(std::string_view text, T &value, Base... base) {
  if (text.starts_with('+') && !text.starts_with("+-"))
    text.remove_prefix(1);
  const char *last = text.data() + text.size();
  const auto [stop, error] = std::from_chars(std::to_address(text.begin()), last, value, base...);
  return error == std::errc() && stop == last;
}

} // namespace

UsageError::~UsageError() = default;

SettingValue::SettingValue(double number) : text(fmt::format("{}", number)) {}

Settings::Settings(std::initializer_list<Entry> entries) {
  for (const Entry &entry : entries)
    set(entry.name, entry.value);
}

Settings Settings::parse(const std::vector<std::string> &words) {
  // Each is looked for among all the others.
  constexpr size_t maxWords = 1024;
  if (words.size() > maxWords)
    throw UsageError(
        fmt::format("{} settings are given, but the limit is {}", words.size(), maxWords));
  Settings settings;
  for (const std::string &word : words) {
    const size_t equals = word.find('=');
    if (equals == std::string::npos || equals == 0 || equals + 1 == word.size())
      throw UsageError(fmt::format("expected name=value, with no spaces, but got '{}'", word));
    const std::string name = word.substr(0, equals);
    if (settings.contains(name))
      throw UsageError(fmt::format("{} is given twice", name));
    settings.set(name, word.substr(equals + 1));
  }
  return settings;
}

void Settings::set(std::string_view name, SettingValue value) {
  const auto found = std::ranges::find(entries, name, &Entry::name);
  if (found == entries.end())
    entries.emplace_back(std::string(name), std::move(value));
  else
    found->value = std::move(value.text);
}

void Settings::update(const Settings &other) {
  for (const Entry &entry : other)
    set(entry.name, entry.value);
}

Settings Settings::only(const std::vector<std::string> &names) const {
  Settings kept;
  for (const Entry &entry : entries)
    if (std::ranges::count(names, entry.name))
      kept.entries.push_back(entry);
  return kept;
}

void Settings::requireAmong(const std::vector<std::string> &names) const {
  for (const Entry &entry : entries)
    if (!std::ranges::count(names, entry.name))
      throw UsageError(unknownName("parameter or size", entry.name, names));
}

bool Settings::contains(std::string_view name) const {
  return std::ranges::find(entries, name, &Entry::name) != entries.end();
}

const std::string &Settings::text(std::string_view name) const {
  const auto found = std::ranges::find(entries, name, &Entry::name);
  if (found == entries.end())
    throw UsageError(fmt::format("{0} has no value; give one as {0}=VALUE", name));
  return found->value;
}

int64_t Settings::integer(std::string_view name, int64_t min, int64_t max) const {
  const std::string_view value = text(name);
  const bool isHex = value.size() > 2 && value.starts_with("0x") && std::isxdigit(value[2] & 0xff);
  int64_t number = 0;
  if (!readNumber(value.substr(isHex ? 2 : 0), number, isHex ? 16 : 10))
    throw UsageError(fmt::format("{}={}: expected an integer of at most 64 bits", name, value));
  if (number < min || number > max)
    throw UsageError(
        fmt::format("{}={}: expected an integer from {} to {}", name, value, min, max));
  return number;
}

double Settings::real(std::string_view name) const {
  double number = 0;
  if (!readNumber(text(name), number))
    throw UsageError(
        fmt::format("{}={}: expected a number, such as 0.5 or 1e-6", name, text(name)));
  return number;
}

bool Settings::boolean(std::string_view name) const {
  const std::string value = lowerCase(text(name));
  if (value == "true" || value == "yes" || value == "on" || value == "1")
    return true;
  if (value == "false" || value == "no" || value == "off" || value == "0")
    return false;
  throw UsageError(fmt::format("{}={}: expected true or false", name, text(name)));
}

size_t Settings::choice(std::string_view name, const std::vector<std::string> &choices) const {
  const auto found = std::ranges::find(choices, text(name));
  if (found == choices.end())
    throw UsageError(unknownName(name, text(name), choices));
  return found - choices.begin();
}

std::string Settings::str() const {
  std::string words;
  for (const Entry &entry : entries)
    words += fmt::format("{}{}={}", words.empty() ? "" : " ", entry.name, entry.value);
  return words;
}

} // namespace flyc
