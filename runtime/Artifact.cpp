// Artifacts in memory and on disk.
#include "flyc/Artifact.h"

#include "ElfNote.h"
#include "PlanEncoding.h"
#include "PtxWrapper.h"
#include "Support/Fail.h"
#include "Support/Files.h"

namespace flyc {

struct Artifact::State {
  std::vector<std::byte> bytes;
  Plan plan;
};

std::vector<std::byte> detail::encodePlanNote(const Plan &plan) {
  validate(plan);
  return makeNoteRecord(encodePlan(plan));
}

Artifact Artifact::fromBytes(std::vector<std::byte> bytes) {
  const auto note = findNote(bytes);
  if (!note)
    fail("the code object has no launch plan: flyc did not compile it");
  Plan plan = decodePlan(*note);
  validate(plan);
  if (isNvidia(plan.arch))
    findPtx(bytes);
  return Artifact(std::make_shared<State>(State{std::move(bytes), std::move(plan)}));
}

Artifact Artifact::fromBytes(std::span<const std::byte> bytes) {
  return fromBytes(std::vector(bytes.begin(), bytes.end()));
}

Artifact Artifact::fromCodeObject(std::span<const std::byte> codeObject, const Plan &plan) {
  if (findNote(codeObject))
    fail("the code object already has a launch plan");
  return fromBytes(appendNote(codeObject, detail::encodePlanNote(plan)));
}

Artifact Artifact::load(const std::string &path) {
  const std::string contents = readFile(path);
  try {
    return fromBytes(std::as_bytes(std::span(contents)));
  } catch (const Error &error) {
    fail("{}: {}", path, error.what());
  }
}

void Artifact::save(const std::string &path) const {
  writeFile(path, {reinterpret_cast<const char *>(bytes().data()), bytes().size()});
}

std::span<const std::byte> Artifact::bytes() const { return state->bytes; }
const Plan &Artifact::plan() const { return state->plan; }

} // namespace flyc
