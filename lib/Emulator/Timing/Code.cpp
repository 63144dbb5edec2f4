// Builds sites and segments as waves reach them.
#include "Emulator/Timing/Code.h"

#include "Emulator/Timing/Describe.h"
#include "Emulator/Timing/Skimming.h"

#include <algorithm>

namespace flyc::emu::timing {
namespace {

/// The step after a function's last instruction stands for no instruction of its own.
bool isPastEnd(const Step &step) { return step.pc != step.instruction->address; }

/// The loop that `last` closes, or nothing.
template <typename SiteType>
std::span<SiteType> loopEndingAt(SiteType &last) {
  const Step *target = last.step->target;
  if (!target || target > last.step)
    return {};
  return {&last - (last.step - target), &last + 1};
}

bool works(const Site &site) {
  return site.kind == Kind::Matrix || site.kind == Kind::Store || site.kind == Kind::Atomic ||
         site.kind == Kind::End || (site.kind == Kind::Load && !site.synchronizes);
}

bool onlyWaits(std::span<const Site> loop) {
  auto polls = [](const Site &site) {
    return (site.synchronizes && site.step->dstCount != 0) ||
           site.step->instruction->mnemonic.find("sleep") != std::string::npos;
  };
  auto meets = [](const Site &site) { return site.kind >= Kind::Barrier; };
  return std::ranges::any_of(loop, polls) && std::ranges::none_of(loop, works) &&
         std::ranges::none_of(loop, meets);
}

bool isTicket(const Site &site) { return site.kind == Kind::Atomic && site.step->dstCount != 0; }

} // namespace

Code::Code(std::shared_ptr<Program> program) : machineCode(std::move(program)) {
  siteOf(machineCode->at(machineCode->kernel().entry));
}

Site &Code::siteOf(const Step &step) {
  if (auto after = functions.upper_bound(&step); after != functions.begin()) {
    auto &[first, sites] = *std::prev(after);
    if (&step <= sites.back().step)
      return sites[&step - first];
  }
  const isa::Symbol *symbol = machineCode->codeObject().functionAt(step.pc);
  const Step &first = symbol ? machineCode->at(symbol->address) : step;
  addFunction(first);
  return functions[&first][&step - &first];
}

void Code::addFunction(const Step &first) {
  std::vector<Site> &sites = functions[&first];
  const Step *step = &first;
  for (; !isPastEnd(*step); ++step)
    sites.push_back(describe(*step));
  sites.push_back({.step = step});

  for (Site &site : sites) {
    site.index = allSites.size();
    allSites.push_back(&site);
    if (site.kind == Kind::ScalarLoad || (site.kind >= Kind::Lds && site.kind <= Kind::Fence)) {
      site.traffic = &traffic.emplace_back();
      accessingSites.push_back(&site);
    }
    if (std::span loop = loopEndingAt(site); onlyWaits(loop))
      for (Site &member : loop)
        member.spins = true;
  }
}

const Segment &Code::segmentOf(const std::vector<Stretch> &stretches) {
  auto [place, isNew] = segments.try_emplace(stretches);
  Segment &segment = place->second;
  if (!isNew)
    return segment;
  segment.stretches = stretches;
  segment.index = segments.size() - 1;
  segment.spins = true;
  segment.forEachSite([&](const Site &site) {
    ++segment.instructions;
    segment.barriers += site.kind == Kind::Barrier || site.kind == Kind::BarrierSignal;
    segment.hasMatrix |= site.kind == Kind::Matrix;
    segment.spins &= site.spins;
    segment.synchronizes |= site.synchronizes;
    segment.works |= works(site) && !site.synchronizes;
  });
  segment.isSkimmable = segment.hasMatrix && isIndependentOfData(segment);
  return segment;
}

uint64_t Code::numberOf(const Allocation &allocation) {
  auto place = std::ranges::find(allocations, &allocation);
  if (place == allocations.end())
    place = allocations.insert(place, &allocation);
  return place - allocations.begin() + 1;
}

bool Code::hasMatrix() const {
  return std::ranges::any_of(allSites, [](const Site *site) { return site->kind == Kind::Matrix; });
}

bool Code::hasSpins() const { return std::ranges::any_of(allSites, &Site::spins); }

bool Code::synchronizes() const { return std::ranges::any_of(allSites, &Site::synchronizes); }

bool Code::claimsWork() const {
  if (std::ranges::none_of(allSites, [](const Site *site) { return isTicket(*site); }))
    return false;
  return hasSpins() || std::ranges::any_of(allSites, [](const Site *site) {
           return std::ranges::any_of(loopEndingAt(*site), isTicket);
         });
}

} // namespace flyc::emu::timing
