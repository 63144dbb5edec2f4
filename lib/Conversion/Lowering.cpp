#include "Conversion/Lowering.h"

namespace fly {

Lowering::Lowering(LaunchOp launch, const Target &target) : emit(launch, target), views(emit) {
  MLIRContext *context = emit.getContext();
  const auto domain = LLVM::AliasScopeDomainAttr::get(context, launch.getNameAttr(), nullptr);
  launch.walk([&](SharedOp shared) {
    // The machine pass that counts waits finds an allocation's copies by this description.
    const StringAttr name = emit.getStringAttr(scopeOf(shared));
    const StringAttr id = emit.getStringAttr(launch.getName() + "." + name.getValue());
    scopes.insert({name, LLVM::AliasScopeAttr::get(context, id, domain, name)});
  });
}

Registers Lowering::operator[](Value value) const {
  return isPlain(value.getType()) ? Registers(value.getType(), {value}) : lowered.at(value);
}

void Lowering::define(Value old, const Registers &registers) {
  if (!isPlain(old.getType())) {
    lowered[old] = registers;
    return;
  }
  const Value scalar = registers.at(emit, 0);
  emit.facts.inherit(scalar, old);
  old.replaceAllUsesWith(scalar);
}

void Lowering::addAliasScope(Operation *access, Value view) const {
  if (!viewTypeOf(view).isShared())
    return;
  SmallVector<Attribute> own;
  SmallVector<Attribute> others;
  const StringRef ownName = scopeOf(view);
  for (const auto &[name, scope] : scopes)
    (name == ownName ? own : others).push_back(scope);
  auto annotated = cast<LLVM::AliasAnalysisOpInterface>(access);
  annotated.setAliasScopes(ArrayAttr::get(access->getContext(), own));
  if (!others.empty())
    annotated.setNoAliasScopes(ArrayAttr::get(access->getContext(), others));
}

void Lowering::requireWholeWave(Operation *op, std::string_view what) {
  if (!emit.facts.isConvergent(op))
    failAt(op->getLoc(),
           "{} needs every lane of the wave, but it is in a branch or loop that lanes may take "
           "differently\n  note: if they cannot, base the condition on waveId() or uniform()",
           what);
}

} // namespace fly
