// Faults that kernels of this design have shipped with. Each test measures our kernel, then puts
// the fault into it and sees the same measure object.
#include "Compiler/CodeGen.h"
#include "Compiler/Link.h"
#include "ExpectThrows.h"
#include "ISA/Check/Counters.h"
#include "ISA/Check/Ir.h"
#include "ISA/Check/Loops.h"
#include "flyc/Builder.h"
#include "flyc/Jit.h"
#include "flyc/Trial.h"
#include "flyc/kernels/Library.h"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

#include <cmath>
#include <regex>

namespace flyc {
namespace {

Variant attentionFor(std::string_view arch, const Settings &settings) {
  Registry registry;
  registerLibrary(registry);
  return registry.variant("attention", arch, settings);
}

/// The kernel, with `fault` applied to its LLVM IR.
Artifact rebuilt(const Variant &variant, const std::function<void(llvm::Function &)> &fault) {
  LlvmUnit unit{std::make_unique<llvm::LLVMContext>()};
  unit.module = isa::readIr(emit(trace(variant), Stage::Llvm), "attention.ll", *unit.context);
  fault(*unit.module->getFunction("attention"));
  const auto object = generateObject(std::move(unit), variant.arch(), Source::Lowering);
  return Artifact::fromCodeObject(linkWithLld(object), compile(variant).plan());
}

std::vector<llvm::CallInst *> callsOf(llvm::Function &kernel, llvm::StringRef intrinsic) {
  std::vector<llvm::CallInst *> calls;
  for (llvm::Instruction &instruction : llvm::instructions(kernel))
    if (auto *call = llvm::dyn_cast<llvm::CallInst>(&instruction))
      if (call->getCalledOperand()->getName().starts_with(intrinsic))
        calls.push_back(call);
  return calls;
}

llvm::Value *assembly(llvm::IRBuilder<> &builder, llvm::Type *result, llvm::StringRef text,
                      llvm::StringRef constraints, llvm::ArrayRef<llvm::Value *> inputs) {
  llvm::SmallVector<llvm::Type *> types;
  for (const llvm::Value *input : inputs)
    types.push_back(input->getType());
  auto *type = llvm::FunctionType::get(result, types, false);
  return builder.CreateCall(llvm::InlineAsm::get(type, text, constraints, true), inputs);
}

int64_t findings(const Artifact &code, std::string_view id) {
  const CheckReport report = check(code.bytes());
  // Which reads of LDS need which copy is left to the emulator. All else must have been analysed.
  EXPECT_THAT(report.unanalysed, testing::Each(testing::HasSubstr("offen lds")));
  return std::ranges::count(report.findings, id, &Finding::id);
}

/// The `vmcnt(0)`s anywhere in the loop.
int64_t drains(const Artifact &code) {
  const isa::CodeObject object = isa::CodeObject::load(code.bytes());
  const isa::Function kernel = isa::decodeFunctions(object).front();
  const isa::Trace body = bodyOf(kernel, workLoops(kernel, findLoops(kernel)).at(0));
  return std::ranges::count_if(body, [&](const isa::Step *step) {
    return counterEffect(*step, kernel.arch).waitFor(isa::Counter::Load) == 0;
  });
}

class TransposingReads : public testing::TestWithParam<std::tuple<std::string, int>> {
protected:
  const bool isFp8 = std::get<0>(GetParam()) == "fp8";
  const std::string instruction = isFp8 ? "ds_read_b64_tr_b8" : "ds_read_b64_tr_b16";
  const Variant variant = attentionFor(
      "gfx950",
      {{"dtype", std::get<0>(GetParam())}, {"D", std::get<1>(GetParam())}, {"causal", true}});
};

TEST_P(TransposingReads, AreAllWaitedFor) {
  const Artifact ours = compile(variant);
  EXPECT_GT(stats(ours.bytes()).kernels[0].hotLoop->steadyPath.opcodes.at(instruction), 0U);
  EXPECT_EQ(findings(ours, "unwaited-result"), 0);

  // As assembly, they are hidden from LLVM's count.
  const Artifact faulty = rebuilt(variant, [&](llvm::Function &kernel) {
    for (llvm::CallInst *read : callsOf(kernel, "llvm.amdgcn.ds.read.tr")) {
      llvm::IRBuilder<> builder(read);
      read->replaceAllUsesWith(assembly(builder, read->getType(), instruction + " $0, $1",
                                        "=v,v,~{memory}", read->getArgOperand(0)));
      read->eraseFromParent();
    }
  });
  EXPECT_GT(findings(faulty, "unwaited-result"), 0);
}

TEST_P(TransposingReads, LeaveThePrefetchInFlight) {
  const Artifact ours = compile(variant);
  EXPECT_GT(stats(ours.bytes()).kernels[0].hotLoop->steadyPath.loadsToLds, 0U);
  EXPECT_EQ(drains(ours), 0);
  EXPECT_EQ(findings(ours, "prefetch-drain"), 0);

  // With no alias scope, they seem to need every copy.
  const Artifact faulty = rebuilt(variant, [](llvm::Function &kernel) {
    for (llvm::CallInst *read : callsOf(kernel, "llvm.amdgcn.ds.read.tr"))
      read->setAAMetadata(llvm::AAMDNodes());
  });
  EXPECT_GT(drains(faulty), 0);
}

INSTANTIATE_TEST_SUITE_P(Attention, TransposingReads,
                         testing::Combine(testing::Values("bf16", "fp8"),
                                          testing::Values(128, 192, 256)),
                         [](const auto &info) {
                           return std::get<0>(info.param) + "_" +
                                  std::to_string(std::get<1>(info.param));
                         });

/// Makes the first group's closing barrier assembly that sets SCC and does not say so. A comparison
/// that always holds is made before it, and guards the store of LSE after it.
void clobberScc(llvm::Function &kernel) {
  llvm::CallInst *store = callsOf(kernel, "llvm.amdgcn.raw.ptr.buffer.store").back();
  llvm::CallInst *closing = callsOf(kernel, "llvm.amdgcn.s.barrier").back();
  llvm::IRBuilder<> builder(&*closing->getParent()->getSingleSuccessor()->getFirstInsertionPt());
  closing->eraseFromParent();

  llvm::Type *i32 = builder.getInt32Ty();
  llvm::Value *thread = callsOf(kernel, "llvm.amdgcn.workitem.id.x").front();
  llvm::Value *group = builder.CreateLShr(
      assembly(builder, i32, "v_readfirstlane_b32 $0, $1\ns_nop 4", "=s,v", thread), 8);
  llvm::Value *isWanted = builder.CreateICmpULT(group, builder.getInt32(2));
  llvm::Value *before = builder.CreateSelect(isWanted, builder.getInt32(5), builder.getInt32(9));
  // Its operand and its result hold it between the comparison's two uses.
  llvm::Value *zero =
      assembly(builder, i32, "s_cmp_eq_u32 $1, 0\ns_cbranch_scc0 1\ns_barrier\ns_mov_b32 $0, 0",
               "=s,s,s", {group, before});
  llvm::Value *offset = builder.CreateSelect(isWanted, zero, builder.getInt32(1 << 30));
  offset = assembly(builder, i32, "", "=s,0", offset);
  builder.SetInsertPoint(store);
  constexpr unsigned laneOffset = 2;
  store->setArgOperand(laneOffset, builder.CreateOr(store->getArgOperand(laneOffset), offset));
}

TEST(AttentionFaults, BothGroupsOfWavesWriteEveryRowOfLse) {
  const Settings settings{{"lse", true}, {"H", 1}, {"Sq", 256}, {"Sk", 200}};
  const Variant variant = attentionFor("gfx950", settings);
  const Device gpu = Device::emulate("gfx950");
  auto unwrittenByGroup = [&](const Artifact &code) {
    // Outputs start as NaN.
    const HostArray lse =
        execute(gpu.load(code), prepareArguments(code.plan(), variant, settings))["lse"];
    std::array<int, 2> rows{};
    for (int row = 0; row < 256; ++row)
      rows[row / 128] += std::isnan(lse.get(row));
    return rows;
  };
  EXPECT_EQ(unwrittenByGroup(compile(variant)), (std::array{0, 0}));
  EXPECT_EQ(unwrittenByGroup(rebuilt(variant, clobberScc)), (std::array{0, 128}));
}

/// The kernel with every fetch of K and V made by a loader that hands out whole rows, at 16
/// elements a thread.
Program loadingByRows(const Variant &variant, int size, int tileKeys, int waves) {
  const int perRow = size / 16, rows = Target::get(variant.arch()).waveSize / perRow;
  const std::string tile =
      fmt::format("tensor<{0}x{1}xbf16, #fly.dist<registers [16:(0,1), {2}:({3},0)], "
                  "lanes [{4}:(0,16), {5}:(1,0)], waves [{6}:({5},0)]>>",
                  tileKeys, size, tileKeys / (rows * waves), rows * waves, perRow, rows, waves);
  const std::string text = std::regex_replace(
      trace(variant).text(), std::regex(R"(fly.copy_async \w+ (%\w+), %(\w+) : (.*>), (.*>))"),
      fmt::format("%rows$2 = fly.load %$2 : $4 -> {0}\nfly.store $1, %rows$2 : $3, {0}", tile));
  EXPECT_THAT(text, testing::Not(testing::HasSubstr("copy_async")));
  return Program::parse(text, "rows.mlir", variant.arch());
}

/// No workgroup is a multiple of the 12 threads that take a row of 192 at 16 elements each.
TEST(AttentionFaults, HeadsOf192BuildWithAnyWorkgroup) {
  const Device gpu = Device::emulate("gfx942");
  constexpr int tileKeys = 32, waveQueries = 32;
  auto isRight = [&](int size, int tileQueries, bool loadsByRows) {
    const Settings settings{
        {"D", size}, {"tile_q", tileQueries}, {"tile_keys", tileKeys}, {"H", 1}, {"Sq", 40},
        {"Sk", 70}};
    const Variant variant = attentionFor(gpu.arch(), settings);
    const Program program = loadsByRows
                                ? loadingByRows(variant, size, tileKeys, tileQueries / waveQueries)
                                : trace(variant);
    return runTrial(gpu.load(compile(program)), variant, settings).ok();
  };
  for (const int tileQueries : {32, 64, 128, 256})
    EXPECT_TRUE(isRight(192, tileQueries, false)) << tileQueries;

  EXPECT_TRUE(isRight(128, 64, true));
  // It has work for 60 of a wave's lanes, and reaches 30 of the 32 rows.
  EXPECT_THROWS(Error, isRight(192, 64, true), "must be a tile, but got 'tensor<32x192xbf16");
}

} // namespace
} // namespace flyc
