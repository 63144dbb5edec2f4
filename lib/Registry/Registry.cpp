// Holds registered kernels and settles their configurations.
#include "flyc/Registry.h"

#include "Registry/BlameRow.h"
#include "Registry/Tuning.h"
#include "Support/Fail.h"
#include "Support/Spelling.h"
#include "Support/Text.h"

#include <algorithm>
#include <cctype>
#include <cmath>

namespace flyc {
namespace {

bool isIdentifier(std::string_view name) {
  auto isLetter = [](unsigned char c) { return std::isalnum(c) || c == '_'; };
  return !name.empty() && !std::isdigit(name.front() & 0xff) && std::ranges::all_of(name, isLetter);
}

void requireIdentifier(const std::string &name, std::string_view what) {
  if (!isIdentifier(name))
    fail("'{}' cannot name {}: use letters, digits and underscores, and no digit first", name,
         what);
}

/// Names and choices travel as name=value words, on command lines and in tuning tables.
void requireUsableNames(const RegisteredKernel &kernel) {
  const std::vector<std::string> names = kernel.settingNames();
  for (const std::string &name : names) {
    requireIdentifier(name, "a parameter, size or scalar");
    if (std::ranges::count(names, name) > 1)
      fail("kernel '{}' declares '{}' twice", kernel.name, name);
  }
  auto separates = [](unsigned char c) { return c <= ' ' || c == ',' || c == '|'; };
  for (const RegisteredKernel::Param &param : kernel.params)
    for (const std::string &word : param.choices)
      if (word.empty() || std::ranges::any_of(word, separates))
        fail("'{}' cannot be a choice of {}: use one word, with no ',' or '|'", word, param.name);
}

void setParams(const RegisteredKernel &kernel, void *config, const Settings &given) {
  for (const RegisteredKernel::Param &param : kernel.params)
    if (given.contains(param.name))
      param.set(config, given);
}

/// A parameter that is 0 by default, but is never tuned to 0, takes 0 to mean "choose". So does
/// one whose default is "auto" take that word.
bool asksForAChoice(const RegisteredKernel::Param &param, const void *defaults,
                    const void *config) {
  if (param.get(defaults) == "auto" && param.get(config) == "auto")
    return true;
  return param.get(defaults) == "0" && param.get(config) == "0" && !param.candidates.empty() &&
         std::ranges::count(param.candidates, "0") == 0;
}

void applyRow(const RegisteredKernel &kernel, void *config, const TuningRow &row) {
  try {
    row.chosen.requireAmong(kernel.tunedNames());
    setParams(kernel, config, row.chosen);
  } catch (const Error &error) {
    fail("{}: {}\n  note: tune {} again, or remove the row", row.place, error.what(), kernel.name);
  }
}

Settings getParams(const RegisteredKernel &kernel, const void *config) {
  Settings values;
  for (const RegisteredKernel::Param &param : kernel.params)
    values.set(param.name, param.get(config));
  return values;
}

} // namespace

Settings fixedParams(const RegisteredKernel &kernel, const Settings &given) {
  const std::shared_ptr<void> defaults = kernel.makeConfig(), config = kernel.makeConfig();
  setParams(kernel, config.get(), given);
  Settings fixed;
  for (const RegisteredKernel::Param &param : kernel.params)
    if (given.contains(param.name) && !asksForAChoice(param, defaults.get(), config.get()))
      fixed.set(param.name, param.get(config.get()));
  return fixed;
}

std::optional<int64_t> Request::size(std::string_view name) const {
  return has(name) ? std::optional(given.integer(name)) : std::nullopt;
}

const HostArray &HostArgs::operator[](std::string_view name) const {
  if (const auto found = tensors.find(name); found != tensors.end())
    return found->second;
  std::vector<std::string> names;
  names.reserve(tensors.size());
  for (const auto &tensor : tensors)
    names.push_back(tensor.first);
  throw Error(unknownName("tensor", name, names));
}

HostArray &HostArgs::operator[](std::string_view name) {
  return const_cast<HostArray &>(std::as_const(*this)[name]);
}

double rootMeanSquare(const HostArray &array) {
  long double sum = 0; // Wide enough for the square of any double.
  int64_t count = 0;
  for (int64_t i = 0; i < array.size(); ++i) {
    if (const long double value = array.get(i); std::isfinite(value)) {
      sum += value * value;
      ++count;
    }
  }
  return count == 0 ? 0 : static_cast<double>(std::sqrt(sum / count));
}

Tolerance defaultTolerance(DType output, const HostArray &expected) {
  if (!isFloat(output))
    return {};
  const double slack = output == f64 ? 1e-12 : 1e-5;
  return {.absolute = slack * rootMeanSquare(expected), .relative = slack, .ulps = 1};
}

bool RegisteredKernel::Example::appliesTo(std::string_view arch) const {
  return targets.empty() || std::ranges::count(targets, arch);
}

std::vector<std::string> RegisteredKernel::settingNames() const {
  std::vector<std::string> names;
  names.reserve(params.size() + sizes.size() + scalars.size());
  for (const Param &param : params)
    names.push_back(param.name);
  for (const auto *inputs : {&sizes, &scalars})
    for (const Input &input : *inputs)
      names.push_back(input.name);
  return names;
}

std::vector<std::string> RegisteredKernel::tunedNames() const {
  std::vector<std::string> names;
  for (const Param &param : params)
    if (!param.candidates.empty())
      names.push_back(param.name);
  return names;
}

Settings RegisteredKernel::defaultParams() const { return getParams(*this, makeConfig().get()); }

Settings RegisteredKernel::withDefaultInputs(const Settings &given) const {
  Settings settings;
  for (const auto *inputs : {&sizes, &scalars})
    for (const Input &input : *inputs)
      settings.set(input.name, input.value);
  settings.update(given);
  return settings;
}

Variant::Variant(std::shared_ptr<const RegisteredKernel> kernel, std::string_view arch,
                 const Settings &given)
    : registered(std::move(kernel)), target(arch) {
  requireUsableNames(*registered);
  given.requireAmong(registered->settingNames());
  for (const RegisteredKernel::Input &size : registered->sizes)
    if (given.contains(size.name))
      given.integer(size.name, 0);

  std::shared_ptr<void> config = registered->makeConfig();
  Settings fixed = fixedParams(*registered, given);
  Request request{target, given};
  if (const std::optional<TuningRow> tuned = findTuning(*registered, request)) {
    applyRow(*registered, config.get(), *tuned);
    fixed.update(tuned->chosen);
    request.given.update(tuned->chosen);
    row = tuned->place;
  }
  setParams(*registered, config.get(), fixed);
  if (registered->select) {
    blamingRow(row, [&] { registered->select(config.get(), request); });
    setParams(*registered, config.get(), fixed);
  }
  if (registered->explain)
    reason = registered->explain(config.get(), request);
  chosen = getParams(*registered, config.get());
  configuration = std::move(config);
}

std::function<void(Kernel &)> Variant::source() const {
  if (!registered->source)
    fail("kernel '{}' is registered without its source, so it cannot be compiled here", name());
  return
      [kernel = registered, config = configuration](Kernel &k) { kernel->source(k, config.get()); };
}

void Registry::addTuning(std::string_view text, const std::string &fileName) {
  const auto table =
      std::make_shared<const TuningTable>(TuningTable::parse(decodeText(text, fileName), fileName));
  for (const auto &kernel : kernels)
    if (std::ranges::count(table->rows(), kernel->name, &TuningRow::kernel))
      kernel->tables.push_back(table);
}

std::vector<std::string> Registry::names() const {
  std::vector<std::string> names;
  names.reserve(kernels.size());
  for (const auto &kernel : kernels)
    names.push_back(kernel->name);
  return names;
}

bool Registry::contains(std::string_view name) const {
  return std::ranges::find(kernels, name, &RegisteredKernel::name) != kernels.end();
}

std::shared_ptr<const RegisteredKernel> Registry::get(std::string_view name) const {
  const auto found = std::ranges::find(kernels, name, &RegisteredKernel::name);
  if (found == kernels.end())
    throw UsageError(unknownName("kernel", name, names()));
  return *found;
}

Variant Registry::variant(std::string_view name, std::string_view arch,
                          const Settings &given) const {
  return Variant(get(name), arch, given);
}

RegisteredKernel &Registry::insert(std::string name, std::string summary) {
  requireIdentifier(name, "a kernel");
  if (contains(name))
    fail("kernel '{}' is registered twice", name);
  RegisteredKernel &kernel = *kernels.emplace_back(std::make_shared<RegisteredKernel>());
  kernel.name = std::move(name);
  kernel.summary = std::move(summary);
  return kernel;
}

} // namespace flyc
