// Estimates one launch of a code object that has no plan.
#include "flyc/Estimate.h"

#include "HipLibrary.h"
#include "State.h"
#include "Support/Fail.h"
#include "Support/Rounding.h"
#include "Support/Spelling.h"
#include "flyc/HostArray.h"
#include "flyc/Settings.h"

#include <fmt/format.h>

#include <algorithm>

namespace flyc {
namespace {

constexpr int64_t mostArgumentBytes = 1 << 16;

template <typename T>
std::vector<std::byte> bytesOf(T value) {
  const auto bytes = std::as_bytes(std::span(&value, 1));
  return {bytes.begin(), bytes.end()};
}

/// hipLaunchAttribute, for a cluster's size.
struct ClusterAttribute {
  int id = 4;
  alignas(8) std::array<uint32_t, 16> value;
};

/// HIP_LAUNCH_CONFIG.
struct LaunchConfig {
  std::array<uint32_t, 3> grid, block;
  uint32_t dynamicSharedBytes;
  void *stream;
  const ClusterAttribute *attributes;
  unsigned attributeCount;
};

std::string chooseSymbol(const std::string &given, const std::vector<std::string> &kernels) {
  if (kernels.empty())
    fail("the code object has no kernel");
  if (given.empty() && kernels.size() > 1)
    throw UsageError(fmt::format("choose one of the code object's kernels by its symbol: {}",
                                 fmt::join(kernels, ", ")));
  if (!given.empty() && !std::ranges::count(kernels, given))
    throw UsageError(unknownName("kernel", given, kernels));
  return given.empty() ? kernels[0] : given;
}

std::vector<std::byte> packArguments(const RawLaunch &launch, const Device::State &device,
                                     std::vector<Owned> &buffers) {
  std::vector<std::byte> packed;
  int64_t end = 0;
  for (const RawLaunch::Argument &argument : launch.arguments) {
    std::vector<std::byte> value = argument.bytes;
    if (argument.bufferBytes > 0) {
      if (std::ssize(value) > argument.bufferBytes)
        fail("a buffer of {} bytes cannot hold {}", argument.bufferBytes, value.size());
      void *address = buffers.emplace_back(device.allocate(argument.bufferBytes)).get();
      if (!value.empty())
        device.transfer(address, value.data(), value.size(), Driver::Direction::ToDevice);
      value = bytesOf(address);
    }
    const int64_t alignment = std::clamp<int64_t>(std::ssize(value), 1, 8);
    const int64_t offset = argument.offset >= 0 ? argument.offset : roundUp(end, alignment);
    if (offset > mostArgumentBytes - std::ssize(value))
      fail("an argument at offset {} lies beyond the {} bytes that a kernel may have", offset,
           mostArgumentBytes);
    end = offset + std::ssize(value);
    packed.resize(std::max(std::ssize(packed), end));
    std::ranges::copy(value, packed.begin() + offset);
  }
  return packed;
}

} // namespace

RawLaunch &RawLaunch::add(std::string_view word) {
  const size_t colon = word.find(':');
  if (colon == std::string_view::npos)
    throw UsageError(fmt::format("the argument '{}' must be [OFFSET=]TYPE:VALUE", word));
  Argument argument;
  std::string type(word.substr(0, colon));
  if (const size_t equals = type.find('='); equals != std::string::npos) {
    argument.offset =
        Settings{{"offset", type.substr(0, equals)}}.integer("offset", 0, mostArgumentBytes);
    type.erase(0, equals + 1);
  }

  const Settings value{{type, std::string(word.substr(colon + 1))}};
  if (type == "i32" || type == "u32") {
    const bool isSigned = type == "i32";
    argument.bytes = bytesOf(static_cast<uint32_t>(
        value.integer(type, isSigned ? INT32_MIN : 0, isSigned ? INT32_MAX : UINT32_MAX)));
  } else if (type == "i64" || type == "u64") {
    argument.bytes = bytesOf(value.integer(type, type == "i64" ? INT64_MIN : 0));
  } else if (type == "f32") {
    argument.bytes = bytesOf(static_cast<float>(value.real(type)));
  } else if (type == "buffer") {
    argument.bufferBytes = value.integer(type, 1);
  } else if (type == "npy") {
    const HostArray array = readNpy(value.text(type));
    const auto bytes = std::as_bytes(array.bytes());
    argument.bytes.assign(bytes.begin(), bytes.end());
    argument.bufferBytes = std::max<int64_t>(std::ssize(bytes), 1);
  } else {
    throw UsageError(
        unknownName("argument type", type, {"i32", "u32", "i64", "u64", "f32", "buffer", "npy"}));
  }
  arguments.push_back(std::move(argument));
  return *this;
}

Estimate estimate(std::span<const std::byte> codeObject, const RawLaunch &launch,
                  const EstimateOptions &options) {
  const HipLibrary &api = HipLibrary::emulator();
  std::string arch;
  std::vector<std::string> kernels;
  api.check(api.flycEmuInspect(codeObject.data(), codeObject.size(), &arch, &kernels),
            "reading the code object");
  const std::string symbol = chooseSymbol(launch.symbol, kernels);

  const Stream stream = Stream::create(Device::emulate(arch));
  const Device::State &device = stream.device().state();
  const Owned module = device.own(Driver::Resource::Module, device.driver->loadModule(codeObject));
  void *kernel = device.driver->findKernel(module.get(), symbol).handle;
  std::vector<Owned> buffers;
  std::vector<std::byte> arguments = packArguments(launch, device, buffers);

  const auto [x, y, z] = launch.cluster;
  const ClusterAttribute cluster{.value = {x, y, z}};
  const LaunchConfig config{launch.grid,     launch.block, launch.dynamicSharedBytes,
                            stream.handle(), &cluster,     x != 1 || y != 1 || z != 1};
  size_t size = arguments.size();
  void *extra[] = {reinterpret_cast<void *>(hip::launchBufferPointer), arguments.data(),
                   reinterpret_cast<void *>(hip::launchBufferSize), &size,
                   reinterpret_cast<void *>(hip::launchEnd)};
  auto queue = [&](int) {
    int previous = 0;
    api.hipGetDevice(&previous);
    api.hipSetDevice(device.ordinal);
    const int status = api.hipDrvLaunchKernelEx(&config, kernel, nullptr, extra);
    api.hipSetDevice(previous);
    api.check(status, "launching " + symbol);
  };
  return estimate(std::span(&stream, 1), queue, options);
}

} // namespace flyc
