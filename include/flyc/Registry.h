// Register a kernel once, and the command line, Python, the tests and the tuner can all drive it:
//
//   struct ScaleConfig { int tile = 1024; };
//   void scale(Kernel &k, const ScaleConfig &config);
//
//   extern "C" void flycRegister(Registry &registry) {
//     registry.add("scale", scale, "y = 2 x")
//         .param("tile", &ScaleConfig::tile, "elements per workgroup", {512, 1024, 2048})
//         .size("n", 5000)
//         .reference([](HostArgs &x) { ... fill x["y"] from x["x"] ... })
//         .example({{"n", 77}, {"tile", 512}});
//   }
//
//   $ flyc run scale.cpp n=77 tile=512 --check
//
// Everything here links only the runtime, so a kernel's host side can be declared apart from its
// source: `declareScale(registry).source(scale)`.
#pragma once

#include "flyc/DType.h"
#include "flyc/Error.h"
#include "flyc/HostArray.h"
#include "flyc/Settings.h"

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#pragma GCC visibility push(default)
namespace flyc {

class Artifact;
class Function;
class Kernel;
class TuningTable;
class Variant;
struct Estimate;
struct EstimateOptions;
struct Trial;
struct TrialOptions;

/// What a selection hook chooses for.
struct Request {
  std::string arch;
  /// The parameters that the user set, and the sizes that are known.
  Settings given;

  bool has(std::string_view name) const { return given.contains(name); }
  /// Nothing when compiling for no size in particular.
  std::optional<int64_t> size(std::string_view name) const;
};

/// One call's tensors on the host, under the names that the kernel gave them.
struct HostArgs {
  std::string arch;
  /// Every parameter, size and scalar argument.
  Settings settings;
  uint64_t seed = 0;
  std::map<std::string, HostArray, std::less<>> tensors;

  HostArray &operator[](std::string_view name);
  const HostArray &operator[](std::string_view name) const;
  bool has(std::string_view name) const { return tensors.contains(name); }
  int64_t size(std::string_view name) const { return settings.integer(name); }
  double scalar(std::string_view name) const { return settings.real(name); }
};

/// What one call has to do at the least, from which a time becomes TFLOP/s and TB/s.
struct Work {
  double flops = 0;
  /// To and from global memory. 0 stands for each tensor once.
  double bytes = 0;
};

/// Over the finite elements. It sets the absolute error of a sum whose terms cancel.
double rootMeanSquare(const HostArray &array);

/// Exact for integers. For floats: one unit in the last place, plus 1e-5 (in f64, 1e-12) of both
/// the expected value and the expected tensor's root mean square.
Tolerance defaultTolerance(DType output, const HostArray &expected);

namespace detail {
/// What `Declaration` records for flyc to call, with the type of the configuration erased.
struct KernelHooks {
  std::vector<std::string> bucketedSizes;
  /// Tables that came with the kernel. The first with a row for a request wins.
  std::vector<std::shared_ptr<const TuningTable>> tables;

  std::function<std::shared_ptr<void>()> makeConfig;
  std::function<void(Kernel &, const void *config)> source;
  std::function<void(void *config, const Request &)> select;
  std::function<void(HostArgs &, const void *config)> inputs;
  std::function<void(HostArgs &, const void *config)> steering;
  std::function<void(HostArgs &, const void *config)> reference;
  std::function<bool(const void *config, const Request &)> prune;
  std::function<std::string(const void *config, const Request &)> explain;
  std::function<Work(const Settings &)> work;
  std::function<Trial(const Function &, const Variant &, const Settings &, const TrialOptions &)>
      trial;
  std::function<Estimate(const Artifact &, const Variant &, const Settings &,
                         const EstimateOptions &)>
      estimate;
  /// By output name; "" stands for every other output.
  std::map<std::string, std::function<Tolerance(const HostArgs &, const void *config)>> tolerances;
};

struct ParamHooks {
  std::function<std::string(const void *config)> get;
  std::function<void(void *config, const Settings &settings)> set;
};
} // namespace detail

/// A kernel as the registry holds it. Authors fill it in through `Declaration`.
struct RegisteredKernel : detail::KernelHooks {
  /// A compile-time parameter.
  struct Param : detail::ParamHooks {
    std::string name;
    std::string help;
    /// The values that it may take. Empty for an integer.
    std::vector<std::string> choices;
    /// The values that the tuner tries.
    std::vector<std::string> candidates;
  };
  /// A run-time size or scalar argument, with the value that `flyc run` gives it by default.
  struct Input {
    std::string name;
    std::string value;
    std::string help;
  };
  struct Example {
    Settings settings;
    /// Empty for every target.
    std::vector<std::string> targets;

