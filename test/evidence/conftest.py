"""Runs the tests that apply to one GPU. By hand:

export FLYC_EMULATE=gfx950 FLYC_HIP_LIBRARY=build/lib/libflyc_hipemu.so
PYTHONPATH=bench:build/python pytest test/evidence

With FLYC_TEST_DEVICE=1 they run on the machine's own GPU instead.
"""

import functools
import os
import zlib
from pathlib import Path

import numpy as np
import pytest
from hip import Gpu, HipError
from toolchain import Toolchain

NOTHING_RAN = 77  # CTest reports the test as skipped.


@functools.cache
def open_gpu():
    if os.environ.get("FLYC_TEST_DEVICE") != "1":
        return Gpu(os.environ["FLYC_HIP_LIBRARY"])
    try:
        gpu = Gpu("libamdhip64.so")
    except (OSError, HipError) as error:
        pytest.exit(f"skipped, as there is no AMD GPU: {error}", NOTHING_RAN)
    if gpu.arch != os.environ.get("FLYC_EMULATE", gpu.arch):
        pytest.exit(f"skipped, as this machine's GPU is a {gpu.arch}", NOTHING_RAN)
    return gpu


def pytest_addoption(parser):
    parser.addoption("--random-programs", type=int, default=1, help="how many to try, of 60 cases")


def pytest_configure(config):
    config.addinivalue_line("markers", "targets(*names): the GPUs that a test applies to")
    config.addinivalue_line("markers", "emulated: it expects an error that only the emulator gives")


def pytest_collection_modifyitems(items):
    gpu = open_gpu()

    def applies(item):
        fits = all(gpu.arch in marker.args for marker in item.iter_markers("targets"))
        return fits and (gpu.is_emulated or not item.get_closest_marker("emulated"))

    items[:] = filter(applies, items)


def pytest_sessionfinish(session, exitstatus):
    outcomes = session.config.pluginmanager.get_plugin("terminalreporter").stats
    fine = exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)
    if fine and "skipped" in outcomes and "passed" not in outcomes:
        session.exitstatus = NOTHING_RAN


@pytest.fixture(scope="session")
def gpu():
    return open_gpu()


@pytest.fixture(scope="session")
def toolchain(gpu, tmp_path_factory):
    llvm = Path(os.environ.get("FLYC_LLVM_BIN", "/usr/lib/llvm-22/bin"))
    return Toolchain(llvm, gpu.arch, tmp_path_factory.mktemp("code"))


@pytest.fixture
def rng(request):
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))


@pytest.fixture(autouse=True)
def free_buffers(gpu):
    yield
    gpu.free_all()
