// The matrix instructions of gfx1201 and gfx1250. They ignore EXEC.
//
// Lane `l` holds row (for B, column) `l % 16`. In a wave of 32 its two halves take turns at runs of
// k: element `j` of half `g` has k = run * (2 (j / run) + g) + j % run. The result's column is
// `l % 16` too, and its row is 8g + j. An A of 32 rows is two of 16, in consecutive registers.
#include "Emulator/Alu/Alu.h"
#include "Emulator/Alu/Bits.h"
#include "Emulator/Alu/Minifloat.h"
#include "Emulator/Core/Operands.h"
#include "Emulator/Core/Simd.h"
#include "Emulator/Matrix/Elements.h"
#include "Emulator/Matrix/Product.h"
#include "Support/Fail.h"

#include <cmath>

namespace flyc::emu {
namespace {

constexpr size_t side = 16;
constexpr size_t deepest = 128;

enum class ScaleFormat : uint8_t { E8m0, E5m3, E4m3 };

struct Input {
  Element element = Element::F32;
  /// Bits 0 and 1 negate the even and the odd elements.
  uint8_t negate = 0;
  ScaleFormat scaleFormat = ScaleFormat::E8m0;
  /// 0 or 16: the lane with the scales of row 0.
  uint8_t scaleLane = 0;
};

struct Parameters {
  Input a;
  Input b;
  uint8_t rows = side;
  uint8_t k = 0;
  /// How many values of k share a scale, or 0.
  uint8_t block = 0;
  Element c = Element::F32;
  Element d = Element::F32;
  bool isInteger = false;
  bool negateC = false;
  bool absC = false;
  bool clamp = false;
  /// Which of the index register's sets a sparse instruction uses.
  uint8_t indexSet = 0;
};

/// Lines of 16 floats, one from each row. As `unpackLanes` leaves them, line `2j + g` holds element
/// `j` of half `g`.
struct alignas(64) Lines : std::array<float, deepest * side> {
  float *line(size_t index) { return data() + index * side; }
  const float *line(size_t index) const { return data() + index * side; }
};

/// A 16 x 16 result, laid out as 32-bit registers hold it.
struct alignas(64) Sums : std::array<float, side * side> {
  float *row(const Wave &wave, size_t index) {
    if (wave.size == 32)
      return data() + index % 8 * 32 + index / 8 * side;
    return data() + index % 4 * 64 + index / 8 * side + index / 4 % 2 * 32;
  }
};

size_t lineOf(size_t k, size_t run) { return 2 * (k / (2 * run) * run + k % run) + k / run % 2; }

/// `depth` values of k, from register `first` on.
void unpack(const Wave &wave, unsigned first, const Input &input, unsigned depth, Lines &lines) {
  // A wave of 64 leaves its upper lanes unused rather than fill half a register.
  const unsigned perRegister = (32 + bitsOf(input.element) - 1) / bitsOf(input.element);
  const unsigned count = std::max(depth * unsigned(side) / wave.size, perRegister);
  unpackLanes(wave, first, input.element, count, lines.data());
  if (count * wave.size > depth * side)
    for (size_t j = 1; j < count; ++j)
      std::copy_n(lines.line(4 * j), 2 * side, lines.line(2 * j));
  for (size_t j = 0; j < count && input.negate != 0; ++j)
    if ((input.negate >> j % 2 & 1) != 0)
      for (float &value : std::span(&lines[j * wave.size], wave.size))
        value = -value;
}

/// Puts line `k` at index `k`, so that operands of different widths, and their scales, line up.
void unpackInOrder(const Wave &wave, unsigned first, const Input &input, Lines &lines) {
  Lines unordered;
  unpack(wave, first, input, deepest, unordered);
  const size_t run = bitsOf(input.element) == 8 ? 16 : 32;
  for (size_t k = 0; k < deepest; ++k)
    std::copy_n(unordered.line(lineOf(k, run)), side, lines.line(k));
}

void addProduct(const Wave &wave, const float *a, const float *b, unsigned k, Sums &sums) {
  std::array<float *, side> rows;
  for (size_t row = 0; row < side; ++row)
    rows[row] = sums.row(wave, row);
  accumulate({side, side, k, a, b, rows.data()});
}

/// C, or zeros for an integer instruction, whose sums are exact in floats and meet C at the end.
void loadSums(const Wave &wave, const Op &op, const Operand &c, unsigned tile, Sums &sums) {
  const auto &parameters = op.parameters<Parameters>();
  if (parameters.isInteger)
    return sums.fill(0);
  if (c.isVector()) {
    unpackLanes(wave, c.index + 8 * tile, parameters.c, side * side / wave.size, sums.data());
  } else {
    const uint32_t bits = readScalar(wave, c);
    const float half = parameters.c == Element::F16 ? decodeF16(bits) : decodeBf16(bits);
    sums.fill(parameters.c == Element::F32 ? fromBits(bits) : half);
  }
  if (parameters.absC)
    for (float &sum : sums)
      sum = std::fabs(sum);
  if (parameters.negateC)
    for (float &sum : sums)
      sum = -sum;
}

void storeSums(Wave &wave, const Op &op, const Operand &c, unsigned tile, const Sums &sums) {
  const auto &parameters = op.parameters<Parameters>();
  uint32_t *result = wave.vgpr(op.dst[0].index + 8 * tile);
  if (parameters.isInteger) {
    std::array<uint32_t, side * side> totals;
    for (size_t i = 0; i < totals.size(); ++i) {
      const auto start = int32_t(c.isVector() ? wave.vgpr(c.index)[i] : readScalar(wave, c));
      const int64_t total = int64_t(start) + int32_t(sums[i]);
      totals[i] = uint32_t(parameters.clamp ? saturate<int32_t>(total) : total);
    }
    std::memcpy(result, totals.data(), sizeof(totals));
  } else if (parameters.d == Element::F32) {
    std::memcpy(result, sums.data(), sizeof(sums));
  } else {
    const FloatFormat &format = parameters.d == Element::F16 ? formats::f16 : formats::bf16;
    const Narrowing how{.saturate = wave.mode.fp16Overflow()};
    for (size_t i = 0; i < sums.size() / 2; ++i) {
      const size_t low = i + i / wave.size * wave.size;
      result[i] =
          packHalves(encode(format, sums[low], how), encode(format, sums[low + wave.size], how));
    }
  }
}

/// Elements of one width pair up lane by lane, so the order of k does not matter.
void multiplyAlike(Wave &wave, const Op &op) {
  const auto &parameters = op.parameters<Parameters>();
  Lines a;
  Lines b;
  Sums sums;
  unpack(wave, op.src[0].index, parameters.a, parameters.k, a);
  unpack(wave, op.src[1].index, parameters.b, parameters.k, b);
  loadSums(wave, op, op.src[2], 0, sums);
  addProduct(wave, a.data(), b.data(), parameters.k, sums);
  storeSums(wave, op, op.src[2], 0, sums);
}

/// The factors of 16 rows. A row's lane has a byte for each block of k.
class Scales {
public:
  Scales(const Wave &wave, const Operand &operand, const Input &input, unsigned firstLane,
         unsigned block)
      : block(block) {
    for (unsigned index = 0; index < deepest / block; ++index) {
      for (unsigned row = 0; row < side; ++row) {
        // A scalar's low byte serves every block, and the constant 0 means no scaling.
        const uint32_t bytes =
            operand.isVector()
                ? wave.vgpr(operand.index + index / 4)[firstLane + row] >> index % 4 * 8
                : readScalar(wave, operand);
        const bool unscaled = operand.file == File::Constant && operand.bits == 0;
        const float factor = unscaled ? 1 : factorOf(input.scaleFormat, bytes & 0xff);
        factors[index][row] = factor;
        moderate = moderate && (factor == 0 || (factor > 0x1p-40F && factor < 0x1p40F));
      }
    }
  }

