#include "Builder/Trace.h"

namespace flyc {
namespace {

constexpr int widestLoadBits = 128;

/// The lane groups that take turns along K.
int64_t groupsOf(const MmaAtom &atom) { return atom.distA.laneCount() / atom.m; }

/// The consecutive elements that a lane holds in its first registers.
int64_t runOf(const Dist &dist) {
  return dist.registers().empty() ? 1 : dist.registers().front().size;
}

/// mma.sync's lanes hold too little of a row to load it themselves. ldmatrix does it for them, but
/// only in the instruction's own order.
bool keepsOwnOrder(const MmaAtom &atom) { return atom.form == MmaAtom::Form::MmaSync; }

void checkMatrix(const Shape &shape, Loc loc) {
  if (shape.size() != 2 || shape[0] < 1 || shape[1] < 1)
    fail(loc, "expected the shape of a matrix, not [{}]", shapeText(shape));
}

Value multiply(const MmaAtom &atom, const Operand &a, const Operand &b, const Operand &c,
               const Operands &scaleTiles) {
  Trace &trace = Trace::current(c.loc);
  auto tile = [&](DType type, const Operand &operand, std::string_view what) {
    const mlir::Value value = trace.as(type, operand, what);
    if (!fly::isTile(value.getType()))
      fail(operand.loc, "{} must be a tile", what);
    return value;
  };
  const mlir::Value first = tile(atom.a, a, "operand A");
  const mlir::Value second = tile(atom.b, b, "operand B");
  const mlir::Value sum = tile(atom.c, c, "the accumulator");
  const auto scales = llvm::map_to_vector(
      scaleTiles, [&](const Operand &each) { return tile(e8m0, each, "each scale"); });
  return trace.wrap(
      trace.create<fly::MmaOp>(c.loc, sum.getType(), atom.instruction, first, second, sum, scales),
      atom.c);
}

} // namespace

TiledMma::TiledMma(const MmaAtom &atom, std::array<int, 2> waves, Loc loc)
    : instruction(&atom), waves(waves) {
  if (std::ranges::min(waves) < 1 || std::ranges::max(waves) > 32)
    fail(loc, "cannot arrange waves {} by {}", waves[0], waves[1]);
}

int TiledMma::step() const {
  if (keepsOwnOrder(atom()))
    return atom().k;
  return std::max(atom().k, static_cast<int>(groupsOf(atom())) * widestLoadBits /
                                std::max(bitWidth(atom().a), bitWidth(atom().b)));
}

TiledMma TiledMma::chained() const {
  TiledMma result = *this;
  result.isChained = true;
  return result;
}

int64_t TiledMma::rowsPerWave(int side, int64_t rows, Loc loc) const {
  if (rows % (waves[side] * atom().m) != 0)
    fail(loc, "{} = {} is not a multiple of {}: {} waves along it, each with instructions of {}",
         side == 0 ? "M" : "N", rows, waves[side] * atom().m, waves[side], atom().m);
  return rows / waves[side];
}

Dist::Modes TiledMma::waveModes(int side, int64_t rowsEach) const {
  return {{waves[1], 0, side == 1 ? rowsEach : 0}, {waves[0], 0, side == 0 ? rowsEach : 0}};
}

Dist TiledMma::operand(int side, const Shape &shape, Loc loc) const {
  checkMatrix(shape, loc);
  const int64_t rows = rowsPerWave(side, shape[0], loc);
  const int64_t groups = groupsOf(atom());
  // Any order of K gives the same products if A and B share it, so take the one that loads best.
  // Scales fix the order.
  const Dist &own = side == 0 ? atom().distA : atom().distB;
  int64_t run = runOf(own);
  if (isChained)
    run = runOf(atom().distC);
  else if (!atom().distScale && !keepsOwnOrder(atom()) && shape[1] % atom().k == 0)
    run = std::gcd<int64_t>(shape[1] / groups, widestLoadBits / bitWidth(atom().a));
  const int64_t unit = std::lcm<int64_t>(atom().k, run * groups);
  if (shape[1] % unit != 0)
    fail(loc, "K = {} is not a multiple of the {} that {} takes", shape[1], unit,
         atom().instruction);
  Dist::Modes registers{{run, 1, 1}, {shape[1] / (run * groups), 1, run * groups}};
  Dist::Modes lanes{{atom().m, 0, 1}, {groups, 1, run}};
  if (keepsOwnOrder(atom())) {
    registers = own.registers();
    registers.push_back({shape[1] / atom().k, 1, atom().k});
    lanes = own.lanes();
  }
  registers.push_back({rows / atom().m, 0, atom().m});
  return at(loc, [&] { return Dist(2, registers, lanes, waveModes(side, rows)); });
}

Dist TiledMma::c(const Shape &shape, Loc loc) const {
  checkMatrix(shape, loc);
  const int64_t rows = rowsPerWave(0, shape[0], loc);
  const int64_t columns = rowsPerWave(1, shape[1], loc);
  // Whichever way round makes a lane's neighbouring results lie along a row.
  const Dist &own = atom().distC;
  const Dist one = own.registers().front().axis == 1 ? own : own.transposed();
  Dist::Modes registers = one.registers();
  registers.push_back({columns / atom().n, 1, atom().n});
  registers.push_back({rows / atom().m, 0, atom().m});
  return at(loc, [&] {
    return Dist(2, registers, one.lanes(), {{waves[1], 1, columns}, {waves[0], 0, rows}});
  });
}

Dist TiledMma::scales(int side, const Shape &shape, Loc loc) const {
  if (!atom().distScale)
    fail(loc, "{} takes no scales", atom().instruction);
  const int64_t rows = operand(side, shape, loc).shape()[0] / waves[side];
  const Dist &one = *atom().distScale;
  // Two instructions' rows come first, then K: the order in which shuffled scales lie in memory.
  const Dist::Mode pair{std::gcd<int64_t>(rows / atom().m, 2), 0, atom().m};
  Dist::Modes registers = one.registers();
  Dist::Modes lanes = one.lanes();
  if (lanes.back().stride != 0)
    registers.push_back(pair);
  else if (pair.size == 2)
    lanes.back() = pair;
  registers.push_back({shape[1] / atom().k, 1, one.shape()[1]});
  registers.push_back({rows / atom().m / pair.size, 0, atom().m * pair.size});
  return Dist(2, registers, lanes, waveModes(side, rows));
}

Value TiledMma::operator()(const Operand &a, const Operand &b, const Operand &c) const {
  return multiply(atom(), a, b, c, {});
}

Value TiledMma::operator()(const Scaled &a, const Scaled &b, const Operand &c) const {
  return multiply(atom(), a.values, b.values, c, {a.scales, b.scales});
}

} // namespace flyc
