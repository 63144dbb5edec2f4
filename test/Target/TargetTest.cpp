#include "flyc/Target.h"
#include "ExpectThrows.h"
#include "Target/Atoms.h"

namespace flyc {
namespace {

TEST(Target, AnUnknownNameIsNeverGuessed) {
  for (const Target &target : Target::all())
    EXPECT_EQ(&Target::get(target.name), &target);
  for (const char *name : {"", "gfx90a", "gfx95", "GFX950"})
    EXPECT_THROWS(Error, Target::get(name), "target");
}

TEST(Target, AnAtomMatchesItsMnemonic) {
  for (const Target &target : Target::all()) {
    for (const MmaAtom &atom : target.mmaAtoms) {
      SCOPED_TRACE(atom.instruction);
      const std::string shape = shapeText({atom.m, atom.n, atom.k});
      if (target.isAmd()) {
        EXPECT_NE(atom.instruction.find(std::string(name(atom.c)) + "_" + shape + "_"),
                  std::string::npos);
        EXPECT_NE(atom.irName.find(shape), std::string::npos);
      }
      EXPECT_EQ(atom.distA.shape(), (Shape{atom.m, atom.k}));
      EXPECT_EQ(atom.distB.shape(), (Shape{atom.n, atom.k}));
      EXPECT_EQ(atom.distC.shape(), (Shape{atom.m, atom.n}));
      EXPECT_EQ(atom.distA.registerCount() * target.waveSize, atom.m * atom.k);
      EXPECT_EQ(atom.distC.registerCount() * target.waveSize, atom.m * atom.n);
      EXPECT_EQ(&target.mmaAtom(atom.a, {.rows = atom.m, .k = atom.k, .b = atom.b}), &atom);
      EXPECT_GE(target.mmaAtom(atom.a, {.rows = atom.m, .b = atom.b}).k, atom.k);

      // The dialect finds an atom by its name alone, so targets must agree on what a name means.
      const MmaAtom *found = atoms::find(atom.instruction, atom.a, atom.b);
      ASSERT_NE(found, nullptr);
      EXPECT_TRUE(found->distA == atom.distA && found->distC == atom.distC);
    }
  }
  EXPECT_EQ(atoms::find("v_mfma_f32_16x16x16_f16", bf16, bf16), nullptr);
}

TEST(Target, FnuzAndOcpAreNeverMixed) {
  EXPECT_EQ(Target::get("gfx942").mmaAtom(f8e4m3fnuz).a, f8e4m3fnuz);
  EXPECT_THROWS(Error, Target::get("gfx942").mmaAtom(f8e4m3), "gfx942 has no");
  EXPECT_THROWS(Error, Target::get("gfx950").mmaAtom(f8e4m3fnuz), "gfx950 has no");
}

int conflictsAtStride(const char *arch, int stride, int bytes, bool isWrite = false) {
  const Target &target = Target::get(arch);
  std::vector<int64_t> addresses(target.waveSize);
  for (int lane = 0; lane < target.waveSize; ++lane)
    addresses[lane] = int64_t{lane} * stride;
  return target.bankConflicts(addresses, bytes, isWrite);
}

TEST(Banks, CountsTheBusiestBank) {
  for (const char *arch : {"gfx942", "gfx950", "gfx1201", "gfx1250"}) {
    for (const int bytes : {1, 2, 4, 8, 16}) {
      EXPECT_EQ(conflictsAtStride(arch, bytes, bytes), 1) << arch << ", " << bytes;
      EXPECT_EQ(conflictsAtStride(arch, 0, bytes), 1) << "a broadcast";
    }
    EXPECT_EQ(conflictsAtStride(arch, 256, 4), 32);
    EXPECT_EQ(conflictsAtStride(arch, 260, 4), 1);
  }
  EXPECT_EQ(conflictsAtStride("gfx942", 8, 4), 2);
  EXPECT_EQ(conflictsAtStride("gfx1250", 8, 4), 1);
  // gfx950 reads 16 lanes' 16 bytes at once, and writes 8 lanes'.
  EXPECT_EQ(conflictsAtStride("gfx950", 256, 16), 16);
  EXPECT_EQ(conflictsAtStride("gfx950", 256, 16, true), 8);
  EXPECT_THROWS(Error, conflictsAtStride("gfx950", 32, 32), "1 to 16 bytes");
}

TEST(Banks, TheChosenLayoutFreesEveryAtomOfConflicts) {
  for (const Target &target : Target::all()) {
    for (const MmaAtom &atom : target.mmaAtoms) {
      if (atom.a != atom.b || atom.distA.registerCount() * bitWidth(atom.a) < 128)
        continue;
      SCOPED_TRACE(std::string(target.name) + " " + std::string(atom.instruction));
      const int64_t columns = 2048 / bitWidth(atom.a);
      const SharedLayout chosen = target.sharedLayout(atom.a, {32, columns}, atom.distA);
      EXPECT_GT(target.bankConflicts(Layout({32, columns}, {columns, 1}), atom.a, atom.distA), 1);
      EXPECT_EQ(target.bankConflicts(chosen, atom.a, atom.distA), 1);
      EXPECT_TRUE(!target.hasTensorDma || chosen.swizzle.isIdentity());

      std::set<int64_t> offsets;
      for (int64_t index = 0; index < chosen.layout.size(); ++index)
        offsets.insert(chosen.swizzle(chosen.layout(index)));
      EXPECT_EQ(std::ssize(offsets), 32 * columns);
      EXPECT_LT(*offsets.rbegin(), chosen.layout.cosize());
    }
  }
}

} // namespace
} // namespace flyc