    bool appliesTo(std::string_view arch) const;
  };

  std::string name;
  std::string summary;
  std::vector<Param> params;
  std::vector<Input> sizes;
  std::vector<Input> scalars;
  std::vector<Example> examples;
  std::vector<Example> workloads;

  /// The names of its parameters, sizes and scalars.
  std::vector<std::string> settingNames() const;
  /// The names of the parameters that have candidates.
  std::vector<std::string> tunedNames() const;
  /// The parameters as the configuration's own initialisers leave them.
  Settings defaultParams() const;
  /// `given`, with the default of each size and scalar that it lacks.
  Settings withDefaultInputs(const Settings &given) const;
};

/// A registered kernel with its configuration settled for one target. It keeps the kernel alive.
class Variant {
public:
  /// Starts from the defaults, takes what a tuning table has for `given`, lets the selection hook
  /// choose the rest, and lets `given` win over all.
  /// A name or value that the kernel does not have is a `UsageError`.
  Variant(std::shared_ptr<const RegisteredKernel> kernel, std::string_view arch,
          const Settings &given = {});

  const RegisteredKernel &kernel() const { return *registered; }
  const std::string &name() const { return registered->name; }
  const std::string &arch() const { return target; }
  /// Every parameter's value, in the order of declaration.
  const Settings &params() const { return chosen; }
  /// The row of a tuning table that it took, as "file:line"; empty if none.
  const std::string &tunedBy() const { return row; }
  /// Why the kernel selected as it did; empty if it does not say.
  const std::string &explanation() const { return reason; }
  /// The function to trace. An error if only the kernel's host side is registered.
  std::function<void(Kernel &)> source() const;
  /// The `Config` that the kernel was declared with, for its own `trial` and `estimate` hooks.
  const void *config() const { return configuration.get(); }

private:
  std::shared_ptr<const RegisteredKernel> registered;
  std::string target;
  std::shared_ptr<const void> configuration;
  Settings chosen;
  std::string row;
  std::string reason;
};

/// The configuration of a kernel that has none.
struct NoConfig {};

/// Describes one kernel. Each host-side hook may take `const Config &` as a last argument.
template <typename Config>
class Declaration {
public:
  explicit Declaration(RegisteredKernel &kernel) : kernel(kernel) {}

  /// The device code: `void(Kernel &)` or `void(Kernel &, const Config &)`.
  template <typename F>
  Declaration &source(F function) {
    kernel.source = erased<Kernel &>(std::move(function));
    return *this;
  }

  /// An integer parameter, and the values that the tuner tries.
  Declaration &param(const std::string &name, int Config::*member, std::string help = {},
                     const std::vector<int> &candidates = {}) {
    RegisteredKernel::Param &param = addParam(name, std::move(help));
    for (int candidate : candidates)
      param.candidates.push_back(std::to_string(candidate));
    param.get = [=](const void *config) { return std::to_string(typed(config).*member); };
    param.set = [=](void *config, const Settings &from) {
      typed(config).*member = static_cast<int>(from.integer(name, INT32_MIN, INT32_MAX));
    };
    return *this;
  }

  Declaration &param(const std::string &name, bool Config::*member, std::string help = {},
                     const std::vector<bool> &candidates = {}) {
    RegisteredKernel::Param &param = addParam(name, std::move(help));
    param.choices = {"false", "true"};
    for (bool candidate : candidates)
      param.candidates.push_back(param.choices[candidate]);
    param.get = [=](const void *config) { return typed(config).*member ? "true" : "false"; };
    param.set = [=](void *config, const Settings &from) {
      typed(config).*member = from.boolean(name);
    };
    return *this;
  }

