// Reads and writes the few Python literals that a .npy header holds.
#include "Support/NpyHeader.h"

#include "Support/Fail.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <set>

namespace flyc {
namespace {

constexpr size_t maxAxes = 64;

class HeaderParser {
public:
  explicit HeaderParser(std::string_view text) : rest(text), length(text.size()) {}

  NpyHeader dictionary() {
    NpyHeader header;
    std::set<std::string> keys;
    sequence("{", "}", [&] {
      const std::string key = quoted();
      expect(":");
      if (key == "descr")
        descriptor(header);
      else if (key == "fortran_order")
        header.fortranOrder = truth();
      else if (key == "shape")
        sequence("(", ")", [&] { header.shape.push_back(extent()); });
      else
        fail("its header has the unknown key '{}'", key);
      if (!keys.insert(key).second)
        fail("its header has the key '{}' twice", key);
    });
    for (const char *key : {"descr", "fortran_order", "shape"})
      if (!keys.contains(key))
        fail("its header lacks the key '{}'", key);
    if (header.shape.size() > maxAxes)
      fail("it has {} axes, and NumPy allows {}", header.shape.size(), maxAxes);
    skipSpaces();
    if (!rest.empty())
      malformed("nothing more");
    return header;
  }

private:
  [[noreturn]] void malformed(std::string_view expected) const {
    fail("its header is malformed: expected {} at character {}", expected, length - rest.size());
  }

  void skipSpaces() {
    rest.remove_prefix(std::min(rest.find_first_not_of(" \t\r\n"), rest.size()));
  }

  bool accept(std::string_view token) {
    skipSpaces();
    if (!rest.starts_with(token))
      return false;
    rest.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token))
      malformed(fmt::format("'{}'", token));
  }

  /// Items between brackets. A comma may follow the last.
  template <typename ReadItem>
  void sequence(std::string_view open, std::string_view close, ReadItem readItem) {
    expect(open);
    while (!accept(close)) {
      readItem();
      if (!accept(","))
        return expect(close);
    }
  }

  std::string quoted() {
    const char quote = accept("'") ? '\'' : accept("\"") ? '"' : '\0';
    const size_t end = rest.find(quote);
    if (quote == '\0' || end == std::string_view::npos)
      malformed("a quoted string");
    // The text goes into error messages, and every name that we know is short and plain.
    std::string text(rest.substr(0, std::min<size_t>(end, 64)));
    std::ranges::replace_if(text, [](char c) { return c < ' ' || c > '~'; }, '?');
    rest.remove_prefix(end + 1);
    return text;
  }

  bool truth() {
    if (accept("True"))
      return true;
    if (!accept("False"))
      malformed("True or False");
    return false;
  }

  int64_t extent() {
    int64_t value = 0;
    const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), value);
    if (error != std::errc() || value < 0)
      malformed("an extent from 0 to 2^63");
    rest.remove_prefix(end - rest.data());
    accept("L"); // As Python 2 wrote long integers.
    return value;
  }

  void descriptor(NpyHeader &header) {
    if (!accept("[")) {
      header.item = quoted();
      return;
    }
    expect("(");
    header.field = quoted();
    expect(",");
    header.item = quoted();
    if (!accept(")") || !accept("]"))
      fail("it holds records, not numbers");
  }

  std::string_view rest;
  size_t length;
};

} // namespace

NpyHeader NpyHeader::parse(std::string_view text) { return HeaderParser(text).dictionary(); }

std::string NpyHeader::str() const {
  const std::string descriptor =
      field.empty() ? fmt::format("'{}'", item) : fmt::format("[('{}', '{}')]", field, item);
  return fmt::format("{{'descr': {}, 'fortran_order': {}, 'shape': ({}{}), }}", descriptor,
                     fortranOrder ? "True" : "False", fmt::join(shape, ", "),
                     shape.size() == 1 ? "," : "");
}

} // namespace flyc
