// Faults of LLVM's back end that the checker found, and that the compiler works round.
#include "Compiler/CodeGen.h"
#include "ISA/Assembler.h"
#include "ISA/Check/Ir.h"
#include "ISA/Check/Padding.h"

#include <gtest/gtest.h>
#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>

namespace flyc::isa {
namespace {

std::string compileToText(const std::string &body) {
  LlvmUnit unit{std::make_unique<llvm::LLVMContext>()};
  unit.module =
      readIr("define amdgpu_kernel void @k() \"amdgpu-flat-work-group-size\"=\"128,128\" {" + body +
                 "ret void }",
             "k.ll", *unit.context);
  return generateAssembly(std::move(unit), "gfx1250", Source::Lowering);
}

TEST(BackEnd, TheInstructionBeforeABarrierKeepsItsRegisters) {
  std::string lowRegisters = "~{v0}";
  for (int i = 1; i < 256; ++i)
    lowRegisters += ",~{v" + std::to_string(i) + "}";
  std::string text = compileToText(R"(
    %high = load volatile i32, ptr addrspace(3) null
    store volatile i32 %high, ptr addrspace(3) null
    call void asm sideeffect "", ")" +
                                   lowRegisters + R"("()
    %address = call ptr addrspace(3) asm sideeffect "", "={v1}"()
    %low = call i32 asm sideeffect "", "={v2}"()
    store volatile i32 %low, ptr addrspace(3) %address
    call void @llvm.amdgcn.s.barrier.signal(i32 -1)
    call void @llvm.amdgcn.s.barrier.wait(i16 -1)
    store volatile i32 %high, ptr addrspace(3) %address
  )");
  std::string listing = disassemble(assemble(text, Arch::Gfx1250));
  EXPECT_NE(listing.find("ds_store_b32 v1, v2\n"), std::string::npos) << listing;
  EXPECT_NE(listing.find("ds_store_b32 v1, v0 ; v1, v256\n"), std::string::npos) << listing;
}

TEST(BackEnd, ADualInstructionAfterAWmmaIsPadded) {
  std::string text = compileToText(R"(
    %a = call <16 x half> asm sideeffect "", "={v[8:15]}"()
    %d = call <8 x float> @llvm.amdgcn.wmma.f32.16x16x32.f16.v8f32.v16f16(i1 0, <16 x half> %a,
             i1 0, <16 x half> %a, i16 0, <8 x float> zeroinitializer, i1 0, i1 0)
    call void asm sideeffect "", "{v8},{v9},{v[0:7]}"(i32 1, i32 2, <8 x float> %d)
  )");
  ASSERT_NE(text.find("v_dual_mov_b32 v8"), std::string::npos) << text;
  EXPECT_TRUE(check(assemble(padHazards(text, Arch::Gfx1250), Arch::Gfx1250)).findings.empty());
}

} // namespace
} // namespace flyc::isa
