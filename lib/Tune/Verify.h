// Checks results at sizes where the host's reference would take hours. Code takes its sizes at run
// time, so the reference checks it at small ones, and other code that passed checks it at full
// size.
#pragma once

#include "Tune/Contender.h"
#include "flyc/Runtime.h"

namespace flyc::tune {

/// Whether it has a reference on the host, or a trial of its own.
bool hasReference(const RegisteredKernel &kernel);

/// Sizes that all of `contenders` accept, and that the host and the emulator get through quickly.
/// They are ragged where the code allows it.
Settings smallInputs(std::vector<Contender> contenders);

/// Throws unless `contender` matches its kernel's reference at small sizes, which it returns.
Settings checkAgainstReference(Device device, const Contender &contender);

/// Throws unless the two give the same outputs at small sizes.
void checkAgainstPeer(Device device, const Contender &contender, const Contender &peer);

/// For each output of `contender`, how far it may lie from `trusted`: twice as far as from the
/// reference, since either may err. `trusted` holds the inputs too.
std::map<std::string, Tolerance> peerTolerances(const Contender &contender,
                                                const HostArgs &trusted);

/// Compares every element. It returns what differs, or nothing.
std::string disagreement(const HostArgs &actual, const HostArgs &trusted,
                         const std::map<std::string, Tolerance> &tolerances);

/// `inputs` with the tensors of `outputs` in place of its own.
HostArgs merged(HostArgs inputs, HostArgs outputs);

} // namespace flyc::tune
