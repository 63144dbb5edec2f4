#include "Builder/Harness.h"

#include "TestDevice.h"
#include "flyc/Runtime.h"

namespace flyc::test {

void OnTarget::SetUp() { FLYC_DEVICE_OR_SKIP(device, GetParam()); }

Device OnTarget::gpu() { return openDevice(GetParam()); }

Function OnTarget::build(const Source &source) {
  return gpu().load(compile("test", source, GetParam(), {.cache = CacheMode::Off}));
}

void OnTarget::run(const Function &function, const std::vector<HostArgument> &arguments) {
  std::vector<std::pair<HostArray *, Array>> tensors;
  std::vector<Argument> passed;
  for (const HostArgument &argument : arguments) {
    if (argument.tensor)
      tensors.emplace_back(argument.tensor, gpu().upload(*argument.tensor));
    passed.push_back(argument.tensor ? Argument(tensors.back().second) : argument.number);
  }
  function.reserve(gpu().stream(), passed);
  function(gpu().stream(), passed);
  gpu().stream().synchronize();
  for (const auto &[host, array] : tensors)
    *host = array.download();
}

std::vector<const char *> everyTarget() {
  std::vector<const char *> names{"gfx942", "gfx950", "gfx1201", "gfx1250"};
  if (usesRealDevice())
    names.push_back("sm_90");
  return names;
}

bool uses(const Function &function, std::string_view fragment) {
  const Artifact &artifact = function.artifact();
  const std::string code =
      isNvidia(artifact.plan().arch) ? std::string(artifact.ptx()) : disassemble(artifact.bytes());
  return code.find(fragment) != std::string::npos;
}

HostArray tabulate(DType type, const Shape &shape,
                   const std::function<double(const Shape &)> &element) {
  HostArray array(type, shape);
  Shape at(shape.size(), 0);
  for (int64_t index = 0; index < array.size(); ++index) {
    array.set(index, element(at));
    for (int axis = array.rank() - 1; axis >= 0 && ++at[axis] == shape[axis]; --axis)
      at[axis] = 0;
  }
  return array;
}

double elementOrZero(const HostArray &array, const Shape &at) {
  int64_t index = 0;
  for (int axis = 0; axis < array.rank(); ++axis) {
    if (at[axis] < 0 || at[axis] >= array.extent(axis))
      return 0;
    index = index * array.extent(axis) + at[axis];
  }
  return array.get(index);
}

testing::AssertionResult matches(const HostArray &actual, const HostArray &expected,
                                 Tolerance tolerance) {
  const Comparison result = compare(actual, expected, tolerance);
  return testing::AssertionResult(result.ok()) << actual.describe() << ": " << result.str();
}

} // namespace flyc::test
