// Every MFMA family against a product of whole matrices, placed by the documented lane maps.
#include "Emulator/Harness.h"

#include "flyc/Floats.h"

#include <cmath>
#include <random>

namespace flyc::emu::test {
namespace {

/// An operand's registers, as each lane's 32 dwords.
struct Fragment {
  Words words = Words(size_t(64) * 32);

  void put(unsigned lane, unsigned element, unsigned bits, uint64_t code) {
    for (unsigned i = 0, bit = element * bits; i < bits; ++i, ++bit)
      words[lane * 32 + bit / 32] |= uint32_t(code >> i & 1) << bit % 32;
  }
};

struct Format {
  unsigned bits;
  std::function<double(uint64_t)> decode;
};

Format formatOf(DType type) {
  if (type == i8)
    return {8, [](uint64_t code) { return double(int8_t(code)); }};
  return {unsigned(bitWidth(type)), [type](uint64_t code) { return decodeFloat(type, code); }};
}

/// fp6, with `fraction` bits of fraction.
Format sixBit(int fraction) {
  return {6, [fraction](uint64_t code) {
            int exponent = int(code & 31) >> fraction;
            int bias = (1 << (4 - fraction)) - 1;
            double significand = double(code % (1 << fraction)) / (1 << fraction) + (exponent != 0);
            return (code & 32 ? -1 : 1) * std::ldexp(significand, std::max(exponent, 1) - bias);
          }};
}

struct Place {
  unsigned lane;
  unsigned element;
};

/// Random matrices, and the registers that hold them.
class Problem {
public:
  Problem(unsigned size, unsigned depth, unsigned blocks, DType sumType)
      : size(size), depth(depth), blocks(blocks), sumType(sumType) {}

  Place contiguous(unsigned block, unsigned row, unsigned k) const {
    unsigned perLane = depth * size * blocks / 64;
    return {row + size * (block + blocks * (k / perLane)), k % perLane};
  }
  /// For operands of eight registers.
  Place inTwoRuns(unsigned row, unsigned k) const {
    unsigned run = depth * size / 128;
    return {row + size * (k % (depth / 2) / run), k % run + run * (k / (depth / 2))};
  }

  /// A code whose value is between 1/8 and 128, or zero.
  uint64_t draw(const Format &format) {
    while (true) {
      uint64_t code = random() >> (64 - format.bits);
      double magnitude = std::abs(format.decode(code));
      if (magnitude == 0 || (magnitude >= 0.125 && magnitude <= 128))
        return code;
    }
  }

  /// Fills `values[block][row][k]` and the fragment.
  void fill(std::vector<double> &values, Fragment &fragment, const Format &format,
            bool hasTwoRuns) {
    for (unsigned i = 0; i < blocks * size * depth; ++i) {
      unsigned row = i / depth % size;
      Place place =
          hasTwoRuns ? inTwoRuns(row, i % depth) : contiguous(i / depth / size, row, i % depth);
      uint64_t code = draw(format);
      values.push_back(format.decode(code));
      fragment.put(place.lane, place.element, format.bits, code);
    }
  }

  Place resultPlace(unsigned block, unsigned row, unsigned column) const {
    if (sumType == f64)
      return {16 * (row % 4) + 4 * block + column, row / 4};
    if (size == 4)
      return {4 * block + column, row};
    if (size == 16)
      return {16 * (row / 4) + column, 4 * block + row % 4};
    return {32 * (row / 4 % 2) + column, 16 * block + 4 * (row / 8) + row % 4};
  }

  unsigned sumDwords() const { return size * size * blocks * bitWidth(sumType) / 32 / 64; }

  /// A is in v[8:15], B in v[16:23], `extra` in v[24:25], and C and the result in a[0:31].
  void expectProduct(const Gpu &gpu, const std::string &instruction) {
    SCOPED_TRACE(instruction);
    unsigned bits = bitWidth(sumType);
    Fragment c;
    std::vector<double> sums;
    for (unsigned i = 0; i < blocks * size * size; ++i) {
      Place place = resultPlace(i / size / size, i / size % size, i % size);
      sums.push_back(double(random() % 200) - 100);
      c.put(place.lane, place.element, bits,
            sumType == i32 ? uint32_t(int32_t(sums[i])) : encodeFloat(sumType, sums[i]));
    }
    Buffer out = Gpu::upload(c.words);
    ASSERT_EQ(gpu.run(R"(
      v_lshlrev_b32 v2, 7, v0
      .irp i,0,4
        global_load_dwordx4 v[8+\i:11+\i], v2, s[8:9] offset:4*\i
        global_load_dwordx4 v[16+\i:19+\i], v2, s[10:11] offset:4*\i
      .endr
      global_load_dwordx2 v[24:25], v2, s[12:13]
      .irp i,0,4,8,12,16,20,24,28
        global_load_dwordx4 a[\i:\i+3], v2, s[14:15] offset:4*\i
      .endr
      wait_all; )" + instruction +
                          R"(
      .irp i,0,4,8,12,16,20,24,28
        global_store_dwordx4 v2, a[\i:\i+3], s[14:15] offset:4*\i
      .endr)",
                      {Gpu::upload(fragmentA.words), Gpu::upload(fragmentB.words),
                       Gpu::upload(extra.words), out}),
              clean);

