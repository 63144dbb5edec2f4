// The read-modify-write operations of global memory and LDS.
#include "Emulator/Memory/Atomics.h"

#include "Emulator/Alu/Minifloat.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <type_traits>

namespace flyc::emu {
namespace {

template <typename T>
using BitsOf = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

template <typename T>
T valueOf(uint64_t bits) {
  return std::bit_cast<T>(BitsOf<T>(bits));
}

template <typename T, T (*combine)(T, T)>
constexpr AtomicOperation binary() {
  return {[](uint64_t old, uint64_t operand, uint64_t) -> uint64_t {
            return std::bit_cast<BitsOf<T>>(combine(valueOf<T>(old), valueOf<T>(operand)));
          },
          sizeof(T), false, std::is_floating_point_v<T>};
}

template <typename T, T (*combine)(T, T, T)>
constexpr AtomicOperation ternary() {
  return {[](uint64_t old, uint64_t operand, uint64_t second) -> uint64_t {
            return std::bit_cast<BitsOf<T>>(
                combine(valueOf<T>(old), valueOf<T>(operand), valueOf<T>(second)));
          },
          sizeof(T), true, std::is_floating_point_v<T>};
}

template <typename T>
T replace(T, T operand) {
  return operand;
}
template <typename T>
T add(T old, T operand) {
  return old + operand;
}
template <typename T>
T subtract(T old, T operand) {
  return old - operand;
}
template <typename T>
T subtractFrom(T old, T operand) {
  return operand - old;
}
template <typename T>
T least(T old, T operand) {
  return std::min(old, operand);
}
template <typename T>
T greatest(T old, T operand) {
  return std::max(old, operand);
}
template <typename T>
T bitAnd(T old, T operand) {
  return old & operand;
}
template <typename T>
T bitOr(T old, T operand) {
  return old | operand;
}
template <typename T>
T bitXor(T old, T operand) {
  return old ^ operand;
}
template <typename T>
T increment(T old, T limit) {
  return old >= limit ? 0 : old + 1;
}
template <typename T>
T decrement(T old, T limit) {
  return old == 0 || old > limit ? limit : old - 1;
}
template <typename T>
T subtractIfAble(T old, T operand) {
  return old >= operand ? old - operand : old;
}
template <typename T>
T subtractClamped(T old, T operand) {
  return old - std::min(old, operand);
}
template <typename T>
T compareAndSwap(T old, T operand, T expected) {
  return old == expected ? operand : old;
}
/// gfx9's ds_cmpst has its operands the other way round.
template <typename T>
T storeIfEqual(T old, T expected, T operand) {
  return compareAndSwap(old, operand, expected);
}
template <typename T>
T maskAndOr(T old, T mask, T bits) {
  return (old & ~mask) | bits;
}
template <typename T>
T wrap(T old, T operand, T refill) {
  return old >= operand ? old - operand : old + refill;
}

/// A number wins over a NaN, and -0 is below +0.
template <typename T>
T leastNumber(T old, T operand) {
  return old == operand && std::signbit(operand) ? operand : std::fmin(old, operand);
}
template <typename T>
T greatestNumber(T old, T operand) {
  return old == operand && !std::signbit(operand) ? operand : std::fmax(old, operand);
}

template <float (*widen)(uint32_t), uint32_t (*narrow)(float)>
constexpr AtomicOperation packedAdd() {
  return {
      [](uint64_t old, uint64_t operand, uint64_t) -> uint64_t {
        auto half = [&](unsigned shift) {
          return uint64_t(narrow(widen(uint16_t(old >> shift)) + widen(uint16_t(operand >> shift))))
                 << shift;
        };
        return half(0) | half(16);
      },
      4, false, true};
}

using U32 = uint32_t;
using U64 = uint64_t;

constexpr NamedAtomic table[] = {
    {"swap", "swap_b32", "wrxchg_b32", binary<U32, replace>()},
    {"swap_x2", "swap_b64", "wrxchg_b64", binary<U64, replace>()},
    {nullptr, nullptr, "storexchg_b32", binary<U32, replace>()},
    {nullptr, nullptr, "storexchg_b64", binary<U64, replace>()},
    {"cmpswap", "cmpswap_b32", "cmpstore_b32", ternary<U32, compareAndSwap>()},
    {"cmpswap_x2", "cmpswap_b64", "cmpstore_b64", ternary<U64, compareAndSwap>()},
    {nullptr, nullptr, "cmpst_b32", ternary<U32, storeIfEqual>()},
    {nullptr, nullptr, "cmpst_b64", ternary<U64, storeIfEqual>()},
    {nullptr, nullptr, "cmpst_f32", ternary<float, storeIfEqual>()},
    {nullptr, nullptr, "cmpst_f64", ternary<double, storeIfEqual>()},
    {"add", "add_u32", "add_u32", binary<U32, add>()},
    {"add_x2", "add_u64", "add_u64", binary<U64, add>()},
    {"sub", "sub_u32", "sub_u32", binary<U32, subtract>()},
    {"sub_x2", "sub_u64", "sub_u64", binary<U64, subtract>()},
    {nullptr, nullptr, "rsub_u32", binary<U32, subtractFrom>()},
    {nullptr, nullptr, "rsub_u64", binary<U64, subtractFrom>()},
    {"smin", "min_i32", "min_i32", binary<int32_t, least>()},
    {"smin_x2", "min_i64", "min_i64", binary<int64_t, least>()},
    {"umin", "min_u32", "min_u32", binary<U32, least>()},
    {"umin_x2", "min_u64", "min_u64", binary<U64, least>()},
    {"smax", "max_i32", "max_i32", binary<int32_t, greatest>()},
    {"smax_x2", "max_i64", "max_i64", binary<int64_t, greatest>()},
    {"umax", "max_u32", "max_u32", binary<U32, greatest>()},
    {"umax_x2", "max_u64", "max_u64", binary<U64, greatest>()},
    {"and", "and_b32", "and_b32", binary<U32, bitAnd>()},
    {"and_x2", "and_b64", "and_b64", binary<U64, bitAnd>()},
    {"or", "or_b32", "or_b32", binary<U32, bitOr>()},
    {"or_x2", "or_b64", "or_b64", binary<U64, bitOr>()},
    {"xor", "xor_b32", "xor_b32", binary<U32, bitXor>()},
    {"xor_x2", "xor_b64", "xor_b64", binary<U64, bitXor>()},
    {"inc", "inc_u32", "inc_u32", binary<U32, increment>()},
    {"inc_x2", "inc_u64", "inc_u64", binary<U64, increment>()},
    {"dec", "dec_u32", "dec_u32", binary<U32, decrement>()},
    {"dec_x2", "dec_u64", "dec_u64", binary<U64, decrement>()},
    {nullptr, "cond_sub_u32", "cond_sub_u32", binary<U32, subtractIfAble>()},
    {nullptr, "sub_clamp_u32", "sub_clamp_u32", binary<U32, subtractClamped>()},
    {nullptr, nullptr, "mskor_b32", ternary<U32, maskAndOr>()},
    {nullptr, nullptr, "mskor_b64", ternary<U64, maskAndOr>()},
    {nullptr, nullptr, "wrap_b32", ternary<U32, wrap>()},
    {"add_f32", nullptr, "add_f32", binary<float, add>()},
    {"add_f64", nullptr, "add_f64", binary<double, add>()},
    {nullptr, nullptr, "min_f32", binary<float, leastNumber>()},
    {nullptr, nullptr, "max_f32", binary<float, greatestNumber>()},
    {nullptr, "min_num_f32", "min_num_f32", binary<float, leastNumber>()},
    {nullptr, "max_num_f32", "max_num_f32", binary<float, greatestNumber>()},
    {"min_f64", nullptr, "min_f64", binary<double, leastNumber>()},
    {"max_f64", nullptr, "max_f64", binary<double, greatestNumber>()},
    {nullptr, "min_num_f64", "min_num_f64", binary<double, leastNumber>()},
    {nullptr, "max_num_f64", "max_num_f64", binary<double, greatestNumber>()},
    {"pk_add_f16", nullptr, "pk_add_f16", packedAdd<decodeF16, encodeF16>()},
    {"pk_add_bf16", nullptr, "pk_add_bf16", packedAdd<decodeBf16, encodeBf16>()},
    {nullptr, nullptr, "atomic_barrier_arrive_b64", {arriveOnBarrierObject, 8}},
};

template <typename T>
uint64_t applyAs(const AtomicOperation &operation, std::byte *place, uint64_t operand,
                 uint64_t second) {
  std::atomic_ref<T> target(*reinterpret_cast<T *>(place));
  T old = target.load();
  while (!target.compare_exchange_weak(old, T(operation.combine(old, operand, second)))) {
  }
  return old;
}

} // namespace

uint64_t AtomicOperation::apply(std::byte *place, uint64_t operand, uint64_t second) const {
  return bytes == 4 ? applyAs<uint32_t>(*this, place, operand, second)
                    : applyAs<uint64_t>(*this, place, operand, second);
}

std::span<const NamedAtomic> namedAtomics() { return table; }

uint64_t arriveOnBarrierObject(uint64_t state, uint64_t count, uint64_t) {
  // Bits 28:0 count the arrivals still due, less one. Borrowing from them steps the phase in bits
  // 31:29, and reloads them from bits 47:32.
  constexpr uint32_t pendingBits = (1U << 29) - 1;
  uint32_t low = uint32_t(state) - uint32_t(count);
  if (low >> 28 & 1)
    low = (low & ~pendingBits) | uint32_t(state >> 32 & 0xffff);
  return state >> 32 << 32 | low;
}

} // namespace flyc::emu
