// The row kernels' parameters, their test inputs, and how their results are judged.
#include "Declarations.h"
#include "flyc/kernels/Reference.h"
#include "flyc/kernels/Weights.h"

#include <cmath>

namespace flyc {
namespace {

template <typename Config>
Declaration<Config> declareTiled(Registry &registry, std::string name, std::string summary) {
  return registry.declare<Config>(std::move(name), std::move(summary))
      .choice("dtype", &Config::type, "the type of x", std::vector{bf16, f16, f32})
      .param("threads", &Config::threads, "threads for one row; 0 chooses, here and below",
             {32, 64, 128, 256, 512, 1024})
      .param("vectors", &Config::vectors, "runs of 16 bytes that a thread holds", {1, 2, 4})
      .param("n_multiple", &Config::multipleN, "what N must be a multiple of")
      .template choice<RowPath>("path", &Config::path, "where a row waits between the two sweeps",
                                {{"auto", RowPath::Automatic},
                                 {"registers", RowPath::Registers},
                                 {"loop", RowPath::Loop}})
      .size("M", 64, "rows")
      .size("N", 4096, "the length of a row")
      .bucketed("M");
}

/// Sets each element of x to `change(value, row, column)`.
template <typename Change>
void changeInput(HostArgs &args, Change change) {
  HostArray &x = args["x"];
  const int64_t length = x.extent(1);
  for (int64_t i = 0; i < x.size(); ++i)
    x.set(i, change(x.get(i), i / length, i % length));
}

HostArray &output(HostArgs &x) { return x[x.has("y") ? "y" : "x"]; }

Declaration<RowConfig> declareNormalizer(Registry &registry, std::string name,
                                         std::string summary) {
  return declareTiled<RowConfig>(registry, std::move(name), std::move(summary))
      .param("in_place", &RowConfig::inPlace, "overwrite x, and take no y")
      .select([](RowConfig &config, const Request &request) {
        config = chooseRows(Target::get(request.arch), config, request.size("N"));
      })
      .workload({{"M", 16384}, {"N", 4096}})
      .example({{"M", 3}, {"N", 0}})
      .example({{"M", 300}, {"N", 1}, {"dtype", "f32"}})
      .example({{"M", 37}, {"N", 96}, {"dtype", "f16"}})
      .example({{"M", 5}, {"N", 1501}, {"in_place", true}})
      .example({{"M", 5}, {"N", 5120}})
      .example({{"M", 5}, {"N", 2501}, {"dtype", "f32"}, {"threads", 128}, {"vectors", 2}});
}

Declaration<RowConfig> withEpsilon(Declaration<RowConfig> norm) {
  return norm.scalar("epsilon", 1e-5, "added under the square root");
}

/// Some rows overflow an exponential that is not shifted, and some are partly or wholly masked.
void makeScores(HostArgs &x) {
  const int64_t length = x.size("N");
  changeInput(x, [&](double value, int64_t row, int64_t column) -> double {
    if (row % 5 == 3 || (row % 5 == 2 && column < length / 2))
      return -INFINITY;
    return 8 * value + (row % 5 == 1 ? 100 : row % 5 == 4 ? -120 : 0);
  });
}

/// Each row has a mean of its own, which drifts along it.
void makeActivations(HostArgs &x) {
  const auto length = static_cast<double>(x.size("N"));
  changeInput(x, [&](double value, int64_t row, int64_t column) {
    return value + static_cast<double>(row % 5) * (1 + static_cast<double>(column) / length);
  });
}

/// Rows and blocks differ in magnitude, and some are all zero.
void makeMagnitudes(HostArgs &x) {
  changeInput(x, [](double value, int64_t row, int64_t column) {
    const int64_t exponent = row % 7 * 3 - column / mxBlockSize % 5 - 8;
    return row % 7 == 2 ? 0 : std::ldexp(value, static_cast<int>(exponent));
  });
}

void quantizeOnHost(HostArgs &x, const QuantizeConfig &config) {
  const DType type = config.quantizedType(Target::get(x.arch));
  const Quantized result = config.isMx() ? quantizeMx(x["x"], type) : quantizeRows(x["x"], type);
  x["q"] = result.values;
  x["scales"] = config.shuffled ? shuffleScales(result.scales, mxLayoutFor(x.arch)) : result.scales;
}

} // namespace

Declaration<RowConfig> declareSoftmax(Registry &registry) {
  return declareNormalizer(registry, "softmax", "y = exp(x) / sum(exp(x)), along each row")
      .inputs(makeScores)
      .reference([](HostArgs &x) { output(x) = ref::softmax(x["x"]); })
      // Nothing cancels, so small results are held to their own size, down to the subnormals.
      .tolerance(Tolerance{.absolute = 2e-38, .relative = 1e-5, .ulps = 0.5});
}

Declaration<RowConfig> declareRmsNorm(Registry &registry) {
  return withEpsilon(declareNormalizer(registry, "rmsnorm", "y = x / rms(x) * weight, by row"))
      .inputs(makeActivations)
      .reference(
          [](HostArgs &x) { output(x) = ref::rmsNorm(x["x"], x["weight"], x.scalar("epsilon")); });
}

Declaration<RowConfig> declareLayerNorm(Registry &registry) {
  return withEpsilon(declareNormalizer(registry, "layernorm",
                                       "y = (x - mean(x)) / deviation(x) * weight + bias, by row"))
      .inputs(makeActivations)
      .reference([](HostArgs &x) {
        output(x) = ref::layerNorm(x["x"], x["weight"], x["bias"], x.scalar("epsilon"));
      });
}

Declaration<QuantizeConfig> declareQuantize(Registry &registry) {
  using Config = QuantizeConfig;
  const std::vector<std::string> withMx{"gfx950", "gfx1250"};
  return declareTiled<Config>(registry, "quantize", "x = q * scales, by row or by MX block")
      .choice("to", &Config::to, "the type of q",
              {{"int8", QuantizeTo::Int8},
               {"fp8", QuantizeTo::Fp8},
               {"mxfp4", QuantizeTo::Mxfp4},
               {"mxfp8", QuantizeTo::Mxfp8}})
      .param("shuffled", &Config::shuffled, "write MX scales as the GEMM reads them")
      .select([](Config &config, const Request &request) {
        config = chooseQuantize(Target::get(request.arch), config, request.size("N"));
      })
      .inputs(makeMagnitudes)
      .reference(quantizeOnHost)
      .tolerance(Tolerance{})
      .workload({{"to", "fp8"}, {"M", 16384}, {"N", 4096}}, {"gfx942", "gfx1201"})
      .workload({{"to", "mxfp4"}, {"shuffled", true}, {"M", 16384}, {"N", 4096}}, withMx)
      .example({{"to", "int8"}, {"M", 3}, {"N", 0}})
      .example({{"to", "int8"}, {"M", 9}, {"N", 1501}, {"dtype", "f16"}, {"threads", 32}})
      .example({{"to", "fp8"}, {"M", 5}, {"N", 4096}})
      .example({{"to", "mxfp4"}, {"M", 37}, {"N", 96}})
      .example({{"to", "mxfp8"}, {"M", 9}, {"N", 131}, {"dtype", "f32"}})
      .example({{"to", "mxfp4"}, {"shuffled", true}, {"M", 33}, {"N", 320}}, withMx);
}

} // namespace flyc
