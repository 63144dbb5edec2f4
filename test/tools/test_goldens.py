"""The library's goldens and its tuning table.

After an intended change: flyc gate kernels/goldens --update
"""

import pytest
from conftest import ROOT

# In place of a row's own sizes. A layer's sizes are parameters, so its code changes with them.
SMALL = {
    "gemm": "M=45 N=272 K=1536",
    "attention": "B=1 H=1 Hkv=1 Sq=270 Sk=333",
    "moe": "M=3 H=1024 I=512 E=5 topk=2",
}


def rows():
    lines = (ROOT / "kernels/tuning.txt").read_text().splitlines()[1:]
    return [line.split(" | ")[:4] for line in lines if not line.startswith("#")]


def settings_of(*texts):
    return dict(word.split("=") for text in texts for word in text.split())


def words_of(settings):
    return [f"{name}={value}" for name, value in settings.items()]


@pytest.fixture(autouse=True)
def shared_cache(flyc, tmp_path_factory):
    """Most rows have the code of a workload or of another row."""
    flyc.env["FLYC_CACHE_DIR"] = str(tmp_path_factory.getbasetemp() / "cache")


def test_every_kernel_keeps_to_its_goldens(flyc):
    assert "PASS: all" in flyc("gate", ROOT / "kernels/goldens").stdout


@pytest.mark.parametrize(
    ("kernel", "arch", "problem", "chosen"), rows(), ids=lambda text: text[:48]
)
def test_a_tuned_row_is_selected_and_right(flyc, kernel, arch, problem, chosen):
    report = flyc.json("compile", kernel, *problem.split(), "--arch", arch, "--strict")
    selected = {name: str(value) for name, value in report["targets"][0]["parameters"].items()}
    assert settings_of(chosen).items() <= selected.items()
    if arch != "sm_90":
        small = settings_of(problem, chosen, SMALL.get(kernel, "M=3"))
        flyc("run", kernel, *words_of(small), "--emulate", arch, "--check")
