// The mori back end, against a mock of that library.
#include "ExpectThrows.h"
#include "flyc/Builder.h"
#include "flyc/Jit.h"
#include "kernels/mega_moe/gfx1250/Arenas.h"
#include "kernels/mega_moe/gfx1250/mori/MockMori.h"

#include <filesystem>

namespace flyc::test {
namespace {

using Request = std::map<std::string, long long>;

const MegaMoeConfig small{.hidden = 128,
                          .intermediate = 128,
                          .experts = 6,
                          .topk = 3,
                          .maxTokens = 32,
                          .dispatchBackend = DispatchBackend::Mori};

/// One thread sends every row. It knows only what mori is told, and only adds to the total.
void mockDispatch(Kernel &k, const Request &request) {
  auto size = [&](const char *name) { return static_cast<int>(request.at(name)); };
  const int P = size("worldSize"), H = size("hiddenDim"), T = size("maxTokPerRank");
  const int R = size("maxRecv"), topk = size("numExpertPerToken");
  std::map<std::string, Value> given;
  for (const char *name : {"window", "x", "ids", "weights", "map", "counts", "total", "tok_off",
                           "recv_num", "sources", "out_idx", "out_wts", "disp_out"})
    given.emplace(name, k.scalar(name, u64));
  const Value rank = k.scalar("rank", i32), tokens = k.scalar("tokens", i32);
  k.grid({1}, {.waves = 1});

  auto local = [&](const char *name, DType type, const Operands &shape) {
    return viewAt(given.at(name), type, shape);
  };
  auto peer = [&](const Value &to, const char *name, DType type, const Operands &shape) {
    const View window = local("window", u64, {2});
    const Value stride = load(window, {1}) << 32;
    return viewAt(load(window, {0}) + cast(u64, to) * stride + given.at(name), type, shape);
  };
  constexpr Atomically both{Order::AcquireRelease, Scope::System};
  constexpr Atomically acquire{Order::Acquire, Scope::System},
      release{Order::Release, Scope::System};
  const View ids = local("ids", i32, {T, topk}), counts = local("counts", i32, {P});

  auto send = [&](const Value &token, const Value &to) {
    const Value slot = atomicAdd(peer(to, "tok_off", i32, {1}), {0}, 1, both);
    atomicAdd(counts, {to}, 1);
    store(peer(to, "sources", i32, {R}), {slot}, rank * T + token);
    store(peer(to, "out_idx", i32, {R, topk}), {slot, 0}, load(ids, {token, 0}, topk));
    store(peer(to, "out_wts", f32, {R, topk}), {slot, 0},
          load(local("weights", f32, {T, topk}), {token, 0}, topk));
    store(peer(to, "disp_out", bf16, {R, H}), {slot, 0},
          load(local("x", bf16, {T, H}), {token, 0}, H));
    return to * R + slot;
  };
  when(laneId() == 0, [&] {
    for (const Value &token : loop(0, tokens)) {
      Var reached = constant(i32, 0);
      for (const Value &s : loop(0, topk)) {
        const Value to = load(ids, {token, s}) / size("numExpertPerRank");
        Var place = constant(i32, P * R);
        when((reached >> to & 1) == 0, [&] { place = send(token, to); });
        store(local("map", i32, {T, topk}), {token, s}, place);
        reached |= 1 << to;
      }
    }
    for (const Value &to : loop(0, P))
      atomicStore(peer(to, "recv_num", i32, {P}), {rank}, atomicSwap(counts, {to}, 0) + 1, release);
    const View mailboxes = peer(rank, "recv_num", i32, {P});
    for (const Value &from : loop(0, P)) {
      spinUntil([&] { return atomicLoad(mailboxes, {from}, acquire) > 0; });
      atomicAdd(local("total", i32, {1}), {0}, atomicSwap(mailboxes, {from}, 0, both) - 1);
    }
    atomicStore(peer(rank, "tok_off", i32, {1}), {0}, 0, release);
  });
}

class MockMori : public testing::Test {
protected:
  void SetUp() override {
    mock_mori::state().schema = mock_mori::schema;
    mock_mori::state().requestSchema = "worldSize:i=8,hiddenDim:i=7168";
    mock_mori::state().failure.clear();
  }

  /// Makes the mock's launches run `mockDispatch`, and notes their request.
  void serveLaunches() {
    mock_mori::state().launch = [this](const mock_mori::Plan &plan, const mock_mori::Arguments &x,
                                       void *stream) {
      EXPECT_TRUE(x.unusedScale == 0 && !x.unusedBuffer && x.unusedTail == 0);
      request = plan.request;
      const Device device = Device::emulate("gfx1250", x.rank);
      EXPECT_EQ(plan.device, device.ordinal());
      auto source = [&](Kernel &k) { mockDispatch(k, plan.request); };
      auto at = [](void *pointer) { return reinterpret_cast<uint64_t>(pointer); };
      device.load(compile("mock_dispatch", source, "gfx1250"))(
          Stream::borrow(device, stream),
          {x.window, at(x.inpTokenBuf), at(x.tokenIndices), at(x.weightsBuf),
           at(x.dispDestTokIdMap), at(x.destPeTokenCounter), at(x.totalRecvTokenNum), x.offTokOff,
           x.offRecvNum, x.offRecvToSrc, x.offOutIdx, x.offOutWts, x.offDispOut, x.rank,
           x.numTokens});
    };
  }

