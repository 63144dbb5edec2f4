// Classifies instructions by mnemonic.
#include "ISA/Classify.h"

#include <algorithm>

namespace flyc::isa {
namespace {

InstructionClass classifyScalar(std::string_view name) {
  if (name == "nop")
    return InstructionClass::Nop;
  if (startsWithAny(name, {"wait_alu", "waitcnt_depctr", "setprio", "set_vgpr_msb", "delay_alu",
                           "clause", "sleep", "version", "sendmsg", "code_end", "trap"}))
    return InstructionClass::Other;
  if (name.starts_with("wait"))
    return InstructionClass::Wait;
  if (name.starts_with("barrier"))
    return InstructionClass::Barrier;
  if (startsWithAny(name, {"branch", "cbranch", "setpc", "set_pc", "swappc", "swap_pc", "add_pc",
                           "call", "endpgm"}))
    return InstructionClass::Branch;
  if (startsWithAny(name, {"load", "store", "buffer_", "scratch_", "atomic", "dcache", "prefetch",
                           "memtime", "memrealtime"}))
    return InstructionClass::Smem;
  return InstructionClass::Salu;
}

InstructionClass classifyVector(std::string_view name) {
  if (startsWithAny(name, {"mfma_ld_scale", "wmma_ld_scale"}))
    return InstructionClass::Other;
  if (startsWithAny(name, {"mfma_", "smfmac_", "wmma_", "swmmac_"}))
    return InstructionClass::Matrix;
  return name == "nop" ? InstructionClass::Nop : InstructionClass::Valu;
}

} // namespace

bool startsWithAny(std::string_view text, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](auto prefix) { return text.starts_with(prefix); });
}

InstructionClass classify(std::string_view mnemonic) {
  if (mnemonic.starts_with("v_"))
    return classifyVector(mnemonic.substr(2));
  if (mnemonic.starts_with("s_"))
    return classifyScalar(mnemonic.substr(2));
  if (mnemonic.starts_with("ds_"))
    return InstructionClass::Lds;
  if (startsWithAny(mnemonic, {"buffer_", "tbuffer_", "global_", "flat_", "scratch_", "image_",
                               "tensor_", "cluster_"}))
    return InstructionClass::Vmem;
  return InstructionClass::Other;
}

bool isTranscendental(const Operation &operation) {
  std::string_view name = operation.mnemonic;
  if (!name.starts_with("v_"))
    return false;
  name.remove_prefix(name.starts_with("v_s_") ? 4 : 2);
  return startsWithAny(name, {"exp_", "log_", "rcp_", "rsq_", "sqrt_", "sin_", "cos_", "tanh_"});
}

bool isLoadToLds(const Instruction &instruction) {
  return mentions(instruction, "_load") &&
         (mentions(instruction, "_lds") || instruction.has("lds"));
}

bool isLdsRead(const Operation &operation) {
  return startsWithAny(operation.mnemonic, {"ds_read", "ds_load"});
}

} // namespace flyc::isa
