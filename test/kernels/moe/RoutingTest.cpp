// Gating and sorting on the device, at both wave sizes.
#include "kernels/moe/Harness.h"

#include <cmath>

namespace flyc::test {
namespace {

using Routing = OnTarget;
FLYC_MOE_ON(Routing, "gfx942", "gfx950", "gfx1201", "gfx1250");

TEST_P(Routing, GatesAnyNumberOfExperts) {
  for (const char *words :
       {"E=1 topk=1", "E=5 topk=5 dtype=f16", "E=60 topk=4 renormalize=false",
        "E=256 topk=8 dtype=bf16", "E=384 topk=6", "E=1001 topk=2", "E=4099 topk=3"}) {
    const Compiled gating(*gpu, "moe_gating", words);
    gating.check(gating.inputs(67));
    gating.check(gating.inputs(1));
  }
}

TEST_P(Routing, TheMostExpertsCompileWithNoFinding) {
  for (const char *name : {"moe_gating", "moe_sort"})
    EXPECT_NO_THROW(compileCleanly(variantOf(name, GetParam(), {{"E", 8192}, {"topk", 8}})))
        << name;
}

TEST_P(Routing, GatingTiesGoToTheLowerExpert) {
  const Compiled gating(*gpu, "moe_gating", "E=257 topk=4 M=40");
  HostArgs x = gating.inputs();
  x["logits"] = HostArray::random(i8, x["logits"].shape(), 1, -40, 40).converted(f32);
  auto setRow = [&](int token, double most, const std::map<int, double> &others) {
    for (int expert = 0; expert < 257; ++expert)
      x["logits"].set(token * 257 + expert, others.contains(expert) ? others.at(expert) : most);
  };
  setRow(0, 3, {});
  setRow(1, -1, {{256, 0.0}, {70, -0.0}, {200, 0.0}});
  setRow(2, -INFINITY, {{99, -1e30}});
  setRow(3, -INFINITY, {});
  setRow(4, 1, {{130, NAN}});
  const HostArgs result = gating.check(x);
  const std::vector<int> ids = result["ids"].toVector<int>();
  EXPECT_EQ(std::vector(ids.begin(), ids.begin() + 20),
            (std::vector{0, 1, 2, 3, 70, 200, 256, 0, 99, 0, 1, 2, 0, 1, 2, 3, 130, 0, 1, 2}));
  EXPECT_EQ(result["weights"].at({3, 0}), 0);
}

TEST_P(Routing, SortsAnyRouting) {
  for (const char *words :
       {"E=3 topk=2 tile_m=4 chunks=1", "E=384 topk=6 tile_m=128 chunks=3",
        "E=1100 topk=9 masked=true chunks=1", "E=20 topk=4 masked=true chunks=16"}) {
    const Compiled sort(*gpu, "moe_sort", words);
    for (const int tokens : {0, 1, 2, 531})
      sort.check(sort.inputs(tokens));

    HostArgs x = sort.inputs(300);
    const auto experts = static_cast<double>(sort.settings.integer("E"));
    x["ids"] = HostArray::random(i32, x["ids"].shape(), 2, -3, experts + 3);
    x["ids"].set(5, INT32_MIN);
    x["ids"].set(6, INT32_MAX);
    sort.check(x);
    x["ids"].fill(experts - 1);
    sort.check(x);
    x["ids"].fill(-1);
    EXPECT_EQ(sort.check(x)["num_valid"].get(0), 0);
  }
}

} // namespace
} // namespace flyc::test
