// Arenas and their layouts. flyc._distributed knows torch.distributed.
#include "flyc/Arena.h"
#include "Bindings.h"
#include "Tensor.h"

#include <pybind11/stl.h>

namespace flyc::python {
namespace {

using namespace py::literals;

py::module_ distributedModule() { return py::module_::import("flyc._distributed"); }

/// By value: a layout handed out by reference could change under its arena.
ArenaLayout layoutOf(const Arena &arena) { return arena.layout(); }

Arena joinWith(const ArenaLayout &layout, const py::function &allGather, int rank, int ranks,
               Device device, bool cached) {
  auto gather = [&](std::span<const std::byte> mine) {
    const py::gil_scoped_acquire locked;
    std::vector<std::byte> all;
    for (const py::handle part :
         allGather(py::bytes(reinterpret_cast<const char *>(mine.data()), mine.size()))) {
      if (!py::isinstance<py::bytes>(part))
        throw py::type_error("the all-gather must give one bytes object for each rank");
      const auto text = part.cast<std::string>();
      const auto bytes = std::as_bytes(std::span(text));
      all.insert(all.end(), bytes.begin(), bytes.end());
    }
    return all;
  };
  const py::gil_scoped_release unlocked;
  return Arena::join(device, rank, ranks, layout, gather, {.cached = cached});
}

Arena joinGroup(const ArenaLayout &layout, const py::object &group, std::optional<Device> device,
                bool cached) {
  const py::module_ distributed = distributedModule();
  const py::object member = distributed.attr("Member")(group);
  return joinWith(layout, member.attr("all_gather"), member.attr("rank").cast<int>(),
                  member.attr("ranks").cast<int>(),
                  device ? *device : distributed.attr("current_device")().cast<Device>(), cached);
}

void synchronize(const Arena &arena, const py::object &stream, double timeout) {
  std::vector<Stream> streams;
  if (py::isinstance<Stream>(stream))
    streams.push_back(stream.cast<Stream>());
  else
    for (const py::handle handle : distributedModule().attr("streams")(arena.device(), stream))
      streams.push_back(
          Stream::borrow(arena.device(), reinterpret_cast<void *>(handle.cast<uintptr_t>())));
  const py::gil_scoped_release unlocked;
  for (const Stream &each : streams)
    arena.synchronize(each, std::chrono::duration<double>(timeout));
}

void bindLayout(py::module_ &module) {
  py::class_<ArenaLayout>(module, "ArenaLayout")
      .def(py::init<>())
      .def(
          "add",
          [](const py::object &self, const std::string &name, const std::vector<int64_t> &shape,
             const py::object &dtype, std::optional<int64_t> offset) {
            const DType type =
                dtypeNamed(tensorsModule().attr("dtype_name")(dtype).cast<std::string>());
            if (auto &layout = self.cast<ArenaLayout &>(); offset)
              layout.addAt(*offset, name, type, shape);
            else
              layout.add(name, type, shape);
            return self;
          },
          "name"_a, "shape"_a, "dtype"_a, py::kw_only(), "offset"_a = py::none())
      .def("offset", &ArenaLayout::offset, "name"_a)
      .def_property_readonly("bytes", &ArenaLayout::bytes)
      .def_property_readonly("names", [](const ArenaLayout &self) {
        py::list names;
        for (const ArenaLayout::Region &region : self.regions())
          names.append(region.name);
        return names;
      });
}

} // namespace

void bindArenas(py::module_ &module) {
  bindLayout(module);
  py::class_<Arena>(module, "Arena")
      .def_static(
          "create",
          [](const ArenaLayout &layout, const std::vector<Device> &devices, bool cached) {
            return Arena::create(devices, layout, {.cached = cached});
          },
          "layout"_a, "devices"_a, py::kw_only(), "cached"_a = false, ReleaseGil())
      .def_static("join", &joinGroup, "layout"_a, "group"_a = py::none(), "device"_a = py::none(),
                  py::kw_only(), "cached"_a = false)
      .def_static("join_with", &joinWith, "layout"_a, "all_gather"_a, "rank"_a, "ranks"_a,
                  "device"_a, py::kw_only(), "cached"_a = false)
      .def_static(
          "adopt",
          [](const ArenaLayout &layout, const std::vector<uintptr_t> &addresses, int rank,
             Device device) {
            std::vector<void *> bases;
            bases.reserve(addresses.size());
            for (uintptr_t address : addresses)
              bases.push_back(reinterpret_cast<void *>(address));
            return Arena::adopt(device, rank, bases, layout);
          },
          "layout"_a, "bases"_a, "rank"_a, "device"_a, ReleaseGil())
      .def_static(
          "adopt_window",
          [](const ArenaLayout &layout, uintptr_t window, int ranks, Device device) {
            return Arena::adoptWindow(device, reinterpret_cast<void *>(window), ranks, layout);
          },
          "layout"_a, "window"_a, "ranks"_a, "device"_a, ReleaseGil())
      .def_property_readonly("device", &Arena::device)
      .def_property_readonly("rank", &Arena::rank)
      .def_property_readonly("ranks", &Arena::ranks)
      .def_property_readonly("layout", &layoutOf)
      .def_property_readonly("peers", [](const Arena &self) { return self.peers(); })
      .def(
          "address",
          [](const Arena &self, int peer, const std::string &region) {
            return reinterpret_cast<uintptr_t>(self.address(peer, region));
          },
          "peer"_a, "region"_a)
      .def("region", &Arena::region, "name"_a)
      .def("synchronize", &synchronize, "stream"_a = py::none(), py::kw_only(),
           "timeout"_a = std::chrono::duration<double>(Arena::defaultTimeout).count())
      .def("__repr__", [](const Arena &self) {
        return py::str("<flyc.Arena of {} bytes: rank {} of {}>")
            .format(self.layout().bytes(), self.rank(), self.ranks());
      });
}

} // namespace flyc::python
