// Makes each call of a mock driver fail in turn.
#pragma once

#include "ExpectThrows.h"
#include "Plans.h"
#include "flyc/Runtime.h"

#include <set>

namespace flyc::test {

/// Loads, copies, fills, launches, captures, replays, times and waits.
inline void useEverything(Device gpu, const Artifact &axpy) {
  const Function function = gpu.load(axpy);
  const Stream stream = Stream::create(gpu);
  const Array in = gpu.upload(std::vector(8, 1.0F)), out = gpu.allocate(f32, {8});
  const Event start(gpu), end(gpu);
  start.record(stream);
  out.fill(stream, 0);
  Graph::capture(stream, [&] { function(stream, {in, in, out, 2}); }).replay(stream);
  end.record(stream);
  end.block(gpu.stream());
  end.microsecondsSince(start);
  out.download();
}

/// `calls` are tried besides those that the mock logs. Calls that give something back are left
/// out: destructors make them, and cannot throw.
inline void expectEveryFailureReported(Device gpu,
                                       const std::function<Artifact(const Plan &)> &artifactOf,
                                       std::vector<std::string> (*takeCallNames)(),
                                       void (*failNext)(const char *, int), const char *wordsFor999,
                                       std::set<std::string> calls = {}) {
  auto run = [&](const std::string &name) {
    Plan plan = axpyPlan();
    plan.name = name; // So that it is loaded anew.
    useEverything(gpu, artifactOf(plan));
  };
  run("all_goes_well");
  for (const std::string &call : takeCallNames())
    if (call.find("Destroy") == call.npos && call.find("Free") == call.npos)
      calls.insert(call);
  EXPECT_GE(calls.size(), 18U);
  int attempt = 0;
  for (const std::string &call : calls) {
    SCOPED_TRACE(call);
    failNext(call.c_str(), 999);
    EXPECT_THROWS(Error, run("attempt" + std::to_string(++attempt)), wordsFor999);
  }
  run("all_goes_well_again");
}

} // namespace flyc::test
