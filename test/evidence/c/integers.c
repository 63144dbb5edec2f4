// Integer arithmetic of every width. Signed overflow wraps (-fwrapv).
#include "case.h"

#define MIN __builtin_elementwise_min
#define MAX __builtin_elementwise_max

#define DIVIDE(T) ((T)b == 0 || (T)b == (T) - 1 ? 0 : mix((T)a / (T)b, (T)a % (T)b))
CASE(divide_8) { return mix(DIVIDE(u8), DIVIDE(i8)); }
CASE(divide_16) { return mix(DIVIDE(u16), DIVIDE(i16)); }
CASE(divide_32) { return mix(DIVIDE(u32), DIVIDE(i32)); }
CASE(divide_u64) { return DIVIDE(u64); }
CASE(divide_i64) { return DIVIDE(i64); }
CASE(divide_by_constants) { return mix(mix(a / 1000003, (i64)b % -77), (i32)c / 7 + (u16)c / 11); }

CASE(multiply_24) {
  const i32 x = (i32)a << 8 >> 8, y = (i32)b << 8 >> 8;
  return mix(mix((i64)x * y, x * y + (i32)c), (a & 0xffffff) * (b & 0xffffff));
}
CASE(multiply_add_64) { return mix((i64)(i32)a * (i32)b + c, (u64)(u32)b * (u32)c + a) + a * b; }
CASE(arithmetic_128) {
  const unsigned __int128 x = (unsigned __int128)a * b + ((unsigned __int128)c << 64 | b);
  const __int128 y = ((__int128)(i64)a * (i64)c - x) >> (c & 127);
  return mix(mix(x >> 64, x), y) + (x < (unsigned __int128)y);
}

#define OVERFLOWS(T)                                                                               \
  ({                                                                                               \
    T sum, difference, product;                                                                    \
    const u64 flags = __builtin_add_overflow((T)a, (T)b, &sum) +                                   \
                      2 * __builtin_sub_overflow((T)a, (T)c, &difference) +                        \
                      4 * __builtin_mul_overflow((T)b, (T)c, &product);                            \
    mix(mix(mix(flags, sum), difference), product);                                                \
  })
CASE(overflow_32) { return mix(OVERFLOWS(u32), OVERFLOWS(i32)); }
CASE(overflow_64) { return mix(OVERFLOWS(u64), OVERFLOWS(i64)); }

#define SATURATE(T)                                                                                \
  mix(__builtin_elementwise_add_sat((T)a, (T)b), __builtin_elementwise_sub_sat((T)a, (T)c))
CASE(saturate_16) { return mix(SATURATE(u16), SATURATE(i16)); }
CASE(saturate_32) { return mix(SATURATE(u32), SATURATE(i32)); }
CASE(saturate_64) { return mix(SATURATE(u64), SATURATE(i64)); }

#define EXTREMES(T)                                                                                \
  mix(mix(MIN(MIN((T)a, (T)b), (T)c), MAX(MAX((T)a, (T)(b >> 7)), (T)c)),                          \
      mix(MAX(MIN((T)(a >> 3), (T)b), (T)c), MIN(MAX((T)b, (T)12), (T)60)))
CASE(extremes_16) { return mix(EXTREMES(u16), EXTREMES(i16)); }
CASE(extremes_32) { return mix(EXTREMES(u32), EXTREMES(i32)); }
CASE(extremes_64) { return mix(EXTREMES(u64), EXTREMES(i64)); }

#define COMPARE(T)                                                                                 \
  (((T)a < (T)b) | ((T)a <= (T)c) << 1 | ((T)b > (T)c) << 2 | ((T)b >= (T) - 300) << 3 |           \
   ((T)a == (T)b) << 4 | ((T)a != (T)c) << 5 | ((T)a > (T)0x89abcdef) << 6)
CASE(compare) {
  return mix(mix(mix(COMPARE(u16), COMPARE(i16)), mix(COMPARE(u32), COMPARE(i32))),
             mix(COMPARE(u64), COMPARE(i64)));
}

CASE(shift_64) { return mix(mix(a << (b & 63), a >> (c & 63)), (i64)b >> (c & 63)) + (a << 3); }
CASE(rotate) {
  return mix(mix(__builtin_rotateleft32(a, b), __builtin_rotateright64(b, c)),
             __builtin_rotateleft16(c, a));
}
CASE(count_bits) {
  return mix(mix(mix(__builtin_clzg(a, 64), __builtin_clzg((u32)b, -1)),
                 mix(__builtin_ctzg(b, 64), __builtin_ctzg((u32)c, -1))),
             mix(__builtin_popcountg(c) + __builtin_popcountg(~(u32)a), __builtin_clrsb(a)));
}
CASE(reverse) {
  return mix(mix(__builtin_bitreverse64(a), __builtin_bitreverse32(b)),
             __builtin_bswap64(c) + __builtin_bswap16(b));
}
CASE(bit_fields) {
  const u32 x = a, y = b, z = c, width = c >> 32 & 31;
  return mix(mix(mix((x & y) | (~x & z), x >> (y & 31) & ((1U << width) - 1)),
                 mix((i32)x << 5 >> 20, ((1U << width) - 1) << (y & 31))),
             mix(mix(~(x ^ y) + z, (x | ~y) ^ z), (x ^ y) + z + __builtin_abs((i32)(y - z) / 2)));
}

typedef VECTOR(u8, 8) Bytes;
typedef VECTOR(i8, 8) SignedBytes;
typedef VECTOR(u16, 4) Shorts;
typedef VECTOR(i16, 4) SignedShorts;

#define PACKED(V, bits)                                                                            \
  ({                                                                                               \
    const V x = PUN(V, u64, a), y = PUN(V, u64, b), z = PUN(V, u64, c);                            \
    mix(mix(PUN(u64, V, x * y + z.s1032), PUN(u64, V, MAX(x - y.s1133, z) >> (y & ((bits) - 1)))), \
        PUN(u64, V, __builtin_elementwise_sub_sat(MIN(x, z), y << (z & ((bits) - 1)))));           \
  })
CASE(packed_16) { return mix(PACKED(Shorts, 16), PACKED(SignedShorts, 16)); }

CASE(packed_8) {
  const Bytes x = PUN(Bytes, u64, a), y = PUN(Bytes, u64, b);
  const SignedBytes z = PUN(SignedBytes, u64, c);
  return mix(PUN(u64, Bytes, x * y + x.s31750246),
             PUN(u64, SignedBytes, MAX(z >> 2, PUN(SignedBytes, Bytes, x - y))));
}
CASE(dot_products) {
  u32 sum = c, distance = c;
  i32 signedSum = c >> 32;
  for (int i = 0; i < 32; i += 8) {
    const u32 x = (u8)(a >> i), y = (u8)(b >> i);
    sum += x * y;
    signedSum += (i8)(a >> 32 >> i) * (i8)(b >> 32 >> i);
    distance += MAX(x, y) - MIN(x, y);
  }
  return mix(mix(sum, signedSum), distance + (i16)a * (i16)b + (i16)(a >> 16) * (i16)(b >> 16));
}
