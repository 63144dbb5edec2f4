// Only a name: the emulator, which this links, has the calls.
