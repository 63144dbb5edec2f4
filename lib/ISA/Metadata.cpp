// Reads the kernel descriptor and the MessagePack metadata (LLVM's AMDGPUUsage has both formats).
#include "ISA/Contents.h"
#include "Support/Fail.h"

#include <llvm/BinaryFormat/MsgPackReader.h>
#include <llvm/Support/AMDHSAKernelDescriptor.h>

#include <cstring>

namespace flyc::isa {
namespace {

/// Reads values in one pass. LLVM's msgpack::Document would be shorter, but it has undefined
/// behaviour on a map whose key is itself a map.
class MessagePack {
public:
  explicit MessagePack(std::string_view bytes) : reader(llvm::StringRef(bytes)) {}

  uint32_t number() {
    llvm::msgpack::Object object = next();
    bool isInteger = object.Kind == Type::UInt || object.Kind == Type::Int;
    if (!isInteger || object.UInt > UINT32_MAX)
      damaged("a 32-bit count");
    return object.UInt;
  }

  std::string string() { return expect(Type::String, "a string").Raw.str(); }

  template <typename ReadItem>
  void array(ReadItem readItem) {
    for (size_t left = expect(Type::Array, "a list").Length; left; --left)
      readItem();
  }

  /// `readValue` gets each key, and must read or skip its value.
  template <typename ReadValue>
  void map(ReadValue readValue) {
    for (size_t left = expect(Type::Map, "a map").Length; left; --left)
      readValue(lastKey = string());
  }

  void skip() {
    for (uint64_t left = 1; left; --left) {
      llvm::msgpack::Object object = next();
      if (object.Kind == Type::Array || object.Kind == Type::Map)
        left += object.Length * (object.Kind == Type::Map ? 2 : 1);
    }
  }

private:
  using Type = llvm::msgpack::Type;

  [[noreturn]] void damaged(std::string_view expected) const {
    fail("the code object's metadata is damaged: expected {} after '{}'", expected, lastKey);
  }

  llvm::msgpack::Object next() {
    llvm::msgpack::Object object;
    llvm::Expected<bool> found = reader.read(object);
    if (!found)
      llvm::consumeError(found.takeError());
    else if (*found)
      return object;
    damaged("a value");
  }

  llvm::msgpack::Object expect(Type type, std::string_view what) {
    llvm::msgpack::Object object = next();
    if (object.Kind != type)
      damaged(what);
    return object;
  }

