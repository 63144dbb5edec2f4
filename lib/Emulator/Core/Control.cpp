// Branches, calls, waits, hardware registers, messages and hints.
#include "Emulator/Core/Barriers.h"
#include "Emulator/Core/Cluster.h"
#include "Emulator/Core/Operands.h"
#include "Support/Fail.h"

namespace flyc::emu {
namespace {

uint32_t immediate(const Wave &wave, const Op &op) { return readScalar(wave, op.src[0]) & 0xffff; }

//===--- Branches and calls ---===//

uint64_t nextAddress(Wave &wave, const Op &op) {
  return resident(wave).program().loadAddress() + stepOf(op).pc + op.instruction->size;
}

void jumpTo(Wave &wave, uint64_t address) {
  Program &program = resident(wave).program();
  if (address - program.loadAddress() >= program.codeObject().memorySize())
    fail("it jumps to {:#x}, outside the kernel's code object", address);
  resident(wave).branch(program.at(address - program.loadAddress()));
}

void branch(Wave &wave, const Op &op) {
  if (const Step *target = stepOf(op).target)
    resident(wave).branch(*target);
  else
    jumpTo(wave, resident(wave).program().loadAddress() + op.instruction->branchTarget.value_or(0));
}

template <bool (*condition)(const Wave &), bool wanted>
void branchIf(Wave &wave, const Op &op) {
  if (condition(wave) == wanted)
    branch(wave, op);
}

bool sccIsSet(const Wave &wave) { return wave.scc; }
bool vccIsZero(const Wave &wave) { return wave.vcc() == 0; }
bool execIsZero(const Wave &wave) { return wave.exec() == 0; }

void getPc(Wave &wave, const Op &op) { writeScalar64(wave, op.dst[0], nextAddress(wave, op)); }
void setPc(Wave &wave, const Op &op) { jumpTo(wave, readScalar64(wave, op.src[0])); }

void swapPc(Wave &wave, const Op &op) {
  uint64_t target = readScalar64(wave, op.src[0]);
  getPc(wave, op);
  jumpTo(wave, target);
}

void call(Wave &wave, const Op &op) {
  getPc(wave, op);
  branch(wave, op);
}

void addPc(Wave &wave, const Op &op) {
  if (op.instruction->branchTarget)
    branch(wave, op);
  else
    jumpTo(wave, nextAddress(wave, op) + readScalar64(wave, op.src[0]));
}

void end(Wave &wave, const Op &) {
  ResidentWave &self = resident(wave);
  self.waitForAll();
  self.status = ResidentWave::Status::Ended;
  leaveBarriers(self);
}

void trap(Wave &wave, const Op &op) {
  constexpr uint32_t debugTrap = 3;
  if (immediate(wave, op) != debugTrap)
    fail("the kernel trapped");
}

void sleep(Wave &wave, const Op &op) {
  resident(wave).sleptCycles += 64 * uint64_t(immediate(wave, op) & 0x7f);
  resident(wave).poll();
}

void addBranches(InstructionSet &set) {
  set.add("s_branch", branch);
  set.add("s_cbranch_scc0", branchIf<sccIsSet, false>);
  set.add("s_cbranch_scc1", branchIf<sccIsSet, true>);
  set.add("s_cbranch_vccz", branchIf<vccIsZero, true>);
  set.add("s_cbranch_vccnz", branchIf<vccIsZero, false>);
  set.add("s_cbranch_execz", branchIf<execIsZero, true>);
  set.add("s_cbranch_execnz", branchIf<execIsZero, false>);
  set.add("s_getpc_b64", getPc);
  set.add("s_get_pc_i64", getPc);
  set.add("s_setpc_b64", setPc);
  set.add("s_set_pc_i64", setPc);
  set.add("s_swappc_b64", swapPc);
  set.add("s_swap_pc_i64", swapPc);
  set.add("s_call_b64", call);
  set.add("s_call_i64", call);
  set.add("s_add_pc_i64", addPc);
  set.add("s_endpgm", end);
  set.add("s_trap", trap);
  set.add("s_sleep", sleep);
  set.add("s_sleep_var", sleep);
  set.add("s_monitor_sleep", sleep);
  set.bind("s_code_end", [](Op &) { fail("the wave ran into the padding after its code"); });
}

//===--- Waits ---===//

/// Scalar loads finish in any order, so only a wait for all of them says anything about one.
void waitForScalarLoads(ResidentWave &wave, unsigned count) {
  if (count == 0)
    wave.waitFor(Queue::Scalar, 0);
}

void waitForAll(Wave &wave, const Op &) { resident(wave).waitForAll(); }

void waitGfx9(Wave &wave, const Op &op) {
  ResidentWave &self = resident(wave);
  uint32_t field = immediate(wave, op);
  unsigned lgkmcnt = field >> 8 & 15;
  self.waitFor(Queue::Vector, (field & 15) | (field >> 14) << 4);
  self.waitFor(Queue::Lds, lgkmcnt);
  waitForScalarLoads(self, lgkmcnt);
}

template <Queue... queues>
void waitOn(Wave &wave, const Op &op) {
  (resident(wave).waitFor(queues, immediate(wave, op) & 63), ...);
}

template <Queue queue>
void waitWithLds(Wave &wave, const Op &op) {
  uint32_t field = immediate(wave, op);
  resident(wave).waitFor(queue, field >> 8 & 63);
  resident(wave).waitFor(Queue::Lds, field & 63);
}

void addWaits(InstructionSet &set) {
  set.bind("s_waitcnt", [](Op &op) { op.run = isa::isGfx9(op.arch) ? waitGfx9 : waitForAll; });
  set.add("s_wait_idle", waitForAll);
  set.add("s_wait_loadcnt", waitOn<Queue::Vector>);
  set.add("s_wait_storecnt", waitOn<Queue::Store>);
  set.add("s_wait_dscnt", waitOn<Queue::Lds>);
  set.add("s_wait_asynccnt", waitOn<Queue::AsyncLoad, Queue::AsyncStore>);
  set.add("s_wait_tensorcnt", waitOn<Queue::Tensor>);
  set.add("s_wait_loadcnt_dscnt", waitWithLds<Queue::Vector>);
  set.add("s_wait_storecnt_dscnt", waitWithLds<Queue::Store>);
  set.add("s_wait_kmcnt", [](Wave &wave, const Op &op) {
    waitForScalarLoads(resident(wave), immediate(wave, op) & 31);
  });
}

//===--- Hardware registers and modes ---===//

constexpr unsigned modeRegister = 1;
constexpr unsigned statusRegister = 2;
constexpr unsigned schedulingModeRegister = 26; // gfx12
constexpr unsigned clusterStatusRegister = 28;  // gfx1250's IB_STS2
constexpr unsigned cyclesLowRegister = 29;      // gfx12
constexpr unsigned cyclesHighRegister = 30;     // gfx12
constexpr unsigned dieRegister = 20;            // gfx9's XCC_ID

/// The operand `hwreg(id, offset, size)`.
struct RegisterField {
  unsigned id;
  unsigned offset;
  uint32_t mask;

