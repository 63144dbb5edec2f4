// Candidates compiled ahead of time, for a machine with a GPU and no compiler: their artifacts, and
// a list of the problems that each is for.
#pragma once

#include "Tune/Sweep.h"
#include "flyc/Artifact.h"

namespace flyc::tune {

class CandidateFolder {
public:
  /// A folder that does not exist yet is empty.
  explicit CandidateFolder(std::string path);

  const std::vector<Sweep> &sweeps() const { return all; }
  Artifact load(const Sweep &sweep, const Settings &candidate) const;
  /// Takes an artifact for each candidate. It replaces an earlier sweep of the same problem.
  void save(const Sweep &sweep, const std::vector<Artifact> &artifacts);

private:
  std::string listPath() const;

  std::string path;
  std::vector<Sweep> all;
  /// By a sweep's title and a candidate.
  std::map<std::pair<std::string, std::string>, std::string> files;
};

} // namespace flyc::tune
