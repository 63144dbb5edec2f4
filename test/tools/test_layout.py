"""flyc layout."""

import re
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest

DOCS = Path(__file__).resolve().parents[2] / "docs"
SVG = "{http://www.w3.org/2000/svg}"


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
    parts = list(picture)
    cells = [b.text for a, b in zip(parts, parts[1:], strict=False) if a.get("stroke")]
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
def test_refuses_endless_nesting(flyc, opening):
    error = flyc("layout", opening * 20000, status=2).stderr
    assert "nest at most" in error
    assert len(error) < 400
