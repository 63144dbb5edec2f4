// Looks for a row pitch that two tensors share, and compares their places within one row.
#include "Interleaving.h"

namespace flyc {
namespace {

/// Memory that lies within runs of `width` bytes, `pitch` apart.
struct Rows {
  int64_t pitch = 0, width = 0;
};

/// The rows of `tensor` with a pitch of `axis`'s stride, if every earlier stride is a multiple of
/// it.
std::optional<Rows> rowsAlong(const TensorRef &tensor, const int64_t *strides, int axis) {
  int64_t span = 1;
  for (int other = 0; other < tensor.rank; ++other) {
    if (other > axis)
      span += (tensor.shape[other] - 1) * strides[other];
    else if (tensor.shape[other] > 1 && strides[other] % strides[axis] != 0)
      return std::nullopt;
  }
  const int64_t pitchBits = strides[axis] * bitWidth(tensor.type);
  if (pitchBits % 8 != 0)
    return std::nullopt;
  return Rows{pitchBits / 8, byteSize(tensor.type, span)};
}

} // namespace

bool areInterleaved(const TensorRef &a, const int64_t *aStrides, const TensorRef &b,
                    const int64_t *bStrides) {
  const int64_t distance = reinterpret_cast<intptr_t>(b.data) - reinterpret_cast<intptr_t>(a.data);
  for (int i = 0; i < a.rank; ++i) {
    for (int j = 0; j < b.rank; ++j) {
      const std::optional<Rows> aRows = rowsAlong(a, aStrides, i),
                                bRows = rowsAlong(b, bStrides, j);
      if (!aRows || !bRows || aRows->pitch != bRows->pitch)
        continue;
      const int64_t pitch = aRows->pitch, column = (distance % pitch + pitch) % pitch;
      if (column >= aRows->width && column + bRows->width <= pitch)
        return true;
    }
  }
  return false;
}

} // namespace flyc
