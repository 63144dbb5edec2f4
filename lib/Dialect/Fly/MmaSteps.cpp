// An instruction does not care which rows of a tile it takes for its own rows 0, 1, 2..., so long
// as A and C agree; likewise B and C on columns, and A and B on K. All of an instruction's extents
// are powers of two, so such an order is one tile stride for each bit of its coordinate.
#include "Dialect/Fly/MmaSteps.h"

#include "Dialect/Fly/Verify.h"
#include "Layout/Modes.h"
#include "Target/Atoms.h"

namespace fly {
namespace {

/// How one tile is cut into an instruction's operands.
struct Fragments {
  /// For each axis: the tile's stride for each of the instruction's strides.
  std::array<std::map<int64_t, int64_t>, 2> order;
  /// The first register of each fragment, by the coordinate of its first element.
  std::map<Shape, int> registerAt;
  /// The step to the lanes that the instruction can select instead, if there are any.
  std::optional<Shape> alternative;
};

/// One mode of size 2 for each of the first `count` steps' bits; empty if they do not divide so.
Dist::Modes bitsOf(const Dist::Modes &modes, int count) {
  Dist::Modes bits;
  if (const auto parts = flyc::splitModes(modes, count))
    for (const Dist::Mode &mode : parts->first)
      for (int64_t weight = 1; weight < mode.size; weight *= 2)
        bits.push_back({2, mode.axis, mode.stride * weight});
  return bits;
}

Fragments cut(MmaOp op, std::string_view what, const Dist &tile, const Dist &atom) {
  auto operandBits = [&](const Dist &dist) {
    Dist::Modes bits = bitsOf(dist.registers(), atom.registerCount());
    llvm::append_range(bits, bitsOf(dist.lanes(), atom.laneCount()));
    return bits;
  };
  const Dist::Modes wanted = operandBits(atom);
  const Dist::Modes held = operandBits(tile);
  bool fits = held.size() == wanted.size() && tile.laneCount() == atom.laneCount();

  Fragments fragments;
  for (size_t bit = 0; fits && bit < wanted.size(); ++bit) {
    if (wanted[bit].stride == 0) {
      fragments.alternative = Shape{0, 0};
      (*fragments.alternative)[held[bit].axis] = held[bit].stride;
      continue;
    }
    fits = held[bit].axis == wanted[bit].axis && held[bit].stride != 0;
    fragments.order[wanted[bit].axis][wanted[bit].stride] = held[bit].stride;
  }
  if (!fits)
    failAt(op.getLoc(), "{} does not fit {}\n  note: it has {}\n  note: one instruction takes {}",
           what, op.getInstruction().str(), tile.str(), atom.str());
  for (int reg = 0; reg < tile.registerCount(); reg += atom.registerCount())
    fragments.registerAt[tile.at(0, 0, reg)] = reg;
  return fragments;
}

/// One side of the product: its fragments, and the scales that go with each.
class Side {
public:
  Side(MmaOp op, const MmaSteps &plan, int index)
      : op(op), name(index == 0 ? "A" : "B"), dist(distOf(op.getOperand(index).getType())),
        fragments(cut(op, name, dist,
                      (index == 0) != plan.isTransposed ? plan.atom->distA : plan.atom->distB)) {
    if (!op.getScales().empty())
      addScales(op.getScales()[index].getType(), *plan.atom->distScale);
  }

  MmaSteps::Input inputAt(int64_t row, int64_t k) const {
    const auto fragment = fragments.registerAt.find({row, k});
    if (fragment == fragments.registerAt.end())
      failAt(op->getLoc(), "no registers of {} start at row {}, k = {}, as the other tiles need",
             name, row, k);
    if (scaleAt.empty())
      return {fragment->second};
    const auto scale = scaleAt.find({row, k / MmaAtom::scaleBlock});
    if (scale == scaleAt.end())
      failAt(op->getLoc(), "the lanes that hold row {} of {} do not hold its scales", row, name);
    return {fragment->second, scale->second.first, scale->second.second};
  }

  MmaOp op;
  std::string_view name;
  const Dist &dist;
  Fragments fragments;

private:
  void addScales(Type type, const Dist &atom) {
    const Dist &scales = distOf(type);
    const Shape shape{dist.shape()[0], dist.shape()[1] / MmaAtom::scaleBlock};
    if (scales.shape() != shape || toDType(getElementTypeOrSelf(type)) != DType::e8m0)
      failAt(op.getLoc(), "the scales of {} must be {} e8m0, not {}", name, flyc::shapeText(shape),
             describe(type));
    const Fragments cutScales = cut(op, fmt::format("the scale tile of {}", name), scales, atom);
    bool agrees = cutScales.order[0] == fragments.order[0];
    for (auto [own, inTile] : fragments.order[1])
      agrees &=
          own < MmaAtom::scaleBlock
              ? inTile < MmaAtom::scaleBlock
              : inTile == cutScales.order[1].at(own / MmaAtom::scaleBlock) * MmaAtom::scaleBlock;
    for (int wave = 0; wave < dist.waveCount(); ++wave)
      agrees &= scales.at(wave, 0, 0) == dist.at(wave, 0, 0);
    if (!agrees)
      failAt(op.getLoc(), "{} and its scales order their rows or K differently", name);

    for (const auto &[at, reg] : cutScales.registerAt) {
      scaleAt[at] = {reg, 0};
      if (const auto &step = cutScales.alternative)
        scaleAt.insert({{at[0] + (*step)[0], at[1] + (*step)[1]}, {reg, 1}});
    }
  }

