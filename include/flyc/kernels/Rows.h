// The kernels that work on each row of a matrix x[M,N] by itself:
//
//   RowConfig config = chooseRows(Target::get("gfx950"), {.type = f16}, /*N*/ 4096);
//   Artifact artifact = compile("softmax", [&](Kernel &k) { softmax(k, config); }, "gfx950");
//
// They compute in f32 and round once. A configuration chosen for no N takes rows of any length.
#pragma once

#include "flyc/Target.h"

#pragma GCC visibility push(default)
namespace flyc {

class Kernel;

enum class RowPath {
  /// In registers, if N is known and the row fits.
  Automatic,
  /// The row is read once. A launch is refused if it does not fit.
  Registers,
  /// A piece at a time, for any N. The row is read twice.
  Loop,
};

/// How a workgroup's threads share its rows. `chooseRows` fills in whatever is 0.
struct RowTiling {
  /// For one row: a power of two. With fewer than 256, several rows share a workgroup.
  int threads = 0;
  /// How many runs of 16 bytes each thread holds.
  int vectors = 0;
  /// What N will be a multiple of. With a multiple of the run, no access is narrower.
  int multipleN = 0;
  RowPath path = RowPath::Automatic;
};

struct RowConfig : RowTiling {
  /// f32, f16 or bf16, for every tensor.
  DType type = bf16;
  /// Overwrite x, and take no y.
  bool inPlace = false;
};

RowConfig chooseRows(const Target &target, RowConfig config, std::optional<int64_t> n = {});

/// (x, y). A row that is all minus infinity gives zeros.
void softmax(Kernel &k, const RowConfig &config);
/// (x, weight, y, epsilon): y = x / sqrt(mean(x^2) + epsilon) * weight.
void rmsNorm(Kernel &k, const RowConfig &config);
/// (x, weight, bias, y, epsilon): y = (x - mean(x)) / sqrt(variance(x) + epsilon) * weight + bias.
void layerNorm(Kernel &k, const RowConfig &config);

enum class QuantizeTo {
  /// With an f32 scale for each row, as `quantizeRows`. The fp8 is the target's own E4M3.
  Int8,
  Fp8,
  /// With an e8m0 scale for each 32 elements, as `quantizeMx` by default. The fp8 is OCP E4M3.
  Mxfp4,
  Mxfp8,
};

struct QuantizeConfig : RowTiling {
  /// Of x: f32, f16 or bf16.
  DType type = bf16;
  QuantizeTo to = QuantizeTo::Fp8;
  /// Write MX scales as `shuffleScales` lays them out for the target's GEMM, padding included.
  bool shuffled = false;

  bool isMx() const { return to == QuantizeTo::Mxfp4 || to == QuantizeTo::Mxfp8; }
  DType quantizedType(const Target &target) const;
};

QuantizeConfig chooseQuantize(const Target &target, QuantizeConfig config,
                              std::optional<int64_t> n = {});

/// (x, q, scales).
void quantize(Kernel &k, const QuantizeConfig &config);

} // namespace flyc
#pragma GCC visibility pop
