// How one workgroup hands data to another. Every flag and counter of the protocol goes through
// `publish` on one side and `await` on the other, and those two hold its fences.
#pragma once

#include "mega_moe/Layer.h"

namespace flyc::mega_moe::gfx950 {

/// Makes all that the workgroup has written visible within `scope`. The first wave then runs
/// `signal`, which should use atomics of that scope.
void publish(Scope scope, const std::function<void()> &signal);
/// The first wave polls until `isReady` holds in all its lanes. The workgroup then sees what was
/// published before the signals that it read.
void await(Scope scope, const std::function<Value()> &isReady);
/// The first wave's part of `await`. The others must then meet it at `shareAwaited`.
void awaitInWave(Scope scope, const std::function<Value()> &isReady);
void shareAwaited();

/// Lane r gets rank r's copy. Asking before the fence keeps the lookup out of the peers' wait.
View flagsOfEachRank(const Layer &layer, std::string_view flags);
/// In one wave: sets this rank's element of those to `call`.
void raiseFlags(const Layer &layer, const View &flags, const Value &call);
/// Publishes, and raises them.
void tellEveryRank(const Layer &layer, std::string_view flags, const Value &call);
void awaitRank(const Layer &layer, std::string_view flags, const Value &rank, const Value &call);
void awaitEveryRank(const Layer &layer, std::string_view flags, const Value &call);

/// Publishes, and adds 1 to a counter of this rank's own.
void arrive(const Layer &layer, std::string_view counter, Scope scope = Scope::Device);
void awaitArrivals(const Layer &layer, std::string_view counter, int workgroups);

/// Runs an atomic in the wave's first lane, and gives its result to all lanes.
Value oncePerWave(const std::function<Value()> &atomic);

} // namespace flyc::mega_moe::gfx950
