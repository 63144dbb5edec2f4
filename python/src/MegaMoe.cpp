// One rank of MegaMoE, under flyc.MegaMoe.
#include "flyc/kernels/MegaMoe.h"

#include "Bindings.h"
#include "Launcher.h"

#include <pybind11/functional.h>
#include <pybind11/stl.h>

namespace flyc::python {
namespace {

using namespace py::literals;
using Compiler = std::function<Artifact(const Texts &params, const std::string &arch)>;

MegaMoeConfig configOf(const Texts &texts) {
  return MegaMoeConfig::fromSettings(settingsOf(texts));
}

MegaMoe makeLayer(const Arena &arena, const Texts &settings, const Compiler &compiler) {
  return {configOf(settings), arena, [=](const MegaMoeConfig &config, const std::string &arch) {
            Texts params;
            for (const auto &[name, text] : config.params())
              params[name] = text;
            return compiler(params, arch);
          }};
}

/// Names and types, by which tensors are viewed and errors worded. The layer checks the shapes.
Plan argumentsOf(const MegaMoeConfig &config) {
  return {.name = "mega_moe",
          .parameters = {{.name = "x", .type = config.prequantized ? config.activations() : bf16},
                         {.name = "ids", .type = i32},
                         {.name = "weights", .type = f32},
                         {.name = "w1", .type = f4e2m1},
                         {.name = "scale_w1", .type = e8m0},
                         {.name = "w2", .type = f4e2m1},
                         {.name = "scale_w2", .type = e8m0},
                         {.name = "out", .kind = Parameter::Kind::Out, .type = bf16},
                         {.name = "scale_x", .type = e8m0}}};
}

void launch(const MegaMoe &layer, const py::args &positional, const py::kwargs &keywords) {
  const Plan plan = argumentsOf(layer.config());
  const Arena &arena = layer.arena();
  Call call(positional.ptr(), keywords.ptr());
  Call::Matches matches;
  call.match(plan, false, matches);
  std::vector<Argument> all(plan.parameters.size());
  for (size_t i = 0; i < all.size(); ++i) {
    if (!matches[i])
      continue;
    const Tensor &tensor = call.tensorFor(plan, plan.parameters[i], *matches[i]);
    if (!tensor.device && !arena.device().isEmulated())
      throw ArgumentError("mega_moe: its tensors are on the host, but its arena is on a GPU");
    all[i] = tensor.on(tensor.device.value_or(arena.device()));
  }

  const MegaMoeTokens tokens{all[0], all[1], all[2], all[8]};
  const MegaMoeWeights weights{all[3], all[4], all[5], all[6]};
  const Argument out = all[7];
  // A graph queues the work later, and host memory is lent before it is queued.
  if (Recording::current() || !call.leader() || !call.leader()->tensor.device) {
    // Another thread may be compiling for this layer, which needs the GIL.
    const py::gil_scoped_release unlocked;
    layer.check(tokens, weights, out);
  }
  queueWork(
      arena.device(), plan, call, {matches.data(), all.size()},
      [=](const Stream &stream) { layer(stream, tokens, weights, out); },
      [&](const Stream &stream) { arena.synchronize(stream); });
}

} // namespace

void bindMegaMoe(py::module_ &module) {
  py::class_<MegaMoe>(module, "MegaMoe")
      .def(py::init(&makeLayer), "arena"_a, "settings"_a, "compiler"_a)
      .def_static(
          "layout",
          [](const std::string &arch, const Texts &settings) {
            return MegaMoe::layout(arch, configOf(settings));
          },
          "arch"_a, "settings"_a)
      .def_property_readonly("hidden", [](const MegaMoe &self) { return self.config().hidden; })
      .def_property_readonly("intermediate",
                             [](const MegaMoe &self) { return self.config().intermediate; })
      .def_property_readonly("local_experts",
                             [](const MegaMoe &self) { return self.config().localExperts(); })
      .def(
          "prepare",
          [](const MegaMoe &self, std::optional<int64_t> tokens) {
            tokens ? self.prepare(*tokens) : self.prepare();
          },
          "tokens"_a, ReleaseGil())
      .def(
          "launches",
          [](const MegaMoe &self, int64_t tokens) {
            std::vector<std::tuple<std::string, int64_t, int, int64_t>> rows;
            for (const MegaMoe::Launch &each : self.launches(tokens))
              rows.emplace_back(each.name, each.blocks, each.waves, each.sharedBytes);
            return rows;
          },
          "tokens"_a, ReleaseGil())
      .def("launch", &launch);
}

} // namespace flyc::python
