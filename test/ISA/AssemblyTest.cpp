// What inline assembly is found to do.
#include "ISA/Assembly.h"
#include "ExpectThrows.h"

namespace flyc::isa {
namespace {

using enum Arch;
using Names = std::vector<std::string>;

Names clobbers(const char *text, const std::vector<AssemblyOperand> &operands = {},
               Arch arch = Gfx950) {
  return analyseAssembly(text, operands, arch).clobbers;
}

TEST(Assembly, ImplicitAndNamedRegisters) {
  EXPECT_EQ(clobbers("v_add_f32 $0, $1, $2", {{'v'}, {'s'}, {'v'}}), Names{});
  EXPECT_EQ(clobbers("s_add_u32 m0, $0, ${1}", {{'s'}, {'i', 1, 64}}), (Names{"m0", "scc"}));
  EXPECT_EQ(clobbers("v_cmp_eq_u32 $0, $1", {{'v'}, {'v'}}), Names{"vcc"});
  EXPECT_EQ(clobbers("v_cmpx_eq_u32 $0, $1", {{'v'}, {'v'}}, Gfx1201), Names{"exec"});
  EXPECT_EQ(clobbers("v_mov_b64 v[254:255], $0\nv_accvgpr_write_b32 a3, 0", {{'v', 2}}),
            (Names{"a3", "v254", "v255"}));
}

TEST(Assembly, ExecThatIsPutBackIsNotClobbered) {
  EXPECT_EQ(clobbers("s_mov_b64 $0, exec\ns_mov_b64 exec, 1\ns_mov_b64 exec, $0", {{'s', 2}}),
            Names{});
  EXPECT_EQ(clobbers("s_mov_b64 exec, 1\ns_mov_b64 $0, exec\ns_mov_b64 exec, $0", {{'s', 2}}),
            Names{"exec"});
}

TEST(Assembly, Memory) {
  AssemblyEffects read = analyseAssembly("ds_read_b64 $0, $1", {{'v', 2}, {'v'}}, Gfx950);
  EXPECT_TRUE(read.readsMemory && !read.writesMemory && !read.hasSideEffects);
  EXPECT_TRUE(analyseAssembly("ds_write_b32 $0, $0", {{'v'}}, Gfx950).writesMemory);
  EXPECT_TRUE(analyseAssembly("s_waitcnt vmcnt(0)", {}, Gfx950).touchesMemory());
  EXPECT_TRUE(analyseAssembly("s_setprio 1", {}, Gfx950).hasSideEffects);
  EXPECT_FALSE(analyseAssembly("v_mov_b32 $0, 0", {{'v'}}, Gfx950).touchesMemory());
}

TEST(Assembly, OutputsThatMustNotShareWithInputs) {
  AssemblyEffects effects =
      analyseAssembly("v_mov_b32 $0, $1\nv_add_f32 $0, $0, $2", {{'v'}, {'v'}, {'v'}}, Gfx950);
  EXPECT_EQ(effects.writtenOperands, std::vector<unsigned>{0});
  EXPECT_EQ(effects.writtenBeforeRead, (std::vector<std::pair<unsigned, unsigned>>{{0, 2}}));
}

TEST(Assembly, LabelsAndEmptyText) {
  EXPECT_EQ(clobbers("top${:uid}: s_cbranch_execz top${:uid}"), Names{});
  EXPECT_EQ(clobbers(""), Names{});
}

TEST(Assembly, Errors) {
  EXPECT_THROWS(Error, clobbers("s_nop 0\nv_bogus v0"), "in 'v_bogus v0'");
  EXPECT_THROWS(Error, clobbers("s_wait_loadcnt 0"), "not supported on this GPU");
  EXPECT_THROWS(Error, clobbers("v_mov_b32 $1, 0", {{'v'}}), "uses $1");
  EXPECT_THROWS(Error, clobbers("v_mov_b32 $0, 0", {{'q'}}), "constraint 'q'");
  EXPECT_THROWS(Error, clobbers("v_mov_b32 ${0, 0", {{'v'}}), "no '}'");
  EXPECT_THROWS(Error, clobbers("s_branch nowhere"), "nowhere");
}

} // namespace
} // namespace flyc::isa
