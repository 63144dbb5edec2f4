// Small kernels, assembled for a test.
#pragma once

#include "ISA/Arch.h"
#include "flyc/Check.h"

#include <gtest/gtest.h>

namespace flyc::isa::test {

struct KernelOptions {
  unsigned ldsBytes = 0;
  unsigned vgprs = 256;
  unsigned threads = 256;
  std::string metadata; ///< More lines of YAML, such as ".vgpr_spill_count: 2".
};

/// An object file with the one kernel "k". `body` may use ';' for a new line; s_endpgm follows it.
std::vector<std::byte> makeKernel(Arch arch, std::string body, const KernelOptions &options = {});

CheckReport checkKernel(Arch arch, const std::string &body, const KernelOptions &options = {});

/// The findings as "error id; warning id", or "clean".
std::string verdict(Arch arch, const std::string &body, const KernelOptions &options = {});

/// Whether the first finding's text holds `fragment`.
testing::AssertionResult says(const CheckReport &report, std::string_view fragment);

inline const std::string clean = "clean";

} // namespace flyc::isa::test