  explicit RegisterField(uint32_t bits)
      : id(bits & 63), offset(bits >> 6 & 31), mask(~0U >> (31 - (bits >> 11 & 31)) << offset) {}
};

/// A clock that is the same on every run: it counts the wave's own instructions and sleep.
uint64_t cycles(const ResidentWave &wave) { return 4 * wave.steps + wave.sleptCycles; }

/// MODE also holds the modes that the core applies itself.
uint32_t readMode(const ResidentWave &wave) {
  if (wave.arch == Arch::Gfx1250)
    return (wave.mode.bits & ~0xff000U) | std::rotl(wave.vgprMsb, 2) << 12;
  if (isa::isGfx9(wave.arch))
    return (wave.mode.bits & ~(3U << 27)) | wave.indexesVgprs << 27 |
           wave.skipsVectorInstructions << 28;
  return wave.mode.bits;
}

void writeMode(ResidentWave &wave, uint32_t bits) {
  wave.mode.bits = bits;
  if (wave.arch == Arch::Gfx1250)
    wave.vgprMsb = std::rotr(uint8_t(bits >> 12), 2);
  if (isa::isGfx9(wave.arch)) {
    wave.indexesVgprs = bits >> 27 & 1;
    wave.skipsVectorInstructions = bits >> 28 & 1;
  }
}

/// Those that tell where on the chip the wave runs, or of exceptions, read as zero.
uint32_t readRegister(const ResidentWave &wave, unsigned id) {
  if (id == modeRegister)
    return readMode(wave);
  if (id == statusRegister)
    return wave.scc | (wave.exec() == 0) << 9 | (wave.vcc() == 0) << 10;
  if (isa::isGfx9(wave.arch)) {
    constexpr unsigned dieCount = 8;
    return id == dieRegister ? wave.cluster->index() % dieCount : 0;
  }
  switch (id) {
  case schedulingModeRegister:
    return wave.schedulingMode;
  case clusterStatusRegister:
    return wave.grid->dispatch.hasClusters ? 1U << 6 | wave.workgroup->indexInCluster << 21 : 0;
  case cyclesLowRegister:
    return uint32_t(cycles(wave));
  case cyclesHighRegister:
    return uint32_t(cycles(wave) >> 32);
  default:
    return 0;
  }
}

void getRegister(Wave &wave, const Op &op) {
  RegisterField field(immediate(wave, op));
  writeScalar(wave, op.dst[0],
              (readRegister(resident(wave), field.id) & field.mask) >> field.offset);
}

void setRegister(Wave &wave, const Op &op) {
  ResidentWave &self = resident(wave);
  RegisterField field(immediate(wave, op));
  uint32_t value = (readRegister(self, field.id) & ~field.mask) |
                   (readScalar(wave, op.src[1]) << field.offset & field.mask);
  if (field.id == modeRegister)
    writeMode(self, value);
  else if (field.id == schedulingModeRegister)
    self.schedulingMode = value;
}

/// On gfx1250, bits 19:12 of a constant written to any field of MODE also set the high bits of VGPR
/// numbers. LLVM's AMDGPULowerVGPREncoding relies on it, in place of an s_set_vgpr_msb.
void setRegisterToConstant(Wave &wave, const Op &op) {
  setRegister(wave, op);
  if (wave.arch == Arch::Gfx1250 && RegisterField(immediate(wave, op)).id == modeRegister)
    resident(wave).vgprMsb = std::rotr(uint8_t(readScalar(wave, op.src[1]) >> 12), 2);
}

template <unsigned offset>
void setModeNibble(Wave &wave, const Op &op) {
  wave.mode.bits = (wave.mode.bits & ~(15U << offset)) | (immediate(wave, op) & 15) << offset;
}

void setBitsOfM0(Wave &wave, uint32_t mask, uint32_t value) {
  wave.sgprs[Wave::m0Index] = (wave.m0() & ~mask) | (value & mask);
}

/// Returns its result as a scalar load does.
void returnLater(Wave &wave, const Op &op, uint64_t value) {
  InFlight &load = resident(wave).issue(Queue::Scalar);
  std::memcpy(load.reserve(sizeof value), &value, sizeof value);
  resident(wave).expect(load, op.dst[0], wave.allLanes());
}

void readClock(Wave &wave, const Op &op) { returnLater(wave, op, cycles(resident(wave))); }

void sendMessageAndReturn(Wave &wave, const Op &op) {
  constexpr uint32_t getRealTime = 131;
  bool isClock = (op.instruction->words[0] & 0xff) == getRealTime;
  returnLater(wave, op, isClock ? cycles(resident(wave)) : 0);
}

void addModes(InstructionSet &set) {
  set.add("s_getreg_b32", getRegister);
  set.add("s_setreg_b32", setRegister);
  set.add("s_setreg_imm32_b32", setRegisterToConstant);
  set.add("s_round_mode", setModeNibble<0>);
  set.add("s_denorm_mode", setModeNibble<4>);
  set.add("s_set_vgpr_msb",
          [](Wave &wave, const Op &op) { resident(wave).vgprMsb = immediate(wave, op); });
  set.add("s_setvskip", [](Wave &wave, const Op &op) {
    unsigned bit = readScalar(wave, op.src[1]) & 31;
    resident(wave).skipsVectorInstructions = readScalar(wave, op.src[0]) >> bit & 1;
  });
  set.add("s_set_gpr_idx_on", [](Wave &wave, const Op &op) {
    setBitsOfM0(wave, 0xf0ff, (immediate(wave, op) & 0xff) | readScalar(wave, op.src[1]) << 12);
    resident(wave).indexesVgprs = true;
  });
  set.add("s_set_gpr_idx_off", [](Wave &wave, const Op &) { resident(wave).indexesVgprs = false; });
  set.add("s_set_gpr_idx_idx",
          [](Wave &wave, const Op &op) { setBitsOfM0(wave, 0xff, immediate(wave, op)); });
  set.add("s_set_gpr_idx_mode",
          [](Wave &wave, const Op &op) { setBitsOfM0(wave, 0xf000, immediate(wave, op) << 12); });
  set.add("s_memtime", readClock);
  set.add("s_memrealtime", readClock);
  set.add("s_sendmsg_rtn_b32", sendMessageAndReturn);
  set.add("s_sendmsg_rtn_b64", sendMessageAndReturn);
  set.add("s_get_shader_cycles_u64",
          [](Wave &wave, const Op &op) { writeScalar64(wave, op.dst[0], cycles(resident(wave))); });
}

/// These bear on timing, or on hazards that the static checker looks for, but not on any result.
constexpr const char *hints[] = {"s_nop",
                                 "v_nop",
                                 "s_delay_alu",
                                 "s_clause",
                                 "s_setprio",
                                 "s_setprio_inc_wg",
                                 "s_version",
                                 "s_wait_alu",
                                 "s_waitcnt_depctr",
                                 "s_wait_xcnt",
                                 "s_wait_expcnt",
                                 "s_wait_samplecnt",
                                 "s_wait_bvhcnt",
                                 "s_wait_event",
                                 "s_sendmsg",
                                 "s_wakeup",
                                 "s_wakeup_barrier",
                                 "s_icache_inv",
                                 "s_incperflevel",
                                 "s_decperflevel",
                                 "s_ttracedata",
                                 "s_ttracedata_imm",
                                 "s_prefetch_inst",
                                 "s_prefetch_inst_pc_rel",
                                 "s_prefetch_data",
                                 "s_prefetch_data_pc_rel",
                                 "s_buffer_prefetch_data",
                                 "global_prefetch_b8",
                                 "flat_prefetch_b8",
                                 "s_dcache_inv",
                                 "s_dcache_inv_vol",
                                 "s_dcache_wb",
                                 "s_dcache_wb_vol",
                                 "v_pipeflush",
                                 "v_clrexcp"};

} // namespace

void addControlInstructions(InstructionSet &set) {
  addBranches(set);
  addWaits(set);
  addModes(set);
  addBarrierInstructions(set);
  for (const char *hint : hints)
    set.add(hint, [](Wave &, const Op &) {});
}

} // namespace flyc::emu
