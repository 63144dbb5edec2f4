// Values on the GPU, and control flow over them. A kernel's source runs once and records what it
// does: an `int`, an `if` or a `for` acts now, while a `Value`, a `when` or a `loop` acts on the
// GPU.
//
//   Var sum = constant(f32, 0);
//   for (Value i : loop(0, n))
//     when(i % 2 == 0, [&] { sum += cast(f32, i); });
//
// Types never promote: `i32 + u32` and `bf16 * f32` need a `cast`. A host number takes the other
// operand's type and must fit it. Integers wrap, and `/`, `%` and `>>` mean what they do in C++.
#pragma once

#include "flyc/DType.h"
#include "flyc/Dist.h"
#include "flyc/Error.h"

#include <concepts>
#include <functional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#pragma GCC visibility push(default)
namespace flyc {

namespace detail {
/// A value in the trace that is being recorded, and the loop or branch that it belongs to.
struct Handle {
  explicit Handle(void *impl = nullptr, uint64_t region = 0, DType type = i32);
  Handle(const Handle &other) : Handle(other.impl, other.region, other.type) {}
  /// An error inside a loop or branch that this object was declared outside of: the GPU would never
  /// see the change.
  Handle &operator=(const Handle &other);

  void *impl;
  uint64_t region;
  DType type;
  /// The region in which this C++ object was declared.
  uint64_t home;
};

/// Of a Value or a View.
template <typename T>
const Handle &handleOf(const T &object) {
  return object.handle;
}

struct OperandData {
  enum class Kind { Value, Boolean, Signed, Unsigned, Real };

  Kind kind;
  Handle handle{};
  int64_t integer = 0;
  double real = 0;
};
} // namespace detail

/// Something that the author wrote, and where. Operators and packs cannot end in a defaulted `Loc`,
/// so they take one of these.
template <typename T>
struct Located {
  template <std::convertible_to<T> From>
  Located(const From &value, Loc loc = Loc::here()) : value(static_cast<T>(value)), loc(loc) {}
  T value;
  Loc loc;
};

/// A scalar or a vector in each thread, or a tile that is spread over the workgroup. It never
/// changes, and is valid until the end of the loop or branch that made it.
class Value {
public:
  explicit Value(const detail::Handle &handle) : handle(handle) {}

  DType type() const { return handle.type; }
  bool isTile() const;
  bool isVector() const;
  /// How many elements each thread holds.
  int length() const;
  const Dist &dist(Loc loc = Loc::here()) const;
  int64_t extent(int axis, Loc loc = Loc::here()) const;

  /// An element of a vector.
  Value operator[](Located<int> index) const;
  /// `count` elements of a vector.
  Value elements(int first, int count, Loc loc = Loc::here()) const;
  /// This thread's elements of a tile, as a vector. It costs nothing, nor do the next two.
  Value registers(Loc loc = Loc::here()) const;
  Value transposed(Loc loc = Loc::here()) const;
  /// Sub-tile number `index`, which each thread must find among its own registers.
  Value tile(const Shape &shape, const Shape &index, Loc loc = Loc::here()) const;

private:
  friend const detail::Handle &detail::handleOf<>(const Value &);
  detail::Handle handle;
};

class Var;

/// A value, a variable's current value, or a host number.
class Operand : public detail::OperandData {
public:
  Operand(const Value &value, Loc loc = Loc::here())
      : OperandData{Kind::Value, detail::handleOf(value)}, loc(loc) {}
  Operand(const Var &var, Loc loc = Loc::here());
  template <std::integral T>
  Operand(T number, Loc loc = Loc::here())
      : OperandData{.kind = std::is_same_v<T, bool> ? Kind::Boolean
                            : std::is_signed_v<T>   ? Kind::Signed
                                                    : Kind::Unsigned,
                    .integer = static_cast<int64_t>(number)},
        loc(loc) {}
  template <std::floating_point T>
  Operand(T number, Loc loc = Loc::here())
      : OperandData{.kind = Kind::Real, .real = static_cast<double>(number)}, loc(loc) {}

  Loc loc;
};
using Operands = std::vector<Operand>;

/// A value that loops and branches can change. It always stays in registers. It cannot be copied,
/// since `auto old = var` would not mean the old value: write `Value old = var`.
class Var {
public:
  Var(const Value &initial, Loc loc = Loc::here());
  Var(const Var &) = delete;
  /// A new variable with the other's value, so that containers and `std::swap` work.
  // NOLINTNEXTLINE(performance-noexcept-move-constructor): it records operations.
  Var(Var &&other) : Var(other.get(other.declared), other.declared) {}
  Var &operator=(const Operand &value);
  /// Not const, or assigning a Value would be ambiguous.
  Var &operator=(Var &other);

