// What waves learn from each other through atomic accesses.
#pragma once

#include "Emulator/Sanitizer/Ordering.h"

#include <unordered_map>

namespace flyc::emu {

/// For each address that was written atomically, what its writers knew.
class Flags {
public:
  using Published = std::shared_ptr<const Knowledge>;

  /// Hands it to `load`, whose wave learns it once it has waited.
  void read(uint64_t address, InFlight &load) const {
    auto flag = flags.find(address);
    if (flag != flags.end() && (load.acquired.empty() || load.acquired.back() != flag->second))
      load.acquired.push_back(flag->second);
  }

  void write(uint64_t address, const Published &knowledge) { flags[address] = knowledge; }

  /// A read-modify-write passes on what earlier writers knew, too.
  void update(uint64_t address, const Published &knowledge) {
    Published &flag = flags[address];
    Knowledge joined = *knowledge;
    flag = flag && joined.join(*flag) ? std::make_shared<Knowledge>(joined) : knowledge;
  }

  void clear() { flags.clear(); }

private:
  std::unordered_map<uint64_t, Published> flags;
};

} // namespace flyc::emu
