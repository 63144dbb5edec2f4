#include "Fuzz/Readers.h"

#include <algorithm>
#include <cctype>
#include <cstring>

namespace flyc::fuzz {
namespace {

/// Small, or next to a power of two, or the negative of such a number.
int64_t awkwardNumber(std::mt19937 &random) {
  constexpr int wideBits[] = {15, 16, 24, 30, 31, 32, 48, 62, 63};
  const int bit = random() % 2 ? random() % 13 : wideBits[random() % std::size(wideBits)];
  const uint64_t number = (uint64_t(1) << bit) + (random() % 2 ? 0 : random() % 3 - 1);
  return static_cast<int64_t>(random() % 8 ? number : 0 - number);
}

std::string mutateBytes(std::string input, std::mt19937 &random) {
  const size_t width = size_t(1) << random() % 4;
  if (input.size() < width)
    return input + char(random());
  const size_t at = random() % (input.size() / width) * width;
  const int64_t number = awkwardNumber(random);
  if (random() % 32 == 0)
    input.resize(at);
  else if (random() % 2)
    input[at + random() % width] ^= char(1 << random() % 8);
  else
    std::memcpy(&input[at], &number, width);
  return input;
}

bool isWordLetter(unsigned char letter) {
  return std::isalnum(letter) || (letter && std::strchr("_.%#!@", letter));
}

/// Words, numbers and single other characters. The numbers of "16x32xf16" stand alone.
std::vector<std::string> wordsOf(std::string_view text) {
  std::vector<std::string> words;
  for (auto at = text.begin(); at != text.end(); at += words.back().size()) {
    auto end = at + 1;
    if (std::isdigit(uint8_t(*at)))
      end = std::find_if_not(at, text.end(), [](uint8_t letter) { return std::isdigit(letter); });
    else if (isWordLetter(*at) && (*at != 'x' || at == text.begin() || !isWordLetter(at[-1])))
      end = std::find_if_not(at, text.end(), isWordLetter);
    words.emplace_back(at, end);
  }
  return words;
}

std::vector<std::string> linesOf(std::string_view text) {
  std::vector<std::string> lines(1);
  for (const char letter : text) {
    lines.back() += letter;
    if (letter == '\n')
      lines.emplace_back();
  }
  return lines;
}

/// Names stand in for names with the same sigil, and operations for operations.
bool isAlike(const std::string &a, const std::string &b) {
  auto kind = [](const std::string &word) {
    return std::isalpha(uint8_t(word[0])) ? (word.find('.') == word.npos ? 'a' : 'o') : word[0];
  };
  return a != b && kind(a) == kind(b);
}

void mutateWords(std::vector<std::string> &words, const std::vector<std::string> &donors,
                 std::mt19937 &random) {
  for (int tries = 0; tries < 200; ++tries) {
    std::string &word = words[random() % words.size()];
    std::string replacement = donors[random() % donors.size()];
    if (std::isdigit(uint8_t(word[0])) && random() % 8 == 0)
      replacement = std::to_string(awkwardNumber(random));
    else if (!isAlike(word, replacement))
      continue;
    // Changing every use keeps types and shapes consistent.
    if (random() % 3 == 0)
      std::ranges::replace(words, std::string(word), replacement);
    else
      word = replacement;
    return;
  }
}

void mutateLines(std::vector<std::string> &lines, const std::vector<std::string> &donors,
                 std::mt19937 &random) {
  const auto line = lines.begin() + random() % lines.size();
  if (random() % 3 == 0)
    lines.erase(line);
  else if (random() % 2)
    std::swap(*line, lines[random() % lines.size()]);
  else
    lines.insert(line, donors[random() % donors.size()]);
}

} // namespace

std::string mutate(std::string input, Form form, std::string_view other, std::mt19937 &random) {
  if (form == Form::Binary || input.empty() || random() % 16 == 0)
    return mutateBytes(std::move(input), random);
  const std::string_view donor = other.empty() || random() % 3 ? input : other;
  const bool byLines = input.find('\n') != input.npos && random() % 4 == 0;
  std::vector<std::string> parts = byLines ? linesOf(input) : wordsOf(input);
  if (byLines)
    mutateLines(parts, linesOf(donor), random);
  else
    mutateWords(parts, wordsOf(donor), random);
  std::string text;
  for (const std::string &part : parts)
    text += part;
  return text;
}

} // namespace flyc::fuzz
