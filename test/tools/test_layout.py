"""flyc layout."""

import re
import shlex
import xml.etree.ElementTree as ET
from itertools import pairwise
from pathlib import Path

import pytest

DOCS = Path(__file__).resolve().parents[2] / "docs"
SVG = "{http://www.w3.org/2000/svg}"
TARGETS = ["gfx942", "gfx950", "gfx1201", "gfx1250"]


def rows_of(text):
    return [line.split("|")[1].split() for line in text.splitlines() if "|" in line]


def test_prints_a_table(flyc):
    assert flyc("layout", "(2,(2,3)):(2,(1,8))").stdout == (
        "(2,(2,3)):(2,(1,8))\n"
        "size 12, cosize 20, injective\n"
        "\n"
        "     0  1  2  3  4  5\n"
        "  +------------------\n"
        "0 |  0  1  8  9 16 17\n"
        "1 |  2  3 10 11 18 19\n"
    )


def test_gives_the_results_that_the_manual_states(flyc):
    examples = re.findall(r"`(\w+\([^`]*\))` = `([^`]+)`", (DOCS / "layouts.md").read_text())
    assert len(examples) >= 13
    for expression, result in examples:
        assert flyc.json("layout", expression)["text"] == result


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        ("(4,8)", "(4,8):(1,4)"),
        ("column_major((4,8))", "(4,8):(1,4)"),
        ("zipped_divide(row_major((8,8)), (2,4))", "((2,4),(4,2)):((8,1),(16,4))"),
        ("tiled_divide(row_major((8,8)), [2, 4:2])", "((2,4),4,2):((8,2),16,1)"),
        ("zipped_product((2,2), [3, 1])", "((2,2),(3,1)):((1,2),(2,0))"),
        ("tiled_product(4, (2,3):(3,1))", "(4,2,3):(1,12,4)"),
        ("blocked_product(2, 3)", "((2,3)):((1,2))"),
        ("raked_product(2, 3)", "((3,2)):((2,1))"),
        ("flatten(make_layout(4:1, (2,2)))", "(4,2,2):(1,1,2)"),
        ("coalesce(((2,2),(2,2)), (1,1))", "(4,4):(1,4)"),
        ("complement(4:2)", "2:1"),
        ("size((4,8):(0,1))", "32"),
        ("cosize((4,8):(0,1))", "8"),
        ("crd2idx((1,0), composition(xor(3,3,3), row_major((8,64))))", "72"),
        ("recast(xor(3,3,3), bf16, f4e2m1)", "xor(3,5,3)"),
        ("recast(composition(xor(1,1,1), 8), 8, 16)", "composition(xor(1,0,1), 4:1)"),
        ("composition(composition(xor(1,1,1), 8), 4:2)", "composition(xor(1,1,1), 4:2)"),
    ],
)
def test_evaluates(flyc, expression, result):
    assert flyc.json("layout", expression)["text"] == result


def test_json_lists_the_offsets(flyc):
    report = flyc.json("layout", "composition(xor(1,0,1), (2,(2,1)):(2,(1,0)))")
    assert (report["shape"], report["stride"]) == ([2, [2, 1]], [2, [1, 0]])
    assert report["offsets"] == [0, 3, 1, 2]


def test_shows_a_corner_of_a_huge_layout(flyc):
    huge = "row_major((1000000, 1000000))"
    text = flyc("layout", huge).stdout
    assert "The first 128x128 of 1000000x1000000" in text
    assert rows_of(text)[127][127] == "127000127"
    assert flyc.json("layout", huge)["offsets"] is None


def test_draws_the_same_cells_as_svg(flyc):
    flyc("layout", "(2,3):(30,10)", "-o", "tile.svg")
    picture = ET.parse(flyc.folder / "tile.svg").getroot()
    cells = [b.text for a, b in pairwise(picture) if a.get("stroke")]
    assert cells == ["0", "10", "20", "30", "40", "50"]
    right = max(int(box.get("x", 0)) + int(box.get("width")) for box in picture.iter(SVG + "rect"))
    assert right == int(picture.get("width"))
    assert flyc("layout", "(2,3):(30,10)", "--svg").stdout == (flyc.folder / "tile.svg").read_text()