  /// Whether scaled elements, and their products, are safely within the range of a float.
  bool areModerate() const { return moderate; }
  double at(size_t k, size_t row) const { return factors[k / block][row]; }

  [[gnu::always_inline]] void applyTo(Lines &lines) const {
    for (size_t k = 0; k < deepest; ++k) {
      const std::array<float, side> factor = factors[k / block];
      for (size_t row = 0; row < side; ++row)
        lines.line(k)[row] *= factor[row];
    }
  }

private:
  static float factorOf(ScaleFormat format, uint32_t code) {
    if (format == ScaleFormat::E8m0)
      return decodeE8m0(code);
    return decode(format == ScaleFormat::E4m3 ? formats::e4m3 : formats::e5m3, code);
  }

  std::array<std::array<float, side>, deepest / 16> factors;
  unsigned block;
  bool moderate = true;
};

void addScaledProduct(const Wave &wave, const Op &op, unsigned tile, Lines &a, Lines &b,
                      Sums &sums) {
  const auto &parameters = op.parameters<Parameters>();
  const unsigned block = parameters.block;
  const unsigned laneOfA = parameters.rows == side ? parameters.a.scaleLane : side * tile;
  const Scales scalesA(wave, op.src[3], parameters.a, laneOfA, block);
  const Scales scalesB(wave, op.src[4], parameters.b, parameters.b.scaleLane, block);
  if (scalesA.areModerate() && scalesB.areModerate()) {
    scalesA.applyTo(a);
    scalesB.applyTo(b);
    return addProduct(wave, a.data(), b.data(), deepest, sums);
  }
  for (size_t k = 0; k < deepest; k += block) {
    Sums part{};
    addProduct(wave, a.line(k), b.line(k), block, part);
    for (size_t row = 0; row < side; ++row) {
      for (size_t column = 0; column < side; ++column) {
        float &sum = sums.row(wave, row)[column];
        sum = float(sum + part.row(wave, row)[column] * scalesA.at(k, row) * scalesB.at(k, column));
      }
    }
  }
}

/// The f8f6f4 and f4 instructions, with or without scales.
void multiplyMixed(Wave &wave, const Op &op) {
  const auto &parameters = op.parameters<Parameters>();
  const unsigned tiles = parameters.rows / side;
  std::array<Sums, 2> sums;
  for (unsigned tile = 0; tile < tiles; ++tile) {
    Lines a;
    Lines b;
    unpackInOrder(wave, op.src[0].index + 8 * tile, parameters.a, a);
    unpackInOrder(wave, op.src[1].index, parameters.b, b);
    loadSums(wave, op, op.src[2], tile, sums[tile]);
    if (parameters.block == 0)
      addProduct(wave, a.data(), b.data(), deepest, sums[tile]);
    else
      addScaledProduct(wave, op, tile, a, b, sums[tile]);
  }
  for (unsigned tile = 0; tile < tiles; ++tile)
    storeSums(wave, op, op.src[2], tile, sums[tile]);
}

/// A holds two of each four elements, and the index register two bits for the place of each.
void multiplySparse(Wave &wave, const Op &op) {
  const auto &parameters = op.parameters<Parameters>();
  const unsigned kept = parameters.k / 2;
  const unsigned run = kept == 16 && bitsOf(parameters.a.element) < 16 ? 8 : kept / 4;
  // On gfx1250 each half of the wave has the indices of one half of k.
  const unsigned indexRun = wave.arch == Arch::Gfx1250 ? kept / 2 : run;
  Lines a;
  Lines b;
  Sums sums;
  unpack(wave, op.src[0].index, parameters.a, kept, a);
  unpack(wave, op.src[1].index, parameters.b, parameters.k, b);
  loadSums(wave, op, op.dst[0], 0, sums);
  for (size_t i = 0; i < kept; ++i) {
    const size_t indexLine = lineOf(i, indexRun);
    const size_t bit = indexLine / 2 * 2 + size_t(parameters.indexSet) * kept;
    const uint32_t *indices = wave.vgpr(op.src[2].index + bit / 32) + indexLine % 2 * side;
    for (size_t row = 0; row < side; ++row) {
      const size_t k = i / 2 * 4 + (indices[row] >> bit % 32 & 3);
      const float left = a.line(lineOf(i, run))[row];
      const float *right = b.line(lineOf(k, size_t(2) * run));
      for (size_t column = 0; column < side; ++column)
        sums.row(wave, row)[column] += left * right[column];
    }
  }
  storeSums(wave, op, op.dst[0], 0, sums);
}

template <typename T>
T lookUp(std::string_view name, std::initializer_list<std::pair<std::string_view, T>> table) {
  for (const auto &[candidate, value] : table)
    if (candidate == name)
      return value;
  fail("the emulator does not know the matrix format {}", name);
}

Element elementNamed(std::string_view name) {
  using enum Element;
  return lookUp<Element>(name, {{"f32", F32},
                                {"i32", F32},
                                {"f16", F16},
                                {"bf16", Bf16},
                                {"fp8", E4m3},
                                {"bf8", E5m2},
                                {"iu8", U8},
                                {"iu4", U4},
                                {"f4", E2m1},
                                {"MATRIX_FMT_FP8", E4m3},
                                {"MATRIX_FMT_BF8", E5m2},
                                {"MATRIX_FMT_FP6", E2m3},
                                {"MATRIX_FMT_BF6", E3m2},
                                {"MATRIX_FMT_FP4", E2m1}});
}

/// `index` is 0 for A and 1 for B, and `type` is from the mnemonic.
Input inputOf(const Op &op, unsigned index, std::string_view type) {
  const isa::Instruction &instruction = *op.instruction;
  const std::string prefix = index == 0 ? "matrix_a_" : "matrix_b_";
  Input input;
  input.element =
      elementNamed(type == "f8f6f4" ? instruction.symbol(prefix + "fmt", "MATRIX_FMT_FP8") : type);
  const bool negLow = (instruction.modifier("neg_lo") >> index & 1) != 0;
  const bool negHigh = (instruction.modifier("neg_hi") >> index & 1) != 0;
  if (type.starts_with("iu") && negLow) // For integers the bit means signed.
    input.element = type == "iu8" ? Element::I8 : Element::I4;
  else if (bitsOf(input.element) >= 16)
    input.negate = uint8_t(negLow) | uint8_t(type == "f32" ? negLow : negHigh) << 1;
  input.scaleLane = instruction.symbol(prefix + "scale") == "MATRIX_SCALE_ROW1" ? side : 0;
  input.scaleFormat = lookUp<ScaleFormat>(instruction.symbol(prefix + "scale_fmt"),
                                          {{"", ScaleFormat::E8m0},
                                           {"MATRIX_SCALE_FMT_E5M3", ScaleFormat::E5m3},
                                           {"MATRIX_SCALE_FMT_E4M3", ScaleFormat::E4m3}});
  if (!op.src[index].isVector() ||
      (type == "f8f6f4" && op.src[index].dwords < 2 * bitsOf(input.element)))
    fail("the operand {} does not hold a matrix of its format", index == 0 ? 'A' : 'B');
  return input;
}

/// The mnemonic is v_wmma_[scale_|scale16_]RESULT_MxNxK_A[_B], or v_swmmac_ and the same.
void bindMatrixProduct(Op &op) {
  const isa::Instruction &instruction = *op.instruction;
  const std::vector<std::string_view> words = split(instruction.mnemonic, '_');
  const bool scaled = words[2].starts_with("scale");
  const std::string_view result = words[scaled ? 3 : 2];
  const std::vector<std::string_view> shape = split(words[scaled ? 4 : 3], 'x');

  Parameters parameters;
  parameters.a = inputOf(op, 0, words[scaled ? 5 : 4]);
  parameters.b = inputOf(op, 1, words.back());
  parameters.rows = uint8_t(std::stoi(std::string(shape[0])));
  parameters.k = uint8_t(std::stoi(std::string(shape[2])));
  parameters.block = !scaled ? 0 : words[2] == "scale16" ? 16 : 32;
  parameters.c = elementNamed(result == "bf16f32" ? "f32" : result);
  parameters.d = elementNamed(result == "bf16f32" ? "bf16" : result);
  parameters.isInteger = result == "i32";
  parameters.negateC = (instruction.modifier("neg_lo") & 4) != 0;
  parameters.absC = (instruction.modifier("neg_hi") & 4) != 0;
  parameters.clamp = instruction.has("clamp");
  parameters.indexSet = uint8_t(instruction.modifier("index_key"));
  op.setParameters(parameters);

  if (words[1] == "wmma") {
    op.run =
        words.back().ends_with("f4") ? vectorized<multiplyMixed>() : vectorized<multiplyAlike>();
    return;
  }
  if (op.waveSize != 32)
    fail("sparse matrix instructions are emulated for waves of 32 only");
  if ((parameters.indexSet + 1U) * parameters.k / 2 > 32U * op.src[2].dwords)
    fail("index_key:{} is emulated only where the register holds that set", parameters.indexSet);
  op.run = multiplySparse;
}

} // namespace

void addWmmaInstructions(InstructionSet &set) {
  struct Family {
    std::string_view stems;
    std::string_view shapes;
    std::string_view inputs;
  };
  constexpr std::string_view fp8 = "fp8_fp8 fp8_bf8 bf8_fp8 bf8_bf8";
  constexpr std::string_view scaled = "wmma_f32 wmma_scale_f32 wmma_scale16_f32";
  constexpr Family families[] = {
      {"wmma_f32", "16x16x4", "f32"},
      {"wmma_f32 wmma_f16", "16x16x16 16x16x32", "f16"},
      {"wmma_f32 wmma_bf16 wmma_bf16f32", "16x16x16 16x16x32", "bf16"},
      {"wmma_f32 wmma_f16", "16x16x16 16x16x64 16x16x128", fp8},
      {"wmma_i32", "16x16x16 16x16x64", "iu8"},
      {"wmma_i32", "16x16x16 16x16x32", "iu4"},
      {scaled, "16x16x128", "f8f6f4"},
      {scaled, "32x16x128", "f4"},
      {"swmmac_f32 swmmac_f16", "16x16x32 16x16x64", "f16"},
      {"swmmac_f32 swmmac_bf16", "16x16x32 16x16x64", "bf16"},
      {"swmmac_f32 swmmac_f16", "16x16x32 16x16x128", fp8},
      {"swmmac_i32", "16x16x32 16x16x128", "iu8"},
      {"swmmac_i32", "16x16x32 16x16x64", "iu4"},
  };
  for (const Family &family : families)
    for (const std::string_view stem : split(family.stems, ' '))
      for (const std::string_view shape : split(family.shapes, ' '))
        for (const std::string_view inputs : split(family.inputs, ' '))
          set.bind(fmt::format("v_{}_{}_{}", stem, shape, inputs), bindMatrixProduct);
}

} // namespace flyc::emu
