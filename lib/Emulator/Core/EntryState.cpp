// What a kernel finds in its registers and in memory when it starts.
#include "Emulator/Core/EntryState.h"

#include "Emulator/Core/Cluster.h"
#include "Emulator/Memory/Access.h"

#include <algorithm>

namespace flyc::emu {
namespace {

unsigned rankOf(const Dispatch &dispatch) {
  if (dispatch.workgroups.z * dispatch.block.z > 1)
    return 3;
  return dispatch.workgroups.y * dispatch.block.y > 1 ? 2 : 1;
}

/// Remainders, global offsets and the pointers to services that there are none of are all zero.
uint64_t hiddenArgument(const Grid &grid, std::string_view kind) {
  const Dispatch &dispatch = grid.dispatch;
  const std::pair<std::string_view, uint64_t> values[] = {
      {"hidden_block_count_x", dispatch.workgroups.x},
      {"hidden_block_count_y", dispatch.workgroups.y},
      {"hidden_block_count_z", dispatch.workgroups.z},
      {"hidden_group_size_x", dispatch.block.x},
      {"hidden_group_size_y", dispatch.block.y},
      {"hidden_group_size_z", dispatch.block.z},
      {"hidden_grid_dims", rankOf(dispatch)},
      {"hidden_dynamic_lds_size", dispatch.dynamicLdsBytes},
      {"hidden_shared_base", sharedAperture >> 32},
      {"hidden_private_base", privateAperture >> 32},
      {"hidden_queue_ptr", addressOf(&grid.constants[Grid::queueOffset])},
  };
  for (auto [name, value] : values)
    if (name == kind)
      return value;
  return 0;
}

/// HSA's kernel dispatch packet.
struct DispatchPacket {
  uint16_t header;
  uint16_t dimensions;
  std::array<uint16_t, 4> workgroupSize;
  std::array<uint32_t, 3> gridSize;
  uint32_t scratchBytes;
  uint32_t ldsBytes;
  uint64_t kernelObject;
  uint64_t kernargAddress;
};

/// Returns the first SGPR after them.
unsigned writeUserSgprs(ResidentWave &wave) {
  const isa::KernelDescriptor &descriptor = wave.program().descriptor();
  const std::byte *constants = wave.grid->constants.data();
  unsigned next = descriptor.privateSegmentBuffer ? 4 : 0;
  auto addPair = [&](bool isEnabled, uint64_t value) {
    if (isEnabled) {
      wave.setSgprPair(next, value);
      next += 2;
    }
  };
  addPair(descriptor.dispatchPointer, addressOf(constants));
  addPair(descriptor.queuePointer, addressOf(constants + Grid::queueOffset));
  addPair(descriptor.kernargPointer, addressOf(constants + Grid::kernargOffset));
  addPair(descriptor.dispatchId, 0);
  addPair(descriptor.flatScratchInit, 0);
  if (descriptor.privateSegmentSize)
    wave.sgprs[next++] = descriptor.scratchBytes;

  constexpr unsigned mostPreloaded = 32;
  unsigned preloaded = std::min(descriptor.preloadDwords, mostPreloaded);
  std::memcpy(&wave.sgprs[next],
              constants + Grid::kernargOffset + descriptor.preloadOffsetDwords * 4, preloaded * 4);
  return std::max(next + preloaded, descriptor.userSgprCount);
}

void writeGfx9Ids(ResidentWave &wave, unsigned next) {
  const isa::KernelDescriptor &descriptor = wave.program().descriptor();
  Dim3 id = wave.workgroup->id;
  if (descriptor.workgroupIdX)
    wave.sgprs[next++] = id.x;
  if (descriptor.workgroupIdY)
    wave.sgprs[next++] = id.y;
  if (descriptor.workgroupIdZ)
    wave.sgprs[next++] = id.z;
  if (descriptor.workgroupInfo)
    wave.sgprs[next] = uint32_t(wave.indexInWorkgroup == 0) << 31 | wave.indexInWorkgroup << 6 |
                       wave.grid->dispatch.wavesPerWorkgroup();
}

/// With clusters, the ids count clusters, and ttmp6 places the workgroup within its own.
void writeGfx12Ids(ResidentWave &wave) {
  const Dispatch &dispatch = wave.grid->dispatch;
  Dim3 id = dispatch.clusters().pointAt(wave.cluster->index());
  uint32_t *ttmp = &wave.sgprs[Wave::ttmpIndex];
  ttmp[9] = id.x;
  ttmp[7] = id.y | id.z << 16;
  ttmp[8] = wave.indexInWorkgroup << 25;
  if (!dispatch.hasClusters)
    return;
  Dim3 size = dispatch.cluster;
  Dim3 place = size.pointAt(wave.workgroup->indexInCluster);
  ttmp[6] = place.x | place.y << 4 | place.z << 8 | (size.x - 1) << 12 | (size.y - 1) << 16 |
            (size.z - 1) << 20 | uint32_t(size.volume() - 1) << 24;
}

void writeWorkitemIds(ResidentWave &wave) {
  Dim3 block = wave.grid->dispatch.block;
  unsigned first = wave.indexInWorkgroup * wave.size;
  unsigned lanes = std::min<unsigned>(wave.size, block.volume() - first);
  wave.setExec(wave.allLanes() >> (wave.size - lanes));

  unsigned dimensions = wave.program().descriptor().workitemIdDimensions;
  uint32_t enabledBits = dimensions >= 3 ? ~0U : (1U << 10 * dimensions) - 1;
  Dim3 id = block.pointAt(first);
  for (unsigned lane = 0; lane < lanes; ++lane) {
    wave.vgpr(0)[lane] = (id.x | id.y << 10 | id.z << 20) & enabledBits;
    if (++id.x == block.x) {
      id.x = 0;
      if (++id.y == block.y) {
        id.y = 0;
        ++id.z;
      }
    }
  }
}

} // namespace

void writeConstants(Grid &grid) {
  const Dispatch &dispatch = grid.dispatch;
  const isa::Kernel &kernel = dispatch.program->kernel();
  size_t size = std::max<size_t>(
      {dispatch.arguments.size(), kernel.descriptor.kernargBytes, kernel.metadata.kernargBytes,
       size_t(kernel.descriptor.preloadOffsetDwords + kernel.descriptor.preloadDwords) * 4});
  // Compilers widen the last load of the arguments.
  constexpr size_t padding = 64;
  grid.constants.assign(Grid::kernargOffset + size + padding, std::byte());

  std::byte *kernargs = &grid.constants[Grid::kernargOffset];
  std::ranges::copy(dispatch.arguments, kernargs);
  for (const isa::KernelArgument &argument : kernel.metadata.arguments) {
    if (!argument.isHidden() || uint64_t(argument.offset) + argument.size > size)
      continue;
    uint64_t value = hiddenArgument(grid, argument.kind);
    std::memcpy(kernargs + argument.offset, &value, std::min<size_t>(argument.size, sizeof value));
  }

  constexpr uint16_t kernelDispatchType = 2;
  Dim3 block = dispatch.block;
  Dim3 count = dispatch.workgroups;
  DispatchPacket packet = {
      .header = kernelDispatchType,
      .dimensions = uint16_t(rankOf(dispatch)),
      .workgroupSize = {uint16_t(block.x), uint16_t(block.y), uint16_t(block.z)},
      .gridSize = {count.x * block.x, count.y * block.y, count.z * block.z},
      .scratchBytes = kernel.descriptor.scratchBytes,
      .ldsBytes = dispatch.ldsBytes(),
      .kernelObject = dispatch.program->loadAddress() + kernel.descriptorAddress,
      .kernargAddress = addressOf(kernargs),
  };
  std::memcpy(grid.constants.data(), &packet, sizeof packet);
}

void ResidentWave::enter() {
  const isa::KernelDescriptor &descriptor = program().descriptor();
  static_cast<Wave &>(*this) = {};
  arch = program().arch();
  size = descriptor.waveSize;
  vgprCount = std::min<unsigned>(descriptor.allocatedVgprs, pendingVgprs.size());
  mode.bits = descriptor.floatMode | descriptor.dx10Clamp << 8 | descriptor.ieeeMode << 9 |
              descriptor.fp16Overflow << 23;
  // One spare register lets a handler treat the last one of a wave of 32 as 64 lanes long.
  registerFile.assign(vgprCount * size / maxLanes + 1, Lanes());
  vgprs = registerFile.front().data();

  sanitize = grid->options.sanitize;
  status = Status::Ready;
  nextLoopCheck = stepsBetweenLoopChecks;
  steps = sleptCycles = scalarFingerprint = vectorFingerprint = 0;
  latches = {};
  namedBarrier = schedulingMode = vgprMsb = 0;
  indexesVgprs = skipsVectorInstructions = isRepeating = false;
  scratch.clear();
  coherentLoads = {};
  for (WaitQueue &line : queues)
    line.issued = line.retired = 0;

  unsigned firstSystemSgpr = writeUserSgprs(*this);
  if (isa::isGfx9(arch))
    writeGfx9Ids(*this, firstSystemSgpr);
  else
    writeGfx12Ids(*this);
  writeWorkitemIds(*this);
}

} // namespace flyc::emu
