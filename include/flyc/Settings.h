// Named values, as typed on a command line:
//
//   Settings settings = {{"M", 77}, {"dtype", bf16}, {"causal", true}};
//   settings.integer("M");   // 77
//   settings.str();          // "M=77 dtype=bf16 causal=true"
#pragma once

#include "flyc/DType.h"
#include "flyc/Error.h"

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#pragma GCC visibility push(default)
namespace flyc {

/// The caller asked for a name that does not exist, or gave a value of the wrong form.
class UsageError : public Error {
public:
  using Error::Error;
  ~UsageError() override;
};

/// A number, flag, type or word, held as text.
struct SettingValue {
  SettingValue(std::string word) : text(std::move(word)) {}
  SettingValue(const char *word) : text(word) {}
  SettingValue(DType type) : text(name(type)) {}
  SettingValue(bool flag) : text(flag ? "true" : "false") {}
  SettingValue(std::integral auto number) : text(std::to_string(number)) {}
  SettingValue(double number);

  std::string text;
};

/// Keeps the order in which names were first set. A getter throws `UsageError` if the name is
/// missing or its value has another form.
class Settings {
public:
  struct Entry {
    Entry(std::string name, SettingValue value)
        : name(std::move(name)), value(std::move(value.text)) {}
    bool operator==(const Entry &) const = default;

    std::string name;
    std::string value;
  };

  Settings() = default;
  Settings(std::initializer_list<Entry> entries);
  /// From "name=value" words. A name may appear once.
  static Settings parse(const std::vector<std::string> &words);

  void set(std::string_view name, SettingValue value);
  /// Sets all that `other` holds.
  void update(const Settings &other);
  /// The entries whose names are among `names`.
  Settings only(const std::vector<std::string> &names) const;
  /// Throws, with the nearest valid name, unless every entry's name is among `names`.
  void requireAmong(const std::vector<std::string> &names) const;

  bool contains(std::string_view name) const;
  const std::string &text(std::string_view name) const;
  /// Decimal, or hexadecimal after 0x.
  int64_t integer(std::string_view name, int64_t min = INT64_MIN, int64_t max = INT64_MAX) const;
  double real(std::string_view name) const;
  /// true, yes, on or 1, and their opposites, in any case.
  bool boolean(std::string_view name) const;
  /// The position of the value in `choices`.
  size_t choice(std::string_view name, const std::vector<std::string> &choices) const;

  bool empty() const { return entries.empty(); }
  auto begin() const { return entries.begin(); }
  auto end() const { return entries.end(); }
  std::string str() const;
  bool operator==(const Settings &) const = default;

private:
  std::vector<Entry> entries;
};

} // namespace flyc
#pragma GCC visibility pop
