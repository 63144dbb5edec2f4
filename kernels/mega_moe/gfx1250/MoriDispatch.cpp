// The `mori` back end: that library's kernel fills the arena, in place of ours.
#include "flyc/Profile.h"
#include "mega_moe/Targets.h"
#include "mega_moe/gfx1250/Geometry.h"
#include "mega_moe/gfx1250/MoriLibrary.h"

namespace flyc::mega_moe::gfx1250 {
namespace {

long long addressOf(const void *pointer) { return reinterpret_cast<intptr_t>(pointer); }

MoriFields requestFor(const MegaMoeConfig &p, const MoriLibrary &library) {
  constexpr int bf16Code = 0;
  MoriFields request = {{"worldSize", p.ranks},
                        {"hiddenDim", p.hidden},
                        {"maxTokPerRank", p.maxTokens},
                        {"numExpertPerRank", p.localExperts()},
                        {"numExpertPerToken", p.topk},
                        {"maxRecv", receiveSlots(p)},
                        {"dtype", bf16Code},
                        {"useWeights", 1},
                        {"blockNum", p.dispatchBlocks},
                        {"warpPerBlock", p.dispatchWarps}};
  // Without this, 1.2.4 pools a rank's reservations. Its workgroups then wait for each other, and
  // its mailboxes are twice as wide as the arena's. Given no other counter, it still uses tok_off.
  if (library.takes("tokOffExt"))
    request.emplace_back("tokOffExt", 1);
  return request;
}

/// The arguments that are the same in every call.
MoriFields memoryFields(const RankMemory &memory) {
  const Arena &arena = memory.arena();
  demand(arena.window() != nullptr,
         "mori finds its peers through a window, so its back end needs an arena from "
         "Arena::adoptWindow");
  const ArenaLayout &layout = arena.layout();
  auto local = [&](std::string_view name) { return addressOf(memory.region(name).data); };
  return {{"window", addressOf(arena.window())},
          {"offTokOff", layout.offset("tok_off")},
          {"offRecvNum", layout.offset("recv_num")},
          {"offRecvToSrc", layout.offset("recv_to_src_token")},
          {"offOutIdx", layout.offset("out_idx")},
          {"offOutWts", layout.offset("out_wts")},
          {"offDispOut", layout.offset("disp_out")},
          {"offOutTok", layout.offset("comb_inp")},
          {"offXdb", layout.offset("cross_device_barrier")},
          {"rank", arena.rank()},
          {"dispDestTokIdMap", local("dest_map")},
          {"destPeTokenCounter", local("send_counts")},
          {"totalRecvTokenNum", local("total_recv")},
          {"gridBarrier", local("arrivals")}};
}

class MoriDispatch : public ExternalDispatch {
public:
  MoriDispatch(const MegaMoeConfig &p, const RankMemory &memory)
      : fixed(memoryFields(memory)), totalReceived(memory.local("total_recv")) {
    // An argument that this mori lacks should stop the plan, and not a call.
    library.arguments().pack(fieldsFor(0, nullptr, nullptr, nullptr));
    plan = library.createPlan(memory.arena().device(), requestFor(p, library));
    shape = {"mori_ep_dispatch", library.info(plan, "gridX"),
             static_cast<int>(library.info(plan, "blockX") / lanes),
             library.info(plan, "sharedBytes")};
  }

  void launch(const Stream &stream, const TensorRef &x, const TensorRef &ids,
              const TensorRef &weights) const override {
    // Some versions of the kernel only add to it.
    Profile::record(stream, {"memset"}, [&] { totalReceived.fill(stream, 0); });
    Profile::record(stream, shape, [&] {
      library.launch(plan, fieldsFor(x.shape[0], x.data, ids.data, weights.data), stream);
    });
  }

  MegaMoe::Launch geometry() const override {
    return {shape.name, shape.blocks, shape.waves, shape.sharedBytes};
  }

private:
  MoriFields fieldsFor(int64_t tokens, const void *x, const void *ids, const void *weights) const {
    MoriFields fields = fixed;
    fields.insert(fields.end(), {{"numTokens", tokens},
                                 {"inpTokenBuf", addressOf(x)},
                                 {"tokenIndices", addressOf(ids)},
                                 {"weightsBuf", addressOf(weights)}});
    return fields;
  }

  MoriLibrary library;
  MoriFields fixed;
  Array totalReceived;
  MoriLibrary::Plan plan;
  /// As mori reports it.
  Profile::Launch shape;
};

} // namespace

std::unique_ptr<ExternalDispatch> externalDispatch(const MegaMoeConfig &chosen,
                                                   const RankMemory &memory) {
  if (chosen.dispatchBackend != DispatchBackend::Mori)
    return nullptr;
  return std::make_unique<MoriDispatch>(chosen, memory);
}

} // namespace flyc::mega_moe::gfx1250
