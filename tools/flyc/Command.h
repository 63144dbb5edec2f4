// What a subcommand of flyc implements. A new one is a file of its own and a row in Commands.cpp.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace flyc::cli {

/// Exit statuses. Throwing `UsageError` gives `wrongUsage`; any other exception gives `failure`.
inline constexpr int success = 0;
inline constexpr int failure = 1;
inline constexpr int wrongUsage = 2;

/// Binds a command's arguments to its members. It keeps the argument parser's heavy header in one
/// file. `names` is as in "-o,--output", and `placeholder` stands for the value in the help.
class Arguments {
public:
  enum class Need { Required, Optional };

  virtual ~Arguments() = default;
  virtual void positional(const char *name, std::string &value, const char *help,
                          Need need = Need::Required) = 0;
  /// Takes all the remaining words.
  virtual void positionals(const char *name, std::vector<std::string> &values, const char *help,
                           Need need = Need::Optional) = 0;
  virtual void flag(const char *names, bool &value, const char *help) = 0;
  virtual void option(const char *names, const char *placeholder, std::string &value,
                      const char *help) = 0;
  virtual void option(const char *names, const char *placeholder, int64_t &value,
                      const char *help) = 0;
  /// May be given several times.
  virtual void option(const char *names, const char *placeholder, std::vector<std::string> &values,
                      const char *help) = 0;
  /// One of `choices`; a mistyped one gets the nearest.
  virtual void choice(const char *names, std::string &value,
                      const std::vector<std::string> &choices, const char *help) = 0;
  /// Text for the end of the command's help, such as examples.
  virtual void footer(const char *text) = 0;
};

class Command {
public:
  virtual ~Command() = default;
  virtual void declare(Arguments &arguments) = 0;
  /// Returns the exit status.
  virtual int run() = 0;
};

struct CommandEntry {
  const char *name;
  const char *summary;
  std::unique_ptr<Command> (*make)();
};

/// Every command of this build, in the order of the help.
std::vector<CommandEntry> commands();

} // namespace flyc::cli
