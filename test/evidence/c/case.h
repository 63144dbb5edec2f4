// CASE(name) { ... } defines a function of three 64-bit words, a, b and c, for both sides. The GPU
// gets two kernels: `name` gives each lane its own inputs, and `name_uniform` gives a whole wave
// the same, which moves the work to the scalar unit.
#pragma once

#include <stdint.h>

typedef int8_t i8;
typedef int16_t i16;
typedef int32_t i32;
typedef int64_t i64;
typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef _Float16 f16;
typedef float f32;
typedef double f64;

#define VECTOR(type, count) type __attribute__((ext_vector_type(count)))
#define INLINE [[maybe_unused]] static inline

#define PUN(To, From, value)                                                                       \
  ((union {                                                                                        \
     From from;                                                                                    \
     To to;                                                                                        \
   }){.from = (value)}                                                                             \
       .to)

INLINE f16 asF16(u64 bits) { return PUN(f16, u16, bits); }
INLINE f32 asF32(u64 bits) { return PUN(f32, u32, bits); }
INLINE f64 asF64(u64 bits) { return PUN(f64, u64, bits); }

// C does not say which NaN an operation gives.
INLINE u64 ofF16(f16 value) { return value != value ? 0x7e00 : PUN(u16, f16, value); }
INLINE u64 ofF32(f32 value) { return value != value ? 0x7fc00000 : PUN(u32, f32, value); }
INLINE u64 ofF64(f64 value) { return value != value ? 0x7ff8ULL << 48 : PUN(u64, f64, value); }

/// Folds a value into a hash, so that one result checks many.
INLINE u64 mix(u64 hash, u64 value) { return (hash << 7 | hash >> 57) * 5 + value; }

#ifdef __AMDGPU__
#define KERNEL __attribute__((amdgpu_kernel, visibility("protected"))) void
#define GLOBAL __attribute__((address_space(1)))
#define SHARED static __attribute__((address_space(3), loader_uninitialized))
#define GROUP_SIZE 64
#define GROUP __builtin_amdgcn_workgroup_id_x()
#define LANE __builtin_amdgcn_workitem_id_x()
#define THREAD (GROUP * GROUP_SIZE + LANE)

INLINE void synchronize(void) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

#define ENTRY_POINTS(name)                                                                         \
  KERNEL name(const GLOBAL u64 *restrict in, GLOBAL u64 *restrict out) {                           \
    out[THREAD] = name##_body(in[3 * THREAD], in[3 * THREAD + 1], in[3 * THREAD + 2]);             \
  }                                                                                                \
  KERNEL name##_uniform(const GLOBAL u64 *restrict in, GLOBAL u64 *restrict out) {                 \
    out[GROUP] = name##_body(in[3 * GROUP], in[3 * GROUP + 1], in[3 * GROUP + 2]);                 \
  }
#else
#define ENTRY_POINTS(name)                                                                         \
  void name(const u64 *in, u64 *out, int count) {                                                  \
    for (int i = 0; i < count; ++i)                                                                \
      out[i] = name##_body(in[3 * i], in[3 * i + 1], in[3 * i + 2]);                               \
  }
#endif

#define CASE(name)                                                                                 \
  static inline u64 name##_body(u64 a, u64 b, u64 c);                                              \
  ENTRY_POINTS(name)                                                                               \
  static inline u64 name##_body(u64 a, u64 b, u64 c)
