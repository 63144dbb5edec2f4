"""The flyc of a build with FLYC_COMPILER=OFF."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import Flyc


def test_it_links_no_llvm(flyc):
    needed = subprocess.check_output(["ldd", flyc.build / "bin/flyc"], text=True)
    assert "libflyc_runtime" in needed
    assert "LLVM" not in needed


@pytest.mark.parametrize("source", ["gemm", "mine.cpp"])
def test_it_explains_that_it_cannot_compile(flyc, source):
    assert "built without the compiler" in flyc("run", source, status=1).stderr


def test_it_lists_and_reports(flyc):
    assert "tile_m=" in flyc("list", "gemm").stdout
    assert flyc.json("doctor")["compiler"] is False


@pytest.mark.skipif("FLYC_FULL_BUILD" not in os.environ, reason="FLYC_FULL_BUILD is not set")
def test_it_runs_and_checks_a_ready_artifact(flyc):
    full = Flyc(flyc.folder, Path(os.environ["FLYC_FULL_BUILD"]))
    settings = ("dtype=mxfp4", "M=33", "N=256", "K=512")
    full("compile", "gemm", *settings, "--arch", "gfx950")

    # The emulator stands in for the GPU's driver.
    shipped = Flyc(flyc.folder, flyc.folder / "shipped")
    for name in ("bin/flyc", "lib/libflyc_runtime.so"):
        (shipped.build / name).parent.mkdir(parents=True)
        shutil.copy(flyc.build / name, shipped.build / name)
    (shipped.build / "lib/libflyc_hipemu.so").symlink_to(full.build / "lib/libflyc_hipemu.so")
    done = shipped("run", "gemm.hsaco", *settings, "--emulate", "gfx950", "--graph", "--check")
    assert done.stdout.endswith("PASS\n")
