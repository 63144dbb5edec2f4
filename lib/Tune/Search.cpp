#include "Tune/Search.h"

#include "Support/Fail.h"
#include "Tune/Journal.h"

namespace flyc::tune {
namespace {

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
    } else if (entry.problem.empty() && entry.microseconds < leader->microseconds) {
      // Behind the leader of the run that timed it, it may never have been checked.
      dropOnError(entry, [&] { meter.verify(*contender); });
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
    dropOnError(entry, [&] {
      if (!leader)
        meter.verify(contender);
      entry.microseconds = meter.time(contender);
      if (leader && entry.microseconds < leader->microseconds)
        meter.verify(contender);
    });
  }

  void dropOnError(Journal::Entry &entry, const std::function<void()> &step) {
    try {
      step();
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

} // namespace

Outcome search(const Sweep &sweep, const Supplier &supply, Meter &meter,
               const SearchOptions &options) {
  return Search(sweep, supply, meter, options).run();
}

std::string summaryOf(const std::exception &error) {
  const std::string_view text = error.what();
  return text.empty() ? "an error with no message" : std::string(text.substr(0, text.find('\n')));
}

} // namespace flyc::tune