    Words result = out.read();
    for (unsigned i = 0; i < sums.size(); ++i) {
      unsigned block = i / size / size, row = i / size % size, column = i % size;
      double sum = sums[i];
      double scale = std::abs(sum);
      for (unsigned k = 0; k < depth; ++k) {
        double product = a[(blockOfA(block) * size + row) * depth + k] *
                         b[(blockOfB(block) * size + column) * depth + k];
        sum += product;
        scale += std::abs(product);
      }
      Place place = resultPlace(block, row, column);
      const uint32_t *word = &result[place.lane * 32 + place.element * bits / 32];
      uint64_t code = word[0] | (bits == 64 ? uint64_t(word[1]) << 32 : 0);
      double actual = sumType == i32 ? int32_t(code) : decodeFloat(sumType, code);
      ASSERT_NEAR(actual, sum, scale * (sumType == f32 ? 1e-6 : 1e-15)) << "element " << i;
    }
  }

  /// "a[0:3], v[8:9], v[16:17]"
  std::string operands(unsigned bitsOfA, unsigned bitsOfB) const {
    auto range = [&](unsigned first, unsigned bits) {
      return fmt::format("v[{}:{}]", first, first + size * depth * blocks * bits / 32 / 64 - 1);
    };
    return fmt::format("{}, {}, {}", sumRegisters(), range(8, bitsOfA), range(16, bitsOfB));
  }
  std::string sumRegisters() const { return fmt::format("a[0:{}]", sumDwords() - 1); }
  std::string name(const char *stem, const std::string &suffix) const {
    return fmt::format("{0}_{1}_{2}x{2}x{3}{4}_{5}", stem, flyc::name(sumType), size, depth,
                       blocks > 1 ? fmt::format("_{}b", blocks) : "", suffix);
  }

  const unsigned size, depth, blocks;
  const DType sumType;
  std::mt19937_64 random{size * depth};
  std::vector<double> a, b;
  Fragment fragmentA, fragmentB, extra;
  std::function<unsigned(unsigned)> blockOfA = std::identity(), blockOfB = std::identity();
};

struct Family {
  const char *arch;
  const char *suffix;
  DType a, b;
  /// Size, depth and blocks.
  std::vector<Size> shapes;

  DType sumType() const { return a == i8 ? i32 : a == f64 ? f64 : f32; }
};

TEST(Mfma, Dense) {
  std::vector<Size> shapes16 = {{32, 4, 2},  {16, 4, 4},  {4, 4, 16}, {32, 8, 1},
                                {16, 16, 1}, {32, 16, 1}, {16, 32, 1}};
  std::vector<Size> shapes8 = {{32, 16, 1}, {16, 32, 1}};
  const Family families[] = {
      {"gfx942", "f32", f32, f32, {{32, 1, 2}, {16, 1, 4}, {4, 1, 16}, {32, 2, 1}, {16, 4, 1}}},
      {"gfx942", "f64", f64, f64, {{16, 4, 1}, {4, 4, 4}}},
      {"gfx950", "f16", f16, f16, shapes16},
      {"gfx950", "bf16", bf16, bf16, shapes16},
      {"gfx950",
       "i8",
       i8,
       i8,
       {{32, 4, 2}, {16, 4, 4}, {4, 4, 16}, {32, 16, 1}, {16, 32, 1}, {32, 32, 1}, {16, 64, 1}}},
      {"gfx942", "fp8_bf8", f8e4m3fnuz, f8e5m2fnuz, shapes8},
      {"gfx950", "fp8_fp8", f8e4m3, f8e4m3, shapes8},
      {"gfx950", "bf8_fp8", f8e5m2, f8e4m3, shapes8},
  };
  for (const Family &family : families)
    for (auto [size, depth, blocks] : family.shapes) {
      Problem p(size, depth, blocks, family.sumType());
      p.fill(p.a, p.fragmentA, formatOf(family.a), false);
      p.fill(p.b, p.fragmentB, formatOf(family.b), false);
      unsigned bits = bitWidth(family.a);
      p.expectProduct(Gpu(family.arch), fmt::format("{} {}, {}", p.name("v_mfma", family.suffix),
                                                    p.operands(bits, bits), p.sumRegisters()));
    }
}

