#include "flyc/AMD.h"

#include "Builder/Trace.h"

namespace flyc::amd {
namespace {

mlir::Value dwordsOf(Trace &trace, const Operand &data) {
  return trace.value({bitcast(i32, data), data.loc});
}

} // namespace

Value scalarLoad(const View &view, const Operands &indices, int length, Loc loc) {
  return gather(fly::AccessMode::Scalar, view, indices, length, {}, loc);
}

Value bufferLoad(const View &view, const Operands &indices, int length, Access access, Loc loc) {
  return gather(fly::AccessMode::Buffer, view, indices, length, access, loc);
}

void bufferStore(const View &view, const Operands &indices, const Operand &value, Access access) {
  scatter(fly::AccessMode::Buffer, view, indices, value, access);
}

Value dsReadTr(const View &view, const Operands &indices, Loc loc) {
  const Target &target = Trace::current(loc).target;
  const int bits = bitWidth(view.type());
  const Target::TransposingRead *read = target.transposingRead(bits);
  if (!read)
    fail(loc, "{} has no transposing read of {}-bit elements", target.name, bits);
  return gather(fly::AccessMode::Transposing, view, indices, read->bytes * 8 / bits, {}, loc);
}

Value mfma(const MmaAtom &atom, const Operand &a, const Operand &b, const Operand &c) {
  Trace &trace = Trace::current(c.loc);
  const mlir::Value first = trace.as(atom.a, a, "operand A");
  const mlir::Value second = trace.as(atom.b, b, "operand B");
  const mlir::Value sum = trace.as(atom.c, c, "the accumulator");
  return trace.wrap(trace.create<fly::MatrixOp>(c.loc, sum.getType(), atom.instruction, first,
                                                second, sum, mlir::ValueRange(), nullptr, nullptr),
                    atom.c);
}

Value mfmaScale(const MmaAtom &atom, const ScaledInput &a, const ScaledInput &b, const Operand &c) {
  Trace &trace = Trace::current(c.loc);
  if (!atom.distScale)
    fail(c.loc, "{} takes no scales", atom.instruction);
  const llvm::SmallVector<mlir::Value> dwords{dwordsOf(trace, a.data), dwordsOf(trace, b.data),
                                              dwordsOf(trace, a.scales), dwordsOf(trace, b.scales)};
  const mlir::Value sum = trace.as(atom.c, c, "the accumulator");
  const auto formats =
      trace.builder.getDenseI64ArrayAttr({static_cast<int>(a.format), static_cast<int>(b.format)});
  return trace.wrap(
      trace.create<fly::MatrixOp>(c.loc, sum.getType(), atom.instruction, dwords[0], dwords[1], sum,
                                  llvm::ArrayRef(dwords).drop_front(2), formats,
                                  trace.builder.getDenseI64ArrayAttr({a.select, b.select})),
      atom.c);
}

void setPriority(int priority, Loc loc) { hint(fly::HintKind::Priority, priority, loc); }
void sleep(int units, Loc loc) { hint(fly::HintKind::Sleep, units, loc); }
void schedBarrier(int mayCross, Loc loc) { hint(fly::HintKind::Boundary, mayCross, loc); }
void schedGroup(int kinds, int count, int pipeline, Loc loc) {
  hint(fly::HintKind::Group, {kinds, count, pipeline}, loc);
}

std::vector<Value> assembly(std::string_view text, const std::vector<Result> &results,
                            const std::vector<Input> &inputs, Loc loc) {
  Trace &trace = Trace::current(loc);
  std::string constraints;
  llvm::SmallVector<mlir::Type> types;
  for (const Result &result : results) {
    if (result.length < 1)
      fail(loc, "a result cannot have {} elements", result.length);
    constraints += static_cast<char>(result.where);
    const mlir::Type element = trace.typeOf(result.type);
    types.push_back(result.length == 1 ? element : mlir::VectorType::get({result.length}, element));
  }
  llvm::SmallVector<mlir::Value> operands;
  for (const Input &input : inputs) {
    constraints += static_cast<char>(input.where);
    operands.push_back(trace.value(input.value));
  }
  auto op = trace.create<fly::AsmOp>(loc, types, text, constraints, operands);
  std::vector<Value> values;
  for (auto [value, result] : llvm::zip(op.getResults(), results))
    values.push_back(trace.wrap(value, result.type));
  return values;
}

} // namespace flyc::amd
