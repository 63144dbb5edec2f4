// flyc layout: evaluates a layout expression and draws its value.
#include "Command.h"
#include "Explain/Explain.h"
#include "Support/Files.h"
#include "flyc/Settings.h"
#include "flyc/Target.h"

#include <cstdio>

namespace flyc::cli {
namespace {

constexpr const char *examples = R"(Examples:
  flyc layout '(4,(2,3)):(2,(1,8))'
  flyc layout 'composition((6,2):(8,2), (4,3):(3,1))'
  flyc layout 'zipped_divide(row_major((8,8)), [2:1, 4:2])' -o tiles.svg
  flyc layout v_mfma_f32_16x16x32_bf16
  flyc layout 'read(bf16, row_major((128,64)), a(mma(bf16)))' --arch gfx950

Functions:
)";

class LayoutCommand : public Command {
public:
  void declare(Arguments &arguments) override {
    arguments.positional("EXPRESSION", expression, "What to show; quote it for the shell");
    std::vector<std::string> targets;
    for (const Target &target : Target::all())
      targets.emplace_back(target.name);
    arguments.choice("--arch", options.arch, targets, "The target, for atoms and LDS accesses");
    arguments.flag("--json", json, "Print JSON");
    arguments.flag("--svg", svg, "Draw an SVG picture");
    arguments.option("-o,--output", "FILE", output, "Write to a file; a .svg name implies --svg");
    arguments.footer(footer.c_str());
  }

  int run() override {
    if (json && svg)
      throw UsageError("give --json or --svg, not both");
    if (json)
      options.format = explain::Format::Json;
    else if (svg || output.ends_with(".svg"))
      options.format = explain::Format::Svg;

    const std::string text = explain::explain(expression, options);
    if (output == "-")
      std::fputs(text.c_str(), stdout);
    else
      writeFile(output, text);
    return success;
  }

private:
  std::string footer = examples + explain::functionList();
  std::string expression;
  std::string output = "-";
  explain::Options options;
  bool json = false;
  bool svg = false;
};

} // namespace

std::unique_ptr<Command> makeLayoutCommand() { return std::make_unique<LayoutCommand>(); }

} // namespace flyc::cli
