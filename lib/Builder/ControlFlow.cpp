// Loops, branches, schedules and printing.
#include "Builder/Trace.h"
#include "Dialect/Fly/Verify.h"
#include "flyc/AMD.h"

namespace flyc {
namespace {

namespace scf = mlir::scf;

mlir::Value testOf(Trace &trace, const Operand &condition) {
  const mlir::Value test = trace.as(boolean, condition, "a condition");
  if (mlir::isa<mlir::ShapedType>(test.getType()))
    fail(condition.loc,
         "a branch needs one condition for each thread, not {}; use select() or anyInWave()",
         fly::describe(test.getType()));
  return test;
}

} // namespace

void when(const Operand &condition, const std::function<void()> &then,
          const std::function<void()> &otherwise) {
  Trace &trace = Trace::current(condition.loc);
  auto branch = trace.create<scf::IfOp>(condition.loc, testOf(trace, condition),
                                        static_cast<bool>(otherwise));
  for (auto [region, body] : llvm::zip(branch->getRegions(), std::array{&then, &otherwise})) {
    if (!*body)
      continue;
    const Inside inside(trace, &region.front(), condition.loc);
    (*body)();
  }
}

void loopWhile(const std::function<Value()> &condition, const std::function<void()> &body,
               Loc loc) {
  Trace &trace = Trace::current(loc);
  auto loop =
      trace.create<scf::WhileOp>(loc, mlir::TypeRange(), mlir::ValueRange(), nullptr, nullptr);
  {
    const Inside inside(trace, loop.getBeforeBody(), loc);
    const mlir::Value test = testOf(trace, {condition(), loc});
    scf::ConditionOp::create(trace.builder, loop.getLoc(), test, mlir::ValueRange());
  }
  const Inside inside(trace, loop.getAfterBody(), loc);
  body();
  scf::YieldOp::create(trace.builder, loop.getLoc());
}

void spinUntil(const std::function<Value()> &condition, Loc loc) {
  loopWhile([&] { return !Operand(condition(), loc); }, [&] { amd::sleep(1, loc); }, loc);
}

Loop::Loop(const Operand &begin, const Operand &end, const Operand &step) : loc(begin.loc) {
  Trace &trace = Trace::current(loc);
  const mlir::Value first = trace.index(begin, "a loop's start");
  const mlir::Value bound = trace.index(end, "a loop's end");
  auto loop = trace.create<scf::ForOp>(loc, first, bound, trace.index(step, "a loop's step"));
  trace.enter(loop.getBody(), loc);
  counter.home = trace.region();
  counter = trace.handle(loop.getInductionVar(), i32);
}

void Loop::finish() {
  Trace::current(loc).leave();
  isFinished = true;
}

Loop::~Loop() {
  Trace *trace = Trace::currentIfAny();
  if (isFinished || !trace || trace->region() != counter.region)
    return;
  trace->failLater(Error(loc,
                         "a loop on the GPU cannot be left by break or return; use loopWhile(), or "
                         "put the rest of the body in a when()"));
  trace->leave();
}

void hint(fly::HintKind kind, llvm::ArrayRef<int64_t> numbers, Loc loc) {
  Trace::current(loc).create<fly::HintOp>(loc, kind, numbers);
}

void schedule(const Schedule &how, const std::function<void()> &body, Loc loc) {
  int64_t units = 0;
  for (const Unit unit : how.spread)
    units |= static_cast<int>(unit);
  hint(fly::HintKind::Interleave, {units, how.percent}, loc);
  body();
  hint(fly::HintKind::Done, {}, loc);
}

void print(Located<std::string_view> text, const Operands &values) {
  Trace &trace = Trace::current(text.loc);
  llvm::SmallVector<llvm::StringRef> types;
  llvm::SmallVector<mlir::Value> words;
  for (const Operand &value : values) {
    const DType type = Trace::naturalType(value);
    const Operand wide(cast(isFloat(type) ? f64 : i64, value), text.loc);
    words.push_back(trace.value({bitcast(i64, wide), text.loc}));
    if (mlir::isa<mlir::ShapedType>(words.back().getType()))
      fail(text.loc, "print takes scalars; pick an element with registers()[i]");
    types.push_back(name(type));
  }
  trace.create<fly::PrintOp>(text.loc, text.value, trace.builder.getStrArrayAttr(types), words);
}

void detail::refuse(Located<std::string_view> text, const std::vector<std::string> &values) {
  std::string message(text.value);
  size_t position = 0;
  for (const std::string &value : values) {
    position = message.find("{}", position);
    if (position == std::string::npos)
      break;
    message.replace(position, 2, value);
    position += value.size();
  }
  throw Error(text.loc, message);
}

} // namespace flyc
