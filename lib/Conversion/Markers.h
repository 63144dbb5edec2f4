// The lowering cannot know how many memory instructions the back end will leave between a copy and
// its wait. So it emits a wait for all of them, as assembly whose comment names the allocations,
//
//   s_waitcnt vmcnt(0) ; fly.wait sA0 sB0
//
// and a machine pass relaxes the count once the order is final. Without that pass the code is slow
// but still right.
#pragma once

#include <string_view>

namespace fly {

inline constexpr std::string_view waitMarker = "; fly.wait";
/// Precedes each tensor copy, which loses its alias scope in the back end, and names its
/// allocation.
inline constexpr std::string_view copyMarker = "; fly.copy";
/// Precedes each barrier and fence. LLVM's machine sinking moves a load past anything that is not
/// a store, and takes this for one.
inline constexpr std::string_view orderMarker = "; fly.order";

} // namespace fly
