// Rotary position embedding, fused with the write to a paged KV cache:
//
//   flyc run rope_cache.cpp T=33 --check
//
// It rotates q in place, and writes the rotated k, and v, to each token's slot of the caches. A
// slot of -1 marks a padding token, which is not cached. q, k and v may be columns of one matrix.
#include <flyc/Builder.h>
#include <flyc/Registry.h>

#include <cmath>

using namespace flyc;

namespace {

struct RopeConfig {
  DType type = bf16;
  int headSize = 128;
  int pageSize = 16;
  /// Heads that a workgroup holds at once.
  int heads = 8;
};

void ropeCache(Kernel &k, const RopeConfig &config) {
  const int D = config.headSize, half = D / 2;
  require(D > 0 && D % 16 == 0, "D must be a positive multiple of 16, not {}", D);
  require(config.pageSize > 0, "page_size must be positive, not {}", config.pageSize);
  Value T = k.dim("T"), H = k.dim("H"), Hkv = k.dim("Hkv"), P = k.dim("pages");
  const TensorOptions strided{.strideMultiple = 8};
  View q = k.inOut("q", config.type, {T, H, D}, strided);
  View keys = k.in("k", config.type, {T, Hkv, D}, strided);
  View values = k.in("v", config.type, {T, Hkv, D}, strided);
  View positions = k.in("position", i64, {T}), slots = k.in("slot", i64, {T});
  View angles = k.in("cos_sin", f32, {k.dim("positions"), D});
  View keyCache = k.inOut("k_cache", config.type, {P, config.pageSize, Hkv, D});
  View valueCache = k.inOut("v_cache", config.type, {P, config.pageSize, Hkv, D});
  k.grid({T, ceilDiv(max(H, Hkv), config.heads)}, {.waves = 1});

  const Value token = blockId(0), slot = cast(i32, load(slots, {token}));
  const Dist dist = k.blocked({config.heads, half}, {.vector = 8});
  const View mine = angles.window({1, D}, {cast(i32, load(positions, {token})), 0});
  const Value cos = load(mine.tile({1, half}, {0, 0}), dist.reduced(0));
  const Value sin = load(mine.tile({1, half}, {0, 1}), dist.reduced(0));

  // Heads and slots that do not exist read as zero and take no store, so nothing is masked here.
  auto part = [&](const View &heads, int which) {
    return heads.tile({config.heads, half}, {blockId(1), which});
  };
  auto rotate = [&](const View &to, const View &from) {
    const Value x = cast(f32, load(part(from, 0), dist)), y = cast(f32, load(part(from, 1), dist));
    store(part(to, 0), cast(config.type, x * cos - y * sin));
    store(part(to, 1), cast(config.type, y * cos + x * sin));
  };
  auto inSlot = [&](const View &cache) {
    return cache[slot / config.pageSize][slot % config.pageSize];
  };
  rotate(q[token], q[token]);
  rotate(inSlot(keyCache), keys[token]);
  for (int which = 0; which < 2; ++which)
    store(part(inSlot(valueCache), which), load(part(values[token], which), dist));
}

void makeInputs(HostArgs &args) {
  const int64_t tokens = args.size("T"), half = args.size("D") / 2;
  const int64_t slots = args.size("pages") * args.size("page_size");
  for (int64_t token = 0; token < tokens; ++token) {
    args["position"].set(token, token * 37 % args.size("positions"));
    const bool isCached = token % 5 != 4 && token < slots;
    args["slot"].set(token, isCached ? slots - 1 - token : -1);
  }
  HostArray &table = args["cos_sin"];
  for (int64_t position = 0; position < args.size("positions"); ++position) {
    for (int64_t i = 0; i < half; ++i) {
      const double angle = position * std::pow(1e4, -static_cast<double>(i) / half);
      table.set({position, i}, std::cos(angle));
      table.set({position, half + i}, std::sin(angle));
    }
  }
}

void ropeOnTheHost(HostArgs &args) {
  const int64_t half = args.size("D") / 2;
  const HostArray queries = args["q"];
  for (int64_t token = 0; token < args.size("T"); ++token) {
    const auto position = static_cast<int64_t>(args["position"].get(token));
    // The caches' pages are dense, so a slot is a row of them as a token is of q.
    auto rotate = [&](HostArray &to, int64_t row, const HostArray &from) {
      for (int64_t head = 0; head < from.extent(1); ++head) {
        const int64_t first = (row * from.extent(1) + head) * 2 * half;
        for (int64_t i = 0; i < half; ++i) {
          const double cos = args["cos_sin"].at({position, i});
          const double sin = args["cos_sin"].at({position, half + i});
          const double x = from.at({token, head, i}), y = from.at({token, head, half + i});
          to.set(first + i, x * cos - y * sin);
          to.set(first + half + i, y * cos + x * sin);
        }
      }
    };
    rotate(args["q"], token, queries);
    const auto slot = static_cast<int64_t>(args["slot"].get(token));
    if (slot < 0)
      continue;
    rotate(args["k_cache"], slot, args["k"]);
    const int64_t perToken = args.size("Hkv") * args.size("D");
    for (int64_t i = 0; i < perToken; ++i)
      args["v_cache"].set(slot * perToken + i, args["v"].get(token * perToken + i));
  }
}

} // namespace

extern "C" void flycRegister(Registry &registry) {
  registry.add("rope_cache", ropeCache, "rotary embedding of q and k, and a write to the KV cache")
      .choice("dtype", &RopeConfig::type, "of q, k, v and the caches", {bf16, f16})
      .param("D", &RopeConfig::headSize, "the head size")
      .param("page_size", &RopeConfig::pageSize, "tokens in a page of the caches")
      .param("heads", &RopeConfig::heads, "heads per workgroup", {4, 8, 16})
      .size("T", 20, "tokens")
      .size("H", 12, "query heads")
      .size("Hkv", 3, "key and value heads")
      .size("pages", 4, "of each cache")
      .size("positions", 256, "rows of the table of angles")
      .inputs(makeInputs)
      .reference(ropeOnTheHost);
}