  static void prepare(const ArenaMaker &arenas) {
    World("gfx1250", small, compileMegaMoe, arenas).group.rank(0).prepare(1);
  }
  static void prepare() { prepare(Windows().maker()); }

  /// A folder with one half of the mock.
  static std::string folderWith(const std::string &file) {
    const std::filesystem::path folder = testing::TempDir() + "flyc_only_" + file;
    std::filesystem::remove_all(folder);
    std::filesystem::create_directories(folder);
    std::filesystem::create_symlink(FLYC_MOCK_MORI "/" + file, folder / file);
    return folder;
  }

  const ScopedVariable folder{"MORI_V2_LIB_DIR", FLYC_MOCK_MORI};
  Request request;
};

TEST_F(MockMori, FeedsTheLayerInCallsAndInReplays) {
  serveLaunches();
  {
    Windows windows;
    World world("gfx1250", small, compileMegaMoe, windows.maker());
    for (const bool graph : {false, true, true}) {
      const std::vector<MegaMoeBatch> batches = world.batches({9, 3});
      world.expectRight(batches, {.graph = graph});
      expectDelivered(world, batches);
    }
    const MegaMoe::Launch first = world.group.rank(0).launches(9).front();
    EXPECT_EQ(std::tie(first.name, first.blocks, first.waves, first.sharedBytes),
              std::make_tuple("mori_ep_dispatch", 4, 16, 4096));
    EXPECT_EQ(mock_mori::state().livePlans, 2);
  }
  EXPECT_EQ(mock_mori::state().livePlans, 0);
  EXPECT_EQ(request, (Request{{"worldSize", 2},
                              {"hiddenDim", 128},
                              {"maxTokPerRank", 32},
                              {"numExpertPerRank", 3},
                              {"numExpertPerToken", 3},
                              {"maxRecv", 64},
                              {"dtype", 0},
                              {"useWeights", 1},
                              {"blockNum", 4},
                              {"warpPerBlock", 16}}));
}

TEST_F(MockMori, AVersionThatCanPoolItsReservationsIsToldNotTo) {
  mock_mori::state().requestSchema += ",tokOffExt:b=0";
  serveLaunches();
  Windows windows;
  World world("gfx1250", small, compileMegaMoe, windows.maker());
  world.run(world.batches({1, 1}));
  EXPECT_EQ(request.at("tokOffExt"), 1);
}

TEST_F(MockMori, AMoriOnAnotherHipIsRefused) {
  const ScopedVariable other("MORI_V2_LIB_DIR", FLYC_MOCK_MORI "/other_hip");
  EXPECT_THROWS(Error, prepare(), "libmori_jit.so, but the device belongs to the emulator");
}

TEST_F(MockMori, TheMissingHalfIsNamed) {
  const ScopedVariable onlyOps("MORI_V2_LIB_DIR", folderWith("libmori_ops_v2.so"));
  EXPECT_THROWS(Error, prepare(), "cannot load libmori_jit.so, which holds mori's C ABI");
  const ScopedVariable onlyJit("MORI_V2_LIB_DIR", folderWith("libmori_jit.so"));
  EXPECT_THROWS(Error, prepare(), "cannot load libmori_ops_v2.so, which registers");
}

TEST_F(MockMori, ASchemaThatDoesNotFitStopsThePlan) {
  auto refuses = [](const std::string &part, const char *replacement, const char *reason) {
    std::string schema = mock_mori::schema;
    mock_mori::state().schema = schema.replace(schema.find(part), part.size(), replacement);
    EXPECT_THROWS(Error, prepare(), reason);
  };
  refuses("unusedTail:i32,", "", "take 160 bytes, but its schema describes 152");
  refuses("rank:i32", "rank:i16", "'rank:i16' has no type that flyc knows");
  refuses("weightsBuf", "weights", "has no argument 'weightsBuf'");
  refuses("window:u64", "window:i32,filler:i32", "'window' has 32 bits");
}

TEST_F(MockMori, ItsOwnErrorsReachTheCaller) {
  mock_mori::state().failure = "hipcc not found";
  EXPECT_THROWS(Error, prepare(), "mori cannot build its dispatch: hipcc not found");

  mock_mori::state().failure.clear();
  Windows windows;
  World world("gfx1250", small, compileMegaMoe, windows.maker());
  for (const int rank : {0, 1})
    world.group.rank(rank).prepare(1);
  mock_mori::state().failure = "out of resources";
  EXPECT_THROWS(Error, world.run(world.batches({1, 1})), "launch its dispatch: out of resources");
}

TEST_F(MockMori, TheArenaMustBeAWindow) {
  EXPECT_THROWS(Error, prepare(nullptr), "needs an arena from Arena::adoptWindow");
}

} // namespace
} // namespace flyc::test
