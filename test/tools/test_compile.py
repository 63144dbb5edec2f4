"""flyc compile."""

import os
import pty
import re

import pytest

ADD = ("compile", "vector_add", "--arch", "gfx950")


def test_writes_a_code_object_and_sums_it_up(flyc):
    summary, wrote = flyc("compile", "gemm", "--arch", "gfx950").stdout.splitlines()
    assert wrote == "wrote gemm.hsaco"
    (kernel,) = flyc.json("stats", "gemm.hsaco")["kernels"]
    assert summary.startswith(f"gemm for gfx950: {kernel['vgprs']} VGPRs, ")
    assert f" {kernel['sgprs']} SGPRs, " in summary
    assert kernel["lds_bytes"] > 0
    assert f"{kernel['lds_bytes']} bytes of LDS" in summary


def test_standard_output_gets_the_same_bytes_and_nothing_else(flyc):
    flyc(*ADD, "-o", "file.hsaco")
    piped = flyc(*ADD, "-o", "-", "--no-cache", text=False)
    assert piped.stdout == (flyc.folder / "file.hsaco").read_bytes()
    assert b"VGPRs" in piped.stderr


@pytest.mark.parametrize(
    ("stage", "marker"),
    [("fly", "fly.load"), ("rocdl", "rocdl."), ("llvm", "amdgpu_kernel"), ("isa", "s_endpgm")],
)
def test_text_goes_to_standard_output(flyc, stage, marker):
    assert marker in flyc(*ADD, "--emit", stage).stdout


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: ("// café\n" + text).replace("\n", "\r").encode(),
    ],
    ids=["plain", "windows", "carriage-returns"],
)
def test_edited_dialect_text_compiles_and_runs(flyc, save):
    text = flyc(*ADD, "--emit", "fly").stdout
    (flyc.folder / "my add.mlir").write_bytes(save(text))
    assert "PASS" in flyc("run", "my add.mlir", "--emulate", "gfx950", "--check").stdout
    (flyc.folder / "my add.mlir").write_bytes(save(text.replace("arith.addf", "arith.subf")))
    assert "FAIL" in flyc("run", "my add.mlir", "--emulate", "gfx950", "--check", status=1).stdout


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"\n\nfly.nonsense\n", "bad.mlir:3:"),
        ("module {}".encode("utf-16"), "bad.mlir is in UTF-16"),
        (b"", "bad.mlir"),
    ],
)
def test_bad_dialect_text_is_named(flyc, contents, message):
    (flyc.folder / "bad.mlir").write_bytes(contents)
    assert message in flyc("compile", "bad.mlir", "--arch", "gfx950", status=1).stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("gemm", "never guesses a target"),
        ("gemm --arch gfx905", "unknown target 'gfx905'"),
        ("gemm --arhc gfx950", "did you mean '--arch'"),
        ("gemmm --arch gfx950", "did you mean 'gemm'"),
        ("gemm tile_mm=64 --arch gfx950", "did you mean 'tile_m'"),
        ("gemm dtype=bf61 --arch gfx950", "did you mean 'bf16'"),
        ("gemm tile_m=big --arch gfx950", "tile_m=big: expected an integer"),
        ("gemm M = 4 --arch gfx950", "expected name=value"),
        ("gemm --arch gfx950 --emit llvn", "did you mean 'llvm'"),
        ("gemm --arch gfx950 --emit nvvm", "has no nvvm stage"),
        ("gemm --arch sm_90 --emit rocdl", "has no rocdl stage"),
        ("gemm --arch gfx950 --allow spil", "did you mean 'spill'"),
        ("gemm --arch gfx942,gfx950", "only --emit header"),
        ("gemm --arch gfx950 --no-cache --cache-only", "contradict"),
        ("gemm --arch gfx950 --emit isa --json", "--json needs -o"),
        ("--arch gfx950", "INPUT is required"),
    ],
)
def test_wrong_usage(flyc, words, message):
    assert message in flyc("compile", *words.split(), status=2).stderr


def test_a_failed_compile_leaves_the_old_output(flyc):
    (flyc.folder / "gemm.hsaco").write_text("old")
    failed = flyc("compile", "gemm", "tile_k=7", "--arch", "gfx950", status=1)
    assert re.search(r"\.cpp:\d+: error: ", failed.stderr)
    assert (flyc.folder / "gemm.hsaco").read_text() == "old"


def test_never_overwrites_its_input(flyc):
    flyc(*ADD, "--emit", "fly", "-o", "add.mlir")
    before = (flyc.folder / "add.mlir").read_text()
    refused = flyc("compile", "add.mlir", "--arch", "gfx950", "-o", "./add.mlir", status=2)
    assert "is an input" in refused.stderr
    assert (flyc.folder / "add.mlir").read_text() == before


def test_a_failed_write_is_an_error(flyc):
    assert "cannot write no/such.hsaco" in flyc(*ADD, "-o", "no/such.hsaco", status=1).stderr
    with open("/dev/full", "w") as full:
        assert "standard output" in flyc(*ADD, "--emit", "isa", stdout=full, status=1).stderr


def test_a_terminal_gets_no_code_object(flyc):
    ours, theirs = pty.openpty()
    try:
        assert "garble" in flyc(*ADD, "-o", "-", stdout=theirs, status=2).stderr
    finally:
        os.close(ours)
        os.close(theirs)


def test_warnings_survive_a_cache_hit_and_obey_the_policy(flyc, samples):
    words = ("compile", samples, "--kernel", "wasteful", "--arch", "gfx950")
    cold, warm = flyc(*words), flyc(*words)
    assert "from the cache" in warm.stdout
    assert re.search(r"warning: .*\[spill\]", cold.stderr)
    assert warm.stderr == cold.stderr
    assert re.search(r"error: .*\[spill\]", flyc(*words, "--strict", status=1).stderr)
    assert flyc(*words, "--strict", "--allow", "spill").stderr == ""


def test_time_shows_the_phases(flyc):
    phases = re.findall(r"^ *([\d.]+) ms  (.+)$", flyc(*ADD, "--time").stderr, re.MULTILINE)
    *parts, (total, last) = phases
    assert last == "total"
    assert {"trace", "cache key"} < {name for _, name in parts}
    assert sum(float(time) for time, _ in parts) == pytest.approx(float(total), abs=0.2)
