"""Tuning and timing on an NVIDIA GPU, from code compiled ahead: the mock driver stands in for it.

A build with no compiler runs these too, on code from the build that FLYC_FULL_BUILD names.
"""

import os
from pathlib import Path

import pytest
from conftest import BUILD, Flyc

PROBLEM = ("M=64", "N=128", "K=512")


@pytest.fixture
def candidates(flyc):
    """Three of them, in a folder. The GPU is idle, and runs no kernel."""
    full = Flyc(flyc.folder, Path(os.environ.get("FLYC_FULL_BUILD", BUILD)))
    if not full.json("doctor")["compiler"]:
        pytest.skip("FLYC_FULL_BUILD is not set")
    full("tune", "gemm", *PROBLEM, "--arch", "sm_90", "--limit", "3", "--compile-to", "ahead")
    (flyc.folder / "libnvidia-ml.so.1").symlink_to(BUILD / "test/lib/libmock_nvml.so")
    flyc.env |= {
        "FLYC_CUDA_LIBRARY": str(BUILD / "test/runtime/libcuda_mock.so"),
        "FLYC_HIP_LIBRARY": "libabsent.so",
        "LD_LIBRARY_PATH": str(flyc.folder),
        "MOCK_NVML_LOAD": "0",
    }
    flyc.env.pop("CUDA_VISIBLE_DEVICES", None)
    return sorted((flyc.folder / "ahead").glob("*.hsaco"))


def test_a_folder_is_checked_and_tuned_on_the_gpu(flyc, candidates):
    assert "was dropped; the first: wrong at" in flyc("tune", "ahead", status=1).stderr

    (report,) = flyc.json("tune", "ahead", "--no-check", "-o", "found.txt")
    assert [c["dropped"] for c in report["candidates"]] == [None] * len(candidates) == [None] * 3
    row = (flyc.folder / "found.txt").read_text().splitlines()[-1]
    assert row.startswith("gemm | sm_90 | M=64 N=128 K=512 | tile_m=")
    assert "| measured on Mock H100 |" in row


def test_bench_times_artifacts_unless_the_gpu_is_busy(flyc, candidates):
    words = ("bench", *candidates[:2], *PROBLEM, "--no-check", "--milliseconds", "1")
    report = flyc.json(*words)
    assert (report["method"], report["idle"]) == ("measured on Mock H100", True)
    # The mock's clock always gives the same time.
    assert (report["change"], report["verdict"]) == (0, "noise")

    busy = flyc(*words, env={"MOCK_NVML_LOAD": "90"}, status=1)
    assert "the GPU is in use: its load reached 90%" in busy.stderr
