// Every AMD matrix instruction spreads its operands the same way. Lane l holds row l % rows of A or
// B, and column l % rows of C. Along the other axis the lane groups l / rows take turns, each with
// a `run` of consecutive elements: with run 4 and two groups, the first holds 0-3, 8-11, 16-19...
#include "Target/Atoms.h"

#include <algorithm>

namespace flyc::atoms {
namespace {

using Form = MmaAtom::Form;

struct Row {
  std::string_view instruction;
  std::string_view irName;
  Form form;
  int rows;
  int k;
  DType type;
};

Dist takingTurns(int rows, int length, int run, int waveSize) {
  const int groups = waveSize / rows;
  return Dist(2, {{run, 1, 1}, {length / (run * groups), 1, run * groups}},
              {{rows, 0, 1}, {groups, 1, run}}, {});
}

/// A run is at most 16 bytes. RDNA4's manual orders 16-bit K in runs of 4; runs of 8 permute K
/// alike in A and B, so they give the same products from a single 16-byte load.
Dist operandDist(const Row &row, DType type, int waveSize) {
  const int perLane = row.k * row.rows / waveSize;
  return takingTurns(row.rows, row.k, std::min(perLane, 128 / bitWidth(type)), waveSize);
}

std::optional<Dist> scaleDist(const Row &row) {
  const int blocks = row.k / MmaAtom::scaleBlock;
  if (row.form == Form::ScaledMfma)
    return Dist(2, {}, {{row.rows, 0, 1}, {blocks, 1, 1}}, {});
  if (row.form == Form::ScaledWmma)
    return Dist(2, {{blocks, 1, 1}}, {{row.rows, 0, 1}, {2, 0, 0}}, {});
  return std::nullopt;
}

MmaAtom makeAtom(const Row &row, DType a, DType b) {
  const bool isMfma = row.form == Form::Mfma || row.form == Form::ScaledMfma;
  const int waveSize = isMfma ? 64 : 32;
  return {.instruction = row.instruction,
          .irName = row.irName,
          .form = row.form,
          .m = row.rows,
          .n = row.rows,
          .k = row.k,
          .a = a,
          .b = b,
          .c = isFloat(a) ? f32 : i32,
          .distA = operandDist(row, a, waveSize),
          .distB = operandDist(row, b, waveSize),
          .distC = takingTurns(row.rows, row.rows, isMfma ? 4 : 8, waveSize).transposed(),
          .distScale = scaleDist(row)};
}

void add(std::vector<MmaAtom> &atoms, std::initializer_list<Row> rows) {
  for (const Row &row : rows) {
    if (row.form != Form::ScaledMfma && row.form != Form::ScaledWmma) {
      atoms.push_back(makeAtom(row, row.type, row.type));
      continue;
    }
    for (DType a : {f8e4m3, f8e5m2, f4e2m1})
      for (DType b : {f8e4m3, f8e5m2, f4e2m1})
        atoms.push_back(makeAtom(row, a, b));
  }
}

/// Two of NVIDIA's m16n8k16 side by side, so that it is square like the rest. Four lanes share a
/// row, with two neighbouring elements each, and a lane has that place in four 8x8 blocks.
MmaAtom makeMmaSync(std::string_view instruction, std::string_view irName, DType type) {
  const Dist::Modes lanes{{4, 1, 2}, {8, 0, 1}};
  const Dist blocksDown(2, {{2, 1, 1}, {2, 0, 8}, {2, 1, 8}}, lanes, {});
  const Dist blocksAcross(2, {{2, 1, 1}, {2, 1, 8}, {2, 0, 8}}, lanes, {});
  return {.instruction = instruction,
          .irName = irName,
          .form = Form::MmaSync,
          .m = 16,
          .n = 16,
          .k = 16,
          .a = type,
          .b = type,
          .c = f32,
          .distA = blocksDown,
          .distB = blocksAcross,
          .distC = blocksDown};
}

// clang-format off
void addCdna3(std::vector<MmaAtom> &atoms, DType e4m3, DType e5m2) {
  add(atoms, {
    {"v_mfma_f32_16x16x16_bf16",    "mfma.f32.16x16x16bf16.1k",  Form::Mfma, 16, 16, bf16},
    {"v_mfma_f32_32x32x8_bf16",     "mfma.f32.32x32x8bf16.1k",   Form::Mfma, 32,  8, bf16},
    {"v_mfma_f32_16x16x16_f16",     "mfma.f32.16x16x16f16",      Form::Mfma, 16, 16, f16},
    {"v_mfma_f32_32x32x8_f16",      "mfma.f32.32x32x8f16",       Form::Mfma, 32,  8, f16},
    {"v_mfma_i32_16x16x32_i8",      "mfma.i32.16x16x32.i8",      Form::Mfma, 16, 32, i8},
    {"v_mfma_i32_32x32x16_i8",      "mfma.i32.32x32x16.i8",      Form::Mfma, 32, 16, i8},
    {"v_mfma_f32_16x16x32_fp8_fp8", "mfma.f32.16x16x32.fp8.fp8", Form::Mfma, 16, 32, e4m3},
    {"v_mfma_f32_32x32x16_fp8_fp8", "mfma.f32.32x32x16.fp8.fp8", Form::Mfma, 32, 16, e4m3},
    {"v_mfma_f32_16x16x32_bf8_bf8", "mfma.f32.16x16x32.bf8.bf8", Form::Mfma, 16, 32, e5m2},
    {"v_mfma_f32_32x32x16_bf8_bf8", "mfma.f32.32x32x16.bf8.bf8", Form::Mfma, 32, 16, e5m2},
    {"v_mfma_f32_16x16x4_f32",      "mfma.f32.16x16x4f32",       Form::Mfma, 16,  4, f32},
    {"v_mfma_f32_32x32x2_f32",      "mfma.f32.32x32x2f32",       Form::Mfma, 32,  2, f32},
  });
}

} // namespace

std::vector<MmaAtom> gfx942() {
  std::vector<MmaAtom> atoms;
  addCdna3(atoms, f8e4m3fnuz, f8e5m2fnuz);
  return atoms;
}

std::vector<MmaAtom> gfx950() {
  std::vector<MmaAtom> atoms;
  add(atoms, {
    {"v_mfma_f32_16x16x32_bf16", "mfma.f32.16x16x32.bf16", Form::Mfma, 16, 32, bf16},
    {"v_mfma_f32_32x32x16_bf16", "mfma.f32.32x32x16.bf16", Form::Mfma, 32, 16, bf16},
    {"v_mfma_f32_16x16x32_f16",  "mfma.f32.16x16x32.f16",  Form::Mfma, 16, 32, f16},
    {"v_mfma_f32_32x32x16_f16",  "mfma.f32.32x32x16.f16",  Form::Mfma, 32, 16, f16},
    {"v_mfma_i32_16x16x64_i8",   "mfma.i32.16x16x64.i8",   Form::Mfma, 16, 64, i8},
    {"v_mfma_i32_32x32x32_i8",   "mfma.i32.32x32x32.i8",   Form::Mfma, 32, 32, i8},
    {"v_mfma_scale_f32_16x16x128_f8f6f4", "mfma.scale.f32.16x16x128.f8f6f4", Form::ScaledMfma, 16, 128},
    {"v_mfma_scale_f32_32x32x64_f8f6f4",  "mfma.scale.f32.32x32x64.f8f6f4",  Form::ScaledMfma, 32,  64},
  });
  addCdna3(atoms, f8e4m3, f8e5m2);
  return atoms;
}

std::vector<MmaAtom> gfx1201() {
  std::vector<MmaAtom> atoms;
  add(atoms, {
    {"v_wmma_f32_16x16x16_bf16",    "wmma.f32.16x16x16.bf16",    Form::Wmma,        16, 16, bf16},
    {"v_wmma_f32_16x16x16_f16",     "wmma.f32.16x16x16.f16",     Form::Wmma,        16, 16, f16},
    {"v_wmma_f32_16x16x16_fp8_fp8", "wmma.f32.16x16x16.fp8_fp8", Form::Wmma,        16, 16, f8e4m3},
    {"v_wmma_f32_16x16x16_bf8_bf8", "wmma.f32.16x16x16.bf8_bf8", Form::Wmma,        16, 16, f8e5m2},
    {"v_wmma_i32_16x16x16_iu8",     "wmma.i32.16x16x16.iu8",     Form::IntegerWmma, 16, 16, i8},
  });
  return atoms;
}

std::vector<MmaAtom> gfx1250() {
  std::vector<MmaAtom> atoms;
  add(atoms, {
    {"v_wmma_f32_16x16x32_bf16", "wmma.f32.16x16x32.bf16", Form::Wmma,        16, 32, bf16},
    {"v_wmma_f32_16x16x32_f16",  "wmma.f32.16x16x32.f16",  Form::Wmma,        16, 32, f16},
    {"v_wmma_i32_16x16x64_iu8",  "wmma.i32.16x16x64.iu8",  Form::IntegerWmma, 16, 64, i8},
    {"v_wmma_scale_f32_16x16x128_f8f6f4", "wmma.scale.f32.16x16x128.f8f6f4", Form::ScaledWmma, 16, 128},
  });
  return atoms;
}
// clang-format on

std::vector<MmaAtom> sm90() {
  return {makeMmaSync("mma.sync.m16n8k16.bf16", "mma.m16n8k16.row.col.bf16", bf16),
          makeMmaSync("mma.sync.m16n8k16.f16", "mma.m16n8k16.row.col.f32.f32", f16)};
}

} // namespace flyc::atoms