  /// An enumeration, with the word for each value that it may take.
  template <typename Enum>
  Declaration &choice(const std::string &name, Enum Config::*member, std::string help,
                      const std::vector<std::pair<std::string, std::type_identity_t<Enum>>> &words,
                      const std::vector<std::type_identity_t<Enum>> &candidates = {}) {
    RegisteredKernel::Param &param = addParam(name, std::move(help));
    auto wordFor = [=](Enum value) {
      for (const auto &[word, meaning] : words)
        if (meaning == value)
          return word;
      throw Error("parameter '" + name + "' holds a value that is not among its choices");
    };
    for (const auto &word : words)
      param.choices.push_back(word.first);
    for (Enum candidate : candidates)
      param.candidates.push_back(wordFor(candidate));
    param.get = [=](const void *config) { return wordFor(typed(config).*member); };
    param.set = [=, choices = param.choices](void *config, const Settings &from) {
      typed(config).*member = words[from.choice(name, choices)].second;
    };
    return *this;
  }

  /// An element type, out of `types`.
  Declaration &choice(const std::string &name, DType Config::*member, std::string help,
                      const std::vector<DType> &types, const std::vector<DType> &candidates = {}) {
    std::vector<std::pair<std::string, DType>> words;
    words.reserve(types.size());
    for (DType type : types)
      words.emplace_back(flyc::name(type), type);
    return choice<DType>(name, member, std::move(help), words, candidates);
  }

  /// A run-time dimension. It never changes the code, except through `select`.
  Declaration &size(std::string name, int64_t byDefault, std::string help = {}) {
    kernel.sizes.push_back({std::move(name), std::to_string(byDefault), std::move(help)});
    return *this;
  }

  /// A scalar argument.
  Declaration &scalar(std::string name, SettingValue byDefault, std::string help = {}) {
    kernel.scalars.push_back({std::move(name), std::move(byDefault.text), std::move(help)});
    return *this;
  }

  /// `void(Config &, const Request &)` fills in the configuration for a target and sizes. It finds
  /// the user's parameters already set, and they are set again after it.
  template <typename F>
  Declaration &select(F hook) {
    kernel.select = [hook = std::move(hook)](void *config, const Request &request) {
      hook(typed(config), request);
    };
    return *this;
  }

  /// `std::string(const Config &, const Request &)` says in a line why `select` chose as it did.
  template <typename F>
  Declaration &explain(F hook) {
    kernel.explain = [hook = std::move(hook)](const void *config, const Request &request) {
      return hook(typed(config), request);
    };
    return *this;
  }

  /// `void(HostArgs &)` finds every input filled with seeded random values, and overwrites those
  /// that need structure, such as shuffled weights or scales.
  template <typename F>
  Declaration &inputs(F hook) {
    kernel.inputs = erased<HostArgs &>(std::move(hook));
    return *this;
  }

  /// For estimates, which have no full-size data. `void(HostArgs &)` finds no tensors, and adds the
  /// small inputs that steer control flow or addresses. The others read as zeros.
  template <typename F>
  Declaration &steering(F hook) {
    kernel.steering = erased<HostArgs &>(std::move(hook));
    return *this;
  }

  /// `void(HostArgs &)` computes the outputs from the inputs as the kernel gets them. It may put an
  /// array of a wider type in an output's place. Elements that it skips must stay unwritten.
  template <typename F>
  Declaration &reference(F hook) {
    kernel.reference = erased<HostArgs &>(std::move(hook));
    return *this;
  }

  /// For one output, or for all, in place of `defaultTolerance`.
  Declaration &tolerance(Tolerance fixed, const std::string &output = {}) {
    return tolerance([=](const HostArgs &) { return fixed; }, output);
  }

  /// `Tolerance(const HostArgs &)` sees the inputs and the expected outputs.
  template <typename F>
  Declaration &tolerance(F hook, const std::string &output = {}) {
    kernel.tolerances[output] = erased<const HostArgs &>(std::move(hook));
    return *this;
  }

  /// Settings that become a test on each of `targets`, or on every target.
  Declaration &example(Settings settings, std::vector<std::string> targets = {}) {
    kernel.examples.push_back({std::move(settings), std::move(targets)});
    return *this;
  }

