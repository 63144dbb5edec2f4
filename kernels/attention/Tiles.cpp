#include "attention/Tiles.h"

#include "attention/Choose.h"

#include <numeric>

namespace flyc::flash {
namespace {

constexpr int stages = 2;

int64_t firstRunOf(const Dist &dist) { return dist.registers().front().size; }

/// The same registers, with bits 2 and 3 of the coordinate along `axis` exchanged.
Dist withRunsOfEight(const Dist &dist, int axis) {
  auto exchange = [&](const Dist::Modes &modes) {
    Dist::Modes result;
    for (Dist::Mode mode : modes) {
      for (; mode.axis == axis && mode.stride != 0 && mode.stride <= 8 && mode.size > 1;
           mode.size /= 2, mode.stride *= 2)
        result.push_back({2, axis, mode.stride < 4 ? mode.stride : 12 - mode.stride});
      result.push_back(mode);
    }
    return result;
  };
  return {2, exchange(dist.registers()), exchange(dist.lanes()), dist.waves()};
}

/// A 32-row instruction leaves a lane runs of 4 outputs. Taking V's columns in another order makes
/// them runs of 8, for 16-byte stores, at no cost; but a transposing read of bytes cannot.
Dist forWideStores(const TiledMma &mma, const Dist &dist, int axis) {
  return mma.atom().m == 32 && bitWidth(mma.atom().a) == 16 ? withRunsOfEight(dist, axis) : dist;
}

/// Lines that one DMA instruction fills, with padding between them and neighbouring rows in
/// different lines. Unlike a swizzle, this lets one address register serve all of a tile's reads.
std::optional<SharedLayout> paddedLines(const Target &target, DType type, const Dist &reader) {
  const int64_t rows = reader.shape()[0], columns = reader.shape()[1];
  const int64_t chunk = runOf(type), line = chunk * target.waveSize;
  const int64_t width = std::gcd(columns, 8 * chunk), rowsInLine = line / width;
  if (target.dmaBytes != 16 || rows % rowsInLine != 0)
    return std::nullopt;
  const int64_t lines = rows / rowsInLine;
  for (int64_t pitch = line + chunk; pitch <= line + 4 * chunk; pitch += chunk) {
    Layout layout({{lines, rowsInLine}, {width, columns / width}},
                  {{pitch, width}, {1, lines * pitch}});
    if (target.bankConflicts(layout, type, reader) == 1)
      return layout;
  }
  return std::nullopt;
}

/// The tensor data mover pads only rows whose length is a power of two, so it takes others in
/// slabs.
int64_t slabWidth(const Target &target, int64_t columns) {
  return target.hasTensorDma ? std::gcd(columns, 256) : columns;
}

SharedLayout paddedSlabs(const Target &target, DType type, const Dist &reader, int64_t width) {
  const int64_t rows = reader.shape()[0], slabs = reader.shape()[1] / width;
  auto paddedBy = [&](int64_t runs) {
    const int64_t pitch = width + runs * runOf(type);
    return Layout({rows, {width, slabs}}, {pitch, {1, rows * pitch}});
  };
  return paddedBy(target.bankConflicts(paddedBy(1), type, reader) == 1 ? 1 : 2);
}

SharedLayout byRows(const Target &target, DType type, const Dist &reader) {
  const int64_t columns = reader.shape()[1];
  if (const int64_t width = slabWidth(target, columns); width != columns)
    return paddedSlabs(target, type, reader, width);
  const std::optional<SharedLayout> lines = paddedLines(target, type, reader);
  return lines ? *lines : target.sharedLayout(type, reader.shape(), reader);
}

/// Runs of keys side by side, as a lane reads them. The swizzle spreads the writes.
SharedLayout byRunsOfKeys(const Dist &reader) {
  const int64_t rows = reader.shape()[0], columns = reader.shape()[1], run = firstRunOf(reader);
  return {Layout({{run, rows / run}, columns}, {{1, run * columns}, run}), Swizzle{3, 3, 3}};
}

SharedLayout valueLayout(const Target &target, const AttentionConfig &p, const Dist &reader) {
  const bool staysInRows =
      target.transposingRead(bitWidth(p.type)) && p.cache != KvCache::Vectorized;
  return staysInRows ? byRows(target, p.type, reader) : byRunsOfKeys(reader);
}

} // namespace

Tiles::Tiles(Kernel &k, const AttentionConfig &config)
    : p(config),
      slab{p.tileKeys,
           p.cache == KvCache::Vectorized ? p.headSize : slabWidth(k.target(), p.headSize)},
      mma(atomFor(k.target(), p), {k.waves(), 1}), queries(mma.a({p.tileQueries, p.headSize})),
      keys(mma.b({p.tileKeys, p.headSize})), scores(mma.c({p.tileQueries, p.tileKeys})),
      weights(mma.chained().a({p.tileQueries, p.tileKeys})),
      values(forWideStores(mma, mma.chained().b({p.headSize, p.tileKeys}), 0)),
      output(forWideStores(mma, mma.c({p.tileQueries, p.headSize}), 1)),
      keyStages(k.stages("sK", stages, p.type, byRows(k.target(), p.type, keys))),
      valueStages(k.stages("sV", stages, p.type, valueLayout(k.target(), p, values.transposed()))) {
}

void Tiles::fetch(const View &stage, const View &tile) const {
  if (slab[1] == p.headSize)
    return copyAsync(stage, tile);
  for (int part = 0; part < p.headSize / slab[1]; ++part)
    copyAsync(stage.tile(slab, {0, part}), tile.tile(slab, {0, part}));
}

void Tiles::drain() const { wait({keyStages[0], keyStages[1], valueStages[0], valueStages[1]}); }

} // namespace flyc::flash
