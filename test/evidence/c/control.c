// Divergent control flow, calls, the stack and indexed registers.
#include "case.h"

#define CALLED static __attribute__((noinline))

CASE(loops) {
  u32 x = (u8)a + 1;
  u64 hash = 0;
  while (x != 1) {
    x = x % 2 ? 3 * x + 1 : x / 2;
    if (x % 7 == b % 8)
      continue;
    if (x % 64 == (c & 127))
      break;
    hash = mix(hash, x);
  }
  return hash;
}

CASE(switches) {
  switch (a % 6) {
  case 0:
    return b + c;
  case 1:
    b >>= 3;
    [[fallthrough]];
  case 2:
    return b & 1 ? b * c : ~c;
  case 4:
    return 17;
  default:
    return b < c && (i32)b > 0 ? b : c;
  }
}

CASE(indexed_registers) {
  typedef VECTOR(u32, 16) Row;
  Row row;
  for (int i = 0; i < 16; ++i)
    row[i] = a >> 2 * i;
  row[b & 15] = c;
  return mix(row[c & 15], row[b >> 4 & 15]);
}

CASE(stack_arrays) {
  i8 bytes[70];
  u16 shorts[70];
  u64 words[70];
  for (int i = 0; i < 70; ++i)
    bytes[i] = shorts[i] = words[i] = mix(a, b * i);
  for (int i = 0; i < 8; ++i)
    shorts[(u8)(b >> 8 * i) % 70] += bytes[(u8)(c >> 8 * i) % 70];
  return mix(shorts[(u8)b % 70], words[(u16)c % 70]);
}

typedef struct {
  u64 words[20];
  i16 tag;
} Record;

CALLED Record grow(Record record, u64 *counter) {
  record.words[*counter % 20] += record.tag;
  *counter /= 3;
  return record;
}

CASE(structures_by_value) {
  Record record = {{a, b, c}, a};
  record = grow(grow(record, &b), &b);
  u64 hash = b;
  for (int i = 0; i < 20; ++i)
    hash = mix(hash, record.words[i]);
  return hash;
}

CALLED u64 tree(u64 seed, int depth) {
  return depth == 0 ? seed : mix(tree(seed * 3, depth - 1), tree(seed ^ depth, depth / 2));
}
CASE(recursion) { return tree(a, b % 5); }

CALLED u64 add(u64 x, u64 y) { return x + y; }
CALLED u64 multiply(u64 x, u64 y) { return x * y; }
CALLED u64 scale(u64 x, u64 y) { return ofF64((f64)x / (y | 1)); }

CASE(function_pointers) {
  static u64 (*const table[])(u64, u64) = {add, multiply, scale};
  // For gfx1250, LLVM 22 miscompiles an index that is the remainder of a 64-bit number.
  return table[(u32)c % 3](a, b);
}

CASE(constant_tables) {
  static const i8 bytes[] = {3, -1, 4, -1, 5, -9, 2, -6};
  static const u16 shorts[] = {27182, 8182, 8459, 45235};
  return mix(bytes[a % 8], shorts[b % 4]);
}