  /// A full-size case on each of `targets`, or on every target. The gate holds it to a golden, and
  /// `flyc tune --workloads` tunes it.
  Declaration &workload(Settings settings, std::vector<std::string> targets = {}) {
    kernel.workloads.push_back({std::move(settings), std::move(targets)});
    return *this;
  }

  /// A size that changes from call to call. What was tuned at one value of it serves the others
  /// that round up to the same power of two.
  Declaration &bucketed(std::string size) {
    kernel.bucketedSizes.push_back(std::move(size));
    return *this;
  }

  /// `bool(const Config &, const Request &)` is true for a selected configuration that the tuner
  /// need not try.
  template <typename F>
  Declaration &prune(F hook) {
    kernel.prune = [hook = std::move(hook)](const void *config, const Request &request) {
      return hook(typed(config), request);
    };
    return *this;
  }

  /// `Work(const Settings &)` sees every parameter and size.
  Declaration &work(std::function<Work(const Settings &)> hook) {
    kernel.work = std::move(hook);
    return *this;
  }

  /// Takes the place of `runTrial`, for a kernel that one launch on one device cannot test.
  template <typename F>
  Declaration &trial(F hook) {
    kernel.trial = std::move(hook);
    return *this;
  }

  /// Takes the place of `estimate`, for a kernel that sets up its own ranks.
  template <typename F>
  Declaration &estimate(F hook) {
    kernel.estimate = std::move(hook);
    return *this;
  }

private:
  static Config &typed(void *config) { return *static_cast<Config *>(config); }
  static const Config &typed(const void *config) { return *static_cast<const Config *>(config); }

  template <typename First, typename F>
  static auto erased(F hook) {
    return [hook = std::move(hook)](First first, [[maybe_unused]] const void *config) {
      if constexpr (std::is_invocable_v<F, First, const Config &>)
        return hook(first, typed(config));
      else
        return hook(first);
    };
  }

  RegisteredKernel::Param &addParam(const std::string &name, std::string help) {
    return kernel.params.emplace_back(RegisteredKernel::Param{{}, name, std::move(help)});
  }

  RegisteredKernel &kernel;
};

class Registry {
public:
  template <typename Config>
  Declaration<Config> add(std::string name, void (*source)(Kernel &, const Config &),
                          std::string summary = {}) {
    return declare<Config>(std::move(name), std::move(summary)).source(source);
  }

  Declaration<NoConfig> add(std::string name, const std::function<void(Kernel &)> &source,
                            std::string summary = {}) {
    return declare<NoConfig>(std::move(name), std::move(summary)).source(source);
  }

  /// A kernel's host side alone. A name may be declared once.
  template <typename Config = NoConfig>
  Declaration<Config> declare(std::string name, std::string summary = {}) {
    RegisteredKernel &kernel = insert(std::move(name), std::move(summary));
    kernel.makeConfig = [] { return std::make_shared<Config>(); };
    return Declaration<Config>(kernel);
  }

  /// Gives each kernel that is registered by now its rows of a tuning table, which is `text` as
  /// `flyc tune` wrote it. Errors name `fileName`.
  void addTuning(std::string_view text, const std::string &fileName);

  /// In the order of registration.
  std::vector<std::string> names() const;
  bool contains(std::string_view name) const;
  /// A `UsageError` with the nearest name if there is no such kernel.
  std::shared_ptr<const RegisteredKernel> get(std::string_view name) const;
  Variant variant(std::string_view name, std::string_view arch, const Settings &given = {}) const;

private:
  RegisteredKernel &insert(std::string name, std::string summary);

  std::vector<std::shared_ptr<RegisteredKernel>> kernels;
};

} // namespace flyc

/// What a plugin or a `.cpp` source defines to add its kernels.
extern "C" void flycRegister(flyc::Registry &registry);

/// Every plugin carries a copy, by which one built against other headers is refused. The number
/// rises with each minor release, and whenever a public type changes its layout.
extern "C" [[gnu::used]] inline int flycPluginVersion() { return 3; }
#pragma GCC visibility pop