@pytest.mark.parametrize(
    ("marked", "status", "message"),
    [
        ("^", 2, "expected an integer or '('"),
        ("(4,8^:1", 2, "expected ',' or ')'"),
        ("4:1 ^4", 2, "expected nothing more"),
        ("size(^(4,8):(1,2,3))", 2, "not nested alike"),
        ("^compositon(4, 4)", 2, "did you mean 'composition'?"),
        ("^composition(4)", 2, "too few arguments for composition("),
        ("size(^xor(1,1,1))", 2, "expected a layout, but this is a swizzle"),
        ("recast(8, ^bf61, 32)", 2, "did you mean 'bf16'?"),
        ("complement(4, ^_)", 2, "'_' is only for slice"),
        ("get(4, ^4294967296)", 2, "does not fit in 32 bits"),
        ("size(^logical_divide(10:1, 4))", 1, "whole tiles cover 12 elements, not 10"),
        ("^xor(3,3,1)", 1, "its shift must be at least 3"),
    ],
)
def test_points_at_the_mistake(flyc, marked, status, message):
    expression = marked.replace("^", "")
    first, shown, caret = flyc("layout", expression, status=status).stderr.splitlines()
    assert message in first
    assert (shown, caret) == ("  " + expression, " " * (2 + marked.index("^")) + "^")


@pytest.mark.parametrize("opening", ["(", "[", "size("])
@pytest.mark.parametrize(("depth", "cause"), [(800, "nest at most"), (20000, "is longer than")])
def test_refuses_endless_nesting(flyc, opening, depth, cause):
    error = flyc("layout", opening * depth, status=2).stderr
    assert cause in error
    assert len(error) < 400


