// flyc list: the kernels of the library or of a file, with their parameters and defaults.
#include "Input.h"
#include "Json.h"
#include "Terminal.h"

#include <fmt/format.h>

namespace flyc::cli {
namespace {

using Kernels = std::vector<std::shared_ptr<const RegisteredKernel>>;

Json toJson(const std::vector<std::string> &values) {
  Json list = Json::array();
  for (const std::string &value : values)
    list.push_back(settingToJson(value));
  return list;
}

Json toJson(const std::vector<RegisteredKernel::Input> &inputs) {
  Json list = Json::array();
  for (const auto &[name, value, help] : inputs)
    list.push_back({{"name", name}, {"default", settingToJson(value)}, {"help", help}});
  return list;
}

Json toJson(const RegisteredKernel &kernel) {
  const Settings defaults = kernel.defaultParams();
  Json params = Json::array(), examples = Json::array();
  for (const RegisteredKernel::Param &param : kernel.params)
    params.push_back({{"name", param.name},
                      {"default", settingToJson(defaults.text(param.name))},
                      {"help", param.help},
                      {"choices", toJson(param.choices)},
                      {"candidates", toJson(param.candidates)}});
  for (const RegisteredKernel::Example &example : kernel.examples)
    examples.push_back({{"settings", cli::toJson(example.settings)}, {"targets", example.targets}});
  return {{"name", kernel.name},
          {"summary", kernel.summary},
          {"parameters", params},
          {"sizes", toJson(kernel.sizes)},
          {"scalars", toJson(kernel.scalars)},
          {"has_reference", static_cast<bool>(kernel.reference)},
          {"examples", examples}};
}

void printHeading(const RegisteredKernel &kernel) {
  fmt::print("{}{}{}\n", styled(kernel.name, Style::Bold), kernel.summary.empty() ? "" : ": ",
             kernel.summary);
}

void printBrief(const RegisteredKernel &kernel) {
  constexpr size_t width = 96;
  printHeading(kernel);
  std::string line;
  for (const auto &[name, value] : kernel.withDefaultInputs(kernel.defaultParams())) {
    const std::string word = fmt::format(" {}={}", name, value);
    if (!line.empty() && line.size() + word.size() > width)
      fmt::print("   {}\n", std::exchange(line, {}));
    line += word;
  }
  if (!line.empty())
    fmt::print("   {}\n", line);
}

void printSection(const char *title, const std::vector<std::vector<std::string>> &rows) {
  if (rows.empty())
    return;
  fmt::print("\n{}:\n", title);
  printTable(rows, 2);
}

void printInputs(const char *title, const std::vector<RegisteredKernel::Input> &inputs) {
  std::vector<std::vector<std::string>> rows;
  rows.reserve(inputs.size());
  for (const auto &[name, value, help] : inputs)
    rows.push_back({fmt::format("{}={}", name, value), help});
  printSection(title, rows);
}

std::string describe(const RegisteredKernel::Param &param) {
  std::vector<std::string> parts;
  if (!param.help.empty())
    parts.push_back(param.help);
  if (!param.choices.empty())
    parts.push_back(fmt::format("one of {}", fmt::join(param.choices, ", ")));
  if (!param.candidates.empty())
    parts.push_back(fmt::format("tuned over {}", fmt::join(param.candidates, ", ")));
  return fmt::format("{}", fmt::join(parts, "; "));
}

void printInFull(const RegisteredKernel &kernel, const std::string &invokedAs) {
  printHeading(kernel);
  const Settings defaults = kernel.defaultParams();
  std::vector<std::vector<std::string>> params, examples;
  params.reserve(kernel.params.size());
  examples.reserve(kernel.examples.size());
  for (const RegisteredKernel::Param &param : kernel.params)
    params.push_back({defaults.only({param.name}).str(), describe(param)});
  printSection(kernel.select ? "Parameters (those left out may be chosen by target and size)"
                             : "Parameters",
               params);
  printInputs("Sizes", kernel.sizes);
  printInputs("Scalars", kernel.scalars);
  for (const auto &[settings, targets] : kernel.examples)
    examples.push_back({fmt::format("flyc run {} {}{}{}", invokedAs, settings.str(),
                                    targets.empty() ? "" : " --emulate " + targets.front(),
                                    kernel.reference ? " --check" : "")});
  printSection("Examples", examples);
}

class ListCommand final : public Command {
public:
  void declare(Arguments &arguments) override {
    arguments.positional("NAME", source.input, "A library kernel, or a .cpp or .so file",
                         Arguments::Need::Optional);
    arguments.option("-I,--include", "DIR", source.includeFolders,
                     "A folder of headers for a .cpp file");
    arguments.flag("--json", json, "Print the report as JSON");
  }

  int run() override {
    const bool isFile = source.input.find('.') != std::string::npos;
    const Registry registry = isFile ? pluginKernels(source) : libraryKernels();
    Kernels kernels;
    for (const std::string &name :
         isFile || source.input.empty() ? registry.names() : std::vector{source.input})
      kernels.push_back(registry.get(name));

    if (json) {
      Json list = Json::array();
      for (const auto &kernel : kernels)
        list.push_back(toJson(*kernel));
      printJson({{"kernels", list}});
      return success;
    }
    for (const auto &kernel : kernels) {
      if (source.input.empty()) {
        printBrief(*kernel);
        continue;
      }
      fmt::print("{}", kernel == kernels.front() ? "" : "\n");
      printInFull(*kernel, source.input + (kernels.size() > 1 ? " --kernel " + kernel->name : ""));
    }
    return success;
  }

private:
  InputArguments source;
  bool json = false;
};

} // namespace

std::unique_ptr<Command> makeListCommand() { return std::make_unique<ListCommand>(); }

} // namespace flyc::cli
