// A knob of a configuration is 0 until the caller or a selection sets it.
#pragma once

#include <cstdint>

namespace flyc {

inline void fill(int &knob, int64_t value) {
  if (knob == 0)
    knob = static_cast<int>(value);
}

} // namespace flyc
