// A HIP that is not the emulator, for the mock to be linked against.

#pragma GCC visibility push(default)
extern "C" {
int hipGetDevice(int *device) { return *device = 0; }
int hipSetDevice(int) { return 0; }
}
#pragma GCC visibility pop
