// Every program of a build with FLYC_SANITIZER holds this file.

#pragma GCC visibility push(default)

// LLVM's allocators poison their slabs in code that we inline, and its libraries, which are not
// instrumented, hand the memory out without undoing that. A crash that is caught leaks by design.
extern "C" const char *__asan_default_options() { return "allow_user_poisoning=0:detect_leaks=0"; }

extern "C" const char *__ubsan_default_options() { return "print_stacktrace=1"; }

extern "C" const char *__tsan_default_options() { return "halt_on_error=1"; }

extern "C" const char *__tsan_default_suppressions() {
  // Workgroups run on several threads, so a kernel that races on device memory makes its stores
  // race on the host. That is the kernel's fault, and the emulator reports it.
  return "race:flyc::emu::copyLanesOut\n"
         // It makes a static object, whose guard is read in code that is not instrumented.
         "race:llvm::vfs::getRealFileSystem\n";
}

#pragma GCC visibility pop
