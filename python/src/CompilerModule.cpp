// flyc._compiler: the registry, the compiler and the checker. _compiler.pyi documents it.
#include "Bindings.h"
#include "Registry/BlameRow.h"
#include "Strings.h"
#include "Support/Files.h"
#include "Support/Spelling.h"
#include "flyc/Jit.h"
#include "flyc/Runtime.h"
#include "flyc/kernels/Library.h"

#include <pybind11/stl.h>

namespace flyc::python {
namespace {

using namespace py::literals;

/// pybind11 cannot hold a pointer to const.
struct Source {
  std::shared_ptr<const RegisteredKernel> kernel;
};

struct Traced {
  Program program;
  /// As `Variant::tunedBy` gives it.
  std::string tunedBy;
};

std::vector<std::string> settingNamesOf(const Source &source) {
  std::vector<std::string> names = source.kernel->settingNames();
  // A scalar's value is given at each call, so setting one beforehand would do nothing.
  for (const RegisteredKernel::Input &scalar : source.kernel->scalars)
    std::erase(names, scalar.name);
  return names;
}

std::vector<Source> sourcesIn(const Registry &registry) {
  std::vector<Source> sources;
  for (const std::string &name : registry.names())
    sources.push_back({registry.get(name)});
  return sources;
}

template <typename Enum>
Enum choose(const char *option, const std::string &word,
            std::initializer_list<std::pair<const char *, Enum>> choices) {
  std::vector<std::string> words;
  for (const auto &choice : choices)
    words.emplace_back(choice.first);
  return choices.begin()[Settings{{option, word}}.choice(option, words)].second;
}

void bindSources(py::module_ &module) {
  py::class_<Source>(module, "Source")
      .def_property_readonly("name", [](const Source &self) { return self.kernel->name; })
      .def_property_readonly("summary",
                             [](const Source &self) { return toStr(self.kernel->summary); })
      .def_property_readonly("selectors",
                             [](const Source &self) {
                               std::vector<std::string> names;
                               if (self.kernel->select)
                                 for (const RegisteredKernel::Input &size : self.kernel->sizes)
                                   names.push_back(size.name);
                               return names;
                             })
      .def_property_readonly("setting_names", &settingNamesOf)
      .def(
          "check_names",
          [](const Source &self, const Texts &settings) {
            settingsOf(settings).requireAmong(settingNamesOf(self));
          },
          "settings"_a)
      .def(
          "trace",
          [](const Source &self, const std::string &arch, const Texts &settings) {
            const Variant variant(self.kernel, arch, settingsOf(settings));
            return Traced{trace(variant), variant.tunedBy()};
          },
          "arch"_a, "settings"_a, ReleaseGil());

  module.def("library", [] {
    Registry registry;
    registerLibrary(registry);
    return sourcesIn(registry);
  });
  module.def(
      "load_plugin",
      [](const std::string &path, const std::vector<std::string> &flags) {
        Registry registry;
        const Plugin plugin = [&] {
          const py::gil_scoped_release unlocked;
          return loadPlugin(registry, path, {.flags = flags});
        }();
        return std::pair(sourcesIn(registry), toStr(plugin.warnings));
      },
      "path"_a, "flags"_a);
  module.def(
      "read_text", [](const std::string &path) { return toStr(readTextFile(path)); }, "path"_a);
  module.def(
      "check_name",
      [](const std::string &what, const std::string &name, const std::vector<std::string> &valid) {
        if (std::ranges::find(valid, name) == valid.end())
          throw UsageError(unknownName(what, name, valid));
      },
      "what"_a, "name"_a, "valid"_a);
}

void bindCompiling(py::module_ &module) {
  py::class_<Traced>(module, "Program")
      .def_static(
          "parse",
          [](std::string_view text, std::string_view fileName, std::string_view arch) {
            return Traced{Program::parse(text, fileName, arch)};
          },
          "text"_a, "file_name"_a, "arch"_a, ReleaseGil())
      .def("signature", [](const Traced &self) { return self.program.signature(); })
      .def(
          "emit",
          [](const Traced &self, const std::string &stage) {
            return emit(self.program, choose<Stage>("stage", stage,
                                                    {{"fly", Stage::Fly},
                                                     {"rocdl", Stage::Rocdl},
                                                     {"nvvm", Stage::Nvvm},
                                                     {"llvm", Stage::Llvm}}));
          },
          "stage"_a, ReleaseGil())
      .def(
          "compile",
          [](const Traced &self, const std::vector<std::string> &allow, bool strict) {
            CompileLog log;
            const Artifact artifact = blamingRow(self.tunedBy, [&] {
              return compile(self.program, {.allow = allow, .strict = strict}, &log);
            });
            return std::pair(artifact, log.findings);
          },
          "allow"_a, "strict"_a, ReleaseGil());
  module.def(
      "isa",
      [](const Artifact &artifact) {
        return toStr([&] {
          const py::gil_scoped_release unlocked;
          return isNvidia(artifact.plan().arch)
                     ? std::string(artifact.ptx())
                     : disassemble(artifact.bytes(), /*withSource=*/true);
        }());
      },
      "artifact"_a);
}

} // namespace
} // namespace flyc::python

PYBIND11_MODULE(_compiler, module) {
  using namespace flyc::python;
  bindCompiling(module);
  bindSources(module);
  bindChecker(module);
  bindStatistics(module);
}
