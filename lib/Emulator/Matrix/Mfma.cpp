// The matrix instructions of gfx942 and gfx950.
//
// An instruction multiplies `blocks` pairs of D x K by K x D matrices. With g = l / D, lane `l`
// holds row (for B, column) `l % D` of block `g % blocks`, and the `g / blocks`-th run of its K
// elements. Results go in fours: rows 4q to 4q+3, counting on through the blocks, are registers
// 4(q / G) to 4(q / G) + 3 of the lanes with g = q % G, where G = 64 / D. They ignore EXEC.
#include "Emulator/Core/InstructionSet.h"
#include "Emulator/Core/Operands.h"
#include "Emulator/Matrix/Elements.h"
#include "Emulator/Matrix/Product.h"
#include "Support/Fail.h"

#include <cmath>

namespace flyc::emu {
namespace {

constexpr unsigned lanes = 64;
constexpr unsigned mostElements = 32;

struct Shape {
  uint8_t size;
  uint8_t k;
  uint8_t blocks = 1;

  unsigned groups() const { return lanes / size; }
  unsigned elementsPerLane() const { return unsigned(k) * blocks / groups(); }
  /// The place in the result registers, taken as one array, of the row's first column.
  unsigned resultOffset(unsigned block, unsigned row) const {
    unsigned quad = (block * size + row) / 4;
    return (quad / groups() * 4 + row % 4) * lanes + quad % groups() * size;
  }
};

struct Parameters {
  Shape shape;
  Element a;
  Element b;
  /// Each run of 2^cbsz blocks takes A from its `abid`-th, and `blgp` rearranges the lanes of B.
  uint8_t cbsz = 0;
  uint8_t abid = 0;
  uint8_t blgp = 0;
  /// Which byte of each scale register counts.
  uint8_t scaleByteA = 0;
  uint8_t scaleByteB = 0;
  /// For f64: whether to negate A, B and C.
  uint8_t negate = 0;
};

/// Element `j` of lane `l` is at `j * 64 + l`. With one block, that is a K x D matrix.
struct alignas(64) Unpacked : std::array<float, size_t(mostElements) * lanes> {};

/// Makes the result registers hold C, so that sums can be added in place.
void loadAccumulator(Wave &wave, const Op &op) {
  const Operand &c = op.src[2];
  uint32_t *result = wave.vgpr(op.dst[0].index);
  size_t count = size_t(op.dst[0].dwords) * lanes;
  if (!c.isVector())
    std::fill_n(result, count, readScalar(wave, c));
  else if (c.index != op.dst[0].index)
    std::memmove(result, wave.vgpr(c.index), count * sizeof(uint32_t));
}

template <unsigned size>
void addProductOfSize(unsigned k, const Unpacked &a, const Unpacked &b, float *sums) {
  std::array<float *, size> rows;
  for (unsigned row = 0; row < size; ++row)
    rows[row] = sums + Shape{size, 0}.resultOffset(0, row);
  accumulate({size, size, k, a.data(), b.data(), rows.data()});
}

void addProductAsFloats(Shape shape, const Unpacked &a, const Unpacked &b, float *sums) {
  if (shape.size == 16)
    addProductOfSize<16>(shape.k, a, b, sums);
  else
    addProductOfSize<32>(shape.k, a, b, sums);
}

/// Adds the product of one pair of matrices to the result registers.
void addProduct(Wave &wave, const Op &op, const Unpacked &a, const Unpacked &b) {
  const auto &parameters = op.parameters<Parameters>();
  uint32_t *result = wave.vgpr(op.dst[0].index);
  if (parameters.a != Element::I8)
    return addProductAsFloats(parameters.shape, a, b, reinterpret_cast<float *>(result));
  // At most 128 products of 8-bit integers: their sum is exact in a float.
  Unpacked sums;
  size_t count = size_t(op.dst[0].dwords) * lanes;
  std::fill_n(sums.begin(), count, 0.0F);
  addProductAsFloats(parameters.shape, a, b, sums.data());
  for (size_t i = 0; i < count; ++i)
    result[i] += uint32_t(int32_t(sums[i]));
}

void unpackInputs(const Wave &wave, const Op &op, Unpacked &a, Unpacked &b) {
  const auto &parameters = op.parameters<Parameters>();
  unsigned count = parameters.shape.elementsPerLane();
  unpackLanes(wave, op.src[0].index, parameters.a, count, a.data());
  unpackLanes(wave, op.src[1].index, parameters.b, count, b.data());
}

void multiplyDense(Wave &wave, const Op &op) {
  Unpacked a;
  Unpacked b;
  unpackInputs(wave, op, a, b);
  loadAccumulator(wave, op);
  addProduct(wave, op, a, b);
}

//===--- Several blocks, broadcasts, and inputs whose products must be fused ---===//

unsigned laneOfB(unsigned blgp, unsigned lane) {
  switch (blgp) {
  case 0:
    return lane;
  case 1:
    return lane % 32;
  case 2:
    return lane % 32 + 32;
  case 3:
    return (lane + 16) % lanes;
  default:
    return lane % 16 + 16 * (blgp - 4);
  }
}

void multiplyInGeneral(Wave &wave, const Op &op) {
  const auto &parameters = op.parameters<Parameters>();
  Shape shape = parameters.shape;
  Unpacked a;
  Unpacked b;
  if (op.src[0].isVector() && op.src[1].isVector()) {
    unpackInputs(wave, op, a, b);
  } else {
    Lanes spare;
    std::memcpy(a.data(), readLanes(wave, op.src[0], spare), sizeof(Lanes));
    std::memcpy(b.data(), readLanes(wave, op.src[1], spare), sizeof(Lanes));
  }
  loadAccumulator(wave, op);

  unsigned perLane = shape.elementsPerLane();
  for (unsigned block = 0; block < shape.blocks; ++block) {
    unsigned blockOfA = block >> parameters.cbsz << parameters.cbsz | parameters.abid;
    for (unsigned row = 0; row < shape.size; ++row) {
      uint32_t *sums = wave.vgpr(op.dst[0].index) + shape.resultOffset(block, row);
      for (unsigned k = 0; k < shape.k; ++k) {
        unsigned run = k / perLane * shape.blocks;
        unsigned element = k % perLane * lanes;
        float left = a[element + (run + blockOfA) * shape.size + row];
        for (unsigned column = 0; column < shape.size; ++column) {
          float right = b[element + laneOfB(parameters.blgp, (run + block) * shape.size + column)];
          uint32_t &sum = sums[column];
          sum = parameters.a == Element::I8
                    ? sum + uint32_t(int32_t(left * right))
                    : std::bit_cast<uint32_t>(std::fma(left, right, std::bit_cast<float>(sum)));
        }
      }
    }
  }
}

/// Inputs lie as for the others. Row `i` of a block is in the lanes with l / 16 = i % 4.
void multiplyF64(Wave &wave, const Op &op) {
  const auto &parameters = op.parameters<Parameters>();
  Shape shape = parameters.shape;
  auto read = [&](unsigned source, unsigned pair, unsigned lane) {
    const Operand &operand = op.src[source];
    uint64_t bits = operand.isVector()
                        ? wave.vgpr(operand.index + 2 * pair)[lane] |
                              uint64_t(wave.vgpr(operand.index + 2 * pair + 1)[lane]) << 32
                        : readScalar64(wave, operand);
    return std::bit_cast<double>(bits ^ uint64_t(parameters.negate >> source & 1) << 63);
  };
  std::array<Lanes, 8> results;
  for (unsigned pair = 0; pair < op.dst[0].dwords / 2U; ++pair) {
    for (unsigned lane = 0; lane < lanes; ++lane) {
      unsigned blockStart = lane % 16 / shape.size * shape.size;
      unsigned row = 4 * pair + lane / 16;
      double sum = read(2, pair, lane);
      for (unsigned k = 0; k < shape.k; ++k)
        sum = std::fma(read(0, 0, 16 * k + blockStart + row), read(1, 0, 16 * k + lane % 16), sum);
      results[size_t(2) * pair][lane] = uint32_t(std::bit_cast<uint64_t>(sum));
      results[2 * pair + 1][lane] = uint32_t(std::bit_cast<uint64_t>(sum) >> 32);
    }
  }
  std::memcpy(wave.vgpr(op.dst[0].index), results.data(), op.dst[0].dwords * sizeof(Lanes));
}

//===--- Mixed formats, scales and sparsity ---===//

/// A lane's 32 bytes hold two runs of k, half of K apart. This reorders them so that, as in every
/// narrower operand, lane group `g` has the `g`-th run of `count`.
void joinRuns(Shape shape, unsigned count, Unpacked &values) {
  Unpacked split = values;
  unsigned half = count / 2;
  for (unsigned j = 0; j < count; ++j) {
    for (unsigned g = 0; g < shape.groups(); ++g) {
      unsigned k = half * g + j % half + j / half * (shape.k / 2);
      std::copy_n(&split[j * lanes + g * shape.size], shape.size,
                  &values[k % count * lanes + k / count * shape.size]);
    }
  }
}

/// Each lane's E8M0 scale, which applies to its own 32 elements.
struct Scales {
  std::array<uint8_t, lanes> codes;

