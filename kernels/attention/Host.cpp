// Attention's parameters, its test inputs, and how its result is judged.
#include "Declarations.h"
#include "flyc/kernels/Reference.h"

#include <algorithm>
#include <cmath>
#include <random>

namespace flyc {
namespace {

using Config = AttentionConfig;

void choose(Config &config, const Request &request) {
  config = chooseAttention(Target::get(request.arch), config,
                           {request.size("B"), request.size("H"), request.size("Sq")});
}

/// The first is `longest`, and the others anything up to it.
std::vector<int32_t> randomLengths(std::mt19937_64 &random, int64_t count, int64_t longest) {
  std::vector<int32_t> lengths(count);
  for (int64_t i = 0; i < count; ++i)
    lengths[i] = static_cast<int32_t>(i == 0 ? longest : random() % (longest + 1));
  return lengths;
}

/// Sequences that would pass `total` are cut short.
HostArray startsOf(const std::vector<int32_t> &lengths, int64_t total) {
  std::vector<int32_t> starts{0};
  for (const int64_t length : lengths)
    starts.push_back(static_cast<int32_t>(std::min(starts.back() + length, total)));
  return HostArray::from(starts);
}

void makeInputs(HostArgs &x, const Config &config) {
  std::mt19937_64 random(x.seed);
  const int64_t B = x.settings.integer("B", 0), Sq = x.settings.integer("Sq", 0), Sk = x.size("Sk");
  for (const char *name : {"descale_q", "descale_k", "descale_v"})
    if (x.has(name))
      x[name] = HostArray::random(f32, {1}, random(), 0.5, 1);
  if (x.has("cu_seqlens_q"))
    x["cu_seqlens_q"] = startsOf(randomLengths(random, B, Sq), x.size("total_q"));
  if (x.has("cu_seqlens_k"))
    x["cu_seqlens_k"] = startsOf(randomLengths(random, B, Sk), x.size("total_k"));
  if (!x.has("block_table"))
    return;
  if (Sk > x.size("max_pages") * config.pageSize || (Sk > 0 && x.size("pages") == 0))
    throw Error("attention: Sk = " + std::to_string(Sk) + " needs more pages or max_pages");
  x["seqlens_k"] = HostArray::from(randomLengths(random, B, Sk));
  for (int64_t i = 0; i < x["block_table"].size(); ++i)
    x["block_table"].setBits(i, random() % std::max<int64_t>(x.size("pages"), 1));
}

/// For an estimate: every sequence at its longest, in pages of its own.
void steer(HostArgs &x, const Config &config) {
  const int64_t B = x.size("B");
  auto longest = [&](const char *size) { return std::vector<int32_t>(B, x.size(size)); };
  if (config.varlen)
    x.tensors["cu_seqlens_q"] = startsOf(longest("Sq"), x.size("total_q"));
  if (config.varlen && config.cache == KvCache::None)
    x.tensors["cu_seqlens_k"] = startsOf(longest("Sk"), x.size("total_k"));
  if (config.cache == KvCache::None)
    return;
  x.tensors["seqlens_k"] = HostArray::from(longest("Sk"));
  HostArray &table = x.tensors["block_table"] = HostArray(i32, {B, x.size("max_pages")});
  for (int64_t i = 0; i < table.size(); ++i)
    table.setBits(i, i % std::max<int64_t>(x.size("pages"), 1));
}

/// A causal mask saves half of the square in which queries and keys overlap.
Work workOf(const Settings &s) {
  const double Sq = s.real("Sq"), Sk = s.real("Sk"), square = std::min(Sq, Sk);
  const double pairs = s.boolean("causal") ? square * (Sk - square / 2) : Sq * Sk;
  return {.flops = 4 * s.real("B") * s.real("H") * s.real("D") * pairs};
}

struct Span {
  int64_t first;
  int64_t count;
};

Span spanOf(const HostArgs &x, const char *starts, const char *length, int64_t b) {
  if (!x.has(starts))
    return {b * x.size(length), x.size(length)};
  const auto first = static_cast<int64_t>(x[starts].get(b));
  return {first, static_cast<int64_t>(x[starts].get(b + 1)) - first};
}

/// [count, heads, D], with `indexOf` giving each element's place in `from`.
template <typename F>
HostArray gathered(const HostArray &from, int64_t count, int64_t heads, int64_t D, F indexOf) {
  HostArray rows(from.type(), {count, heads, D});
  for (int64_t i = 0; i < rows.size(); ++i)
    rows.setBits(i, from.bits(indexOf(i / D / heads, i / D % heads, i % D)));
  return rows;
}

HostArray rowsOf(const HostArray &from, Span span) {
  const int64_t heads = from.extent(-2), D = from.extent(-1);
  return gathered(from, span.count, heads, D, [&](int64_t row, int64_t h, int64_t d) {
    return ((span.first + row) * heads + h) * D + d;
  });
}

/// Sequence b of "k" or "v".
HostArray keysOf(const HostArgs &x, const Config &config, std::string_view name, int64_t b) {
  const HostArray &from = x[name];
  if (config.cache == KvCache::None)
    return rowsOf(from, spanOf(x, "cu_seqlens_k", "Sk", b));
  auto indexOf = [&](int64_t j, int64_t h, int64_t d) {
    const auto page = static_cast<int64_t>(x["block_table"].at({b, j / config.pageSize}));
    const int64_t row = j % config.pageSize;
    if (config.cache == KvCache::Linear)
      return from.indexOf({page, row, h, d});
    const int64_t run = from.extent(-1);
    return name == "k" ? from.indexOf({page, h, d / run, row, d % run})
                       : from.indexOf({page, h, row / run, d, row % run});
  };
  const auto count = static_cast<int64_t>(x["seqlens_k"].get(b));
  return gathered(from, count, x.size("Hkv"), config.headSize, indexOf);
}

void reference(HostArgs &x, const Config &config) {
  auto descale = [&](const char *name) { return x.has(name) ? x[name].get(0) : 1.0; };
  const double scale = x.scalar("scale") != 0 ? x.scalar("scale") : 1 / std::sqrt(config.headSize);
  const double outputScale = descale("descale_v");
  const int64_t H = x.size("H");
  HostArray &o = x["o"] = HostArray::poisoned(f64, x["o"].shape());
  for (int64_t b = 0; b < x.size("B"); ++b) {
    const Span queries = spanOf(x, "cu_seqlens_q", "Sq", b);
    const ref::Attended one = ref::attention(
        rowsOf(x["q"], queries), keysOf(x, config, "k", b), keysOf(x, config, "v", b),
        scale * descale("descale_q") * descale("descale_k"), config.causal);
    for (int64_t i = 0; i < one.o.size(); ++i)
      o.set(queries.first * H * config.headSize + i, one.o.get(i) * outputScale);
    for (int64_t i = 0; config.lse && i < one.lse.size(); ++i)
      x["lse"].set(x["lse"].indexOf({b, i / queries.count, i % queries.count}), one.lse.get(i));
  }
}

/// Each weight is rounded to the inputs' type, so the error is some part of that of the largest V.
Tolerance outputTolerance(const HostArgs &x, const Config &config) {
  double largest = 0;
  for (int64_t i = 0; i < x["v"].size(); ++i)
    if (const double value = std::abs(x["v"].get(i)); std::isfinite(value))
      largest = std::max(largest, value);
  if (config.type == f8e4m3)
    return {.absolute = 0x1p-4 * largest * std::abs(x["descale_v"].get(0)), .ulps = 0.5};
  return {.absolute = (config.type == bf16 ? 0x1p-8 : 0x1p-11) * largest, .ulps = 0.5};
}

void addExamples(Declaration<Config> &attention) {
  attention.example({{"causal", true}, {"lse", true}, {"Sq", 270}, {"Sk", 333}});
  attention.example({{"dtype", "f16"}, {"D", 64}, {"B", 2}, {"Sq", 7}, {"Sk", 130}});
}

void addWorkloads(Declaration<Config> &attention) {
  auto add = [&](Settings settings, int B, int H, const std::vector<std::string> &targets) {
    settings.update({{"B", B}, {"H", H}, {"Hkv", H}, {"Sq", 8192}, {"Sk", 8192}});
    attention.workload(settings, targets);
  };
  add({{"causal", true}}, 2, 32, {"gfx942", "gfx950", "gfx1201", "gfx1250"});
  add({{"causal", false}}, 2, 32, {"gfx950"});
  add({{"causal", true}, {"D", 192}}, 2, 32, {"gfx950"});
  add({{"dtype", "fp8"}, {"D", 192}}, 2, 16, {"gfx950"});
}

} // namespace

Declaration<Config> declareAttention(Registry &registry) {
  using Pipeline = AttentionPipeline;
  using Order = AttentionOrder;
  Declaration<Config> attention =
      registry.declare<Config>("attention", "softmax(scale * Q K^T) V, by flash attention");
  attention
      .choice<DType>("dtype", &Config::type, "the type of Q, K and V",
                     {{"bf16", bf16}, {"f16", f16}, {"fp8", f8e4m3}})
      .param("D", &Config::headSize, "the head size: 64, 128, 192 or 256")
      .param("causal", &Config::causal, "query i sees key j if j <= i + Sk - Sq")
      .param("lse", &Config::lse, "also write each row's log-sum-exp")
      .param("varlen", &Config::varlen, "sequences of any lengths, end to end")
      .choice("paged", &Config::cache, "the layout of a paged cache of K and V",
              {{"none", KvCache::None},
               {"linear", KvCache::Linear},
               {"vectorized", KvCache::Vectorized}})
      .param("page_size", &Config::pageSize, "keys in a page")
      .choice("pipeline", &Config::pipeline, "how loads and products overlap",
              {{"auto", Pipeline::Automatic},
               {"general", Pipeline::General},
               {"dual_wave", Pipeline::DualWave}},
              {Pipeline::General, Pipeline::DualWave})
      .param("tile_q", &Config::tileQueries, "queries per workgroup; 0 chooses, here and below",
             {64, 128, 256})
      .param("wave_q", &Config::waveQueries, "queries per wave", {16, 32})
      .param("tile_keys", &Config::tileKeys, "keys per stage", {32, 64, 128})
      .param("lazy_rescale", &Config::lazyRescale, "rescale only when a maximum grows by much")
      .param("stagger", &Config::stagger, "run the two groups of waves a phase apart")
      .param("priority", &Config::priority, "favour the group that multiplies by V")
      .choice("order", &Config::order, "which workgroups start first",
              {{"auto", Order::Automatic}, {"by_tile", Order::ByTile}, {"by_head", Order::ByHead}})
      .size("B", 1, "sequences")
      .size("H", 2, "heads of Q")
      .size("Hkv", 1, "heads of K and V; it divides H")
      .size("Sq", 256, "queries in a sequence; with varlen, the most")
      .size("Sk", 256, "keys in a sequence; with varlen or pages, the most that are generated")
      .size("total_q", 512, "varlen: rows of Q")
      .size("total_k", 512, "varlen: rows of K and V")
      .size("pages", 16, "paged: pages in the cache")
      .size("max_pages", 16, "paged: columns of the block table")
      .scalar("scale", 0, "of the scores; 0 stands for 1 / sqrt(D)")
      .select(choose)
      .inputs(makeInputs)
      .steering(steer)
      .work(workOf)
      .bucketed("B")
      .bucketed("Sq")
      .bucketed("Sk")
      .reference(reference)
      .tolerance(outputTolerance, "o")
      .tolerance(Tolerance{.absolute = 1e-4, .relative = 1e-5}, "lse");
  addExamples(attention);
  addWorkloads(attention);
  return attention;
}

} // namespace flyc
