// write_test_artifacts FOLDER [CODE_OBJECT]: artifacts for the Python tests, with no compiler.
#include "Support/Files.h"
#include "runtime/PtxPlans.h"

using namespace flyc;
using namespace flyc::test;

namespace {

/// copy_TYPE(x: TYPE[M, K], out y: TYPE[M, K]), for the mock library to show what it is passed.
Plan copyPlan(DType type) {
  return {
      .name = "copy_" + std::string(name(type)),
      .arch = "gfx950",
      .dimensions = {{"M"}, {"K"}},
      .parameters = {{"x", Parameter::Kind::In, type, shape({"M", "K"}), 1, 1},
                     {"y", Parameter::Kind::Out, type, shape({"M", "K"})}},
      .steps = {{.symbol = "copy",
                 .threads = 64,
                 .arguments = {address(0), address(1), stride(0, 0), dimension(0), dimension(1)}}}};
}

} // namespace

int main(int argc, char **argv) {
  if (argc < 2)
    return 2;
  auto save = [&](const Artifact &artifact) {
    artifact.save(std::string(argv[1]) + "/" + artifact.plan().name + ".hsaco");
  };
  save(artifactWithoutCode(splitGemmPlan()));
  emptyPtxArtifact(axpyPlan()).save(std::string(argv[1]) + "/axpy.sm_90.hsaco");
  for (int type = 0; type <= static_cast<int>(f64); ++type)
    save(artifactWithoutCode(copyPlan(static_cast<DType>(type))));

  const std::string code = argc > 2 ? readFile(argv[2]) : "";
  for (const Plan &plan : {axpyPlan(), exchangePlan(), negatedSumsPlan()})
    save(code.empty() ? artifactWithoutCode(plan)
                      : Artifact::fromCodeObject(std::as_bytes(std::span(code)), plan));
}