  std::map<Shape, std::pair<int, int>> scaleAt;
};

void checkShapes(MmaOp op) {
  const ArrayRef<int64_t> a = op.getA().getType().getShape();
  const ArrayRef<int64_t> b = op.getB().getType().getShape();
  if (a.size() != 2 || b.size() != 2 || a[1] != b[1] ||
      op.getType().getShape() != ArrayRef<int64_t>{a[0], b[0]})
    failAt(op.getLoc(), "cannot multiply A ({}) by the transpose of B ({}) into C ({})",
           describe(op.getA().getType()), describe(op.getB().getType()), describe(op.getType()));
}

void checkWaves(MmaOp op, const Dist &a, const Dist &b, const Dist &c) {
  bool agree = a.waveCount() == c.waveCount() && b.waveCount() == c.waveCount();
  for (int wave = 0; agree && wave < c.waveCount(); ++wave) {
    const Shape corner = c.at(wave, 0, 0);
    agree = a.at(wave, 0, 0) == Shape{corner[0], 0} && b.at(wave, 0, 0) == Shape{corner[1], 0};
  }
  if (!agree)
    failAt(op.getLoc(), "each wave must hold the rows of A and B that its part of C needs");
}

const MmaAtom &findAtom(MmaOp op, bool isTransposed) {
  const DType a = *toDType(op.getA().getType().getElementType());
  const DType b = *toDType(op.getB().getType().getElementType());
  const MmaAtom *atom = isTransposed ? flyc::atoms::find(op.getInstruction(), b, a)
                                     : flyc::atoms::find(op.getInstruction(), a, b);
  if (!atom)
    failAt(op.getLoc(), "there is no matrix instruction {} for {} times {}",
           op.getInstruction().str(), flyc::name(a), flyc::name(b));
  if (toDType(op.getType().getElementType()) != atom->c)
    failAt(op.getLoc(), "{} accumulates in {}, not in {}", atom->instruction, flyc::name(atom->c),
           describe(op.getType().getElementType()));
  if (!op.getScales().empty() && (!atom->distScale || op.getScales().size() != 2))
    failAt(op.getLoc(), "{} takes {} scales", atom->instruction, atom->distScale ? "two" : "no");
  return *atom;
}

} // namespace

MmaSteps planMma(MmaOp op) {
  checkShapes(op);
  const Dist &c = distOf(op.getType());
  MmaSteps plan;
  plan.isTransposed = !c.lanes().empty() && c.lanes().front().axis == 0;
  plan.atom = &findAtom(op, plan.isTransposed);

  const Side a(op, plan, 0);
  const Side b(op, plan, 1);
  const Fragments results =
      cut(op, "C", c, plan.isTransposed ? plan.atom->distC.transposed() : plan.atom->distC);
  if (a.fragments.order[1] != b.fragments.order[1])
    failAt(op.getLoc(), "A and B order K differently; take both from the same TiledMma");
  if (a.fragments.order[0] != results.order[0] || b.fragments.order[0] != results.order[1])
    failAt(op.getLoc(), "C orders its rows or columns differently from A and B");
  checkWaves(op, a.dist, b.dist, c);

  std::set<int64_t> kStarts;
  for (const auto &[at, reg] : a.fragments.registerAt)
    kStarts.insert(at[1]);
  for (int64_t k : kStarts)
    for (const auto &[at, reg] : results.registerAt)
      plan.steps.push_back({a.inputAt(at[0], k), b.inputAt(at[1], k), reg});
  return plan;
}

const MmaAtom *atomOf(MatrixOp op) {
  // The operands of a scaled instruction are plain dwords; any of its atoms describes it.
  const MmaAtom *scaled = flyc::atoms::find(op.getInstruction(), DType::f8e4m3, DType::f8e4m3);
  if (scaled && scaled->distScale)
    return scaled;
  return flyc::atoms::find(op.getInstruction(), *toDType(getElementTypeOrSelf(op.getA())),
                           *toDType(getElementTypeOrSelf(op.getB())));
}

} // namespace fly
