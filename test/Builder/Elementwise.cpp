#include "Builder/Elementwise.h"

#include <cmath>
#include <random>

namespace flyc::test {
namespace {

uint64_t maskOf(DType type) { return type == boolean ? 1 : ~uint64_t{0} >> (64 - bitWidth(type)); }

DType integerAsWideAs(DType type) {
  for (const DType integer : {i4, u8, u16, u32})
    if (bitWidth(integer) == bitWidth(type))
      return integer;
  return u64;
}

Value fromBits(DType type, const Value &bits) {
  return type == boolean ? bits != 0 : bitcast(type, cast(integerAsWideAs(type), bits));
}

Value toBits(const Value &value) {
  const DType type = value.type();
  return cast(u64, type == boolean ? value : bitcast(integerAsWideAs(type), value));
}

bool agrees(DType type, uint64_t actual, uint64_t expected, std::optional<Tolerance> tolerance) {
  if (((actual ^ expected) & maskOf(type)) == 0)
    return true;
  if (!isFloat(type))
    return false;
  const double got = decodeFloat(type, actual);
  const double wanted = decodeFloat(type, expected);
  if (!tolerance || !std::isfinite(wanted))
    return std::isnan(got) && std::isnan(wanted);
  return std::abs(got - wanted) <= tolerance->absolute + tolerance->relative * std::abs(wanted) +
                                       tolerance->ulps * ulp(type, wanted);
}

} // namespace

void ElementwiseTest::checkAll(Form form, DType type, const std::vector<Case> &cases,
                               const std::vector<Check> &checks) {
  const int perBlock = std::max(static_cast<int>(form) * lanes(), 1);
  const int64_t blocks = (std::ssize(cases) + perBlock - 1) / perBlock;
  const int64_t count = blocks * perBlock;
  HostArray operands(u64, {3, count});
  for (int64_t index = 0; index < operands.size(); ++index)
    operands.setBits(index, cases[index % count % cases.size()][index / count]);
  HostArray results = HostArray::poisoned(u64, {std::ssize(checks), count});

  std::vector<DType> resultTypes;
  auto source = [&](Kernel &k) {
    const View in = k.in("operands", u64, {3, count});
    const View out = k.out("results", u64, {std::ssize(checks), count});
    k.grid({blocks}, {.waves = 1});
    const bool isTile = form > Form::PerLane;
    const Dist dist = k.blocked({perBlock}, {.vector = 8});
    const Value index = form == Form::Uniform ? blockId(0) : blockId(0) * perBlock + laneId();
    auto read = [&](int row) {
      return fromBits(type, isTile ? load(in[row].tile({perBlock}, {blockId(0)}), dist)
                                   : load(in, {row, index}));
    };
    const std::array values{read(0), read(1), read(2)};
    for (int row = 0; row < std::ssize(checks); ++row) {
      const Value result = checks[row].onGpu(values[0], values[1], values[2]);
      resultTypes.push_back(result.type());
      if (isTile)
        store(out[row].tile({perBlock}, {blockId(0)}), full(dist, u64, toBits(result)));
      else
        store(out, {row, index}, toBits(result));
    }
  };
  run(source, {&operands, &results});

  for (int row = 0; row < std::ssize(checks); ++row) {
    for (int64_t index = 0; index < std::ssize(cases); ++index) {
      const Case &bits = cases[index];
      const std::optional<uint64_t> expected = checks[row].onHost(bits);
      const uint64_t actual = results.bits(row * count + index);
      if (!expected || agrees(resultTypes[row], actual, *expected, checks[row].tolerance))
        continue;
      ADD_FAILURE() << name(type) << " " << checks[row].name << ", form " << static_cast<int>(form)
                    << std::hex << ": a = 0x" << bits[0] << ", b = 0x" << bits[1] << ", c = 0x"
                    << bits[2] << " give 0x" << actual << ", not 0x"
                    << (*expected & maskOf(resultTypes[row]));
      break;
    }
  }
}

void ElementwiseTest::checkFolded(DType type, const std::vector<Case> &cases,
                                  const std::vector<Check> &checks) {
  std::vector<Check> folded;
  for (const Case &bits : cases) {
    auto operand = [=](int index) { return fromBits(type, constant(u64, bits[index])); };
    for (const Check &check : checks)
      folded.push_back({check.name + " of the constants " + testing::PrintToString(bits),
                        [=](auto &...) { return check.onGpu(operand(0), operand(1), operand(2)); },
                        [=](const Case &) { return check.onHost(bits); }, check.tolerance});
  }
  checkAll(Form::Uniform, type, {{}}, folded);
}

Exact integerOf(DType type, uint64_t bits) {
  const uint64_t mask = maskOf(type);
  const Exact value = bits & mask;
  return isSignedInteger(type) && value > mask / 2 ? value - mask - 1 : value;
}

std::vector<uint64_t> edgesOf(DType type) {
  const uint64_t all = maskOf(type);
  const uint64_t top = all / 2 + 1;
  std::vector<uint64_t> edges{0, 1, 2, 7, top - 1, top, top + 1, all - 6, all - 1, all};
  if (isFloat(type)) {
    edges = {0, 1, top, top + 1};
    const double infinity = INFINITY;
    for (const double value : {1.0, -1.0, 0.5, 2.5, -3.5, largestFinite(type), -largestFinite(type),
                               infinity, -infinity, std::nan("")})
      edges.push_back(encodeFloat(type, value));
  }
  for (uint64_t &edge : edges)
    edge &= all;
  return edges;
}

std::vector<Case> casesOf(DType type, int count) {
  std::mt19937_64 random(count);
  auto any = [&] {
    const uint64_t bits = random();
    if (isFloat(type))
      return encodeFloat(type, std::ldexp(static_cast<int64_t>(bits), random() % 24 - 75.0));
    const uint64_t magnitude = (bits & maskOf(type)) >> random() % bitWidth(type);
    return (random() % 2 == 0 ? magnitude : ~magnitude) & maskOf(type);
  };
  std::vector<Case> cases;
  for (const uint64_t a : edgesOf(type))
    for (const uint64_t b : edgesOf(type))
      cases.push_back({a, b, any()});
  for (int index = 0; index < count; ++index)
    cases.push_back({any(), any(), any()});
  return cases;
}

} // namespace flyc::test
