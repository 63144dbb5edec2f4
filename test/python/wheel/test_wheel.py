"""Builds the wheel from the build tree, installs it in a fresh environment and uses it there."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ["FLYC_BUILD_DIR"]).resolve()
SYSTEM_LIBRARIES = r"ld-linux.*|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|z)\.so\.\d+"
FOREIGN = r"\b(llvm::|mlir::|lld::|LLVM[A-Z]|ZSTD_)"

# Where the machine allows no mount namespace, this still shows that nothing came from outside.
REPORT_STRAYS = f"""
import re, sys
used = open("/proc/self/maps").read().split()
used += [str(getattr(module, "__file__", "")) for module in list(sys.modules.values())]
ours = ({str(SOURCE / "python")!r}, {str(BUILD / "lib")!r}, {str(BUILD / "python")!r})
strays = [path for path in used if path.startswith(ours) or re.search("libLLVM.so.22", path)]
assert not strays, strays
"""

COMPILE = """
import flyc
assert not flyc.check(flyc.kernel("vector_add").compile("gfx942")).has_errors
flyc.Device.emulate("gfx950")
"""

TRITON = """
import triton
from triton.backends.compiler import GPUTarget
import triton.language as tl

@triton.jit
def fill(out):
    tl.store(out + tl.arange(0, 64), 1.0)

source = triton.compiler.ASTSource(fill, {"out": "*fp32"})
assert "s_endpgm" in triton.compile(source, target=GPUTarget("hip", "gfx942", 64)).asm["amdgcn"]
"""

TORCH = """
import torch
assert torch.ones(3).sum() == 3
"""

COMGR = """
import ctypes, os
comgr = ctypes.CDLL(os.environ["FLYC_COMGR"], ctypes.RTLD_GLOBAL)
count = ctypes.c_size_t()
assert comgr.amd_comgr_get_isa_count(ctypes.byref(count)) == 0 and count.value > 0
"""


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


class Installation:
    def __init__(self, folder):
        self.folder = folder
        pip = (sys.executable, "-m", "pip", "--disable-pip-version-check")
        run(
            *(*pip, "wheel", SOURCE, "--no-build-isolation", "--no-deps", "--wheel-dir", folder),
            "--config-settings=cmake.source-dir=python/prebuilt",
            f"--config-settings=cmake.define.FLYC_BUILD_DIR={BUILD}",
        )
        venv.create(folder / "venv")
        self.bin = folder / "venv/bin"
        (wheel,) = folder.glob("flyc-*.whl")
        run(*pip, "--python", self.bin / "python", "install", "--no-index", wheel)
        (self.package,) = folder.glob("venv/lib/python*/site-packages/flyc")
        (self.package.parent / "frameworks.pth").write_text(sysconfig.get_path("purelib"))

        can_hide = shutil.which("unshare") and subprocess.call(["unshare", "-rm", "true"]) == 0
        needed = (Path(sys.prefix).resolve(), folder.resolve())
        hidden = [p for p in (BUILD, SOURCE) if not any(n.is_relative_to(p) for n in needed)]
        mounts = "".join(f'mount -t tmpfs none "{path}" && ' for path in hidden)
        self.hide = ["unshare", "-rm", "sh", "-c", mounts + 'exec "$@"', "sh"] if can_hide else []

    def run(self, program, *arguments):
        """Runs one of its programs, with the checkout and the build tree covered up."""
        environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("FLYC_", "PYTHON", "LD_")) or name == "FLYC_COMGR"
        }
        environment["FLYC_CACHE_DIR"] = str(self.folder / "cache")
        environment["TRITON_CACHE_DIR"] = str(self.folder / "triton")
        return run(*self.hide, self.bin / program, *arguments, cwd=self.folder, env=environment)

    def python(self, script):
        (self.folder / "script.py").write_text(script + REPORT_STRAYS)
        return self.run("python", "script.py")


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    yield Installation(folder)
    shutil.rmtree(folder)


def python_blocks(page):
    blocks = re.findall(r"^```python\n(.*?)^```", (SOURCE / page).read_text(), re.M | re.S)
    assert any('flyc.kernel("gemm"' in block for block in blocks), f"{page} shows no GEMM"
    return "".join(blocks)


def test_the_readmes_gemm_runs(installed):
    installed.python(python_blocks("README.md"))


def test_the_command_runs(installed):
    installed.run("flyc", "run", "vector_add", "--emulate", "gfx950", "--check")


def test_an_own_kernel_builds_against_the_wheels_headers(installed):
    shutil.copy(SOURCE / "test/python/package/plugin.cpp", installed.folder)
    installed.python("""
import flyc, numpy
x = numpy.arange(300, dtype="float32")
assert (flyc.load("plugin.cpp")(x, alpha=3) == 3 * x).all()
assert (flyc.prefix / "lib/cmake/flyc/flycConfig.cmake").exists()
""")


def test_it_carries_what_it_needs_and_exports_no_llvm(installed):
    binaries = [*installed.package.rglob("*.so"), installed.package / "bin/flyc"]
    own = {binary.name for binary in binaries}
    assert {"libflyc.so", "libflyc_runtime.so", "libflyc_hipemu.so"} <= own
    for binary in binaries:
        dynamic = run("readelf", "--dynamic", binary)
        for library in set(re.findall(r"NEEDED.*\[(.*)\]", dynamic)) - own:
            assert re.fullmatch(SYSTEM_LIBRARIES, library), f"{binary.name} needs {library}"
        for folders in re.findall(r"R(?:UN)?PATH.*\[(.*)\]", dynamic):
            assert all(folder.startswith("$ORIGIN") for folder in folders.split(":")), binary
        exported = run("nm", "--dynamic", "--defined-only", "--demangle", binary)
        assert [line for line in exported.splitlines() if re.search(FOREIGN, line)] == []


@pytest.mark.parametrize("flyc_first", [True, False])
def test_it_works_beside_other_llvms(installed, flyc_first):
    others = TRITON + TORCH + (COMGR if os.environ.get("FLYC_COMGR") else "")
    # A compile that misses the cache follows the others in either order.
    fresh = f'flyc.kernel("vector_add").compile("{"gfx1201" if flyc_first else "gfx1250"}")\n'
    installed.python((COMPILE + others if flyc_first else others + COMPILE) + fresh)
    if not os.environ.get("FLYC_COMGR"):
        pytest.skip("Triton and PyTorch passed, but FLYC_COMGR names no comgr to try")
