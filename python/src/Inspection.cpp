// The static checker and the statistics, as read-only records.
#include "Bindings.h"
#include "Strings.h"
#include "flyc/Check.h"

#include <pybind11/stl.h>

namespace flyc::python {
namespace {

std::span<const std::byte> bytesOf(const std::string &data) {
  return std::as_bytes(std::span(data));
}

} // namespace

void bindChecker(py::module_ &module) {
  py::class_<Finding>(module, "Finding")
      .def_readonly("id", &Finding::id)
      .def_property_readonly("is_error",
                             [](const Finding &self) { return self.severity == Severity::Error; })
      .def_readonly("kernel", &Finding::kernel)
      .def_readonly("address", &Finding::address)
      .def_readonly("instruction", &Finding::instruction)
      .def_property_readonly("file", [](const Finding &self) { return toStr(self.file); })
      .def_readonly("line", &Finding::line)
      .def_property_readonly("message", [](const Finding &self) { return toStr(self.message); })
      .def_property_readonly("notes",
                             [](const Finding &self) {
                               py::list notes;
                               for (const std::string &note : self.notes)
                                 notes.append(toStr(note));
                               return notes;
                             })
      .def("__repr__", [](const Finding &self) { return toStr(self.str()); });
  py::class_<CheckReport>(module, "CheckReport")
      .def_readonly("arch", &CheckReport::arch)
      .def_readonly("kernels", &CheckReport::kernels)
      .def_readonly("findings", &CheckReport::findings)
      .def_readonly("unanalysed", &CheckReport::unanalysed)
      .def_property_readonly("has_errors", &CheckReport::hasErrors);
  module.def("check", [](const std::string &data) { return check(bytesOf(data)); }, ReleaseGil());
  module.def("disassemble", [](const std::string &data, bool withSource) {
    return toStr([&] {
      const py::gil_scoped_release unlocked;
      return disassemble(bytesOf(data), withSource);
    }());
  });
}

void bindStatistics(py::module_ &module) {
  py::class_<InstructionMix>(module, "InstructionMix")
      .def_readonly("total", &InstructionMix::total)
      .def_readonly("matrix", &InstructionMix::matrix)
      .def_readonly("valu", &InstructionMix::valu)
      .def_readonly("salu", &InstructionMix::salu)
      .def_readonly("smem", &InstructionMix::smem)
      .def_readonly("lds", &InstructionMix::lds)
      .def_readonly("vmem", &InstructionMix::vmem)
      .def_readonly("waitcnt", &InstructionMix::waitcnt)
      .def_readonly("nop", &InstructionMix::nop)
      .def_readonly("barrier", &InstructionMix::barrier)
      .def_readonly("branch", &InstructionMix::branch)
      .def_readonly("other", &InstructionMix::other)
      .def_readonly("transcendental", &InstructionMix::transcendental)
      .def_readonly("agpr_moves", &InstructionMix::agprMoves)
      .def_readonly("loads_to_lds", &InstructionMix::loadsToLds)
      .def_readonly("scratch_accesses", &InstructionMix::scratchAccesses)
      .def_readonly("nop_wait_states", &InstructionMix::nopWaitStates)
      .def_readonly("opcodes", &InstructionMix::opcodes);
  py::class_<LoopStats>(module, "LoopStats")
      .def_readonly("address", &LoopStats::address)
      .def_readonly("steady_path", &LoopStats::steadyPath)
      .def_readonly("body", &LoopStats::body);
  py::class_<RegisterCounts>(module, "RegisterCounts")
      .def_readonly("vgprs", &RegisterCounts::vgprs)
      .def_readonly("agprs", &RegisterCounts::agprs)
      .def_readonly("sgprs", &RegisterCounts::sgprs);
  py::class_<KernelStats>(module, "KernelStats")
      .def_readonly("name", &KernelStats::name)
      .def_readonly("wave_size", &KernelStats::waveSize)
      .def_readonly("code_bytes", &KernelStats::codeBytes)
      .def_readonly("declared", &KernelStats::declared)
      .def_readonly("used", &KernelStats::used)
      .def_readonly("vgpr_spills", &KernelStats::vgprSpills)
      .def_readonly("sgpr_spills", &KernelStats::sgprSpills)
      .def_readonly("lds_bytes", &KernelStats::ldsBytes)
      .def_readonly("scratch_bytes", &KernelStats::scratchBytes)
      .def_readonly("occupancy", &KernelStats::occupancy)
      .def_readonly("occupancy_limit", &KernelStats::occupancyLimit)
      .def_readonly("loops", &KernelStats::loops)
      .def_readonly("waterfall_loops", &KernelStats::waterfallLoops)
      .def_readonly("undecoded_words", &KernelStats::undecodedWords)
      .def_readonly("instructions", &KernelStats::instructions)
      .def_readonly("hot_loop", &KernelStats::hotLoop);
  py::class_<CodeObjectStats>(module, "CodeObjectStats")
      .def_readonly("arch", &CodeObjectStats::arch)
      .def_readonly("kernels", &CodeObjectStats::kernels);
  module.def("stats", [](const std::string &data) { return stats(bytesOf(data)); }, ReleaseGil());
}

} // namespace flyc::python
