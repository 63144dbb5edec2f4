// The text form of tuples, layouts and swizzles.
#include "Layout/Scanner.h"

#include "Support/Fail.h"

#include <algorithm>
#include <cctype>
#include <charconv>

namespace flyc {
namespace {

bool isSpace(unsigned char c) { return std::isspace(c) != 0; }
bool isWordCharacter(unsigned char c) { return std::isalnum(c) != 0 || c == '_'; }
bool isUnprintable(unsigned char c) { return c < ' ' || c > '~'; }

} // namespace

Scanner::Scanner(std::string_view text) : text(text) {
  // The algebra is quadratic in the number of modes.
  constexpr size_t maxLength = 4096;
  if (text.size() > maxLength)
    failAt(maxLength, fmt::format("the text is longer than {} characters", maxLength));
}

size_t Scanner::position() {
  while (next < text.size() && isSpace(text[next]))
    ++next;
  return next;
}

char Scanner::peek() { return position() < text.size() ? text[next] : '\0'; }

bool Scanner::accept(char symbol) {
  if (peek() != symbol)
    return false;
  ++next;
  return true;
}

void Scanner::expect(char symbol) {
  if (!accept(symbol))
    failAt(next, fmt::format("expected '{}'", symbol));
}

void Scanner::expectEnd() {
  if (position() < text.size())
    failAt(next, "expected nothing more");
}

bool Scanner::continuesList(char close) {
  if (accept(','))
    return true;
  if (!accept(close))
    failAt(next, fmt::format("expected ',' or '{}'", close));
  return false;
}

std::string_view Scanner::word() {
  const size_t start = position();
  // PTX's instructions have dots in their names.
  while (next < text.size() && (isWordCharacter(text[next]) || (text[next] == '.' && next > start)))
    ++next;
  return text.substr(start, next - start);
}

int64_t Scanner::integer() {
  const size_t start = position();
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data() + start, text.data() + text.size(), value);
  if (error == std::errc::invalid_argument)
    failAt(start, "expected an integer");
  if (error != std::errc() || value == IntTuple::all)
    failAt(start, "this integer does not fit in 64 bits");
  next = end - text.data();
  return value;
}

IntTuple Scanner::tupleAt(int depth) {
  const size_t start = position();
  if (accept('_'))
    return IntTuple::all;
  if (!accept('(')) {
    if (peek() != '-' && std::isdigit(static_cast<unsigned char>(peek())) == 0)
      failAt(start, "expected an integer or '('");
    return integer();
  }
  if (depth == IntTuple::maxDepth)
    failAt(start, fmt::format("tuples nest at most {} deep", IntTuple::maxDepth));
  std::vector<IntTuple> modes;
  if (!accept(')')) {
    do
      modes.push_back(tupleAt(depth + 1));
    while (continuesList(')'));
  }
  return IntTuple::fromModes(std::move(modes));
}

Layout Scanner::layoutAfter(const IntTuple &shape, size_t start) {
  const std::optional<IntTuple> stride = accept(':') ? std::optional(tuple()) : std::nullopt;
  try {
    return stride ? Layout(shape, *stride) : Layout::columnMajor(shape);
  } catch (const Error &error) {
    failAt(start, error.what());
  }
}

Swizzle Scanner::swizzle() {
  const size_t start = position();
  if (word() != "xor")
    failAt(start, "expected a swizzle, such as xor(3,3,3)");
  auto fieldAfter = [&](char symbol) {
    expect(symbol);
    const size_t where = position();
    const int64_t value = integer();
    if (value < 0 || value > 62)
      failAt(where, "a swizzle's bits, base and shift lie between 0 and 62");
    return static_cast<int>(value);
  };
  const Swizzle result{fieldAfter('('), fieldAfter(','), fieldAfter(',')};
  expect(')');
  try {
    result.validate();
  } catch (const Error &error) {
    failAt(start, error.what());
  }
  return result;
}

std::string Scanner::pointAt(size_t where, std::string_view message) const {
  // One line of plain characters around the spot, so that the caret lines up.
  constexpr size_t margin = 72;
  const size_t first = where > margin ? where - margin : 0;
  std::string shown(text.substr(first, where - first + margin));
  std::ranges::replace_if(shown, isSpace, ' ');
  std::ranges::replace_if(shown, isUnprintable, '?');
  const std::string_view cutBefore = first > 0 ? "..." : "";
  const std::string_view cutAfter = first + shown.size() < text.size() ? "..." : "";
  return fmt::format("{}\n  {}{}{}\n  {}^", message, cutBefore, shown, cutAfter,
                     std::string(cutBefore.size() + where - first, ' '));
}

void Scanner::failAt(size_t where, std::string_view message) const {
  throw Error(pointAt(where, message));
}

IntTuple IntTuple::parse(std::string_view text) {
  Scanner scanner(text);
  IntTuple result = scanner.tuple();
  scanner.expectEnd();
  return result;
}

Layout Layout::parse(std::string_view text) {
  Scanner scanner(text);
  const size_t start = scanner.position();
  Layout result = scanner.layoutAfter(scanner.tuple(), start);
  scanner.expectEnd();
  return result;
}

Swizzle Swizzle::parse(std::string_view text) {
  Scanner scanner(text);
  const Swizzle result = scanner.swizzle();
  scanner.expectEnd();
  return result;
}

} // namespace flyc
