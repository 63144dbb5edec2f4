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
  const Target *target = options.arch.empty() ? nullptr : &Target::get(options.arch);
  const Report result = std::visit(Describe(), evaluate(expression, target));
  if (options.format == Format::Json)
    return result.facts.dump() + "\n";
  return options.format == Format::Svg ? toSvg(result.figure) : toText(result.figure);
}

std::string functionList() {
  std::string text;
  for (const Function &function : functions())
    text += fmt::format("  {}({})\n", function.name, function.parameters);
  return text + "  dist(registers [4:(0,1)], lanes [16:(1,0), 4:(0,4)], waves [])\n";
}

} // namespace flyc::explain
