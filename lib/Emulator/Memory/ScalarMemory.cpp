// Scalar loads, and gfx9's scalar stores and atomics.
#include "Emulator/Core/Cluster.h"
#include "Emulator/Core/Operands.h"
#include "Emulator/Memory/Addressing.h"
#include "Emulator/Sanitizer/Checks.h"

#include <fmt/core.h>

namespace flyc::emu {
namespace {

struct Parameters {
  bool isBuffer = false;
  bool isSigned = false;
  bool scalesOffset = false;
  uint8_t bytes = 4;
  /// The place in Op::src of the base or descriptor. The offset follows it.
  uint8_t baseOperand = 0;
  Scope scope = Scope::None;
  int32_t immediate = 0;
  AtomicOperation atomic;
};

/// The part of an access that is in range.
struct Range {
  uint64_t address;
  uint32_t bytes;
};

Range rangeOf(const Wave &wave, const Op &op) {
  const auto &parameters = op.parameters<Parameters>();
  const Operand &base = op.src[parameters.baseOperand];
  const Operand &offsetOperand = op.src[parameters.baseOperand + 1];
  uint64_t alignment = ~uint64_t(std::min<unsigned>(parameters.bytes, 4) - 1);
  uint64_t offset = offsetOperand.file == File::Scalar ? readScalar(wave, offsetOperand)
                                                       : int64_t(int32_t(offsetOperand.bits));
  if (parameters.scalesOffset && offsetOperand.file == File::Scalar)
    offset *= parameters.bytes;
  offset += uint64_t(int64_t(parameters.immediate));
  if (!parameters.isBuffer)
    return {(readScalar64(wave, base) + offset) & alignment, parameters.bytes};

  BufferDescriptor buffer(wave, base);
  offset &= alignment;
  uint64_t size = buffer.records * std::max(buffer.unscaledStride, 1U) & alignment;
  return {(buffer.base & alignment) + offset,
          uint32_t(std::min<uint64_t>(parameters.bytes, size - std::min(size, offset)))};
}

/// Compilers widen an aligned load beyond its object, as that cannot cross a page.
void trimWidenedLoad(const ResidentWave &wave, Range &range) {
  if (!std::has_single_bit(range.bytes) || range.address % range.bytes != 0)
    return;
  // Loans may overlap, so the first that holds the start need not be the longest.
  if (wave.grid->memory->find(range.address, range.bytes))
    return;
  if (const Allocation *allocation = wave.grid->memory->find(range.address, 1))
    range.bytes =
        std::min<uint64_t>(range.bytes, allocation->begin + allocation->size - range.address);
}

void load(Wave &issuer, const Op &op) {
  ResidentWave &wave = resident(issuer);
  const auto &parameters = op.parameters<Parameters>();
  constexpr size_t widestLoad = 64;
  Range range = rangeOf(wave, op);
  InFlight &load = wave.issue(Queue::Scalar);
  std::byte *data = load.reserve(widestLoad);
  std::memset(data, 0, widestLoad);
  if (range.bytes != 0) {
    trimWidenedLoad(wave, range);
    admitGlobalRange(wave, range.address, range.bytes, false, std::nullopt);
    std::memcpy(data, pointerTo(range.address), range.bytes);
    if (parameters.scope != Scope::None)
      wave.noteCoherentLoad(range.address);
    if (wave.turn.polled)
      wave.cluster->watch.add(pointerTo(range.address), {data, range.bytes});
    if (wave.sanitize)
      checkScalar(wave, AccessKind::Read, parameters.scope, {range.address, range.bytes}, load);
  }
  if (parameters.isSigned)
    load.data[0] = parameters.bytes == 1 ? int8_t(load.data[0]) : int16_t(load.data[0]);
  wave.expect(load, op.dst[0], wave.allLanes());
}

void store(Wave &issuer, const Op &op) {
  ResidentWave &wave = resident(issuer);
  Range range = rangeOf(wave, op);
  InFlight &store = wave.issue(Queue::Scalar);
  if (range.bytes == 0)
    return;
  admitGlobalRange(wave, range.address, range.bytes, true, std::nullopt);
  store.reserve(range.bytes);
  for (unsigned dword = 0; dword < range.bytes / 4; ++dword)
    store.data[dword] = readScalar(wave, op.src[0], dword);
  std::memcpy(pointerTo(range.address), store.bytes(), range.bytes);
  wave.turn.changedMemory = true;
  if (wave.sanitize)
    checkScalar(wave, AccessKind::Write, op.parameters<Parameters>().scope,
                {range.address, range.bytes}, store);
}

void atomic(Wave &issuer, const Op &op) {
  ResidentWave &wave = resident(issuer);
  const auto &parameters = op.parameters<Parameters>();
  bool returns = op.dstCount != 0;
  Operand data = returns ? op.dst[0] : op.src[0];
  unsigned dwords = parameters.bytes / 4;
  auto valueAt = [&](unsigned first) {
    uint64_t high = dwords == 2 ? readScalar(wave, data, first + 1) : 0;
    return readScalar(wave, data, first) | high << 32;
  };

  Range range = rangeOf(wave, op);
  InFlight &operation = wave.issue(Queue::Scalar);
  LaneAccess access;
  prepareLoad(wave, operation, {parameters.bytes}, access);
  access.lanes = range.bytes == parameters.bytes;
  access.address[0] = range.address;
  access.scope = Scope::Device;
  access.queue = Queue::Scalar;
  LaneUpdate update;
  update.operation = parameters.atomic;
  update.operand[0] = valueAt(0);
  update.secondOperand[0] = parameters.atomic.hasSecondOperand ? valueAt(dwords) : 0;
  update.result = returns ? &operation : nullptr;
  updateGlobal(wave, access, update);
  data.dwords = dwords;
  if (returns)
    wave.expect(operation, data, wave.allLanes());
}

/// Adds the plain form `s_NAME` and the buffer form `s_buffer_NAME`.
void add(InstructionSet &set, const std::string &name, Handler handler, Parameters common) {
  for (bool isBuffer : {false, true})
    set.bind((isBuffer ? "s_buffer_" : "s_") + name, [=](Op &op) {
      Parameters parameters = common;
      parameters.isBuffer = isBuffer;
      parameters.scalesOffset = op.instruction->has("scale_offset");
      parameters.baseOperand = op.dstCount == 0;
      parameters.scope = scopeOf(op.arch, *op.instruction);
      parameters.immediate = int32_t(op.instruction->modifier("offset"));
      op.setParameters(parameters);
      op.run = handler;
    });
}

} // namespace

void addScalarMemoryInstructions(InstructionSet &set) {
  for (uint8_t bytes : {4, 8, 12, 16, 32, 64}) {
    std::string dwords = bytes == 4 ? "dword" : fmt::format("dwordx{}", bytes / 4);
    add(set, "load_" + dwords, load, {.bytes = bytes});
    add(set, fmt::format("load_b{}", bytes * 8), load, {.bytes = bytes});
    add(set, "store_" + dwords, store, {.bytes = bytes});
  }
  for (uint8_t bytes : {1, 2}) {
    add(set, fmt::format("load_u{}", bytes * 8), load, {.bytes = bytes});
    add(set, fmt::format("load_i{}", bytes * 8), load, {.isSigned = true, .bytes = bytes});
  }
  for (const NamedAtomic &row : namedAtomics())
    if (row.gfx9Name)
      add(set, fmt::format("atomic_{}", row.gfx9Name), atomic,
          {.bytes = row.operation.bytes, .atomic = row.operation});
}

} // namespace flyc::emu
