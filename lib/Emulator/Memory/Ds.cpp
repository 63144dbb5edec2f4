// The DS instructions that read and write LDS.
#include "Emulator/Core/Cluster.h"
#include "Emulator/Memory/Access.h"
#include "Emulator/Memory/Transpose.h"
#include "Emulator/Sanitizer/BankConflicts.h"
#include "Support/Fail.h"

namespace flyc::emu {
namespace {

struct Parameters {
  DataFormat format;
  Transpose transpose = Transpose::None;
  /// Two for the forms with two addresses.
  uint8_t parts = 1;
  /// The address is M0 plus four bytes a lane, and no operand.
  bool addsLaneId = false;
  std::array<uint32_t, 2> offsets{};
  AtomicOperation atomic;
};

void setAddresses(ResidentWave &wave, const Op &op, unsigned part, LaneAccess &access) {
  const auto &parameters = op.parameters<Parameters>();
  uint32_t offset = parameters.offsets[part];
  access.queue = Queue::Lds;
  access.lanes = wave.exec();
  if (parameters.addsLaneId) {
    for (unsigned lane = 0; lane < wave.size; ++lane)
      access.address[lane] = (wave.m0() & 0xffff) + offset + 4 * lane;
    return;
  }
  const uint32_t *addresses = wave.vgpr(op.src[0].index);
  for (size_t lane = 0, lanes = wave.size; lane < lanes; ++lane)
    access.address[lane] = uint32_t(addresses[lane] + offset);
}

void read(Wave &issuer, const Op &op) {
  ResidentWave &wave = resident(issuer);
  const auto &parameters = op.parameters<Parameters>();
  LaneMask lanes = wave.exec();
  if (parameters.transpose != Transpose::None && lanes != 0) {
    if (isa::isGfx9(wave.arch) && lanes != wave.allLanes() && wave.sanitize)
      throwFinding(wave, Finding::IllegalInstruction, "a transposing read needs every lane active");
    lanes = wave.allLanes();
  }

  InFlight &load = wave.issue(Queue::Lds);
  LaneAccess access;
  prepareLoad(wave, load, {uint8_t(parameters.format.bytes * parameters.parts)}, access);
  access.bytes = parameters.format.bytes;
  for (unsigned part = 0; part < parameters.parts; ++part) {
    setAddresses(wave, op, part, access);
    access.lanes = lanes;
    loadLds(wave, access, load);
    if (wave.sanitize)
      countBankConflicts(wave, access, false);
    if (wave.observer)
      wave.observer->noteLds(access, false);
    access.data += access.bytes;
  }
  extendLoadedData(wave, load, parameters.format);
  transposeLoadedData(wave, load, parameters.transpose);
  wave.expect(load, op.dst[0], lanes);
}

void write(Wave &issuer, const Op &op) {
  ResidentWave &wave = resident(issuer);
  const auto &parameters = op.parameters<Parameters>();
  wave.issue(Queue::Lds);
  for (unsigned part = 0; part < parameters.parts; ++part) {
    LaneAccess access;
    LaneData data;
    gatherStoreData(wave, op.src[part + !parameters.addsLaneId], parameters.format, data, access);
    setAddresses(wave, op, part, access);
    storeLds(wave, access);
    if (wave.sanitize)
      countBankConflicts(wave, access, true);
    if (wave.observer)
      wave.observer->noteLds(access, true);
  }
}

void atomic(Wave &issuer, const Op &op) {
  ResidentWave &wave = resident(issuer);
  const AtomicOperation &operation = op.parameters<Parameters>().atomic;
  InFlight &result = wave.issue(Queue::Lds);
  LaneUpdate update;
  update.operation = operation;
  update.result = op.dstCount != 0 ? &result : nullptr;
  readLaneValues(wave, op.src[1].index, 4 * op.src[1].dwords, update.operand);
  if (operation.hasSecondOperand)
    readLaneValues(wave, op.src[2].index, operation.bytes, update.secondOperand);
  LaneAccess access;
  prepareLoad(wave, result, {operation.bytes}, access);
  setAddresses(wave, op, 0, access);
  updateLds(wave, access, update);
  if (op.dstCount != 0)
    wave.expect(result, op.dst[0], wave.exec());
}

/// Each lane arrives once the wave's earlier asynchronous loads have finished.
void arriveAfterAsyncLoads(Wave &issuer, const Op &op) {
  ResidentWave &wave = resident(issuer);
  LaneAccess access;
  setAddresses(wave, op, 0, access);
  forEachLane(access.lanes, [&](unsigned lane) {
    if (admitLdsRange(wave, access.address[lane], sizeof(uint64_t), lane))
      wave.issue(Queue::AsyncLoad).barrier = access.address[lane];
  });
}

/// `offsetUnit` is what `offset0` and `offset1` count, in the forms with two addresses.
void add(InstructionSet &set, const std::string &name, Handler handler, Parameters common,
         uint32_t offsetUnit = 0) {
  set.bind("ds_" + name, [=](Op &op) {
    const isa::Instruction &instruction = *op.instruction;
    if (instruction.has("gds"))
      fail("the emulator does not implement GDS");
    Parameters parameters = common;
    if (offsetUnit == 0) {
      parameters.offsets[0] = instruction.modifier("offset");
    } else {
      parameters.parts = 2;
      parameters.offsets = {uint32_t(instruction.modifier("offset0") * offsetUnit),
                            uint32_t(instruction.modifier("offset1") * offsetUnit)};
    }
    op.setParameters(parameters);
    op.run = handler;
  });
}

struct NamedFormat {
  const char *name;
  DataFormat format;
};

using enum isa::Half;

constexpr NamedFormat readFormats[] = {
    {"u8", {1}},
    {"i8", {1, true}},
    {"u16", {2}},
    {"i16", {2, true}},
    {"b32", {4}},
    {"b64", {8}},
    {"b96", {12}},
    {"b128", {16}},
    {"u8_d16", {1, false, Low}},
    {"i8_d16", {1, true, Low}},
    {"u16_d16", {2, false, Low}},
    {"u8_d16_hi", {1, false, High}},
    {"i8_d16_hi", {1, true, High}},
    {"u16_d16_hi", {2, false, High}},
};

constexpr NamedFormat writeFormats[] = {
    {"b8", {1}},
    {"b16", {2}},
    {"b32", {4}},
    {"b64", {8}},
    {"b96", {12}},
    {"b128", {16}},
    {"b8_d16_hi", {1, false, High}},
    {"b16_d16_hi", {2, false, High}},
};

/// gfx9 says `read2st64_b32` where gfx12 says `load_2addr_stride64_b32`.
void addFamily(InstructionSet &set, const char *gfx9Verb, const char *gfx12Verb, Handler handler,
               std::span<const NamedFormat> formats) {
  for (const char *verb : {gfx9Verb, gfx12Verb}) {
    for (const NamedFormat &row : formats)
      add(set, fmt::format("{}_{}", verb, row.name), handler, {row.format});
    add(set, fmt::format("{}_addtid_b32", verb), handler, {.addsLaneId = true});
  }
  for (uint8_t bytes : {4, 8}) {
    auto addPair = [&](const char *verb, const char *form, uint32_t offsetUnit) {
      add(set, fmt::format("{}{}_b{}", verb, form, bytes * 8), handler, {{bytes}}, offsetUnit);
    };
    addPair(gfx9Verb, "2", bytes);
    addPair(gfx9Verb, "2st64", 64 * bytes);
    addPair(gfx12Verb, "_2addr", bytes);
    addPair(gfx12Verb, "_2addr_stride64", 64 * bytes);
  }
}

} // namespace

void addDsInstructions(InstructionSet &set) {
  addFamily(set, "read", "load", read, readFormats);
  addFamily(set, "write", "store", write, writeFormats);

  add(set, "read_b64_tr_b4", read, {{8}, Transpose::Joined4});
  add(set, "read_b96_tr_b6", read, {{12}, Transpose::Joined6});
  add(set, "read_b64_tr_b8", read, {{8}, Transpose::Joined8});
  add(set, "read_b64_tr_b16", read, {{8}, Transpose::Joined16});
  add(set, "load_tr4_b64", read, {{8}, Transpose::Wmma4});
  add(set, "load_tr6_b96", read, {{12}, Transpose::Wmma6});
  add(set, "load_tr8_b64", read, {{8}, Transpose::WmmaLds8});
  add(set, "load_tr16_b128", read, {{16}, Transpose::Wmma16});

  for (const NamedAtomic &row : namedAtomics()) {
    std::string name = row.dsName;
    add(set, name, atomic, {.atomic = row.operation});
    add(set, name.insert(name.rfind('_'), "_rtn"), atomic, {.atomic = row.operation});
  }
  add(set, "atomic_async_barrier_arrive_b64", arriveAfterAsyncLoads, {});
  set.add("ds_nop", [](Wave &, const Op &) {});
}

} // namespace flyc::emu
