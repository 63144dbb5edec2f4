// Threads that share memory. The host runs the same steps one thread after another.
#include "case.h"

/// Each field is updated by an operation whose order does not matter.
typedef struct {
  u64 wideSum;
  i64 wideLargest;
  f64 doubleSum;
  u32 sum, difference, any, all, parity, smallest, swapped, product;
  i32 largest;
  f32 floatSum;
  u16 shortSum;
  u8 byteParity;
} Totals;

#define UPDATE(operation, field, value)                                                            \
  __atomic_fetch_##operation(&(field), value, __ATOMIC_RELAXED)

#define ACCUMULATE(totals, value)                                                                  \
  do {                                                                                             \
    UPDATE(add, (totals).wideSum, value);                                                          \
    UPDATE(max, (totals).wideLargest, (i64)(value));                                               \
    UPDATE(add, (totals).doubleSum, (f64)(i32)(value));                                            \
    UPDATE(add, (totals).sum, (u32)(value));                                                       \
    if ((value) % 3)                                                                               \
      UPDATE(sub, (totals).difference, (u32)((value) >> 9));                                       \
    UPDATE(or, (totals).any, (u32)((value) % 97 == 0) << (value) % 32);                            \
    UPDATE(and, (totals).all, ~((u32)((value) % 89 == 0) << (value) % 32));                        \
    UPDATE(xor, (totals).parity, (u32)(value));                                                    \
    UPDATE(min, (totals).smallest, (u32)(value));                                                  \
    UPDATE(max, (totals).largest, (i32)(value));                                                   \
    UPDATE(add, (totals).floatSum, (f32)(i8)(value));                                              \
    UPDATE(add, (totals).shortSum, (u16)(value));                                                  \
    UPDATE(xor, (totals).byteParity, (u8)(value));                                                 \
    u32 seen = __atomic_load_n(&(totals).product, __ATOMIC_RELAXED);                               \
    while (!__atomic_compare_exchange_n(&(totals).product, &seen, seen * ((u32)(value) | 1), 1,    \
                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {                     \
    }                                                                                              \
  } while (0)

#define EMPTY (Totals){.all = ~0U, .smallest = ~0U, .product = 1}

/// Not inlined, so that it takes a flat pointer.
static __attribute__((noinline)) void scramble(u8 *bytes, u64 value) {
  for (int i = 0; i < 8; ++i)
    bytes[i] = bytes[i] * 3 + (value >> 8 * i);
  ((i16 *)bytes)[value % 4] -= ((i8 *)bytes)[value % 7];
}

#ifdef __AMDGPU__
KERNEL start_totals(GLOBAL Totals *totals) { *totals = EMPTY; }

KERNEL global_atomics(const GLOBAL u64 *in, GLOBAL Totals *totals) {
  const u64 value = in[THREAD];
  ACCUMULATE((*totals), value);
}

KERNEL shared_atomics(const GLOBAL u64 *in, GLOBAL Totals *out) {
  SHARED Totals totals;
  if (LANE == 0)
    totals = EMPTY;
  synchronize();
  for (int i = 0; i < 4; ++i) {
    const u64 value = in[i * GROUP_SIZE + LANE];
    ACCUMULATE(totals, value);
  }
  synchronize();
  if (LANE == 0)
    *out = totals;
}

/// Each thread takes `sizes[i]` slots, if that is not zero, and notes where they start.
KERNEL allocate(const GLOBAL u32 *sizes, GLOBAL u32 *starts, GLOBAL u32 *next) {
  if (sizes[THREAD] != 0)
    starts[THREAD] = UPDATE(add, *next, sizes[THREAD]);
}

/// The lanes of one access go to global memory, LDS and the stack.
KERNEL flat_pointers(const GLOBAL u64 *in, GLOBAL u64 *out) {
  SHARED u64 shared[GROUP_SIZE];
  const u64 value = in[THREAD];
  u64 own = shared[LANE] = out[THREAD] = ~value;
  u64 *places[] = {(u64 *)&out[THREAD], (u64 *)&shared[LANE], &own};
  scramble((u8 *)places[value % 3], value);
  out[THREAD] = mix(mix(out[THREAD], shared[LANE]), own);
}
#else
void atomics(const u64 *in, Totals *totals, int count) {
  *totals = EMPTY;
  for (int i = 0; i < count; ++i)
    ACCUMULATE((*totals), in[i]);
}

void flat_pointers(const u64 *in, u64 *out, int count) {
  for (int i = 0; i < count; ++i) {
    u64 places[] = {~in[i], ~in[i], ~in[i]};
    scramble((u8 *)&places[in[i] % 3], in[i]);
    out[i] = mix(mix(places[0], places[1]), places[2]);
  }
}
#endif
