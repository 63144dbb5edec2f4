// Wraps a test's instructions in a kernel descriptor and metadata.
#include "ISA/TestKernel.h"

#include "ISA/Assembler.h"

#include <fmt/core.h>

#include <algorithm>

namespace flyc::isa::test {

std::vector<std::byte> makeKernel(Arch arch, std::string body, const KernelOptions &options) {
  std::ranges::replace(body, ';', '\n');
  bool hasAgprs = isGfx9(arch) && options.vgprs == 256;
  std::string split = isGfx9(arch) ? fmt::format(".amdhsa_accum_offset {}", options.vgprs) : "";
  return assemble(
      fmt::format(R"(
.text
.type k,@function
k:
{body}
s_endpgm
.rodata
.p2align 6
.amdhsa_kernel k
  .amdhsa_next_free_vgpr {vgprs}
  .amdhsa_next_free_sgpr 32
  .amdhsa_group_segment_fixed_size {lds}
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  {split}
.end_amdhsa_kernel
.amdgpu_metadata
amdhsa.version: [1, 2]
amdhsa.kernels:
  - .name: k
    .symbol: k.kd
    .kernarg_segment_size: 12
    .kernarg_segment_align: 8
    .group_segment_fixed_size: {lds}
    .private_segment_fixed_size: 0
    .wavefront_size: {wave}
    .sgpr_count: 32
    .vgpr_count: {vgprs}
    .max_flat_workgroup_size: {threads}
    .args:
      - {{.name: out, .offset: 0, .size: 8, .value_kind: global_buffer}}
      - {{.offset: 8, .size: 4, .value_kind: hidden_block_count_x}}
    {metadata}
.end_amdgpu_metadata
)",
                  fmt::arg("body", body), fmt::arg("split", split),
                  fmt::arg("vgprs", hasAgprs ? 512 : options.vgprs),
                  fmt::arg("lds", options.ldsBytes), fmt::arg("wave", defaultWaveSize(arch)),
                  fmt::arg("threads", options.threads), fmt::arg("metadata", options.metadata)),
      arch);
}

CheckReport checkKernel(Arch arch, const std::string &body, const KernelOptions &options) {
  return check(makeKernel(arch, body, options));
}

std::string verdict(Arch arch, const std::string &body, const KernelOptions &options) {
  std::string text;
  for (const Finding &finding : checkKernel(arch, body, options).findings)
    text += fmt::format("{}{} {}", text.empty() ? "" : "; ",
                        finding.severity == Severity::Error ? "error" : "warning", finding.id);
  return text.empty() ? clean : text;
}

testing::AssertionResult says(const CheckReport &report, std::string_view fragment) {
  if (report.findings.empty())
    return testing::AssertionFailure() << "there is no finding";
  std::string text = report.findings[0].str();
  return testing::AssertionResult(text.find(fragment) != std::string::npos) << text;
}

} // namespace flyc::isa::test
