// The memory that kernels may touch.
#include "Emulator/Memory/AddressSpace.h"

#include <algorithm>

namespace flyc::emu {

Allocation &AddressSpace::add(Allocation allocation) {
  auto owned = std::make_unique<Allocation>(std::move(allocation));
  Allocation &result = *owned;
  if (result.kind == Allocation::Kind::Loan)
    loans.push_back(std::move(owned));
  else
    disjoint[result.begin] = std::move(owned);
  return result;
}

std::unique_ptr<Allocation> AddressSpace::remove(const Allocation &allocation) {
  if (allocation.kind != Allocation::Kind::Loan)
    return std::move(disjoint.extract(allocation.begin).mapped());
  auto loan = std::ranges::find(loans, &allocation, &std::unique_ptr<Allocation>::get);
  std::unique_ptr<Allocation> removed = std::move(*loan);
  loans.erase(loan);
  return removed;
}

Allocation *AddressSpace::find(uint64_t address, uint64_t bytes) const {
  auto after = disjoint.upper_bound(address);
  if (after != disjoint.begin() && std::prev(after)->second->contains(address, bytes))
    return std::prev(after)->second.get();
  for (const std::unique_ptr<Allocation> &loan : loans)
    if (loan->contains(address, bytes))
      return loan.get();
  return nullptr;
}

Allocation *AddressSpace::findLoan(uint64_t address, uint64_t bytes) const {
  for (const std::unique_ptr<Allocation> &loan : loans)
    if (loan->begin == address && loan->size == bytes)
      return loan.get();
  return nullptr;
}

bool AddressSpace::overlaps(uint64_t address, uint64_t bytes) const {
  auto after = disjoint.lower_bound(address + bytes);
  if (after == disjoint.begin())
    return false;
  const Allocation &last = *std::prev(after)->second;
  return last.begin + last.size > address;
}

const Allocation *AddressSpace::nearest(uint64_t address) const {
  const Allocation *best = nullptr;
  uint64_t bestDistance = Mapping::gapBytes;
  auto consider = [&](const Allocation &allocation) {
    uint64_t end = allocation.begin + allocation.size;
    uint64_t distance =
        address < allocation.begin ? allocation.begin - address : address - std::min(address, end);
    if (distance < bestDistance) {
      best = &allocation;
      bestDistance = distance;
    }
  };
  for (const auto &[begin, allocation] : disjoint)
    consider(*allocation);
  for (const std::unique_ptr<Allocation> &loan : loans)
    consider(*loan);
  return best;
}

} // namespace flyc::emu
