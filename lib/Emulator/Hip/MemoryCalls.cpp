// HIP's calls that allocate, register, copy and fill memory.
#include "Emulator/Core/Machine.h"
#include "Emulator/Hip/Platform.h"

#include <cstring>
#include <fstream>
#include <limits>

namespace flyc::emu {
namespace {

using Kind = Allocation::Kind;

enum class CopyKind : int { HostToHost, HostToDevice, DeviceToHost, DeviceToDevice, Inferred };

uint64_t capacityOf(const Device &device) {
  return uint64_t(machineOf(device.arch).memoryGibibytes) << 30;
}

void *allocate(Platform &platform, Kind kind, size_t bytes, bool isUncached = false) {
  platform.checkUnsafeCall("allocating memory");
  Device &device = platform.currentDevice();
  bool isOnDevice = kind == Kind::Device;
  if (bytes == 0)
    return nullptr;
  if (isOnDevice && bytes > capacityOf(device) - device.allocatedBytes)
    refuse(HipError::OutOfMemory, "{} bytes are more than the device has free", bytes);
  auto mapping = std::make_shared<Mapping>(bytes);
  Allocation &allocation = platform.memory.add({.kind = kind,
                                                .begin = mapping->address(),
                                                .size = bytes,
                                                .device = isOnDevice ? device.ordinal : -1,
                                                .isUncached = isUncached,
                                                .mapping = mapping});
  if (isOnDevice)
    device.allocatedBytes += bytes;
  else
    allocation.written.addAll();
  return pointerTo(allocation.begin);
}

/// Queued work may still use the memory, so that runs first.
void release(Platform &platform, const void *pointer, std::initializer_list<Kind> kinds,
             HipError ifUnknown) {
  platform.checkUnsafeCall("freeing memory");
  auto lookUp = [&] {
    const Allocation *found = platform.memory.find(addressOf(pointer), 1);
    if (!found || found->begin != addressOf(pointer) ||
        std::ranges::find(kinds, found->kind) == kinds.end())
      refuse(ifUnknown, "{} is not the start of such an allocation", pointer);
    return found;
  };
  int owner = lookUp()->device;
  platform.scheduler.settle(owner < 0 ? platform.currentDevice() : platform.device(owner));
  // Other threads have had their turns in the meantime.
  const Allocation *allocation = lookUp();
  if (allocation->kind == Kind::Device)
    platform.device(allocation->device).allocatedBytes -= allocation->size;
  if (allocation->isShared())
    platform.scheduler.processes.removeExport();
  platform.scheduler.retire(platform.memory.remove(*allocation));
}

/// Null for pageable host memory, which the emulator does not know.
Allocation *allocationOf(const Platform &platform, const void *pointer, size_t bytes,
                         bool mustBeKnown) {
  uint64_t address = addressOf(&required(static_cast<const char *>(pointer)));
  if (Allocation *whole = platform.memory.find(address, bytes))
    return whole;
  const Allocation *start = platform.memory.find(address, 1);
  if (start && (start->mapping || mustBeKnown))
    refuse(HipError::InvalidValue, "{} bytes at offset {} overrun an allocation of {} bytes", bytes,
           address - start->begin, start->size);
  if (mustBeKnown)
    refuse(HipError::InvalidValue, "{} is no device memory", pointer);
  return nullptr;
}

/// A graph can outlive its memory, so the target is looked up again when the work runs.
void noteWrite(const Platform &platform, void *target, size_t bytes, bool isKnown) {
  Allocation *allocation = allocationOf(platform, target, bytes, isKnown);
  if (!allocation)
    return;
  if (allocation->isReadOnly && allocation->kind != Kind::Module)
    refuse(HipError::InvalidValue, "the host memory at {} is read-only", target);
  allocation->written.add(addressOf(target) - allocation->begin, bytes);
}

void copy(Platform &platform, void *target, const void *source, size_t bytes, CopyKind kind,
          const std::shared_ptr<Stream> &stream, bool isBlocking) {
  if (unsigned(kind) > unsigned(CopyKind::Inferred))
    refuse(HipError::InvalidMemcpyDirection, "{} is no hipMemcpyKind", int(kind));
  if (isBlocking)
    platform.checkBlockingCopy();
  if (bytes == 0)
    return;
  bool toDevice = kind == CopyKind::HostToDevice || kind == CopyKind::DeviceToDevice;
  bool fromDevice = kind == CopyKind::DeviceToHost || kind == CopyKind::DeviceToDevice;
  bool knowsTarget = allocationOf(platform, target, bytes, toDevice);
  bool knowsSource = allocationOf(platform, source, bytes, fromDevice);

  // Pageable memory is the caller's again on return: a source is staged, and a target waited for.
  std::shared_ptr<std::vector<std::byte>> staged;
  bool waits = isBlocking || !knowsTarget;
  if (!knowsSource && !waits && !stream->capture) {
    const auto *first = static_cast<const std::byte *>(source);
    staged = std::make_shared<std::vector<std::byte>>(first, first + bytes);
  }
  auto action = [=, &platform] {
    if (knowsSource)
      allocationOf(platform, source, bytes, true);
    noteWrite(platform, target, bytes, knowsTarget);
    std::memmove(target, staged ? staged->data() : source, bytes);
  };
  std::shared_ptr<Task> task = platform.submit(stream, {.action = action});
  if (waits)
    platform.scheduler.finish(task);
  if (isBlocking)
    Platform::reportFailure(*stream);
}

template <typename T>
HipError fill(void *target, T value, size_t count, Stream *handle, bool isBlocking) {
  return call([&](Platform &platform) {
    std::shared_ptr<Stream> stream = platform.stream(handle);
    if (isBlocking)
      platform.checkBlockingCopy();
    if (count > SIZE_MAX / sizeof(T))
      refuse(HipError::InvalidValue, "{} elements overrun any allocation", count);
    if (count == 0)
      return;
    allocationOf(platform, target, count * sizeof(T), true);
    auto action = [=, &platform] {
      noteWrite(platform, target, count * sizeof(T), true);
      Mapping *mapping = allocationOf(platform, target, count * sizeof(T), true)->mapping.get();
      if (value == 0 && mapping)
        mapping->zero(static_cast<std::byte *>(target), count * sizeof(T));
      else if constexpr (sizeof(T) == 1)
        std::memset(target, value, count);
      else
        for (size_t i = 0; i < count; ++i)
          std::memcpy(static_cast<std::byte *>(target) + i * sizeof(T), &value, sizeof(T));
    };
    std::shared_ptr<Task> task =
        platform.submit(stream, {.action = action,
                                 .filled = {static_cast<std::byte *>(target), count * sizeof(T)}});
    if (isBlocking)
      platform.scheduler.finish(task);
  });
}

/// Whether any part of the range is mapped without write permission.
bool isWriteProtected(uint64_t begin, uint64_t end) {
  // Each line starts like "7f10-7f30 r--p", and the addresses rise.
  std::ifstream maps("/proc/self/maps");
  uint64_t first = 0, last = 0;
  char dash = 0;
  std::string permissions;
  while (maps >> std::hex >> first >> dash >> last >> permissions && first < end) {
    if (last > begin && permissions.find('w') == std::string::npos)
      return true;
    maps.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  return false;
}

void addHostRange(Platform &platform, Kind kind, void *pointer, size_t bytes) {
  if (!pointer || addressOf(pointer) + bytes < bytes)
    refuse(HipError::InvalidValue, "{} bytes at {} are no host memory", bytes, pointer);
  uint64_t begin = addressOf(pointer);
  Allocation &allocation =
      platform.memory.add({.kind = kind,
                           .begin = begin,
                           .size = bytes,
                           .isReadOnly = isWriteProtected(begin, begin + bytes)});
  allocation.written.addAll();
}

/// hipPointerAttribute_t.
struct PointerAttributes {
  enum class Type : int { Unregistered, Host, Device } type;
  int device;
  const void *devicePointer;
  const void *hostPointer;
  int isManaged;
  unsigned flags;
};

} // namespace

FLYC_HIP_CALL hipMalloc(void **pointer, size_t bytes) {
  return call([&](Platform &platform) {
    void *&result = required(pointer);
    result = allocate(platform, Kind::Device, bytes);
  });
}

FLYC_HIP_CALL hipExtMallocWithFlags(void **pointer, size_t bytes, unsigned flags) {
  return call([&](Platform &platform) {
    constexpr unsigned uncached = 3;
    void *&result = required(pointer);
    if (flags > uncached)
      refuse(HipError::InvalidValue, "the emulator has no memory with flags {}", flags);
    result = allocate(platform, Kind::Device, bytes, flags == uncached);
  });
}

FLYC_HIP_CALL hipHostMalloc(void **pointer, size_t bytes, unsigned) {
  return call([&](Platform &platform) {
    void *&result = required(pointer);
    result = allocate(platform, Kind::PinnedHost, bytes);
  });
}

FLYC_HIP_CALL hipFree(void *pointer) {
  return call([&](Platform &platform) {
    if (pointer)
      release(platform, pointer, {Kind::Device, Kind::PinnedHost}, HipError::InvalidValue);
  });
}

FLYC_HIP_CALL hipHostFree(void *pointer) {
  return call([&](Platform &platform) {
    if (pointer)
      release(platform, pointer, {Kind::PinnedHost}, HipError::InvalidValue);
  });
}

FLYC_HIP_CALL hipHostRegister(void *pointer, size_t bytes, unsigned) {
  return call([&](Platform &platform) {
    platform.checkUnsafeCall("hipHostRegister");
    if (bytes == 0)
      refuse(HipError::InvalidValue, "an empty range cannot be registered");
    if (platform.memory.overlaps(addressOf(pointer), bytes))
      refuse(HipError::HostMemoryAlreadyRegistered, "part of the range is registered already");
    addHostRange(platform, Kind::RegisteredHost, pointer, bytes);
  });
}

FLYC_HIP_CALL hipHostUnregister(void *pointer) {
  return call([&](Platform &platform) {
    release(platform, pointer, {Kind::RegisteredHost}, HipError::HostMemoryNotRegistered);
  });
}

FLYC_HIP_CALL hipHostGetDevicePointer(void **devicePointer, void *hostPointer, unsigned) {
  return call([&](Platform &platform) {
    const Allocation *allocation = platform.memory.find(addressOf(hostPointer), 1);
    if (!allocation || allocation->device >= 0)
      refuse(HipError::InvalidValue, "{} is neither pinned nor registered", hostPointer);
    required(devicePointer) = hostPointer;
  });
}

/// Lets kernels use host memory in place. Unlike registered ranges, loans may overlap and repeat.
FLYC_HIP_CALL flycEmuLendHostMemory(void *pointer, size_t bytes) {
  return call([&](Platform &platform) {
    if (bytes != 0)
      addHostRange(platform, Kind::Loan, pointer, bytes);
  });
}

/// Ends one loan of exactly this range, after running the current device's queued work.
FLYC_HIP_CALL flycEmuReclaimHostMemory(void *pointer, size_t bytes) {
  return call([&](Platform &platform) {
    if (bytes == 0)
      return;
    platform.scheduler.settle(platform.currentDevice());
    const Allocation *loan = platform.memory.findLoan(addressOf(pointer), bytes);
    if (!loan)
      refuse(HipError::HostMemoryNotRegistered, "{} bytes at {} were not lent", bytes, pointer);
    platform.scheduler.retire(platform.memory.remove(*loan));
  });
}

/// From this point of the stream on, a read of the range is a finding until it is written again.
/// Host memory and memory that is shared with other processes stay as they are.
FLYC_HIP_CALL flycEmuDiscard(void *pointer, size_t bytes, Stream *handle) {
  return call([&](Platform &platform) {
    auto action = [=, &platform] {
      if (Allocation *allocation = platform.memory.find(addressOf(pointer), bytes))
        allocation->written.remove(addressOf(pointer) - allocation->begin, bytes);
    };
    std::shared_ptr<Stream> stream = platform.stream(handle);
    if (stream->device->options.sanitize)
      platform.submit(stream, {.action = action});
  });
}

FLYC_HIP_CALL hipMemGetInfo(size_t *freeBytes, size_t *totalBytes) {
  return call([&](Platform &platform) {
    const Device &device = platform.currentDevice();
    required(freeBytes) = capacityOf(device) - device.allocatedBytes;
    required(totalBytes) = capacityOf(device);
  });
}

FLYC_HIP_CALL hipMemGetAddressRange(void **base, size_t *bytes, void *pointer) {
  return call([&](Platform &platform) {
    const Allocation *allocation = platform.memory.find(addressOf(pointer), 1);
    if (!allocation)
      refuse(HipError::NotFound, "{} is in no allocation", pointer);
    if (base)
      *base = pointerTo(allocation->begin);
    if (bytes)
      *bytes = allocation->size;
  });
}

FLYC_HIP_CALL hipPointerGetAttributes(void *attributes, const void *pointer) {
  return call([&](Platform &platform) {
    using Type = PointerAttributes::Type;
    PointerAttributes &result = required(static_cast<PointerAttributes *>(attributes));
    const Allocation *allocation = platform.memory.find(addressOf(pointer), 1);
    if (!allocation)
      result = {Type::Unregistered, -2};
    else if (allocation->device < 0)
      result = {Type::Host, thisThread().device, pointer, pointer};
    else
      result = {Type::Device, allocation->device, pointer};
  });
}

FLYC_HIP_CALL hipMemcpy(void *target, const void *source, size_t bytes, int kind) {
  return call([&](Platform &platform) {
    copy(platform, target, source, bytes, CopyKind(kind), platform.stream(nullptr), true);
  });
}

FLYC_HIP_CALL hipMemcpyAsync(void *target, const void *source, size_t bytes, int kind,
                             Stream *stream) {
  return call([&](Platform &platform) {
    copy(platform, target, source, bytes, CopyKind(kind), platform.stream(stream), false);
  });
}

FLYC_HIP_CALL hipMemcpyHtoD(void *target, const void *source, size_t bytes) {
  return hipMemcpy(target, source, bytes, int(CopyKind::HostToDevice));
}

FLYC_HIP_CALL hipMemcpyDtoH(void *target, const void *source, size_t bytes) {
  return hipMemcpy(target, source, bytes, int(CopyKind::DeviceToHost));
}

FLYC_HIP_CALL hipMemcpyDtoD(void *target, const void *source, size_t bytes) {
  return hipMemcpy(target, source, bytes, int(CopyKind::DeviceToDevice));
}

FLYC_HIP_CALL hipMemcpyPeerAsync(void *target, int, const void *source, int, size_t bytes,
                                 Stream *stream) {
  return hipMemcpyAsync(target, source, bytes, int(CopyKind::DeviceToDevice), stream);
}

FLYC_HIP_CALL hipMemset(void *target, int value, size_t bytes) {
  return fill(target, uint8_t(value), bytes, nullptr, true);
}

FLYC_HIP_CALL hipMemsetAsync(void *target, int value, size_t bytes, Stream *stream) {
  return fill(target, uint8_t(value), bytes, stream, false);
}

FLYC_HIP_CALL hipMemsetD32Async(void *target, int value, size_t count, Stream *stream) {
  return fill(target, value, count, stream, false);
}

} // namespace flyc::emu
