// Passes clocks between waves.
#include "Emulator/Sanitizer/Ordering.h"

#include "Emulator/Core/Cluster.h"
#include "Emulator/Sanitizer/GlobalLog.h"

#include <algorithm>
#include <bit>

namespace flyc::emu {

/// The root is group 0, and group `g` is in child `(g - 1) % fanOut` as its `(g - 1) / fanOut`.
struct SparseClock::Node {
  static constexpr uint32_t fanOut = 8;

  GroupClock clock;
  std::array<std::shared_ptr<const Node>, fanOut> children;
};

namespace {

using Node = SparseClock::Node;

bool covers(const GroupClock &clock, const GroupClock &other) {
  return other.size() <= clock.size() &&
         std::equal(other.begin(), other.end(), clock.begin(), std::less_equal());
}

void raise(GroupClock &clock, const GroupClock &other) {
  clock.resize(std::max(clock.size(), other.size()));
  for (size_t i = 0; i < other.size(); ++i)
    clock[i] = std::max(clock[i], other[i]);
}

std::shared_ptr<const Node> makePath(uint32_t group, GroupClock &clock) {
  auto node = std::make_shared<Node>();
  if (group == 0)
    node->clock = std::move(clock);
  else
    node->children[(group - 1) % Node::fanOut] = makePath((group - 1) / Node::fanOut, clock);
  return node;
}

/// Gives `a` itself if `b` adds nothing to it, or else `b` if `a` adds nothing.
std::shared_ptr<const Node> joinNodes(const std::shared_ptr<const Node> &a,
                                      const std::shared_ptr<const Node> &b) {
  if (!a || !b || a == b)
    return a ? a : b;
  Node joined;
  for (size_t i = 0; i < Node::fanOut; ++i)
    joined.children[i] = joinNodes(a->children[i], b->children[i]);
  if (joined.children == a->children && covers(a->clock, b->clock))
    return a;
  if (joined.children == b->children && covers(b->clock, a->clock))
    return b;
  joined.clock = a->clock;
  raise(joined.clock, b->clock);
  return std::make_shared<Node>(std::move(joined));
}

/// `node` holds `group`, and the groups of its children are `step` apart.
std::shared_ptr<const Node> prune(const std::shared_ptr<const Node> &node, uint64_t group,
                                  uint64_t step, llvm::function_ref<bool(uint32_t)> isObsolete) {
  if (!node)
    return nullptr;
  Node pruned;
  for (size_t i = 0; i < Node::fanOut; ++i)
    pruned.children[i] =
        prune(node->children[i], group + (i + 1) * step, step * Node::fanOut, isObsolete);
  bool keepsClock = node->clock.empty() || !isObsolete(group);
  if (pruned.children == node->children && keepsClock)
    return node;
  if (keepsClock)
    pruned.clock = node->clock;
  if (pruned.clock.empty() && pruned.children == Node().children)
    return nullptr;
  return std::make_shared<Node>(std::move(pruned));
}

uint32_t groupOf(const ResidentWave &wave) { return groupOf(*wave.grid, wave.cluster->index()); }

/// Enters the wave's own progress in `clock`.
void addOwnSlots(const ResidentWave &wave, GroupClock &clock, bool withinWorkgroup) {
  uint32_t *slots = &clock[size_t(wave.indexInCluster) * slotsPerWave];
  for (unsigned slot = 0; slot < queueCount; ++slot)
    slots[slot] = std::max(slots[slot], wave.queue(Queue(slot)).retired);
  const WaitQueue &vector = wave.queue(Queue::Vector);
  slots[issuedSlot] = std::max(slots[issuedSlot], withinWorkgroup ? vector.issued : vector.retired);
}

void joinViews(View &view, const View &other) {
  raise(view.local, other.local);
  view.learned.join(other.learned);
  for (size_t reach = 0; reach < view.acquired.size(); ++reach)
    view.acquired[reach].join(other.acquired[reach]);
}

bool covers(Knowledge knowledge, const Knowledge &other) { return !knowledge.join(other); }

/// How many of the two levels, the device and the system, a cache operation reaches.
size_t levelsOf(Scope scope) { return scope == Scope::System ? 2 : scope == Scope::Device; }

} // namespace

SparseClock::SparseClock(uint32_t group, GroupClock clock) : root(makePath(group, clock)) {}

const GroupClock &SparseClock::of(uint32_t group) const {
  static const GroupClock nothing;
  const Node *node = root.get();
  for (; node && group != 0; group = (group - 1) / Node::fanOut)
    node = node->children[(group - 1) % Node::fanOut].get();
  return node ? node->clock : nothing;
}

bool SparseClock::join(const SparseClock &other) {
  std::shared_ptr<const Node> joined = joinNodes(root, other.root);
  root.swap(joined);
  return root != joined;
}

void SparseClock::removeIf(llvm::function_ref<bool(uint32_t)> isObsolete) {
  root = prune(root, 0, 1, isObsolete);
}

bool LaunchSet::contains(uint32_t launch) const {
  return words && launch / 64 < words->size() && ((*words)[launch / 64] >> launch % 64 & 1);
}

size_t LaunchSet::size() const {
  size_t count = 0;
  for (size_t i = 0; words && i < words->size(); ++i)
    count += std::popcount((*words)[i]);
  return count;
}

void LaunchSet::add(uint32_t launch) {
  std::vector<uint64_t> bits = words ? *words : std::vector<uint64_t>();
  bits.resize(std::max<size_t>(bits.size(), launch / 64 + 1));
  bits[launch / 64] |= uint64_t(1) << launch % 64;
  words = std::make_shared<std::vector<uint64_t>>(std::move(bits));
}

bool LaunchSet::join(const LaunchSet &other) {
  auto isSubset = [](const std::vector<uint64_t> &part, const std::vector<uint64_t> &whole) {
    return part.size() <= whole.size() &&
           std::equal(part.begin(), part.end(), whole.begin(),
                      [](uint64_t some, uint64_t all) { return (some & ~all) == 0; });
  };
  if (!other.words || words == other.words || (words && isSubset(*other.words, *words)))
    return false;
  if (!words || isSubset(*words, *other.words)) {
    words = other.words;
    return true;
  }
  std::vector<uint64_t> bits = *words;
  bits.resize(std::max(bits.size(), other.words->size()));
  for (size_t i = 0; i < other.words->size(); ++i)
    bits[i] |= (*other.words)[i];
  words = std::make_shared<std::vector<uint64_t>>(std::move(bits));
  return true;
}

void History::join(const History &other) {
  if (other.epoch > epoch)
    *this = other;
  else if (other.epoch == epoch)
    knowledge.join(other.knowledge);
}

bool Knowledge::join(const Knowledge &other) {
  bool isNew = ended.join(other.ended);
  isNew |= finished.join(other.finished);
  for (size_t level = 0; level < writtenBack.size(); ++level)
    isNew |= writtenBack[level].join(other.writtenBack[level]);
  return isNew;
}

std::shared_ptr<const View> initialView(const Grid &grid) {
  const Dispatch &dispatch = grid.dispatch;
  const Knowledge &start = *grid.start;
  GroupClock zeros(dispatch.cluster.volume() * dispatch.wavesPerWorkgroup() * slotsPerWave);
  return std::make_shared<View>(View{std::move(zeros), start, {start, start}});
}

void contribute(const ResidentWave &wave, std::shared_ptr<View> &barrier) {
  if (barrier)
    joinViews(*barrier, *wave.view);
  else
    barrier = std::make_shared<View>(*wave.view);
  addOwnSlots(wave, barrier->local, true);
}

void adopt(ResidentWave &wave, const std::shared_ptr<const View> &barrier) {
  const View &own = *wave.view;
  if (covers(barrier->local, own.local) && covers(barrier->learned, own.learned) &&
      covers(barrier->acquired[0], own.acquired[0]) &&
      covers(barrier->acquired[1], own.acquired[1])) {
    wave.view = barrier;
    return;
  }
  auto joined = std::make_shared<View>(*barrier);
  joinViews(*joined, own);
  wave.view = std::move(joined);
}

std::shared_ptr<const Knowledge> publish(const ResidentWave &wave, Scope scope, bool throughLds) {
  GroupClock clock = wave.view->local;
  addOwnSlots(wave, clock, scope <= Scope::Workgroup);
  if (throughLds)
    clock[wave.indexInCluster * slotsPerWave + unsigned(Queue::Lds)] =
        wave.queue(Queue::Lds).issued;
  auto knowledge = std::make_shared<Knowledge>(wave.view->learned);
  knowledge->finished.join({groupOf(wave), std::move(clock)});
  return knowledge;
}

void learn(ResidentWave &wave, const Knowledge &knowledge) {
  if (covers(wave.view->learned, knowledge))
    return;
  auto view = std::make_shared<View>(*wave.view);
  view->learned.join(knowledge);
  raise(view->local, knowledge.finished.of(groupOf(wave)));
  wave.view = std::move(view);
}

void noteWriteBack(ResidentWave &wave, Scope scope) {
  GroupClock clock = wave.view->local;
  addOwnSlots(wave, clock, false);
  auto view = std::make_shared<View>(*wave.view);
  SparseClock written;
  if (scope == Scope::System) {
    // What other groups of the device wrote back for it now goes on to the system. Another
    // device's caches are out of reach.
    written = wave.arch == Arch::Gfx1201 ? view->learned.finished : view->learned.writtenBack[0];
    const GlobalShadow &shadow = wave.cluster->globalLog->shadow;
    written.removeIf(
        [&](uint32_t group) { return shadow.gridOf(group).device != wave.grid->device; });
  }
  written.join({groupOf(wave), std::move(clock)});
  for (size_t level = 0; level < levelsOf(scope); ++level)
    view->learned.writtenBack[level].join(written);
  wave.view = std::move(view);
}

void noteInvalidation(ResidentWave &wave, Scope scope) {
  auto view = std::make_shared<View>(*wave.view);
  std::fill_n(view->acquired.begin(), levelsOf(scope), view->learned);
  wave.view = std::move(view);
}

} // namespace flyc::emu
