// The tile quantiser gives the host quantiser's bits, under every rule and in any distribution.
#include "common/MxTile.h"
#include "kernels/moe/Harness.h"

#include <cmath>

namespace flyc::test {
namespace {

using MxTiles = OnTarget;
FLYC_MOE_ON(MxTiles, "gfx950", "gfx1250");

TEST_P(MxTiles, MatchTheHostBitForBit) {
  HostArray x = HostArray::random(f32, {32, 64}, 1);
  for (int64_t i = 0; i < x.size(); ++i)
    x.set(i, i < 32 ? 0 : std::ldexp(x.get(i) * (1 + i / 32 % 7 / 7.0), i / 32 * 2 - 64));
  const Array input = gpu->upload(x);
  using enum ScaleRule;
  for (const ScaleRule rule : {RoundUp, Nearest, Even, Floor, Ceil}) {
    for (const DType type : {f4e2m1, f8e4m3}) {
      const MxOptions options{rule, rule == RoundUp ? 1e-10F : 0};
      auto source = [&](Kernel &k) {
        const View from = k.in("x", f32, {32, 64});
        const View values = k.out("values", type, {32, 64}),
                   scales = k.out("scales", e8m0, {32, 2});
        k.grid({1}, {.waves = 4});
        // With four waves along the row, each block spans two of them.
        const TiledMma mma(k.target().mmaAtom(bf16),
                           {type == f4e2m1 ? 1 : 2, type == f4e2m1 ? 4 : 2});
        const MxTile tile = quantizeMxTile(load(from, mma.c({32, 64})), type, options);
        store(values, tile.values);
        store(scales, tile.scales);
      };
      const Array values = gpu->allocate(type, {32, 64}), scales = gpu->allocate(e8m0, {32, 2});
      gpu->load(compile("tile", source, gpu->arch(), {.cache = CacheMode::Off}))(
          gpu->stream(), {input, values, scales});
      const Quantized expected = quantizeMx(x, type, options);
      EXPECT_TRUE(values.download() == expected.values) << static_cast<int>(rule) << name(type);
      EXPECT_TRUE(scales.download() == expected.scales) << static_cast<int>(rule) << name(type);
    }
  }
}

} // namespace
} // namespace flyc::test
