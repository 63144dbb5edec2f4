"""Compiles C with clang, for the GPU and for the host."""

import ctypes
import itertools
import subprocess
from pathlib import Path

# Both sides must round after every operation.
COMMON = ("-x", "c", "-std=gnu2x", "-ffp-contract=off", "-fno-math-errno", "-fwrapv", "-Wall")
SOURCES = Path(__file__).parent / "c"


class Toolchain:
    def __init__(self, llvm, arch, folder):
        self.llvm, self.arch, self.folder = llvm, arch, folder
        self.serial = itertools.count()
        self.host_libraries = {}

    def clang(self, source, *flags):
        output = self.folder / f"{next(self.serial)}.so"
        command = [self.llvm / "clang", *COMMON, f"-I{SOURCES}", *flags, "-o", output, "-"]
        done = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return output

    def for_gpu(self, source, *flags):
        """The code object's bytes."""
        target = ("--target=amdgcn-amd-amdhsa", f"-mcpu={self.arch}", "-nogpulib", "-nostdlibinc")
        return self.clang(source, *target, "-fvisibility=hidden", "-O2", *flags).read_bytes()

    def for_host(self, source):
        if source not in self.host_libraries:
            flags = ("-O0", "-shared", "-fPIC", "-fexcess-precision=16", "-lm")
            self.host_libraries[source] = ctypes.CDLL(self.clang(source, *flags))
        return self.host_libraries[source]
