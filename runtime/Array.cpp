// Tensors: references to them, and arrays that own their memory.
#include "PlanLimits.h"
#include "State.h"
#include "Support/Fail.h"
#include "TensorText.h"

#include <algorithm>

namespace flyc {
namespace {

int64_t countElements(DType type, std::span<const int64_t> shape) {
  if (std::ranges::any_of(shape, [](int64_t extent) { return extent < 0; }))
    fail("{} has a negative extent", tensorText(type, shape));
  if (std::ranges::count(shape, 0) > 0)
    return 0;
  int64_t count = 1;
  for (int64_t extent : shape)
    if (__builtin_mul_overflow(count, extent, &count) || count > maxTensorElements)
      fail("{} is too large", tensorText(type, shape));
  return count;
}

void checkByteCount(const Array &array, size_t bytes) {
  if (static_cast<int64_t>(bytes) != array.byteSize())
    fail("{} takes {} bytes, but the host's buffer has {}", tensorText(array.ref()),
         array.byteSize(), bytes);
}

} // namespace

TensorRef::TensorRef(Device device, void *data, DType type, std::span<const int64_t> extents,
                     std::span<const int64_t> steps)
    : device(device), data(data), type(type), rank(static_cast<int>(extents.size())), shape(),
      strides() {
  if (rank > maxRank)
    fail("{} has more than {} axes", tensorText(type, extents), maxRank);
  if (!steps.empty() && steps.size() != extents.size())
    fail("{} cannot have {} strides", tensorText(type, extents), steps.size());
  uint64_t dense = 1; // A launch refuses a shape that wraps this.
  for (int axis = rank - 1; axis >= 0; --axis) {
    shape[axis] = extents[axis];
    strides[axis] = steps.empty() ? static_cast<int64_t>(dense) : steps[axis];
    dense *= std::max<int64_t>(extents[axis], 1);
  }
}

TensorRef TensorRef::slice(int axis, int64_t begin, int64_t end) const {
  if (axis < 0 || axis >= rank || begin < 0 || begin > end || end > shape[axis])
    fail("cannot take {} to {} of axis {} from {}", begin, end, axis, tensorText(*this));
  const int64_t offsetBits = begin * strides[axis] * bitWidth(type);
  if (offsetBits % 8 != 0)
    fail("a slice of {} cannot start in the middle of a byte", tensorText(*this));
  TensorRef part = *this;
  part.data = static_cast<std::byte *>(data) + offsetBits / 8;
  part.shape[axis] = end - begin;
  return part;
}

struct Array::State {
  Owned memory;
  TensorRef ref;
  std::vector<int64_t> shape;
  int64_t count;
};

Array Device::State::arrayOver(Owned memory, DType type, std::vector<int64_t> shape) {
  const int64_t count = countElements(type, shape);
  const TensorRef ref(Device(this), memory.get(), type, shape);
  return Array(std::make_shared<Array::State>(
      Array::State{std::move(memory), ref, std::move(shape), count}));
}

Array Device::allocate(DType type, std::vector<int64_t> shape) const {
  Owned memory = shared->allocate(byteSize(type, countElements(type, shape)));
  return shared->arrayOver(std::move(memory), type, std::move(shape));
}

Array Device::upload(DType type, std::vector<int64_t> shape,
                     std::span<const std::byte> bytes) const {
  Array array = allocate(type, std::move(shape));
  checkByteCount(array, bytes.size());
  // No queued work can refer to new memory, so there is nothing to wait for.
  shared->transfer(array.data(), bytes.data(), bytes.size(), Driver::Direction::ToDevice);
  return array;
}

Array Device::upload(const HostArray &host) const {
  return upload(host.type(), host.shape(), std::as_bytes(host.bytes()));
}

const TensorRef &Array::ref() const { return state->ref; }
const std::vector<int64_t> &Array::shape() const { return state->shape; }
int64_t Array::byteSize() const { return flyc::byteSize(type(), state->count); }

size_t Array::countAs(DType wanted) const {
  if (wanted != type())
    fail("cannot download {} as {}; download a HostArray and convert it", tensorText(ref()),
         name(wanted));
  return state->count;
}

void Array::copyFrom(std::span<const std::byte> bytes) const {
  checkByteCount(*this, bytes.size());
  device().synchronize();
  device().state().transfer(data(), bytes.data(), bytes.size(), Driver::Direction::ToDevice);
}

void Array::copyFrom(const HostArray &host) const {
  if (host.type() != type() || host.shape() != shape())
    fail("cannot copy {} into {}", host.describe(), tensorText(ref()));
  copyFrom(std::as_bytes(host.bytes()));
}

void Array::copyTo(std::span<std::byte> bytes) const {
  checkByteCount(*this, bytes.size());
  device().synchronize();
  device().state().transfer(bytes.data(), data(), bytes.size(), Driver::Direction::ToHost);
}

HostArray Array::download() const {
  HostArray host(type(), shape());
  copyTo(std::as_writable_bytes(host.bytes()));
  return host;
}

void Array::fill(const Stream &stream, uint8_t byte) const {
  if (stream.device() != device())
    fail("cannot fill an array on {} from a stream of {}", describe(device()),
         describe(stream.device()));
  if (byteSize() > 0)
    device().state().driver->fill(stream.handle(), data(), byte, byteSize());
}

} // namespace flyc
