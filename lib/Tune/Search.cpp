#include "Tune/Search.h"

#include "Support/Fail.h"
#include "Support/Files.h"
#include "Tune/Journal.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>

namespace flyc::tune {
namespace {

namespace fs = std::filesystem;

/// Once may have been the user's doing.
constexpr int mostStarts = 2;

struct Timed {
  Settings candidate;
  Contender contender;
  double microseconds = 0;
};

class Search {
public:
  Search(const Sweep &sweep, const Supplier &supply, Meter &meter, const SearchOptions &options)
      : sweep(sweep), supply(supply), meter(meter), options(options), journal(options.journal) {}

  Outcome run() {
    Explorer explorer(sweep.candidates);
    int64_t timed = 0;
    while (timed < options.limit && std::ssize(attempts) / triesPerTimed < options.limit) {
      const std::optional<size_t> next = explorer.next();
      if (!next)
        break;
      const Attempt &last = attempts.emplace_back(attempt(sweep.candidates[*next]));
      const bool isTimed = last.problem.empty();
      explorer.report(*next, isTimed ? std::optional(last.microseconds) : std::nullopt);
      timed += isTimed ? 1 : 0;
      if (options.progress)
        options.progress(last);
      if (!isTimed)
        meter.requireUsable();
    }
    return conclude();
  }

private:
  Attempt attempt(const Settings &candidate) {
    std::optional<Contender> contender;
    try {
      contender = supply(candidate);
      requireFit(*contender);
    } catch (const UsageError &) {
      throw;
    } catch (const Error &error) {
      return {.candidate = candidate, .problem = summaryOf(error)};
    }

    Journal::Entry entry = journal.find(contender->artifact);
    if (entry.microseconds == 0 && entry.problem.empty() && entry.starts >= mostStarts)
      entry.problem = "the tuner was stopped twice while it ran";
    // The meter has to see the first good candidate itself, as it holds the others to that one.
    const bool isResumed = !entry.problem.empty() || (entry.microseconds > 0 && leader);
    if (!isResumed) {
      ++entry.starts;
      journal.put(contender->artifact, entry);
      measure(*contender, entry);
      journal.put(contender->artifact, entry);
    }
    if (entry.problem.empty() && (!leader || entry.microseconds < leader->microseconds))
      leader = {candidate, *contender, entry.microseconds};
    if (attempts.empty())
      incumbent = leader;
    return {candidate, entry.microseconds, entry.problem, isResumed};
  }

  /// A table's row must never change what the caller has to pass.
  void requireFit(const Contender &contender) const {
    if (const std::string refusal = contender.refusal(); !refusal.empty())
      fail("{}", refusal);
    if (leader && !contender.variant.kernel().trial &&
        contender.describeTensors() != leader->contender.describeTensors())
      fail("it takes other arguments: {}", contender.describeTensors());
  }

  /// Only a candidate that would take the lead is worth the time of the reference.
  void measure(const Contender &contender, Journal::Entry &entry) {
    try {
      if (!leader)
        meter.verify(contender);
      entry.microseconds = meter.time(contender);
      if (leader && entry.microseconds < leader->microseconds)
        meter.verify(contender);
    } catch (const UsageError &) {
      journal.remove();
      throw;
    } catch (const Error &error) {
      entry.problem = summaryOf(error);
    }
  }

  Outcome conclude() {
    if (!leader) {
      journal.remove();
      fail("every candidate for {} was dropped; the first: {}", sweep.title(),
           attempts.front().problem);
    }
    if (incumbent && incumbent->candidate != leader->candidate) {
      const Meter::Final last = meter.confirm(incumbent->contender, leader->contender,
                                              {incumbent->microseconds, leader->microseconds});
      incumbent->microseconds = last.incumbent;
      leader->microseconds = last.challenger;
      if (!last.challengerWins)
        leader = incumbent;
    }
    journal.remove();
    return {attempts,
            {sweep.kernel, sweep.arch, sweep.problem, leader->candidate, leader->microseconds,
             meter.method()},
            incumbent ? std::optional(incumbent->microseconds) : std::nullopt};
  }

  const Sweep &sweep;
  const Supplier &supply;
  Meter &meter;
  const SearchOptions &options;
  Journal journal;
  std::vector<Attempt> attempts;
  std::optional<Timed> incumbent, leader;
};

/// On the folder, since the table itself is replaced. It ends with its process.
class FolderLock {
public:
  explicit FolderLock(const fs::path &folder)
      : descriptor(open(folder.c_str(), O_RDONLY | O_CLOEXEC)) {
    // Where locks do not work, or another program holds one, writing is still atomic.
    for (int tries = 0; tries < 500 && flock(descriptor, LOCK_EX | LOCK_NB) != 0; ++tries)
      if (errno != EWOULDBLOCK || usleep(10'000) != 0)
        break;
  }
  FolderLock(const FolderLock &) = delete;
  FolderLock &operator=(const FolderLock &) = delete;
  ~FolderLock() { close(descriptor); }

private:
  int descriptor;
};

TuningTable readTable(const std::string &path) {
  return TuningTable::parse(fs::exists(path) ? readTextFile(path) : "", path);
}

} // namespace

Outcome search(const Sweep &sweep, const Supplier &supply, Meter &meter,
               const SearchOptions &options) {
  return Search(sweep, supply, meter, options).run();
}

void prepareTable(const std::string &path) {
  const fs::path folder = fs::absolute(path).parent_path();
  std::error_code error;
  fs::create_directories(folder, error);
  if (error || access(folder.c_str(), W_OK) != 0)
    fail("cannot write {}: {}", path, error ? error.message() : std::strerror(errno));
  readTable(path);
}

void saveRow(const std::string &path, const TuningRow &row) {
  const FolderLock lock(fs::absolute(path).parent_path());
  TuningTable table = readTable(path);
  table.put(row);
  writeFile(path, table.str());
}

std::string summaryOf(const std::exception &error) {
  const std::string_view text = error.what();
  return text.empty() ? "an error with no message" : std::string(text.substr(0, text.find('\n')));
}

} // namespace flyc::tune
