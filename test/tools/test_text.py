"""Text files as editors save them, and paths as people name them."""

import subprocess

import pytest
from conftest import ROOT
from llvm_tools import FAULTS

FOLDER = "my Проекты é=1"
CHECK = ("--emulate", "gfx950", "--check")
SIZES = ("M=8", "N=64")


def save_on_windows(path, text=None, encoding="utf-8-sig"):
    path.write_text(path.read_text() if text is None else text, encoding, newline="\r\n")


@pytest.fixture
def folder(flyc):
    """It also holds the cache, the tuning table and temporary files."""
    path = flyc.folder / FOLDER
    path.mkdir()
    flyc.env |= {
        "FLYC_CACHE_DIR": f"{path}/le cache",
        "FLYC_TUNING": f"{path}/la table.txt",
        "TMPDIR": str(path),
    }
    return path


def test_llvm_ir_keeps_its_lines(flyc, folder):
    text, path = (FAULTS / "scc_clobber.bad.ll").read_text(), folder / "ré sumé.ll"
    save_on_windows(path, text)
    (finding,) = flyc.json("check", path, status=1)["files"][0]["findings"]
    assert (finding["id"], finding["file"]) == ("undeclared-clobber", str(path))
    assert "call void asm" in text.splitlines()[finding["line"] - 1]

    command = [flyc.build / "bin/flyc", "check", "/dev/stdin"]
    piped = subprocess.run(command, input=path.read_bytes(), capture_output=True)
    assert f"/dev/stdin:{finding['line']}: error: ".encode() in piped.stdout


def test_a_listing_quotes_the_source_without_its_mark_or_line_ends(flyc, folder):
    lines = flyc("compile", "vector_add", "--arch", "gfx950", "--emit", "fly").stdout.splitlines()
    (add,) = (n for n, line in enumerate(lines) if "arith.addf" in line)
    for newline in ("\r\n", "\r"):
        (folder / "é.mlir").write_text("\n".join(lines), "utf-8-sig", newline=newline)
        done = flyc("compile", folder / "é.mlir", "--arch", "gfx950", "--emit", "isa", text=False)
        assert f"\n; é.mlir:{add + 1}: {lines[add].strip()}\n".encode() in done.stdout


def test_candidates_and_tuning_tables(flyc, folder):
    candidates, table = folder / "à choisir", folder / "la table.txt"
    words = ("softmax", *SIZES, "--arch", "gfx950")
    flyc("tune", *words, "threads=64", "vectors=1", "--compile-to", candidates)
    save_on_windows(candidates / "candidates.txt")
    (report,) = flyc.json("tune", candidates, "--model")
    assert len(report["candidates"]) == 2

    old = "threads={threads} vectors={vectors}".format(**report["chosen"])
    edited = table.read_text().replace(old, "threads=128\tvectors=2").replace(" 1\n", "  1 \n")
    save_on_windows(table, edited)
    chosen = flyc.json("compile", *words)["targets"][0]["parameters"]
    assert (chosen["threads"], chosen["vectors"]) == (128, 2)
    save_on_windows(table, edited, "utf-16")
    assert f"{table} is in UTF-16" in flyc("compile", *words, status=1).stderr
    save_on_windows(table, edited, "utf-16-le")
    assert "UTF-16" in flyc("compile", *words, status=1).stderr


def test_goldens_and_recorded_rounds(flyc, folder):
    golden, rounds = folder / "vector_add.txt", folder / "temps mesurés.csv"
    save_on_windows(golden, (ROOT / "kernels/goldens/vector_add.txt").read_text())
    assert flyc("gate", folder, "vector_add").stdout.endswith("PASS: all 4 cases\n")
    save_on_windows(rounds, "2,3\n" * 5)
    assert flyc.json("bench", rounds)["change"] == 0.5

    for path, words in [(golden, ("gate", folder, "vector_add")), (rounds, ("bench", rounds))]:
        save_on_windows(path, encoding="utf-16")
        assert f"{path} is in UTF-16" in flyc(*words, status=1).stderr


def test_plugins_artifacts_and_arrays(flyc, folder, samples):
    plugin, artifact, array = (folder / f"à moi.{kind}" for kind in ("so", "hsaco", "npy"))
    plugin.write_bytes(samples.read_bytes())
    assert "PASS" in flyc("run", plugin, "--kernel", "scale", *CHECK).stdout

    flyc("compile", "vector_add", "--arch", "gfx950", "-o", artifact)
    assert "from the cache" in flyc("compile", "vector_add", "--arch", "gfx950").stdout
    assert any((folder / "le cache").iterdir())
    flyc("run", artifact, "n=7", "--out", f"c={array}", *CHECK)
    assert flyc.json("run", artifact, "--in", f"a={array}", *CHECK)["settings"]["n"] == 7


@pytest.mark.parametrize("compiler", ["c++", ""], ids=["system", "default"])
def test_a_sources_headers_and_scratch_files(flyc, folder, compiler):
    """The source needs none of flyc's headers, which would take seconds to read."""
    flyc.env |= {"FLYC_CXX": compiler, "CXX": ""}
    header = folder / "tab\tline\n#$:" / "en tête.h"
    header.parent.mkdir()
    save_on_windows(header, '#pragma once\n#define TEXT \\\n  "café"\n')
    save_on_windows(
        folder / "é.cpp",
        '#include "en tête.h"\n#include <stdexcept>\n'
        'extern "C" [[gnu::visibility("default")]] void flycRegister(void *) {\n'
        "  throw std::runtime_error(TEXT);\n}\n",
    )
    words = ("list", folder / "é.cpp", "-I", "-", "-I", header.parent)
    assert "é.cpp: café" in flyc(*words, status=1).stderr
    only = {"FLYC_CACHE": "only"}
    assert "é.cpp: café" in flyc(*words, env=only, status=1).stderr
    header.write_text("")
    assert "no current build" in flyc(*words, env=only, status=1).stderr
    save_on_windows(header, "int x;\n", "utf-16")
    assert f"{header} is in UTF-16" in flyc(*words, status=1, errors="replace").stderr
    assert not list(folder.glob("flyc-*"))
