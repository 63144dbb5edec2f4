"""What has been released is still there, and the manual describes it."""

import re
import shutil

import numpy as np
import pytest
import surface
from conftest import ROOT, Flyc

RELEASED = ROOT / "test/tools/released"


@pytest.fixture(scope="module")
def current(tmp_path_factory):
    flyc = Flyc(tmp_path_factory.mktemp("surface"))
    return surface.current(lambda *words: flyc(*words).stdout)


def test_no_public_name_has_gone(current):
    assert not surface.listed() - current, "a released name must stay: see docs/compatibility.md"


def test_every_public_name_is_listed(current):
    assert not current - surface.listed(), "run python test/tools/surface.py build"


def code_in(*pages):
    text = "".join((ROOT / "docs" / page).read_text() for page in pages)
    spans = re.findall(r"^```.*?^```|`[^`]+`|^    flyc .*?$", text, re.M | re.S)
    return set(re.findall(r"(?<![\w-])-{1,2}\w[\w-]*|\w+", " ".join(spans)))


BUILDER = r"flyc/(Builder|Value|View|AMD)\.h( (Kernel|TiledMma|Value|Var|View|\w+Options))?"


@pytest.mark.parametrize(
    ("owners", "names", "pages"),
    [
        (BUILDER, r"(?!operator)[a-z]\w*", "builder.md"),
        (r"flyc/Registry\.h Declaration", r"\w+", "own-kernels.md tuning.md"),
        (r"python flyc(\.\w+)?", r"\w+", "python.md"),
        ("flyc (list|compile|run|doctor|cache)", "--.*", "cli.md"),
        ("flyc (tune|bench|gate)", "--.*", "cli.md tuning.md"),
        ("flyc estimate", "--.*", "cli.md estimate.md"),
        ("flyc check", "--.*", "cli.md checker.md"),
        ("flyc (stats|diff)", "--.*", "cli.md statistics.md"),
        ("flyc layout", "--.*", "cli.md layout-command.md"),
        ("environment", ".*", "compatibility.md emulator.md"),
        ("emulator", "flycEmu.*", "emulator.md"),
    ],
    ids=lambda text: text[:24],
)
def test_the_manual_covers_it(current, owners, names, pages):
    wanted = {n for owner, n in current if re.fullmatch(owners, owner) and re.fullmatch(names, n)}
    assert wanted
    assert wanted - code_in(*pages.split()) == set()


@pytest.mark.parametrize("file", ["0.1.hsaco", "0.1.mlir"])
def test_a_released_kernel_still_runs(flyc, file):
    x = np.arange(15, dtype=np.float32).reshape(3, 5)
    np.save(flyc.folder / "x.npy", x)
    words = ("run", RELEASED / file, "--emulate", "gfx950", "--in", "x=x.npy", "scale=2")
    assert "3 rows" in flyc(*words, "--out", "sums=sums.npy").stdout
    assert np.load(flyc.folder / "sums.npy").tolist() == (2 * x.sum(axis=1)).tolist()
    np.save(flyc.folder / "x.npy", x.reshape(5, 3))
    assert "more rows than columns" in flyc(*words, status=1).stderr


def test_a_released_tuning_table_is_still_read(flyc):
    table = RELEASED / "0.1-tuning.txt"
    words = ("compile", "softmax", "dtype=f32", "M=64", "N=1024", "--arch", "gfx950")
    done = flyc(*words, "--emit", "fly", env={"FLYC_TUNING": str(table)})
    if flyc("--version").stdout == "flyc 0.1.0\n":
        assert "waves 16" in done.stdout
        assert "waves 16" not in flyc(*words, "--emit", "fly").stdout
    else:
        assert "rows tuned with flyc 0.1.0 are ignored" in done.stderr


def test_released_goldens_are_still_read(flyc):
    shutil.copy(RELEASED / "0.1-goldens.txt", flyc.folder / "vector_add.txt")
    cases = flyc.json("gate", "vector_add.txt", "vector_add", status=1)["cases"]
    (case,) = (case for case in cases if case["golden"])
    assert case["golden"]["instructions"] == 1
    assert any(failure.startswith("instructions 1 -> ") for failure in case["failures"])
