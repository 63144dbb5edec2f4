// HIP's calls that launch kernels, with the checks that hardware and runtime make.
#include "Emulator/Core/Machine.h"
#include "Emulator/Hip/Platform.h"

#include <cstring>

namespace flyc::emu {
namespace {

constexpr size_t mostArgumentBytes = size_t(1) << 20;

/// hipLaunchAttribute.
struct LaunchAttribute {
  enum class Id : int { Ignored = 0, Cooperative = 2, ClusterSize = 4, Priority = 8 } id;
  alignas(8) std::array<uint32_t, 16> value;
};

/// HIP_LAUNCH_CONFIG.
struct LaunchConfig {
  Dim3 grid;
  Dim3 block;
  unsigned dynamicLdsBytes;
  Stream *stream;
  const LaunchAttribute *attributes;
  unsigned attributeCount;
};

std::string toString(Dim3 size) { return fmt::format("{}x{}x{}", size.x, size.y, size.z); }

bool differs(Dim3 size, const std::vector<uint32_t> &declared) {
  return !declared.empty() && declared != std::vector{size.x, size.y, size.z};
}

/// `extra` is a list of keys and values: 1 and the buffer, 2 and its size, then 3.
std::vector<std::byte> unpackExtra(void **extra) {
  if (addressOf(extra[0]) != 1 || addressOf(extra[2]) != 2 || addressOf(extra[4]) != 3)
    refuse(HipError::InvalidValue, "`extra` must be {{1, buffer, 2, &size, 3}}");
  size_t size = required(static_cast<const size_t *>(extra[3]));
  if (size > mostArgumentBytes)
    refuse(HipError::InvalidValue, "{} bytes of arguments are too many", size);
  if (size == 0)
    return {};
  const std::byte *buffer = &required(static_cast<const std::byte *>(extra[1]));
  return {buffer, buffer + size};
}

std::vector<std::byte> packArguments(const isa::Kernel &kernel, void **pointers) {
  if (pointers && !kernel.hasMetadata)
    refuse(HipError::InvalidValue, "{} has no metadata to place its arguments by; use `extra`",
           kernel.name);
  std::vector<std::byte> packed;
  for (const isa::KernelArgument &argument : kernel.metadata.arguments) {
    if (argument.isHidden())
      continue;
    size_t end = size_t(argument.offset) + argument.size;
    if (!pointers || !*pointers || end > mostArgumentBytes)
      refuse(HipError::InvalidValue, "{} lacks its argument at offset {}", kernel.name,
             argument.offset);
    packed.resize(std::max(packed.size(), end));
    std::memcpy(packed.data() + argument.offset, *pointers++, argument.size);
  }
  return packed;
}

void checkSizes(const Dispatch &dispatch) {
  const Program &program = *dispatch.program;
  Dim3 grid = dispatch.workgroups;
  Dim3 block = dispatch.block;
  if (std::min({grid.x, grid.y, grid.z, block.x, block.y, block.z}) == 0)
    refuse(HipError::InvalidValue, "grid {} or block {} is empty", toString(grid), toString(block));
  if (std::max({block.x, block.y, block.z}) > 1024 || block.volume() > 1024)
    refuse(HipError::InvalidValue, "block {} has more than 1024 threads", toString(block));
  if (block.volume() > program.mostThreads())
    refuse(HipError::LaunchFailure, "block {} has more than the {} threads that {} declares",
           toString(block), program.mostThreads(), program.kernel().name);
  if (differs(block, program.kernel().metadata.requiredWorkgroupSize))
    refuse(HipError::InvalidValue, "block {} is not the one that {} requires", toString(block),
           program.kernel().name);
  if (grid.x > INT32_MAX || grid.y > 65536 || grid.z > 65536 ||
      uint64_t(grid.x) * block.x > UINT32_MAX)
    refuse(HipError::InvalidConfiguration, "grid {} of block {} is too large", toString(grid),
           toString(block));
}

void checkResources(const Dispatch &dispatch) {
  const Program &program = *dispatch.program;
  const isa::KernelDescriptor &descriptor = program.descriptor();
  uint64_t lds = uint64_t(descriptor.ldsBytes) + dispatch.dynamicLdsBytes;
  if (lds > isa::maxLdsBytes(program.arch()))
    refuse(HipError::InvalidValue, "{} needs {} bytes of LDS, but a workgroup can have {}",
           program.kernel().name, lds, isa::maxLdsBytes(program.arch()));
  if (workgroupsPerUnit(program.arch(), descriptor, dispatch.wavesPerWorkgroup(), lds) == 0)
    refuse(HipError::LaunchOutOfResources, "{} waves of {} registers do not fit on a compute unit",
           dispatch.wavesPerWorkgroup(), descriptor.allocatedVgprs);
  constexpr uint32_t mostScratchBytes = 1 << 21;
  if (descriptor.scratchBytes > mostScratchBytes ||
      std::max(descriptor.kernargBytes, program.kernel().metadata.kernargBytes) > mostArgumentBytes)
    refuse(HipError::LaunchOutOfResources, "{} declares more scratch or arguments than is possible",
           program.kernel().name);
}

void checkClusters(const Dispatch &dispatch) {
  constexpr uint32_t mostWorkgroups = 16;
  Dim3 cluster = dispatch.cluster;
  Dim3 grid = dispatch.workgroups;
  if (dispatch.hasClusters && dispatch.program->arch() != Arch::Gfx1250)
    refuse(HipError::NotSupported, "{} has no clusters", isa::archName(dispatch.program->arch()));
  if (std::max({cluster.x, cluster.y, cluster.z}) > mostWorkgroups || cluster.volume() == 0 ||
      cluster.volume() > mostWorkgroups)
    refuse(HipError::InvalidValue, "cluster {} must have 1 to {} workgroups", toString(cluster),
           mostWorkgroups);
  if (grid.x % cluster.x != 0 || grid.y % cluster.y != 0 || grid.z % cluster.z != 0)
    refuse(HipError::InvalidValue, "grid {} is no multiple of cluster {}", toString(grid),
           toString(cluster));
}

void chooseClusters(Dispatch &dispatch, std::span<const LaunchAttribute> attributes) {
  const std::vector<uint32_t> &declared = dispatch.program->kernel().metadata.clusterSize;
  if (declared.size() == 3 && declared[0] != 0)
    dispatch.cluster = {declared[0], declared[1], declared[2]};
  bool isFixed = dispatch.cluster.volume() != 1;
  for (const LaunchAttribute &attribute : attributes) {
    using Id = LaunchAttribute::Id;
    // Every launch may wait for its own workgroups here, and priorities change no result.
    if (attribute.id == Id::Ignored || attribute.id == Id::Cooperative ||
        attribute.id == Id::Priority)
      continue;
    if (attribute.id != Id::ClusterSize)
      refuse(HipError::NotSupported, "the emulator has no launch attribute {}", int(attribute.id));
    dispatch.cluster = {attribute.value[0], attribute.value[1], attribute.value[2]};
    if (isFixed && differs(dispatch.cluster, declared))
      refuse(HipError::InvalidValue, "cluster {} is not the one that the kernel requires",
             toString(dispatch.cluster));
  }
  dispatch.hasClusters = dispatch.cluster.volume() != 1;
}

void launch(Platform &platform, const LaunchConfig &config, const Function *handle, void **pointers,
            void **extra) {
  std::shared_ptr<Function> function = platform.functions.at(handle);
  std::shared_ptr<Stream> stream = platform.stream(config.stream);
  const Device &device = platform.currentDevice();
  if (stream->device != &device)
    refuse(HipError::InvalidHandle, "the stream is device {}'s, but device {} is current",
           stream->device->ordinal, device.ordinal);
  if (function->module->device != &device)
    refuse(HipError::InvalidDevice, "the kernel was loaded on device {}, but device {} is current",
           function->module->device->ordinal, device.ordinal);
  if (pointers && extra)
    refuse(HipError::InvalidValue, "give the arguments as pointers or in `extra`, not both");

  Dispatch dispatch = {.program = function->program,
                       .workgroups = config.grid,
                       .block = config.block,
                       .dynamicLdsBytes = config.dynamicLdsBytes};
  if (config.attributeCount != 0)
    required(config.attributes);
  chooseClusters(dispatch, {config.attributes, config.attributeCount});
  checkSizes(dispatch);
  checkResources(dispatch);
  checkClusters(dispatch);
  dispatch.arguments =
      extra ? unpackExtra(extra) : packArguments(dispatch.program->kernel(), pointers);
  platform.submit(stream, {.dispatch = std::make_shared<Dispatch>(std::move(dispatch))});
}

} // namespace

FLYC_HIP_CALL hipModuleLaunchKernel(Function *function, unsigned gridX, unsigned gridY,
                                    unsigned gridZ, unsigned blockX, unsigned blockY,
                                    unsigned blockZ, unsigned dynamicLdsBytes, Stream *stream,
                                    void **pointers, void **extra) {
  LaunchConfig config = {{gridX, gridY, gridZ}, {blockX, blockY, blockZ}, dynamicLdsBytes, stream};
  return call([&](Platform &platform) { launch(platform, config, function, pointers, extra); });
}

FLYC_HIP_CALL hipDrvLaunchKernelEx(const void *config, Function *function, void **pointers,
                                   void **extra) {
  return call([&](Platform &platform) {
    launch(platform, required(static_cast<const LaunchConfig *>(config)), function, pointers,
           extra);
  });
}

} // namespace flyc::emu
