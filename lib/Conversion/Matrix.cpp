// fly.mma and fly.matrix: the target's matrix instructions.
#include "Conversion/Lowering.h"
#include "Conversion/Nvvm.h"
#include "Dialect/Fly/MmaSteps.h"

namespace fly {
namespace {

using Form = MmaAtom::Form;

struct Input {
  Value data;
  Value scale;
  int64_t format = 0;
  int64_t selector = 0;
};

/// Four e8m0 scales of 1.
constexpr int64_t unitScales = 0x7f7f7f7f;

int64_t formatOf(DType type) { return type == DType::f4e2m1 ? 4 : type == DType::f8e5m2 ? 1 : 0; }

/// The type in which LLVM's intrinsic takes an operand.
Type operandType(Emitter &emit, const MmaAtom &atom, DType type) {
  const int count = atom.distA.registerCount();
  const int bits = count * flyc::bitWidth(type);
  if (flyc::bitWidth(type) < 16)
    return atom.form == Form::Mfma && bits == 64 ? emit.getI64Type()
                                                 : groupType(emit.getI32Type(), bits / 32);
  // The instructions that predate LLVM's bfloat take it as integers.
  const bool takesIntegers = type == DType::bf16 && atom.m * atom.k <= 256;
  return groupType(takesIntegers ? emit.getI16Type() : toType(emit.getContext(), type), count);
}

/// WMMA reads a scalar register's first byte as every block's scale, and the constant 0 as no
/// scaling. LLVM does not know, so a dword that all lanes share must be hidden from it.
Value scaleOperand(Emitter &emit, const MmaAtom &atom, Value dword, bool isUniform) {
  return atom.form == Form::ScaledWmma && isUniform ? hiddenInVectorRegister(emit, dword) : dword;
}

Value emitInstruction(Emitter &emit, const MmaAtom &atom, const Input &a, const Input &b, Value c) {
  SmallVector<Value> operands{a.data, b.data, c};
  SmallVector<NamedAttribute> attributes;
  auto set = [&](StringRef name, Attribute value) { attributes.emplace_back(name, value); };
  auto number = [&](int64_t value) { return emit.getI32IntegerAttr(static_cast<int32_t>(value)); };
  switch (atom.form) {
  case Form::Mfma:
    operands.append(3, emit.i32(0));
    break;
  case Form::ScaledMfma:
    operands.append({emit.i32(a.format), emit.i32(b.format), emit.i32(a.selector), a.scale,
                     emit.i32(b.selector), b.scale});
    break;
  case Form::Wmma:
    break;
  case Form::IntegerWmma:
    set("signA", emit.getBoolAttr(true));
    set("signB", emit.getBoolAttr(true));
    break;
  case Form::ScaledWmma:
    operands.append({a.scale, b.scale});
    set("fmtA", number(a.format));
    set("fmtB", number(b.format));
    set("scaleAType", number(a.selector));
    set("scaleBType", number(b.selector));
    break;
  case Form::MmaSync:
    return nvvm::multiply(emit, atom, a.data, b.data, c);
  }
  return emit.rocdl(atom.irName, c.getType(), operands, attributes)->getResult(0);
}

/// One operand of a fly.mma, cut into the instruction's pieces.
class Operand {
public:
  Operand(Lowering &state, MmaOp op, const MmaAtom &atom, unsigned index)
      : emit(state.emit), perFragment(atom.distA.registerCount()),
        type(*toDType(getElementTypeOrSelf(op.getOperand(index)))),
        fragments(state[op.getOperand(index)].split(emit, operandType(emit, atom, type))) {
    if (op.getScales().empty())
      return;
    Value tile = op.getScales()[index];
    selectsBytes = atom.form == Form::ScaledMfma;
    byteOf.resize(elementsPerThread(tile.getType()));
    std::iota(byteOf.begin(), byteOf.end(), 0);
    // The instruction picks any byte of a dword, so a part of a tile needs no repacking.
    if (auto part = tile.getDefiningOp<RearrangeOp>(); part && selectsBytes) {
      byteOf = sourceRegisters(part);
      tile = part.getSource();
    }
    const Registers bytes = state[tile];
    for (int first = 0; first < bytes.size(); first += 4)
      scales.push_back(scaleOperand(emit, atom, dwordAt(bytes, first), emit.facts.isUniform(tile)));
  }

  Input operator[](const MmaSteps::Input &input) const {
    const Value data = fragments[input.fragment / perFragment];
    if (scales.empty())
      return {data, emit.i32(unitScales), formatOf(type)};
    const int byte = byteOf[input.scale];
    return {data, scales[byte / 4], formatOf(type), selectsBytes ? byte % 4 : input.scaleHalf};
  }

private:
  /// The last dword may be short; no step selects its missing bytes.
  Value dwordAt(const Registers &bytes, int first) const {
    const int count = std::min(4, bytes.size() - first);
    const Value low = bytes.read(emit, first, emit.getIntegerType(count == 3 ? 16 : 8 * count));
    const Value dword = emit.zeroExtend(low, emit.getI32Type());
    if (count != 3)
      return dword;
    return emit.bitOr(
        dword, emit.shiftLeft(emit.zeroExtend(bytes.at(emit, first + 2), emit.getI32Type()), 16));
  }

  Emitter &emit;
  int perFragment;
  DType type;
  SmallVector<Value> fragments;
  SmallVector<Value> scales;
  std::vector<int> byteOf;
  bool selectsBytes = false;
};

} // namespace

void lower(Lowering &state, MmaOp op) {
  Emitter &emit = state.emit;
  state.requireWholeWave(op, "a matrix instruction");
  const MmaSteps plan = planMma(op);
  const MmaAtom &atom = *plan.atom;
  const Operand a(state, op, atom, 0);
  const Operand b(state, op, atom, 1);
  const Type element = op.getType().getElementType();
  const int perResult = atom.distC.registerCount();
  SmallVector<Value> sums = state[op.getC()].split(emit, groupType(element, perResult));
  for (const MmaSteps::Step &step : plan.steps) {
    Input first = a[step.a];
    Input second = b[step.b];
    if (plan.isTransposed)
      std::swap(first, second);
    Value &sum = sums[step.accumulator / perResult];
    sum = emitInstruction(emit, atom, first, second, sum);
  }
  state.define(op, {element, sums});
}

void lower(Lowering &state, MatrixOp op) {
  Emitter &emit = state.emit;
  state.requireWholeWave(op, "a matrix instruction");
  const MmaAtom &atom = *atomOf(op);
  auto input = [&](unsigned side) -> Input {
    const Value data = op.getOperand(side);
    if (!atom.distScale)
      return {state[data].read(emit, 0, operandType(emit, atom, atom.a))};
    const Value scale = op.getScales()[side];
    return {state[data].read(emit, 0, data.getType()),
            scaleOperand(emit, atom, scale, emit.facts.isUniform(scale)), (*op.getFormats())[side],
            (*op.getSelectors())[side]};
  };
  const Input a = input(0);
  const Input b = input(1);
  const Value c = state[op.getC()].read(emit, 0, op.getType());
  state.define(op, {storageType(op.getType()), {emitInstruction(emit, atom, a, b, c)}});
}

} // namespace fly