TEST(Mfma, BlocksBroadcast) {
  Problem p(16, 4, 4, f32);
  p.fill(p.a, p.fragmentA, formatOf(f16), false);
  p.fill(p.b, p.fragmentB, formatOf(f16), false);
  p.blockOfA = [](unsigned block) { return block < 2 ? 1 : 3; };
  p.blockOfB = [](unsigned block) { return block % 2 + 2; };
  p.expectProduct(
      Gpu("gfx942"),
      "v_mfma_f32_16x16x4_4b_f16 a[0:15], v[8:9], v[16:17], a[0:15] cbsz:1 abid:1 blgp:2");
}

/// The scales of A are near `center`, and those of B near its reciprocal.
void expectScaled(unsigned size, unsigned formatA, unsigned formatB, int center) {
  const Format formats[] = {formatOf(f8e4m3), formatOf(f8e5m2), sixBit(3), sixBit(2),
                            formatOf(f4e2m1)};
  Problem p(size, 2048 / size, 1, f32);
  p.fill(p.a, p.fragmentA, formats[formatA], formatA < 2);
  p.fill(p.b, p.fragmentB, formats[formatB], formatB < 2);
  std::string operands = p.operands(formats[formatA].bits, formats[formatB].bits);
  std::string modifiers = fmt::format("cbsz:{} blgp:{}", formatA, formatB);
  Gpu gpu("gfx950");
  p.expectProduct(gpu, fmt::format("{} {}, {} {}", p.name("v_mfma", "f8f6f4"), operands,
                                   p.sumRegisters(), modifiers));

  unsigned byteA = formatA % 4;
  unsigned byteB = (formatB + 1) % 4;
  for (unsigned lane = 0; lane < 64; ++lane) {
    int exponentA = center + int(p.random() % 5) - 2;
    int exponentB = -center + int(p.random() % 5) - 2;
    p.extra.put(lane, byteA, 8, 127 + exponentA);
    p.extra.put(lane, 4 + byteB, 8, 127 + exponentB);
    for (unsigned k = lane / size * 32; k < lane / size * 32 + 32; ++k) {
      p.a[lane % size * p.depth + k] *= std::exp2(exponentA);
      p.b[lane % size * p.depth + k] *= std::exp2(exponentB);
    }
  }
  p.expectProduct(gpu, fmt::format("{} {}, {}, v24, v25 op_sel:[{},{},0] op_sel_hi:[{},{},0] {}",
                                   p.name("v_mfma_scale", "f8f6f4"), operands, p.sumRegisters(),
                                   byteA % 2, byteB % 2, byteA / 2, byteB / 2, modifiers));
}

TEST(Mfma, ScaledInEveryPairOfFormats) {
  for (unsigned formatA = 0; formatA < 5; ++formatA)
    for (unsigned formatB = 0; formatB < 5; ++formatB)
      expectScaled((formatA + formatB) % 2 ? 32 : 16, formatA, formatB, 0);
}

TEST(Mfma, ExtremeScalesCancel) {
  expectScaled(16, 4, 4, 125);
  expectScaled(32, 0, 4, -125);
}

TEST(Mfma, Sparse) {
  std::vector<Size> shapes16 = {{16, 32, 1}, {32, 16, 1}, {16, 64, 1}, {32, 32, 1}};
  std::vector<Size> shapes8 = {{16, 64, 1}, {32, 32, 1}, {16, 128, 1}, {32, 64, 1}};
  const Family families[] = {{"gfx950", "bf16", bf16, bf16, shapes16},
                             {"gfx950", "i8", i8, i8, shapes8},
                             {"gfx950", "fp8_bf8", f8e4m3, f8e5m2, shapes8}};
  for (const Family &family : families)
    for (auto [size, depth, blocks] : family.shapes) {
      Problem p(size, depth, blocks, family.sumType());
      Format format = formatOf(family.a);
      p.fill(p.b, p.fragmentB, formatOf(family.b), size * depth * format.bits == 64 * 256);
      p.a.resize(size_t(size) * depth);
      for (unsigned i = 0; i < size * depth; i += 4) {
        unsigned first = p.random() % 3;
        Place place = p.contiguous(0, i / depth, i % depth);
        unsigned element = place.element / 2;
        for (unsigned kept : {first, first + 1 + unsigned(p.random() % (3 - first))}) {
          uint64_t code = p.draw(format);
          p.a[i + kept] = format.decode(code);
          p.fragmentA.put(place.lane, element, format.bits, code);
          p.extra.put(place.lane, element++, 2, kept);
        }
      }
      p.expectProduct(Gpu(family.arch), fmt::format("{} {}, v24", p.name("v_smfmac", family.suffix),
                                                    p.operands(format.bits / 2, format.bits)));
    }
}

} // namespace
} // namespace flyc::emu::test
