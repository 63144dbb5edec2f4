// Ctrl-C for a program that handles SIGINT itself, as Python does, and so would first have to see
// an emulation through to its end:
//
//   stopWaitingOnInterrupt(true);
//   gpu.synchronize();   // After SIGINT: "the emulation was interrupted, and its queued work
//   dropped"
#pragma once

#pragma GCC visibility push(default)
namespace flyc {

/// If on, a SIGINT during a call of the emulator or during `Arena::synchronize` makes that call
/// throw an Error. The program's own handler still runs. Where SIGINT is ignored or ends the
/// process, nothing changes. It is off at first.
void stopWaitingOnInterrupt(bool isOn);

} // namespace flyc
#pragma GCC visibility pop
