// Parses the command line, runs one command, and turns its errors into an exit status.
#include "Command.h"
#include "Terminal.h"

#include "Support/Spelling.h"
#include "flyc/Settings.h"

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <cstring>

namespace flyc::cli {
namespace {

class ParserArguments final : public Arguments {
public:
  explicit ParserArguments(CLI::App &app) : app(app) {}

  void positional(const char *name, std::string &value, const char *help, Need need) override {
    app.add_option(name, value, help)->type_name("")->required(need == Need::Required);
  }
  void positionals(const char *name, std::vector<std::string> &values, const char *help,
                   Need need) override {
    app.add_option(name, values, help)->type_name("")->required(need == Need::Required);
  }
  void flag(const char *names, bool &value, const char *help) override {
    app.add_flag(names, value, help);
  }
  void option(const char *names, const char *placeholder, std::string &value,
              const char *help) override {
    app.add_option(names, value, help)->type_name(placeholder);
  }
  void option(const char *names, const char *placeholder, int64_t &value,
              const char *help) override {
    // The parser's own reading takes 010 for eight and clamps what overflows.
    auto store = [names, &value](const std::string &text) {
      value = Settings{{names, text}}.integer(names);
    };
    app.add_option_function<std::string>(names, store, help)->type_name(placeholder);
  }
  void option(const char *names, const char *placeholder, std::vector<std::string> &values,
              const char *help) override {
    app.add_option(names, values, help)->type_name(placeholder)->allow_extra_args(false);
  }
  void choice(const char *names, std::string &value, const std::vector<std::string> &choices,
              const char *help) override {
    auto store = [names, choices, &value](const std::string &text) {
      value = choices[Settings{{names, text}}.choice(names, choices)];
    };
    app.add_option_function<std::string>(names, store, help)
        ->type_name(fmt::format("{}", fmt::join(choices, "|")));
  }
  void footer(const char *text) override { app.footer(text); }

private:
  CLI::App &app;
};

/// Refuses the first word that `app` had no use for, with the nearest name that it does know.
void rejectLeftovers(const CLI::App &app) {
  std::vector<std::string> leftovers = app.remaining();
  std::erase(leftovers, "--");
  if (leftovers.empty())
    return;
  const std::string &word = leftovers.front();
  std::vector<std::string> known;
  if (word.starts_with('-')) {
    for (const CLI::Option *option : app.get_options())
      for (const std::string &name : option->get_lnames())
        known.push_back("--" + name);
    const std::string option = word.substr(0, word.find('='));
    if (option == "--arch" && std::ranges::count(known, "--emulate"))
      throw UsageError(fmt::format("{} takes its target from the GPU, so it has no --arch; to "
                                   "choose one, give --emulate TARGET",
                                   app.get_name()));
    throw UsageError(unknownName("option", option, known));
  }
  if (app.get_parent())
    throw UsageError(fmt::format("unexpected argument '{}'", word));
  for (const CommandEntry &entry : commands())
    known.emplace_back(entry.name);
  throw UsageError(unknownName("command", word, known));
}

int parseAndRun(int argc, char **argv) {
  CLI::App app("flyc compiles, checks and runs kernels for AMD GPUs.", "flyc");
  app.set_version_flag("--version", "flyc " FLYC_VERSION);
  app.allow_extras()->require_subcommand(0, 1);
  app.footer("Run `flyc COMMAND --help` for a command's arguments.");
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");

  std::vector<std::pair<CLI::App *, std::unique_ptr<Command>>> all;
  for (const CommandEntry &entry : commands()) {
    CLI::App *parser = app.add_subcommand(entry.name, entry.summary)->group("Commands")->footer("");
    ParserArguments arguments(*parser);
    all.emplace_back(parser, entry.make()).second->declare(arguments);
  }

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success &request) {
    return app.exit(request);
  } catch (const CLI::ParseError &error) {
    throw UsageError(fmt::format("{}; see --help", error.what()));
  }
  rejectLeftovers(app);
  for (auto &[parser, command] : all) {
    if (parser->parsed()) {
      rejectLeftovers(*parser);
      return command->run();
    }
  }
  fmt::print(stderr, "{}", app.help());
  return wrongUsage;
}

void report(const std::exception &error) {
  std::fflush(stdout);
  const auto *ours = dynamic_cast<const Error *>(&error);
  const std::string prefix =
      ours && ours->isLocated() ? "" : "flyc: " + styled("error:", Style::Error, stderr) + " ";
  std::string_view text = error.what();
  if (text.ends_with('\n'))
    text.remove_suffix(1);
  std::fputs(fmt::format("{}{}\n", prefix, text).c_str(), stderr);
}

} // namespace
} // namespace flyc::cli

int main(int argc, char **argv) {
  using namespace flyc::cli;
  try {
    const int status = parseAndRun(argc, argv);
    if (std::fflush(stdout) != 0 || std::ferror(stdout))
      throw flyc::Error(fmt::format("cannot write to standard output: {}", std::strerror(errno)));
    return status;
  } catch (const flyc::UsageError &error) {
    report(error);
    return wrongUsage;
  } catch (const std::bad_alloc &) {
    report(flyc::Error("out of host memory"));
    return failure;
  } catch (const std::exception &error) {
    report(error);
    return failure;
  } catch (...) {
    report(flyc::Error("a kernel's code threw something that is not a std::exception"));
    return failure;
  }
}
