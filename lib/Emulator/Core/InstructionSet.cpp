// The table from mnemonics to handlers.
#include "Emulator/Core/InstructionSet.h"

#include "Support/Fail.h"

namespace flyc::emu {

void InstructionSet::add(std::string mnemonic, Handler handler) {
  bind(std::move(mnemonic), [handler](Op &op) { op.run = handler; });
}

void InstructionSet::bind(std::string mnemonic, Binder binder) {
  auto [row, isNew] = binders.emplace(std::move(mnemonic), std::move(binder));
  if (!isNew)
    fail("the emulator defines {} twice", row->first);
}

const Binder *InstructionSet::find(const std::string &mnemonic) const {
  if (auto row = binders.find(mnemonic); row != binders.end())
    return &row->second;
  constexpr std::string_view dual = "v_dual_";
  return mnemonic.starts_with(dual) ? find("v_" + mnemonic.substr(dual.size())) : nullptr;
}

} // namespace flyc::emu