def test_shows_the_lane_maps_of_a_scaled_mfma(flyc):
    atom = flyc.json("layout", "atom(mfma_scale_f32_16x16x128_f8f6f4, f8e4m3, f4e2m1)")
    assert atom["targets"] == ["gfx950"]
    for lane in range(64):
        row, group = lane % 16, lane // 16
        fp8 = [[row, 16 * group + j % 16 + 64 * (j // 16)] for j in range(32)]
        assert atom["a"]["threads"][lane] == fp8
        assert atom["b"]["threads"][lane] == [[row, 32 * group + j] for j in range(32)]
        assert atom["c"]["threads"][lane] == [[4 * group + j, row] for j in range(4)]
        assert atom["scale"]["threads"][lane] == [[row, group]]


def test_prints_a_lane_map_as_a_table(flyc):
    rows = rows_of(flyc("layout", "c(v_wmma_f32_16x16x16_f16)").stdout)
    assert rows == [[f"{r // 8 * 16 + c}.{r % 8}" for c in range(16)] for r in range(16)]
    text = flyc("layout", "blocked((2,64), 2, 4)", "--arch", "gfx1201").stdout
    assert "2 threads hold each element" in text
    assert rows_of(text)[1][:3] == ["1:0.0", "1:0.1", "1:1.0"]


def test_shows_every_atom_and_reads_its_distributions_back(flyc):
    atoms = flyc.json("layout", "atoms()")["atoms"]
    assert {arch for atom in atoms for arch in atom["targets"]} == {*TARGETS, "sm_90"}
    for atom in atoms:
        report = flyc.json("layout", "atom({instruction}, {a_type}, {b_type})".format(**atom))
        assert report["a"]["shape"] == [atom["m"], atom["k"]]
        assert flyc.json("layout", report["c"]["text"]) == report["c"]


def strided(stride, vector=1):
    """Lane l moves `vector` elements from element l * stride on."""
    lanes = f"dist(registers [{vector}:(0,1)], lanes [64:(1,0)])"
    return f"(64,{vector}):({stride},1), {lanes}"


@pytest.mark.parametrize(
    ("access", "arch", "width", "ways", "banks"),
    [
        (f"read(f32, {strided(1)})", "gfx942", 4, 1, 32),
        (f"read(f32, {strided(0)})", "gfx942", 4, 1, 32),
        (f"read(f32, {strided(2)})", "gfx942", 4, 2, 32),
        (f"read(f32, {strided(32)})", "gfx942", 4, 32, 32),
        (f"read(f32, {strided(33, 4)})", "gfx942", 4, 1, 32),
        (f"read(f32, {strided(4, 4)})", "gfx950", 16, 1, 64),
        (f"read(f32, {strided(4, 4)}, 4)", "gfx950", 4, 4, 32),
        (f"read(f32, {strided(64, 4)})", "gfx950", 16, 16, 64),
        (f"write(f32, {strided(64, 4)})", "gfx950", 16, 8, 32),
        (f"read(f4e2m1, {strided(32, 32)})", "gfx950", 16, 1, 64),
    ],
)
def test_counts_bank_conflicts(flyc, access, arch, width, ways, banks):
    report = flyc.json("layout", access, "--arch", arch)
    assert (report["bytes"], report["ways"], report["banks"]) == (width, ways, banks)
    # The picture has a row for each pass over the banks, and marks all lanes but the first pass's.
    rows = rows_of(flyc("layout", access, "--arch", arch).stdout)
    assert len(rows) == ways * len(report["phases"])
    assert sum(row[0].endswith("*") for row in rows) == (ways - 1) * len(report["phases"])


def test_finds_the_phases_of_a_wide_read(flyc):
    report = flyc.json("layout", f"read(f32, {strided(4, 4)})", "--arch", "gfx950")
    assert report["phases"][0] == [*range(4), *range(12, 16), *range(20, 28)]


@pytest.mark.parametrize("arch", TARGETS)
def test_suggests_a_layout_with_fewer_conflicts(flyc, arch):
    def read(layout):
        return flyc.json("layout", f"read(bf16, {layout}, a(mma(bf16)))", "--arch", arch)

    plain = read("row_major((64,128))")
    assert plain["instructions"] * plain["bytes"] * len(plain["worst_addresses"]) == 64 * 128 * 2
    assert read(plain["better_layout"])["ways"] < plain["ways"]
    assert read("shared_layout(bf16, (64,128), a(mma(bf16)))")["layout"] == plain["better_layout"]


@pytest.mark.parametrize(
    ("expression", "arch", "status", "message"),
    [
        ("mma(bf16)", None, 2, "this needs a target"),
        ("4", "gfx95", 2, "did you mean 'gfx950'?"),
        ("gemm", None, 2, "unknown name 'gemm'"),
        ("mfma_f32_16x16x32_bf61", None, 2, "did you mean 'v_mfma_f32_16x16x32_bf16'?"),
        ("mfma_f32_16x16x32_bf16", "gfx942", 2, "no v_mfma_f32_16x16x32_bf16 on gfx942"),
        ("mma(f4e2m1)", "gfx942", 1, "gfx942 has no 16x16 matrix instruction"),
        ("atom(mfma_f32_16x16x32_bf16, f16)", None, 1, "does not multiply f16 by f16"),
        ("scale(mma(bf16))", "gfx950", 1, "takes no scales"),
        ("dist(registers [4:(1,1)], lanes [])", None, 2, "one axis only"),
        ("dist(registers [4:(0,1)], lanes [4:(0,8)])", None, 2, "leaves a gap"),
        ("read(bf16, (16,32), mma(bf16))", "gfx950", 2, "but this is an atom"),
        ("read(bf16, (24,32), a(mma(bf16)))", "gfx950", 1, "not a whole number"),
        ("read(bf16, (512,512), a(mma(bf16)))", "gfx950", 1, "163840 bytes of LDS"),
        ("read(bf16, (65536,65536):(0,0), a(mma(bf16)))", "gfx950", 1, "too many to count"),
        ("read(f16, (16,16), a(wmma_f32_16x16x16_f16))", "gfx950", 2, "on gfx950"),
        ("read(f32, 32, dist(registers [], lanes [32:1]))", "gfx950", 1, "has 32 lanes"),
        (f"read(f32, {strided(33, 4)}, 16)", "gfx950", 1, "a power of two from 4 to 4"),
    ],
)
def test_refuses_a_wrong_atom_or_access(flyc, expression, arch, status, message):
    words = ["--arch", arch] if arch else []
    assert message in flyc("layout", expression, *words, status=status).stderr


def test_prints_what_the_manual_shows(flyc):
    manual = (DOCS / "layout-command.md").read_text()
    examples = re.findall(r"```console\n\$ flyc ([^\n]*)\n(.*?)```", manual, re.DOTALL)
    assert len(examples) >= 3
    for command, shown in examples:
        assert flyc(*shlex.split(command)).stdout.startswith(shown.removesuffix("...\n"))
