"""The commands on mega_moe, which sets up several devices."""

import numpy as np

LAYER = ("mega_moe", "ranks=4", "M=16", "compute_units=8")
EMULATE = ("--emulate", "gfx950")


def test_run_checks_every_element_and_the_distance_from_the_oracle(flyc):
    report = flyc.json("run", *LAYER, *EMULATE, "--check", "--graph")
    assert report["passed"]
    assert {finding["id"] for finding in report["findings"]} <= {"bank-conflict"}
    assert report["outputs"]["out"]["shape"] == [64, 256]
    distance = report["outputs"]["relative L2 against the unquantised oracle"]
    assert 0.01 < distance["max_absolute_error"] < 0.10


def test_every_rank_takes_its_routes_from_a_file(flyc):
    ids = np.full((16, 2), 7, np.int32)
    ids[3] = -1
    np.save(flyc.folder / "ids.npy", ids)
    flyc("run", *LAYER, *EMULATE, "--check", "--in", "ids=ids.npy", "--out", "out=out.npy")
    rows = np.load(flyc.folder / "out.npy").view(np.uint8).reshape(64, -1)
    assert np.flatnonzero(~rows.any(1)).tolist() == [3, 19, 35, 51]


def test_an_estimate_has_each_kernel_of_each_rank(flyc):
    report = flyc.json("estimate", *LAYER, "--arch", "gfx950")
    kernels = [f"mega_moe_{name}" for name in ("quantize", "stage1", "gemm2", "combine")]
    launches = [(launch["rank"], launch["name"]) for launch in report["launches"]]
    assert launches == [(rank, name) for rank in range(4) for name in kernels]
    assert report["microseconds"] >= max(launch["microseconds"] for launch in report["launches"])