  Value get(Loc loc = Loc::here()) const;
  operator Value() const { return get(declared); }
  DType type() const { return handle.type; }

private:
  detail::Handle handle;
  Loc declared;
};

//===--- Making values ----------------------------------------------------------------------===//

Value constant(DType type, const Operand &number);
/// A tile with `value` in every element.
Value full(const Dist &dist, DType type, const Operand &value);
/// All bits zero, which for e8m0 is the smallest scale.
Value zeros(const Dist &dist, DType type, Loc loc = Loc::here());
/// Each element's coordinate along `axis`, as i32.
Value iota(const Dist &dist, int axis, Loc loc = Loc::here());
/// A vector of these scalars and vectors, in order.
Value concat(const Operands &parts, Loc loc = Loc::here());
/// The tile in which each thread holds its `registers`.
Value fromRegisters(const Dist &dist, const Operand &registers);

Value blockId(int axis, Loc loc = Loc::here());
/// The wave's number in its workgroup, the lane's in its wave, and the thread's in its workgroup.
Value waveId(Loc loc = Loc::here());
Value laneId(Loc loc = Loc::here());
Value threadId(Loc loc = Loc::here());

//===--- Arithmetic -------------------------------------------------------------------------===//
// A scalar combines with anything, and a tile's axes of extent 1 broadcast.

Value operator+(const Operand &a, const Operand &b);
Value operator-(const Operand &a, const Operand &b);
Value operator*(const Operand &a, const Operand &b);
Value operator/(const Operand &a, const Operand &b);
Value operator%(const Operand &a, const Operand &b);
Value operator&(const Operand &a, const Operand &b);
Value operator|(const Operand &a, const Operand &b);
Value operator^(const Operand &a, const Operand &b);
/// A count that is not a constant is taken modulo the type's width.
Value operator<<(const Operand &a, const Operand &b);
Value operator>>(const Operand &a, const Operand &b);
Value operator-(const Operand &a);
Value operator~(const Operand &a);
Value operator!(const Operand &a);
Value operator==(const Operand &a, const Operand &b);
Value operator!=(const Operand &a, const Operand &b);
Value operator<(const Operand &a, const Operand &b);
Value operator<=(const Operand &a, const Operand &b);
Value operator>(const Operand &a, const Operand &b);
Value operator>=(const Operand &a, const Operand &b);
Value operator&&(const Operand &, const Operand &) = delete; // both sides always run: use &
Value operator||(const Operand &, const Operand &) = delete; // both sides always run: use |

Var &operator+=(Var &a, const Operand &b);
Var &operator-=(Var &a, const Operand &b);
Var &operator*=(Var &a, const Operand &b);
Var &operator/=(Var &a, const Operand &b);
Var &operator%=(Var &a, const Operand &b);
Var &operator&=(Var &a, const Operand &b);
Var &operator|=(Var &a, const Operand &b);
Var &operator^=(Var &a, const Operand &b);
Var &operator<<=(Var &a, const Operand &b);
Var &operator>>=(Var &a, const Operand &b);

Value select(const Operand &condition, const Operand &a, const Operand &b);
/// For floats, a NaN loses to a number.
Value min(const Operand &a, const Operand &b);
Value max(const Operand &a, const Operand &b);
Value clamp(const Operand &x, const Operand &low, const Operand &high);
Value abs(const Operand &x);
/// Rounds towards plus infinity.
Value ceilDiv(const Operand &a, const Operand &b);
Value countOnes(const Operand &x);
Value countLeadingZeros(const Operand &x);
Value countTrailingZeros(const Operand &x);

/// a * b + c, rounded once. Products and sums are never fused unasked.
Value fma(const Operand &a, const Operand &b, const Operand &c);
Value sqrt(const Operand &x);
Value floor(const Operand &x);
Value ceil(const Operand &x);
/// To nearest, ties to even.
Value rint(const Operand &x);
/// The hardware's approximations in f32. They take subnormals for zero, and are good to 1 ulp; on
/// sm_90 to 2, and `log2` near 1 only to an absolute 2^-22.
Value exp2(const Operand &x);
Value log2(const Operand &x);
Value rsqrt(const Operand &x);
Value reciprocal(const Operand &x);
/// Built on those. `tanh` is good to an absolute 2e-7.
Value exp(const Operand &x);
Value log(const Operand &x);
Value tanh(const Operand &x);
/// Of radians, in f32. They are good to an absolute 2e-7 while |x| is at most 2^20.
Value sin(const Operand &x);
Value cos(const Operand &x);

/// Floats round to nearest even; fp8, fp4 and e8m0 saturate. A float becomes an integer by
/// truncation, saturating, with NaN as 0. Integers wrap.
Value cast(DType type, const Operand &value);
/// `cast` from f32 to a narrower float, for values that are known to be numbers within its range.
/// It takes fewer instructions; any other value gives unspecified bits.
Value castInRange(DType type, const Operand &value);
/// The same bits. With a type of another width, a scalar or vector changes its length.
Value bitcast(DType type, const Operand &value);

/// For bounds that may be negative. These take i32 and refuse all else, unsigned above all.
Value signedSelect(const Operand &condition, const Operand &a, const Operand &b);
Value signedMin(const Operand &a, const Operand &b);
Value signedMax(const Operand &a, const Operand &b);
/// floor(x / divisor), for a power of two: -1 / 32 is -1.
Value floorDivPow2(const Operand &x, int divisor);
/// An error unless `vector` is one.
DType vectorElementType(const Operand &vector);

//===--- Across threads ---------------------------------------------------------------------===//

/// The result has `tile.dist().reduced(axis)`. Between waves it goes through shared memory.
Value reduceSum(const Operand &tile, int axis);
Value reduceMax(const Operand &tile, int axis);
Value reduceMin(const Operand &tile, int axis);

enum class Via {
  /// An error if any element has to change threads.
  Registers,
  /// Through shared memory, between two barriers, if it has to.
  Shared,
};
Value redistribute(const Operand &tile, const Dist &dist, Via via = Via::Shared);

/// Over the lanes of a wave, all of which must be active.
Value waveSum(const Operand &value);
Value waveMax(const Operand &value);
Value waveMin(const Operand &value);
Value shuffle(const Operand &value, const Operand &fromLane);
Value shuffleXor(const Operand &value, const Operand &mask);
/// The first active lane's value, which the compiler then knows all lanes to share.
Value uniform(const Operand &value);
/// A u64 with a bit for each active lane whose condition holds.
Value ballot(const Operand &condition);
/// For a vector or a tile, over all of the wave's elements.
Value anyInWave(const Operand &condition);
Value allInWave(const Operand &condition);

//===--- Control flow -----------------------------------------------------------------------===//

void when(const Operand &condition, const std::function<void()> &then,
          const std::function<void()> &otherwise = {});
void loopWhile(const std::function<Value()> &condition, const std::function<void()> &body,
               Loc loc = Loc::here());
/// Polls, with a short sleep between tries. The condition should use an atomic load.
void spinUntil(const std::function<Value()> &condition, Loc loc = Loc::here());

/// A range whose body is recorded once. Leaving it by `break` or `return` is an error.
class Loop {
public:
  Loop(const Operand &begin, const Operand &end, const Operand &step);
  Loop(const Loop &) = delete;
  ~Loop();

