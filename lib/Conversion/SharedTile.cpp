#include "Conversion/Memory.h"

namespace fly {

SharedTile::SharedTile(const TileAccess &access) : access(access) {
  Emitter &emit = access.emit;
  offset = access.threadOffset(Thread::self(emit));
  const Value start = startOf(emit, access.geometry);
  if (const std::optional<int64_t> known = constantOf(start)) {
    fixedStart = *known;
    offsetBits = possibleBits();
  } else {
    offset = emit.add(offset, start);
  }
}

Pointer SharedTile::pointer(int reg) const {
  return sharedPointer(access.emit, access.geometry, offset,
                       fixedStart + access.registerOffset(reg).fixed, offsetBits);
}

bool SharedTile::isAligned(int length) const {
  bool aligned = access.emit.facts.isMultiple(offset, length);
  for (int reg = 0; aligned && reg < access.dist.registerCount(); reg += length)
    aligned = (fixedStart + access.registerOffset(reg).fixed) % length == 0;
  return aligned;
}

/// A swizzle keeps only aligned runs of 2^base elements together.
int SharedTile::vectorLength() const {
  const flyc::Swizzle &swizzle = access.geometry.swizzle;
  return access.vectorLength([&](int length) {
    return swizzle.isIdentity() || ((1 << swizzle.base) % length == 0 && isAligned(length));
  });
}

/// The bits that some thread's offset has set, or all of them if that is not plain to see.
int64_t SharedTile::possibleBits() const {
  if (access.geometry.swizzle.isIdentity())
    return -1;
  int64_t bits = 0;
  for (const Dist::Modes *modes : {&access.dist.lanes(), &access.dist.waves()}) {
    for (const Dist::Mode &mode : *modes) {
      int64_t ofMode = 0;
      for (int64_t step = 1; step < mode.size; ++step)
        ofMode |= *constantOf(offsetAlong(access.emit, access.geometry.axes[mode.axis],
                                          access.emit.i32(step * mode.stride)));
      if ((bits & ofMode) != 0)
        return -1;
      bits |= ofMode;
    }
  }
  return bits;
}

} // namespace fly
