// Buffer, global, flat and scratch instructions, and the cache operations beside them.
#include "Emulator/Core/Cluster.h"
#include "Emulator/Memory/Addressing.h"
#include "Emulator/Memory/Transpose.h"
#include "Emulator/Sanitizer/Checks.h"
#include "Support/Fail.h"

#include <atomic>

namespace flyc::emu {
namespace {

struct Parameters {
  Addressing addressing;
  DataFormat format;
  Scope scope = Scope::None;
  Transpose transpose = Transpose::None;
  /// The place in Op::src of the data, or of gfx1250's LDS address. A returning buffer atomic has
  /// its data in the result.
  uint8_t dataOperand = Addressing::absent;
  AtomicOperation atomic;
};

Queue storeQueue(const Wave &wave) { return isa::isGfx9(wave.arch) ? Queue::Vector : Queue::Store; }

/// The lanes of a flat access, by the space that their addresses are in.
struct FlatLanes {
  LaneMask lds = 0;
  LaneMask scratch = 0;
};

/// Leaves the global lanes in `access`, and turns the others' addresses into offsets.
FlatLanes splitFlat(LaneAccess &access) {
  FlatLanes split;
  forEachLane(access.lanes, [&](unsigned lane) {
    uint64_t &address = access.address[lane];
    // gfx1250 keeps the lane's number in bits 57:52 of a scratch address.
    bool isScratch = address >> 58 == privateAperture >> 58;
    if (!isScratch && address >> 32 != sharedAperture >> 32)
      return;
    (isScratch ? split.scratch : split.lds) |= LaneMask(1) << lane;
    address = uint32_t(address);
  });
  access.lanes &= ~(split.lds | split.scratch);
  return split;
}

/// Calls `perform(lanes, scratchLanes)` for the part of the access in each queue; `lanes` are those
/// that get a result. `access.lanes` go to LDS if `access.queue` is Lds, and else to global memory.
template <typename Perform>
void route(ResidentWave &wave, const Op &op, Queue queue, bool isAtomic, LaneAccess &access,
           Perform perform) {
  const auto &parameters = op.parameters<Parameters>();
  LaneMask active = access.lanes;
  access.scope = parameters.scope;
  access.queue = queue;
  computeAddresses(wave, op, parameters.addressing, access, isAtomic);

  FlatLanes split;
  if (parameters.addressing.segment == Segment::Flat)
    split = splitFlat(access);
  else if (parameters.addressing.segment == Segment::Scratch)
    std::swap(split.scratch, access.lanes);

  if (split.lds == 0 || split.lds != active)
    perform(active & ~split.lds, split.scratch);
  if (split.lds != 0) {
    access.lanes = split.lds;
    access.queue = Queue::Lds;
    perform(split.lds, 0);
  }
}

void load(Wave &issuer, const Op &op) {
  ResidentWave &wave = resident(issuer);
  const auto &parameters = op.parameters<Parameters>();
  LaneAccess access;
  bool forcesAllLanes = parameters.transpose != Transpose::None && wave.exec() != 0;
  access.lanes = forcesAllLanes ? wave.allLanes() : wave.exec();
  access.bytes = parameters.format.bytes;
  route(wave, op, Queue::Vector, false, access, [&](LaneMask lanes, LaneMask scratchLanes) {
    InFlight &load = wave.issue(access.queue);
    prepareLoad(wave, load, parameters.format, access);
    if (access.queue == Queue::Lds)
      loadLds(wave, access, load);
    else
      loadGlobal(wave, access, load);
    access.lanes = scratchLanes;
    if (scratchLanes != 0)
      loadScratch(wave, access);
    extendLoadedData(wave, load, parameters.format);
    transposeLoadedData(wave, load, parameters.transpose);
    wave.expect(load, op.dst[0], lanes);
  });
}

void store(Wave &issuer, const Op &op) {
  ResidentWave &wave = resident(issuer);
  const auto &parameters = op.parameters<Parameters>();
  LaneAccess access;
  LaneData data;
  access.lanes = wave.exec();
  gatherStoreData(wave, op.src[parameters.dataOperand], parameters.format, data, access);
  route(wave, op, storeQueue(wave), false, access, [&](LaneMask, LaneMask scratchLanes) {
    wave.issue(access.queue);
    if (access.queue == Queue::Lds)
      storeLds(wave, access);
    else
      storeGlobal(wave, access);
    access.lanes = scratchLanes;
    if (scratchLanes != 0)
      storeScratch(wave, access);
  });
}

void atomic(Wave &issuer, const Op &op) {
  ResidentWave &wave = resident(issuer);
  const auto &parameters = op.parameters<Parameters>();
  bool returns = op.dstCount != 0;
  unsigned bytes = parameters.atomic.bytes;
  const Operand &data =
      parameters.dataOperand == Addressing::absent ? op.dst[0] : op.src[parameters.dataOperand];
  LaneUpdate update;
  update.operation = parameters.atomic;
  readLaneValues(wave, data.index, bytes, update.operand);
  if (parameters.atomic.hasSecondOperand)
    readLaneValues(wave, data.index + bytes / 4, bytes, update.secondOperand);

  LaneAccess access;
  access.lanes = wave.exec();
  access.bytes = bytes;
  Queue queue = returns ? Queue::Vector : storeQueue(wave);
  route(wave, op, queue, true, access, [&](LaneMask lanes, LaneMask scratchLanes) {
    if (scratchLanes != 0)
      fail("an atomic cannot address scratch");
    InFlight &operation = wave.issue(access.queue);
    prepareLoad(wave, operation, {.bytes = uint8_t(bytes)}, access);
    update.result = returns ? &operation : nullptr;
    if (access.queue == Queue::Lds)
      updateLds(wave, access, update);
    else
      updateGlobal(wave, access, update);
    if (returns) {
      Operand result = op.dst[0];
      result.dwords = bytes / 4;
      wave.expect(operation, result, lanes);
    }
  });
}

/// Reads the global side of a load to LDS. Lanes that a descriptor refuses bring zeros.
InFlight &startLoadToLds(ResidentWave &wave, const Op &op, Queue queue, LaneAccess &access) {
  const auto &parameters = op.parameters<Parameters>();
  InFlight &load = wave.issue(queue);
  prepareLoad(wave, load, parameters.format, access);
  access.lanes = wave.exec();
  access.scope = parameters.scope;
  access.queue = queue;
  computeAddresses(wave, op, parameters.addressing, access);
  loadGlobal(wave, access, load);
  access.lanes = wave.exec();
  access.clipped = 0;
  access.scope = Scope::None;
  return load;
}

/// gfx9: the lanes land side by side from M0 on.
void loadToLds(Wave &issuer, const Op &op) {
  ResidentWave &wave = resident(issuer);
  const auto &parameters = op.parameters<Parameters>();
  LaneAccess access;
  InFlight &load = startLoadToLds(wave, op, Queue::Vector, access);
  extendLoadedData(wave, load, parameters.format);
  uint32_t m0Bits = wave.arch == Arch::Gfx950 ? 0x3ffff : 0xffff;
  uint32_t first = (wave.m0() & m0Bits) + uint32_t(parameters.addressing.immediate);
  access.bytes = std::max(access.bytes, 4U);
  for (uint32_t lane = 0, stride = access.stride; lane < maxLanes; ++lane)
    access.address[lane] = first + lane * stride;
  storeLdsLater(wave, access, load);
}

/// gfx1250: each lane has its own LDS address.
void setAsyncLdsAddresses(const Wave &wave, const Op &op, LaneAccess &access) {
  const auto &parameters = op.parameters<Parameters>();
  const uint32_t *addresses = wave.vgpr(op.src[parameters.dataOperand].index);
  for (unsigned lane = 0; lane < wave.size; ++lane)
    access.address[lane] = addresses[lane] + uint32_t(parameters.addressing.immediate);
}

void asyncLoadToLds(Wave &issuer, const Op &op) {
  ResidentWave &wave = resident(issuer);
  LaneAccess access;
  InFlight &load = startLoadToLds(wave, op, Queue::AsyncLoad, access);
  setAsyncLdsAddresses(wave, op, access);
  // An address far beyond any LDS is how compilers mask a lane.
  constexpr uint64_t maskingAddress = 1 << 24;
  forEachLane(access.lanes, [&](unsigned lane) {
    if (access.address[lane] >= maskingAddress)
      access.lanes &= ~(LaneMask(1) << lane);
  });
  storeLdsLater(wave, access, load);
}

void asyncStoreFromLds(Wave &issuer, const Op &op) {
  ResidentWave &wave = resident(issuer);
  const auto &parameters = op.parameters<Parameters>();
  InFlight &store = wave.issue(Queue::AsyncStore);
  LaneAccess access;
  prepareLoad(wave, store, parameters.format, access);
  access.lanes = wave.exec();
  access.queue = Queue::AsyncStore;
  setAsyncLdsAddresses(wave, op, access);
  loadLds(wave, access, store);
  access.lanes = wave.exec();
  access.scope = parameters.scope;
  computeAddresses(wave, op, parameters.addressing, access);
  storeGlobal(wave, access);
}

void writeBack(Wave &wave, const Op &op) {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  InFlight &operation = resident(wave).issue(storeQueue(wave));
  operation.effect = InFlight::Effect::WriteBack;
  operation.writeBackScope = op.parameters<Scope>();
}

void invalidate(Wave &wave, const Op &op) {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  resident(wave).issue(Queue::Vector);
  if (resident(wave).sanitize)
    noteInvalidation(resident(wave), op.parameters<Scope>());
}

//===--- Binding ---===//

/// Where the data stands among the inputs, if it is one.
enum class DataPlace : uint8_t { None, First, Second };

/// The inputs are, in order: the vector address, then the scalar base or the descriptor and
/// soffset. The data comes before them (buffers, LDS addresses) or between them.
Parameters parametersOf(const Op &op, Segment segment, DataPlace dataPlace) {
  const isa::Instruction &instruction = *op.instruction;
  Parameters parameters;
  parameters.scope = scopeOf(op.arch, instruction);
  Addressing &addressing = parameters.addressing;
  addressing.segment = segment;
  addressing.hasIndex = instruction.has("idxen");
  addressing.hasOffset = instruction.has("offen");
  addressing.scalesOffset = instruction.has("scale_offset");
  addressing.immediate = int32_t(instruction.modifier("offset"));
  if (instruction.has("tfe"))
    fail("the emulator does not implement tfe");

  uint8_t next = 0;
  if (dataPlace == DataPlace::First)
    parameters.dataOperand = next++;
  addressing.vectorOperand = next++;
  if (dataPlace == DataPlace::Second)
    parameters.dataOperand = next++;
  if (next < op.srcCount)
    addressing.scalarOperand = next;
  return parameters;
}

DataPlace dataPlaceIn(Segment segment) {
  return segment == Segment::Buffer ? DataPlace::First : DataPlace::Second;
}

Binder binder(Handler handler, Segment segment, DataPlace dataPlace, DataFormat format,
              Transpose transpose = Transpose::None) {
  return [=](Op &op) {
    if (transpose != Transpose::None && op.waveSize != 32)
      fail("the emulator implements transposing global loads only for waves of 32");
    Parameters parameters = parametersOf(op, segment, dataPlace);
    parameters.format = format;
    parameters.transpose = transpose;
    op.setParameters(parameters);
    op.run = handler == load && op.instruction->has("lds") ? loadToLds : handler;
  };
}

Binder atomicBinder(Segment segment, AtomicOperation operation) {
  return [=](Op &op) {
    bool dataIsResult = segment == Segment::Buffer && op.dstCount != 0;
    Parameters parameters =
        parametersOf(op, segment, dataIsResult ? DataPlace::None : dataPlaceIn(segment));
    parameters.atomic = operation;
    op.setParameters(parameters);
    op.run = atomic;
  };
}

struct NamedFormat {
  const char *gfx9Name;
  const char *gfx12Name;
  DataFormat format;
};

using enum isa::Half;

constexpr NamedFormat loadFormats[] = {
    {"ubyte", "u8", {1}},
    {"sbyte", "i8", {1, true}},
    {"ushort", "u16", {2}},
    {"sshort", "i16", {2, true}},
    {"dword", "b32", {4}},
    {"dwordx2", "b64", {8}},
    {"dwordx3", "b96", {12}},
    {"dwordx4", "b128", {16}},
    {"ubyte_d16", "d16_u8", {1, false, Low}},
    {"sbyte_d16", "d16_i8", {1, true, Low}},
    {"short_d16", "d16_b16", {2, false, Low}},
    {"ubyte_d16_hi", "d16_hi_u8", {1, false, High}},
    {"sbyte_d16_hi", "d16_hi_i8", {1, true, High}},
    {"short_d16_hi", "d16_hi_b16", {2, false, High}},
};

constexpr NamedFormat storeFormats[] = {
    {"byte", "b8", {1}},
    {"short", "b16", {2}},
    {"dword", "b32", {4}},
    {"dwordx2", "b64", {8}},
    {"dwordx3", "b96", {12}},
    {"dwordx4", "b128", {16}},
    {"byte_d16_hi", "d16_hi_b8", {1, false, High}},
    {"short_d16_hi", "d16_hi_b16", {2, false, High}},
};

void addSegment(InstructionSet &set, const std::string &prefix, Segment segment) {
  auto add = [&](const char *verb, const auto &row, const Binder &bind) {
    for (const char *name : {row.gfx9Name, row.gfx12Name})
      if (name)
        set.bind(prefix + verb + name, bind);
  };
  for (const NamedFormat &row : loadFormats)
    add("_load_", row, binder(load, segment, DataPlace::None, row.format));
  for (const NamedFormat &row : storeFormats)
    add("_store_", row, binder(store, segment, dataPlaceIn(segment), row.format));
  for (const NamedAtomic &row : namedAtomics())
    add("_atomic_", row, atomicBinder(segment, row.operation));
}

void addSpecialGlobalLoads(InstructionSet &set) {
  constexpr Segment global = Segment::Global;
  for (const NamedFormat &row : loadFormats)
    if (row.format.half == Whole)
      set.bind(fmt::format("global_load_lds_{}", row.gfx9Name),
               binder(loadToLds, global, DataPlace::None, row.format));

  // A cluster load is a multicast, which changes no result.
  for (uint8_t bytes : {1, 4, 8, 16}) {
    auto name = [&](const char *stem) { return fmt::format("{}_b{}", stem, bytes * 8); };
    Binder toLds = binder(asyncLoadToLds, global, DataPlace::First, {bytes});
    set.bind(name("global_load_async_to_lds"), toLds);
    set.bind(name("cluster_load_async_to_lds"), toLds);
    set.bind(name("global_store_async_from_lds"),
             binder(asyncStoreFromLds, global, DataPlace::Second, {bytes}));
    set.bind(name("cluster_load"), binder(load, global, DataPlace::None, {bytes}));
    set.bind(name("global_load_monitor"), binder(load, global, DataPlace::None, {bytes}));
    set.bind(name("flat_load_monitor"), binder(load, Segment::Flat, DataPlace::None, {bytes}));
  }

  auto addTransposing = [&](const char *name, uint8_t bytes, Transpose transpose) {
    set.bind(name, binder(load, global, DataPlace::None, {bytes}, transpose));
  };
  addTransposing("global_load_tr_b64", 8, Transpose::Wmma8);
  addTransposing("global_load_tr_b128", 16, Transpose::Wmma16);
  addTransposing("global_load_tr4_b64", 8, Transpose::Wmma4);
  addTransposing("global_load_tr6_b96", 12, Transpose::Wmma6);
  addTransposing("global_load_tr8_b64", 8, Transpose::Wmma8);
  addTransposing("global_load_tr16_b128", 16, Transpose::Wmma16);
}

void addCacheOperations(InstructionSet &set) {
  auto add = [&](const char *name, Handler handler) {
    set.bind(name, [handler](Op &op) {
      op.setParameters(scopeOf(op.arch, *op.instruction));
      op.run = handler;
    });
  };
  add("buffer_wbl2", writeBack);
  add("global_wb", writeBack);
  add("buffer_inv", invalidate);
  add("global_inv", invalidate);
  add("global_wbinv", [](Wave &wave, const Op &op) {
    writeBack(wave, op);
    if (resident(wave).sanitize)
      noteInvalidation(resident(wave), op.parameters<Scope>());
  });
}

} // namespace

void addVectorMemoryInstructions(InstructionSet &set) {
  addSegment(set, "buffer", Segment::Buffer);
  addSegment(set, "global", Segment::Global);
  addSegment(set, "flat", Segment::Flat);
  addSegment(set, "scratch", Segment::Scratch);
  addSpecialGlobalLoads(set);
  addCacheOperations(set);
}

} // namespace flyc::emu
