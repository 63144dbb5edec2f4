#include "Tune/CandidateFolder.h"

#include "Registry/Records.h"
#include "Registry/Tuning.h"
#include "Support/Fail.h"
#include "Support/Files.h"
#include "Tune/Journal.h"

#include <algorithm>
#include <filesystem>

namespace flyc::tune {
namespace {

constexpr RecordFormat listFormat{
    "flyc-candidates", 1, "kernel | target | problem | inputs | candidate | file | release"};

} // namespace

CandidateFolder::CandidateFolder(std::string folder) : path(std::move(folder)) {
  if (!std::filesystem::exists(listPath()))
    return;
  auto add = [&](const Record &fields, const std::string &) {
    if (fields[6] != TuningRow::currentRelease())
      fail("flyc {} compiled this candidate, and this is flyc {}", fields[6],
           TuningRow::currentRelease());
    const Sweep sweep{fields[0], fields[1], parseSettings(fields[2]), parseSettings(fields[3])};
    if (all.empty() || all.back().title() != sweep.title())
      all.push_back(sweep);
    const Settings &candidate = all.back().candidates.emplace_back(parseSettings(fields[4]));
    files[{sweep.title(), candidate.str()}] = fields[5];
  };
  listFormat.read(readTextFile(listPath()), listPath(), add);
}

std::string CandidateFolder::listPath() const {
  return std::filesystem::path(path) / "candidates.txt";
}

Artifact CandidateFolder::load(const Sweep &sweep, const Settings &candidate) const {
  const std::string file = std::filesystem::path(path) / files.at({sweep.title(), candidate.str()});
  const Artifact artifact = Artifact::load(file);
  const Plan &plan = artifact.plan();
  const Settings recorded = parseSettings(plan.configuration);
  Settings listed = recorded;
  listed.update(candidate);
  if (plan.name != sweep.kernel || plan.arch != sweep.arch || listed != recorded)
    fail("{} is not what {} says: it holds {} {} for {}", file, listPath(), plan.name,
         plan.configuration, plan.arch);
  return artifact;
}

void CandidateFolder::save(const Sweep &sweep, const std::vector<Artifact> &artifacts) {
  if (std::error_code error; std::filesystem::create_directories(path, error), error)
    fail("cannot make the folder {}: {}", path, error.message());
  for (size_t i = 0; i < artifacts.size(); ++i) {
    const std::string file =
        fmt::format("{}-{}.hsaco", sweep.kernel, fingerprint(artifacts[i].bytes()));
    artifacts[i].save(std::filesystem::path(path) / file);
    files[{sweep.title(), sweep.candidates[i].str()}] = file;
  }
  std::erase_if(all, [&](const Sweep &old) { return old.title() == sweep.title(); });
  all.push_back(sweep);

  std::vector<Record> records;
  for (const Sweep &each : all)
    for (const Settings &candidate : each.candidates)
      records.push_back({each.kernel, each.arch, each.problem.str(), each.inputs.str(),
                         candidate.str(), files.at({each.title(), candidate.str()}),
                         TuningRow::currentRelease()});
  writeFile(listPath(), listFormat.write(records));
}

} // namespace flyc::tune
