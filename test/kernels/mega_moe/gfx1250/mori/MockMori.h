// A library with mori's C ABI, built in the same two halves. It compiles nothing: a launch goes to
// a function that the test supplies.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

namespace mock_mori {

/// In another order than any mori's, with gaps and fields that flyc does not know, so that only
/// reading the schema gets them right.
struct Arguments {
  int32_t numTokens;
  uint64_t offXdb, offOutTok, offDispOut, offOutWts, offOutIdx, offRecvToSrc, offRecvNum, offTokOff;
  float unusedScale;
  int32_t rank;
  void *gridBarrier, *totalRecvTokenNum, *destPeTokenCounter, *dispDestTokIdMap;
  void *unusedBuffer;
  void *weightsBuf, *inpTokenBuf, *tokenIndices;
  uint64_t window;
  int32_t unusedTail;
};
inline constexpr const char *schema =
    "numTokens:i32,offXdb:u64,offOutTok:u64,offDispOut:u64,offOutWts:u64,offOutIdx:u64,"
    "offRecvToSrc:u64,offRecvNum:u64,offTokOff:i64,unusedScale:f32,rank:i32,gridBarrier:p,"
    "totalRecvTokenNum:p,destPeTokenCounter:p,dispDestTokIdMap:p,unusedBuffer:p,weightsBuf:p,"
    "inpTokenBuf:p,tokenIndices:p,window:u64,unusedTail:i32,";

struct Plan {
  std::map<std::string, long long> request;
  /// The one that was current when it was made.
  int device;
};

struct State {
  bool isRegistered = false;
  std::string schema = mock_mori::schema;
  std::string requestSchema;
  /// If not empty, creating and launching fail with this.
  std::string failure;
  std::function<void(const Plan &, const Arguments &, void *stream)> launch;
  int livePlans = 0;
};

[[gnu::visibility("default")]] State &state();

} // namespace mock_mori
