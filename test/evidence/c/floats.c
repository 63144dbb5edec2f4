// Float arithmetic whose results IEEE 754 fixes to the bit.
#include "case.h"

#define FMA __builtin_elementwise_fma

/// The zeros are equal, so a minimum may be either, and a signalling NaN may or may not win.
#define TAME(T, value) ((value) != (value) ? (T)__builtin_nan("") : (value) == 0 ? (T)1 : (value))

#define FLOAT_CASES(T, as, of, suffix)                                                             \
  CASE(arithmetic_##T) {                                                                           \
    const T x = as(a), y = as(b), z = as(c);                                                       \
    return mix(mix(of(x + y), of(-z - __builtin_elementwise_abs(x))), of(y * z * (T)0.5 + 3));     \
  }                                                                                                \
  CASE(divide_##T) { return mix(of(as(a) / as(b)), of((T)3 / as(c))); }                            \
  CASE(square_root_##T) { return of(__builtin_elementwise_sqrt(as(a))); }                          \
  CASE(round_##T) {                                                                                \
    const T x = as(a);                                                                             \
    return mix(mix(of(__builtin_elementwise_floor(x)), of(__builtin_elementwise_ceil(x))),         \
               mix(of(__builtin_elementwise_trunc(x)),                                             \
                   mix(of(__builtin_elementwise_rint(x)), of(__builtin_elementwise_round(x)))));   \
  }                                                                                                \
  CASE(extremes_##T) {                                                                             \
    const T x = TAME(T, as(a)), y = TAME(T, as(b)), z = TAME(T, as(c));                            \
    const T low = __builtin_fmin##suffix(x, y);                                                    \
    return mix(mix(of(__builtin_fmin##suffix(low, z)), of(__builtin_fmax##suffix(x, z))),          \
               mix(of(__builtin_fmin##suffix(__builtin_fmax##suffix(y, 0.25), 4)),                 \
                   of(__builtin_elementwise_maximum(__builtin_elementwise_minimum(as(a), as(b)),   \
                                                    as(c)))));                                     \
  }                                                                                                \
  CASE(compare_##T) {                                                                              \
    const T x = as(a), y = as(b), z = as(c);                                                       \
    return (x < y) | (x <= z) << 1 | !(y > z) << 2 | !(x >= -y) << 3 | (x == y) << 4 |             \
           (y != z) << 5 | __builtin_islessgreater(x, z) << 6 | __builtin_isunordered(y, z) << 7 | \
           __builtin_isfpclass(x, 0x155) << 8 | __builtin_isfpclass(y, 0x333) << 9 |               \
           __builtin_isfpclass(z, 0x0f1) << 10 | of(x < z ? -y : z) << 11;                         \
  }                                                                                                \
  CASE(to_integer_##T) {                                                                           \
    const T x = as(a);                                                                             \
    const f64 size = __builtin_fabs(x);                                                            \
    return mix(mix(size < 0x1p15 ? (i16)x : 0, size < 0x1p31 ? (i32)x : 0),                        \
               mix(size < 0x1p63 ? (i64)x : 0, x >= 0 && size < 0x1p32 ? (u32)x : 0));             \
  }                                                                                                \
  CASE(from_integer_##T) {                                                                         \
    return mix(mix(mix(of((u8)(a >> 8)), of((i16)b)), mix(of((i32)a), of((u32)b))),                \
               mix(of((i64)c), of(c)));                                                            \
  }

FLOAT_CASES(f16, asF16, ofF16, f16)
FLOAT_CASES(f32, asF32, ofF32, f)
FLOAT_CASES(f64, asF64, ofF64, )

CASE(fused) {
  return mix(mix(ofF32(FMA(asF32(a), -asF32(b), asF32(c))), ofF32(FMA(asF32(b), 3.3F, asF32(c)))),
             ofF64(FMA(asF64(a), asF64(b), -asF64(c))));
}
CASE(mixed_precision) {
  return mix(ofF32(FMA((f32)asF16(a), (f32)-asF16(b >> 16), asF32(c))),
             ofF32(FMA((f32)asF16(a >> 16), 2.0F, (f32)__builtin_fabsf16(asF16(c)))));
}
CASE(exponents) {
  int single, twice;
  const f32 x = __builtin_frexpf(asF32(a), &single);
  const f64 y = __builtin_frexp(asF64(b), &twice);
  return mix(
      mix(mix(ofF32(x), __builtin_isfinite(x) ? single : 0),
          mix(ofF64(y), __builtin_isfinite(y) ? twice : 0)),
      mix(ofF32(__builtin_ldexpf(asF32(b), (i8)c)), ofF64(__builtin_ldexp(asF64(a), (i8)c))));
}
CASE(change_precision) {
  return mix(mix(mix(ofF16(asF32(a)), ofF32(asF16(a))), mix(ofF32(asF64(b)), ofF64(asF32(b)))),
             ofF16(asF64(c)));
}

typedef VECTOR(f16, 4) Halves;
typedef VECTOR(f32, 2) Singles;

CASE(packed_f16) {
  const Halves x = PUN(Halves, u64, a), y = PUN(Halves, u64, b), z = PUN(Halves, u64, c);
  const Halves result = (x * y.s1032 - z.s0022) * (f16)2 + -x;
  return mix(mix(ofF16(result.x), ofF16(result.y)), mix(ofF16(result.z), ofF16(result.w)));
}
CASE(packed_f32) {
  const Singles x = PUN(Singles, u64, a), y = PUN(Singles, u64, b), z = PUN(Singles, u64, c);
  const Singles result = FMA(x.yx, -y, z.xx) * 4.0F + y * (Singles){1.0F, 3.0F} + (Singles){1, 0};
  return mix(ofF32(result.x), ofF32(result.y));
}
