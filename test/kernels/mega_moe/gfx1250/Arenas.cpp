#include "kernels/mega_moe/gfx1250/Arenas.h"

#include <algorithm>
#include <cstdlib>

namespace flyc::test {
namespace {

std::vector<double> rowOf(const HostArray &matrix, int64_t row) {
  std::vector<double> values(matrix.extent(1));
  for (size_t column = 0; column < values.size(); ++column)
    values[column] = matrix.at({row, static_cast<int64_t>(column)});
  return values;
}

/// A token's ids, weights and row.
using Token = std::array<std::vector<double>, 3>;

/// By source word.
struct Received {
  std::map<int64_t, Token> tokens;
  std::map<int64_t, int64_t> slots;
};

Received readArena(const MegaMoe &rank) {
  const HostArray sources = rank.download("recv_to_src_token"), ids = rank.download("out_idx");
  const HostArray weights = rank.download("out_wts"), rows = rank.download("disp_out");
  const auto count = static_cast<int64_t>(rank.download("total_recv").get(0));
  Received received;
  for (int64_t slot = 0; slot < count; ++slot) {
    const auto source = static_cast<int64_t>(sources.get(slot));
    EXPECT_TRUE(received.slots.emplace(source, slot).second) << source << " came twice";
    received.tokens[source] = {rowOf(ids, slot), rowOf(weights, slot), rowOf(rows, slot)};
  }
  return received;
}

void expectZero(const MegaMoe &rank, const char *region, int count) {
  const HostArray words = rank.download(region);
  for (int i = 0; i < count; ++i)
    EXPECT_EQ(words.get(i), 0) << region << "[" << i << "]";
}

void assign(const std::string &name, const std::optional<std::string> &value) {
  value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str());
}

} // namespace

void expectDelivered(const World &world, const std::vector<MegaMoeBatch> &batches) {
  const MegaMoeConfig &p = world.config;
  const int64_t slots = int64_t{p.ranks} * p.maxTokens;
  std::vector<Received> received;
  received.reserve(p.ranks);
  for (int rank = 0; rank < p.ranks; ++rank)
    received.push_back(readArena(world.group.rank(rank)));

  std::vector<std::map<int64_t, Token>> expected(p.ranks);
  for (int from = 0; from < p.ranks; ++from) {
    const MegaMoeBatch &batch = batches[from];
    const HostArray destinations = world.group.rank(from).download("dest_map");
    for (int64_t token = 0; token < batch.ids.extent(0); ++token) {
      const int64_t source = int64_t{from} * p.maxTokens + token;
      const Token sent{rowOf(batch.ids, token), rowOf(batch.weights, token), rowOf(batch.x, token)};
      for (int s = 0; s < p.topk; ++s) {
        const auto expert = static_cast<int64_t>(batch.ids.at({token, s}));
        const int64_t to = expert / p.localExperts();
        const bool isSent =
            expert >= 0 && expert < p.experts && expected[to].emplace(source, sent).second;
        EXPECT_EQ(destinations.at({token, s}),
                  isSent ? to * slots + received[to].slots[source] : p.ranks * slots)
            << "route " << s << " of token " << token << " on rank " << from;
      }
    }
  }
  for (int rank = 0; rank < p.ranks; ++rank) {
    SCOPED_TRACE("rank " + std::to_string(rank));
    EXPECT_TRUE(received[rank].tokens == expected[rank])
        << received[rank].tokens.size() << " tokens came, of " << expected[rank].size();
    const MegaMoe &layer = world.group.rank(rank);
    expectZero(layer, "tok_off", 1);
    expectZero(layer, "arrivals", 1);
    expectZero(layer, "send_counts", p.ranks);
    expectZero(layer, "recv_num", p.ranks);
  }
}

ScopedVariable::ScopedVariable(std::string variable, const std::optional<std::string> &value)
    : name(std::move(variable)) {
  if (const char *old = std::getenv(name.c_str()))
    before = old;
  assign(name, value);
}

ScopedVariable::~ScopedVariable() { assign(name, before); }

ArenaMaker Windows::maker() {
  return [this](std::span<const Device> devices, const ArenaLayout &layout) {
    // The emulator cannot place an allocation, so all parts lie in one. Only touched pages exist.
    const int ranks = static_cast<int>(devices.size());
    whole = Arena::create(devices, ArenaLayout().add("parts", u8, {ranks, 1 << 16, 1 << 16}));
    const auto base = reinterpret_cast<uint64_t>(whole.front().address(0, "parts"));

    std::vector<Arena> arenas;
    for (int rank = 0; rank < ranks; ++rank) {
      const uint64_t strideAndRank = 1 | static_cast<uint64_t>(rank) << 32;
      records.push_back(devices[rank].upload(std::vector{base, strideAndRank}));
      arenas.push_back(Arena::adoptWindow(devices[rank], records.back().data(), ranks, layout));
    }
    return arenas;
  };
}

} // namespace flyc::test
