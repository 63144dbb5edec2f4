// Artifacts in memory and on disk.
#include "flyc/Artifact.h"

#include "ElfNote.h"
#include "PlanEncoding.h"
#include "Support/Fail.h"

#include <cerrno>
#include <cstdio>
#include <cstring>

namespace flyc {
namespace {

struct FileCloser {
  void operator()(std::FILE *file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, FileCloser>;

std::vector<std::byte> readFile(const std::string &path) {
  const File file(std::fopen(path.c_str(), "rbe"));
  std::vector<std::byte> bytes;
  constexpr size_t chunk = 1 << 16, limit = size_t{1} << 30;
  while (file && !std::feof(file.get()) && !std::ferror(file.get())) {
    const size_t size = bytes.size();
    if (size >= limit)
      fail("cannot read {}: at over 1 GiB, it is not a code object", path);
    bytes.resize(size + chunk);
    bytes.resize(size + std::fread(bytes.data() + size, 1, chunk, file.get()));
  }
  if (!file || std::ferror(file.get()))
    fail("cannot read {}: {}", path, std::strerror(errno));
  return bytes;
}

} // namespace

struct Artifact::State {
  std::vector<std::byte> bytes;
  Plan plan;
};

std::vector<std::byte> encodePlanNote(const Plan &plan) {
  validate(plan);
  return makeNoteRecord(encodePlan(plan));
}

Artifact Artifact::fromBytes(std::vector<std::byte> bytes) {
  const auto note = findNote(bytes);
  if (!note)
    fail("the code object has no launch plan: flyc did not compile it");
  Plan plan = decodePlan(*note);
  validate(plan);
  return Artifact(std::make_shared<State>(State{std::move(bytes), std::move(plan)}));
}

Artifact Artifact::fromBytes(std::span<const std::byte> bytes) {
  return fromBytes(std::vector(bytes.begin(), bytes.end()));
}

Artifact Artifact::fromCodeObject(std::span<const std::byte> codeObject, const Plan &plan) {
  if (findNote(codeObject))
    fail("the code object already has a launch plan");
  return fromBytes(appendNote(codeObject, encodePlanNote(plan)));
}

Artifact Artifact::load(const std::string &path) {
  std::vector<std::byte> bytes = readFile(path);
  try {
    return fromBytes(std::move(bytes));
  } catch (const Error &error) {
    fail("{}: {}", path, error.what());
  }
}

void Artifact::save(const std::string &path) const {
  File file(std::fopen(path.c_str(), "wbe"));
  if (!file || std::fwrite(bytes().data(), 1, bytes().size(), file.get()) != bytes().size() ||
      std::fclose(file.release()) != 0)
    fail("cannot write {}: {}", path, std::strerror(errno));
}

std::span<const std::byte> Artifact::bytes() const { return state->bytes; }
const Plan &Artifact::plan() const { return state->plan; }

} // namespace flyc
