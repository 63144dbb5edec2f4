// Plans written by hand, and a code object with no code to carry them.
#pragma once

#include "flyc/Artifact.h"

#include <elf.h>

#include <cstring>

namespace flyc::test {

inline std::vector<Formula> shape(std::initializer_list<const char *> extents) {
  std::vector<Formula> formulas;
  for (const char *extent : extents)
    formulas.push_back(Formula::parse(extent));
  return formulas;
}

inline KernelArgument address(int index) { return {KernelArgument::Kind::Address, index}; }
inline KernelArgument scalar(int index) { return {KernelArgument::Kind::Scalar, index}; }
inline KernelArgument dimension(int index) { return {KernelArgument::Kind::Dimension, index}; }
inline KernelArgument stride(int index, int axis) {
  return {KernelArgument::Kind::Stride, index, axis};
}

/// c = alpha * a + b
inline Plan axpyPlan(const std::string &arch = "gfx950") {
  using enum Parameter::Kind;
  return {.name = "axpy",
          .arch = arch,
          .dimensions = {{"n"}},
          .parameters = {{"a", In, f32, shape({"n"})},
                         {"b", In, f32, shape({"n"})},
                         {"c", Out, f32, shape({"n"})},
                         {"alpha", Scalar, f32}},
          .steps = {{.symbol = "axpy",
                     .grid = {Formula::parse("ceildiv(n, 64)"), 1, 1},
                     .threads = 64,
                     .arguments = {address(0), address(1), address(2), scalar(3), dimension(0)}}}};
}

/// Rank r sends 1000 * call + r to every rank, and `out` is what it gets from each. Calls count
/// from 1. An arena has i32[2, 8] of inboxes at offset 0, and i32[8] of flags at 256.
inline Plan exchangePlan() {
  using enum Parameter::Kind;
  return {.name = "exchange",
          .arch = "gfx950",
          .dimensions = {{"ranks"}},
          .parameters = {{"peers", In, u64, shape({"ranks"})},
                         {"rank", Scalar, i32},
                         {"call", Scalar, i32},
                         {"out", Out, i32, shape({"ranks"})}},
          .steps = {{.symbol = "exchange",
                     .threads = 64,
                     .arguments = {address(0), address(3), scalar(1), scalar(2), dimension(0)}}}};
}

/// out[row] = -sum(a[row, :]), by way of a workspace that must start as zeros.
inline Plan negatedSumsPlan() {
  using enum Parameter::Kind;
  const Formula rows = Formula::variable("rows");
  return {.name = "negated_sums",
          .arch = "gfx950",
          .dimensions = {{"rows"}},
          .parameters = {{"a", In, i32, {rows, 64}, 4, 1},
                         {"out", Out, i32, {rows}},
                         {"sums", Workspace, i32, {rows}}},
          .steps = {{.zeroed = 2},
                    {.symbol = "add_rows",
                     .grid = {rows, 1, 1},
                     .threads = 64,
                     .arguments = {address(0), stride(0, 0), address(2)}},
                    {.symbol = "negate",
                     .grid = {rows, 1, 1},
                     .threads = 1,
                     .arguments = {address(2), address(1)}}}};
}

/// Each thread prints one line.
inline Plan reportPlan(int threads) {
  return {.name = "report",
          .arch = "gfx950",
          .parameters = {{"blocks", Parameter::Kind::Scalar, i32}},
          .steps = {{.symbol = "report",
                     .grid = {Formula::variable("blocks"), 1, 1},
                     .threads = threads,
                     .arguments = {{KernelArgument::Kind::PrintBuffer}}}},
          .printFormats = {{"i={} x={}", {i32, f32}}}};
}

/// Uses every part of a plan but printing: strides, derived extents, a workspace, three steps.
inline Plan splitGemmPlan() {
  using enum Parameter::Kind;
  return {.name = "gemm",
          .arch = "gfx950",
          .dimensions = {{"M"}, {"N", 1, 1 << 24}, {"K", 32}},
          .parameters = {{"a", In, bf16, shape({"M", "K"}), 16, 8},
                         {"b", In, f4e2m1, shape({"N", "K"})},
                         {"scales", In, e8m0, shape({"N", "K / 32"}), 1},
                         {"partial", Workspace, f32, shape({"splits", "M", "N"})},
                         {"c", Out, bf16, shape({"M", "N"}), 16, 8},
                         {"splits", Scalar, u8}},
          .preconditions = {{Formula::parse("K / splits >= 16"), "each split needs 16 of K"}},
          .steps = {{.zeroed = 3},
                    {.symbol = "multiply",
                     .grid = {Formula::parse("ceildiv(M, 32)"), Formula::parse("ceildiv(N, 64)"),
                              Formula::parse("splits")},
                     .threads = 256,
                     .staticSharedBytes = 32768,
                     .dynamicSharedBytes = Formula::parse("K * 8"),
                     .arguments = {address(0), dimension(2), stride(0, 0), scalar(5), address(3)}},
                    {.symbol = "reduce",
                     .grid = {Formula::parse("M"), 1, 1},
                     .threads = 64,
                     .arguments = {address(3), address(4), stride(4, 0)}}}};
}

inline std::vector<std::byte> emptyCodeObject() {
  struct {
    Elf64_Ehdr header;
    Elf64_Shdr sections[2];
    char names[8];
  } file{};
  std::memcpy(file.header.e_ident, ELFMAG, SELFMAG);
  file.header.e_ident[EI_CLASS] = ELFCLASS64;
  file.header.e_ident[EI_DATA] = ELFDATA2LSB;
  file.header.e_shoff = sizeof file.header;
  file.header.e_shentsize = sizeof(Elf64_Shdr);
  file.header.e_shnum = 2;
  file.header.e_shstrndx = 1;
  file.sections[1] = {.sh_type = SHT_STRTAB,
                      .sh_offset = sizeof file.header + sizeof file.sections,
                      .sh_size = sizeof file.names};
  const std::span bytes = std::as_bytes(std::span(&file, 1));
  return {bytes.begin(), bytes.end()};
}

inline Artifact artifactWithoutCode(const Plan &plan) {
  return Artifact::fromCodeObject(emptyCodeObject(), plan);
}

} // namespace flyc::test
