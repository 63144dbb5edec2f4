// From an expression to the text that describes it.
#include "Explain/Explain.h"

#include "Explain/Call.h"
#include "Explain/Expression.h"
#include "Explain/Report.h"
#include "Support/Fail.h"

namespace flyc::explain {
namespace {

struct Describe {
  Report operator()(const auto &value) const { return report(value); }
  Report operator()(const Name &name) const { fail("unknown name '{}'", name.text); }
};

} // namespace

std::string explain(std::string_view expression, const Options &options) {
  const Report result = std::visit(Describe(), evaluate(expression, options.arch));
  if (options.format == Format::Json)
    return result.facts.dump() + "\n";
  return options.format == Format::Svg ? toSvg(result.figure) : toText(result.figure);
}

std::string functionList() {
  std::string text;
  for (const Function &function : functions())
    text += fmt::format("  {}({})\n", function.name, function.parameters);
  return text;
}

} // namespace flyc::explain