  Scales(const Wave &wave, const Operand &operand, unsigned byte) {
    Lanes spare;
    const uint32_t *values = readLanes(wave, operand, spare);
    for (unsigned lane = 0; lane < lanes; ++lane)
      codes[lane] = values[lane] >> 8 * byte;
  }

  /// Whether scaled elements, and their products, are safely within the range of a float.
  bool areModerate() const {
    return std::ranges::all_of(codes, [](int code) { return std::abs(code - 127) <= 40; });
  }

  void applyTo(Unpacked &values) const {
    alignas(64) std::array<float, lanes> factors;
    for (unsigned lane = 0; lane < lanes; ++lane)
      factors[lane] = std::bit_cast<float>(uint32_t(codes[lane]) << 23);
    for (size_t j = 0; j < mostElements; ++j)
      for (size_t lane = 0; lane < lanes; ++lane)
        values[j * lanes + lane] *= factors[lane];
  }

  double factor(unsigned lane) const {
    return codes[lane] == 255 ? std::nan("")
                              : std::bit_cast<double>(uint64_t(codes[lane] + 896) << 52);
  }
};

/// Sums each run of 32 before scaling it.
void addProductWithExtremeScales(Shape shape, const Unpacked &a, const Scales &scalesA,
                                 const Unpacked &b, const Scales &scalesB, float *result) {
  for (unsigned first = 0; first < lanes; first += shape.size) {
    for (unsigned row = 0; row < shape.size; ++row) {
      std::array<float, 32> sums{};
      for (size_t j = 0; j < mostElements; ++j)
        for (size_t column = 0; column < shape.size; ++column)
          sums[column] += a[j * lanes + first + row] * b[j * lanes + first + column];
      float *target = result + shape.resultOffset(0, row);
      for (unsigned column = 0; column < shape.size; ++column)
        target[column] = float(target[column] + sums[column] * scalesA.factor(first + row) *
                                                    scalesB.factor(first + column));
    }
  }
}

void multiplyMixed(Wave &wave, const Op &op) {
  const auto &parameters = op.parameters<Parameters>();
  Unpacked a;
  Unpacked b;
  unpackInputs(wave, op, a, b);
  if (bitsOf(parameters.a) == 8)
    joinRuns(parameters.shape, mostElements, a);
  if (bitsOf(parameters.b) == 8)
    joinRuns(parameters.shape, mostElements, b);
  if (op.srcCount < 5) {
    loadAccumulator(wave, op);
    return addProduct(wave, op, a, b);
  }

  Scales scalesA(wave, op.src[3], parameters.scaleByteA);
  Scales scalesB(wave, op.src[4], parameters.scaleByteB);
  loadAccumulator(wave, op);
  if (!scalesA.areModerate() || !scalesB.areModerate())
    return addProductWithExtremeScales(parameters.shape, a, scalesA, b, scalesB,
                                       reinterpret_cast<float *>(wave.vgpr(op.dst[0].index)));
  scalesA.applyTo(a);
  scalesB.applyTo(b);
  addProduct(wave, op, a, b);
}

/// A holds two of each four elements, and a lane's index has two bits for the place of each.
void multiplySparse(Wave &wave, const Op &op) {
  const auto &parameters = op.parameters<Parameters>();
  Shape shape = parameters.shape;
  unsigned count = shape.elementsPerLane();
  Unpacked a;
  Unpacked b;
  unpackLanes(wave, op.src[0].index, parameters.a, count / 2, a.data());
  unpackLanes(wave, op.src[1].index, parameters.b, count, b.data());
  if (op.src[1].dwords == 8)
    joinRuns(shape, count, b);
  Lanes indices;
  std::copy_n(wave.vgpr(op.src[2].index), lanes, indices.begin());
  // The register may hold several sets of indices.
  unsigned firstBit = parameters.cbsz == 0 ? parameters.abid * count % 32 : 0;

  for (unsigned lane = 0; lane < lanes; ++lane) {
    unsigned row = lane % shape.size;
    uint32_t *sums = wave.vgpr(op.dst[0].index) + shape.resultOffset(0, row);
    for (unsigned j = 0; j < count / 2; ++j) {
      unsigned element = j / 2 * 4 + (indices[lane] >> (firstBit + 2 * j) & 3);
      float left = a[j * lanes + lane];
      const float *right = &b[element * lanes + lane - row];
      for (unsigned column = 0; column < shape.size; ++column) {
        float product = left * right[column];
        uint32_t &sum = sums[column];
        sum = parameters.a == Element::I8
                  ? sum + uint32_t(int32_t(product))
                  : std::bit_cast<uint32_t>(std::bit_cast<float>(sum) + product);
      }
    }
  }
}

//===--- Binding ---===//

/// gfx942's 8-bit floats are FNUZ.
Element onTarget(Arch arch, Element element) {
  if (arch != Arch::Gfx942)
    return element;
  if (element == Element::E4m3)
    return Element::E4m3Fnuz;
  return element == Element::E5m2 ? Element::E5m2Fnuz : element;
}

Parameters parametersOf(const Op &op, Shape shape, Element a, Element b) {
  const isa::Instruction &instruction = *op.instruction;
  bool takesConstants = a == Element::F32;
  if (!takesConstants && (!op.src[0].isVector() || !op.src[1].isVector()))
    fail("the emulator implements this instruction only with A and B in registers");
  return {.shape = shape,
          .a = onTarget(op.arch, a),
          .b = onTarget(op.arch, b),
          .cbsz = uint8_t(instruction.modifier("cbsz")),
          .abid = uint8_t(instruction.modifier("abid")),
          .blgp = uint8_t(instruction.modifier("blgp")),
          .negate = uint8_t(instruction.modifier("neg"))};
}

std::string nameOf(Shape shape) {
  std::string blocks = shape.blocks > 1 ? fmt::format("_{}b", shape.blocks) : "";
  return fmt::format("{0}x{0}x{1}{2}", shape.size, shape.k, blocks);
}

Binder denseBinder(Shape shape, Element a, Element b) {
  return [=](Op &op) {
    Parameters parameters = parametersOf(op, shape, a, b);
    if (1U << parameters.cbsz > shape.blocks)
      fail("cbsz:{} broadcasts to more than the instruction's {} blocks", parameters.cbsz,
           shape.blocks);
    parameters.abid &= (1U << parameters.cbsz) - 1;
    op.setParameters(parameters);
    bool isPlain = shape.blocks == 1 && parameters.blgp == 0 && bitsOf(a) < 32;
    op.run = isPlain ? multiplyDense : multiplyInGeneral;
  };
}

Binder sparseBinder(Shape shape, Element a, Element b) {
  return [=](Op &op) {
    op.setParameters(parametersOf(op, shape, a, b));
    op.run = multiplySparse;
  };
}

/// Here `cbsz` and `blgp` name the formats of A and B.
Binder mixedBinder(Shape shape) {
  return [=](Op &op) {
    auto formatOf = [&](const char *modifier, const Operand &operand) {
      constexpr Element formats[] = {Element::E4m3, Element::E5m2, Element::E2m3, Element::E3m2,
                                     Element::E2m1};
      auto code = size_t(op.instruction->modifier(modifier));
      if (code >= std::size(formats) || operand.dwords < bitsOf(formats[code]))
        fail("{}:{} names no format that fits the operand", modifier, code);
      return formats[code];
    };
    auto scaleByte = [&](unsigned which) {
      return uint8_t((op.instruction->modifier("op_sel") >> which & 1) +
                     2 * (op.instruction->modifier("op_sel_hi") >> which & 1));
    };
    Parameters parameters =
        parametersOf(op, shape, formatOf("cbsz", op.src[0]), formatOf("blgp", op.src[1]));
    parameters.scaleByteA = scaleByte(0);
    parameters.scaleByteB = scaleByte(1);
    op.setParameters(parameters);
    op.run = multiplyMixed;
  };
}

struct Family {
  const char *suffix;
  Element a;
  Element b;
  std::vector<Shape> dense;
  std::vector<Shape> sparse;
};

std::vector<Family> families() {
  using enum Element;
  std::vector<Shape> dense16 = {{32, 4, 2}, {16, 4, 4}, {4, 4, 16}, {32, 8},
                                {16, 16},   {32, 16},   {16, 32}};
  std::vector<Shape> sparse16 = {{16, 32}, {32, 16}, {16, 64}, {32, 32}};
  std::vector<Shape> dense8 = {{32, 16}, {16, 32}};
  std::vector<Shape> sparse8 = {{16, 64}, {32, 32}, {16, 128}, {32, 64}};
  return {
      {"f32", F32, F32, {{32, 1, 2}, {16, 1, 4}, {4, 1, 16}, {32, 2}, {16, 4}}},
      {"xf32", Xf32, Xf32, {{16, 8}, {32, 4}}},
      {"f16", F16, F16, dense16, sparse16},
      {"bf16", Bf16, Bf16, dense16, sparse16},
      {"i8",
       I8,
       I8,
       {{32, 4, 2}, {16, 4, 4}, {4, 4, 16}, {32, 16}, {16, 32}, {32, 32}, {16, 64}},
       sparse8},
      {"fp8_fp8", E4m3, E4m3, dense8, sparse8},
      {"fp8_bf8", E4m3, E5m2, dense8, sparse8},
      {"bf8_fp8", E5m2, E4m3, dense8, sparse8},
      {"bf8_bf8", E5m2, E5m2, dense8, sparse8},
  };
}

} // namespace

void addMfmaInstructions(InstructionSet &set) {
  for (const Family &family : families()) {
    const char *result = family.a == Element::I8 ? "i32" : "f32";
    for (Shape shape : family.dense)
      set.bind(fmt::format("v_mfma_{}_{}_{}", result, nameOf(shape), family.suffix),
               denseBinder(shape, family.a, family.b));
    for (Shape shape : family.sparse)
      set.bind(fmt::format("v_smfmac_{}_{}_{}", result, nameOf(shape), family.suffix),
               sparseBinder(shape, family.a, family.b));
  }
  for (Shape shape : {Shape{16, 128}, Shape{32, 64}})
    for (const char *stem : {"v_mfma", "v_mfma_scale"})
      set.bind(fmt::format("{}_f32_{}_f8f6f4", stem, nameOf(shape)), mixedBinder(shape));
  for (Shape shape : {Shape{16, 4}, Shape{4, 4, 4}})
    set.bind(fmt::format("v_mfma_f64_{}_f64", nameOf(shape)), [shape](Op &op) {
      op.setParameters(parametersOf(op, shape, Element::F32, Element::F32));
      op.run = multiplyF64;
    });
}

} // namespace flyc::emu
