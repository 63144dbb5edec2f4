// HIP's calls that load code objects.
#include "Emulator/Hip/Platform.h"
#include "Support/Files.h"
#include "flyc/Error.h"

#include <cstring>

namespace flyc::emu {
namespace {

void relocate(const isa::CodeObject &object, uint64_t base) {
  using isa::Relocation;
  for (const Relocation &relocation : object.relocations()) {
    if (!relocation.symbol.empty() && !relocation.symbolAddress)
      refuse(HipError::SharedObjectSymbolNotFound, "the code object needs the undefined symbol {}",
             relocation.symbol);
    uint64_t value = base + relocation.addend;
    if (relocation.type != Relocation::relative64)
      value += relocation.symbolAddress.value_or(0);
    size_t bytes = sizeof(uint32_t);
    switch (relocation.type) {
    case Relocation::abs64:
    case Relocation::relative64:
      bytes = sizeof(uint64_t);
      break;
    case Relocation::abs32Hi:
      value >>= 32;
      break;
    case Relocation::abs32Lo:
    case Relocation::abs32:
      break;
    default:
      refuse(HipError::InvalidImage, "the code object has a relocation of type {}",
             relocation.type);
    }
    if (relocation.address > object.memorySize() ||
        bytes > object.memorySize() - relocation.address)
      refuse(HipError::InvalidImage, "a relocation lies outside the code object");
    std::memcpy(pointerTo(base + relocation.address), &value, bytes);
  }
}

template <typename Read>
isa::CodeObject parse(Read read) {
  try {
    return isa::CodeObject::load(read());
  } catch (const Error &error) {
    refuse(HipError::InvalidImage, "{}", error.what());
  }
}

Module *load(Platform &platform, const isa::CodeObject &object) {
  Device &device = platform.currentDevice();
  if (object.arch() != device.arch)
    refuse(HipError::NoBinaryForGpu, "the code object is for {}, but device {} is a {}",
           isa::archName(object.arch()), device.ordinal, isa::archName(device.arch));
  if (!object.isLinked())
    refuse(HipError::InvalidImage, "this is an object file; link it with ld.lld -shared");

  auto mapping = std::make_shared<Mapping>(object.memorySize());
  Module module = {&device, object, mapping->address()};
  for (const isa::Segment &segment : object.segments())
    std::ranges::copy(segment.bytes, pointerTo(module.loadAddress + segment.address));
  relocate(object, module.loadAddress);
  for (const isa::Segment &segment : object.segments()) {
    Allocation &allocation = platform.memory.add({.kind = Allocation::Kind::Module,
                                                  .begin = module.loadAddress + segment.address,
                                                  .size = segment.memorySize,
                                                  .device = device.ordinal,
                                                  .isReadOnly = !segment.writable,
                                                  .mapping = mapping});
    allocation.written.addAll();
    module.segments.push_back(&allocation);
  }
  return platform.modules.add(std::move(module));
}

} // namespace

FLYC_HIP_CALL hipModuleLoadData(Module **module, const void *image) {
  return call([&](Platform &platform) {
    Module *&result = required(module);
    const std::byte *start = &required(static_cast<const std::byte *>(image));
    result =
        load(platform, parse([&] { return std::span(start, isa::CodeObject::imageSize(start)); }));
  });
}

FLYC_HIP_CALL hipModuleLoadDataEx(Module **module, const void *image, unsigned, void *, void **) {
  return hipModuleLoadData(module, image);
}

FLYC_HIP_CALL hipModuleLoad(Module **module, const char *path) {
  return call([&](Platform &platform) {
    Module *&result = required(module);
    std::string image;
    try {
      image = readFile(&required(path));
    } catch (const Error &error) {
      refuse(HipError::FileNotFound, "{}", error.what());
    }
    result = load(platform, parse([&] { return std::as_bytes(std::span(image)); }));
  });
}

FLYC_HIP_CALL hipModuleUnload(Module *handle) {
  return call([&](Platform &platform) {
    platform.checkUnsafeCall("hipModuleUnload");
    platform.scheduler.finishAll();
    std::shared_ptr<Module> module = platform.modules.at(handle);
    for (const auto &[name, function] : module->functions) {
      platform.loadedPrograms.erase(function->program.get());
      platform.functions.remove(function);
    }
    for (const Allocation *segment : module->segments)
      platform.memory.remove(*segment);
    platform.modules.remove(handle);
  });
}

FLYC_HIP_CALL hipModuleGetFunction(Function **function, Module *handle, const char *name) {
  return call([&](Platform &platform) {
    Function *&result = required(function);
    std::shared_ptr<Module> module = platform.modules.at(handle);
    if (module->device != &platform.currentDevice())
      refuse(HipError::InvalidDevice, "the module is device {}'s, but device {} is current",
             module->device->ordinal, thisThread().device);
    const isa::Kernel *kernel = module->object.findKernel(&required(name));
    if (!kernel)
      refuse(HipError::NotFound, "the module has no kernel '{}'", name);
    if (!module->functions.contains(name)) {
      auto program = std::make_shared<Program>(module->object, *kernel, module->loadAddress);
      platform.loadedPrograms.insert(program.get());
      module->functions[name] = platform.functions.add({module.get(), program});
    }
    result = module->functions[name];
  });
}

FLYC_HIP_CALL hipModuleGetGlobal(void **pointer, size_t *bytes, Module *handle, const char *name) {
  return call([&](Platform &platform) {
    std::shared_ptr<Module> module = platform.modules.at(handle);
    const std::vector<isa::Symbol> &variables = module->object.variables();
    auto variable =
        std::ranges::find(variables, std::string_view(&required(name)), &isa::Symbol::name);
    if (variable == variables.end())
      refuse(HipError::NotFound, "the module has no variable '{}'", name);
    // A copy would take an address beyond the module for the host's.
    auto holdsIt = [&](const isa::Segment &segment) {
      uint64_t offset = variable->address - segment.address;
      return offset <= segment.memorySize && variable->size <= segment.memorySize - offset;
    };
    if (std::ranges::none_of(module->object.segments(), holdsIt))
      refuse(HipError::InvalidImage, "the variable '{}' lies outside the code object", name);
    if (pointer)
      *pointer = pointerTo(module->loadAddress + variable->address);
    if (bytes)
      *bytes = variable->size;
  });
}

FLYC_HIP_CALL hipFuncGetAttribute(int *value, int attribute, Function *handle) {
  return call([&](Platform &platform) {
    enum { MostThreads, StaticLds, ConstantBytes, ScratchBytes, Registers, MostDynamicLds = 8 };
    const Program &program = *platform.functions.at(handle)->program;
    const isa::KernelDescriptor &descriptor = program.descriptor();
    auto valueOf = [&]() -> int64_t {
      switch (attribute) {
      case MostThreads:
        return program.mostThreads();
      case StaticLds:
        return descriptor.ldsBytes;
      case ConstantBytes:
        return 0;
      case ScratchBytes:
        return descriptor.scratchBytes;
      case Registers:
        return program.kernel().hasMetadata ? program.kernel().metadata.vgprs
                                            : descriptor.allocatedVgprs;
      case MostDynamicLds:
        return int64_t(isa::maxLdsBytes(program.arch())) - descriptor.ldsBytes;
      default:
        refuse(HipError::InvalidValue, "the emulator has no function attribute {}", attribute);
      }
    };
    required(value) = int(valueOf());
  });
}

} // namespace flyc::emu
