// The small dense products behind matrix instructions, at the host's full vector width.
#pragma once

namespace flyc::emu {

/// `a` is [k][m] and `b` is [k][n], which is how unpackLanes leaves them if A and B order k alike.
/// Row `i` of the sums is the `n` floats at `rows[i]`. `m` and `n` are multiples of 16.
struct Product {
  unsigned m, n, k;
  const float *a;
  const float *b;
  float *const *rows;
};

/// Adds A times B to the rows, one k after another. A host with FMA does not round the products;
/// those of inputs narrower than f32 are exact anyway, unless they leave the range of an f32.
void accumulate(const Product &product);

} // namespace flyc::emu
