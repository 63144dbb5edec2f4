// Every program of a build with FLYC_SANITIZER holds this file.

#pragma GCC visibility push(default)

// LLVM's allocators poison their slabs in code that we inline, and its libraries, which are not
// instrumented, hand the memory out without undoing that.
extern "C" const char *__asan_default_options() { return "allow_user_poisoning=0"; }

extern "C" const char *__ubsan_default_options() { return "print_stacktrace=1"; }

#pragma GCC visibility pop
