#include "mega_moe/AllRanks.h"

#include "mega_moe/Group.h"
#include "mega_moe/Targets.h"

namespace flyc::mega_moe {
namespace {

using Inputs = std::map<std::string, HostArray>;

std::vector<Device> devicesLike(Device first, int ranks) {
  demand(first.isEmulated() || Device::count() >= ranks,
         std::to_string(ranks) + " ranks need as many GPUs, and there are " +
             std::to_string(Device::count()) + "; use fewer ranks, or the emulator");
  std::vector<Device> devices;
  devices.reserve(ranks);
  for (int i = 0; i < ranks; ++i)
    devices.push_back(first.isEmulated() ? Device::emulate(first.arch(), i) : Device::open(i));
  return devices;
}

/// The configuration that the variant's code was built from.
MegaMoeConfig configOf(const Variant &variant, const Settings &settings) {
  MegaMoeConfig config = *static_cast<const MegaMoeConfig *>(variant.config());
  config.clampLimit = settings.real("clamp_limit");
  return chooseMegaMoe(Target::get(variant.arch()), config);
}

MegaMoeCompiler always(const Artifact &artifact) {
  return [=](const MegaMoeConfig &, const std::string &) { return artifact; };
}

void requireOnlyTokens(const Inputs &inputs) {
  for (const auto &[name, array] : inputs)
    if (name != "x" && name != "ids" && name != "weights")
      throw UsageError("mega_moe: only x, ids and weights can be given, and every rank gets the "
                       "same; to pass your own " +
                       name + ", use the MegaMoe class");
}

void replaceIfGiven(HostArray &made, const Inputs &inputs, const std::string &name) {
  const auto given = inputs.find(name);
  if (given == inputs.end())
    return;
  demand(given->second.type() == made.type() && given->second.shape() == made.shape(),
         name + " must be " + made.describe() + ", but is " + given->second.describe());
  made = given->second;
}

OutputCheck distanceFromOracle(const MegaMoeConfig &config, const HostArray &out,
                               const HostArray &oracle) {
  const HostArray error = HostArray::fromValues(f64, {1}, {ref::relativeL2(out, oracle)});
  const Tolerance floor{.absolute = ref::largestRelativeL2(config.type)};
  return {"relative L2 against the unquantised oracle", floor, compare(error, {f64, {1}}, floor)};
}

} // namespace

Trial runOnAllRanks(const Function &function, const Variant &variant, const Settings &given,
                    const TrialOptions &options) {
  constexpr int enoughTokensForL2 = 64;
  requireOnlyTokens(options.inputs);
  given.requireAmong(variant.kernel().settingNames());
  Trial trial{{variant.arch(), variant.kernel().withDefaultInputs(given), options.seed}};
  HostArgs &arguments = trial.arguments;
  arguments.settings.update(variant.params());
  const MegaMoeConfig config = configOf(variant, arguments.settings);

  MegaMoeGroup group(devicesLike(function.device(), config.ranks), config,
                     always(function.artifact()), {.cached = function.device().isEmulated()});
  group.rank(0).prepare(arguments.size("M"));
  const MegaMoeExperts experts = MegaMoeExperts::random(config, options.seed);
  std::vector<MegaMoeBatch> batches =
      MegaMoeBatch::random(config, std::vector(config.ranks, arguments.size("M")), options.seed);
  for (MegaMoeBatch &batch : batches) {
    replaceIfGiven(batch.x, options.inputs, "x");
    replaceIfGiven(batch.ids, options.inputs, "ids");
    replaceIfGiven(batch.weights, options.inputs, "weights");
  }
  const MegaMoeBatch all = MegaMoeBatch::joined(batches);
  const HostArray out = group.run({{experts, batches}}, {.graph = options.graph}).front();
  arguments.tensors = {{"x", all.x}, {"ids", all.ids}, {"weights", all.weights}, {"out", out}};
  if (!options.check)
    return trial;

  trial.checks.push_back(
      {"out", {}, ref::megaMoe(variant.arch(), config, experts, all).compare(out)});
  // The floors were set for random tokens, and say little about a few.
  if (out.extent(0) >= enoughTokensForL2 && options.inputs.empty())
    trial.checks.push_back(
        distanceFromOracle(config, out, ref::megaMoeOracle(config, experts, all)));
  return trial;
}

Estimate estimateOnAllRanks(const Artifact &artifact, const Variant &variant, const Settings &given,
                            const EstimateOptions &options) {
  requireOnlyTokens(options.inputs);
  const Settings settings = variant.kernel().withDefaultInputs(given);
  const MegaMoeConfig config = configOf(variant, settings);
  const MegaMoeGroup group(devicesLike(Device::emulate(variant.arch()), config.ranks), config,
                           always(artifact));
  group.rank(0).prepare(settings.integer("M"));
  std::vector<HostArray> ids;
  for (int rank = 0; rank < config.ranks; ++rank) {
    ids.push_back(MegaMoeBatch::randomIds(config, settings.integer("M"), /*seed=*/rank));
    replaceIfGiven(ids.back(), options.inputs, "ids");
  }
  return group.estimate(ids, options);
}

} // namespace flyc::mega_moe