  struct Iterator {
    Value operator*() const { return Value(loop->counter); }
    void operator++() const { loop->finish(); }
    bool operator!=(const Iterator &) const { return !loop->isFinished; }
    Loop *loop;
  };
  Iterator begin() { return {this}; }
  Iterator end() { return {this}; }

private:
  void finish();

  detail::Handle counter;
  Loc loc;
  bool isFinished = false;
};
/// Counts in i32 from `begin` up to but not including `end`. `step` must be positive.
inline Loop loop(const Operand &begin, const Operand &end, const Operand &step = 1) {
  return {begin, end, step};
}

/// Prints a line from each active thread, with a scalar for each "{}", when the host next
/// synchronises.
void print(Located<std::string_view> text, const Operands &values = {});

namespace detail {
[[noreturn]] void refuse(Located<std::string_view> text, const std::vector<std::string> &values);
inline std::string toText(std::string_view text) { return std::string(text); }
inline std::string toText(DType type) { return std::string(name(type)); }
inline std::string toText(std::integral auto number) { return std::to_string(number); }
} // namespace detail

/// Refuses a configuration, now, with one of `values` for each "{}" in the message.
template <typename... Values>
void require(bool condition, Located<std::string_view> message, const Values &...values) {
  if (!condition)
    detail::refuse(message, {detail::toText(values)...});
}

} // namespace flyc
#pragma GCC visibility pop