  llvm::msgpack::Reader reader;
  std::string lastKey;
};

KernelArgument readArgument(MessagePack &in) {
  KernelArgument argument;
  in.map([&](const std::string &key) {
    if (key == ".name")
      argument.name = in.string();
    else if (key == ".value_kind")
      argument.kind = in.string();
    else if (key == ".offset")
      argument.offset = in.number();
    else if (key == ".size")
      argument.size = in.number();
    else
      in.skip();
  });
  return argument;
}

std::vector<uint32_t> readSizes(MessagePack &in) {
  std::vector<uint32_t> sizes;
  in.array([&] { sizes.push_back(in.number()); });
  if (sizes.size() != 3)
    fail("the code object's metadata is damaged: a size has {} dimensions, not 3", sizes.size());
  return sizes;
}

void readKernel(MessagePack &in, Metadata &metadata) {
  static const std::map<std::string_view, uint32_t KernelMetadata::*> counts = {
      {".kernarg_segment_size", &KernelMetadata::kernargBytes},
      {".kernarg_segment_align", &KernelMetadata::kernargAlignment},
      {".group_segment_fixed_size", &KernelMetadata::ldsBytes},
      {".private_segment_fixed_size", &KernelMetadata::scratchBytes},
      {".max_flat_workgroup_size", &KernelMetadata::maxWorkgroupSize},
      {".sgpr_count", &KernelMetadata::sgprs},
      {".vgpr_count", &KernelMetadata::vgprs},
      {".agpr_count", &KernelMetadata::agprs},
      {".sgpr_spill_count", &KernelMetadata::sgprSpills},
      {".vgpr_spill_count", &KernelMetadata::vgprSpills},
  };
  KernelMetadata kernel;
  std::string symbol;
  in.map([&](const std::string &key) {
    if (auto count = counts.find(key); count != counts.end())
      kernel.*count->second = in.number();
    else if (key == ".symbol")
      symbol = in.string();
    else if (key == ".args")
      in.array([&] { kernel.arguments.push_back(readArgument(in)); });
    else if (key == ".reqd_workgroup_size")
      kernel.requiredWorkgroupSize = readSizes(in);
    else if (key == ".cluster_dims")
      kernel.clusterSize = readSizes(in);
    else
      in.skip();
  });
  metadata.kernels[symbol] = std::move(kernel);
}

} // namespace

void readMetadata(std::string_view note, Metadata &metadata) {
  MessagePack in(note);
  in.map([&](const std::string &key) {
    if (key == "amdhsa.kernels")
      in.array([&] { readKernel(in, metadata); });
    else if (key == "amdhsa.printf")
      in.array([&] { metadata.printfFormats.push_back(in.string()); });
    else
      in.skip();
  });
}

KernelDescriptor readDescriptor(std::span<const std::byte, 64> bytes, Arch arch) {
  using namespace llvm::amdhsa;
  kernel_descriptor_t raw;
  std::memcpy(&raw, bytes.data(), sizeof raw);
  auto field = [](uint32_t word, uint32_t mask) { return (word & mask) / (mask & -mask); };

  KernelDescriptor d;
  d.ldsBytes = raw.group_segment_fixed_size;
  d.scratchBytes = raw.private_segment_fixed_size;
  d.kernargBytes = raw.kernarg_size;
  d.rsrc1 = raw.compute_pgm_rsrc1;
  d.rsrc2 = raw.compute_pgm_rsrc2;
  d.rsrc3 = raw.compute_pgm_rsrc3;
  d.properties = raw.kernel_code_properties;

  d.privateSegmentBuffer = d.properties & KERNEL_CODE_PROPERTY_ENABLE_SGPR_PRIVATE_SEGMENT_BUFFER;
  d.dispatchPointer = d.properties & KERNEL_CODE_PROPERTY_ENABLE_SGPR_DISPATCH_PTR;
  d.queuePointer = d.properties & KERNEL_CODE_PROPERTY_ENABLE_SGPR_QUEUE_PTR;
  d.kernargPointer = d.properties & KERNEL_CODE_PROPERTY_ENABLE_SGPR_KERNARG_SEGMENT_PTR;
  d.dispatchId = d.properties & KERNEL_CODE_PROPERTY_ENABLE_SGPR_DISPATCH_ID;
  d.flatScratchInit = d.properties & KERNEL_CODE_PROPERTY_ENABLE_SGPR_FLAT_SCRATCH_INIT;
  d.privateSegmentSize = d.properties & KERNEL_CODE_PROPERTY_ENABLE_SGPR_PRIVATE_SEGMENT_SIZE;
  d.usesDynamicStack = d.properties & KERNEL_CODE_PROPERTY_USES_DYNAMIC_STACK;
  d.preloadDwords = field(raw.kernarg_preload, KERNARG_PRELOAD_SPEC_LENGTH);
  d.preloadOffsetDwords = field(raw.kernarg_preload, KERNARG_PRELOAD_SPEC_OFFSET);
  d.userSgprCount = field(d.rsrc2, arch == Arch::Gfx1250
                                       ? uint32_t(COMPUTE_PGM_RSRC2_GFX125_USER_SGPR_COUNT)
                                       : uint32_t(COMPUTE_PGM_RSRC2_GFX6_GFX120_USER_SGPR_COUNT));

  d.usesScratch = d.rsrc2 & COMPUTE_PGM_RSRC2_ENABLE_PRIVATE_SEGMENT;
  d.workgroupIdX = d.rsrc2 & COMPUTE_PGM_RSRC2_ENABLE_SGPR_WORKGROUP_ID_X;
  d.workgroupIdY = d.rsrc2 & COMPUTE_PGM_RSRC2_ENABLE_SGPR_WORKGROUP_ID_Y;
  d.workgroupIdZ = d.rsrc2 & COMPUTE_PGM_RSRC2_ENABLE_SGPR_WORKGROUP_ID_Z;
  d.workgroupInfo = d.rsrc2 & COMPUTE_PGM_RSRC2_ENABLE_SGPR_WORKGROUP_INFO;
  d.workitemIdDimensions = field(d.rsrc2, COMPUTE_PGM_RSRC2_ENABLE_VGPR_WORKITEM_ID) + 1;

  bool wave64 =
      arch == Arch::Gfx1201 && !(d.properties & KERNEL_CODE_PROPERTY_ENABLE_WAVEFRONT_SIZE32);
  d.waveSize = wave64 ? 64 : defaultWaveSize(arch);
  unsigned granule = arch == Arch::Gfx1250 ? 16 : wave64 ? 4 : 8;
  d.allocatedVgprs =
      (field(d.rsrc1, COMPUTE_PGM_RSRC1_GRANULATED_WORKITEM_VGPR_COUNT) + 1) * granule;
  d.floatMode = d.rsrc1 >> COMPUTE_PGM_RSRC1_FLOAT_ROUND_MODE_32_SHIFT;
  d.fp16Overflow = d.rsrc1 & COMPUTE_PGM_RSRC1_GFX9_PLUS_FP16_OVFL;
  if (isGfx9(arch)) {
    d.accumOffset = (field(d.rsrc3, COMPUTE_PGM_RSRC3_GFX90A_ACCUM_OFFSET) + 1) * 4;
    d.dx10Clamp = d.rsrc1 & COMPUTE_PGM_RSRC1_GFX6_GFX11_ENABLE_DX10_CLAMP;
    d.ieeeMode = d.rsrc1 & COMPUTE_PGM_RSRC1_GFX6_GFX11_ENABLE_IEEE_MODE;
  }
  return d;
}

} // namespace flyc::isa
