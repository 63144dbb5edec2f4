// XOR swizzles.
#include "Support/Fail.h"
#include "flyc/Layout.h"

#include <algorithm>
#include <bit>

namespace flyc {

void Swizzle::validate() const {
  if (bits < 0 || base < 0 || shift < 0)
    fail("the swizzle {} has a negative field", str());
  if (shift < bits)
    fail("the swizzle {} reads bits that it changes: its shift must be at least {}", str(), bits);
  if (int64_t{bits} + base + shift > 62)
    fail("the swizzle {} reads past the 62 bits of an offset", str());
}

void Swizzle::validate(int64_t size) const {
  validate();
  // Offsets move within aligned blocks, each by one XOR, so only a last, partial block can leak.
  // Its first n offsets stay among themselves only if the XOR is below n's lowest set bit.
  const int64_t partial = size % (int64_t{1} << (base + bits));
  const int64_t start = size - partial;
  const int64_t change = (*this)(start) ^ start;
  if (partial > 0 && change >= (partial & -partial))
    fail("the swizzle {} moves elements past the end of {}; use a multiple of {} elements", str(),
         size, int64_t{1} << (base + bits));
}

std::string Swizzle::str() const { return fmt::format("xor({},{},{})", bits, base, shift); }

Swizzle recast(const Swizzle &swizzle, int fromBits, int toBits) {
  swizzle.validate();
  const auto [narrow, wide] = std::minmax(fromBits, toBits);
  if (narrow < 1)
    fail("cannot recast from {} to {} bits: widths are at least 1", fromBits, toBits);
  if (swizzle.isIdentity())
    return {};
  const auto ratio = static_cast<unsigned>(wide / narrow);
  if (wide % narrow != 0 || !std::has_single_bit(ratio))
    fail("cannot recast {} from {} to {} bits: their ratio is not a power of two", swizzle.str(),
         fromBits, toBits);

  Swizzle result = swizzle;
  result.base += fromBits > toBits ? std::countr_zero(ratio) : -std::countr_zero(ratio);
  if (result.base < 0)
    fail("cannot recast {} from {} to {} bits: it keeps only {} bits together", swizzle.str(),
         fromBits, toBits, int64_t{fromBits} << swizzle.base);
  result.validate();
  return result;
}

} // namespace flyc
